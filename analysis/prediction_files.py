"""A table of beams that were predicted elsewhere, as rankings of a dataset's frames."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.tables import Table, load_table
from beamtwin.common.tables.cells import HEADER_WITHIN_ROWS
from beamtwin.common.tables.grid import INDEX, counts_up, read_grid, stack
from beamtwin.common.text import read_text
from beamtwin.learning.scores import KEPT, rank
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.deepsense import index
from beamtwin.sim.data.deepsense.download import fold
from beamtwin.sim.data.deepsense.source import DeepSenseSource

NAME_COLUMNS = ("name", "frame_name", *index.FIELDS["power"])
KEY_COLUMNS = ("frame", "frame_id", *NAME_COLUMNS, INDEX)
"""What may say which frame a row is of. The first that is filled is taken."""

_KEY_WORD = re.compile(
    rf"""(?:^|[,;\t|"#] *)(?:{"|".join(KEY_COLUMNS)})"? *(?:[,;\t|]|$)""".replace("_", "[_ ]"), re.I | re.M
)
_RANKING = re.compile(r"pred|top|rank|choice|guess")
_SCORE = re.compile(r"prob|score|logit|conf|power|pwr")
_TRUTH = re.compile(r"true|truth|label|actual|target|(?<![a-z])gt(?![a-z])|link_status")
_NUMBER = re.compile(r"\d+(?!.*\d)")
_EXAMPLE = "Name them top1, top2 and so on, or give one column of scores for each beam."


@dataclass(frozen=True)
class Rankings:
    beams: np.ndarray
    """int (row, KEPT), counted from 0 and best first; -1 for none."""
    depth: int
    """How many beams the file gives for a frame."""
    note: str
    """How the file was read."""


def read_table(path: StrPath) -> Table:
    """Without a column that names the frames, its rows are a plain grid of numbers."""
    text = read_text(path)
    if _KEY_WORD.search("\n".join(text.splitlines()[:HEADER_WITHIN_ROWS])):
        table = load_table(path, [KEY_COLUMNS], text=text)
    else:
        grid = read_grid(path, text=text)
        table = grid.table if grid.has_header else _named(grid.table)
        if grid.has_header and INDEX in table.columns:  # pandas' own numbers, or row labels of unknown origin
            if not counts_up(table.columns[INDEX]) or table.columns[INDEX][0] != "0":
                raise InputError(
                    f"The first column of {path} has no name. Call it frame, or index if it is DeepSense's."
                )
            table = replace(table, columns={name: cells for name, cells in table.columns.items() if name != INDEX})
    if not len(table):
        raise InputError(f"{path} has no rows. It needs one for each frame.")
    return table


def _named(table: Table) -> Table:
    """Names for the columns of a table without a header."""
    first, *others = table.columns.values()
    if others and all(cell.isdecimal() for cell in first) and len(set(first)) == len(first) > 1:
        raise InputError(
            f"{table.name} has no header, so its first column could be frames or beams. Add a first line such as "
            "index,top1,top2,top3, or frame,top1 if the frames count from 0."
        )
    return replace(table, columns={f"column{name}": cells for name, cells in table.columns.items()})


def frames_of(table: Table, data: Dataset, offered: np.ndarray) -> tuple[np.ndarray, str]:
    """Each row's frame in `data`, and a sentence on how it was found. offered: the frames that are to be scored."""
    key = next((name for name in KEY_COLUMNS if any(table.columns.get(name, ()))), None)
    if key is None:
        return _in_order(table, data, offered), "The file names no frames, so its rows are taken in the data's order."
    asked: list
    if key == "frame_id":
        known, asked = data.frame_id.tolist(), list(map(_frame_id, table.columns[key]))
    elif key in NAME_COLUMNS:
        known, asked = list(map(fold, data.frame_name)), [fold(index.stem(cell)) for cell in table.columns[key]]
    else:
        asked = table.numbers(key).tolist()
        known = list(range(len(data))) if key == "frame" else _index_numbers(table, data, offered, asked)
    places = defaultdict(list)
    for frame, value in enumerate(known):
        places[value].append(frame)
    for row, value in enumerate(asked):
        if len(places[value]) != 1:
            count = len(places[value]) or "no"
            raise InputError(
                f"{table.where(row)}: {data.quoted} has {count} frames whose {key} is {table.columns[key][row]!r}. "
                "Give the data that was predicted. A column called frame counts from 0, and DeepSense's index from 1."
            )
    frames = np.array([places[value][0] for value in asked])
    if key == "frame":
        _check_names(table, data.subset(frames))
    return frames, f"Rows are matched to frames by the column {key}."


def _frame_id(cell: str) -> int | None:
    return int(cell) if cell.isdecimal() else index.parse_id(cell)


def _check_names(table: Table, frames: Dataset) -> None:
    """Any dataset has a frame 7, so a name or an id beside it must agree. A spreadsheet keeps 15 digits of an id."""
    names, ids = (table.columns.get(column, [""] * len(table)) for column in ("name", "frame_id"))
    for row, (own_name, own_id) in enumerate(zip(frames.frame_name, frames.frame_id.tolist(), strict=True)):
        other_id = abs((_frame_id(ids[row]) or own_id) - own_id) > 10**5
        if other_id or (names[row] and fold(names[row]) != fold(own_name)):
            raise InputError(
                f"{table.where(row)}: in {frames.quoted} that frame is not {names[row] or ids[row]}. Give its own data."
            )


def _index_cells(data: Dataset) -> list[str] | None:
    """Each frame's cell in the index column of its download."""
    source = data.source
    if not isinstance(source, DeepSenseSource) or not any(source.index_cells):
        return None
    return [source.index_cells[row] for row in data.rows.tolist()]


def _index_numbers(table: Table, data: Dataset, offered: np.ndarray, asked: list[float]) -> list:
    """What `index` is for each frame of `data`."""
    cells = _index_cells(data)
    if cells is None:
        if (0 in asked) == (len(data) in asked):
            raise InputError(
                f"{data.quoted} has no DeepSense index, and that of {table.name} could count from 0 or from 1. Call "
                "the column frame, and count from 0."
            )
        return list(range(0 not in asked, len(data) + (0 not in asked)))
    numbers = np.array([float(cell) if cell.isdecimal() else np.nan for cell in cells])
    if len(np.unique(numbers)) < len(numbers):  # a task download numbers each of its CSVs from 1
        if len(offered) == len(data):
            raise InputError(
                f"Each CSV of {data.quoted} has its own index. Add --split supplied for the test part, or give that "
                "CSV as the data."
            )
        numbers[np.setdiff1d(np.arange(len(data)), offered)] = np.nan
    return numbers.tolist()


def _in_order(table: Table, data: Dataset, offered: np.ndarray) -> np.ndarray:
    frames = np.sort(offered) if len(table) == len(offered) else np.arange(len(data))
    cells = _index_cells(data.subset(frames)) or []
    is_reordered = cells != sorted(cells, key=lambda cell: (len(cell), cell))
    if len(table) != len(frames) or is_reordered:
        cause = "in another order than its index" if len(table) == len(frames) else f"and the file {len(table)} rows"
        raise InputError(
            f"{table.name} does not say which frame a row is of. {data.quoted} has {len(offered)} frames to score, "
            f"{cause}. Add a column called frame (from 0), or DeepSense's index."
        )
    return frames


def rankings_of(table: Table, num_beams: int, first_beam: int | None) -> Rankings:
    """From columns of ranked beams, one column of lists, or a column of scores for each beam."""
    columns = _answer_columns(table, num_beams)
    shown = columns[0] if len(columns) == 1 else f"{columns[0]} to {columns[-1]}"
    values = _lists(table, columns[0]) if len(columns) == 1 else stack(table, columns)
    if values.shape[1] == num_beams and not _is_ranking(columns[0], values):
        partly = np.isnan(values).any(axis=1) & ~np.isnan(values).all(axis=1)
        for row in np.flatnonzero(partly)[:1]:
            raise InputError(f"{table.where(row)} lacks the scores of some beams. Give all {num_beams}, or none.")
        note = f"{shown} are read as a score for each beam, the highest first."
        return Rankings(rank(np.maximum(values, np.finfo(float).min)), KEPT, note)

    values = np.where(np.isnan(values), -1, values)
    for row in np.flatnonzero(((values != values.round()) | (values < -1) | (values > num_beams)).any(axis=1))[:1]:
        raise InputError(
            f"{table.where(row)}: {shown} must be beams of the {num_beams} that the data has, but hold "
            f"{' '.join(f'{value:g}' for value in values[row, : KEPT + 1])}. Scores need a column for each beam; for "
            "a thinned codebook, add --beams."
        )
    first, reason = _first_beam(table, values, num_beams, first_beam)
    for row in np.flatnonzero((values == (0 if first else num_beams)).any(axis=1))[:1]:
        raise InputError(
            f"{table.where(row)} has the beam {0 if first else num_beams}, but beams count from {first}, {reason}. "
            "Check --first-beam, and write -1 or nothing where there is no prediction."
        )
    depth = min(values.shape[1], KEPT)
    beams = np.full((len(values), KEPT), -1, np.int32)
    beams[:, :depth] = np.where(values < 0, -1, values - first)[:, :depth]
    return Rankings(beams, depth, f"The beams in {shown} count from {first}, {reason}.")


def is_beamtwins(table: Table) -> bool:
    """Whether `predict` or `compare` wrote it. A table of the user's own may have the columns frame and predicted1."""
    return {"predicted1", "station_id", "user_id", "moment"} <= table.columns.keys()


def _first_beam(table: Table, values: np.ndarray, num_beams: int, given: int | None) -> tuple[int, str]:
    """No label has a say, since choosing what scores better would flatter the predictions."""
    if given is not None:
        return given, "as --first-beam says"
    if is_beamtwins(table):
        return 0, "as beamtwin writes them"
    if (values == 0).any():
        return 0, "since beam 0 is among them"
    if (values == num_beams).any():
        return 1, f"since beam {num_beams} is among them"
    raise InputError(
        f"The beams of {table.name} could count from 0 or from 1, since neither 0 nor {num_beams} is among them. Add "
        "--first-beam 1 if they count as DeepSense's labels do, or --first-beam 0."
    )


def _is_ranking(column: str, values: np.ndarray) -> bool:
    """Of as many values as beams: whether they are the beams in order, and not their scores."""
    given = values[~np.isnan(values).any(axis=1)]
    is_order = len(given) > 0 and bool((np.diff(np.sort(given), axis=1) == 1).all())
    return is_order and not _SCORE.search(column)


def _answer_columns(table: Table, num_beams: int) -> list[str]:
    """Columns whose names differ only in a number belong together. Those of labels and of links are passed over."""
    families = defaultdict(list)
    for name, cells in table.columns.items():
        if name not in (*KEY_COLUMNS, "beam_set", "num_beams") and any(cells) and not _TRUTH.search(name):
            families[_NUMBER.sub("#", name)].append(name)
    for names in families.values():
        names.sort(key=lambda name: int((_NUMBER.findall(name) or [0])[0]))
    ranked = [names for stem, names in families.items() if _RANKING.search(stem) and not _SCORE.search(stem)]
    per_beam = [names for names in families.values() if len(names) == num_beams]
    beams = [names for stem, names in families.items() if "beam" in stem or stem in ("#", "column#")]
    only = list(families.values()) if len(families) == 1 else []
    found = per_beam or ranked or beams or only
    if len(found) != 1:
        listed = ", ".join(names[0] for names in found or families.values()) or "none"
        raise InputError(f"It is not clear which columns of {table.name} are the predictions ({listed}). {_EXAMPLE}")
    return found[0]


def _lists(table: Table, column: str) -> np.ndarray:
    """(row, value) from a column of numbers, or of lists such as "[3, 4, 2]" and "3 4 2"."""
    cells = table.columns[column]
    if not any(re.search(r"[\[( ]|,.*,", cell) for cell in cells):
        return table.numbers(column)[:, None]
    items = [re.findall(r"[^\s,;\[\]()]+", re.sub(r"tensor|array|np\.\w+", "", cell)) for cell in cells]
    names = [f"{column} {place + 1}" for place in range(max(1, *map(len, items)))]
    spread = {name: [row[place] if place < len(row) else "" for row in items] for place, name in enumerate(names)}
    return stack(Table(table.name, spread, table.lines), names)
