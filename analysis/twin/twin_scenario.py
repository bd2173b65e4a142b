"""A fitted twin as an ordinary scenario: bare ground, the fitted lanes, one car, and the fitted beams.

`other_traffic` and `backdrop` add the rest of the place.

Values are clipped to what a scenario's keys allow, so that even a poor fit gives a file that loads.
"""

from typing import Any

import numpy as np
import shapely

from beamtwin.analysis.twin.angles import ANGLES_DEG, STEP_DEG
from beamtwin.analysis.twin.box_fit import ANTENNA_ABOVE_ROOF_M
from beamtwin.analysis.twin.car_outline import CAR_HEIGHT_M, CAR_LENGTH_M, CAR_WIDTH_M
from beamtwin.analysis.twin.fitting import Twin
from beamtwin.analysis.twin.geometry import SensorFit
from beamtwin.analysis.twin.tracks import find_lanes
from beamtwin.scenes.angles import wrapped_deg
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.streets import lines
from beamtwin.scenes.world import mount_axes
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.generation import simulate

RUN_UP_M = 6.0
"""Lanes reach this far past the outermost frames."""
LANE_TOLERANCE_M = 0.03
GENERIC_LANES_M = (18.0, 21.5)
"""How far ahead of the array the two lanes of a generic street pass."""
STUDENT_SCALE_TO_STD = 1.2
"""68% of Student's t lies within this many times its scale."""
ANGLES_PER_LOBE = 12

Section = dict[str, Any]


def as_scenario(twin: Twin, input: str, fitted_lanes: bool = True) -> Scenario:
    """input: the sensor whose tracks give the lanes and the traffic. The receiver's gain is left at 0 dB."""
    lanes, spread_m = _fitted_lanes(twin, input) if fitted_lanes else ([], 0.0)
    geometry = {
        "site": {"kind": "empty", "lanes": [{"points_m": lane} for lane in lanes or _generic_lanes(twin)]},
        "base_station": {"position_m": [0.0, 0.0, twin.height_m], "yaw_deg": wrapped_deg(twin.array_yaw_deg)},
        "traffic": _traffic(twin, twin.sensors[input] if fitted_lanes else twin.lead, spread_m),
        "camera": _camera(twin),
        "gps": _gps(twin),
    }
    radio = {"codebook": {"patterns": _patterns(twin)}, "receiver": _receiver(twin), "radio": {"diffraction": False}}
    title = {"name": f"twin of {twin.evidence.frames.name}", "description": "Fitted by `beamtwin calibrate`."}
    return Scenario().override(_rounded(geometry) | radio | title)


def simulate_evenly(scenario: Scenario, frames: int, frames_per_pass: int, seed: int, images: bool = False) -> Dataset:
    """Frames of a twin, spread evenly along its lanes, and without random GPS error."""
    length_m = max(lines.length(np.array(lane.points_m)) for lane in scenario.site.lanes)
    speed_mps = 10.0
    rate_hz = float(np.clip(speed_mps * frames_per_pass / length_m, 0.1, 1000))
    traffic = scenario.traffic.model_copy(update={"speed_kmh": (3.6 * speed_mps,) * 2, "frame_rate_hz": rate_hz})
    even = scenario.model_copy(update={"traffic": traffic, "gps": scenario.gps.model_copy(update={"error_m": 0.0})})
    return simulate(even, frames=frames, seed=seed, images=images, workers=1)


def _fitted_lanes(twin: Twin, input: str) -> tuple[list[np.ndarray], float]:
    """Each lane's (point, 2), and the spread across a lane."""
    sensor = twin.sensors[input]
    points_m, track_id = sensor.antenna_m, twin.evidence.track_id[sensor.frames]
    if input == "box" and twin.camera is not None:  # the middles of the cars, from the first clear view to the last
        clear = twin.camera.clear_frames
        points_m = sensor.to_world(sensor.sightings.points_m - sensor.geometry.mean.bias_m)[clear]
        track_id = twin.camera.boxes.track[clear]
    curves, spread_m = find_lanes(points_m[:, :2], track_id) if len(track_id) else ([], 0.0)
    lanes = []
    for curve in curves:
        points = curve.points_m()
        outwards = points[[0, -1]] - points[[1, -2]]
        first, last = points[[0, -1]] + RUN_UP_M * outwards / np.linalg.norm(outwards, axis=1, keepdims=True)
        line = shapely.LineString(np.vstack([first, points, last])).simplify(LANE_TOLERANCE_M)
        lanes.append(shapely.get_coordinates(line))
    return lanes, spread_m


def _generic_lanes(twin: Twin) -> list[np.ndarray]:
    right, _, forward = mount_axes(twin.array_yaw_deg, 0.0)[:, :2]
    near_m, far_m = GENERIC_LANES_M
    return [near_m * forward + np.outer([-30, 30], right), far_m * forward + np.outer([30, -30], right)]


def _traffic(twin: Twin, sensor: SensorFit, spread_m: float) -> Section:
    alone = {"vehicles": 1, "parked": 0, "pedestrians": 0, "stop_share": 0.0, "max_pass_s": 120.0}
    farthest_m = np.percentile(np.linalg.norm(sensor.antenna_m, axis=1), 98)
    reach = {"sector_deg": 90.0, "in_camera": False, "max_range_m": np.clip(2 * farthest_m, 70, 1000)}
    return alone | reach | _pace(twin, sensor) | {"spread_m": min(spread_m, 10.0), "transmitter": _transmitter(twin)}


def _pace(twin: Twin, sensor: SensorFit) -> Section:
    """Speeds and the frame rate, where the frames have times."""
    speeds_mps = sensor.sightings.speed_mps
    steps_s = np.diff(twin.evidence.frames.time[sensor.frames])
    steps_s = steps_s[(np.diff(twin.evidence.track_id[sensor.frames]) == 0) & (steps_s > 0)]
    if not speeds_mps.any() or not len(steps_s):
        return {}
    return {
        "speed_kmh": np.clip(3.6 * np.percentile(speeds_mps, [10, 90]), 1, 250),
        "frame_rate_hz": np.clip(1 / np.median(steps_s), 0.01, 1000),
    }


def _transmitter(twin: Twin) -> Section:
    size_m, ahead_m = np.array([CAR_LENGTH_M, CAR_WIDTH_M, CAR_HEIGHT_M]), 0.0
    if twin.camera is not None:
        boxes = twin.sensors["box"]
        size_m = np.clip(twin.camera.car_size_m, 0.3, 25)
        ahead_m = np.clip(boxes.ahead_m.mean, -15, 15)
    return {"kinds": ["saloon"], "size_m": size_m, "antenna_m": [ahead_m, 0.0, ANTENNA_ABOVE_ROOF_M]}


def _camera(twin: Twin) -> Section:
    if twin.camera is None:
        return {"fov_deg": 90.0}
    width_px, height_px = np.array(twin.evidence.image_px) * min(1, 4096 / max(twin.evidence.image_px))
    boxes = twin.sensors["box"]
    heading_deg = 90 + boxes.turn_deg  # in its own axes it looks north
    return {
        "width_px": max(round(width_px), 16),
        "height_px": max(round(height_px), 16),
        "fov_deg": 2 * np.degrees(np.arctan(0.5 / twin.camera.focal_widths)),
        "yaw_deg": wrapped_deg(heading_deg - twin.array_yaw_deg),
        "tilt_deg": np.clip(twin.camera.pose.tilt_deg, -89, 89),
        "roll_deg": wrapped_deg(twin.camera.pose.roll_deg),
        "offset_m": [*-boxes.to_world(boxes.geometry.mean.bias_m)[:2] + 0.0, twin.camera.height_m - twin.height_m],
    }


def _gps(twin: Twin) -> Section:
    if "position" not in twin.sensors:
        return {}
    gps = twin.sensors["position"]
    return {
        "error_m": STUDENT_SCALE_TO_STD * gps.geometry.scatter_m,
        "bias_m": [gps.geometry.mean.bias_east_m, gps.geometry.mean.bias_north_m],
        "lag_m": np.clip(gps.ahead_m.mean, -50, 50),
    }


def _patterns(twin: Twin) -> Section:
    """The simulated receiver adds its floor linearly, so the patterns hold what a reading has above the floor."""
    responses, fit = twin.responses, twin.response_fit
    pattern = responses.reading
    if fit is not None:
        floor = fit.floor / fit.level
        pattern = (responses.table + floor**responses.exponent * responses.floors) ** (1 / responses.exponent) - floor
    stride = int(np.clip(responses.width_deg / ANGLES_PER_LOBE / STEP_DEG, 1, 4))
    return {
        "angles_deg": ANGLES_DEG[::stride].tolist(),
        "power": np.maximum(pattern[::stride].T, 1e-4).round(4).tolist(),
    }


def _receiver(twin: Twin) -> Section:
    never_in_outage, fit = {"outage_snr_db": -1000.0}, twin.response_fit
    if fit is None:
        return never_in_outage
    return never_in_outage | {"noise_floor": float(f"{fit.floor:.4g}"), "noise_db": round(min(fit.noise_db, 30.0), 3)}


def _rounded(value: Any) -> Any:
    """Plain data, to a thousandth."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_rounded(item) for item in value]
    return round(float(value), 3) if isinstance(value, float) else value
