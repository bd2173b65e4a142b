"""The error that a user can fix."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """A wrong call or bad input. The message names the file or argument, the cause and the fix."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the known word nearest to `word`, or all of them when none is near."""
    choices = list(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that one of beamtwin's extras installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}, which is not installed. {how_to_install(extra)}") from error


def how_to_install(extra: str) -> str:
    """A sentence with the command. It names the extra's packages, so that it needs neither a clone nor the wheel."""
    from importlib.metadata import requires

    listed = (line.partition(";") for line in requires("beamtwin") or ())
    packages = [f'"{package.strip()}"' for package, _, marker in listed if f'extra == "{extra}"' in marker]
    return f"For beamtwin's extra {extra!r}, run: pip install {' '.join(packages)}"
