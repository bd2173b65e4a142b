"""`beamtwin track`: replay the test passes in closed loop, for each policy and budget of probes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from beamtwin.analysis.results import Results
from beamtwin.analysis.tracking.cold_start import check_one_site, plan_arrivals, prior_model, run_cold_start
from beamtwin.analysis.tracking.folds import Fold, Group, Plan, has_handover, run_fold
from beamtwin.analysis.tracking.prior_sites import check_priors_given, open_priors
from beamtwin.analysis.tracking.rows import make_results
from beamtwin.analysis.twin.prior_site import listed_priors
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.job import Job
from beamtwin.common.outputs import Output
from beamtwin.common.references import code_identity
from beamtwin.learning.catalogue import ModelLike, reads_one_input, resolve_models
from beamtwin.learning.handover.loop import Interruptions
from beamtwin.learning.inputs import InputLike
from beamtwin.learning.policies.catalogue import HANDOVERS, POLICIES, PolicyLike, Strategy, resolve_strategy
from beamtwin.learning.policies.recording import can_replay, check_live, check_sensor_field
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.protocol import Protocol
from beamtwin.learning.sources import named_files
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.training import can_learn
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import Data
from beamtwin.sim.data.splits import Split
from beamtwin.sim.data.summary import content_hash

BUDGETS = (0.25, 1, 2, 3, 8, 16)
HANDOVER_BUDGETS = (3, 8)
"""The default among several stations, where each row also tunes a handover rule."""
MAX_BUDGETS = 64
SHORT_POLICIES = ("neighbour", "predictor", "filter-blind", "filter", "a3", "proactive")
SHORT_BUDGETS = (0.25, 1, 3)


@checked
def track(
    data: Data,
    policies: Sequence[PolicyLike] | PolicyLike | None = None,
    probes: Sequence[float] | float | None = None,
    *,
    cold: bool = False,
    prior: Data | None = None,
    input: InputLike | None = None,
    model: ModelLike | None = None,
    window: int = 1,
    split: StrPath = "pass",
    folds: int | None = None,
    beams: int | None = None,
    layer: str | None = None,
    station: int | None = None,
    camera: int | None = None,
    interruption: float = Interruptions.handover_s,
    recovery: float = Interruptions.recovery_s,
    seed: int = 0,
    device: str = "auto",
    output: StrPath | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Score policies that choose which beams to probe and which to use, frame after frame.

    policies: names, "module:attribute" references, or subclasses of `Policy` or `Handover`. By default, all that apply.
    probes: budgets, each the mean number of beams measured on a link in a frame.
    cold, prior: start with no power or label of this site. Policies learn from the other sites in `prior`, one or a
        list, and then run through all passes in order.
    input, model, window: the predictor that reads the sensors; by default beamnet, on the box and the position.
    interruption, recovery: seconds without service at a handover from a link that works, and from one that is out.
    output: a folder for the tables and the report. An interrupted run resumes from it.
    """
    protocol = Protocol(split, folds, beams=beams, layer=layer, station=station, camera=camera, live=True)
    job = Job(output, overwrite, workers, scheduler, device)
    if isinstance(policies, str):
        policies = [name for name in policies.split(",") if name.strip()]
    elif policies is not None and not isinstance(policies, Sequence):
        policies = [policies]
    budgets = None if probes is None else np.atleast_1d(probes).tolist()
    others = listed_priors(prior)
    check_priors_given(cold, others)
    inputs = [*protocol.inputs(data), *others, *named_files(model, *policies or ())]
    with job.claim_folder("track", inputs=inputs) as out:
        whole = protocol.open_with_all_beams(data)
        job.check_apart(whole)
        check_live(whole)
        whole, groups = plan_groups(whole, protocol, model, input, window)
        runs = plan_runs(whole, groups, policies, budgets, cold)
        plan = Plan(whole, groups, runs, Interruptions(interruption, recovery), seed, device, cold)
        if cold:
            check_one_site(whole, groups)
            priors = open_priors(others, groups[0].data, beams)
            job.check_apart(priors)
            trained = prior_model(priors, whole, model, input, window)
            arrivals = plan_arrivals(plan, priors, trained, is_named=policies is not None)
            known = {"priors": content_hash(priors), "trained": trained and trained.identity(priors.num_beams)}
            results = run_cold_start(arrivals, job, job.journal(out, _settings(plan, []) | known if out else {}))
        else:
            results = run_tracking(plan, protocol, job, out)
        if out:
            results.save(out)
    return results


def short_fold(data: Dataset, protocol: Protocol, device: str) -> Fold:
    """The few policies and budgets that `run` shows, on its one split."""
    whole, groups = plan_groups(protocol.open_with_all_beams(data), protocol)
    budgets = HANDOVER_BUDGETS[:1] if has_handover(whole) else SHORT_BUDGETS
    runs = [run for run in plan_runs(whole, groups, None, budgets) if run[0].name in SHORT_POLICIES]
    (fold,) = _folds(Plan(whole, groups, runs, Interruptions(), 0, device), protocol)
    return fold


def run_tracking(plan: Plan, protocol: Protocol, job: Job, out: Output | None) -> Results:
    """out: the job's folder, once it is claimed."""
    folds = _folds(plan, protocol)
    splits = [fold.split for fold in folds]
    journal = job.journal(out, _settings(plan, splits) if out else {})
    return make_results(plan, splits, journal.map(job.executor, run_fold, folds, "Tracking"))


def _folds(plan: Plan, protocol: Protocol) -> list[Fold]:
    splits = protocol.splits(plan.data)
    for split in splits:
        _check_split(plan, split)
    return [Fold(plan, split) for split in splits]


def plan_groups(
    opened: Dataset, protocol: Protocol, model: ModelLike | None = None, input: InputLike | None = None, window: int = 1
) -> tuple[Dataset, list[Group]]:
    """The frames that can be replayed, and their stations in groups."""
    views = [view.subset(can_replay(view)) for view in protocol.groups(opened, BEAM)]
    views = [view for view in views if (view.beam >= 0).any()]
    if not views:
        raise InputError(
            f"No frame of {opened.quoted} has the power of every beam, which a policy's probes read. "
            "`beamtwin info` says what the data holds, and `beamtwin compare` learns from labels alone."
        )
    whole = protocol.thinned(opened.at_station(*(number for view in views for number in view.station_numbers)))
    whole = whole.subset(can_replay(whole))
    rows = [np.flatnonzero(np.isin(whole.station_id, view.station_numbers)) for view in views]
    models = [_sensor_model(view, model, input, window) for view in views]
    if (input or model) and not any(models):
        raise InputError(f"No labelled frame of {opened.quoted} has that input. `beamtwin info` says what it holds.")
    return whole, [Group(*group) for group in zip(rows, views, models, strict=True)]


def _sensor_model(data: Dataset, model: ModelLike | None, input: InputLike | None, window: int) -> Model | None:
    at_hand = [name for name in ("box", "position") if np.isfinite(data.column(name)).any()]
    if reads_one_input(model):
        at_hand = at_hand[:1]
    (found,) = resolve_models(None if model is None else [model], data, input or at_hand or None, BEAM, window)
    for part in found.input.parts:
        check_sensor_field(part.kind)
    return found if can_learn(found, data) else None


def plan_runs(
    data: Dataset,
    groups: Sequence[Group],
    policies: Sequence[PolicyLike] | None,
    budgets: Sequence[float] | None,
    cold: bool = False,
) -> list[tuple[Strategy, float]]:
    """Each policy at each budget. Without budgets, the exhaustive sweep is also run in every frame."""
    hands_over = has_handover(data) and not cold
    strategies = _strategies(data, policies, hands_over, any(group.model for group in groups))
    if budgets is not None:
        _check_budgets(budgets, hands_over)
        return [(strategy, budget) for strategy in strategies for budget in sorted(set(budgets))]
    usual = [budget for budget in (HANDOVER_BUDGETS if hands_over else BUDGETS) if budget < data.num_beams] or [1]
    return [
        (strategy, budget)
        for strategy in strategies
        for budget in (sorted({*usual, data.num_beams}) if strategy.name == "exhaustive" else usual)
    ]


def _strategies(
    data: Dataset, policies: Sequence[PolicyLike] | None, hands_over: bool, has_sensors: bool
) -> list[Strategy]:
    if policies is None:
        every = map(resolve_strategy, [*POLICIES, *(HANDOVERS if hands_over else ())])
        return [one for one in every if has_sensors or one.name == "a3" or not one.uses_sensors]
    if not policies:
        raise InputError("No policy is named. Give a list such as neighbour,filter.")
    strategies = [resolve_strategy(policy) for policy in dict.fromkeys(policies)]
    names = [strategy.name for strategy in strategies]
    for strategy in strategies:
        if names.count(strategy.name) > 1:
            raise InputError(f"Two policies are called {strategy.name}. Give each its own `name`.")
        if strategy.is_handover and not hands_over and has_handover(data):
            raise InputError(f"{strategy.name} is tuned on the site's own passes. Drop it, or drop --cold.")
        if strategy.is_handover and not hands_over:
            raise InputError(
                f"{strategy.name} chooses among simulated stations, and {data.quoted} has no two with a radio. "
                "Use a beam tracker such as filter, or simulate the preset corridor."
            )
        if strategy.name == "predictor" and not has_sensors:
            raise InputError(f"No labelled frame of {data.quoted} has a box or a position for predictor. Drop it.")
    return strategies


def _check_budgets(budgets: Sequence[float], hands_over: bool) -> None:
    if not 0 < len(budgets) <= MAX_BUDGETS:
        raise InputError(f"--probes has {len(budgets)} budgets; give 1 to {MAX_BUDGETS}, such as 1,3,8.")
    for budget in budgets:
        if not 0 <= budget <= 2**20:
            raise InputError(f"--probes has {budget}. Give the mean number of beams to measure in a frame, 0 or more.")
        if hands_over and budget < 1:
            raise InputError(
                f"--probes has {budget}, but handover measures each station in each frame. Give 1 or more."
            )


def _check_split(plan: Plan, split: Split) -> None:
    data, learnt = plan.data, np.union1d(split.train, split.val)
    if np.isin(data.pass_id[split.test], data.pass_id[learnt]).any():
        raise InputError(
            f"A closed loop runs through whole passes, and the split {split.kind} divides some. Use --split pass."
        )
    for group in plan.groups:
        for part, frames in (("training", learnt), ("test", split.test)):
            if not (group.data.beam[np.isin(group.rows, frames)] >= 0).any():
                raise InputError(
                    f"Station {group.data.station_numbers[0]} of {data.quoted} serves no {part} frame of the split "
                    f"{split.kind}. Use more passes or fewer folds, or choose a station with --station N."
                )


def _settings(plan: Plan, splits: Sequence[Split]) -> dict[str, Any]:
    """Equal for runs that may share their finished folds."""
    return {
        "data": content_hash(plan.data),
        "splits": [[np.unique(plan.data.pass_id[part]).tolist() for part in (one.val, one.test)] for one in splits],
        "models": [group.model and group.model.identity(group.data.num_beams) for group in plan.groups],
        "runs": [[one.name, code_identity(one.tracker), code_identity(one.rule), probes] for one, probes in plan.runs],
        "interruptions": asdict(plan.interruptions),
        "seed": plan.seed,
    }
