"""Dividing frames into training, validation and test parts. No label or power is read."""

import logging
import posixpath
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.groups import first_alike, linked_groups
from beamtwin.common.ledger import Ledger
from beamtwin.common.outputs import output_folder
from beamtwin.common.seeds import stream
from beamtwin.common.tables import Table, load_table, write_csv
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.deepsense import index
from beamtwin.sim.data.deepsense.download import Download, fold, open_download
from beamtwin.sim.data.deepsense.passes import DAY_S
from beamtwin.sim.data.drive_ids import measurement_ids
from beamtwin.sim.data.opening import Data, open_data
from beamtwin.sim.data.supplied import COPIED, PART, PARTS

logger = logging.getLogger(__name__)

KINDS = ("pass", "frame", "site", "supplied")
_NAME_COLUMNS = (*index.FIELDS["power"], "frame_name")
_FOLD = re.compile(r"fold[ _-]?(\d+)")


@dataclass(frozen=True, eq=False)
class Split:
    """Frame numbers of a dataset, in rising order. No frame is in two parts."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    kind: str
    """How it was made, for reports: "by pass", "5 folds by frame", "from paper_split"."""


def make_splits(data: Dataset, split: StrPath = "pass", *, folds: int | None = None, seed: int = 0) -> list[Split]:
    """One split, or one for each fold.

    "pass" and "frame" give 70/20/10 per cent of the passes or frames to train, val and test. With `folds`, each frame
    is tested once, and an eighth of the rest validates. The links of one moment stay together. "site" gives a fold for
    each site of several datasets, which tests on that site. "supplied" is the one that a task download came with.
    Anything else names a folder or zip of split CSVs.
    """
    return _without_copies(data, _divided(data, split, folds, seed))


def _without_copies(data: Dataset, splits: list[Split]) -> list[Split]:
    """A test frame that a download also holds in another pass, or that two datasets hold, is not learnt from there."""
    if data.has_column(COPIED):
        copied = data.column(COPIED)
        originals = np.where(copied, first_alike(copied), np.arange(len(data)))
        splits = [_unlike_test(split, originals) for split in splits]
    if data.is_joined:
        moments = _moments(data)
        splits = [_unlike_test(split, moments) for split in splits]
    return splits


def _unlike_test(split: Split, key: np.ndarray) -> Split:
    """Without the training and validation frames that have the key (frame,) of a test frame."""
    is_tested = np.isin(key, key[split.test])
    return replace(split, train=split.train[~is_tested[split.train]], val=split.val[~is_tested[split.val]])


def _divided(data: Dataset, split: StrPath, folds: int | None, seed: int) -> list[Split]:
    if split == "site":
        if folds is not None:
            raise InputError("A split by site has one fold for each site. Drop --folds.")
        return _split_by_site(data, seed)
    if split == "supplied":
        if folds is not None:
            raise InputError("The supplied split fixes the test frames. Drop --folds, or use --split pass.")
        return [_supplied_split(data, seed)]
    if split not in KINDS:
        if folds is not None:
            raise InputError("Split files fix the test frames, so they can't be folded. Drop --folds or the files.")
        return _read_splits(data, split)
    units, unit_of_frame = np.unique(data.pass_id if split == "pass" else _moments(data), return_inverse=True)
    count = len(units)
    if folds is not None and folds < 2:
        raise InputError(f"The number of folds is {folds}; use 2 or more.")
    needed = 3 if folds is None else 4 if folds == 2 else folds
    if count < needed:
        other = "more passes, or --split frame" if split == "pass" else "more frames"
        if count >= 3:
            other = f"--folds {count}, or {other}"
        raise InputError(
            f"{data.quoted} has {count} {split}{'' if count == 1 else 'es' if split == 'pass' else 's'}, but a split "
            f"by {split}{f' in {folds} folds' if folds else ''} needs at least {needed}. Use {other}."
        )
    order = stream(seed, "split").permutation(count)

    def divide(test: np.ndarray, val: np.ndarray, kind: str) -> Split:
        part = np.zeros(count, np.int8)
        part[val], part[test] = 1, 2
        train, val, test = (np.flatnonzero(part[unit_of_frame] == number) for number in range(3))
        return Split(train, val, test, kind)

    if folds is None:
        test_start = count * 9 // 10
        return [divide(order[test_start:], order[min(count * 7 // 10, test_start - 1) : test_start], f"by {split}")]
    tests = np.array_split(order, folds)
    splits = []
    for number, test in enumerate(tests):
        rest = np.concatenate(tests[number + 1 :] + tests[:number])
        splits.append(divide(test, _an_eighth(rest), f"{folds} folds by {split}"))
    return splits


def _moments(data: Dataset) -> np.ndarray:
    """int (frame,), from 0: the same for a moment's links, in whichever of several datasets they were recorded."""
    keys = [data.moment, data.moment_id, *([measurement_ids(data)] if data.is_joined else [])]
    return linked_groups(len(data), np.tile(np.arange(len(data)), len(keys)), np.concatenate([*map(first_alike, keys)]))


def _an_eighth(units: np.ndarray) -> np.ndarray:
    """The first of some shuffled passes or moments, which validate: at least one."""
    return units[: max(1, round(len(units) / 8))]


def _supplied_split(data: Dataset, seed: int) -> Split:
    """Without a validation part, an eighth of the training passes is one."""
    for _, member in data.members():
        if not member.has_column(PART):
            raise InputError(
                f"{member.quoted} came with no split. --split supplied is for a task download, opened as the folder "
                "or zip that holds its train, val and test CSVs. Use --split pass, or name a folder of such CSVs."
            )
    train, val, test = (np.flatnonzero(data.column(PART) == number) for number in range(3))
    for name, frames in (("train", train), ("test", test)):
        if not len(frames):
            raise InputError(f"No frame of {data.quoted} is in a supplied {name} part alone. Use --split pass.")
    if not len(val):
        passes = stream(seed, "split").permutation(np.unique(data.pass_id[train]))
        validates = np.isin(data.pass_id[train], _an_eighth(passes)) & (len(passes) > 1)
        train, val = train[~validates], train[validates]
    return Split(train, val, test, "as supplied")


def _split_by_site(data: Dataset, seed: int) -> list[Split]:
    sites = np.unique(data.site_id)
    if len(sites) < 2:
        raise InputError(
            f"{data.quoted} is of one site, but a split by site needs at least 2. Other seeds, stations or cameras "
            "make no other site. Give datasets of several places, or use --split pass."
        )
    splits = []
    for site in sites:
        tested, name = data.site_id == site, data.site_names[site]
        in_tested_drive = np.isin(data.pass_id, data.pass_id[tested])
        others = stream(seed, "split").permutation(np.unique(data.pass_id[~in_tested_drive]))
        repeats = np.count_nonzero(in_tested_drive & ~tested)
        if len(others) < 2:
            fix = "They repeat its drives; simulate each site with its own --seed" if repeats else "Use more passes"
            raise InputError(
                f"To test on {name!r}, the other sites need 2 passes of their own, and have {len(others)}. {fix}."
            )
        if repeats:
            logger.warning("%d frames of other sites repeat drives of %s, so its fold leaves them out.", repeats, name)
        validates = np.isin(data.pass_id, _an_eighth(others))
        parts = (~in_tested_drive & ~validates, validates, tested)
        train, val, test = map(np.flatnonzero, parts)
        splits.append(Split(train, val, test, f"{len(sites)} folds by site"))
    return splits


@checked
def write_split(
    data: Data,
    folder: StrPath,
    split: StrPath = "pass",
    *,
    folds: int | None = None,
    seed: int = 0,
    station: int | None = None,
    beams: int | None = None,
    overwrite: bool = False,
) -> list[Split]:
    """Write train.csv, val.csv and test.csv, which `split=folder` reads back; with folds, into fold1, fold2, ..."""
    with output_folder(folder, "split", overwrite, inputs=[data, split_files(split)]) as out:
        data = open_data(data, station=station, beams=beams)
        splits = make_splits(data, split, folds=folds, seed=seed)
        places = [Path(f"fold{number + 1}" if len(splits) > 1 else "") for number in range(len(splits))]
        _check_no_other_split(out.folder, places)
        with out.publish("split") as draft:
            for place, one in zip(places, splits, strict=True):
                for part in PARTS:
                    frames = getattr(one, part)
                    columns = {
                        "frame_id": [index.format_id(value) for value in data.frame_id[frames].tolist()],
                        "frame": frames,
                        "pass_id": data.pass_id[frames],
                        "frame_name": data.frame_name[frames],
                    }
                    write_csv(columns, draft / place / f"{part}.csv")
    return splits


def split_files(split: StrPath | None) -> StrPath | None:
    """The folder that `split` names, if it names one: an input of the command."""
    return None if split in KINDS else split


def _check_no_other_split(folder: Path, places: list[Path]) -> None:
    """Split files that stay in the folder would be read together with the new ones."""
    ours = set(Ledger(folder).untouched("split"))
    for part in PARTS:
        for file in [*folder.glob(f"{part}.csv"), *folder.glob(f"fold[0-9]*/{part}.csv")]:
            if file not in ours and file.parent.relative_to(folder) not in places:
                raise InputError(f"{file} belongs to another split. Move it away, or choose another output path.")


def _read_splits(data: Dataset, path: StrPath) -> list[Split]:
    try:
        download, place = open_download(path)
    except InputError as error:
        raise InputError(
            f"The split is not 'pass', 'frame', 'site' or 'supplied', so it names a folder of CSVs. {error}"
        ) from error
    for level in download.levels(place):
        folders = {folder: paths for folder, paths in level.items() if any(map(index.split_part, paths))}
        if folders:
            break
    else:
        raise InputError(f"{path} has no CSVs named train, val and test. Give the folder that holds them.")
    numbers = {folder: _FOLD.fullmatch(fold(posixpath.basename(folder))) for folder in folders}
    in_order = sorted((int(match[1]), folder) for folder, match in numbers.items() if match)
    if len(folders) > max(1, len(in_order)):
        raise InputError(f"{path} holds several splits: {', '.join(folders)}. Give the folder of one.")
    kind = (f"{len(folders)} folds " if len(folders) > 1 else "") + f"from {Path(path).absolute().name}"
    ordered = [folder for _, folder in in_order] or list(folders)
    return [_read_split(data, download, folder, folders[folder], kind) for folder in ordered]


def _read_split(data: Dataset, download: Download, folder: str, paths: list[str], kind: str) -> Split:
    whole = Dataset(data.source)
    owner = np.full(len(whole), -1)
    tables: list[Table] = []
    for number, part in enumerate(PARTS):
        named = [path for path in paths if index.split_part(path) == part]
        if len(named) != 1:
            raise InputError(f"{download.show(folder)} has {len(named)} CSVs with {part!r} in the name; it needs one.")
        text = download.read_text(named[0], index.MAX_INDEX_BYTES)
        tables.append(load_table(download.show(named[0]), [("frame_id", *_NAME_COLUMNS)], text=text))
        rows = _source_rows(whole, tables[-1])
        for shared in np.flatnonzero(owner[rows] >= 0)[:1]:
            raise InputError(
                f"{tables[-1].where(shared)} names a frame that is also in {tables[owner[rows[shared]]].name}. "
                "Keep each frame in one part."
            )
        owner[np.isin(whole.frame_id, whole.frame_id[rows]) if whole.is_joined else rows] = number
    train, val, test = (np.flatnonzero(owner[data.rows] == number) for number in range(3))
    for table, frames in zip(tables, (train, val, test), strict=True):
        if not len(frames):
            raise InputError(f"{table.name} names no frame of {data.quoted}. Each part needs at least one.")
    if unused := np.count_nonzero(owner[data.rows] < 0):
        logger.warning("%d frames of %s are in no split file, and are not used.", unused, data.name)
    return Split(train, val, test, kind)


def _source_rows(whole: Dataset, table: Table) -> np.ndarray:
    """The frames that a split file names. Scenarios share their files' names, so its origin is checked too."""
    foreign = f"Use a split that was made for {whole.quoted}."
    column = table.first(("frame_id", *_NAME_COLUMNS)) or ""
    cells = table.columns[column]
    if column == "frame_id":
        by_id = {value: row for row, value in enumerate(whole.frame_id.tolist())}
        rows = np.array([by_id.get(index.parse_id(cell), -1) for cell in cells], int)
    elif whole.is_joined:
        raise InputError(f"{table.name} names frames by their files, which datasets share. Use it with one dataset.")
    else:
        ours, theirs = index.scenario_number([whole.name]), index.scenario_number([Path(table.name).name])
        if None not in (ours, theirs) and ours != theirs:
            raise InputError(f"{table.name} belongs to scenario {theirs}. {foreign}")
        by_name = {fold(name): row for row, name in enumerate(whole.frame_name) if name}
        rows = np.array([by_name.get(fold(index.stem(cell)), -1) for cell in cells], int)
    for row in np.flatnonzero(rows < 0)[:1]:
        raise InputError(f"{table.where(row)}: {whole.quoted} has no frame {cells[row]!r}. {foreign}")
    if column != "frame_id" and (stamps := table.first(index.FIELDS["time"])):
        apart_s = (np.array([index.parse_time(cell) for cell in table.columns[stamps]]) - whole.time[rows] + 1) % DAY_S
        for row in np.flatnonzero(apart_s > 2)[:1]:
            raise InputError(f"{table.where(row)}: in {whole.quoted}, {cells[row]!r} has another time. {foreign}")
    return rows
