"""Compare a network of your own with beamnet and the baselines, and make a figure and a table of the result.

python examples/own_model.py OUTPUT [--data scenario5.zip]
"""

import argparse
from pathlib import Path

from torch import nn

import beamtwin
from beamtwin import analysis
from beamtwin.learning import Network


def two_layers(num_beams):
    """From the box (x, y, width, height) to one logit for each beam."""
    return nn.Sequential(nn.Linear(4, 128), nn.GELU(), nn.Linear(128, 128), nn.GELU(), nn.Linear(128, num_beams))


ours = Network(two_layers, input="box", name="two_layers")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--data", help="a dataset or a DeepSense download; by default the preset street is simulated")
    parser.add_argument("--frames", type=int, default=3000)
    options = parser.parse_args()

    data = options.data or beamtwin.simulate("street", frames=options.frames, images=False)
    results = analysis.compare(data, [ours, "beamnet"], output=options.output)
    print(results)
    results.plot(names={"two_layers": "Ours"}).savefig(options.output / "top-k.pdf")
    table = results.to_latex(
        ["model", "top1", "power_loss_db"], caption="Beam prediction from boxes", label="tab:beams"
    )
    (options.output / "table.tex").write_text(table, encoding="utf-8")
