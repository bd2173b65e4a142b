"""The kernels' disk cache, tried on a small package in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import beamtwin

CALLEE = """
from beamtwin.common.jit import precise

@precise.inner
def read(values, index):
    return {factor} * values[index]
"""
CALLER = """
import numpy as np
from beamtwin.common.jit import allocating, precise
from callee import read

@precise.entry
def first(values, index):
    return read(values, index)

@allocating()
def unused():
    return np.zeros(3)

try:
    print(first(np.arange(8.0)[:4], 5), "cached" if first.stats.cache_hits else "compiled")
except IndexError:
    print("out of range")
"""
FROM_THE_END = """
import numpy as np
from beamtwin.common.jit import precise

LAST = -1

@precise.entry
def read(table, row):
    table[row, -1] += 100
    return table[-1, -1], table[row, -1], table[-1, row], table[row, LAST], table[row][-2], table[row, -2:][0]

print(read(np.arange(10).reshape(2, 5), 0))
"""


@pytest.fixture
def package(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(factor=2))
    (tmp_path / "caller.py").write_text(CALLER)
    return tmp_path


def run(package, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", "-c", "import caller"]
    return subprocess.run(command, cwd=package, env=inherited | variables, capture_output=True, text=True, check=True)


def test_the_cache_follows_a_callee_in_another_file_and_the_bounds_check(package):
    assert run(package).stdout == "10.0 compiled\n"
    assert run(package, NUMBA_BOUNDSCHECK="1").stdout == "out of range\n"
    assert run(package).stdout == "10.0 cached\n"
    (package / "callee.py").write_text(CALLEE.format(factor=3))
    assert run(package).stdout == "15.0 compiled\n"
    assert len(list(package.glob("__pycache__/*-unchecked-*.nbc"))) == 1


def test_the_cache_follows_a_shared_constant(package):
    own = shutil.copytree(Path(beamtwin.__file__).parent, package / "beamtwin")
    imports = "from beamtwin.common.constants import LIGHT_MPS\n"
    (package / "callee.py").write_text(imports + CALLEE.format(factor="LIGHT_MPS"))
    assert run(package).stdout == "1498962290.0 compiled\n"
    (own / "common/constants.py").write_text("LIGHT_MPS = 1.0\n")
    assert run(package).stdout == "5.0 compiled\n"


def test_a_read_only_install_and_home_run_and_say_once_how_to_get_a_cache(package):
    # Permissions don't bind root, but nobody can make a folder where a file is.
    blocked = package / "__pycache__"
    blocked.touch()
    homeless = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    result = run(package, **homeless)
    assert result.stdout == "10.0 compiled\n"
    assert result.stderr.count("NUMBA_CACHE_DIR") == 1

    assert run(package, NUMBA_CACHE_DIR=str(package / "cache"), **homeless).stderr == ""
    assert list(package.glob("cache/*/*.nbc"))


def test_a_constant_index_counts_from_the_end_beside_one_that_is_not_constant(package):
    (package / "caller.py").write_text(FROM_THE_END)
    assert run(package, NUMBA_BOUNDSCHECK="1").stdout == "(9, 104, 5, 104, 3, 3)\n"
