"""How good a ranking of beams is, frame by frame."""

import numpy as np

from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.link.rates import net_rate

TOP_K = (1, 2, 3, 5)
KEPT = max(TOP_K)
"""How many of a frame's likeliest beams the scores need."""

LEAST_SHARE = 1e-6
"""A chosen beam counts as no more than 60 dB under the best, so that an exact null leaves means finite."""


def rank(scores: np.ndarray, k: int = KEPT) -> np.ndarray:
    """(frame, k): the beams with the highest scores, best first; -1 for a row of NaN, and past the last beam."""
    left, frames = np.array(scores, np.result_type(scores, np.float32)), np.arange(len(scores))
    ranked = np.full((len(scores), k), -1, np.int32)
    for order in range(min(k, scores.shape[1])):  # faster than sorting, and a tie goes to the lower beam
        ranked[:, order] = left.argmax(axis=1)
        left[frames, ranked[:, order]] = -np.inf
    ranked[np.isnan(scores).any(axis=1)] = -1
    return ranked


def frame_scores(ranked: np.ndarray, data: Dataset) -> dict[str, np.ndarray]:
    """Scores of (..., frame, KEPT) rankings on labelled frames, each (..., frame) and NaN where it has no value.

    A ranking of -1 is a miss: it is wrong, and gets the mean power of the beams, as a blind pick would.
    Losses and rates are taken on the true powers where those are known. Beams that are tried are chosen between by
    their measured powers.

    top1, top2, top3, top5: 100 if the best beam is among the first k, else 0.
    dba: the DeepSense challenge's distance-based accuracy, whose 5 beams are scaled from a row of 64.
    power_loss_db: 10 log10(P_best / P_chosen).
    within_1db: 100 if that is at most 1 dB (3GPP TR 38.843), and 0 if it is more or the frame is a miss.
    morais_ratio: (P_best - N) / (P_chosen - N), N being half the least power; their loss is 10 log10 of its mean.
    rate, best_rate: log2(1 + SNR) in bit/s/Hz of the first and of the best beam; simulated data only.
    net_rate1, ...: the rate of the strongest of the first k beams, less the time spent trying them.
    """
    beam = data.beam
    power = true_or_measured(data)
    hit = np.cumsum(ranked == beam[:, None], axis=-1) > 0
    scores = {f"top{k}": 100.0 * hit[..., k - 1] for k in TOP_K}
    layout = data.beam_layout
    steps = layout.distance(np.maximum(ranked, 0), np.maximum(beam, 0)[:, None])
    distance = np.where(ranked < 0, 1.0, steps / (5 * layout.span / 64))
    scores["dba"] = 1 - np.minimum.accumulate(np.minimum(distance[..., :3], 1), axis=-1).mean(axis=-1)

    chosen, best, noise = _of_beams(power, ranked)[..., 0], power.max(axis=1), np.maximum(power.min(axis=1), 0) / 2
    scores["power_loss_db"] = shortfall_db(chosen, best)
    is_near = (scores["power_loss_db"] <= 1) & (ranked[..., 0] >= 0)
    scores["within_1db"] = np.where(np.isnan(scores["power_loss_db"]), np.nan, 100.0 * is_near)
    scores["morais_ratio"] = (best - noise) / np.maximum(chosen - noise, LEAST_SHARE * (best - noise))

    if np.isfinite(data.snr_db).any():
        snr = 10 ** (data.snr_db / 10)
        snrs = _of_beams(data.true_power, ranked) * (snr / data.true_power.max(axis=1))[:, None]
        scores["rate"], scores["best_rate"] = net_rate(snrs[..., 0]), np.broadcast_to(net_rate(snr), snrs.shape[:-1])
        tried = np.where(ranked < 0, -np.inf, _of_beams(data.power, ranked))
        for k in TOP_K:
            winner = tried[..., :k].argmax(axis=-1, keepdims=True)
            scores[f"net_rate{k}"] = net_rate(np.take_along_axis(snrs, winner, axis=-1)[..., 0], k)
    return scores


def true_or_measured(data: Dataset) -> np.ndarray:
    """(frame, beam): the powers to score by. NaN for a frame without powers, and for a beam that a station lacks."""
    return np.where((data.true_power > 0).any(axis=1, keepdims=True), data.true_power, data.power)


def shortfall_db(power: np.ndarray, best_power: np.ndarray) -> np.ndarray:
    """How far each power is under the best."""
    best_power = np.maximum(best_power, np.finfo(float).tiny)
    return 10 * np.log10(best_power / np.maximum(power, LEAST_SHARE * best_power))


def _of_beams(power: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    return np.where(ranked < 0, power.mean(axis=1)[:, None], power[np.arange(len(power))[:, None], ranked])
