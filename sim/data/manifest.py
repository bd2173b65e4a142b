"""The manifest: what a stored dataset holds. It is written last, so only a whole dataset has one."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from beamtwin.common.errors import InputError
from beamtwin.common.files import atomic
from beamtwin.common.text import read_text

FORMAT = 2
MANIFEST = "manifest.json"

COUNTED = ("pass_id", "moment", "power", "beam", "outage", "box", "has_mask", "has_image", "position", "line_of_sight")
"""The columns that `count_frames` reads."""


class ShardEntry(BaseModel):
    frames: PositiveInt
    columns: list[str]
    table_bytes: dict[Literal["frames", "paths", "bodies", "poses"], NonNegativeInt]
    digest: str
    counts: dict[str, int]


class FieldEntry(BaseModel):
    """A `Field` of a LiDAR, a radar or a user's sensor."""

    dtype: str = Field(pattern=r"^(bool|(u?int|float|complex)\d+)$")
    shape: list[NonNegativeInt | None]
    absent: int | float | None
    ragged: bool
    suffix: Literal[".npz"] | None = None


class Manifest(BaseModel):
    kind: Literal["beamtwin dataset"] = "beamtwin dataset"
    format: int = FORMAT
    name: str
    origin: Literal["simulated", "measured"]
    beams: PositiveInt
    station_beams: list[NonNegativeInt] = []
    """Of each station, if there are several."""
    own_fields: dict[str, FieldEntry] = {}
    content_hash: str
    job: dict[str, Any]
    """What made the data: the resolved scenario, seed and options, or what was imported."""
    job_hash: str | None = None
    """Shows an edit of `job`, after which channels would no longer be those that gave the stored powers."""
    versions: dict[str, str]
    notes: list[str] = []
    details: dict[str, Any] = {}
    shards: list[ShardEntry] = Field(min_length=1)

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        first, job = self.shards[0], self.job
        if (
            any(shard.counts.get("frames") != shard.frames for shard in self.shards)
            or any(shard.counts.keys() != first.counts.keys() for shard in self.shards)
            or self.content_hash != (job.get("content_hash") or join_digests(shard.digest for shard in self.shards))
            or not isinstance(job.get("scenario", {}), dict)
            or not isinstance(job.get("seed", 0), int)
            or max(self.station_beams, default=self.beams) != self.beams
        ):
            raise ValueError("its parts disagree")
        return self

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(shard.counts[name] for shard in self.shards) for name in self.shards[0].counts}

    def write(self, folder: Path) -> None:
        with atomic(folder / MANIFEST) as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    try:
        table = json.loads(read_text(file))
        if isinstance(table, dict) and isinstance(table.get("format"), int) and table["format"] > FORMAT:
            raise InputError(f"{file} has format {table['format']}, and this release reads {FORMAT}. Upgrade beamtwin.")
        manifest = Manifest.model_validate(table)
    except (json.JSONDecodeError, ValidationError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "fields are missing or wrong"
        raise InputError(f"{file} is damaged or not beamtwin's ({cause}). Copy the dataset again.") from error
    if manifest.job_hash not in (None, hash_job(manifest.job)):
        raise edited_manifest(folder)
    return manifest


def hash_job(job: Mapping[str, Any] | None) -> str:
    return hashlib.sha256(json.dumps(job, sort_keys=True).encode()).hexdigest()


def edited_manifest(folder: Path) -> InputError:
    return InputError(
        f"{folder / MANIFEST} was edited: its settings are not those that made the data. Put the first file back. "
        "For another array or codebook on the same paths, use `beamtwin sweep`, or `relink` in Python."
    )


def count_frames(columns: Mapping[str, np.ndarray]) -> dict[str, int]:
    """What `info` reports of some whole passes."""

    def present(name: str) -> int:
        values = columns.get(name, np.empty(0, bool))
        return int(np.count_nonzero(values if values.dtype == bool else np.isfinite(values[:, 0])))

    return {
        "moments": len(np.unique(columns["moment"])),
        "frames": len(columns["pass_id"]),
        "passes": len(np.unique(columns["pass_id"])),
        "with_power": present("power"),
        "with_label": int(np.count_nonzero(columns.get("beam", np.empty(0)) >= 0)),
        "with_box": present("box"),
        "with_mask": present("has_mask"),
        "with_image": present("has_image"),
        "with_position": present("position"),
        "outages": present("outage"),
        "with_line_of_sight": present("line_of_sight"),
    }


def join_digests(digests: Iterable[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest()
