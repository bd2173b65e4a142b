"""A sweep's rows, and which of its points serve best."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from beamtwin.analysis.intervals import Interval, interval
from beamtwin.analysis.results import Row
from beamtwin.analysis.sweeps.grid import DESIGN, ROWS, name_stations
from beamtwin.analysis.sweeps.link_scores import SEARCHES, as_frames

STATIONS = "station"
"""The column that lists a row's stations."""


@dataclass(frozen=True)
class Summary:
    """The rows of one group of stations. Points are known by their number in `rows`."""

    rows: list[Row]
    totals: list[dict[str, np.ndarray]]
    """Each point's scores by pass."""
    drives: list[Hashable]
    """Equal for points whose frames are the same."""
    details: dict[str, Any]
    stations: tuple[int, ...]
    """Empty if the scenario has only one."""
    is_constant: bool
    """Whether the keys that vary are all of other stations."""

    @property
    def name(self) -> str:
        """Such as "Stations 0 and 2"."""
        return name_stations(self.stations).capitalize() if self.stations else ""

    @property
    def axes(self) -> list[str]:
        """Those with more than one value, the design's first."""
        varied = [name for name in self.details["axes"] if len({row[name] for row in self.rows}) > 1]
        return sorted(varied, key=lambda name: (*DESIGN, name).index(name)) or list(self.details["axes"])[:1]

    @property
    def design_axes(self) -> list[str]:
        """Those of `DESIGN` that the rows have: a sweep of linear arrays does not count rows of elements."""
        return [name for name in DESIGN if name in self.rows[0]]

    @property
    def settings(self) -> list[str]:
        """The columns that tell points apart."""
        others = [name for name in self.details["axes"] if name not in DESIGN]
        return [*([STATIONS] if self.stations else []), *self.design_axes, "beams", *others]

    @property
    def conditions(self) -> list[str]:
        """The axes that are held while the best of the others is chosen."""
        others = [name for name in self.axes if name not in DESIGN]
        return others if others != self.axes else []

    @property
    def models(self) -> list[str]:
        return self.details["models"]

    @property
    def methods(self) -> list[str]:
        return [*self.models, *SEARCHES]

    @property
    def has_blocked_frames(self) -> bool:
        return any(row["nlos_percent"] > 0 for row in self.rows)

    def groups(self, held: Sequence[str], among: Sequence[int] | None = None) -> list[list[int]]:
        """The points, grouped by their values on the axes `held`."""
        groups: dict[tuple[Any, ...], list[int]] = {}
        for point in range(len(self.rows)) if among is None else among:
            groups.setdefault(tuple(self.rows[point][name] for name in held), []).append(point)
        return list(groups.values())

    @cached_property
    def main(self) -> list[int]:
        """The points that the words and plots are about: those under the most favourable conditions."""
        return max(
            self.groups(self.conditions),
            key=lambda group: max(self.rate(point, method) for point in group for method in self.methods),
        )

    def rate(self, point: int, method: str) -> float:
        return self.rows[point][f"{method}_net_rate"]

    def best(self, method: str, among: Sequence[int] | None = None) -> int:
        return max(among or self.main, key=lambda point: self.rate(point, method))

    def best_settings(self) -> dict[str, Row]:
        return {way: {name: self.rows[self.best(way)][name] for name in self.settings} for way in self.methods}

    @cached_property
    def winner(self) -> str:
        return max(self.methods, key=lambda method: self.rate(self.best(method), method))

    def lead(self, point: int, method: str, other_point: int, other_method: str) -> Interval | None:
        """How much one net rate exceeds another, paired on the same frames; None if their frames differ."""
        if self.drives[point] != self.drives[other_point]:
            return None
        first, second = self.totals[point][f"{method}_net_rate"], self.totals[other_point][f"{other_method}_net_rate"]
        return interval(*as_frames(np.array([first[0] - second[0], first[1]])))

    def label(self, point: int, axes: Sequence[str]) -> str:
        row = self.rows[point]
        words = {"antennas": "{} antennas", "oversampling": "oversampling {}"}
        if ROWS in row:
            words |= {"antennas": "{} antennas a row", ROWS: "{} row" if row[ROWS] == 1 else "{} rows"}
        return ", ".join(words[name].format(row[name]) if name in words else f"{name} = {row[name]}" for name in axes)

    def design(self, point: int) -> str:
        axes = [*self.design_axes, *(name for name in self.axes if name not in (*DESIGN, *self.conditions))]
        return f"{self.label(point, axes)} ({self.rows[point]['beams']} beams)"


def station_elements(row: Row) -> int:
    return row["antennas"] * row.get(ROWS, 1)


def ideal_gain_db(row: Row) -> float:
    """Of the arrays at both ends, over one element at each."""
    return 10 * math.log10(station_elements(row) * row.get("user_elements", 1))


def model_columns(row: Row, model: str) -> Row:
    """The row, with one model's scores also under the names that `compare` gives them."""
    return row | {name.removeprefix(f"{model}_"): value for name, value in row.items() if name.startswith(f"{model}_")}


def how(method: str) -> str:
    return f"{method} search" if method in SEARCHES else method
