import os
import subprocess
import sys
import threading
import time
from functools import partial
from operator import call

import cloudpickle
import pytest

from beamtwin.common import executor, shared_job
from beamtwin.common.errors import InputError
from beamtwin.common.executor import Executor
from beamtwin.common.threads import limit_threads
from beamtwin.common.workers import import_ahead, run_aside

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # a worker can't import a test


def _where(unit):
    return unit, os.getpid()


def _until_a_worker_joins(folder, parent, unit):
    if os.getpid() != parent:
        (folder / "joined").touch()
    elif not (folder / "joined").exists():
        time.sleep(0.5)
    return unit, os.getpid()


def _pid_of_a_worker():
    (pid,) = Executor(2).map(call, [os.getpid])
    return pid


def _is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _interrupt_a_job():
    """While its worker is busy."""

    def units():
        yield 600
        time.sleep(0.5)  # meanwhile the worker takes that one
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(Executor(2).map(time.sleep, units()))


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
    monkeypatch.setattr(shared_job, "WORKER_START_S", 1000)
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


def test_the_next_job_finds_the_same_worker(tmp_path):
    with run_aside(lambda: (tmp_path / "pid").write_text(str(os.getpid()))):
        pass
    assert _pid_of_a_worker() == _pid_of_a_worker() == int((tmp_path / "pid").read_text())


def test_a_killed_worker_is_a_message_and_the_next_job_runs():
    _pid_of_a_worker()  # loky is slow to notice the death of a worker it has just respawned
    with pytest.raises(InputError, match="was killed"):
        list(Executor(2).map(os._exit, [1]))
    assert list(Executor(2).map(abs, [-1, -2])) == [1, 2]


def test_ctrl_c_stops_a_worker_that_is_busy():
    pid = _pid_of_a_worker()
    _interrupt_a_job()
    assert not _is_running(pid)


def test_a_failed_unit_stops_the_other_workers(tmp_path):
    def unit(number):
        if number == 1:
            (tmp_path / "draft").write_text(str(os.getpid()))
            (tmp_path / "draft").rename(tmp_path / "pid")
            time.sleep(600)
        while not (tmp_path / "pid").exists():
            time.sleep(0.05)
        raise ValueError("the first")

    with pytest.raises(ValueError, match="the first"):
        list(Executor(3).map(unit, range(2)))
    assert not _is_running(int((tmp_path / "pid").read_text()))


def test_a_job_that_is_interrupted_inside_another_leaves_that_its_worker():
    outer = Executor(2).map(_where, range(40))
    _, pid = next(outer)
    _interrupt_a_job()
    assert _is_running(pid)
    assert [unit for unit, _ in outer] == list(range(1, 40))


def test_python_ends_though_a_job_is_left_unfinished():
    program = """
from beamtwin.common import executor, threads
executor.default_workers = threads.num_cores = lambda: 2
left = [executor.Executor(workers).map(abs, range(3)) for workers in (None, 2)]
print([next(results) + next(results) for results in left])
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=True)
    assert (ended.stdout, ended.stderr) == ("[1, 1]\n", "")


def test_a_long_job_that_no_worker_can_be_sent_stays_here(monkeypatch):
    monkeypatch.setattr(executor, "default_workers", lambda: 2)
    monkeypatch.setattr(shared_job, "WORKER_START_S", 0)
    lock = threading.Lock()  # can't be pickled

    def slow(unit):
        with lock:
            time.sleep(0.1)
        return unit

    with limit_threads(2):
        assert list(Executor().map(slow, range(10))) == list(range(10))


def test_a_worker_joins_a_resumed_job_whose_first_units_take_no_time(monkeypatch, tmp_path):
    monkeypatch.setattr(executor, "default_workers", lambda: 2)
    slow = partial(_until_a_worker_joins, tmp_path, os.getpid())
    with limit_threads(2):
        list(Executor().map(lambda unit: unit < 2000 or slow(unit), range(2060)))
    assert (tmp_path / "joined").exists()


def test_work_aside_borrows_a_starting_worker_without_resizing_their_pool():
    import_ahead(2, ["scipy.stats"])
    with run_aside(os.getpid, helpers=2):  # loky would warn, which is an error here
        pass
    assert list(Executor(3).map(abs, [-1, -2, -3])) == [1, 2, 3]


def test_workers_that_start_early_serve_the_next_job_with_their_imports_done(monkeypatch):
    monkeypatch.setattr(executor, "num_cores", lambda: 2)
    two = Executor(2)
    two.start_early("tabnanny")
    assert list(two.map(lambda name: name in sys.modules, ["tabnanny"])) == [True]
    assert "tabnanny" not in sys.modules
