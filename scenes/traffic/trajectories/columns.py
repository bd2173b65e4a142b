"""What the columns of a trajectory table mean, by their names. A name may end in a unit, as in x_ft or "Time (ms)"."""

import math
import re
from dataclasses import dataclass, replace

from beamtwin.common.constants import METRES_IN
from beamtwin.common.tables import Table
from beamtwin.common.tables.cells import is_number, words
from beamtwin.scenes.traffic.trajectories.times import SECONDS_IN

RADIANS_IN = {"rad": 1.0, "radians": 1.0, "deg": math.pi / 180, "degrees": math.pi / 180}
_IN_DEGREES = {"deg": 1.0, "degrees": 1.0}


def _axis(axis: str, others: str) -> str:
    """Names such as x, pos_x and xCenter."""
    parts = ("pos", "position", "loc", "location", "center", "centre", "coord", "world")
    return " ".join([axis, *(part + axis for part in parts), *(axis + part for part in parts), others])


_NAMES: dict[str, tuple[str, dict[str, float]]] = {
    "time": ("time t timestamp simtime simulationtime elapsed elapsedtime datetime seconds", SECONDS_IN),
    "frame": ("frame frameid framenumber timestep step tick", {}),
    "id": (
        "id vehicleid vehicle trackid track agentid actorid objectid vehid carid userid ueid ue user agent name",
        {},
    ),
    "recording": ("recording recordingid caseid scenarioid sceneid", {}),
    "x": (_axis("x", "east easting"), METRES_IN),
    "y": (_axis("y", "north northing"), METRES_IN),
    "z": (_axis("z", "up"), METRES_IN),
    "longitude": ("longitude lon lng long gpslon gpslongitude", _IN_DEGREES),
    "latitude": ("latitude lat gpslat gpslatitude", _IN_DEGREES),
    "yaw": ("yaw psi rotationyaw", RADIANS_IN),
    "heading": ("heading angle bearing course orientation theta", RADIANS_IN),
    "kind": ("kind type class agenttype objecttype vehicletype vehicleclass vclass vtype typeid category label", {}),
    "length": ("length vehiclelength", METRES_IN),
    "width": ("width vehiclewidth", METRES_IN),
    "height": ("height vehicleheight", METRES_IN),
}
"""For each meaning: its names, the most preferred first and without separators, and the units that may follow."""


@dataclass(frozen=True)
class Column:
    name: str
    """As the table has it."""
    unit: float | None
    """In seconds, metres or radians, if the name states one."""


def with_units_in_names(table: Table) -> Table:
    """If the first row holds only units, such as "s, -, m, m", it becomes part of the header."""
    units = {name: "".join(words(cells[0])) for name, cells in table.columns.items()}
    lengths_and_times = sum(unit in METRES_IN or unit in SECONDS_IN for unit in units.values())
    if len(table) < 2 or lengths_and_times < 2 or any(is_number(cells[0]) for cells in table.columns.values()):
        return table
    columns = {f"{name}_{units[name]}".rstrip("_"): cells[1:] for name, cells in table.columns.items()}
    return replace(table, columns=columns, lines=table.lines[1:])


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.replace("\N{DEGREE SIGN}", "deg"))


def names_a_place(name: str) -> bool:
    """Whether a column of this name holds x or the longitude."""
    alone = Table("", {name: ["0"]}, [1])
    return bool(columns_meaning(alone, "x") or columns_meaning(alone, "longitude"))


def columns_meaning(table: Table, meaning: str) -> list[Column]:
    """The table's columns that have one of a meaning's names and hold something, the most preferred first."""
    names, units = _NAMES[meaning]
    plain_names = {_plain(name): name for name, cells in table.columns.items() if any(cells)}
    endings: list[tuple[str, float | None]] = [*units.items(), ("", None)]
    return [
        Column(plain_names[name + ending], unit)
        for name in names.split()
        for ending, unit in endings
        if name + ending in plain_names
    ]


def find_columns(table: Table) -> dict[str, Column]:
    """The best column for each meaning that has one."""
    found = {meaning: columns[0] for meaning in _NAMES if (columns := columns_meaning(table, meaning))}
    # Of "id" and "track_id", one may only number the rows. So may a "name" that stands alone.
    ids = [column for column in columns_meaning(table, "id") if len(set(table.columns[column.name])) < len(table)]
    if ids:
        found["id"] = ids[0]
    elif "id" in found and found["id"].name == "name":
        del found["id"]
    return found
