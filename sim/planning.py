"""Which passes make up a job, and which shard each goes into. That takes only their sizes."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, count
from typing import NamedTuple

from beamtwin.common.executor import Executor
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.traffic import PassSize, make_pass, num_passes, pass_size
from beamtwin.scenes.world import Pass

SHARD_FRAMES = {True: 128, False: 1024}
"""A shard closes with the pass that brings it to this many rows, with images or scans and without."""
PASSES_IN_A_UNIT = 500
"""Finding their sizes takes about half a second."""
FEW_FRAMES = 10_000
"""Finding the sizes of their passes takes less time than a worker does to start."""


class PlannedPass(NamedTuple):
    pass_id: int
    first_moment: int
    moments: int
    """Fewer than the pass has, if the job ends in it."""
    users: int
    stored: Pass | None = None
    """Its drive, if that comes from a dataset. Any other is made by the worker that records it."""

    def drive(self, scenario: Scenario, seed: int) -> Pass:
        if self.stored is not None:
            return self.stored
        return make_pass(scenario, seed, self.pass_id).select(slice(self.moments))


def plan_passes(scenario: Scenario, seed: int, frames: int, executor: Executor | None = None) -> Iterator[PlannedPass]:
    """The passes that make up `frames` moments. The last one is cut short, and a trajectory file may hold fewer.

    executor: if it has many workers, they find the sizes of a long job.
    """
    available = num_passes(scenario)
    sizes: Iterable[PassSize]
    if available is None and frames > FEW_FRAMES and executor is not None and executor.has_many_workers:
        sizes = _sizes_from_workers(scenario, seed, frames, executor)
    else:
        sizes = map(partial(pass_size, scenario, seed), count() if available is None else range(available))
    moment = 0
    for pass_id, size in enumerate(sizes):
        yield PlannedPass(pass_id, moment, min(size.moments, frames - moment), size.users)
        moment += size.moments
        if moment >= frames:
            return


def plan_shards(passes: Iterable[PlannedPass], stations: int, min_rows: int) -> Iterator[tuple[int, list[PlannedPass]]]:
    """Each shard's number of rows, and its passes."""
    rows, shard = 0, []
    for planned in passes:
        rows += stations * planned.users * planned.moments
        shard.append(planned)
        if rows >= min_rows:
            yield rows, shard
            rows, shard = 0, []
    if shard:
        yield rows, shard


def _sizes_from_workers(scenario: Scenario, seed: int, frames: int, executor: Executor) -> list[PassSize]:
    """Of at least enough passes. Each round asks for as many as the mean length so far says are missing."""
    sizes = [pass_size(scenario, seed, 0)]
    while (moments := sum(size.moments for size in sizes)) < frames:
        known = len(sizes)
        missing = min(math.ceil((frames - moments) * known / moments), 100 * known)  # few passes give a poor mean
        passes = range(known, known + missing)
        units = [passes[first : first + PASSES_IN_A_UNIT] for first in range(0, missing, PASSES_IN_A_UNIT)]
        found = executor.map(partial(_sizes, scenario, seed), units, "Planning the passes", light=True)
        sizes += chain.from_iterable(found)
    return sizes


def _sizes(scenario: Scenario, seed: int, passes: range) -> list[PassSize]:
    return [pass_size(scenario, seed, pass_id) for pass_id in passes]
