"""The sensors' error in the peak's direction: a part that lasts, which each track estimates, and a Student-t."""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast
from beamtwin.learning.policies.belief.kernels.state import BIAS, VAR_BIAS, clear

SENSOR_FREEDOM = 4
"""Of the Student-t of the sensors' error. `sensor_density` has its constant and its exponent written out."""


class Sensing(NamedTuple):
    lasting: float
    """The share of the sensors' error variance that lasts from frame to frame."""
    memory_s: float
    """The time in which that part falls by 1 / e."""
    stray: np.ndarray
    """(level,): the chance that the peak has nothing to do with the sensors' direction."""
    flat: float
    """The density of such a peak's error, per beam on each axis."""


@fast.entry
def sensor_likelihood(
    sensing: Sensing,
    state: np.ndarray,
    direction: np.ndarray,
    seen: np.ndarray,
    level: np.ndarray,
    elapsed_s: np.ndarray,
    strayed: np.ndarray,
) -> float:
    """The log-likelihood of `seen` (frame, 2, axis) given known directions. Sets each frame's chance of `strayed`.

    state: (axis, field), to work in.
    """
    clear(state)
    total = 0.0
    for frame in range(len(direction)):
        kept = math.exp(-elapsed_s[frame] / sensing.memory_s) if elapsed_s[frame] >= 0 else 0.0
        for axis in range(len(state)):
            forget_bias(state[axis], kept, state[axis])
        stray = sensing.stray[level[frame]]
        density = (1 - stray) * sensor_density(sensing, state, direction[frame], seen[frame]) + stray * sensing.flat
        strayed[frame] = stray * sensing.flat / density
        learn_bias(sensing, state, direction[frame], seen[frame])
        total += math.log(density)
    return total


@fast.inlined
def forget_bias(now: np.ndarray, kept: float, then: np.ndarray) -> None:
    then[BIAS] = kept * now[BIAS]
    then[VAR_BIAS] = 1 + kept**2 * (now[VAR_BIAS] - 1)


@fast.inlined
def _sensor_error(
    sensing: Sensing, track: np.ndarray, direction: np.ndarray, seen: np.ndarray, axis: int
) -> tuple[float, float]:
    """The sensors' error less its expected lasting part, in deviations, and the variance that it should have."""
    error = (seen[0, axis] - direction[axis]) / seen[1, axis] - math.sqrt(sensing.lasting) * track[axis, BIAS]
    return error, 1 + sensing.lasting * (track[axis, VAR_BIAS] - 1)


@fast.inlined
def deviation_slope(sensing: Sensing, track: np.ndarray, direction: np.ndarray, seen: np.ndarray) -> float:
    """The Student-t's score for its scale."""
    score = 0.0
    for axis in range(len(track)):
        error, variance = _sensor_error(sensing, track, direction, seen, axis)
        score += (SENSOR_FREEDOM + 1) * error**2 / (SENSOR_FREEDOM * variance + error**2) - 1
    return score


@fast.inlined
def sensor_density(sensing: Sensing, track: np.ndarray, direction: np.ndarray, seen: np.ndarray) -> float:
    """Student-t on each axis."""
    density = 1.0
    for axis in range(len(track)):
        error, variance = _sensor_error(sensing, track, direction, seen, axis)
        tail = 1 + error**2 / (SENSOR_FREEDOM * variance)
        density *= 0.375 / (seen[1, axis] * tail**2 * math.sqrt(variance * tail))
    return density


@fast.inlined
def learn_bias(sensing: Sensing, state: np.ndarray, direction: np.ndarray, seen: np.ndarray) -> None:
    """A Kalman update in which a far-off error counts as a noisier one."""
    root = math.sqrt(sensing.lasting)
    for axis in range(len(state)):
        track = state[axis]
        error, variance = _sensor_error(sensing, state, direction, seen, axis)
        variance *= max((SENSOR_FREEDOM + error**2 / variance) / (SENSOR_FREEDOM + 4), 1.0)
        gain = root * track[VAR_BIAS] / variance
        track[BIAS] += gain * error
        track[VAR_BIAS] *= 1 - gain * root
