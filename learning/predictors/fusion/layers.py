"""The fused beamnet, written once for NumPy and torch.

Each input has an expert, which gives a likelihood over a lattice of directions. The likelihoods of the inputs that a
frame has are multiplied, each raised to a learnt power, so a missing input simply drops out. A table then says how
often each beam wins at each direction.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from beamtwin.learning.features import Array
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictors.arrays import largest, last_axis_softmax, take
from beamtwin.learning.predictors.beamnet_layers import network
from beamtwin.learning.predictors.fusion.encodings import Candidates, candidates
from beamtwin.learning.predictors.fusion.probes import probe_likelihood

COMPONENTS = 2
"""Student's t distributions for each candidate."""
MOST_COMPONENTS = 6
"""Of all candidates' components, only the heaviest few are laid on the lattice."""
DEGREES = 5.0


class Evidence(NamedTuple):
    """What one input gives, before any trained weight. Each array has the frames first."""

    present: Array
    """(frame, 1): 1 or 0."""
    candidates: Candidates | None
    likelihood: Array | None
    """(frame, place): the log-likelihood of probes."""


class Mixture(NamedTuple):
    """An expert's distribution of the direction. Each array has the members and the frames first."""

    share: Array
    """(..., component)"""
    centre: Array
    """(..., component, axis)"""
    scale: Array
    """(..., component, axis)"""


def own_weights(weights: Mapping[str, Array], number: int) -> dict[str, Array]:
    """Those of one input, under their plain names."""
    prefix = f"input{number}_"
    return {name.removeprefix(prefix): values for name, values in weights.items() if name.startswith(prefix)}


def split_inputs(xp: Any, weights: Mapping[str, Array], inputs: Array, count: int) -> list[tuple[Array, Array]]:
    """For each input, (frame, 1) whether it is present, and its (frame, window, ...) values, which are 0 where not."""
    flat, start, found = inputs.reshape(-1, math.prod(inputs.shape[1:])), 0, []
    for number in range(count):
        shape = [int(size) for size in weights[f"input{number}_shape"]]
        values = flat[:, start : start + math.prod(shape)]
        start += math.prod(shape)
        missing = xp.isnan(values.sum(1))[:, None]
        present = xp.where(missing, xp.zeros_like(values[:, :1]), xp.ones_like(values[:, :1]))
        found.append((present, xp.where(missing, xp.zeros_like(values), values).reshape(-1, *shape)))
    return found


def gather_evidence(xp: Any, source: Input, weights: Mapping[str, Array], inputs: Array) -> dict[int, Evidence]:
    """By the input's number. One that no training frame had gives none."""
    found = {}
    for number, (present, values) in enumerate(split_inputs(xp, weights, inputs, len(source.parts))):
        own = own_weights(weights, number)
        seen = candidates(xp, source.parts[number], own, values) if "feature_centre" in own else None
        likelihood = probe_likelihood(xp, own, values[:, 0]) if "offset0" in own else None
        if seen is not None or likelihood is not None:
            found[number] = Evidence(present, seen, likelihood)
    return found


def expert(xp: Any, own: Mapping[str, Array], seen: Candidates) -> Mixture:
    """A small network corrects a straight line in each candidate's features, and weighs the candidates."""
    members, axes = len(own["weight0"]), len(own["unit"])
    count, width = seen.features.shape[-2:]
    features = seen.features.reshape(*seen.features.shape[:-3], -1, width)
    outputs = network(xp, own, features).outputs.reshape(members, -1, count, COMPONENTS, 2 * axes + 1)
    line = (seen.features @ own["slope"] + own["intercept"])[..., None, :]
    logits = outputs[..., -1] + xp.log(seen.weight + 1e-12)[..., None]
    share = last_axis_softmax(xp, logits.reshape(members, -1, count * COMPONENTS))
    centre = (line + own["unit"] * outputs[..., :axes]).reshape(members, -1, count * COMPONENTS, axes)
    scale = 0.5 * own["unit"] * xp.exp(xp.clip(outputs[..., axes:-1], -8, 8)) + own["least_scale"]
    return Mixture(share, centre, scale.reshape(centre.shape))


def log_density(xp: Any, mixture: Mixture, directions: Array) -> Array:
    """(..., direction), less a constant. directions: (..., direction, axis)."""
    density = mixture.share[..., None]
    for axis in range(directions.shape[-1]):
        scale = mixture.scale[..., axis, None]
        apart = (directions[..., None, :, axis] - mixture.centre[..., axis, None]) / (DEGREES**0.5 * scale)
        base = 1 / (1 + apart * apart)
        density = (density / scale) * (base * base * base)  # to the power of (DEGREES + 1) / 2
    return xp.log(density.sum(-2) + 1e-14)


def heaviest(xp: Any, mixture: Mixture) -> Mixture:
    if mixture.share.shape[-1] <= MOST_COMPONENTS:
        return mixture
    index = largest(xp, mixture.share, MOST_COMPONENTS)
    share = take(xp, mixture.share[..., None], index)[..., 0]
    return Mixture(share, take(xp, mixture.centre, index), take(xp, mixture.scale, index))


class Fused(NamedTuple):
    logits: Array
    """(member, frame, beam)"""
    posterior: Array
    """(member, frame, place)"""
    mixtures: dict[int, Mixture]


def fuse(xp: Any, weights: Mapping[str, Array], evidence: Mapping[int, Evidence]) -> Fused:
    belief, mixtures = weights["place_bias"], {}
    for number, (present, seen, likelihood) in evidence.items():
        own = own_weights(weights, number)
        if likelihood is not None:
            belief = belief + (present * xp.exp(own["probe_trust"])) * likelihood
        if seen is not None:
            mixtures[number] = expert(xp, own, seen)
            # A set with no records says nothing.
            says = present * xp.sign(seen.weight.sum(-1))[..., None]
            density = log_density(xp, heaviest(xp, mixtures[number]), weights["places"])
            belief = belief + (says * xp.exp(own["trust"])) * density
    posterior = last_axis_softmax(xp, belief)
    return Fused(xp.log(posterior @ weights["win_shares"] + 1e-9) + weights["beam_bias"], posterior, mixtures)
