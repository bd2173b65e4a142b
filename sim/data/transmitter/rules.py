"""Rules that give each box of a pass a merit. A frame's box of highest merit is the transmitter, unless that is 0."""

from collections.abc import Callable

import numpy as np

from beamtwin.common.boxes import paired_overlap, to_corners
from beamtwin.sim.data.transmitter.sighting import Sighting, fit_camera
from beamtwin.sim.data.transmitter.tracking import TrackedBoxes, members

BIAS_M = np.array([2.5, 0.7])
"""How far a pass's GPS may lie from its car, across and up the image, in metres at the car's range."""
DRIFT_M = np.array([0.7, 0.2])
"""How much that changes during the pass."""
LEAST_DRIVE_M = 8.0
"""A GPS that crosses the image by this much is not merely drifting."""
MAX_MODES = 300
LEAST_FIT_BOXES = 10
STANDING_M = 3.0
"""A GPS that stays within this much for a whole pass belongs to a vehicle that stands."""
CLEARLY_LONGER = 1.5


def best_of_each_frame(frame: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """bool (box,): at most one in each frame."""
    order = np.lexsort((-merit, frame))
    best = np.zeros(len(frame), bool)
    best[order[np.diff(frame[order], prepend=-1) > 0]] = True
    return best & (merit > 0)


def by_gps(
    own: TrackedBoxes, position: np.ndarray, camera: Sighting | None = None, fit: Callable[..., Sighting] = fit_camera
) -> np.ndarray | None:
    """The track that follows the GPS, or None if the GPS says nothing in this pass.

    position: (box, 2), the GPS of each box's frame. An unknown camera is fitted to this pass alone, by `fit`.
    """
    located = np.isfinite(position[:, 0])
    if not located.any():
        return None
    if camera is None:
        if np.hypot(*np.ptp(position[located], axis=0)) < STANDING_M:
            return _by_standing(own)
        usable = located & own.moving
        if usable.sum() < LEAST_FIT_BOXES:
            return None
        camera = fit(position[usable], own.boxes[usable, :2], own.frame[usable])
    return _by_offset(own, position, camera)


def by_duration(own: TrackedBoxes) -> np.ndarray:
    """Each moving track that lasts clearly longer than all that move beside it. Among equals, none is chosen."""
    frames = np.bincount(own.track)[own.track] * own.moving
    merit = np.zeros(len(own.frame))
    for places in members(own.track):
        beside = np.isin(own.frame, own.frame[places]) & (own.track != own.track[places[0]])
        if frames[places[0]] > CLEARLY_LONGER * frames[beside].max(initial=0):
            merit[places] = 1
    return merit


def by_motion(own: TrackedBoxes, first: int | None = None) -> np.ndarray:
    """The furthest track, or `first`; then, where it is absent, the tracks that never show apart from it."""
    if own.frame[0] == own.frame[-1]:
        return own.scores * np.sqrt(own.boxes[:, 2:].prod(axis=1))
    tracks = [places for places in members(own.track) if own.moving[places[0]]]
    tracks.sort(
        key=lambda places: (own.track[places[0]] != first, -own.distance[places[0]] * own.scores[places].mean())
    )
    merit = np.zeros(len(own.frame))
    for rank, places in enumerate(tracks, 1):
        taken = np.flatnonzero(merit)
        mine, theirs = np.nonzero(own.frame[places, None] == own.frame[taken])
        apart = paired_overlap(to_corners(own.boxes[places[mine]]), to_corners(own.boxes[taken[theirs]])) == 0
        if apart.sum() <= min(2, len(places) // 4):
            merit[places] = 1 / rank
    return merit


def _by_standing(own: TrackedBoxes) -> np.ndarray | None:
    """A GPS that stands tells nothing of the camera, so the transmitter is known only if no other vehicle stands."""
    standing = ~own.moving & (np.bincount(own.track)[own.track] >= LEAST_FIT_BOXES)
    if not standing.any():
        return None
    alone = len(np.unique(own.frame[standing])) == standing.sum()
    return standing.astype(float) if alone else np.zeros(len(own.frame))


def _by_offset(own: TrackedBoxes, position: np.ndarray, sighting: Sighting) -> np.ndarray | None:
    """GPS errs by metres, but slowly. So the transmitter is the vehicle whose offset from it is small and, above all,
    stays the same from frame to frame, however often its track breaks.
    """
    centres, metres = sighting(position)
    offset = (own.boxes[:, :2] - centres) * metres
    known = np.isfinite(offset).all(axis=1)
    offset[~known] = 1e6
    if not known.any():
        return None
    # A transmitter that waits at a junction stands as still as a parked car, and so does its GPS.
    drives = (known & own.moving).any() and np.ptp(centres[known, 0]) * np.median(metres[known, 0]) > LEAST_DRIVE_M
    candidates = np.flatnonzero(known & own.moving if drives else known)
    modes = offset[candidates[:: len(candidates) // MAX_MODES + 1]]
    agreement = np.exp(-0.5 * (((offset - modes[:, None]) / DRIFT_M) ** 2).sum(axis=2))
    support = np.maximum.reduceat(agreement, np.flatnonzero(np.diff(own.frame, prepend=-1)), axis=1).sum(axis=1)
    mode = modes[np.argmax(3 * np.log(support) - 0.5 * ((modes / BIAS_M) ** 2).sum(axis=1))]

    # A box that is partly hidden or cut by the image's edge is off centre by up to its own size.
    slack = DRIFT_M * 1.5 + np.nan_to_num(metres) * own.boxes[:, 2:] * 0.1
    closeness = np.exp(-0.5 * (((offset - mode) / slack) ** 2).sum(axis=1))
    counts = np.bincount(own.track, known)
    along_track = (np.bincount(own.track, closeness) / counts.clip(min=1))[own.track]
    merit = np.sqrt(closeness * along_track) + 0.3 * along_track
    parked = ~own.moving & (counts[own.track] > 8) & drives
    return np.where((merit > 0.2) & ~parked, merit, 0)
