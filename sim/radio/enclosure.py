"""Whether the BS is shut inside the site. It is asked when no path is found, to tell a mistake from an outage."""

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.jit import precise
from beamtwin.sim.radio.algebra import point_at
from beamtwin.sim.radio.geometry import MAX_RANGE_M
from beamtwin.sim.radio.occlusion import Segment, segment_blocker
from beamtwin.sim.radio.records import BS, NONE, Scene


def shut_in(station_m: np.ndarray) -> InputError:
    """The error of either engine."""
    return InputError(
        f"The base station at {tuple(station_m.tolist())} m is shut inside a wall or building, so no path reaches it. "
        "Move it into the open."
    )


def directions_all_round(count: int = 1000) -> np.ndarray:
    """(count, 3): unit vectors, spread evenly over the sphere as a Fibonacci lattice."""
    index = np.arange(count) + 0.5
    z, azimuth = 1 - 2 * index / count, np.pi * (1 + 5**0.5) * index
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(azimuth), np.sqrt(1 - z**2) * np.sin(azimuth), z])


def is_bs_enclosed(scene: Scene) -> bool:
    """Whether the site closes in the BS on every side."""
    return _all_blocked(scene, 2 * MAX_RANGE_M * directions_all_round())


@precise.entry
def _all_blocked(scene: Scene, targets: np.ndarray) -> bool:
    for index in range(len(targets)):
        target = point_at(targets, index)
        if segment_blocker(scene, Segment(BS, target, BS, target)) == NONE:
            return False
    return True
