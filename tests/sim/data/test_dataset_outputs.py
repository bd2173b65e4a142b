"""What a job may replace, and what it must notice: users' files, stopped jobs and files that change."""

import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import beamtwin
from beamtwin import InputError
from beamtwin.common.files import files_in
from beamtwin.common.outputs import output_folder
from beamtwin.sim import Executor, generation, info
from beamtwin.sim.data import writing
from beamtwin.sim.data.export import export

from folders import FIXTURES

BARE = {
    "site.kind": "empty",
    "site.lanes": [{"points_m": [[-80, -2], [80, -2]]}],
    "traffic.vehicles": 1,
    "camera.width_px": 64,
    "camera.height_px": 36,
    "radio.diffraction": False,
}


def simulate(output, changes=None, frames=3, images=False, **options):
    overrides = BARE | (changes or {})
    return beamtwin.simulate("street", output, frames=frames, images=images, overrides=overrides, workers=1, **options)


def paint(path, level):
    Image.new("RGB", (64, 36), (level,) * 3).save(path)
    return {"look.backdrop": str(path)}


@pytest.mark.parametrize("command", [("export", "--format", "npz"), ("split", "--split", "frame"), ("simulate",)])
@pytest.mark.parametrize("output", ["notes.txt", "notes.txt/out"])
def test_a_folder_never_takes_a_files_place(cli, tmp_path, command, output):
    (tmp_path / "notes.txt").write_text("mine")
    data = simulate(tmp_path / "data").folder
    source = ("street", "--no-images") if command == ("simulate",) else (data,)
    outcome = cli(*command, *source, "-o", tmp_path / output, "--overwrite")
    assert outcome.code == 2
    assert "notes.txt is a file" in outcome.err
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_private_folder_stays_private_and_its_parent_is_not_written(tmp_path):
    (folder := tmp_path / "private").mkdir(0o700)
    with output_folder(folder, "export", False, inputs=()) as output, output.publish("export") as draft:
        (draft / "result").touch()
        assert list(tmp_path.iterdir()) == [folder]
    assert (folder.stat().st_mode & 0o777, (folder / "result").exists()) == (0o700, True)


def test_a_users_folder_named_images_is_not_taken_for_ours(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/holiday.jpg").touch()
    with pytest.raises(InputError, match="not part of a beamtwin dataset"):
        simulate(tmp_path, overwrite=True)
    assert (tmp_path / "images/holiday.jpg").exists()


def test_overwriting_spares_the_jobs_own_inputs(cli, tmp_path):
    simulate(tmp_path, images=True)
    frame = tmp_path / "images/000000/000000000.jpg"
    before = frame.read_bytes()
    with pytest.raises(InputError, match="is an input"):
        simulate(tmp_path, {"look.backdrop": str(frame)}, images=True, overwrite=True)
    outcome = cli("scenario", "preview", "street", "--set", f"look.backdrop={frame}", "-o", frame, "--overwrite")
    assert "is an input" in outcome.err
    assert frame.read_bytes() == before


def test_an_export_removes_the_one_before_it_and_nothing_else(tmp_path):
    data = simulate(tmp_path / "data", frames=6, images=True)
    export(data, "yolo", tmp_path / "out", split="frame")
    (tmp_path / "out/images/mine.jpg").touch()
    for folder in ("out", "fresh"):
        export(data.subset(slice(3)), "coco", tmp_path / folder, split="frame", overwrite=True)
    assert set(files_in(tmp_path / "out")) == {*files_in(tmp_path / "fresh"), Path("images/mine.jpg")}
    with pytest.raises(InputError, match="is a dataset"):
        export(data, "npz", simulate(tmp_path / "other").folder, overwrite=True)


def test_a_download_is_not_imported_into_itself(download):
    with pytest.raises(InputError, match="is an input"):
        beamtwin.sim.import_data(download.folder, download.folder, overwrite=True)


def test_a_cut_image_is_not_copied_on(tmp_path):
    data = simulate(tmp_path / "data", images=True)
    image = data.folder / "images/000000/000000001.jpg"
    image.write_bytes(image.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"frame 1 .* cut short"):
        export(data, "coco", tmp_path / "out", split="frame")


def test_a_job_that_failed_before_any_shard_does_not_block_its_correction(tmp_path):
    with pytest.raises(InputError, match="backdrop"):
        simulate(tmp_path / "data", {"look.backdrop": str(tmp_path / "misspelt.png")}, images=True)
    assert len(simulate(tmp_path / "data", paint(tmp_path / "photo.png", 50), images=True)) == 3


def test_a_worker_of_a_replaced_job_writes_nothing(tmp_path, monkeypatch):
    left_running = []

    def interrupt(self, function, units, **options):
        for old_function, unit in left_running:
            with pytest.raises(InputError, match="taken over"):
                old_function(unit)
        left_running.append((function, next(iter(units))))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Executor, "map", interrupt)
        for seed in (0, 1):
            with pytest.raises(KeyboardInterrupt):
                simulate(tmp_path / "data", seed=seed, overwrite=True)
    assert len(left_running) == 2
    assert info(simulate(tmp_path / "data", seed=1)) == info(simulate(tmp_path / "fresh", seed=1))


def test_files_cut_by_a_power_failure_are_made_again_on_resuming(tmp_path, monkeypatch):
    monkeypatch.setitem(generation.SHARD_FRAMES, False, 1)
    with monkeypatch.context() as patch:
        patch.setattr(writing, "LIBRARIES", ["no such library"])  # fails after the last shard
        with pytest.raises(ImportError):
            simulate(tmp_path / "data", frames=150)
    (tmp_path / "data/.unfinished/shards/0.json").write_bytes(b"")
    (tmp_path / "data/paths/000001.parquet").write_bytes(b"")
    assert info(simulate(tmp_path / "data", frames=150)) == info(simulate(tmp_path / "fresh", frames=150))


def test_a_dataset_overwritten_while_open_gives_no_new_values(tmp_path):
    first = simulate(tmp_path)
    simulate(tmp_path, overwrite=True)
    assert np.isfinite(first.power).all()
    simulate(tmp_path, seed=1, overwrite=True)
    with pytest.raises(InputError, match="Open it again"):
        first.column("box")


def test_an_edited_backdrop_is_read_again(tmp_path):
    for moment, level in enumerate((50, 200)):
        changes = paint(tmp_path / "photo.png", level)
        os.utime(tmp_path / "photo.png", (moment, moment))
        assert np.median(simulate(None, changes, images=True).image(0)) == pytest.approx(level, abs=3)


def test_a_dataset_opens_whole_without_its_files_and_no_export_uses_changed_ones(tmp_path):
    (mine := tmp_path / "mine").mkdir()
    wall = "v -30 {0} 0\nv 30 {0} 0\nv 0 {0} 20\nf 1 2 3\n"
    (mine / "site.obj").write_text(wall.format(12))
    (mine / "tracks.csv").write_text("time,id,x,y\n0,car,-40,-2\n8,car,40,-2\n")
    changes = {"site.kind": "mesh", "site.file": str(mine / "site.obj"), "traffic.file": str(mine / "tracks.csv")}
    changes |= {"site.material_map": {"*": "concrete"}} | paint(mine / "photo.png", 90)
    channel = simulate(tmp_path / "data", changes, images=True).channel()
    (mine / "site.obj").write_text(wall.format(20))
    for name in ("deepmimo", "sionna"):
        with pytest.raises(InputError, match=r"site\.obj, which has changed"):
            export(tmp_path / "data", name, tmp_path / name)
    shutil.rmtree(mine)
    data = beamtwin.open(tmp_path / "data")
    np.testing.assert_array_equal(data.channel(), channel)
    assert data.image(0).shape[:2] == data.instance_mask(0).shape
    assert export(data, "npz", tmp_path / "npz").is_file()


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table["shards"].clear(),
        lambda table: table["shards"][0].update(frames=2),
        lambda table: table["shards"].pop(),
        lambda table: table["job"].update(scenario="street"),
        lambda table: table.update(beams=32),
        lambda table: table["job"]["scenario"]["array"].update(spacing_wavelengths=0.6),
        lambda table: table["job"]["scenario"]["camera"].update(width_px=128),
        lambda table: table["job"].update(seed=5),
    ],
)
def test_an_edited_manifest_is_refused(tmp_path, monkeypatch, edit):
    monkeypatch.setitem(generation.SHARD_FRAMES, False, 1)
    file = simulate(tmp_path, frames=150).folder / "manifest.json"
    edit(table := json.loads(file.read_text()))
    file.write_text(json.dumps(table))
    with pytest.raises(InputError, match=r"manifest\.json"):
        beamtwin.open(tmp_path).column("power")


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [("array", "spacing_wavelengths", 0.6), ("base_station", "yaw_deg", 80), ("receiver", "transmit_power_dbm", 3)],
)
def test_an_edited_link_is_refused_in_a_manifest_that_has_no_hash_of_it(tmp_path, section, key, value):
    file = shutil.copytree(FIXTURES / "format1/simulated", tmp_path / "a") / "manifest.json"
    table = json.loads(file.read_text())
    table["job"]["scenario"][section][key] = value
    file.write_text(json.dumps(table))
    with pytest.raises(InputError, match=r"manifest\.json was edited"):
        beamtwin.open(file.parent).channel()


def test_overwriting_a_dataset_keeps_the_users_files_and_names_lost_layers(cli, tmp_path, caplog):
    simulate(tmp_path / "data", frames=6, images=True)
    assert cli("detect", tmp_path / "data", "--detector", "truth").code == 0
    mine = ["images/my_figure.png", "images/000000/000000001.png", "frames/notes.parquet", "layers/truth/plot.pdf"]
    for name in mine:
        (tmp_path / "data" / name).write_text("mine")
    for folder in ("data", "fresh"):
        simulate(tmp_path / folder, seed=1, overwrite=True)
    assert set(files_in(tmp_path / "data")) == {*files_in(tmp_path / "fresh"), *map(Path, mine)}
    assert "go with the old frames" in caplog.text
    assert "truth" in caplog.text
    assert info(tmp_path / "data")["layers"] == []


def test_a_file_that_changes_during_a_simulation_stops_it(tmp_path, monkeypatch):
    record = generation.Recorder.record_shard

    def edit_meanwhile(*arguments):
        paint(tmp_path / "photo.png", 200)
        os.utime(tmp_path / "photo.png", (0, 0))
        return record(*arguments)

    monkeypatch.setattr(generation.Recorder, "record_shard", edit_meanwhile)
    with pytest.raises(InputError, match=r"photo\.png changed during"):
        simulate(tmp_path / "data", paint(tmp_path / "photo.png", 50), images=True)


@pytest.mark.parametrize("override", ["look.noise=true", "codebook.num_beams=true"])
def test_true_is_no_number_for_an_optional_setting(override):
    with pytest.raises(InputError, match="Give a number"):
        beamtwin.scenes.load("street", override)


def test_memory_is_flat_from_a_thousand_to_a_hundred_thousand_frames(tmp_path):
    cheap = {"traffic.frame_rate_hz": 100, "array.num_elements": 2, "ofdm.num_subcarriers": 1, "radio.max_depth": 1}
    # The same passes in few frames, to load the kernels and fill the bounded cache of vehicles.
    simulate(None, cheap | {"traffic.frame_rate_hz": 0.5}, 600)
    peaks = []
    for frames in (1000, 100_000):
        tracemalloc.start()
        simulate(tmp_path / str(frames), cheap, frames)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # A shard may be up to one pass longer than the small run. Keeping 30 bytes of each frame would break this.
    assert peaks[1] < peaks[0] + 3e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_simulating_loads_no_llvm_or_graphics_library_of_the_systems():
    script = f"import beamtwin; beamtwin.simulate(frames=1, overrides={BARE}); print(open('/proc/self/maps').read())"
    mapped = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "llvmlite" in mapped  # Numba brings its own
    assert not [name for name in ("libLLVM", "libGL", "libEGL", "libOSMesa", "libX11") if name in mapped]


def test_an_import_notices_a_replaced_image(download, tmp_path):
    folder = shutil.copytree(download.folder, tmp_path / "mine")
    image = next(folder.rglob("unit1")) / "camera_data/image_BS1_300_03_10_07.jpg"
    image.parent.mkdir(exist_ok=True)
    paint(image, 200)
    beamtwin.sim.import_data(folder, tmp_path / "imported")
    beamtwin.sim.import_data(folder, tmp_path / "imported")
    paint(image, 7)
    with pytest.raises(InputError, match=r"other settings or inputs \(pictures\)"):
        beamtwin.sim.import_data(folder, tmp_path / "imported")
