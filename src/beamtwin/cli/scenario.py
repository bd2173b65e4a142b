"""`beamtwin scenario`: list the presets, show a scenario's settings, and draw a plan or a preview."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from beamtwin.cli.options import Json, Output, Overwrite, ScenarioName, Seed, Set
from beamtwin.cli.output import show_facts, show_results, working

if TYPE_CHECKING:
    from beamtwin.scenes.scenario import Scenario

app = typer.Typer()
commands = typer.Typer(help="List the presets, show a scenario's settings, or draw it.", no_args_is_help=True)
app.add_typer(commands, name="scenario")


@commands.command("list")
def list_presets(as_json: Json = False) -> None:
    """List the presets."""
    with working():
        from beamtwin.scenes.scenario import load, presets

        described = {name: load(name).description for name in presets()}
    rows = [{"name": name, "description": text} for name, text in described.items()]
    show_facts({"rows": rows} if as_json else described, as_json)


@commands.command()
def show(scenario: ScenarioName, overrides: Set = None, as_json: Json = False) -> None:
    """Print every setting of a scenario, as TOML that can be saved and edited."""
    with working():
        from beamtwin.scenes.scenario import load

        loaded = load(scenario, overrides or ())
        text = json.dumps(loaded.to_dict()) if as_json else _numbering(loaded) + loaded.to_toml().rstrip()
    typer.echo(text)


def _numbering(scenario: "Scenario") -> str:
    """TOML comments that give each station and user its number, which the tables do not show."""
    if not scenario.stations and not scenario.users and scenario.num_users == 1:
        return ""
    lines = []
    for station in scenario.all_stations():
        radio = station.array.in_words() if station.has_radio else "no radio"
        camera = f"a camera of {station.camera.fov_deg:g} degrees" if station.camera.enabled else "no camera"
        place = f"at {list(station.position_m)}, facing {station.yaw_deg:g} degrees"
        lines.append(f"Station {station.number}: {place}, with {radio} and {camera}")
    carried = scenario.traffic.users
    if carried:
        lines.append("User 0: on a vehicle" if carried == 1 else f"Users 0 to {carried - 1}: on vehicles")
    for number, user in enumerate(scenario.users, carried):
        lines.append(
            f"User {number}: fixed at {list(user.position_m)}" if user.position_m else f"User {number}: a drone"
        )
    return "".join(f"# {line}\n" for line in lines) + "\n"


@commands.command()
def plan(
    scenario: Annotated[str, typer.Argument(help="A preset, a TOML file, a map, a mesh, or a name such as munich.")],
    output: Output,
    suggest: Annotated[
        int, typer.Option(metavar="N", min=0, help="Print N stations, and lanes for a mesh, as TOML. Draws those.")
    ] = 0,
    overrides: Set = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw the site from above, with its lanes, stations and faults: a .png, .jpg, .pdf or .svg."""
    with working():
        from beamtwin.analysis.site_plan import plan

        results = plan(scenario, output, suggest=suggest, overrides=overrides or (), overwrite=overwrite)
    typer.echo(f"Wrote {output}", err=True)
    if suggest and not as_json:
        typer.echo(results.details["toml"], nl=False)
        for note in results.notes:
            typer.echo(note, err=True)
    else:
        show_results(results, as_json)


@commands.command()
def preview(
    scenario: ScenarioName,
    output: Output,
    overrides: Set = None,
    seed: Seed = 0,
    station: Annotated[int, typer.Option(min=0, help="The station whose paths and powers are drawn.")] = 0,
    user: Annotated[int, typer.Option(min=0, help="The user whose paths and powers are drawn.")] = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw each camera's view, the paths from above and the beam powers: a .png or .jpg frame, or a .gif of a pass."""
    with working():
        from beamtwin.analysis.previews import preview

        written = preview(
            scenario, output, seed=seed, overrides=overrides or (), station=station, user=user, overwrite=overwrite
        )
    show_facts({"preview": str(written)}, as_json)
