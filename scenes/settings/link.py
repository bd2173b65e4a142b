"""Settings that turn paths into channels, powers and labels. Changing them never needs a new trace."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from beamtwin.scenes.settings.base import Settings, UserFile

MAX_ANTENNAS = 4096
MAX_USER_ANTENNAS = 256
MAX_BEAMS = 16_384
MAX_TABLE_VALUES = 2**20
"""Most values in a table of weights or of measured powers."""

Rows = tuple[tuple[float, ...], ...]


class Panel(Settings):
    """Rows of elements in a plane. Seen from behind, they are numbered from left to right, row after row downwards."""

    num_elements: int = Field(16, ge=1, le=MAX_ANTENNAS)
    """M, the number of elements in each row."""
    num_rows: int = Field(1, ge=1, le=MAX_ANTENNAS)
    """More than 1 makes the array planar."""
    spacing_wavelengths: float = Field(0.5, gt=0, le=16)
    """Distance between neighbouring elements, at the carrier."""
    row_spacing_wavelengths: float | None = Field(None, gt=0, le=16)
    """Distance between rows, where it differs from that."""
    dual_polarised: bool = False
    """Gives each element a second antenna, slanted by a further 90 degrees. Both form the same beam."""

    @property
    def size(self) -> int:
        """The number of elements, which is that of a beam's weights."""
        return self.num_rows * self.num_elements

    @property
    def num_polarisations(self) -> int:
        return 2 if self.dual_polarised else 1

    @property
    def num_antennas(self) -> int:
        return self.num_polarisations * self.size

    @property
    def vertical_spacing_wavelengths(self) -> float:
        return self.row_spacing_wavelengths or self.spacing_wavelengths

    def beam_counts(self, oversampling: int) -> tuple[int, int]:
        """Rows and columns of steered beams. An axis with one element can't steer, and has one beam."""
        rows, columns = (oversampling * count if count > 1 else 1 for count in (self.num_rows, self.num_elements))
        return rows, columns

    def in_words(self) -> str:
        """Such as "16 elements", or "4 x 8 dual-polarised elements"."""
        count = f"{self.num_rows} x {self.num_elements}" if self.num_rows > 1 else self.num_elements
        return f"{count} dual-polarised elements" if self.dual_polarised else f"{count} elements"

    def _check_antennas(self, limit: int) -> None:
        if self.num_antennas > limit:
            raise ValueError(
                f"rows x elements x polarisations is {self.num_antennas:,} antennas, and the limit is {limit:,}. Lower "
                "num_rows or num_elements"
            )


class ArraySettings(Panel):
    """The base station's uniform array: one level row, unless it is given more."""

    yaw_deg: float = Field(0.0, ge=-360, le=360)
    """Anticlockwise (to the left) from the base station's heading."""
    tilt_deg: float = Field(0.0, ge=-90, le=90)
    """Downwards from the horizon."""
    element: Literal["tr38901", "isotropic"] = "tr38901"
    """Each element's pattern. That of 3GPP TR 38.901 has 8 dBi ahead, is 65 degrees wide, and is 30 dB down behind."""
    polarisation_deg: float = Field(0.0, ge=-180, le=180)
    """Slant of the elements: 0 is vertical and 90 horizontal."""
    user_polarisation_deg: float = Field(0.0, ge=-180, le=180)
    """Slant of the user's antenna, or of the elements of its array."""
    wavefront: Literal["spherical", "plane"] = "spherical"
    """Whether each path keeps its curvature across the array, or is taken to come from infinitely far."""
    beam_squint: bool = True
    """Whether the array's response follows each subcarrier's frequency. False is the narrowband model."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_antennas(MAX_ANTENNAS)
        return self


class UserArraySettings(Panel):
    """An array on every user, which turns with it. Labels are then pairs of a user's beam and a station's."""

    num_elements: int = Field(4, ge=1, le=MAX_USER_ANTENNAS)
    """The number of elements in each row."""
    yaw_deg: float = Field(0.0, ge=-360, le=360)
    """Anticlockwise (to the left) from the user's heading. A fixed user heads east."""
    tilt_deg: float = Field(0.0, ge=-90, le=90)
    """Downwards from the user's own level: -90 lays the array on the roof, facing the sky."""
    element: Literal["tr38901", "isotropic"] = "isotropic"
    """Each element's pattern, as in `[array]`. An isotropic array hears as well behind as ahead."""
    oversampling: int = Field(1, ge=1, le=256)
    """Steered beams for each element, along each axis."""
    sector_deg: float = Field(90.0, gt=0, le=90)
    """They are uniform in sine within this angle of boresight. The defaults are the DFT codebook."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_antennas(MAX_USER_ANTENNAS)
        return self


class OfdmSettings(Settings):
    """The waveform."""

    num_subcarriers: int = Field(64, ge=1, le=8192)
    """K. Subcarrier k lies (k - K // 2) x bandwidth / K from the carrier."""
    bandwidth_mhz: float = Field(200.0, ge=0.001, le=20_000)
    """Also the sample rate, and the bandwidth of the thermal noise."""
    cyclic_prefix_samples: int = Field(16, ge=0, le=65_536)
    """D. Energy that arrives later than this after a frame's first path is reported as `late_energy_share`."""


def _check_rows(rows: Rows, width: int, what: str) -> None:
    if not 1 <= len(rows) <= MAX_BEAMS or len(rows) * width > MAX_TABLE_VALUES:
        raise ValueError(f"{len(rows)} beams; give 1 to {MAX_BEAMS}, with at most {MAX_TABLE_VALUES} values in all")
    for beam, row in enumerate(rows):
        if len(row) != width:
            raise ValueError(f"beam {beam} has {len(row)} values; give {width}, one for each {what}")


class PatternTable(Settings):
    """Beams known by their power alone. They have no phases, so the powers of a frame's paths add."""

    angles_deg: tuple[float, ...] = Field(min_length=2)
    """Rising, to the right of the array's boresight."""
    power: Rows
    """One row for each beam: its linear power at each angle, in any unit."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        angles = self.angles_deg
        if any(left >= right for left, right in pairwise(angles)) or angles[0] < -180 or angles[-1] > 180:
            raise ValueError("the angles must rise, without repeats, within -180 to 180 degrees")
        _check_rows(self.power, len(angles), "angle")
        if min(map(min, self.power)) < 0 or max(map(max, self.power)) == 0:
            raise ValueError("the powers are negative or all zero; give linear powers, not dB")
        return self


class WeightTable(Settings):
    """Beams given by their complex weights. Each is scaled to unit norm."""

    real: Rows = Field(min_length=1)
    """One row for each beam, with one value for each element."""
    imag: Rows
    """Likewise."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.real) != len(self.imag):
            raise ValueError(f"{len(self.real)} real and {len(self.imag)} imaginary rows; give one of each per beam")
        for rows in (self.real, self.imag):
            _check_rows(rows, len(self.real[0]), "element")
        for beam, (real, imag) in enumerate(zip(self.real, self.imag, strict=True)):
            if not any(real + imag):
                raise ValueError(f"every weight of beam {beam} is zero; remove that beam")
        return self


class CodebookSettings(Settings):
    """The beams to choose from: the first given of `file`, `patterns` and `weights`, or else steered beams."""

    oversampling: int = Field(4, ge=1, le=256)
    """O: there are O x M steered beams in a row, and for a planar array O times as many rows as it has."""
    num_beams: int | None = Field(None, ge=1, le=MAX_BEAMS)
    """The number of steered beams in a row, in place of O x M."""
    num_rows: int | None = Field(None, ge=1, le=MAX_BEAMS)
    """The number of rows of a planar array's steered beams. For your own weights, the rows in which they are listed."""
    sector_deg: float = Field(45.0, gt=0, le=90)
    """Steered beams are uniform in sine within this angle of boresight. 90 with O = 1 is the DFT codebook."""
    vertical_sector_deg: float | None = Field(None, gt=0, le=90)
    """Likewise above and below boresight, for a planar array, where it differs from `sector_deg`."""
    phase_bits: int = Field(0, ge=0, le=16)
    """Resolution of the phase shifters. 0 leaves the phases exact."""
    file: UserFile | None = None
    """A weight matrix (CSV, NPY or MAT), or measured patterns (a CSV, or DeepSense's folder of MAT files)."""
    file_values: Literal["weights", "phases_deg", "phases_rad", "power", "power_db", "amplitude"] | None = None
    """What the real numbers of `file` are, where it does not say. The last three are for patterns."""
    file_beams: Literal["rows", "columns"] | None = None
    """Whether each row of `file` is a beam, or each column. Unless set, its shape and its labels decide."""
    file_angles: Literal["deg", "rad"] | None = None
    """The unit of the angles of patterns in `file`, where it does not say."""
    patterns: PatternTable | None = None
    """Measured or fitted power patterns, written out."""
    weights: WeightTable | None = None
    """A weight matrix, written out."""

    @property
    def elevation_sector_deg(self) -> float:
        return self.vertical_sector_deg or self.sector_deg

    @property
    def is_steered(self) -> bool:
        return not (self.file or self.patterns or self.weights)


class ReceiverSettings(Settings):
    """The link budget, and how powers are measured. With the defaults, measured powers equal the true ones."""

    transmit_power_dbm: float = Field(30.0, ge=-200, le=200)
    """Over all subcarriers and elements."""
    noise_figure_db: float = Field(7.0, ge=0, le=100)
    """Added to the thermal noise of 290 K."""
    outage_snr_db: float = Field(-10.0, ge=-1000, le=100)
    """A frame whose best beam has a lower SNR is an outage, and has no label."""
    gas_absorption: bool = True
    """Loss in oxygen and water vapour along each path, by ITU-R P.676: 15 dB/km at 60 GHz."""
    temperature_c: float = Field(15.0, ge=-60, le=60)
    """Of the air."""
    pressure_hpa: float = Field(1013.25, ge=300, le=1100)
    """Of the dry air."""
    water_vapour_g_m3: float = Field(7.5, ge=0, le=100)
    """Density of water vapour."""
    pilot_symbols: int = Field(0, ge=0, le=1_000_000)
    """Each beam's power is measured in thermal noise over this many OFDM symbols. 0 measures it without."""
    gain_db: float = Field(0.0, ge=-300, le=300)
    """From true powers to measured ones."""
    noise_floor: float = Field(0.0, ge=0)
    """Added to every measured power, after `gain_db`; linear."""
    relative_floor: float = Field(0.0, ge=0, le=1000)
    """Added likewise, as a share of the frame's best power."""
    noise_db: float = Field(0.0, ge=0, le=30)
    """Standard deviation of a log-normal error on each measured power, floors included."""
