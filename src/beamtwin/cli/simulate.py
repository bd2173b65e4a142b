"""Commands that simulate a scenario."""

from pathlib import Path
from typing import Annotated

import typer

from beamtwin.cli import options
from beamtwin.cli.output import show_facts, show_report_path, show_results, working

app = typer.Typer()

Frames = Annotated[int, typer.Option(help="How many moments to simulate. Each link has a frame at each.")]


@app.command()
@options.protocol(without=("split", "folds", "seeds", "beams", "layer"))
@options.job(without=("scheduler", "output"))
def run(
    output: options.Output,
    scenario: options.ScenarioName = "street",
    *,
    real: Annotated[
        list[Path] | None, typer.Option(metavar="DATA", help="Measured data to validate on. May be repeated.")
    ] = None,
    frames: Frames = 2000,
    seed: options.Seed = 0,
    overrides: options.Set = None,
    protocol: options.Values,
    job: options.Values,
    as_json: options.Json = False,
) -> None:
    """Simulate, train, evaluate and validate, and write one report."""
    with working():
        from beamtwin.analysis import pipeline

        results = pipeline.run(
            scenario,
            output,
            real=real or (),
            frames=frames,
            seed=seed,
            overrides=overrides or (),
            **protocol,
            **job,
        )
    show_results(results, as_json)
    show_report_path(output)


@app.command()
def simulate(
    scenario: options.ScenarioName,
    output: options.Output,
    frames: Frames = 2000,
    seed: options.Seed = 0,
    overrides: options.Set = None,
    images: Annotated[bool, typer.Option(help="Render frames and masks. Without them there are still boxes.")] = True,
    engine: Annotated[str | None, typer.Option(metavar="native|sionna", help="The ray tracer.")] = None,
    sensor: Annotated[
        list[str] | None, typer.Option(metavar="MODULE:CLASS", help="A sensor of your own. May be repeated.")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Write a dataset of channels, labels, frames and GPS. The same command finishes a stopped job."""
    with working():
        from beamtwin import sim
        from beamtwin.common.executor import Executor

        Executor(workers, scheduler).start_early("beamtwin.sim.generation", "beamtwin.sim.data.writing")
        data = sim.simulate(
            scenario,
            output,
            frames=frames,
            seed=seed,
            overrides=overrides or (),
            images=images,
            engine=engine,
            sensors=sensor or (),
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
        )
        facts = sim.info(data)
    show_facts(facts, as_json)
