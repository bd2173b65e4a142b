"""Finding a download's index CSVs, and reading their columns under one set of names."""

import hashlib
import math
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.tables import Table, load_table
from beamtwin.sim.data.deepsense.download import Download, Folder, fold, open_download
from beamtwin.sim.data.deepsense.steps import ANY_BLOCKAGE, window_steps
from beamtwin.sim.data.deepsense.unsupported import header_words, refuse_unsupported
from beamtwin.sim.data.supplied import HORIZONS, PART, PARTS

MAX_INDEX_BYTES = 512 * 2**20
MAX_FRAMES = 2_000_000

BEAMS_IN_NAME = {f"unit1_beam_{count}": count for count in (256, 128, 64, 32, 16, 8)}
"""Label columns whose name gives the size of the codebook, as the vision papers' scripts write them."""

LINK_COLUMNS = ("pass_id", "station_id", "user_id", "moment")
"""What beamtwin's export of many links adds. Its `seq_index` then numbers each link's part of each pass."""

FIELDS = {
    "power": ("unit1_pwr_60ghz", "unit1_pwr_1", "unit1_pwr", "unit1_pwr1"),
    "gps": ("unit2_loc", "unit2_loc_1", "unit2_gps", "unit2_gps1"),
    "image": ("unit1_rgb", "unit1_rgb_1", "unit1_rgb1"),
    "calibrated_gps": ("unit2_loc_cal", "unit2_loc_cal_1"),
    "station": ("unit1_loc", "unit1_loc_1", "unit1_gps", "unit1_gps1"),
    "box": ("unit1_bbox", "unit1_bbox_1"),
    "mask": ("unit1_mask", "unit1_mask_1"),
    "lidar": ("unit1_lidar", "unit1_lidar_1", "unit1_lidar1"),
    "radar": ("unit1_radar", "unit1_radar_1", "unit1_radar1"),
    "blockage": ("unit1_blockage",),
    "label": ("unit1_beam_index", "unit1_beam", "beam_index_1", "beam_index", "best_beam", *BEAMS_IN_NAME),
    "pass": ("seq_index",),
    "index": ("index",),
    "time": ("time_stamp[utc]", "time_stamp_[utc]", "time_stamp", "timestamp"),
    "frame_id": ("frame_id",),
    "outage": ("outage",),
    "origin": ("origin",),
    "box_recorded": ("box_recorded",),
    **{name: (name,) for name in (*LINK_COLUMNS, "frame_name", PART, HORIZONS)},
}
"""What a column holds, and its names in DeepSense's releases. `frame_id` and the rest are beamtwin's own."""

NAMING_FIELDS = ("power", "gps", "image")
"""A frame is named after the first of these files that its row gives."""

_PART = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")
_SCENARIO = re.compile(r"scenario[ _-]?(\d+)")
_WHOLE_INDEX = re.compile(r"scenario[ _-]?\d+(_dev)?\.csv")
_FUTURE_FOLDER = re.compile(r"future[ _-]?(\d+)")
_CLOCK = re.compile(r"(\d{1,2})([-:])(\d{1,2})\2(\d{1,2})(?:([-.,])(\d+))?")
_ROW_COUNTER = re.compile(r"index|abs_index|abs_idx|unnamed:_\d+")


@dataclass(frozen=True)
class Index:
    """The rows of one or more CSVs."""

    folder: str
    """Where their paths start from."""
    tables: list[Table]
    horizon: int | None = None
    """If one future-N folder of a task download was opened: its N."""

    def __len__(self) -> int:
        return sum(map(len, self.tables))

    def has(self, field: str) -> bool:
        return any(table.first(FIELDS[field]) for table in self.tables)

    @property
    def is_windowed(self) -> bool:
        return any(window_steps(table.columns) for table in self.tables)

    @property
    def is_labelled(self) -> bool:
        if steps := window_steps(self.tables[0].columns):
            return bool(steps.future) or ANY_BLOCKAGE in self.tables[0].columns
        return self.has("power") or self.has("label")

    def table_parts(self) -> list[int]:
        """The place in `PARTS` that each table's name gives, or -1."""
        words = [split_part(table.name) for table in self.tables]
        return [PARTS.index(word) if word else -1 for word in words]

    def supplied_parts(self) -> np.ndarray | None:
        """(row,): each frame's place in `PARTS`, or -1. None unless the rows are divided into parts."""
        if self.has(PART):
            parts = self.whole_numbers(PART)
        else:
            parts = np.repeat(self.table_parts(), list(map(len, self.tables)))
        return parts if len(np.unique(parts[parts >= 0])) > 1 else None

    @property
    def is_simulated(self) -> bool:
        return "simulated" in map(fold, set(self.cells("origin")))

    def ignored_columns(self) -> list[str]:
        """Those that hold something other than the row's number, and are not read."""
        ignored = []
        for table in self.tables:
            used = {table.first(names) for names in FIELDS.values()}
            ignored += [name for name, cells in table.columns.items() if name not in used and any(cells)]
        return [name for name in dict.fromkeys(ignored) if not _ROW_COUNTER.fullmatch(name)]

    def cells(self, field: str) -> list[str]:
        """One of `FIELDS`; empty where a table lacks it."""
        return [
            cell
            for table in self.tables
            for cell in table.columns.get(table.first(FIELDS[field]) or "", [""] * len(table))
        ]

    def whole_numbers(self, field: str) -> np.ndarray:
        """As floats, with NaN where absent."""
        parts = []
        for table in self.tables:
            column = table.first(FIELDS[field])
            values = np.full(len(table), np.nan) if column is None else table.numbers(column)
            for row in np.flatnonzero((np.abs(values) > 2**53) | (np.abs(values) > np.floor(np.abs(values))))[:1]:
                raise InputError(f"{table.where(row)}: {column} is {values[row]:g}. Write a whole number.")
            parts.append(values)
        return np.concatenate(parts)

    def where(self, row: int) -> str:
        for table in self.tables:
            if row < len(table):
                break
            row -= len(table)
        return table.where(row)


def open_with_index(path: StrPath, notes: list[str]) -> tuple[Download, Index]:
    download, place = open_download(path)
    if isinstance(download, Folder) and folder_horizon(download.root.name) and download.find("", "unit1") is None:
        # A task's future-N folder holds only CSVs. Their files lie beside it.
        download, place = Folder(download.root.parent), posixpath.join(download.root.name, place).rstrip("/")
    index = _find_index(download, place, notes)
    horizon = folder_horizon(posixpath.basename(place))
    if index.is_windowed and horizon and place != index.folder:
        # The other horizons' windows show where the passes and parts end, so that it opens as the whole task does.
        index = replace(_find_index(download, index.folder, notes), horizon=horizon)
    return download, index


def _find_index(download: Download, place: str, notes: list[str]) -> Index:
    """The index at `place`, or the nearest one below it."""
    folder, name = posixpath.split(place)
    if place and not download.entries(folder).get(name):
        index = _load(download, [place])
        return _load(download, _with_other_parts(download, place)) if index.is_windowed else index
    for level in download.levels(place):
        candidates = [[path for path in paths if _may_be_index(download, path)] for paths in level.values()]
        found = _join_horizons([_index_among(download, paths) for paths in candidates if paths])
        labelled = [index for index in found if index.is_labelled]
        if len(labelled or found) > 1:
            places = ", ".join(download.show(index.folder) for index in found)
            raise InputError(f"{download.show(place)} holds several sets of data: {places}. Give the path of one.")
        if found:
            chosen = (labelled or found)[0]
            notes += [
                f"An unlabelled part of {len(index)} {'windows' if index.is_windowed else 'frames'} is left out; "
                f"open it as {download.show(index.folder)}."
                for index in found
                if index is not chosen
            ]
            return chosen
    raise InputError(
        f"{download.show(place)} is neither a beamtwin dataset nor a DeepSense download: it has no index CSV. "
        "Give the folder or zip that holds scenarioN.csv."
    )


def split_part(path: str) -> str | None:
    """Whether a file's name says "train", "val" or "test"; the last word counts."""
    return next(reversed(_PART.findall(fold(posixpath.basename(path)))), None)


def folder_horizon(name: str) -> int | None:
    """The N of a task's folder called future-N."""
    match = _FUTURE_FOLDER.fullmatch(fold(name))
    return int(match[1]) if match else None


def scenario_number(names: Iterable[str]) -> int | None:
    """The number in the first name that has one, like scenario5_dev.csv."""
    return next((int(match[1]) for name in names if (match := _SCENARIO.search(fold(name)))), None)


def stem(path: str) -> str:
    name = path.replace("\\", "/").rpartition("/")[2]
    return name.rpartition(".")[0] or name


def parse_time(cell: str) -> float:
    """Seconds since midnight, or NaN: from ['HH-MM-SS-milliseconds'], HH:MM:SS-microseconds or HH:MM:SS.fraction."""
    match = _CLOCK.fullmatch(cell.strip("[]'\" ").rpartition(" ")[2])
    if match is None:
        return math.nan
    hours, colon, minutes, seconds, mark, rest = match.groups()
    # After a dash comes a count, which is not always padded with zeros.
    fraction = int(rest) / (1e6 if colon == ":" else 1e3) if mark == "-" else float(f"0.{rest or 0}")
    return 3600 * int(hours) + 60 * int(minutes) + int(seconds) + fraction


def hash_id(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def format_id(frame_id: int) -> str:
    """A frame's id as text that no spreadsheet takes for a number and rounds."""
    return f"id{frame_id:016x}"


def parse_id(cell: str) -> int | None:
    return int(cell[2:], 16) if re.fullmatch(r"id[0-9a-f]{16}", cell, re.IGNORECASE) else None


def _may_be_index(download: Download, path: str) -> bool:
    """A user's other CSVs are passed over, but never an index that is damaged."""
    if scenario_number([posixpath.basename(path)]) is not None:
        return True
    start = download.read(path, MAX_INDEX_BYTES)[:10_000].replace(b"\0", b"")  # UTF-16 has a zero for each letter
    return re.search(rb"unit[12][ _]|future_beam", start, re.IGNORECASE) is not None


def _index_among(download: Download, paths: list[str]) -> Index:
    """The whole scenario's CSV; else its train, val and test parts; else the only one."""
    whole = [path for path in paths if _WHOLE_INDEX.fullmatch(fold(posixpath.basename(path)))]
    parts = [path for path in paths if split_part(path)]
    if not whole and len(parts) == len(set(map(split_part, parts))) > 1:
        return _load(download, parts)
    if len(whole or paths) > 1:
        raise InputError(f"There are several indexes: {', '.join(map(download.show, paths))}. Give the path of one.")
    return _load(download, whole or paths)


def _with_other_parts(download: Download, path: str) -> list[str]:
    """A CSV of windows, and those beside it whose names differ only in saying train, val or test."""
    folder, name = posixpath.split(path)
    alike = [other for other in download.entries(folder) if _PART.sub("", fold(other)) == _PART.sub("", fold(name))]
    return [posixpath.join(folder, other) for other in sorted(alike)]


def _join_horizons(found: list[Index]) -> list[Index]:
    """The future-N folders of one task as one index."""
    tables: dict[str, list[Table]] = {}
    for index in found:
        tables.setdefault(index.folder, []).extend(index.tables)
    return [Index(folder, own) for folder, own in tables.items()]


def _load(download: Download, paths: list[str]) -> Index:
    naming_columns = tuple(name for field in NAMING_FIELDS for name in FIELDS[field])
    tables = []
    for path in paths:
        text = download.read_text(path, MAX_INDEX_BYTES)
        steps = window_steps(header_words(text))
        refuse_unsupported(text, download.show(path), naming_columns, is_windowed=steps is not None)
        required = tuple(names[0] for names in steps.past.values()) if steps else naming_columns
        tables.append(load_table(download.show(path), [required], text=text))
        if steps and not len(tables[-1]):
            raise InputError(f"{tables[-1].name} has no rows. Download it again, or delete it.")
    folder = posixpath.dirname(paths[0])
    if steps and folder_horizon(posixpath.basename(folder)) and download.find(folder, "unit1") is None:
        folder = posixpath.dirname(folder)
    index = Index(folder, tables)
    if not 0 < len(index) <= MAX_FRAMES:
        raise InputError(f"{tables[0].name} has {len(index):,} rows; an index has from 1 to {MAX_FRAMES:,}.")
    return index
