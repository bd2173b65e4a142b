"""The `trace` command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from beamtwin.cli.options import Json, Overwrite, split_list
from beamtwin.cli.output import working
from beamtwin.common.errors import InputError

app = typer.Typer()

# Rows are formatted directly: a city's worth of paths would take a table library minutes.
_JSON_ROW = '{"rx": %d, "delay_s": %r, "gain_db": %r, "phase_rad": %r, "bounces": %d, "diffractions": %d}'
_TEXT_HEADER = "%7s %14s %9s %10s %8s %13s"
_TEXT_ROW = "%7d %14.7e %9.2f %10.4f %8d %13d"


@app.command()
def trace(
    scene: Annotated[Path, Argument(help="A Sionna or Mitsuba XML scene, a mesh, or a name such as munich.")],
    tx: Annotated[str, Option(metavar="X,Y,Z", help="The transmitter, in metres.")],
    rx: Annotated[Path, Option(metavar="POINTS.csv", help="The receivers: x,y,z, one to a row.")],
    carrier_ghz: Annotated[float, Option(help="The carrier frequency.")],
    depth: Annotated[int, Option(help="Most reflections on one path.")] = 3,
    diffraction: Annotated[bool, Option(help="Trace diffraction at edges.")] = True,
    engine: Annotated[str, Option(metavar="native|sionna", help="The tracer.")] = "native",
    material: Annotated[
        list[str] | None, Option(metavar="PATTERN=NAME", help="Give matching objects this material. May be repeated.")
    ] = None,
    up: Annotated[str | None, Option(metavar="y|z", help="The file's upward axis: y for glTF, otherwise z.")] = None,
    scale: Annotated[float | None, Option(help="Metres per unit of the scene file: 1 unless given.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the table to this CSV file.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """List the radio paths from one point to many, between isotropic, vertically polarised antennas."""
    pairs = [pair.rpartition("=")[::2] for pair in material or ()]
    if not all(map(all, pairs)):
        raise InputError("--material takes PATTERN=NAME, as in 'wall*=brick' or '*=concrete'.")
    with working():
        from beamtwin.common.outputs import output_file
        from beamtwin.common.tables import write_csv
        from beamtwin.scenes.importers.scene import scene_files
        from beamtwin.scenes.site_files import scene_file
        from beamtwin.sim import tracing

        inputs = [rx, *scene_files(scene_file(scene))] if output else []
        with output_file(output, overwrite, inputs=inputs) as draft:
            columns = tracing.trace(
                scene,
                split_list(tx, float, "--tx"),
                rx,
                carrier_ghz,
                depth=depth,
                diffraction=diffraction,
                engine=engine,
                material_map=pairs,
                up=up,
                scale=scale,
            )
            if draft:
                write_csv(columns, draft)
        text = _as_text(columns, as_json) if as_json or output is None else None
    if output is not None:
        typer.echo(f"Wrote {len(columns['rx']):,} paths to {output}", err=True)
    if text is not None:
        typer.echo(text)


def _as_text(columns: Mapping[str, Any], as_json: bool) -> str:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    if as_json:
        return '{"rows": [' + ", ".join(_JSON_ROW % row for row in rows) + "]}"
    return "\n".join([_TEXT_HEADER % tuple(columns), *(_TEXT_ROW % row for row in rows)])
