"""The one way that long jobs run their units of work: on local cores, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits

from beamtwin.common.cluster import on_dask
from beamtwin.common.errors import InputError
from beamtwin.common.machine import memory_bytes, num_cores
from beamtwin.common.progress import task
from beamtwin.common.shared_job import SharedJob
from beamtwin.common.threads import num_threads, sharing_cores, thread_pool
from beamtwin.common.units import in_order, single_threaded
from beamtwin.common.workers import import_ahead

T = TypeVar("T")
R = TypeVar("R")

MAX_WORKERS = 1024
WORKER_BYTES = 2**30
"""Memory to allow for each process: about 0.5 GB to simulate, and 0.9 GB to train."""
FEW_CORES = 4
"""Threads can keep this many busy. On more, they queue for Python's interpreter lock."""
MAX_UNITS_ON_THREADS = 64
"""In a longer job, processes make up for their start."""


@dataclass(frozen=True)
class Executor:
    """Runs independent units and yields their results in order.

    workers: that many single-threaded processes, of which this is one. None uses every core: this process's threads for
        a short job, joined by worker processes, as many as memory holds, once it proves long.
    scheduler: the address of a Dask scheduler, whose workers then run the units.
    """

    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(f"--workers is {self.workers}; use 1 to {MAX_WORKERS}.")
        if self.workers is not None and self.scheduler is not None:
            raise InputError("Give --workers or --scheduler, not both: a Dask cluster brings its own workers.")

    @property
    def has_many_workers(self) -> bool:
        """Whether even a small share of the work, done here beforehand, would keep them waiting."""
        return self.scheduler is not None or (self.workers or default_workers()) > FEW_CORES

    def start_early(self, *modules: str) -> None:
        """Have the workers that were asked for import what a job needs, while this process does."""
        if self.workers is not None and 1 < self.workers <= num_cores():
            import_ahead(self.workers - 1, modules)

    def map(
        self,
        function: Callable[[T], R],
        units: Iterable[T],
        description: str | None = None,
        total: int | None = None,
        light: bool = False,
    ) -> Iterator[R]:
        """`function(unit)` for each unit. A unit may run twice if a worker is lost, so it must be safe to repeat.

        total: about how many units there are, where they come from an iterator.
        light: a unit is about a second of kernels, and several may run at once in one process.
        """
        total = len(units) if isinstance(units, Sized) else total
        with ExitStack() as stack:
            advance = stack.enter_context(task(description, total)) if description else lambda amount: None
            for result in self._run(function, iter(units), total, light):
                advance(1)
                yield result

    def _run(self, function: Callable[[T], R], units: Iterator[T], total: int | None, light: bool) -> Iterator[R]:
        cores = num_threads()
        if self.scheduler is not None:
            yield from on_dask(self.scheduler, function, units, total if light else None)
        elif self.workers == 1:
            yield from (single_threaded(function, unit) for unit in units)
        elif self.workers is not None:
            yield from SharedJob(function, self.workers - 1, total, asked_for=True).results(units)
        elif light and total is not None and 1 < cores <= min(total, FEW_CORES) and total <= MAX_UNITS_ON_THREADS:
            with threadpool_limits(1), thread_pool(cores) as pool:
                yield from in_order(pool, cores, sharing_cores(function, cores), units)
        elif has_room_for_a_worker() and total != 1:
            helpers = min(default_workers(), total or MAX_WORKERS) - 1
            yield from SharedJob(function, max(helpers, 1), total, asked_for=False).results(units)
        else:
            yield from map(function, units)


def has_room_for_a_worker() -> bool:
    """Whether the calling code may use a second core, and memory holds a second process."""
    return num_threads() > 1 and default_workers() > 1


def default_workers() -> int:
    """One for each core, as far as memory holds them with one share to spare."""
    return max(1, min(num_cores(), memory_bytes() // WORKER_BYTES - 1))
