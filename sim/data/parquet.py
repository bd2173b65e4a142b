"""A shard as Parquet tables: one row for each frame, and one for each path."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beamtwin.common.errors import InputError
from beamtwin.common.files import atomic
from beamtwin.sim.data.masks import MaskRuns
from beamtwin.sim.data.schema import Field
from beamtwin.sim.data.shard import Picture, Ragged, Shard
from beamtwin.sim.paths import Paths

_XYZ = ("x", "y", "z")


def write_frames(
    file: Path,
    shard: Shard,
    fields: Mapping[str, Field],
    first_frame: int,
    file_names: Mapping[str, Sequence[str | None]],
) -> None:
    """file_names: each row's, for "image" and for each field that is a file."""
    table = {"frame": _to_arrow(first_frame + np.arange(len(shard)))}
    table |= {name: _to_arrow(np.asarray(values, fields[name].dtype)) for name, values in shard.columns.items()}
    table |= {name: _to_lists(name, records) for name, records in shard.records.items()}
    table |= {name: _to_texts(names) for name, names in file_names.items()}
    if shard.pictures:
        table |= _mask_columns(shard.pictures)
    _write(file, table)


def _mask_columns(pictures: Sequence[Picture]) -> dict[str, pa.Array]:
    no_mask = MaskRuns((), np.empty(0, np.uint32), np.empty(0, np.uint16))
    masks = [picture.mask or no_mask for picture in pictures]
    rows = {
        "mask_shape": [np.array(mask.shape, np.int32) for mask in masks],
        "mask_starts": [mask.starts for mask in masks],
        "mask_ids": [mask.ids for mask in masks],
    }
    return {name: _to_lists(name, Ragged.of(values)) for name, values in rows.items()}


def read_columns(file: Path, names: Sequence[str] | None) -> pa.Table:
    with _reading(file), pq.ParquetFile(file, page_checksum_verification=True) as table:
        return table.read(names, use_threads=False)


def read_column(file: Path, name: str, field: Field) -> np.ndarray:
    """Values with several numbers come back flat: (frame, number)."""
    return _as_type(_to_numpy(read_columns(file, [name]).column(name).combine_chunks()), np.dtype(field.dtype))


def write_arrays(file: Path, arrays: Mapping[str, np.ndarray]) -> None:
    _write(file, {name: _to_arrow(values) for name, values in arrays.items()})


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    table = read_columns(file, None)
    return {name: _to_numpy(table[name].combine_chunks()) for name in table.column_names}


def read_records(file: Path, name: str, field: Field) -> Ragged | None:
    """A ragged field; None if the table does not have it."""
    table = read_columns(file, [name])
    if not table.num_columns:
        return None
    lists, dtype = table[name].combine_chunks(), np.dtype(field.dtype)
    offsets, values = _to_numpy(lists.offsets), lists.values
    if dtype.names is None:
        return Ragged(offsets, _as_type(_to_numpy(values), dtype).reshape(len(values), *field.shape))
    records = np.empty(len(values), dtype)
    for part, part_values in zip(dtype.names, values.flatten(), strict=True):
        records[part] = _to_numpy(part_values)
    return Ragged(offsets, records)


def mask_at(table: pa.Table, row: int) -> np.ndarray | None:
    shape, starts, ids = (_to_numpy(table[f"mask_{part}"][row].values) for part in ("shape", "starts", "ids"))
    return MaskRuns(tuple(shape), starts, ids).decode() if len(shape) else None


def _path_layout(depth: int) -> dict[str, tuple[tuple[int, ...], list[str]]]:
    """Each field's shape and its flat columns. Lists would take several times longer to write and read."""
    steps = range(1, depth + 1)
    return {
        "delay_s": ((), ["delay_s"]),
        "station_direction": ((3,), [f"station_{axis}" for axis in _XYZ]),
        "user_direction": ((3,), [f"user_{axis}" for axis in _XYZ]),
        "jones": ((2, 2), [f"jones_{u}{s}_{part}" for u in "tp" for s in "tp" for part in ("re", "im")]),
        "radii_m": ((2,), ["radius1_m", "radius2_m"]),
        "radius_angle_rad": ((), ["radius_angle_rad"]),
        "doppler_hz": ((), ["doppler_hz"]),
        "interactions": ((depth,), [f"interaction{step}" for step in steps]),
        "bodies": ((depth,), [f"body{step}" for step in steps]),
        "points_m": ((depth, 3), [f"point{step}_{axis}_m" for step in steps for axis in _XYZ]),
    }


def write_paths(file: Path, paths: Paths, first_frame: int) -> None:
    table = {"frame": first_frame + paths.frame}
    for field, (_, names) in _path_layout(paths.interactions.shape[1]).items():
        values = np.ascontiguousarray(getattr(paths, field))
        flat = values.view(values.real.dtype).reshape(len(values), len(names))
        table |= dict(zip(names, flat.T, strict=True))
    write_arrays(file, table)


def read_paths(file: Path, first_frame: int, num_frames: int) -> Paths:
    columns, fields = read_arrays(file), {}
    count = len(columns["frame"])
    for field, (shape, names) in _path_layout(sum(name.startswith("body") for name in columns)).items():
        flat = np.column_stack([columns[name] for name in names]) if names else np.empty((count, 0), np.int8)
        fields[field] = (flat.view(np.complex64) if field == "jones" else flat).reshape(count, *shape)
    return Paths(np.searchsorted(columns["frame"], first_frame + np.arange(num_frames + 1)), **fields)


def _to_lists(name: str, records: Ragged) -> pa.Array:
    if records.offsets[-1] > np.iinfo(np.int32).max:
        raise InputError(f"A few passes have {records.offsets[-1]:,} values of {name!r}. Record fewer in each frame.")
    return pa.ListArray.from_arrays(_to_arrow(records.offsets.astype(np.int32)), _to_arrow(records.values))


def _to_arrow(values: np.ndarray) -> pa.Array:
    if names := values.dtype.names:
        return pa.StructArray.from_arrays([_to_arrow(values[name]) for name in names], names)
    if values.dtype.kind == "c":  # Parquet has no complex type
        return _to_arrow(np.stack([values.real, values.imag], axis=-1))
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(_to_arrow(values.ravel()), int(np.prod(values.shape[1:])))
    # `pa.array` would import pandas, which takes longer than writing a shard.
    if values.dtype.kind in "OU":
        return _to_texts(values.tolist())
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))  # Arrow takes the bytes as they are
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(data)])


def _to_texts(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    present = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (offsets, b"".join(encoded), present)))


def _as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.ascontiguousarray(values).view(dtype) if dtype.kind == "c" else values


def _to_numpy(values: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(values.type):  # `flatten` would import all of Arrow's functions
        size = values.type.list_size
        return _to_numpy(values.values.slice(values.offset * size, len(values) * size)).reshape(len(values), size)
    if pa.types.is_boolean(values.type):  # and so would a cast
        bits = np.unpackbits(np.frombuffer(values.buffers()[1] or b"", np.uint8), bitorder="little")
        return bits[values.offset : values.offset + len(values)].view(bool)
    if pa.types.is_string(values.type):
        return np.array(values.to_pylist(), object)
    return np.from_dlpack(values)  # `to_numpy` would import pandas, which takes longer than most reads


def _write(file: Path, table: dict[str, pa.Array]) -> None:
    # Only texts can be missing. A column that says that it has no gaps is written faster.
    schema = pa.schema(pa.field(name, values.type, pa.types.is_string(values.type)) for name, values in table.items())
    with atomic(file) as draft:
        pq.write_table(
            pa.table(table, schema),
            draft,
            compression="zstd",
            use_dictionary=False,
            write_statistics=[next(iter(table))],
            write_page_checksum=True,
            write_batch_size=2**16,
        )


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is damaged ({error}). Copy the dataset again, or make it anew.") from error
