"""The view: from the end of a drag until the new frame, powers and 3D scene are handed to the browser. Prints a table.

No browser runs, so its own drawing is not counted.
"""

import argparse
import time
from functools import partial

import numpy as np
from harness import markdown

from beamtwin.analysis import view

CASES = {"`street`": {}, "`street` with LiDAR": {"lidar.enabled": True}}


def drag_seconds(page, position_m, yaw_deg):
    start = time.perf_counter()
    page.ask(partial(page.draft.move, 0, position_m, yaw_deg))
    page.settle()
    seconds = time.perf_counter() - start
    if "Best beam" not in page.readout.words.content:
        raise SystemExit(f"No frame was drawn at {position_m}: {page.readout.words.content}")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drags", type=int, default=20)
    drags, rng, lines = parser.parse_args().drags, np.random.default_rng(0), []
    for name, overrides in CASES.items():
        with view("street", port=0, overrides=overrides) as page:
            station = page.draft.scenario.base_station
            places_m = station.position_m + rng.uniform([-10, -1, 0], [10, 3, 0], (drags, 3))
            seconds = [drag_seconds(page, place_m, station.yaw_deg + rng.uniform(-15, 15)) for place_m in places_m]
        lines.append([name, f"{np.median(seconds):.2f}", f"{max(seconds):.2f}"])
    print(markdown([f"{drags} drags of the base station", "Median (s)", "Longest (s)"], lines))


if __name__ == "__main__":
    main()
