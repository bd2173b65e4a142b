"""A wrong call of a study says what to give; a call with NumPy's types works."""

import inspect

import numpy as np
import pytest

from beamtwin import analysis, learning
from beamtwin.common.errors import InputError

CALLS = {
    analysis.compare: ("data",),
    analysis.evaluate: ("model", "data"),
    analysis.predict: ("model", "data"),
    analysis.calibrate: ("data",),
    analysis.transfer: ("data",),
    analysis.run: (),
    analysis.preview: ("scenario", "output"),
    learning.train: ("data",),
    learning.fit: ("model", "train"),
    learning.load_predictor: ("path",),
    learning.noise_ceiling: ("data",),
}


@pytest.mark.parametrize("study", CALLS, ids=lambda study: study.__name__)
def test_an_argument_of_the_wrong_kind_is_an_input_error(study, toy, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = "knn" if study is learning.fit else trained("knn")
    known = {"data": toy, "train": toy, "model": model, "path": "model", "scenario": "street", "output": "look.png"}
    needed = {name: known[name] for name in CALLS[study]}
    for name in [*inspect.signature(study).parameters.keys() - {"network"}, "misspelt"]:
        for wrong in (1j, [toy, 1j]):
            with pytest.raises(InputError):
                study(**needed | {name: wrong})
    assert not list(tmp_path.iterdir())


def test_the_message_says_what_to_give(toy, trained):
    with pytest.raises(InputError, match=r"`data` of compare.*Give one Dataset or a path"):
        analysis.compare({"toy": toy})
    with pytest.raises(InputError, match="Did you mean 'folds'"):
        analysis.compare(toy, fold=3)
    with pytest.raises(InputError, match="trained already"):
        analysis.compare(toy, trained("knn"))
    with pytest.raises(InputError, match="each frame's pass"):
        analysis.interval(np.ones(3), np.arange(4))


def test_numpys_numbers_and_a_lone_item_are_taken(toy, trained, tmp_path):
    learning.train(toy, "knn", tmp_path / "model", seed=np.int64(1))
    results = analysis.compare(toy, np.array(["majority"]), folds=np.int64(2), trained=tmp_path / "model", workers=1)
    assert [row["model"] for row in results.rows] == ["majority", "knn"]


def test_one_override_may_be_given_as_text(tmp_path):
    with pytest.raises(InputError, match="num_elements"):
        analysis.preview("street", tmp_path / "look.png", overrides="array.num_elements=0")
    with pytest.raises(InputError, match="too few to split"):
        analysis.run("street", tmp_path / "out", frames=1, overrides="name=mine")


def test_errors_name_the_folder_that_was_given(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, seed in ("north", 1), ("south", 2):
        cli("simulate", "street", "-o", folder, "--frames", 20, "--seed", seed, "--no-images", "--workers", 1)
    assert "'north' has 1 pass" in cli("compare", "north", "--models", "knn").err
    assert "'south' has no images" in cli("detect", "south").err
    assert "'north + south' is several datasets" in cli("track", "north", "south", "--cold", "--prior", "north").err
    assert cli("info", "north", "--json").json["name"] == "street"
