"""Where each car stood, from boxes of which any edge may be hidden.

Other traffic and the image's border can only shrink a box. So an edge that lies well inside the car's outline is taken
as hidden, and counts for nothing. The car's smooth motion then says where that edge would have been.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.ndimage import median_filter
from scipy.sparse.linalg import spsolve

from beamtwin.analysis.twin.car_outline import OUTWARDS, CarsInView, to_edges

BORDER = 0.015
"""An edge this near to the image's border counts as cut by it."""
OUTLINE_MISFIT_M = 0.015
"""How far a car's own edge strays from that of the outline."""
HIDDEN_STDS, WRONG_STDS = 3.0, 6.0
"""An edge counts half when it lies this far inside the outline, or this far outside it."""
ACCELERATION_M2_S3 = 1.0
"""The spectral density of a car's acceleration."""
JUMP_STEPS = 3.0
MAX_STEP_SHARE = 0.3
"""No step moves a car by more than this share of its range."""


@dataclass(frozen=True)
class BoxTracks:
    """Boxes in order of track and time."""

    edges: np.ndarray
    """(frame, 4): left, top, right and bottom, in image widths from the image's centre."""
    track: np.ndarray
    """int (frame,), counted from 0 without gaps."""
    time_s: np.ndarray
    """(frame,), rising in each track."""
    aspect: float
    """The image's height over its width."""

    @classmethod
    def of(cls, box: np.ndarray, track_id: np.ndarray, time_s: np.ndarray, aspect: float) -> "BoxTracks":
        edges = to_edges(box, aspect)
        return cls(edges, np.cumsum(np.append(False, _is_new_track(edges, track_id, time_s))), time_s, aspect)

    def select(self, frames: np.ndarray) -> "BoxTracks":
        """frames: at least one of each track."""
        return replace(self, edges=self.edges[frames], track=self.track[frames], time_s=self.time_s[frames])

    @cached_property
    def is_cut(self) -> np.ndarray:
        """bool (frame, 4)."""
        return self.edges * OUTWARDS > np.array([1, self.aspect, 1, self.aspect]) / 2 - BORDER

    def lane_spread(self, is_clear: np.ndarray) -> float:
        """How far the clear boxes' feet spread across the line that they follow, in heights of a box."""
        left, top, right, bottom = self.edges[is_clear].T
        feet = np.column_stack([(left + right) / 2, bottom])
        feet -= feet.mean(axis=0)
        across = feet @ np.linalg.eigh(feet.T @ feet).eigenvectors[:, 0] / np.maximum(bottom - top, 1e-3)
        return float(np.ptp(np.percentile(across, [5, 95])))

    @cached_property
    def _inner(self) -> np.ndarray:
        """The frames that have a neighbour on either side in their track."""
        return np.flatnonzero(self.track[:-2] == self.track[2:]) + 1

    @cached_property
    def _gaps_s(self) -> tuple[np.ndarray, np.ndarray]:
        """Before and after each inner frame."""
        steps_s = np.diff(self.time_s)
        return steps_s[self._inner - 1], steps_s[self._inner]

    @cached_property
    def _swerve(self) -> sparse.csr_array:
        """(inner frame, frame): takes from each value the line between its two neighbours."""
        before_s, after_s = self._gaps_s
        shares = np.column_stack([-after_s, before_s + after_s, -before_s]) / (before_s + after_s)[:, None]
        columns, starts = self._inner[:, None] + [-1, 0, 1], 3 * np.arange(len(shares) + 1)
        return sparse.csr_array((shares.ravel(), columns.ravel(), starts), shape=(len(shares), len(self.track)))

    @cached_property
    def jitter_s(self) -> float:
        """How far a picture's true time strays from its stamp, judged by how unevenly the boxes move."""
        if not len(self._inner):
            return 0.0
        x = self.edges[:, [0, 2]].mean(axis=1)
        speed = np.abs(x[self._inner + 1] - x[self._inner - 1]) / np.add(*self._gaps_s)
        is_fast = speed >= np.median(speed)
        return float(np.percentile(np.abs(self._swerve @ x)[is_fast] / np.maximum(speed[is_fast], 1e-3), 68))

    def motion_precision(self, cars: CarsInView) -> sparse.csr_array:
        """(2 frame, 2 frame): the prior of smooth driving, over each frame's east and north in turn."""
        inner, (before_s, after_s) = self._inner, self._gaps_s
        if not len(inner) or self.jitter_s > np.median(before_s):  # the frames are in no order of time
            return sparse.csr_array((cars.place_m.size, cars.place_m.size))
        across = ACCELERATION_M2_S3 * (before_s * after_s) ** 2 / (3 * (before_s + after_s)) + 1e-5
        speed_mps = np.linalg.norm(cars.place_m[inner + 1] - cars.place_m[inner - 1], axis=1) / (before_s + after_s)
        along = across + (self.jitter_s * speed_mps) ** 2
        forward = np.column_stack([np.cos(cars.heading_rad[inner]), np.sin(cars.heading_rad[inner])])
        onto_forward = forward[:, :, None] * forward[:, None, :]
        precision = onto_forward / along[:, None, None] + (np.eye(2) - onto_forward) / across[:, None, None]
        swerve = sparse.kron(self._swerve, np.eye(2), format="csr")
        return swerve.T @ _block_diagonal(precision) @ swerve


@dataclass(frozen=True)
class EdgeErrors:
    """The outlines against the boxes. Arrays are (frame, 4) unless said."""

    error: np.ndarray
    """The outline's edge less the box's."""
    std: np.ndarray
    """(frame, 1): of an edge that is in plain view."""
    weight: np.ndarray
    """From 0 for an edge that is hidden or wrong, to 1."""
    by_place: np.ndarray
    """(frame, 4, 2): the derivatives of the error."""

    @classmethod
    def of(
        cls, boxes: BoxTracks, cars: CarsInView, outermost: np.ndarray, edge_std: float, slack_m: float = 0.0
    ) -> "EdgeErrors":
        """edge_std: the detector's error. slack_m: a further misfit, allowed while the fit is rough."""
        edges = cars.edges(outermost) + cars.misfit_terms @ cars.misfit_m
        std = np.hypot(edge_std, np.hypot(OUTLINE_MISFIT_M, slack_m) * cars.widths_per_m)[:, None]
        inside = (edges - boxes.edges) * OUTWARDS / std
        weight = np.where(inside > 0, 1 / (1 + (inside / HIDDEN_STDS) ** 4), 1 / (1 + (inside / WRONG_STDS) ** 2))
        weight[boxes.is_cut & (inside > 0)] = 0.0
        # What hides one end of a car may also hide its highest and its lowest point.
        weight[:, 1::2] *= np.where(inside[:, 1::2] > 0, weight[:, ::2].min(axis=1, keepdims=True), 1.0)
        return cls(edges - boxes.edges, std, weight, cars.slopes(outermost, "place_m"))

    @property
    def in_view(self) -> np.ndarray:
        """(frame,): near 1 for a box that shows the whole car, and near 0 for any other."""
        return self.weight.min(axis=1)


def step_places(boxes: BoxTracks, cars: CarsInView, errors: EdgeErrors) -> np.ndarray:
    """(frame, 2): the places after one Gauss-Newton step, which weighs the edges against smooth motion."""
    limit_m = MAX_STEP_SHARE * np.maximum(np.linalg.norm(cars.place_m, axis=1), 2.0)
    weighted = errors.by_place.mT * (errors.weight / errors.std**2)[:, None]
    own = weighted @ errors.by_place + np.eye(2) / limit_m[:, None, None] ** 2
    motion = boxes.motion_precision(cars)
    gradient = (weighted @ errors.error[..., None]).ravel() + motion @ cars.place_m.ravel()
    step_m = -spsolve((_block_diagonal(own) + motion).tocsc(), gradient, permc_spec="NATURAL").reshape(-1, 2)
    return cars.place_m + step_m / np.maximum(np.linalg.norm(step_m, axis=1) / limit_m, 1.0)[:, None]


def _is_new_track(edges: np.ndarray, track_id: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """bool (frame - 1,): for each frame but the first. A track also ends where its box jumps to another vehicle.

    In a jump both sides move by far more than they do just before and after, and than the box's own height.
    """
    is_new = np.diff(track_id) != 0
    moves, steps_s = np.abs(np.diff(edges[:, [0, 2]], axis=0)), np.where(is_new, np.inf, np.diff(time_s))
    usual_move = median_filter(moves.max(axis=1) / steps_s, size=5, mode="mirror") * np.where(is_new, 0.0, steps_s)
    height = edges[:, 3] - edges[:, 1]
    return is_new | (moves.min(axis=1) > JUMP_STEPS * usual_move + np.minimum(height[1:], height[:-1]) / 2)


def _block_diagonal(blocks: np.ndarray) -> sparse.csr_array:
    """From (block, 2, 2)."""
    count = len(blocks)
    return sparse.bsr_array((blocks, np.arange(count), np.arange(count + 1)), shape=(2 * count, 2 * count)).tocsr()
