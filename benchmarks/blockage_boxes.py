"""Blockage from real detected boxes, learnt from a twin and from scenario 17's future-1 training windows alone.

BEAMTWIN_DEEPSENSE names a folder with blockage_boxes.zip. Its CSVs are one user's layout: a cell is one frame's boxes.
"""

import csv
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
from harness import markdown

from beamtwin.analysis.twin.blockage.box_twin import WINDOW, fit_box_twin, from_corners
from beamtwin.learning import fit
from beamtwin.learning.readers import ALL_BOXES
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.supplied import BLOCKAGE_UNKNOWN

SCENARIOS = (17, 18, 20)
AHEAD = (5, 10)


def read_windows(scenario, ahead, part):
    """(window, frame, box, 5), newest first, and whether blockage follows."""
    name = f"scenario{scenario}/future-{ahead}/scenario{scenario}_dev_series_{part}_final.csv"
    with zipfile.ZipFile(Path(os.environ["BEAMTWIN_DEEPSENSE"]) / "blockage_boxes.zip") as archive:
        _, *rows = csv.reader(io.StringIO(archive.read(name).decode()))
    frames, corners = [], []
    for frame, cell in enumerate(cell for row in rows for cell in row[WINDOW - 1 :: -1]):
        values = json.loads(cell)
        for start in range(0, len(values) - 3, 5 if -1 in values else 4):  # -1 ends each of several boxes
            frames.append(frame)
            corners.append(values[start : start + 4])
    boxes = from_corners(np.array(frames), np.array(corners), len(rows) * WINDOW)
    return boxes.reshape(len(rows), WINDOW, -1, 5), np.array([int(row[WINDOW]) for row in rows])


def training_windows(tests):
    """Without those that share a frame's boxes with any test window."""
    windows, labels = read_windows(17, 1, "train")
    tested = {frame.tobytes() for boxes, _ in tests.values() for window in boxes for frame in window if frame.any()}
    apart = np.array([not any(frame.tobytes() in tested for frame in window) for window in windows])
    print(f"{apart.sum()} training windows; {(~apart).sum()} more share a frame with a test window.\n")
    return windows[apart], labels[apart]


def as_frames(windows, labels, column):
    """Each window as a pass: its frames, and then the next. Its own frames are clear until a box is on the column."""
    count, length = len(windows), WINDOW + 1
    boxes = np.zeros((count, length, *windows.shape[2:]), np.float32)
    boxes[:, :WINDOW] = windows[:, ::-1]
    blocked = np.full((count, length), -1)
    covered = (np.abs(windows[:, 1:, :, 0] - column) < windows[:, 1:, :, 2] / 2).any(axis=(1, 2))
    blocked[~covered, :WINDOW] = 0
    blocked[:, WINDOW] = labels
    recorded = np.tile(np.arange(length) < WINDOW, count)
    return boxes.reshape(-1, *boxes.shape[2:]), blocked.ravel(), np.repeat(np.arange(count), length), recorded


def dataset(boxes, blocked, pass_id, recorded):
    columns = {"line_of_sight": blocked == 0, "pass_id": pass_id, "box_recorded": recorded}
    data = Dataset.from_arrays(beam=np.zeros(len(boxes), int), num_beams=1, **columns)
    return data.replace(**{ALL_BOXES: boxes, BLOCKAGE_UNKNOWN: blocked < 0})


def main():
    tests = {(ahead, scenario): read_windows(scenario, ahead, "test") for ahead in AHEAD for scenario in SCENARIOS}
    windows, labels = training_windows(tests)
    fitted = fit_box_twin(windows[labels > 0], windows)
    frames = fitted.frames
    twin = (frames.column(ALL_BOXES), 1 * ~frames.line_of_sight, frames.pass_id + len(windows), frames.box_recorded)
    real = as_frames(windows, labels, fitted.blockers.column)
    trainings = {"the twin": dataset(*twin), "both": dataset(*map(np.concatenate, zip(real, twin, strict=True)))}
    rows = []
    for model, source in (("constant-speed", "the twin"), ("blocknet", "the twin"), ("blocknet", "both")):
        rows.append([f"`{model}`", source])
        for ahead in AHEAD:
            predictor = fit(model, trainings[source], task="blockage", input="boxes", ahead=ahead)
            scores = []
            for scenario in SCENARIOS:
                asked, comes = tests[ahead, scenario]
                alarm = predictor(asked.reshape(len(asked), WINDOW, -1))[:, 0] < 0.5
                scores.append(100 * np.mean(alarm == comes))
            rows[-1].append(f"{np.mean(scores):.1f} ({', '.join(f'{score:.1f}' for score in scores)})")
    print(markdown(["Model", "Learnt from", *(f"{ahead} ahead: mean (17, 18, 20)" for ahead in AHEAD)], rows))
    print(f"\n{fitted.blockers}, {fitted.road}, {fitted.missed_share:.0%} of boxes missed")


if __name__ == "__main__":
    main()
