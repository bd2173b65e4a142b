"""What a study returns: a tidy table, with what is needed to understand and repeat it."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.files import StrPath
from beamtwin.common.outputs import Output, output_folder
from beamtwin.common.progress import task

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from beamtwin.analysis.report import Section

RECORD = "results.json"
MODELS = "models"
TINY = 1e-3
"""A value nearer to zero is shown by its significant digits, since decimals would hide it."""
COLUMN_IN = 3.5
"""The width of one column of an IEEE paper, in inches."""
PAGE_IN = 7.16
"""The width of both its columns."""
PANELS_PER_ROW = 3

Row = dict[str, Any]
Chart = Callable[["Axes", "Results", str | None], None]
"""Draws one score of the results, or their main one if it is given None."""


@dataclass
class Results:
    """Rows of plain values. A score `x` has its 95% interval in `x_low` and `x_high`."""

    title: str
    rows: list[dict[str, Any]]
    columns: Sequence[str] = ()
    """The keys worth showing in a narrow table; all of them if empty."""
    details: dict[str, Any] = field(default_factory=dict)
    """Plain data that holds for all rows: the data and its origin, the split, seeds."""
    notes: list[str] = field(default_factory=list)
    """Sentences that a reader of the table needs."""
    tables: dict[str, "pd.DataFrame"] = field(default_factory=dict, repr=False)
    """Longer tables, such as predictions frame by frame, each saved as NAME.csv."""
    draw: Callable[["Results"], list["Section"]] | None = field(default=None, repr=False)
    """Makes the report's sections. Without it the report is the table."""
    models: dict[str, bytes] | None = field(default=None, repr=False)
    """The files of models/, by name. With None, `save` leaves that folder alone."""
    answers: list[str] = field(default_factory=list)
    """What the study found, in the sentences that its report opens with."""
    charts: dict[str, Chart] = field(default_factory=dict, repr=False)
    """The panels that `plot` draws, by name. Without any, each row is a bar."""

    def __str__(self) -> str:
        """The title, the table and what is said of it."""
        from beamtwin.analysis.text_table import Column, table_lines

        header, rows = self.cells()
        columns = [
            Column(key, [row[number] for row in rows], any(f"{key}_low" in row for row in self.rows))
            for number, key in enumerate(header)
        ]
        said = [*(answer for answer in self.answers if answer not in self.notes), *self.notes]
        return "\n".join([self.title, *table_lines(columns), *said])

    def plain_rows(self) -> list[dict[str, Any]]:
        """The rows in Python's own types, with None for NaN and infinity."""
        return plain(self.rows)

    def to_dict(self) -> dict[str, Any]:
        return plain(self.details | {"rows": self.rows, "notes": self.notes, "beamtwin": version("beamtwin")})

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows)

    def only(self, *names: str) -> "Results":
        """The rows of these models or policies, in this order, to plot or tabulate. The notes are left out."""
        key = next((key for key in ("model", "policy") if self.rows and all(key in row for row in self.rows)), None)
        if key is None:
            raise InputError(f"The rows of {self.title!r} are not models or policies. Choose rows in to_pandas().")
        known = list(dict.fromkeys(row[key] for row in self.rows))
        if not names:
            raise InputError(f"Name the rows to keep, as in only({known[0]!r}).")
        for name in names:
            if name not in known:
                raise InputError(f"{self.title!r} has no {key} {name!r}. {suggest(str(name), known)}")
        rows = [row for name in dict.fromkeys(names) for row in self.rows if row[key] == name]
        return Results(self.title, rows, self.columns, self.details, charts=self.charts)

    def to_latex(self, columns: Sequence[str] = (), *, caption: str | None = None, label: str | None = None) -> str:
        """The table for LaTeX's booktabs, with each interval beside its score and all text escaped.

        columns: the keys to show; by default those of `print`.
        caption, label: with a caption, the tabular is set in a floating table.
        """
        from beamtwin.analysis.report.latex import latex_table

        columns = [columns] if isinstance(columns, str) else columns
        known = dict.fromkeys(key for row in self.rows for key in row)
        for key in columns:
            if key not in known:
                raise InputError(f"{self.title!r} has no column {key!r}. {suggest(str(key), known)}")
        return latex_table(replace(self, columns=columns or self.columns), caption, label)

    def plot(
        self,
        score: str | None = None,
        *,
        kind: str | None = None,
        names: Mapping[str, str] | None = None,
        width: float = COLUMN_IN,
        height: float | None = None,
    ) -> "Figure":
        """A matplotlib figure for a paper: one column wide, in 8 pt type, with 95% intervals and no title.

        score: any key of the rows that holds numbers; by default the study's main score.
        kind: "top-k" or "parameters", for a comparison as the paper's Fig. 4 or Fig. 5.
        names: your own names for what the figure shows, such as {"beamnet": "Ours"}.
        width, height: in inches. By default the height follows from what is drawn.
        """
        from beamtwin.analysis.paper_figures import paper_figure

        return paper_figure([("", self)], 1, score, kind, names, width, height)

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows as text, each interval beside its score."""
        header = list(self.columns or dict.fromkeys(key for row in self.rows for key in row))
        return header, [[score_text(row, key) for key in header] for row in self.rows]

    def sections(self) -> list["Section"]:
        """The report's sections. The first opens with the answers, which its tables then leave out of their notes."""
        from beamtwin.analysis.report import Section

        first, *rest = self.draw(self) if self.draw else [Section(self.title, tables=[self])]
        said = list(dict.fromkeys([*self.answers, *first.paragraphs]))
        tables = [replace(table, notes=[note for note in table.notes if note not in said]) for table in first.tables]
        return [replace(first, paragraphs=said, tables=tables), *rest]

    def save(self, folder: StrPath | Output, overwrite: bool = False, *, workers: int = 1) -> Path:
        """Write results.json, results.csv, results.tex, the longer tables, report.html, and each figure as PDF and SVG.

        With `overwrite`, files that the earlier results wrote and these do not are removed, unless they were edited.
        workers: the processes that draw the figures.
        """
        from beamtwin.analysis.paper_figures import has_figure
        from beamtwin.analysis.report import write_figure, write_report
        from beamtwin.common.tables import write_csv

        if not isinstance(folder, Output):
            with output_folder(folder, "save", overwrite, inputs=()) as output:
                return self.save(output, workers=workers)
        with task("Writing the report", None), folder.publish("results") as draft:
            for name, table in ({"results": self.to_pandas()} | self.tables).items():
                write_csv(table, draft / f"{name}.csv")
            write_report(self.title, self.sections(), draft, workers)
            if has_figure(self):
                write_figure(self.plot(), draft, "column")
            (draft / "results.tex").write_text(self.to_latex(), encoding="utf-8")
            (draft / RECORD).write_text(json.dumps(self.to_dict(), indent=2), encoding="utf-8")
        if self.models is not None:
            with folder.publish("models") as draft:
                (draft / MODELS).mkdir()
                for name, content in self.models.items():
                    (draft / MODELS / name).write_bytes(content)
        return folder.folder

    def _repr_html_(self) -> str:
        from beamtwin.analysis.report import render_table

        return render_table(self)


def side_by_side(
    results: Sequence[Results] | Mapping[str, Results],
    score: str | None = None,
    *,
    kind: str | None = None,
    names: Mapping[str, str] | None = None,
    width: float = PAGE_IN,
    height: float | None = None,
) -> "Figure":
    """Several results in one figure of a page's width, with a panel for each and one scale for like scores.

    results: a list, whose panels are named after their data, or a dict by the names of the panels.
    The other arguments are those of `Results.plot`.
    """
    from beamtwin.analysis.paper_figures import paper_figure

    each = list(results.values()) if isinstance(results, Mapping) else results
    if not (isinstance(each, Sequence) and each and all(isinstance(one, Results) for one in each)):
        raise InputError("side_by_side takes what studies return, as in side_by_side([day, night]).")
    titles = results if isinstance(results, Mapping) else [one.details.get("data", one.title) for one in each]
    named = list(zip(map(str, titles), each, strict=True))
    return paper_figure(named, PANELS_PER_ROW, score, kind, names, width, height)


def plain(value: Any) -> Any:
    """`value` as strict JSON can hold it: NumPy types become Python's, and NaN and infinity become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def score_text(row: dict[str, Any], key: str) -> str:
    """A value, with its interval in brackets if it has one."""
    value, low, high = (plain(row.get(key + suffix)) for suffix in ("", "_low", "_high"))
    digits = 1 if key.startswith(("top", "within", "accuracy")) or "_top" in key else 2
    if key.startswith("power_loss_db") and isinstance(value, float) and value < 0.1:
        digits, value = 3, round(value, 3)
        low, high = (None if end is None else round(end, 3) for end in (low, high))
    text = _text(value, digits)
    if low is None or high is None:
        return text
    if isinstance(value, float) and abs(value) >= TINY:
        return f"{text} [{low:.{digits}f}, {high:.{digits}f}]"
    return f"{text} [{_text(low, digits)}, {_text(high, digits)}]"


def _text(value: Any, digits: int) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        return ", ".join(_text(item, 3) for item in value)
    if isinstance(value, float):
        return f"{value:.{digits}f}" if value == 0 or abs(value) >= TINY else f"{value:.4g}"
    return str(value)
