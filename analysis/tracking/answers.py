"""What the rows of `track` say, in words: how many probes the sensors are worth, and what foresight saves."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from beamtwin.analysis.intervals import Interval, paired_interval
from beamtwin.analysis.results import Row
from beamtwin.analysis.scoring import FOLDS_WIDEN_GAIN
from beamtwin.analysis.verdicts import ONE_PASS
from beamtwin.learning.inputs import CAMERA_INPUTS

TARGETS_DB = (0.1, 0.5)
"""The losses at which probes are counted: the first that both sides reach."""
NO_LOSS_DB = 0.001
LEAST_SAVING = 0.1
"""A smaller share of the probes is no saving."""
SENSORS = {"position": "GPS", "lidar": "LiDAR", "radar": "radar", "boxes": "the camera"}


def answers(
    rows: Sequence[Row], frames: Sequence[pd.DataFrame], read: Mapping[str, Sequence[str]], folded: bool
) -> list[str]:
    """frames: each row's table of frames. read: the sensors' fields that each policy read."""
    widen = FOLDS_WIDEN_GAIN if folded else 1.0
    paired = [row | {"frames": table} for row, table in zip(rows, frames, strict=True)]
    trackers = [row for row in paired if not row.get("is_handover")]
    seeing, blind = ([row for row in trackers if row["uses_sensors"] is wanted] for wanted in (True, False))
    seeing, said = [row for row in seeing if read[row["policy"]]], []
    if seeing and blind:
        saved = _probes_saved(seeing, blind, _sensors([field for row in seeing for field in read[row["policy"]]]))
        said += [_with_caution(text, rows) for text in saved]
        said += _loss_saved(seeing, blind, read, widen)
    return said + _outage_saved(paired, widen)


def least_loss(rows: Sequence[Row]) -> str:
    """The answer where no policy with sensors can be set against one without."""
    probes = usual_budget(rows)
    rivals = [row for row in rows if row["probes"] == probes]
    best = min(rivals, key=lambda row: row["power_loss_db"])
    loss = f"{best['power_loss_db']:.3f} dB"
    tied = [row["policy"] for row in rivals if row is not best and f"{row['power_loss_db']:.3f} dB" == loss]
    said = f"With {budget_text(probes)}, {best['policy']} loses {loss}"
    if tied:
        said += f", the same as {' and '.join(tied)}"
    elif len(rivals) > 1:
        said += f", the least of {len(rivals)} policies"
    return _with_caution(f"{said}.", rows)


def _with_caution(said: str, rows: Sequence[Row]) -> str:
    return f"{said} {ONE_PASS}" if rows[0].get("test_passes") == 1 else said


def probes_needed(rows: Sequence[Row], target_db: float) -> float:
    """The probes at which one policy's loss first falls under a target, between two budgets on logarithmic axes.

    It is the lowest budget's if that is enough, and infinite if the highest is not.
    """
    before = None
    for row in sorted(rows, key=lambda row: row["probes"]):
        if row["power_loss_db"] < target_db:
            if before is None or min(before["probes_used"], row["power_loss_db"]) <= 0:
                return row["probes_used"]
            share = np.log(before["power_loss_db"] / target_db) / np.log(before["power_loss_db"] / row["power_loss_db"])
            return float(before["probes_used"] * (row["probes_used"] / before["probes_used"]) ** share)
        before = row
    return np.inf


def _probes_saved(seeing: Sequence[Row], blind: Sequence[Row], sensors: str) -> list[str]:
    lowest, highest = (extreme(row["probes"] for row in seeing) for extreme in (min, max))
    if lowest == highest:
        return []
    blind = [row for row in blind if row["probes"] <= highest]
    for target_db in TARGETS_DB:
        (ours, our_policy), (theirs, their_policy) = _fewest(seeing, target_db), _fewest(blind, target_db)
        if max(ours, theirs) < np.inf:
            break
    question = f"How many probes do we gain from {sensors}?"
    if min(ours, theirs) == np.inf:
        return [f"{question} No policy loses under {target_db} dB with {budget_text(highest)}; try more."]
    if max(ours, theirs) <= lowest:
        return [f"{question} Either way, a budget of {lowest:g} loses under {target_db} dB; try a lower one."]
    if ours > (1 - LEAST_SAVING) * theirs:
        answer = "None"
    else:
        is_bound = ours <= lowest or theirs == np.inf
        answer = f"{'At least' if is_bound else 'About'} {min(theirs, highest) - ours:.1f} a frame"

    def needs(probes: float) -> str:
        if probes == np.inf:
            return f"over {highest:g}"
        return f"{probes:.2g} or fewer" if probes <= lowest else f"{probes:.1f}"

    return [
        f"{question} {answer}. To lose under {target_db} dB, {our_policy} needs {needs(ours)}, and {their_policy}, "
        f"the best without sensors, needs {needs(theirs)}."
    ]


def _fewest(rows: Sequence[Row], target_db: float) -> tuple[float, str]:
    """The fewest probes that any of these policies needs, and its name. If none gets there, the one that is nearest."""
    by_loss = dict.fromkeys(row["policy"] for row in sorted(rows, key=lambda row: row["power_loss_db"]))
    needed = [(probes_needed([row for row in rows if row["policy"] == name], target_db), name) for name in by_loss]
    return min(needed, key=lambda pair: pair[0])


def _loss_saved(
    seeing: Sequence[Row], blind: Sequence[Row], read: Mapping[str, Sequence[str]], widen: float
) -> list[str]:
    probes = usual_budget(seeing)
    ours, theirs = (
        min((row for row in rows if row["probes"] == probes), key=lambda row: row["power_loss_db"])
        for rows in (seeing, blind)
    )
    sensors = _sensors(read[ours["policy"]])
    if max(ours["power_loss_db"], theirs["power_loss_db"]) < NO_LOSS_DB:
        return [f"With {budget_text(probes)}, {theirs['policy']} loses under {NO_LOSS_DB} dB without {sensors}."]
    table = ours["frames"]
    gain = paired_interval(theirs["frames"]["loss_db"], table["loss_db"], table["pass_id"].to_numpy(), (), widen)
    return [
        f"With {budget_text(probes)}, {ours['policy']} loses {ours['power_loss_db']:.3f} dB with {sensors}, and "
        f"{theirs['policy']} {theirs['power_loss_db']:.3f} dB without. {_judged(gain, 'dB')}"
    ]


def _outage_saved(rows: Sequence[Row], widen: float) -> list[str]:
    probes = usual_budget(rows)
    named = {row["policy"]: row for row in rows if row["probes"] == probes}
    if "a3" not in named:
        return []
    said, a3 = [], named.pop("a3")
    pass_id, a3_out = _time_out(a3["frames"])
    for name, row in named.items():
        if row["is_handover"]:
            gain = paired_interval(a3_out, _time_out(row["frames"])[1], pass_id, (), widen)
            said.append(
                f"With {budget_text(probes)}, {name} is in outage {row['outage_percent']:.1f}% of the time with "
                f"{row['handovers']} handovers, and tuned A3 {a3['outage_percent']:.1f}% with {a3['handovers']}. "
                + _judged(gain, "points")
            )
    return said


def _time_out(frames: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each user and moment: its pass, and the per cent of it that is not served."""
    served = frames.groupby(["pass_id", "moment", "user_id"])["served_share"].sum()
    return served.index.get_level_values("pass_id").to_numpy(), 100 * (1 - served.to_numpy())


def budget_text(probes: float) -> str:
    return "1 probe a frame" if probes == 1 else f"{probes:g} probes a frame"


def _judged(gain: Interval, unit: str) -> str:
    if np.isnan(gain.low):
        return "One test pass can't show whether that gap is real."
    ends = f"the 95% interval of the gain is {gain.low:.3g} to {gain.high:.3g} {unit}."
    if gain.low > 0:
        return f"The gain is real: {ends}"
    return f"It does worse: {ends}" if gain.high < 0 else f"No gain is shown: {ends}"


def usual_budget(rows: Sequence[Row]) -> float:
    """The budget that stands for all in a sentence or a timeline: the nearest to 3."""
    return min((row["probes"] for row in rows), key=lambda probes: abs(probes - 3))


def _sensors(inputs: Sequence[str]) -> str:
    names = ("the camera" if kind in CAMERA_INPUTS else SENSORS.get(kind, f"the input {kind}") for kind in inputs)
    return " and ".join(dict.fromkeys(names))
