"""Copying any dataset, measured ones above all, into beamtwin's own store."""

import re
from pathlib import Path

import numpy as np

from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.executor import Executor
from beamtwin.common.files import StrPath
from beamtwin.common.images import inspect_image
from beamtwin.sim.data.beam_layout import LAYOUT_DETAIL
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.deepsense.source import DeepSenseSource
from beamtwin.sim.data.links import count_station_beams
from beamtwin.sim.data.masks import MaskRuns
from beamtwin.sim.data.opening import open_data
from beamtwin.sim.data.passes import whole_passes
from beamtwin.sim.data.ranging import ranging_fields, scan_file, sensors_of
from beamtwin.sim.data.schema import COLUMNS
from beamtwin.sim.data.shard import Picture, Ragged, Shard
from beamtwin.sim.data.source import About
from beamtwin.sim.data.summary import content_hash
from beamtwin.sim.data.supplied import SUPPLIED_FIELDS
from beamtwin.sim.data.writing import write_dataset

SHARD_FRAMES = 256
_ABSOLUTE_FOLDER = re.compile(r"""(?<![^\s'"(])(?:[A-Za-z]:)?[\\/](?:[^\\/,]*[\\/])+""")


@checked
def import_data(data: Dataset | StrPath, output: StrPath, *, overwrite: bool = False) -> Dataset:
    """Store measured data, or a dataset made from arrays, as a beamtwin dataset."""
    given, data, folder = data, open_data(data), Path(output)
    about = data.source.about
    if data.is_joined:
        raise InputError(f"{data.quoted} is several datasets. Import each on its own, and open them together.")
    if about.seed is not None:
        raise InputError(f"{data.quoted} is a beamtwin dataset already. Use it as it is, or copy its folder.")
    if not len(data):
        raise InputError(f"{data.quoted} has no frames to import.")
    has_radio = (data.beam >= 0) | np.isfinite(data.power[:, 0])
    about = About(
        about.name,
        about.origin,
        len(data),
        data.num_beams,
        notes=tuple(_without_paths(note, data) for note in about.notes),
        details={key: value for key, value in about.details.items() if key != LAYOUT_DETAIL}
        | data.beam_layout.as_details(),
        station_beams=count_station_beams(data.station_id, has_radio, data.num_beams),
        own_fields={name: field for name, field in SUPPLIED_FIELDS.items() if data.has_column(name)}
        | ranging_fields(*sensors_of(data)),
    )
    job = {"imported": data.name, "content_hash": content_hash(data), "pictures": data.source.pictures_hash()}
    shards = ((rows.stop - rows.start, data.subset(rows)) for rows in whole_passes(data.pass_id, SHARD_FRAMES))
    write_dataset(folder, about, job, _read_shard, shards, Executor(workers=1), overwrite, [given, data])
    return open_data(folder)


def _without_paths(note: str, data: Dataset) -> str:
    """A dataset is shared, so it does not say where its files lay. An index's own cells may hold paths too."""
    if isinstance(data.source, DeepSenseSource) and (root := data.source.download.root).name:
        note = note.replace(str(root), root.name)
    return _ABSOLUTE_FOLDER.sub("", note)


def _read_shard(data: Dataset) -> Shard:
    frames = range(len(data))
    columns = {name: data.column(name) for name in (*COLUMNS, *filter(data.has_column, SUPPLIED_FIELDS))}
    records, files = {"objects": Ragged.of([data.objects(frame) for frame in frames])}, {}
    for sensor in sensors_of(data):
        scan, objects, position, recorded = ranging_fields(sensor)
        columns |= {position: data.column(position), recorded: data.column(recorded)}
        records[objects] = Ragged.of([data.records(objects, frame) for frame in frames])
        files[scan] = [scan_file(data, sensor, frame) if columns[recorded][frame] else None for frame in frames]
    return Shard(columns, pictures=[_picture(data, frame) for frame in frames], records=records, files=files)


def _picture(data: Dataset, frame: int) -> Picture:
    row = data.rows[frame]
    image, mask, suffix = data.source.image_bytes(row), data.source.instance_mask(row), ".jpg"
    if image is not None:
        suffix, _ = inspect_image(image, f"The image of {data.describe_frame(frame)}")
    return Picture(image, suffix, None if mask is None else MaskRuns.encode(mask))
