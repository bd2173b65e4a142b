import os
import sys
import threading
import time
from functools import partial

import cloudpickle
import pytest

from beamtwin.common import executor
from beamtwin.common.executor import Executor, run_aside
from beamtwin.common.threads import limit_threads

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # a worker can't import a test


def _where(unit):
    return unit, os.getpid()


def _until_a_worker_joins(folder, parent, unit):
    if os.getpid() != parent:
        (folder / "joined").touch()
    elif not (folder / "joined").exists():
        time.sleep(0.5)
    return unit, os.getpid()


def _fail_at_three(unit):
    if unit == 3:
        raise ValueError("three")
    return unit


def test_two_workers_are_this_process_and_one_other():
    units, processes = zip(*Executor(2).map(_where, range(12)), strict=True)
    assert units == tuple(range(12))
    assert processes[0] != os.getpid()
    assert len(set(processes) - {os.getpid()}) == 1


def test_a_short_job_starts_no_process(monkeypatch):
    monkeypatch.setattr(executor, "WORKER_START_S", 1000)
    with limit_threads(2):
        assert list(Executor().map(_where, range(9))) == [(unit, os.getpid()) for unit in range(9)]


def test_a_worker_joins_a_job_that_proves_long(monkeypatch, tmp_path):
    monkeypatch.setattr(executor, "default_workers", lambda: 2)
    with limit_threads(2):
        results = list(Executor().map(partial(_until_a_worker_joins, tmp_path, os.getpid()), range(200)))
    assert [unit for unit, _ in results] == list(range(200))
    assert results[0][1] == os.getpid()
    assert len({process for _, process in results}) == 2


def test_light_units_run_side_by_side_in_this_process():
    both_are_running = threading.Barrier(2, timeout=60)
    with limit_threads(2):
        arrivals = list(Executor().map(lambda unit: both_are_running.wait(), range(2), light=True))
    assert sorted(arrivals) == [0, 1]


@pytest.mark.parametrize("workers", [None, 1, 2])
def test_the_results_before_an_error_are_given(workers):
    results = Executor(workers).map(_fail_at_three, range(8))
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    with pytest.raises(ValueError, match="three"):
        next(results)


def test_work_aside_is_done_elsewhere_by_the_end_of_the_block(tmp_path):
    with run_aside(_until_a_worker_joins, tmp_path, os.getpid(), 0):
        pass
    assert (tmp_path / "joined").exists()
