"""Twins on measured DeepSense data, beside real-only learning and the published figures. Prints Markdown tables.

BEAMTWIN_DEEPSENSE names a folder with scenarioN.zip for N of 1, 3, 5, 7 and 8, and codebook/patterns.csv.
"""

import argparse
import logging
import time
from functools import cache
from pathlib import Path

from harness import add_deepsense, cell, markdown

import beamtwin
from beamtwin.analysis.twin.transfer import transfer
from beamtwin.analysis.twin.transfer_plots import ablation_table

SITES = {1: "position", 3: "position", 5: "box", 7: "box", 8: "position"}
CODEBOOK = {"codebook": "codebook/patterns.csv"}
GRID_SHOTS = "1,2,5,20,100,400"
"""A fold of scenario 7 has under 500 training frames with a box."""
JIANG = CODEBOOK | {"input": "position", "beams": 16, "split": "frame"}
TESTS = {
    # name: title, scenario, options, the reference top-1 for each number of shots
    "boxes": ("Scenario 5, boxes, codebook", 5, CODEBOOK, {10: "", 100: ""}),
    "few": ("Scenario 5, boxes, codebook", 5, CODEBOOK, {5: "", 20: ""}),
    "prior": ("Scenario 7, boxes, prior from 5", 7, {"prior": "scenario5.zip"}, {0: ""}),
    "powers": ("Scenario 1, position, codebook", 1, JIANG, {5: "65.1", 20: "71.0", 100: "76.1"}),
    "labels": ("The same, labels only", 1, JIANG | {"supervision": "labels"}, {5: "65.1", 20: "71.0", 100: "76.1"}),
    "free": ("Scenario 5, boxes, no codebook", 5, {}, {10: "", 100: ""}),
    "both": ("Scenario 7, boxes, prior and codebook", 7, CODEBOOK | {"prior": "scenario5.zip"}, {0: ""}),
}


@cache
def opened(folder, scenario):
    return beamtwin.open(folder / f"scenario{scenario}.zip")


def study(options, scenario, shots, **settings):
    return transfer(
        opened(options.deepsense, scenario),
        shots,
        **settings,
        seeds=-(-options.draws // (options.folds or 1)),
        folds=options.folds,
        ablation=False,
        workers=options.workers,
    )


def scores_of(twin, real):
    return [cell(twin, "top1"), f"{twin['top3']:.1f}", f"{real['top1']:.1f}", cell(twin, "gain_top1")]


def table(options):
    rows = []
    for name in options.tests.split(","):
        title, scenario, settings, references = TESTS[name]
        files = {key: options.deepsense / value for key, value in settings.items() if key in ("codebook", "prior")}
        results = study(options, scenario, list(references), **settings | files)
        ceiling = f"{results.details['noise_ceiling']['top1']:.0f}"
        for shots, reference in references.items():
            twin, real = (
                row for row in results.rows if row["shots"] == shots and row["method"] in ("twin", "real-only")
            )
            rows.append([title, str(twin["test_frames"]), str(shots), *scores_of(twin, real), ceiling, reference])
    header = ["Test", "Frames", "Shots", "Twin top-1", "Top-3", "Real-only", "Paired gain", "Ceiling", "Jiang"]
    print(markdown(header, rows))


def at_site(options, site, knowledge, shots):
    """The rows of the twin and of real-only, for each number of shots. knowledge: "nothing", "codebook" or "priors"."""
    given = {}
    if knowledge == "codebook":
        given["codebook"] = options.deepsense / CODEBOOK["codebook"]
    if knowledge == "priors":
        given["prior"] = [opened(options.deepsense, other) for other in SITES if other != site]
    counts = [int(count) for count in shots.split(",")]
    results = study(options, site, counts, input=SITES[site], supervision=options.supervision, **given)
    twins, rivals = ([row for row in results.rows if row["method"] == name] for name in ("twin", "real-only"))
    return zip(twins, rivals, strict=True)


def sites(options):
    """Each site in turn, from the others as priors."""
    rows = []
    for site in map(int, options.sites.split(",")):
        for twin, real in at_site(options, site, "priors", options.shots or "0,10"):
            test = [f"Scenario {site}, {SITES[site]}", str(twin["test_frames"]), str(twin["shots"])]
            rows.append([*test, *scores_of(twin, real), f"{twin['trust']:.2f}"])
    print(markdown(["Test", "Frames", "Shots", "Twin top-1", "Top-3", "Real-only", "Paired gain", "Trust"], rows))


def grid(options):
    """Whether the twin is ever much under real-only: its top-1, and in brackets its paired gain."""
    rows, shots = [], options.shots or GRID_SHOTS
    for site in map(int, options.sites.split(",")) if options.sites else SITES:
        for knowledge in options.given.split(","):
            scores = [twin for twin, _ in at_site(options, site, knowledge, shots)]
            cells = [f"{twin['top1']:.1f} ({twin['gain_top1']:+.1f})" for twin in scores]
            rows.append([f"Scenario {site}, {SITES[site]}", knowledge, *cells])
    print(
        markdown(
            ["Test", "Given", *("1 shot" if count == "1" else f"{count} shots" for count in shots.split(","))], rows
        )
    )


def curve(options):
    start = time.perf_counter()
    results = transfer(
        options.deepsense / "scenario5.zip",
        [2, 5, 10, 20, 100],
        codebook=options.deepsense / CODEBOOK["codebook"],
        seeds=5,
        workers=options.workers,
        output=options.output,
    )
    seconds = time.perf_counter() - start
    results.rows = [row for row in results.rows if row["method"] in ("twin", "real-only")]
    results.columns = ("method", "shots", "top1", "top3", "power_loss_db", "gain_top1")
    print(markdown(*results.cells()), markdown(*ablation_table(results).cells()), sep="\n\n")
    print(f"\nFive points of 5 draws, with the ablation: {seconds:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_deepsense(parser, required=True)
    parser.add_argument("--tests", default="boxes,prior,powers,labels", help=f"Any of {','.join(TESTS)}.")
    parser.add_argument("--draws", type=int, default=20, help="In all; folds share them.")
    parser.add_argument("--folds", type=int)
    parser.add_argument("--curve", action="store_true", help="Time a curve and its ablation on scenario 5 instead.")
    parser.add_argument("--sites", help="Such as 3,5,7,8: score each of these instead, with all others as priors.")
    parser.add_argument("--grid", action="store_true", help="Set the twin beside real-only everywhere instead.")
    parser.add_argument("--given", default="nothing,codebook,priors", help="For --grid.")
    parser.add_argument("--shots", help=f"For --sites, by default 0,10, and for --grid, by default {GRID_SHOTS}.")
    parser.add_argument("--supervision", default="powers", help="For --sites and --grid.")
    parser.add_argument("--output", type=Path, help="A folder for the curve's report.")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    logging.getLogger("beamtwin").setLevel(logging.ERROR)
    if options.grid:
        grid(options)
    elif options.sites:
        sites(options)
    elif options.curve:
        curve(options)
    else:
        table(options)


if __name__ == "__main__":
    main()
