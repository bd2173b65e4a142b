"""A dataset in the formats of other tools."""

import importlib
from pathlib import Path
from typing import Any

from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError, suggest
from beamtwin.common.files import StrPath
from beamtwin.common.outputs import output_folder
from beamtwin.common.overlap import check_apart
from beamtwin.scenes.scenario_files import files_read
from beamtwin.sim.data.manifest import MANIFEST
from beamtwin.sim.data.opening import Data, open_data
from beamtwin.sim.data.splits import split_files

FORMATS = {
    "deepsense": ("deepsense", ()),
    "deepmimo": ("deepmimo", ()),
    "coco": ("detection", ("split", "seed")),
    "yolo": ("detection", ("split", "seed")),
    "npz": ("arrays", ()),
    "mat": ("arrays", ()),
    "sionna": ("sionna", ("frame",)),
}
"""Each format's module, which has a function write_NAME(data, folder, ...), and the options that it takes."""
ONE_SITE_FORMATS = ("deepsense", "deepmimo")
"""They describe one place, so each of several datasets gets its own folder."""


@checked
def export(
    data: Data,
    format: str,
    output: StrPath,
    *,
    station: int | None = None,
    beams: int | None = None,
    frame: int | None = None,
    split: StrPath | None = None,
    seed: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Write `data` into the folder `output`, whole or not at all, and return the file that the other tool opens.

    `format` is deepsense, deepmimo, coco, yolo, npz, mat or sionna. `frame` (0 by default) is for sionna.
    `split` (by pass by default) and `seed` divide the images of coco and yolo into train, val and test.
    `station` keeps that station's frames alone, and `beams` that many evenly spaced beams.
    """
    name = format.strip().lower()
    if name == "onnx":
        raise InputError("ONNX is for predictors, not datasets. Run: beamtwin export-model MODEL -o FILE.onnx")
    if name not in FORMATS:
        raise InputError(f"There is no export format {format!r}. {suggest(name, FORMATS)}")
    module, allowed = FORMATS[name]
    given: dict[str, Any] = {"frame": frame, "split": split, "seed": seed}
    options = {option: value for option, value in given.items() if value is not None}
    for option in options.keys() - allowed:
        raise InputError(f"--{option} has no meaning for the {name} format. Leave it out.")
    with output_folder(output, "export", overwrite, inputs=[data, split_files(split)]) as out:
        if (out.folder / MANIFEST).is_file() and (out.folder / "frames").is_dir():
            raise InputError(f"{output} is a dataset, which an export can't replace. Choose another output path.")
        data = open_data(data, station=station, beams=beams)
        if not len(data):
            raise InputError(f"{data.quoted} has no frames to export.")
        members = [member for _, member in data.members()]
        check_apart(out.folder, [data, *(files_read(member.scenario) for member in members if member.scenario)])
        write = getattr(importlib.import_module(f"{__name__}.{module}"), f"write_{name}")
        if name == "yolo":
            options["home"] = out.folder
        with out.publish("export") as draft:
            if data.is_joined and name in ONE_SITE_FORMATS:
                for number, member in enumerate(members):
                    (draft / f"dataset{number}").mkdir()
                    write(member, draft / f"dataset{number}")
                return out.folder
            entry = write(data, draft, **options).relative_to(draft)
    return out.folder / entry
