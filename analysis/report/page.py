"""The report's HTML page, and the files of its figures."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from matplotlib.figure import Figure

from beamtwin.analysis.report.figure_text import lay_out_once
from beamtwin.analysis.report.figures import Plot

if TYPE_CHECKING:
    from beamtwin.analysis.results import Results

MAX_STEM_BYTES = 120


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    plots: Sequence[Plot] = ()
    tables: Sequence["Results"] = ()


def write_report(title: str, sections: Sequence[Section], folder: Path) -> Path:
    """Write folder/report.html, and each plot to folder/figures as PDF and SVG. Titles are in the page alone."""
    stems: list[str] = []
    for plot in (plot for section in sections for plot in section.plots):
        stems.append(_stem(plot.name, stems))
        plot.figure.suptitle("").set_in_layout(False)
        write_figure(plot.figure, folder, stems[-1])
    page = _templates().get_template("report.html").render(title=title, sections=sections, version=version("beamtwin"))
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder / "report.html"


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
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True
    )
    environment.filters["data_url"] = _data_url
    return environment
