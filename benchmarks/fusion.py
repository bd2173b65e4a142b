"""beamnet on several inputs and on real masks, and the memory of a streamed image sequence. Prints Markdown tables.

BEAMTWIN_DEEPSENSE names a folder with scenario5.zip, scenario7.zip and scenario41_camera3.npz.
"""

import argparse
import logging
import resource
import tempfile
from pathlib import Path

import numpy as np
from harness import add_deepsense, cell, markdown
from PIL import Image
from torch import nn

import beamtwin
from beamtwin import learning
from beamtwin.analysis import compare
from beamtwin.common.tables import write_csv
from beamtwin.sim.data.deepsense.index import format_id

HEADER = ["Model", "Input", "Top-1", "Top-3", "Within 1 dB", "Loss (dB)", "Top-1 over the best baseline"]


def lines(heading, rows):
    def number(value, digits):
        return f"{value:.{digits}f}" if np.isfinite(value) else ""

    table = [[f"**{heading}, {rows[0]['test_frames']} frames**", *[""] * 6]]
    for row in rows:
        scores = [number(row["top3"], 1), number(row["within_1db"], 1), number(row["power_loss_db"], 2)]
        table.append([f"`{row['model']}`", f"`{row['input']}`", cell(row, "top1"), *scores, cell(row, "gain_top1")])
    return table


def probes(folder, scenario, workers):
    data = beamtwin.open(folder / f"scenario{scenario}.zip")
    rows = compare(data, "beamnet", input="box,position,probes:8", folds=5, workers=workers).rows
    return lines(f"Scenario {scenario}, 5 folds by pass", [row for row in rows if "probes" in row["input"]])


def masks(folder, models, workers):
    """On the authors' split, and in folds of the passes outside its test part, on which designs are to be chosen.

    The masks are grey, so they are area-averaged as they are. An empty one is a miss.
    """
    arrays = dict(np.load(folder / "scenario41_camera3.npz"))
    data = beamtwin.Dataset.from_arrays(
        "scenario41",
        origin="measured",
        num_beams=192,
        small_mask=np.stack([Image.fromarray(mask).resize((32, 32), Image.Resampling.BOX) for mask in arrays["mask"]]),
        box_recorded=np.ones(len(arrays["beam"]), bool),
        **{name: arrays[name] for name in ("beam", "pass_id", "time")},
    )
    with tempfile.TemporaryDirectory() as split:
        for part in ("train", "val", "test"):
            ids = data.frame_id[arrays["part"] == part].tolist()
            write_csv({"frame_id": list(map(format_id, ids))}, Path(split) / f"{part}.csv")
        rows = compare(data, models, input="mask", split=split, seeds=3, baselines=False, workers=workers).rows
    others = data.subset(arrays["part"] != "test")
    folded = compare(others, models, input="mask", folds=5, baselines=False, workers=workers).rows
    return [
        *lines("Scenario 41, the authors' split, 3 seeds", rows),
        *lines("Scenario 41 without that test part, 5 folds by pass", folded),
    ]


class Pooled(nn.Module):
    recipe = learning.Recipe(epochs=1)

    def __init__(self, num_beams):
        super().__init__()
        self.layers = nn.Sequential(nn.Flatten(1, 2), nn.AvgPool2d(30), nn.Flatten(), nn.LazyLinear(num_beams))

    def forward(self, inputs):
        return self.layers(inputs["image"])


def memory(frames):
    """Run it alone, since the peak is that of the process."""
    with tempfile.TemporaryDirectory() as folder:
        data = beamtwin.simulate("street", Path(folder) / "data", frames=frames, overrides={"radio.diffraction": False})
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        predictor = learning.fit(Pooled, data, input="image,position", window=8)
        after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    whole = 4 * np.prod(predictor.training["input_shape"]["image"]) * predictor.training["train_frames"]
    row = [str(frames), f"{whole / 2**30:.1f}", f"{before / 2**20:.2f}", f"{after / 2**20:.2f}"]
    print(markdown(["Frames", "All windows (GiB)", "Peak before training (GiB)", "Peak after it (GiB)"], [row]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_deepsense(parser)
    parser.add_argument("--scenarios", default="5,7,41")
    parser.add_argument("--mask-models", default="beamnet,mask-lenet")
    parser.add_argument("--memory", type=int, metavar="FRAMES", help="Measure the memory instead.")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    logging.getLogger("beamtwin").setLevel(logging.ERROR)
    if options.memory:
        memory(options.memory)
        return
    if options.deepsense is None:
        parser.error("give --deepsense, or set BEAMTWIN_DEEPSENSE")
    table = []
    for scenario in options.scenarios.split(","):
        if scenario == "41":
            table += masks(options.deepsense, options.mask_models, options.workers)
        else:
            table += probes(options.deepsense, scenario, options.workers)
    print(markdown(HEADER, table))


if __name__ == "__main__":
    main()
