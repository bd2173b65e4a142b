"""Threads for kernels that release the GIL (see `jit`).

Plain threads compile faster than Numba's `parallel=True`, and need no OpenMP library.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

from beamtwin.common.machine import num_cores

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()


def num_threads() -> int:
    """The threads that the calling code may use: every core, unless inside `limit_threads`."""
    limit = getattr(_local, "limit", None)
    return (limit() if callable(limit) else limit) or num_cores()


@contextmanager
def limit_threads(limit: int | Callable[[], int]) -> Iterator[None]:
    """Cap `thread_map` for calls made from this thread."""
    before = getattr(_local, "limit", None)
    _local.limit = limit
    try:
        yield
    finally:
        _local.limit = before


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]` on threads. A nested call runs serially."""
    work = list(items)
    count = min(num_threads(), len(work)) if len(work) > 1 else 1
    if count == 1:
        return [function(item) for item in work]
    with thread_pool(count) as pool:
        return list(pool.map(function, work))


def thread_pool(count: int) -> ThreadPoolExecutor:
    """Threads that start none of their own, and that see this one's context, such as its progress display."""
    context = copy_context()

    def start() -> None:
        _local.limit = 1
        for variable, value in context.items():
            variable.set(value)

    return ThreadPoolExecutor(count, initializer=start)


def sharing_cores(function: Callable[[T], R], cores: int) -> Callable[[T], R]:
    """For calls that run side by side. As fewer are left, each may use more threads, so that no core waits."""
    running: list[None] = []  # one for each call; unlike `+= 1`, appending needs no lock

    def call(item: T) -> R:
        running.append(None)
        _local.running = running
        try:
            with limit_threads(lambda: max(cores // len(running), 1)):
                return function(item)
        finally:
            del _local.running
            running.pop()

    return call


@contextmanager
def holding(lock: "threading.Lock") -> Iterator[None]:
    """As `with lock`. Under `sharing_cores`, a call that waits for it leaves its core to the one that has it."""
    running = getattr(_local, "running", [None])
    running.pop()
    with lock:
        running.append(None)
        yield


def chunks(count: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover range(count)."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
