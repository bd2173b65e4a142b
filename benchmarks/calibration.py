"""How right and how honest `calibrate` is. Prints its Markdown tables in docs/results.md.

sites       40 simulated sites with traffic: each value's error, and how often it is within two standard deviations
blockage    the mast and the tilt of that preset
apart       DeepSense scenario 41, whose camera stands away from the array
frames      mask and image models trained on a twin alone, against its box model on 39 real frames of scenario 5

The last two need BEAMTWIN_DEEPSENSE. Simulations are kept in --cache.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from harness import add_deepsense, cell, markdown

import beamtwin
from beamtwin.analysis import calibrate, transfer
from beamtwin.learning.detect.catalogue import resolve_detector
from beamtwin.learning.detect.image_files import open_images
from beamtwin.learning.detect.layers import with_layer
from beamtwin.learning.detect.running import with_detections
from beamtwin.learning.training import fit
from beamtwin.scenes.scenario import load
from beamtwin.sim.data.masks import shrink_mask

PRESETS = ("street", "blockage", "canyon", "junction", "deepsense7")
INPUTS = ("both", "box", "position")


def random_site(number):
    """A preset with its own buildings, mast, camera, antenna and GPS."""
    rng, preset = np.random.default_rng(number), load(PRESETS[number % len(PRESETS)])
    east_m, north_m, up_m = preset.base_station.position_m
    view = {
        "yaw_deg": preset.camera.yaw_deg + rng.uniform(-6, 6),
        "tilt_deg": preset.camera.tilt_deg + rng.uniform(-3, 5),
        "roll_deg": rng.uniform(-2, 2),
    }
    fov_deg = rng.uniform(65, 100)
    changes = {
        "site.seed": number,
        "base_station.position_m": [east_m, north_m, up_m * rng.uniform(0.85, 1.3)],
        "camera": view | {"fov_deg": fov_deg},
        "traffic.window": view | {"width_deg": fov_deg},
        "traffic.frame_rate_hz": 5,
        "traffic.transmitter.antenna_m": [rng.uniform(-0.9, 0.5), 0, 0.15],
        "receiver": {"noise_db": 0.3, "relative_floor": 0.05},
        "gps": {"error_m": rng.uniform(0.3, 1.2), "lag_m": rng.uniform(0, 1.5), "bias_m": list(rng.normal(0, 1.5, 2))},
    }
    return preset.override(changes)


def simulated(scenario, folder, seed, frames=500):
    if not folder.exists():
        beamtwin.simulate(scenario, folder, frames=frames, seed=seed, images=False, workers=1)
    return beamtwin.open(folder)


def true_values(scenario):
    """By the names of `calibrate`'s rows."""
    camera, gps = scenario.camera, scenario.gps
    return {
        "camera yaw from the array": camera.yaw_deg - scenario.array.yaw_deg,
        "focal length": camera.focal_px,
        "field of view": camera.fov_deg,
        "camera tilt": camera.tilt_deg,
        "camera roll": camera.roll_deg,
        "mast height": scenario.base_station.position_m[2],
        "antenna ahead of the car's middle": scenario.traffic.transmitter.antenna_m[0],
        "radio's delay after the camera": 0.0,
        "array heading": scenario.base_station.yaw_deg + scenario.array.yaw_deg,
        "GPS bias east": gps.bias_m[0],
        "GPS bias north": gps.bias_m[1],
        "GPS lag": gps.lag_m,
    }


def sites(options):
    numbers = range(options.first_site, options.first_site + options.sites)
    data = [simulated(random_site(number), options.cache / f"site-{number}", number) for number in numbers]
    with_codebook = {input: errors(data, True, shots=options.shots, input=input) for input in INPUTS}
    others = [with_codebook["box"], with_codebook["position"], errors(data, False)]
    rows = []
    for name, (error, std) in with_codebook["both"].items():
        sizes = (f"{value:.2g}" for value in (np.median(error), error.max(), np.median(std)))
        shares = [share_within(2, *other[name]) if name in other else "" for other in others]
        rows.append([name, *sizes, share_within(1, error, std), share_within(2, error, std), *shares])
    header = ["Value", "Median error", "Largest", "Median std", "Within 1 std (%)", "Within 2"]
    print(markdown([*header, "Within 2: boxes alone", "GPS alone", "The defaults"], rows))


def errors(datasets, has_codebook, **options):
    """By value: its (2, site) errors and standard deviations."""
    found = {}
    for data in datasets:
        truth = true_values(data.scenario)
        for row in calibrate(data, codebook=data.codebook if has_codebook else None, **options).rows:
            if row["parameter"] in truth and row["std"] is not None:
                error = abs(row["value"] - truth[row["parameter"]])
                found.setdefault(f"{row['parameter']} ({row['unit']})", []).append((error, row["std"]))
    return {name: np.transpose(pairs) for name, pairs in found.items()}


def share_within(stds, error, std):
    return f"{100 * np.mean(error <= stds * std):.0f}"


def blockage(options):
    seeds, rows = range(options.first_seed, options.first_seed + options.seeds), []
    data = [simulated(load("blockage"), options.cache / f"blockage-{seed}", seed, frames=1000) for seed in seeds]
    fits = {
        "The defaults": errors(data, False),
        f"{options.shots} shots and the codebook": errors(data, True, shots=options.shots),
        "The defaults, boxes alone": errors(data, False, input="box"),
    }
    for name, found in fits.items():
        (mast_m, _), (tilt_deg, _) = found["mast height (m)"], found["camera tilt (deg)"]
        sizes = [f"{np.median(error):.2f}, {error.max():.2f}" for error in (mast_m, tilt_deg)]
        rows.append([name, *sizes, f"{np.sum((mast_m <= 0.3) & (tilt_deg <= 1))} of {len(data)}"])
    print(markdown(["Fit", "Mast's error (m): median, largest", "Tilt's (degrees)", "Within 0.3 m and 1 degree"], rows))


def apart(options):
    with np.load(options.deepsense / "scenario41_camera3.npz") as file:
        columns = {name: file[name] for name in ("box", "beam", "time", "pass_id")}
        columns["small_mask"] = np.stack([shrink_mask(mask > 127) for mask in file["mask"]])
    data = beamtwin.Dataset.from_arrays("scenario41", origin="measured", num_beams=192, **columns)
    rows = []
    for input in options.apart_inputs.split(","):
        results = transfer(data, 20, input=input, folds=5, seeds=options.draws, ablation=False, workers=1)
        twin, real = (row for row in results.rows if row["method"] in ("twin", "real-only"))
        rows.append([input, cell(twin, "top1"), cell(real, "top1"), cell(twin, "gain_top1")])
    print(markdown(["Input", "Twin top-1", "Real-only", "Paired gain"], rows))


def frames(options):
    real, folder = options.deepsense / "scenario5.zip", options.deepsense / "scenario5_frames"
    twin, made = options.cache / "scenario5.toml", options.cache / "scenario5-twin"
    if not made.exists():
        codebook = options.deepsense / "codebook/patterns.csv"
        calibrate(real, twin, shots=100, codebook=codebook, images=folder, overwrite=True)
        beamtwin.simulate(twin, made, frames=options.twin_frames, overrides={"traffic.frame_rate_hz": 2}, workers=1)
    beamtwin.analysis.detect(made, transmitter="truth", workers=1)
    pictures = with_detections(open_images(folder, num_beams=64), resolve_detector("mobilenetv2"))
    beams = {"real": fit("beamnet", beamtwin.open(real)).ranked(pictures)[:, 0]}
    for model in ("beamnet", "mask-lenet", "rgb-resnet"):
        data = beamtwin.open(made) if model == "rgb-resnet" else with_layer(beamtwin.open(made), "mobilenetv2")
        beams[model] = fit(model, data.subset(np.isfinite(data.box[:, 0]))).ranked(pictures)[:, 0]
    rows = []
    for model in ("beamnet", "mask-lenet", "rgb-resnet"):
        near = [
            (beams[model] >= 0) & (beams[box] >= 0) & (abs(beams[model] - beams[box]) <= 1)
            for box in ("beamnet", "real")
        ]
        rows.append([f"`{model}`", *(f"{agrees.sum()} of {len(agrees)}" for agrees in near)])
    print(
        markdown(["Trained on the twin alone", "Beside the twin's box model", "Beside one trained on scenario 5"], rows)
    )


def main():
    tables = {table.__name__: table for table in (sites, blockage, apart, frames)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", choices=tables)
    add_deepsense(parser)
    parser.add_argument("--cache", type=Path, default=Path("build/calibration"))
    parser.add_argument("--sites", type=int, default=40)
    parser.add_argument("--first-site", type=int, default=0, help="The settings were chosen on sites 100 to 119.")
    parser.add_argument("--shots", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=20, help="Of `blockage`.")
    parser.add_argument("--first-seed", type=int, default=200, help="The settings were chosen on lower ones.")
    parser.add_argument("--apart-inputs", default="box,mask")
    parser.add_argument("--draws", type=int, default=1, help="In each fold of scenario 41.")
    parser.add_argument("--twin-frames", type=int, default=1000)
    options = parser.parse_args()
    if options.deepsense is None and {"apart", "frames"} & set(options.tables):
        parser.error("give --deepsense, or set BEAMTWIN_DEEPSENSE")
    logging.getLogger("beamtwin").setLevel(logging.ERROR)
    for name in options.tables:
        tables[name](options)


if __name__ == "__main__":
    main()
