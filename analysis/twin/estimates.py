"""What a fit found, how surely, and what its data could not fix."""

from collections.abc import Sequence
from dataclasses import replace
from math import hypot

import numpy as np

from beamtwin.analysis.twin.camera_fit import CameraFit
from beamtwin.analysis.twin.fitting import Twin
from beamtwin.analysis.twin.geometry import BIAS, Parameters
from beamtwin.analysis.twin.held_out import HeldOut
from beamtwin.analysis.twin.knowledge import AS_GIVEN
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.settings.calibration import Estimate
from beamtwin.scenes.world import mount_axes

LOOSE_STD = {"deg": 2.0, "m": 1.0, "s": 0.1}
"""By unit: a standard deviation above this draws a warning."""
LOOSE_FOCAL_SHARE = 0.05
POOR_FIT_DEG = 5.0
GPS_WIDENING = 1.2
"""With the GPS alone, the standard deviations are too small by about this factor on simulated sites."""
OUTLINE_YAW_STD_DEG, OUTLINE_LOG_FOCAL_STD, OUTLINE_AHEAD_STD_M = 0.1, 0.005, 0.05
"""Errors that more shots do not remove, since real cars are not the generic outline."""


def estimates(twin: Twin, scenario: Scenario) -> list[Estimate]:
    """In the terms of the scenario file."""
    found = []
    if twin.camera is not None:
        found += _camera_estimates(twin, twin.camera, scenario)
    if "position" in twin.sensors:
        found += _gps_estimates(twin, scenario)
    found += [
        _estimate("lanes", len(scenario.site.lanes), ""),
        _estimate("vehicles in a pass", scenario.traffic.vehicles, ""),
        _estimate("spread across a lane", scenario.traffic.spread_m, "m"),
        _estimate("error of one frame's angle", float(np.median(twin.lead.error_deg)), "deg"),
    ]
    if twin.response_fit is not None:
        receiver = scenario.receiver
        found += [_estimate("noise floor", receiver.noise_floor, ""), _estimate("noise", receiver.noise_db, "dB")]
    return found


def _camera_estimates(twin: Twin, fit: CameraFit, scenario: Scenario) -> list[Estimate]:
    camera, boxes = scenario.camera, twin.sensors["box"]
    # Without a codebook the array's heading is a convention, so it has no standard deviation.
    by_pose = _std_by_pose(twin, fit)
    yaw_std = (
        hypot(boxes.geometry.std.yaw_deg, by_pose.yaw_deg, OUTLINE_YAW_STD_DEG) if twin.knowledge.has_codebook else None
    )
    log_focal_std = hypot(fit.pose_std.log_focal, by_pose.log_zoom, OUTLINE_LOG_FOCAL_STD)
    fov_std = np.degrees(np.sin(np.radians(camera.fov_deg)) * log_focal_std)
    tilt_std = fit.pose_std.tilt_deg
    height_std = np.hypot(fit.height_m * fit.pose_std.log_height, boxes.geometry.std.bias_up_m)
    ahead_m, _, _ = scenario.traffic.transmitter.antenna_m
    found = [
        _estimate("camera yaw from the array", camera.yaw_deg, "deg", yaw_std),
        _estimate("focal length", camera.focal_px, "px", camera.focal_px * log_focal_std),
        _estimate("field of view", camera.fov_deg, "deg", fov_std),
        _estimate("camera tilt", camera.tilt_deg, "deg", tilt_std),
        _estimate("camera roll", camera.roll_deg, "deg", fit.pose_std.roll_deg),
        _estimate("mast height", twin.height_m, "m", height_std),
        _estimate("antenna ahead of the car's middle", ahead_m, "m", hypot(boxes.ahead_m.std, OUTLINE_AHEAD_STD_M)),
        _estimate("radio's delay after the camera", boxes.geometry.mean.delay_s, "s", boxes.geometry.std.delay_s),
    ]
    if twin.stands_apart:
        turning = boxes.to_world(np.eye(3)).T
        stds_m = np.sqrt(np.diag(turning @ boxes.geometry.covariance[BIAS, BIAS] @ turning.T))
        stds_m = np.hypot(
            stds_m, np.linalg.norm(camera.offset_m) * fit.pose_std.log_height
        )  # the scale is uncertain too
        for side, value_m, std_m in zip(("east of", "north of", "above"), camera.offset_m, stds_m, strict=True):
            found.append(_estimate(f"camera {side} the array", value_m, "m", std_m))
    return found


def _std_by_pose(twin: Twin, fit: CameraFit) -> Parameters:
    """What the errors of the camera's tilt and roll add to the geometry's, whose fit takes those two as known."""
    boxes, pose, std = twin.sensors["box"], fit.pose, fit.pose_std
    shots, geometry = boxes.sightings.select(twin.evidence.is_shot[boxes.frames]), boxes.geometry
    follows = geometry.covariance @ (shots.jacobian(geometry.mean).T / geometry.scatter_deg(shots) ** 2)
    in_camera_m, moves = shots.points_m @ mount_axes(90.0, pose.tilt_deg, pose.roll_deg).T, []
    for tilt_deg, roll_deg in ((std.tilt_deg, 0.0), (0.0, std.roll_deg)):
        turned = replace(
            shots, points_m=in_camera_m @ mount_axes(90.0, pose.tilt_deg + tilt_deg, pose.roll_deg + roll_deg)
        )
        moves.append(follows @ (turned.table_angle_deg(geometry.mean) - shots.table_angle_deg(geometry.mean)))
    return Parameters.from_vector(np.hypot(*moves))


def _gps_estimates(twin: Twin, scenario: Scenario) -> list[Estimate]:
    gps = twin.sensors["position"]
    std, (east_m, north_m) = gps.geometry.std, scenario.gps.bias_m
    widening = _gps_widening(twin)
    return [
        _estimate(
            "array heading",
            scenario.base_station.yaw_deg,
            "deg",
            widening * std.yaw_deg if twin.knowledge.has_codebook else None,
        ),
        _estimate("GPS bias east", east_m, "m", widening * std.bias_east_m),
        _estimate("GPS bias north", north_m, "m", widening * std.bias_north_m),
        _estimate("GPS lag", scenario.gps.lag_m, "m", widening * gps.ahead_m.std),
        _estimate("GPS error", scenario.gps.error_m, "m"),
    ]


def _gps_widening(twin: Twin) -> float:
    """The fit to the shots takes their fixes as independent, but those of one track share most of their error."""
    tracks = twin.evidence.track_id[twin.evidence.is_shot]
    if twin.lead_input == "box" or not len(tracks):
        return 1.0
    return GPS_WIDENING * float(np.sqrt(np.mean(np.bincount(tracks - tracks.min())[tracks - tracks.min()])))


def _estimate(parameter: str, value: float, unit: str, std: float | None = None) -> Estimate:
    rounded_std = None if std is None or np.isnan(std) else float(f"{std:.3g}")
    return Estimate(parameter=parameter, value=float(f"{value:.5g}"), std=rounded_std, unit=unit)


def answers(twin: Twin, found: Sequence[Estimate], held: HeldOut | None) -> list[str]:
    """How well the twin foretells the beams, and where it has the station."""
    said, by_name = [], {one.parameter: one for one in found}
    if held is not None and len(held.frames):
        said.append(
            f"On shots that it was not fitted to, the twin picks the best beam in {np.sum(held.beams_off == 0)} of "
            f"{len(held.frames)}, and one within a beam of it in {np.sum(held.beams_off <= 1)}. Its angle is off by a "
            f"median of {np.median(np.abs(held.error_deg)):.2f} degrees."
        )

    def text(name: str, digits: int = 1) -> str:
        one = by_name[name]
        return f"{one.value:.{digits}f}" + ("" if one.std is None else f" +- {one.std:.{digits}f}")

    if twin.camera is not None:
        said.append(
            f"The mast is {text('mast height', 2)} m high. The camera is tilted {text('camera tilt')} degrees down, "
            f"and its view is {text('field of view')} degrees wide."
        )
    if "position" in twin.sensors:
        said.append(f"The GPS is off by {text('GPS bias east')} m east and {text('GPS bias north')} m north.")
    return said


def warnings(twin: Twin, found: list[Estimate]) -> list[str]:
    has_shots, messages = twin.evidence.is_shot.any(), []
    if not has_shots:
        messages.append("No power or label of this data was read, so the array's heading and the beams are not fitted.")
    if not twin.knowledge.has_codebook:
        messages.append(
            "Ambiguous: with the beam responses free, turning the array is the same as shifting every beam, and the "
            "focal length or GPS bias trades against the beams' spread. The array is taken to face the middle of its "
            "beams. Predictions do not depend on this; give --codebook to fix the true values."
        )
    if twin.stands_apart and (apart_m := np.linalg.norm(twin.lead.geometry.mean.bias_m)) > LOOSE_STD["m"]:
        origin = "the camera" if twin.lead_input == "box" else "its logged place"
        messages.append(f"The array seems to stand {apart_m:.0f} m from {origin}, and the twin has it so.")
    if loose := [f"{one.parameter} (+-{one.std:.3g} {one.unit})" for one in found if _is_loose(one)]:
        messages.append(f"The data can't fix: {', '.join(loose)}.")
    if has_shots and (beyond := _share_beyond_shots(twin)) > 0.25:
        messages.append(
            f"{beyond:.0%} of the training frames lie beyond the shots' angles, where the twin extrapolates."
        )
    if (scatter_deg := np.median(twin.lead.geometry.scatter_deg(twin.lead.sightings))) > POOR_FIT_DEG:
        messages.append(
            f"The beams follow the transmitter only to {scatter_deg:.0f} degrees. The twin models line of sight; check "
            "for blockage, wrong boxes or a wrong codebook."
        )
    if twin.beam_order != AS_GIVEN:
        messages.append(f"The beams fit best {twin.beam_order}, and the twin has them so.")
    if twin.response_fit is None:
        messages.append("No power was read: the noise floor and the beams' shapes are not fitted.")
    if twin.camera is None:
        messages.append("Without boxes the camera and the mast's height are generic, and the antenna is central.")
    if "position" not in twin.sensors:
        messages.append(
            "Without GPS the camera is taken to face north, a generic saloon sets the scale, and GPS error is generic."
        )
    return messages


def _is_loose(estimate: Estimate) -> bool:
    if estimate.std is None:
        return False
    return estimate.std > (LOOSE_FOCAL_SHARE * estimate.value if estimate.unit == "px" else LOOSE_STD[estimate.unit])


def _share_beyond_shots(twin: Twin) -> float:
    """Of the training frames: those over 5 degrees outside the range of the shots' angles."""
    angle_deg = twin.lead.sightings.table_angle_deg(twin.lead.geometry.mean)
    of_shots = angle_deg[twin.evidence.is_shot[twin.lead.frames]]
    within = (angle_deg > of_shots.min(initial=90) - 5) & (angle_deg < of_shots.max(initial=-90) + 5)
    return float(1 - within.mean())
