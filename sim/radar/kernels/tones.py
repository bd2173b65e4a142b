"""The steps before and after the FFT in a non-uniform FFT, which sums many tones; and the noise."""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from beamtwin.common.jit import array_pointer, fast, intrinsic, types

TAPS = 8
OVERSAMPLING = 1.25
TABLE_STEPS = 1024


def window(cells: np.ndarray) -> np.ndarray:
    """The "exponential of a semicircle" of Barnett, Magland and af Klinteberg, this many cells from its middle."""
    sharpness = 0.97 * np.pi * TAPS * (1 - 0.5 / OVERSAMPLING)
    return np.exp(sharpness * (np.sqrt(np.maximum(1 - (2 * cells / TAPS) ** 2, 0)) - 1))


WINDOW_TABLE = window(np.arange(TAPS) - (TAPS / 2 - 1) - np.arange(TABLE_STEPS + 2)[:, None] / TABLE_STEPS).astype("f4")
"""(step, tap): the weights of a tone that lies step / TABLE_STEPS of a cell past the cell of tap TAPS / 2 - 1."""


@fast.inlined
def _fill_weights(table: np.ndarray, cycles: float, cells: int, weights: np.ndarray) -> int:
    """Returns the cell of the first tap."""
    place = cycles * cells
    cell = math.floor(place)
    fine = (place - cell) * TABLE_STEPS
    step = int(fine)
    beyond = np.float32(fine - step)
    for tap in range(TAPS):
        weights[tap] = table[step, tap] + beyond * (table[step + 1, tap] - table[step, tap])
    return (cell - (TAPS // 2 - 1)) % cells


@fast.entry
def spread(
    amplitudes: np.ndarray,
    per_sample: np.ndarray,
    per_chirp: np.ndarray,
    table: np.ndarray,
    weights: np.ndarray,
    grid: np.ndarray,
) -> None:
    """Add each tone to the nearest cells of a grid of frequencies, which wraps round.

    amplitudes: complex (tone, antenna). per_sample, per_chirp: (tone,), in cycles.
    weights: (3, 2 x TAPS), working buffer.
    grid: float32 (antenna, range cell, 2 x Doppler cell), with real and imaginary parts in turn.
    """
    antennas, rows, width = grid.shape
    down, across, line = weights[0], weights[1], weights[2]
    for tone in range(len(amplitudes)):
        first_row = _fill_weights(table, per_sample[tone], rows, down)
        start = 2 * _fill_weights(table, per_chirp[tone], width // 2, across)
        for antenna in range(antennas):
            amplitude = amplitudes[tone, antenna]
            for tap in range(TAPS):
                line[2 * tap], line[2 * tap + 1] = amplitude.real * across[tap], amplitude.imag * across[tap]
            for tap in range(TAPS):
                row = first_row + tap
                _add_line(grid[antenna, row if row < rows else row - rows], start, line, down[tap])


@fast.inlined
def _add_line(row: np.ndarray, start: int, line: np.ndarray, weight: float) -> None:
    if start + 2 * TAPS <= len(row):
        _add_scaled(row[start:], line, weight)  # type: ignore[call-arg]
    else:
        for place in range(2 * TAPS):
            row[start + place if start + place < len(row) else start + place - len(row)] += weight * line[place]


@intrinsic
def _add_scaled(_: Any, target: Any, source: Any, weight: Any) -> Any:
    """target[:2 * TAPS] += weight * source[:2 * TAPS] in SIMD, which the compiler won't use for so short a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), 2 * TAPS)
        to, of = (
            builder.bitcast(array_pointer(context, builder, signature.args[n], arguments[n]), vector.as_pointer())
            for n in (0, 1)
        )
        weights = vector(ir.Undefined)
        for lane in range(2 * TAPS):
            weights = builder.insert_element(weights, arguments[2], ir.IntType(32)(lane))
        product = builder.fmul(weights, builder.load(of, align=4))
        builder.store(builder.fadd(builder.load(to, align=4), product), to, align=4)

    return types.none(target, source, types.float32), generate


@fast.entry
def cut_out(transformed: np.ndarray, correction: np.ndarray, frame: np.ndarray) -> None:
    """Fill `frame` with the times about 0, each times its `correction` (sample, 2 x chirp). Arrays are as `grid`."""
    antennas, samples, width = frame.shape
    earlier = 2 * (width // 4)  # negative times lie at the transform's end
    for antenna in range(antennas):
        for sample in range(samples):
            row = (sample - samples // 2) % transformed.shape[1]
            source, scale, out = transformed[antenna, row], correction[sample], frame[antenna, sample]
            _multiply(source[len(source) - earlier :], scale, out[:earlier])
            _multiply(source, scale[earlier:], out[earlier:])


@fast.inlined
def _multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for place in range(len(out)):
        out[place] = a[place] * b[place]


@fast.entry
def add_noise(values: np.ndarray, bits: np.ndarray, quantiles: np.ndarray, scale: float) -> None:
    for place in range(len(values)):
        values[place] += np.float32(scale) * quantiles[bits[place]]
