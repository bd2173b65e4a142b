"""The one way that long jobs run their units of work: on local cores, or on a Dask cluster."""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar

from threadpoolctl import threadpool_limits

from beamtwin.common.errors import InputError, import_extra
from beamtwin.common.machine import memory_bytes, num_cores
from beamtwin.common.progress import task
from beamtwin.common.threads import limit_threads, num_threads, thread_pool

T = TypeVar("T")
R = TypeVar("R")

MAX_WORKERS = 1024
WORKER_START_S = 2.0
"""About what a worker process costs to start. A job with less than twice that left to do stays in this process."""
WORKER_BYTES = 2**30
"""Memory to allow for each process: about 0.5 GB to simulate, and 0.9 GB to train."""
FEW_CORES = 4
"""Threads can keep this many busy. On more, they queue for Python's interpreter lock."""
MAX_UNITS_ON_THREADS = 64
"""In a longer job, processes make up for their start."""
MAX_UNITS_IN_A_TASK = 16
"""Each task costs Dask's scheduler and this process some milliseconds, so light units travel in groups."""
UNITS_AHEAD = 4
"""For each worker, how many units are handed out before the oldest is awaited. So memory does not grow with the job."""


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
            yield from _on_dask(self.scheduler, function, units, total if light else None)
        elif self.workers == 1:
            yield from (_single_threaded(function, unit) for unit in units)
        elif self.workers is not None:
            yield from _SharedJob(function, self.workers - 1, total, asked_for=True).results(units)
        elif light and total is not None and 1 < cores <= min(total, FEW_CORES) and total <= MAX_UNITS_ON_THREADS:
            with threadpool_limits(1), thread_pool(cores) as pool:
                yield from _in_order(pool, cores, function, units)
        elif cores > 1 and default_workers() > 1 and total != 1:
            helpers = min(default_workers(), total or MAX_WORKERS) - 1
            yield from _SharedJob(function, max(helpers, 1), total, asked_for=False).results(units)
        else:
            yield from map(function, units)


def default_workers() -> int:
    """One for each core, as far as memory holds them with one share to spare."""
    return max(1, min(num_cores(), memory_bytes() // WORKER_BYTES - 1))


@dataclass
class _Ticket(Generic[T, R]):
    unit: T
    result: "futures.Future[R]"


class _SharedJob(Generic[T, R]):
    """A job that this process and worker processes share. Whoever is free takes the next unit.

    Each worker has a relay thread here, which hands it one unit at a time. A unit that no relay has taken yet can be
    withdrawn and run here, so this process never waits for a worker to start.

    asked_for: the workers start at once, and get the first units. Otherwise they start once the job proves long.
    """

    def __init__(self, function: Callable[[T], R], helpers: int, total: int | None, asked_for: bool) -> None:
        self._function, self._helpers, self._total, self._asked_for = function, helpers, total, asked_for
        self._began, self._done_here = time.perf_counter(), 0
        self._pool: Any = None
        self._starting = 0
        self._is_over, self._lock = threading.Event(), threading.Lock()

    def results(self, units: Iterator[T]) -> Iterator[R]:
        relays = futures.ThreadPoolExecutor(self._helpers, initializer=self._await_worker)
        tickets: deque[_Ticket[T, R]] = deque()
        for_workers = self._helpers if self._asked_for else 0
        try:
            while True:
                for unit in islice(units, UNITS_AHEAD * (self._helpers + 1) - len(tickets)):
                    tickets.append(_Ticket(unit, relays.submit(self._relay, unit)))
                if not tickets:
                    return
                if tickets[0].result.done() or not self._run_one_here(islice(tickets, for_workers, None)):
                    yield tickets[0].result.result()
                    tickets.popleft()
                    for_workers = max(for_workers - 1, 0)
        except futures.BrokenExecutor as error:
            raise InputError("A worker process was killed, perhaps for memory. Run the same command again.") from error
        finally:
            with self._lock:
                self._is_over.set()
            relays.shutdown(wait=False, cancel_futures=True)
            if self._pool is not None and (tickets or self._starting):
                self._pool.shutdown(kill_workers=True)

    def _run_one_here(self, tickets: Iterable[_Ticket[T, R]]) -> bool:
        """Withdraw the first unit that is still waiting, and run it. Returns whether there was one."""
        ticket = next((ticket for ticket in tickets if ticket.result.cancel()), None)
        if ticket is None:
            return False
        ticket.result = futures.Future()
        is_alone = self._pool is None and not self._asked_for
        try:
            result = self._function(ticket.unit) if is_alone else _single_threaded(self._function, ticket.unit)
        except Exception as error:  # raised in its turn, after the results before it
            ticket.result.set_exception(error)
        else:
            ticket.result.set_result(result)
        self._done_here += 1
        return True

    def _await_worker(self) -> None:
        """What a relay does before its first unit: start its worker when that pays, and wait for its imports."""
        while not self._asked_for and not self._proves_long() and not self._is_over.wait(0.1):
            pass
        with self._lock:
            if self._is_over.is_set():
                return
            self._pool = self._pool or _worker_processes(self._helpers)
            self._starting += 1
            started = self._pool.submit(_receive, self._function)
        started.exception()  # a fault shows again with the first unit
        with self._lock:
            self._starting -= 1

    def _proves_long(self) -> bool:
        spent_s, done = time.perf_counter() - self._began, self._done_here + 1
        left = done if self._total is None else self._total - done
        return spent_s > WORKER_START_S / 2 and left * spent_s / done > 2 * WORKER_START_S

    def _relay(self, unit: T) -> R:
        return self._pool.submit(_on_worker, self._function, unit).result()


@contextmanager
def run_aside(function: Callable[..., object], *arguments: object) -> Iterator[None]:
    """Run a function in a worker process during the block, and then wait for it. Its result and errors are dropped."""
    pool = _worker_processes(1)
    try:
        running = pool.submit(_on_worker, lambda given: function(*given), arguments)
        yield
        running.exception()
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


def _worker_processes(count: int) -> Any:
    """A pool that is kept for a minute, so that the next job finds its imports done."""
    from loky import get_reusable_executor

    # loky would take a late import of torch for a leak, and restart the worker.
    return get_reusable_executor(count, timeout=60, env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"})


def _receive(function: object) -> None:
    """Being sent a function makes a worker import all that it needs."""


def _in_order(pool: futures.Executor, slots: int, function: Callable[[T], R], units: Iterable[T]) -> Iterator[R]:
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


def _on_dask(address: str, function: Callable[[T], R], units: Iterator[T], light_units: int | None) -> Iterator[R]:
    """light_units: their number, if they are light."""
    with _dask_pool(address) as (pool, workers):
        size = 1
        if light_units and workers:
            size = max(1, min(light_units // (2 * UNITS_AHEAD * workers), MAX_UNITS_IN_A_TASK))
        groups = iter(lambda: list(islice(units, size)), [])
        # A queueing system's workers may still be on their way, so leave them work to find.
        for results in _in_order(pool, max(workers, 64), partial(_group_on_worker, function), groups):
            yield from results


def _group_on_worker(function: Callable[[T], R], units: list[T]) -> list[R]:
    return [_on_worker(function, unit) for unit in units]


def _on_worker(function: Callable[[T], R], unit: T) -> R:
    """A worker reads the user's files again, and would repeat the warnings that the command has given."""
    logger = logging.getLogger("beamtwin")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())
    return _single_threaded(function, unit)


def _single_threaded(function: Callable[[T], R], unit: T) -> R:
    with ExitStack() as stack:
        stack.enter_context(limit_threads(1))
        stack.enter_context(threadpool_limits(1))
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        return function(unit)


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
