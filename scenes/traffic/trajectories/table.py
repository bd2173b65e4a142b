"""Tracks from a table that has a row for each body at each time."""

import logging
import re
from dataclasses import dataclass, replace

import numpy as np

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.tables import Table
from beamtwin.scenes.bodies.designs import SIDE_RANGE_M, PartialSize
from beamtwin.scenes.settings.traffic import TrafficSettings
from beamtwin.scenes.streets.map_axes import DEGREES
from beamtwin.scenes.streets.plan import SitePlan
from beamtwin.scenes.traffic.trajectories import headings, placing
from beamtwin.scenes.traffic.trajectories.columns import RADIANS_IN, Column, find_columns
from beamtwin.scenes.traffic.trajectories.gaps import STANDING_MPS, split_at_gaps
from beamtwin.scenes.traffic.trajectories.kinds import Kind, kind_in_table, kind_set_by_user
from beamtwin.scenes.traffic.trajectories.layouts import Layout
from beamtwin.scenes.traffic.trajectories.times import SECONDS_IN, read_times
from beamtwin.scenes.traffic.trajectories.track import Track
from beamtwin.scenes.world import CLASSES

MAX_SPEED_MPS = 150.0
MAX_CLIMB_M = 10.0
"""Beyond this, a body must go further along the ground than it rises."""
RENAME = "Rename the column, or name it in traffic.file_columns, as in { time_ms = 'stamp', id = 'plate' }."
TIME_UNITS = "Set traffic.file_time_unit to 's', 'ms', 'us' or 'ns', or to the seconds per frame, such as 0.04."
_CARLA_TYPE = re.compile(r"(vehicle|walker)\.(?!bus\.|emergency\.)[\w-]+\.[\w-]+")
"""Such as vehicle.audi.tt, unlike nuScenes' vehicle.bus.rigid."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Cells:
    """A table's cells by what their columns mean."""

    table: Table
    columns: dict[str, Column]

    def words(self, meaning: str) -> list[str]:
        return self.table.columns[self.columns[meaning].name] if meaning in self.columns else [""] * len(self.table)

    def numbers(self, meaning: str) -> np.ndarray:
        """In metres or radians where the column names its unit. NaN where there is no value."""
        if meaning not in self.columns:
            return np.full(len(self.table), np.nan)
        column = self.columns[meaning]
        values = self.table.numbers(column.name)
        self.require(meaning, ~(np.abs(values) > 1e12))
        return values * (column.unit or 1.0)

    def require(self, meaning: str, is_usable: np.ndarray) -> None:
        for row in np.flatnonzero(~is_usable).tolist():
            name = self.columns[meaning].name
            raise InputError(f"{self.table.where(row)} has no usable {name}. Fill it in, or delete the row.")


def read_table(layout: Layout, traffic: TrafficSettings, plan: SitePlan) -> list[Track]:
    table = layout.table
    cells = _Cells(table, _columns_to_read(table, traffic, plan))
    time_s = _times(cells, layout, traffic)
    bodies = _rows_of_each_body(cells, time_s)
    places = _places(cells, traffic)
    projection = layout.projection if placing.is_on_earth(traffic, plan) else None
    if "longitude" in cells.columns or placing.look_like_degrees(places, _top_speed(places, time_s, bodies)):
        projection = placing.Projection(DEGREES)
    placement = placing.make_placement(traffic, plan, projection)
    position_m = np.column_stack([placement.to_plan(places), _heights(cells, time_s, bodies)])
    for row in np.flatnonzero(~np.isfinite(position_m).all(axis=1)).tolist():
        raise InputError(f"{table.where(row)} is not a place on the Earth. Check its columns and traffic.file_crs.")
    if traffic.file_z is None:
        _check_z_is_up(table, position_m, bodies)

    angles = cells.numbers("yaw" if "yaw" in cells.columns else "heading") * (-1 if traffic.file_y == "south" else 1)
    size_m = np.column_stack([cells.numbers(side) for side in ("length", "width", "height")])
    kinds, type_names = _kinds(cells, traffic), cells.words("kind")
    tracks = []
    for name, all_rows in bodies.items():
        rows = _without_repeats(table, name, all_rows, time_s, position_m)
        kind = kinds[next((type_names[row] for row in rows if type_names[row]), "")]
        size = _size(table, rows, size_m[rows]) if kind.body else (None, None, None)
        whole = Track(name, kind, time_s[rows], position_m[rows], angles[rows], size, layout.at_front)
        tracks += split_at_gaps(whole, traffic.file_max_gap_s)
    _check_time_unit(tracks, cells, traffic)
    if len(tracks) > len(bodies) and traffic.file_max_gap_s is None:
        log.warning(
            "%s: bodies are absent where their rows break off (%d in all). To join them, set traffic.file_max_gap_s.",
            table.name,
            len(tracks) - len(bodies),
        )
    tracks = _with_yaws(tracks, cells, angles)
    return headings.turned_to_true_north(tracks) if placement.transformers else tracks


def _columns_to_read(table: Table, traffic: TrafficSettings, plan: SitePlan) -> dict[str, Column]:
    """One way of giving each of time, place and heading. The other columns are named as ignored."""
    found = find_columns(table)
    has_degrees = "longitude" in found and "latitude" in found
    prefers_degrees = placing.is_on_earth(traffic, plan) and not traffic.file_crs
    use_degrees = has_degrees and (prefers_degrees or "x" not in found)
    needed = ["time" if "time" in found or "frame" not in found else "frame"]
    needed += ["longitude", "latitude"] if use_degrees else ["x", "y"]
    for meaning in needed:
        if meaning not in found:
            raise InputError(
                f"{table.name} has no column named {meaning!r}, or none that is filled in. It needs time, id, and x "
                f"and y or longitude and latitude; it has {', '.join(table.columns)[:300]}. {RENAME}"
            )
    optional = ["id", "recording", "z", "kind", "length", "width", "height", "yaw" if "yaw" in found else "heading"]
    columns = {meaning: found[meaning] for meaning in needed + optional if meaning in found}
    row_numbers = ["index", "unnamed:_0", "__index_level_0__", found["frame"].name if "frame" in found else None]
    table.warn_ignored(
        [*row_numbers, *(column.name for column in columns.values())], "traffic.file_columns can give one a meaning."
    )
    return columns


def _times(cells: _Cells, layout: Layout, traffic: TrafficSettings) -> np.ndarray:
    """(row,): seconds. The recordings of one file are played one after another."""
    meaning = "time" if "time" in cells.columns else "frame"
    column, chosen = cells.columns[meaning], traffic.file_time_unit
    unit_s = SECONDS_IN[chosen] if isinstance(chosen, str) else chosen
    unit_s = unit_s or ((column.unit or 1.0) if meaning == "time" else layout.frame_s)
    if unit_s is None:
        raise InputError(f"{cells.table.name} counts time by {column.name!r}, whose length is unknown. {TIME_UNITS}")
    time_s = read_times(cells.table, column.name, unit_s)
    cells.require(meaning, np.isfinite(time_s))
    recordings = list(_rows_by_word(cells.words("recording")).values())
    if len(recordings) > 1:
        start_s = 0.0
        for rows in recordings:
            time_s[rows] += start_s - time_s[rows].min()
            start_s = time_s[rows].max() + 1
    return time_s


def _rows_by_word(words: list[str]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, word in enumerate(words):
        rows.setdefault(word, []).append(row)
    return rows


def _rows_of_each_body(cells: _Cells, time_s: np.ndarray) -> dict[str, np.ndarray]:
    """By name, and in order of time. A table without ids is of one body."""
    names, recordings = cells.words("id"), cells.words("recording")
    if "id" not in cells.columns:
        if len(set(time_s.tolist())) < len(time_s):
            raise InputError(f"{cells.table.name} has several rows for one time, but no column of ids. {RENAME}")
        names = ["vehicle"] * len(names)
    if "" in names:
        raise InputError(f"{cells.table.where(names.index(''))} has no id. Say which vehicle it describes.")
    if len(set(recordings)) > 1:
        names = [f"{recording}/{name}" for recording, name in zip(recordings, names, strict=True)]
    return {
        name: np.array(rows)[np.argsort(time_s[rows], kind="stable")]
        for name, rows in sorted(_rows_by_word(names).items())
    }


def _places(cells: _Cells, traffic: TrafficSettings) -> np.ndarray:
    """(row, 2): east and north, in the file's coordinates."""
    meanings = ("x", "y") if "x" in cells.columns else ("longitude", "latitude")
    places = np.column_stack([cells.numbers(meaning) for meaning in meanings])
    for meaning, values in zip(meanings, places.T, strict=True):
        cells.require(meaning, ~np.isnan(values))
    if traffic.file_y is None and "x" in cells.columns and any(map(_CARLA_TYPE.fullmatch, set(cells.words("kind")))):
        raise InputError(
            f"{cells.table.name} comes from CARLA, whose y axis points south. Set traffic.file_y = 'south', or "
            "'north' if it has been turned over already."
        )
    return places * (1, -1) if traffic.file_y == "south" else places


def _heights(cells: _Cells, time_s: np.ndarray, bodies: dict[str, np.ndarray]) -> np.ndarray:
    """(row,): z. An empty cell takes it from the body's other rows, or is 0."""
    z_m = cells.numbers("z")
    for rows in bodies.values():
        empty = np.isnan(z_m[rows])
        known, missing = rows[~empty], rows[empty]
        z_m[missing] = np.interp(time_s[missing], time_s[known], z_m[known]) if len(known) else 0
    return z_m


def _check_z_is_up(table: Table, position_m: np.ndarray, bodies: dict[str, np.ndarray]) -> None:
    """Game engines such as Unity have y upwards, so that their vehicles would climb."""
    _, north_m, up_m = np.max([np.ptp(position_m[rows], axis=0) for rows in bodies.values()], axis=0)
    east_m = np.ptp(position_m[:, 0])
    if up_m > max(MAX_CLIMB_M, north_m, east_m / 2):
        raise InputError(
            f"{table.name}: a body moves {up_m:.4g} m in z, more than any road climbs. If y is upwards, set "
            "traffic.file_columns = { y = 'z', z = 'y' }; if z is not needed, set traffic.file_z = 'ignore'."
        )


def _top_speed(places: np.ndarray, time_s: np.ndarray, bodies: dict[str, np.ndarray]) -> float:
    """Of any body from one row to its next, in the file's units a second."""
    start = np.concatenate([rows[:-1] for rows in bodies.values()])
    end = np.concatenate([rows[1:] for rows in bodies.values()])
    speeds = np.hypot(*(places[end] - places[start]).T) / np.maximum(time_s[end] - time_s[start], 1e-3)
    return float(speeds.max(initial=0))


def _kinds(cells: _Cells, traffic: TrafficSettings) -> dict[str, Kind]:
    """The kind for each name in the column of kinds."""
    names, kinds = cells.words("kind"), {}
    for name in dict.fromkeys(names):
        kind = kind_set_by_user(name, traffic) or kind_in_table(name)
        if kind is None:
            known = [kind for kind in CLASSES if kind != "drone"]
            raise InputError(
                f"{cells.table.where(names.index(name))}: {name!r} is not a kind of body. {suggest(name, known)} "
                f"Or say what it is, as in traffic.file_kinds = {{ {name!r} = 'van' }}."
            )
        kinds[name] = kind
    return kinds


def _without_repeats(
    table: Table, name: str, rows: np.ndarray, time_s: np.ndarray, position_m: np.ndarray
) -> np.ndarray:
    """A body's rows, one for each time. A jump that no vehicle could make is an error."""
    moved_m, waited_s = np.linalg.norm(np.diff(position_m[rows], axis=0), axis=1), np.diff(time_s[rows])
    for jump in np.flatnonzero(moved_m > MAX_SPEED_MPS * waited_s):
        raise InputError(
            f"{table.where(rows[jump + 1])}: {name} moves {moved_m[jump]:.4g} m in {waited_s[jump]:.4g} s. Give "
            "metres and seconds, or end a column's name in its unit, and give each vehicle an id of its own."
        )
    return rows[np.append(True, waited_s > 0)]


def _size(table: Table, rows: np.ndarray, size_m: np.ndarray) -> PartialSize:
    """The median of each side over a body's rows. Data sets write 0 or -1 for a side that they did not measure."""
    shortest_m, longest_m = SIDE_RANGE_M
    length, width, height = (float(np.median(side[side > 0])) if np.any(side > 0) else None for side in size_m.T)
    if not all(side is None or shortest_m <= side <= longest_m for side in (length, width, height)):
        raise InputError(
            f"{table.where(rows[0])}: length, width and height must each be {shortest_m:g} to {longest_m:g} m, or "
            "empty. If they are in another unit, end the columns' names in it, as in length_cm."
        )
    return length, width, height


def _check_time_unit(tracks: list[Track], cells: _Cells, traffic: TrafficSettings) -> None:
    """Read as seconds, milliseconds make the fastest car slower than a snail."""
    fastest = max(tracks, key=Track.top_speed_mps)
    has_unit = traffic.file_time_unit is not None or "time" not in cells.columns or cells.columns["time"].unit
    if 0 < fastest.top_speed_mps() < STANDING_MPS and not has_unit:
        raise InputError(
            f"{cells.table.name}: with times in seconds, nothing moves faster than {fastest.name}, at "
            f"{fastest.top_speed_mps():.2g} m/s over {np.ptp(fastest.time_s):.4g} s. Are they milliseconds? "
            + TIME_UNITS
        )


def _with_yaws(tracks: list[Track], cells: _Cells, angles: np.ndarray) -> list[Track]:
    """A yaw with a unit is anticlockwise from east. How any other angle is counted, the bodies' travel must show."""
    column = cells.columns.get("yaw") or cells.columns.get("heading")
    if column is None or np.isnan(angles).all():
        return tracks
    if column.unit and "yaw" in cells.columns:
        if not headings.face_their_travel(tracks):
            log.warning(
                "%s: by %r, anticlockwise from east, bodies do not face the way they go. If it is counted "
                "otherwise, call it heading.",
                cells.table.name,
                column.name,
            )
        return tracks
    units_rad = [1.0] if column.unit else [1.0, RADIANS_IN["deg"]]
    if np.nanmax(np.abs(angles)) > 2 * np.pi:
        units_rad.reverse()
    fitted = headings.with_fitted_headings(tracks, units_rad)
    if fitted is not None:
        return fitted
    log.warning(
        "%s: column %r is ignored, as the bodies' travel does not show how it is counted. If it is anticlockwise "
        "from east, call it yaw_deg or yaw_rad.",
        cells.table.name,
        column.name,
    )
    return [replace(track, yaw_rad=np.full(len(track.time_s), np.nan)) for track in tracks]
