"""From a sensor's values to the peak's direction: a Gaussian process, fitted to the directions that probes found."""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from beamtwin.learning.policies.belief.kernels.sensing import SENSOR_FREEDOM
from beamtwin.learning.policies.belief.peaks import Peaks
from beamtwin.learning.policies.belief.sensors import Sighting

MAX_EXAMPLES = 4000
"""The latest frames that are kept."""
MAX_POINTS = 160
"""They are cut into this many runs, and the surest frame of each is fitted."""
MIN_POINTS = 3
FIRST_SCATTER, LEAST_SCATTER = 0.25, 0.03
"""The deviation of the peak about the map, as a share of a lobe's width."""
SCATTER_RATE = 0.03
ANY = np.inf


class Term(NamedTuple):
    """One squared-exponential part of the covariance."""

    size: float
    """Its deviation, as a share of the codebook's span."""
    reach: tuple[float, ...]
    """Its length scale on each feature."""


TERMS = {
    # The centre's x and y and the height, as shares of the image: the camera's geometry, and what is left.
    "box": (Term(1.0, (1.2, 2.0, ANY)), Term(0.025, (0.15, 0.15, 0.1))),
    # The bearing as a unit vector, metres east and north, and the heading as a unit vector: the array's yaw, a wrong
    # place of the station or a late GPS, and what is left.
    "position": (
        Term(1.0, (1.5, 1.5, ANY, ANY, ANY, ANY)),
        Term(0.08, (ANY, ANY, 15.0, 15.0, 2.0, 2.0)),
        Term(0.02, (0.2, 0.2, 6.0, 6.0, 1.0, 1.0)),
    ),
}
FIELDS = tuple(TERMS)


class Example(NamedTuple):
    features: np.ndarray
    direction: np.ndarray
    variance: float
    pass_number: int


class SensorMap:
    """In each frame call `read`, and after the probes `learn`. What it learns takes effect at `refit`."""

    def __init__(self, field: str, peaks: Peaks) -> None:
        self.field, self._width = field, peaks.width
        self._centre = (np.array(peaks.shape) - 1) / 2
        self._sizes = np.array([(term.size * max(peaks.shape)) ** 2 for term in TERMS[field]])
        self._per_reach = 1 / (np.sqrt(2) * np.array([term.reach for term in TERMS[field]]))
        self._scatter = (FIRST_SCATTER * peaks.width) ** 2
        self._examples: deque[Example] = deque(maxlen=MAX_EXAMPLES)
        self._points: np.ndarray | None = None
        self._num_passes = self._num_errors = 0
        self._first_value: np.ndarray | None = None
        self._features: np.ndarray | None = None
        self._said: Sighting | None = None

    def begin_pass(self) -> None:
        self._first_value = None
        self._num_passes += 1
        self.refit()

    def read(self, value: np.ndarray) -> Sighting | None:
        """None if the sensor saw nothing, or if nothing has been learnt yet."""
        self._features = self._features_of(value) if np.isfinite(value).all() else None
        self._said = None
        if self._features is not None and self._points is not None:
            near = np.exp(-np.square(self._points - self._features) @ self._per_reach.T**2) @ self._sizes
            variance = max(self._sizes.sum() - near @ self._inverse @ near, 0) + self._scatter
            self._said = Sighting(self._centre + near @ self._weights, np.full(len(self._centre), np.sqrt(variance)))
        return self._said

    def learn(self, direction: np.ndarray, variance: float) -> None:
        """Take in the direction that this frame's probes found."""
        if self._features is None:
            return
        self._examples.append(Example(self._features, direction, variance, self._num_passes))
        if self._said is not None:  # a step along the Student-t's score for its scale
            self._num_errors += 1
            expected = self._said.deviation[0] ** 2
            error = np.square(direction - self._said.direction).mean() + variance
            score = (SENSOR_FREEDOM + 1) * error / (SENSOR_FREEDOM * expected + error) - 1
            rate = max(SCATTER_RATE, 1 / (self._num_errors + 5)) * self._scatter / expected
            self._scatter = min(
                max(self._scatter * np.exp(rate * score), (LEAST_SCATTER * self._width) ** 2), self._sizes[0]
            )

    def refit(self) -> None:
        if len(self._examples) < MIN_POINTS:
            return
        examples = list(self._examples)
        variance = np.array([example.variance for example in examples])
        runs = np.array_split(np.arange(len(examples)), min(MAX_POINTS, len(examples)))
        surest = [examples[run[variance[run].argmin()]] for run in runs]
        points, direction, variance, pass_number = map(np.array, zip(*surest, strict=True))

        # Half of the scatter lasts through a pass, so that one pass with a wrong GPS does not bend the map.
        covariance = self._scatter / 2 * (pass_number[:, None] == pass_number)
        for size, per_reach in zip(self._sizes, self._per_reach, strict=True):
            covariance += size * np.exp(-cdist(points * per_reach, points * per_reach, "sqeuclidean"))
        noise = usual_noise = variance + self._scatter / 2
        for _ in range(3):  # a far-off point counts as a noisier one
            self._inverse = np.linalg.inv(covariance + np.diag(noise))
            self._weights = self._inverse @ (direction - self._centre)
            noise = usual_noise + np.square(self._weights * noise[:, None]).mean(axis=1) / SENSOR_FREEDOM
        self._points = points

    def _features_of(self, value: np.ndarray) -> np.ndarray:
        if self.field == "box":
            return value[[0, 1, 3]]
        if self._first_value is None:
            self._first_value = value
        place_m, way_m = value[:2], (value - self._first_value)[:2]
        return np.concatenate([place_m / (np.hypot(*place_m) + 1e-6), place_m, way_m / (np.hypot(*way_m) + 1)])
