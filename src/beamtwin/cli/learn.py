"""Commands that train, score and use beam predictors."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from beamtwin.cli import options
from beamtwin.cli.output import show_facts, show_report_path, show_results, working

app = typer.Typer()

MODEL_HELP = (
    "beamnet, beamnet-position, beamnet-history[@SECONDS], bbox-mlp, bbox-mlp3, mask-lenet, position-mlp, "
    "rgb-resnet, majority, knn, power-kernel, mlp, nearest, constant, or module:attribute for your own. "
    "By default beamnet, or mlp for your own task."
)

TestPart = Annotated[
    str | None, Option(metavar="pass|frame|supplied|FOLDER", help="Score only this split's test part.")
]
ModelFile = Annotated[Path, Argument(help="A file written by `beamtwin train`.")]
NetworkName = Annotated[str | None, Option(metavar="MODULE:ATTRIBUTE", help="Your own network, if the file is of one.")]


@app.command()
@options.study()
@options.protocol(without=("folds", "seeds"))
@options.job(without=("workers", "scheduler", "output"))
def train(
    data: options.Datasets,
    output: options.Output,
    *,
    model: Annotated[str | None, Option(help=MODEL_HELP)] = None,
    study: options.Values,
    protocol: options.Values,
    start_from: Annotated[Path | None, Option(metavar="MODEL", help="Fine-tune this model.")] = None,
    seed: options.Seed = 0,
    job: options.Values,
    as_json: options.Json = False,
) -> None:
    """Train a predictor, keeping the split's test frames out."""
    with working():
        from beamtwin import learning

        predictor = learning.train(data, model, output, seed=seed, start_from=start_from, **study, **protocol, **job)
    facts = {"file": output, "model": predictor.name, "task": predictor.task.name, "input": predictor.model.input.name}
    facts |= {"beams": predictor.num_beams, "parameters": predictor.parameters}
    shown = ("data", "split", "supervision", "seed", "train_frames", "val_frames")
    show_facts(facts | {key: predictor.training[key] for key in shown}, as_json)


@app.command()
@options.protocol(without=("split", "folds", "seeds"))
@options.job(without=("workers", "scheduler"))
def evaluate(
    model: ModelFile,
    data: options.Datasets,
    *,
    task: Annotated[str | None, Option(metavar="MODULE:ATTRIBUTE", help="Your own task, if it learnt one.")] = None,
    split: TestPart = None,
    protocol: options.Values,
    network: NetworkName = None,
    job: options.Values,
    as_json: options.Json = False,
) -> None:
    """Score a model on the frames that were not used in training."""
    with working():
        from beamtwin import analysis

        results = analysis.evaluate(model, data, task=task, split=split, network=network, **protocol, **job)
    show_report_path(job["output"])
    show_results(results, as_json)


@app.command()
@options.protocol(without=("split", "folds", "seeds", "beams"))
@options.job(without=("workers", "scheduler", "output"))
def predict(
    model: ModelFile,
    data: Annotated[Path, Argument(help="A dataset, an image, or a folder of images.")],
    *,
    top: Annotated[int, Option(help="How many of the likeliest beams to give.")] = 3,
    confidence: Annotated[float, Option(help="How often the beam set should hold the best beam.")] = 0.95,
    protocol: options.Values,
    detector: Annotated[str, Option(help="Finds the UE in images.")] = "mobilenetv2",
    annotate: Annotated[Path | None, Option(metavar="FILE", help="Draw the beams on an image or a GIF.")] = None,
    network: NetworkName = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A CSV file for every frame's beams.")] = None,
    job: options.Values,
    as_json: options.Json = False,
) -> None:
    """Give each frame's likeliest beams, and the fewest that are worth trying."""
    with working():
        from beamtwin.analysis import prediction

        results = prediction.predict(
            model,
            data,
            top=top,
            confidence=confidence,
            detector=detector,
            annotate=annotate,
            output=output,
            network=network,
            **protocol,
            **job,
        )
    show_results(results, as_json, most_rows=30)


@app.command()
@options.study()
@options.protocol(without=("layer",))
@options.job()
def compare(
    data: options.Datasets,
    *,
    models: Annotated[str | None, Option(metavar="LIST", help=MODEL_HELP)] = None,
    study: options.Values,
    protocol: options.Values,
    layer: Annotated[str, Option(metavar="LIST", help="Layers of `beamtwin detect`, or `supplied`.")] = "",
    baselines: Annotated[bool, Option(help="Add the simple baselines, and each model's gain over the best.")] = True,
    job: options.Values,
    as_json: options.Json = False,
) -> None:
    """Train several predictors and score them on one split."""
    with working():
        from beamtwin import analysis

        layers = options.split_list(layer, str, "--layer")
        results = analysis.compare(data, models, layers=layers, baselines=baselines, **study, **protocol, **job)
    show_report_path(job["output"])
    show_results(results, as_json)


@app.command()
@options.protocol(without=("split", "folds", "seeds", "layer", "camera"))
@options.job(without=("workers", "scheduler", "device"))
def score(
    predictions: Annotated[Path, Argument(help="A table of each frame's ranked beams, or of a score for each beam.")],
    data: options.Data,
    *,
    first_beam: Annotated[int | None, Option(metavar="0|1", help="The number of the first beam in the table.")] = None,
    split: TestPart = None,
    protocol: options.Values,
    job: options.Values,
    as_json: options.Json = False,
) -> None:
    """Score beams that were predicted elsewhere."""
    with working():
        from beamtwin import analysis

        results = analysis.score(predictions, data, first_beam=first_beam, split=split, **protocol, **job)
    show_report_path(job["output"])
    show_results(results, as_json)


@app.command()
def export_model(
    model: ModelFile,
    output: options.Output,
    network: NetworkName = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write a predictor as an ONNX file, with its preprocessing."""
    with working():
        from beamtwin.learning.export import export_onnx

        export_onnx(model, output, network=network, overwrite=overwrite)
    show_facts({"file": output}, as_json)
