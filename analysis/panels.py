"""Three views of one frame of a simulated dataset, each drawn on a matplotlib Axes."""

from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from beamtwin.analysis.marks import BEAM_COLOUR, OTHER_USER_COLOUR, USER_COLOUR
from beamtwin.analysis.report import COLOURS
from beamtwin.common.errors import InputError
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.station import Station
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.world import Pass, to_world
from beamtwin.sim.camera.lens import Lens
from beamtwin.sim.camera.overhead import overhead_map
from beamtwin.sim.data.beam_layout import BeamLayout
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.masks import window_of

RANGE_DB = 40
"""Paths and beams that are weaker than the strongest by more than this are not shown."""
_MAX_PATHS = 60
_MAX_NUMBERED_USERS = 20
_HALO = [withStroke(linewidth=2.2, foreground="white")]


def draw_frame(axes: Axes, data: Dataset, frame: int) -> None:
    """The camera's picture, with the transmitter's box and mask outline, and where the best beam points."""
    scenario, station, viewer = _scenario(data), _station(data, frame), sensing_station(data, frame)
    if not viewer.camera.enabled:
        _say(axes, f"Station {viewer.number} has no camera")
        return
    image, lens = data.image(frame), Lens(viewer)
    size = np.array(image.shape[1::-1])
    axes.imshow(image, extent=(0, size[0], size[1], 0))
    objects = data.objects(frame)
    for seen in objects[objects["transmitter"]]:
        _draw_box(axes, seen["box"], size, USER_COLOUR)
        window = window_of(seen["box"], image.shape)
        y, x = (np.arange(span.start, span.stop + 2) - 0.5 for span in window)
        mask = np.pad(data.instance_mask(frame)[window] == seen["track"] + 1, 1)
        axes.contour(x, y, mask, [0.5], colors="white", linewidths=0.6)
    if scenario.traffic.users + len(scenario.drones) > 1:
        carries_user = data.drive(frame)[0].user_of_body() >= 0
        for seen in objects[carries_user[objects["track"]] & ~objects["transmitter"]]:
            _draw_box(axes, seen["box"], size, OTHER_USER_COLOUR)
    for number, position_m in scenario.fixed_users.items():
        colour = USER_COLOUR if number == data.user_id[frame] else OTHER_USER_COLOUR
        x_px, y_px = lens.project(position_m) * size
        axes.scatter(x_px, y_px, marker="D", s=36, facecolors="none", edgecolors=colour)

    label = "outage" if station.has_radio else "camera alone"
    if data.beam[frame] >= 0:
        label = f"beam {data.beam[frame]}"
        points = _beam_cone(data, frame, np.linspace(-80, 80, 161)) + station.position_m
        axes.plot(*(lens.project(points) * size).T, color=BEAM_COLOUR, linewidth=1.3, linestyle=(0, (5, 3)))
        if station.array.num_rows > 1:
            points = _beam_cone(data, frame, np.linspace(-80, 80, 161), of_row=True) + station.position_m
            axes.plot(*(lens.project(points) * size).T, color=BEAM_COLOUR, linewidth=1.3, linestyle=(0, (5, 3)))
    if scenario.stations:
        label = f"station {station.number}: {label}"
    plate = {"facecolor": "black", "alpha": 0.6, "edgecolor": "none"}
    axes.text(0.015, 0.97, label, transform=axes.transAxes, va="top", color=BEAM_COLOUR, fontsize=9, bbox=plate)
    axes.set(xlim=(0, size[0]), ylim=(size[1], 0))
    axes.set_axis_off()


def draw_top_view(axes: Axes, data: Dataset, frame: int) -> LineCollection:
    """The site, the stations, the bodies and this frame's paths from above, in metres from the base station.

    Returns the paths, coloured by their gain in dB over the strongest, for a colour bar.
    """
    scenario, user_id = _scenario(data), int(data.user_id[frame])
    data.source.check_inputs(["site"])
    origin_m = np.array(scenario.base_station.position_m)
    (west, south), (east, north), picture = _pass_map(scenario, data.source.drive(data.rows[frame]), user_id)
    axes.imshow(picture, extent=(west, east, south, north))
    drive, step = data.drive(frame)
    now = drive.select(slice(step, step + 1))
    _draw_bodies(axes, now, origin_m)
    paths = _draw_paths(axes, data, frame, origin_m)
    if scenario.num_users > 1 or scenario.users:
        _draw_users(axes, now, user_id, origin_m)
    _draw_stations(axes, scenario, int(data.station_id[frame]), origin_m)
    axes.set(xlim=(west, east), ylim=(south, north), xlabel="East (m)", ylabel="North (m)")
    return paths


def draw_powers(axes: Axes, data: Dataset, frame: int) -> None:
    """Each beam's power, on a scale that is the same for every frame of this link's pass."""
    if data.scenario is not None and not _station(data, frame).has_radio:
        _say(axes, f"Station {data.station_id[frame]} has no radio")
        return
    link = link_of(data, frame)
    beams = link.num_beams
    with np.errstate(divide="ignore"):
        power_db = 10 * np.log10(np.nan_to_num(data.subset(frame).power[0, :beams]))
        peaks_db = 10 * np.log10(link.power.max(axis=1))
    heard = peaks_db[np.isfinite(peaks_db)]
    top, bottom = (heard.max() + 3, heard.min() - RANGE_DB + 10) if len(heard) else (0, -RANGE_DB)
    if not link.beam_layout.is_one_row:
        _draw_power_map(axes, link.beam_layout, np.maximum(power_db, bottom), data.beam[frame], (bottom, top))
        return
    axes.stairs(np.maximum(power_db, bottom), np.arange(beams + 1) - 0.5, baseline=bottom, fill=True, color=COLOURS[0])
    if (beam := data.beam[frame]) >= 0:
        axes.bar(beam, power_db[beam] - bottom, max(1, beams / 100), bottom, color=COLOURS[4])
    axes.set(xlim=(-0.5, beams - 0.5), ylim=(bottom, top), xlabel="Beam", ylabel="Power (dB)")


def _draw_power_map(
    axes: Axes, layout: BeamLayout, power_db: np.ndarray, beam: int, range_db: tuple[float, float]
) -> None:
    """A grid of beams as a picture. Beam pairs have a row for each of the user's beams."""
    shape, labels = layout.grid, {"xlabel": "Column of beams", "ylabel": "Row of beams"}
    if layout.user_beams > 1:
        shape, labels = (layout.user_beams, layout.station_beams), {"xlabel": "Station's beam", "ylabel": "User's beam"}
    axes.imshow(power_db.reshape(shape), aspect="auto", interpolation="nearest", vmin=range_db[0], vmax=range_db[1])
    if beam >= 0:
        axes.plot(beam % shape[1], beam // shape[1], "+", color="black", markersize=9)
    axes.set_title(f"Power, from {range_db[0]:.0f} dB (dark) to {range_db[1]:.0f} dB (light)", fontsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.grid(False)
    axes.set(**labels)


def link_of(data: Dataset, frame: int) -> Dataset:
    """The frames of the same station, user and pass, with only that station's beams."""
    same = (data.pass_id == data.pass_id[frame]) & (data.user_id == data.user_id[frame])
    return data.subset(same).at_station(int(data.station_id[frame]))


def _scenario(data: Dataset) -> Scenario:
    if data.scenario is None:
        raise InputError(f"{data.quoted} has no scenario to draw. Use a dataset written by `beamtwin simulate`.")
    return data.scenario


def _station(data: Dataset, frame: int) -> Station:
    return _scenario(data).station(int(data.station_id[frame]))


def sensing_station(data: Dataset, frame: int) -> Station:
    """The one whose camera, LiDAR and radar a frame has: its own, unless another lends its view."""
    return _station(data, frame) if data.view.camera is None else _scenario(data).station(data.view.camera)


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center", color="0.4")
    axes.set_axis_off()


def _draw_box(axes: Axes, box: np.ndarray, size_px: np.ndarray, colour: str) -> None:
    centre, sides = box[:2] * size_px, box[2:] * size_px
    axes.add_patch(Rectangle(centre - sides / 2, *sides, fill=False, color=colour, linewidth=1.2))


def _beam_cone(data: Dataset, frame: int, around_deg: np.ndarray, of_row: bool = False) -> np.ndarray:
    """Points (angle, 3) from the station, at the user's range, on the cone where the frame's best beam peaks.

    of_row: the cone about a planar array's other axis, which its whole row of beams shares. The two cross at the peak.
    """
    station, codebook = _station(data, frame), data.subset(frame).codebook
    angle = np.radians((codebook.peak_down_deg if of_row else codebook.peak_deg)[data.beam[frame]])
    around = np.radians(around_deg)
    local = np.stack(np.broadcast_arrays(np.tan(angle), -np.sin(around), np.cos(around)), axis=1) * np.cos(angle)
    if of_row:
        local = local[:, [1, 0, 2]]
    return local @ station.array_axes * np.linalg.norm(data.true_position[frame])


def _draw_bodies(axes: Axes, now: Pass, origin_m: np.ndarray) -> None:
    """now: a pass of one frame."""
    corners = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]]) / 2
    shown = np.flatnonzero(now.present[0])
    outlines = [
        to_world(corners * now.bodies[body].size_m, now.position_m[0, body] - origin_m, now.yaw_rad[0, body])[:, :2]
        for body in shown
    ]
    fills = np.where(now.user_of_body()[shown] >= 0, OTHER_USER_COLOUR, "#FFFFFF")
    fills[shown == now.transmitter] = USER_COLOUR
    axes.add_collection(PolyCollection(outlines, facecolors=fills.tolist(), edgecolors="0.2", linewidths=0.6))


def strong_paths(data: Dataset, frame: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The points (point, 3) of a frame's strongest paths, in world axes, and their gains in dB over the strongest."""
    paths = data.paths([frame])
    power = np.sum(np.abs(paths.jones.astype(complex)) ** 2, axis=(1, 2)) + 1e-300
    gain_db = 10 * np.log10(power / power.max(initial=0))
    strong = [path for path in np.argsort(gain_db)[-_MAX_PATHS:] if gain_db[path] > -RANGE_DB]
    station_m = np.array(_station(data, frame).position_m)
    user_m = station_m + data.true_position[frame]
    routes_m = [np.vstack([station_m, paths.points_m[path, : paths.bounces[path]], user_m]) for path in strong]
    return routes_m, gain_db[strong]


def _draw_paths(axes: Axes, data: Dataset, frame: int, origin_m: np.ndarray) -> LineCollection:
    routes_m, gain_db = strong_paths(data, frame)
    routes, widths = [(route - origin_m)[:, :2] for route in routes_m], 0.4 + 1.4 * (1 + gain_db / RANGE_DB)
    lines = LineCollection(routes, array=gain_db, cmap="plasma_r", norm=Normalize(-RANGE_DB, 0), linewidths=widths)
    axes.add_collection(lines)
    return lines


def _draw_users(axes: Axes, now: Pass, own: int, origin_m: np.ndarray) -> None:
    """A diamond for each fixed user, a cross for each drone, and the users' numbers."""
    for user in now.users:
        if not now.has_user(user)[0]:
            continue
        east, north, _ = now.to_user(user).antenna_m[0] - origin_m
        if user.body < 0 or now.bodies[user.body].kind == "drone":
            colour = USER_COLOUR if user.number == own else OTHER_USER_COLOUR
            axes.plot(
                east,
                north,
                "D" if user.body < 0 else "X",
                markersize=5 if user.body < 0 else 7,
                color=colour,
                markeredgecolor="0.2",
                zorder=3,
            )
        if user.number == own or len(now.users) <= _MAX_NUMBERED_USERS:
            _name(axes, f"UE {user.number}", (east, north), (0, 8))


def _draw_stations(axes: Axes, scenario: Scenario, own: int, origin_m: np.ndarray) -> None:
    """A triangle for each, or a square for a camera alone, with an arrow along its heading."""
    for station in scenario.all_stations():
        east, north, _ = station.position_m - origin_m
        heading = np.array([np.cos(np.radians(station.yaw_deg)), np.sin(np.radians(station.yaw_deg))])
        colour, marker = "black" if station.number == own else "0.4", "^" if station.has_radio else "s"
        axes.plot(east, north, marker, markersize=8, color=colour, markeredgecolor="white", zorder=4)
        arrow = {"arrowstyle": "<|-", "color": colour, "shrinkA": 0, "shrinkB": 3, "mutation_scale": 8}
        axes.annotate("", (east, north), tuple(18 * heading), textcoords="offset points", arrowprops=arrow)
        if scenario.stations:
            _name(axes, f"BS {station.number}", (east, north), tuple(heading * (-17, -11)))


def _name(axes: Axes, text: str, place_m: tuple[float, float], offset_pt: tuple[float, float]) -> None:
    label = axes.annotate(text, place_m, offset_pt, textcoords="offset points", ha="center", va="center")
    label.set(fontsize=7, path_effects=_HALO, zorder=5)


@lru_cache(maxsize=4)
def _pass_map(scenario: Scenario, drive: Pass, user_id: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The corners and the pale picture of a map that holds the stations, the fixed users and this user's drive."""
    origin_m = np.array(scenario.base_station.position_m)
    places = [np.array([station.position_m for station in scenario.all_stations()])]
    for user in drive.users:
        if user.body <= 0 or user.number == user_id:  # body 0 makes the pass
            places.append(drive.to_user(user).antenna_m[drive.has_user(user)])
    held = (np.vstack(places) - origin_m)[:, :2]
    centre, size = (held.min(axis=0) + held.max(axis=0)) / 2, np.ptp(held, axis=0) + 26
    size = np.maximum(size, size[::-1] * (1.45, 1 / 1.45))
    albedo = overhead_map(build_site(scenario).visual, origin_m + np.append(centre, 0), size)
    return centre - size / 2, centre + size / 2, (255 * (0.3 + 0.7 * np.sqrt(albedo.clip(0, 1)))).astype(np.uint8)
