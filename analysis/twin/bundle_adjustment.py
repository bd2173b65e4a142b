"""The camera's pose, and where each car stood, from unlabelled boxes and GPS fixes: a small bundle adjustment.

A car's outline, projected through a pinhole, should fill each box, and its GPS fixes should follow it:

    fix = turned(place - (ahead + delay speed) heading) + shift + the track's own offset and drift

All frames share the camera's pose, the usual car, and the tie to the GPS. Each track has a car and a GPS error of its
own, so a track counts as one witness however many frames it has. How much the cars and the fixes vary is learnt too.
The GPS sets the scale, or else the size of a generic car.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import percentile_filter

from beamtwin.analysis.twin.angles import MEDIAN_TO_STD
from beamtwin.analysis.twin.box_tracks import BoxTracks, EdgeErrors, step_places
from beamtwin.analysis.twin.camera_fit import (
    HELD_STD,
    LOG_FOCAL,
    LOG_HEIGHT,
    MISFIT,
    NUM_OWN,
    NUM_SHARED,
    OWN_DRIFT,
    OWN_OFFSET,
    OWN_SHAPE,
    POSE,
    ROLL,
    SHAPE,
    SHIFT,
    TIE,
    TURN,
    CameraFit,
    Fixes,
    GpsTie,
)
from beamtwin.analysis.twin.camera_rows import box_rows, fix_rows, horizon_rows, with_tails
from beamtwin.analysis.twin.car_outline import CAR_HEIGHT_M, MISFIT_TERMS, OUTWARDS, Pose, Shape
from beamtwin.analysis.twin.geometry import Normal
from beamtwin.analysis.twin.nested_least_squares import Prior, Solution, solve_nested
from beamtwin.analysis.twin.tracks import headings
from beamtwin.sim.data.passes import pass_slices

POSE_MEAN = Pose(tilt_deg=5.0, roll_deg=0.0, log_height=np.log(4.0), log_focal=0.0)
POSE_STD = Pose(tilt_deg=15.0, roll_deg=3.0, log_height=0.8, log_focal=1.0)
USUAL_SHAPE_STD = Shape(log_length=0.05, log_width=0.05, log_height=0.07, roof_end=0.08)
TIE_STD = GpsTie(turn_deg=1000.0, shift_east_m=2.0, shift_north_m=2.0, ahead_m=0.8, delay_s=0.1)
MISFIT_STD_M = np.full(MISFIT_TERMS, 0.02)
"""Real cars are not the outline, and more tracks do not average that away."""
OWN_SHAPE_STD = Shape(log_length=0.05, log_width=0.04, log_height=0.08, roof_end=0.08)
OWN_STD = np.array([*OWN_SHAPE_STD, 1.0, 1.0, 0.5, 0.5])
"""Of a track's own unknowns, before the tracks say more."""
OWN_STD_TRACKS = 1.0
"""The weight of that prior, in tracks."""
UNKNOWN_SHIFT_M = 100.0
LOG_FOCAL_RANGE = (np.log(0.1), np.log(10.0))
SMALL_ZOOM = 0.015
ONE_LANE_SPREAD = 0.2
"""A smaller `BoxTracks.lane_spread` is that of one straight lane."""

POSE_FRAMES, POSE_FRAMES_PER_TRACK = 600, 12
"""The shared unknowns are fitted to about this many frames, or to this many of each track if those are more."""
SLACK_M = np.concatenate([np.geomspace(0.4, 0.01, 14), np.zeros(6)])
"""For each step: the misfit that an edge is allowed before it can be judged hidden."""


def fit_camera(boxes: BoxTracks, fixes: Fixes, log_focal: Normal, stands_apart: bool) -> CameraFit:
    """log_focal: its prior. stands_apart: whether the camera is known not to stand where the fixes count from."""
    mean, std = np.zeros(NUM_SHARED), np.concatenate([POSE_STD, USUAL_SHAPE_STD, TIE_STD, MISFIT_STD_M])
    mean[POSE], (mean[LOG_FOCAL], std[LOG_FOCAL]) = POSE_MEAN, log_focal
    if stands_apart:
        std[SHIFT] = UNKNOWN_SHIFT_M
    start = _first_guess(boxes, fixes, mean, std)
    fit = _adjusted(start, SLACK_M)
    if boxes.lane_spread(fit.in_view >= min(0.5, fit.in_view.max())) < ONE_LANE_SPREAD:
        return _adjusted(replace(start, has_one_lane=True), SLACK_M)
    return fit


def with_horizon(fit: CameraFit, horizon: Normal) -> CameraFit:
    """The fit with a second witness of `Pose.horizon`."""
    return _adjusted(replace(fit, horizon=horizon), SLACK_M[5::2])


def refocused(fit: CameraFit, log_focal: Normal) -> CameraFit:
    """The fit under a focal length that is better known, with that uncertainty passed on to the other unknowns."""
    follows = fit.covariance[LOG_FOCAL] / fit.covariance[LOG_FOCAL, LOG_FOCAL]
    change = float(np.clip(log_focal.mean, *LOG_FOCAL_RANGE)) - fit.pose.log_focal
    shared, zoomed = fit.shared + follows * change, fit.cars.zoomed(change)
    shared[POSE] = zoomed.pose
    mean, std = fit.prior_mean.copy(), fit.prior_std.copy()
    mean[LOG_FOCAL], std[LOG_FOCAL] = shared[LOG_FOCAL], HELD_STD
    fit = replace(
        fit, prior_mean=mean, prior_std=std, shared=shared, place_m=zoomed.place_m, heading_rad=zoomed.heading_rad
    )
    if abs(change) > SMALL_ZOOM:  # the cars now show other sides
        fit = _adjusted(fit, SLACK_M[5::2] if abs(change) > 3 * SMALL_ZOOM else SLACK_M[-2:])
    further_variance = log_focal.std**2 - fit.covariance[LOG_FOCAL, LOG_FOCAL]
    return replace(fit, covariance=fit.covariance + np.outer(follows, follows) * further_variance)


def _first_guess(boxes: BoxTracks, fixes: Fixes, mean: np.ndarray, std: np.ndarray) -> CameraFit:
    """A box's height gives its depth, its upper edge the tilt, and the fixes' middle the turn. mean, std: the prior."""
    shared, focal = mean.copy(), np.exp(mean[LOG_FOCAL])
    left, top, right, bottom = boxes.edges.T
    depth_m = focal * CAR_HEIGHT_M / np.maximum(bottom - top, 1e-3)
    for frames in pass_slices(boxes.track):
        depth_m[frames] = percentile_filter(depth_m[frames], 40, size=7, mode="nearest")  # a hidden car seems far
    place_m = np.column_stack([(left + right) / 2 / focal * depth_m, depth_m])
    below_horizon = np.arctan2(np.exp(POSE_MEAN.log_height), depth_m)
    shared[POSE] = Pose(*shared[POSE])._replace(
        tilt_deg=np.degrees(np.median(below_horizon - np.arctan(bottom / focal)))
    )

    has_fix = np.isfinite(fixes.position_m[:, 0])
    if has_fix.any():
        by_camera, by_gps = place_m[has_fix] @ [1, 1j], fixes.position_m[has_fix] @ [1, 1j]
        turn = np.vdot(by_camera - by_camera.mean(), by_gps - by_gps.mean())
        turn += 1e-3 * np.vdot(by_camera, by_gps)  # decides for a car that stands still
        shift = by_gps.mean() - np.exp(1j * np.angle(turn)) * by_camera.mean()
        shared[TURN], shared[SHIFT] = np.degrees(np.angle(turn)), (shift.real, shift.imag)
    own, heading_rad = np.zeros((boxes.track[-1] + 1, NUM_OWN)), headings(place_m, boxes.track)
    return CameraFit(
        boxes, fixes, mean, std, shared, own, place_m, heading_rad, np.diag(std**2), OWN_STD, np.ones(len(top))
    )


def _adjusted(start: CameraFit, slacks_m: np.ndarray) -> CameraFit:
    """The shared and the tracks' unknowns from some of the frames, and then the places in all."""
    boxes, few = start.boxes, _pose_frames(start.boxes.track)
    fit = replace(
        start,
        boxes=boxes.select(few),
        fixes=Fixes(*(values[few] for values in start.fixes)),
        place_m=start.place_m[few],
        heading_rad=start.heading_rad[few],
    )
    for count, slack_m in enumerate(slacks_m):
        fit = _step(fit, slack_m)
        if count % 2:  # the headings follow from the places, and the places from the headings
            fit = replace(fit, heading_rad=headings(fit.place_m, fit.boxes.track))
    if len(few) == len(boxes.track):
        return fit

    clock_s = np.cumsum(np.abs(np.diff(boxes.time_s, prepend=0.0)) + 1e-9)  # rises from track to track as well
    place_m = np.column_stack([np.interp(clock_s, clock_s[few], axis) for axis in fit.place_m.T])
    heading_rad = np.interp(clock_s, clock_s[few], np.unwrap(fit.heading_rad))
    fit = replace(fit, boxes=boxes, fixes=start.fixes, place_m=place_m, heading_rad=heading_rad)
    outermost = fit.cars.outermost()
    for slack_m in (0.05, 0.02, 0.0):
        errors = EdgeErrors.of(boxes, fit.cars, outermost, fit.edge_std, slack_m)
        fit = replace(fit, place_m=step_places(boxes, fit.cars, errors), in_view=errors.in_view)
    return fit


def _pose_frames(track: np.ndarray) -> np.ndarray:
    """Evenly spaced frames, with both ends of every track."""
    stride = max(len(track) // max(POSE_FRAMES, POSE_FRAMES_PER_TRACK * (track[-1] + 1)), 1)
    is_end = (np.diff(track, prepend=-1) != 0) | (np.diff(track, append=-1) != 0)
    return np.flatnonzero(is_end | (np.arange(len(track)) % stride == 0))


def _step(fit: CameraFit, slack_m: float) -> CameraFit:
    """One Gauss-Newton step of all unknowns, and new estimates of how much things vary."""
    boxes, cars = fit.boxes, fit.cars
    outermost = cars.outermost()
    errors = EdgeErrors.of(boxes, cars, outermost, fit.edge_std, slack_m)
    by_pose, by_shape = (cars.slopes(outermost, by) for by in ("pose", "shape"))
    of_fixes, fix_error_m = fix_rows(fit)
    rows = box_rows(boxes, cars, errors, by_pose, by_shape).joined(of_fixes)
    if fit.horizon is not None:
        rows = rows.joined(horizon_rows(fit, fit.horizon))

    of_tracks = Prior(fit.own, with_tails(fit.own, fit.own_std))
    solution = solve_nested(rows, boxes.track, of_tracks, _shared_prior(fit))
    share = 1 / max(1.0, np.abs(solution.shared_step[POSE] / Pose(5.0, 5.0, 0.25, 0.15)).max())
    shared_step, own_step = share * solution.shared_step, share * solution.own_step

    shape_step = shared_step[SHAPE] + own_step[boxes.track, OWN_SHAPE]
    error = errors.error + by_pose @ shared_step[POSE] + (by_shape @ shape_step[..., None])[..., 0]
    error += cars.misfit_terms @ shared_step[MISFIT]
    return replace(
        fit,
        shared=fit.shared + shared_step,
        own=np.clip(fit.own + own_step, -20 * OWN_STD, 20 * OWN_STD),
        place_m=step_places(boxes, cars, replace(errors, error=error)),
        covariance=_covariance(fit, solution),
        own_std=_learnt_own_std(fit, of_tracks, solution) if slack_m < 0.1 else fit.own_std,
        in_view=errors.in_view,
        edge_std=_edge_std(errors),
        fix_std_m=max(MEDIAN_TO_STD * float(np.median(fix_error_m)), 0.1) if len(fix_error_m) else fit.fix_std_m,
    )


def _covariance(fit: CameraFit, solution: Solution) -> np.ndarray:
    covariance = np.linalg.inv(solution.shared_precision) * fit.widening**2
    if not fit.has_one_lane:
        return covariance
    held = np.zeros(NUM_SHARED)
    if fit.horizon is None:
        held[LOG_HEIGHT], std = 1.0, POSE_STD.log_height
    else:
        held[POSE], std = fit.pose.horizon_slopes, fit.horizon.std
    follows = covariance @ held / (held @ covariance @ held)
    return covariance + np.outer(follows, follows) * std**2


def _shared_prior(fit: CameraFit) -> Prior:
    excess, std = fit.shared - fit.prior_mean, fit.prior_std.copy()
    excess[TURN] = 0.0
    size = np.abs(excess)
    size[SHIFT] = np.linalg.norm(excess[SHIFT])
    for part in (SHAPE, TIE):
        std[part] = with_tails(size[part], std[part])
    # Along a straight road these rest mostly on their priors, which the rows would outvote by claiming too much.
    std[ROLL] /= fit.widening
    std[SHIFT] /= fit.widening
    if fit.has_one_lane and fit.horizon is None:
        std[LOG_HEIGHT] = HELD_STD
    return Prior(excess, std)


def _learnt_own_std(fit: CameraFit, prior: Prior, solution: Solution) -> np.ndarray:
    """MacKay's update: the weighted sum of squares, over the number of values that the data determines."""
    squares = ((fit.own + solution.own_step) ** 2 * (fit.own_std / prior.std) ** 2 / OWN_STD**2).sum(axis=0)
    determined = (1 - solution.own_variance / prior.std**2).sum(axis=0)
    factor = np.empty(NUM_OWN)
    for part in (OWN_SHAPE, OWN_OFFSET, OWN_DRIFT):
        factor[part] = (squares[part].sum() + OWN_STD_TRACKS) / (determined[part].sum() + OWN_STD_TRACKS)
    return OWN_STD * np.sqrt(factor)


def _edge_std(errors: EdgeErrors) -> float:
    """From the edges that lie outside the outline, which nothing can have hidden."""
    outside = -(errors.error * OUTWARDS)
    outside = outside[outside > 0]
    return max(MEDIAN_TO_STD * float(np.median(outside)), 0.0003) if len(outside) else 0.002
