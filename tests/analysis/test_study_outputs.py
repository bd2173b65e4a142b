"""Output paths, resumed runs, and users' text in reports."""

import shutil

import pandas as pd
import pytest
from torch import nn

from beamtwin.analysis import pipeline
from beamtwin.analysis.comparison import compare
from beamtwin.analysis.comparison import study as comparison
from beamtwin.analysis.evaluation import evaluate
from beamtwin.analysis.prediction import predict
from beamtwin.analysis.previews import preview
from beamtwin.analysis.sweeps import model_scores
from beamtwin.analysis.sweeps.study import sweep
from beamtwin.analysis.twin.calibration import calibrate
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.common.errors import InputError
from beamtwin.common.job import Job
from beamtwin.common.outputs import started_job
from beamtwin.learning.export import export_onnx
from beamtwin.learning.loop import Recipe
from beamtwin.learning.predictors.networks import Network
from beamtwin.learning.training import fit, train
from beamtwin.sim import generation
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.splits import write_split
from beamtwin.sim.data.view import LayerNote

SMALL_RUN = {
    "frames": 120,
    "overrides": {"camera.width_px": 160, "camera.height_px": 90, "traffic.frame_rate_hz": 3},
    "models": "knn,power-kernel",
    "workers": 1,
}


def linear(num_beams):
    return nn.Linear(4, num_beams)


def interrupt(*arguments, **options):
    raise KeyboardInterrupt


def test_an_output_that_cannot_be_written_is_refused_before_any_input_is_read(tmp_path):
    (tmp_path / "file").write_text("mine")
    absent = tmp_path / "absent"
    to_file = [
        lambda path: train(absent, output=path, overwrite=True),
        lambda path: predict(absent, absent, output=path, overwrite=True),
        lambda path: export_onnx(absent, path, overwrite=True),
    ]
    to_folder = [
        lambda path: compare(absent, output=path, overwrite=True),
        lambda path: evaluate(absent, absent, output=path, overwrite=True),
        lambda path: sweep(absent, [8], output=path, overwrite=True),
        lambda path: pipeline.run(output=path, real=absent, overwrite=True),
    ]
    for command in to_file + to_folder:
        with pytest.raises(InputError, match=r"is a (folder|file), but this output"):
            command(tmp_path if command in to_file else tmp_path / "file")
        with pytest.raises(InputError, match="Can't write"):
            command(tmp_path / "file" / "inside")
        with pytest.raises(InputError, match="an input of this command"):
            command(absent)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_stopped_simulation_is_kept_from_other_commands(trained, toy, tmp_path, monkeypatch, overwrite):
    record = generation.Recorder.record_shard
    monkeypatch.setattr(generation, "SHARD_FRAMES", {False: 10})
    monkeypatch.setattr(
        generation.Recorder,
        "record_shard",
        lambda *arguments: interrupt() if arguments[1][0].pass_id else record(*arguments),
    )
    with pytest.raises(KeyboardInterrupt):
        generation.simulate("street", tmp_path, frames=200, images=False, workers=1)
    job, options = started_job(tmp_path), {"output": tmp_path, "overwrite": overwrite}
    commands = (
        lambda: evaluate(trained("knn"), toy, **options),
        lambda: compare(toy, "knn", **options),
        lambda: transfer(toy, 5, **options),
        lambda: pipeline.run(**options),
    )
    for command in commands:
        with pytest.raises(InputError, match="unfinished work of `beamtwin simulate`"):
            command()
    assert started_job(tmp_path) == job is not None


def test_no_command_writes_over_its_own_input(street, toy, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(street.folder, "out/dataset")
    write_split(toy, "splits/one")
    model = trained("knn").save("models/knn.safetensors")
    (tmp_path / "mine.py").write_text("import torch\ndef build(beams): return torch.nn.Linear(4, beams)\n")
    (tmp_path / "scene.png").write_text("name = 'a scenario'")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    commands = [
        lambda: pipeline.run(output="out", real="out/dataset", overwrite=True),
        lambda: pipeline.run(output="out/dataset", real="out", overwrite=True),
        lambda: compare("out/dataset", "knn", output="out/dataset/frames", overwrite=True),
        lambda: compare(toy, "knn", split="splits/one", output="splits", overwrite=True),
        lambda: compare(toy, "bbox-mlp", trained=model, save_models="models", overwrite=True),
        lambda: evaluate(model, toy, output="models", overwrite=True),
        lambda: predict(model, "out", output="out/dataset/manifest.json", overwrite=True),
        lambda: train(toy, "bbox-mlp", model, start_from=model, overwrite=True),
        lambda: train(toy, "mine:build", "mine.py", overwrite=True),
        lambda: train(toy, "knn", "splits/one/test.csv", split="splits/one", overwrite=True),
        lambda: transfer(toy, 5, prior="out/dataset", output="out", overwrite=True),
        lambda: calibrate(toy, "scene.toml", codebook="scene.png", overwrite=True),
    ]
    for command in commands:
        with pytest.raises(InputError, match="an input of this command"):
            command()
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_stopped_run_keeps_its_frames_and_fits_and_notices_other_inputs(make_toy, tmp_path, monkeypatch, overwrite):
    fitted = []

    def stop_at_second(model, *arguments, **options):
        fitted.append(model.name)
        return interrupt() if len(fitted) == 2 else fit(model, *arguments, **options)

    monkeypatch.setattr(comparison, "fit", stop_at_second)
    monkeypatch.setattr(pipeline, "_curves", lambda *_: [])
    monkeypatch.setattr("beamtwin.analysis.report.write_report", lambda *_: None)
    real = make_toy(passes=5, frames=10)
    with pytest.raises(KeyboardInterrupt):
        pipeline.run(output=tmp_path, real=real, overwrite=overwrite, **SMALL_RUN)
    with pytest.raises(InputError, match=r"other settings or inputs \(real\)"):
        pipeline.run(output=tmp_path, real=make_toy(passes=5, frames=10, seed=1), **SMALL_RUN)
    monkeypatch.setattr(generation.Recorder, "record_shard", interrupt)
    rows = pipeline.run(output=tmp_path, real=real, overwrite=overwrite, **SMALL_RUN).rows
    assert fitted == ["knn", "power-kernel", "power-kernel", "knn", "power-kernel"]
    assert [row["origin"] for row in rows] == ["simulated"] * 2 + ["measured"] * 2
    assert started_job(tmp_path) is None


def test_models_may_be_saved_beside_the_results(toy, tmp_path, monkeypatch):
    monkeypatch.setattr("beamtwin.analysis.report.write_report", lambda *_: None)
    own = Network(linear, recipe=Recipe(epochs=1))
    for output, models in ((tmp_path / "a", tmp_path / "a"), (tmp_path / "b", tmp_path / "b" / "models")):
        compare(toy, own, baselines=False, output=output, save_models=models)
        assert (output / "results.csv").is_file()
        assert (models / "linear.safetensors").is_file()


@pytest.mark.parametrize("study", [compare, lambda data, **options: sweep(data, [8], **options)])
def test_a_resumed_study_refuses_another_network_of_the_same_name(study, street, tmp_path, monkeypatch):
    def attempt(build, epochs):
        study(street, models=[Network(build, name="own", recipe=Recipe(epochs=epochs))], output=tmp_path, workers=1)

    fits = []

    def fit_once(*arguments, **options):
        fits.append(arguments)
        return fit(*arguments, **options) if len(fits) == 1 else interrupt()

    for module in (comparison, model_scores):
        monkeypatch.setattr(module, "fit", fit_once)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            attempt(linear, 1)
    for changed in ((linear, 2), (lambda beams: nn.Sequential(linear(8), nn.Linear(8, beams)), 1)):
        with pytest.raises(InputError, match="other settings"):
            attempt(*changed)


def test_a_sweep_writes_the_predictions_behind_its_scores(street, tmp_path):
    rows = sweep(street, [8, 16], models="knn", output=tmp_path, workers=1).rows
    table = pd.read_csv(tmp_path / "predictions.csv")
    right = (table["predicted1"] == table["beam"]).groupby(table["point"])
    assert list(100 * right.mean()) == pytest.approx([row["knn_top1"] for row in rows])


def test_names_stay_text_in_figures_pages_and_tables(toy, tmp_path):
    name = r"=$\odd$<i> 街道 10% of $9 or $5"
    data = Dataset.from_arrays(name, power=toy.power, box=toy.box, pass_id=toy.pass_id)
    data = data.with_view(layer=LayerNote(name, "truth"))
    compare(data, [Network(linear, name=name, recipe=Recipe(epochs=1))], baselines=False, output=tmp_path)
    assert "<i>" not in (tmp_path / "report.html").read_text()
    assert (tmp_path / "results.csv").read_text().splitlines()[1].startswith(f"'{name}")


@pytest.mark.parametrize("name", ["$5 or 10% of $9", "北京的街道"])
def test_a_preview_draws_any_name(name, tmp_path):
    preview("street", tmp_path / "look.png", overrides=SMALL_RUN["overrides"] | {"name": name})
    assert (tmp_path / "look.png").stat().st_size > 10_000


def test_a_run_on_few_measured_frames_draws_the_shots_that_there_are(make_toy, monkeypatch):
    monkeypatch.setattr(pipeline, "transfer", lambda data, shots, **options: (shots, options["input"]))
    assert pipeline._curves(make_toy(passes=5, frames=10), Job()) == [([5, 20], "box")]
