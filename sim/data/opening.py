"""Opening data of any kind as a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from beamtwin.common.errors import InputError
from beamtwin.common.files import UNFINISHED, StrPath
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.manifest import MANIFEST
from beamtwin.sim.data.store import StoreSource
from beamtwin.sim.data.summary import summarise

Data = Dataset | StrPath | Sequence[Dataset | StrPath]
"""A dataset or its path, or a list of them."""


def open_data(data: Data, *, station: int | None = None, beams: int | None = None) -> Dataset:
    """A beamtwin dataset, or a DeepSense folder, zip or index CSV. A list of them opens as one, with a `site_id`.

    station, beams: as `at_station` and `with_beams`, in each dataset. They make unlike datasets fit together.
    """
    datasets = [_open_one(one) for one in (data if isinstance(data, list | tuple) else [data])]
    if not datasets:
        raise InputError("The list of datasets is empty. Give at least one.")
    if station is not None:
        datasets = [one.at_station(station) for one in datasets]
    if beams is not None and len({one.num_beams for one in datasets}) > 1:
        datasets = [one.with_beams(beams) for one in datasets]
    whole = datasets[0] if len(datasets) == 1 else Dataset.join(datasets)
    return whole if beams is None else whole.with_beams(beams)


def _open_one(data: object) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if not isinstance(data, str | PathLike):
        raise InputError(f"The data is a {type(data).__name__}. Give a dataset, its path, or a list of them.")
    opened = _read(Path(data))
    opened.source.about = replace(opened.source.about, given_as=fspath(data))
    return opened


def _read(path: Path) -> Dataset:
    if (path / MANIFEST).is_file():
        return Dataset(StoreSource(path))
    if (path / UNFINISHED).is_dir():
        raise InputError(f"{path} is unfinished. Repeat the command that was writing it; it keeps what was done.")
    if (path / "dataset" / MANIFEST).is_file():  # the output of `run`
        return _read(path / "dataset")
    if any((path / "frames").glob("*.parquet")):
        raise InputError(f"{path / MANIFEST} is missing. Copy the dataset again, or make it anew.")
    from beamtwin.sim.data.deepsense import read_deepsense

    return read_deepsense(path)


open = open_data
"""The public name, `beamtwin.open`."""


def info(data: Data, *, station: int | None = None, beams: int | None = None) -> dict[str, Any]:
    """Counts of stations, users, frames, passes and beams, how many frames have each input, and the content hash."""
    return summarise(open_data(data, station=station, beams=beams))
