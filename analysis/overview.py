"""A simulated dataset at a glance: the first section of a run's report."""

import numpy as np

from beamtwin.analysis.lidar_panels import lidar_plot
from beamtwin.analysis.panels import RANGE_DB, draw_frame, draw_powers, draw_top_view, link_of
from beamtwin.analysis.radar_panels import radar_plot
from beamtwin.analysis.report import COLOURS, Plot, Section, add_legend, new_figure
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.passes import pass_slices

SAMPLES = 4


def overview(data: Dataset) -> Section:
    assert data.scenario is not None
    stations = [data.scenario.station(number) for number in data.station_numbers]
    cameras = [station.number for station in stations if station.camera.enabled]
    radios = [station.number for station in stations if station.has_radio]
    plots = [_frames(data, _sample_frames(data, cameras))] if cameras else []
    if radios:
        frame = _sample_frames(data, radios[:1])[1]
        plots += [_paths(data, frame), _pass(data, frame)]
        if len(radios) > 1:
            plots.append(_stations(data, frame, radios))
    if lidars := [station.number for station in stations if station.lidar.enabled]:
        plots.append(lidar_plot(data, _sample_frames(data, lidars[:1])[1]))
    if radars := [station.number for station in stations if station.radar.enabled]:
        plots.append(radar_plot(data, _sample_frames(data, radars[:1])[1]))
    paragraphs = [data.scenario.description, *_facts(data), *data.source.about.notes]
    return Section(f"The simulation: {data.name}", paragraphs, plots)


def _scenario_has_many_links(data: Dataset) -> bool:
    return data.scenario is not None and data.scenario.num_stations * data.scenario.num_users > 1


def _facts(data: Dataset) -> list[str]:
    size = f"{len(data):,} frames in {len(np.unique(data.pass_id))} passes, with seed {data.source.about.seed}."
    if not _scenario_has_many_links(data):
        return [f"{size} The base station {_station_facts(data)}"]
    users, moments = len(np.unique(data.user_id)), len(np.unique(data.moment))
    links = f"A frame is one link at one of {moments:,} moments. Stations: {len(data.station_numbers)}. Users: {users}."
    return [f"{size} {links}", *(f"Station {n} {_station_facts(data.at_station(n))}" for n in data.station_numbers)]


def _station_facts(data: Dataset) -> str:
    station = data.station
    if not station.has_radio:
        return f"is a camera alone. It sees the user in {np.isfinite(data.box[:, 0]).mean():.0%} of frames."
    beams = f"beam pairs, with {station.user_array.in_words()} on the user," if station.user_array else "beams"
    return (
        f"has {station.array.in_words()} and {data.num_beams} {beams} at {station.radio.carrier_ghz:g} GHz, "
        f"with {station.ofdm.num_subcarriers} subcarriers over {station.ofdm.bandwidth_mhz:g} MHz"
        f"{'' if station.camera.enabled else ', and no camera'}. "
        f"{data.line_of_sight.mean():.0%} of frames have line of sight, and {data.outage.sum():,} are outages."
    )


def _sample_frames(data: Dataset, stations: list[int]) -> list[int]:
    """Of the first user and of these stations in turn: different passes and stages of the drive, where it shows."""
    frames = []
    for sample, stage in enumerate(np.linspace(0.25, 0.7, SAMPLES)):
        link = (data.station_id == stations[sample % len(stations)]) & (data.user_id == data.user_id.min())
        shown = np.flatnonzero(link & data.has_mask if np.any(link & data.has_mask) else link)
        drives = pass_slices(data.pass_id[shown])
        drive = shown[drives[sample * len(drives) // SAMPLES]]
        frames.append(int(drive[int(stage * len(drive))]))
    return frames


def _link_name(data: Dataset, frame: int) -> str:
    return (
        f", station {data.station_id[frame]} and user {data.user_id[frame]}" if _scenario_has_many_links(data) else ""
    )


def _frames(data: Dataset, frames: list[int]) -> Plot:
    figure, grid = new_figure("Sample frames", data.origin, 2, 2, size=(10, 6))
    for axes, frame in zip(grid.flat, frames, strict=True):
        draw_frame(axes, data, frame)
    caption = "The transmitter's box (green) and mask outline (white), and the directions on which its best beam peaks."
    if data.scenario is not None and data.scenario.num_users > 1:
        caption += " Other users are blue."
    if data.scenario is not None and data.scenario.fixed_users:
        caption += " A fixed user is a diamond."
    return Plot("frames", figure, caption)


def _paths(data: Dataset, frame: int) -> Plot:
    title = f"Traced paths and beam powers of frame {frame}{_link_name(data, frame)}"
    figure, (top, powers) = new_figure(title, data.origin, 1, 2, size=(10, 4.2), width_ratios=(2, 1))
    figure.colorbar(draw_top_view(top, data, frame), ax=top, label="Relative path gain (dB)", shrink=0.8)
    draw_powers(powers, data, frame)
    caption = f"Paths within {RANGE_DB} dB of the strongest, from the mast (triangle) to the transmitter (green)."
    return Plot("paths", figure, caption)


def _pass(data: Dataset, frame: int) -> Plot:
    drive = link_of(data, frame)
    title = f"Beam power over pass {drive.pass_id[0]}{_link_name(data, frame)}"
    figure, axes = new_figure(title, data.origin, size=(10, 3.8))
    power_db = 10 * np.log10(np.fmax(drive.power, 1e-30))
    scale = {"vmin": power_db.max() - RANGE_DB, "vmax": power_db.max(), "rasterized": True}
    figure.colorbar(axes.pcolormesh(drive.time, range(drive.num_beams), power_db.T, **scale), label="Power (dB)")
    axes.plot(drive.time, np.where(drive.beam < 0, np.nan, drive.beam), ".", color=COLOURS[1], markersize=4)
    axes.set(xlabel="Time (s)", ylabel="Beam")
    return Plot("pass", figure, "The channel's gain through each beam as the traffic drives past. Dots mark the label.")


def _stations(data: Dataset, frame: int, radios: list[int]) -> Plot:
    pass_id, user_id = data.pass_id[frame], data.user_id[frame]
    drive = data.subset((data.pass_id == pass_id) & (data.user_id == user_id))
    figure, axes = new_figure(
        f"Each station's SNR over pass {pass_id}, for user {user_id}", data.origin, size=(10, 3.8)
    )
    links = sorted(map(drive.at_station, radios), key=lambda link: link.outage.mean())[: len(COLOURS)]
    for link in sorted(links, key=lambda link: link.station.number):
        threshold_db = link.station.receiver.outage_snr_db
        snr_db = np.fmax(link.snr_db, threshold_db - 20)
        (line,) = axes.plot(link.time, snr_db, label=f"Station {link.station.number}")
        axes.plot(link.time[link.outage], snr_db[link.outage], "x", color=line.get_color(), markersize=4)
    axes.set(xlabel="Time (s)", ylabel="SNR of the best beam (dB)")
    add_legend(figure, axes, loc="outside right center")
    caption = "Crosses are outages. A curve is held at 20 dB below its station's threshold."
    if len(links) < len(radios):
        caption += f" These are the {len(links)} stations with the fewest outages."
    return Plot("stations", figure, caption)
