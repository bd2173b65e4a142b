"""A dataset on disk, read lazily shard by shard."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.files import file_version
from beamtwin.scenes.world import Pass
from beamtwin.sim.data import input_files
from beamtwin.sim.data.manifest import MANIFEST, edited_manifest, read_manifest
from beamtwin.sim.data.schema import Field
from beamtwin.sim.data.source import About, Source
from beamtwin.sim.paths import Paths

T = TypeVar("T")

TABLES = ("frames", "paths", "bodies", "poses")
CHECKED_FRAMES = 8
KEPT_SHARDS = {"image": 1024, "objects": 256, "mask_shape": 32, "drive": 16, "lidar_scan": 1024, "radar_scan": 1024}
KEPT_OTHERWISE = 8
"""How many shards of each kind stay in memory, some tens of MB each, so that shuffled reading is quick."""
KEPT_COLUMN_BYTES = 2**24
"""A column of up to this size is read once for all views, such as a study's folds. A larger one is read for each."""


def table_file(folder: Path, table: str, shard: int) -> Path:
    return folder / table / f"{shard:06d}.parquet"


def picture_folder(folder: Path, shard: int) -> Path:
    return folder / "images" / f"{shard:06d}"


def scan_folder(folder: Path, shard: int) -> Path:
    return folder / "scans" / f"{shard:06d}"


def depth_name(image_name: str) -> str:
    return f"{Path(image_name).stem}.depth.tiff"


def _existing(file: Path) -> Path:
    if not file.is_file():
        raise InputError(f"{file} is missing. Copy the dataset again, or make it anew.")
    return file


def _agree(stored: np.ndarray, computed: np.ndarray) -> bool:
    """To within what another kind of processor may round differently."""
    largest = np.abs(stored[np.isfinite(stored)]).max(initial=0)
    return np.allclose(computed, stored, rtol=0, atol=1e-4 * largest, equal_nan=True)


class StoreSource(Source):
    """Imports wait until they are needed, which keeps `info` quick."""

    folder: Path

    def __init__(self, folder: Path) -> None:
        from beamtwin.scenes.scenario import from_dict

        self.folder = folder.absolute()
        self._version = file_version(self.folder / MANIFEST)
        self.manifest = manifest = read_manifest(folder)
        self._check_sizes()
        self._starts = np.cumsum([0] + [shard.frames for shard in manifest.shards])
        self._recent: dict[str, dict[int, Any]] = {}
        self._columns: dict[tuple[str, int], np.ndarray] = {}
        self._settings_checked = manifest.job_hash is not None
        if manifest.format > 1 and manifest.job_hash is None:
            raise edited_manifest(folder)
        self.made_from = manifest.job.get("inputs", {})
        settings = manifest.job.get("scenario")
        self.about = About(
            manifest.name,
            manifest.origin,
            int(self._starts[-1]),
            manifest.beams,
            settings and input_files.with_own_copies(from_dict(settings, str(folder), self.folder), self.folder),
            manifest.job.get("seed"),
            tuple(manifest.notes),
            manifest.details,
            tuple(manifest.station_beams),
            {name: Field.from_description(entry.model_dump()) for name, entry in manifest.own_fields.items()},
            tuple(manifest.job.get("sensors", ())),
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_recent": {}, "_columns": {}}

    def column(self, name: str, rows: np.ndarray) -> np.ndarray | None:
        if name not in self.manifest.shards[0].columns:
            return None
        values = self.about.fields[name].blank(len(rows), self.about.num_beams)
        for shard, places, inner in self._by_shard(rows):
            values[places] = self._shard_column(name, shard)[inner]
        return values

    def paths(self, rows: np.ndarray) -> Paths:
        if "paths" not in self.manifest.shards[0].table_bytes:
            return super().paths(rows)
        self._check_settings()
        groups = list(self._by_shard(rows)) or [(0, rows, rows)]
        joined = Paths.concatenate([self._shard_paths(shard).select(inner) for shard, _, inner in groups])
        order = np.concatenate([places for _, places, _ in groups])
        return joined if (np.diff(order) > 0).all() else joined.select(np.argsort(order))

    def drive(self, row: int) -> Pass:
        if not self.about.is_traced:
            return super().drive(row)
        shard, table, inner = self._frame(row, "pass_id")
        pass_id = table["pass_id"][inner].as_py()
        return self._kept("drive", pass_id, lambda: self._read_drive(shard, pass_id))

    def pictures_hash(self) -> str:
        return self.manifest.job.get("pictures", "")

    def image_bytes(self, row: int) -> bytes | None:
        file = self._image_file(row)
        return None if file is None else _existing(file).read_bytes()

    def depth_bytes(self, row: int) -> bytes | None:
        image = self._image_file(row)
        file = image and image.with_name(depth_name(image.name))
        return file.read_bytes() if file and file.is_file() else None

    def instance_mask(self, row: int) -> np.ndarray | None:
        from beamtwin.sim.data.parquet import mask_at

        _, table, inner = self._frame(row, "mask_shape", "mask_starts", "mask_ids")
        return None if table is None else mask_at(table, inner)

    def records(self, name: str, row: int) -> np.ndarray | None:
        from beamtwin.sim.data.parquet import read_records

        field = self.about.fields.get(name)
        if field is None or not field.ragged:
            return None
        if field.suffix:
            shard, table, inner = self._frame(row, name)
            return None if table is None else self._scan_file(shard, table[name][inner].as_py())
        shard = self._shard_of(row)
        records = self._kept(name, shard, lambda: read_records(self._table_file("frames", shard), name, field))
        return None if records is None else records[row - self._starts[shard]].copy()

    def _scan_file(self, shard: int, name: str | None) -> np.ndarray | None:
        if name is None:
            return None
        self._check_unchanged()
        return np.fromfile(_existing(scan_folder(self.folder, shard) / Path(name).name), np.uint8)

    def _read_drive(self, shard: int, pass_id: int) -> Pass:
        from beamtwin.sim.data.parquet import read_arrays

        if self.manifest.format == 1:
            from beamtwin.sim.data.redriving import drive_again

            self._kept("checked inputs", 0, lambda: self.check_inputs(["site", "traffic"]))
            passes = self._frame(self._starts[shard], "pass_id")[1]["pass_id"].to_pylist()
            return drive_again(self, self._starts[shard] + np.flatnonzero(np.equal(passes, pass_id)), pass_id)
        from beamtwin.sim.data.drive_tables import read_drive

        assert self.about.scenario is not None
        files = [self._table_file(table, shard) for table in ("bodies", "poses")]
        bodies, poses = self._kept("poses", shard, lambda: [read_arrays(file) for file in files])
        return read_drive(bodies, poses, pass_id, self.about.scenario)

    def _image_file(self, row: int) -> Path | None:
        shard, table, inner = self._frame(row, "image")
        name = None if table is None else table["image"][inner].as_py()
        return None if name is None else self._picture_folder(shard) / Path(name).name

    def _table_file(self, table: str, shard: int) -> Path:
        self._check_unchanged()
        return table_file(self.folder, table, shard)

    def _picture_folder(self, shard: int) -> Path:
        self._check_unchanged()
        return picture_folder(self.folder, shard)

    def _check_unchanged(self) -> None:
        """Reading is lazy, so a dataset that was overwritten while open would mix old values with new ones."""
        version = file_version(self.folder / MANIFEST)
        if version != self._version:
            if version is None or read_manifest(self.folder).content_hash != self.manifest.content_hash:
                raise InputError(f"{self.folder} was replaced or moved after it was opened. Open it again.")
            self._version = version

    def _check_settings(self) -> None:
        """Format 1 has no `job_hash`, so its link must give the stored powers from the stored paths."""
        if self._settings_checked or self.about.scenario is None:
            return
        from beamtwin.sim.link import Link

        rows = np.unique(np.linspace(0, self.manifest.shards[0].frames - 1, CHECKED_FRAMES).astype(int))
        measured = Link(self.about.scenario.station(0)).measure(
            self._shard_paths(0).select(rows), np.random.default_rng(0)
        )
        for name in ("true_power", "snr_db"):
            stored = self.column(name, rows)
            if stored is None or stored.shape != measured[name].shape or not _agree(stored, measured[name]):
                raise edited_manifest(self.folder)
        self._settings_checked = True

    def _check_sizes(self) -> None:
        for number, shard in enumerate(self.manifest.shards):
            for table, expected in shard.table_bytes.items():
                file = table_file(self.folder, table, number)
                if (size := _existing(file).stat().st_size) != expected:
                    raise InputError(
                        f"{file} has {size} bytes, not {expected}. Copy the dataset again, or make it anew."
                    )

    def _shard_of(self, row: int) -> int:
        return int(np.searchsorted(self._starts, row, side="right")) - 1

    def _by_shard(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each shard that holds some of `rows`, their places in `rows`, and their rows in the shard."""
        order = np.argsort(rows, kind="stable")
        bounds = np.searchsorted(rows[order], self._starts)
        for shard in np.flatnonzero(np.diff(bounds)):
            places = order[bounds[shard] : bounds[shard + 1]]
            yield int(shard), places, rows[places] - self._starts[shard]

    def _frame(self, row: int, *names: str) -> tuple[int, Any, int]:
        """A row's shard, some of that shard's columns (None if it has none), and the row within them."""
        from beamtwin.sim.data.parquet import read_columns

        shard = self._shard_of(row)
        table = self._kept(names[0], shard, lambda: read_columns(self._table_file("frames", shard), names))
        return shard, table if table.num_columns else None, int(row - self._starts[shard])

    def _shard_column(self, name: str, shard: int) -> np.ndarray:
        from beamtwin.sim.data.parquet import read_column

        file = self._table_file("frames", shard)
        if (name, shard) in self._columns:
            return self._columns[name, shard]
        field, frames = self.about.fields[name], self.manifest.shards[shard].frames
        stored, one_frame = read_column(file, name, field), field.blank(1, self.about.num_beams)
        if stored.size != frames * one_frame.size:
            raise InputError(f"{file} has other frames or beams than {MANIFEST} says. Copy the dataset again.")
        stored = stored.reshape(frames, *one_frame.shape[1:])
        if one_frame.nbytes * self.about.num_frames <= KEPT_COLUMN_BYTES:
            self._columns[name, shard] = stored
        return stored

    def _shard_paths(self, shard: int) -> Paths:
        from beamtwin.sim.data.parquet import read_paths

        file, frames = self._table_file("paths", shard), self.manifest.shards[shard].frames
        return self._kept("paths", shard, lambda: read_paths(file, self._starts[shard], frames))

    def _kept(self, what: str, shard: int, read: Callable[[], T]) -> T:
        kept = self._recent.get(what, {})
        if shard not in kept:  # replaced whole, since threads may be reading it
            kept = self._recent[what] = dict([*kept.items(), (shard, read())][-KEPT_SHARDS.get(what, KEPT_OTHERWISE) :])
        return kept[shard]
