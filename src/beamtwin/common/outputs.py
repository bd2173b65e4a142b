"""The one owner of outputs. Every command claims its output here before any work, and writes only through the claim.

    with output_folder(output, "compare", overwrite, inputs=[data, *trained]) as out:  # None if `output` is
        done = Journal(out, job).map(executor, fit, units)  # only for work that resumes
        if out:
            results.save(out)  # or: with out.publish("export") as draft: ...

    with output_file(output, overwrite, inputs=[model, data]) as draft:  # None if `output` is
        if draft:
            draft.write_bytes(...)

A claim refuses an output that is, holds or is part of an input, one that is taken, and one that another process or an
unfinished job is using. What is written appears whole, on success, and replaces only what beamtwin wrote there.
"""

import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, overload

from filelock import FileLock, Timeout

from beamtwin.common.errors import InputError
from beamtwin.common.files import UNFINISHED, StrPath, atomic, files_in, move, remove
from beamtwin.common.ledger import LEDGER, Ledger
from beamtwin.common.overlap import check_apart, check_inside

# What a claim keeps in UNFINISHED. Anything else there is finished work of the job.
LOCK = "owner.lock"
DRAFT = "draft"
JOB = "job.json"
COMMAND = "command"
PUBLISHING = "publishing"

logger = logging.getLogger(__name__)


class Output:
    """A folder that this process holds for one command."""

    def __init__(self, folder: Path, command: str, overwrite: bool) -> None:
        self.folder = folder
        self.command = command
        self.overwrite = overwrite
        self.state = folder / UNFINISHED
        """Where a job keeps what lets it resume. It is deleted once the command succeeds."""

    @property
    def was_stopped(self) -> bool:
        """Whether an earlier call of this command left its job unfinished here."""
        return self.command in (self._owner(), _read_name(self.state / PUBLISHING))

    def begin(self, settings: Mapping[str, Any]) -> bool:
        """Start a job that can resume, or go on with the one that is there. Returns whether it goes on.

        settings: plain data for all that the result depends on, hashes of the inputs' contents included.
        """
        job, there = as_job(settings), started_job(self.folder)
        if there == job:
            return True
        if there is not None and self.holds_work() and not self.overwrite:
            raise other_job(self.folder, there, job)
        (self.state / JOB).unlink(missing_ok=True)  # no job may resume on half-deleted work
        for path in self._finished_units():
            remove(path)
        (self.state / COMMAND).write_text(self.command, encoding="utf-8")
        with atomic(self.state / JOB) as draft:
            draft.write_text(json.dumps(job), encoding="utf-8")
        return False

    @contextmanager
    def publish(self, kind: str) -> Iterator[Path]:
        """Yield an empty folder. On success its files move into the output, in place of the earlier ones of this kind.

        kind: "results", "models", "export", ... Files of other kinds, the user's own, and edited ones are not deleted.
        """
        draft = self.state / DRAFT
        draft.mkdir()
        try:
            yield draft
            ledger = Ledger(self.folder)
            _check_fits(draft, self.folder)
            self._check_replaced(draft, ledger)
            (self.state / PUBLISHING).write_text(self.command, encoding="utf-8")
            ledger.replace(kind, draft)
            move(draft, self.folder)
            (self.state / PUBLISHING).unlink()
        finally:
            remove(draft)

    def holds_work(self) -> bool:
        """Whether starting afresh would lose something."""
        return bool(self._finished_units() or _visible(self.folder))

    def _finished_units(self) -> list[Path]:
        return [path for path in self.state.iterdir() if path.name not in (LOCK, DRAFT, JOB, COMMAND, PUBLISHING)]

    def _owner(self) -> str | None:
        """The command whose unfinished job is here. Release 0.1 did not write its name."""
        if (self.state / COMMAND).is_file() or not (self.state / JOB).is_file():
            return _read_name(self.state / COMMAND)
        return "simulate" if (self.state / "shards").is_dir() else "0.1"

    def _check_replaced(self, draft: Path, ledger: Ledger) -> None:
        """A file of the user's that has a new file's name goes only with `overwrite`, and is then named."""
        taken = {self.folder / name for name in files_in(draft) if os.path.lexists(self.folder / name)}
        if taken:
            taken -= {file for kind in ledger.kinds for file in ledger.untouched(kind)}
        if taken and not self.overwrite:
            raise _taken(min(taken))
        if taken:
            names = ", ".join(file.relative_to(self.folder).as_posix() for file in sorted(taken)[:5])
            logger.warning("In %s, %d files that you added or edited are replaced: %s.", self.folder, len(taken), names)

    def _check_free(self) -> None:
        owner = self._owner()
        if owner not in (None, self.command) and self.holds_work():
            raise InputError(
                f"{self.folder} holds the unfinished work of `beamtwin {owner}`. Repeat that command to finish it, "
                f"delete {self.state} to give it up, or choose another output path."
            )
        if _visible(self.folder) and not (self.overwrite or self.was_stopped):
            raise _taken(self.folder)


@overload
def output_folder(
    path: StrPath, command: str, overwrite: bool, *, inputs: Iterable[object]
) -> AbstractContextManager[Output]: ...
@overload
def output_folder(
    path: StrPath | None, command: str, overwrite: bool, *, inputs: Iterable[object]
) -> AbstractContextManager[Output | None]: ...
def output_folder(
    path: StrPath | None, command: str, overwrite: bool, *, inputs: Iterable[object]
) -> AbstractContextManager[Output | None]:
    """Hold a folder for `beamtwin COMMAND`. Without a path there is nothing to hold, and the block gets None.

    inputs: all that the command reads: paths, and objects with `input_paths()`, such as datasets. Other values are
        passed over. Every text is taken as a path, so leave out the names of presets, layers and splits.
        `scenes.scenario_files.scenario_inputs` lists a scenario's, and `splits.split_files` a split's.
    """
    return nullcontext() if path is None else _claim_folder(Path(path), command, overwrite, inputs)


@overload
def output_file(path: StrPath, overwrite: bool, *, inputs: Iterable[object]) -> AbstractContextManager[Path]: ...
@overload
def output_file(
    path: StrPath | None, overwrite: bool, *, inputs: Iterable[object]
) -> AbstractContextManager[Path | None]: ...
def output_file(
    path: StrPath | None, overwrite: bool, *, inputs: Iterable[object]
) -> AbstractContextManager[Path | None]:
    """Hold a file's name, and yield a draft of the same name, which takes its place on success. As `output_folder`."""
    return nullcontext() if path is None else _claim_file(Path(path), overwrite, inputs)


@contextmanager
def _claim_folder(folder: Path, command: str, overwrite: bool, inputs: Iterable[object]) -> Iterator[Output]:
    if os.path.lexists(folder) and not folder.is_dir():
        what = "a file" if folder.exists() else "a link that leads nowhere"
        raise InputError(f"{folder} is {what}, but this output is a folder. Choose another output path.")
    check_apart(folder, inputs)
    output = Output(folder, command, overwrite)
    with _locked(output.state, folder):
        try:
            output._check_free()
            yield output
        except BaseException as error:
            has_job = (output.state / JOB).exists() and output.holds_work()
            if not has_job and not (output.state / PUBLISHING).exists():
                remove(output.state)
            elif isinstance(error, KeyboardInterrupt):
                error.add_note(f"What was done is kept in {folder}. Repeat the same command to resume.")
            raise
        shutil.rmtree(output.state, ignore_errors=True)  # Windows keeps the open lock


@contextmanager
def _claim_file(file: Path, overwrite: bool, inputs: Iterable[object]) -> Iterator[Path]:
    if file.is_dir():
        raise InputError(f"{file} is a folder, but this output is a file. Choose another output path.")
    if file.exists() and not file.is_file():
        raise InputError(f"{file} is a device or a pipe, which a file must not replace. Choose another output path.")
    check_apart(file, inputs)
    state = file.with_name(f"{UNFINISHED}-{file.name[-200:]}")
    with _locked(state, file):
        try:
            if os.path.lexists(file) and not overwrite:
                raise _taken(file)
            draft = state / DRAFT / file.name
            draft.parent.mkdir()
            yield draft
            draft.replace(file)
        finally:
            shutil.rmtree(state, ignore_errors=True)


@contextmanager
def _locked(state: Path, target: Path) -> Iterator[None]:
    """Make the folder `state`, and hold it against other processes. The system frees the lock if this one dies."""
    new_folders = [folder for folder in state.absolute().parents if not folder.exists()]
    nearest = next(folder for folder in state.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        cause = "is read-only" if nearest.is_dir() else "is a file"
        raise InputError(f"Can't write {target}: {nearest} {cause}. Choose another output path.")
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another beamtwin is writing to {target}. Wait for it, or choose another path.") from error
    try:
        remove(state / DRAFT)  # left by a writer that was killed
        yield
    finally:
        lock.release()
        for folder in new_folders:
            with suppress(OSError):  # it goes only if it is still empty
                folder.rmdir()


def started_job(folder: Path) -> dict[str, Any] | None:
    """The settings of the unfinished job in a folder, if there is one."""
    path = folder / UNFINISHED / JOB
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError:  # cut short by a power failure, so it equals no job
        return {}


def as_job(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as they read back from a file, with the release that runs them."""
    return json.loads(json.dumps({**settings, "beamtwin": version("beamtwin")}, default=str))


def other_job(folder: Path, there: Mapping[str, Any], here: Mapping[str, Any]) -> InputError:
    changed = ", ".join(_differences(there, here)[:5])
    return InputError(
        f"{folder} holds work with other settings or inputs ({changed}). Repeat the first command, choose another "
        "folder, or pass --overwrite."
    )


def _differences(there: Any, here: Any, key: str = "") -> list[str]:
    if not (isinstance(there, Mapping) and isinstance(here, Mapping)):
        return [] if there == here else [key.lstrip(".")]
    names = dict.fromkeys([*there, *here])
    return [found for name in names for found in _differences(there.get(name), here.get(name), f"{key}.{name}")]


def _taken(path: Path) -> InputError:
    return InputError(f"{path} already exists. Choose another output path, or pass --overwrite.")


def _visible(folder: Path) -> list[Path]:
    """What a folder holds, apart from beamtwin's own bookkeeping."""
    return [path for path in folder.iterdir() if not path.name.startswith((UNFINISHED, LEDGER))]


def _read_name(file: Path) -> str | None:
    return file.read_text(encoding="utf-8") if file.is_file() else None


def _check_fits(draft: Path, folder: Path) -> None:
    """Refuse, before anything moves, a file whose place is taken by a folder, or the other way round."""
    files = files_in(draft)
    folders = {parent for file in files for parent in file.parents}
    in_the_way = [name for name in files if (folder / name).is_dir()]
    in_the_way += [name for name in folders if (folder / name).is_file()]
    for name in folders:
        check_inside(folder / name, folder)
    if in_the_way:
        raise InputError(f"{folder / in_the_way[0]} is in the way of this output. Move it, or choose another path.")
