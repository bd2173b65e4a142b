"""The other vehicles that the camera saw, given to the twin: their lanes, how many are tall, and how many there are.

Vehicles that stand still are left out. Those that never leave are part of the backdrop.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.car_outline import CAR_WIDTH_M, NARROWEST, edge_rays, to_edges
from beamtwin.analysis.twin.tracks import Curve
from beamtwin.common.boxes import overlap, to_corners
from beamtwin.learning.readers import reader_of
from beamtwin.scenes.projection import PinholeCamera
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.settings.traffic import VehicleMix
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_passes
from beamtwin.sim.generation import simulate

SAMPLED_FRAMES = 200
SAME_BOX = 0.95
"""Two boxes that overlap by more are one vehicle, which has not moved."""
FEWEST_IN_VIEW = 0.05
"""With fewer other vehicles in a frame, on average, the twin's car drives alone."""
TALL_M = 2.5
"""A bus or a lorry is taller."""
LANE_WIDTH_M, FURTHEST_LANE_M, LEAST_LANE_SHARE = 3.0, 12.0, 0.12
TRIAL_VEHICLES, MOST_VEHICLES = 6, 40


class _Seen(NamedTuple):
    """The other vehicles that moved, in some frames."""

    box: np.ndarray
    """(vehicle, 4)."""
    next_box: np.ndarray
    """The box that overlaps it most in the next frame, or NaN."""
    per_frame: float


def with_other_traffic(scenario: Scenario, frames: Dataset) -> Scenario:
    """scenario: a twin whose car drives alone. frames: those of its evidence."""
    camera = PinholeCamera(scenario.camera, scenario.base_station.position_m, scenario.base_station.yaw_deg)
    seen = _moving_others(frames, camera)
    if seen.per_frame < FEWEST_IN_VIEW:
        return scenario
    place_m, height_m = _on_ground(seen.box, camera)
    own_lanes = [np.array(lane.points_m) for lane in scenario.site.lanes]
    further = _further_lanes(own_lanes, place_m, _on_ground(seen.next_box, camera)[0] - place_m)
    known = np.isfinite(height_m)
    tall_share = float(np.mean(height_m[known] > TALL_M)) if known.any() else 0.0
    changes = {
        "site.lanes": [{"points_m": lane.round(2).tolist()} for lane in (*own_lanes, *further)],
        "traffic.transmitter.lanes": list(range(len(own_lanes))),
        "traffic.mix": {kind: round(share, 2) for kind, share in vehicle_mix(tall_share).items()},
        "traffic.vehicles": TRIAL_VEHICLES,
    }
    trial = scenario.override(changes)

    # How many vehicles put that many in view depends on the lanes and the camera, so it is found by a trial.
    quick = {"radio.max_depth": 0, "traffic.frame_rate_hz": 2.0}
    made = simulate(trial, frames=SAMPLED_FRAMES, overrides=quick, images=False, workers=1)
    others = (TRIAL_VEHICLES - 1) * seen.per_frame / max(_moving_others(made, camera).per_frame, FEWEST_IN_VIEW)
    return trial.override({"traffic.vehicles": int(np.clip(round(1 + others), 2, MOST_VEHICLES))})


def _moving_others(data: Dataset, camera: PinholeCamera) -> _Seen:
    track_id = link_passes(data)
    frames = np.flatnonzero((track_id[:-1] == track_id[1:]) & np.isfinite(data.box[:-1, 0]))
    frames = frames[:: len(frames) // SAMPLED_FRAMES + 1]
    now, then = (reader_of("boxes").stored(data.subset(some)) for some in (frames, frames + 1))
    boxes, next_boxes, (width_px, height_px) = [np.empty((0, 4))], [np.empty((0, 4))], camera.size_px
    for own, here, there in zip(data.box[frames], now, then, strict=True):
        here, there = here[here[:, -1] > 0, :4], np.vstack([np.full(4, np.nan), there[there[:, -1] > 0, :4]])
        shared = np.nan_to_num(overlap(to_corners(here), to_corners(there)))
        is_other = overlap(to_corners(here), to_corners(own[None]))[:, 0] < SAME_BOX
        is_vehicle = here[:, 2] * width_px > NARROWEST * here[:, 3] * height_px
        kept = is_other & is_vehicle & (shared.max(axis=1) < SAME_BOX)
        boxes.append(here[kept])
        next_boxes.append(there[shared.argmax(axis=1)[kept]])
    return _Seen(np.vstack(boxes), np.vstack(next_boxes), sum(map(len, boxes)) / max(len(frames), 1))


def _on_ground(box: np.ndarray, camera: PinholeCamera) -> tuple[np.ndarray, np.ndarray]:
    """Each box's (2,) place and its vehicle's height, in metres. NaN for a box above the horizon."""
    (width_px, height_px), camera_m = camera.size_px, camera.position_m
    rays = edge_rays(to_edges(box, height_px / width_px) * width_px / camera.focal_px, camera.axes)
    to_bottom, to_top = (ray / np.linalg.norm(ray[:, :2], axis=1, keepdims=True) for ray in rays)
    range_m = camera_m[2] / np.where(to_bottom[:, 2] < -0.01, -to_bottom[:, 2], np.nan) + CAR_WIDTH_M / 2
    return camera_m[:2] + range_m[:, None] * to_bottom[:, :2], camera_m[2] + range_m * to_top[:, 2]


def _further_lanes(lanes: list[np.ndarray], place_m: np.ndarray, move_m: np.ndarray) -> list[np.ndarray]:
    """Lanes beside the busiest one, wherever enough vehicles drive and there is none yet."""
    known = np.isfinite(place_m[:, 0])
    busiest, place_m, move_m = lanes[0], place_m[known], np.nan_to_num(move_m[known])
    curve = Curve.through(busiest, busiest[-1] - busiest[0])
    left_m, taken_m = curve.left_m(place_m), [curve.left_m(lane).mean() for lane in lanes]
    offsets_m = np.arange(-FURTHEST_LANE_M, FURTHEST_LANE_M, 0.25)
    is_near = np.abs(left_m - offsets_m[:, None]) < LANE_WIDTH_M / 3  # (offset, vehicle)
    further = []
    for choice in np.argsort(-is_near.sum(axis=1), kind="stable"):
        near = is_near[choice]
        if near.sum() <= LEAST_LANE_SHARE * len(left_m):
            break
        offset_m = np.median(left_m[near])
        if np.abs(offset_m - np.array(taken_m)).min() > LANE_WIDTH_M:
            taken_m.append(offset_m)
            runs_along = np.sign(move_m[near] @ curve.axis[0]).sum() >= 0
            further.append((busiest + offset_m * curve.axis[1])[:: 1 if runs_along else -1])
    return further


def vehicle_mix(tall_share: float) -> dict[str, float]:
    """The usual mix of cars, and buses and lorries in equal parts."""
    cars = VehicleMix().model_dump(exclude={"bus", "lorry"})
    mix = {kind: share * (1 - tall_share) / sum(cars.values()) for kind, share in cars.items()}
    return mix | dict.fromkeys(("bus", "lorry"), tall_share / 2)
