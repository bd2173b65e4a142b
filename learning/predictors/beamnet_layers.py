"""beamnet's layers, written once for NumPy and torch. An index is a fractional beam index."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from beamtwin.learning.features import Array, coordinates, hints
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictors.arrays import last_axis_softmax

DEGREES = 3.0
"""Of Student's t, whose heavy tails allow for blocked frames and wrong boxes. Training starts from this."""
OUTPUT_GAIN = 0.2
TABLE_GAIN = 3
LEAST_ERROR = 0.02
"""In beams."""


class Activations(NamedTuple):
    """Each is (member, frame, unit)."""

    first: Array
    second: Array
    """What the second layer adds to the first."""
    outputs: Array


class Location(NamedTuple):
    """Where each member puts the UE. Each array is (member, frame, 1)."""

    direction: Array
    """As an index."""
    error: Array
    """The index's standard error."""
    variance: Array
    """Of the best beam about the index."""
    activations: Activations


class Head(NamedTuple):
    """The logits (member, frame, beam), with the terms that their gradient needs."""

    logits: Array
    offset: Array
    """Of each beam from the index."""
    squared_scale: Array
    """(member, frame, 1): the degrees of freedom times the variance."""
    log_distance: Array
    spline: Array
    """(member, frame, knot): the share of each row of the table."""


def input_features(xp: Any, source: Input, weights: Mapping[str, Array], inputs: Array) -> Array:
    return xp.concat([coordinates(xp, source, weights, inputs), hints(xp, source, weights, inputs)], 1)


def network(xp: Any, weights: Mapping[str, Array], features: Array) -> Activations:
    """Two layers, the second residual. features: (frame, feature), or (member, frame, feature)."""
    first = xp.tanh(features @ weights["weight0"] + weights["bias0"])
    second = xp.tanh(first @ weights["weight1"] + weights["bias1"])
    return Activations(first, second, OUTPUT_GAIN * ((first + second) @ weights["weight2"]) + weights["bias2"])


def locate(xp: Any, weights: Mapping[str, Array], features: Array) -> Location:
    """The network corrects a straight line in the first feature."""
    activations = network(xp, weights, features)
    outputs = activations.outputs
    index = features[..., :1] * weights["slope"] + weights["intercept"] + outputs[..., :1] * weights["unit"]
    scales = xp.exp(outputs[..., 1:])
    error = scales[..., :1] * (0.5 * weights["unit"]) + LEAST_ERROR
    return Location(index, error, error * error + 0.3 * scales[..., 1:], activations)


def head(xp: Any, weights: Mapping[str, Array], index: Array, variance: Array) -> Head:
    """Student's t about the index, a learnt offset and bias for each beam, and a table for the rest."""
    offset = weights["beam_index"] + weights["beam_shift"] - index
    degrees = degrees_of_freedom(xp, weights)
    squared_scale = degrees * variance
    log_distance = xp.log(1 + offset * offset * (1 / squared_scale))
    from_knots = index * weights["knots_per_beam"] - weights["knots"]
    spline = last_axis_softmax(xp, -0.5 * from_knots * from_knots)
    logits = spline @ (TABLE_GAIN * (weights["table"] + weights["beam_bias"])) - (degrees + 1) / 2 * log_distance
    return Head(logits, offset, squared_scale, log_distance, spline)


def degrees_of_freedom(xp: Any, weights: Mapping[str, Array]) -> Array:
    return DEGREES * xp.exp(weights["tails"])


def beam_logits(xp: Any, weights: Mapping[str, Array], features: Array) -> Array:
    """(member, frame, beam)"""
    location = locate(xp, weights, features)
    return head(xp, weights, location.direction, location.variance).logits
