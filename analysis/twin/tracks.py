"""Driving directions, speeds and lanes, from where the UEs were. No power or label is read here.

A track is one UE's frames in one pass. Points are (frame, 2), in metres east and north, and in order of track and time.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beamtwin.scenes.streets import lines
from beamtwin.sim.data.passes import pass_slices

MIN_TRAVEL_M = 3.0
"""A track that moves less says nothing about its direction."""
SAME_LANE_M = 2.0
CORNER_SHARE, CHORD_REACH_M = 0.08, 1.5
MAX_LANES = 8
LEAST_LANE_SHARE = 0.1
"""A lane needs this share of the points of the busiest one."""


class Polynomial(NamedTuple):
    """Of x, scaled so that its domain runs from -1 to 1. NumPy's own class is slow on so few points."""

    domain: tuple[float, float]
    coefficients: np.ndarray
    """(power, ...), from the constant up."""

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, degree: int) -> "Polynomial":
        """By least squares. y: (point, ...)."""
        blank = cls((x.min(), x.max()), np.zeros(degree + 1))
        return blank._replace(coefficients=np.linalg.lstsq(blank._powers(x), y)[0])

    def value(self, x: np.ndarray) -> np.ndarray:
        """Beyond the domain, this and `slope` keep the values of its ends."""
        return self._powers(x) @ self.coefficients

    def slope(self, x: np.ndarray) -> np.ndarray:
        (first, last), exponents = self.domain, np.arange(1, len(self.coefficients))
        return 2 / (last - first) * (self._powers(x)[:, :-1] * exponents) @ self.coefficients[1:]

    def _powers(self, x: np.ndarray) -> np.ndarray:
        first, last = self.domain
        return np.vander((2 * (x - first) / (last - first) - 1).clip(-1, 1), len(self.coefficients), increasing=True)


@dataclass(frozen=True)
class Curve:
    """A smooth line: its offset to the left of a straight axis, as a polynomial of the distance along that axis."""

    axis: np.ndarray
    """(2, 2): rows along the driving direction, and to its left."""
    offset: Polynomial

    @classmethod
    def through(cls, points_m: np.ndarray, towards: np.ndarray) -> "Curve":
        """The least-squares curve through (point, 2), driven about in the direction `towards`."""
        along = np.linalg.svd(points_m - points_m.mean(axis=0), full_matrices=False)[2][0]
        along = along if along @ towards >= 0 else -along
        axis = np.array([along, [-along[1], along[0]]])
        distance, left = axis @ points_m.T
        # Each further coefficient must be paid for by points and by length, or noise would bend the curve.
        degree = int(max(min(len(np.unique(distance)) // 6, np.ptp(distance) // 12, 3), 1))
        return cls(axis, Polynomial.fit(distance, left, degree))

    def heading_rad(self, points_m: np.ndarray) -> np.ndarray:
        slope = self.offset.slope(points_m @ self.axis[0])
        return np.arctan2(self.axis[0, 1], self.axis[0, 0]) + np.arctan(slope)

    def left_m(self, points_m: np.ndarray) -> np.ndarray:
        """How far each point lies to the left of the curve."""
        distance, left = self.axis @ points_m.T
        return left - self.offset.value(distance)

    def points_m(self, count: int = 12) -> np.ndarray:
        """(count, 2), from the first point that it was fitted to to the last."""
        distance = np.linspace(*self.offset.domain, count)
        return np.column_stack([distance, self.offset.value(distance)]) @ self.axis


def headings(points_m: np.ndarray, track_id: np.ndarray) -> np.ndarray:
    """(frame,): the driving direction at each point, anticlockwise from east.

    A track too short to tell takes the direction of the nearest longer one, or else runs across the line of sight.
    """
    heading = np.full(len(points_m), np.nan)
    for frames in _moving_tracks(points_m, track_id):
        track = points_m[frames]
        heading[frames] = Curve.through(track, track[-1] - track[0]).heading_rad(track)
        if _turns_corner(track):
            chord_m = _chords_m(track)
            is_long = np.linalg.norm(chord_m, axis=1) > CHORD_REACH_M / 2
            heading[frames[is_long]] = np.arctan2(chord_m[is_long, 1], chord_m[is_long, 0])
    known = np.isfinite(heading)
    if not known.any():
        return np.arctan2(-points_m[:, 0], points_m[:, 1])
    for frame in np.flatnonzero(~known):
        heading[frame] = heading[known][np.linalg.norm(points_m[known] - points_m[frame], axis=1).argmin()]
    return heading


def _turns_corner(track_m: np.ndarray) -> bool:
    """Too sharply for a `Curve` to follow: some point lies well off the line from the track's start to its end."""
    (east_m, north_m), relative_m = track_m[-1] - track_m[0], track_m - track_m[0]
    length_m = np.hypot(east_m, north_m)
    return bool(np.abs(relative_m @ [-north_m, east_m]).max() / length_m > max(CORNER_SHARE * length_m, SAME_LANE_M))


def _chords_m(track_m: np.ndarray) -> np.ndarray:
    """(frame, 2): from a little before each point of a track to a little after it."""
    driven_m = lines.distances(track_m)
    return lines.at(track_m, driven_m + CHORD_REACH_M) - lines.at(track_m, driven_m - CHORD_REACH_M)


class _Lane(NamedTuple):
    curve: Curve
    points_m: np.ndarray
    """Of all its tracks."""

    def distance_m(self, track_m: np.ndarray) -> float:
        """The track's mean distance from the lane; infinite if it runs the other way."""
        if self.curve.axis[0] @ (track_m[-1] - track_m[0]) <= 0:
            return np.inf
        return float(np.abs(self.curve.left_m(track_m)).mean())


def find_lanes(points_m: np.ndarray, track_id: np.ndarray) -> tuple[list[Curve], float]:
    """The lanes that the tracks share, busiest first, and the points' spread about them in metres.

    Each track in turn, longest first, joins the nearest lane or starts a new one.
    """
    lanes: list[_Lane] = []
    for frames in sorted(_moving_tracks(points_m, track_id), key=len, reverse=True):
        track_m = members_m = points_m[frames]
        distances_m = [lane.distance_m(track_m) for lane in lanes]
        if min(distances_m, default=np.inf) < SAME_LANE_M:
            nearest = lanes.pop(int(np.argmin(distances_m)))
            members_m = np.vstack([nearest.points_m, track_m])
        lanes.append(_Lane(Curve.through(members_m, track_m[-1] - track_m[0]), members_m))
    lanes = sorted(lanes, key=lambda lane: -len(lane.points_m))[:MAX_LANES]
    lanes = [lane for lane in lanes if len(lane.points_m) >= LEAST_LANE_SHARE * len(lanes[0].points_m)]
    offsets_m = np.concatenate([[0.0], *(lane.curve.left_m(lane.points_m) for lane in lanes)])
    return [lane.curve for lane in lanes], float(np.std(offsets_m))


def speeds_mps(points_m: np.ndarray, track_id: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """(frame,): from a polynomial in time through each track. The median stands in where times lack, or else 0."""
    speed = np.full(len(points_m), np.nan)
    for frames in _moving_tracks(points_m, track_id):
        time = time_s[frames]
        if (np.diff(time) > 0).all():
            degree = min(max(len(frames) // 8, 1), 5)
            speed[frames] = np.hypot(*Polynomial.fit(time, points_m[frames], degree).slope(time).T)
    return np.nan_to_num(speed, nan=np.nanmedian(speed) if np.isfinite(speed).any() else 0.0)


def _moving_tracks(points_m: np.ndarray, track_id: np.ndarray) -> list[np.ndarray]:
    """The frames of each track that goes somewhere."""
    tracks = [np.arange(rows.start, rows.stop) for rows in pass_slices(track_id)]
    return [frames for frames in tracks if np.linalg.norm(points_m[frames[-1]] - points_m[frames[0]]) > MIN_TRAVEL_M]
