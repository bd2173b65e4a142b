"""Choosing the transmitter among the detected vehicles. Each link's pass is judged alone; no scored label is read."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from beamtwin.common.boxes import paired_overlap, to_corners
from beamtwin.common.errors import InputError, suggest
from beamtwin.learning.detect.cameras import StationCamera, road_height_m, station_cameras
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_passes, of_fixed_users
from beamtwin.sim.data.transmitter.rules import BIAS_M, best_of_each_frame, by_gps, by_motion
from beamtwin.sim.data.transmitter.sighting import Sighting, fit_camera
from beamtwin.sim.data.transmitter.tracking import TrackedBoxes, members, track_pass

METHODS = {
    "gps": "the moving track that follows the GPS",
    "beam": "the moving track on the beam measured at the start of each pass, whose frame is not scored",
    "motion": "the track that travels furthest, or the clearest vehicle in a lone frame",
    "truth": "the box nearest to the dataset's own box of the transmitter",
}
MAX_GPS_BIASES = 4.0
"""A box whose edge is this many times `BIAS_M` from where the GPS shows is another vehicle's."""
MAX_HEIGHT_RATIO = 1.7
"""A box this many times as tall as the UE's usual one may be of another vehicle. A bus is twice as tall as a car."""
NOMINAL_FIELD = 0.9
"""Without a scenario, the beams are taken to span this share of the image's width, evenly."""
LIVE_MEMORY_FRAMES = 100
"""A live choice looks back this far, so that a frame's cost does not grow with its pass."""


@dataclass(frozen=True)
class Choice:
    track: np.ndarray
    """(object,): its track within its link's pass."""
    chosen: np.ndarray
    """bool (object,): at most one in each frame."""
    method: str
    probes: np.ndarray
    """The frames whose label was read."""


def check_method(method: str) -> None:
    if method not in ("auto", *METHODS):
        raise InputError(f"There is no way {method!r} to choose the transmitter. {suggest(method, ['auto', *METHODS])}")


def choose(
    data: Dataset, frame: np.ndarray, boxes: np.ndarray, scores: np.ndarray, method: str = "auto", live: bool = False
) -> Choice:
    """frame, boxes, scores: every detected object, in order of frame.

    "auto" takes GPS where most frames have it, else a beam where there are labels, else motion alone.
    live: choose in each frame from that frame and earlier ones alone.
    """
    on_vehicle, cameras = _is_on_vehicle(data), station_cameras(data)
    located, labelled = np.isfinite(data.position[:, 0]), data.beam >= 0
    if method == "auto":
        counted = on_vehicle if on_vehicle.any() else slice(None)
        method = "gps" if located[counted].mean() > 0.5 else "beam" if labelled[counted].mean() > 0.5 else "motion"
    needed = {"gps": located, "beam": labelled, "truth": np.isfinite(data.box)}
    if method in needed and not needed[method].any():
        raise InputError(f"{data.quoted} has nothing to choose the transmitter by {method}. Use --transmitter auto.")

    track, merit, probes = np.zeros(len(frame), int), np.zeros(len(frame)), []
    for places in members(link_passes(data)[frame]):
        own = track_pass(frame[places], boxes[places], scores[places], data.time)
        track[places] = own.track
        if not on_vehicle[own.frame].any():
            continue
        camera = cameras.get((data.member_id[own.frame[0]], data.station_id[own.frame[0]]))
        rule = _Rule(data, method, camera, own, live)
        merit[places] = rule.frame_by_frame() if live else rule.merit(slice(None))
        probes += [] if rule.probe is None else [rule.probe]
    return Choice(track, best_of_each_frame(frame, merit * on_vehicle[frame]), method, np.array(probes, int))


class _Rule:
    """One of `METHODS`, on the boxes of one link's pass."""

    def __init__(self, data: Dataset, method: str, camera: StationCamera | None, own: TrackedBoxes, live: bool) -> None:
        self.data, self.method, self.camera, self.own = data, method, camera, own
        if method == "gps" and camera is not None:
            self.road_m = road_height_m(data, own.frame)
        # Live, it is not yet known at the start which boxes will move.
        can_probe = (data.beam[own.frame] >= 0) & (own.moving | live)
        self.probe = int(own.frame[can_probe][0]) if method == "beam" and can_probe.any() else None
        """The frame whose label is read."""
        self._followed: int | None = None
        """The track that was chosen last."""
        self._fitted: tuple[Sighting, int] | None = None
        """An unknown camera, and the frame at which to fit it again."""

    def frame_by_frame(self) -> np.ndarray:
        """(box,): each box's merit as it could be known in its own frame."""
        frame, merit = self.own.frame, np.zeros(len(self.own.frame))
        for now in np.unique(frame).tolist():
            oldest, first, stop = np.searchsorted(frame, [now - LIVE_MEMORY_FRAMES, now, now + 1])
            merit[first:stop] = self.merit(slice(oldest, stop))[first - oldest :]
            if merit[first:stop].any():
                self._followed = self.own.track[first + merit[first:stop].argmax()]
        return merit

    def merit(self, places: slice) -> np.ndarray:
        """(box,): of some frames' boxes, judged by those frames alone."""
        data, camera, own = self.data, self.camera, self.own.within(places)
        judged = None
        if self.method == "truth":
            fits = paired_overlap(to_corners(own.boxes), to_corners(np.nan_to_num(data.box[own.frame])))
            judged = np.where(fits > 0.3, fits, 0)
        elif self.method == "gps" and camera is not None:
            judged = _by_known_camera(own, data.position[own.frame], camera, self.road_m[places])
        elif self.method == "gps":
            judged = by_gps(own, data.position[own.frame], fit=self._fit_camera)
        elif self.probe is not None and self.probe < own.frame[0]:
            judged = by_motion(own, self._followed)
        elif self.probe is not None and self.probe <= own.frame[-1] and own.moving.any():
            beam = data.beam[self.probe]
            nominal = 0.5 + NOMINAL_FIELD * ((beam + 0.5) / data.num_beams - 0.5)
            judged = _by_beam(own, self.probe, nominal if camera is None else camera.beam_column(beam))
        return by_motion(own) if judged is None else judged

    def _fit_camera(self, position: np.ndarray, centres: np.ndarray, frame: np.ndarray) -> Sighting:
        """A fit is slow, so it serves until there are half as many frames again."""
        if self._fitted is None or frame[-1] >= self._fitted[1]:
            self._fitted = fit_camera(position, centres, frame), frame[-1] + (frame[-1] - frame[0]) // 2
        return self._fitted[0]


def _is_on_vehicle(data: Dataset) -> np.ndarray:
    """bool (frame,): false for a fixed UE, and while a simulated UE's vehicle is not in the scene."""
    on_vehicle = ~of_fixed_users(data)
    for frames, member in data.members():
        if member.source.about.is_traced:
            on_vehicle[frames] &= np.isfinite(member.true_position[:, 0])
    return on_vehicle


def _by_known_camera(
    own: TrackedBoxes, position: np.ndarray, camera: StationCamera, road_m: np.ndarray
) -> np.ndarray | None:
    """As `by_gps`, but the UE may be out of view: a vehicle far from where the GPS would show is not chosen."""
    located = np.isfinite(position[:, 0])
    if not located.any():
        return None
    sighting = partial(camera.sight, road_m=road_m)
    merit = by_gps(own, position, sighting)
    if merit is None:  # the UE is behind the camera throughout
        return np.zeros(len(own.frame))
    centres, metres = sighting(position)
    gap_m = (np.abs(own.boxes[:, :2] - centres) - own.boxes[:, 2:] / 2) * metres
    merit = np.where(located & ~(gap_m < MAX_GPS_BIASES * BIAS_M).all(axis=1), 0, merit)
    return np.where(_is_in_front(own, merit, own.boxes[:, 3] * metres[:, 1]), 0, merit)


def _is_in_front(own: TrackedBoxes, merit: np.ndarray, height_m: np.ndarray) -> np.ndarray:
    """bool (box,): whether it is of a vehicle that hides the UE, such as a bus, and so lies where the GPS shows.

    height_m: of each box, were it at the UE's range. The UE's own box grows too as it nears a high camera, so a tall
    box is judged only in a track that also shows beside the usual choice.
    """
    chosen = best_of_each_frame(own.frame, merit) & np.isfinite(height_m)
    if not chosen.any():
        return np.zeros(len(merit), bool)
    is_tall = height_m > MAX_HEIGHT_RATIO * np.median(height_m[chosen])
    is_beside = ~chosen & np.isin(own.frame, own.frame[chosen & ~is_tall])
    return is_tall & (np.bincount(own.track, is_beside) > 0)[own.track]


def _by_beam(own: TrackedBoxes, probe: int, column: float) -> np.ndarray:
    """Start from the moving track that is nearest to the beam at the probe, extended to then if it shows later."""

    def misfit(places: np.ndarray) -> float:
        near = places[np.argsort(np.abs(own.frame[places] - probe))[:5]]
        line = np.polyfit(own.frame[near] - probe, own.boxes[near, 0], 1)
        leaving = line[0] * (line[1] - 0.5) > 0  # a pass starts with its car coming in
        return abs(line[1] - column) + 0.02 * abs(own.frame[near[0]] - probe) + 0.1 * leaving

    tracks = [places for places in members(own.track) if own.moving[places[0]]]
    return by_motion(own, own.track[min(tracks, key=misfit)[0]])
