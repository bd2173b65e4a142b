"""The objects found without rendering, beside those of rendered frames. Prints a Markdown table."""

import argparse
import time

import numpy as np
from harness import markdown

from beamtwin.common.threads import limit_threads
from beamtwin.scenes.scenario import load
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.sim.camera import Renderer


def paired_objects(renderer, passes):
    """The rendered and the found records of the objects that both have, and the number that only one has."""
    rendered, found, unpaired = [], [], 0
    for a_pass in passes:
        masks, (frames, objects) = renderer.shots(a_pass, rgb=False), renderer.objects(a_pass)
        for frame in range(len(a_pass)):
            truth, ours = masks.render(frame).objects, objects[frames == frame]
            rendered.append(truth[np.isin(truth["track"], ours["track"])])
            found.append(ours[np.isin(ours["track"], truth["track"])])
            unpaired += len(np.setxor1d(truth["track"], ours["track"]))
    return np.concatenate(rendered), np.concatenate(found), unpaired


def preset_row(name, pass_count, seed):
    scenario = load(name)
    renderer = Renderer(scenario, build_site(scenario))
    passes = [make_pass(scenario, seed, index) for index in range(pass_count)]
    rendered, found, unpaired = paired_objects(renderer, passes)
    error_px = (np.abs(found["box"] - rendered["box"]) * np.tile(renderer.lens.size_px, 2)).max(axis=1)
    partly_hidden = rendered["visible_share"] < 1

    start = time.process_time()
    for a_pass in passes:
        renderer.objects(a_pass)
    frame_ms = 1e3 * (time.process_time() - start) / sum(map(len, passes))

    return [
        name,
        f"{len(rendered):,} ({partly_hidden.sum():,})",
        str(unpaired),
        f"{np.mean(error_px < 0.01):.1%}",
        "{:.0f}, {:.0f}".format(*np.quantile(error_px[partly_hidden], [0.95, 1])) if partly_hidden.any() else "",
        f"{np.abs(found['visible_share'] - rendered['visible_share']).max():.3f}",
        f"{frame_ms:.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", default="street,blockage,junction")
    parser.add_argument("--passes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=41)
    options = parser.parse_args()
    header = ["Preset", "Objects (partly hidden)", "Seen by one only", "Equal boxes"]
    header += ["Error if partly hidden, px (95%, largest)", "Largest error of `visible_share`", "CPU ms a frame"]
    with limit_threads(1):
        print(markdown(header, [preset_row(name, options.passes, options.seed) for name in options.presets.split(",")]))


if __name__ == "__main__":
    main()
