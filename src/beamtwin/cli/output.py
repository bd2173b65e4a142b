"""How commands print."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from beamtwin.common.machine import limit_library_threads
from beamtwin.common.progress import show_progress

if TYPE_CHECKING:
    from beamtwin.analysis.results import Results


@contextmanager
def working() -> Iterator[None]:
    """Around all of a command's work, its imports included: show progress, and keep libraries off standard output."""
    try:
        with redirect_stdout(sys.stderr), show_progress():
            limit_library_threads()
            yield
    except KeyboardInterrupt as stop:
        how_to_resume = getattr(stop, "__notes__", [])[-1:]  # of the outermost output
        typer.echo(" ".join(["Interrupted.", *how_to_resume]), err=True)
        raise typer.Exit(130) from None


def show_report_path(output: Path | None) -> None:
    """Say where a study's report is, if it wrote one."""
    if output is not None:
        typer.echo(f"Wrote {output / 'report.html'}", err=True)


def show_results(results: "Results", as_json: bool, most_rows: int | None = None) -> None:
    """Print the results: all as JSON, or up to `most_rows` as a table."""
    if as_json:
        typer.echo(json.dumps(results.to_dict()))
        return
    if most_rows is not None and len(results.rows) > most_rows:
        more = f"These are the first {most_rows} of {len(results.rows)} rows; --json gives them all."
        results = replace(results, rows=results.rows[:most_rows], notes=[*results.notes, more])
    typer.echo(str(results))


def show_facts(facts: Mapping[str, Any], as_json: bool) -> None:
    """Print named values, one to a line."""
    from beamtwin.analysis.results import plain

    if as_json:
        typer.echo(json.dumps(plain(dict(facts))))
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        for line in value if isinstance(value, list | tuple) else [value]:
            typer.echo(f"{name:<{width}}  {line}")
