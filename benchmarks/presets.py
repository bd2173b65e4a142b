"""What the presets give, and how near `deepsense5` and `deepsense7` come to the measurements. Prints Markdown tables.

The last table needs BEAMTWIN_DEEPSENSE. `--pictures docs/images` also draws a frame of each preset.
"""

import argparse
import logging
import os
import time
from pathlib import Path

import numpy as np
from harness import markdown
from PIL import Image

import beamtwin
from beamtwin.analysis import compare, preview
from beamtwin.scenes import load, presets
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.streets.lines import runs
from beamtwin.scenes.traffic import make_pass
from beamtwin.sim.camera import Renderer
from beamtwin.sim.data.links import LinkGrid, link_slices
from beamtwin.sim.generation import simulate


def survey(name, data):
    scenario, passes = load(name), np.unique(data.pass_id)
    start = time.process_time()
    lengths = [len(make_pass(scenario, 0, index)) for index in range(len(passes))]
    pass_ms = 1000 * (time.process_time() - start) / len(passes)
    widths_px = data.box[np.isfinite(data.box[:, 2]), 2] * scenario.camera.width_px
    return {
        "Preset": f"`{name}`",
        "Frames a pass": "{:.0f} to {:.0f}".format(*np.percentile(lengths, [10, 90])),
        "Beams used": len(np.unique(data.beam[data.beam >= 0])),
        "Box width, px": f"{np.median(widths_px):.0f}" if len(widths_px) else "none",
        "Line of sight": f"{data.line_of_sight.mean():.0%}",
        "No box": f"{np.isnan(data.box[:, 0]).mean():.0%}",
        "Outage": f"{data.outage.mean():.0%}",
        "Radio triangles": len(build_site(scenario).radio.faces),
        "Traffic, ms a pass": f"{pass_ms:.1f}",
    }


def blockages(data):
    """Each unbroken run of a link's frames without line of sight."""
    for link in link_slices(data):
        for start, end in runs(~data.line_of_sight[link]):
            yield slice(link.start + start, link.start + end)


def corridor_facts(data):
    frames = LinkGrid.of(data).frames[:, :, 0]
    nearest = frames[np.arange(len(frames)), np.linalg.norm(data.true_position[frames], axis=-1).argmin(axis=1)]
    clear = data.line_of_sight[nearest]
    margin_db = data.snr_db[nearest][clear] - data.scenario.receiver.outage_snr_db
    return {
        "Nearest station, clear: dB over the outage threshold (5th percentile)": f"{np.percentile(margin_db, 5):.0f}",
        "Nearest station blocked": f"{1 - clear.mean():.0%}",
        "Of those, outages": f"{data.outage[nearest][~clear].mean():.0%}",
        "No station can serve": f"{data.outage[frames].all(axis=1).mean():.1%}",
        "Median blockage, frames": f"{np.median([run.stop - run.start for run in blockages(data)]):.0f}",
    }


def crossing_facts(data):
    direct_db = 10 * np.log10(data.power[:, data.true_power[data.line_of_sight].mean(axis=0).argmax()])
    clear_db = np.median(direct_db[data.line_of_sight])
    return {
        "Frames blocked": f"{1 - data.line_of_sight.mean():.0%}",
        "Median blockage, frames": f"{np.median([run.stop - run.start for run in blockages(data)]):.0f}",
        "Its median peak loss, dB": f"{np.median([clear_db - direct_db[run].min() for run in blockages(data)]):.0f}",
    }


BLOCKAGE_FACTS = {"corridor": corridor_facts, "crossing": crossing_facts}


def medians(data):
    """Of all frames that have a box, and of all that have a position."""
    _, y, width, height = np.nanmedian(data.box, axis=0)
    return {"Box y": y, "Box width": width, "Box height": height, "Range, m": np.nanmedian(np.hypot(*data.position.T))}


def gps_top1(data, frames):
    """Of `position-mlp`, in five folds by pass of the first frames."""
    results = compare(data.subset(slice(frames)), "position-mlp", folds=5, baselines=False, workers=1)
    return {"Top-1 from GPS, %": results.rows[0]["top1"]}


def likeness(name, simulated, measured):
    frames = min(len(simulated), len(measured))
    ours, real = (medians(data) | gps_top1(data, frames) for data in (simulated, measured))
    return [
        {
            "Preset": f"`{name}`",
            "Median or score": key,
            "Measured": f"{real[key]:.3g}",
            "Simulated": f"{ours[key]:.3g}",
            "Difference": f"{ours[key] / real[key] - 1:+.1%}",
        }
        for key in real
    ]


def draw(name, folder):
    """The middle frame of a pass."""
    scenario = load(name)
    drive = make_pass(scenario, 0, 1)
    shot = Renderer(scenario, build_site(scenario)).shots(drive, 0, 1).render(len(drive) // 2)
    Image.fromarray(shot.rgb).save(folder / f"preset-{name}.jpg", quality=82)
    if scenario.stations:
        preview(scenario, folder / f"preview-{name}.jpg", overwrite=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--presets", default=",".join(presets()))
    parser.add_argument("--pictures", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    folder = os.environ.get("BEAMTWIN_DEEPSENSE")
    surveyed, blocked, compared = [], [], []
    for name in options.presets.split(","):
        data = simulate(name, frames=options.frames, seed=options.seed, images=False, workers=1)
        surveyed.append(survey(name, data))
        if name in BLOCKAGE_FACTS:
            facts = BLOCKAGE_FACTS[name](data)
            blocked += [{"Preset": f"`{name}`", "Measure": key, "Value": value} for key, value in facts.items()]
        if folder and name.startswith("deepsense"):
            compared += likeness(name, data, beamtwin.open(f"{folder}/{name.replace('deepsense', 'scenario')}.zip"))
        if options.pictures:
            draw(name, options.pictures)
    for rows in filter(None, (surveyed, blocked, compared)):
        print(markdown(list(rows[0]), [list(map(str, row.values())) for row in rows]), end="\n\n")


if __name__ == "__main__":
    main()
