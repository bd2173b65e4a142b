"""Tasks by name, users' own, and what a model file knows of its task."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.references import instance_of
from beamtwin.learning.tasks.base import Classification, Regression, Task
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.learning.tasks.blockage import BLOCKAGE
from beamtwin.sim.data.dataset import Dataset

TaskLike = Task | type | str
"""A task's name, "module:attribute", a `Task`, or its class."""

TASKS: dict[str, Task] = {"beam": BEAM, "blockage": BLOCKAGE}


def resolve_task(task: TaskLike) -> Task:
    if isinstance(task, str) and ":" not in task:
        if task not in TASKS:
            raise InputError(f"There is no task {task!r}. {suggest(task, TASKS)} For your own, write module:attribute.")
        return TASKS[task]
    found = instance_of(task, Task, "task")
    if not isinstance(found, Task):
        raise InputError(f"{task!r} is no task. Subclass beamtwin.learning.Classification or Regression.")
    if found.name in TASKS and type(found) is not type(TASKS[found.name]):
        raise InputError(f"A built-in task is called {found.name}. Give yours another `name`.")
    return found


def stored_task(record: Mapping[str, Any], given: TaskLike | None) -> Task:
    """The task of a model file. Without its code, a user's task can still be predicted, but not scored."""
    return _recorded_task(record, given).looking_ahead(record.get("ahead", 0))


def _recorded_task(record: Mapping[str, Any], given: TaskLike | None) -> Task:
    if given is not None:
        task = resolve_task(given)
        if (task.name, task.kind) != (record["name"], record["kind"]):
            raise InputError(f"The model learnt the task {record['name']}, not {task.name}. Name that with --task.")
        return task
    if record["name"] in TASKS:
        return TASKS[record["name"]]
    task = _StoredClassification() if record["kind"] == Classification.kind else _StoredRegression()
    task.name, task.spans_horizon = record["name"], bool(record.get("ahead"))
    return task


class _Stored(Task):
    def target(self, data: Dataset) -> np.ndarray:
        raise InputError(f"The model learnt your own task {self.name}. To score it, add --task module:attribute.")


class _StoredClassification(_Stored, Classification):
    pass


class _StoredRegression(_Stored, Regression):
    pass
