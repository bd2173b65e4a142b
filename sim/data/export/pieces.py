"""What the writers share: walking a dataset in bounded memory, and its images and arrays as files."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from beamtwin.common.errors import InputError
from beamtwin.common.images import inspect_image
from beamtwin.common.progress import task
from beamtwin.common.tables import write_csv
from beamtwin.common.threads import chunks
from beamtwin.sim.data.adapters import to_pandas
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.deepsense.index import format_id

if TYPE_CHECKING:
    from beamtwin.scenes.scenario import Scenario

PIECE_FRAMES = 1024


def pieces(data: Dataset, description: str, frames: int = PIECE_FRAMES) -> Iterator[tuple[int, Dataset]]:
    """Each run of frames with the number of its first. What a piece reads is freed with it."""
    with task(description, len(data)) as advance:
        for part in chunks(len(data), frames):
            yield part.start, data.subset(part)
            advance(part.stop - part.start)


def simulated_scenario(data: Dataset, needed: str) -> "Scenario":
    """The scenario that a dataset was simulated from, whose site must be unchanged.

    needed: what the format wants of it.
    """
    if data.scenario is None or data.source.about.seed is None:
        raise InputError(
            f"{data.quoted} has no {needed}, which this format is made of. "
            "Export a dataset written by `beamtwin simulate`, or choose deepsense, npz or mat."
        )
    data.source.check_inputs(["site"])
    return data.scenario


def write_frame_table(data: Dataset, folder: Path) -> None:
    """frames.csv: the labels and passes for which a format has no place."""
    table = to_pandas(data, powers=False).reset_index()
    write_csv(table.assign(frame_id=[format_id(value) for value in data.frame_id.tolist()]), folder / "frames.csv")


def copy_image(data: Dataset, frame: int, stem: Path) -> tuple[Path, tuple[int, int]]:
    """Write a frame's image as it is stored. Returns its path, and its width and height."""
    encoded = data.source.image_bytes(data.rows[frame]) or b""
    suffix, size = inspect_image(encoded, f"The image of {data.describe_frame(frame)}")
    path = stem.with_suffix(suffix)
    path.write_bytes(encoded)
    return path, size


def npz_whole(archive: zipfile.ZipFile, name: str, values: np.ndarray) -> None:
    """Add an array that is in memory to an npz file."""
    with npz_array(archive, name, values.shape, values.dtype) as append:
        append(values)


@contextmanager
def npz_array(
    archive: zipfile.ZipFile, name: str, shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[Callable[[np.ndarray], object]]:
    """Add an array to an npz file. Yields a function to call with each run of its rows."""
    with npz_member(archive, name, shape, dtype) as member:
        yield lambda rows: member.write(np.asarray(rows, dtype).tobytes())


@contextmanager
def npz_member(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Iterator[IO[bytes]]:
    """The same, but it yields the file to which the array's bytes are written."""
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": np.lib.format.dtype_to_descr(np.dtype(dtype)), "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
        yield member
