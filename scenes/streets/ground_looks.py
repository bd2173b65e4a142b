"""The ground as the camera sees it: asphalt, markings, kerbs, verges and pavements."""

import numpy as np
import shapely
from numpy.typing import ArrayLike

from beamtwin.scenes.settings.site import SiteSettings
from beamtwin.scenes.streets import lines
from beamtwin.scenes.streets.canvas import Canvas
from beamtwin.scenes.streets.plan import KERB_HEIGHT_M, Road, SitePlan
from beamtwin.scenes.streets.roads import CROSSING_M, End, road_ends
from beamtwin.scenes.streets.solids import GROUND_REACH_M, edges, upright
from beamtwin.scenes.world import Finish

ASPHALT = (0.085, 0.085, 0.09)
KERB = (0.42, 0.41, 0.39)
PAVEMENT = (0.33, 0.315, 0.29)
WHITE, YELLOW = (0.62, 0.62, 0.59), (0.62, 0.44, 0.06)
OPEN_GROUND = {
    "grass": ((0.07, 0.125, 0.035), Finish.GRASS),
    "paving": ((0.27, 0.255, 0.235), Finish.PAVING),
    "gravel": ((0.25, 0.19, 0.135), Finish.ASPHALT),
}
KERB_WIDTH_M = 0.18
PAINT_HEIGHT_M = 0.008
MARKED_REACH_M = 220.0


def draw_ground(canvas: Canvas, plan: SitePlan, site: SiteSettings) -> None:
    colour, finish = OPEN_GROUND[site.surroundings]
    ground = shapely.box(-GROUND_REACH_M, -GROUND_REACH_M, GROUND_REACH_M, GROUND_REACH_M)
    road = plan.carriageway
    if road.is_empty:
        canvas.area(ground, 0.0, ASPHALT, Finish.ASPHALT)
        return
    verge_m = max(site.verge_m, KERB_WIDTH_M)
    kerb, verge, pavement = (
        road.buffer(reach, quad_segs=4) for reach in (KERB_WIDTH_M, verge_m, verge_m + site.pavement_m)
    )
    yards = shapely.union_all([building.footprint.buffer(2.5, join_style="mitre") for building in plan.buildings])
    raised = pavement.union(yards)
    canvas.area(road, 0.0, ASPHALT, Finish.ASPHALT)
    canvas.area(kerb.difference(road), KERB_HEIGHT_M, KERB, Finish.MATTE)
    canvas.area(verge.difference(kerb), KERB_HEIGHT_M, colour, finish)
    canvas.area(raised.difference(verge), KERB_HEIGHT_M, PAVEMENT, Finish.PAVING)
    canvas.quads(upright(edges(raised.difference(road)), 0.0, KERB_HEIGHT_M), KERB, Finish.MATTE)
    canvas.area(ground.difference(raised), 0.0, colour, finish)
    canvas.area(road.difference(road.buffer(-0.3)), PAINT_HEIGHT_M / 2, (0.16, 0.155, 0.15), Finish.ASPHALT)
    if site.kind != "lanes":
        for one, ends in road_ends(plan.roads).items():
            _mark_road(canvas, one, ends, site.kerb_side)
    _mark_bays(canvas, plan)


def _paint(
    canvas: Canvas,
    line: np.ndarray,
    start_m: ArrayLike,
    end_m: ArrayLike,
    left_m: ArrayLike,
    width_m: float,
    colour: ArrayLike,
) -> None:
    """Stripes between distances along a line, `left_m` to its side. The three broadcast."""
    start_m, end_m, left_m = np.broadcast_arrays(np.atleast_1d(start_m), end_m, left_m)
    along_m = np.stack([start_m, end_m, end_m, start_m], axis=-1)
    across_m = left_m[..., None] + np.array([-0.5, -0.5, 0.5, 0.5]) * width_m
    corners = lines.at(line, along_m) + across_m[..., None] * lines.left_of(lines.direction(line, along_m))
    corners = corners.reshape(-1, 4, 2)
    corners = corners[np.linalg.norm(corners[:, 0] - canvas.eye_m, axis=-1) < MARKED_REACH_M]
    canvas.quads(np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=PAINT_HEIGHT_M), colour, Finish.ASPHALT)


def _mark_road(canvas: Canvas, road: Road, ends: tuple[End, End], kerb_side: int) -> None:
    centre, half_m, length_m = road.centre, road.half_width_m, lines.length(road.centre)
    first_m, last_m = (end.trim_m + CROSSING_M if end.junction else 0.0 for end in ends)
    if length_m - first_m - last_m < 3:
        return
    steps = np.linspace(first_m, length_m - last_m, int(length_m / 1.5) + 2)
    dashes = np.arange(first_m, length_m - last_m - 3, 8.0)
    divide_m = kerb_side * (half_m - road.forward * road.lane_width_m)
    for left_m in np.arange(1, road.forward + road.backward) * road.lane_width_m - half_m:
        if abs(left_m - divide_m) < 0.1:
            _paint(canvas, centre, steps[:-1], steps[1:], [[left_m - 0.12], [left_m + 0.12]], 0.11, YELLOW)
        else:
            _paint(canvas, centre, dashes, dashes + 3, left_m, 0.13, WHITE)
    edges_m = [[side * (half_m - (0.0 if road.parking[side < 0] else 0.42))] for side in (1, -1)]
    _paint(canvas, centre, steps[:-1], steps[1:], edges_m, 0.11, WHITE)

    for end, step, arriving in ((ends[0], 1, road.backward), (ends[1], -1, road.forward)):
        if end.junction:
            away, line_m = centre[::step], end.trim_m + CROSSING_M
            bars_m = np.arange(-road.kerb_m(-step) + 0.8, road.kerb_m(step) - 0.5, 1.0)
            _paint(canvas, away, end.trim_m, end.trim_m + 3, bars_m, 0.5, WHITE)
            width_m = arriving * road.lane_width_m
            _paint(canvas, away, line_m - 0.4, line_m, -kerb_side * (half_m - width_m / 2), width_m, WHITE)


def _mark_bays(canvas: Canvas, plan: SitePlan) -> None:
    """A line behind each bay."""
    bays = np.reshape(plan.bays, (-1, 4))[:, :3]
    bays = bays[np.linalg.norm(bays[:, :2] - canvas.eye_m, axis=1) < 100]
    corners = (bays[:, :1] + 1j * bays[:, 1:2]) + np.exp(1j * bays[:, 2:]) * (
        np.array([-1.15j, 0.1 - 1.15j, 0.1 + 1.15j, 1.15j]) - 3.3
    )
    canvas.quads(
        np.stack([corners.real, corners.imag, np.full(corners.shape, PAINT_HEIGHT_M)], -1), WHITE, Finish.ASPHALT
    )
