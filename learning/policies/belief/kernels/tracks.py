"""From frame to frame: each direction carries a Kalman filter of the motion, given that the peak lies there.

Between two frames the peak follows its track closely (STEADY), follows it loosely (LOOSE), or appears anywhere (JUMP).
The tracks that arrive at one direction are merged by their moments: a first-order generalised pseudo-Bayesian filter.
Directions are fractional beam indices, with one axis for each axis of the codebook's grid.
"""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast

STEADY, LOOSE, JUMP = range(3)
EVENTS = 3
DIRECTION, RATE, BIAS, VAR_DIRECTION, COVARIANCE, VAR_RATE, VAR_BIAS = range(7)
"""A track's fields on each axis. RATE is in beams a second, and BIAS is the sensors' standardised lasting error."""
FIELDS = 7
SENSOR_FREEDOM = 4
"""Of the Student-t of the sensors' error. `_sensor_density` has its constant and its exponent written out."""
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


class Sensing(NamedTuple):
    lasting: float
    """The share of the sensors' error variance that lasts from frame to frame."""
    memory_s: float
    """The time in which that part falls by 1 / e."""
    stray: np.ndarray
    """(level,): the chance that the peak has nothing to do with the sensors' direction."""
    flat: float
    """The density of such a peak's error, per beam on each axis."""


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
                slope += at_direction[here] * _deviation_slope(sensing, state, direction, tracks.seen)
                _learn_bias(sensing, state, direction, tracks.seen)

    kept = math.exp(-elapsed_s / sensing.memory_s)
    for event in range(EVENTS):
        if event == JUMP:
            for here in range(num_directions):
                _copy(motion.born[0, here], tracks.arrived[JUMP, here])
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
        _clear(arrived[here])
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
            _from_moments(arrived[here], reach[here], arrived[here])


@fast.entry
def weigh(motion: Motion, sensing: Sensing, tracks: Tracks, weight: np.ndarray) -> None:
    """Set `weight` (direction, level) to the prior times the likelihood of `tracks.seen`."""
    prior, seen = tracks.prior, tracks.seen
    _clear(weight)
    total = 0.0
    for event in range(EVENTS):
        for here in range(len(weight)):
            if prior[event, here, 0] == 0:
                continue
            density = 0.0
            if seen[1, 0] > 0:
                density = _sensor_density(sensing, tracks.arrived[event, here], motion.directions[here], seen)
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
    _clear(events)
    total = 0.0
    for frame in range(len(direction)):
        here, level = cell[frame, 0], cell[frame, 1]
        if elapsed_s[frame] < 0:
            _copy(motion.born[1, here], state)
            continue
        source, before = cell[frame - 1, 0], cell[frame - 1, 1]
        _clear(merged)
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
            _add_moments(motion.born[0, here, axis], events[frame, JUMP], merged[axis])
        chance = events[frame, STEADY] + events[frame, LOOSE] + events[frame, JUMP]
        for event in range(EVENTS):
            events[frame, event] /= chance
        _from_moments(merged, chance, state)
        total += math.log(chance)
    return total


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
    _clear(state)
    total = 0.0
    for frame in range(len(direction)):
        kept = math.exp(-elapsed_s[frame] / sensing.memory_s) if elapsed_s[frame] >= 0 else 0.0
        for axis in range(len(state)):
            _forget(state[axis], kept, state[axis])
        stray = sensing.stray[level[frame]]
        density = (1 - stray) * _sensor_density(sensing, state, direction[frame], seen[frame]) + stray * sensing.flat
        strayed[frame] = stray * sensing.flat / density
        _learn_bias(sensing, state, direction[frame], seen[frame])
        total += math.log(density)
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
        _forget(now, kept, then)


@fast.inlined
def _forget(now: np.ndarray, kept: float, then: np.ndarray) -> None:
    then[BIAS] = kept * now[BIAS]
    then[VAR_BIAS] = 1 + kept**2 * (now[VAR_BIAS] - 1)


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
def _add_moments(track: np.ndarray, share: float, into: np.ndarray) -> None:
    into[DIRECTION] += share * track[DIRECTION]
    into[RATE] += share * track[RATE]
    into[BIAS] += share * track[BIAS]
    into[VAR_DIRECTION] += share * (track[VAR_DIRECTION] + track[DIRECTION] ** 2)
    into[COVARIANCE] += share * (track[COVARIANCE] + track[DIRECTION] * track[RATE])
    into[VAR_RATE] += share * (track[VAR_RATE] + track[RATE] ** 2)
    into[VAR_BIAS] += share * (track[VAR_BIAS] + track[BIAS] ** 2)


@fast.inlined
def _from_moments(moments: np.ndarray, total: float, state: np.ndarray) -> None:
    for axis in range(len(state)):
        track = state[axis]
        for field in range(FIELDS):
            track[field] = moments[axis, field] / total
        track[VAR_DIRECTION] -= track[DIRECTION] ** 2
        track[COVARIANCE] -= track[DIRECTION] * track[RATE]
        track[VAR_RATE] -= track[RATE] ** 2
        track[VAR_BIAS] -= track[BIAS] ** 2


@fast.inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Assigning to a slice would take seconds to compile."""
    for axis in range(len(source)):
        for field in range(FIELDS):
            target[axis, field] = source[axis, field]


@fast.inlined
def _clear(table: np.ndarray) -> None:
    for row in range(len(table)):
        for column in range(table.shape[1]):
            table[row, column] = 0.0


@fast.inlined
def _merge(tracks: Tracks, weight: np.ndarray, here: int) -> None:
    """Merge the tracks that came to a direction, each by its event's chance now that the probes are in."""
    state = tracks.state[here]
    _clear(state)
    total = 0.0
    for level in range(weight.shape[1]):
        if weight[here, level] == 0:
            continue
        prior = tracks.prior[STEADY, here, level] + tracks.prior[LOOSE, here, level] + tracks.prior[JUMP, here, level]
        total += weight[here, level]
        for event in range(EVENTS):
            share = weight[here, level] * tracks.prior[event, here, level] / prior
            for axis in range(len(state)):
                _add_moments(tracks.arrived[event, here, axis], share, state[axis])
    _from_moments(state, total, state)


@fast.inlined
def _sensor_error(
    sensing: Sensing, track: np.ndarray, direction: np.ndarray, seen: np.ndarray, axis: int
) -> tuple[float, float]:
    """The sensors' error less its expected lasting part, in deviations, and the variance that it should have."""
    error = (seen[0, axis] - direction[axis]) / seen[1, axis] - math.sqrt(sensing.lasting) * track[axis, BIAS]
    return error, 1 + sensing.lasting * (track[axis, VAR_BIAS] - 1)


@fast.inlined
def _deviation_slope(sensing: Sensing, track: np.ndarray, direction: np.ndarray, seen: np.ndarray) -> float:
    """The Student-t's score for its scale."""
    score = 0.0
    for axis in range(len(track)):
        error, variance = _sensor_error(sensing, track, direction, seen, axis)
        score += (SENSOR_FREEDOM + 1) * error**2 / (SENSOR_FREEDOM * variance + error**2) - 1
    return score


@fast.inlined
def _sensor_density(sensing: Sensing, track: np.ndarray, direction: np.ndarray, seen: np.ndarray) -> float:
    """Student-t on each axis."""
    density = 1.0
    for axis in range(len(track)):
        error, variance = _sensor_error(sensing, track, direction, seen, axis)
        tail = 1 + error**2 / (SENSOR_FREEDOM * variance)
        density *= 0.375 / (seen[1, axis] * tail**2 * math.sqrt(variance * tail))
    return density


@fast.inlined
def _learn_bias(sensing: Sensing, state: np.ndarray, direction: np.ndarray, seen: np.ndarray) -> None:
    """A Kalman update in which a far-off error counts as a noisier one."""
    root = math.sqrt(sensing.lasting)
    for axis in range(len(state)):
        track = state[axis]
        error, variance = _sensor_error(sensing, state, direction, seen, axis)
        variance *= max((SENSOR_FREEDOM + error**2 / variance) / (SENSOR_FREEDOM + 4), 1.0)
        gain = root * track[VAR_BIAS] / variance
        track[BIAS] += gain * error
        track[VAR_BIAS] *= 1 - gain * root
