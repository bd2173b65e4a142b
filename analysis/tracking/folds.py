"""One fold of `track`: every strategy learns from the training passes, and is run on the test passes."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from time import thread_time
from typing import Any, NamedTuple

import numpy as np

from beamtwin.common.references import code_identity
from beamtwin.common.seeds import stream
from beamtwin.learning.handover.cells import Cells, Links
from beamtwin.learning.handover.loop import Interruptions, serve
from beamtwin.learning.policies.base import Policy
from beamtwin.learning.policies.catalogue import Strategy
from beamtwin.learning.policies.loop import Tracked, Training, replay
from beamtwin.learning.policies.recording import Recording, is_traced
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.training import can_learn, fit
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.splits import Split
from beamtwin.sim.link.rates import nr_rate

TRAINING_FRAMES = 20_000
"""Policies learn from whole passes of about this many frames at most. The sensors' predictor reads them all."""


@dataclass(frozen=True)
class Group:
    """Stations that one tracker suits."""

    rows: np.ndarray
    """Their frames in the whole data."""
    data: Dataset
    model: Model | None
    """What reads their sensors, if anything does."""


@dataclass(frozen=True)
class Plan:
    """What all folds share."""

    data: Dataset
    groups: Sequence[Group]
    runs: Sequence[tuple[Strategy, float]]
    """A strategy and a budget for each row."""
    interruptions: Interruptions
    seed: int
    device: str
    is_cold: bool = False
    """A cold start has no handover, whose rules are tuned on the site."""

    @property
    def has_handover(self) -> bool:
        return has_handover(self.data) and not self.is_cold

    @property
    def inputs(self) -> list[str]:
        """What the sensors' predictors read."""
        return list(dict.fromkeys(part.kind for one in self.groups if one.model for part in one.model.input.parts))


def has_handover(data: Dataset) -> bool:
    """Whether there are stations to choose among, and the link budgets to do it by."""
    return is_traced(data) and len(data.station_numbers) > 1


@dataclass(frozen=True)
class Fold:
    plan: Plan
    split: Split


class Timed(NamedTuple):
    tracked: Tracked
    step_ms: float
    """The processor time of one frame."""


def run_fold(fold: Fold) -> list[dict[str, Any]]:
    """For each run, its `outcome_of`."""
    plan, split = fold.plan, fold.split
    learnt = sample_passes(plan.data, np.union1d(split.train, split.val), plan.seed)
    is_read = any(strategy.may_read_evidence for strategy, _ in plan.runs)
    predictors = [_predictor(group, split, plan) if is_read else None for group in plan.groups]
    train, test = Part(plan, learnt, predictors), Part(plan, split.test, predictors)
    trainings = [
        Training(recording, np.isin(learnt[rows], split.val))
        for rows, recording in zip(train.rows, train.recordings, strict=True)
    ]
    fitted: dict[str, list[Policy]] = {}
    tracked: dict[tuple[str, float], tuple[Timed, Links | None]] = {}
    outcomes = []
    for strategy, probes in plan.runs:
        name = code_identity(strategy.tracker) + strategy.tracker.name  # rules' trackers may share a name
        if name not in fitted:
            fitted[name] = [deepcopy(strategy.tracker) for _ in trainings]
            for tracker, training in zip(fitted[name], trainings, strict=True):
                tracker.fit(training)
        if (name, probes) not in tracked:
            trackers = deepcopy(fitted[name])
            for tracker, training in zip(trackers, trainings, strict=True):
                tracker.tune(training, probes)
            links = train.links(train.track(deepcopy(trackers), probes)) if plan.has_handover else None
            tracked[name, probes] = test.timed_track(trackers, probes), links
        run, links = tracked[name, probes]
        outcomes.append(outcome_of(test, run, strategy, links))
    return outcomes


class Part:
    """The training or the test frames of a fold."""

    def __init__(self, plan: Plan, frames: np.ndarray, predictors: Sequence[Predictor | None]) -> None:
        self.plan, self.data = plan, plan.data.subset(frames)
        self.rows = [np.flatnonzero(np.isin(frames, group.rows)) for group in plan.groups]
        """Each group's frames in this part."""
        self.recordings = []
        for group, predictor in zip(plan.groups, predictors, strict=True):
            own = group.data.subset(np.isin(group.rows, frames))
            self.recordings.append(Recording(own, predictor.probabilities(own) if predictor else None, plan.seed))

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.data)

    def track(self, trackers: Sequence[Policy], probes: float) -> Tracked:
        """trackers: one for each group."""
        whole = Tracked(np.empty(len(self.data), np.int32), np.empty(len(self.data), np.int32), set())
        for rows, recording, tracker in zip(self.rows, self.recordings, trackers, strict=True):
            whole.beam[rows], whole.probes[rows], read = replay(tracker, recording, probes, self.plan.has_handover)
            whole.read.update(read)
        return whole

    def timed_track(self, trackers: Sequence[Policy], probes: float) -> Timed:
        started = thread_time()
        tracked = self.track(trackers, probes)
        return Timed(tracked, 1000 * (thread_time() - started) / len(self.data))

    def links(self, tracked: Tracked) -> Links:
        reading = np.empty(len(self.data))
        for rows, recording in zip(self.rows, self.recordings, strict=True):
            reading[rows] = recording.readings[np.arange(len(rows)), tracked.beam[rows]]
        return Links.of(self.cells, tracked.beam, reading)


def outcome_of(test: Part, run: Timed, strategy: Strategy, trained_on: Links | None) -> dict[str, Any]:
    """`step_ms`, the sensors' fields that were `read`, and (test frame,) arrays by name.

    trained_on: what a handover rule learns from, if one runs.
    """
    outcome: dict[str, Any] = {"step_ms": run.step_ms, "beam": run.tracked.beam, "probes": run.tracked.probes}
    if is_traced(test.plan.data):
        outcome |= _service(test, run.tracked, strategy, trained_on)
    return outcome | {"read": sorted(run.tracked.read | outcome.get("read", set()))}


def _service(test: Part, tracked: Tracked, strategy: Strategy, trained_on: Links | None) -> dict[str, Any]:
    """Whether each link serves, for what share of its frame, and at what rate. The user listens to all its probes."""
    links, interruptions, probes = test.links(tracked), test.plan.interruptions, tracked.probes.copy()
    if trained_on is None:
        outcome = {"serving": np.ones(len(probes), bool), "served_share": links.usable.astype(float)}
    else:
        rule = deepcopy(strategy.rule)
        rule.fit(trained_on, interruptions)
        outcome = serve(rule, links, interruptions)._asdict()
        for rows in test.cells.passes:
            probes[rows] = tracked.probes[rows].sum(axis=1, keepdims=True)
    rate = outcome["served_share"] * nr_rate(test.cells.sinr(tracked.beam), probes)
    return outcome | {"net_rate": rate, "duration_s": test.cells.duration_s}


def _predictor(group: Group, split: Split, plan: Plan) -> Predictor | None:
    train, val = (group.data.subset(np.isin(group.rows, frames)) for frames in (split.train, split.val))
    if group.model is None or not can_learn(group.model, train):
        return None
    return fit(group.model, train, val, seed=plan.seed, device=plan.device)


def sample_passes(data: Dataset, frames: np.ndarray, seed: int) -> np.ndarray:
    """Those of the frames that are in a random choice of passes."""
    passes = np.unique(data.pass_id[frames])
    count = max(len(passes) * TRAINING_FRAMES // len(frames), 3)
    if count >= len(passes):
        return frames
    return frames[np.isin(data.pass_id[frames], stream(seed, "passes").choice(passes, count, replace=False))]
