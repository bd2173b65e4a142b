"""Several datasets as one: each frame stays its own dataset's, and no split parts a drive or a site."""

from dataclasses import replace

import numpy as np
import pytest

import beamtwin
from beamtwin import Dataset, InputError
from beamtwin.learning.protocol import Protocol
from beamtwin.sim import info
from beamtwin.sim.data.drive_ids import among_seen, drive_ids
from beamtwin.sim.data.links import link_passes, link_slices
from beamtwin.sim.data.splits import make_splits, write_split
from beamtwin.sim.data.supplied import PART, SUPPLIED_FIELDS

SMALL = {"camera.width_px": 96, "camera.height_px": 54, "traffic.frame_rate_hz": 1, "radio.max_depth": 1}
TURNED = SMALL | {"camera.fov_deg": 100, "radio.carrier_ghz": 28}


@pytest.fixture(scope="module")
def street():
    return beamtwin.simulate("street", frames=24, seed=1, overrides=SMALL)


@pytest.fixture(scope="module")
def turned():
    return beamtwin.simulate("street", frames=24, seed=1, overrides=TURNED)


@pytest.fixture(scope="module")
def elsewhere():
    return beamtwin.simulate("street", frames=24, seed=2, overrides=SMALL | {"site.seed": 5})


def made_up(name, passes=6, beams=8, **columns):
    rng = np.random.default_rng(list(name.encode()))
    power, pass_id = rng.random((4 * passes, beams)), np.repeat(np.arange(passes), 4)
    return Dataset.from_arrays(name, origin="measured", power=power, pass_id=pass_id, **columns)


def test_each_frame_is_read_from_its_own_dataset(street, turned, elsewhere):
    members = [street, turned, elsewhere]
    whole = beamtwin.open(members)
    order = np.random.default_rng(0).permutation(len(whole))
    shuffled = whole.subset(order)
    for read in (lambda data: data.power, lambda data: data.box, lambda data: data.channel()):
        np.testing.assert_array_equal(read(shuffled), np.concatenate([read(one) for one in members])[order])
    for number, member in enumerate(members):
        frame = 24 * number + 5
        np.testing.assert_array_equal(whole.image(frame), member.image(5))
        np.testing.assert_array_equal(whole.instance_mask(frame), member.instance_mask(5))
        np.testing.assert_array_equal(whole.paths(frame).delay_s, member.paths(5).delay_s)
        np.testing.assert_array_equal(whole.poses(frame).position_m, member.poses(5).position_m)
        assert whole.subset(frame).station == member.station
    with pytest.raises(InputError, match="several datasets"):
        _ = whole.station
    assert whole.knows_line_of_sight
    assert not beamtwin.open([street, made_up("a", beams=street.num_beams)]).knows_line_of_sight
    assert info([street, turned])["content_hash"] != info([street, elsewhere])["content_hash"]


def test_a_drive_in_two_datasets_is_one_pass_at_one_site(street, turned, elsewhere):
    whole = beamtwin.open([street, elsewhere, turned])
    first, other, again = (whole.subset(whole.member_id == number) for number in range(3))
    assert whole.site_id.tolist() == [0] * 24 + [1] * 24 + [0] * 24
    assert len(set(whole.site_names)) == 2
    np.testing.assert_array_equal(first.pass_id, again.pass_id)
    assert not set(first.pass_id) & set(other.pass_id)
    sequences = sum(len(set(one.pass_id)) for one in (first, other, again))
    assert len(set(link_passes(whole))) == len(link_slices(whole)) == sequences
    for kind in ("pass", "frame", "site"):
        for split in make_splits(whole, kind):
            assert not set(whole.moment_id[split.test]) & set(whole.moment_id[np.r_[split.train, split.val]])
    with pytest.raises(InputError, match="one site"):
        make_splits(beamtwin.open([street, turned]), "site")


def test_each_site_is_tested_once_and_never_validates_its_own_fold(tmp_path):
    whole = beamtwin.open([made_up(name) for name in "abc"])
    splits = write_split(whole, tmp_path / "split", "site")
    assert len(splits) == 3
    for site, (split, read) in enumerate(zip(splits, make_splits(whole, tmp_path / "split"), strict=True)):
        np.testing.assert_array_equal(split.test, np.flatnonzero(whole.site_id == site))
        np.testing.assert_array_equal(read.val, split.val)
        assert len(split.val) and len(split.train) + len(split.val) == 48
        assert not set(whole.pass_id[split.train]) & set(whole.pass_id[split.val])


def test_the_same_drives_on_another_street_do_not_train_for_a_test_site(street):
    rebuilt = beamtwin.simulate("street", frames=24, seed=1, overrides=SMALL | {"site.floors": [1, 2]}, images=False)
    with pytest.raises(InputError, match="own --seed"):
        make_splits(beamtwin.open([street, rebuilt]), "site")


def test_a_dataset_and_its_import_are_one_site(tmp_path):
    measured = made_up("a")
    whole = beamtwin.open([measured, made_up("b"), beamtwin.sim.import_data(measured, tmp_path / "copy")])
    assert whole.site_names == ("a", "b")
    assert len(set(whole.pass_id)) == 12
    assert whole.input_paths() == [tmp_path / "copy"]
    with pytest.raises(InputError, match="an input"):
        write_split([tmp_path / "copy", measured], tmp_path / "copy")


def test_a_frame_that_two_datasets_hold_counts_once(street, turned, caplog):
    longer = beamtwin.simulate("street", frames=30, seed=1, overrides=SMALL)
    whole = beamtwin.open([turned, street, longer])
    assert np.bincount(whole.member_id).tolist() == [24, 24, 6]
    np.testing.assert_array_equal(whole.power[24:], longer.power)
    np.testing.assert_array_equal(whole.image(len(whole) - 1), longer.image(29))
    assert "24 frames of 'street' are in an earlier dataset" in caplog.text
    assert "count only there" in info(whole)["notes"][-1]


def test_an_export_repeats_its_dataset_but_the_same_drive_at_night_does_not(street, tmp_path):
    assert len(beamtwin.open([street, beamtwin.sim.export(street, "deepsense", tmp_path / "copy")])) == 24
    night = beamtwin.simulate("street", frames=24, seed=1, overrides=SMALL | {"look.time": "night"})
    assert len(beamtwin.open([street, night])) == 48


@pytest.mark.parametrize("kind", ["pass", "frame"])
def test_measurements_under_other_names_stay_on_one_side_of_a_split(kind):
    all_of_it = made_up("a", passes=12)

    def part(name, frames, **columns):
        power, pass_id = all_of_it.power[frames], all_of_it.pass_id[frames]
        return Dataset.from_arrays(name, origin="measured", power=power, pass_id=pass_id, **columns)

    early = part("early", slice(34))
    np.testing.assert_array_equal(beamtwin.open([early, part("late", slice(16, 48))]).power, all_of_it.power)
    whole = beamtwin.open([early, part("with GPS", slice(16, 48), position=np.ones((32, 2)))])
    assert (len(whole), len(set(whole.pass_id)), len(whole.site_names)) == (66, 12, 1)
    for split in make_splits(whole, kind, folds=4):
        assert not set(whole.power[split.test, 0]) & set(whole.power[np.r_[split.train, split.val], 0])


def test_labels_written_as_powers_do_not_make_two_sites_one():
    one_hot = np.eye(8)[np.arange(24) % 8]
    whole = beamtwin.open([Dataset.from_arrays(origin="measured", power=power) for power in (one_hot, one_hot[::-1])])
    assert (len(whole), len(whole.site_names)) == (48, 2)


def test_a_frame_that_one_download_tests_on_is_not_learnt_from_another():
    data = made_up("a")
    tested_last = data.replace(supplied_part=np.array([0, 0, 0, 0, 1, 2])[data.pass_id])
    tested_first = data.replace(supplied_part=tested_last.column(PART)[::-1], position=np.ones((24, 2)))
    data.source.about = replace(data.source.about, own_fields={PART: SUPPLIED_FIELDS[PART]})
    whole = beamtwin.open([tested_last, tested_first])
    (split,) = make_splits(whole, "supplied")
    assert len(split.test) == 8
    assert not set(whole.frame_id[split.test]) & set(whole.frame_id[np.r_[split.train, split.val]])


def test_a_drive_at_two_frame_rates_is_one_pass(street):
    faster = beamtwin.simulate("street", frames=24, seed=1, overrides=SMALL | {"traffic.frame_rate_hz": 2})
    whole = beamtwin.open([street, faster])
    np.testing.assert_array_equal(whole.pass_id, np.r_[street.pass_id, faster.pass_id])
    # A model that learnt one frame of a drive may be scored on the rest of that recording, but not on the other.
    seen = among_seen(whole, np.r_[street.moment_id[:1], drive_ids(street)[:1]])
    np.testing.assert_array_equal(seen, np.r_[np.arange(24) == 0, faster.pass_id == 0])


def test_a_pass_that_two_views_cut_stays_one():
    data = made_up("a")
    np.testing.assert_array_equal(
        beamtwin.open([data.subset(slice(6)), data.subset(slice(6, None))]).pass_id, data.pass_id
    )


def test_unlike_images_are_refused_before_an_epoch(street):
    wider = beamtwin.simulate("street", frames=1, overrides=SMALL | {"camera.width_px": 128})
    with pytest.raises(InputError, match="differ in size"):
        beamtwin.open([street, wider]).to_torch(["image"])


def test_unlike_beams_are_refused_or_made_equal(street):
    wide, narrow = made_up("a", beams=16), made_up("b")
    with pytest.raises(InputError, match="--beams 8"):
        beamtwin.open([wide, narrow])
    np.testing.assert_array_equal(beamtwin.open([wide, narrow], beams=8).power, np.r_[wide.power[:, ::2], narrow.power])
    assert Protocol(beams=8).open([wide, narrow]).power.shape == (48, 8)
    thinned = beamtwin.open([street, street], beams=16)
    np.testing.assert_array_equal(thinned.codebook.weights, street.with_beams(16).codebook.weights)


def test_a_split_by_frame_keeps_the_links_of_a_moment_together():
    links = made_up("a", station_id=np.tile([0, 0, 1, 1], 6), moment=np.arange(24) // 4 * 2 + np.arange(24) % 2)
    (split,) = make_splits(links, "frame")
    assert sum(len(set(links.moment[frames])) for frames in (split.train, split.val, split.test)) == 12
