"""A task download's windows, turned into an index with one row for each frame.

The files are numbered in time, which gives the frames' order. Windows that share a frame are of one pass.
"""

import posixpath
import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.tables import Table
from beamtwin.sim.data.deepsense.download import Download, fold
from beamtwin.sim.data.deepsense.index import FIELDS, Index, folder_horizon, stem
from beamtwin.sim.data.deepsense.steps import ANY_BLOCKAGE, BLOCKAGE, POWER, Steps, window_steps
from beamtwin.sim.data.supplied import HORIZONS, MAX_HORIZON, PART

LABEL_FOLDER = "unit1/label_data"
_DIGITS = re.compile(r"(\d{1,18})")
_SAME_IN_WINDOW = (*FIELDS["pass"], "unit1_loc")


@dataclass
class _Frame:
    table: int
    line: int
    """Where it is first named."""
    cells: dict[str, str] = field(default_factory=dict)
    part: int = -1
    horizons: int = 0


@dataclass(frozen=True)
class _Window:
    table: int
    row: int
    past: list[int]
    future: list[int]
    """The numbers of its frames."""


@dataclass(frozen=True)
class _Numbering:
    """How the files of one column are named: a counter, between texts."""

    column: str
    sample: str
    place: int
    """Which piece of `_DIGITS.split` of a file's stem is the counter."""

    def number(self, cell: str) -> int | None:
        pieces = _DIGITS.split(stem(cell))
        return int(pieces[self.place]) if len(pieces) > self.place else None

    def name(self, number: int) -> str:
        pieces = _DIGITS.split(stem(self.sample))
        return "".join([*pieces[: self.place], str(number), *pieces[self.place + 1 :]])


def unroll(index: Index, download: Download, notes: list[str]) -> Index:
    """The frames of a windowed index, with their passes, their parts of the split and the windows that they end."""
    layouts = [_layout(table) for table in index.tables]
    numbering = _numbering(index.tables[0], layouts[0])
    windows = _windows(index.tables, layouts, numbering)
    frames: dict[int, _Frame] = {}
    for window in windows:
        _add_cells(frames, window, index.tables[window.table], layouts[window.table], numbering)
    in_windows = set(frames)
    if all(later == earlier + 1 for window in windows for earlier, later in pairwise(window.past)):
        _add_unnamed_files(frames, download, index.folder, numbering)
    for number, frame in frames.items():
        frame.cells["frame_name"] = stem(frame.cells.get(numbering.column, "")) or numbering.name(number)
    _add_label_files(frames, download, index.folder)
    _check_futures_known(frames, windows, index.tables)
    _number_passes(frames, windows, in_windows)
    _mark_parts(frames, windows, index, notes)
    return Index(index.folder, _as_tables(frames, index.tables))


def _layout(table: Table) -> Steps:
    steps = window_steps(table.columns)
    if steps is None:
        raise InputError(f"{table.name} has one frame to a row, unlike the windows beside it. Give the path of one.")
    if ANY_BLOCKAGE in table.columns and not steps.future:
        ahead = folder_horizon(Path(table.name).parent.name) or 1
        steps = Steps(steps.past, {BLOCKAGE: [ANY_BLOCKAGE] if ahead == 1 else [""] * min(ahead, MAX_HORIZON + 1)})
    if steps.num_future > MAX_HORIZON:
        raise InputError(f"{table.name} looks over {MAX_HORIZON} frames ahead, which is the limit. Drop some columns.")
    return steps


def _numbering(table: Table, steps: Steps) -> _Numbering:
    """From the first window: the leftmost number that rises at each step, in the power files' names if it has any."""
    for column in sorted(steps.past, key=lambda name: name != POWER):
        cells = [table.columns[name][0] for name in steps.past[column]]
        if any(cell.startswith("[") or not re.search(r"\.[a-zA-Z]\w*$", cell) for cell in cells):
            continue
        pieces = [_DIGITS.split(stem(cell)) for cell in cells]
        for place in range(1, min(map(len, pieces)), 2):
            if all(int(earlier[place]) < int(later[place]) for earlier, later in pairwise(pieces)):
                return _Numbering(column, cells[0], place)
    raise InputError(
        f"{table.where(0)} is a window of several time steps, but its cells don't name files that are numbered in "
        "time. Tables of values are not supported. Use DeepSense's own task download."
    )


def _windows(tables: list[Table], layouts: list[Steps], numbering: _Numbering) -> list[_Window]:
    """A future frame that is given only by its label is the one that follows in other windows, or the next number."""
    named: list[_Window] = []
    for number, (table, steps) in enumerate(zip(tables, layouts, strict=True)):
        if numbering.column not in steps.past:
            raise InputError(f"{table.name} has other columns than {tables[0].name}. Give the path of one.")
        for row in range(len(table)):
            past = [numbering.number(table.columns[name][row]) for name in steps.past[numbering.column]]
            cells = [table.columns[name][row] for name in steps.future.get(numbering.column, ())]
            future = [numbering.number(cell) for cell in cells if _names_file(cell)]
            numbers = [one for one in past + future if one is not None]
            if None in past + future or any(earlier >= later for earlier, later in pairwise(numbers)):
                raise InputError(f"{table.where(row)}: the files' numbers don't rise along the window. Delete the row.")
            named.append(_Window(number, row, numbers[: len(past)], numbers[len(past) :]))
    follows = {earlier: later for window in named for earlier, later in pairwise(window.past + window.future)}
    for window in named:
        steps = layouts[window.table]
        while not steps.future.get(numbering.column) and len(window.future) < steps.num_future:
            last = (window.future or window.past)[-1]
            window.future.append(follows.get(last, last + 1))
    return named


def _names_file(cell: str) -> bool:
    """Users' scripts pad a window at the end of its pass with nothing, or with -99."""
    return cell not in ("", "-99")


def _add_cells(frames: dict[int, _Frame], window: _Window, table: Table, steps: Steps, numbering: _Numbering) -> None:
    shared = {name: table.columns[name][window.row] for name in _SAME_IN_WINDOW if name in table.columns}
    for numbers, columns in ((window.past, steps.past), (window.future, steps.future)):
        for step, number in enumerate(numbers):
            if number not in frames:
                frames[number] = _Frame(window.table, table.lines[window.row], dict(shared))
            cells = frames[number].cells
            for name, by_step in columns.items():
                cell = table.columns[by_step[step]][window.row] if step < len(by_step) and by_step[step] else ""
                if not _names_file(cell):
                    continue
                earlier = cells.setdefault(name, cell)
                if earlier != cell and name in (numbering.column, BLOCKAGE) and fold(stem(earlier)) != fold(stem(cell)):
                    raise InputError(
                        f"{table.where(window.row)} has {cell!r} for frame {number}, but another row has {earlier!r}. "
                        "Use the windows of one scenario, as they were downloaded."
                    )


def _add_unnamed_files(frames: dict[int, _Frame], download: Download, folder: str, numbering: _Numbering) -> None:
    """A blockage task names no file of a future frame, nor of most blocked ones, but its folder holds them."""
    written = posixpath.dirname(numbering.sample.replace("\\", "/"))
    place = download.find(folder, written)
    if place is None or not any(BLOCKAGE in frame.cells for frame in frames.values()):
        return
    before_counter = _DIGITS.split(stem(numbering.sample))[: numbering.place]
    first = next(iter(frames.values()))
    for name in download.entries(place):
        number = numbering.number(name)
        if number is not None and _DIGITS.split(stem(name))[: numbering.place] == before_counter:
            frame = frames.setdefault(number, _Frame(first.table, first.line))
            frame.cells.setdefault(numbering.column, f"{written}/{name}")


def _add_label_files(frames: dict[int, _Frame], download: Download, folder: str) -> None:
    """For the frames whose blockage no window gives."""
    if download.find(folder, LABEL_FOLDER) is None:
        return
    for number, frame in frames.items():
        path = f"./{LABEL_FOLDER}/label_{number}.txt"
        if BLOCKAGE not in frame.cells and download.find(folder, path):
            frame.cells[BLOCKAGE] = path


def _check_futures_known(frames: dict[int, _Frame], windows: list[_Window], tables: list[Table]) -> None:
    for window in windows:
        table = tables[window.table]
        if ANY_BLOCKAGE in table.columns and not all(BLOCKAGE in frames[number].cells for number in window.future):
            raise InputError(
                f"{table.where(window.row)} does not say which of its future frames are blocked, and {LABEL_FOLDER} "
                "lacks their files. Use the whole task download."
            )


def _number_passes(frames: dict[int, _Frame], windows: list[_Window], in_windows: set[int]) -> None:
    """Unless the index gives them. A frame in no window joins the pass of the frame just before it."""
    (column,) = FIELDS["pass"]
    if all(frame.cells.get(column) for frame in frames.values()):
        return
    continued = {number for window in windows for number in window.past[1:] + window.future}
    count = 0
    for number in sorted(frames):
        continues = number in continued if number in in_windows else number - 1 in frames
        count += not continues
        frames[number].cells[column] = str(count)


def _mark_parts(frames: dict[int, _Frame], windows: list[_Window], index: Index, notes: list[str]) -> None:
    """A frame that windows of two parts share goes to the later one, so that no test frame is ever learnt from."""
    parts = index.table_parts()
    for window in windows:
        for number in window.past + window.future:
            frames[number].part = max(frames[number].part, parts[window.table])
    dropped = np.zeros(len(windows), bool)
    for place, window in enumerate(windows):
        dropped[place] = any(frames[number].part != parts[window.table] for number in window.past + window.future)
        if window.future and not dropped[place] and index.horizon in (None, len(window.future)):
            frames[window.past[-1]].horizons |= 1 << len(window.future)
    if dropped.any():
        first = windows[int(dropped.argmax())]
        notes.append(
            f"{dropped.sum()} training or validation windows share frames with a later part of the split and are left "
            f"out, such as {index.tables[first.table].where(first.row)}."
        )
    for frame in frames.values():
        frame.cells |= {PART: str(frame.part), HORIZONS: str(frame.horizons)}


def _as_tables(frames: dict[int, _Frame], tables: list[Table]) -> list[Table]:
    """Each frame under the CSV and the line that first named it, for messages."""
    names = list(dict.fromkeys(name for frame in frames.values() for name in frame.cells))
    unrolled = []
    for number, table in enumerate(tables):
        own = [frame for frame in frames.values() if frame.table == number]
        columns = {name: [frame.cells.get(name, "") for frame in own] for name in names}
        unrolled.append(Table(table.name, columns, [frame.line for frame in own]))
    return unrolled
