"""The scripts in examples/ run, on little data."""

import runpy
import sys

import pytest

from folders import ROOT

SMALL = ["--set", "camera.width_px=160", "--set", "camera.height_px=90"]
RUNS = {
    "own_model.py": (["--frames", "400"], ["top-k.pdf", "table.tex"]),
    "own_policy.py": (["--frames", "400"], ["loss.pdf", "top-1.pdf"]),
    "own_site.py": (["--frames", "100"], ["plan.png", "site.toml", "arrays.pdf"]),
    "paper_figures.py": (
        ["--frames", "40", "--detectors", "truth", "--models", "beamnet", *SMALL],
        ["fig4.pdf", "fig5.pdf", "deepsense5/results/results.tex", "deepsense7/results/results.tex"],
    ),
}


@pytest.mark.parametrize("name", sorted(script.name for script in (ROOT / "examples").glob("*.py")))
def test_an_example_writes_its_figures(name, tmp_path, monkeypatch):
    (options, files), script, out = RUNS[name], ROOT / "examples" / name, tmp_path / "out"
    monkeypatch.setattr(sys, "argv", [str(script), str(out), *options])
    runpy.run_path(str(script), run_name="__main__")
    assert [file for file in files if not (out / file).is_file()] == []
    if name == "paper_figures.py":
        monkeypatch.setattr(sys, "argv", [*sys.argv, "--split", "pass"])
        with pytest.raises(SystemExit, match="other options"):
            runpy.run_path(str(script), run_name="__main__")
