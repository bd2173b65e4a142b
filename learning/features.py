"""Boxes and positions as standardised coordinates, the first of which follows the beam.

These functions take `xp`, which is NumPy or torch, so prediction, training and ONNX export share them.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from beamtwin.learning.inputs import Input
from beamtwin.learning.readers import POSITIONS

Array = Any
"""A NumPy array or a torch tensor."""

EDGE = 0.01
"""A box within this share of the image's width from its edge counts as cut."""

MOTION_MEMORY_S = 0.4
"""A past frame's weight in the line fitted to a history falls by e over this time."""
MAX_DEVIATIONS = 8
"""Standardised values are cut here, since one that hardly varies in training would explode when it does vary."""


def standardised(xp: Any, values: Array, centre: Array, spread: Array) -> Array:
    return xp.clip((values - centre) / spread, -MAX_DEVIATIONS, MAX_DEVIATIONS)


def coordinates(xp: Any, source: Input, weights: Mapping[str, Array], inputs: Array) -> Array:
    """(frame, feature): x_c, y_c, w, h of a box, or bearing and log range; a history adds its motion."""
    return (_raw(xp, source, weights["heading"], inputs) - weights["centre"]) / weights["spread"]


def fit_coordinates(source: Input, inputs: np.ndarray) -> dict[str, np.ndarray]:
    """The constants of `coordinates`, from training inputs."""
    heading = np.array([0, 1], np.float32)
    if source.kind in POSITIONS:
        east, north = _newest(source, inputs).T
        bearing = np.angle(np.exp(1j * np.arctan2(east, north)).sum())
        heading = np.array([np.sin(bearing), np.cos(bearing)], np.float32)
    raw = _raw(np, source, heading, inputs)
    # The floor keeps a coordinate that hardly varies in training from exploding when it does vary.
    return {"heading": heading, "centre": raw.mean(axis=0), "spread": np.maximum(raw.std(axis=0), np.float32(0.01))}


def hints(xp: Any, source: Input, weights: Mapping[str, Array], inputs: Array) -> Array:
    """(frame, 2): whether a box is cut by the left and by the right edge, or a position along and across the road."""
    newest = _newest(source, inputs)
    if source.kind in POSITIONS:
        return (newest - weights["road_centre"]) @ weights["road_axes"]
    centre, half = newest[:, :1], newest[:, 2:3] / 2
    return xp.clip(1 - xp.concat([centre - half, 1 - centre - half], 1) / EDGE, 0, 1)


def fit_hints(source: Input, inputs: np.ndarray) -> dict[str, np.ndarray]:
    """The constants of `hints`: the positions' principal axes, scaled by their spread or by a metre."""
    if source.kind not in POSITIONS:
        return {}
    newest = _newest(source, inputs)
    variances, axes = np.linalg.eigh(np.cov(newest.T, bias=True))
    return {"road_centre": newest.mean(axis=0), "road_axes": (axes / np.sqrt(np.maximum(variances, 1))).astype("f4")}


def _newest(source: Input, inputs: Array) -> Array:
    return inputs if source.ahead_s is None else inputs[:, 0, :-1]


def _raw(xp: Any, source: Input, heading: Array, inputs: Array) -> Array:
    if source.ahead_s is None:
        return _polar(xp, heading, inputs) if source.kind in POSITIONS else inputs
    past, age = inputs[:, :, :-1], inputs[:, :, -1:]
    share = xp.exp((age[:, :1] - age) / MOTION_MEMORY_S)
    share = share / share.sum(1)[:, None]
    mean_age, mean = (share * age).sum(1), (share * past).sum(1)
    offset = age - mean_age[:, None]
    velocity = -(share * offset * past).sum(1) / ((share * offset * offset).sum(1) + 1e-4)
    newest, now = past[:, 0], past[:, 0] + velocity * age[:, 0]
    smooth = mean + velocity * mean_age
    if source.kind in POSITIONS:
        newest, now, smooth = (_polar(xp, heading, point) for point in (newest, now, smooth))
        turn = _polar(xp, heading, mean + 0.1 * velocity)[:, :1] - _polar(xp, heading, mean)[:, :1]
    else:
        turn = 0.1 * velocity[:, :1]
    motion = [turn, xp.tanh(300 * turn), smooth[:, :1] - now[:, :1], age[:, 0]]
    return xp.concat([now[:, :1], newest[:, 1:], mean[:, 1:] if source.kind == "box" else smooth[:, 1:], *motion], 1)


def _polar(xp: Any, heading: Array, position: Array) -> Array:
    """The bearing in radians, clockwise from `heading`, and the logarithm of the range."""
    east, north = position[:, 0], position[:, 1]
    ahead, right = east * heading[0] + north * heading[1], east * heading[1] - north * heading[0]
    return xp.stack([xp.atan2(right, ahead), 0.5 * xp.log(east * east + north * north + 0.01)], 1)
