"""Within a frame: a mixture of Student-t distributions over all beams' powers, conditioned on one probe after another.

Each component is a cell (a direction and a level) with a factor model: power_db = mean + loadings . z + own noise,
where z is standard normal. A probe is a Kalman update of z in each cell, and reweights the cells. What to probe next,
and what to serve, is read from profiles drawn from the result.
"""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast

FACTORS = 16
"""The shapes along which a cell's profiles vary together."""
FREEDOM = 6
"""Degrees of freedom of the Student-t: a surprising probe widens the belief about the other beams."""
NEGLIGIBLE = 1e-7
"""A cell whose probability falls under this is dropped for the rest of the frame."""
MISS_DB = 0.15
"""What serving another beam than the best costs, beside the power lost."""
UNDRAWN_DB = 1e-3
"""The most that probing a beam is worth if it wins in no draw. It ranks such beams when probes are plentiful."""


class Cells(NamedTuple):
    """float32. Powers are in dB."""

    mean: np.ndarray
    """(cell, beam)"""
    loadings: np.ndarray
    """(cell, factor, beam)"""
    own_deviation: np.ndarray
    """(cell, beam): what the factors leave unexplained."""
    direction: np.ndarray
    """(cell, axis), in beams."""
    at_beam: np.ndarray
    """(beam, cell, FACTORS + 3): the loadings, mean, own variance and probe's noise variance, as a probe reads them."""


MEAN, OWN, NOISE = FACTORS, FACTORS + 1, FACTORS + 2


class Posterior(NamedTuple):
    weight: np.ndarray
    """(cell,): its probability."""
    surprise: np.ndarray
    """(cell,): the probes' squared Mahalanobis distance."""
    factors: np.ndarray
    """float32 (cell, factor): the mean of z."""
    gains: np.ndarray
    """float32 (probe, cell, factor): the covariance of z with each probe's standardised innovation."""
    deviation: np.ndarray
    """float32 (probe, cell): of each probe's innovation."""
    beams: np.ndarray
    """int (probe,): the probed beams in order."""
    readings_db: np.ndarray
    """(probe,)"""


class Draws(NamedTuple):
    """float32. The random numbers are drawn once, so that a replay is repeatable."""

    factors: np.ndarray
    """(draw, factor), standard normal."""
    own: np.ndarray
    """(draw, beam), standard normal."""
    scale: np.ndarray
    """(probes so far, draw): the square root of 1 / chi-squared, with FREEDOM + probes degrees of freedom."""
    power_db: np.ndarray
    """(draw, beam): work space for the drawn profiles."""
    cell: np.ndarray
    """int (draw,): their cells."""
    sums: np.ndarray
    """(3, beam): work space."""
    z: np.ndarray
    """(factor,): work space."""


@fast.entry
def appraise(
    cells: Cells, posterior: Posterior, draws: Draws, first: int, count: int, lobe: float, worth: np.ndarray
) -> int:
    """Take in the probes from `first` up to `count`, and return the beam that would best serve.

    lobe: the deviation of the direction, in beams, under which knowing it better is of little use.
    worth: set to (2, beam). What probing a beam may gain in this frame, in dB and negative if it has been probed; and
        the share of the direction's uncertainty that it would remove.
    """
    _condition(cells, posterior, first, count)
    _draw(cells, posterior, draws, count)
    _information(cells, draws, lobe, worth[1])
    serving = _gains(draws.power_db, worth[0])
    for probe in range(count):
        worth[0, posterior.beams[probe]], worth[1, posterior.beams[probe]] = -1.0, 0.0
    return serving


@fast.inner
def _condition(cells: Cells, posterior: Posterior, first: int, count: int) -> None:
    weight, surprise, factors, gains = posterior.weight, posterior.surprise, posterior.factors, posterior.gains
    if count == 0:
        for cell in range(len(weight)):
            surprise[cell] = 0.0
            for factor in range(FACTORS):
                factors[cell, factor] = 0.0
    for probe in range(first, count):
        at_beam = cells.at_beam[posterior.beams[probe]]
        total = 0.0
        for cell in range(len(weight)):
            if weight[cell] < NEGLIGIBLE:
                weight[cell] = 0.0
                continue
            loadings, gain = at_beam[cell], gains[probe, cell]
            for factor in range(FACTORS):
                gain[factor] = loadings[factor]
            for earlier in range(probe):
                shared = _dot(gains[earlier, cell], loadings)
                for factor in range(FACTORS):
                    gain[factor] -= shared * gains[earlier, cell, factor]
            deviation = math.sqrt(max(_dot(gain, loadings), np.float32(0)) + loadings[OWN] + loadings[NOISE])
            innovation = (posterior.readings_db[probe] - loadings[MEAN] - _dot(factors[cell], loadings)) / deviation
            for factor in range(FACTORS):
                gain[factor] /= deviation
                factors[cell, factor] += gain[factor] * innovation
            posterior.deviation[probe, cell] = deviation
            # The reading's density given the earlier ones: a Student-t with FREEDOM + probe degrees of freedom.
            before = FREEDOM + surprise[cell]
            surprise[cell] += innovation * innovation
            share = math.sqrt(before / (FREEDOM + surprise[cell]))
            weight[cell] *= share ** (FREEDOM + probe + 1) / (deviation * math.sqrt(before)) + 1e-200
            total += weight[cell]
        for cell in range(len(weight)):
            weight[cell] /= total


@fast.inner
def _gains(power_db: np.ndarray, gain_db: np.ndarray) -> int:
    """The beam of least expected cost. Sets each other's expected improvement on it, and its own expected cost.

    power_db: (draw, beam), which becomes each beam's level under the draw's best, or MISS_DB for that one.
    """
    num_draws, num_beams = power_db.shape
    miss_db, share = np.float32(MISS_DB), np.float32(1 / num_draws)
    for beam in range(num_beams):
        gain_db[beam] = 0.0
    for draw in range(num_draws):
        best_db = _maximum(power_db[draw])
        for beam in range(num_beams):
            merit = power_db[draw, beam] - best_db
            if merit >= 0:
                merit = miss_db
            power_db[draw, beam] = merit
            gain_db[beam] += share * merit
    serving = 0
    for beam in range(num_beams):
        if gain_db[beam] > gain_db[serving]:
            serving = beam
    highest = gain_db[serving]
    for beam in range(num_beams):
        gain_db[beam] = UNDRAWN_DB / (1 + highest - gain_db[beam]) ** 2
    for draw in range(num_draws):
        served = power_db[draw, serving]
        if served < 0:
            for beam in range(num_beams):
                gain_db[beam] += share * max(power_db[draw, beam] - served, np.float32(0))
    gain_db[serving] += miss_db - highest
    return serving


@fast.inner
def _information(cells: Cells, draws: Draws, lobe: float, removed: np.ndarray) -> None:
    """Set how much of the direction's variance each beam's reading explains, over that variance plus `lobe` squared."""
    power_db, mean, spread, covariance = draws.power_db, draws.sums[0], draws.sums[1], draws.sums[2]
    num_draws, num_beams = power_db.shape
    share = np.float32(1 / num_draws)
    for beam in range(num_beams):
        mean[beam], removed[beam] = 0.0, 0.0
        spread[beam] = cells.at_beam[beam, draws.cell[num_draws // 2], NOISE] + 1e-4
    for draw in range(num_draws):
        for beam in range(num_beams):
            mean[beam] += share * power_db[draw, beam]
    for draw in range(num_draws):
        for beam in range(num_beams):
            spread[beam] += share * (power_db[draw, beam] - mean[beam]) * (power_db[draw, beam] - mean[beam])
    variance = lobe**2
    for axis in range(cells.direction.shape[1]):
        centre = np.float32(0)
        for draw in range(num_draws):
            centre += share * cells.direction[draws.cell[draw], axis]
        for beam in range(num_beams):
            covariance[beam] = 0.0
        for draw in range(num_draws):
            offset = cells.direction[draws.cell[draw], axis] - centre
            variance += share * offset * offset
            for beam in range(num_beams):
                covariance[beam] += share * offset * (power_db[draw, beam] - mean[beam])
        for beam in range(num_beams):
            removed[beam] += covariance[beam] * covariance[beam] / spread[beam]
    for beam in range(num_beams):
        removed[beam] /= variance


@fast.inner
def _draw(cells: Cells, posterior: Posterior, draws: Draws, count: int) -> None:
    """Fill `draws.power_db`. Cells are sampled systematically, and z by Matheron's rule."""
    num_draws, num_beams = draws.power_db.shape
    z = draws.z
    cell, reached = 0, posterior.weight[0]
    for draw in range(num_draws):
        while reached < (draw + 0.5) / num_draws and cell < len(posterior.weight) - 1:
            cell += 1
            reached += posterior.weight[cell]
        draws.cell[draw] = cell
        scale = np.float32(math.sqrt(FREEDOM + posterior.surprise[cell]) * draws.scale[count, draw])
        for factor in range(FACTORS):
            z[factor] = draws.factors[draw, factor]
        for probe in range(count):
            beam = posterior.beams[probe]
            loadings = cells.at_beam[beam, cell]
            drawn = _dot(z, loadings) + math.sqrt(loadings[OWN] + loadings[NOISE]) * draws.own[draw, beam]
            drawn /= posterior.deviation[probe, cell]
            for factor in range(FACTORS):
                z[factor] -= posterior.gains[probe, cell, factor] * drawn
        for factor in range(FACTORS):
            z[factor] = posterior.factors[cell, factor] + scale * z[factor]

        power_db, shapes = draws.power_db[draw], cells.loadings[cell]
        mean, own, normal = cells.mean[cell], cells.own_deviation[cell], draws.own[draw]
        for beam in range(num_beams):
            power_db[beam] = mean[beam] + scale * own[beam] * normal[beam]
        for factor in range(0, FACTORS, 4):  # four at a time, which saves loads and stores
            a, b, c, d = z[factor], z[factor + 1], z[factor + 2], z[factor + 3]
            sa, sb, sc, sd = shapes[factor], shapes[factor + 1], shapes[factor + 2], shapes[factor + 3]
            for beam in range(num_beams):
                power_db[beam] += a * sa[beam] + b * sb[beam] + c * sc[beam] + d * sd[beam]
        for probe in range(count):  # a probed beam has its reading, as far as that is free of noise
            beam = posterior.beams[probe]
            loadings = cells.at_beam[beam, cell]
            noise = loadings[NOISE] / (loadings[OWN] + loadings[NOISE])
            shared = power_db[beam] - scale * own[beam] * normal[beam]
            power_db[beam] = posterior.readings_db[probe] + noise * (shared - posterior.readings_db[probe])
            power_db[beam] += scale * own[beam] * math.sqrt(noise) * normal[num_beams - 1 - beam]


@fast.inlined
def _dot(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = np.float32(0)
    for factor in range(FACTORS):
        total += one[factor] * other[factor]
    return total


@fast.inlined
def _maximum(values: np.ndarray) -> float:
    """Four running maxima, so that no comparison waits for the one before."""
    a = b = c = d = values[len(values) - 1]
    for index in range(0, len(values) - 3, 4):
        a, b = max(a, values[index]), max(b, values[index + 1])
        c, d = max(c, values[index + 2]), max(d, values[index + 3])
    for index in range(len(values) // 4 * 4, len(values)):
        a = max(a, values[index])
    return max(max(a, b), max(c, d))
