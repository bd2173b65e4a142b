"""The blockage task on DeepSense's scenario 17 and on three presets. Prints Markdown tables.

BEAMTWIN_DEEPSENSE names a folder with scenario17_blockage_task.zip.
"""

import argparse
import logging
import os
from pathlib import Path

from harness import cell, markdown

import beamtwin
from beamtwin.analysis import compare, evaluate
from beamtwin.analysis.twin.blockage.plots import dips_table
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.analysis.twin.transfer_plots import ablation_table
from beamtwin.learning import train

MOMENTS = {"crossing": 3000, "blockage": 2000, "corridor": 1200}
MODELS = ("blocknet", "logistic", "threshold", "constant-speed", "majority")


def scenario17():
    return beamtwin.open(Path(os.environ["BEAMTWIN_DEEPSENSE"]) / "scenario17_blockage_task.zip")


def measured():
    data, rows = scenario17(), []
    for ahead in (1, 5, 10):
        for row in compare(data, task="blockage", input="powers", ahead=ahead, split="supplied", workers=1).rows:
            others = [f"{row['f1']:.2f}", f"{row['false_alarms']:.1f}", f"{row['warning_frames']:.1f}"]
            rows.append([str(ahead), str(row["test_frames"]), f"`{row['model']}`", cell(row, "accuracy"), *others])
    print(markdown(["Ahead", "Windows", "Model", "Accuracy", "F1", "False alarms", "Warning, frames"], rows))


def simulated():
    rows = []
    for preset, moments in MOMENTS.items():
        data = beamtwin.simulate(preset, frames=moments, images=False, workers=1)
        test = beamtwin.simulate(preset, frames=moments, seed=1, images=False, workers=1)
        for source in ("powers", "boxes,powers" if preset == "crossing" else "box,boxes,powers"):
            cells = []
            for name in MODELS:
                if {"threshold": "powers", "constant-speed": "boxes"}.get(name, "") not in source:
                    cells.append("")
                    continue
                predictor = train(data, name, task="blockage", input=source)
                (row,) = evaluate(predictor, test).rows
                cells.append(f"{row['accuracy']:.1f}, {row['warning_s']:.2f} s")
            rows.append([f"`{preset}`", f"`{source}`", *cells])
    print(markdown(["Preset", "Input", *(f"`{name}`" for name in MODELS)], rows))


def twin():
    results = transfer(scenario17(), (0, 20), task="blockage", split="supplied", workers=1)
    for table in (results, ablation_table(results), dips_table(results)):
        print(markdown(*table.cells()), end="\n\n")
    print(", ".join(f"{name} {value:.3g}" for name, value in results.details["fitted"].items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["measured", "simulated", "twin"])
    logging.disable(logging.WARNING)
    {"measured": measured, "simulated": simulated, "twin": twin}[parser.parse_args().table]()
