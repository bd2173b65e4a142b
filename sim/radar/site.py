"""What a radar sees of the site. It stands still, so this is worked out once."""

from typing import NamedTuple

import numpy as np

from beamtwin.scenes.settings.radio import RadioSettings
from beamtwin.scenes.station import Station
from beamtwin.scenes.world import Site, mount_axes
from beamtwin.sim.link.gas import gas_loss_db_per_km
from beamtwin.sim.radar.echoes import Echoes, Legs, echoes, legs
from beamtwin.sim.radar.obstacles import site_facets, site_hits
from beamtwin.sim.radar.scatterers import SITE_DIFFUSE_SHARE, patches
from beamtwin.sim.radar.synthesis import still_samples
from beamtwin.sim.radio.foliage import fill_amplitudes, make_foliage
from beamtwin.sim.radio.topology import dots
from beamtwin.sim.weather import weather_loss_db_per_km

CLUTTER_GRID = 96
"""Rays find the site's clutter: one in each cell of a grid of this many angles each way."""
MIN_RANGE_M = 0.2
"""What is nearer is the radar's own mount."""
LEVEL = 0.999
"""The least upward part of the normal of a facet that counts as level ground."""


class Ground(NamedTuple):
    """The level surface under the radar."""

    depth_m: float
    """How far below the radar it lies."""
    permittivity: complex
    specular_amplitude: float

    def reflection(self, sin_grazing: np.ndarray) -> np.ndarray:
        """Fresnel's coefficient for vertical polarisation, conjugated as the mixer conjugates the received wave."""
        across = self.permittivity * sin_grazing
        within = np.sqrt(self.permittivity - 1 + sin_grazing**2)
        return self.specular_amplitude * np.conj((across - within) / (across + within))


class RadarSite:
    """A station's radar in its site. Places count from the radar, along the world's axes."""

    def __init__(self, station: Station, site: Site) -> None:
        self.settings = radar = station.radar
        self.materials = station.materials
        self.carrier_hz = 1e9 * radar.carrier_ghz
        self.position_m = np.add(station.position_m, radar.offset_m)
        self.axes = mount_axes(station.yaw_deg + radar.yaw_deg, radar.tilt_deg)
        self.facets = site_facets(site.radio, self.position_m, radar.max_range_m, self.carrier_hz, self.materials)
        self._foliage = make_foliage(site.foliage, self.position_m, RadioSettings(carrier_ghz=radar.carrier_ghz))
        self._loss_db_per_km = gas_loss_db_per_km(radar.carrier_ghz)
        self._loss_db_per_km += weather_loss_db_per_km(station.weather, radar.carrier_ghz)
        self.ground = self._ground()
        self.clutter_m, self.clutter = self._clutter()
        self.clutter_samples = still_samples(radar, self.clutter)

    def legs(self, corners_m: np.ndarray, length_m: np.ndarray, speed_mps: np.ndarray) -> Legs:
        """Legs through air, weather and leaves. corners_m: (leg, corner, 3), from the radar to the scatterer."""
        first = corners_m[:, 1]
        direction = first @ self.axes.T / np.sqrt(dots(first, first))[:, None]
        free = legs(self.settings, direction, length_m, speed_mps)
        through_leaves = np.ones(len(length_m))
        fill_amplitudes(self._foliage, corners_m, np.full(len(length_m), corners_m.shape[1] - 1), through_leaves)
        through_air = np.exp(-np.log(10) / 20 * self._loss_db_per_km / 1e3 * length_m)
        return free._replace(field=free.field * (through_leaves * through_air))

    def _ground(self) -> Ground | None:
        below_m = np.array([[0.0, 0.0, -self.settings.max_range_m]])
        (share,), (number,) = site_hits(self.facets, np.zeros((1, 3)), below_m)
        if number < 0 or abs(self.facets.facets[number]["normal"][2]) < LEVEL:
            return None
        facet = self.facets.facets[number]
        return Ground(share * self.settings.max_range_m, facet["permittivity"], facet["specular_amplitude"])

    def _clutter(self) -> tuple[np.ndarray, Echoes]:
        """Where each ray meets the site, and the echo of the patch that it stands for."""
        reach_m = self.settings.max_range_m
        direction, solid_angle = _rays_ahead(self.settings.beamwidth_deg)
        direction = direction @ self.axes
        share, number = site_hits(self.facets, np.zeros_like(direction), reach_m * direction)
        met = (number >= 0) & (share * reach_m > MIN_RANGE_M)
        direction, range_m, facets = direction[met], reach_m * share[met], self.facets.facets[number[met]]
        points_m, facing = range_m[:, None] * direction, -dots(facets["normal"], direction)
        area_m2 = solid_angle[met] * range_m**2 / np.abs(facing)
        seen = patches(points_m, facets["normal"] * np.sign(facing)[:, None], area_m2, facets, SITE_DIFFUSE_SHARE)
        way = self.legs(np.stack([np.zeros_like(points_m), points_m], axis=1), range_m, np.zeros(len(range_m)))
        return points_m, echoes(self.settings, way, way, seen.rcs_m2(-direction, -direction), np.full(len(range_m), -1))


def _rays_ahead(beamwidth_deg: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Directions (ray, 3) in the radar's axes, as far out as its antennas reach, and the solid angle of each."""
    span = np.radians(np.minimum(3 * np.array(beamwidth_deg), 180))
    cells = np.indices((CLUTTER_GRID, CLUTTER_GRID)).reshape(2, -1).T
    # A regular grid would put whole rows of the ground at one range.
    azimuth, elevation = (((cells + np.random.default_rng(0).random(cells.shape)) / CLUTTER_GRID - 0.5) * span).T
    level = np.cos(elevation)
    direction = np.column_stack([level * np.sin(azimuth), -np.sin(elevation), level * np.cos(azimuth)])
    return direction, level * span.prod() / len(cells)
