import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import beamtwin
from beamtwin import InputError
from beamtwin.sim.data import parquet, store
from beamtwin.sim.data.masks import MaskRuns, shrink_instance, shrink_mask
from beamtwin.sim.data.schema import COLUMNS

SMALL = {"camera.width_px": 160, "camera.height_px": 90, "camera.depth": True}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return beamtwin.simulate("blockage", tmp_path_factory.mktemp("stored"), frames=260, overrides=SMALL)


@pytest.fixture
def copy(stored, tmp_path):
    return shutil.copytree(stored.folder, tmp_path / "copy")


def test_every_field_survives_save_and_load(stored):
    fresh = beamtwin.simulate("blockage", frames=260, overrides=SMALL)
    assert len(stored.source.manifest.shards) > 1
    assert 0 < stored.line_of_sight.mean() < 1
    for name in COLUMNS:
        np.testing.assert_array_equal(stored.column(name), fresh.column(name), name)
    frames = [259, 3, 140, 3, 0]
    np.testing.assert_array_equal(stored.paths(frames).offsets, fresh.paths(frames).offsets)
    for name, values in fresh.paths(frames).per_path().items():
        np.testing.assert_array_equal(getattr(stored.paths(frames), name), values, name, strict=True)
    for frame in frames:
        for read in ("image", "instance_mask", "depth"):
            np.testing.assert_array_equal(getattr(stored, read)(frame), getattr(fresh, read)(frame))
        assert stored.objects(frame).tobytes() == fresh.objects(frame).tobytes()
    assert stored.scenario == fresh.scenario


def test_the_label_is_the_best_beam_of_the_stored_channel(stored):
    power = np.mean(np.abs(stored.channel() @ stored.codebook.weights.T) ** 2, axis=1)
    served = ~stored.outage
    np.testing.assert_array_equal(power.argmax(axis=1)[served], stored.beam[served])
    assert (stored.beam[~served] == -1).all()
    assert stored.channel([]).shape == (0, 64, 16)


def test_pandas_reads_the_tables_without_us(stored):
    frames, paths = (pd.read_parquet(stored.folder / table) for table in ("frames", "paths"))
    assert frames["beam"].tolist() == stored.beam.tolist()
    assert paths["delay_s"].tolist() == stored.paths().delay_s.tolist()


def test_info_counts_what_the_columns_hold(stored, cli):
    facts = cli("info", stored.folder, "--json").json
    assert (facts["frames"], facts["beams"], facts["with_image"], facts["with_position"]) == (260, 64, 260, 260)
    assert facts["passes"] == len(set(stored.pass_id))
    assert facts["with_box"] == np.isfinite(stored.box).all(axis=1).sum() < 260
    assert 0 < facts["line_of_sight_share"] == round(stored.line_of_sight.mean(), 3) < 1


def test_info_gives_the_line_of_sight_of_views_and_older_manifests_and_not_where_it_is_unknown(copy, make_toy):
    data = beamtwin.open(copy)
    assert beamtwin.sim.info(data[~data.line_of_sight])["line_of_sight_share"] == 0
    manifest = json.loads((copy / "manifest.json").read_text())
    for shard in manifest["shards"]:
        del shard["counts"]["with_line_of_sight"]
    (copy / "manifest.json").write_text(json.dumps(manifest))
    assert beamtwin.sim.info(copy) == beamtwin.sim.info(data)
    assert "line_of_sight_share" not in beamtwin.sim.info(make_toy(passes=2, frames=5))


def test_fewer_beams_are_the_stated_ones(stored):
    np.testing.assert_array_equal(stored.with_beams(32).power, stored.power[:, 0::2])
    np.testing.assert_array_equal(stored.with_beams(16).power, stored.power[:, 1::4])
    np.testing.assert_array_equal(stored.with_beams(16).codebook.weights, stored.codebook.weights[1::4])


@pytest.mark.parametrize("file", ["frames/000001.parquet", "paths/000000.parquet", "manifest.json"])
@pytest.mark.parametrize("fault", ["cut", "gone"])
def test_a_dataset_with_a_cut_or_missing_file_does_not_open(copy, cli, file, fault):
    (copy / file).write_bytes((copy / file).read_bytes()[:500]) if fault == "cut" else (copy / file).unlink()
    outcome = cli("info", copy)
    assert outcome.code == 2
    assert file in outcome.err


def test_flipped_bytes_and_cut_images_are_errors_not_wrong_values(copy):
    table, image = copy / "paths/000000.parquet", copy / "images/000000/000000002.jpg"
    content = bytearray(table.read_bytes())
    content[len(content) // 3] ^= 0xFF
    table.write_bytes(content)
    image.write_bytes(image.read_bytes()[:900])
    with pytest.raises(InputError, match=r"000000\.parquet is damaged"):
        beamtwin.open(copy).channel(0)
    with pytest.raises(InputError, match="frame 2"):
        beamtwin.open(copy).image(2)


def test_a_later_format_asks_for_an_upgrade(copy):
    manifest = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_text(json.dumps(manifest | {"format": 3}))
    with pytest.raises(InputError, match="Upgrade"):
        beamtwin.open(copy)


def test_a_dataset_keeps_its_codebook_when_the_users_file_is_gone(tmp_path):
    weights = np.exp(2j * np.pi * np.random.default_rng(0).random((5, 16))) / 4
    np.save(tmp_path / "mine.npy", weights)
    beamtwin.simulate(
        "street", tmp_path / "a", frames=3, images=False, overrides={"codebook.file": tmp_path / "mine.npy"}
    )
    (tmp_path / "mine.npy").unlink()
    np.testing.assert_allclose(beamtwin.open((tmp_path / "a").rename(tmp_path / "b")).codebook.weights, weights)


def test_an_import_holds_what_its_source_does(deepsense, tmp_path, cli):
    source = deepsense / "scenario7.zip"
    assert cli("import", source, "-o", tmp_path, "--json").json == cli("info", source, "--json").json
    for name in COLUMNS:
        np.testing.assert_array_equal(beamtwin.open(tmp_path).column(name), beamtwin.open(source).column(name), name)


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 99))
def test_masks_survive_run_lengths_and_keep_their_area_when_shrunk(height, width, seed):
    mask = np.random.default_rng(seed).integers(0, 3, (height, width)).astype(np.uint16)
    np.testing.assert_array_equal(MaskRuns.encode(mask).decode(), mask)
    assert shrink_mask(mask == 1).mean() / 255 == pytest.approx((mask == 1).mean(), abs=0.5 / 255)


def test_shrinking_a_mask_is_pillows_box_filter():
    mask = np.random.default_rng(0).random((96, 160)) < 0.3
    expected = np.asarray(Image.fromarray(mask.astype(np.float32)).resize((32, 32), Image.Resampling.BOX))
    np.testing.assert_allclose(shrink_mask(mask), 255 * expected, atol=0.51)


@pytest.mark.parametrize("rows", [slice(0, 0), slice(0, 3), slice(4, 9), slice(40, 45), slice(0, 45)])
def test_an_object_is_coded_and_shrunk_alike_wherever_it_lies(rows):
    instances = np.zeros((45, 80), np.uint16)
    instances[rows, :50], instances[rows, 60:] = 2, 7
    runs = MaskRuns.encode(instances)
    np.testing.assert_array_equal(runs.decode(), instances)
    assert (np.diff(runs.ids.astype(int)) != 0).all()
    box = np.array([70 / 80, (rows.start + rows.stop) / 90, 20 / 80, (rows.stop - rows.start) / 45])
    np.testing.assert_array_equal(shrink_instance(instances, 7, box), shrink_mask(instances == 7))


@pytest.mark.parametrize(("kept_bytes", "reads_of_a_shard"), [(2**24, 1), (1000, 3)])
def test_views_share_one_reading_of_a_column_unless_it_is_large(stored, monkeypatch, kept_bytes, reads_of_a_shard):
    boxes, read_column, files = stored.box, parquet.read_column, []
    monkeypatch.setattr(store, "KEPT_COLUMN_BYTES", kept_bytes)
    monkeypatch.setattr(parquet, "read_column", lambda file, *rest: files.append(file) or read_column(file, *rest))
    data = beamtwin.open(stored.folder)
    for fold in range(3):
        np.testing.assert_array_equal(data[fold::3].box, boxes[fold::3])
    assert len(files) == reads_of_a_shard * len(data.source.manifest.shards)


def test_changing_the_objects_of_a_frame_leaves_the_dataset_alone(stored):
    boxes = stored.objects(3)["box"].copy()
    assert boxes.any()
    stored.objects(3)["box"] = 0
    np.testing.assert_array_equal(stored.objects(3)["box"], boxes)
