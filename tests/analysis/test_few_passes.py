"""What a study says when it tests one pass or few, and that its advice can be followed."""

import numpy as np
import pytest

from beamtwin import InputError
from beamtwin.analysis import compare, track, transfer
from beamtwin.analysis.verdicts import ONE_PASS, few_passes_notes, gain_verdict
from beamtwin.sim.data.splits import make_splits


def test_one_test_pass_gives_no_verdict(make_toy):
    data = make_toy(passes=4, frames=20)
    alone = compare(data, ["bbox-mlp"], workers=1)
    assert "in the one test pass" in alone.answers[0]
    assert alone.answers[0].endswith(ONE_PASS)
    assert "can't be judged on one test pass" in alone.answers[1]
    assert "`compare --folds 4` tests every pass" in str(alone)

    folded = compare(data, ["bbox-mlp"], folds=4, workers=1)
    assert "one test pass" not in str(folded).lower()
    assert "--folds" not in str(folded)


def test_one_tracked_pass_names_no_winner(make_toy):
    assert track(make_toy(passes=4, frames=20), "neighbour,hierarchical", 3, workers=1).answers[0].endswith(ONE_PASS)


def test_a_gain_without_an_interval_is_not_called_no_difference():
    assert "differ" not in gain_verdict({"gain_low": np.nan, "gain_high": np.nan}, "gain")


def test_transfer_says_how_to_test_more_passes(street):
    results = transfer(street, shots=5, seeds=1, ablation=False, workers=1)
    assert "With 2 test passes the intervals are wide. `transfer --folds 5` tests every pass." in results.notes


@pytest.mark.parametrize(
    ("split", "tested", "passes", "advice"),
    [
        ("by pass", 2, 20, "`transfer --folds 5`"),
        ("by pass", 1, 3, "`transfer --folds 3`"),
        ("as supplied", 2, 20, "`transfer --split pass --folds 5`"),
        ("3 folds by pass", 5, 6, "Use more passes."),
        ("by frame", 6, 6, "Use more passes."),
        ("none (a cold start)", 1, 1, "Use more passes."),
    ],
)
def test_the_advice_fits_the_split(make_toy, split, tested, passes, advice):
    (note,) = few_passes_notes("transfer", split, tested, make_toy(passes=passes, frames=3))
    assert advice in note


def test_too_many_folds_are_told_how_many_fit(make_toy):
    with pytest.raises(InputError, match="Use --folds 4,"):
        make_splits(make_toy(passes=4, frames=3), folds=5)
