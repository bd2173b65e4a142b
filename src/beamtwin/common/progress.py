"""Progress of long jobs. The library only reports it; the CLI, or a user, chooses to show it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

REFRESH_HZ = 4
"""Each refresh takes some milliseconds from the job."""

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show on standard error that the work in this block goes on, and for how long. Each long step adds a bar."""
    from rich.console import Console

    console = Console(stderr=True)
    if _display.get() or not (console.is_terminal or console.is_jupyter):
        yield
        return
    from rich.progress import (
        BarColumn,
        Progress,
        SpinnerColumn,
        TaskProgressColumn,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

    count = TaskProgressColumn("{task.completed:,.0f}/{task.total:,.0f}")
    columns = [SpinnerColumn("line"), TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()]
    columns += [count, TimeRemainingColumn()]
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=REFRESH_HZ
    ) as display:
        token = _display.set(display)
        try:
            with task("Working", None):
                yield
        finally:
            _display.reset(token)


@contextmanager
def task(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done."""
    display = _display.get()
    if display is None:
        yield lambda amount: None
        return
    from rich.markup import escape

    bar = display.add_task(escape(description), total=total)
    try:
        yield lambda amount: display.advance(bar, amount)
    finally:
        display.remove_task(bar)
