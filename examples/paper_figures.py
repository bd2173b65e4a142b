"""The paper's Fig. 4 and Fig. 5 from pixels, for its day and its night scenario side by side.

python examples/paper_figures.py OUTPUT

It writes fig4.pdf, fig5.pdf, and each scenario's report and LaTeX table. Repeat the command to finish a stopped run.
By default both scenarios are simulated. For DeepSense's own downloads, add --scenarios scenario7.zip,scenario5.zip.
"""

import argparse
import json
import sys
from pathlib import Path

import beamtwin
from beamtwin import analysis

MODELS = "bbox-mlp,mask-lenet,rgb-resnet,position-mlp,beamnet"


def compare_on(scenario, options):
    folder = options.output / Path(scenario).stem
    record = folder / "results" / "results.json"
    if not record.exists():
        if scenario in beamtwin.scenes.presets():
            data = beamtwin.simulate(scenario, folder / "dataset", frames=options.frames, overrides=options.set)
            detectors = options.detectors or ["mobilenetv2", "truth"]
        else:
            data = beamtwin.open(scenario)
            detectors = options.detectors or ["mobilenetv2"]
        layers = [name if name == "supplied" else analysis.detect(data, name).details["layer"] for name in detectors]
        analysis.compare(data, options.models.split(","), layers=layers, split=options.split, output=record.parent)
    saved = json.loads(record.read_text())
    columns = ["model", "layer", "top1", "top2", "top3", "total_parameters", "bytes_per_frame", "test_frames"]
    return analysis.Results(f"{saved['data']} ({saved['origin']})", saved["rows"], columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--scenarios", default="deepsense7,deepsense5", help="presets or downloads")
    parser.add_argument("--detectors", nargs="+", help="mobilenetv2, yolov7:FILE, hf:NAME, truth or supplied")
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--frames", type=int, default=1500)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the presets")
    parser.add_argument("--split", default="frame", help="the paper splits by frame")
    options = parser.parse_args()

    # Finished scenarios are not run again, so a folder belongs to one set of options.
    asked, record = json.dumps(vars(options) | {"output": None}), options.output / "options.json"
    if record.exists() and record.read_text() != asked:
        sys.exit(f"{options.output} holds a run with other options, listed in {record}. Name a new folder.")

    with beamtwin.show_progress():
        both = []
        for scenario in options.scenarios.split(","):
            both.append(compare_on(scenario, options))
            record.write_text(asked)
    print(*both, sep="\n")
    analysis.side_by_side(both, kind="top-k").savefig(options.output / "fig4.pdf")
    analysis.side_by_side(both, kind="parameters").savefig(options.output / "fig5.pdf")
