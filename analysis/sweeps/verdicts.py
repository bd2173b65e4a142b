"""What a sweep's table means, in words."""

import math
from collections.abc import Sequence

import numpy as np

from beamtwin.analysis.results import Row
from beamtwin.analysis.sweeps.grid import DESIGN, ROWS
from beamtwin.analysis.sweeps.model_scores import SHARE_OF_FRAMES, WITHIN_DB
from beamtwin.analysis.sweeps.summary import Summary, how, ideal_gain_db, model_columns, station_elements
from beamtwin.analysis.verdicts import blockage_notes, input_notes
from beamtwin.learning.readers import READERS
from beamtwin.sim.data.ranging import RANGING_SENSORS

NEAR_BEST = 0.02
"""A smaller design is named if its rate is within this share of the best."""
NEAR_FIELD_DB = 1.0


def answer(summaries: Sequence[Summary]) -> list[str]:
    """The sentences that a report opens with. Where there are several stations, each says which it is about."""
    sentences = []
    for summary in summaries:
        if summary.is_constant:
            said = ["No key that is varied changes these rows."]
        else:
            said = [*recommendation(summary), *camera_limit(summary), *near_field(summary)]
        sentences += [f"{summary.name}. {sentence}" if summary.name else sentence for sentence in said]
    if not summaries[0].models:
        sentences.append(
            "No predictor was trained. Add --models beamnet to see where the camera stops being precise enough."
        )
    return sentences


def recommendation(summary: Summary) -> list[str]:
    """Which design serves best, with each way of finding the beam."""
    method, rows = summary.winner, summary.rows
    best = summary.best(method)
    top = summary.rate(best, method)
    held = f" at {summary.label(best, summary.conditions)}" if summary.conditions else ""
    if top == 0:
        return [f"No point{held} leaves any rate: every frame is an outage. Raise receiver.transmit_power_dbm."]
    said = f"Best{held}: {summary.design(best)} with {how(method)}, which leaves {top:.2f} bit/s/Hz."
    varies_size = "antennas" in summary.axes or ROWS in summary.axes
    largest = varies_size and station_elements(rows[best]) == max(map(station_elements, rows))
    if largest and rows[best]["near_field_loss_db"] < NEAR_FIELD_DB:
        said += " That is the largest array swept, so a larger one may serve better."
    enough = [point for point in summary.main if summary.rate(point, method) >= (1 - NEAR_BEST) * top]
    small = min(
        enough, key=lambda point: (station_elements(rows[point]), rows[point]["beams"], -summary.rate(point, method))
    )
    if small != best:
        said += f" The smallest design within {NEAR_BEST:.0%} of it is {summary.design(small)}"
        said += f"{_behind(summary, best, method, small, method)}."
    sentences = [said]
    for other in summary.methods:
        if other != method:
            point = summary.best(other)
            sentences.append(
                f"With {how(other)} the best is {summary.design(point)}, at {summary.rate(point, other):.2f} bit/s/Hz"
                f"{_behind(summary, best, method, point, other)}."
            )
    return sentences


def _behind(summary: Summary, best: int, method: str, point: int, other: str) -> str:
    lead = summary.lead(best, method, point, other)
    if lead is None:
        return ""
    if math.isnan(lead.low):
        return ", though one pass can't show whether that gap is real"
    unsure = "" if lead.low > 0 else ", which is within the uncertainty"
    return f": {lead.mean:.2f} [{lead.low:.2f}, {lead.high:.2f}] bit/s/Hz behind{unsure}"


def camera_limit(summary: Summary) -> list[str]:
    """Where each model's first choice is within WITHIN_DB of the best beam, and in which frames it fails."""
    sentences = []
    for model in summary.models:
        best = summary.best(model)
        line = next(group for group in summary.groups(summary.axes[1:]) if best in group)
        line = [point for point in line if f"{model}_power_loss_db" in summary.rows[point]]
        if not line:
            sentences.append(f"{model} had no frame with a path and a record of its input to be tested on.")
            continue
        held = f"At {summary.label(best, summary.axes[1:])}, " if summary.axes[1:] else ""
        verdict, point = _precision(summary, model, line)
        row = summary.rows[point]
        sentences.append(
            f"{held}{model} {verdict}. At {summary.label(point, summary.axes[:1])}, its first choice loses "
            f"{row[f'{model}_power_loss_db']:.2f} dB on average over {row[f'{model}_test_frames']:,} frames (the bar "
            f"is {WITHIN_DB:g} dB), and being within {WITHIN_DB:g} dB in {SHARE_OF_FRAMES:.0%} of them takes "
            f"{row[f'{model}_beams_to_try']} of the {row['beams']} beams."
        )
        sentences += _failures(row, model, summary.details["inputs"].get(model))
    return sentences


def _precision(summary: Summary, model: str, line: Sequence[int]) -> tuple[str, int]:
    """The verdict on the points along the first axis, and the point whose figures back it."""
    axis = summary.axes[:1]
    loss_db = {point: summary.rows[point][f"{model}_power_loss_db"] for point in line}
    good = [point for point in line if loss_db[point] <= WITHIN_DB]
    poor = [point for point in line if loss_db[point] > WITHIN_DB]
    if not good:
        return "is not precise enough at any point", min(poor, key=loss_db.__getitem__)
    if not poor:
        verdict, shown = "is precise enough at every point", max(good, key=loss_db.__getitem__)
    elif axis[0] in DESIGN and good[-1] < poor[0]:
        verdict, shown = f"is precise enough up to {summary.label(good[-1], axis)}", poor[0]
    else:
        verdict, shown = f"is precise enough only at {_listed(summary, good)}", min(poor, key=loss_db.__getitem__)
    unsure = [point for point in good if not summary.rows[point][f"{model}_power_loss_db_high"] <= WITHIN_DB]
    if unsure:
        verdict += f", though these passes are too few to be sure of that at {_listed(summary, unsure)}"
    return verdict, shown


def _listed(summary: Summary, points: Sequence[int]) -> str:
    return " and ".join(summary.label(point, summary.axes[:1]) for point in points)


def _failures(row: Row, model: str, kind: str | None) -> list[str]:
    """How a model does in the frames that are hard for it, which a mean hides. kind: its input; None if it is blind."""
    if row["outage_percent"] == 100:
        return [f"Every frame is an outage there, so {model} had nothing to learn from."]
    if kind is None:
        return []
    scores, fate = model_columns(row, model), "counts as a miss, and gets the net rate of hierarchical search"
    sensor = READERS[kind].sensor if kind in RANGING_SENSORS else "The camera"
    return [*input_notes(scores, kind, fate, sensor), *blockage_notes(scores, model, kind)]


def near_field(summary: Summary) -> list[str]:
    """Whether the gain saturates because the vehicles are in the array's near field."""
    rows = [summary.rows[point] for point in summary.main]
    near = [row for row in rows if row["near_field_loss_db"] >= NEAR_FIELD_DB]
    if not near:
        return []
    worst = max(near, key=lambda row: (row["near_field_loss_db"], row["gain_db"]))
    said = (
        f"The gain saturates in the near field from {min(map(station_elements, near))} antennas on: the wavefront "
        f"curves across the array, and the beams are plane. At {station_elements(worst)} antennas the Fresnel "
        f"integral puts that loss at {worst['near_field_loss_db']:.1f} dB"
    )
    if math.isfinite(worst["gain_db"]):
        said += f", and the gain is {worst['gain_db']:.1f} dB of an ideal {ideal_gain_db(worst):.1f} dB"
    return [said + "."]


def definitions(summaries: Sequence[Summary]) -> list[str]:
    details, rows = summaries[0].details, [row for summary in summaries for row in summary.rows]
    frames = sum(summary.rows[0]["rate_frames"] for summary in summaries)
    sentences = [
        f"Net rates are log2(1 + SNR) in bit/s/Hz, less {details['trial_share']:.2%} of the time for each beam tried; "
        "an outage counts as 0. Every probe is measured in the link's noise, and rates and losses are taken on true "
        "powers. Brackets are 95% intervals over passes."
    ]
    if summaries[0].stations:
        sentences.append(
            "A row averages over every link of its stations, whichever station would serve the user, and each link has "
            "the band to itself, with no interference. Stations share a row if they have equally many antennas and "
            "beams; --station N scores one."
        )
    if details["models"]:
        boxes = f"layer {details['layer']}" if details["layer"] else "the simulator, free of any detector's error"
        if details["detector"]:
            boxes = f"the detector {details['detector']}, run at each point, and the GPS chooses the user among them"
        sentences.append(
            f"Models are trained and tested in {details['split']} on {frames:,} frames, which all rates "
            f"share. They try their {details['tries']} likeliest beams, and search hierarchically where their input "
            f"is absent. Boxes and masks come from {boxes}."
        )
        if summaries[0].stations:
            whose = "its own sensors" if details["camera"] is None else f"the view of station {details['camera']}"
            sentences[-1] += f" Each station trains its own model, on {whose}."
        if details["fixed_users_unseen"]:
            sentences.append("Fixed users have no body to be seen, so their frames are among the camera's misses.")
    outages = max(row["outage_percent"] for row in rows)
    if outages:
        sentences.append(
            f"Up to {outages:.1f}% of a point's frames are outages. No model learns from them, but losses, top-k and "
            "the beams to try count every frame that has a path."
        )
    late = np.nanmax([0, *(row["late_energy_percent"] for row in rows)])
    if late >= 5:
        sentences.append(
            f"Up to {late:.0f}% of a point's energy comes after the cyclic prefix. It counts as signal, so those rates "
            "are optimistic; lengthen ofdm.cyclic_prefix_samples."
        )
    return sentences
