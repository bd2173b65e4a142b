"""Blockage through a twin."""

import numpy as np
import pytest

import beamtwin
from beamtwin import InputError
from beamtwin.analysis.twin import blockage_transfer
from beamtwin.analysis.twin.blockage import box_twin, power_twin, sources
from beamtwin.analysis.twin.blockage.fixed_link import FixedLink, direct_loss_db, find_dips, in_dips
from beamtwin.analysis.twin.blockage.signature import measure
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.learning.predictors.blockage import blocknet, training
from beamtwin.learning.readers import READERS
from beamtwin.scenes.scenario import load
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.splits import make_splits


@pytest.fixture(scope="module")
def site():
    return beamtwin.simulate("crossing", frames=900, seed=4, images=False, workers=1)


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(training, "STEPS", 10)
    monkeypatch.setattr(blocknet, "MEMBERS", 2)
    monkeypatch.setattr(sources, "TWIN_FRAMES", 400)
    for name, value in {"PILOT_FRAMES": 400, "TWIN_FRAMES": 600}.items():
        monkeypatch.setattr(power_twin, name, value)
        monkeypatch.setattr(box_twin, name, value)
    for name, value in {"LAYINGS": 2, "HEIGHTS_M": (1.0,), "BEYOND_M": (9.0,), "BEAMWIDTHS_DEG": (360.0,)}.items():
        monkeypatch.setattr(power_twin, name, value)


def streaked_link(from_right: float, from_left: float, length_frames: int, echo: float = 0.02) -> FixedLink:
    """Made without the simulator: a lobe that closes on beam 28 at so many beams a frame, from each side in turn."""
    rng, beams = np.random.default_rng(0), np.arange(64)

    def lobe(place: float) -> np.ndarray:
        return 0.5 ** (((beams - place) / 3) ** 2)

    power = np.tile(lobe(28) + 0.05, (60, 50, 1))
    power[:, 25 : 25 + length_frames] *= 0.02
    for lead in range(9):
        power[::2, 24 - lead] += echo * lobe(28 + from_right * (lead + 0.5))
        power[1::2, 24 - lead] += echo * lobe(28 - from_left * (lead + 0.5))
    measured = (power.reshape(-1, 64) + 0.005) * rng.lognormal(0, 0.05, (3000, 64))
    return FixedLink.of(Dataset.from_arrays(power=measured, pass_id=np.arange(3000) // 50))


def test_a_draw_holds_exactly_that_many_blockages(site):
    for count in (0, 1, 5):
        shots = blockage_transfer.draw_blockages(site, count, seed=count)
        falls = shots.line_of_sight[:-1] & ~shots.line_of_sight[1:] & (np.diff(shots.pass_id) == 0)
        assert falls.sum() == count


def test_dips_are_found_under_a_drifting_level_and_shallow_ones_are_not():
    power = np.geomspace(1, 10, 2000)
    power[100:105] /= 10
    power[900:903] /= 3
    power[1900:1920] /= 5
    dips = find_dips(direct_loss_db(power, frame_rate_hz=10))
    assert dips.tolist() == [[100, 105], [1900, 1920]]
    assert np.flatnonzero(in_dips(dips, 2000)).tolist() == [*range(100, 105), *range(1900, 1920)]


def test_at_a_high_frame_rate_a_dip_of_two_seconds_is_found_whole():
    power = np.ones(5000)
    power[1000:1200] = 0.1
    assert find_dips(direct_loss_db(power, frame_rate_hz=100)).tolist() == [[1000, 1200]]


def test_the_fit_follows_the_sites_streaks_and_dips(small):
    near_right, near_left = streaked_link(3.0, 1.5, 5), streaked_link(1.5, 3.0, 10, echo=0.005)
    fast, slow = power_twin.fit_power_twin(near_right), power_twin.fit_power_twin(near_left)
    assert fast.street.from_left_m / fast.street.from_right_m == pytest.approx(2, rel=0.25)
    assert slow.street.from_right_m / slow.street.from_left_m == pytest.approx(2, rel=0.25)
    assert fast.street.speed_kmh / slow.street.speed_kmh == pytest.approx(2, rel=0.25)
    assert fast.echo.glint_m2 > slow.echo.glint_m2

    frames = fast.frames()
    np.testing.assert_allclose(np.median(frames.power[frames.line_of_sight], axis=0), near_right.usual, rtol=0.15)
    whole, without = (measure(one.power, near_right) for one in (frames, fast.frames(without="reflections")))
    assert np.median(whole.length_frames) == pytest.approx(5, abs=1)
    assert whole.curves()[0, 3:7].mean() > 2 * without.curves()[0, 3:7].mean()


def test_the_box_twin_is_placed_in_the_sites_image(site, small):
    starts = 1 + np.flatnonzero(site.line_of_sight[:-1] & ~site.line_of_sight[1:])
    windows = box_twin.approaches(site, starts)
    windows[..., :4] = (windows[..., :4] * 0.6 + [0.3, 0.1, 0, 0]) * windows[..., 4:]
    twin = box_twin.fit_box_twin(windows, windows)
    assert twin.blockers.column == pytest.approx(0.6, abs=0.02)  # the link is in the middle of the preset's image
    boxes = READERS["boxes"].stored(twin.frames)
    covers = (np.abs(boxes[..., 0] - 0.6) < boxes[..., 2] / 2).any(axis=1)
    assert covers[~twin.frames.line_of_sight].mean() > 0.9
    assert covers[twin.frames.line_of_sight].mean() < 0.05
    with pytest.raises(InputError, match="No box shows"):
        box_twin.fit_box_twin(0 * windows, windows)


def test_the_twin_reads_no_label(site, small):
    first, second = (
        sources.fitted_sources(one, "powers", with_ablation=False).frames[sources.WHOLE]
        for one in (site, site.replace(line_of_sight=~site.line_of_sight))
    )
    np.testing.assert_array_equal(first.power, second.power)


def test_transfer_pairs_the_twin_with_real_only_and_leaves_out_each_part(site, small, tmp_path):
    results = transfer(site, (0, 3, 100), task="blockage", ahead=2, seeds=1, workers=1, output=tmp_path / "out")
    _, twin, real_only, *rivals = rows = results.rows
    assert [(row["shots"], row["method"]) for row in rows[:3]] == [(0, "twin"), (3, "twin"), (3, "real-only")]
    assert "greater numbers of shots are left out" in " ".join(results.notes)
    assert real_only["accuracy"] == max(row["accuracy"] for row in rivals)
    assert twin["gain_accuracy"] == pytest.approx(twin["accuracy"] - real_only["accuracy"])
    assert f"With 3 shots, the twin has an accuracy of {twin['accuracy']:.1f}" in results.answers[1]
    ablation = [row for row in results.details["ablation"] if row["shots"] == 3]
    assert [row["without"] for row in ablation] == ["nothing", *sources.PHYSICS, "fit", "simulation"]
    assert ablation[-1]["gain_accuracy"] == pytest.approx(ablation[-1]["accuracy"] - twin["accuracy"])
    assert "Blockages at the site and in the twin" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", [{"input": "box"}, {"input": "boxes,powers", "twin": "crossing"}])
def test_transfer_takes_boxes_and_a_given_twin(site, small, options):
    results = transfer(site, 3, task="blockage", seeds=1, ablation=False, workers=1, **options)
    assert "constant-speed" in [row["method"] for row in results.rows]
    assert ("box_column" in results.details["fitted"]) == ("twin" not in options)
    assert results.details["ablation"] == []


def test_a_twin_does_not_drive_the_passes_of_a_site_with_the_default_seed(small):
    site, crossing = beamtwin.simulate("crossing", frames=400, images=False, workers=1), load("crossing")
    twin = sources.given_sources(crossing, site.with_beams(16), reads_powers=True).frames[sources.WHOLE]
    assert twin.num_beams == 16
    assert (twin.line_of_sight != site.line_of_sight).any()
    with pytest.raises(InputError, match="trained on the test frames"):
        sources.given_sources(crossing, twin, reads_powers=True)


def test_passes_that_a_given_twin_was_fitted_to_are_not_tested(site):
    split = make_splits(site, folds=3)[0]
    fitted_to = split.test[0]
    twin = load("crossing").override({"calibration.frame_ids": [f"{site.moment_id[fitted_to]:016x}"]})
    model = blockage_transfer._network(site, "powers", 2, is_fitted=False)
    everything, remaining = (blockage_transfer._test_frames(site, [split], model, one)[1] for one in (None, twin))
    assert remaining.tolist() == everything[site.pass_id[everything] != site.pass_id[fitted_to]].tolist()
    assert len(remaining) < len(everything)


def test_what_cannot_be_fitted_is_refused(site):
    with pytest.raises(InputError, match="Give 0 to that"):
        transfer(site, 500, task="blockage")
    with pytest.raises(InputError, match="no test frame"):
        transfer(site, 0, task="blockage", split="frame")
    with pytest.raises(InputError, match="give a scenario with --twin"):
        transfer(site, 3, task="blockage", input="boxes,powers")
    moving = np.array([np.roll(power, frame) for frame, power in enumerate(site.power)])
    with pytest.raises(InputError, match="no steady strongest beam"):
        FixedLink.of(site.replace(power=moving))
    link = FixedLink.of(site)
    with pytest.raises(InputError, match="makes no dip"):
        measure(link.quiet, link)
    with pytest.raises(InputError, match="dips of 6 dB in its training powers"):
        FixedLink.of(site.subset(slice(30)))
