import numpy as np
import pytest

import beamtwin
from beamtwin.analysis.twin.angles import ANGLES_DEG
from beamtwin.analysis.twin.label_swaps import UNKNOWN_BEAMS, fit_swaps
from beamtwin.analysis.twin.responses import Responses
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.analysis.twin.trust import shot_folds, weigh
from beamtwin.sim.link import PatternCodebook

QUICK = {"folds": 3, "seeds": 1, "ablation": False, "workers": 1}
"""Folds test all 500 frames."""


def test_the_shares_are_those_of_the_mixture_that_drew_the_labels():
    rng = np.random.default_rng(0)
    twin, useful, useless = rng.dirichlet(np.full(8, 0.2), (3, 4000))
    beam = rng.multinomial(1, 0.3 * twin + 0.7 * useful).argmax(axis=1)
    trust = weigh(twin, {"useful": useful, "useless": useless}, beam, beams_are_known=True)
    # 4,000 labels fix a share to about 0.015.
    assert [trust.twin, *trust.rivals.values()] == pytest.approx([0.3, 0.7, 0.0], abs=0.04)


def test_a_fold_is_whole_passes_or_else_a_run_of_frames():
    assert shot_folds(np.array([2, 2, 5, 7, 7, 9])).tolist() == [0, 0, 1, 2, 2, 0]
    assert shot_folds(np.full(6, 4)).tolist() == [0, 0, 1, 1, 2, 2]


def test_labels_show_a_beam_that_never_wins_and_do_not_vouch_for_themselves():
    responses = Responses.generic(16, 12.0, 10.0, exponent=1)
    chance, beam = np.eye(16)[[0, 0, 0, 9]], np.array([1, 1, 1, 10])
    fit = fit_swaps(chance, beam, responses, UNKNOWN_BEAMS)
    assert fit.swaps.argmax(axis=1)[[0, 5]].tolist() == [1, 5]
    assert fit.swaps[9, 10] > 2 * fit.swaps[9, 8]
    without_last = fit_swaps(chance[:3], beam[:3], responses, UNKNOWN_BEAMS)
    assert fit.held_out[3] == pytest.approx(without_last.swaps[9])


def test_a_given_twin_of_another_place_is_set_aside(reality):
    turned = beamtwin.scenes.load(reality.scenario, {"array.yaw_deg": 25, "traffic.vehicles": 1, "radio.max_depth": 0})
    twin, real_only = transfer(reality, 40, twin=turned, **QUICK).rows[:2]
    assert twin["trust"] < 0.3
    assert twin["gain_top1"] > -2 and real_only["top1"] > 25


def test_a_twin_whose_codebook_is_wrong_is_set_aside(reality):
    shuffled = reality.codebook.pattern(ANGLES_DEG).T[np.random.default_rng(1).permutation(reality.num_beams)]
    wrong = PatternCodebook(ANGLES_DEG, shuffled)
    twin, real_only = transfer(reality, 100, codebook=wrong, supervision="labels", **QUICK).rows[:2]
    assert twin["trust"] < 0.5
    assert twin["gain_top1"] > -2 and real_only["top1"] > 25  # the twin alone is near chance


def test_a_blend_teaches_beams_that_are_numbered_in_no_order(reality):
    data = reality.replace(beam=np.random.default_rng(1).permutation(reality.num_beams)[reality.beam])
    results = transfer(data, 100, codebook=reality.codebook, supervision="labels", **QUICK)
    top1 = {row["method"]: row["top1"] for row in results.rows}
    assert top1["twin"] > 3 * top1["beamnet"]  # which can't find the order in 100 labels
    assert top1["twin"] > top1["real-only"] - 10  # a stated limit: beamnet's copy of the blend is smoother than knn
