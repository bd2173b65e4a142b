"""What the site hides from the sun, the sky and the street lamps.

A shadow map is the site's inverse depth as a light sees it. A point is in shadow if the map shows something nearer.
"""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import fast
from beamtwin.common.threads import thread_map
from beamtwin.scenes.world import mount_axes
from beamtwin.sim.camera.arithmetic import Vec, dot, minus, plus_scaled, vec
from beamtwin.sim.camera.raster import KernelMesh, rasterise
from beamtwin.sim.camera.viewpoint import Viewpoint, pinhole_viewpoint, project

BELOW_LAMP_M = 0.3
"""A street lamp shines from this far below its head, which would otherwise shade everything."""
_FAR_M = 4000.0
"""Where the sun and the sky are seen from. Their rays are then parallel to within a degree."""
_MAX_LAMPS = 48
_SKY_DIRECTIONS = 18

SOURCE = np.dtype(
    [("origin", "f8", 3), ("right", "f8", 3), ("down", "f8", 3), ("forward", "f8", 3), ("focal_px", "f8")], align=True
)
"""A light, as a pinhole camera."""


class ShadowMaps(NamedTuple):
    sources: np.ndarray
    """`SOURCE` (map,)."""
    inverse_depth: np.ndarray
    """float32 (map, size, size)."""


NO_MAPS = ShadowMaps(np.empty(0, SOURCE), np.empty((0, 1, 1), np.float32))


class _Frustum(NamedTuple):
    """What one map covers."""

    origin: np.ndarray
    axes: np.ndarray
    """Rows right, down and forward."""
    tan_half_angle: float


class ShadowMapper:
    """Makes the shadow maps of a site, for the sphere that the camera looks at."""

    def __init__(self, site: KernelMesh, centre_m: np.ndarray, radius_m: float) -> None:
        self._site, self._centre_m, self._radius_m = site, centre_m, radius_m

    def sun(self, to_sun: Vec) -> ShadowMaps:
        """A fine map, and then a wide one for what lies outside it."""
        radii_m = (self._radius_m, 5 * self._radius_m)
        return self._draw([self._from_afar(np.array(to_sun), radius_m) for radius_m in radii_m], size=1280)

    def sky(self) -> ShadowMaps:
        """Maps from directions that cover the sky evenly, on a Fibonacci spiral."""
        up = (np.arange(_SKY_DIRECTIONS) + 1.0) / (_SKY_DIRECTIONS + 0.5)
        azimuth = np.arange(_SKY_DIRECTIONS) * np.pi * (3 - np.sqrt(5))
        level = np.sqrt(1 - up**2)
        directions = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), up], axis=1)
        return self._draw([self._from_afar(direction, 2 * self._radius_m) for direction in directions], size=512)

    def street_lamps(self, lamps_m: np.ndarray) -> ShadowMaps:
        """A map, looking down, for each of the lamps (lamp, 3) that are nearest to the middle of the view."""
        by_distance = np.argsort(np.linalg.norm(lamps_m - self._centre_m, axis=1), kind="stable")
        origins = lamps_m[by_distance[:_MAX_LAMPS]] - (0, 0, BELOW_LAMP_M)
        downwards = mount_axes(0, 90)
        return self._draw([_Frustum(origin, downwards, tan_half_angle=3.5) for origin in origins], size=448)

    def _from_afar(self, direction: np.ndarray, radius_m: float) -> _Frustum:
        """The view of a sphere about the centre, from a distant light that lies along this unit vector from it."""
        east, north, up = direction
        axes = mount_axes(*np.degrees([np.arctan2(-north, -east), np.arcsin(up)]))
        return _Frustum(self._centre_m + _FAR_M * direction, axes, radius_m / _FAR_M)

    def _draw(self, frusta: list[_Frustum], size: int) -> ShadowMaps:
        maps = ShadowMaps(np.empty(len(frusta), SOURCE), np.empty((len(frusta), size, size), np.float32))

        def draw(index: int) -> None:
            origin, axes, tan_half_angle = frusta[index]
            view = pinhole_viewpoint(origin, axes, size / 2 / tan_half_angle, size, size)
            maps.sources[index] = (view.origin, view.right, view.down, view.forward, view.focal_px)
            maps.inverse_depth[index] = rasterise(self._site, view, size, size).inverse_depth

        thread_map(draw, range(len(frusta)))
        return maps


@fast.inner
def lit_share(maps: ShadowMaps, index: int, point: Vec, normal: Vec) -> tuple[float, bool]:
    """The share of light `index` that reaches a point, and whether its map covers the point. Outside, the share is 1.

    The share is filtered over the 3 by 3 texels (the map's pixels) around the point, which softens a shadow's edge.
    """
    source, size = maps.sources[index], maps.inverse_depth.shape[1]
    origin, right, down, forward = vec(source.origin), vec(source.right), vec(source.down), vec(source.forward)
    view = Viewpoint(origin, right, down, forward, source.focal_px, size / 2, size / 2, 0.0, 0.0, 0.0)

    # The point is lifted off its surface, and a texel's width nearer to the light, lest the surface shade itself.
    texel_m = abs(dot(minus(point, origin), forward)) / source.focal_px
    x, y, inverse_depth = project(view, plus_scaled(point, normal, 1.9 * texel_m))
    if inverse_depth < 0.0 or min(x, y) < 1.0 or max(x, y) >= size - 1.0:
        return 1.0, False
    own_inverse_depth = inverse_depth * (1.0 + texel_m * inverse_depth)

    # A texel lets the light through if what it shows is further from the light than the point is.
    column, line = math.floor(x), math.floor(y)
    before, middle, after = _spline_weights(x - column)
    row_weights = _spline_weights(y - line)
    share = 0.0
    for step in range(3):
        texels = maps.inverse_depth[index, line + step - 1]
        lit = before * (texels[column - 1] < own_inverse_depth) + after * (texels[column + 1] < own_inverse_depth)
        lit += middle * (texels[column] < own_inverse_depth)
        share += lit * row_weights[step]
    return share, True


@fast.inlined
def _spline_weights(fraction: float) -> Vec:
    """The quadratic B-spline's weights of three texels, for a point this far across the middle one."""
    before, after = 0.5 * (1.0 - fraction) ** 2, 0.5 * fraction * fraction
    return before, 1.0 - before - after, after
