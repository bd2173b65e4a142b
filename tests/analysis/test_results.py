"""How a table of results reads."""

import pytest

from beamtwin import InputError
from beamtwin.analysis.results import Results


@pytest.mark.parametrize(
    ("value", "low", "high", "cell"),
    [
        (0.304, 3.4e-7, 0.617, "0.30 [0.00, 0.62]"),
        (2.5e-5, 1.25e-5, 4e-5, "2.5e-05 [1.25e-05, 4e-05]"),
        (3, 2, 5, "3 [2, 5]"),
        (0.304, float("nan"), float("nan"), "0.30"),
    ],
)
def test_an_interval_is_rounded_as_its_value_is(value, low, high, cell):
    results = Results("Losses", [{"loss": value, "loss_low": low, "loss_high": high}], ["loss"])
    assert results.cells() == (["loss"], [[cell]])


MODELS = Results("Beams", [{"model": name, "top1": 50.0} for name in ("beamnet", "knn", "majority")], ["model", "top1"])


def test_only_the_chosen_models_are_drawn_and_tabulated_in_their_order():
    chosen = MODELS.only("knn", "beamnet")
    assert [label.get_text() for label in chosen.plot().axes[0].get_yticklabels()] == ["knn", "beamnet"]
    assert "majority" not in chosen.to_latex()
    assert len(MODELS.rows) == 3


@pytest.mark.parametrize(
    ("results", "names", "message"),
    [
        (MODELS, ["beamnt"], "Did you mean 'beamnet'"),
        (MODELS, [], "Name the rows"),
        (Results("Sweep", [{"antennas": 16}]), ["knn"], "not models or policies"),
    ],
)
def test_a_wrong_choice_of_rows_is_explained(results, names, message):
    with pytest.raises(InputError, match=message):
        results.only(*names)
