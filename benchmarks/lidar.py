"""The LiDAR's and the weather's tables in docs/results.md. Times are processor time on one thread.

python benchmarks/lidar.py [open3d] [objects] [raw] [losses] [memory] [sensors] [--python PYTHON] [--folder SCRATCH]

`open3d` needs an interpreter that has Open3D, and `sensors` the extra `vision`.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import folder_bytes, print_header, print_row, watch_command

import beamtwin
from beamtwin.scenes.scenario import load
from beamtwin.scenes.settings.weather import WeatherSettings
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.scenes.world import to_world
from beamtwin.sim.lidar import Scanner
from beamtwin.sim.sensors import Observation
from beamtwin.sim.sensors.lidar import Lidar
from beamtwin.sim.weather import DB_PER_NEPER, extinction_per_m, weather_loss_db_per_km

ON = {"lidar.enabled": True}
CONDITIONS = {
    "Day": {"look.time": "day"},
    "Night": {"look.time": "night"},
    "Fog, 60 m": {"weather.fog_visibility_m": 60},
}
MODELS = {
    "Camera's box, chosen by GPS": "beamnet",
    "GPS": "beamnet-position",
    "LiDAR's object, chosen by GPS": "beamnet-lidar",
    "Radar's object, chosen by GPS": "beamnet-radar",
    "All four": "beamnet-box+position+lidar+radar",
}


def scene_for_open3d(scanner, site, drive):
    """The same triangles and rays, about the sensor and in world axes."""
    mesh, direction = scanner.site_mesh(site), scanner.grid.direction @ scanner.axes
    scene = {
        "frames": len(drive),
        "rays": np.concatenate([np.zeros_like(direction), direction], axis=-1).astype(np.float32),
        "site_vertices": (mesh.vertices - scanner.position_m).astype(np.float32),
        "site_faces": mesh.faces.astype(np.uint32),
    }
    for step in range(len(drive)):
        vertices, faces = [], []
        for track in np.flatnonzero(drive.present[step]):
            visual = drive.bodies[track].visual
            faces.append(visual.faces + sum(map(len, vertices)))
            vertices.append(to_world(visual.vertices, drive.position_m[step, track], drive.yaw_rad[step, track]))
        scene[f"vertices{step}"] = (np.concatenate(vertices) - scanner.position_m).astype(np.float32)
        scene[f"faces{step}"] = np.concatenate(faces).astype(np.uint32)
    return scene


def open3d(options, folder):
    print_header(
        *("Scene", "Site's triangles", "Rays within 1 cm (%)", "Open3D, rebuilt (ms)", "Open3D, site cast once (ms)"),
        *("Ours (ms)", "Ours with noise (ms)", "Speed-up"),
    )
    for name in ("street", "canyon", "junction", "deepsense5"):
        scenario = load(name, ON)
        site, drive = build_site(scenario), make_pass(scenario, 0, 0).select(slice(30))
        scanner = Scanner(scenario, site)
        scene = scene_for_open3d(scanner, site, drive)
        np.savez(folder / "scene.npz", **scene)
        script = Path(__file__).with_name("lidar_open3d.py")
        subprocess.run([options.python, script, folder / "scene.npz", folder / "open3d.npz"], check=True)
        with np.load(folder / "open3d.npz") as theirs:
            their_m, (rebuilt_ms, kept_ms) = theirs["range_m"], 1e3 * theirs["seconds"].mean(axis=0)

        our_m = np.stack([hits.range_m for hits in scanner.hits(drive)])
        spent_ms = []
        for frames in (scanner.hits(drive), scanner.scans(drive, np.random.default_rng(0))):
            start = time.process_time()
            count = sum(1 for _ in frames)
            spent_ms.append(1e3 * (time.process_time() - start) / count)
        # Only rays on which either finds a surface in range count, so that the sky adds no agreement.
        counted = np.minimum(our_m, their_m) < scenario.lidar.max_range_m
        agreement = 100 * np.mean(np.abs(our_m[counted] - their_m[counted]) <= 0.01)
        times = [f"{ms:.2f}" for ms in (rebuilt_ms, kept_ms, *spent_ms)]
        print_row(
            f"`{name}`", f"{len(scene['site_faces']):,}", f"{agreement:.3f}", *times, f"{rebuilt_ms / spent_ms[1]:.0f}x"
        )


def objects(options, folder):
    """With seed 1, on which nothing was chosen."""
    print_header(
        *("Scene", "LiDAR", "Frames", "UE found (%)", "Median error (m)", "Over 2.5 m off (%)"),
        *("ms a frame", "kB a frame"),
    )
    cases = [(name, "spinning", {}) for name in ("street", "canyon", "junction", "blockage", "deepsense5")]
    cases += [("street", "2D", {"lidar.kind": "2d"}), ("street", "spinning, in fog of 60 m", CONDITIONS["Fog, 60 m"])]
    for name, label, keys in cases:
        scenario = load(name, ON | keys)
        station, site, errors_m, seconds, stored = scenario.station(0), build_site(scenario), [], 0.0, 0
        Lidar().observe(Observation(station, site, make_pass(scenario, 1, 0).select(slice(2)), 1, 0))
        for index in range(10):
            drive = make_pass(scenario, 1, index)
            start = time.process_time()
            seen = Lidar().observe(Observation(station, site, drive, 1, index))
            seconds += time.process_time() - start
            stored += sum(map(len, seen["lidar_scan"]))
            middle_m = (drive.position_m[:, drive.transmitter] - station.position_m)[:, :2]
            errors_m += np.linalg.norm(seen["lidar_position"][0] - middle_m, axis=1).tolist()
        found_m, frames = np.array(errors_m)[np.isfinite(errors_m)], len(errors_m)
        scores = (
            f"{100 * len(found_m) / frames:.1f}",
            f"{np.median(found_m):.2f}",
            f"{100 * np.mean(found_m > 2.5):.1f}",
        )
        print_row(
            f"`{name}`", label, str(frames), *scores, f"{1e3 * seconds / frames:.1f}", f"{stored / frames / 1e3:.0f}"
        )


def raw(options, folder):
    print_header("Traffic", "Model", "Top-1 (%)", "Power loss (dB)", "Parameters")
    for label, vehicles in (("The UE alone", {"traffic.vehicles": 1}), ("As in the preset", {})):
        keys = ON | vehicles | {"traffic.frame_rate_hz": 4}
        data = beamtwin.simulate("street", frames=1500, images=False, workers=1, overrides=keys)
        models = ["beamnet-lidar", "lidar-gps-cnn", "lidar-cnn", "beamnet-position"]
        for found in beamtwin.analysis.compare(data, models, seeds=1, workers=1).rows[: len(models)]:
            top1 = f"{found['top1']:.0f} [{found['top1_low']:.0f}, {found['top1_high']:.0f}]"
            print_row(
                label,
                f"`{found['model'].split()[0]}`",
                top1,
                f"{found['power_loss_db']:.2f}",
                f"{found['parameters']:,}",
            )


def losses(options, folder):
    carriers_ghz = (28, 60, 77, 140)
    print_header("Weather", *(f"{ghz} GHz" for ghz in carriers_ghz), "Light")
    cases = {f"Rain, {rate:g} mm/h": WeatherSettings(rain_mm_per_h=rate) for rate in (2.5, 25, 100)}
    cases |= {f"Fog, {metres} m": WeatherSettings(fog_visibility_m=metres) for metres in (300, 50)}
    for label, weather in cases.items():
        db_per_km = [weather_loss_db_per_km(weather, ghz) for ghz in carriers_ghz]
        db_per_km.append(1000 * DB_PER_NEPER * extinction_per_m(weather))
        print_row(label, *(f"{loss:.2f}" if loss < 1 else f"{loss:.1f}" for loss in db_per_km))


def memory(options, folder):
    print_header("Frames", "Peak MB", "Processor ms a frame", "kB a frame")
    every_sensor = [f"--set={key}" for key in ("lidar.enabled=true", "radar.enabled=true", "weather.rain_mm_per_h=10")]
    for frames in (options.frames // 4, options.frames):
        data = folder / f"memory{frames}"
        _, busy, peak = watch_command(
            "simulate", "street", "-o", data, "--frames", frames, "--workers", 1, *every_sensor
        )
        print_row(
            f"{frames:,}", f"{peak:.0f}", f"{1e3 * busy / frames:.0f}", f"{folder_bytes(data) / frames / 1e3:.0f}"
        )


def sensors(options, folder):
    keys = ON | {"radar.enabled": True, "traffic.frame_rate_hz": 4}
    data = beamtwin.simulate("street", folder / "street", frames=options.frames // 2, overrides=keys, workers=1)
    points = {"together": list(CONDITIONS.values())}
    results = beamtwin.analysis.sweep(
        data, models=list(MODELS.values()), vary=points, detector="mobilenetv2", workers=1, output=folder / "sweep"
    )
    print(f"\n{len(data)} frames in {len(set(data.pass_id))} passes: top-1 (%), dB lost, frames with an input (%)")
    print_header("Input", *CONDITIONS)
    for label, model in MODELS.items():
        cells = []
        for found in results.rows:
            top1, low, high = (found[f"{model}_top1{end}"] for end in ("", "_low", "_high"))
            loss_db, coverage = found[f"{model}_power_loss_db"], found[f"{model}_coverage"]
            cells.append(f"{top1:.0f} [{low:.0f}, {high:.0f}]; {loss_db:.1f} dB; {coverage:.0f}%")
        print_row(label, *cells)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (open3d, objects, raw, losses, memory, sensors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--python", default="python", help="an interpreter that has Open3D")
    parser.add_argument("--frames", type=int, default=2000, help="of `memory`; `sensors` takes half as many")
    parser.add_argument("--folder", help="where to put the scratch datasets, which need about 1 GB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        for part in options.parts:
            parts[part](options, Path(scratch))
