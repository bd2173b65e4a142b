"""Surfaces as point scatterers, each of which stands for a patch."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamtwin.scenes.settings.materials import MaterialSettings
from beamtwin.scenes.world import RadioMesh
from beamtwin.sim.radio.geometry import hull_geometry
from beamtwin.sim.radio.topology import dots

PATCH_M2 = 0.25
"""About how much of a body's hull one scatterer stands for."""
RMS_SLOPE = 0.15
"""Of the panels and walls within a patch. It makes the flash of a surface that faces the radar 14 degrees wide."""

SITE_DIFFUSE_SHARE = 0.1
VEHICLE_DIFFUSE_SHARE = 0.5
"""Wheels, mirrors, seams and corners scatter this share of what a vehicle reflects in all directions."""
ROUND_KINDS = ("pedestrian", "drone")
"""Their hulls are boxes, but they have no flat side that could flash."""


class Scatterers(NamedTuple):
    position_m: np.ndarray
    """(scatterer, 3)."""
    normal: np.ndarray
    """(scatterer, 3), pointing out."""
    diffuse_m2: np.ndarray
    """The patch's area, times the share of the power falling on it that it scatters in all directions."""
    specular_m2: np.ndarray
    """Likewise for the share that it mirrors."""

    def select(self, which: np.ndarray) -> "Scatterers":
        return Scatterers(*(values.take(which, axis=0) for values in self))

    def rcs_m2(self, to_source: np.ndarray, to_receiver: np.ndarray) -> np.ndarray:
        """The radar cross-section between unit directions (scatterer, 3), both on the outer side.

        It is Lambert's law plus the geometrical optics of a surface with Gaussian slopes.
        """
        cos_in, cos_out = dots(self.normal, to_source), dots(self.normal, to_receiver)
        # The squared cosine of the slope that would mirror the one direction into the other.
        cos_squared = np.maximum((cos_in + cos_out) ** 2 / (2 + 2 * dots(to_source, to_receiver)), 0.1)
        flash = np.exp((1 - 1 / cos_squared) / RMS_SLOPE**2) / (RMS_SLOPE * cos_squared) ** 2
        return 4 * self.diffuse_m2 * cos_in * cos_out + self.specular_m2 * flash


def patches(
    position_m: np.ndarray, normal: np.ndarray, area_m2: np.ndarray, facets: np.ndarray, diffuse_share: float
) -> Scatterers:
    """Patches of the tracer's `facets`. A material with a scattering coefficient S has the diffuse share S^2."""
    index = np.sqrt(facets["permittivity"])
    reflected_m2 = area_m2 * np.abs((index - 1) / (index + 1)) ** 2
    share = np.where(facets["specular_amplitude"] < 1, 1 - facets["specular_amplitude"] ** 2, diffuse_share)
    return Scatterers(position_m, normal, reflected_m2 * share, reflected_m2 * (1 - share))


@lru_cache(maxsize=256)
def hull_scatterers(
    kind: str, hull: RadioMesh, carrier_hz: float, materials: tuple[MaterialSettings, ...]
) -> Scatterers:
    """In the body's axes, spread evenly over each facet. They stay with the body, so its echo fades as it moves."""
    geometry = hull_geometry(hull, carrier_hz, materials)
    points, areas, facet_of = [], [], []
    for number, facet in enumerate(geometry.facets):
        on_facet, area_m2 = _spread_over(geometry.vertices["point"][facet["first_vertex"] : facet["stop_vertex"]])
        points.append(on_facet)
        areas += [area_m2 / len(on_facet)] * len(on_facet)
        facet_of += [number] * len(on_facet)
    facets = geometry.facets[facet_of]
    diffuse_share = 1.0 if kind in ROUND_KINDS else VEHICLE_DIFFUSE_SHARE
    return patches(np.concatenate(points), facets["normal"].copy(), np.array(areas), facets, diffuse_share)


def _spread_over(corners: np.ndarray) -> tuple[np.ndarray, float]:
    """Points on a convex polygon, by a golden-ratio lattice on its fan of triangles; and its area."""
    sides = corners[1:] - corners[0]
    area_to_m2 = np.cumsum([0, *np.linalg.norm(np.cross(sides[:-1], sides[1:]), axis=1) / 2])
    count = max(round(area_to_m2[-1] / PATCH_M2), 1)
    steps = np.arange(count) + 0.5
    along_rim = np.column_stack([np.interp(steps / count * area_to_m2[-1], area_to_m2, axis) for axis in sides.T])
    outwards = np.sqrt(steps * (np.sqrt(5) - 1) / 2 % 1)
    return corners[0] + outwards[:, None] * along_rim, area_to_m2[-1]
