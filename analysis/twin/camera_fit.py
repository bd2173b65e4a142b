"""The unknowns of the bundle adjustment, and what it has found of them.

Places are in the camera's own axes, as in `car_outline`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from beamtwin.analysis.twin.box_tracks import BoxTracks
from beamtwin.analysis.twin.car_outline import MISFIT_TERMS, CarsInView, Pose, Shape
from beamtwin.analysis.twin.geometry import Normal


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
NUM_SHARED, NUM_OWN = MISFIT.stop, OWN_DRIFT.stop

HELD_STD = 1e-4
"""Of an unknown that is not to move."""
WIDENING, WIDENING_WITHOUT_GPS = 1.6, 3.0
"""Laplace's standard deviations are too small by about these factors, on simulated sites with traffic."""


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
    prior_mean: np.ndarray
    prior_std: np.ndarray
    """Of the shared unknowns."""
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
