"""The basis functions by which `response_fit` corrects a table of responses.

Each beam's own terms change its gain, its pointing, its floor, and add a smooth ripple. The shared terms change the
shape of every lobe alike.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.angles import ANGLES_DEG, STEP_DEG, angle_index
from beamtwin.analysis.twin.responses import Responses

RIPPLE_LENGTH_WIDTHS = 0.4


class OwnTerm(IntEnum):
    """The kinds of a beam's own terms, in their order. The ripple has many terms, and the others one each."""

    GAIN = 0
    POINTING = 1
    FLOOR = 2
    RIPPLE = 3


class _Family(NamedTuple):
    """term[beam, angle, k] = scale[beam, angle] shapes[row[beam, angle], k], which is too large to table whole."""

    scale: np.ndarray
    shapes: np.ndarray
    row: np.ndarray


class Terms:
    """Families of basis functions, end to end."""

    def __init__(self, families: Sequence[_Family]) -> None:
        self._families = families
        self._ends = np.cumsum([family.shapes.shape[1] for family in families])

    def __len__(self) -> int:
        return int(self._ends[-1])

    def at(self, angle: np.ndarray) -> np.ndarray:
        """(beam, shot, term). angle: (shot,) or (beam, shot) indices into `ANGLES_DEG`."""
        beam = np.arange(len(self._families[0].scale))[:, None]
        return np.concatenate(
            [scale[beam, angle, None] * shapes[row[beam, angle]] for scale, shapes, row in self._families], axis=2
        )

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """(angle, beam): their sum under (beam, term) weights, or under (term,) weights that all beams share."""
        total = np.zeros(self._families[0].scale.shape)
        by_family = np.split(np.atleast_2d(weights), self._ends[:-1], axis=1)
        for (scale, shapes, row), its_weights in zip(self._families, by_family, strict=True):
            total += scale * np.take_along_axis(its_weights @ shapes.T, row, axis=1)
        return total.T


def own_and_shared_terms(start: Responses) -> tuple[Terms, Terms]:
    """The floor's term depends on the shot and not on the angle, so it is 0 here."""
    table, width_deg = start.table.T, np.clip(start.width_deg, 4.0, 40.0)
    amplitude = np.sqrt(table + 0.1)  # an error of the field changes the power by this much
    by_angle, flat = np.broadcast_to(np.arange(len(ANGLES_DEG)), table.shape), np.ones((len(ANGLES_DEG), 1))
    gain, floor = _Family(table, flat, by_angle), _Family(np.zeros_like(table), flat, by_angle)
    pointing = _Family(np.gradient(table, ANGLES_DEG, axis=1) * width_deg, flat, by_angle)
    ripple = _Family(amplitude, _bumps(ANGLES_DEG / width_deg, 70 / width_deg, RIPPLE_LENGTH_WIDTHS), by_angle)

    furthest = len(ANGLES_DEG) - 1  # steps from a beam's peak
    off_peak_widths = np.arange(-furthest, furthest + 1) * STEP_DEG / width_deg
    by_off_peak = by_angle - angle_index(start.peak_deg)[:, None] + furthest
    lobe_shape = _Family(amplitude, _bumps(off_peak_widths, reach=2.5, length=0.3), by_off_peak)
    # Raising a lobe to a power near 1 changes its width, here by an amount that varies slowly with the angle.
    lobe_width = _Family(2 * table * np.log(table + 1e-3), _bumps(ANGLES_DEG, reach=60, length=30), by_angle)
    return Terms([gain, pointing, floor, ripple]), Terms([lobe_shape, lobe_width])


def _bumps(x: np.ndarray, reach: float, length: float) -> np.ndarray:
    """(x, bump), within +-reach. With standard normal weights, their sum is near a squared-exponential process."""
    centres = np.linspace(-reach, reach, int(2 * reach / length) + 2)
    return np.exp(-(((x[:, None] - centres) / length) ** 2)) * (2 / np.pi) ** 0.25
