"""A look at a scenario before simulating it: the cameras' views, the paths from above and the beam powers."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from beamtwin.analysis import lidar_panels, radar_panels
from beamtwin.analysis.animation import picture_format, save_pictures
from beamtwin.analysis.panels import draw_frame, draw_powers, draw_top_view
from beamtwin.analysis.report import new_figure
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.outputs import output_file
from beamtwin.common.progress import task
from beamtwin.scenes.scenario import Overrides, Scenario, load
from beamtwin.scenes.scenario_files import scenario_inputs
from beamtwin.scenes.station import Station
from beamtwin.scenes.traffic import pass_size
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import LinkGrid
from beamtwin.sim.generation import MAX_ROWS_IN_MEMORY, simulate

_MAX_PASS_FRAMES = 600
_MAX_GIF_FRAMES = 40
_VIEWS_IN_A_ROW = 4


@checked
def preview(
    scenario: Scenario | StrPath,
    output: StrPath,
    *,
    seed: int = 0,
    overrides: Overrides = (),
    station: int = 0,
    user: int = 0,
    overwrite: bool = False,
) -> Path:
    """Draw the first pass that `simulate` gives with this seed: its middle as a PNG or JPEG, or all of it as a GIF.

    The paths and powers are those of one station's link to one user. The other stations' cameras are shown below.
    """
    moving = picture_format(output) == "GIF"
    given, scenario = scenario, load(scenario, overrides)
    scenario.station(station)  # refuses a number that it lacks
    if not 0 <= user < scenario.num_users:
        raise InputError(f"{scenario.name!r} has users 0 to {scenario.num_users - 1}, and no user {user}.")
    with output_file(output, overwrite, inputs=scenario_inputs(given, scenario)) as draft:
        most = min(_MAX_PASS_FRAMES, MAX_ROWS_IN_MEMORY // (scenario.num_stations * scenario.num_users))
        moments = min(pass_size(scenario, seed, 0).moments, most)
        data = simulate(scenario, frames=moments, seed=seed)
        if user not in data.user_id:
            raise InputError(f"The first pass of {scenario.name!r} has too few vehicles for user {user}. Lower --user.")
        others = [one.number for one in scenario.all_stations() if one.camera.enabled and one.number != station]
        frames, step = LinkGrid.of(data).frames[:, [station, *others], user], -(-moments // _MAX_GIF_FRAMES)
        title = f"Scenario {data.name}" + (f": station {station} and user {user}" if len(data) > moments else "")
        if moving:
            pictures = _draw(data, frames[::step], title, dpi=90)
        else:
            pictures = _draw(data, frames[[moments // 2]], title, dpi=130)
        save_pictures(pictures, draft, min(max(1000 * step / scenario.traffic.frame_rate_hz, 20), 1000))
    return Path(output)


def _draw(data: Dataset, frames: np.ndarray, title: str, dpi: int) -> list[Image.Image]:
    """frames: (picture, view). The first view is the link whose paths and powers are drawn."""
    station = data.subset(frames[0, 0]).station
    figure, cameras, top, powers, lidar, radar = _lay_out(title, data.origin, frames.shape[1] - 1, station)
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    pictures: list[Image.Image] = []
    with task("Drawing", len(frames)) as advance:
        for views in frames.tolist():
            for axes in (*cameras, top, powers, *lidar, *radar):
                for artist in (*axes.images, *axes.patches, *axes.collections, *axes.lines, *axes.texts):
                    artist.remove()
            for axes, frame in zip(cameras, views, strict=True):
                draw_frame(axes, data, frame)
            draw_powers(powers, data, views[0])
            paths = draw_top_view(top, data, views[0])
            if not pictures:
                figure.colorbar(paths, cax=top.inset_axes((1.02, 0, 0.03, 1)), label="Relative path gain (dB)")
            if lidar:
                lidar_panels.draw_lidar(lidar, data, views[0])
            if radar:
                mesh = radar_panels.draw_radar(radar, data, views[0])
                if not pictures:
                    radar_panels.add_colour_bar(radar, mesh)
            canvas.draw()
            figure.set_layout_engine("none")
            pictures.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
            advance(1)
    return pictures


class _Layout(NamedTuple):
    figure: Figure
    cameras: list[Axes]
    top: Axes
    powers: Axes
    lidar: list[Axes]
    """Empty if the station has none."""
    radar: list[Axes]


def _lay_out(title: str, origin: str, further_cameras: int, station: Station) -> _Layout:
    columns = min(max(further_cameras, 2), _VIEWS_IN_A_ROW)
    heights = [4.65] + [11.5 / columns * 9 / 16] * -(-further_cameras // columns)  # inches
    heights += [3.0] * (station.lidar.enabled + station.radar.enabled)
    figure, unused = new_figure(title, origin, size=(11.5, sum(heights)))
    unused.remove()
    rows = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    lidar, radar = [], []
    if station.radar.enabled:
        radar, rows = list(rows[-1].subplots(1, radar_panels.PANELS)), rows[:-1]
    if station.lidar.enabled:
        lidar, rows = list(rows[-1].subplots(1, lidar_panels.PANELS, width_ratios=lidar_panels.WIDTHS)), rows[:-1]
    grid = rows[0].add_gridspec(2, 2, width_ratios=(2.05, 1), height_ratios=(2.3, 1))
    camera, top, powers = (rows[0].add_subplot(cell) for cell in (grid[:, 0], grid[0, 1], grid[1, 1]))
    for axes in (top, powers):
        axes.spines[["top", "right"]].set_visible(False)
    below = [axes for row in rows[1:] for axes in row.subplots(1, columns)]
    for axes in below:
        axes.set_axis_off()
    return _Layout(figure, [camera, *below[:further_cameras]], top, powers, lidar, radar)
