"""Passes cut from a user's trajectories: one for each time that a transmitting vehicle comes into view.

The readers of files load only when there is a file.
"""

from __future__ import annotations

import logging
import zlib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.files import file_version
from beamtwin.common.seeds import stream
from beamtwin.scenes.bodies import make_body
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.settings.traffic import TrafficSettings
from beamtwin.scenes.streets import lines, terrain
from beamtwin.scenes.streets.layout import make_plan
from beamtwin.scenes.streets.plan import SitePlan
from beamtwin.scenes.streets.site import site_of
from beamtwin.scenes.traffic import recorded_area
from beamtwin.scenes.traffic.draws import kept_frames
from beamtwin.scenes.traffic.posed_bodies import PosedBodies
from beamtwin.scenes.traffic.staging import Staging
from beamtwin.scenes.traffic.users import antenna_on
from beamtwin.scenes.world import Body, Pass, to_world

if TYPE_CHECKING:
    from beamtwin.scenes.traffic.trajectories import Track

MARGIN_M = 40.0
"""Bodies that come this near to `traffic.max_range_m` take part."""
MAX_TRACK_FRAMES = 5_000_000
LONGEST_WAIT_S = 180.0
"""A vehicle that stands beside the lanes for so long before and after a pass is parked."""

log = logging.getLogger(__name__)


class ReplayedPass(NamedTuple):
    transmitter: Track
    time_s: np.ndarray
    """Of its frames, on the file's clock."""


@dataclass(frozen=True, eq=False)
class Replay:
    traffic: TrafficSettings
    plan: SitePlan
    tracks: list[Track]
    """Those that come near the base station."""
    first_s: np.ndarray
    """(track,): when each begins."""
    last_s: np.ndarray
    passes: list[ReplayedPass]
    """In order of time."""


def load_replay(scenario: Scenario) -> Replay:
    """The scenario's trajectories, cut into passes. They are read again only when a file changes."""
    from beamtwin.scenes.traffic.trajectories import companion_files

    versions = tuple(map(file_version, [scenario.traffic.file, *companion_files(scenario)]))
    return _cut_into_passes(Staging.of(scenario), make_plan(scenario.site, scenario.base_station), versions)


def replay_pass(replay: Replay, seed: int, index: int) -> tuple[Pass, list[int]]:
    """A pass as yet without users, and the bodies that may carry an antenna: body 0, then the nearest first."""
    traffic = replay.traffic
    if index >= len(replay.passes):
        frames = sum(len(time_s) for _, time_s in replay.passes)
        raise InputError(
            f"{traffic.file} holds {len(replay.passes)} passes, with {frames} frames in view. Ask for no more than "
            "that, raise traffic.frame_rate_hz, or let more vehicles transmit."
        )
    transmitter, time_s = replay.passes[index]
    time_s = kept_frames(time_s, traffic, stream(seed, "traffic", index))
    bodies, driven = [_follow(transmitter, _body(traffic, transmitter, seed, transmits=True), time_s)], [0]
    nearest_m = {}  # of the other bodies that may carry an antenna
    for number in np.flatnonzero((replay.first_s <= time_s[-1]) & (replay.last_s >= time_s[0])):
        track = replay.tracks[number]
        if track is transmitter:
            continue
        posed = _follow(track, _body(traffic, track, seed, transmits=False), time_s)
        range_m = np.hypot(posed.position_m[..., 0], posed.position_m[..., 1])[posed.present].min(initial=np.inf)
        if range_m < traffic.max_range_m + MARGIN_M:
            if _is_in_traffic(track, replay.plan, time_s):
                driven.append(len(bodies))
            if _may_transmit(track, traffic):
                nearest_m[len(bodies)] = range_m
            bodies.append(posed)
    drive = PosedBodies.together(bodies).to_pass(time_s, replay.plan.origin, tuple(driven))
    return drive, [0, *sorted(nearest_m, key=nearest_m.__getitem__)]


@lru_cache(maxsize=2)
def _read(traffic: TrafficSettings, plan: SitePlan, site_kind: str, versions: object) -> list[Track]:
    from beamtwin.scenes.traffic.trajectories import read_tracks

    return read_tracks(traffic, plan, site_kind)


@lru_cache(maxsize=2)
def _cut_into_passes(staging: Staging, plan: SitePlan, versions: object) -> Replay:
    from beamtwin.scenes.traffic.trajectories.heights import on_terrain

    traffic = staging.traffic
    everywhere = _read(traffic, plan, staging.site.kind, versions)
    tracks = [track for track in everywhere if _nearest_m(track) < traffic.max_range_m + MARGIN_M]
    if not tracks:
        raise _never_in_view(staging, plan, everywhere)
    _check_ids(traffic, everywhere)
    if staging.site.kind == "mesh":
        mesh = site_of(plan, staging.site).radio
        tracks = [on_terrain(track, mesh, plan.origin, staging.base_station.position_m) for track in tracks]

    chosen = [track for track in tracks if _may_transmit(track, traffic)]
    passes = [ReplayedPass(track, time_s) for track in chosen for time_s in _times_in_view(staging, plan, track)]
    if not passes:
        raise _never_in_view(staging, plan, [track for track in everywhere if _may_transmit(track, traffic)])
    if not traffic.transmitter.ids:
        passes = [one for one in passes if not one.transmitter.kind.is_guess] or passes
    passes.sort(key=lambda one: (one.time_s[0], one.transmitter.name))
    first_s, last_s = np.array([track.time_s[[0, -1]] for track in tracks]).T
    return Replay(traffic, plan, tracks, first_s, last_s, _clear_of_walls(passes, staging, plan))


def _nearest_m(track: Track) -> float:
    """How near a track comes to the base station, over the ground."""
    places = track.position_m[:, :2]
    return shapely.LineString(np.vstack([places[:1], places])).distance(shapely.Point(0, 0))


def _is_named(track: Track, pattern: str) -> bool:
    """pandas and NumPy write the id 1 as 1.0."""
    return track.name in (pattern, f"{pattern}.0") or fnmatchcase(track.name, pattern)


def _check_ids(traffic: TrafficSettings, tracks: list[Track]) -> None:
    for pattern in traffic.transmitter.ids:
        if not any(_is_named(track, pattern) for track in tracks):
            raise InputError(
                f"traffic.transmitter.ids names {pattern!r}, but {traffic.file} has no such vehicle near the base "
                f"station. {suggest(pattern, sorted({track.name for track in tracks})[:20])}"
            )


def _may_transmit(track: Track, traffic: TrafficSettings) -> bool:
    patterns = traffic.transmitter.ids
    return any(_is_named(track, pattern) for pattern in patterns) if patterns else track.kind.transmits


def _times_in_view(staging: Staging, plan: SitePlan, track: Track) -> list[np.ndarray]:
    """Judged with one body of the track's kind, so that the passes are the same for every seed."""
    traffic = staging.traffic
    count = int(np.ptp(track.time_s) * traffic.frame_rate_hz + 1e-4) + 1
    if count > MAX_TRACK_FRAMES:
        raise InputError(
            f"{traffic.file}: {track.name} spans {np.ptp(track.time_s):.4g} s. Give times in seconds, and under "
            f"{MAX_TRACK_FRAMES:,} frames for each vehicle."
        )
    time_s = track.time_s[0] + np.arange(count) / traffic.frame_rate_hz
    posed = _follow(track, _body(traffic, track, 0, transmits=True), time_s)
    antenna = to_world(np.array(antenna_on(posed.bodies[0], traffic)), posed.position_m[:, 0], posed.yaw_rad[:, 0])
    stretches = [
        time_s[start:end][recorded_area.unhidden_part(staging, plan, antenna[start:end])]
        for start, end in lines.runs(recorded_area.contains(staging, antenna))
    ]
    return [times[times - times[0] <= traffic.max_pass_s] for times in stretches if len(times)]


def _never_in_view(staging: Staging, plan: SitePlan, transmitters: list[Track]) -> InputError:
    """The error, with where the tracks lie."""
    traffic = staging.traffic
    if not transmitters:
        return InputError(
            f"{traffic.file} has only pedestrians, trams or trains, which do not transmit unasked. Name the "
            "transmitters in traffic.transmitter.ids; ['*'] names all."
        )
    places = np.concatenate([track.position_m for track in transmitters]) + plan.origin
    (west, south, low), (east, north, high) = places.min(axis=0), places.max(axis=0)
    nearest = min(transmitters, key=_nearest_m)
    never_entered = recorded_area.never_entered(staging, f"transmitter of {traffic.file}")
    return InputError(
        f"{never_entered} In the world's metres, its tracks lie from "
        f"{west:.0f} to {east:.0f} east, {south:.0f} to {north:.0f} north and {low:.0f} to {high:.0f} up, and the "
        f"nearest, {nearest.name}, comes within {_nearest_m(nearest):.0f} m of the base station. If that is not where "
        "they belong, set traffic.file_offset_m, traffic.file_crs or traffic.file_z."
    )


def _clear_of_walls(passes: list[ReplayedPass], staging: Staging, plan: SitePlan) -> list[ReplayedPass]:
    """Without the passes in which the transmitter drives through a wall. If all do, the file is misplaced."""
    buildings = shapely.STRtree([other.footprint for other in plan.buildings if other.base_m < terrain.HEADROOM_M])

    def first_wall(track: Track, time_s: np.ndarray) -> np.ndarray | None:
        way = track.position_at(time_s)
        if staging.site.kind == "mesh":
            return terrain.first_wall(site_of(plan, staging.site).radio, way + plan.origin)
        inside = buildings.query(shapely.points(way[:, :2]), "within")[0]
        return way[inside.min()] + plan.origin if len(inside) else None

    walls = [first_wall(track, time_s) for track, time_s in passes]
    clear = [one for one, wall in zip(passes, walls, strict=True) if wall is None]
    for (track, _), wall in zip(passes, walls, strict=True):
        if wall is not None:
            fault = f"{staging.traffic.file}: {track.name} drives through a wall at ({wall[0]:.1f}, {wall[1]:.1f})."
            advice = "If the tracks do not lie on the site's roads, set traffic.file_offset_m or traffic.file_crs."
            if not clear:
                raise InputError(f"{fault} No pass stays in the open. {advice}")
            log.warning(
                "%s For that, %d of %d passes are left out. %s", fault, len(passes) - len(clear), len(passes), advice
            )
            break
    return clear


def _body(traffic: TrafficSettings, track: Track, seed: int, transmits: bool) -> Body:
    """Each side is the track's own, or else its type's, or else the transmitter's setting, or else drawn."""
    rng = stream(seed, "bodies", zlib.crc32(track.name.encode()))
    set_m = traffic.transmitter.size_m if transmits and traffic.transmitter.size_m else (None, None, None)
    length, width, height = (
        own_m or type_m or chosen_m
        for own_m, type_m, chosen_m in zip(track.size_m, track.kind.size_m, set_m, strict=True)
    )
    kind = str(track.kind.body)
    if kind == "car":
        choices = traffic.transmitter.kinds if transmits else ("saloon", "suv")
        kind = choices[rng.integers(len(choices))]
    return make_body(kind, rng, (length, width, height))


def _follow(track: Track, body: Body, time_s: np.ndarray) -> PosedBodies:
    to_middle_m = np.array([-body.size_m[0] / 2 if track.at_front else 0, 0, 0])

    def pose(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        yaw_rad = np.interp(times, track.time_s, track.yaw_rad)
        return to_world(to_middle_m, track.position_at(times), yaw_rad), yaw_rad

    first_s, last_s = track.time_s[[0, -1]]
    before_s, after_s = np.clip(time_s - 0.01, first_s, last_s), np.clip(time_s + 0.01, first_s, last_s)
    velocity_mps = (pose(after_s)[0] - pose(before_s)[0]) / np.maximum(after_s - before_s, 1e-6)[:, None]
    present = (time_s > first_s - 1e-3) & (time_s < last_s + 1e-3)
    position_m, yaw_rad = pose(time_s)
    return PosedBodies((body,), position_m[:, None], yaw_rad[:, None], velocity_mps[:, None], present[:, None])


def _is_in_traffic(track: Track, plan: SitePlan, time_s: np.ndarray) -> bool:
    """Whether a body moves at about the time of a pass, or else waits in one of the site's lanes."""
    places = track.position_at(np.linspace(time_s[0] - LONGEST_WAIT_S, time_s[-1] + LONGEST_WAIT_S, 50))[:, :2]
    if np.ptp(places, axis=0).max() > 1:
        return True
    place = shapely.Point(places[0])
    return any(shapely.LineString(route.points).distance(place) < route.width_m / 2 for route in plan.routes)
