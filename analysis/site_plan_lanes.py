"""The lanes on a site's plan, numbered so that each can be followed."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes

from beamtwin.analysis.report import COLOURS
from beamtwin.scenes.streets import lines

LANE = COLOURS[1]
APART_M = 1.0
"""A lane is on its own where no other comes nearer."""
# These are shares of the plan's side.
MARGIN, TAG_ROOM, ARROW, END_ROOM = 0.08, 0.06, 0.04, 0.17
TAGS_FROM_STATION = 0.3


@dataclass
class _RoadEnd:
    """Where lanes come onto the plan or leave it."""

    place_m: np.ndarray
    numbers: dict[str, list[int]] = field(default_factory=lambda: {"in": [], "out": []})


def number_lanes(
    axes: Axes, lanes: list[np.ndarray], low_m: np.ndarray, high_m: np.ndarray, taken_m: np.ndarray
) -> bool:
    """Tag each lane on a stretch of its own. A map's lanes are whole routes, and some have none: then the numbers
    stand at the ends of the roads instead, and True is returned.

    lanes: each (point, 2). low_m, high_m: the plan's corners. taken_m: (place, 2), the stations, to keep clear of.
    """
    side_m = float((high_m - low_m).max())
    inner = shapely.box(*(low_m + MARGIN * side_m), *(high_m - MARGIN * side_m))
    along_m = {}
    for number, lane in enumerate(lanes):
        steps_m = np.arange(0, lines.length(lane), side_m / 200)
        if (inside := shapely.contains_xy(inner, *lines.at(lane, steps_m).T)).any():
            along_m[number] = steps_m[inside]
    names_m = taken_m + side_m * np.array([0.05, 0.02])  # a station's name stands to its upper right
    tags = _places_for_tags(lanes, along_m, np.vstack([taken_m, names_m]), side_m)
    if tags is None:
        _list_at_road_ends(axes, lanes, along_m, side_m)
        return True
    arrow = {"arrowstyle": "-|>", "color": LANE, "shrinkB": 0}
    circle = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": LANE}
    style: dict[str, Any] = {"fontsize": 8, "ha": "center", "va": "center", "arrowprops": arrow, "bbox": circle}
    for number, at_m in tags.items():
        place_m, heading = lines.at(lanes[number], at_m), lines.direction(lanes[number], at_m)
        axes.annotate(str(number), tuple(place_m + ARROW * side_m * heading), tuple(place_m), **style)
    return False


def _places_for_tags(
    lanes: list[np.ndarray], along_m: dict[int, np.ndarray], taken_m: np.ndarray, side_m: float
) -> dict[int, float] | None:
    """How far along each lane its tag stands: clear of the stations and the other tags. None if one can't."""
    tags, ways = {}, shapely.linestrings(np.vstack(lanes), indices=np.repeat(range(len(lanes)), list(map(len, lanes))))
    for number, steps_m in along_m.items():
        places_m = lines.at(lanes[number], steps_m)
        is_shared = shapely.dwithin(shapely.points(places_m)[:, None], np.delete(ways, number), APART_M).any(axis=1)
        from_taken_m = np.linalg.norm(places_m[:, None] - taken_m, axis=2)
        free = np.flatnonzero(~is_shared & (from_taken_m.min(axis=1) > TAG_ROOM * side_m))
        if not len(free):
            return None
        best = free[np.abs(from_taken_m[free, 0] - TAGS_FROM_STATION * side_m).argmin()]
        tags[number], taken_m = float(steps_m[best]), np.vstack([taken_m, places_m[best]])
    return tags


def _list_at_road_ends(axes: Axes, lanes: list[np.ndarray], along_m: dict[int, np.ndarray], side_m: float) -> None:
    ends: list[_RoadEnd] = []
    for number, steps_m in along_m.items():
        for way, place_m in zip(("in", "out"), lines.at(lanes[number], steps_m[[0, -1]]), strict=True):
            end = next((end for end in ends if np.linalg.norm(end.place_m - place_m) < END_ROOM * side_m), None)
            if end is None:
                ends.append(end := _RoadEnd(place_m))
            end.numbers[way].append(number)
    box = {"boxstyle": "round,pad=0.25", "facecolor": "white", "edgecolor": LANE, "alpha": 0.9}
    for end in ends:
        said = [f"{way}: {_as_ranges(numbers)}" for way, numbers in end.numbers.items() if numbers]
        text = "\n".join(textwrap.fill(line, 16, break_on_hyphens=False) for line in said)
        axes.annotate(text, tuple(end.place_m), fontsize=7.5, ha="center", va="center", ma="left", bbox=box)


def _as_ranges(numbers: list[int]) -> str:
    """[0, 1, 2, 5] gives "0-2, 5"."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
