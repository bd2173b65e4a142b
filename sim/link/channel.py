"""The OFDM channel of a linear array with one polarisation, summed from its paths.

h[k, m] = sum over paths of amplitude x spreading(m) x exp(-2j pi f_k (delay + extra(m) / c)), where extra(m) is how
much further the wavefront travels to element m than to the centre. Without beam squint, extra(m) meets the carrier
in place of f_k.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamtwin.common.constants import LIGHT_MPS
from beamtwin.common.jit import FUSED, allocating
from beamtwin.scenes.settings.link import Panel
from beamtwin.scenes.station import Station
from beamtwin.sim.link.arrivals import Arrivals

LANES = 32
"""Elements summed at a time: with 64 subcarriers their sums stay in the first-level cache."""
STRIDE = 8
"""Subcarriers stepped through while a phasor stays in registers."""
ROW = 2 * LANES
"""One complex value for each lane: the real parts, then the imaginary ones."""

Parts = tuple[float, float]
"""A complex number's real and imaginary part."""


def subcarriers_hz(station: Station) -> np.ndarray:
    """(subcarrier,): offsets from the carrier."""
    count = station.ofdm.num_subcarriers
    return (np.arange(count) - count // 2) * _spacing_hz(station)


def _spacing_hz(station: Station) -> float:
    return station.ofdm.bandwidth_mhz * 1e6 / station.ofdm.num_subcarriers


class Band(NamedTuple):
    """The subcarriers, as kernels read them."""

    carrier_hz: float
    first_hz: float
    """The first subcarrier's offset from the carrier."""
    step_hz: float
    squint: float
    """1 with beam squint, and 0 without."""

    @classmethod
    def of(cls, station: Station) -> "Band":
        first_hz, step_hz = float(subcarriers_hz(station)[0]), _spacing_hz(station)
        return cls(station.radio.carrier_hz, first_hz, step_hz, float(station.array.beam_squint))


@lru_cache(maxsize=64)
def element_places_m(panel: Panel, carrier_hz: float) -> np.ndarray:
    """(2, element): to the right of the array's centre, and below it."""
    right = np.arange(panel.num_elements) - (panel.num_elements - 1) / 2
    down = np.arange(panel.num_rows) - (panel.num_rows - 1) / 2
    right_m = right * (panel.spacing_wavelengths * LIGHT_MPS / carrier_hz)
    down_m = down * (panel.vertical_spacing_wavelengths * LIGHT_MPS / carrier_hz)
    return np.array(np.meshgrid(right_m, down_m)).reshape(2, -1)


def work_space(station: Station) -> tuple[np.ndarray, np.ndarray]:
    """The `phasors` and `sums` of `add_path`."""
    return np.empty(2 * ROW), np.empty(-(-station.ofdm.num_subcarriers // STRIDE) * STRIDE * ROW)


def fill_channel(arrivals: Arrivals, frames: slice, station: Station, out: np.ndarray) -> np.ndarray:
    """Write the channels of some frames to `out`, complex (frame, subcarrier, antenna), and return it."""
    _sum_paths(
        arrivals.offsets[frames.start : frames.stop + 1],
        arrivals.delay_s,
        arrivals.amplitude,
        arrivals.direction,
        arrivals.across,
        arrivals.curvature,
        element_places_m(station.array, station.radio.carrier_hz)[0],
        Band.of(station),
        *work_space(station),
        out,
    )
    return out


@allocating(error_model="numpy", fastmath=FUSED)
def _sum_paths(
    offsets: np.ndarray,
    delay_s: np.ndarray,
    amplitude: np.ndarray,
    direction: np.ndarray,
    across: np.ndarray,
    curvature: np.ndarray,
    elements_m: np.ndarray,
    band: Band,
    phasors: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Paths are added in their order, and elements side by side, so a frame's result depends on that frame alone.

    `phasors` holds a row of the path's values at the next subcarrier, then a row of their steps. The flat layout with
    constant distances is what lets LLVM vectorise the loops over lanes.
    """
    for frame in range(len(out)):
        for first in range(0, len(elements_m), LANES):
            places_m = elements_m[first : first + LANES]
            for index in range(len(sums)):
                sums[index] = 0.0
            for path in range(offsets[frame], offsets[frame + 1]):
                delay, sine, gain = delay_s[path], direction[path, 0], amplitude[path]
                across_1, across_2 = across[path, 0], across[path, 1]
                curvature_1, curvature_2 = curvature[path, 0], curvature[path, 1]
                for lane in range(len(places_m)):
                    place_m = places_m[lane]
                    extra_m, spread_1 = bend(-place_m * sine, place_m * across_1, curvature_1)
                    extra_m, spread_2 = bend(extra_m, place_m * across_2, curvature_2)
                    value, step = phasor(gain, delay, extra_m, spread_1 * spread_2, band)
                    phasors[lane], phasors[LANES + lane] = value
                    phasors[ROW + lane], phasors[ROW + LANES + lane] = step
                add_path(phasors, len(places_m), sums)
            for subcarrier in range(out.shape[1]):
                values, block = out[frame, subcarrier, first:], sums[subcarrier * ROW :]
                for lane in range(len(places_m)):
                    values[lane] = complex(block[lane], block[LANES + lane])


@allocating(error_model="numpy", fastmath=FUSED, forceinline=True)
def phasor(gain: complex, delay_s: float, extra_m: float, spread: float, band: Band) -> tuple[Parts, Parts]:
    """A path's value at one element on the first subcarrier, and its turn from one subcarrier to the next."""
    extra_s = extra_m * (1 / LIGHT_MPS)
    scale = 1 / math.sqrt(spread)
    baseband_s = delay_s + band.squint * extra_s
    cos, sin = _turn(-band.carrier_hz * (delay_s + extra_s) - band.first_hz * baseband_s)
    value = scale * (gain.real * cos - gain.imag * sin), scale * (gain.real * sin + gain.imag * cos)
    return value, _turn(-band.step_hz * baseband_s)


@allocating(fastmath=FUSED, forceinline=True)
def add_path(phasors: np.ndarray, lanes: int, sums: np.ndarray) -> None:
    """Step a path's phasors through the subcarriers, and add them to each one's row of `sums`."""
    for start in range(0, len(sums), STRIDE * ROW):
        block = sums[start:]
        for lane in range(lanes):
            real, imag = phasors[lane], phasors[LANES + lane]
            cos, sin = phasors[ROW + lane], phasors[ROW + LANES + lane]
            for row in range(STRIDE):
                block[row * ROW + lane] += real
                block[row * ROW + LANES + lane] += imag
                real, imag = real * cos - imag * sin, real * sin + imag * cos
            phasors[lane], phasors[LANES + lane] = real, imag


@allocating(error_model="numpy", fastmath=FUSED, forceinline=True)
def bend(along_m: float, across_m: float, curvature: float) -> tuple[float, float]:
    """hypot(R + along, across) - R, and that distance over R, in a form that holds at a curvature 1 / R of 0.

    Applied for both principal directions, it is exact for a point source, and for a straight edge met squarely. An
    element that lies on a caustic is held off it.
    """
    ahead, aside = 1 + curvature * along_m, curvature * across_m
    spread = math.sqrt(ahead * ahead + aside * aside)
    return (2 * along_m + curvature * (along_m * along_m + across_m * across_m)) / (1 + spread), max(spread, 0.1)


@allocating(fastmath=FUSED, forceinline=True)
def _turn(turns: float) -> tuple[float, float]:
    """Cosine and sine of 2 pi turns, to 1e-15. Unlike the C library's, they vectorise."""
    quarter = (turns - np.rint(turns)) * (math.pi / 2)
    square, cos, sin = quarter * quarter, 1.0, 1.0
    for order in range(16, 0, -2):  # Taylor series, by Horner's rule
        cos = 1 - cos * (square * (1 / (order * (order - 1))))
        sin = 1 - sin * (square * (1 / (order * (order + 1))))
    sin *= quarter
    cos, sin = cos * cos - sin * sin, 2 * cos * sin
    return cos * cos - sin * sin, 2 * cos * sin
