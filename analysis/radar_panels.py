"""A radar frame's maps, for previews and reports."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from beamtwin.analysis.marks import USER_COLOUR
from beamtwin.analysis.panels import sensing_station
from beamtwin.analysis.report import Plot, new_figure
from beamtwin.scenes.world import mount_axes
from beamtwin.sim.data.dataset import Dataset

SPAN_DB = 45
PANELS = 3


def draw_radar(panels: Sequence[Axes], data: Dataset, frame: int) -> QuadMesh:
    """Range against speed, and against angle with and without what stands still. Returns a map for a colour bar."""
    from beamtwin.sim.radar import range_angle, range_doppler

    scan = data.radar_scan(frame)
    samples, radar = scan.samples(), scan.settings
    maps = (range_doppler(samples, radar), range_angle(samples, radar), range_angle(samples, radar, moving=True))
    titles = ("Radar: range and speed", "Range and angle", "The same, of what moves")
    across_names = ("Speed away (m/s)", "Angle to the right (degrees)", "Angle to the right (degrees)")
    user = _user_seen(data, frame)
    for place, (axes, (power, range_m, across)) in enumerate(zip(panels, maps, strict=True)):
        over_noise_db = 10 * np.log10(np.maximum(power / max(np.median(power), 1e-30), 1))
        mesh = axes.pcolormesh(across, range_m, over_noise_db, vmin=0, vmax=SPAN_DB, cmap="magma", rasterized=True)
        axes.plot(user[min(place, 1)], user[2], "o", markersize=17, markerfacecolor="none", markeredgecolor=USER_COLOUR)
        axes.set(xlim=(across[0] - 0.1, across[-1] + 0.1), ylim=(0, radar.max_range_m), xlabel=across_names[place])
        axes.set_title(titles[place], fontsize=9)
        axes.grid(visible=False)
    panels[0].set_ylabel("Range (m)")
    return mesh


def add_colour_bar(panels: Sequence[Axes], mesh: QuadMesh) -> None:
    panels[-1].figure.colorbar(mesh, cax=panels[-1].inset_axes((1.02, 0, 0.03, 1)), label="Over the median (dB)")


def radar_plot(data: Dataset, frame: int) -> Plot:
    figure, panels = new_figure(f"The radar in frame {frame}", data.origin, 1, PANELS, size=(10, 3.8))
    add_colour_bar(panels, draw_radar(panels, data, frame))
    return Plot("radar", figure, "The site's clutter lies at no speed. The ring marks where the user truly is.")


def _user_seen(data: Dataset, frame: int) -> tuple[float, float, float]:
    """The true speed, angle and range of the UE's antenna; NaN where they are not known."""
    if not data.source.about.is_traced or np.isnan(data.true_position[frame, 0]):
        return np.nan, np.nan, np.nan
    station = sensing_station(data, frame)
    drive, step = data.drive(frame)
    offset_m = drive.antenna_m[step] - station.position_m - station.radar.offset_m
    range_m = np.linalg.norm(offset_m)
    right, _, _ = mount_axes(station.yaw_deg + station.radar.yaw_deg, station.radar.tilt_deg)
    velocity_mps = drive.velocity_mps[step, drive.transmitter] if drive.transmitter >= 0 else np.zeros(3)
    return velocity_mps @ offset_m / range_m, np.degrees(np.arcsin(offset_m @ right / range_m)), float(range_m)
