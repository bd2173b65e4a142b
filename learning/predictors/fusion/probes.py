"""What probed powers say of the UE's direction.

At each place of the lattice they follow a multivariate Student's t, whose mean and covariance are those of the training
frames near it. Every training frame teaches it, and it needs no gradient steps.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from beamtwin.common.seeds import stream
from beamtwin.learning.features import Array
from beamtwin.learning.predictors.arrays import median
from beamtwin.learning.predictors.weights import Weights

DEGREES = 6.0
GROUP = 16
"""More probes than this are parted into interleaved groups, which are taken as independent."""
BANDWIDTHS = (0.4, 0.8, 1.6, 4.0)
"""Candidates, in beams, for the kernel of the mean. That of the covariance is twice as wide."""
PRIOR_FRAMES = 8
"""The weight of the covariance that is assumed before any frame is seen near a place."""
MOST_FRAMES = 4000
FOLDS = 6


def fit_probes(
    power_db: np.ndarray, directions: np.ndarray, places: np.ndarray, fold: np.ndarray
) -> tuple[Weights, np.ndarray]:
    """The model, and each frame's (frame, place) log-likelihood under one that was fitted to the other folds."""
    groups = _groups(np, power_db)
    sample = np.sort(stream(0, "probes").permutation(len(fold))[:MOST_FRAMES])
    squared = cdist(places, directions[sample], "sqeuclidean").astype(np.float32)

    def fitted(chosen: np.ndarray, bandwidth: float) -> Weights:
        chosen = chosen if chosen.any() else ~chosen  # a lone frame is its own example
        weights: Weights = {}
        for number, values in enumerate(groups):
            found = _fit_group(values[sample[chosen]], squared[:, chosen], bandwidth)
            weights |= {f"{name}{number}": array.astype(np.float32) for name, array in found.items()}
        return weights

    def held_out_score(bandwidth: float) -> float:
        """The mean log-probability that the first fold's frames get of being near their true directions."""
        asked = fold[sample] == fold[sample[0]]
        likelihood = probe_likelihood(np, fitted(~asked, bandwidth), power_db[sample[asked]])
        shares = np.exp(np.maximum(likelihood - likelihood.max(axis=1, keepdims=True), -30))
        apart = squared[:, asked].T
        near = np.exp(np.maximum(-2 * (apart - apart.min(axis=1, keepdims=True)), -30))
        return float(np.log((shares * near).sum(axis=1) / shares.sum(axis=1) + 1e-3).mean())

    bandwidth = max(BANDWIDTHS, key=held_out_score)
    held_out = np.empty((len(fold), len(places)), np.float32)
    for left_out in np.unique(fold):
        others = fitted(fold[sample] != left_out, bandwidth)
        for frames in np.array_split(np.flatnonzero(fold == left_out), len(fold) // 2048 + 1):
            held_out[frames] = probe_likelihood(np, others, power_db[frames])
    return fitted(np.ones(len(sample), bool), bandwidth), held_out


def probe_likelihood(xp: Any, own: Mapping[str, Array], power_db: Array) -> Array:
    """(frame, place): the log-likelihood of (frame, probe) powers, less a constant."""
    total: Array = 0
    for number, values in enumerate(_groups(xp, power_db)):
        count, places = own[f"offset{number}"].shape
        whitened = (values @ own[f"whitening{number}"]).reshape(-1, count, places) - own[f"offset{number}"]
        distance = xp.log(1 + (whitened * whitened).sum(1) / DEGREES)
        total = total + own[f"log_scale{number}"] - (DEGREES + count) / 2 * distance
    return total


def _groups(xp: Any, power_db: Array) -> list[Array]:
    """Powers over their median: linear near that floor, where noise adds, and logarithmic far above it."""
    count, floor_db = int(power_db.shape[1]), median(xp, power_db)
    excess = 5 * (10 ** ((power_db - floor_db) / 10) - 1)
    values = xp.sign(excess) * xp.log(xp.abs(excess) + xp.sqrt(excess * excess + 1))  # arcsinh, which ONNX export lacks
    if count < 4:  # so few show no floor, and their level says more than their shape
        values = xp.concat([values, floor_db / 4], 1)
    groups = -(-count // GROUP)
    return [values[:, first::groups] for first in range(groups)]


def _fit_group(values: np.ndarray, squared: np.ndarray, bandwidth: float) -> Weights:
    """values: (frame, probe). squared: (place, frame) squared distances."""
    count, nearest = values.shape[1], squared.argmin(axis=0)
    wide = np.exp(np.maximum(-0.125 * squared / bandwidth**2, -15))
    # The far tail gives places that no frame has visited the mean of the nearest that are.
    narrow = np.square(np.square(wide)) + 1e-3 / np.square(1 + squared)
    narrow /= narrow.sum(axis=1, keepdims=True)
    mean = narrow @ values
    mean += narrow @ (values - mean[nearest])  # Tukey's twicing, which restores the peaks that smoothing flattens
    residual = values - mean[nearest]
    products = (residual[:, :, None] * residual[:, None]).reshape(len(values), -1)
    variance = 2.2 * np.median(np.square(residual)) + 1e-5 + np.var(values) / len(values) ** 2
    weight = np.ones(len(values), np.float32)
    for _ in range(3):  # the EM steps of Student's t, which discount outliers
        scatter = (wide @ (weight[:, None] * products)).reshape(-1, count, count).astype(float)
        covariance = (scatter + PRIOR_FRAMES * variance * np.eye(count)) / (wide.sum(axis=1) + PRIOR_FRAMES)[
            :, None, None
        ]
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        distance = np.square(whitening[nearest] @ residual[:, :, None]).sum(axis=(1, 2))
        weight = ((DEGREES + count) / (DEGREES + distance)).astype(np.float32)
    return {
        "whitening": whitening.transpose(2, 1, 0).reshape(count, -1),
        "offset": (whitening @ mean[:, :, None])[..., 0].T,
        "log_scale": np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(axis=1),
    }
