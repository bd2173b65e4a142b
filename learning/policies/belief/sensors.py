"""What the sensors' predictor says of the peak's direction, and how far to trust it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr
from scipy.special import expit

from beamtwin.learning.policies.belief.kernels.sensing import Sensing, sensor_likelihood
from beamtwin.learning.policies.belief.kernels.state import FIELDS
from beamtwin.learning.policies.belief.peaks import Peaks, beam_places, lobe_about

MIN_FRAMES = 10
UNSEEN = 1.4
"""How much more the predictor errs on new passes than on these, which it has learnt from."""
LEAST_FRESH = 0.15
"""Where a smaller share of the error's variance is new in each frame, the deviation is widened to make up for it.
Such a sensor, as GPS often is, errs once a pass, and a pass that errs by more would hold the belief on a sidelobe."""
BETWEEN_PASSES_S = 1e4


class Sighting(NamedTuple):
    """Where the sensors put the peak. Both are (..., axis), in beams."""

    direction: np.ndarray
    deviation: np.ndarray


@dataclass(frozen=True, eq=False)
class SensorModel:
    places: np.ndarray
    """int (beam, axis)."""
    radius: float
    """In beams. Probability further than this from the likeliest beam is left out, being for reflections."""
    aims: np.ndarray
    """(beam, axis): the direction that a vote for each beam stands for."""
    scale: float
    exponent: float
    """The direction's deviation is `scale` times the votes' spread to this power."""
    sensing: Sensing

    def read(self, evidence: np.ndarray) -> Sighting:
        """evidence: (..., beam) probabilities."""
        lobe = lobe_about(evidence, evidence.argmax(axis=-1), self.places, self.radius)
        direction = lobe @ self.aims
        return Sighting(direction, self.scale * (lobe @ self.aims**2 - direction**2 + 0.1) ** (self.exponent / 2))


def learn_sensors(peaks: Peaks, evidence: np.ndarray) -> SensorModel | None:
    """By maximum likelihood, from (frame, beam) probabilities. None if too few frames have any."""
    frames = np.flatnonzero(np.isfinite(evidence[:, 0]))
    if len(frames) < MIN_FRAMES:
        return None
    evidence, direction, level = evidence[frames].astype(float), peaks.direction[frames], peaks.cell[frames, 1]
    clock_s = np.cumsum(np.where(peaks.elapsed_s < 0, BETWEEN_PASSES_S, peaks.elapsed_s))
    elapsed_s = np.diff(clock_s[frames], prepend=0)

    places, radius = beam_places(peaks.shape), 1.5 * peaks.width + 1
    aims = _aims(lobe_about(evidence, evidence.argmax(axis=1), places, radius), direction, places, peaks.width)
    stray = np.full(len(peaks.levels_db), 0.03)
    plain = SensorModel(places, radius, aims, 1.0, 1.0, Sensing(0.5, 1.0, stray, 1 / len(places)))
    centre, spread = plain.read(evidence)
    strayed, state = np.empty(len(frames)), np.empty((direction.shape[1], FIELDS))

    def model(free: np.ndarray) -> SensorModel:
        log_scale, steeper, lasting, log_memory = free
        sensing = plain.sensing._replace(lasting=0.98 * expit(lasting), memory_s=np.exp(log_memory), stray=stray)
        return replace(plain, scale=np.exp(log_scale) / 2, exponent=1 + steeper / 2, sensing=sensing)

    def cost(free: np.ndarray) -> float:
        tried = model(free)
        seen = np.stack([centre, tried.scale * spread**tried.exponent], axis=1)
        return free @ free / 2 - sensor_likelihood(tried.sensing, state, direction, seen, level, elapsed_s, strayed)

    free = np.zeros(4)
    for _ in range(2):  # the errors given the chance of straying, and that given the errors
        free = minimize(cost, free, bounds=[(-4, 4), (-2, 2), (-5, 5), (-4, 4)], options={"maxiter": 6, "eps": 1e-4}).x
        cost(free)
        stray = (np.bincount(level, strayed, len(stray)) + 0.5) / (np.bincount(level, minlength=len(stray)) + 10)
    fitted = model(free)
    widening = max(LEAST_FRESH / (1 - fitted.sensing.lasting), 1) ** 0.5
    return replace(fitted, scale=UNSEEN * widening * fitted.scale)


def _aims(votes: np.ndarray, direction: np.ndarray, places: np.ndarray, width: float) -> np.ndarray:
    """A robust regression of the directions on the (frame, beam) votes, drawn towards the beams' own places."""
    aims = places.astype(float)
    for _ in range(3):
        root_weight = (1 + np.square((direction - votes @ aims) / (width / 6 + 0.2)).sum(axis=1, keepdims=True)) ** -0.5
        weighted, errors = csr_array(root_weight * votes), root_weight * (direction - votes @ places)
        aims = places + np.column_stack([lsqr(weighted, error, damp=0.7)[0] for error in errors.T])
    return aims
