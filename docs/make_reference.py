"""Write docs/reference.md from the commands, the public names and the scenario's settings."""

import ast
import inspect
import json
import re
from itertools import pairwise
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import beamtwin
from beamtwin.cli import app

BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def row(*cells):
    return "| " + " | ".join(" ".join(str(cell).split()).replace("|", "\\|") for cell in cells) + " |"


def table(*header):
    return ["", row(*header), "|" + "---|" * len(header)]


def commands(command, name="beamtwin"):
    if hasattr(command, "commands"):
        return [line for sub, inner in command.commands.items() for line in commands(inner, f"{name} {sub}")]
    arguments = [parameter.name.upper() for parameter in command.params if parameter.param_type_name == "argument"]
    lines = ["", f"### {' '.join([name, *arguments])}", command.help.split("\n\n")[0], *table("", "Default", "Meaning")]
    for parameter in command.params:
        is_option = parameter.param_type_name == "option"
        label = ", ".join([*parameter.opts, *parameter.secondary_opts]) if is_option else parameter.name.upper()
        default = "required" if parameter.required else "" if parameter.default in (None, "") else parameter.default
        shown = f"{label} {parameter.metavar}" if is_option and parameter.metavar else label
        lines.append(row(f"`{shown}`", "" if default is False else default, parameter.help or ""))
    return lines


def api(package):
    lines = ["", f"### {package.__name__}", *table("Name", "Purpose")]
    for name in sorted(package.__all__, key=str.lower):
        item = getattr(package, name)
        if not inspect.ismodule(item):
            lines.append(row(f"`{name}{signature(item)}`", inspect.getdoc(item).split("\n\n")[0]))
    return lines


def signature(item):
    if inspect.isclass(item):
        return ""
    found = inspect.signature(item)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in found.parameters.values()]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(bare)))


def attribute_docstrings(model):
    """pydantic could read them, but would then parse the settings' source whenever a command starts."""
    found = {}
    for kind in reversed(model.__mro__):
        if kind.__module__.startswith("beamtwin."):
            for before, text in pairwise(ast.parse(inspect.getsource(kind)).body[0].body):
                if isinstance(before, ast.AnnAssign) and isinstance(text, ast.Expr):
                    found[before.target.id] = inspect.cleandoc(text.value.value)
    return found


def settings(model, section=""):
    meanings = attribute_docstrings(model)
    lines, later = table("Key", "Default", "Range", "Meaning"), []
    for name, field in model.model_fields.items():
        if inner := sections(field.annotation):
            key = f"{section}.{name}".lstrip(".")
            about = meanings.get(name) or inspect.getdoc(inner[0]).split("\n\n")[0]
            later += ["", f"### [{key}]", " ".join(about.split()), *settings(inner[0], key)]
            continue
        default = "required" if field.is_required() else to_jsonable_python(field.default)
        limits = [
            f"{sign} {getattr(m, key):g}" for m in field.metadata for key, sign in BOUNDS.items() if hasattr(m, key)
        ]
        choices = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
        shown = "" if default is None else default if field.is_required() else f"`{json.dumps(default)}`"
        lines.append(row(f"`{name}`", shown, ", ".join(limits + choices), meanings.get(name, "")))
    return lines + later


def sections(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in sections(argument)]


def reference():
    packages = (beamtwin, beamtwin.scenes, beamtwin.sim, beamtwin.learning, beamtwin.analysis)
    lines = [
        "# Reference",
        "",
        "[Commands](#commands), [Python](#python) and [scenario keys](#scenario-keys), as `docs/make_reference.py`",
        "reads them from the code. `help()` on a Python name gives the rest of its description.",
        *["", "## Commands", *commands(typer.main.get_command(app))],
        *["", "## Python", *(line for package in packages for line in api(package))],
        *["", "## Scenario keys", "A preset may set other values: `beamtwin scenario show NAME` prints them all."],
        *settings(beamtwin.scenes.Scenario),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
