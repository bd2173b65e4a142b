"""What `radio.diffraction_range_db` saves and what it costs, against keeping every diffracted path."""

import argparse

import numpy as np
from harness import markdown
from radio_work import Work

from beamtwin.scenes.streets import build_site
from beamtwin.sim.link import Link
from beamtwin.sim.paths import Paths
from beamtwin.sim.tracing import make_tracer

PRESETS = ("street", "blockage")
RANGES_DB = (300, 60, 50, 40)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1000)
    frames = parser.parse_args().frames
    header, rows = ["Range (dB)"], [[str(range_db)] for range_db in RANGES_DB]
    for preset in PRESETS:
        header += [f"`{preset}`: paths a frame", "Same label", "Worst SNR error (dB)"]
        work = Work(preset, diffraction=True)
        passes, every = work.passes(frames, every=3), None
        for range_db, row in zip(RANGES_DB, rows, strict=True):
            scenario = work.scenario.override({"radio.diffraction_range_db": range_db})
            tracer = make_tracer(scenario, build_site(scenario))
            paths = Paths.concatenate([tracer.trace(a_pass) for a_pass in passes])
            measured = Link(scenario).measure(paths, np.random.default_rng(0))
            every = every or measured
            same, error_db = measured["beam"] == every["beam"], np.abs(measured["snr_db"] - every["snr_db"])
            row += [f"{len(paths.delay_s) / frames:.0f}", f"{same.mean():.1%}", f"{np.nanmax(error_db):.2f}"]
    print(markdown(header, rows))


if __name__ == "__main__":
    main()
