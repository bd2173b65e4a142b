"""Users' lists of points."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from beamtwin.common.constants import METRES_IN
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.tables.binary import BINARY_SUFFIXES, read_matrix
from beamtwin.common.tables.cells import words
from beamtwin.common.tables.grid import INDEX, Grid, counts_up, read_grid, stack

MAX_POINTS = 10_000_000
_AXES = {
    "x": re.compile("(p|pos|rx)?x|e|east(ing)?"),
    "y": re.compile("(p|pos|rx)?y|n|north(ing)?"),
    "z": re.compile("(p|pos|rx)?z|u|up|h|height|alt(itude)?|elev(ation)?"),
}
_BESIDE_AN_AXIS = re.compile("rx|ue|receiver|user|points?|pos(ition)?|loc(al|ation)?|world|coord(inate)?|in")
_UNIT_IN_TITLE = re.compile(r"(?:\bin |\bunits?\W+|[(\[])([a-z]+)\b(?!.?wave)", re.IGNORECASE)
_NOT_CARTESIAN = re.compile(r"lat|lon|lng|az|elev|range|dist|radius|theta|phi|deg")

log = logging.getLogger(__name__)


def read_points(path: StrPath) -> np.ndarray:
    """(point, 3): x, y and z in metres, from a table whose header is optional, or from an NPY or MAT file."""
    if Path(path).suffix.lower() in BINARY_SUFFIXES:
        return _read_binary(Path(path))
    grid = read_grid(path, width=3)
    if _has_axes_in_rows(grid):
        grid = _transposed(grid)
    columns = _by_name(grid) or _by_place(grid)
    unit_column = grid.table.first(("unit", "units"))
    stated = words(" ".join(set(grid.table.columns[unit_column]))) if unit_column else []
    grid.table.warn_ignored(
        [*columns, INDEX, unit_column if _metres_in(stated, grid) else None], "Only x, y and z are read."
    )
    title_m = _metres_in(stated + _UNIT_IN_TITLE.findall(grid.title.lower()), grid) or 1.0
    units_m = [_metres_in(_name_words(column), grid) for column in columns]
    if None in units_m and set(units_m) - {None, title_m}:
        raise InputError(f"{path}: only some of {', '.join(columns)} state their unit. Give each one, as in x_mm.")
    return stack(grid.table, columns) * [unit_m or title_m for unit_m in units_m]


def _read_binary(path: Path) -> np.ndarray:
    values = read_matrix(path, 3 * MAX_POINTS).values
    if 3 not in values.shape or np.iscomplexobj(values):
        raise InputError(
            f"{path} holds {values.dtype} values of shape {values.shape}. Save one row of x,y,z per point."
        )
    if values.shape == (3, 3):
        log.warning(f"{path} is 3 by 3, and each row is taken as a point. If the columns are, save it transposed.")
    return values if values.shape[1] == 3 else values.T


def _has_axes_in_rows(grid: Grid) -> bool:
    labels = next(iter(grid.table.columns.values()))
    return len(labels) == 3 and all(any(_is_axis(label, axis) for label in labels) for axis in _AXES)


def _transposed(grid: Grid) -> Grid:
    rows = zip(*grid.table.columns.values(), strict=True)
    columns = {label.lower(): cells for label, *cells in rows}
    lines = list(range(1, len(grid.table.columns)))
    return Grid(
        replace(grid.table, name=f"{grid.table.name} (transposed)", columns=columns, lines=lines), True, grid.title
    )


def _by_name(grid: Grid) -> list[str] | None:
    """The columns of x, y and z, or None if the header does not name them."""
    found = {axis: [column for column in grid.table.columns if _is_axis(column, axis)] for axis in _AXES}
    if not found["x"] and any(map(_NOT_CARTESIAN.match, words(" ".join(grid.numeric_columns())))):
        names = ", ".join(grid.table.columns)[:200]
        raise InputError(f"{grid.table.name} has the columns {names}. Give x, y and z in the scene's axes.")
    if not found["y"] and not found["z"] and len(found["x"]) in (0, 3):  # x1, x2 and x3 go by their places
        return None
    for axis, columns in found.items():
        if len(columns) > 1:  # z beside height is z
            columns[:] = [column for column in columns if axis in words(column)] or columns
        if len(columns) != 1:
            raise InputError(
                f"{grid.table.name} has {len(columns) or 'no'} columns for {axis} among "
                f"{', '.join(grid.table.columns)[:200]}. Head one each x, y and z, with any unit as in x_mm or x (ft)."
            )
    return [columns[0] for columns in found.values()]


def _by_place(grid: Grid) -> list[str]:
    table = grid.table
    columns = [column for column in grid.numeric_columns() if column != INDEX]
    if len(columns) == 4 and counts_up(table.columns[columns[0]]):
        del columns[0]
    if len(columns) != 3:
        raise InputError(f"{table.where(0)} has {len(columns)} numbers. Write x,y,z on each line, or name the columns.")
    if words(" ".join(columns)):
        log.warning(f"{table.name}: the columns {', '.join(columns)} are taken as x, y and z.")
    return columns


def _name_words(column: str) -> list[str]:
    """A last "in" is the inch, unlike that of "x in mm"."""
    found = words(column)
    return [*found[:-1], "inch"] if found[-1:] == ["in"] else found


def _is_axis(column: str, axis: str) -> bool:
    rest = [word for word in _name_words(column) if not _BESIDE_AN_AXIS.fullmatch(word) and word not in METRES_IN]
    return len(rest) == 1 and _AXES[axis].fullmatch(rest[0]) is not None


def _metres_in(found: list[str], grid: Grid) -> float | None:
    """The length of the one unit among these words."""
    units = {METRES_IN.get(word) for word in found} - {None}
    if len(units) > 1:
        raise InputError(f"{grid.table.name} names several units. Put each in its column's name alone, as in x_mm.")
    return units.pop() if units else None
