"""How a command ends: after Ctrl-C, without an extra, and as its process exits."""

import re
import subprocess
import sys
from importlib.metadata import requires

import pytest

from beamtwin import InputError
from beamtwin.common.errors import import_extra


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_ctrl_c_says_how_to_resume_only_if_work_is_kept(cli, street, tmp_path, monkeypatch):
    job = ("compare", street.folder, "--models", "knn", "--workers", 1)
    monkeypatch.setattr("beamtwin.analysis.results.Results.save", interrupt)
    outcome = cli(*job, "-o", tmp_path / "out")
    assert outcome.code == 130
    kept = f"What was done is kept in {tmp_path / 'out'}. Repeat the same command to resume."
    assert outcome.err == f"Interrupted. {kept}\n"

    monkeypatch.setattr("beamtwin.analysis.comparison.study.fit", interrupt)
    for output in ((), ("-o", tmp_path / "empty")):
        outcome = cli(*job, *output)
        assert (outcome.code, outcome.err) == (130, "Interrupted.\n")


@pytest.mark.parametrize("extra", ["sionna", "vision", "view", "cluster", "tensorflow"])
def test_a_missing_extra_is_installed_without_the_source(extra):
    with pytest.raises(InputError) as refusal:
        import_extra("no_such_module", extra)
    packages = re.findall(r'"(.+?)"', str(refusal.value).partition("run: pip install ")[2])
    assert packages
    assert all(f'{package}; extra == "{extra}"' in requires("beamtwin") for package in packages)


def at_exit(before):
    """What `beamtwin --version` writes to standard error after this code, with whether it skipped the collections."""
    report = "import atexit, gc, sys; atexit.register(lambda: print(gc.get_freeze_count() > 1000, file=sys.stderr))"
    code = f"{report}\n{before}\nfrom beamtwin.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, text=True, check=True).stderr


def test_an_ordinary_command_skips_the_last_collections():
    assert at_exit("") == "True\n"


def test_nanobind_lists_no_leaks():
    """Dr.Jit's builds on PyPI keep quiet unless they are asked, and others don't."""
    pytest.importorskip("drjit")
    cycle = "from drjit.scalar import Array3f; cycle = [Array3f(1)]; cycle.append(cycle)"
    assert at_exit(f"import drjit; drjit.detail.set_leak_warnings(True); {cycle}") == "False\n"
