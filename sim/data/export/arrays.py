"""Plain arrays, for NumPy and MATLAB."""

import shutil
import tempfile
import zipfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.sim.data.batches import read_field
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.export.lidar import Rows, lidar_rows, most_scan_bytes
from beamtwin.sim.data.export.pieces import npz_array, npz_member, npz_whole, pieces
from beamtwin.sim.data.export.radar import mat_radar, radar_arrays, write_radar
from beamtwin.sim.data.shard import Ragged
from beamtwin.sim.link import PairCodebook

PIECE_BYTES = 2**25
MAT_FILE_BYTES = 2**28
"""A MAT file is built in memory, and its format holds no variable over 2 GB."""


@dataclass(frozen=True)
class _Channels:
    """One array of channels."""

    frames: np.ndarray
    """Those of the dataset that it holds."""
    shape: tuple[int, ...]
    """Subcarriers and antennas: for a `mimo_channel`, the user's and then the station's."""
    is_traced: np.ndarray
    """bool, for each frame of the dataset. The others, such as those of a camera alone, are NaN."""

    @property
    def frame_bytes(self) -> int:
        return np.empty(self.shape, complex).nbytes

    def read(self, piece: Dataset, frames: np.ndarray) -> np.ndarray:
        """piece: a view of the dataset's `frames`."""
        channel, traced = np.full((len(piece), *self.shape), np.nan, complex), self.is_traced[frames]
        if traced.any():
            channel[traced] = read_field(piece.subset(traced), "channel" if len(self.shape) == 2 else "mimo_channel")
        return channel


def write_npz(data: Dataset, folder: Path) -> Path:
    path, radios = folder / "data.npz", _radios(data)
    with zipfile.ZipFile(path, "w") as archive:
        for name in _column_names(data):
            _write_column(archive, data, name)
        for name, channels in _channels(data, radios).items():
            _write_channels(archive, data, name, channels)
        scans, scan_index = lidar_rows(data)
        for name, rows in (_ragged_rows(data) | scans).items():
            _write_ragged(archive, name, rows, folder)
        write_radar(archive, data)
        for name, values in (scan_index | _constants(data, radios)).items():
            npz_whole(archive, name, values)
    return path


def write_mat(data: Dataset, folder: Path) -> Path:
    """data.mat or, for a large dataset, data_0001.mat and so on, each with its own frames."""
    from scipy.io import savemat

    names, radios = _column_names(data), _radios(data)
    channels, constants = _channels(data, radios), _constants(data, radios)
    frames = max(MAT_FILE_BYTES // _frame_bytes(data, names, channels), 1)
    paths = []
    for start, piece in pieces(data, "Writing", frames):
        paths.append(folder / ("data.mat" if len(data) <= frames else f"data_{start // frames + 1:04d}.mat"))
        arrays: dict[str, Any] = {name: read_field(piece, name) for name in names} | {"frame_name": piece.frame_name}
        for name, own in channels.items():
            if len(inside := own.frames[(own.frames >= start) & (own.frames < start + len(piece))]):
                arrays[name] = own.read(data.subset(inside), inside)
        scans, scan_index = lidar_rows(piece)
        for name, (read, rows) in (_ragged_rows(piece) | scans).items():
            ragged = Ragged.of(list(map(read, rows.tolist())))
            parts = ragged.values.dtype.names
            arrays[name] = {part: ragged.values[part] for part in parts} if parts else ragged.values
            arrays[f"{name}_offsets"] = ragged.offsets
        savemat(paths[-1], arrays | scan_index | mat_radar(piece) | constants, oned_as="column")
    return paths[0]


def _column_names(data: Dataset) -> list[str]:
    names = [name for name in data.source.about.fields if data.has_column(name)]
    return [name for name in names if name != "small_mask" or data.has_mask.any()]


def _ragged_names(data: Dataset) -> list[str]:
    return [name for name, field in data.source.about.fields.items() if field.ragged and not field.suffix]


def _ragged_rows(data: Dataset) -> dict[str, Rows]:
    return {name: (partial(data.records, name), np.arange(len(data))) for name in _ragged_names(data)}


def _radios(data: Dataset) -> dict[str, tuple[np.ndarray, Dataset]]:
    """Each radio whose settings are known, by the ending of its arrays' names: its frames, and a view of them."""
    radios = {}
    for frames, member in data.members():
        prefix = f"_dataset{data.member_id[frames[0]]}" if data.is_joined else ""
        for number in member.station_numbers if member.scenario else ():
            view = member.at_station(number)
            if view.station.has_radio:
                radios[f"{prefix}_station{number}"] = frames[member.station_id == number], view
    return radios


def _channels(data: Dataset, radios: dict[str, tuple[np.ndarray, Dataset]]) -> dict[str, _Channels]:
    """One array for all frames if their channels have one shape, or else one for each radio's frames.

    Where a user has an array, `mimo_channel` stands beside `channel`.
    """
    is_traced = np.zeros(len(data), bool)
    arrays: dict[str, _Channels] = {}
    traced = {ending: radio for ending, radio in radios.items() if radio[1].source.about.is_traced}
    for frames, _ in traced.values():
        is_traced[frames] = True
    shapes = {"channel": attrgetter("link.channel_shape")}
    if any(view.station.user_array for _, view in traced.values()):
        shapes["mimo_channel"] = attrgetter("link.mimo_shape")
    for name, shape_of in shapes.items():
        own = {name + ending: _Channels(frames, shape_of(view), is_traced) for ending, (frames, view) in traced.items()}
        found = {array.shape for array in own.values()}
        arrays |= {name: _Channels(np.arange(len(data)), found.pop(), is_traced)} if len(found) == 1 else own
    return arrays


def _constants(data: Dataset, radios: dict[str, tuple[np.ndarray, Dataset]]) -> dict[str, np.ndarray]:
    """Each under its plain name if all radios share it, or else once for each radio."""
    found: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for ending, (_, view) in radios.items():
        found["carrier_hz"][ending] = np.array(view.station.radio.carrier_hz)
        found["subcarriers_hz"][ending] = view.link.subcarriers_hz
        with suppress(InputError):  # measured patterns have no weights
            found["codebook"][ending] = view.codebook.weights
        if isinstance(view.codebook, PairCodebook):
            found["user_codebook"][ending] = view.codebook.user_weights
        if not view.beam_layout.is_one_row:
            found["beam_shape"][ending] = np.array(view.beam_layout.shape)
    all_known = all(member.scenario is not None for _, member in data.members())
    constants = {"site_names": np.array(data.site_names)} if data.is_joined else {}
    for name, of_radio in found.items():
        values = list(of_radio.values())
        if all_known and len(values) == len(radios) > 0 and all(np.array_equal(one, values[0]) for one in values):
            constants[name] = values[0]
        else:
            constants |= {name + ending: value for ending, value in of_radio.items()}
    return constants


def _frame_bytes(data: Dataset, names: list[str], channels: dict[str, _Channels]) -> int:
    """The most that one frame takes, but for its few objects."""
    first = data.subset(0)
    size = sum(read_field(first, name).nbytes for name in names)
    size += sum(own.frame_bytes for own in channels.values())
    size += max((array.scan_bytes for array in radar_arrays(data).values()), default=0) + most_scan_bytes(data)
    for name in set(_ragged_names(data)) - {"objects"}:
        size += max(data.records(name, frame).nbytes for frame in range(len(data)))
    return size


def _write_column(archive: zipfile.ZipFile, data: Dataset, name: str) -> None:
    # Text is as wide as its longest value, so it is written whole.
    first = read_field(data if name == "frame_name" else data.subset(0), name)
    frames = len(data) if name == "frame_name" else max(PIECE_BYTES // max(first.nbytes, 1), 1)
    with npz_array(archive, name, (len(data), *first.shape[1:]), first.dtype) as append:
        for _, piece in pieces(data, f"Writing {name}", frames):
            append(read_field(piece, name))


def _write_channels(archive: zipfile.ZipFile, data: Dataset, name: str, channels: _Channels) -> None:
    with npz_array(archive, name, (len(channels.frames), *channels.shape), complex) as append:
        frames = max(PIECE_BYTES // channels.frame_bytes, 1)
        for start, piece in pieces(data.subset(channels.frames), f"Writing {name}", frames):
            append(channels.read(piece, channels.frames[start : start + frames]))


def _write_ragged(archive: zipfile.ZipFile, name: str, rows: Rows, scratch: Path) -> None:
    """End to end: the nth of the frames owns NAME[NAME_offsets[n]:NAME_offsets[n + 1]]."""
    read, frames = rows
    first, offsets = read(frames[0]), np.zeros(len(frames) + 1, np.int64)
    with tempfile.TemporaryFile(dir=scratch) as waiting:  # an array's header needs its length
        for place, frame in enumerate(frames.tolist()):
            values = np.asarray(read(frame), first.dtype)
            offsets[place + 1] = offsets[place] + len(values)
            waiting.write(values.tobytes())
        waiting.seek(0)
        with npz_member(archive, name, (int(offsets[-1]), *first.shape[1:]), first.dtype) as member:
            shutil.copyfileobj(waiting, member)
    npz_whole(archive, f"{name}_offsets", offsets)
