"""Adam (Kingma and Ba 2015) on NumPy arrays, for networks that learn in less time than torch takes to load."""

from collections.abc import Iterable, Mapping

import numpy as np

from beamtwin.learning.predictors.weights import Weights

BETA1 = 0.9
EPSILON = 1e-8
LEAST_GRADIENT = 1e-15
"""Added to each. The moments of idle weights would otherwise decay into denormal numbers, which are far slower."""


class ArrayAdam:
    """Trains the weights that `precisions` names, each under a Gaussian prior of that precision.

    about_start: the priors are centred on the starting values, and not on zero.
    """

    def __init__(
        self, start: Weights, precisions: Mapping[str, float], about_start: bool = False, beta2: float = 0.999
    ) -> None:
        self._names, self._beta2, self._steps = list(precisions), beta2, 0
        self._values = _joined(start[name] for name in precisions)
        sizes = [start[name].size for name in precisions]
        self._precision = np.repeat(np.array(list(precisions.values()), np.float32), sizes)
        self._centre = self._values.copy() if about_start else np.zeros_like(self._values)
        self._mean, self._square = np.zeros((2, len(self._values)), np.float32)
        parts = zip(precisions, np.split(self._values, np.cumsum(sizes)[:-1]), strict=True)
        self.weights = start | {name: part.reshape(start[name].shape) for name, part in parts}
        """All the weights. Each step changes the trained ones in place."""

    def step(self, gradients: Weights, rate: float) -> None:
        gradient = _joined(gradients[name] for name in self._names)
        gradient += self._precision * (self._values - self._centre) + LEAST_GRADIENT
        self._steps += 1
        self._mean += (1 - BETA1) * (gradient - self._mean)
        self._square += (1 - self._beta2) * (gradient * gradient - self._square)
        deviation = np.sqrt(self._square / (1 - self._beta2**self._steps))
        self._values -= rate / (1 - BETA1**self._steps) * self._mean / (deviation + EPSILON)


def _joined(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([values.ravel() for values in arrays], dtype=np.float32)
