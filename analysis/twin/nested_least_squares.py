"""Least squares with unknowns on three levels: those that all frames share, each track's own, and each frame's own.

The frames' unknowns and then the tracks' are eliminated by Schur complements, so the work grows as the frames do.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.sim.data.passes import pass_slices


class Rows(NamedTuple):
    """Residuals and their derivatives, in standard deviations. Frames are in order of track."""

    residual: np.ndarray
    """(frame, row)."""
    by_frame: np.ndarray
    by_track: np.ndarray
    by_shared: np.ndarray
    """Each is (frame, row, unknown)."""

    def scaled(self, factor: np.ndarray) -> "Rows":
        """factor: (frame, row)."""
        return Rows(self.residual * factor, *(slopes * factor[..., None] for slopes in self[1:]))

    def joined(self, other: "Rows") -> "Rows":
        return Rows(*(np.concatenate(pair, axis=1) for pair in zip(self, other, strict=True)))


class Prior(NamedTuple):
    """Independent Gaussians. Both arrays have the shape of the unknowns."""

    excess: np.ndarray
    """The present values less the means."""
    std: np.ndarray

    @classmethod
    def at_mean(cls, std: np.ndarray) -> "Prior":
        return cls(np.zeros(std.shape), std)


class Solution(NamedTuple):
    shared_step: np.ndarray
    shared_precision: np.ndarray
    """(unknown, unknown), with all other unknowns marginalised."""
    own_step: np.ndarray
    """(group, unknown). A group is a track, or a beam."""
    own_covariance: np.ndarray
    """(group, unknown, unknown), were the shared unknowns known."""

    @property
    def own_variance(self) -> np.ndarray:
        """(group, unknown)."""
        return np.diagonal(self.own_covariance, axis1=1, axis2=2)


def solve_nested(rows: Rows, track: np.ndarray, of_tracks: Prior, of_shared: Prior) -> Solution:
    """One Gauss-Newton step. track: int (frame,), from 0."""
    # The residual rides along as the last column, which turns each Gram matrix's last column into a gradient.
    rest = np.concatenate([rows.by_track, rows.by_shared, rows.residual[..., None]], axis=2)
    ridge = 1e-7 * np.eye(rows.by_frame.shape[2])  # for a frame whose rows all count for nothing
    coupling = np.linalg.solve(rows.by_frame.mT @ rows.by_frame + ridge, rows.by_frame.mT @ rest)
    unexplained, frames_and_rows = rest - rows.by_frame @ coupling, ([0, 1], [0, 1])
    gram = np.stack([np.tensordot(rest[own], unexplained[own], frames_and_rows) for own in pass_slices(track)])
    return solve_groups(gram, of_tracks, of_shared)


def solve_groups(gram: np.ndarray, of_groups: Prior, of_shared: Prior) -> Solution:
    """One step for groups of rows that meet only in the shared unknowns.

    gram: (group, column, column), which is overwritten. Its columns are the group's own unknowns, the shared ones, and
        the residual.
    """
    count = of_groups.std.shape[1]
    own, others = slice(count), slice(count, None)
    gram[:, own, own] += np.eye(count) / of_groups.std[:, None] ** 2
    gram[:, own, -1] += of_groups.excess / of_groups.std**2
    covariance = np.linalg.inv(gram[:, own, own])
    coupling = covariance @ gram[:, own, others]
    reduced = (gram[:, others, others] - gram[:, others, own] @ coupling).sum(axis=0)

    precision = reduced[:-1, :-1] + np.diag(of_shared.std**-2.0)
    step = -np.linalg.solve(precision, reduced[:-1, -1] + of_shared.excess / of_shared.std**2)
    return Solution(step, precision, -coupling @ np.append(step, 1.0), covariance)
