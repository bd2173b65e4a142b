"""Pairing the paths that two tracers found for the same frames."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from beamtwin.sim.paths import Paths

# Wide enough that an error shows as a difference between partners, and not as a missing path.
DELAY_S = 1e-10
STATION_ANGLE_RAD = 0.01
USER_ANGLE_RAD = 0.1


class Differences(NamedTuple):
    """Between our paths and theirs, over those that are `strong`."""

    missed: int
    """How many of theirs we lack."""
    only_ours: np.ndarray
    """Rows of ours."""
    shared: Paths
    """Ours, less every path that they lack, however weak."""
    paired: np.ndarray
    """(pair,): the rows of ours that the next two are of."""
    ratio: np.ndarray
    """Our amplitude over theirs, between vertical antennas."""
    late_s: np.ndarray

    @property
    def gain_db(self) -> np.ndarray:
        return np.abs(20 * np.log10(np.abs(self.ratio)))


def differences(ours: Paths, theirs: Paths) -> Differences:
    mine, yours = pair_paths(ours, theirs)
    loud = strong(theirs)[yours]
    return Differences(
        missed=int(strong(theirs).sum() - loud.sum()),
        only_ours=np.setdiff1d(np.flatnonzero(strong(ours)), mine),
        shared=ours.keep(np.isin(np.arange(len(ours.delay_s)), mine)),
        paired=mine[loud],
        ratio=ours.jones[mine[loud], 0, 0] / theirs.jones[yours[loud], 0, 0],
        late_s=ours.delay_s[mine[loud]] - theirs.delay_s[yours[loud]],
    )


def pair_paths(one: Paths, other: Paths) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `one` and of `other` that are the same path: the same interactions, delay and directions."""
    pairs = [np.empty((2, 0), int)]
    kinds = [paths.interactions @ 5 ** np.arange(paths.interactions.shape[1]) for paths in (one, other)]
    for frame in range(len(one)):
        mine, theirs = (np.arange(*paths.offsets[frame : frame + 2]) for paths in (one, other))
        gaps = [
            np.abs(one.delay_s[mine, None] - other.delay_s[theirs]) / DELAY_S,
            _distance(one.station_direction[mine], other.station_direction[theirs]) / STATION_ANGLE_RAD,
            _distance(one.user_direction[mine], other.user_direction[theirs]) / USER_ANGLE_RAD,
        ]
        near = (np.max(gaps, axis=0) < 1) & (kinds[0][mine, None] == kinds[1][theirs])
        rows, columns = linear_sum_assignment(np.where(near, np.sum(gaps, axis=0), 1e3))
        found = near[rows, columns]
        pairs.append(np.stack([mine[rows[found]], theirs[columns[found]]]))
    first, second = np.concatenate(pairs, axis=1)
    return first, second


def strong(paths: Paths, within_db: float = 40.0) -> np.ndarray:
    """bool (path,): whether a path, between vertical antennas, is that near to its frame's strongest."""
    amplitude, strongest = np.abs(paths.jones[:, 0, 0]), np.zeros(len(paths))
    np.maximum.at(strongest, paths.frame, amplitude)
    return amplitude >= strongest[paths.frame] * 10 ** (-within_db / 20)


def _distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.linalg.norm(one[:, None] - other, axis=-1)
