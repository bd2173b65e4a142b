"""A table as lines of text that fit a terminal."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size  # they know the characters that are twice as wide

MAX_WIDTH = 120
GAP = "  "


class Column(NamedTuple):
    heading: str
    cells: Sequence[str]
    is_score: bool
    """Whether it has intervals. The columns before the first score tell the rows apart."""

    @property
    def width(self) -> int:
        return max(map(cell_len, (self.heading, *self.cells)))

    def padded(self) -> list[str]:
        width = self.width
        return [set_cell_size(text, width) for text in (self.heading, *self.cells)]


def table_lines(columns: Sequence[Column]) -> list[str]:
    """No cell is cut short. A table that is too wide states once what all rows share, and goes on in further tables."""
    shared = []
    if _width(columns) > MAX_WIDTH and len(columns[0].cells) > 1:
        shared = [column for column in columns[1:] if len(set(column.cells)) == 1 and not column.is_score]
        columns = [column for column in columns if column not in shared]
    num_names = next((number for number, column in enumerate(columns) if column.is_score), 1)
    names = list(columns[:num_names])
    tables = [names.copy()]
    for column in columns[num_names:]:
        if tables[-1] != names and _width([*tables[-1], column]) > MAX_WIDTH:
            tables.append(names.copy())
        tables[-1].append(column)
    lines = [""]
    for table in tables:
        padded = [column.padded() for column in table]
        rows = [GAP.join(row).rstrip() for row in zip(*padded, strict=True)]
        lines += [*rows[:1], "─" * _width(table), *rows[1:], ""]
    if shared:
        lines.append(f"In every row: {'; '.join(f'{column.heading} {column.cells[0]}' for column in shared)}.")
    return lines


def _width(columns: Sequence[Column]) -> int:
    return sum(column.width for column in columns) + len(GAP) * (len(columns) - 1)
