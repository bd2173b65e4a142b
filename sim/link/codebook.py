"""Codebooks: beams given by their weights, or by their measured power alone.

The kernels are imported where they are called, so that training can describe a codebook without loading Numba.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.settings.link import PatternTable, WeightTable

if TYPE_CHECKING:
    from beamtwin.sim.link.arrivals import Arrivals

Indices = Sequence[int] | np.ndarray | slice

MAX_WEIGHTS = 2**24
"""Most beams times antennas in a matrix of weights."""


@dataclass(frozen=True, eq=False)
class WeightCodebook:
    """Any beams."""

    weights: np.ndarray
    """complex (beam, antenna), rows of unit norm. A beam's response is h^T f: transposed, not conjugated."""
    spacing_wavelengths: float = 0.5
    steered_deg: np.ndarray | None = None
    """(beam,): where the beams were steered before their phases were rounded. None for a user's weights."""
    num_rows: int = 1
    """Of the array. A beam's weights are listed row after row."""
    row_spacing_wavelengths: float = 0.5
    steered_down_deg: np.ndarray | None = None
    """(beam,): as `steered_deg`, below boresight. None for a linear array too."""

    @classmethod
    def from_table(cls, table: WeightTable) -> "WeightCodebook":
        weights = np.array(table.real) + 1j * np.array(table.imag)
        weights /= np.abs(weights).max(axis=1, keepdims=True)  # so that the norm can't overflow
        return cls(weights / np.linalg.norm(weights, axis=1, keepdims=True))

    @property
    def num_beams(self) -> int:
        return len(self.weights)

    @cached_property
    def peak_deg(self) -> np.ndarray:
        """(beam,): where each main lobe points. For a user's weights, that is the lobe nearest to boresight."""
        if self.steered_deg is not None:
            return self.steered_deg
        if self.num_rows > 1:
            return self._planar_peaks_deg[1]
        # The pattern repeats every 1 / spacing in sine, so one period about boresight holds no grating lobe.
        size = max(4096, 8 * self.weights.shape[1])
        sines = -np.fft.fftfreq(size, self.spacing_wavelengths)
        visible = np.abs(sines) <= 1
        peaks = [np.abs(np.fft.fft(beam, size)[visible]).round(9).argmax() for beam in self.weights]
        return np.degrees(np.arcsin(sines[visible][peaks]))

    @property
    def peak_down_deg(self) -> np.ndarray:
        """(beam,): likewise below boresight; 0 for a linear array."""
        if self.steered_down_deg is not None:
            return self.steered_down_deg
        return self._planar_peaks_deg[0] if self.num_rows > 1 else np.zeros(self.num_beams)

    @cached_property
    def _planar_peaks_deg(self) -> np.ndarray:
        """(2, beam): below boresight, and to its right."""
        beams = self.weights.reshape(self.num_beams, self.num_rows, -1)
        size = [max(64, 8 * count) for count in beams.shape[1:]]
        spacings = self.row_spacing_wavelengths, self.spacing_wavelengths
        sines = np.array(np.meshgrid(*map(np.fft.fftfreq, size, spacings), indexing="ij"))
        visible = (np.abs(sines) <= 1).all(axis=0)
        peaks = [np.abs(np.fft.fft2(beam, size)[visible]).round(9).argmax() for beam in beams]
        return -np.degrees(np.arcsin(sines[:, visible][:, peaks]))

    def select(self, indices: Indices) -> "WeightCodebook":
        right, down = (None if deg is None else deg[indices] for deg in (self.steered_deg, self.steered_down_deg))
        return replace(self, weights=self.weights[indices], steered_deg=right, steered_down_deg=down)

    def describe(self) -> dict[str, Any]:
        """Plain data that is equal for equal codebooks."""
        described = _describe("weights", self.weights.view(float))
        described["num_elements"] = self.weights.shape[1] // self.num_rows
        return described | ({"num_rows": self.num_rows} if self.num_rows > 1 else {})

    def quantise(self, phase_bits: int) -> "WeightCodebook":
        """Each phase rounded to the nearest of 2^bits."""
        step_rad = 2 * np.pi / 2**phase_bits
        # A phase halfway between two steps goes up, whichever way its last bit fell.
        steps = np.floor(np.angle(self.weights) / step_rad + 0.5 + 1e-6)
        return replace(self, weights=np.abs(self.weights) * np.exp(1j * step_rad * steps))

    def pattern(self, angles_deg: np.ndarray, down_deg: np.ndarray | float = 0.0) -> np.ndarray:
        """(angle, beam): power gain over one element, for a plane wave from the right of boresight and below it."""
        row, column = np.divmod(np.arange(self.weights.shape[1]), self.weights.shape[1] // self.num_rows)
        turns = np.outer(np.sin(np.radians(angles_deg)), column * self.spacing_wavelengths)
        turns = turns + np.outer(np.sin(np.radians(down_deg)), row * self.row_spacing_wavelengths)
        return np.abs(np.exp(2j * np.pi * turns) @ self.weights.T) ** 2

    def beam_power(self, channel: np.ndarray) -> np.ndarray:
        """(frame, beam), from complex (frame, subcarrier, antenna)."""
        from beamtwin.sim.link.power import weighted_power

        return weighted_power(channel, self._tiles, self.num_beams)

    @cached_property
    def _tiles(self) -> np.ndarray:
        from beamtwin.sim.link.power import tile_weights

        return tile_weights(self.weights)


@dataclass(frozen=True, eq=False)
class SteeredCodebook:
    """Beams that each point one way, with exact phases."""

    sines: np.ndarray
    """(beam,): the sine of each beam's angle to the right of boresight."""
    num_elements: int
    spacing_wavelengths: float

    @classmethod
    def over_sector(cls, num_beams: int, sector_deg: float, num_elements: int, spacing: float) -> "SteeredCodebook":
        """Uniform in sine, with beam Q // 2 on boresight, as in a shifted DFT."""
        step = 2 * np.sin(np.radians(sector_deg)) / num_beams
        return cls((np.arange(num_beams) - num_beams // 2) * step, num_elements, spacing)

    @property
    def num_beams(self) -> int:
        return len(self.sines)

    @property
    def angles_deg(self) -> np.ndarray:
        """(beam,): to the right of boresight."""
        return np.degrees(np.arcsin(np.clip(self.sines, -1, 1)))

    @property
    def peak_deg(self) -> np.ndarray:
        """(beam,): where each main lobe points."""
        return self.angles_deg

    @property
    def peak_down_deg(self) -> np.ndarray:
        """(beam,): 0, since a linear array does not steer up or down."""
        return np.zeros(self.num_beams)

    @property
    def phase_steps_rad(self) -> np.ndarray:
        """(beam,): how far each element's phase lags that of its left-hand neighbour."""
        return 2 * np.pi * self.spacing_wavelengths * self.sines

    @cached_property
    def weights(self) -> np.ndarray:
        """complex (beam, antenna), rows of unit norm. A beam's response is h^T f: transposed, not conjugated."""
        _check_weights(self.num_beams, self.num_elements)
        return np.exp(-1j * np.outer(self.phase_steps_rad, np.arange(self.num_elements))) / np.sqrt(self.num_elements)

    def select(self, indices: Indices) -> "SteeredCodebook":
        return SteeredCodebook(self.sines[indices], self.num_elements, self.spacing_wavelengths)

    def describe(self) -> dict[str, Any]:
        """Plain data that is equal for equal codebooks."""
        return _describe("steered", self.sines) | {
            "num_elements": self.num_elements,
            "spacing_wavelengths": self.spacing_wavelengths,
            "from_deg": round(float(self.angles_deg[0]), 3),
            "to_deg": round(float(self.angles_deg[-1]), 3),
        }

    def quantise(self, phase_bits: int) -> WeightCodebook:
        return WeightCodebook(self.weights, self.spacing_wavelengths, self.angles_deg).quantise(phase_bits)

    def pattern(self, angles_deg: np.ndarray) -> np.ndarray:
        """(angle, beam): power gain over one element, for a plane wave from the right of boresight."""
        return WeightCodebook(self.weights, self.spacing_wavelengths).pattern(angles_deg)

    def power_of_lags(self, lags: np.ndarray) -> np.ndarray:
        """(frame, beam), from the channels' `autocorrelation`."""
        from beamtwin.sim.link.power import steered_power

        return steered_power(lags, self.phase_steps_rad)


@dataclass(frozen=True, eq=False)
class PlanarCodebook:
    """A planar array's steered beams: beam q is the Kronecker product of beam q of `vertical` and of `horizontal`."""

    vertical: SteeredCodebook
    """Its sines are those below boresight."""
    horizontal: SteeredCodebook

    @classmethod
    def of_grid(cls, rows: SteeredCodebook, columns: SteeredCodebook) -> "PlanarCodebook":
        """Every combination, in row-major order."""
        row, column = np.divmod(np.arange(rows.num_beams * columns.num_beams), columns.num_beams)
        return cls(rows.select(row), columns.select(column))

    @property
    def num_beams(self) -> int:
        return self.horizontal.num_beams

    @property
    def peak_deg(self) -> np.ndarray:
        """(beam,): the angle whose sine is the main lobe's component along the array's axis to the right."""
        return self.horizontal.angles_deg

    @property
    def peak_down_deg(self) -> np.ndarray:
        """(beam,): likewise along its axis downwards."""
        return self.vertical.angles_deg

    @cached_property
    def weights(self) -> np.ndarray:
        """complex (beam, element), rows of unit norm. A beam's response is h^T f: transposed, not conjugated."""
        _check_weights(self.num_beams, self.vertical.num_elements * self.horizontal.num_elements)
        return kronecker(self.vertical.weights, self.horizontal.weights)

    def select(self, indices: Indices) -> "PlanarCodebook":
        return PlanarCodebook(self.vertical.select(indices), self.horizontal.select(indices))

    def describe(self) -> dict[str, Any]:
        """Plain data that is equal for equal codebooks."""
        described = self.horizontal.describe() | _describe("planar", self.horizontal.sines, self.vertical.sines)
        return described | {
            "num_rows": self.vertical.num_elements,
            "row_spacing_wavelengths": self.vertical.spacing_wavelengths,
        }

    def quantise(self, phase_bits: int) -> WeightCodebook:
        return self._listed().quantise(phase_bits)

    def pattern(self, angles_deg: np.ndarray, down_deg: np.ndarray | float = 0.0) -> np.ndarray:
        """(angle, beam): power gain over one element, for a plane wave from the right of boresight and below it."""
        return self.horizontal.pattern(angles_deg) * self.vertical.pattern(np.ravel(down_deg))

    def power_of_lags(self, lags: np.ndarray) -> np.ndarray:
        """(frame, beam), from the channels' `autocorrelation`."""
        from beamtwin.sim.link.power import planar_power

        (row_steps_rad, row), (column_steps_rad, column) = self._distinct_steps
        return planar_power(lags, row_steps_rad, column_steps_rad)[:, row, column]

    @cached_property
    def _distinct_steps(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [np.unique(axis.phase_steps_rad, return_inverse=True) for axis in (self.vertical, self.horizontal)]

    def _listed(self) -> WeightCodebook:
        return WeightCodebook(
            self.weights,
            self.horizontal.spacing_wavelengths,
            self.peak_deg,
            self.vertical.num_elements,
            self.vertical.spacing_wavelengths,
            self.peak_down_deg,
        )


@dataclass(frozen=True, eq=False)
class PairCodebook:
    """Pairs of a user's beam w and a station's beam f, whose response is w^T H f."""

    user: SteeredCodebook | PlanarCodebook
    station: SteeredCodebook | PlanarCodebook | WeightCodebook
    user_beam: np.ndarray
    """(pair,): into `user`."""
    station_beam: np.ndarray
    """(pair,): into `station`."""

    @classmethod
    def of_ends(
        cls, user: SteeredCodebook | PlanarCodebook, station: SteeredCodebook | PlanarCodebook | WeightCodebook
    ) -> "PairCodebook":
        """Every pair, with the station's beam changing fastest."""
        return cls(user, station, *np.divmod(np.arange(user.num_beams * station.num_beams), station.num_beams))

    @property
    def num_beams(self) -> int:
        return len(self.user_beam)

    @property
    def weights(self) -> np.ndarray:
        """complex (pair, element): f, at the station."""
        return self.station.select(self.station_beam).weights

    @property
    def user_weights(self) -> np.ndarray:
        """complex (pair, element): w, at the user."""
        return self.user.select(self.user_beam).weights

    @property
    def peak_deg(self) -> np.ndarray:
        """(pair,): that of the station's beam."""
        return self.station.peak_deg[self.station_beam]

    @property
    def peak_down_deg(self) -> np.ndarray:
        """(pair,): that of the station's beam."""
        return self.station.peak_down_deg[self.station_beam]

    def select(self, indices: Indices) -> "PairCodebook":
        return replace(self, user_beam=self.user_beam[indices], station_beam=self.station_beam[indices])

    def describe(self) -> dict[str, Any]:
        """Plain data that is equal for equal codebooks."""
        station, user = self.station.select(self.station_beam), self.user.select(self.user_beam)
        return station.describe() | {"kind": "pairs", "user": user.describe()}

    def pattern(self, angles_deg: np.ndarray) -> np.ndarray:
        raise InputError("Beam pairs have a pattern at each end. Use the codebook's `station` or `user`.")


@dataclass(frozen=True, eq=False)
class PatternCodebook:
    """Beams known by their power alone, element pattern included."""

    angles_deg: np.ndarray
    """(angle,): rising, to the right of boresight."""
    power: np.ndarray
    """(beam, angle): linear."""

    @classmethod
    def from_table(cls, table: PatternTable) -> "PatternCodebook":
        return cls(np.array(table.angles_deg), np.array(table.power))

    @property
    def num_beams(self) -> int:
        return len(self.power)

    @property
    def weights(self) -> np.ndarray:
        raise InputError("Measured power patterns have no phases, so no weights. Use the codebook's `power`.")

    @property
    def peak_deg(self) -> np.ndarray:
        """(beam,): where each beam is strongest in front of the array."""
        in_front = np.abs(self.angles_deg) <= 90
        return self.angles_deg[(self.power * in_front).argmax(axis=1)]

    @property
    def peak_down_deg(self) -> np.ndarray:
        """(beam,): 0, since the table is a level cut."""
        return np.zeros(self.num_beams)

    def select(self, indices: Indices) -> "PatternCodebook":
        return PatternCodebook(self.angles_deg, self.power[indices])

    def describe(self) -> dict[str, Any]:
        """Plain data that is equal for equal codebooks."""
        return _describe("patterns", self.power / self.power.max(), self.angles_deg)

    def pattern(self, angles_deg: np.ndarray) -> np.ndarray:
        """(angle, beam): the table, linearly interpolated."""
        angles_deg = np.ravel(angles_deg)
        return self._add(np.arange(len(angles_deg) + 1), np.ones(len(angles_deg)), angles_deg)

    def beam_power(self, arrivals: "Arrivals") -> np.ndarray:
        """(frame, beam): path powers add."""
        return self._add(arrivals.offsets, arrivals.power, arrivals.angle_deg)

    def _add(self, offsets: np.ndarray, power: np.ndarray, angle_deg: np.ndarray) -> np.ndarray:
        """Past the table's ends their values hold, but only in front: what is not tabled behind is not heard."""
        from beamtwin.sim.link.power import pattern_power

        heard = (angle_deg >= min(self.angles_deg[0], -90)) & (angle_deg <= max(self.angles_deg[-1], 90))
        place = np.interp(np.nan_to_num(angle_deg), self.angles_deg, np.arange(len(self.angles_deg)))
        return pattern_power(offsets, power * heard, place, np.array(self.power.T, float, order="C"))


Codebook = SteeredCodebook | PlanarCodebook | WeightCodebook | PatternCodebook | PairCodebook


def kronecker(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Of weights (beam, element), beam by beam. The elements of `inner` change fastest."""
    return (outer[:, :, None] * inner[:, None, :]).reshape(len(outer), outer.shape[1] * inner.shape[1])


def _check_weights(num_beams: int, num_elements: int) -> None:
    if num_beams * num_elements > MAX_WEIGHTS:
        raise InputError(
            f"{num_beams} beams of {num_elements} elements are over {MAX_WEIGHTS:,} weights, the most that can be "
            "listed or quantised. Use fewer beams or elements."
        )


def _describe(kind: str, by_beam: np.ndarray, *others: np.ndarray) -> dict[str, Any]:
    rounded = b"".join(np.rint(values * 1e6).astype("<i8").tobytes() for values in (by_beam, *others))
    return {"kind": kind, "num_beams": len(by_beam), "digest": hashlib.sha256(rounded).hexdigest()[:16]}
