"""Task downloads whose rows are windows, and the split that a download supplies."""

import shutil

import numpy as np
import pytest

import beamtwin
from beamtwin import InputError
from beamtwin.sim.data.importing import import_data
from beamtwin.sim.data.splits import make_splits
from beamtwin.sim.data.supplied import PART, asked_frames, supplied_horizons

RECORDINGS = {"train": (1, 61), "val": (21,), "test": (41,)}
"""The first file of each recording of 20 frames. The 13th and 14th are blocked."""


def power_file(number):
    return f"./unit1/mmWave_data/mmWave_power_{number}.txt"


def is_blocked(number):
    return (number - 1) % 20 in (12, 13)


def write_rows(file, header, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(",".join(map(str, cells)) for cells in [header, *rows]) + "\n")


def write_windows(file, newest, ahead):
    labels = [f"blockage_{step + 1}" for step in range(ahead)] if ahead > 1 else ["blockage_final"] * ahead
    header = ["index", *(f"unit1_pwr_60ghz_{step}" for step in range(1, 5)), *labels]
    rows = [
        [row, *map(power_file, range(last - 3, last + 1)), *(int(is_blocked(last + k + 1)) for k in range(ahead))]
        for row, last in enumerate(newest)
    ]
    write_rows(file, header, rows[::-1])


def write_files(folder, numbers):
    for name in ("mmWave_data", "label_data"):
        (folder / "unit1" / name).mkdir(parents=True)
    for number in numbers:
        np.savetxt(folder / power_file(number), [number, 1000, 2, 3])
        (folder / f"unit1/label_data/label_{number}.txt").write_text(f"{is_blocked(number):d}\n")


@pytest.fixture
def task(tmp_path):
    folder = tmp_path / "scenario18_wireless" / "development_data"
    write_files(folder, range(1, 81))
    for part, firsts in RECORDINGS.items():
        for ahead, steps in ((1, (5, 11)), (5, range(3, 12))):
            newest = [first + step for first in firsts for step in steps]
            write_windows(folder / f"future-{ahead}" / f"scenario18_dev_series_{part}.csv", newest, ahead)
    write_files(folder.parent / "challenge_data", range(81, 90))
    write_windows(folder.parent / "challenge_data/future-5/scenario18_challenge.csv", [84, 85], 0)
    return folder


def numbers_of(data, frames=slice(None)):
    return data.power[frames, 0].astype(int).tolist()


def test_windows_become_frames_in_order_with_their_labels(task, notes):
    data = beamtwin.open(task.parent)
    assert numbers_of(data) == list(range(1, 81))
    assert (~data.line_of_sight).tolist() == list(map(is_blocked, range(1, 81)))
    assert data.pass_id.tolist() == np.repeat([1, 2, 3, 4], 20).tolist()
    assert data.name == "scenario18"
    assert "An unlabelled part of 2 windows" in notes(data)
    assert numbers_of(beamtwin.open(task.parent / "challenge_data")) == [81, 82, 83, 84, 85]


def test_a_zip_a_future_folder_and_an_import_have_the_same_split_and_windows(task, tmp_path):
    archive = shutil.make_archive(tmp_path / "task", "zip", task.parent.parent, task.parent.name)
    inside = f"{archive}/scenario18_wireless/development_data/future-5"
    imported = import_data(archive, tmp_path / "imported")
    for given, horizons in ((archive, [1, 5]), (imported, [1, 5]), (task / "future-5", [5]), (inside, [5])):
        data = beamtwin.open(given)
        (split,) = make_splits(data, "supplied")
        assert supplied_horizons(data) == horizons
        assert numbers_of(data, split.test) == list(range(41, 58))
        assert numbers_of(data, split.val) == list(range(21, 38))
        assert numbers_of(data, split.test[asked_frames(data, 5)[split.test]]) == list(range(44, 53))
        assert asked_frames(data, 3).all()


def test_a_training_window_that_reaches_a_test_frame_is_left_out(task, notes):
    # The future of the window that ends at 37 reaches 42; the window that ends at 59 starts in a test window's future.
    write_windows(task / "future-5/scenario18_dev_series_train.csv", [5, 37, 59], 5)
    data = beamtwin.open(task)
    (split,) = make_splits(data, "supplied")
    assert numbers_of(data, split.test) == list(range(41, 58))
    assert numbers_of(data, split.train[asked_frames(data, 5)[split.train]]) == [5]
    assert asked_frames(data, 5)[split.test].sum() == 9
    assert "2 training or validation windows share frames" in notes(data)


def test_without_label_files_only_the_futures_are_known(task):
    shutil.rmtree(task / "unit1/label_data")
    data = beamtwin.open(task)
    assert numbers_of(data, ~data.column("blockage_unknown"))[:13] == list(range(5, 18))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("power_42.txt", "power_99.txt", "numbers don't rise"),
        ("0,0,0,0,0\n", "0,0,0,0,1\n", "but another row has"),
        ("./unit1/mmWave_data/mmWave_power_52.txt", "../../../x_52.txt", "another row has|leaves"),
    ],
)
def test_windows_that_disagree_are_refused(task, old, new, message):
    file = task / "future-5/scenario18_dev_series_test.csv"
    file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        beamtwin.open(task)


def tracking_rows(download, rows, future):
    """Windows of 3 frames and 2 ahead, within the made-up passes of 12 frames."""
    images, powers = download.columns["unit1_rgb"], download.columns["unit1_pwr_60ghz"]
    starts = [row for row in rows if row % 12 < 8]
    return [[*images[at : at + 3], *powers[at : at + 3], *future[at + 3 : at + 5], at // 12 + 1] for at in starts]


def test_a_tracking_scripts_windows_open_as_the_scenario_does(download):
    header = [f"{name}{step}" for name in ("camera", "beam") for step in (1, 2, 3)]
    header += ["Future_Beam1", "Future_Beam2", "seq_index"]
    for part, rows in (("train", range(36)), ("test", range(36, 48))):
        rows = tracking_rows(download, rows, download.columns["unit1_pwr_60ghz"])
        write_rows(download.folder / f"{part}_seqs_2.csv", header, rows)
    whole, data = beamtwin.open(download.folder), beamtwin.open(download.folder / "test_seqs_2.csv")
    for name in ("power", "beam", "pass_id", "frame_name"):
        np.testing.assert_array_equal(data.column(name), whole.column(name))
    (split,) = make_splits(data, "supplied")
    assert (len(split.train), len(split.val), split.test.tolist()) == (24, 12, list(range(36, 48)))


def test_future_beams_may_be_given_as_labels_after_images(download):
    header = ["unit1_rgb_1", "unit1_rgb_2", "unit1_rgb_3", "beam_index_1", "beam_index_2"]
    rows = [row[:3] + row[6:8] for row in tracking_rows(download, range(48), download.columns["unit1_beam_index"])]
    (download.folder / "scenario3.csv").unlink()
    write_rows(download.folder / "scenario3_series.csv", header, rows)
    download.add_pictures()
    data, step = beamtwin.open(download.folder), np.arange(48) % 12
    np.testing.assert_array_equal(data.beam, np.where(step < 3, -1, download.power.argmax(axis=1)))
    assert data.has_image.tolist() == (step < 10).tolist()
    assert data.pass_id.tolist() == np.repeat([1, 2, 3, 4], 12).tolist()


def test_csvs_of_single_frames_supply_a_split_too(download):
    with pytest.raises(InputError, match="came with no split"):
        make_splits(beamtwin.open(download.folder), "supplied")
    (download.folder / "scenario3.csv").unlink()
    for part, rows in (("train", slice(0, 25)), ("val", slice(36, 48)), ("test", slice(24, 36))):
        download.save(f"scenario3_dev_{part}.csv", rows)
    data = beamtwin.open(download.folder)
    (split,) = make_splits(data, "supplied")
    assert (split.train.tolist(), split.test.tolist()) == (list(range(24)), list(range(24, 36)))
    with pytest.raises(InputError, match="Drop --folds"):
        make_splits(data, "supplied", folds=3)


def test_copies_of_test_frames_under_other_names_are_not_learnt_from(task, notes, tmp_path):
    for copy, tested in zip((61, 62, 63), (55, 56, 57), strict=True):
        shutil.copy(task / power_file(tested), task / power_file(copy))
    data = beamtwin.open(task)
    assert "3 frames repeat the powers" in notes(data)
    for opened in (data, import_data(task, tmp_path / "imported")):
        (split,) = make_splits(opened, "supplied")
        assert numbers_of(opened, split.test) == list(range(41, 58))
        assert numbers_of(opened, split.train) == [*range(1, 18), *range(64, 78)]
    for split in make_splits(data, folds=4):
        assert not set(numbers_of(data, split.test)) & set(numbers_of(data, np.r_[split.train, split.val]))


def test_the_real_tasks_keep_their_own_parts(deepsense):
    data = beamtwin.open(deepsense / "scenario17_blockage_task.zip")
    (split,) = make_splits(data, "supplied")
    assert not {one.tobytes() for one in data.power[split.test]} & {one.tobytes() for one in data.power[split.train]}
    parts = [data.column(PART) == number for number in range(3)]
    counts = {ahead: [asked_frames(data, ahead)[part].sum() for part in parts] for ahead in (1, 5, 10)}
    assert counts == {1: [380, 162, 50], 5: [1566, 516, 234], 10: [4176, 1189, 638]}
    assert len(data) == 9522
    (split,) = make_splits(beamtwin.open(deepsense / "scenario5_position_task.zip"), "supplied")
    assert (len(split.train), len(split.val), len(split.test)) == (1584, 399, 317)
