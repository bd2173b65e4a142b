"""The command that runs policies in closed loop."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from beamtwin.cli import options
from beamtwin.cli.output import show_report_path, show_results, working

app = typer.Typer()

POLICIES = (
    "exhaustive, hierarchical, neighbour, predictor, filter-blind, filter; among stations also a3, proactive-blind, "
    "proactive; or module:attribute. By default, all that apply."
)


@app.command()
@options.protocol(without=("seeds",))
@options.job()
def track(
    data: options.Datasets,
    *,
    policies: Annotated[str | None, Option(metavar="LIST", help=POLICIES)] = None,
    probes: Annotated[
        str | None, Option(metavar="LIST", help="Budgets: mean beams measured a frame. By default, 0.25,1,2,3,8,16.")
    ] = None,
    cold: Annotated[bool, Option("--cold", help="Start with no power or label of this site. Needs --prior.")] = False,
    prior: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Another site, for --cold to learn from. Repeat it for many.")
    ] = None,
    input: Annotated[
        str | None,
        Option(metavar="LIST", help="The sensors' fields. By default, box,position; for knn and power-kernel, box."),
    ] = None,
    model: Annotated[str | None, Option(help="The predictor that reads them. By default, beamnet.")] = None,
    window: Annotated[int, Option(metavar="FRAMES", help="It reads this many frames.")] = 1,
    protocol: options.Values,
    interruption: Annotated[float, Option(metavar="SECONDS", help="Without service at a handover.")] = 0.04,
    recovery: Annotated[float, Option(metavar="SECONDS", help="The same, when the old link is out.")] = 0.2,
    seed: options.Seed = 0,
    job: options.Values,
    as_json: options.Json = False,
) -> None:
    """Track beams and hand over in closed loop, on a budget of probes."""
    with working():
        from beamtwin.analysis.tracking import study

        results = study.track(
            data,
            policies,
            None if probes is None else options.split_list(probes, float, "--probes"),
            cold=cold,
            prior=prior or None,
            input=input,
            model=model,
            window=window,
            interruption=interruption,
            recovery=recovery,
            seed=seed,
            **protocol,
            **job,
        )
    show_report_path(job["output"])
    show_results(results, as_json)
