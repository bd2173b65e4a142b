"""Running a job's units on the workers of a Dask scheduler."""

from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TypeVar

from beamtwin.common.errors import InputError, import_extra
from beamtwin.common.units import UNITS_AHEAD, in_order, on_worker

T = TypeVar("T")
R = TypeVar("R")

MAX_UNITS_IN_A_TASK = 16
"""Each task costs Dask's scheduler and this process some milliseconds, so light units travel in groups."""


def on_dask(address: str, function: Callable[[T], R], units: Iterator[T], light_units: int | None) -> Iterator[R]:
    """light_units: their number, if they are light."""
    with _dask_pool(address) as (pool, workers):
        size = 1
        if light_units and workers:
            size = max(1, min(light_units // (2 * UNITS_AHEAD * workers), MAX_UNITS_IN_A_TASK))
        groups = iter(lambda: list(islice(units, size)), [])
        # A queueing system's workers may still be on their way, so leave them work to find.
        for results in in_order(pool, max(workers, 64), partial(_group_on_worker, function), groups):
            yield from results


def _group_on_worker(function: Callable[[T], R], units: list[T]) -> list[R]:
    return [on_worker(function, unit) for unit in units]


@contextmanager
def _dask_pool(address: str) -> Iterator[tuple[futures.Executor, int]]:
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout="10s", set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from error
    with client:
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except distributed.KilledWorker as error:
            raise InputError("One unit killed several Dask workers. Give them more memory, and run again.") from error
        except futures.CancelledError as error:
            raise InputError(f"The Dask scheduler at {address} dropped the job. Run the same command again.") from error
