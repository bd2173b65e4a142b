"""One of blocknet's networks. It gives each step's hazard: the log odds that a link still clear is blocked then."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from beamtwin.learning.features import Array
from beamtwin.learning.predictors.arrays import relu
from beamtwin.learning.predictors.blockage.ripple import CHANNELS
from beamtwin.learning.predictors.blockage.tracks import Tracks, overlap
from beamtwin.learning.predictors.weights import Weights

SECTORS = 8
"""Neighbouring beams are filtered together, in this many groups."""
SECTOR_WIDTH = 8
FRAME_WIDTH = 24
WIDTH = 48
OBJECT_VALUES = 9
OBJECT_WIDTH = 32
OVERLAP_SCALE = 0.05
"""Of the image's width."""
ABSENT = 30.0
"""Taken off the logits of padding."""


class Features(NamedTuple):
    """What the networks read. Each is None without its input."""

    ripple: Array
    """(frame, window, beam, CHANNELS)"""
    series: Array
    """(frame, window, value): the outline of the powers, and any further inputs."""
    tracks: Tracks | None


def hazards(
    xp: Any, weights: Mapping[str, Array], features: Features, dropout: Callable[[Array], Array] = lambda values: values
) -> Array:
    """(frame, step)"""
    total = weights["hazard_bias"]
    if features.series is not None:
        by_frame = features.series @ weights["series_weight"] + weights["series_bias"]
        if features.ripple is not None:
            by_frame = by_frame + _sectors(xp, weights, features.ripple)
        window = relu(xp, by_frame).reshape(-1, len(weights["window_weight"]))
        total = total + dropout(_dense(xp, weights, "window", window)) @ weights["hazard_weight"]
    if features.tracks is not None:
        total = total + _object_hazards(xp, weights, features.tracks, features.series)
    return total


def _sectors(xp: Any, weights: Mapping[str, Array], ripple: Array) -> Array:
    """(frame, window, FRAME_WIDTH). Each sector has filters of its own, since each looks at its own piece of road."""
    by_sector = ripple.reshape(-1, SECTORS, weights["sector_weight"].shape[1]).swapaxes(0, 1)
    filtered = _dense(xp, weights, "sector", by_sector).swapaxes(0, 1)
    return filtered.reshape(-1, ripple.shape[1], SECTORS * SECTOR_WIDTH) @ weights["frame_weight"]


def _object_hazards(xp: Any, weights: Mapping[str, Array], tracks: Tracks, series: Array) -> Array:
    """Each object is judged by the same layers, from its motion towards the link's column. Their odds add up.

    For a moving UE that column moves. It follows the other inputs, and the object that is most like a UE.
    """
    middle, height = (tracks.left + tracks.right) / 2, tracks.bottom - tracks.top
    places = [4 * (values - 0.5) for values in (middle, tracks.top, tracks.bottom)]
    sizes = [xp.log(xp.abs(values) + 0.01) / 2 + 1 for values in (tracks.right - tracks.left, height)]
    motion = [xp.tanh(20 * values) for values in (tracks.speed, xp.abs(tracks.speed), tracks.growth)]
    objects = xp.stack([*places, *sizes, *motion, tracks.history], 2)
    padding = ABSENT * (1 - tracks.exists[:, :, None])

    likeness = xp.exp(xp.tanh(_dense(xp, weights, "likeness", objects) @ weights["attention_weight"]) * 5 - padding)
    context = (likeness * objects).sum(1) / (likeness.sum(1) + 1e-3)
    if series is not None:
        context = xp.concatenate([context, series[:, 0], series[:, -1]], 1)
    shift = context @ weights["shift_weight"]
    column = weights["column"] + shift[:, None, :1] / 4 + shift[:, None, 1:] / 40 * weights["steps"]
    inside = xp.tanh(overlap(xp, tracks, column, weights["steps"]) / OVERLAP_SCALE)

    own = xp.concatenate([objects, inside], 2) @ weights["object_weight"] + weights["object_bias"]
    hidden = _dense(xp, weights, "hidden", relu(xp, own + (context @ weights["context_weight"])[:, None]))
    logits = hidden @ weights["threat_weight"] + weights["overlap_gain"] * inside[:, :, 1:]
    return xp.log(xp.exp(weights["unseen_bias"]) + xp.exp(xp.clip(logits, -ABSENT, ABSENT / 2) - padding).sum(1))


def initial_weights(rng: np.random.Generator, features: Features, steps: int) -> Weights:
    """Those that are trained. The shapes are taken from a sample of the features."""

    def layer(name: str, *shape: int, gain: float = 0.6, bias: bool = True) -> Weights:
        weight = {f"{name}_weight": rng.normal(0, gain / np.sqrt(shape[-2]), shape)}
        return weight | ({f"{name}_bias": np.zeros((*shape[:-2], 1, shape[-1]))} if bias else {})

    weights, context = {"hazard_bias": np.full(steps, -3.0)}, OBJECT_VALUES
    if features.series is not None:
        _, window, values = features.series.shape
        weights |= layer("series", values, FRAME_WIDTH) | layer("window", window * FRAME_WIDTH, WIDTH)
        weights |= layer("hazard", WIDTH, steps, gain=0.2, bias=False)
        context += 2 * values
    if features.ripple is not None:
        weights |= layer("sector", SECTORS, features.ripple.shape[2] // SECTORS * CHANNELS, SECTOR_WIDTH, gain=0.3)
        weights |= layer("frame", SECTORS * SECTOR_WIDTH, FRAME_WIDTH, bias=False)
    if features.tracks is not None:
        weights |= layer("likeness", OBJECT_VALUES, OBJECT_WIDTH // 2)
        weights |= layer("attention", OBJECT_WIDTH // 2, 1, gain=0.1, bias=False)
        weights |= layer("shift", context, 2, gain=0, bias=False)
        weights |= layer("object", OBJECT_VALUES + steps + 1, OBJECT_WIDTH, gain=1)
        weights |= layer("context", context, OBJECT_WIDTH, gain=0.3, bias=False)
        weights |= layer("hidden", OBJECT_WIDTH, OBJECT_WIDTH, gain=1)
        weights |= layer("threat", OBJECT_WIDTH, steps, gain=0.2, bias=False)
        weights |= {"overlap_gain": np.full(1, 3.0), "unseen_bias": np.full(steps, -2.0)}
    return weights


def _dense(xp: Any, weights: Mapping[str, Array], name: str, values: Array) -> Array:
    return relu(xp, values @ weights[f"{name}_weight"] + weights[f"{name}_bias"])
