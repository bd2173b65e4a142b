"""Why a simulation, or a station or user in it, is of no use: outages, no UE in view, no movement, or a single label.

The first seconds of a sound scenario can look like any of these, as when a bus hides the UE. So a cause that could be
chance is named only once several passes show it.
"""

import logging
from dataclasses import dataclass

import numpy as np

from beamtwin.common.groups import first_alike
from beamtwin.scenes.angles import wrapped_deg
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.settings.traffic import WindowSettings
from beamtwin.scenes.station import Station
from beamtwin.scenes.streets import build_site, terrain
from beamtwin.scenes.traffic.replay import load_replay
from beamtwin.scenes.world import mount_axes
from beamtwin.sim.camera.lens import Lens
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_passes, of_fixed_users, on_vehicles

NEARLY_ALL = 0.9
LARGE_SHARE = 0.2
SAMPLE_RUNS = 4
RUN_MOMENTS = 1000
"""A long dataset is judged by a few runs of moments, so that only a few of its shards are read."""
MAX_RUN_ROWS = 100_000
SIGHT_LINES = 50
ENOUGH_PASSES = 4
ENOUGH_FRAMES = 10
STILL_M = 0.5
"""A UE that covers less in a pass stands still."""
FAR_M = 30.0
"""One that covers this much should have left its beam."""
SPARE_DB = 10.0
"""Advised beyond the power that would just end the median outage."""
MAX_USERS_NAMED = 5

log = logging.getLogger(__name__)


def diagnosed(data: Dataset) -> Dataset:
    """The same simulated dataset, after a warning for each thing that makes it useless."""
    for finding in diagnose(data):
        log.warning("%s", finding)
    return data


def diagnose(data: Dataset) -> list[str]:
    """What makes a simulated dataset useless, each with its cause and the keys to change. Empty if nothing does."""
    assert data.scenario is not None
    scenario = data.scenario
    sample = _sample(data, scenario)
    sample = sample.subset(np.isfinite(sample.true_position[:, 0]))  # a user may be absent
    if not len(sample):
        return []
    pass_ended = _has_a_whole_pass(sample, scenario)
    stations = [
        _Links(sample.subset(sample.station_id == number), scenario, scenario.station(number), pass_ended)
        for number in np.unique(sample.station_id).tolist()
    ]
    still = _nothing_moves(stations[0].of_vehicles())
    findings, working = [], []
    for links in stations:
        if not links.has_had_its_chance():
            continue
        radio = labels = None
        if links.station.has_radio:
            radio = _outages(links) or _array_faces_away(links)
        if links.station.has_radio and not radio:
            working.append(links)
            labels = None if still else _one_label(links.of_vehicles())
        camera = _outside_window(links) or _never_seen(links.of_bodies())
        name = f"Station {links.station.number}: " if scenario.stations else ""
        findings += [name + finding for finding in (radio, camera, labels) if finding]
    if working and scenario.num_users > 1:
        findings += _unserved_users(sample, stations)
    return [*findings, still] if still else findings


@dataclass(frozen=True)
class _Links:
    """Some frames of one station."""

    data: Dataset
    scenario: Scenario
    station: Station
    pass_ended: bool
    """Whether the frames show where the UEs go, and not only where a pass starts."""

    def where(self, chosen: np.ndarray) -> "_Links":
        return _Links(self.data.subset(chosen), self.scenario, self.station, self.pass_ended)

    def of_vehicles(self) -> "_Links":
        """Without the fixed users, and the drones, which may hover."""
        return self.where(on_vehicles(self.data))

    def of_bodies(self) -> "_Links":
        """Without the fixed users, which no camera can see."""
        return self.where(~of_fixed_users(self.data))

    def key(self, name: str) -> str:
        """One of this station's settings, as `--set` takes it."""
        if self.station.number:
            return f"stations.{self.station.number}.{name}"
        return f"base_station.{name}" if name == "position_m" else name

    @property
    def range_m(self) -> np.ndarray:
        return np.linalg.norm(self.data.true_position, axis=1)

    @property
    def antenna_m(self) -> np.ndarray:
        """(frame, 3), in world axes."""
        return self.data.true_position + self.station.position_m

    @property
    def has_enough_passes(self) -> bool:
        return len(np.unique(self.data.pass_id)) >= ENOUGH_PASSES

    def has_had_its_chance(self) -> bool:
        """A run may stop before any vehicle has come near a further station."""
        traffic = self.scenario.traffic
        is_staged_for = self.station.number == 0
        return is_staged_for or self.pass_ended or not traffic.users or self.range_m.min() <= traffic.max_range_m

    def nearly_always(self, happens: np.ndarray) -> bool:
        """One of many stations need only serve its own part of the street, so the nearest UEs must show it too."""
        if not len(happens) or happens.mean() < NEARLY_ALL:
            return False
        if self.scenario.num_stations * self.scenario.num_users == 1:
            return True
        nearest = self.range_m <= np.quantile(self.range_m, 0.25)
        return bool(happens[nearest].mean() >= NEARLY_ALL)


def _sample(data: Dataset, scenario: Scenario) -> Dataset:
    """Always a view, so that `data` does not keep the columns that are read here."""
    rows = min(RUN_MOMENTS * scenario.num_stations * scenario.num_users, MAX_RUN_ROWS)
    if len(data) <= SAMPLE_RUNS * rows:
        return data.subset(slice(None))
    starts = np.linspace(0, len(data) - rows, SAMPLE_RUNS).astype(int)
    return data.subset(np.add.outer(starts, np.arange(rows)).ravel())


def _has_a_whole_pass(data: Dataset, scenario: Scenario) -> bool:
    if np.ptp(data.pass_id) > 0:
        return True
    if scenario.traffic.file is None:
        return False
    # A trajectory file may hold no second pass.
    _, time_s = load_replay(scenario).passes[data.pass_id[0]]
    return bool(np.ptp(data.time) >= NEARLY_ALL * np.ptp(time_s))


# The radio.


def _outages(links: _Links) -> str | None:
    data, station, key = links.data, links.station, links.key
    if not links.nearly_always(data.outage):
        return None
    symptom = f"{data.outage.mean():.0%} of the frames are outages, which have no label."
    if away := _array_faces_away(links):
        symptom += f" {away}"
    elif data.line_of_sight.mean() < 0.5:
        blocker = _blocker(links, np.array(station.position_m))
        if blocker is None:
            return None
        symptom += f" The direct path is blocked. {blocker}"

    reached = np.isfinite(data.snr_db)
    if reached.mean() < 0.5:
        return f"{symptom} Most frames have no path at all, at radio.max_depth = {station.radio.max_depth}."
    receiver, snr_db = station.receiver, np.median(data.snr_db[reached])
    short_db = receiver.outage_snr_db - snr_db
    return (
        f"{symptom} The link budget is {short_db:.0f} dB too low: the median SNR is {snr_db:.0f} dB, and "
        f"{key('receiver.outage_snr_db')} is {receiver.outage_snr_db:g}. Raise {key('receiver.transmit_power_dbm')} "
        f"from {receiver.transmit_power_dbm:g} to {receiver.transmit_power_dbm + short_db + SPARE_DB:.0f}, or gain as "
        f"much with more {key('array.num_elements')} or less ofdm.bandwidth_mhz."
    )


def _array_faces_away(links: _Links) -> str | None:
    station, offset_m = links.station, links.data.true_position
    _, _, boresight = station.array_axes
    behind = offset_m @ boresight < 0
    # A pass may start behind the mast and come round to its front.
    may_come_round = links.scenario.traffic.users and not links.pass_ended and np.any(offset_m @ _heading(station) <= 0)
    if may_come_round or not links.nearly_always(behind):
        return None
    yaw_deg, tilt_deg = _aim_deg(offset_m, station)
    return (
        f"The array faces away: the UE is behind it in {behind.mean():.0%} of the frames. Set "
        f"{links.key('array.yaw_deg')} = {yaw_deg} and {links.key('array.tilt_deg')} = {tilt_deg} to face the traffic."
    )


def _unserved_users(data: Dataset, stations: list[_Links]) -> list[str]:
    """The users that no station serves. Each is explained at the station that is nearest to it."""
    scenario, findings = stations[0].scenario, []
    radios = [links for links in stations if links.station.has_radio]
    for user in range(scenario.num_users):
        is_own = data.user_id == user
        if not is_own.any():
            if stations[0].has_enough_passes:
                findings.append(f"User {user} is never in the scene. Lower traffic.users, or add vehicles.")
            continue
        served = len(np.unique(data.moment[is_own & ~data.outage])) / len(np.unique(data.moment[is_own]))
        is_fixed = user in scenario.fixed_users
        if served > 1 - NEARLY_ALL or not (is_fixed or stations[0].has_enough_passes):
            continue
        own = [links.where(links.data.user_id == user) for links in radios if user in links.data.user_id]
        if len(own) < sum(station.has_radio for station in scenario.all_stations()):
            continue  # the sample lacks one of its links
        nearest = min(own, key=lambda links: np.median(links.range_m))
        if cause := _outages(nearest):
            move = " Or move its position_m under [[users]]." if is_fixed else ""
            if user in scenario.drones:
                move = " Or change its route_m under [[users]]."
            findings.append(f"No station serves user {user}. At station {nearest.station.number}, {cause}{move}")
    if len(findings) > MAX_USERS_NAMED:
        findings[MAX_USERS_NAMED:] = [f"{len(findings) - MAX_USERS_NAMED} more users are not served either."]
    return findings


# The camera.


def _outside_window(links: _Links) -> str | None:
    """Passes are recorded in `traffic.window`, which does not follow the base station's camera."""
    camera, traffic = links.station.camera, links.scenario.traffic
    if links.station.number or not (camera.enabled and traffic.users and traffic.recorded_window and links.pass_ended):
        return None
    in_image, own = _in_image(links.where(links.data.user_id == 0)), WindowSettings.of_camera(camera)
    if in_image.mean() > 1 - LARGE_SHARE or not in_image.any() or own == traffic.window:
        return None
    keys = ", ".join(f"{key} = {value}" for key, value in own.model_dump(mode="json", exclude_defaults=True).items())
    return (
        f"The UE is outside the camera's image in {1 - in_image.mean():.0%} of the frames: passes are recorded in "
        f"traffic.window, which stays put when the camera changes. To record what this camera sees, set "
        f"traffic.window = {{ {keys} }}. That gives other drives."
    )


def _never_seen(links: _Links) -> str | None:
    station, key = links.station, links.key
    unseen = np.isnan(links.data.box[:, 0])
    if not station.camera.enabled or not links.nearly_always(unseen):
        return None
    symptom = f"The camera does not see the UE in {unseen.mean():.0%} of the frames, which have no box."
    lens = Lens(station)
    if _in_image(links).mean() >= 0.5:
        blocker = _blocker(links, lens.position_m)
        return blocker and f"{symptom} {blocker}"

    _, _, optical_axis = lens.axes
    turned_away = _heading(station) @ optical_axis < 0.5
    if not (turned_away or links.pass_ended):
        return None
    yaw_deg, tilt_deg = _aim_deg(links.antenna_m - lens.position_m, station)
    return (
        f"{symptom} The camera faces away from it. Set {key('camera.yaw_deg')} = {yaw_deg} and "
        f"{key('camera.tilt_deg')} = {tilt_deg}, or widen {key('camera.fov_deg')}."
    )


def _in_image(links: _Links) -> np.ndarray:
    image = Lens(links.station).project(links.antenna_m)
    return np.all((image >= 0) & (image <= 1), axis=1)


def _blocker(links: _Links, eye_m: np.ndarray) -> str | None:
    """What stands between a point on the mast and the UE; None if that may be passing traffic."""
    antenna_m, mast = links.antenna_m[:: len(links.data) // SIGHT_LINES + 1], links.key("position_m")
    mesh = build_site(links.scenario).radio
    line, share = terrain.crossings(mesh, np.broadcast_to(eye_m, antenna_m.shape), antenna_m)
    if len(links.data) >= ENOUGH_FRAMES and len(np.unique(line)) >= 0.5 * len(antenna_m):
        first = share.argmin()
        east, north, up = eye_m + share[first] * (antenna_m[line[first]] - eye_m)
        return (
            f"A building or the ground stands between the base station and the UE, as at ({east:.1f}, {north:.1f}, "
            f"{up:.1f}). Move or raise {mast}, or bring the traffic into the open."
        )
    if not links.has_enough_passes:
        return None
    if np.isin(links.data.user_id, list(links.scenario.drones)).all():
        return f"The drone is smaller than a pixel, or trees hide it. Bring its route_m nearer, or move {mast}."
    return (
        f"Vehicles or trees hide the UE. Raise {mast}, lower traffic.vehicles, or choose nearer "
        "traffic.transmitter.lanes."
    )


# The labels.


def _nothing_moves(links: _Links) -> str | None:
    data, traffic = links.data, links.scenario.traffic
    if len(data) < ENOUGH_FRAMES or _travel_m(data) >= STILL_M:
        return None
    if traffic.file is None:
        if not links.has_enough_passes:
            return None
        return (
            f"Nothing moves: a pass lasts up to {np.ptp(data.time):.2g} s, in which the UE covers under {STILL_M:g} m. "
            "Raise traffic.max_pass_s, traffic.frame_rate_hz or traffic.speed_kmh."
        )
    # The run may have stopped before the UE drove off, and a UE that stands among moving traffic is a fair study.
    drive, _ = data.drive(0)
    steps_m = np.linalg.norm(np.diff(drive.position_m, axis=0), axis=-1) * (drive.present[1:] & drive.present[:-1])
    if not links.pass_ended or steps_m.sum(axis=0).max() >= STILL_M:
        return None
    return (
        f"Nothing moves: in {traffic.file}, the UE covers under {STILL_M:g} m in a pass. Check the units of the file's "
        "times and positions, or name a vehicle that drives in traffic.transmitter.ids."
    )


def _one_label(links: _Links) -> str | None:
    data, station, key = links.data, links.station, links.key
    labels = data.beam[data.beam >= 0]
    if len(labels) < ENOUGH_FRAMES or np.ptp(labels) > 0:
        return None
    symptom = f"Every labelled frame has beam {labels[0]}, so there is nothing to predict."
    codebook = data.codebook
    if codebook.num_beams == 1:
        return f"{symptom} The codebook has one beam. Raise {key('codebook.num_beams')}, or give a codebook with more."
    if station.array.size == 1 and station.codebook.patterns is None:
        return f"{symptom} One antenna forms no beams. Raise {key('array.num_elements')}."

    if not links.pass_ended and (station.number or _travel_m(data) < FAR_M):
        return None
    right, _, _ = station.array_axes
    angle_deg, peak_deg = np.degrees(np.arcsin(data.true_position @ right / links.range_m)), codebook.peak_deg
    where = f"The UE stays {angle_deg.min():.0f} to {angle_deg.max():.0f} degrees right of the array's boresight"
    if angle_deg.min() > peak_deg.max() or angle_deg.max() < peak_deg.min():
        yaw_deg, _ = _aim_deg(data.true_position, station)
        return (
            f"{symptom} {where}, but the beams point from {peak_deg.min():.0f} to {peak_deg.max():.0f}. Set "
            f"{key('array.yaw_deg')} = {yaw_deg}, or widen {key('codebook.sector_deg')}."
        )
    return (
        f"{symptom} {where}. Move {key('position_m')} to the side of the road, widen traffic.sector_deg, or raise "
        f"{key('codebook.num_beams')}."
    )


def _travel_m(data: Dataset) -> float:
    """The furthest that a UE gets, within a pass, from where it was first."""
    start_m = data.true_position[first_alike(link_passes(data))]
    return float(np.linalg.norm(data.true_position - start_m, axis=1).max())


def _heading(station: Station) -> np.ndarray:
    _, _, forward = mount_axes(station.yaw_deg, 0)
    return forward


def _aim_deg(offsets_m: np.ndarray, station: Station) -> tuple[int, int]:
    """The yaw from the mast's heading, and the tilt, that face the middle of these offsets (frame, 3) from the mast."""
    east, north, up = np.mean(offsets_m / np.linalg.norm(offsets_m, axis=1, keepdims=True), axis=0)
    yaw_deg = wrapped_deg(np.degrees(np.arctan2(north, east)) - station.yaw_deg)
    return round(yaw_deg), round(np.degrees(np.arctan2(-up, np.hypot(east, north))))
