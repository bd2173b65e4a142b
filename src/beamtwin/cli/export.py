"""The commands that hand data to other tools: export and split."""

from typing import Annotated

import typer
from typer import Option

from beamtwin.cli.options import Beams, Datasets, Folds, Json, Output, Overwrite, Seed, Split, Station
from beamtwin.cli.output import show_facts, working

app = typer.Typer()


@app.command("export")
def export_command(
    data: Datasets,
    format: Annotated[str, Option(metavar="NAME", help="deepsense, deepmimo, coco, yolo, npz, mat or sionna.")],
    output: Output,
    station: Station = None,
    beams: Beams = None,
    frame: Annotated[int | None, Option(help="For sionna: the frame whose scene is written. By default, 0.")] = None,
    split: Annotated[
        str | None, Option(metavar="pass|frame|site|FOLDER", help="For coco and yolo: how images are divided.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="For coco and yolo: the seed of the split.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a dataset in another tool's format."""
    with working():
        from beamtwin.sim.data.export import export

        path = export(
            data, format, output, station=station, beams=beams, frame=frame, split=split, seed=seed, overwrite=overwrite
        )
    show_facts({"format": format, "path": str(path)}, as_json)


@app.command("split")
def split_command(
    data: Datasets,
    output: Output,
    split: Split = "pass",
    folds: Folds = None,
    seed: Seed = 0,
    station: Station = None,
    beams: Beams = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write train, val and test CSVs, which --split FOLDER reads back."""
    with working():
        from beamtwin.sim.data.splits import write_split
        from beamtwin.sim.data.supplied import PARTS

        splits = write_split(
            data, output, split, folds=folds, seed=seed, station=station, beams=beams, overwrite=overwrite
        )
    sizes = {part: [len(getattr(one, part)) for one in splits] for part in PARTS}
    frames = {f"{part}_frames": counts if len(counts) > 1 else counts[0] for part, counts in sizes.items()}
    show_facts({"split": splits[0].kind, **frames, "path": str(output)}, as_json)
