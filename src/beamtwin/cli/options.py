"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from beamtwin.common.errors import InputError

T = TypeVar("T")

Data = Annotated[Path, Argument(help="A beamtwin dataset, or a DeepSense folder, zip or index CSV.")]
ScenarioName = Annotated[str, Argument(help="A preset's name or a TOML file.")]
Output = Annotated[Path, Option("--output", "-o", help="Where to write.")]
ResultsFolder = Annotated[Path | None, Option("--output", "-o", help="Folder for the tables, figures and report.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that are already there.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, Option(min=0, help="The seed of every random choice.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a scenario key. May be repeated.")]
Workers = Annotated[int | None, Option(help="Single-threaded worker processes. By default, every core is used.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Split = Annotated[
    str,
    Option(
        metavar="pass|frame|site|supplied|FOLDER",
        help="By pass, frame or site, as a task download has it, or from train, val and test CSVs.",
    ),
]
Folds = Annotated[int | None, Option(min=2, help="Cross-validate with this many folds.")]
Beams = Annotated[int | None, Option(help="Keep this many evenly spaced beams, such as 32 or 16.")]
LayerName = Annotated[str | None, Option(help="Take boxes and masks from this layer of `beamtwin detect`.")]
Seeds = Annotated[int, Option(help="Repeat the training this many times.")]
Station = Annotated[int | None, Option(metavar="N", min=0, help="Keep this station's links alone.")]
Camera = Annotated[int | None, Option(metavar="N", min=0, help="Use this station's camera for every link.")]
Datasets = Annotated[list[Path], Argument(help="Beamtwin datasets, or DeepSense folders, zips or index CSVs.")]
Supervision = Annotated[str, Option(metavar="powers|labels", help="Learn from whole power vectors, or labels alone.")]
TaskName = Annotated[
    str | None, Option(metavar="beam|blockage|MODULE:ATTRIBUTE", help="What to predict. By default, the beam.")
]
INPUT_HELP = "What models read: box, boxes, position, mask, image, lidar, radar, powers, probes:N, or a sensor's field."
Inputs = Annotated[str | None, Option(metavar="LIST", help=INPUT_HELP)]
Window = Annotated[
    int | None,
    Option(
        metavar="FRAMES",
        help="Read this many frames of the link, up to the present one. By default 1, or 8 for blockage.",
    ),
]
Ahead = Annotated[int, Option(metavar="FRAMES", help="Predict this many frames ahead.")]

Command = Callable[..., None]
Values = dict[str, Any]
"""The values of a set of options, under the keywords that the command's Python function takes."""

_PROTOCOL = {
    "split": (Split, "pass"),
    "folds": (Folds, None),
    "seeds": (Seeds, 1),
    "beams": (Beams, None),
    "layer": (LayerName, None),
    "station": (Station, None),
    "camera": (Camera, None),
}
_STUDY = {
    "task": (TaskName, None),
    "input": (Inputs, None),
    "window": (Window, None),
    "ahead": (Ahead, 0),
    "supervision": (Supervision, "powers"),
}
_JOB = {
    "device": (Device, "auto"),
    "workers": (Workers, None),
    "scheduler": (Scheduler, None),
    "output": (ResultsFolder, None),
    "overwrite": (Overwrite, False),
}


def protocol(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command --split, --folds, --seeds, --beams, --layer, --station and --camera, as `protocol: Values`.

    without: those that it lacks, or declares in its own way.
    """
    return _option_set("protocol", _PROTOCOL, without)


def study() -> Callable[[Command], Command]:
    """Give a command --task, --input, --window, --ahead and --supervision, as `study: Values`."""
    return _option_set("study", _STUDY, ())


def job(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command --device, --workers, --scheduler, --output (a folder) and --overwrite, as `job: Values`."""
    return _option_set("job", _JOB, without)


def _option_set(argument: str, known: dict[str, Any], without: tuple[str, ...]) -> Callable[[Command], Command]:
    """Typer reads a command's signature. So show it the options in place of `argument`, and gather them in the call."""
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in known.items()
        if name not in without
    ]

    def add_to(command: Command) -> Command:
        @wraps(command)
        def call(**given: Any) -> None:
            gathered = {option.name: given.pop(option.name) for option in options}
            command(**given, **{argument: gathered})

        shown = []
        for parameter in inspect.signature(command).parameters.values():
            shown += options if parameter.name == argument else [parameter]
        call.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
        return call

    return add_to


def split_list(text: str, convert: Callable[[str], T], option: str) -> list[T]:
    """The values of a comma-separated option."""
    try:
        return [convert(item.strip()) for item in text.split(",") if item.strip()]
    except ValueError as error:
        raise InputError(f"{option} is {text!r}; give a comma-separated list of {convert.__name__} values.") from error
