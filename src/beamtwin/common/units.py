"""How a unit of work runs, wherever that is, and how the results of a pool come back in order."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import ExitStack
from typing import TypeVar

from threadpoolctl import threadpool_limits

from beamtwin.common.threads import limit_threads

T = TypeVar("T")
R = TypeVar("R")

UNITS_AHEAD = 4
"""For each worker, how many units are handed out before the oldest is awaited. So memory does not grow with the job."""


def single_threaded(function: Callable[[T], R], unit: T) -> R:
    with ExitStack() as stack:
        stack.enter_context(limit_threads(1))
        stack.enter_context(threadpool_limits(1))
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        return function(unit)


def on_worker(function: Callable[[T], R], unit: T) -> R:
    """A worker reads the user's files again, and would repeat the warnings that the command has given."""
    logger = logging.getLogger("beamtwin")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())
    return single_threaded(function, unit)


def in_order(pool: futures.Executor, slots: int, function: Callable[[T], R], units: Iterable[T]) -> Iterator[R]:
    """slots: how many units the pool runs at once."""
    running: deque[futures.Future[R]] = deque()
    try:
        for unit in units:
            running.append(pool.submit(function, unit))
            if len(running) >= UNITS_AHEAD * slots:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
