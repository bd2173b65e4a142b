"""From frame to frame: each direction carries a Kalman filter of the motion, given that the peak lies there.

Between two frames the peak follows its track closely (STEADY), follows it loosely (LOOSE), or appears anywhere (JUMP).
The tracks that arrive at one direction are merged by their moments: a first-order generalised pseudo-Bayesian filter.
Directions are fractional beam indices, with one axis for each axis of the codebook's grid.
"""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast
from beamtwin.learning.policies.belief.kernels.sensing import (
    Sensing,
    deviation_slope,
    forget_bias,
    learn_bias,
    sensor_density,
)
from beamtwin.learning.policies.belief.kernels.state import (
    BIAS,
    COVARIANCE,
    DIRECTION,
    FIELDS,
    RATE,
    VAR_BIAS,
    VAR_DIRECTION,
    VAR_RATE,
    add_moments,
    clear,
    copy_state,
    from_moments,
)

STEADY, LOOSE, JUMP = range(3)
EVENTS = 3
REACH = 20
"""A track does not arrive at directions further off than this squared Mahalanobis distance."""
LEAST_VARIANCE = 1e-3
FAINT = 1e-3
"""Tracks with less than this share of the likeliest one's probability end."""


class Motion(NamedTuple):
    directions: np.ndarray
    """(direction, axis)"""
    spacing: float
    """Between neighbouring directions, in beams."""
    born: np.ndarray
    """(2, direction, axis, field): a new track after a jump, and in the first frame of a pass."""
    speed: np.ndarray
    """(direction, axis): the usual speed there, in beams a second."""
    speed_slope: np.ndarray
    """(direction, axis): the gradient of the speed's logarithm."""
    noise: np.ndarray
    """(STEADY or LOOSE, 3): the variances of the rate and of the direction that a second adds, over the usual speed
    squared, and the variance of the peak about the track."""
    transition: np.ndarray
    """(event, level, next level): the chance of the event and the next level."""
    affinity: np.ndarray
    """(direction, level): how much likelier the level is at that direction than elsewhere."""
    landing: np.ndarray
    """(direction, level): the chance of each direction after a jump, given the level."""
    start: np.ndarray
    """(direction, level): the chance of each in a pass's first frame."""


class Tracks(NamedTuple):
    state: np.ndarray
    """(direction, axis, field)"""
    arrived: np.ndarray
    """(event, direction, axis, field): the tracks that come to each direction by each event, merged."""
    prior: np.ndarray
    """(event, direction, level): the chance of each in this frame before the sensors and the probes."""
    seen: np.ndarray
    """(2, axis): this frame's direction by the sensors and its deviation, which is 0 where they saw nothing."""


class Work(NamedTuple):
    """Arrays for the kernels to work in."""

    at_direction: np.ndarray
    """(direction,): its probability in the last frame."""
    at_level: np.ndarray
    """(level,): the same."""
    reach: np.ndarray
    """(direction,): the chance of arriving there."""
    state: np.ndarray
    """(axis, field): one track."""
    ahead: np.ndarray
    """(axis, field): that track, a frame later."""
    merged: np.ndarray
    """(axis, field): the moments of several tracks."""
    spread: np.ndarray
    """(axis,): the variance of the peak about `ahead`."""


def work_for(motion: Motion) -> Work:
    (num_directions, num_levels), num_axes = motion.start.shape, motion.directions.shape[1]
    at_direction, reach = np.zeros((2, num_directions))
    state, ahead, merged = np.zeros((3, num_axes, FIELDS))
    return Work(at_direction, np.zeros(num_levels), reach, state, ahead, merged, np.zeros(num_axes))


def begin(motion: Motion, tracks: Tracks) -> None:
    """The prior of a pass's first frame."""
    tracks.prior[:] = 0.0
    tracks.prior[JUMP] = motion.start
    tracks.arrived[JUMP] = motion.born[1]


@fast.entry
def advance(
    motion: Motion, sensing: Sensing, tracks: Tracks, work: Work, weight: np.ndarray, elapsed_s: float
) -> float:
    """Close the last frame with its posterior `weight` (direction, level), and set the next one's prior.

    Returns the slope of the last frame's log-likelihood with the logarithm of the sensors' deviation.
    """
    num_directions, num_levels = weight.shape
    at_direction, at_level = work.at_direction, work.at_level
    for level in range(num_levels):
        at_level[level] = 0.0
    likeliest = slope = 0.0
    for here in range(num_directions):
        at_direction[here] = 0.0
        for level in range(num_levels):
            at_direction[here] += weight[here, level]
            at_level[level] += weight[here, level]
        likeliest = max(likeliest, at_direction[here])
    for here in range(num_directions):
        if at_direction[here] < FAINT * likeliest:
            at_direction[here] = 0.0
        else:
            _merge(tracks, weight, here)
            if tracks.seen[1, 0] > 0:
                state, direction = tracks.state[here], motion.directions[here]
                slope += at_direction[here] * deviation_slope(sensing, state, direction, tracks.seen)
                learn_bias(sensing, state, direction, tracks.seen)

    kept = math.exp(-elapsed_s / sensing.memory_s)
    for event in range(EVENTS):
        if event == JUMP:
            for here in range(num_directions):
                copy_state(motion.born[0, here], tracks.arrived[JUMP, here])
                work.reach[here] = 1.0
            where = motion.landing
        else:
            _move(motion, tracks, work, event, elapsed_s, kept)
            where = motion.affinity
        for level in range(num_levels):
            chance = 0.0
            for before in range(num_levels):
                chance += at_level[before] * motion.transition[event, before, level]
            for here in range(num_directions):
                tracks.prior[event, here, level] = chance * work.reach[here] * where[here, level]
    return slope


@fast.inner
def _move(motion: Motion, tracks: Tracks, work: Work, event: int, elapsed_s: float, kept: float) -> None:
    """Set the tracks that arrive by an event, and `work.reach`."""
    directions, arrived = motion.directions, tracks.arrived[event]
    num_directions, num_axes = directions.shape
    ahead, spread, reach = work.ahead, work.spread, work.reach
    for here in range(num_directions):
        reach[here] = 0.0
        clear(arrived[here])
    for source in range(num_directions):
        peak = work.at_direction[source]
        if peak == 0:
            continue
        _predict(motion, tracks.state[source], source, event, elapsed_s, kept, ahead)
        for axis in range(num_axes):
            spread[axis] = ahead[axis, VAR_DIRECTION] + motion.noise[event, 2] + motion.spacing**2 / 8
            peak *= motion.spacing / math.sqrt(2 * math.pi * spread[axis])
        for here in range(num_directions):
            distance = 0.0
            for axis in range(num_axes):
                distance += (directions[here, axis] - ahead[axis, DIRECTION]) ** 2 / spread[axis]
            if distance < REACH:
                share = peak * math.exp(-distance / 2)
                reach[here] += share
                _arrive(ahead, directions[here], spread, share, arrived[here])
    for here in range(num_directions):
        if reach[here] > 0:
            from_moments(arrived[here], reach[here], arrived[here])


@fast.entry
def weigh(motion: Motion, sensing: Sensing, tracks: Tracks, weight: np.ndarray) -> None:
    """Set `weight` (direction, level) to the prior times the likelihood of `tracks.seen`."""
    prior, seen = tracks.prior, tracks.seen
    clear(weight)
    total = 0.0
    for event in range(EVENTS):
        for here in range(len(weight)):
            if prior[event, here, 0] == 0:
                continue
            density = 0.0
            if seen[1, 0] > 0:
                density = sensor_density(sensing, tracks.arrived[event, here], motion.directions[here], seen)
            for level in range(weight.shape[1]):
                if seen[1, 0] > 0:
                    prior[event, here, level] *= density + sensing.stray[level] * (sensing.flat - density)
                weight[here, level] += prior[event, here, level]
                total += prior[event, here, level]
    for here in range(len(weight)):
        for level in range(weight.shape[1]):
            weight[here, level] /= total


@fast.entry
def motion_likelihood(
    motion: Motion, work: Work, direction: np.ndarray, cell: np.ndarray, elapsed_s: np.ndarray, events: np.ndarray
) -> float:
    """The log-likelihood of known directions (frame, axis) under one track. Sets `events`, (frame, event) chances.

    cell: int (frame, 2), the nearest direction and level. elapsed_s: negative in a pass's first frame.
    """
    num_axes = direction.shape[1]
    state, ahead, merged, spread = work.state, work.ahead, work.merged, work.spread
    clear(events)
    total = 0.0
    for frame in range(len(direction)):
        here, level = cell[frame, 0], cell[frame, 1]
        if elapsed_s[frame] < 0:
            copy_state(motion.born[1, here], state)
            continue
        source, before = cell[frame - 1, 0], cell[frame - 1, 1]
        clear(merged)
        for event in range(JUMP):  # STEADY and LOOSE
            _predict(motion, state, source, event, elapsed_s[frame], 0.0, ahead)
            chance, distance = motion.transition[event, before, level], 0.0
            for axis in range(num_axes):
                spread[axis] = ahead[axis, VAR_DIRECTION] + motion.noise[event, 2] + LEAST_VARIANCE
                chance *= motion.spacing / math.sqrt(2 * math.pi * spread[axis])
                distance += (direction[frame, axis] - ahead[axis, DIRECTION]) ** 2 / spread[axis]
            events[frame, event] = chance * math.exp(-distance / 2)
            _arrive(ahead, direction[frame], spread, events[frame, event], merged)
        events[frame, JUMP] = motion.transition[JUMP, before, level] * motion.landing[here, level]
        for axis in range(num_axes):
            add_moments(motion.born[0, here, axis], events[frame, JUMP], merged[axis])
        chance = events[frame, STEADY] + events[frame, LOOSE] + events[frame, JUMP]
        for event in range(EVENTS):
            events[frame, event] /= chance
        from_moments(merged, chance, state)
        total += math.log(chance)
    return total


@fast.inlined
def _predict(
    motion: Motion, state: np.ndarray, source: int, event: int, elapsed_s: float, kept: float, ahead: np.ndarray
) -> None:
    """Constant velocity, except that the peak speeds up and slows down where the training passes did."""
    growth = 0.0
    for axis in range(len(state)):
        growth += motion.speed_slope[source, axis] * state[axis, RATE] * elapsed_s
    growth = min(max(1 + growth, 0.5), 2.0)
    span_s = elapsed_s * (1 + growth) / 2
    for axis in range(len(state)):
        now, then = state[axis], ahead[axis]
        added = motion.speed[source, axis] ** 2 * elapsed_s
        turn, wander = added * motion.noise[event, 0], added * motion.noise[event, 1]
        then[DIRECTION] = now[DIRECTION] + span_s * now[RATE]
        then[RATE] = growth * now[RATE]
        then[VAR_DIRECTION] = now[VAR_DIRECTION] + span_s * (2 * now[COVARIANCE] + span_s * now[VAR_RATE])
        then[VAR_DIRECTION] += wander + turn * elapsed_s**2 / 3
        then[COVARIANCE] = growth * (now[COVARIANCE] + span_s * now[VAR_RATE]) + turn * elapsed_s / 2
        then[VAR_RATE] = growth**2 * now[VAR_RATE] + turn
        forget_bias(now, kept, then)


@fast.inlined
def _arrive(ahead: np.ndarray, direction: np.ndarray, spread: np.ndarray, share: float, moments: np.ndarray) -> None:
    """Add the track's Kalman update by a peak at `direction`, whose variance is `spread`, to the moments."""
    for axis in range(len(ahead)):
        track, into = ahead[axis], moments[axis]
        error = direction[axis] - track[DIRECTION]
        gain, rate_gain = track[VAR_DIRECTION] / spread[axis], track[COVARIANCE] / spread[axis]
        place, rate = track[DIRECTION] + gain * error, track[RATE] + rate_gain * error
        into[DIRECTION] += share * place
        into[RATE] += share * rate
        into[BIAS] += share * track[BIAS]
        into[VAR_DIRECTION] += share * ((1 - gain) * track[VAR_DIRECTION] + place * place)
        into[COVARIANCE] += share * ((1 - gain) * track[COVARIANCE] + place * rate)
        into[VAR_RATE] += share * (track[VAR_RATE] - rate_gain * track[COVARIANCE] + rate * rate)
        into[VAR_BIAS] += share * (track[VAR_BIAS] + track[BIAS] ** 2)


@fast.inlined
def _merge(tracks: Tracks, weight: np.ndarray, here: int) -> None:
    """Merge the tracks that came to a direction, each by its event's chance now that the probes are in."""
    state = tracks.state[here]
    clear(state)
    total = 0.0
    for level in range(weight.shape[1]):
        if weight[here, level] == 0:
            continue
        prior = tracks.prior[STEADY, here, level] + tracks.prior[LOOSE, here, level] + tracks.prior[JUMP, here, level]
        total += weight[here, level]
        for event in range(EVENTS):
            share = weight[here, level] * tracks.prior[event, here, level] / prior
            for axis in range(len(state)):
                add_moments(tracks.arrived[event, here, axis], share, state[axis])
    from_moments(state, total, state)
