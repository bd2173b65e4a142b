"""What each predictor costs to train and to run, on one thread. Prints a Markdown table.

The peer is the same network run by torch, and by onnxruntime from its export.
"""

import argparse
import tempfile
import time
import timeit
from pathlib import Path

import onnxruntime
import torch
from harness import markdown
from threadpoolctl import threadpool_limits

import beamtwin
from beamtwin.learning.export import export_onnx
from beamtwin.learning.training import fit

MODELS = "beamnet,beamnet-position,beamnet-history,bbox-mlp,position-mlp,mask-lenet,knn,power-kernel"


def best_ms(function, calls):
    return 1e3 * min(timeit.repeat(function, number=calls, repeat=7)) / calls


def measure(name, data, folder):
    start = time.perf_counter()
    predictor = fit(name, data)
    training_s = time.perf_counter() - start
    inputs = predictor.model.read(data)[predictor.model.present(data)]
    one = inputs[:1]
    module, tensor = predictor.model.module(predictor.weights, data.num_beams).eval(), torch.tensor(one)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(export_onnx(predictor, folder / name), settings)
    alone_ms = best_ms(lambda: predictor(one), 100)
    with torch.inference_mode():
        torch_ms = best_ms(lambda: module(tensor).softmax(1), 100)
    onnx_ms = best_ms(lambda: session.run(None, {predictor.model.input.kind: one}), 100)
    batch_us = 1e3 * best_ms(lambda: predictor.probabilities(data), 1) / len(inputs)
    figures = [f"{training_s:.2f}", f"{alone_ms:.3f}", f"{torch_ms:.3f}", f"{onnx_ms:.3f}", f"{batch_us:.1f}"]
    return [f"`{name}`", f"{predictor.parameters:,}", *figures]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--models", default=MODELS)
    options = parser.parse_args()
    small = {"camera.width_px": 320, "camera.height_px": 180}
    data = beamtwin.simulate("street", None, frames=options.frames, overrides=small, images="mask" in options.models)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        rows = [measure(name, data, Path(folder)) for name in options.models.split(",")]
    header = ["Model", "Parameters", "Training (s)", "One frame (ms)", "In torch (ms)", "In onnxruntime (ms)"]
    print(markdown([*header, "In a batch (µs a frame)"], rows))


if __name__ == "__main__":
    main()
