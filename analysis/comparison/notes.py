"""The sentences under a comparison's table: what was scored, and what was left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from beamtwin.analysis.comparison.entries import Entry
from beamtwin.analysis.results import Row
from beamtwin.analysis.verdicts import blockage_notes, few_passes_notes, sensor_of
from beamtwin.learning.protocol import stations_of
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import of_fixed_users

FEW_LABELS_SHARE = 0.8


def study_notes(
    data: Dataset, entries: Sequence[Entry], tested: np.ndarray, rows: Sequence[Row], details: dict[str, Any]
) -> list[str]:
    """tested: the frames that any row was tested on."""
    task = entries[0].model.task
    is_beam = task.name == BEAM.name
    labelled = tested[task.known(data if is_beam else entries[0].data)[tested]]
    subject = f"{data.num_beams} beams" if is_beam else f"task {task.name}"
    reading = (
        "Top-k and within_1db are in per cent"
        if is_beam
        else f"A {'higher' if task.higher_is_better else 'lower'} {task.main_score} is better"
    )
    passes = len(np.unique(data.pass_id[labelled]))
    notes = [
        f"{details['origin'].capitalize()} data, {subject}; split: {details['split']}; {len(labelled)} test frames in "
        f"{passes} pass{'' if passes == 1 else 'es'}. {reading}, and brackets hold 95% intervals over passes and "
        "seeds.",
        *_link_notes(data, labelled, details),
    ]
    fix = "Use more passes." if len(entries[0].offered) == len(data) else None
    notes += few_passes_notes("compare", details["split"], min(row["test_passes"] for row in rows), data, fix)
    if data.scenario is not None and any("position" in row["input"] for row in rows):
        error_m = max(data.scenario.station(number).gps.error_m for number in data.station_numbers)
        notes.append(f"The simulated GPS errs by {error_m:g} m on each axis (`gps.error_m`).")
    if len(data.site_names) > 1 and any("position" in row["input"] for row in rows):
        notes.append("Positions are east and north of each site's station, and carry over only if those face alike.")
    if is_beam:
        notes += _beam_notes(data, tested, details["noise_ceiling"])
    return notes


def _link_notes(data: Dataset, labelled: np.ndarray, details: dict[str, Any]) -> list[str]:
    notes = []
    links = np.unique(np.column_stack([data.site_id, data.station_id, data.user_id])[labelled], axis=0)
    if len(links) > len(np.unique(links[:, 0])):
        where = f"at {len(data.site_names)} sites" if len(data.site_names) > 1 else f"of {stations_of(data)}"
        notes.append(
            f"A frame is one link at one moment. Each row pools {len(links)} links {where}, and a pass counts once "
            "with all its links."
        )
    if len(data.site_names) > 1:
        sites = "; ".join(f"site{number} is {name}" for number, name in enumerate(data.site_names))
        by_site = details["split"].endswith("by site") and "training" not in details
        held_out = " Each is tested on models that never saw it." if by_site else ""
        notes.append(f"Sites: {sites}.{held_out} Intervals are for further passes at these sites, not for other sites.")
    simulated = [(member.scenario, member.station_numbers) for _, member in data.members() if member.scenario]
    stations = [scenario.station(number) for scenario, numbers in simulated for number in numbers]
    if len({(station.array, station.codebook, station.camera) for station in stations}) > 1:
        notes.append("These datasets differ in array, codebook or camera, yet each model serves them all.")
    return notes


def _beam_notes(data: Dataset, tested: np.ndarray, ceiling: dict[str, float]) -> list[str]:
    notes = []
    if outages := int(data.outage[tested].sum()):
        notes.append(f"{outages} further test frames are outages, which no beam serves; they are not scored.")
    if ceiling["top1"] < 99.5:
        notes.append(
            f"Measurement noise limits top-1 to about {ceiling['top1']:.0f} and top-3 to {ceiling['top3']:.0f}."
        )
    return notes


def few_labels_notes(data: Dataset, tested: np.ndarray) -> list[str]:
    """Says so if the best beam hardly changes, as on a fixed link."""
    labels = data.beam[tested][data.beam[tested] >= 0]
    share = np.sort(np.bincount(labels))[-2:].sum() / len(labels)
    if share < FEW_LABELS_SHARE or data.num_beams < 8:
        return []
    return [f"One of two beams is the best in {share:.0%} of the test frames, so top-k says little of a sensor here."]


def row_notes(entry: Entry, tested: np.ndarray, data: Dataset) -> list[str]:
    """The frames that a row leaves out because their labels were read. Rows on one layer give the same sentences."""
    layer, notes = entry.layer, []
    if layer:
        notes.append(f"Layer {layer.name}: transmitter chosen by {layer.transmitter}.")
        if read := int(((data.beam >= 0) & (entry.data.beam < 0))[entry.offered].sum()):
            notes.append(
                f"{read} test frames had their label read to choose the transmitter of layer {layer.name}, and are "
                "left out of its rows."
            )
    if seen := int(entry.seen[entry.offered].sum()):
        notes.append(f"{seen} frames were used in training {entry.label}, and are left out of its row.")
    if neighbours := int(np.isin(entry.data.pass_id[tested], entry.data.pass_id[entry.seen]).sum()):
        notes.append(
            f"{neighbours} test frames share a pass with frames that trained {entry.label}, which flatters it."
        )
    return notes


def fixed_user_notes(entry: Entry, tested: np.ndarray) -> list[str]:
    """How many of a row's frames without the input are of users that no camera could see."""
    if entry.model.blind or not entry.model.input.detected or entry.model.present(entry.data)[tested].all():
        return []
    scored = entry.data.subset(tested[entry.model.task.known(entry.data)[tested]])
    fixed = np.count_nonzero(of_fixed_users(scored))
    if not fixed:
        return []
    return [f"{fixed} of the test frames with no {entry.source} are of fixed users, which have no body to be seen."]


def best_under_blockage(entries: Sequence[Entry], rows: Sequence[Row]) -> list[str]:
    """For each sensor, how the row with the best top-1 fares with and without a line of sight."""
    rising = sorted(zip(entries, rows, strict=True), key=lambda pair: pair[1]["top1"])
    best = {sensor_of(entry.model.input.kind): (entry, row) for entry, row in rising if _is_judged(entry, entries)}
    return [note for entry, row in best.values() for note in blockage_notes(row, entry.label, entry.model.input.kind)]


def _is_judged(entry: Entry, entries: Sequence[Entry]) -> bool:
    """Of the rows on several inputs, only the networks get a sentence, unless there is none."""
    has_network = any(not other.model.baseline for other in entries)
    return not (entry.model.blind or (entry.model.baseline and has_network and len(entry.model.input.parts) > 1))
