"""Many links: 3 stations and 4 users on `street`, beside Sionna RT solving all of them in one call for each moment."""

import time
from dataclasses import replace

import numpy as np
from harness import markdown
from radio_pairing import differences, strong
from radio_speed import FEW_RAYS, RAYS, Clock, Peer, fewest_rays
from radio_work import Work

from beamtwin.scenes import build_site, load
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.world import Pass
from beamtwin.sim.link import Link
from beamtwin.sim.paths import Paths
from beamtwin.sim.radio import Tracer, through_foliage
from beamtwin.sim.sionna.solver_paths import read_paths
from beamtwin.sim.tracing import make_tracer

LINKS = {
    "stations": [{"position_m": [25, -14, 6], "yaw_deg": 125}, {"position_m": [-22, -13, 5], "yaw_deg": 50}],
    "traffic.users": 3,
    "users": [{"position_m": [3, 10, 1.5]}],
}
"""Beside the preset's own station: two more, three users on vehicles and one that stands."""


class AllLinks:
    """Sionna with every station as a transmitter, and every user as a receiver."""

    def __init__(self, scenario: Scenario, clock: Clock = time.perf_counter, polarization: str = "V") -> None:
        self.scenario = scenario
        self.stations_m = np.array([station.position_m for station in scenario.all_stations()], float)
        work = Work(scenario, diffraction=scenario.radio.diffraction)
        self.peer = Peer(work, self.stations_m[0], clock, polarization)
        scene = self.peer.scene
        for number, station_m in enumerate(self.stations_m[1:], 1):
            scene.rt_scene.add(scene.rt.Transmitter(f"station-{number}", (station_m - scene.origin).tolist()))

    def paths(self, moments: list[Pass], rays: int) -> Paths:
        """One frame for each link, in order of moment, station and user. Foliage is added, and Doppler is not."""
        parts, crowns = [], build_site(self.scenario).foliage
        for moment in moments:
            users_m = antennas_m(moment)
            found = self.peer.solve((moment, users_m), rays)
            for number, station_m in enumerate(self.stations_m):
                paths = read_paths(found, self.peer.scene, station_m, users_m, transmitter=number)
                parts.append(through_foliage(paths, crowns, station_m, users_m, self.scenario.radio))
        return Paths.concatenate(parts)

    def seconds_per_link(self, moments: list[Pass], rays: int) -> float:
        return self.peer.seconds_each([(moment, antennas_m(moment)) for moment in moments], rays) / len(self.stations_m)


def antennas_m(moment: Pass) -> np.ndarray:
    """(user, 3), in a pass of one frame."""
    return np.concatenate([moment.to_user(user).antenna_m for user in moment.users])


def with_all_users(scenario: Scenario, frames: int, every: int = 1) -> list[Pass]:
    """Passes of up to that many frames in all, less the frames that lack a user."""
    passes = Work(scenario, diffraction=scenario.radio.diffraction).passes(frames, every)
    return [one.select(np.all([one.has_user(user) for user in one.users], axis=0)) for one in passes]


def sample_moments(scenario: Scenario, count: int) -> list[Pass]:
    """Passes of one frame, spread over the traffic."""
    passes = with_all_users(scenario, 4 * count, every=17)
    return [a_pass.select([frame]) for a_pass in passes for frame in range(len(a_pass))][:count]


def native_paths(scenario: Scenario, moments: list[Pass]) -> Paths:
    """In the order of `AllLinks.paths`."""
    tracers = [make_tracer(station, build_site(scenario)) for station in scenario.all_stations()]
    return Paths.concatenate([paths for one in moments for tracer in tracers for paths in tracer.trace_users(one)])


def labels(scenario: Scenario, paths: Paths, users: int) -> np.ndarray:
    """(station, link): the best beams, for paths in the order of `AllLinks.paths`."""
    station_of = np.arange(len(paths)) // users % scenario.num_stations
    of_stations = [(Link(one), paths.select(station_of == one.number)) for one in scenario.all_stations()]
    return np.array([link.measure(own, np.random.default_rng(0))["beam"] for link, own in of_stations])


def agreement_table(frames: int, rays: int) -> str:
    """Specular paths, counted as in `radio_agreement`."""
    scenario = load("street", LINKS | {"radio.diffraction": False})
    moments = sample_moments(scenario, frames)
    ours, theirs = native_paths(scenario, moments), AllLinks(scenario).paths(moments, rays)
    found, users = differences(ours, theirs), len(moments[0].users)
    our_beams, their_beams, shared_beams = (labels(scenario, paths, users) for paths in (ours, theirs, found.shared))
    columns = {
        "Links": f"{len(ours):,}",
        "Sionna's paths": f"{strong(theirs).sum():,}",
        "Missed by us": f"{found.missed}",
        "Ours alone": f"{len(found.only_ours)}",
        "Gain, dB": f"{found.gain_db.max():.3f}",
        "Over 0.1 dB": f"{np.sum(found.gain_db > 0.1)}",
        "Delay, ns": f"{np.abs(found.late_s).max() * 1e9:.5f}",
        "Phase, deg": f"{np.abs(np.angle(found.ratio, deg=True)).max():.2f}",
        "Equal labels (on shared paths)": (
            f"{np.mean(our_beams == their_beams):.1%} ({np.mean(shared_beams == their_beams):.1%})"
        ),
    }
    return markdown(list(columns), [list(columns.values())]) + f"\n\nSionna launches {rays:,} rays from each station."


def native_seconds_per_link(scenario: Scenario, frames: int, clock: Clock) -> tuple[float, float]:
    """With a station's users together, and with each of the same links traced alone. Medians of five runs."""
    site, passes = build_site(scenario), with_all_users(scenario, frames)
    tracers = [Tracer(site.radio, one.position_m, one.radio, foliage=site.foliage) for one in scenario.all_stations()]
    links = len(tracers) * sum(len(a_pass) * len(a_pass.users) for a_pass in passes)

    def seconds(jobs: list[Pass]) -> float:
        start = clock()
        for tracer in tracers:
            for a_pass in jobs:
                tracer.trace_users(a_pass)
        return (clock() - start) / links

    alone = [replace(a_pass, users=(user,)) for a_pass in passes for user in a_pass.users]
    runs = [(seconds(passes), seconds(alone)) for _ in range(6)]
    together_s, alone_s = np.median(runs[1:], axis=0)  # the first run loads the kernels
    return together_s, alone_s


def speed_table(frames: int, sample: int, cpu_time: bool) -> str:
    rows, clock = [], time.process_time if cpu_time else time.perf_counter
    for title, diffraction in (("Specular", False), ("With diffraction", True)):
        scenario = load("street", LINKS | {"radio.diffraction": diffraction})
        together_s, alone_s = native_seconds_per_link(scenario, frames, clock)
        moments, sionna = sample_moments(scenario, sample), AllLinks(scenario, clock)
        rays, lost = fewest_rays(native_paths(scenario, moments), {n: sionna.paths(moments, n) for n in RAYS})
        sionna_s = {n: sionna.seconds_per_link(moments, n) for n in {rays, FEW_RAYS}}
        rows.append(
            [
                title,
                f"{1e3 * together_s:.3f}",
                f"{1e3 * alone_s:.3f}",
                f"{1e3 * sionna_s[rays]:.0f} ({rays:,})",
                f"**{sionna_s[rays] / together_s:,.0f}x**",
                f"{sionna_s[FEW_RAYS] / together_s:,.0f}x ({lost:.1%})",
            ]
        )
    header = [
        "3 stations, 4 users",
        "Native, ms a link",
        "Each link alone, ms",
        "Sionna, ms a link (rays)",
        "Speed-up",
        f"Over {FEW_RAYS:,} rays (paths they lose)",
    ]
    kind = "processor" if cpu_time else "wall-clock"
    return markdown(header, rows) + f"\n\nTimes are {kind} times. Sionna is tuned and timed on {sample} moments."


def links_tables(size: float, rays: int, sample: int, cpu_time: bool) -> str:
    """sample: as for one link. A moment holds twelve links, so Sionna gets a third as many moments."""
    agreement = agreement_table(max(round(40 * size), 1), rays)
    return agreement + "\n\n" + speed_table(max(round(400 * size), 4), max(sample // 3, 1), cpu_time)
