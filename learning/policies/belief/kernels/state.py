"""A track's state, (axis, field), and the merging of several by their moments."""

import numpy as np

from beamtwin.common.jit import fast

DIRECTION, RATE, BIAS, VAR_DIRECTION, COVARIANCE, VAR_RATE, VAR_BIAS = range(7)
"""A track's fields on each axis. RATE is in beams a second, and BIAS is the sensors' standardised lasting error."""
FIELDS = 7


@fast.inlined
def add_moments(track: np.ndarray, share: float, into: np.ndarray) -> None:
    into[DIRECTION] += share * track[DIRECTION]
    into[RATE] += share * track[RATE]
    into[BIAS] += share * track[BIAS]
    into[VAR_DIRECTION] += share * (track[VAR_DIRECTION] + track[DIRECTION] ** 2)
    into[COVARIANCE] += share * (track[COVARIANCE] + track[DIRECTION] * track[RATE])
    into[VAR_RATE] += share * (track[VAR_RATE] + track[RATE] ** 2)
    into[VAR_BIAS] += share * (track[VAR_BIAS] + track[BIAS] ** 2)


@fast.inlined
def from_moments(moments: np.ndarray, total: float, state: np.ndarray) -> None:
    for axis in range(len(state)):
        track = state[axis]
        for field in range(FIELDS):
            track[field] = moments[axis, field] / total
        track[VAR_DIRECTION] -= track[DIRECTION] ** 2
        track[COVARIANCE] -= track[DIRECTION] * track[RATE]
        track[VAR_RATE] -= track[RATE] ** 2
        track[VAR_BIAS] -= track[BIAS] ** 2


@fast.inlined
def copy_state(source: np.ndarray, target: np.ndarray) -> None:
    """Assigning to a slice would take seconds to compile."""
    for axis in range(len(source)):
        for field in range(FIELDS):
            target[axis, field] = source[axis, field]


@fast.inlined
def clear(table: np.ndarray) -> None:
    for row in range(len(table)):
        for column in range(table.shape[1]):
            table[row, column] = 0.0
