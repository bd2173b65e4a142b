"""Find which of a large site's frusta meet a sphere, without testing them all.

The frusta are sorted into bundles of `LANES` that leave one place in one direction, and each bundle gets a cone round
it. Only the bundles whose cones meet the sphere are culled frustum by frustum.
"""

import math
from typing import NamedTuple

import numpy as np

from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.sim.radio.algebra import cross, dot, larger, minus, norm, plus_scaled, scaled, smaller, unit
from beamtwin.sim.radio.culling import FRUSTUM_BLOCK, LANES, cull_frusta, new_blocks, pack_frusta
from beamtwin.sim.radio.frusta import ROOT_FRUSTA
from beamtwin.sim.radio.records import TOUCH_M, Record

CELL_RAD = 0.15
"""Frusta are sorted by their half angle, elevation and azimuth in steps of this, and then by their reflector."""
CELLS = 64
"""More than any of those angles has steps."""


class Cones(NamedTuple):
    """Each field is (bundle,). A bundle's rays start within `radius` of (x, y, z), and keep near to its axis."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    radius: np.ndarray
    axis_x: np.ndarray
    axis_y: np.ndarray
    axis_z: np.ndarray
    cos: np.ndarray
    """Of the half angle."""
    sin: np.ndarray


class Bundles(NamedTuple):
    """The frusta of some levels of the tree."""

    frustum: np.ndarray
    """(place,): their indices. Bundle b has the places from b times LANES on."""
    blocks: np.ndarray
    """FRUSTUM_BLOCK: one for each bundle."""
    cones: Cones


def bundle_frusta(frusta: np.ndarray, facets: np.ndarray, levels: slice) -> Bundles:
    """Those of frusta[levels] that are not roots."""
    first, stop = max(levels.start, ROOT_FRUSTA), max(levels.stop, ROOT_FRUSTA)
    keys = np.zeros(stop - first, np.int64)
    _set_sort_keys(frusta[first:stop], len(facets), keys)
    order = first + np.argsort(keys)
    cones = Cones(*np.zeros((len(Cones._fields), math.ceil(len(order) / LANES))))
    bundles = Bundles(order, new_blocks(len(order), FRUSTUM_BLOCK), cones)
    _pack_bundles(frusta, facets, bundles, np.zeros(LANES, frusta.dtype))
    return bundles


@precise.inner
def _axis_and_half_angle(frustum: Record) -> tuple[Vector, float]:
    """Of a cone round a frustum. Its corners are at middle +- to_side +- to_top."""
    middle = cross(frustum.across, frustum.up)
    to_side, to_top = cross(frustum.up, frustum.ahead), cross(frustum.ahead, frustum.across)
    reach = larger(norm(plus_scaled(to_side, to_top, 1.0)), norm(minus(to_side, to_top))) / norm(middle)
    half_angle = math.asin(reach) + 2 * frustum.margin_rad if reach < 1 else math.pi
    return scaled(unit(middle), np.copysign(1.0, dot(middle, frustum.ahead))), half_angle


@precise.entry
def _set_sort_keys(frusta: np.ndarray, facets: int, keys: np.ndarray) -> None:
    """facets: how many the site has. Their order keeps neighbours together."""
    for index in range(len(frusta)):
        (x, y, z), half_angle = _axis_and_half_angle(frusta[index])
        cell = 0
        for angle in (smaller(half_angle, math.pi), z + 1, math.atan2(y, x) + math.pi):
            cell = cell * CELLS + int(angle / CELL_RAD)
        keys[index] = cell * facets + frusta[index].reflector


@precise.inner
def _set_cone(cones: Cones, bundle: int, frusta: np.ndarray, facets: np.ndarray) -> None:
    centre, axis = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for frustum in frusta:
        centre = plus_scaled(centre, facets[frustum.reflector].centre, 1 / len(frusta))
        axis = plus_scaled(axis, _axis_and_half_angle(frustum)[0], 1.0)
    axis, radius, half_angle = unit(axis), 0.0, 0.0
    for frustum in frusta:
        facet, (own_axis, own_angle) = facets[frustum.reflector], _axis_and_half_angle(frustum)
        radius = larger(radius, norm(minus(facet.centre, centre)) + facet.radius + 2 * TOUCH_M)
        half_angle = larger(half_angle, 2 * math.asin(smaller(norm(minus(own_axis, axis)) / 2, 1.0)) + own_angle)
    cones.x[bundle], cones.y[bundle], cones.z[bundle] = centre
    cones.axis_x[bundle], cones.axis_y[bundle], cones.axis_z[bundle] = axis
    cones.cos[bundle], cones.sin[bundle] = math.cos(half_angle), math.sin(half_angle)
    cones.radius[bundle] = radius if half_angle < math.pi / 2 else math.inf  # a wider cone is not convex


@precise.entry
def _pack_bundles(frusta: np.ndarray, facets: np.ndarray, bundles: Bundles, members: np.ndarray) -> None:
    """members: a working buffer of LANES frusta."""
    for bundle in range(len(bundles.cones.x)):
        count = min(LANES, len(bundles.frustum) - bundle * LANES)
        for lane in range(count):
            members[lane] = frusta[bundles.frustum[bundle * LANES + lane]]
        pack_frusta(members[:count], bundles.blocks[bundle:])
        _set_cone(bundles.cones, bundle, members[:count], facets)


@precise.inner
def _flag_cones_met(cones: Cones, centre: Vector, radius: float, is_met: np.ndarray) -> None:
    """The loop has no branches, so that it compiles to vector instructions."""
    for bundle in range(len(cones.x)):
        offset = minus(centre, (cones.x[bundle], cones.y[bundle], cones.z[bundle]))
        along = dot(offset, (cones.axis_x[bundle], cones.axis_y[bundle], cones.axis_z[bundle]))
        aside_squared = dot(offset, offset) - along * along
        reach = along * cones.sin[bundle] + cones.radius[bundle] + radius
        is_met[bundle] = (reach >= 0) & (aside_squared * cones.cos[bundle] ** 2 <= reach * reach)


@precise.inner
def cull_bundles(bundles: Bundles, centre: Vector, radius: float, is_met: np.ndarray, passed: np.ndarray) -> int:
    """List in `passed` the frusta that may meet a sphere. Returns their number. is_met: a flag for each bundle."""
    _flag_cones_met(bundles.cones, centre, radius, is_met)
    count = 0
    for bundle in range(len(bundles.cones.x)):
        if is_met[bundle]:
            stop = min((bundle + 1) * LANES, len(bundles.frustum))
            count += cull_frusta(bundles.blocks, bundle * LANES, stop, centre, radius, passed[count:])
    for index in range(count):
        passed[index] = bundles.frustum[passed[index]]
    return count
