"""Time in outage on `corridor`, for tuned A3 and for foresight; and the speed of the Gymnasium environment."""

import argparse
import time

import numpy as np
from harness import markdown

import beamtwin
from beamtwin.analysis import track
from beamtwin.learning import BeamTracking

RULES = ("a3", "proactive-blind", "proactive")


def least_outage_percent(data, interruption_s, recovery_s):
    """Of a user that knows the whole future, and has every link's best beam for free."""
    env, lost, moments = BeamTracking(data), 0.0, 0
    frame_s = 1 / data.scenario.traffic.frame_rate_hz
    for rows in env.passes:
        ahead = np.zeros(rows.shape[1])
        for out in env.data.outage[rows][::-1]:
            ahead = out + np.minimum(ahead, ahead.min() + np.where(out, recovery_s, interruption_s) / frame_s)
        lost, moments = lost + ahead.min(), moments + len(rows)
    return 100 * lost / moments


def steps_per_second(data):
    env = BeamTracking(data)
    actions = [env.action_space.sample() for _ in range(20_000)]
    env.reset(seed=0)
    start = time.process_time()
    for action in actions:
        if env.step(action)[2]:
            env.reset()
    return len(actions) / (time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    data = beamtwin.simulate("corridor", frames=arguments.frames, seed=arguments.seed, images=False)
    lines = []
    for recovery_s, budgets in ((0.2, [3, 8]), (0.04, [3]), (1.0, [3])):
        rows = track(data, RULES, budgets, folds=5, recovery=recovery_s).rows
        for probes in budgets:
            found = [row for row in rows if row["probes"] == probes]
            cells = [f"{row['outage_percent']:.1f} ({row['handovers']})" for row in found]
            ratio = found[-1]["outage_percent"] / found[0]["outage_percent"]
            least = least_outage_percent(data, 0.04, recovery_s)
            lines.append([f"{recovery_s:g}", str(probes), *cells, f"{ratio:.2f}", f"{least:.1f}"])
    print(markdown(["Recovery (s)", "Probes", *(f"`{name}`" for name in RULES), "Ratio", "Least possible"], lines))
    for name, one in (("one station", data.at_station(0)), ("three stations", data)):
        print(f"Environment, {name}: {steps_per_second(one):,.0f} steps a second")


if __name__ == "__main__":
    main()
