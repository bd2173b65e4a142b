"""The report's HTML page, and the files of its figures."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure

from beamtwin.analysis.report.figure_text import lay_out_once
from beamtwin.analysis.report.figures import Plot
from beamtwin.common.executor import Executor

if TYPE_CHECKING:
    from beamtwin.analysis.results import Results

MAX_STEM_BYTES = 120


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    plots: Sequence[Plot] = ()
    tables: Sequence["Results"] = ()


def write_report(title: str, sections: Sequence[Section], folder: Path, workers: int = 1) -> Path:
    """Write folder/report.html, and each plot to folder/figures as PDF and SVG. Titles are in the page alone."""
    by_stem: dict[str, Figure] = {}
    for plot in (plot for section in sections for plot in section.plots):
        by_stem[_stem(plot.name, list(by_stem))] = plot.figure
    style = {key: rcParams[key] for key in rcParams if key != "backend"}  # a worker lacks the user's own
    urls = Executor(workers).map(partial(_write_plot, folder.absolute(), style), by_stem.items(), "Drawing")
    pictures = dict(zip(by_stem.values(), list(urls), strict=True))
    template = _templates().get_template("report.html")
    page = template.render(title=title, sections=sections, pictures=pictures, version=version("beamtwin"))
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"


def _write_plot(folder: Path, style: dict[Any, Any], named: tuple[str, Figure]) -> str:
    """Write its files, and return its picture for the page."""
    stem, figure = named
    with rc_context(style):
        figure.suptitle("").set_in_layout(False)
        write_figure(figure, folder, stem)
        return _data_url(figure)


def write_figure(figure: Figure, folder: Path, stem: str) -> None:
    """Write folder/figures/STEM.pdf and STEM.svg."""
    (folder / "figures").mkdir(exist_ok=True)
    lay_out_once(figure)
    for suffix in ("pdf", "svg"):
        figure.savefig(folder / "figures" / f"{stem}.{suffix}", dpi=150)


def render_table(results: "Results") -> str:
    return _templates().get_template("table.html").render(results=results)


def _stem(name: str, taken: Sequence[str]) -> str:
    """A name as a file's, which differs from those that are taken."""
    stem = re.sub(r"\W+", "-", name.lower()).encode()[:MAX_STEM_BYTES].decode(errors="ignore").strip("-")
    return f"{stem}-{len(taken) + 1}" if stem in taken else stem


def _data_url(figure: Figure) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True)
