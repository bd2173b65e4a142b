"""`beamtwin evaluate`: a trained model's scores on any data."""

from dataclasses import replace

import numpy as np

from beamtwin.analysis.comparison.entries import Entry
from beamtwin.analysis.comparison.rows import Predictions, costs, make_results
from beamtwin.analysis.comparison.stations import merge_groups
from beamtwin.analysis.results import Results
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.job import Job
from beamtwin.learning.catalogue import ModelLike
from beamtwin.learning.predictor import Predictor, load_predictor
from beamtwin.learning.protocol import Protocol, stations_of
from beamtwin.learning.serving import served_groups
from beamtwin.learning.sources import named_files
from beamtwin.learning.tasks.catalogue import TaskLike
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import Data
from beamtwin.sim.data.splits import Split


@checked
def evaluate(
    model: Predictor | StrPath,
    data: Data,
    *,
    task: TaskLike | None = None,
    split: StrPath | None = None,
    beams: int | None = None,
    layer: str | None = None,
    station: int | None = None,
    camera: int | None = None,
    network: ModelLike | None = None,
    device: str = "auto",
    output: StrPath | None = None,
    overwrite: bool = False,
) -> Results:
    """Score a model on the frames that were not used in training: all of them, or those in the test part of `split`.

    A frame in which the sensor did not see the UE is a miss. It leaves the score only if the data lacks its record.
    Each group of like stations gets a row, if it has the model's codebook and input.

    task: your own task, if the model learnt one.
    layer: take boxes and masks from a detector.
    network: your own network, if the file holds its weights.
    output: a folder for the tables and the report.
    """
    protocol = Protocol(split or "pass", beams=beams, layer=layer, station=station, camera=camera)
    job = Job(output, overwrite, device=device)
    with job.claim_folder("evaluate", inputs=[model, *protocol.inputs(data), *named_files(network, task)]) as out:
        predictor = load_predictor(model, network, device, task)
        if not predictor.model.input.detected:
            protocol = replace(protocol, layer=None)
        whole = protocol.open_with_all_beams(data)
        job.check_apart(whole)
        groups, left_out = served_groups(predictor, protocol.groups(whole, predictor.task))
        title, by_group = f"{predictor.name} on {whole.name}", []
        for group in groups:
            where = f", {stations_of(group)}" if len(groups) > 1 else ""
            by_group.append(_score(title + where, predictor, group, None if split is None else protocol.splits(group)))
        results = merge_groups(title, whole, by_group, left_out)
        if out:
            results.save(out)
    return results


def _score(title: str, predictor: Predictor, data: Dataset, splits: list[Split] | None) -> Results:
    tests = [np.arange(len(data))] if splits is None else [part.test for part in splits]
    entry = Entry(predictor.model, data, tests, predictor)
    if entry.seen[entry.offered].all():
        raise InputError(
            f"Every test frame of {data.quoted} was used in training this model, so none can score it. Use other "
            "data, or the split that it was trained with."
        )
    frames = entry.tested(entry.offered)
    if not len(frames):
        raise predictor.lacks_input(data)
    test = entry.data.subset(frames)
    notes = [f"The model was trained on {predictor.training['origin']} data, {predictor.training['data']}."]
    details = {"split": splits[0].kind if splits else "all unseen frames", "training": predictor.training}
    outcome = Predictions(entry, frames, predictor.predictions(test)[None], costs(predictor, test))
    return make_results(title, [outcome], data, details, notes)
