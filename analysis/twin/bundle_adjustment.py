"""The camera's pose, and where each car stood, from unlabelled boxes and GPS fixes: a small bundle adjustment.

A car's outline, projected through a pinhole, should fill each box, and its GPS fixes should follow it:

    fix = turned(place - (ahead + delay speed) heading) + shift + the track's own offset and drift

All frames share the camera's pose, the usual car, and the tie to the GPS. Each track has a car and a GPS error of its
own, so a track counts as one witness however many frames it has. How much the cars and the fixes vary is learnt too.
The GPS sets the scale, or else the size of a generic car. Places are in the camera's own axes, as in `car_outline`.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import percentile_filter

from beamtwin.analysis.twin.box_tracks import BoxTracks, EdgeErrors, step_places
from beamtwin.analysis.twin.car_outline import CAR_HEIGHT_M, MISFIT_TERMS, NUDGE, OUTWARDS, CarsInView, Pose, Shape
from beamtwin.analysis.twin.geometry import Normal
from beamtwin.analysis.twin.nested_least_squares import Prior, Rows, Solution, solve_nested
from beamtwin.analysis.twin.tracks import headings


class GpsTie(NamedTuple):
    turn_deg: Any
    """From the camera's axes to the GPS's, anticlockwise."""
    shift_east_m: Any
    shift_north_m: Any
    """Where the GPS would put the camera."""
    ahead_m: Any
    delay_s: Any
    """How far the car's middle is ahead of its fix, and by how much more for each metre a second."""


POSE, SHAPE, TIE, MISFIT = slice(0, 4), slice(4, 8), slice(8, 13), slice(13, 13 + MISFIT_TERMS)
"""The parts of the vector of shared unknowns."""
ROLL, LOG_HEIGHT, LOG_FOCAL, TURN, SHIFT = 1, 2, 3, 8, slice(9, 11)
OWN_SHAPE, OWN_OFFSET, OWN_DRIFT = slice(0, 4), slice(4, 6), slice(6, 8)
"""The parts of a track's own unknowns. The drift is the change of its GPS error from its start to its end."""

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
TAIL_FREEDOM = 3.0
"""Most priors have Student's tails: the transmitter may be a van, and a station's logged place may be far off."""
UNKNOWN_SHIFT_M = 100.0
HELD_STD = 1e-4
"""Of an unknown that is not to move."""
LOG_FOCAL_RANGE = (np.log(0.1), np.log(10.0))
SMALL_ZOOM = 0.015
ONE_LANE_SPREAD = 0.2
"""A smaller `BoxTracks.lane_spread` is that of one straight lane."""

INDEPENDENT_BOXES, INDEPENDENT_FIXES = 8, 3
"""The frames of a track err together, so all of them count as no more than this many."""
LEAST_BOX_WEIGHT = 0.03
"""Of the edges in view of a box that is partly hidden. What hides one edge often trims the others."""
POSE_FRAMES, POSE_FRAMES_PER_TRACK = 600, 12
"""The shared unknowns are fitted to about this many frames, or to this many of each track if those are more."""
SLACK_M = np.concatenate([np.geomspace(0.4, 0.01, 14), np.zeros(6)])
"""For each step: the misfit that an edge is allowed before it can be judged hidden."""
WIDENING, WIDENING_WITHOUT_GPS = 1.6, 3.0
"""Laplace's standard deviations are too small by about these factors, on simulated sites with traffic."""
MEDIAN_TO_STD = 1.4826


class Fixes(NamedTuple):
    """The GPS in the frames that have a box."""

    position_m: np.ndarray
    """(frame, 2), NaN where there is none."""
    speed_mps: np.ndarray
    """(frame,)."""


@dataclass(frozen=True)
class CameraFit:
    boxes: BoxTracks
    fixes: Fixes
    prior: Prior
    """Its `excess` holds the means of the shared unknowns."""
    shared: np.ndarray
    own: np.ndarray
    """(track, unknown)."""
    place_m: np.ndarray
    """(frame, 2): the middle of each car."""
    heading_rad: np.ndarray
    """(frame,), anticlockwise from east."""
    covariance: np.ndarray
    """Of the shared unknowns."""
    own_std: np.ndarray
    """How much each of the tracks' own unknowns varies."""
    in_view: np.ndarray
    """(frame,): near 1 for a box that shows the whole car, and near 0 for any other."""
    edge_std: float = 0.002
    fix_std_m: float = 1.0
    """The errors of one edge and of one fix that the tracks' own unknowns leave."""
    horizon: Normal | None = None
    """What the other traffic says of `Pose.horizon`."""
    has_one_lane: bool = False
    """The camera can then turn about the lane and see the same, and the cars' differences would pull it to the ground.
    So the horizon is held, or without one the usual height, and the variance of what was held is added afterwards."""

    @property
    def pose(self) -> Pose:
        return Pose(*self.shared[POSE])

    @property
    def pose_std(self) -> Pose:
        return Pose(*np.sqrt(np.diag(self.covariance))[POSE])

    @property
    def tie(self) -> GpsTie:
        return GpsTie(*self.shared[TIE])

    @property
    def gps_origin_m(self) -> np.ndarray:
        """(2,): the place that the fixes count from, in the camera's axes."""
        origin = -(self.shared[SHIFT] @ [1, 1j]) * np.exp(-1j * np.radians(self.tie.turn_deg))
        return np.array([origin.real, origin.imag])

    @property
    def has_gps(self) -> bool:
        return bool(np.isfinite(self.fixes.position_m).any())

    @property
    def widening(self) -> float:
        return WIDENING if self.has_gps else WIDENING_WITHOUT_GPS

    @property
    def focal_widths(self) -> float:
        """The focal length, in image widths."""
        return float(np.exp(self.pose.log_focal))

    @property
    def height_m(self) -> float:
        return float(np.exp(self.pose.log_height))

    @property
    def car_size_m(self) -> np.ndarray:
        """Length, width and height of the usual car."""
        return Shape(*self.shared[SHAPE]).size_m

    @property
    def cars(self) -> CarsInView:
        shape = self.shared[SHAPE] + self.own[self.boxes.track, OWN_SHAPE]
        return CarsInView(self.pose, shape, self.place_m, self.heading_rad, self.shared[MISFIT])

    @property
    def clear_frames(self) -> np.ndarray:
        """bool (frame,): from the first to the last box of each track that shows the whole car."""
        track, seen = self.boxes.track, np.append(0, np.cumsum(self.in_view > 0.5))
        before, after = seen[np.searchsorted(track, track)], seen[np.searchsorted(track, track, "right")]
        return (seen[1:] > before) & (seen[:-1] < after)

    @property
    def roof_m(self) -> np.ndarray:
        """(frame, 3): the middle of each roof, from the camera."""
        return np.column_stack([self.place_m, Shape(*self.cars.shape.T).size_m[:, 2] - self.height_m])


def fit_camera(boxes: BoxTracks, fixes: Fixes, log_focal: Normal, stands_apart: bool) -> CameraFit:
    """log_focal: its prior. stands_apart: whether the camera is known not to stand where the fixes count from."""
    mean, std = np.zeros(MISFIT.stop), np.concatenate([POSE_STD, USUAL_SHAPE_STD, TIE_STD, MISFIT_STD_M])
    mean[POSE], (mean[LOG_FOCAL], std[LOG_FOCAL]) = POSE_MEAN, log_focal
    if stands_apart:
        std[SHIFT] = UNKNOWN_SHIFT_M
    start = _first_guess(boxes, fixes, Prior(mean, std))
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
    mean, std = fit.prior.excess.copy(), fit.prior.std.copy()
    mean[LOG_FOCAL], std[LOG_FOCAL] = shared[LOG_FOCAL], HELD_STD
    fit = replace(fit, prior=Prior(mean, std), shared=shared, place_m=zoomed.place_m, heading_rad=zoomed.heading_rad)
    if abs(change) > SMALL_ZOOM:  # the cars now show other sides
        fit = _adjusted(fit, SLACK_M[5::2] if abs(change) > 3 * SMALL_ZOOM else SLACK_M[-2:])
    further_variance = log_focal.std**2 - fit.covariance[LOG_FOCAL, LOG_FOCAL]
    return replace(fit, covariance=fit.covariance + np.outer(follows, follows) * further_variance)


def _first_guess(boxes: BoxTracks, fixes: Fixes, prior: Prior) -> CameraFit:
    """A box's height gives its depth, its upper edge the tilt, and the fixes' middle the turn."""
    shared, focal = prior.excess.copy(), np.exp(prior.excess[LOG_FOCAL])
    left, top, right, bottom = boxes.edges.T
    depth_m = focal * CAR_HEIGHT_M / np.maximum(bottom - top, 1e-3)
    for frames in np.split(np.arange(len(top)), np.flatnonzero(np.diff(boxes.track)) + 1):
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
    own, heading_rad = np.zeros((boxes.track[-1] + 1, len(OWN_STD))), headings(place_m, boxes.track)
    return CameraFit(
        boxes, fixes, prior, shared, own, place_m, heading_rad, np.diag(prior.std**2), OWN_STD, np.ones(len(top))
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
    fix_rows, fix_error_m = _fix_rows(fit)
    rows = _box_rows(boxes, cars, errors, _blind_to_zoom(cars, errors, by_pose), by_shape).joined(fix_rows)
    if fit.horizon is not None:
        rows = rows.joined(_horizon_rows(fit, fit.horizon))

    of_tracks = Prior(fit.own, _with_tails(fit.own, fit.own_std))
    solution = solve_nested(rows, boxes.track, of_tracks, _shared_prior(fit))
    share = 1 / max(1.0, np.abs(solution.shared_step[POSE] / Pose(5.0, 5.0, 0.25, 0.15)).max())
    shared_step, own_step = share * solution.shared_step, share * solution.track_step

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
    held = np.zeros(MISFIT.stop)
    if fit.horizon is None:
        held[LOG_HEIGHT], std = 1.0, POSE_STD.log_height
    else:
        held[POSE], std = fit.pose.horizon_slopes, fit.horizon.std
    follows = covariance @ held / (held @ covariance @ held)
    return covariance + np.outer(follows, follows) * std**2


def _blind_to_zoom(cars: CarsInView, errors: EdgeErrors, by_pose: np.ndarray) -> np.ndarray:
    """The derivatives by the pose, changed so that the boxes say nothing about the focal length.

    They could do so only through the finer shape of the outline, which real cars and detectors do not keep to.
    """
    zoomed = cars.zoomed(NUDGE)
    pose_change, place_change = np.subtract(zoomed.pose, cars.pose), zoomed.place_m - cars.place_m
    blind = by_pose.copy()
    blind[..., LOG_FOCAL] -= (by_pose @ pose_change + (errors.by_place @ place_change[..., None])[..., 0]) / NUDGE
    return blind


def _box_rows(
    boxes: BoxTracks, cars: CarsInView, errors: EdgeErrors, by_pose: np.ndarray, by_shape: np.ndarray
) -> Rows:
    by_track, by_shared = np.zeros((*errors.error.shape, len(OWN_STD))), np.zeros((*errors.error.shape, MISFIT.stop))
    by_track[..., OWN_SHAPE], by_shared[..., SHAPE], by_shared[..., POSE] = by_shape, by_shape, by_pose
    by_shared[..., MISFIT] = cars.misfit_terms
    weight = np.maximum(errors.in_view, LEAST_BOX_WEIGHT)
    weight *= np.minimum(INDEPENDENT_BOXES / np.bincount(boxes.track, weight), 1.0)[boxes.track]
    rows = Rows(errors.error, errors.by_place, by_track, by_shared)
    return rows.scaled(np.sqrt(errors.weight * weight[:, None]) / errors.std)


def _fix_rows(fit: CameraFit) -> tuple[Rows, np.ndarray]:
    """Also the sizes of the errors east and north, in metres. The rows of a frame without a fix are 0."""
    tie, track, count = fit.tie, fit.boxes.track, len(fit.place_m)
    turn = np.radians(tie.turn_deg)
    turning = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    forward = np.column_stack([np.cos(fit.heading_rad + turn), np.sin(fit.heading_rad + turn)])
    turned_m = fit.place_m @ turning.T - (tie.ahead_m + tie.delay_s * fit.fixes.speed_mps)[:, None] * forward
    progress = (np.arange(count) - np.searchsorted(track, track) + 0.5) / np.bincount(track)[track] - 0.5
    own_m = fit.own[track, OWN_OFFSET] + progress[:, None] * fit.own[track, OWN_DRIFT]
    error_m = turned_m + fit.shared[SHIFT] + own_m - fit.fixes.position_m

    by_track, by_shared = np.zeros((count, 2, len(OWN_STD))), np.zeros((count, 2, MISFIT.stop))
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
    std_m = _with_tails(np.linalg.norm(rows.residual, axis=1) / np.sqrt(2), fit.fix_std_m)
    return rows.scaled(np.tile((has_fix * np.sqrt(share) / std_m)[:, None], 2)), np.abs(error_m[has_fix]).ravel()


def _horizon_rows(fit: CameraFit, horizon: Normal) -> Rows:
    """One measurement, shared out over the frames. Its deviation is honest, so the widening is taken off first."""
    count, error = len(fit.place_m), fit.pose.horizon - horizon.mean
    by_shared = np.zeros((count, 1, MISFIT.stop))
    by_shared[..., POSE] = fit.pose.horizon_slopes
    rows = Rows(np.full((count, 1), error), np.zeros((count, 1, 2)), np.zeros((count, 1, len(OWN_STD))), by_shared)
    # Student's tails, since the other traffic may be on another level.
    std = HELD_STD if fit.has_one_lane else _with_tails(np.array(error), horizon.std)
    return rows.scaled(np.full((count, 1), fit.widening / (std * np.sqrt(count))))


def _shared_prior(fit: CameraFit) -> Prior:
    excess, std = fit.shared - fit.prior.excess, fit.prior.std.copy()
    excess[TURN] = 0.0
    size = np.abs(excess)
    size[SHIFT] = np.linalg.norm(excess[SHIFT])
    for part in (SHAPE, TIE):
        std[part] = _with_tails(size[part], std[part])
    # Along a straight road these rest mostly on their priors, which the rows would outvote by claiming too much.
    std[ROLL] /= fit.widening
    std[SHIFT] /= fit.widening
    if fit.has_one_lane and fit.horizon is None:
        std[LOG_HEIGHT] = HELD_STD
    return Prior(excess, std)


def _with_tails(excess: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """The standard deviation of the Gaussian that pulls on this excess as Student's t of this scale does."""
    return np.sqrt((TAIL_FREEDOM * scale**2 + excess**2) / (TAIL_FREEDOM + 1))


def _learnt_own_std(fit: CameraFit, prior: Prior, solution: Solution) -> np.ndarray:
    """MacKay's update: the weighted sum of squares, over the number of values that the data determines."""
    squares = ((fit.own + solution.track_step) ** 2 * (fit.own_std / prior.std) ** 2 / OWN_STD**2).sum(axis=0)
    determined = (1 - solution.track_variance / prior.std**2).sum(axis=0)
    factor = np.empty(len(OWN_STD))
    for part in (OWN_SHAPE, OWN_OFFSET, OWN_DRIFT):
        factor[part] = (squares[part].sum() + OWN_STD_TRACKS) / (determined[part].sum() + OWN_STD_TRACKS)
    return OWN_STD * np.sqrt(factor)


def _edge_std(errors: EdgeErrors) -> float:
    """From the edges that lie outside the outline, which nothing can have hidden."""
    outside = -(errors.error * OUTWARDS)
    outside = outside[outside > 0]
    return max(MEDIAN_TO_STD * float(np.median(outside)), 0.0003) if len(outside) else 0.002
