"""The grid of angles on which responses and likelihoods are tabled, and the distribution of an angle's error."""

import numpy as np

STEP_DEG = 0.25
ANGLES_DEG = np.arange(-90, 90 + STEP_DEG, STEP_DEG)
"""(angle,): to the right of the array's boresight, on the cone about its axis."""

DEGREES_OF_FREEDOM = 3.0
"""Of Student's t. Its heavy tails let a fit pass over a frame that a reflection served, or whose box is wrong."""
MEDIAN_TO_STD = 1.4826
"""A Gaussian's standard deviation over its median absolute value."""


def angle_index(angle_deg: np.ndarray) -> np.ndarray:
    """The index of the nearest of `ANGLES_DEG`."""
    return np.clip(np.rint((angle_deg + 90) / STEP_DEG), 0, len(ANGLES_DEG) - 1).astype(int)


def student_density(error: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    """The density of Student's t, up to a constant factor."""
    return (1 + (error / scale) ** 2 / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + 1) / 2) / scale
