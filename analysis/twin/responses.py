"""Each beam's response by angle, and what a frame's powers or label say about its angle.

The reading y of beam q, in a frame whose UE is at the angle theta, is taken to follow

    y_q ^ exponent = floor * floors[q] + level * table[theta, q]

The floor and the level are the frame's own, so path loss and gain control don't matter. The exponent is 1 for a
receiver that reports powers, and 2 for one that reports amplitudes, where signal and floor add in squares.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from beamtwin.analysis.twin.angles import ANGLES_DEG, STEP_DEG

EXPONENTS = (1, 2)
INVERSE_TEMPERATURE = 6.0
"""Of a frame's likelihood over angle: half the number of independent values that its powers are taken to hold."""
OUTLIER_SHARE = 0.02
"""The share of frames whose beams say nothing of the UE's angle, as when it is blocked."""
SMOOTHING_WIDTHS = 0.12
"""A codebook's patterns are smoothed over this share of a lobe's width."""


@dataclass(frozen=True)
class Responses:
    table: np.ndarray
    """(angle, beam), over `ANGLES_DEG`; about 1 at a beam's peak and 0 at the floor."""
    exponent: int = 1
    log_std: float = 0.05
    """The uncertainty of a reading near its beam's peak, from noise and the table's own error, in natural logs."""
    floors: np.ndarray | float = 1.0
    """(beam,): each beam's share of the receiver's floor, 1 for a usual beam."""
    site_changes: np.ndarray | None = None
    """(site, angle, beam): how each site that the table was learnt from differs from it."""

    @classmethod
    def from_pattern(cls, pattern: np.ndarray, exponent: int) -> "Responses":
        """From a codebook's (angle, beam) powers, less their floor and the ripple of their own measurement."""
        raw = cls(_normalise(pattern**exponent), exponent)
        smooth = gaussian_filter1d(raw.table, SMOOTHING_WIDTHS * raw.width_deg / STEP_DEG, axis=0, mode="nearest")
        return cls(_normalise(smooth), exponent)

    @classmethod
    def generic(cls, num_beams: int, sector_deg: float, width_deg: float, exponent: int) -> "Responses":
        """Bell-shaped lobes of the given half-power width, uniform in sine over +-`sector_deg`."""
        return cls(_generic_table(num_beams, sector_deg, width_deg), exponent)

    @cached_property
    def width_deg(self) -> float:
        """The beams' median half-power width."""
        return float(np.median((self.table >= self.table.max(axis=0) / 2).sum(axis=0)) * STEP_DEG)

    @cached_property
    def peak_deg(self) -> np.ndarray:
        """(beam,): the middle of each main lobe."""
        return ANGLES_DEG[gaussian_filter1d(self.table, 0.25 * self.width_deg / STEP_DEG, axis=0).argmax(axis=0)]

    @property
    def reading(self) -> np.ndarray:
        """(angle, beam): the table as the receiver would report it."""
        return np.maximum(self.table, 1e-6) ** (1 / self.exponent)

    def resampled(self, angles_deg: np.ndarray) -> "Responses":
        """A table whose rows are the responses at these (angle,) angles."""

        def resample(table: np.ndarray) -> np.ndarray:
            return np.column_stack([np.interp(angles_deg, ANGLES_DEG, beam) for beam in table.T])

        changes = None if self.site_changes is None else np.stack([resample(one) for one in self.site_changes])
        return replace(self, table=resample(self.table), site_changes=changes)

    def linear(self, power: np.ndarray) -> np.ndarray:
        """The model's left side for (frame, beam) readings, each frame's best being 1."""
        return (power / power.max(axis=1, keepdims=True)) ** self.exponent

    def regress(self, power: np.ndarray) -> "LevelFit":
        """Fit the floor and the level of (frame, beam) readings at every angle, by weighted least squares."""
        y, table = self.linear(power) / self.floors, self.table / self.floors
        weight = 1 / (y + 0.3)  # strong beams err by more
        weight /= weight.sum(axis=1, keepdims=True)
        # Means, variances and the covariance are over the beams.
        mean_y, mean_table = (weight * y).sum(axis=1, keepdims=True), weight @ table.T
        variance_y = (weight * (y - mean_y) ** 2).sum(axis=1, keepdims=True) + 1e-12
        variance_table = weight @ table.T**2 - mean_table**2 + 1e-12
        covariance = (weight * (y - mean_y)) @ table.T
        level = np.maximum(covariance, 0) / variance_table
        return LevelFit(mean_y - level * mean_table, level, np.maximum(1 - level * covariance / variance_y, 1e-3))

    def label_likelihood(self, beam: np.ndarray) -> np.ndarray:
        """(frame, angle): the chance of each frame's label at every angle."""
        return chance_of_best(self.reading, self.log_std).T[beam] + OUTLIER_SHARE / self.table.shape[1]


@dataclass(frozen=True)
class LevelFit:
    """Each is (frame, angle)."""

    floor: np.ndarray
    level: np.ndarray
    misfit: np.ndarray
    """1 - R^2: the share of the frame's variance over beams that is left unexplained."""

    @property
    def likelihood(self) -> np.ndarray:
        """(frame, angle), up to a factor: that of Gaussian errors of unknown variance, with room for outliers."""
        likelihood = (self.misfit / self.misfit.min(axis=1, keepdims=True)) ** -INVERSE_TEMPERATURE
        return likelihood + OUTLIER_SHARE * likelihood.mean(axis=1, keepdims=True)

    @property
    def mean_log_misfit(self) -> float:
        """With each frame at its best angle."""
        return float(np.log(self.misfit.min(axis=1)).mean())


def chance_of_best(power: np.ndarray, log_std: float) -> np.ndarray:
    """The chance that each of (..., beam) powers reads highest, if their logs have Gumbel noise of std `log_std`."""
    inverse_temperature = np.pi / 6**0.5 / log_std
    return softmax(np.log(np.maximum(power, 1e-30)) * inverse_temperature, axis=-1)


@lru_cache(maxsize=16)
def _generic_table(num_beams: int, sector_deg: float, width_deg: float) -> np.ndarray:
    """Kept, since each exponent and each fit to the same unlabelled frames asks for the same ones."""
    centres = np.sin(np.radians(sector_deg)) * (2 * np.arange(num_beams) + 1 - num_beams) / num_beams
    off_peak_widths = (np.sin(np.radians(ANGLES_DEG))[:, None] - centres) / np.radians(width_deg)
    table = _normalise(1 / (1 + 0.1 * (2 * off_peak_widths) ** 2) ** 7)
    table.flags.writeable = False
    return table


def _normalise(table: np.ndarray) -> np.ndarray:
    """Bring the floor to 0, and the median beam's peak to 1."""
    table = np.maximum(table - 0.999 * np.percentile(table, 2), 0)
    return table / max(np.median(table.max(axis=0)), 1e-3 * table.max())
