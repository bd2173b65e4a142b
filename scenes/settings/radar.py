"""Settings of a station's radar."""

from typing import Annotated, Self

from pydantic import Field, ValidationInfo, model_validator

from beamtwin.common.constants import LIGHT_MPS
from beamtwin.scenes.settings.base import Point, Settings

MAX_FRAME_SAMPLES = 2**23
"""Over all antennas and chirps: 64 MB."""
MAX_RANGE_M = 1000.0

Beamwidth = Annotated[float, Field(ge=5, le=170)]


class RadarSettings(Settings):
    """An FMCW radar with one transmitter and a level row of receivers. The waveform is DeepSense's."""

    enabled: bool = False
    """Whether the station has a radar."""
    antennas: int = Field(4, ge=1, le=64)
    """Receivers, half a wavelength apart."""
    samples: int = Field(256, ge=16, le=4096)
    """Complex samples of each chirp."""
    chirps: int = Field(128, ge=1, le=1024)
    """In each frame."""
    carrier_ghz: float = Field(77.0, ge=1, le=300)
    """The frequency at a chirp's middle sample."""
    slope_mhz_per_us: float = Field(15.015, gt=0, le=1000)
    """How fast a chirp's frequency rises."""
    sample_rate_mhz: float = Field(5.0, ge=0.01, le=1000)
    """Of the complex samples. With the slope it sets the greatest range."""
    ramp_us: float = Field(60.0, gt=0, le=100_000)
    """How long a chirp lasts."""
    idle_us: float = Field(5.0, ge=0, le=100_000)
    """The pause between chirps."""
    power_dbm: float = Field(12.0, ge=-50, le=80)
    """Of the transmitter."""
    gain_dbi: float = Field(10.0, ge=-20, le=50)
    """Of the transmitter's antenna and of each receiver's, on their axis."""
    beamwidth_deg: tuple[Beamwidth, Beamwidth] = (90.0, 40.0)
    """Of each antenna at half power: from side to side, and from top to bottom."""
    noise_figure_db: float = Field(13.0, ge=0, le=100)
    """Of each receiver."""
    yaw_deg: float = Field(0.0, ge=-360, le=360)
    """Anticlockwise (to the left) from the base station's heading."""
    tilt_deg: float = Field(10.0, ge=-90, le=90)
    """Downwards from the horizon."""
    offset_m: Point = (0.0, 0.0, 0.0)
    """From the array's centre, in world axes."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of a frame: (antenna, sample, chirp)."""
        return self.antennas, self.samples, self.chirps

    @property
    def wavelength_m(self) -> float:
        return LIGHT_MPS / (1e9 * self.carrier_ghz)

    @property
    def max_range_m(self) -> float:
        """Where the beat frequency reaches the sample rate. The receiver's filter stops what lies beyond."""
        return LIGHT_MPS * self.sample_rate_mhz / (2e6 * self.slope_mhz_per_us)

    @property
    def max_speed_mps(self) -> float:
        """Where the phase turns by half a cycle from chirp to chirp. Higher speeds fold back."""
        return self.wavelength_m / (4e-6 * (self.ramp_us + self.idle_us))

    @property
    def noise_mw(self) -> float:
        """In each sample: thermal noise at 290 K over the sample rate, and the noise figure."""
        return 1e3 * 1.380649e-23 * 290 * 1e6 * self.sample_rate_mhz * 10 ** (self.noise_figure_db / 10)

    @model_validator(mode="after")
    def _is_possible(self, info: ValidationInfo) -> Self:
        if (info.context or {}).get("partial"):  # a station's own keys are checked with the scenario's others
            return self
        if self.antennas * self.samples * self.chirps > MAX_FRAME_SAMPLES:
            raise ValueError(f"antennas x samples x chirps is over {MAX_FRAME_SAMPLES:,}; lower one of them")
        if self.samples / self.sample_rate_mhz > self.ramp_us:
            raise ValueError(
                f"{self.samples} samples at {self.sample_rate_mhz:g} MHz take {self.samples / self.sample_rate_mhz:g} "
                f"us, but a chirp lasts {self.ramp_us:g}; raise ramp_us or sample_rate_mhz"
            )
        if self.max_range_m > MAX_RANGE_M:
            raise ValueError(
                f"this slope and sample rate reach {self.max_range_m:,.0f} m, and the limit is {MAX_RANGE_M:,.0f}; "
                "raise slope_mhz_per_us or lower sample_rate_mhz"
            )
        return self
