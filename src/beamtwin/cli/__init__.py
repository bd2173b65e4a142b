"""The command line. It only parses, calls and prints; each command imports its work when it runs."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

from beamtwin.cli import data, detect, export, learn, scenario, simulate, sweep, trace, track, twin, view
from beamtwin.common.errors import InputError

app = typer.Typer(
    help="A digital twin for sensing-aided mmWave beam management.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (simulate, scenario, trace, data, detect, learn, track, twin, sweep, export, view):
    app.add_typer(commands.app)
    for command in commands.app.registered_commands:  # the list of commands wraps a short help, but cuts any other
        command.short_help = (command.callback.__doc__ or "").partition("\n\n")[0]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"beamtwin {version('beamtwin')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the release and exit.")
    ] = False,
) -> None:
    pass


class _Messages(logging.Handler):
    """Looks standard error up for each message, since progress bars redirect it while they show."""

    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


def _skip_last_collections() -> None:
    """For a quick exit. But nanobind, which Mitsuba and Dr.Jit are built on, may list all that is left as leaked."""
    if not any(kind.__module__ == "nanobind" for kind in type.__subclasses__(type)):
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # The process is ours. Its imports make millions of objects that are never garbage.
        gc.set_threshold(400_000)
        atexit.register(_skip_last_collections)
    logger = logging.getLogger("beamtwin")
    handler = _Messages()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="beamtwin")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
