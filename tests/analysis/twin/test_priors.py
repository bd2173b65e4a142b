import numpy as np
import pytest

import beamtwin
from beamtwin.analysis.twin.angles import ANGLES_DEG, angle_index, student_density
from beamtwin.analysis.twin.calibration import calibrate
from beamtwin.analysis.twin.prior_site import gather_knowledge
from beamtwin.analysis.twin.response_fit import fit_responses
from beamtwin.analysis.twin.responses import Responses
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.common.errors import InputError

LOBES = Responses.generic(32, 45.0, 10.0, exponent=1)


@pytest.fixture(scope="module")
def sites(reality):
    """The testbed of `reality` at another site, and at a third without its camera."""

    def at(place_m, yaw_deg, seed):
        moved = {"base_station.position_m": place_m, "base_station.yaw_deg": yaw_deg, "site.seed": seed}
        return beamtwin.simulate(reality.scenario, frames=200, seed=seed, images=False, overrides=moved, workers=1)

    second, third = at([5, -24, 4], 75, 4), at([0, -18, 3], 95, 5)
    return [second, third.replace(box=np.full_like(third.box, np.nan))]


def measured(table, floors, count):
    """Powers at even angles with 1% of noise, and the density of each one's angle."""
    angle_deg = np.linspace(-40, 40, count)
    power = (table[angle_index(angle_deg)] + 0.3 * floors) * np.random.default_rng(0).normal(1, 0.01, (count, 32))
    return power, student_density(ANGLES_DEG - angle_deg[:, None], 0.3)


def test_many_sites_teach_the_codebook_in_any_order(reality, sites):
    learnt, again = (gather_knowledge(reality, None, order, "powers") for order in (sites, sites[::-1]))
    assert np.array_equal(learnt.testbed.responses.table, again.testbed.responses.table)
    assert len(learnt.shot_ids) > max(map(len, sites))
    true_deg = ANGLES_DEG[reality.codebook.pattern(ANGLES_DEG).argmax(axis=0)]
    seen = np.abs(true_deg) < 25
    error_deg = (learnt.testbed.responses.peak_deg - true_deg)[seen]
    assert np.std(error_deg) < 1.0  # a turn of all beams is free; they are 6 degrees wide


def test_a_priors_focal_length_is_as_sure_as_at_its_own_site(reality, sites, found):
    there = found(calibrate(sites[0], shots=0))["focal length"]
    here = found(calibrate(reality, shots=20, prior=sites[0]))["focal length"]
    # A little less, since the camera was mounted anew.
    assert 1 < (here["std"] / here["value"]) / (there["std"] / there["value"]) < 1.3
    assert abs(here["value"] - reality.station.camera.focal_px) < 3 * here["std"]


def test_a_priors_gps_does_not_stretch_the_beams_past_what_its_camera_allows(reality):
    """The mast looks down the canyon, where a fit to the GPS alone finds a stretch of a half or so."""
    quick = {"traffic.frame_rate_hz": 5, "radio.diffraction": False, "gps.bias_m": [2, -2]}
    canyon = beamtwin.simulate("canyon", frames=300, seed=1, images=False, overrides=quick, workers=1)
    camera, true = gather_knowledge(reality, None, canyon, "powers").camera, canyon.station.camera
    assert abs(np.log(camera.focal_widths * true.width_px / true.focal_px)) < 3 * camera.log_focal_std < 0.35


def test_shots_choose_the_site_that_they_resemble_even_for_beams_that_they_miss():
    change = LOBES.table * np.random.default_rng(1).normal(0, 0.1, 32)
    testbed = Responses(LOBES.table, site_changes=np.stack([change, -change]))
    found = fit_responses(testbed, *measured(LOBES.table + change, 1.0, count=2), trust=1.0).responses
    middle = np.abs(LOBES.peak_deg) < 15
    assert np.abs(found.table - LOBES.table - change)[:, middle].max() < 0.3 * np.abs(change[:, middle]).max()


def test_a_beams_own_floor_is_told_from_its_pattern():
    floors = np.where(np.arange(32) == 7, 0.7, 1.0)
    found = fit_responses(LOBES, *measured(LOBES.table, floors, count=200), trust=1.0).responses
    assert found.floors == pytest.approx(floors, abs=0.1)


@pytest.mark.parametrize("study", [calibrate, transfer])
def test_priors_that_overlap_the_data_or_each_other_are_refused(reality, sites, study):
    with pytest.raises(InputError, match="shares frames with"):
        study(reality, shots=0, prior=[sites[0], reality.subset(slice(40, 41))])
    with pytest.raises(InputError, match="count twice"):
        study(reality, shots=0, prior=[sites[0], sites[1], sites[0]])


def test_a_measured_prior_with_a_copy_of_its_part_is_refused(reality, sites):
    parts = (sites[0], sites[0].subset(slice(5, None)))
    copies = [beamtwin.Dataset.from_arrays("site", origin="measured", box=one.box, power=one.power) for one in parts]
    assert not np.isin(copies[0].moment_id, copies[1].moment_id).any()
    with pytest.raises(InputError, match="count twice"):
        gather_knowledge(reality, None, copies, "powers")


def test_the_command_opens_every_prior(cli, street, tmp_path):
    priors = ("--prior", tmp_path / "absent.zip", "--prior", street.folder)
    assert "absent.zip" in cli("transfer", street.folder, "--shots", 0, *priors).err
    assert "shares frames" in cli("transfer", street.folder, "--shots", 0, *priors[2:], *priors[:2]).err
