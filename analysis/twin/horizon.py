"""The horizon, from the heights of all the vehicles that drive by.

The transmitter's lanes may lie so close together that the camera's tilt trades against its height. Other traffic
spreads wider, and the same kinds of vehicle drive in near and far lanes. Under a wrong tilt they would seem to grow or
shrink with range, so the likeliest tilt is that under which their heights fall into the tightest groups.

With b and t the downward slopes of the rays to a box's bottom and top, a camera at height H sees a vehicle of height

    h = H (1 - t / b) / (1 + k t)

where its roof's far edge lies k h behind its nearest wheel. A roof above the horizon shows its near edge, and k = 0.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from beamtwin.analysis.twin.box_tracks import BORDER
from beamtwin.analysis.twin.camera_fit import CameraFit
from beamtwin.analysis.twin.car_outline import CAR_HEIGHT_M, NARROWEST, Pose, edge_rays, roof_behind_wheel, to_edges
from beamtwin.analysis.twin.geometry import Normal
from beamtwin.common.boxes import to_corners
from beamtwin.learning.readers import reader_of
from beamtwin.scenes.world import mount_axes
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.transmitter.tracking import members, track_pass

TOUCH = 0.003
"""Boxes this near touch, as a share of the image."""
WHOLE_HEIGHT_WIDTH = 2.0
"""A box that the image's side cuts shows the vehicle's whole height if it is still this many times as wide as high."""
FEWEST_BOXES, KEPT_BOXES = 3, 5
"""Of one vehicle."""
FEWEST_VEHICLES, MOST_VEHICLES = 12, 150
DEPRESSION_FACTORS, MOST_DEPRESSION_DEG = np.geomspace(0.35, 4.5, 120), 45.0
"""The tilts to try multiply by these the angle at which the far vehicles lie below the horizon."""
GROUP_WIDTHS = np.array([0.02, 0.04, 0.08, 0.16])
"""The kernel's widths to try, in log height."""
LONE_DENSITY = 0.1
"""Of a vehicle that is like no other."""
EVIDENCE_SHARE = 0.25
"""Of the log likelihood. Each pair of vehicles counts twice in it, and chance makes groups too."""
ROOF_STD = 0.25
"""How far k may be off for all vehicles at once, as a share."""
PADDING_STD = 0.001
"""How much too tall a detector may draw all its boxes, in image widths."""


class Traffic(NamedTuple):
    """Every box in view at each moment, in order of pass and time."""

    box: np.ndarray
    """(moment, box, 4), padded with zeros."""
    pass_id: np.ndarray
    time_s: np.ndarray

    @classmethod
    def of(cls, frames: Dataset) -> "Traffic":
        _, once = np.unique(np.column_stack([frames.pass_id, frames.moment]), axis=0, return_index=True)
        moments = frames.subset(once)
        return cls(reader_of("boxes").stored(moments)[..., :4], moments.pass_id, moments.time)


def find_horizon(traffic: Traffic, camera: CameraFit) -> Normal | None:
    """As `Pose.horizon`, or None without enough traffic. camera: the fit to the transmitter alone."""
    if not traffic.box[:, 1].any():
        return None
    pose, aspect = camera.pose, camera.boxes.aspect
    edges = to_edges(_clear_views(traffic, aspect), aspect) / camera.focal_widths
    to_bottom, _ = edge_rays(edges, mount_axes(90.0, pose.tilt_deg, pose.roll_deg))
    is_on_road = (to_bottom[..., 1] > 0).all(axis=1) & (to_bottom[..., 2] < -0.01).all(axis=1)
    if is_on_road.sum() < FEWEST_VEHICLES:
        return None
    edges, to_bottom = edges[is_on_road], to_bottom[is_on_road]
    place = to_bottom[..., :2] / -to_bottom[..., 2:]
    east, north = (place[:, -1] - place[:, 0]).T
    roof = roof_behind_wheel(np.arctan2(north, east))[:, None]

    far_deg = np.degrees(np.arctan2(1, np.percentile(place[..., 1], 80)))
    tilts_deg = (
        pose.tilt_deg - far_deg + np.minimum(far_deg * DEPRESSION_FACTORS, max(MOST_DEPRESSION_DEG, 1.3 * far_deg))
    )
    found = _likeliest_tilt(edges, roof, tilts_deg, pose)
    longer_roof = roof * (1 + np.hypot(ROOF_STD, camera.pose_std.log_focal))
    by_roof_deg = _likeliest_tilt(edges, longer_roof, tilts_deg, pose).mean - found.mean
    rolled = pose._replace(roll_deg=pose.roll_deg + camera.pose_std.roll_deg)
    by_roll_deg = _likeliest_tilt(edges, roof, tilts_deg, rolled).mean - found.mean
    pose = pose._replace(tilt_deg=found.mean)
    std = pose.horizon_slopes.tilt_deg * np.linalg.norm([found.std, by_roof_deg, by_roll_deg])
    return Normal(pose.horizon, np.hypot(std, PADDING_STD * camera.height_m / CAR_HEIGHT_M))


def _likeliest_tilt(edges: np.ndarray, roof: np.ndarray, tilts_deg: np.ndarray, pose: Pose) -> Normal:
    """Each vehicle's height is scored by a kernel density of the others'. roof: (vehicle, 1), the k of each."""
    log_likelihood = np.empty((len(tilts_deg), len(GROUP_WIDTHS)))
    for row, tilt_deg in enumerate(tilts_deg):
        rays = edge_rays(edges, mount_axes(90.0, tilt_deg, pose.roll_deg))
        bottom, top = (-ray[..., 2] / np.maximum(ray[..., 1], 1e-3) for ray in rays)
        height = (bottom - top) / np.maximum(bottom, 1e-3) / (1 + roof * np.maximum(top, 0))
        log_height = np.log(np.median(height, axis=1)).astype(np.float32)
        apart = np.square(log_height[:, None] - log_height)
        np.fill_diagonal(apart, np.inf)
        for column, width in enumerate(GROUP_WIDTHS.tolist()):
            density = np.exp(-apart / (2 * width**2)).mean(axis=1) / (width * np.sqrt(2 * np.pi))
            log_likelihood[row, column] = np.log(density + LONE_DENSITY).sum()
    chance = softmax(EVIDENCE_SHARE * log_likelihood).sum(axis=1)
    mean_deg = chance @ tilts_deg
    return Normal(mean_deg, np.sqrt(chance @ ((tilts_deg - mean_deg) ** 2 + np.gradient(tilts_deg) ** 2 / 4)))


def _clear_views(traffic: Traffic, aspect: float) -> np.ndarray:
    """(vehicle, KEPT_BOXES, 4): boxes that show the whole height of each vehicle that moves, in order of time."""
    corners, width, height = to_corners(traffic.box), traffic.box[..., 2], aspect * traffic.box[..., 3]
    is_cut = np.abs(corners - 0.5) > 0.5 - BORDER
    is_whole = ~is_cut[..., 1::2].any(axis=2) & (~is_cut.any(axis=2) | (width > WHOLE_HEIGHT_WIDTH * height))
    is_clear, is_vehicle = is_whole & ~_is_behind(corners), width > NARROWEST * height
    views: list[np.ndarray] = []
    for moments in members(traffic.pass_id):
        frame, slot = np.nonzero(is_vehicle[moments])
        if not len(frame) or len(views) >= MOST_VEHICLES:
            continue
        moment = moments[frame]
        tracked = track_pass(moment, traffic.box[moment, slot], np.ones(len(slot)), traffic.time_s)
        usable = np.flatnonzero(tracked.moving & is_clear[moment, slot])
        for track in members(tracked.track[usable]):
            if len(track) >= FEWEST_BOXES:
                views.append(tracked.boxes[usable[track[np.linspace(0, len(track) - 1, KEPT_BOXES).astype(int)]]])
    return np.array(views, float).reshape(-1, KEPT_BOXES, 4)


def _is_behind(corners: np.ndarray) -> np.ndarray:
    """bool (moment, box): whether a box touches one that reaches further down, and so is nearer."""
    left, _, right, bottom = np.moveaxis(corners[:, :, None], 3, 0)
    other_left, other_top, other_right, other_bottom = np.moveaxis(corners[:, None], 3, 0)
    touch = (other_left < right + TOUCH) & (other_right > left - TOUCH) & (other_top < bottom + TOUCH)
    return (touch & (other_bottom > bottom)).any(axis=2)
