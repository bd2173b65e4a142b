"""Settings of propagation: everything that the stored paths depend on, but for the scene."""

from typing import Literal

from pydantic import Field

from beamtwin.scenes.settings.base import Settings


class RadioSettings(Settings):
    """The carrier and the physics that is traced."""

    carrier_ghz: float = Field(60.0, ge=1, le=450)
    """The carrier frequency, which sets the materials' values and the strength of diffraction."""
    engine: Literal["native", "sionna"] = "native"
    """What finds the paths: beamtwin's own tracer, or Sionna RT (the `sionna` extra)."""
    max_depth: int = Field(3, ge=0, le=6)
    """Most interactions on one path. A diffraction counts as one."""
    diffraction: bool = True
    """Diffraction at edges: alone, with one reflection, and (native engine) at two edges in turn."""
    diffraction_range_db: float = Field(50.0, ge=0, le=300)
    """The native engine keeps the diffracted paths within this of a frame's strongest path, and every specular one."""
    glint_m2: float = Field(0.0, ge=0, le=100)
    """The bistatic cross-section of a vehicle's rounded corner, which reflects where its flat faces do not."""
    foliage_db_per_m: float | None = Field(None, ge=0, le=100)
    """Loss in the first metres of a tree's crown. By default it follows the carrier: 3.6 dB/m at 60 GHz."""
    scattering: bool = False
    """Diffuse scattering; the sionna engine only."""
    transmission: bool = False
    """Transmission through walls; the sionna engine only."""
    sionna_rays: int = Field(1_000_000, ge=100, le=10_000_000)
    """Rays that the sionna engine launches in each frame to find its paths."""
    scattering_rays: int = Field(10_000, ge=100, le=200_000)
    """Rays launched for diffuse scattering. Each that scatters towards the user is stored as a path."""

    @property
    def carrier_hz(self) -> float:
        return self.carrier_ghz * 1e9
