"""How the peak moves and fades from frame to frame, by maximum likelihood on the training passes."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import minimize

from beamtwin.learning.policies.belief.kernels import state, tracks
from beamtwin.learning.policies.belief.kernels.tracks import Motion
from beamtwin.learning.policies.belief.peaks import Peaks

USUAL_NOISE = np.array([[0.02, 0.001, 0.03], [0.2, 0.02, 1.0]])
"""Where the fit of `Motion.noise` starts, and the centre of its weak prior."""
USUAL_EVENTS = np.array([0.8, 0.17, 0.03])
"""The same for the chances of STEADY, LOOSE and JUMP."""
EXTRA_JUMPS = 0.01
"""Added to the chance of a jump, so that a belief that has settled on a sidelobe can leave it."""


def learn_motion(peaks: Peaks) -> Motion:
    level = peaks.cell[:, 1]
    motion = _first_guess(peaks)
    usual_transition = motion.transition
    events, work = np.empty((len(level), tracks.EVENTS)), tracks.work_for(motion)

    def noise(logs: np.ndarray) -> np.ndarray:
        return USUAL_NOISE * np.exp(logs.reshape(USUAL_NOISE.shape))

    def cost(logs: np.ndarray) -> float:
        tried = motion._replace(noise=noise(logs))
        likelihood = tracks.motion_likelihood(tried, work, peaks.direction, peaks.cell, peaks.elapsed_s, events)
        return logs @ logs / 4 - likelihood

    logs = np.zeros(USUAL_NOISE.size)
    for _ in range(2):  # the noise given the events' chances, and those given the noise
        logs = minimize(cost, logs, bounds=[(-8, 8)] * len(logs), options={"maxiter": 5, "eps": 1e-4}).x
        cost(logs)
        counts = 3 * usual_transition
        np.add.at(counts.transpose(1, 2, 0), (level[:-1], level[1:]), events[1:])
        motion = motion._replace(transition=counts / counts.sum(axis=(0, 2), keepdims=True))
    transition = (1 - EXTRA_JUMPS) * motion.transition
    transition[tracks.JUMP] += EXTRA_JUMPS * _to_nearby_levels(len(peaks.levels_db), 0.5)
    return motion._replace(noise=noise(logs), transition=transition)


def _first_guess(peaks: Peaks) -> Motion:
    """Where peaks lie and how fast they move, with the usual noise and events."""
    every, first = np.ones(len(peaks.elapsed_s)), peaks.elapsed_s < 0
    occupancy = _shares(peaks, every)
    affinity = (occupancy / occupancy.sum(axis=1, keepdims=True) / occupancy.sum(axis=0)) ** 0.75
    rate = _rates(peaks)
    near = peaks.nearness(max(0.6 * peaks.width, 2 * peaks.spacing))[:, peaks.cell[:, 0]]
    usual_speed = np.abs(rate).mean(axis=0) + 0.05
    speed = _local_mean(near, np.abs(rate), usual_speed) + 0.1 * usual_speed
    return Motion(
        directions=peaks.directions,
        spacing=peaks.spacing,
        born=np.stack([_born(peaks, near * frames, rate, speed) for frames in (every, first + 0.003)]),
        speed=speed,
        speed_slope=_gradient(peaks, np.log(np.linalg.norm(speed, axis=1))),
        noise=USUAL_NOISE,
        transition=USUAL_EVENTS[:, None, None] * _to_nearby_levels(len(peaks.levels_db), 0.3),
        affinity=affinity,
        landing=occupancy / occupancy.sum(axis=0),
        start=0.8 * _shares(peaks, first) + 0.2 * occupancy,
    )


def _to_nearby_levels(num_levels: int, decay: float) -> np.ndarray:
    """(level, next level): chances that fall by `decay` with each step."""
    chances = decay ** np.abs(np.arange(num_levels) - np.arange(num_levels)[:, None])
    return chances / chances.sum(axis=1, keepdims=True)


def _shares(peaks: Peaks, weight: np.ndarray) -> np.ndarray:
    """(direction, level): the smoothed share of the weighted frames in each cell. No cell is left with none."""
    counts = np.zeros((len(peaks.directions), len(peaks.levels_db)))
    np.add.at(counts, tuple(peaks.cell.T), weight)
    nearness = peaks.nearness(max(peaks.width / 2, peaks.spacing))
    counts = nearness @ counts / nearness.sum(axis=1, keepdims=True)
    counts += (0.05 * counts.sum(axis=0) + 0.01 * counts.sum(axis=0).mean() + 0.2) / len(counts)
    return counts / counts.sum()


def _rates(peaks: Peaks) -> np.ndarray:
    """(frame, axis): in beams a second. A median of slopes over a few frames, so that jumps don't count."""
    rate = np.zeros_like(peaks.direction)
    time_s = np.cumsum(np.maximum(peaks.elapsed_s, 0))
    for rows in np.split(np.arange(len(rate)), np.flatnonzero(peaks.elapsed_s < 0)[1:]):
        before, after = np.maximum(rows - 1, rows[0]), np.minimum(rows + 1, rows[-1])
        span_s = (time_s[after] - time_s[before])[:, None]
        slope = (peaks.direction[after] - peaks.direction[before]) / np.where(span_s > 0, span_s, np.inf)
        rate[rows] = median_filter(slope, (5, 1), mode="mirror")
    limit = 1.5 * np.quantile(np.abs(rate), 0.95, axis=0)
    return np.clip(rate, -limit, limit)


def _local_mean(weight: np.ndarray, values: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    """(direction, axis): the mean by (direction, frame) weights, as if one more frame had the usual value."""
    return (weight @ values + usual) / (weight.sum(axis=1, keepdims=True) + 1)


def _gradient(peaks: Peaks, values: np.ndarray) -> np.ndarray:
    """(direction, axis): the local slope of (direction,) values, per beam."""
    offset = peaks.directions - peaks.directions[:, None]
    weighted = peaks.nearness(2 * peaks.spacing)[..., None] * offset
    return (weighted * (values - values[:, None])[..., None]).sum(axis=1) / ((weighted * offset).sum(axis=1) + 0.1)


def _born(peaks: Peaks, weight: np.ndarray, rate: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """(direction, axis, field): a new track moves as the frames of these (direction, frame) weights did."""
    born = np.zeros((*peaks.directions.shape, state.FIELDS))
    mean = _local_mean(weight, rate, 0.0)
    born[..., state.DIRECTION] = peaks.directions
    born[..., state.VAR_DIRECTION] = (peaks.width / 8) ** 2
    born[..., state.RATE] = mean
    born[..., state.VAR_RATE] = _local_mean(weight, rate**2, speed**2) - mean**2
    born[..., state.VAR_BIAS] = 1
    return born
