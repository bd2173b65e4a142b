"""The few operations that NumPy and torch spell differently. `xp` is one of those two modules."""

from typing import Any

import numpy as np

from beamtwin.learning.features import Array


def relu(xp: Any, values: Array) -> Array:
    return np.maximum(values, 0) if xp is np else xp.relu(values)


def last_axis_softmax(xp: Any, logits: Array) -> Array:
    """SciPy's leaves denormal numbers, which slow the product that follows."""
    if xp is not np:
        return xp.softmax(logits, -1)
    shares = xp.exp(xp.maximum(logits - logits.max(-1, keepdims=True), -60))
    return shares / shares.sum(-1, keepdims=True)


def median(xp: Any, values: Array) -> Array:
    """Along the last axis, which is kept."""
    rising, count = np.sort(values) if xp is np else values.sort(-1).values, values.shape[-1]
    return (rising[..., (count - 1) // 2, None] + rising[..., count // 2, None]) / 2


def largest(xp: Any, values: Array, count: int) -> Array:
    """Where the `count` largest values lie along the last axis."""
    return np.argsort(-values)[..., :count] if xp is np else values.topk(count).indices


def take(xp: Any, values: Array, index: Array) -> Array:
    """values: (..., item, number). index: (..., taken), into the items."""
    if xp is np:
        return np.take_along_axis(values, index[..., None], -2)
    return values.gather(-2, index[..., None].expand(*index.shape, values.shape[-1]))
