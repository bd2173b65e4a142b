"""A site as seen from above, which its radio mesh, its looks and its traffic are all made from.

A plan's coordinates are metres east and north of the base station, so they stay small at any map coordinates.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from shapely import Geometry, Polygon

from beamtwin.common.errors import InputError
from beamtwin.scenes.world import RadioMesh

if TYPE_CHECKING:
    import pyproj

PARKING_WIDTH_M = 2.4
KERB_HEIGHT_M = 0.12
FLOOR_HEIGHT_M = 3.2
LAMP_HEIGHT_M = 7.5
LAMP_RADIUS_M = 0.08
TALLEST_M = 3.6
"""The height of the tallest vehicle."""


def building_height_m(floors: float) -> float:
    """With a higher ground floor, and a parapet."""
    return floors * FLOOR_HEIGHT_M + 1.4


@dataclass(frozen=True, eq=False)
class Road:
    """A stretch between two junctions or ends. Roads that share an end point are joined there."""

    centre: np.ndarray
    """(point, 2)."""
    forward: int
    """Lanes that run from its first point to its last."""
    backward: int
    lane_width_m: float
    parking: tuple[bool, bool] = (False, False)
    """On the left and on the right."""

    @property
    def half_width_m(self) -> float:
        """Of the lanes alone."""
        return (self.forward + self.backward) * self.lane_width_m / 2

    def kerb_m(self, side: int) -> float:
        """From the centre line to the kerb on the left (side 1) or the right (side -1)."""
        return self.half_width_m + PARKING_WIDTH_M * self.parking[side < 0]


@dataclass(frozen=True, eq=False)
class Route:
    """One way through the site. Routes may share stretches, merge and cross."""

    points: np.ndarray
    """(point, 3)."""
    width_m: float
    weight: float = 1.0
    speed_kmh: tuple[float, float] | None = None
    spread_m: float | None = None
    junctions_m: tuple[tuple[float, float], ...] = ()
    """Distances along it of each stop line and of the junction's far side."""


@dataclass(frozen=True, eq=False)
class Building:
    footprint: Polygon
    height_m: float
    material: str
    base_m: float = 0.0
    """Height of its underside, as of a bridge or a canopy."""
    foot_m: float = 0.0
    """Height of the ground that it stands on. Its other heights count from there."""


@dataclass(frozen=True, eq=False)
class StreetTree:
    place: np.ndarray
    height_m: float
    crown_radius_m: float
    foot_m: float = 0.0
    """Height of the ground that it stands on."""

    @property
    def trunk_radius_m(self) -> float:
        return 0.02 * self.height_m

    @property
    def crown(self) -> np.ndarray:
        """Centre and semi-axes of the ellipsoid of leaves, which fills the upper 60% of the tree."""
        radius = self.crown_radius_m
        return np.array([*self.place, self.foot_m + 0.7 * self.height_m, radius, radius, 0.3 * self.height_m])


@dataclass(frozen=True, eq=False)
class Lamp:
    place: np.ndarray
    arm: np.ndarray
    """(2,): from the pole to the lamp's head."""
    foot_m: float = 0.0
    """Height of the ground that it stands on."""

    @property
    def light(self) -> np.ndarray:
        """Where it shines from, just below its head."""
        return np.array([*(self.place + self.arm), self.foot_m + LAMP_HEIGHT_M - 0.1])


class Bay(NamedTuple):
    """A place to park."""

    east_m: float
    north_m: float
    heading_rad: float
    foot_m: float = 0.0
    """Height of the ground."""


class Misplaced(InputError):
    """A station, user or lane that is where it can't be."""

    place_m: tuple[float, ...] = ()
    """East and north, in world axes."""

    def at(self, place_m: Sequence[float] | np.ndarray) -> "Misplaced":
        self.place_m = float(place_m[0]), float(place_m[1])
        return self


def raise_first(faults: list[Misplaced]) -> None:
    """A copy is raised, since the list is cached and must not collect tracebacks."""
    if faults:
        raise Misplaced(str(faults[0])).at(faults[0].place_m)


@contextmanager
def noting(faults: list[Misplaced]) -> Iterator[None]:
    """Add what is misplaced to a list, and carry on after the block."""
    try:
        yield
    except Misplaced as fault:
        faults.append(fault)


@dataclass(eq=False)
class SitePlan:
    origin: np.ndarray
    """(3,): the point at height 0 below the base station, in world axes."""
    imported: RadioMesh | None = None
    """A user's scene, in world axes."""
    roads: list[Road] = field(default_factory=list)
    carriageway: Geometry = field(default_factory=Polygon)
    """The area between the kerbs."""
    routes: list[Route] = field(default_factory=list)
    walkways: list[np.ndarray] = field(default_factory=list)
    """The middle lines of the pavements, each (point, 2)."""
    bays: list[Bay] = field(default_factory=list)
    buildings: list[Building] = field(default_factory=list)
    trees: list[StreetTree] = field(default_factory=list)
    lamps: list[Lamp] = field(default_factory=list)
    from_degrees: "pyproj.Transformer | None" = None
    """From longitude and latitude to the world's east and north. Only a map that says where it is has one."""
    faults: list[Misplaced] = field(default_factory=list)
    """What is wrong with the base station and the lanes. Only a draft has any."""
