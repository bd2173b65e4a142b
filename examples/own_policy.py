"""Run a beam-tracking policy of your own in closed loop, beside two built-in ones.

python examples/own_policy.py OUTPUT [--data scenario5.zip]
"""

import argparse
from pathlib import Path

import numpy as np

import beamtwin
from beamtwin import analysis
from beamtwin.learning import Policy


class CameraAndLastBeam(Policy):
    """Probes the beam that served last, and with the rest of the budget those that the sensors find likeliest."""

    name = "ours"

    def reset(self):
        self.beam = None

    def step(self, frame):
        if frame.evidence is not None:
            ranked = np.argsort(-frame.evidence)
        else:
            ranked = np.argsort(np.abs(np.arange(frame.num_beams) - (self.beam or 0)))
        if self.beam is not None:
            ranked = np.concatenate([[self.beam], ranked[ranked != self.beam]])
        beams = ranked[: int(min(frame.budget, frame.allowance))]
        self.beam = beams[frame.probe(beams).argmax()] if len(beams) else ranked[0]
        return self.beam


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--data", help="a dataset or a DeepSense download; by default the preset street is simulated")
    parser.add_argument("--frames", type=int, default=3000)
    options = parser.parse_args()

    data = options.data or beamtwin.simulate("street", frames=options.frames, images=False)
    results = analysis.track(data, [CameraAndLastBeam, "predictor", "neighbour"], [2, 3, 5, 8], output=options.output)
    print(results)
    results.plot().savefig(options.output / "loss.pdf")
    results.plot("top1").savefig(options.output / "top-1.pdf")
