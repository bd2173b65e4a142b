"""What both views share: one thread that redraws after the latest change."""

import html
import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING, Self

from beamtwin.common.errors import InputError

if TYPE_CHECKING:
    from beamtwin.analysis.viewer.readout import Readout

Change = Callable[[], object]

log = logging.getLogger(__name__)


class Page:
    """A running view. In a notebook it shows itself; `stop` ends it."""

    readout: "Readout"

    def __init__(self, port: int, label: str) -> None:
        from beamtwin.analysis.viewer.server import (
            LocalServer,
        )  # viser is an extra, and `view` says so if it is missing

        self.server = LocalServer(port, label)
        self.url = self.server.url
        self._changes: SimpleQueue[Change | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def draw(self) -> None:
        raise NotImplementedError

    def start(self) -> Self:
        self._thread.start()
        self.settle()
        return self

    def ask(self, change: Change = lambda: None) -> None:
        """Make a change in its turn, and then redraw. Changes that wait together are drawn once."""
        self._changes.put(change)

    def settle(self) -> None:
        """Wait until all that was asked is drawn."""
        for _ in range(2):  # the second is taken up only after the first's drawing
            done = threading.Event()
            self.ask(done.set)
            done.wait()

    def stop(self) -> None:
        self._changes.put(None)
        if self._thread.is_alive():
            self._thread.join()
        self.server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _repr_html_(self) -> str:
        return f'<iframe src="{html.escape(self.url)}" style="width:100%;height:760px;border:0"></iframe>'

    def _work(self) -> None:
        while True:
            changes = [self._changes.get()]
            while not self._changes.empty():
                changes.append(self._changes.get())
            for step in (*changes, self.draw):
                if step is None:
                    return
                try:
                    step()
                except Exception as error:  # the page must outlive a failed step, and say why it failed
                    self.readout.say(str(error), is_fault=True)
                    if not isinstance(error, InputError | OSError):
                        log.exception("The view could not be drawn.")
