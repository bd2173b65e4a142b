"""A radar frame's cost beside a camera frame's, and how well the radar finds the user. Prints Markdown tables."""

import argparse

import numpy as np
from harness import cpu_seconds, markdown
from threadpoolctl import threadpool_limits

import beamtwin
from beamtwin.analysis import compare
from beamtwin.common.threads import limit_threads
from beamtwin.scenes.scenario import load
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.sim.camera import Renderer
from beamtwin.sim.radar import find_objects
from beamtwin.sim.radar.site import RadarSite
from beamtwin.sim.radar.traffic import RadarPass

ROUNDS = 5
MODELS = ["beamnet-radar", "radar-gps-cnn", "radar-cnn"]


def cost_row(name, num_passes, seed):
    """Processor time on one thread: of each pass, the least of several rounds. Set-up per pass is counted."""
    scenario = load(name, {"radar.enabled": True})
    site, passes = build_site(scenario), [make_pass(scenario, seed, index) for index in range(num_passes)]
    renderer, radar = Renderer(scenario, site), RadarSite(scenario.station(0), site)

    def camera(drive):
        shots = renderer.shots(drive, seed)
        for moment in range(len(drive)):
            shots.render(moment)

    def radar_up_to(last_step):
        def run(drive):
            traffic = RadarPass(radar, drive)
            for moment in range(len(drive)):
                last_step(traffic.scan(moment, moment))

        return run

    works = [
        camera,
        radar_up_to(lambda scan: scan.samples()),
        radar_up_to(lambda scan: (scan.encode(), find_objects(scan.samples(), scan.settings))),
    ]
    seconds = np.array([[[cpu_seconds(work, drive) for work in works] for drive in passes] for _ in range(ROUNDS)])
    camera_ms, radar_ms, whole_ms = 1e3 * seconds.min(axis=0).sum(axis=0) / sum(map(len, passes))
    scans = [RadarPass(radar, drive).scan(len(drive) // 2, 0) for drive in passes]
    return [
        name,
        f"{np.mean([len(scan.echo_table) for scan in scans]):,.0f}",
        f"{np.mean([len(scan.encode()) for scan in scans]) / 1e3:.0f}",
        f"{camera_ms:.1f}",
        *(f"{ms:.1f} ({ms / camera_ms:.1f})" for ms in (radar_ms, whole_ms)),
    ]


def prediction_row(name, frames, seed):
    data = beamtwin.simulate(name, frames=frames, seed=seed, overrides={"radar.enabled": True}, images=False, workers=1)
    found, true = (place[:, 0] + 1j * place[:, 1] for place in (data.column("radar_position"), data.true_position))
    error_deg = np.nanquantile(np.abs(np.degrees(np.angle(found / true))), [0.5, 0.9])
    rows = {row["model"].split()[0]: row for row in compare(data, models=MODELS, workers=1).rows}
    scores = [f"{rows[model]['top1']:.0f}, {rows[model]['top3']:.0f}" for model in MODELS]
    found_share, test_frames = f"{np.isfinite(found).mean():.0%}", str(rows["radar-cnn"]["test_frames"])
    return [name, found_share, "{:.1f}, {:.1f}".format(*error_deg), *scores, test_frames]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", default="street,deepsense5")
    parser.add_argument("--passes", type=int, default=4, help="that are timed; 0 for no timing")
    parser.add_argument("--frames", type=int, default=2000, help="that predictors learn from; 0 for none")
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    names = options.presets.split(",")
    if options.passes:
        with threadpool_limits(1), limit_threads(1):
            rows = [cost_row(name, options.passes, options.seed) for name in names]
        header = ["Preset", "Moving echoes", "Stored, kB", "Camera frame, ms", "Echoes and samples, ms (camera frames)"]
        print(markdown([*header, "With detection"], rows), end="\n\n")
    if options.frames:
        header = ["Preset", "User found", "Error of its bearing, degrees (median, 90%)"]
        header += ["`beamnet-radar`: top-1, top-3", "`radar-gps-cnn`", "`radar-cnn`", "Test frames"]
        print(markdown(header, [prediction_row(name, options.frames, options.seed) for name in names]))


if __name__ == "__main__":
    main()
