"""A job that this process shares with worker processes. Whoever is free takes the next unit."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, TypeVar

from beamtwin.common.errors import InputError
from beamtwin.common.units import UNITS_AHEAD, single_threaded
from beamtwin.common.workers import Workers

T = TypeVar("T")
R = TypeVar("R")

WORKER_START_S = 2.0
"""About what a worker process costs to start. A job with less than twice that left to do stays in this process."""


@dataclass
class _Ticket(Generic[T, R]):
    unit: T
    result: "futures.Future[R]" = field(default_factory=futures.Future)


class SharedJob(Generic[T, R]):
    """Each worker has a relay thread here, which hands it one waiting unit at a time.

    helpers: the number of worker processes. total: about how many units there are, if that is known.
    asked_for: the workers start at once, and get the first units. Otherwise they start once the job proves long, and
        get no unit until they are ready, so this process never waits for one to start.
    """

    def __init__(self, function: Callable[[T], R], helpers: int, total: int | None, asked_for: bool) -> None:
        self._function, self._helpers, self._total, self._asked_for = function, helpers, total, asked_for
        self._workers = Workers(helpers)
        self._waiting: queue.SimpleQueue[_Ticket[T, R] | None] = queue.SimpleQueue()
        self._began = self._unit_began = time.perf_counter()
        self._done_here = 0
        self._is_over = threading.Event()

    def results(self, units: Iterator[T]) -> Iterator[R]:
        tickets: deque[_Ticket[T, R]] = deque()
        try:
            if self._asked_for:
                for unit in islice(units, self._helpers):
                    tickets.append(_Ticket(unit))
                    _in_background(self._relay, tickets[-1])
            else:
                for _ in range(self._helpers):
                    _in_background(self._join_if_long)
            while True:
                for unit in islice(units, UNITS_AHEAD * (self._helpers + 1) - len(tickets)):
                    tickets.append(_Ticket(unit))
                    self._waiting.put(tickets[-1])
                if not tickets:
                    return
                if tickets[0].result.done() or not self._run_one_here():
                    yield tickets[0].result.result()
                    tickets.popleft()
        except futures.BrokenExecutor as error:
            raise InputError("A worker process was killed, perhaps for memory. Run the same command again.") from error
        finally:
            self._is_over.set()
            for _ in range(self._helpers):
                self._waiting.put(None)  # ends a relay
            self._workers.release()

    def _run_one_here(self) -> bool:
        """Run the first unit that is still waiting. Returns whether there was one."""
        try:
            ticket = self._waiting.get_nowait()
        except queue.Empty:
            return False
        assert ticket is not None
        is_alone = not (self._asked_for or self._workers.have_started)
        self._unit_began = time.perf_counter()
        try:
            result = self._function(ticket.unit) if is_alone else single_threaded(self._function, ticket.unit)
        except Exception as error:  # raised in its turn, after the results before it
            ticket.result.set_exception(error)
        else:
            ticket.result.set_result(result)
        self._done_here += 1
        return True

    def _relay(self, ticket: _Ticket[T, R] | None) -> None:
        """Have a worker run this unit, and then one waiting unit after another."""
        while ticket is not None:
            try:
                ticket.result.set_result(self._workers.submit(self._function, ticket.unit).result())
            except BaseException as error:  # Ctrl-C reaches the workers too
                ticket.result.set_exception(error)
            ticket = self._waiting.get()

    def _join_if_long(self) -> None:
        """Start a worker when that pays, wait for its imports, and become its relay."""
        while not self._proves_long():
            if self._is_over.wait(0.1):
                return
        try:
            self._workers.submit(_receive, self._function).result()
        except BaseException:  # nobody asked for a worker, so a job that can't be sent to one goes on here
            return
        self._relay(self._waiting.get())

    def _proves_long(self) -> bool:
        """The unit in hand counts as well as the mean: a resumed job's first units take no time."""
        now, begun = time.perf_counter(), self._done_here + 1
        unit_s = max((now - self._began) / begun, now - self._unit_began)
        left = begun if self._total is None else self._total - begun
        return now - self._began > WORKER_START_S / 2 and left * unit_s > 2 * WORKER_START_S


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    """On a thread that does not keep Python from ending, as a job's last results may never be asked for."""
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _receive(function: object) -> None:
    """Being sent a function makes a worker import all that it needs."""
