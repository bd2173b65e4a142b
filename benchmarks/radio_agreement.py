"""Specular paths and labels: the native tracer against Sionna RT, frame by frame."""

from dataclasses import dataclass

import numpy as np
from harness import markdown
from radio_pairing import differences, strong
from radio_work import Work

from beamtwin.scenes.world import Pass
from beamtwin.sim.link import Link
from beamtwin.sim.paths import Paths, polylines
from beamtwin.sim.radio import Tracer
from beamtwin.sim.sionna import SionnaTracer
from beamtwin.sim.sionna.runtime import load_sionna
from beamtwin.sim.sionna.scene import SionnaScene

SHORT_SEGMENT_M = 0.5

# Each scene's share of the frames. The cities cost Sionna most.
SCENES = {
    "Sionna's street canyon": (Work("simple_street_canyon"), 0.2),
    "Munich": (Work("munich"), 0.1),
    "Munich, from a roof": (Work("munich", 0), 0.05),
    "Etoile": (Work("etoile"), 0.05),
} | {f"`{name}`": (Work(name), 0.15) for name in ("street", "canyon", "junction", "blockage")}


@dataclass
class Comparison:
    """Both tracers' paths for the same frames."""

    work: Work
    passes: list[Pass]
    ours: Paths
    theirs: Paths


def compare(work: Work, frames: int, rays: int, seed: int = 0) -> Comparison:
    scenario, mesh, passes = (
        work.scenario.override({"radio.sionna_rays": rays}),
        work.mesh(),
        work.passes(frames, 5, seed),
    )
    tracers = (engine(mesh, scenario.base_station.position_m, scenario.radio) for engine in (Tracer, SionnaTracer))
    ours, theirs = (Paths.concatenate([tracer.trace(a_pass) for a_pass in passes]) for tracer in tracers)
    return Comparison(work, passes, ours, theirs)


def confirmed(comparison: Comparison, rows: np.ndarray) -> np.ndarray:
    """bool (row,): whether a ray that Mitsuba aims along each segment of our path meets the scene at our point."""
    ours, scenario = comparison.ours, comparison.work.scenario
    station_m = np.array(scenario.base_station.position_m)
    scene = SionnaScene(comparison.work.mesh(), station_m, scenario.radio)
    import mitsuba as mi

    frames = [(a_pass, frame) for a_pass in comparison.passes for frame in range(len(a_pass))]
    verdicts = []
    for row, number, bounces in zip(rows, ours.frame[rows], ours.bounces[rows], strict=True):
        a_pass, frame = frames[number]
        scene.place_bodies(a_pass, frame)
        corners = np.vstack([station_m, ours.points_m[row, :bounces], a_pass.antenna_m[frame]]) - scene.origin
        lengths = np.linalg.norm(np.diff(corners, axis=0), axis=1)
        heading = np.diff(corners, axis=0) / lengths[:, None]
        lead_m = np.minimum(0.005, lengths / 2)
        starts = corners[:-1] + lead_m[:, None] * heading
        hits = scene.rt_scene.mi_scene.ray_intersect(mi.Ray3f(mi.Point3f(starts.T), mi.Vector3f(heading.T)))
        overshoot, normals = hits.t.numpy() + lead_m - lengths, hits.n.numpy().T[:-1]
        mirrored = heading[:-1] - 2 * np.sum(heading[:-1] * normals, axis=1, keepdims=True) * normals
        lands = np.all(np.abs(overshoot[:-1]) < 0.01) and overshoot[-1] > 0
        verdicts.append(lands and np.allclose(mirrored, heading[1:], atol=1e-3))
    return np.array(verdicts, bool)


def tally(comparison: Comparison) -> dict[str, float]:
    """Counts, and under `worst_…` the largest differences, over the paths within 40 dB of the strongest."""
    ours, theirs = comparison.ours, comparison.theirs
    link = Link(comparison.work.scenario)
    found = differences(ours, theirs)
    measured = [link.measure(paths, np.random.default_rng(0)) for paths in (ours, theirs, found.shared)]
    labels = [columns["beam"] for columns in measured]
    power, differ = measured[0]["true_power"], np.flatnonzero(labels[0] != labels[1])
    only_ours, ratio, gain_db, late_s = found.only_ours, found.ratio, found.gain_db, found.late_s
    turn = np.exp(-2j * np.pi * link.station.radio.carrier_hz * late_s)
    users_m = np.concatenate([a_pass.antenna_m for a_pass in comparison.passes])[ours.frame]
    station_m = np.array(link.station.position_m)
    lengths = np.linalg.norm(np.diff(polylines(ours.points_m, ours.interactions, station_m, users_m), axis=1), axis=-1)
    short = ((lengths > 0) & (lengths < SHORT_SEGMENT_M)).any(axis=1)[found.paired]
    return {
        "frames": len(ours),
        "paths": int(strong(theirs).sum()),
        "missed": found.missed,
        "extra": len(only_ours),
        "confirmed": int(confirmed(comparison, only_ours).sum()),
        "worst_gain_db": gain_db.max(initial=0),
        "apart": int(np.sum(gain_db > 0.1)),
        "apart_short": int(np.sum(short[gain_db > 0.1])),
        "worst_delay_ns": np.abs(late_s).max(initial=0) * 1e9,
        "worst_phase_deg": np.abs(np.angle(ratio, deg=True)).max(initial=0),
        "worst_carrier_deg": np.abs(np.angle(ratio * turn, deg=True)).max(initial=0),
        "worst_tie_db": 10 * np.log10(power[differ].max(axis=1) / power[differ, labels[1][differ]]).max(initial=0),
        "equal": int(np.sum(labels[0] == labels[1])),
        "equal_shared": int(np.sum(labels[2] == labels[1])),
    }


def agreement_table(frames: int, rays: int, seed: int, small_offset: bool) -> str:
    if small_offset:
        load_sionna().utils.ray_tracing.EPSILON_FLOAT /= 10
    tallies = {
        name: tally(compare(work, max(round(frames * share), 1), rays, seed)) for name, (work, share) in SCENES.items()
    }
    tallies["All"] = {
        key: (max if key.startswith("worst") else sum)(counts[key] for counts in tallies.values())
        for key in tallies["Munich"]
    }
    header = [
        "Scene",
        "Frames",
        "Sionna's paths",
        "Missed by us",
        "Ours alone (confirmed)",
        "Gain, dB",
        "Over 0.1 dB (with a short segment)",
        "Delay, ns",
        "Phase, deg (with the delay's)",
        "Equal labels (on shared paths)",
    ]
    rows = [
        [
            name,
            f"{counts['frames']:,}",
            f"{counts['paths']:,}",
            f"{counts['missed']}",
            f"{counts['extra']} ({counts['confirmed']})",
            f"{counts['worst_gain_db']:.3f}",
            f"{counts['apart']} ({counts['apart_short']})",
            f"{counts['worst_delay_ns']:.5f}",
            f"{counts['worst_phase_deg']:.2f} ({counts['worst_carrier_deg']:.1f})",
            f"{counts['equal'] / counts['frames']:.1%} ({counts['equal_shared'] / counts['frames']:.1%})",
        ]
        for name, counts in tallies.items()
    ]
    return (
        f"{markdown(header, rows)}\n\nSionna launches {rays:,} rays a frame. Differences are the largest found. "
        f"Where labels differ, the two beams are at most {tallies['All']['worst_tie_db']:.2f} dB apart."
    )
