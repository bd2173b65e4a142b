import errno
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import beamtwin
from beamtwin import InputError
from beamtwin.common.journal import Journal
from beamtwin.common.outputs import output_folder
from beamtwin.common.threads import limit_threads
from beamtwin.sim import Executor, info
from beamtwin.sim.data import parquet

from processes import dask_cluster, process

JOB = ["street", "--frames", "1200", "--seed", "3", "--set", "camera.width_px=96", "--set", "camera.height_px=54"]


def receipts(folder):
    return sorted((folder / ".unfinished" / "shards").glob("[0-9]*"))


def wait_for_shards(folder, count):
    deadline = time.monotonic() + 300
    while len(receipts(folder)) < count:
        assert time.monotonic() < deadline
        assert not (folder / "manifest.json").exists()
        time.sleep(0.005)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    overrides = {"camera.width_px": 96, "camera.height_px": 54}
    data = beamtwin.simulate(
        "street", tmp_path_factory.mktemp("one"), frames=1200, seed=3, overrides=overrides, workers=1
    )
    return info(data)["content_hash"]


@pytest.mark.parametrize("options", [[], ["--workers", "2"]])
def test_the_hash_is_the_same_on_threads_and_on_processes(expected, cli, tmp_path, options):
    with limit_threads(3):
        assert cli("simulate", *JOB, "-o", tmp_path, "--json", *options).json["content_hash"] == expected


def test_the_hash_tells_seeds_and_looks_apart(tmp_path):
    changes = [{}, {"seed": 1}, {"overrides": {"camera.jpeg_quality": 50}}]
    made = [beamtwin.simulate("street", tmp_path / str(n), frames=2, **change) for n, change in enumerate(changes)]
    assert len({info(data)["content_hash"] for data in made}) == 3


def test_the_hash_is_the_same_on_dask_with_a_worker_killed(expected, tmp_path):
    with (
        dask_cluster(tmp_path) as (address, workers),
        process("beamtwin", "simulate", *JOB, "-o", tmp_path / "out", "--scheduler", address) as job,
    ):
        wait_for_shards(tmp_path / "out", 2)
        workers[0].kill()
        assert job.wait(300) == 0
    assert info(tmp_path / "out")["content_hash"] == expected


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_job_stays_shut_then_resumes_with_what_it_had(expected, cli, tmp_path, stop):
    with process("beamtwin", "simulate", *JOB, "-o", tmp_path, "--workers", "1") as job:
        wait_for_shards(tmp_path, 2)
        job.send_signal(stop)
        assert job.wait(60) != 0
    first = (tmp_path / "frames/000000.parquet").stat()
    assert "unfinished" in cli("info", tmp_path).err
    other = cli("simulate", *JOB, "--set", "radio.carrier_ghz=28", "-o", tmp_path)
    assert other.code == 2
    assert "radio.carrier_ghz" in other.err
    assert cli("simulate", *JOB, "-o", tmp_path, "--json").json["content_hash"] == expected
    assert (tmp_path / "frames/000000.parquet").stat().st_mtime_ns == first.st_mtime_ns
    assert not list(tmp_path.rglob(".*"))


def test_a_full_disk_is_a_message_and_the_job_resumes(expected, cli, tmp_path, monkeypatch):
    write_table = parquet.pq.write_table

    def fill_up(table, file, **options):
        if len(receipts(tmp_path)) == 3:
            file.write_bytes(b"PAR1")
            raise OSError(errno.ENOSPC, "No space left on device")
        write_table(table, file, **options)

    with monkeypatch.context() as patch:
        patch.setattr(parquet.pq, "write_table", fill_up)
        outcome = cli("simulate", *JOB, "-o", tmp_path, "--workers", "1")
    assert (outcome.code, len(receipts(tmp_path))) == (2, 3)
    assert "No space" in outcome.err
    assert cli("simulate", *JOB, "-o", tmp_path, "--json").json["content_hash"] == expected


def test_a_second_writer_is_refused(cli, tmp_path):
    with output_folder(tmp_path, "simulate", False, inputs=()):
        outcome = cli("simulate", "street", "-o", tmp_path, "--no-images")
    assert outcome.code == 2
    assert "Another beamtwin" in outcome.err


def test_nothing_is_overwritten_unasked(cli, tmp_path):
    job = ("simulate", "street", "--frames", 5, "--no-images", "--json", "-o")
    (tmp_path / "mine" / "images").mkdir(parents=True)
    (tmp_path / "mine" / "images" / "holiday.jpg").write_text("mine")
    assert cli(*job, tmp_path / "mine").code == cli(*job, tmp_path / "mine", "--overwrite").code == 2
    assert (tmp_path / "mine" / "images" / "holiday.jpg").exists()

    first = cli(*job, tmp_path / "data").json
    assert cli(*job, tmp_path / "data", "--seed", 1).code == 2
    assert cli(*job, tmp_path / "data", "--set", "radio.scattering=true", "--overwrite").code == 2
    assert cli("info", tmp_path / "data", "--json").json == first
    assert cli(*job, tmp_path / "data", "--seed", 1, "--overwrite").json["content_hash"] != first["content_hash"]
    assert json.loads((tmp_path / "data" / "manifest.json").read_text())["job"]["seed"] == 1


def test_a_journal_repeats_only_the_units_that_were_not_done(tmp_path):
    ran = []

    def square(unit):
        ran.append(unit)
        if ran == [0, 1, 2]:
            raise KeyboardInterrupt
        return {"values": [np.full(2, unit**2)], "half": np.float32(unit / 2)}

    def study(seed):
        with output_folder(tmp_path, "compare", False, inputs=()) as output:
            return Journal(output, {"seed": seed}).map(Executor(1), square, range(4))

    with pytest.raises(KeyboardInterrupt):
        study(0)
    with pytest.raises(InputError, match="seed"):
        study(1)
    results = study(0)
    assert ran == [0, 1, 2, 2, 3]
    assert [(row["values"][0].tolist(), row["half"]) for row in results] == [([n * n] * 2, n / 2) for n in range(4)]


def test_simulate_loads_no_torch_or_pandas_and_help_no_numpy(tmp_path):
    def loaded(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "beamtwin", *arguments]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    simulated = loaded("simulate", "street", "--frames", "2", "-o", tmp_path)
    assert "numba" in simulated
    assert not simulated & {"torch", "pandas", "sionna", "mitsuba", "OpenGL"}
    assert not loaded("info", tmp_path) & {"numba", "pyarrow", "torch"}
    assert "numpy" not in loaded("--help")


def test_describing_the_codebook_of_stored_data_loads_no_numba(tmp_path):
    beamtwin.simulate("street", tmp_path, frames=2, images=False, workers=1)
    script = "import sys, beamtwin; beamtwin.open(sys.argv[1]).codebook.describe(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, check=True, text=True)
    assert "numba" not in loaded.stdout.split()
