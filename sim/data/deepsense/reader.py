"""From a DeepSense download to a dataset."""

import logging
from pathlib import Path

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.scenes.settings.stations import MAX_STATIONS
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.deepsense.annotations import read_annotations
from beamtwin.sim.data.deepsense.download import fold
from beamtwin.sim.data.deepsense.index import (
    LINK_COLUMNS,
    NAMING_FIELDS,
    Index,
    hash_id,
    open_with_index,
    parse_id,
    scenario_number,
    stem,
)
from beamtwin.sim.data.deepsense.labels import check_direction, heed_blockage, reconcile
from beamtwin.sim.data.deepsense.layout_file import read_layout
from beamtwin.sim.data.deepsense.passes import arrange, read_times
from beamtwin.sim.data.deepsense.scans import SCAN_FILES, MeasuredScans
from beamtwin.sim.data.deepsense.sensors import Sensors
from beamtwin.sim.data.deepsense.source import DeepSenseSource
from beamtwin.sim.data.deepsense.windows import unroll
from beamtwin.sim.data.links import MAX_LINK_ID, count_station_beams
from beamtwin.sim.data.ranging import ranging_fields
from beamtwin.sim.data.source import About
from beamtwin.sim.data.supplied import BLOCKAGE_UNKNOWN, COPIED, HORIZONS, PART, SUPPLIED_FIELDS

logger = logging.getLogger(__name__)


def read_deepsense(path: StrPath) -> Dataset:
    """Open a DeepSense 6G folder, zip or index CSV.

    Whatever is missing, damaged or inconsistent is logged, and kept in `dataset.source.about.notes`.
    """
    notes: list[str] = []
    download, index = open_with_index(path, notes)
    if index.is_windowed:
        index = unroll(index, download, notes)
    names = _frame_names(index)
    sensors = Sensors(download, index, notes)
    power, has_power = sensors.powers()
    coordinates = sensors.coordinates()
    position, station = sensors.positions(coordinates)
    box_lines, box_recorded = sensors.boxes()
    blockage = sensors.blockage()
    images, masks = (sensors.locate(kind, index.cells(kind)) for kind in ("image", "mask"))

    distinct = _distinct_rows(index, names, notes)
    rows, pass_id, time = arrange(index, distinct, names, read_times(index, notes), position, notes)
    annotations = read_annotations([box_lines[row] for row in rows], pass_id, time, position[rows], notes)
    beam = reconcile(index.whole_numbers("label")[rows], power[rows], has_power[rows], notes)
    check_direction(beam, annotations.box, notes)
    outage = index.whole_numbers("outage")[rows] == 1

    index_path = Path(index.tables[0].name)
    number = scenario_number(reversed(index_path.parts[-4:]))
    name = Path(path).absolute().stem if number is None else f"scenario{number}"
    columns = {
        "frame_id": _frame_ids(index, names, number, coordinates)[rows],
        "frame_name": np.array(names, object)[rows],
        "pass_id": pass_id,
        "time": time,
        "power": power[rows],
        "beam": np.where(outage, -1, beam),
        "outage": outage,
        "box": annotations.box,
        "box_recorded": box_recorded[rows],
        "position": position[rows],
    }
    station_beams: tuple[int, ...] = ()
    if _has_links(index):
        columns |= {name: _link_column(index, name)[rows] for name in LINK_COLUMNS}
        station_beams = count_station_beams(columns["station_id"], has_power[rows] | (beam >= 0), power.shape[1])
    if np.isfinite(blockage).any():
        columns["line_of_sight"] = blockage[rows] == 0
        columns["beam"] = heed_blockage(columns["beam"], blockage[rows], index.is_simulated, notes)
    supplied = _supplied_columns(index, names, rows, blockage)
    if np.isfinite(blockage).any() and not index.is_simulated:
        supplied |= _copied_column(columns, notes)
    columns |= supplied
    scans = []
    for sensor in SCAN_FILES:
        if any(paths := sensors.locate(sensor, index.cells(sensor))):
            scans.append(MeasuredScans(sensor, download, [paths[row] for row in rows], columns))
    details = {"station_lat_lon": station.tolist()} if np.isfinite(station).all() else {}
    details |= read_layout(download, index.folder, power.shape[1]).as_details()
    if ignored := index.ignored_columns():
        notes.append(f"These columns of the index are not read: {', '.join(ignored)}.")
    about = About(
        name,
        "simulated" if index.is_simulated else "measured",
        len(rows),
        power.shape[1],
        notes=tuple(notes),
        details=details,
        station_beams=station_beams,
        own_fields={name: SUPPLIED_FIELDS[name] for name in supplied} | ranging_fields(*(one.sensor for one in scans)),
    )
    for note in notes:
        logger.warning("%s: %s", name, note)
    images, masks = [images[row] for row in rows], [masks[row] for row in rows]
    inputs = download.input_paths(index.folder)
    numbers = np.array(index.cells("index"), object)[rows].tolist()
    return Dataset(
        DeepSenseSource(about, columns, download, index.folder, inputs, images, masks, annotations, scans, numbers)
    )


def _supplied_columns(index: Index, names: list[str], rows: np.ndarray, blockage: np.ndarray) -> dict[str, np.ndarray]:
    """Those of `SUPPLIED_FIELDS` that the index gives, at its `rows`."""
    columns = {}
    if (parts := index.supplied_parts()) is not None:
        latest: dict[str, int] = {}  # a frame that is listed in two parts is not learnt from
        for name, part in zip(names, parts.tolist(), strict=True):
            latest[fold(name)] = max(part, latest.get(fold(name), -1))
        columns[PART] = np.array([latest[fold(names[row])] for row in rows])
    if index.has(HORIZONS):
        columns[HORIZONS] = np.array(index.cells(HORIZONS), np.int64)[rows]
    if np.isfinite(blockage).any() and np.isnan(blockage[rows]).any():
        columns[BLOCKAGE_UNKNOWN] = np.isnan(blockage[rows])
    return columns


def _copied_column(columns: dict[str, np.ndarray], notes: list[str]) -> dict[str, np.ndarray]:
    """A blockage scenario's passes are cut around its blockages. Where two cuts overlap, both hold those frames."""
    _, first, same, counts = np.unique(
        columns["power"], axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    is_copy = (counts[same] == 2) & (columns["pass_id"] != columns["pass_id"][first[same]])
    if not is_copy.any():
        return {}
    notes.append(
        f"{is_copy.sum()} frames repeat the powers of a frame in another pass. A split leaves the copies of its test "
        "frames out of training and validation."
    )
    return {COPIED: np.where(np.isin(same, same[is_copy]), columns["frame_id"][first[same]], np.uint64(0))}


def _has_links(index: Index) -> bool:
    return all(map(index.has, ("frame_id", *LINK_COLUMNS)))


def _link_column(index: Index, name: str) -> np.ndarray:
    values = index.whole_numbers(name)
    limit = {"station_id": MAX_STATIONS, "user_id": MAX_LINK_ID + 1}.get(name, np.inf)
    for row in np.flatnonzero(~((values >= 0) & (values < limit)))[:1]:
        raise InputError(f"{index.where(row)}: {name} is empty or out of range. Export the data again.")
    return values.astype(np.int64)


def _frame_names(index: Index) -> list[str]:
    if index.has(HORIZONS):
        return index.cells("frame_name")
    naming = ("power", "frame_id") if _has_links(index) else NAMING_FIELDS  # links share their images
    names = [stem(next(filter(None, cells), "")) for cells in zip(*map(index.cells, naming), strict=True)]
    if "" in names:
        raise InputError(f"{index.where(names.index(''))} names no power, GPS or image file. Delete the row.")
    return names


def _distinct_rows(index: Index, names: list[str], notes: list[str]) -> np.ndarray:
    """A frame that is listed twice could be trained on and tested on."""
    first: dict[str, int] = {}
    repeats = [row for row, name in enumerate(names) if first.setdefault(fold(name), row) != row]
    if repeats:
        notes.append(
            f"{len(repeats)} rows repeat an earlier frame and are left out, such as {index.where(repeats[0])}."
        )
    return np.array(list(first.values()))


def _frame_ids(index: Index, names: list[str], number: int | None, coordinates: np.ndarray) -> np.ndarray:
    """From the scenario's number and the frame's name; where no name gives the number, from its GPS fix instead."""
    given = [parse_id(cell) if cell else None for cell in index.cells("frame_id")]
    if None not in given:
        return np.array(given, np.uint64)
    if number is None:
        owners = [
            f"{north:.8f} {east:.8f} {stem(image)}"
            for (north, east), image in zip(coordinates, index.cells("image"), strict=True)
        ]
    else:
        owners = [f"scenario{number}"] * len(names)
    return np.array([hash_id(fold(f"{owner}/{name}")) for owner, name in zip(owners, names, strict=True)], np.uint64)
