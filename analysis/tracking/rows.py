"""The folds' beams and stations, as rows of scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from beamtwin.analysis.intervals import as_columns, interval
from beamtwin.analysis.results import Results
from beamtwin.analysis.scoring import FOLDS_WIDEN_SCORE, frame_kinds, link_columns
from beamtwin.analysis.tracking.answers import answers, least_loss
from beamtwin.analysis.tracking.folds import Plan
from beamtwin.analysis.tracking.plots import draw_budgets, tracking_sections
from beamtwin.analysis.verdicts import few_passes_notes
from beamtwin.learning.policies.base import EVIDENCE
from beamtwin.learning.policies.loop import loss_db
from beamtwin.learning.policies.recording import is_traced
from beamtwin.learning.scores import shortfall_db, true_or_measured
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.splits import Split
from beamtwin.sim.link.rates import HIGHEST_EFFICIENCY

Outcome = dict[str, Any]


def make_results(plan: Plan, splits: Sequence[Split], by_fold: Sequence[Sequence[Outcome]]) -> Results:
    """by_fold: what `run_fold` gave for each split."""
    frames = np.concatenate([split.test for split in splits])
    test, widen = plan.data.subset(frames), FOLDS_WIDEN_SCORE if len(splits) > 1 else 1.0
    which = {"frame_id": test.frame_id, "pass_id": test.pass_id, **link_columns(test), "best_beam": test.beam}
    lost_db = _lost_pass_db(test)
    rows, tables, sensors = [], [], _sensors_read(plan, by_fold)
    for (strategy, probes), *folds in zip(plan.runs, *by_fold, strict=True):
        outcome = {name: np.hstack([fold[name] for fold in folds]) for name in folds[0] if name != "read"}
        outcome["loss_db"] = loss_db(test, outcome["beam"])
        row = {"policy": strategy.name, "probes": probes, "probes_used": float(outcome["probes"].mean())}
        row |= _beam_scores(outcome, test, lost_db, widen)
        if is_traced(test):
            row |= _service_scores(outcome, test, widen)
        row["uses_sensors"] = strategy.uses_sensors or bool(sensors[strategy.name])
        row["step_ms"] = float(outcome.pop("step_ms").mean())
        rows.append(row | {"is_handover": strategy.is_handover} if plan.has_handover else row)
        outcome.pop("duration_s", None)
        tables.append(pd.DataFrame({"policy": strategy.name, "budget": probes} | which | outcome))

    models = [group.model for group in plan.groups if group.model]
    details: dict[str, Any] = {"data": plan.data.name, "origin": plan.data.origin, "split": splits[0].kind}
    details["folds"] = len(splits)
    details |= {"beams": plan.data.num_beams, "seed": plan.seed, "model": models[0].name if models else None}
    details["inputs"] = plan.inputs
    if plan.has_handover:
        details |= {"interruption_s": plan.interruptions.handover_s, "recovery_s": plan.interruptions.recovery_s}
    details["verdicts"] = answers(rows, tables, sensors, len(splits) > 1)
    shown = ["policy", "probes", "probes_used", "top1", "power_loss_db", "net_rate", "outage_percent", "handovers"]
    return Results(
        f"Beam tracking on {plan.data.name}",
        rows,
        [*(name for name in shown if name in rows[0]), "test_frames"],
        details,
        [*details["verdicts"], *_notes(plan, test, splits[0].kind)],
        {"frames": pd.concat(tables, ignore_index=True)},
        lambda results: tracking_sections(results, test),
        answers=details["verdicts"] or [least_loss(rows)],
        charts={"": draw_budgets},
    )


def _sensors_read(plan: Plan, by_fold: Sequence[Sequence[Outcome]]) -> dict[str, list[str]]:
    """By policy: the sensors' fields that it read, at any budget and in any fold."""
    read: dict[str, set[str]] = {strategy.name: set() for strategy, _ in plan.runs}
    for outcomes in by_fold:
        for (strategy, _), outcome in zip(plan.runs, outcomes, strict=True):
            read[strategy.name].update(outcome["read"])
    return {
        name: [*(plan.inputs if EVIDENCE in fields else ()), *sorted(fields - {EVIDENCE})]
        for name, fields in read.items()
    }


def _lost_pass_db(test: Dataset) -> float:
    """The loss of a pass in which the user is lost, which the intervals allow for."""
    power = np.nan_to_num(true_or_measured(test))[test.beam >= 0]
    return float(shortfall_db(power.mean(axis=1), power.max(axis=1)).mean())


def _beam_scores(outcome: Outcome, test: Dataset, lost_db: float, widen: float) -> dict[str, Any]:
    """On every link's labelled frames, whether it serves or not."""
    labelled, loss = test.beam >= 0, outcome["loss_db"]
    hit, near = 100.0 * (outcome["beam"] == test.beam), 100.0 * (loss <= 1)
    row: dict[str, Any] = {}
    for suffix, kind in ({"": labelled} | frame_kinds(test)).items():
        frames = kind & labelled
        row |= _percent(f"top1{suffix}", hit[frames], test.pass_id[frames], widen)
        row |= as_columns(
            f"power_loss_db{suffix}", interval(loss[frames], test.pass_id[frames], (0, lost_db), widen), 0
        )
        row[f"test_frames{suffix}"] = int(frames.sum())
    row |= _percent("within_1db", near[labelled], test.pass_id[labelled], widen)
    return row | {"test_passes": len(np.unique(test.pass_id)), "outages": int(test.outage.sum())}


def _service_scores(outcome: Outcome, test: Dataset, widen: float) -> dict[str, Any]:
    """On every moment of every user."""
    serving = outcome["serving"]
    pass_id = test.pass_id[serving]
    rate = interval(outcome["net_rate"][serving], pass_id, (), widen)
    row: dict[str, Any] = as_columns("net_rate", rate, 0, HIGHEST_EFFICIENCY)
    row |= _percent("outage_percent", 100 * (1 - outcome["served_share"][serving]), pass_id, widen)
    if "handover" in outcome:
        row["handovers"] = int(outcome["handover"].sum())
        row["handovers_per_minute"] = 60 * row["handovers"] / float(outcome["duration_s"][serving].sum())
    return row


def _percent(name: str, values: np.ndarray, pass_id: np.ndarray, widen: float) -> dict[str, float]:
    return as_columns(name, interval(values, pass_id, (0, 100), widen), 0, 100)


def _notes(plan: Plan, test: Dataset, split: str) -> list[str]:
    passes = len(np.unique(test.pass_id))
    if passes == 1:
        tested = f"One {test.origin} test pass (split: {split})."
    else:
        tested = f"{passes} {test.origin} test passes (split: {split}), with 95% intervals."
    notes = [
        f"{tested} `probes` is the budget: the mean number of beams measured on a link in a frame, first searches "
        "included.",
        *few_passes_notes("track", split, passes, plan.data),
    ]
    if is_traced(test):
        notes.append("net_rate is in bit/s/Hz, after probing, outages and interference, and at most NR's 7.4.")
    if outages := int(test.outage.sum()):
        notes.append(f"In {outages} test frames no beam could serve, so top1 and the loss leave them out.")
    if plan.has_handover:
        notes.append(
            "top1 and the loss average over all links, serving or not. A beam tracker hands over by a tuned A3 rule. "
            "The rules a3 and proactive track beams with filter, and proactive-blind with filter-blind."
        )
    return notes
