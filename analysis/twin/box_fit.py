"""The camera's side of a twin: from the evidence's boxes to sightings of the antenna."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from beamtwin.analysis.twin.box_tracks import BoxTracks
from beamtwin.analysis.twin.bundle_adjustment import fit_camera, with_horizon
from beamtwin.analysis.twin.camera_fit import CameraFit, Fixes
from beamtwin.analysis.twin.evidence import MIN_FRAMES, Evidence
from beamtwin.analysis.twin.geometry import Normal, Sightings
from beamtwin.analysis.twin.horizon import Traffic, find_horizon
from beamtwin.analysis.twin.tracks import speeds_mps
from beamtwin.learning.policies.recording import USUAL_FRAME_S

ANTENNA_ABOVE_ROOF_M = 0.1


def locate_cars(evidence: Evidence, log_focal: Normal) -> CameraFit:
    """The bundle adjustment of the frames that have a box. log_focal: the prior of the log of the focal length."""
    frames, has_fix, (width_px, height_px) = evidence.has("box"), evidence.has("position"), evidence.image_px
    track_id, time_s, position_m = evidence.track_id, evidence.frames.time, evidence.frames.position.copy()
    speed_mps = np.zeros(len(frames))
    if (frames & has_fix).sum() >= MIN_FRAMES:
        speed_mps[has_fix] = speeds_mps(position_m[has_fix], track_id[has_fix], time_s[has_fix])
    else:
        position_m[:] = np.nan
    boxes = BoxTracks.of(
        evidence.frames.box[frames], track_id[frames], _clock_s(evidence)[frames], height_px / width_px
    )
    fixes = Fixes(position_m[frames], speed_mps[frames])
    traffic = Traffic.of(evidence.frames)
    content = b"".join(values.tobytes() for values in (boxes.edges, boxes.track, boxes.time_s, *fixes, *traffic))
    return _fit_once(_Problem(boxes, fixes, traffic, log_focal, evidence.camera_is_lent, boxes.aspect, content))


def box_sightings(evidence: Evidence, camera: CameraFit) -> Sightings:
    antenna_m = camera.roof_m + np.array([0, 0, ANTENNA_ABOVE_ROOF_M])
    speed_mps = speeds_mps(camera.place_m, camera.boxes.track, evidence.frames.time[evidence.has("box")])
    by_gps_mps = camera.fixes.speed_mps  # the surer one: a box's depth is rough
    return Sightings(antenna_m, camera.heading_rad, np.where(by_gps_mps > 0, by_gps_mps, speed_mps))


def _clock_s(evidence: Evidence) -> np.ndarray:
    """(frame,): the frames' times, or even steps where those are missing or do not rise."""
    time_s = evidence.frames.time
    rises = (np.diff(time_s) > 0) | (np.diff(evidence.track_id) != 0)
    if np.isfinite(time_s).all() and rises.all():
        return time_s
    return USUAL_FRAME_S * np.cumsum(np.maximum(np.diff(evidence.frames.moment, prepend=0), 1))


@dataclass(frozen=True)
class _Problem:
    """Equal for equal inputs. The draws of a study share their unlabelled frames, and so their adjustment."""

    boxes: BoxTracks = field(compare=False)
    fixes: Fixes = field(compare=False)
    traffic: Traffic = field(compare=False)
    log_focal: Normal
    stands_apart: bool
    aspect: float
    content: bytes


@lru_cache(maxsize=16)
def _fit_once(problem: _Problem) -> CameraFit:
    camera = fit_camera(problem.boxes, problem.fixes, problem.log_focal, problem.stands_apart)
    horizon = find_horizon(problem.traffic, camera)
    return camera if horizon is None else with_horizon(camera, horizon)
