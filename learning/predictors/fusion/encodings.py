"""Each input as candidates for the UE, each with its features.

A box is one candidate. Each object of a set is one, and so is each column of a picture.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from beamtwin.learning.features import Array, fit_coordinates, fit_hints, standardised
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictors.arrays import last_axis_softmax, median
from beamtwin.learning.predictors.beamnet_layers import input_features
from beamtwin.learning.predictors.weights import Weights, as_float32
from beamtwin.learning.readers import POINTS

PICTURES = ("thumbnail", "lidar_scan", "radar_scan")
PICTURE_COLUMNS = 64
"""A wider picture's columns are averaged down to about this many."""
MOST_LAGS = 5
"""Of a window's older frames, this many are read, ever further apart."""
LOBE_SHARPNESS = (8, 60)
"""A sweep's centre is taken with its powers to these exponents: that of the main lobe, and of its very top."""


class Candidates(NamedTuple):
    features: Array
    """(frame, candidate, feature)"""
    weight: Array
    """(frame, candidate): how likely each is the UE before anything is learnt; 0 for padding."""


def candidates(xp: Any, part: Input, own: Mapping[str, Array], values: Array) -> Candidates:
    """With standardised features. values: (frame, window, ...). own: the constants of `fit_encoding`."""
    features, weight = _encode(xp, part, own, values)
    return Candidates(standardised(xp, features, own["feature_centre"], own["feature_spread"]), weight)


def fit_encoding(part: Input, values: np.ndarray, is_set: bool, beam_places: np.ndarray) -> Weights:
    """From training frames that have the input. beam_places: (beam, axis)."""
    own: Weights = {}
    if part.kind in POINTS:
        own = fit_coordinates(part, values[:, 0]) | fit_hints(part, values[:, 0])
    elif part.kind == "mask":
        own["cells"] = (np.arange(values.shape[-1]) + 0.5) / values.shape[-1]
    elif part.kind == "powers":
        own["beam_places"] = beam_places
    elif part.kind in PICTURES:
        own["background"] = np.median(values[:, 0], axis=0)
    elif is_set:
        records = values[:, 0][values[:, 0, :, -1] > 0]
        own["record_spread"] = records.std(axis=0) + 1e-6 if len(records) else np.ones(values.shape[-1])
    own = as_float32(own)
    features, weight = _encode(np, part, own, values)
    share = (weight / max(weight.sum(), 1e-9))[..., None].astype(float)
    centre = (share * features).sum(axis=(0, 1))
    spread = np.sqrt((share * np.square(features - centre)).sum(axis=(0, 1)))
    # The floor keeps a feature that hardly varies in training from exploding when it does vary.
    floor = 0.01 if own and not is_set else np.where(spread > 1e-6 * np.abs(centre), 0, 1)
    spread = np.maximum(spread, floor)
    if part.kind in POINTS:  # its own are scaled already, and only its motion is not
        scaled = _features(np, part, own, values[:1, 0]).shape[1]
        centre[:scaled], spread[:scaled] = 0, 1
    return own | {"feature_centre": centre, "feature_spread": spread}


def _encode(xp: Any, part: Input, own: Mapping[str, Array], values: Array) -> Candidates:
    lags = _lags(part.window)
    if part.kind in PICTURES:
        return _columns(xp, [values[:, lag] - own["background"] for lag in lags[:2]])
    if "record_spread" in own:
        return _records(xp, own, [values[:, lag] for lag in lags[:2]])
    newest, *older = (_features(xp, part, own, values[:, lag]) for lag in lags)
    # What moves the beam is among the first features of the inputs that we know.
    moving = 3 if part.kind in (*POINTS, "mask") else newest.shape[1]
    features = xp.concat([newest, *((newest - past)[:, :moving] for past in older)], 1)
    return Candidates(features[:, None], xp.ones_like(features[:, :1]))


def _lags(window: int) -> list[int]:
    if window == 1:
        return [0]
    return [0, *np.unique(np.rint(np.geomspace(1, window - 1, MOST_LAGS)).astype(int)).tolist()]


def _features(xp: Any, part: Input, own: Mapping[str, Array], values: Array) -> Array:
    """(frame, feature) of one frame of the window."""
    if part.kind in POINTS:
        return input_features(xp, part, own, values)
    if part.kind == "mask":
        return _moments(xp, own["cells"], values[:, 0])
    if part.kind == "powers":
        return _lobe(xp, own["beam_places"], values)
    return values.reshape(-1, math.prod(values.shape[1:]))


def _moments(xp: Any, cells: Array, mask: Array) -> Array:
    """A mask's centre, the logarithm of its area, and its spread across and down."""
    area = mask.sum((1, 2))[:, None] + 1e-4
    across, down = mask.sum(1) / area, mask.sum(2) / area
    x, y = across @ cells[:, None], down @ cells[:, None]
    spreads = [
        xp.sqrt((share * (cells - mean) ** 2).sum(1)[:, None] + 1e-5) for share, mean in ((across, x), (down, y))
    ]
    return xp.concat([x, y, xp.log(area), *spreads], 1)


def _lobe(xp: Any, beam_places: Array, power_db: Array) -> Array:
    """Where a sweep's main lobe lies, and how high."""
    best, floor = xp.amax(power_db, 1)[:, None], median(xp, power_db)
    # A high noise floor flattens the lobe, so it is measured from there.
    above = xp.clip(10 ** ((power_db - best) / 10) - 10 ** ((floor - best) / 10), 1e-6, None)
    centres = [last_axis_softmax(xp, sharpness * xp.log(above)) @ beam_places for sharpness in LOBE_SHARPNESS]
    return xp.concat([centres[0], centres[1] - centres[0], best, best - floor], 1)


def _records(xp: Any, own: Mapping[str, Array], frames: list[Array]) -> Candidates:
    """Each record of the newest frame, with its step from the nearest record of the frame before."""
    newest, *older = frames
    features = [newest[..., :-1]]
    for past in older:
        ours, theirs = (records[..., :-1] / own["record_spread"][:-1] for records in (newest, past))
        closeness = 2 * ours @ theirs.swapaxes(1, 2) - (theirs * theirs).sum(2)[:, None]
        nearest = last_axis_softmax(xp, 20 * closeness - 1e6 * (1 - past[:, None, :, -1]))
        features.append(xp.tanh(4 * (ours - nearest @ theirs)))
    return Candidates(xp.concat(features, 2), newest[..., -1])


def _columns(xp: Any, changes: list[Array]) -> Candidates:
    """Each column of a picture: its place, and how it and its neighbours differ from the background.

    changes: (frame, ..., column) for the newest frame, and for the one before it if that is read.
    """
    *rows, width = changes[0].shape[1:]
    group = max(width // PICTURE_COLUMNS, 1)
    shape = (-1, math.prod(rows), width // group, group)
    change = xp.concat([xp.abs(picture).reshape(shape).mean(3) for picture in changes], 1).swapaxes(1, 2)
    amount = change.mean(2)[..., None]
    beside = [xp.roll(amount, step, 1) for step in (-4, -2, -1, 1, 2, 4)]
    place = xp.cumsum(xp.ones_like(amount), 1)
    return Candidates(xp.concat([place, change, *beside], 2), amount[..., 0] ** 2 + 1e-8)
