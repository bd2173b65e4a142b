"""What a comparison on the blockage task shows, in words."""

from collections.abc import Sequence

import numpy as np

from beamtwin.analysis.comparison.entries import Entry
from beamtwin.analysis.results import Row
from beamtwin.learning.tasks.blockage import blocked_now
from beamtwin.sim.data.supplied import supplied_horizons

FEW_BLOCKAGES = 10


def blockage_answers(entries: Sequence[Entry], rows: Sequence[Row]) -> list[str]:
    """What was asked, and how well each network answers it. Without a network, each baseline that reads something."""
    pairs = [(entry, row) for entry, row in zip(entries, rows, strict=True) if not entry.model.blind]
    shown = [(entry, row) for entry, row in pairs if not entry.model.baseline] or pairs
    return [_question(entries[0]), *(_answer(entry, row) for entry, row in shown), *_horizon_notes(entries[0])]


def _question(entry: Entry) -> str:
    task = entry.model.task
    test = entry.data.subset(entry.tested(entry.offered))
    target = task.targets(test)
    starts = np.count_nonzero((target == 1) & (blocked_now(test) < 1))
    return (
        f"The question is whether the line of sight will be blocked {_within(task.ahead)}. It is in "
        f"{np.mean(target > 0):.0%} of the test frames, and {starts} blockage{' starts' if starts == 1 else 's start'} "
        f"in them{', which is too few to say much of warning times' if starts < FEW_BLOCKAGES else ''}. false_alarms "
        "is the per cent of frames with no blockage ahead that get an alarm."
    )


def _answer(entry: Entry, row: Row) -> str:
    text = f"{entry.label} is right in {row['accuracy']:.1f}% of the test frames"
    if np.isfinite(row["false_alarms"]):
        text += f", with a false alarm in {row['false_alarms']:.1f}% of those with no blockage ahead"
    if not np.isfinite(row["warning_frames"]):
        return text + "."
    seconds = f" ({row['warning_s']:.2f} s)" if np.isfinite(row.get("warning_s", np.nan)) else ""
    return (
        f"{text}. On average its alarm comes {row['warning_frames']:.1f} frames{seconds} before a blockage, of the "
        f"{entry.model.task.ahead} that it looks ahead, and its estimate of the start is "
        f"{row['timing_error_frames']:.1f} frames off."
    )


def _horizon_notes(entry: Entry) -> list[str]:
    notes, ahead = [], entry.model.task.ahead
    for _, member in entry.view.members():
        horizons = supplied_horizons(member)
        if ahead in horizons:
            notes.append(f"Of {member.name}, only the windows that it supplies for {ahead} ahead are scored.")
        elif horizons:
            notes.append(
                f"{member.name} supplies windows for {', '.join(map(str, horizons))} ahead but not for {ahead}, so "
                "every frame with a known future is scored. That does not compare with published scores."
            )
    return notes


def _within(ahead: int) -> str:
    return "in the next frame" if ahead == 1 else f"in any of the next {ahead} frames"
