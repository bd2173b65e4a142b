"""Writing a dataset shard by shard, so that a stopped job keeps what it has done."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from beamtwin.common.errors import InputError
from beamtwin.common.executor import Executor
from beamtwin.common.files import UNFINISHED, atomic, remove
from beamtwin.common.outputs import Output, as_job, other_job, output_folder, started_job
from beamtwin.common.overlap import check_inside
from beamtwin.common.progress import task
from beamtwin.sim.data import parquet
from beamtwin.sim.data.clearing import OWN_FOLDERS, clear_dataset, clear_drafts, stored_copies
from beamtwin.sim.data.drive_tables import drive_tables
from beamtwin.sim.data.input_files import INPUTS, check_room_for, copy_in, files_to_copy
from beamtwin.sim.data.manifest import (
    MANIFEST,
    FieldEntry,
    Manifest,
    ShardEntry,
    count_frames,
    hash_job,
    join_digests,
    read_manifest,
)
from beamtwin.sim.data.schema import Field
from beamtwin.sim.data.shard import Picture, Shard
from beamtwin.sim.data.source import About
from beamtwin.sim.data.store import depth_name, picture_folder, scan_folder, table_file

T = TypeVar("T")

RECEIPTS = f"{UNFINISHED}/shards"
LIBRARIES = ("beamtwin", "numpy", "numba", "pyarrow", "pillow", "simplejpeg")


def write_dataset(
    folder: Path,
    about: About,
    job: Mapping[str, Any],
    make: Callable[[T], Shard],
    plans: Iterable[tuple[int, T]],
    executor: Executor,
    overwrite: bool = False,
    inputs: Iterable[object] = (),
    light: bool = False,
) -> None:
    """Write the shards that are not there yet, then the manifest. A finished dataset of the same job is left alone.

    plans: for each shard, its number of frames and what `make` needs to build it.
    inputs: as `output_folder` takes them. light: as `Executor.map` takes it.
    """
    job = as_job(job)
    if (folder / MANIFEST).is_file():
        there = read_manifest(folder).job  # refuses another program's manifest.json
        if not overwrite and there != job:
            raise other_job(folder, there, job)
        if not overwrite:
            return
    with output_folder(folder, "import" if "imported" in job else "simulate", overwrite, inputs=inputs) as output:
        _begin(output, job, about)
        shards, writer = [], _ShardWriter(folder.absolute(), hash_job(job), make, about.fields)
        first = next(later := iter(plans))
        with task(f"Writing {about.name}", about.num_frames) as advance:
            units, about_how_many = _numbered(chain([first], later)), math.ceil(about.num_frames / first[0])
            for entry in executor.map(writer, units, total=about_how_many, light=light):
                shards.append(entry)
                advance(entry.frames)
        clear_drafts(folder)
        Manifest(
            name=about.name,
            origin=about.origin,
            beams=about.num_beams,
            station_beams=list(about.station_beams),
            own_fields={name: FieldEntry(**field.describe()) for name, field in about.own_fields.items()},
            content_hash=job.get("content_hash") or join_digests(shard.digest for shard in shards),
            job=job,
            job_hash=hash_job(job),
            versions={library: version(library) for library in LIBRARIES},
            notes=list(about.notes),
            details=dict(about.details),
            shards=shards,
        ).write(folder)


def _begin(output: Output, job: dict[str, Any], about: About) -> None:
    """Go on with this job's shards, or else clear away the dataset that is there."""
    folder = output.folder
    is_finished = (folder / MANIFEST).is_file()
    for name in (*OWN_FOLDERS, INPUTS):
        for place in (folder / name, *(folder / name).glob("[0-9]*/")):
            check_inside(place, folder)
    if not is_finished and not output.was_stopped:
        for name in OWN_FOLDERS:
            if (folder / name).exists():
                raise InputError(f"{folder / name} is not part of a beamtwin dataset. Choose another output folder.")
    copied = files_to_copy(about.scenario) if about.scenario else []
    if not output.was_stopped:
        for file in copied:
            check_room_for(file, folder, stored_copies(folder))
    goes_on = output.begin(job) and (folder / RECEIPTS).exists()
    if is_finished or not goes_on:
        remove(folder / RECEIPTS)
        clear_dataset(folder)
    for file in copied:
        copy_in(file, folder)


def _numbered(plans: Iterable[tuple[int, T]]) -> Iterable[tuple[int, int, T]]:
    first_frame = 0
    for number, (frames, plan) in enumerate(plans):
        yield number, first_frame, plan
        first_frame += frames


def _file_stems(contents: Iterable[T], first_frame: int) -> dict[T, str]:
    """Of each row's picture or scan. One that several rows share is named for the first of them."""
    stems: dict[T, str] = {}
    for frame, content in enumerate(contents, first_frame):
        stems.setdefault(content, f"{frame:09d}")
    return stems


def _write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    if files:
        with atomic(folder) as draft:
            draft.mkdir()
            for name, content in files.items():
                (draft / name).write_bytes(content)


@dataclass(frozen=True)
class _ShardWriter(Generic[T]):
    """Runs on a worker. A shard counts as done once its receipt, written last, exists."""

    folder: Path
    job_hash: str
    make: Callable[[T], Shard]
    fields: Mapping[str, Field]

    def __call__(self, unit: tuple[int, int, T]) -> ShardEntry:
        number, first_frame, plan = unit
        if not (self.folder / UNFINISHED).is_dir():
            raise InputError(f"A worker can't see {self.folder}. Put the output on storage that all workers share.")
        receipt = self.folder / RECEIPTS / f"{number}.json"
        if entry := self._finished(receipt, number):
            return entry
        shard = self.make(plan)
        self._check_job()
        entry = self._write(shard, number, first_frame)
        self._check_job()
        with atomic(receipt) as draft:
            draft.write_text(entry.model_dump_json(), encoding="utf-8")
        return entry

    def _finished(self, receipt: Path, number: int) -> ShardEntry | None:
        """A power failure can cut a receipt or its tables short. That shard is made again."""
        try:
            entry = ShardEntry.model_validate_json(receipt.read_bytes())
            sizes = {table: table_file(self.folder, table, number).stat().st_size for table in entry.table_bytes}
        except (FileNotFoundError, ValidationError):
            return None
        return entry if sizes == entry.table_bytes else None

    def _check_job(self) -> None:
        """A worker can outlive the command that started it, and must not write into the folder's next job."""
        if hash_job(started_job(self.folder)) != self.job_hash:
            raise InputError(f"Another job has taken over {self.folder}. Choose another folder.")

    def _write_pictures(self, shard: Shard, number: int, first_frame: int) -> list[str | None]:
        """Returns each row's image file."""
        names: dict[Picture, str] = {}
        files: dict[str, bytes] = {}
        for picture, stem in _file_stems(shard.pictures, first_frame).items():
            if picture.image:
                names[picture] = name = stem + picture.suffix
                files[name] = picture.image
                if picture.depth:
                    files[depth_name(name)] = picture.depth
        _write_folder(picture_folder(self.folder, number), files)
        return [names.get(picture) for picture in shard.pictures]

    def _write_scans(self, shard: Shard, number: int, first_frame: int) -> dict[str, list[str | None]]:
        """Returns each row's file for each field that is one."""
        by_field: dict[str, list[str | None]] = {}
        files: dict[str, bytes] = {}
        for field, scans in shard.files.items():
            names: dict[bytes | None, str] = {}
            for scan, stem in _file_stems(scans, first_frame).items():
                if scan:
                    names[scan] = name = f"{stem}.{field}{self.fields[field].suffix}"
                    files[name] = scan
            by_field[field] = [names.get(scan) for scan in scans]
        _write_folder(scan_folder(self.folder, number), files)
        return by_field

    def _write(self, shard: Shard, number: int, first_frame: int) -> ShardEntry:
        file_names = self._write_scans(shard, number, first_frame)
        if shard.pictures:
            file_names["image"] = self._write_pictures(shard, number, first_frame)
        tables = {"frames": table_file(self.folder, "frames", number)}
        parquet.write_frames(tables["frames"], shard, self.fields, first_frame, file_names)
        if shard.paths is not None:
            tables["paths"] = table_file(self.folder, "paths", number)
            parquet.write_paths(tables["paths"], shard.paths, first_frame)
        if shard.drives:
            for table, columns in drive_tables(shard.drives, int(shard.columns["moment"][0])).items():
                tables[table] = table_file(self.folder, table, number)
                parquet.write_arrays(tables[table], columns)
        return ShardEntry(
            frames=len(shard),
            columns=list(shard.columns),
            table_bytes={table: file.stat().st_size for table, file in tables.items()},
            digest=shard.digest(),
            counts=count_frames(shard.columns),
        )
