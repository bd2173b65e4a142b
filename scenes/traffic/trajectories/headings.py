"""Which way bodies face. Their direction of travel fills in, and explains, the headings that a file gives."""

from dataclasses import replace

import numpy as np

from beamtwin.scenes.angles import wrapped_rad
from beamtwin.scenes.traffic.trajectories.track import Track

STRIDE_M = 2.0
"""The direction of travel is taken over this distance, so that a standing body does not spin with noise."""
STRAIGHT_M = 10.0
MAX_MISFIT_RAD = np.radians(25)

WAYS_OF_COUNTING = ((0.0, 1), (np.pi / 2, -1), (0.0, -1), (np.pi / 2, 1))
"""The yaw of heading 0, and 1 for anticlockwise or -1 for clockwise: from east, and from north as on a compass."""


def with_headings(tracks: list[Track]) -> list[Track]:
    """Tracks with an unwrapped yaw at every sample: the file's, or else the direction of travel.

    A body that has neither faces the way of the nearest vehicle that has one, as a parked car faces along its road.
    """
    headed = [replace(track, yaw_rad=_yaw_rad(track)) for track in tracks]
    standing = [number for number, track in enumerate(tracks) if np.isnan(track.yaw_rad).all() and track.stands_still()]
    guides = [headed[number] for number in np.setdiff1d(range(len(tracks)), standing)]
    guides = [track for track in guides if track.kind.body != "pedestrian"]
    if standing and guides:
        from scipy.spatial import KDTree

        places = KDTree(np.concatenate([track.position_m for track in guides]))
        yaw_rad = np.concatenate([track.yaw_rad for track in guides])
        for number in standing:
            track = tracks[number]
            _, nearest = places.query(track.position_m[0])
            headed[number] = replace(track, yaw_rad=np.full(len(track.time_s), yaw_rad[nearest]))
    return headed


def with_fitted_headings(tracks: list[Track], units_rad: list[float]) -> list[Track] | None:
    """For tracks whose `yaw_rad` holds angles as the file counts them, in one of these units.

    Returns them with true yaws, by the way of counting that fits their travel, or None if nothing shows one.
    """
    given, travel_rad = _headings_and_travel(tracks)
    if not len(given):
        return None
    ways = [(zero_rad, sign * unit_rad) for unit_rad in units_rad for zero_rad, sign in WAYS_OF_COUNTING]
    misfits = [_mean_angle_between(zero_rad + scale * given, travel_rad) for zero_rad, scale in ways]
    if min(misfits) > MAX_MISFIT_RAD:
        return None
    zero_rad, scale = ways[int(np.argmin(np.round(misfits, 6)))]
    return [replace(track, yaw_rad=zero_rad + scale * track.yaw_rad) for track in tracks]


def face_their_travel(tracks: list[Track]) -> bool:
    """Whether the given headings are, on the whole, the way that the bodies go."""
    given_rad, travel_rad = _headings_and_travel(tracks)
    return not len(given_rad) or _mean_angle_between(given_rad, travel_rad) <= MAX_MISFIT_RAD


def turned_to_true_north(tracks: list[Track]) -> list[Track]:
    """A map projection's north is a few degrees from the world's, and a file's headings may count from either.

    So all are turned by the one angle that makes bodies face the way they go on straight stretches.
    """
    differences = []
    for track in tracks:
        samples = _strides(track, STRAIGHT_M)
        east_m, north_m = np.diff(track.position_m[samples, :2], axis=0).T
        yaw_rad = track.yaw_rad[samples]
        straight = np.abs(wrapped_rad(np.diff(yaw_rad))) < np.radians(0.5)
        differences += wrapped_rad(np.arctan2(north_m, east_m) - yaw_rad[1:])[straight].tolist()
    turn_rad = np.median(differences) if differences else 0.0
    if abs(turn_rad) > MAX_MISFIT_RAD:
        return tracks
    return [replace(track, yaw_rad=track.yaw_rad + turn_rad) for track in tracks]


def _yaw_rad(track: Track) -> np.ndarray:
    known = ~np.isnan(track.yaw_rad)
    if known.any():
        return np.interp(track.time_s, track.time_s[known], np.unwrap(track.yaw_rad[known]))
    samples, travel_rad = _travel(track)
    return np.interp(track.time_s, track.time_s[samples], np.unwrap(travel_rad))


def _strides(track: Track, stride_m: float) -> list[int]:
    """The first sample, and each that lies a stride or more from the last one chosen."""
    places = (track.position_m[:, 0] + 1j * track.position_m[:, 1]).tolist()
    samples = [0]
    for sample, place in enumerate(places):
        if abs(place - places[samples[-1]]) >= stride_m:
            samples.append(sample)
    return samples


def _travel(track: Track) -> tuple[list[int], np.ndarray]:
    """Samples a stride apart, and the direction of travel at each."""
    samples = _strides(track, STRIDE_M)
    places = track.position_m[:, 0] + 1j * track.position_m[:, 1]
    if len(samples) == 1:
        return samples, np.angle(places[-1:] - places[0])
    return samples, np.angle(np.gradient(places[samples]))


def _headings_and_travel(tracks: list[Track]) -> tuple[np.ndarray, np.ndarray]:
    """The given heading and the direction of travel, wherever a body has both."""
    pairs = [np.empty((2, 0))]
    for track in tracks:
        samples, travel_rad = _travel(track)
        if len(samples) > 1:
            pairs.append(np.stack([track.yaw_rad[samples], travel_rad]))
    given, travel_rad = np.hstack(pairs)
    return given[~np.isnan(given)], travel_rad[~np.isnan(given)]


def _mean_angle_between(first_rad: np.ndarray, second_rad: np.ndarray) -> float:
    return float(np.abs(wrapped_rad(first_rad - second_rad)).mean())
