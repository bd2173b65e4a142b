"""A LiDAR's scan from above and as the sensor sees it, for previews and reports."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from beamtwin.analysis.panels import sensing_station
from beamtwin.analysis.report import Plot, new_figure
from beamtwin.scenes.station import Station
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.lidar.mount import lidar_axes
from beamtwin.sim.data.lidar.scan import RangeScan, read_scan

PANELS = 2
WIDTHS = (1, 1.7)
REACH_M = 45.0
_SITE, _BODY, _USER, _FOUND = "0.6", "#2B7BD6", "#00A876", "#D55E00"


def draw_lidar(panels: Sequence[Axes], data: Dataset, frame: int) -> None:
    """Of a simulated frame: the points from above with what was detected in them, and their intensity by direction."""
    top, front = panels
    station = sensing_station(data, frame)
    scan = read_scan(data, frame)
    assert isinstance(scan, RangeScan)
    _draw_from_above(top, data, frame, station, scan.points, scan.tracks)

    shade, scale = np.where(scan.range_steps > 0, scan.intensity / 255, np.nan), PowerNorm(0.5, 0, 0.65)
    if len(scan.elevation_deg) == 1:
        front.scatter(-scan.azimuth_deg, scan.range_m[0], 9, shade[0], marker="s", norm=scale, linewidths=0)
        front.set(ylim=(0, 1.5 * REACH_M), ylabel="Range (m)")
    else:
        front.pcolormesh(-scan.azimuth_deg, scan.elevation_deg, shade, norm=scale, rasterized=True)
        front.set(ylabel="Elevation (degrees)")
    half_deg = min(station.lidar.fov_deg / 2, 60)
    front.set(xlim=(-half_deg, half_deg), xlabel="Angle to the right (degrees)")
    front.set_title("Its points ahead, by intensity", fontsize=9)
    front.grid(visible=False)


def lidar_plot(data: Dataset, frame: int) -> Plot:
    title = f"The LiDAR in frame {frame}"
    figure, panels = new_figure(title, data.origin, 1, PANELS, size=(10, 3.8), width_ratios=WIDTHS)
    draw_lidar(panels, data, frame)
    caption = (
        "The user's points are green, and other bodies' blue. Crosses are the moving objects that were detected in "
        "the scans, and the ring is the one that was taken for the user."
    )
    return Plot("lidar", figure, caption)


def _draw_from_above(
    axes: Axes, data: Dataset, frame: int, station: Station, points: np.ndarray, tracks: np.ndarray
) -> None:
    east, north, _ = (points[:, :3] @ lidar_axes(station) + (station.lidar.offset_m or 0)).T
    is_user = (tracks >= 0) & (tracks == data.drive(frame)[0].transmitter)
    for chosen, colour, size in ((tracks < 0, _SITE, 0.4), (tracks >= 0, _BODY, 2), (is_user, _USER, 2)):
        axes.scatter(east[chosen], north[chosen], size, colour, linewidths=0, rasterized=True)
    axes.plot(*data.records("lidar_objects", frame)[:, :2].T, "+", color=_FOUND, markersize=6)
    axes.plot(*data.column("lidar_position")[frame], "o", markersize=15, markerfacecolor="none", markeredgecolor=_FOUND)
    axes.plot(0, 0, "^", color="black", markersize=7)
    middle_m = 0.4 * REACH_M * lidar_axes(station)[0]
    axes.set(xlim=middle_m[0] + np.array([-1, 1]) * REACH_M, ylim=middle_m[1] + np.array([-0.7, 0.7]) * REACH_M)
    axes.set(aspect="equal", xlabel="East of the station (m)", ylabel="North (m)")
    axes.set_title("LiDAR, and the objects found in it", fontsize=9)
    axes.grid(visible=False)
