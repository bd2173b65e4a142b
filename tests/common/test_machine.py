"""Containers' limits on cores and memory."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from beamtwin.common import executor, machine, shared_job

GB = 2**30


def test_a_quota_of_two_cores_counts_on_a_machine_of_64():
    script = """
import builtins, io, os
from unittest.mock import patch
quota, real_open, exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda pid: set(range(64))
os.path.exists = lambda path: path == quota or exists(path)
builtins.open = lambda path, *a, **k: io.StringIO("200000 100000") if path == quota else real_open(path, *a, **k)
from beamtwin.common.machine import limit_library_threads
limit_library_threads()
from beamtwin.common.threads import num_threads
from beamtwin.common.executor import default_workers
print(num_threads(), default_workers(), os.environ["OMP_NUM_THREADS"])
"""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment, check=True
    )
    assert printed.stdout.split() == ["2", "2", "2"]


@pytest.mark.parametrize(
    ("groups", "limits", "workers"),
    [
        ("0::/", {"memory.max": 3 * GB}, 2),
        ("0::/slurm/job/step", {"slurm/job/memory.max": 3 * GB, "slurm/job/step/memory.max": "max"}, 2),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 3 * GB}, 2),
        ("0::/", {"memory.max": GB}, 1),
    ],
)
def test_workers_fit_the_memory_limit(tmp_path, monkeypatch, groups, limits, workers):
    (tmp_path / "own").write_text(groups)
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(executor, "num_cores", lambda: 64)
    assert executor.default_workers() == workers


def test_a_long_job_stays_in_one_process_where_memory_holds_no_more(monkeypatch):
    monkeypatch.setattr(executor, "memory_bytes", lambda: GB)
    monkeypatch.setattr(shared_job, "WORKER_START_S", 0)
    assert set(executor.Executor().map(lambda unit: os.getpid(), range(9))) == {os.getpid()}


def test_version(cli):
    outcome = cli("--version")
    assert (outcome.code, outcome.out) == (0, f"beamtwin {version('beamtwin')}\n")
