"""Users' own code, named on the command line."""

import hashlib
import importlib
import inspect
import sys
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Any

from beamtwin.common.errors import InputError


def imported(reference: str) -> Any:
    """The object at "module:attribute". The current folder is searched too, as `python -m` does."""
    module, _, attribute = reference.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), attribute)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"Can't load {reference}: {error}. Write module:attribute, for a module that is installed or lies in the "
            "current folder."
        ) from error


def instance_of(given: object, kinds: type | UnionType, what: str) -> Any:
    """A user's object, given as itself, as a class of one of `kinds`, or as "module:attribute" for either.

    what: its kind in a word, for a message. Anything else comes back as it is, for the caller to refuse.
    """
    found = imported(given) if isinstance(given, str) else given
    if not (isinstance(found, type) and issubclass(found, kinds)):
        return found
    try:
        return found()
    except TypeError as error:
        raise InputError(f"Can't make the {what} {found.__name__}: {error}.") from error


def code_identity(made: object) -> str:
    """A digest that changes with an object's class or attributes, so that a resumed study never mixes two."""
    code = ""
    with suppress(OSError, TypeError):  # a class typed at a prompt has no file
        code = inspect.getsource(type(made))
    return hashlib.sha256((code + repr(vars(made))).encode()).hexdigest()
