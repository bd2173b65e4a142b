"""Settings of a station's LiDAR."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from beamtwin.scenes.settings.base import Settings

MAX_RAYS = 2**19
BUMPER_HEIGHT_M = 0.7

Elevation = Annotated[float, Field(ge=-89, le=89)]
Offset = Annotated[float, Field(ge=-1000, le=1000)]


class LidarSettings(Settings):
    """A station's LiDAR. Its axes are x forward, y left and z up."""

    enabled: bool = False
    """Whether the station has one."""
    kind: Literal["spinning", "2d"] = "spinning"
    """A spinning LiDAR has rings of rays. A 2D one has a single ring, in its own x-y plane."""
    num_rings: int = Field(32, ge=1, le=512)
    """Of a spinning LiDAR."""
    elevation_deg: tuple[Elevation, Elevation] = (-30.0, 10.0)
    """Of its lowest and its highest ring. The others lie evenly between them."""
    rays_per_ring: int = Field(1024, ge=1, le=16_384)
    """Evenly spaced over the field of view."""
    fov_deg: float = Field(360.0, ge=1, le=360)
    """The horizontal field of view, half of it on each side of the x axis."""
    yaw_deg: float = Field(0.0, ge=-360, le=360)
    """Anticlockwise (to the left) from the base station's heading."""
    tilt_deg: float = Field(0.0, ge=-90, le=90)
    """Of the x axis, downwards from the horizon."""
    offset_m: tuple[Offset, Offset, Offset] | None = None
    """From the array's centre, in world axes. By default 0, but a 2D LiDAR stands 0.7 m above the BS's foot."""
    max_range_m: float = Field(120.0, ge=1, le=250)
    """Nothing further gives a point."""
    dark_range_m: float = Field(60.0, ge=1, le=1e6)
    """Where half the pulses come back from a surface that faces the sensor and reflects 10%, in clear air."""
    range_noise_m: float = Field(0.02, ge=0, le=1)
    """Standard deviation of each range."""
    dropout: float = Field(0.01, ge=0, le=1)
    """The share of pulses that are lost however strong their return."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rings, and rays in each."""
        return 1 if self.kind == "2d" else self.num_rings, self.rays_per_ring

    @model_validator(mode="after")
    def _check(self) -> Self:
        rings, rays = self.shape
        if rings * rays > MAX_RAYS:
            raise ValueError(f"{rings} rings of {rays} rays are past the limit of {MAX_RAYS:,} rays. Use fewer")
        lowest, highest = self.elevation_deg
        if lowest > highest or (lowest == highest and rings > 1):
            raise ValueError(f"elevation_deg is {[lowest, highest]}. Give the lowest ring's first, then a higher one")
        return self
