"""What a row of scores means, in words: where its sensor fails, and what a paired gain allows one to say."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from beamtwin.analysis.results import Results, Row, score_text
from beamtwin.learning.readers import reader_of
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.ranging import RANGING_SENSORS

FAILING_SHARE = 0.5
"""A sensor is said to fail on blocked frames if its top-1 there is under this share of that with a line of sight."""
HARMLESS_LOSS_DB = 0.1
"""But not if it loses less there than with one, or than this, as when two beams are all but equal."""
LEAST_FALL = 10.0
"""Nor if its top-1 falls by fewer points than this, as when it is poor with a line of sight too."""
LEAST_FRAMES = 10
"""Nor with fewer frames than this of either kind."""
FEW_PASSES = 8
"""With fewer test passes, a study says how to test more."""
ONE_PASS = "One pass can't show whether that holds in others."


def sensor_of(kind: str) -> str:
    """The sensor behind an input, to start a sentence."""
    return f"The input {kind}" if "," in kind else reader_of(kind).sensor


def beam_columns(rows: Sequence[Row]) -> list[str]:
    """The scores of beams that a short table shows."""
    has_powers = any(np.isfinite(row["within_1db"]) for row in rows)
    return ["top1", "top2", "top3", "power_loss_db", *(["within_1db"] if has_powers else [])]


def telling_columns(rows: Sequence[Row], score: str = "top1") -> list[str]:
    """The columns that a short table needs only if some frames are blocked, missed or without a record."""
    columns = []
    if any(row.get("test_frames_nlos") for row in rows):
        columns += [f"{score}_los", f"{score}_nlos"]
    if any(row["coverage"] < 100 for row in rows):
        columns.append("coverage")
    if any(row["unrecorded_frames"] for row in rows):
        columns.append("unrecorded_frames")
    return columns


def line_of_sight_tables(results: Results, names: Sequence[str], score: str = "top1") -> list[Results]:
    """A table of the scores with and without a line of sight, if any frame is blocked. names: its first columns."""
    if not any(row.get("test_frames_nlos") for row in results.rows):
        return []
    columns = [key + kind for kind in ("_los", "_nlos") for key in (score, "power_loss_db", "test_frames")]
    columns = [key for key in columns if any(key in row for row in results.rows)]
    return [Results("With a line of sight (los), and blocked (nlos)", results.rows, [*names, *columns])]


def missed_frames(row: Row) -> int:
    """How many test frames have no prediction."""
    return round(row["test_frames"] * (1 - row["coverage"] / 100))


def input_notes(row: Row, source: str, fate: str = "counts as a miss", sensor: str = "The camera") -> list[str]:
    """The frames in which the UE was not seen, and those that have no record. source: the input, such as "box"."""
    notes = []
    if misses := missed_frames(row):
        lacking = f"{source} position" if source in RANGING_SENSORS else source
        notes.append(
            f"{sensor} fails to find the UE in {misses} of {row['test_frames']} test frames "
            f"({100 - row['coverage']:.0f}%), which have no {lacking}. Each {fate}."
        )
    if row["unrecorded_frames"]:
        notes.append(
            f"{row['unrecorded_frames']} test frames are left out of the scores on the {source}, since the data has no "
            "record of it there."
        )
    return notes


def blockage_notes(row: Row, label: str, kind: str) -> list[str]:
    """One model with and without a line of sight. Empty if no test frame is known to be blocked."""
    if not row.get("test_frames_nlos"):
        return []
    blocked = f"{_scores(row, '_nlos')} in the {row['test_frames_nlos']} blocked frames"
    if not row["test_frames_los"]:
        return [f"No test frame has a line of sight: {label} has {blocked}."]
    clear = f"{_scores(row, '_los')} in the {row['test_frames_los']} frames with a line of sight"
    note = f"{label} has {clear}, and {blocked}."
    if min(row["test_frames_los"], row["test_frames_nlos"]) < LEAST_FRAMES:
        return [f"{note} That is too few frames to judge the effect of blockage."]
    falls = row["top1_nlos"] < min(FAILING_SHARE * row["top1_los"], row["top1_los"] - LEAST_FALL)
    is_harmless = row["power_loss_db_nlos"] < max(HARMLESS_LOSS_DB, row["power_loss_db_los"])
    if falls and not is_harmless and row.get("test_passes") != 1:
        note = f"{sensor_of(kind)} fails when the line of sight is blocked: {note}"
    return [note]


def gain_note(row: Row, label: str, rival: str, score: str = "top1") -> str:
    """What the paired interval of the row's gain in the main score allows one to say."""
    key = f"gain_{score}"
    unit = {"top1": "points of top-1", "accuracy": "points of accuracy"}.get(score, f"better in {score}")
    form = "+.1f" if "top1" in score else "+.3g"
    note = f"{label} {gain_verdict(row, key)} the best simple baseline, {rival}: "
    note += f"{gain_text(row, key, form)} {unit}, paired"
    if np.isfinite([row.get(f"{key}_los", np.nan), row.get(f"{key}_nlos", np.nan)]).all():
        clear, blocked = gain_text(row, f"{key}_los", form), gain_text(row, f"{key}_nlos", form)
        note += f"; {clear} with a line of sight, and {blocked} blocked"
    return note + "."


def gain_verdict(row: Row, key: str) -> str:
    """The verb that the interval of a paired gain allows."""
    if np.isnan(row[f"{key}_low"]):
        return "can't be judged on one test pass against"
    if row[f"{key}_low"] > 0:
        return "beats"
    return "trails" if row[f"{key}_high"] < 0 else "is not shown to differ from"


def gain_text(row: Row, key: str, form: str = "+.1f") -> str:
    """A gain with its sign, and with its interval if it has one."""
    mean, low, high = row[key], row[f"{key}_low"], row[f"{key}_high"]
    return f"{mean:{form}} [{low:{form}}, {high:{form}}]" if np.isfinite(low) else f"{mean:{form}}"


def best_answer(
    rows: Sequence[Row], labels: Sequence[str], where: str, score: str = "top1", higher_is_better: bool = True
) -> str:
    """The sentence that a comparison opens with. where: such as "On street (simulated data)"."""
    best = best_row(rows, score, higher_is_better)
    row, among = rows[best], f"does best of {len(rows)}, with" if len(rows) > 1 else "has"
    said = f"{labels[best]} {among} {_main_score_text(row, score)}."
    if row["test_passes"] > 1:
        return f"{where}, {said}"
    return f"{where}, in the one test pass, {said} {ONE_PASS}"


def _main_score_text(row: Row, score: str) -> str:
    if score == "accuracy":
        return f"an accuracy of {score_text(row, score)} per cent"
    if score != "top1":
        return f"{score} {score_text(row, score)}"
    said = f"a top-1 of {score_text(row, 'top1')} per cent"
    if np.isfinite(row["power_loss_db"]):
        said += f" and a mean power loss of {score_text(row, 'power_loss_db')} dB"
    return said


def few_passes_notes(command: str, split: str, tested: int, data: Dataset, fix: str | None = None) -> list[str]:
    """Says so if too few of the data's passes were tested, and what would test more.

    command: one that takes --folds. split: as `Split.kind` names it. fix: other advice than to fold.
    """
    if tested >= FEW_PASSES:
        return []
    passes = len(np.unique(data.pass_id))
    if fix is None and ("folds" in split or tested >= passes or passes < 3):
        fix = "Use more passes."
    elif fix is None:
        by_pass = "" if split == "by pass" else " --split pass"
        fix = f"`{command}{by_pass} --folds {min(passes, 5)}` tests every pass."
    cause = "One test pass gives no intervals" if tested == 1 else f"With {tested} test passes the intervals are wide"
    return [f"{cause}. {fix}"]


def best_row(rows: Sequence[Row], score: str = "top1", higher_is_better: bool = True) -> int:
    values = np.array([row[score] for row in rows], float) * (1 if higher_is_better else -1)
    return int(np.nan_to_num(values, nan=-np.inf).argmax())


def on_data(details: dict[str, Any]) -> str:
    return f"On {details['data']} ({details['origin']} data)"


def _scores(row: Row, suffix: str) -> str:
    text, loss_db = f"a top-1 of {row['top1' + suffix]:.0f}%", row["power_loss_db" + suffix]
    return f"{text} and a loss of {loss_db:.2f} dB" if np.isfinite(loss_db) else text
