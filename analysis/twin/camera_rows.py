"""The measurements of the bundle adjustment as rows of least squares: the boxes, the GPS fixes and the horizon."""

import numpy as np

from beamtwin.analysis.twin.box_tracks import BoxTracks, EdgeErrors
from beamtwin.analysis.twin.camera_fit import (
    HELD_STD,
    LOG_FOCAL,
    MISFIT,
    NUM_OWN,
    NUM_SHARED,
    OWN_DRIFT,
    OWN_OFFSET,
    OWN_SHAPE,
    POSE,
    SHAPE,
    SHIFT,
    TIE,
    CameraFit,
    GpsTie,
)
from beamtwin.analysis.twin.car_outline import NUDGE, CarsInView
from beamtwin.analysis.twin.geometry import Normal
from beamtwin.analysis.twin.nested_least_squares import Rows

TAIL_FREEDOM = 3.0
"""Most priors have Student's tails: the transmitter may be a van, and a station's logged place may be far off."""
INDEPENDENT_BOXES, INDEPENDENT_FIXES = 8, 3
"""The frames of a track err together, so all of them count as no more than this many."""
LEAST_BOX_WEIGHT = 0.03
"""Of the edges in view of a box that is partly hidden. What hides one edge often trims the others."""


def box_rows(boxes: BoxTracks, cars: CarsInView, errors: EdgeErrors, by_pose: np.ndarray, by_shape: np.ndarray) -> Rows:
    by_track, by_shared = np.zeros((*errors.error.shape, NUM_OWN)), np.zeros((*errors.error.shape, NUM_SHARED))
    by_track[..., OWN_SHAPE], by_shared[..., SHAPE] = by_shape, by_shape
    by_shared[..., POSE], by_shared[..., MISFIT] = _blind_to_zoom(cars, errors, by_pose), cars.misfit_terms
    weight = np.maximum(errors.in_view, LEAST_BOX_WEIGHT)
    weight *= np.minimum(INDEPENDENT_BOXES / np.bincount(boxes.track, weight), 1.0)[boxes.track]
    rows = Rows(errors.error, errors.by_place, by_track, by_shared)
    return rows.scaled(np.sqrt(errors.weight * weight[:, None]) / errors.std)


def fix_rows(fit: CameraFit) -> tuple[Rows, np.ndarray]:
    """Also the sizes of the errors east and north, in metres. The rows of a frame without a fix are 0."""
    tie, track, count = fit.tie, fit.boxes.track, len(fit.place_m)
    turn = np.radians(tie.turn_deg)
    turning = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    forward = np.column_stack([np.cos(fit.heading_rad + turn), np.sin(fit.heading_rad + turn)])
    turned_m = fit.place_m @ turning.T - (tie.ahead_m + tie.delay_s * fit.fixes.speed_mps)[:, None] * forward
    progress = (np.arange(count) - np.searchsorted(track, track) + 0.5) / np.bincount(track)[track] - 0.5
    own_m = fit.own[track, OWN_OFFSET] + progress[:, None] * fit.own[track, OWN_DRIFT]
    error_m = turned_m + fit.shared[SHIFT] + own_m - fit.fixes.position_m

    by_track, by_shared = np.zeros((count, 2, NUM_OWN)), np.zeros((count, 2, NUM_SHARED))
    by_track[..., OWN_OFFSET], by_track[..., OWN_DRIFT] = np.eye(2), progress[:, None, None] * np.eye(2)
    by_tie = GpsTie(
        turn_deg=np.radians(turned_m[:, ::-1] * [-1, 1]),
        shift_east_m=np.tile([1, 0], (count, 1)),
        shift_north_m=np.tile([0, 1], (count, 1)),
        ahead_m=-forward,
        delay_s=-forward * fit.fixes.speed_mps[:, None],
    )
    by_shared[..., TIE] = np.stack(by_tie, axis=2)

    has_fix = np.isfinite(error_m[:, 0])
    rows = Rows(np.nan_to_num(error_m), np.tile(turning, (count, 1, 1)), by_track, by_shared)
    share = np.minimum(INDEPENDENT_FIXES / np.maximum(np.bincount(track, has_fix), 1), 1.0)[track]
    std_m = with_tails(np.linalg.norm(rows.residual, axis=1) / np.sqrt(2), fit.fix_std_m)
    return rows.scaled(np.tile((has_fix * np.sqrt(share) / std_m)[:, None], 2)), np.abs(error_m[has_fix]).ravel()


def horizon_rows(fit: CameraFit, horizon: Normal) -> Rows:
    """One measurement, shared out over the frames. Its deviation is honest, so the widening is taken off first."""
    count, error = len(fit.place_m), fit.pose.horizon - horizon.mean
    by_shared = np.zeros((count, 1, NUM_SHARED))
    by_shared[..., POSE] = fit.pose.horizon_slopes
    rows = Rows(np.full((count, 1), error), np.zeros((count, 1, 2)), np.zeros((count, 1, NUM_OWN)), by_shared)
    # Student's tails, since the other traffic may be on another level.
    std = HELD_STD if fit.has_one_lane else with_tails(np.array(error), horizon.std)
    return rows.scaled(np.full((count, 1), fit.widening / (std * np.sqrt(count))))


def _blind_to_zoom(cars: CarsInView, errors: EdgeErrors, by_pose: np.ndarray) -> np.ndarray:
    """The derivatives by the pose, changed so that the boxes say nothing about the focal length.

    They could do so only through the finer shape of the outline, which real cars and detectors do not keep to.
    """
    zoomed = cars.zoomed(NUDGE)
    pose_change, place_change = np.subtract(zoomed.pose, cars.pose), zoomed.place_m - cars.place_m
    blind = by_pose.copy()
    blind[..., LOG_FOCAL] -= (by_pose @ pose_change + (errors.by_place @ place_change[..., None])[..., 0]) / NUDGE
    return blind


def with_tails(excess: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """The standard deviation of the Gaussian that pulls on this excess as Student's t of this scale does."""
    return np.sqrt((TAIL_FREEDOM * scale**2 + excess**2) / (TAIL_FREEDOM + 1))
