"""The picture of a site's plan."""

import textwrap
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm, to_rgba
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Circle, Polygon, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D
from scipy import ndimage

from beamtwin.analysis.report import COLOURS
from beamtwin.analysis.report.figure_text import PlainTextFigure
from beamtwin.analysis.site_plan_lanes import LANE, number_lanes
from beamtwin.scenes.siting.heights import HeightMap
from beamtwin.scenes.siting.survey import ANTENNA_M, Survey, in_sector
from beamtwin.scenes.station import Station
from beamtwin.scenes.streets.plan import Misplaced

FAULT = "#D7191C"
STATION_COLOURS = (COLOURS[0], "#A8327F", COLOURS[2], "#8A6D00", "#5B4BC4")
MARGIN_M = 12.0
MOST_FAULTS = 8
HALO = [withStroke(linewidth=2.5, foreground="white")]
WALL_M = 2.5
"""A step in height of this much is outlined."""
DART = Path([(1, 0), (-0.7, 0.7), (-0.3, 0), (-0.7, -0.7), (1, 0)], closed=True)
"""A station that faces east."""
KEY = "Coloured: where a car is in a BS's sector and in sight, trees ignored. Dashed: its camera's field of view."
LANES_BY_TAG = "Orange: the lanes, with their numbers and directions."
LANES_BY_END = 'Orange: the lanes. Each runs from the "in" that lists its number to the "out" that does.'


def draw_plan(survey: Survey, remark: str) -> Figure:
    """The stations' surroundings and, where the site reaches much further, the whole of it beside them."""
    scenario = survey.scenario
    places_m = np.array([station.position_m for station in scenario.all_stations()])[:, :2]
    reach_m = scenario.traffic.max_range_m + MARGIN_M
    near = _square(places_m.min(axis=0) - reach_m, places_m.max(axis=0) + reach_m)
    whole = _square(np.minimum(near[0], survey.bounds_m[0]), np.maximum(near[1], survey.bounds_m[1]))
    views = [whole, near] if (whole[1] - whole[0])[0] > 1.8 * (near[1] - near[0])[0] else [whole]

    figure = PlainTextFigure(layout="constrained")
    figure.suptitle(f"Plan of {scenario.name}" + (f", as {remark}" if remark else ""), fontsize=11)
    panels = figure.subplots(1, len(views), squeeze=False)[0]
    for axes, (low_m, high_m) in zip(panels, views, strict=True):
        heights = survey.heights(low_m, high_m)
        figure.colorbar(
            _draw_heights(axes, heights), ax=axes, label="z of the highest surface (m)", shrink=0.6, extend="max"
        )
        _draw_site(axes, survey, heights, named=axes is panels[-1])
        axes.set(xlim=(low_m[0], high_m[0]), ylim=(low_m[1], high_m[1]), xlabel="x, east (m)", ylabel="y, north (m)")
        axes.ticklabel_format(useOffset=False, style="plain")
        axes.grid(color="0.5", alpha=0.25, linewidth=0.5)
        north = {"xycoords": "axes fraction", "ha": "center", "va": "top", "path_effects": HALO}
        axes.annotate("N", (0.96, 0.98), (0.96, 0.90), arrowprops={"arrowstyle": "-|>", "color": "black"}, **north)
    if len(views) > 1:
        panels[0].add_patch(Rectangle(tuple(near[0]), *(near[1] - near[0]), fill=False, edgecolor="black"))

    key = [KEY]
    if scenario.traffic.file is None and (lanes := [lane[:, :2] for lane in survey.lanes()]):
        key.append(LANES_BY_END if number_lanes(panels[-1], lanes, *views[-1], places_m) else LANES_BY_TAG)
    faults = [f"{number}. {fault}" for number, fault in enumerate(survey.faults[:MOST_FAULTS], 1)]
    text = "\n".join(textwrap.fill(line, 112 * len(views)) for line in faults or key)
    figure.supxlabel(text, fontsize=8.5, color=FAULT if faults else "0.3", x=0.02, ha="left")
    figure.set_size_inches(7.5 * len(views), 6.9 + 0.16 * text.count("\n"))
    return figure


def _square(low_m: np.ndarray, high_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half_m = (high_m - low_m).max() / 2
    return (low_m + high_m) / 2 - half_m, (low_m + high_m) / 2 + half_m


def _draw_heights(axes: Axes, heights: HeightMap) -> AxesImage:
    known_m = heights.height_m[np.isfinite(heights.height_m)]
    lowest_m, highest_m = np.quantile(known_m, [0.001, 0.995]) if len(known_m) else (0, 1)
    span_m, roofs_m = (
        max(highest_m - lowest_m, 10),
        heights.height_m[np.isfinite(heights.height_m) & ~heights.is_ground],
    )
    # The usual roof is at least mid-grey, so that a tower does not leave the houses as pale as the street.
    usual = np.clip((np.median(roofs_m) - lowest_m) / span_m, 0.05, 0.5) if len(roofs_m) else 0.5
    shade = PowerNorm(np.log(0.5) / np.log(usual), lowest_m, lowest_m + span_m)
    greys = LinearSegmentedColormap.from_list("heights", ["0.97", "0.35"])
    where: dict[str, Any] = {"extent": heights.extent_m, "origin": "lower"}
    image = axes.imshow(heights.height_m.T, cmap=greys, norm=shade, **where)
    height_m = np.nan_to_num(heights.height_m, nan=lowest_m)
    is_wall = height_m - ndimage.minimum_filter(height_m, 3) > WALL_M
    axes.imshow(is_wall.T[..., None] * np.array([0, 0, 0, 0.3], np.float32), **where)
    return image


def _draw_site(axes: Axes, survey: Survey, heights: HeightMap, named: bool) -> None:
    for ring in shapely.get_rings(shapely.get_parts(survey.plan.carriageway)):
        axes.plot(*(shapely.get_coordinates(ring) + survey.plan.origin[:2]).T, color="0.55", linewidth=0.6)
    for east, north, _, radius_m, *_ in survey.foliage:
        axes.add_patch(Circle((east, north), radius_m, facecolor="#7FB069", alpha=0.6, linewidth=0))
    for station in survey.scenario.all_stations():
        _draw_station(axes, survey, heights, station, named)
    if survey.scenario.traffic.file is not None:
        axes.plot(*survey.road_points[:, :2].T, ".", color=LANE, markersize=2)
    else:
        for lane in survey.lanes():
            axes.plot(*lane[:, :2].T, color=LANE, linewidth=0.9)
    for number, (east, north, _) in survey.scenario.fixed_users.items():
        axes.plot(east, north, "D", color="black", markersize=5)
        _name(axes, f"UE {number}", (east, north), "black")
    for number, drone in survey.scenario.drones.items():
        route_m = np.array(drone.route_m)[:, :2]
        axes.plot(*route_m.T, ":", color="black", linewidth=1)
        _name(axes, f"UE {number}", tuple(route_m[0]), "black")
    for number, fault in enumerate(survey.faults[:MOST_FAULTS], 1):
        if isinstance(fault, Misplaced):
            axes.plot(*fault.place_m, "o", markersize=17, fillstyle="none", color=FAULT, markeredgewidth=2, zorder=6)
            _name(axes, f"fault {number}", fault.place_m, FAULT, (12, -16))


def _draw_station(axes: Axes, survey: Survey, heights: HeightMap, station: Station, named: bool) -> None:
    scenario, mast_m = survey.scenario, np.array(station.position_m)
    colour, reach_m = STATION_COLOURS[station.number % len(STATION_COLOURS)], scenario.traffic.max_range_m
    spacing_m = max(round(reach_m / 90 / heights.cell_m), 1) * heights.cell_m
    ground_m = heights.places(heights.is_ground, spacing_m) + np.array([0, 0, ANTENNA_M])
    ground_m = ground_m[in_sector(scenario, mast_m, station.yaw_deg, ground_m)]
    cells = ((ground_m[heights.in_sight(mast_m, ground_m), :2] - heights.corner_m) // spacing_m).astype(int)
    if len(cells):
        covered = np.zeros((*cells.max(axis=0)[::-1] + 1, 4))
        covered[cells[:, 1], cells[:, 0]] = to_rgba(colour, 0.3)
        (west, south), (rows, columns) = heights.corner_m, covered.shape[:2]
        axes.imshow(covered, extent=(west, west + columns * spacing_m, south, south + rows * spacing_m), origin="lower")
    if station.camera.enabled:
        edges = np.radians(station.yaw_deg + station.camera.yaw_deg + np.array([-0.5, 0.5]) * station.camera.fov_deg)
        left_m, right_m = mast_m[:2] + reach_m * np.column_stack([np.cos(edges), np.sin(edges)])
        view = Polygon([left_m, mast_m[:2], right_m], closed=False, fill=False, edgecolor=colour, linestyle="--")
        axes.add_patch(view)
    marker = MarkerStyle(DART, transform=Affine2D().rotate_deg(station.yaw_deg)) if station.has_radio else "s"
    axes.plot(
        *mast_m[:2],
        marker=marker,
        markersize=16 if station.has_radio else 9,
        color=colour,
        markeredgecolor="white",
        zorder=5,
    )
    if named:
        _name(axes, f"BS {station.number}", tuple(mast_m[:2]), colour)


def _name(axes: Axes, text: str, place_m: tuple[float, ...], colour: str, offset: tuple[int, int] = (8, 6)) -> None:
    style: dict[str, Any] = {
        "textcoords": "offset points",
        "fontsize": 9,
        "fontweight": "bold",
        "path_effects": HALO,
        "zorder": 7,
    }
    axes.annotate(text, (place_m[0], place_m[1]), offset, color=colour, **style)
