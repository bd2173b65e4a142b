"""Where a frame's UE lies along a row of beams, as a fractional beam index."""

import numpy as np

from beamtwin.learning.targets import Examples

LOBE_FOOT = 0.3
"""The main lobe is what rises this far from the median beam towards the best."""


def true_indices(examples: Examples, beam_index: np.ndarray) -> np.ndarray:
    """Where each frame's UE lies: the centre of the power's main lobe, or else its label's index."""
    peak = beam_index[examples.beam]
    level = examples.level[:, np.argsort(beam_index)]
    floor = np.median(level, axis=1, keepdims=True)
    lobe = np.maximum(level - (floor + LOBE_FOOT * (1 - floor)), 0)
    gaps = np.cumsum(lobe == 0, axis=1, dtype=np.int32)
    lobe *= gaps == gaps[np.arange(len(peak)), peak.astype(int), None]
    mass = lobe.sum(axis=1)
    return np.divide(lobe @ np.sort(beam_index), mass, out=peak, where=mass > 0)


def beam_order(across: np.ndarray, beam: np.ndarray, num_beams: int) -> np.ndarray:
    """Each beam's index: its number, unless sorting the beams by where they win lines the frames up far better."""
    numbers = np.arange(num_beams, dtype=np.float32)
    winners, wins = np.unique(beam, return_counts=True)
    if len(across) < 4 * len(winners):
        return numbers
    groups = np.split(across[np.argsort(beam, kind="stable")], np.cumsum(wins)[:-1])
    where = np.interp(numbers, winners, [np.median(group) for group in groups])
    by_position = np.argsort(np.argsort(where, kind="stable")).astype(np.float32)
    labels = (numbers[beam], by_position[beam])
    as_numbered, as_sorted = (robust_line(across, indices)[2] / max(indices.std(), 1) for indices in labels)
    return by_position if as_numbered > max(2.5 * as_sorted, 0.3) else numbers


def robust_line(across: np.ndarray, index: np.ndarray) -> tuple[float, float, float]:
    """The slope and intercept of least absolute deviation, and the residuals' robust standard deviation."""
    design, share = np.column_stack([across, np.ones(len(across))]), np.ones(len(across))
    for _ in range(8):
        line = np.linalg.solve(
            (design.T * share) @ design + np.diag([1e-3 * share.mean(), 0]), design.T @ (share * index)
        )
        residual = np.abs(index - design @ line)
        share = 1 / np.maximum(residual, 0.5)
    return float(line[0]), float(line[1]), 1.5 * float(np.median(residual))
