"""The GPS's side of a twin, and its tie to the camera through the frames that have both a box and a position."""

from dataclasses import replace

import numpy as np

from beamtwin.analysis.twin.array_search import facing_deg
from beamtwin.analysis.twin.camera_fit import TIE, CameraFit
from beamtwin.analysis.twin.evidence import Evidence
from beamtwin.analysis.twin.geometry import GeometryEstimate, Normal, Parameters, Priors, SensorFit, Sightings
from beamtwin.analysis.twin.tracks import headings, speeds_mps

STUDENT_MEDIAN = 0.765
"""The median size of Student's t, over its scale."""
GPS_SCATTER_M = 0.35
GPS_LAG_STD_M = 0.6
"""Mostly the lag is small. A fix logged half a second off is metres away, so the search goes far into the tails."""


def gps_sightings(evidence: Evidence, below_array_m: float) -> Sightings:
    """Of the frames that have a position. GPS gives no height, so the antenna is put this far below the array."""
    frames = evidence.has("position")
    position_m, track_id = evidence.frames.position[frames], evidence.track_id[frames]
    return Sightings(
        np.column_stack([position_m, np.full(len(position_m), -below_array_m)]),
        headings(position_m, track_id),
        speeds_mps(position_m, track_id, evidence.frames.time[frames]),
    )


def gps_priors(sightings: Sightings) -> Priors:
    """The array is taken to face the middle of the tracks."""
    middle_deg = float(facing_deg(sightings.points_m))
    return Priors(
        yaw_deg=Normal(middle_deg, 20.0),
        bias_east_m=Normal(0.0, 2.0),
        bias_north_m=Normal(0.0, 2.0),
        ahead_m=Normal(0.0, GPS_LAG_STD_M),
        delay_s=Normal(0.0, 0.1),
    )


def tie_gps_to_camera(
    evidence: Evidence, boxes: SensorFit, camera: CameraFit, fit_offsets: bool
) -> tuple[SensorFit, SensorFit]:
    """The boxes' fit in the GPS's axes, and the GPS's fit, from the tie that the bundle adjustment found."""
    frames, by_camera_m = np.flatnonzero(evidence.has("position")), boxes.antenna_m
    sightings = gps_sightings(evidence, below_array_m=-float(np.median(by_camera_m[:, 2])))
    if not camera.has_gps:  # too few frames have both
        return boxes, SensorFit(
            frames, sightings, GeometryEstimate.from_priors(gps_priors(sightings), GPS_SCATTER_M, 0)
        )

    tie, found = camera.tie, boxes.geometry.mean
    boxes = replace(boxes, turn_deg=float(tie.turn_deg))
    east_m, north_m, _ = boxes.to_world(found.bias_m)
    mean = Parameters(yaw_deg=found.yaw_deg + tie.turn_deg)
    if fit_offsets:
        mean = mean._replace(
            bias_east_m=tie.shift_east_m + east_m,
            bias_north_m=tie.shift_north_m + north_m,
            ahead_m=tie.ahead_m + found.ahead_m,
            delay_s=tie.delay_s + found.delay_s,
        )
    # What is left between the two sensors' angles turns the GPS's a little, and is its scatter.
    _, in_boxes, in_gps = np.intersect1d(boxes.frames, frames, return_indices=True)
    paired = sightings.select(in_gps)
    apart_deg = boxes.true_angle_deg[in_boxes] - paired.true_angle_deg(mean)
    mean = mean._replace(yaw_deg=mean.yaw_deg + np.median(apart_deg))
    apart_m = np.radians(apart_deg - np.median(apart_deg)) * paired.range_m(mean)
    scatter_m = float(np.hypot(np.median(np.abs(apart_m)) / STUDENT_MEDIAN, boxes.geometry.scatter_m))
    return boxes, SensorFit(frames, sightings, GeometryEstimate(mean, _tied_covariance(boxes, camera), scatter_m))


def _tied_covariance(boxes: SensorFit, camera: CameraFit) -> np.ndarray:
    """The GPS's parameters are sums of the tie's and the boxes', whose errors are independent."""
    row = {name: Parameters._fields.index(name) for name in Priors._fields}
    tied = [row[name] for name in ("yaw_deg", "bias_east_m", "bias_north_m", "ahead_m", "delay_s")]
    from_boxes = np.zeros_like(boxes.geometry.covariance)
    from_boxes[tied, tied] = 1.0
    from_boxes[np.ix_(tied[1:3], tied[1:3])] = boxes.to_world(np.eye(3)).T[:2, :2]
    covariance = from_boxes @ boxes.geometry.covariance @ from_boxes.T
    covariance[np.ix_(tied, tied)] += camera.covariance[TIE, TIE]
    return covariance
