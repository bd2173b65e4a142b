"""How many of our vehicles a detector trained on photographs finds. Prints a Markdown table; needs the vision extra."""

import argparse

import numpy as np
import simplejpeg
import torch
from harness import markdown
from scipy.optimize import linear_sum_assignment
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from beamtwin.common.boxes import overlap, to_corners
from beamtwin.scenes.scenario import load
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.sim.camera import Renderer
from beamtwin.sim.data.schema import vehicles_of

MODEL = "facebook/detr-resnet-50"
VEHICLES = ("car", "truck", "bus")
MIN_WIDTH_PX = 40
UNOCCLUDED = 0.95
"""The least visible share that counts. A vehicle that the image's edge cuts does not count."""


def matches(truth, found):
    """How many true boxes have a found box of their own at IoU 0.5."""
    good = overlap(to_corners(truth), to_corners(found)) >= 0.5
    return int(good[linear_sum_assignment(good, maximize=True)].sum())


def frames(names, time_of_day, count, seed):
    """Stored frames, each from a pass of its own, with the boxes that count."""
    for number, name in enumerate(names):
        scenario = load(name, {"look.time": time_of_day})
        renderer, camera = Renderer(scenario, build_site(scenario)), scenario.camera
        for index in range(number, count, len(names)):
            a_pass = make_pass(scenario, seed, index)
            shot = renderer.shots(a_pass, seed, index).render(
                np.random.default_rng([seed, index]).integers(len(a_pass))
            )
            objects = vehicles_of(shot.objects)
            edges = to_corners(objects["full_box"])
            counted = objects["visible_share"] >= UNOCCLUDED
            counted &= (objects["box"][:, 2] * camera.width_px > MIN_WIDTH_PX) & (np.abs(edges - 0.5) < 0.4999).all(
                axis=1
            )
            stored = simplejpeg.encode_jpeg(shot.rgb, camera.jpeg_quality, colorsubsampling="420")
            if counted.any():
                yield simplejpeg.decode_jpeg(stored), objects["box"][counted]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", default="street,canyon,junction,deepsense5,deepsense7")
    parser.add_argument("--frames", type=int, default=25, help="by day, and as many by night")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    processor, model = AutoImageProcessor.from_pretrained(MODEL), AutoModelForObjectDetection.from_pretrained(MODEL)
    wanted = torch.tensor([model.config.label2id[label] for label in VEHICLES])
    rows = []
    for time_of_day in ("day", "night"):
        counts = []
        for image, truth in frames(options.presets.split(","), time_of_day, options.frames, options.seed):
            with torch.inference_mode():
                output = model(**processor(images=image, return_tensors="pt"))
            scores, labels = output.logits[0].softmax(-1)[:, :-1].max(-1)
            boxes = [
                output.pred_boxes[0][torch.isin(labels, wanted) & (scores > least)].numpy() for least in (0.5, 0.9)
            ]
            counts.append([1, len(truth), *(matches(truth, found) for found in boxes)])
        images, total, *found = np.sum(counts, axis=0)
        rows.append([time_of_day, str(images), str(total), *(f"{number / total:.1%}" for number in found)])
    print(markdown(["Time", "Frames", "Vehicles", "Found, score over 0.5", "Found, score over 0.9"], rows))


if __name__ == "__main__":
    main()
