"""How the fused beamnet learns. Each expert learns the direction alone, and all together learn the beam."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from beamtwin.common.seeds import stream
from beamtwin.common.threads import chunks
from beamtwin.learning.features import Array
from beamtwin.learning.inputs import Input
from beamtwin.learning.loop import Adam, pick_device, repeatable
from beamtwin.learning.predictors import ensemble
from beamtwin.learning.predictors.beam_indices import beam_order, true_indices
from beamtwin.learning.predictors.fusion import places as lattices
from beamtwin.learning.predictors.fusion import probes, table
from beamtwin.learning.predictors.fusion.encodings import Candidates, candidates, fit_encoding
from beamtwin.learning.predictors.fusion.layers import (
    COMPONENTS,
    Evidence,
    fuse,
    gather_evidence,
    log_density,
    split_inputs,
)
from beamtwin.learning.predictors.weights import Setup, Weights
from beamtwin.learning.readers import POINTS
from beamtwin.learning.targets import Examples, calibrated, soft_targets
from beamtwin.sim.data.beam_layout import BeamLayout
from beamtwin.sim.data.dataset import Dataset

MEMBERS = 5
MOST_STEPS = 3000
HIDDEN_SHARE = 0.15
"""In training, each input of several is hidden this often, so that the others learn to do without it."""
OUTLIER_ODDS = 0.2
"""For the temperature. A product of likelihoods has thin tails, so its rare gross errors would otherwise set it."""

PRIOR_PRECISIONS = {"weight0": 1.5, "weight1": 1.5, "weight2": 1.5, "bias0": 0.0, "bias1": 0.0, "bias2": 0.0}
PRIOR_PRECISIONS |= {"trust": 2.0, "place_bias": 5.0, "beam_bias": 5.0}
"""By the end of its name, each weight that is trained, with the precision of its Gaussian prior about zero."""
START_FRAMES = 3
"""When fine-tuning, the weight of the starting table at each place."""
TUNING_PRECISION = 20.0
"""What is added to it when fine-tuning. The prior is then about the starting values."""


def train_fused(source: Input, examples: Examples, train: Dataset, setup: Setup) -> Weights:
    """Each member leaves out its own share of the frames, on which the probabilities are then calibrated."""
    weights = dict(setup.start or _layout(source, examples, train))
    directions = _directions(examples, weights["beam_places"])
    held_out_likelihoods = {}
    if setup.start is None:
        weights["places"], step = lattices.lattice(directions, weights["beam_places"])
        weights["step"] = np.array([step], np.float32)
        held_out_likelihoods = _add_experts(weights, source, examples, directions, train, setup.seed)
    evidence = _all_evidence(source, weights, examples.inputs)
    for number, likelihood in held_out_likelihoods.items():
        evidence[number] = evidence[number]._replace(likelihood=likelihood)

    fold = ensemble.member_folds(examples, MEMBERS)
    places, step = weights["places"], float(weights["step"][0])
    priors = [START_FRAMES * weights["win_shares"]] if setup.start else table.priors(places, weights["beam_places"])
    targets, assumed = table.choose(examples, soft_targets(examples), places, step, directions, priors)
    wins = {one: table.wins(places, step, directions[fold == one], targets[fold == one]) for one in np.unique(fold)}
    total = np.sum(list(wins.values()), axis=0)
    others = np.stack([np.maximum(total - wins.get(member, 0), 0) for member in range(MEMBERS)])
    weights["win_shares"] = table.win_shares(others, assumed)

    weights |= _descend(weights, evidence, directions, targets, fold, setup)
    if (fold >= 0).all():
        frames = examples.sample()
        parts = [frames[part] for part in chunks(len(frames), 256)]
        logits = np.concatenate([fuse(np, weights, _of_frames(evidence, part)).logits for part in parts], axis=1)
        held_out = logits[fold[frames], np.arange(len(frames))]
        weights |= calibrated(held_out, examples, frames, ensemble.PRIOR_FRAMES, OUTLIER_ODDS)
    return weights | {"win_shares": table.win_shares(total, assumed)}


def _descend(
    weights: Weights,
    evidence: Mapping[int, Evidence],
    directions: np.ndarray,
    targets: np.ndarray,
    fold: np.ndarray,
    setup: Setup,
) -> Weights:
    # A GPU only slows a network this small, so "auto" means the CPU.
    device = pick_device("cpu" if setup.device == "auto" else setup.device)
    count, rng = len(fold), stream(setup.seed, "batches")
    batches = ensemble.draw_batches(fold, MEMBERS, MOST_STEPS, setup.effort, rng)
    steps, _, size = batches.shape

    def tensor(values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, device=device)

    precisions = {name: PRIOR_PRECISIONS[end] for name in weights for end in PRIOR_PRECISIONS if name.endswith(end)}
    live = {
        name: torch.tensor(values, device=device, requires_grad=name in precisions) for name, values in weights.items()
    }
    trained = [live[name] for name in precisions]
    centres = [values.detach().clone() if setup.start else torch.zeros_like(values) for values in trained]
    added = TUNING_PRECISION if setup.start else 0.0
    prior = (
        centres,
        [(precision + added * (not name.endswith("bias2"))) / count for name, precision in precisions.items()],
    )
    optimiser = Adam(trained, beta2=ensemble.BETA2)
    with repeatable(setup.seed):
        for step, frames in enumerate(batches):
            batch = _of_frames(evidence, frames, tensor)
            shown = batch
            if len(batch) > 1:
                kept = tensor(rng.random((len(batch), MEMBERS, size, 1)) > HIDDEN_SHARE)
                shown = {
                    n: one._replace(present=one.present * keep)
                    for (n, one), keep in zip(batch.items(), kept, strict=True)
                }
            fused, truth = fuse(torch, live, shown), tensor(directions[frames])[:, :, None]
            loss = -(fused.logits.log_softmax(-1) * tensor(targets[frames])).sum()
            near = (-(live["places"] - truth).square().sum(-1) / (2 * live["step"] ** 2)).softmax(-1)
            loss = loss - 0.5 * ((fused.posterior * near).sum(-1) + 1e-4).log().sum()
            for number, mixture in fused.mixtures.items():
                loss = loss - (batch[number].present * log_density(torch, mixture, truth)).sum()
            optimiser.step(loss / size, ensemble.learning_rate(step, steps, setup), prior)
    return {name: live[name].detach().cpu().numpy() for name in precisions}


def _of_frames(
    evidence: Mapping[int, Evidence], frames: np.ndarray, convert: Array = np.asarray
) -> dict[int, Evidence]:
    return {
        number: Evidence(
            convert(present[frames]),
            None if seen is None else Candidates(convert(seen.features[frames]), convert(seen.weight[frames])),
            None if likelihood is None else convert(likelihood[frames]),
        )
        for number, (present, seen, likelihood) in evidence.items()
    }


def _all_evidence(source: Input, weights: Weights, inputs: np.ndarray) -> dict[int, Evidence]:
    """Made a few frames at a time. Slots that no frame's set fills are dropped."""
    parts = [gather_evidence(np, source, weights, inputs[frames]) for frames in chunks(len(inputs), 1024)]
    evidence = {}
    for number in parts[0]:
        present, seen, likelihood = zip(*(part[number] for part in parts), strict=True)
        joined = None
        if seen[0] is not None:
            features, weight = map(np.concatenate, zip(*seen, strict=True))
            used = np.flatnonzero(weight.any(axis=0)).max(initial=0) + 1
            joined = Candidates(features[:, :used], weight[:, :used])
        evidence[number] = Evidence(
            np.concatenate(present), joined, None if likelihood[0] is None else np.concatenate(likelihood)
        )
    return evidence


def _layout(source: Input, examples: Examples, train: Dataset) -> Weights:
    """The shapes of the inputs, and where the beams lie."""
    weights = {"inverse_temperature": np.ones(1, np.float32), "beam_places": lattices.beam_places(train.beam_layout)}
    for number, part in enumerate(source.parts):
        shape = part.shape(train)
        weights[f"input{number}_shape"] = np.array(shape if part.window > 1 else (1, *shape), np.float32)
    if train.beam_layout.is_one_row:
        split = split_inputs(np, weights, examples.inputs, len(source.parts))
        weights["beam_places"] = _sorted_beams(source.parts, split, examples, train.beam_layout)
    return weights


def _sorted_beams(
    parts: Sequence[Input], split: list[tuple[np.ndarray, np.ndarray]], examples: Examples, layout: BeamLayout
) -> np.ndarray:
    """A row of beams that is not numbered from side to side is sorted by the first input that shows the UE's side."""
    beams = lattices.beam_places(layout)
    for part, (present, values) in zip(parts, split, strict=True):
        has = present[:, 0] > 0
        if part.kind in (*POINTS, "mask") and has.any():
            own = fit_encoding(part, values[has], False, beams)
            across = candidates(np, part, own, values[has]).features[:, 0, 0]
            return beam_order(across, examples.beam[has], layout.num_beams)[:, None]
    return beams


def _directions(examples: Examples, beams: np.ndarray) -> np.ndarray:
    """(frame, axis): where each frame's UE lies among the beams."""
    if beams.shape[1] == 1:
        return true_indices(examples, beams[:, 0])[:, None]
    return lattices.lobe_centres(examples.level, examples.beam, beams)


def _add_experts(
    weights: Weights, source: Input, examples: Examples, directions: np.ndarray, train: Dataset, seed: int
) -> dict[int, np.ndarray]:
    """Give `weights` their first values. Returns the probes' likelihoods by models that did not see the frame."""
    rng, places, beams = stream(seed, "weights"), weights["places"], weights["beam_places"]
    weights["place_bias"] = np.zeros((MEMBERS, 1, len(places)), np.float32)
    weights["beam_bias"] = np.zeros((MEMBERS, 1, len(beams)), np.float32)
    held_out = {}
    for number, (present, values) in enumerate(split_inputs(np, weights, examples.inputs, len(source.parts))):
        part, has = source.parts[number], present[:, 0] > 0
        own: Weights = {}
        if has.any() and part.is_probes:
            held_out[number] = np.zeros((len(has), len(places)), np.float32)
            fold = examples.folds(probes.FOLDS)[has]
            own, held_out[number][has] = probes.fit_probes(values[has, 0], directions[has], places, fold)
            own["probe_trust"] = np.zeros((MEMBERS, 1, 1))
        if has.any() and (part.window > 1 or not part.is_probes):
            sample = np.flatnonzero(has)[:: has.sum() // probes.MOST_FRAMES + 1]
            encoding = fit_encoding(part, values[sample], part.reader.is_set(train), beams)
            seen = candidates(np, part, encoding, values[sample])
            own |= encoding | _network(part, seen, directions[sample], len(beams), rng)
            own["least_scale"] = 0.3 * weights["step"]
        weights |= {f"input{number}_{name}": np.asarray(array, np.float32) for name, array in own.items()}
    return held_out


def _network(
    part: Input, seen: Candidates, directions: np.ndarray, num_beams: int, rng: np.random.Generator
) -> Weights:
    width, axes = seen.features.shape[2], directions.shape[1]
    # Of one place in one frame, the first features are known to follow the beam, and the others would add noise.
    used = min(axes, 2) if part.kind in (*POINTS, "mask") and part.window == 1 else width
    line, unit = _robust_plane(seen._replace(features=seen.features[..., :used]), directions)
    outputs = np.zeros((COMPONENTS, 2 * axes + 1))
    outputs[:, axes:-1] = np.linspace(0, 1, COMPONENTS)[:, None]  # a narrow component and a wide one
    deviation = 1.5 * min(1, (6 / width) ** 0.5)
    return ensemble.initial_network(rng, MEMBERS, width, outputs.size, deviation) | {
        "bias2": np.tile(outputs.ravel(), (MEMBERS, 1, 1)),
        "trust": np.zeros((MEMBERS, 1, 1)),
        "slope": np.pad(line[:-1], ((0, width - used), (0, 0))),
        "intercept": line[-1],
        "unit": np.maximum(unit, 0.5) + num_beams ** (1 / axes) / 16 / len(directions),
    }


def _robust_plane(seen: Candidates, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (feature + 1, axis) plane of least absolute deviation through each frame's best-fitting candidates.

    Also returns the residuals' robust standard deviation on each axis.
    """
    frames, count, width = seen.features.shape
    design = np.concatenate([seen.features, np.ones((frames, count, 1))], axis=2).reshape(-1, width + 1)
    wanted = np.repeat(directions, count, axis=0)
    chosen = seen.weight / (seen.weight.sum(axis=1, keepdims=True) + 1e-12)
    share, ridge = chosen.ravel(), np.append(np.full(width, 0.1 * width), 1e-9)
    for _ in range(8 if count == 1 else 20):
        gram = (design.T * share) @ design + np.diag(ridge * (count * share.mean() + 1e-9))
        line = np.linalg.solve(gram, design.T @ (share[:, None] * wanted))
        residual = np.abs(wanted - design @ line).reshape(frames, count, -1)
        distance = np.maximum(np.linalg.norm(residual, axis=2), 0.5)
        chosen = seen.weight / distance**2
        chosen /= chosen.sum(axis=1, keepdims=True) + 1e-30
        share = (chosen / distance).ravel()
    return line, 1.5 * np.median((chosen[..., None] * residual).sum(axis=1), axis=0)
