"""Commands on stored data."""

import typer

from beamtwin.cli import options
from beamtwin.cli.output import show_facts, working

app = typer.Typer()


@app.command("import")
def import_(
    data: options.Data, output: options.Output, overwrite: options.Overwrite = False, as_json: options.Json = False
) -> None:
    """Store DeepSense data as a beamtwin dataset."""
    with working():
        from beamtwin.sim import import_data, info

        facts = info(import_data(data, output, overwrite=overwrite))
    show_facts(facts, as_json)


@app.command()
def info(
    data: options.Datasets, station: options.Station = None, beams: options.Beams = None, as_json: options.Json = False
) -> None:
    """Say what a dataset holds, or several as one."""
    with working():
        from beamtwin.sim import info

        facts = info(data, station=station, beams=beams)
    show_facts(facts, as_json)
