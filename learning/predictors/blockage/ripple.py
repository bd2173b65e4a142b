"""What a body that nears a link does to its beams' powers, before it blocks them.

Its reflection beats with the direct path, in the beams that point at it. That ripple is smaller than the noise of a
sweep, but most of the noise is shared between beams. So each beam is set against what the others say it should be.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from beamtwin.learning.features import Array
from beamtwin.learning.predictors.weights import Weights

CHANNELS = 4
QUIET_SHARE = 0.85
"""Of the frames with no blockage ahead, the noise is measured on this share: the others hold passing traffic."""
LEAST_NOISE_DB = 0.01
STILL_SHARE = 0.01
"""Of the codebook. If the peak mostly moves further in a window, the UE's own motion swamps any ripple."""


def fit_noise(powers: np.ndarray, width: int) -> Weights:
    """powers: (frame, window, beam) in dB, of frames with no blockage ahead. width: the beams, padded with zeros."""
    newest, before = powers[:, 0].astype(float), powers[:, min(1, powers.shape[1] - 1)]
    profile, level_filter = whitening(newest)
    _, change_filter = whitening((newest - before) / np.sqrt(2))
    if _peak_moves(powers):
        level_filter, change_filter = 0 * level_filter, 0 * change_filter
    padding = ((0, 0), (0, width - len(profile)))
    return {
        "profile": profile,
        "level_filter": np.pad(level_filter, padding),
        "change_filter": np.pad(change_filter, padding),
        "peak_db": newest.max(axis=1).mean(),
        "beam_places": np.linspace(-2, 2, len(profile)),
    }


def ripple(xp: Any, weights: Mapping[str, Array], powers: Array) -> Array:
    """(frame, window, beam, CHANNELS): the surprise of each power, against the quiet link and against the window."""
    level = (powers - weights["profile"]) @ weights["level_filter"]
    change = (powers - powers.mean(1)[:, None]) @ weights["change_filter"]
    channels = [
        level / (1 + xp.abs(level) / 3),
        xp.log1p(level**2),
        change / (1 + xp.abs(change) / 3),
        xp.log1p(change**2),
    ]
    return xp.stack(channels, 3)


def outline(xp: Any, weights: Mapping[str, Array], powers: Array) -> Array:
    """(frame, window, 6): the peak's level, height and place, and their changes. It suits a moving UE."""
    peak, place = xp.amax(powers, 2), _peak_place(xp, powers, weights["beam_places"])
    level, height = (peak - weights["peak_db"]) / 8, (peak - powers.mean(2)) / 8 - 2
    changes = [xp.tanh(4 * (values - values[:, :1])) for values in (level, height, place)]
    return xp.stack([level, height, place, *changes], 2)


def _peak_moves(powers: np.ndarray) -> bool:
    place = _peak_place(np, powers, np.linspace(0, 1, powers.shape[2]))
    return bool(np.median(np.abs(place[:, 0] - place[:, -1])) > STILL_SHARE)


def _peak_place(xp: Any, powers: Array, beam_places: Array) -> Array:
    """(frame, window): the mean place of the beams, weighted towards the strongest."""
    shares = xp.exp(powers - xp.amax(powers, 2)[:, :, None])
    return shares @ beam_places / shares.sum(2)


def whitening(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of (frame, beam) values, and the matrix that gives each beam's error given the others, in deviations."""
    kept = values
    for _ in range(4):
        mean = kept.mean(axis=0)
        covariance = (kept - mean).T @ (kept - mean) / len(kept)
        # With few frames for each beam, beams are taken as nearly independent.
        precision = np.linalg.inv(
            covariance + np.diag(np.diag(covariance) * (len(mean) / len(kept)) ** 2 + LEAST_NOISE_DB**2)
        )
        distance = ((values - mean) @ precision * (values - mean)).sum(axis=1)
        kept = values[distance <= np.quantile(distance, QUIET_SHARE)]
    return mean, precision / np.sqrt(np.diag(precision))
