"""Every command and its Python function, on a small input and on one ten times as large. Prints a Markdown table.

python benchmarks/commands.py [NAME ...] [--cpu] [--folder SCRATCH]

A command is timed from the start of its process, and `view` until its page is served. A function is timed in this
process, after one small call that loads what it needs. Memory is the peak of the command and its workers together.
"""

import argparse
import logging
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

import numpy as np
import psutil
import trimesh
from harness import family, print_header, print_row, processor_s, watch_command

import beamtwin
from beamtwin import analysis, learning, sim
from beamtwin.scenes.scenario import load, presets

GROWTH = 10
SCENE = """<scene version="2.1.0"><bsdf type="diffuse" id="mat-itu_concrete"/>
<shape type="ply"><string name="filename" value="{}"/><ref id="mat-itu_concrete" name="bsdf"/></shape></scene>"""


class Inputs:
    """Files of a given size, each made when it is first needed."""

    def __init__(self, folder):
        self.folder = folder

    def made(self, name, make):
        if not (self.folder / name).exists():
            make(self.folder / name)
        return self.folder / name

    def data(self, frames, images=False):
        name = f"{'images' if images else 'boxes'}-{frames}"
        return self.made(name, partial(beamtwin.simulate, "street", frames=frames, seed=2, images=images))

    def download(self, frames):
        return self.made(f"download-{frames}", partial(sim.export, self.data(frames), "deepsense"))

    def model(self):
        return self.made("model.safetensors", partial(learning.train, self.data(400), "beamnet"))

    def predictions(self, frames):
        return self.made(f"{frames}.csv", lambda file: analysis.predict(self.model(), self.data(frames), output=file))

    def town(self, buildings):
        """Blocks of 20 m on a grid of 40 m, with a crossing at the origin."""
        side = int(np.ceil(np.sqrt(buildings)))
        places = [(40 * (n % side - side // 2) + 20, 40 * (n // side - side // 2) + 20) for n in range(buildings)]
        blocks = [trimesh.creation.box((20, 20, 15)).apply_translation((x, y, 7.5)) for x, y in places]
        ground = trimesh.creation.box((50 * side, 50 * side, 1)).apply_translation((0, 0, -0.5))
        mesh = self.made(f"town-{buildings}.ply", trimesh.util.concatenate([ground, *blocks]).export)
        return self.made(f"town-{buildings}.xml", lambda file: file.write_text(SCENE.format(mesh.name)))

    def points(self, count):
        points = np.column_stack([np.linspace(-100, 100, count), np.full(count, 3), np.full(count, 1.5)])
        return self.made(f"points-{count}.csv", lambda file: np.savetxt(file, points, delimiter=","))


class Case(NamedTuple):
    function: Callable
    small: int
    unit: str
    """Of the size. Without one, the command has no input that grows."""
    given: Callable
    """From the size: the positional arguments, and then a dict of the options whose values are not shown."""
    options: dict = {}  # noqa: RUF012
    output: str | None = "out"


def cases(inputs):
    def on_data(frames):
        return inputs.data(frames), {}

    def with_model(frames):
        return inputs.model(), inputs.data(frames), {}

    def on_street(frames):
        return "street", {"frames": frames}

    def on_points(count):
        scene = {"tx": [0, 0, 6], "rx": inputs.points(count), "carrier_ghz": 28}
        return inputs.town(30), scene

    few_draws = {"shots": [5, 20], "seeds": 1, "ablation": False}
    return {
        "run": Case(beamtwin.run, 200, "frames", on_street),
        "simulate": Case(beamtwin.simulate, 200, "frames", on_street),
        "scenario list": Case(lambda: [load(name) for name in presets()], 1, "", lambda _: ({},), output=None),
        "scenario show": Case(lambda name: load(name).to_toml(), 1, "", lambda _: ("street", {}), output=None),
        "scenario plan": Case(analysis.plan, 30, "buildings", lambda n: (inputs.town(n), {}), {"suggest": 1}, "a.png"),
        "scenario preview": Case(analysis.preview, 1, "", lambda _: ("street", {}), output="a.png"),
        "trace": Case(sim.trace, 1000, "receivers", on_points, output=None),
        "import": Case(sim.import_data, 400, "frames", lambda n: (inputs.download(n), {})),
        "info": Case(sim.info, 400, "frames", on_data, output=None),
        "detect": Case(analysis.detect, 25, "images", lambda n: (inputs.data(n, images=True), {})),
        "train-detector": Case(
            learning.train_detector, 2, "frames and steps", lambda n: ({"frames": n, "steps": n},), {}, "a.safetensors"
        ),
        "train": Case(learning.train, 400, "frames", on_data, output="a.safetensors"),
        "evaluate": Case(analysis.evaluate, 400, "frames", with_model),
        "predict": Case(analysis.predict, 400, "frames", with_model, output="a.csv"),
        "compare": Case(analysis.compare, 400, "frames", on_data, {"models": ["beamnet", "bbox-mlp"]}),
        "score": Case(analysis.score, 400, "frames", lambda n: (inputs.predictions(n), inputs.data(n), {})),
        "export-model": Case(learning.export_onnx, 1, "", lambda _: (inputs.model(), {}), output="a.onnx"),
        "track": Case(analysis.track, 400, "frames", on_data),
        "calibrate": Case(analysis.calibrate, 400, "frames", on_data, output="a.toml"),
        "transfer": Case(analysis.transfer, 400, "frames", on_data, few_draws),
        "sweep": Case(analysis.sweep, 400, "frames", on_data, {"antennas": [8, 16, 32, 64]}),
        "export": Case(sim.export, 400, "frames", on_data, {"format": "deepmimo"}),
        "split": Case(lambda data, output: sim.write_split(data, output), 400, "frames", on_data),
        "view": Case(analysis.view, 400, "frames", lambda n: (inputs.data(n), {"port": 0}), output=None),
    }


def as_words(options):
    """Python's keyword arguments as a command's options."""
    words = []
    for key, value in options.items():
        if value is False:
            words.append(f"--no-{key}")
        else:
            words += [
                f"--{key.replace('_', '-')}",
                ",".join(map(str, value)) if isinstance(value, list) else str(value),
            ]
    return words


def is_served(printed):
    """Whether `view` has printed its address. If so, its page is fetched."""
    address = re.search(r"Open (\S+) in a browser", printed)
    if address:
        urlopen(address[1]).close()
    return address is not None


def time_function(call, cpu):
    clock = (lambda: processor_s(family(psutil.Process()))) if cpu else time.perf_counter
    start = clock()
    with redirect_stdout(sys.stderr):
        result = call()
        if not hasattr(result, "url"):
            return clock() - start
        with result:
            urlopen(result.url).close()
            return clock() - start


def measure(name, case, scratch, cpu):
    """The table's row."""

    def arguments(size):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        *positional, options = case.given(size)
        return positional, options | case.options | ({"output": scratch / case.output} if case.output else {})

    def through_python(size):
        positional, options = arguments(size)
        return time_function(partial(case.function, *positional, **options), cpu)

    def through_command(size):
        positional, options = arguments(size)
        words = [*name.split(), *positional, *as_words(options)]
        spent = watch_command(*words, is_done=is_served if name == "view" else None)
        return spent.processor_s if cpu else spent.wall_s, spent.peak_mb

    sizes = [case.small, GROWTH * case.small] if case.unit else [case.small]
    through_python(case.small)
    command_s, peak_mb = zip(*map(through_command, sizes), strict=True)
    python_s = [through_python(size) for size in sizes]

    def pair(values, form):
        return " / ".join(format(value, form) for value in values)

    shown = " ".join([name, *as_words(case.options)])
    size = f"{pair(sizes, ',')} {case.unit}" if case.unit else ""
    return f"`{shown}`", size, pair(command_s, ".1f"), pair(python_s, ".2f"), pair(peak_mb, ".0f")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="commands to time, such as track or scenario; by default all")
    parser.add_argument("--cpu", action="store_true", help="give processor seconds, for a machine that is not idle")
    parser.add_argument("--folder", type=Path, help="keep the inputs here, for the next run")
    options = parser.parse_args()
    logging.getLogger("beamtwin").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        every = cases(Inputs(folder))
        if unknown := set(options.names) - {*every, "scenario"}:
            parser.error(f"there is no command {', '.join(unknown)}; choose from {', '.join(every)}")
        unit = "processor s" if options.cpu else "s"
        print_header("Command", "Input", f"Command ({unit})", f"Python ({unit})", "Peak MB")
        for name, case in every.items():
            if not options.names or {name, name.split()[0]} & set(options.names):
                print_row(*measure(name, case, Path(scratch) / "outputs", options.cpu))


if __name__ == "__main__":
    main()
