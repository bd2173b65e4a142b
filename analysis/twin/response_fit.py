"""Correcting the beams' responses by the shots' powers: a Gaussian process, written as a ridge regression.

    table[theta, q] = start[theta, q] + own[q, theta] . w_q + shared[q, theta] . v

The terms are those of `response_terms`. Their weights have Gaussian priors, whose variances follow the evidence
(MacKay, 1992), so that a codebook that is already right is left alone. A shot's angle is not known exactly, so the
angles and the weights are fitted in turn.

A start that was learnt at other sites is first moved towards those of them that the shots resemble.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.angles import ANGLES_DEG, MEDIAN_TO_STD, angle_index
from beamtwin.analysis.twin.nested_least_squares import Prior, Solution, solve_groups
from beamtwin.analysis.twin.response_terms import OwnTerm, own_and_shared_terms
from beamtwin.analysis.twin.responses import Responses


class _Beliefs(NamedTuple):
    """How a start may be wrong."""

    own_std: tuple[float, float, float, float]
    """The priors of the weights, by `OwnTerm`. That of the pointing is in lobe widths."""
    shared_std: float
    keep_precision: float
    """Of the belief that all of the own terms' correction is worth keeping."""


GIVEN_TABLE = _Beliefs((0.04, 0.02, 0.02, 0.025), shared_std=0.05, keep_precision=5.0)
LEARNT_TABLE = _Beliefs((0.07, 0.02, 0.03, 0.025), shared_std=0.008, keep_precision=30.0)
"""Lobes learnt at other sites have the shape that this receiver reports, but their gains change from day to day."""
VARIANCE_PRIOR_WEIGHTS = 20.0
"""How many well-measured weights it takes to move a prior's variance halfway."""
LEAST_FLOOR = 0.05
"""Of a beam, over the usual one."""
SITE_SHARE_STD = 1.0
"""The prior of the share that a new site takes of another's difference from the testbed's mean."""
ROUNDS = 3
MAX_VALUES = 2**17
"""The fit uses evenly spaced shots that hold at most this many powers."""


@dataclass(frozen=True)
class ResponseFit:
    responses: Responses
    floor: float
    """The receiver's median floor, in the unit of the data's powers."""
    level: float
    """The median reading at a beam's peak were there no floor, in the same unit."""
    noise_db: float
    """The part of the strong beams' errors that neighbouring beams do not share."""


def fit_responses(start: Responses, power: np.ndarray, angle_density: np.ndarray, trust: float) -> ResponseFit:
    """Fit the responses, and the receiver's floor and noise, to (shot, beam) powers.

    angle_density: (shot, angle), where the geometry expects each shot.
    trust: in `start`. It divides the priors' standard deviations; if infinite, `start` stands.
    """
    stride = int(np.ceil(power.size / MAX_VALUES))
    power, angle_density = power[::stride], angle_density[::stride]
    if np.isinf(trust):
        responses, shots = start, _PlacedShots.of(start, power, angle_density, start.floors)
        noise_db = _noise_db(responses, shots, leverage=np.zeros(power.shape))
    else:
        responses, leverage = _fit_in_turn(_nearest_blend(start, power, angle_density), power, angle_density, trust)
        shots = _PlacedShots.of(responses, power, angle_density, responses.floors)
        noise_db = _noise_db(responses, shots, leverage)
        log_noise = max(noise_db * np.log(10) / 10, 0.005)
        responses = replace(responses, log_std=float(np.hypot(responses.log_std, log_noise)))
    best, root = power.max(axis=1, keepdims=True), 1 / responses.exponent
    floor = np.median(best * (shots.relative_floor * shots.level) ** root)
    return ResponseFit(responses, float(floor), float(np.median(best * shots.level**root)), noise_db)


@dataclass(frozen=True)
class _PlacedShots:
    """The shots at their likeliest angles, with each one's floor and level taken out."""

    angle: np.ndarray
    """(shot,): an index into `ANGLES_DEG`."""
    level: np.ndarray
    """(shot, 1): over the shot's best power."""
    relative_floor: np.ndarray
    """(shot, 1): the floor over the level."""
    response: np.ndarray
    """(shot, beam): the powers less the floor, over the level. This is the row of the table that the shot measures."""

    @classmethod
    def of(
        cls, responses: Responses, power: np.ndarray, angle_density: np.ndarray, floors: np.ndarray | float
    ) -> "_PlacedShots":
        """floors: the beams' shares of the floor that is taken out."""
        regression, shots = responses.regress(power), np.arange(len(power))
        angle = angle_index(_mean_near_mode_deg(regression.likelihood * angle_density))
        floor = np.maximum(regression.floor[shots, angle, None], 0)
        level = np.maximum(regression.level[shots, angle, None], 1e-3)
        return cls(angle, level, floor / level, (responses.linear(power) - floor * floors) / level)


def _nearest_blend(start: Responses, power: np.ndarray, angle_density: np.ndarray) -> Responses:
    """Move a testbed's mean table towards the sites whose steps between neighbouring strong beams the shots share."""
    if start.site_changes is None:
        return start
    shots = _PlacedShots.of(start, power, angle_density, start.floors)
    expected = start.table[shots.angle]
    residual = shots.response - expected
    scale = np.sqrt(_noise_precision(shots, expected, residual, leverage=np.zeros(power.shape)))
    wanted = _neighbour_steps(residual * scale, expected)
    steps = np.stack([_neighbour_steps(change[shots.angle] * scale, expected) for change in start.site_changes])
    shares = np.linalg.solve(steps @ steps.T + np.eye(len(steps)) / SITE_SHARE_STD**2, steps @ wanted)
    table = start.table + np.tensordot(shares, start.site_changes, axes=1)
    return replace(start, table=np.maximum(table, 0))


def _fit_in_turn(
    start: Responses, power: np.ndarray, angle_density: np.ndarray, trust: float
) -> tuple[Responses, np.ndarray]:
    """The responses, and the (shot, beam) leverage of each power on its own fitted value."""
    own_terms, shared_terms = own_and_shared_terms(start)
    beliefs = GIVEN_TABLE if start.site_changes is None else LEARNT_TABLE
    prior_std = np.array(beliefs.own_std) / trust
    kind = np.minimum(np.arange(len(own_terms)), OwnTerm.RIPPLE)  # of each own term

    def corrected(own_weights: np.ndarray, shared_weights: np.ndarray) -> Responses:
        change = own_terms.weighted(own_weights) + shared_terms.weighted(shared_weights)
        floors = np.maximum(start.floors + own_weights[:, OwnTerm.FLOOR], LEAST_FLOOR)
        return replace(start, table=np.maximum(start.table + change, 0), floors=floors)

    responses, prior_variance = start, prior_std**2
    shots = _PlacedShots.of(start, power, angle_density, start.floors)
    residual, leverage = shots.response - start.table[shots.angle], np.zeros(power.shape)
    for done in range(ROUNDS):
        if done:
            shots = _PlacedShots.of(responses, power, angle_density, start.floors)
        expected = responses.table[shots.angle]
        precision = _noise_precision(shots, expected, residual, leverage)
        if not done:  # the first residuals still hold what the fit is about to explain
            precision /= 0.6**2

        own, shared = own_terms.at(shots.angle), shared_terms.at(shots.angle)  # (beam, shot, term)
        own[..., OwnTerm.FLOOR] = shots.relative_floor.T
        target = shots.response - start.table[shots.angle]
        found = _ridge(own, shared, target, precision, np.sqrt(prior_variance[kind]), beliefs.shared_std)
        own_weights, shared_weights = found.own_step, found.shared_step
        own_target = target - (shared @ shared_weights).T
        residual = own_target - (own @ own_weights[..., None])[..., 0].T
        leverage = np.minimum(np.vecdot(own @ found.own_covariance, own).T * precision, 0.99)
        responses = corrected(own_weights, shared_weights)

        # MacKay's update: a kind's variance is its weights' sum of squares over the number that the data determines.
        determined = 1 - found.own_variance / prior_variance[kind]
        count = np.bincount(kind, determined.sum(axis=0)) + VARIANCE_PRIOR_WEIGHTS
        squares = np.bincount(kind, (own_weights**2).sum(axis=0)) + VARIANCE_PRIOR_WEIGHTS * prior_std**2
        prior_variance = squares / count

    # Keep only as much of the beams' own terms as predicts powers that are left out one at a time.
    left_out_prediction = own_target - residual / (1 - leverage)
    wanted = _neighbour_steps(own_target * np.sqrt(precision), expected)
    predicted = _neighbour_steps(left_out_prediction * np.sqrt(precision), expected)
    kept = (wanted @ predicted + beliefs.keep_precision) / (predicted @ predicted + beliefs.keep_precision)
    responses = corrected(own_weights * np.clip(kept, 0, 1), shared_weights)

    at_peak = own_terms.at(angle_index(start.peak_deg)[:, None])[:, 0]  # (beam, term)
    peak_variance = np.einsum("bk,bkl,bl->b", at_peak, found.own_covariance, at_peak)
    log_std = float(np.sqrt(np.median(peak_variance)) / start.exponent)
    return replace(responses, log_std=log_std, site_changes=None), leverage


def _noise_precision(
    shots: _PlacedShots, expected: np.ndarray, residual: np.ndarray, leverage: np.ndarray
) -> np.ndarray:
    """(shot, beam): one over the variance of each measured response. The other arrays are (shot, beam) too."""
    # Stray paths and thermal noise add to the amplitude, so the variance grows with the power.
    relative_variance = (expected + 0.3 + shots.relative_floor) * (1 + shots.relative_floor)
    # A shot that fits worse than the median one counts for less.
    misfit = (residual**2 / relative_variance).mean(axis=1, keepdims=True) + 1e-12
    weight = np.minimum(1, 2 * np.median(misfit) / (misfit + np.median(misfit))) / relative_variance
    error = residual * np.sqrt(weight / (1 - leverage))
    return weight / max(np.mean(error**2), np.mean(_neighbour_steps(error, expected) ** 2), 1e-8)


def _ridge(
    own: np.ndarray,
    shared: np.ndarray,
    target: np.ndarray,
    precision: np.ndarray,
    own_std: np.ndarray,
    shared_std: float,
) -> Solution:
    """The weights' posterior, as one step from 0. The terms are (beam, shot, term), and the targets (shot, beam)."""
    design = np.concatenate([own, shared, -target.T[..., None]], axis=2)
    design *= np.sqrt(precision.T[..., None])
    of_beams, of_shared = np.tile(own_std, (len(own), 1)), np.full(shared.shape[2], shared_std)
    return solve_groups(design.mT @ design, Prior.at_mean(of_beams), Prior.at_mean(of_shared))


def _noise_db(responses: Responses, shots: _PlacedShots, leverage: np.ndarray) -> float:
    expected, floor = responses.table[shots.angle], shots.relative_floor
    error_db = 10 * np.log10(np.maximum(shots.response + floor, 1e-9) / np.maximum(expected + floor, 1e-9))
    steps_db = _neighbour_steps(error_db / np.sqrt(1 - leverage), expected)
    return MEDIAN_TO_STD * float(np.median(np.abs(steps_db))) / responses.exponent


def _neighbour_steps(values: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Differences of (shot, beam) values between neighbouring strong beams, over the root of 2. They decide labels.

    expected: (shot, beam) responses. A pair is strong if both reach 30% of the best, or else if it is the best pair.
    """
    weaker = np.minimum(expected[:, 1:], expected[:, :-1])
    is_strong = weaker >= np.minimum(0.3 * expected.max(axis=1), weaker.max(axis=1))[:, None]
    return np.diff(values)[is_strong] / np.sqrt(2)


def _mean_near_mode_deg(posterior: np.ndarray) -> np.ndarray:
    """The mean angle within 2 degrees of the mode of each row of (shot, angle)."""
    near = posterior * (np.abs(ANGLES_DEG - ANGLES_DEG[posterior.argmax(axis=1), None]) < 2)
    return near @ ANGLES_DEG / near.sum(axis=1)
