"""`track --cold`: what may reach a policy, what is refused, and that the filter calibrates itself."""

import numpy as np
import pandas as pd
import pytest

import beamtwin
from beamtwin import Dataset, InputError
from beamtwin.analysis import track
from beamtwin.learning import Policy

BEAMS, LENGTH = 32, 30


def site(seed, passes=10, gain_db=0.0, yaw=0.0, mirrored=False, beams=BEAMS):
    """Cars cross either way, 20 m from an array whose yaw in radians, gain and camera are the site's own."""
    rng = np.random.default_rng(seed)
    ends = rng.permuted(np.column_stack([rng.uniform(-0.7, -0.3, passes), rng.uniform(0.3, 0.7, passes)]), axis=1)
    angle = np.linspace(*ends.T, LENGTH, axis=1).ravel() + rng.normal(0, 0.03, passes * LENGTH)
    lobe = np.exp(-(((np.arange(beams) - beams * (0.5 + angle[:, None] / 1.6)) / 3) ** 2))
    power = (0.05 + rng.lognormal(0, 0.2, (len(angle), 1)) * lobe) * rng.lognormal(0, 0.01, lobe.shape)
    across = 0.5 + np.tan(-angle if mirrored else angle) / 2.2
    return Dataset.from_arrays(
        f"site{seed}",
        origin="measured",
        power=power * 10 ** (gain_db / 10),
        pass_id=np.repeat(np.arange(passes), LENGTH),
        time=0.2 * np.arange(len(angle)),
        box=np.column_stack([across, np.tile([0.5, 0.05, 0.05], (len(angle), 1))]),
        position=20 * np.column_stack([np.sin(angle + yaw), np.cos(angle + yaw)]),
    )


@pytest.fixture(scope="module")
def priors():
    return [site(1, gain_db=-6), site(2, gain_db=5, yaw=1)]


def cold(data, priors, policies, probes, **options):
    return track(data, policies, probes, cold=True, prior=priors, workers=1, **options)


def served(results):
    return results.tables["frames"][["beam", "probes"]].to_numpy()


def test_the_command_tests_every_frame_and_reports_the_time_on_site(cli, street, tmp_path):
    other = beamtwin.simulate("canyon", tmp_path / "canyon", frames=150, images=False, workers=1)
    options = ["--policies", "neighbour,filter", "--probes", "3", "--folds", "5", "--workers", "1", "--json"]
    found = cli("track", street.folder, "--cold", "--prior", other.folder, "-o", tmp_path / "out", *options).json
    assert found["priors"] == ["canyon"]
    assert all(row["test_frames"] == len(street) and row["probes_used"] <= 3 for row in found["rows"])
    assert "From a cold start with 3 probes a frame, filter loses" in (tmp_path / "out/report.html").read_text()
    assert list((tmp_path / "out/figures").glob("time-on-site*.svg"))
    spans = pd.read_csv(tmp_path / "out/time_on_site.csv").query("policy == 'filter'")
    mean_db = np.average(spans["power_loss_db"], weights=spans["frames"])
    assert mean_db == pytest.approx(found["rows"][1]["power_loss_db"])
    assert spans["to_s"].max() == pytest.approx(len(street) / 5, rel=0.05)  # at 5 frames a second
    assert cli("track", street.folder, "--cold", "--prior", other.folder, "-o", other.folder, "--overwrite").code == 2


@pytest.mark.parametrize("gain_db", [-40, 12])
def test_the_filter_finds_the_receivers_gain(priors, gain_db):
    ours, theirs = cold(site(3, gain_db=gain_db), priors, "filter-blind,neighbour", 3).rows
    assert ours["power_loss_db"] < min(0.05, theirs["power_loss_db"] / 2)


def test_neighbour_does_not_depend_on_the_receivers_gain(priors):
    weak, strong = (served(cold(site(3, gain_db=gain_db), priors, "neighbour", 3)) for gain_db in (-30, 30))
    np.testing.assert_array_equal(weak, strong)


@pytest.mark.parametrize("field", ["box", "position"])
def test_the_filter_learns_a_sensor_that_points_otherwise_than_at_the_priors(priors, field):
    results = cold(site(3, 16, yaw=3.1, mirrored=True), priors, "filter,filter-blind", 1, input=field)
    late_db = results.tables["frames"].query("pass_id >= 8").groupby("policy")["loss_db"].mean()
    assert late_db["filter"] < min(0.1, late_db["filter-blind"] / 3)


def test_policies_learn_from_the_priors_alone(priors):
    learnt, evidence = [], []

    class Nosy(Policy):
        def fit(self, training):
            learnt.append(set(training.data.frame_id))

        def step(self, frame):
            evidence.append(frame.evidence)
            return 0

    data = site(3, 3)
    cold(data, priors, Nosy, 1, model="knn", input="box")
    cold(data.replace(power=data.power[:, ::-1]), priors, Nosy, 1, model="knn", input="box")
    assert learnt == 2 * [{*priors[0].frame_id, *priors[1].frame_id}]
    np.testing.assert_array_equal(evidence[: len(data)], evidence[len(data) :])
    assert np.abs(np.argmax(evidence[: len(data)], axis=1) - data.beam).mean() < 1


@pytest.mark.parametrize("policy", ["filter", "filter-blind", "neighbour", "hierarchical"])
def test_unprobed_powers_and_labels_change_nothing(priors, policy, monkeypatch):
    data, probe = site(3, 6), beamtwin.learning.policies.base.Frame.probe
    probed = np.zeros(data.power.shape, bool)

    def noted(frame, beams):
        if frame._recording.data.name == data.name:
            probed[frame._row, beams] = True
        return probe(frame, beams)

    monkeypatch.setattr("beamtwin.learning.policies.base.Frame.probe", noted)
    before = served(cold(data, priors, policy, 2))
    changed = data.replace(power=np.where(probed, data.power, np.random.default_rng(0).uniform(0, 50, probed.shape)))
    assert (changed.beam != data.beam).mean() > 0.9
    np.testing.assert_array_equal(served(cold(changed, priors, policy, 2)), before)


def test_later_frames_and_other_users_change_nothing(priors):
    """The second user shares the first one's passes. The change begins in the middle of a pass."""
    data, other = site(3, 12), site(4, 12, gain_db=9, yaw=2, mirrored=True)
    part = np.arange(len(data)) // LENGTH
    links = {"pass_id": part // 2, "user_id": part % 2}
    kept = (part % 2 == 1) & (np.arange(len(data)) < 9.5 * LENGTH)
    columns = {name: data.column(name) for name in ("power", "box", "position")}
    changed = {name: np.where(kept[:, None], values, other.column(name)) for name, values in columns.items()}
    before, after = (
        served(cold(Dataset.from_arrays(**links, **values), priors, "filter", 2)) for values in (columns, changed)
    )
    np.testing.assert_array_equal(before[kept], after[kept])
    assert (before[~kept] != after[~kept]).any()


@pytest.mark.parametrize("probes", [0, 0.02, 1.5, BEAMS])
@pytest.mark.parametrize("frames", [1, 60])
def test_any_budget_holds_on_a_short_visit_that_begins_in_silence(priors, probes, frames):
    data = site(3, 2).subset(np.arange(frames))
    data = data.replace(power=data.power * (np.arange(frames) >= min(3, frames - 1))[:, None])
    (row,) = cold(data, priors, "filter", probes).rows
    assert row["probes_used"] <= probes
    assert row["top1"] == 100 or probes < BEAMS


def test_the_site_itself_is_no_prior(priors, street):
    data = site(3)
    renamed = Dataset.from_arrays("copy", origin="measured", power=data.power[50:60])
    for own, prior in [(data, data), (data, renamed), (data.subset(data.pass_id < 5), data.subset(data.pass_id > 5))]:
        with pytest.raises(InputError, match="shares frames with 'site3'"):
            cold(own, [*priors, prior], "filter", 3)
    again = beamtwin.simulate("street", frames=20, seed=1, images=False, workers=1)
    with pytest.raises(InputError, match="would not be cold"):
        cold(street, again, "filter", 3)


def test_what_a_cold_start_lacks_is_named(priors):
    data = site(3, 3)
    unseen = Dataset.from_arrays(power=priors[0].power)
    for cause, call in {
        "Give --prior DATA": lambda: track(data, cold=True),
        "Add --cold": lambda: track(data, prior=priors),
        "has 16 beams, but 'site3' has 32": lambda: cold(data, site(5, beams=16), None, 3),
        "Give each once": lambda: cold(data, 2 * priors, None, 3),
        "is several datasets": lambda: cold([data, site(4)], priors, None, 3),
        "Drop predictor": lambda: cold(data, unseen, "predictor", 3),
    }.items():
        with pytest.raises(InputError, match=cause):
            call()
    assert "predictor" not in {row["policy"] for row in cold(data, unseen, None, 3, beams=16).rows}


def test_the_report_says_when_a_measured_site_has_only_simulated_priors(priors):
    simulated = Dataset.from_arrays(power=priors[0].power)
    for given, is_said in ([simulated], True), ([simulated, priors[1]], False):
        assert ("Every prior is simulated" in " ".join(cold(site(3, 2), given, "exhaustive", 3).notes)) is is_said


def test_the_filters_find_the_peak_though_simulated_priors_lack_the_noise_floor(priors):
    columns = {name: priors[0].column(name) for name in ("pass_id", "time", "box", "position")}
    above_floor = np.maximum(priors[0].power / np.median(priors[0].power) - 1.05, 0)
    ideal = Dataset.from_arrays(power=above_floor + 1e-3 / (1 + np.arange(BEAMS) % 3) ** 4, **columns)
    data = site(3)
    weak = data.replace(power=data.power + 0.5)
    for row in cold(weak, [ideal], "filter,filter-blind", 3).rows:
        assert row["power_loss_db"] < 0.3
        assert row["probes_used"] <= 3


def test_a_real_radio_does_not_trust_the_beams_of_a_twin_that_fits_its_first_frame(priors):
    """The twin has the site's noise floor and lobes, but each of its beams errs in gain by about 1.3 dB."""
    columns = {name: priors[0].column(name) for name in ("pass_id", "time", "box", "position")}
    twin = Dataset.from_arrays(power=priors[0].power * np.random.default_rng(0).lognormal(0, 0.3, BEAMS), **columns)
    for row in cold(site(3), [twin], "filter,filter-blind", 3).rows:
        assert row["power_loss_db"] < 0.025  # trusting it loses 0.045


def test_with_a_simulated_prior_the_filter_leaves_a_real_side_lobe(deepsense):
    """Passes of scenario 8 begin at the codebook's edge."""
    prior = beamtwin.simulate("canyon", frames=3000, images=False, workers=1)
    (row,) = cold(beamtwin.open(deepsense / "scenario8.zip"), prior, "filter-blind", 3).rows
    assert row["power_loss_db"] < 0.3


def test_a_blocked_first_frame_does_not_discredit_simulated_priors():
    data, *priors = (
        beamtwin.simulate(name, frames=frames, seed=1, images=False, workers=1)
        for name, frames in (("blockage", 300), ("street", 1000), ("canyon", 1000))
    )
    assert not data.line_of_sight[0]
    neighbour, found = cold(data, priors, "neighbour,filter", 3).rows
    assert found["power_loss_db"] < neighbour["power_loss_db"]


def test_thermal_noise_is_a_floor_that_simulated_priors_may_lack():
    noisy = {"receiver.pilot_symbols": 4, "receiver.outage_snr_db": -30, "receiver.transmit_power_dbm": 0}
    data = beamtwin.simulate("street", frames=400, seed=2, images=False, workers=1, overrides=noisy)
    prior = beamtwin.simulate("canyon", frames=1000, seed=1, images=False, workers=1)
    (row,) = cold(data, prior, "filter-blind", 3).rows
    assert row["power_loss_db"] < 1  # trusting them loses 6.5


def test_several_stations_are_tracked_without_handover():
    data, other = (beamtwin.simulate("corridor", frames=40, seed=seed, images=False, workers=1) for seed in (1, 2))
    (row,) = cold(data, other, "filter", 4).rows
    assert "handovers" not in row
    assert row["test_frames"] == (data.beam >= 0).sum()
    with pytest.raises(InputError, match="drop --cold"):
        cold(data, other, "a3", 4)
