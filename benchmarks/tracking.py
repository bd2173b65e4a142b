"""The trackers at 3 probes a frame, and the probes that each needs for a small loss. Prints two Markdown tables.

With --cold it prints the table of cold starts, in which the other sites of the same kind are each site's priors.
BEAMTWIN_DEEPSENSE names a folder with scenario1.zip and so on. Without it, only the simulations run.
"""

import argparse
import logging
from functools import cache

import numpy as np
from harness import add_deepsense, markdown

import beamtwin
from beamtwin.analysis import track
from beamtwin.analysis.tracking.answers import TARGETS_DB, probes_needed

SIMULATED = ("street", "blockage")
MEASURED = ("scenario5", "scenario7", "scenario1", "scenario3", "scenario8")
POLICIES = ("neighbour", "filter-blind", "predictor", "filter")
BUDGETS = (0.25, 0.5, 1, 2, 3, 5, 8, 16)
COLD_SIMULATED = ("street", "canyon", "blockage")
COLD_BUDGETS = (1, 2, 3)


def needed(rows, target_db):
    probes = probes_needed(rows, target_db)
    if probes == np.inf:
        return f"over {BUDGETS[-1]}"
    return f"{BUDGETS[0]} or fewer" if probes <= BUDGETS[0] else f"{probes:.1f}"


def measure(data, workers):
    """The site's line of the first table, and its lines of the second."""
    rows = track(data, POLICIES, BUDGETS, folds=5, workers=workers).rows
    by_policy = [[row for row in rows if row["policy"] == policy] for policy in POLICIES]
    has_camera = np.isfinite(data.box).any()
    camera = track(data, "filter", BUDGETS, input="box", folds=5, workers=workers).rows if has_camera else None

    at_three = [row for row in rows if row["probes"] == 3]
    scores = [f"{row['top1']:.1f}, {row['power_loss_db']:.3f}" for row in at_three]
    first = ["Camera, GPS" if has_camera else "GPS", *scores, f"{at_three[-1]['step_ms']:.2f}"]
    second = []
    for target_db in TARGETS_DB:
        cells = [needed(own, target_db) for own in by_policy]
        second.append([f"{target_db} dB", *cells, needed(camera, target_db) if camera else ""])
        if max(probes_needed(own, target_db) for own in by_policy[1::2]) <= 8:  # both filters get there with few
            break
    return first, second


def cold_lines(data, priors, workers):
    """The site's line for each budget."""
    results = track(data, POLICIES, COLD_BUDGETS, cold=True, prior=priors, workers=workers)
    frames, lines = results.tables["frames"].query("policy == 'filter'"), []
    for probes in COLD_BUDGETS:
        rows = [row for row in results.rows if row["probes"] == probes]
        own = frames[frames["budget"] == probes]
        is_early = own["time_on_site_s"] < 20
        losses = [f"{own['loss_db'][part].mean():.3f}" for part in (is_early, ~is_early)]
        lines.append([probes, *(f"{row['top1']:.1f}, {row['power_loss_db']:.3f}" for row in rows), *losses])
    return lines


def name_of(site):
    return site.replace("scenario", "Scenario ") if site.startswith("scenario") else f"`{site}`"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_deepsense(parser)
    parser.add_argument("--sites", help="Presets and DeepSense scenarios, with commas.")
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--priors", help="With --cold: these sites, with commas, in place of the others of its kind.")
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    sites = options.sites.split(",") if options.sites else [*(MEASURED if options.deepsense else ()), *SIMULATED]
    if options.deepsense is None and any(site.startswith("scenario") for site in sites):
        parser.error("give --deepsense, or set BEAMTWIN_DEEPSENSE")
    logging.getLogger("beamtwin").setLevel(logging.ERROR)

    @cache
    def opened(site):
        if site.startswith("scenario"):
            return beamtwin.open(options.deepsense / f"{site}.zip")
        return beamtwin.simulate(site, frames=options.frames, seed=options.seed, images=False)

    policies = [f"`{policy}`" for policy in POLICIES]
    if options.cold:
        lines = []
        for site in sites:
            kind = MEASURED if site.startswith("scenario") else COLD_SIMULATED
            others = options.priors.split(",") if options.priors else kind
            priors = [opened(other) for other in others if other != site]
            lines += [[name_of(site), *map(str, line)] for line in cold_lines(opened(site), priors, options.workers)]
        print(markdown(["Data", "Probes", *policies, "`filter`, first 20 s", "`filter`, later"], lines))
        return

    scores, probes = [], []
    for site in sites:
        first, second = measure(opened(site), options.workers)
        scores.append([name_of(site), *first])
        probes += [[name_of(site), *line] for line in second]
    print(markdown(["Data", "Sensors", *policies, "`filter`, ms a step"], scores), end="\n\n")
    print(markdown(["Data", "Loss under", *policies, "`filter`, camera alone"], probes))


if __name__ == "__main__":
    main()
