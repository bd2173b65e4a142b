"""The predictors on measured DeepSense data, beside the published figures. Prints a Markdown table.

BEAMTWIN_DEEPSENSE names a folder with scenario5.zip, scenario7.zip and paper_split/scenario5 and scenario7.
"""

import argparse
import logging

from harness import add_deepsense, cell, markdown

import beamtwin
from beamtwin.analysis.comparison import compare

BOX_MODELS = "beamnet,bbox-mlp,bbox-mlp3"
POSITION_MODELS = "beamnet-position,position-mlp"
TESTS = {
    # name: scenario, split, folds, models
    "boxes5": (5, "pass", 5, "beamnet,bbox-mlp"),
    "boxes7": (7, "pass", 5, "beamnet,bbox-mlp"),
    "paper5": (5, "paper", None, BOX_MODELS),
    "paper7": (7, "paper", None, BOX_MODELS),
    "gps5": (5, "frame", 5, POSITION_MODELS),
    "gps7": (7, "frame", 5, POSITION_MODELS),
    "history5": (5, "pass", 5, "beamnet-history,beamnet-history@0.5,beamnet-history@1"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_deepsense(parser, required=True)
    parser.add_argument("--tests", default=",".join(TESTS))
    parser.add_argument("--seeds", type=int, default=3, help="The paper's split gets two more.")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    logging.getLogger("beamtwin").setLevel(logging.ERROR)

    table = []
    for name in options.tests.split(","):
        scenario, split, folds, models = TESTS[name]
        seeds = options.seeds + 2 * (split == "paper")
        split = options.deepsense / "paper_split" / f"scenario{scenario}" if split == "paper" else split
        data = beamtwin.open(options.deepsense / f"scenario{scenario}.zip")
        results = compare(data, models, split=split, folds=folds, seeds=seeds, workers=options.workers)
        ceiling, first = results.details["noise_ceiling"], results.rows[0]
        heading = (
            f"Scenario {scenario}, {first['split'] if folds else 'the paper split'}, {first['test_frames']} frames"
        )
        table.append([f"**{heading}**; noise ceiling", *(f"{ceiling[f'top{k}']:.0f}" for k in (1, 2, 3)), "", ""])
        table += [
            [
                f"`{row['model']}`",
                cell(row, "top1"),
                f"{row['top2']:.1f}",
                f"{row['top3']:.1f}",
                f"{row['power_loss_db']:.2f}",
                cell(row, "gain_top1"),
            ]
            for row in results.rows
            if row["model"] != "majority"
        ]
    print(markdown(["Model", "Top-1", "Top-2", "Top-3", "Loss (dB)", "Top-1 over the best baseline"], table))


if __name__ == "__main__":
    main()
