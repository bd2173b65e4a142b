"""What a command shows on a terminal while it works."""

import ast
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from folders import ROOT

COMMANDS = [
    pytest.param(function, id=f"{file.stem}.{function.name}")
    for file in sorted((ROOT / "src" / "beamtwin" / "cli").glob("[a-z]*.py"))
    for function in ast.parse(file.read_text()).body
    if isinstance(function, ast.FunctionDef) and any(".command(" in ast.unparse(one) for one in function.decorator_list)
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_imports_and_calls_the_library_only_while_progress_shows(command):
    (block,) = (line for line in command.body if isinstance(line, ast.With) and "working()" in ast.unparse(line.items))
    imports = [node for node in ast.walk(command) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports
    assert all(node in block.body for node in imports)


def on_a_terminal(*arguments):
    """What a command writes to standard error, with each import's name as it ends; and to standard output."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-X", "importtime", "-m", "beamtwin", *map(str, arguments)]
    environment = {name: value for name, value in os.environ.items() if name != "TTY_COMPATIBLE"} | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment, text=True) as child:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends a terminal with an error
            while more := terminal.read(2**16):
                shown += more
        printed = child.stdout.read()
    assert child.returncode == 0
    return shown.decode(), printed


def test_progress_shows_before_the_slow_imports_and_until_the_report_is_written(street, tmp_path):
    shown, printed = on_a_terminal("compare", street.folder, "--models", "knn", "--workers", 1, "-o", tmp_path)
    steps = ["Working", " numpy\r", "Training", "Fitting knn", "Writing the report", "backend_mixed", "Wrote "]
    places = [shown.index(step) for step in steps]
    assert places == sorted(places)
    assert shown.rindex("Working") > shown.index("backend_mixed")
    assert printed.startswith("Beam predictors on street")
    assert "Working" not in printed


def test_nothing_is_drawn_without_a_terminal(cli, street):
    assert cli("info", street.folder).err == ""
