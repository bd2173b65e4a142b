"""The manual's examples run, as do release 0.1's. Its links lead somewhere, and its reference is today's."""

import importlib
import inspect
import json
import os
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from beamtwin.cli import app
from beamtwin.scenes.scenario import known_keys

from folders import FIXTURES, ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


RELEASED = FIXTURES / "manual-0.1"


def examples(page):
    return [block for block in BLOCK.findall(page.read_text()) if block[1] or block[0] in ("python", "bash")]


def pages_to_run():
    """Today's pages, and the released ones whose examples no page of today's repeats."""
    today = [page for page in PAGES if re.search("^```(python|bash)", page.read_text(), re.M)]
    repeated = [set(examples(page)) for page in today]
    released = sorted(RELEASED.glob("*.md"))
    return today + [page for page in released if not any(set(examples(page)) <= blocks for blocks in repeated)]


def run_command(line, cli):
    """A line of the form `beamtwin ARGUMENTS`, perhaps ending in `> FILE`."""
    words = shlex.split(os.path.expandvars(line), comments=True)
    if not words:
        return
    assert words[0] == "beamtwin", line
    redirected = words[-2:-1] == [">"]
    outcome = cli(*(words[1:-2] if redirected else words[1:]))
    assert outcome.code == 0, f"{line}: {outcome.err}"
    if redirected:
        Path(words[-1]).write_text(outcome.out)


@pytest.mark.parametrize("page", pages_to_run(), ids=lambda page: f"{page.parent.name}/{page.name}")
def test_examples_run(page, cli, tmp_path, monkeypatch):
    """`python` and `bash` blocks run in order, beside `examples/`. A block headed `toml NAME` is saved as NAME."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "example"}
    for language, file, code in examples(page):
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "bash":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line, cli)
    names.clear()  # closes the files that an example keeps open, as the end of a script would


def test_guides_that_name_a_dataset_after_its_preset_simulate_the_same_one():
    """Else a reader who follows two of them in one folder is refused at the first command of the second."""
    commands = {line for page in PAGES for line in page.read_text().splitlines() if line.startswith("beamtwin simul")}
    named = [match[1] for line in commands if (match := re.match(r"beamtwin simulate (\w+) .*-o \1( |$)", line))]
    assert "street" in named
    assert sorted(named) == sorted(set(named))


def test_help_cuts_no_command_short(cli):
    assert "..." not in cli("--help").out.partition("Commands:")[2]


def links(page):
    """(file, anchor) of each relative link. The anchor may be empty."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text()))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    """As GitHub makes them from headings: in lower case, without punctuation, and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_to_one_heading_in_it(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in links(page) if anchor and anchors(file).count(anchor) != 1] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(index)} == {index}


def test_every_picture_is_shown():
    assert set((DOCS / "images").iterdir()) - {file for page in PAGES for file, _ in links(page)} == set()


def test_the_reference_is_up_to_date():
    written = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["reference"]()
    assert written == (ROOT / "docs" / "reference.md").read_text(), "run: python docs/make_reference.py"


def released_names(*kinds):
    """(heading, names) of the released reference, for the headings that match a pattern."""
    listed = json.loads((RELEASED / "reference.json").read_text())
    return [(heading, names) for heading, names in listed.items() if any(re.match(kind, heading) for kind in kinds)]


@pytest.mark.parametrize(("heading", "options"), released_names("beamtwin "))
def test_every_released_command_keeps_its_options(heading, options):
    command = typer.main.get_command(app)
    for word in filter(str.islower, heading.split()[1:]):
        command = command.commands[word]
    known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(options))) <= known


@pytest.mark.parametrize(("package", "entries"), released_names(r"beamtwin(\.\w+)?$"))
def test_every_released_function_takes_the_arguments_that_it_took(package, entries):
    for entry in entries:
        name, _, arguments = entry.partition("(")
        item = getattr(importlib.import_module(package), name)
        if arguments:
            positional, _, keywords = re.sub(r"=\([^)]*\)", "", arguments).rstrip(")").partition("*")
            names = [re.findall(r"(?:^|, )(\w+)", part) for part in (positional, keywords)]
            assert list(inspect.signature(item).parameters)[: len(names[0])] == names[0], entry
            inspect.signature(item).bind(*names[0], **dict.fromkeys(names[1]))


def test_every_released_scenario_key_is_known():
    sections = released_names(r"\[", "Scenario keys")
    keys = {
        f"{heading.strip('[]')}.{key}".removeprefix("Scenario keys.") for heading, names in sections for key in names
    }
    assert keys <= set(known_keys())
