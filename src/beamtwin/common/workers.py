"""Worker processes on this machine. They are kept for a minute, so that the next job finds their imports done."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

from beamtwin.common.units import on_worker

T = TypeVar("T")
R = TypeVar("R")

_idle_keepers: list[futures.ThreadPoolExecutor] = []
"""loky keeps one pool for each thread that asks for one. So each has a thread, its keeper, that does the asking."""


class Workers:
    """So many processes, which start with the first unit. Until `release`, no other job has them."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._pool: Any = None
        self._running: list[futures.Future[Any]] = []
        self._is_released = False

    @property
    def have_started(self) -> bool:
        return self._pool is not None

    def submit(self, function: Callable[[T], R], unit: T) -> "futures.Future[R]":
        """Any thread may call it."""
        with self._lock:
            if self._is_released:
                raise futures.CancelledError
            if self._pool is None:
                self._keeper, self._pool = _take_pool(self._count)
            future = self._pool.submit(on_worker, function, unit)
            self._running = [future, *(other for other in self._running if not other.done())]
            return future

    def release(self) -> None:
        """Leave them to the next job, or kill them if one is still at work."""
        if sys.is_finalizing():  # loky has ended them
            return
        with self._lock:
            self._is_released = True
            if self._pool is not None:
                if not all(future.done() for future in self._running):
                    self._pool.shutdown(kill_workers=True)
                _idle_keepers.append(self._keeper)


def import_ahead(count: int, modules: Sequence[str]) -> None:
    """Start the workers of the next job, which import these modules while this process goes on."""
    keeper, pool = _take_pool(count)
    for _ in range(count):
        pool.submit(_import, modules)
    _idle_keepers.append(keeper)


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


@contextmanager
def run_aside(function: Callable[..., object], *arguments: object, helpers: int = 1) -> Iterator[None]:
    """Run a function in a worker process during the block, and then wait for it. Its result and errors are dropped.

    helpers: how many processes the next job has, which may be starting already. One of them is borrowed.
    """
    worker = Workers(helpers)
    try:
        running = worker.submit(lambda given: function(*given), arguments)
        yield
        running.exception()
    finally:
        worker.release()


def _take_pool(count: int) -> tuple[futures.ThreadPoolExecutor, Any]:
    """An idle keeper, or a new one, and its pool."""
    try:
        keeper = _idle_keepers.pop()
    except IndexError:
        keeper = futures.ThreadPoolExecutor(1)
    return keeper, keeper.submit(_pool_of_this_thread, count).result()


def _pool_of_this_thread(count: int) -> Any:
    """The one that it had before, resized, unless that was killed."""
    from loky import get_reusable_executor

    # loky would take a late import of torch for a leak, and restart the worker.
    return get_reusable_executor(count, timeout=60, env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"})
