"""`track --cold`: policies learn from other sites alone, and then run through every pass of this one."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from beamtwin.analysis.results import Results
from beamtwin.analysis.tracking.folds import Group, Part, Plan, outcome_of, sample_passes
from beamtwin.analysis.tracking.rows import make_results
from beamtwin.analysis.tracking.settling import with_settling
from beamtwin.common.errors import InputError
from beamtwin.common.job import Job
from beamtwin.common.journal import Journal
from beamtwin.learning.catalogue import ModelLike, resolve_models
from beamtwin.learning.inputs import InputLike
from beamtwin.learning.policies.catalogue import Strategy
from beamtwin.learning.policies.cold.filter import ColdFilter
from beamtwin.learning.policies.cold.neighbour import ColdNeighbour
from beamtwin.learning.policies.cold.plain_lobes import Radio
from beamtwin.learning.policies.cold.sensor_map import FIELDS
from beamtwin.learning.policies.filter import BlindFilter, Filter
from beamtwin.learning.policies.loop import Training
from beamtwin.learning.policies.neighbour import Neighbour
from beamtwin.learning.policies.recording import Recording
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.training import can_learn, fit
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.splits import Split

VALIDATION_EVERY = 8
"""Every eighth pass of the priors validates the predictor."""
TUNING_FRAMES = 3000
"""More than at one site, so that a baseline's settings are chosen on several passes of every prior."""


@dataclass(frozen=True)
class Arrival:
    """One policy's unit of work. Its plan has a group for each link, and its own runs alone."""

    plan: Plan
    priors: Dataset
    model: Model | None
    """The predictor to train on the priors, if the policy may read one."""


def check_one_site(data: Dataset, groups: Sequence[Group]) -> None:
    if data.is_joined:
        raise InputError(f"{data.quoted} is several datasets, but a cold start is at one site. Give one of them.")
    if len({group.data.beam_layout for group in groups}) > 1:
        raise InputError(f"The stations of {data.quoted} have different beams. Choose one with --station N.")


def prior_model(
    priors: Dataset, site: Dataset, model: ModelLike | None, input: InputLike | None, window: int
) -> Model | None:
    """By default it reads the box where both have one, since a position means another beam at another site."""
    shared = [field for field in FIELDS if all(np.isfinite(data.column(field)).any() for data in (priors, site))]
    if not (model or input or shared):
        return None
    (found,) = resolve_models(None if model is None else [model], priors, input or shared[:1] or None, BEAM, window)
    return found if can_learn(found, priors) else None


def plan_arrivals(plan: Plan, priors: Dataset, model: Model | None, is_named: bool) -> list[Arrival]:
    """is_named: whether the user chose the policies, so that none may be left out."""
    links = [link for group in plan.groups for link in _links(group)]
    arrivals = []
    for name, runs in groupby(plan.runs, lambda run: run[0].name):
        strategies, budgets = zip(*runs, strict=True)
        if name == "predictor" and model is None:
            if is_named:
                raise InputError("No prior has the sensors that predictor would read at this site. Drop predictor.")
            continue
        strategy = _for_cold_start(strategies[0], plan)
        own = replace(plan, groups=links, runs=[(strategy, budget) for budget in budgets], is_cold=True)
        is_read = strategies[0].may_read_evidence and not isinstance(strategy.tracker, ColdFilter)
        arrivals.append(Arrival(own, priors, model if is_read else None))
    return arrivals


def run_cold_start(arrivals: Sequence[Arrival], job: Job, journal: Journal) -> Results:
    outcomes = [outcome for found in journal.map(job.executor, run_arrival, arrivals, "Tracking") for outcome in found]
    plan = replace(arrivals[0].plan, runs=[run for arrival in arrivals for run in arrival.plan.runs])
    every = np.arange(len(plan.data))
    results = make_results(plan, [Split(every[:0], every[:0], every, "none (a cold start)")], [outcomes])
    model = next((arrival.model for arrival in arrivals if arrival.model), None)
    return with_settling(results, plan, arrivals[0].priors, model)


def run_arrival(arrival: Arrival) -> list[dict[str, Any]]:
    """As `run_fold`. Each link has a tracker of its own, since another user's probes may lie in its future."""
    plan, priors = arrival.plan, arrival.priors
    predictor = _predictor(arrival)
    learnt = priors.subset(sample_passes(priors, np.arange(len(priors)), plan.seed))
    recording = Recording(learnt, predictor.probabilities(learnt) if predictor else None, plan.seed)
    training = Training(recording, _validates(learnt, priors), TUNING_FRAMES)
    site = Part(plan, np.arange(len(plan.data)), [predictor] * len(plan.groups))

    fitted = deepcopy(plan.runs[0][0].tracker)
    fitted.fit(training)
    outcomes = []
    for strategy, probes in plan.runs:
        tuned = deepcopy(fitted)
        tuned.tune(training, probes)
        trackers = [deepcopy(tuned) for _ in plan.groups]
        outcomes.append(outcome_of(site, site.timed_track(trackers, probes), strategy, None))
    return outcomes


def _links(group: Group) -> list[Group]:
    data = group.data
    pairs = np.column_stack([data.station_id, data.user_id])
    own = [(pairs == pair).all(axis=1) for pair in np.unique(pairs, axis=0)]
    return [Group(group.rows[frames], data.subset(frames), group.model) for frames in own]


def _for_cold_start(strategy: Strategy, plan: Plan) -> Strategy:
    """The filters and neighbour calibrate themselves. Other policies run as they are."""
    if type(strategy.tracker) is Neighbour:
        return replace(strategy, tracker=ColdNeighbour())
    if type(strategy.tracker) not in (Filter, BlindFilter):
        return strategy
    fields = plan.inputs if strategy.uses_sensors else ()
    if others := [field for field in fields if field not in FIELDS]:
        raise InputError(
            f"In a cold start, filter calibrates the box and the position, and not {others[0]}. "
            "Give --input box, position or both, or leave filter out of --policies."
        )
    return replace(strategy, tracker=ColdFilter(strategy.name, fields, Radio.of(plan.data)))


def _predictor(arrival: Arrival) -> Predictor | None:
    if arrival.model is None:
        return None
    priors, plan = arrival.priors, arrival.plan
    validates = _validates(priors, priors)
    return fit(arrival.model, priors.subset(~validates), priors.subset(validates), seed=plan.seed, device=plan.device)


def _validates(frames: Dataset, priors: Dataset) -> np.ndarray:
    """bool (frame,). The second pass is the first to, so that a single one trains."""
    return np.isin(frames.pass_id, np.unique(priors.pass_id)[1::VALIDATION_EVERY])
