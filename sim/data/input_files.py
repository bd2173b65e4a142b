"""How a stored dataset names the files that it was made from, so that it can be moved and shared.

The manifest has their paths from the dataset's folder, and their hashes. A file of the same name in the dataset's
`inputs` folder takes a path's place. The backdrop and the trajectories are copied there, so only a map or a mesh is
ever looked for outside.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from beamtwin.common.errors import InputError
from beamtwin.common.files import atomic

if TYPE_CHECKING:
    from beamtwin.scenes.scenario import Scenario

INPUTS = "inputs"
MAX_COPY_BYTES = 256 * 2**20
"""A larger file stays where it is. The stored poses serve every job but one that changes the drives."""


def portable(scenario: "Scenario", folder: Path) -> dict[str, Any]:
    """The scenario as plain data, with no absolute path."""
    table = scenario.to_dict()
    for key, file in scenario.named_files().items():
        section, name = key.split(".")
        table[section][name] = relative_path(file, folder)
    return table


def relative_path(file: Path, folder: Path) -> str:
    """The way from a folder to an absolute path, or the file's name alone if it is on another drive."""
    home = folder.resolve()
    return Path(os.path.relpath(file, home)).as_posix() if file.anchor == home.anchor else file.name


def files_to_copy(scenario: "Scenario") -> list[Path]:
    """The files that a dataset keeps in `inputs`: all that its scenario reads but the site's."""
    from beamtwin.scenes.scenario_files import user_files

    files = [file for key, file in user_files(scenario).items() if not key.startswith("site.") and file.is_file()]
    return [file for file in dict.fromkeys(files) if file.stat().st_size <= MAX_COPY_BYTES]


def check_room_for(file: Path, folder: Path, own_copies: Iterable[Path]) -> None:
    """Refuse to copy `file` over one that the user keeps in `inputs`. own_copies: of the dataset that is there."""
    place = folder / INPUTS / file.name
    if place.exists() and place not in own_copies:
        raise InputError(f"{place} is in the way of the dataset's copy of {file}. Move it, or choose another folder.")


def copy_in(file: Path, folder: Path) -> None:
    with atomic(folder / INPUTS / file.name) as draft:
        shutil.copyfile(file, draft)


def with_own_copies(scenario: "Scenario", folder: Path) -> "Scenario":
    """The scenario of the dataset in `folder`, reading what lies in its `inputs`."""
    copies = {key: folder / INPUTS / file.name for key, file in scenario.named_files().items()}
    found = {key: str(copy) for key, copy in copies.items() if copy.is_file()}
    return scenario.override(found) if found else scenario


def check_unchanged(
    scenario: "Scenario", made_from: Mapping[str, str], sections: Iterable[str], name: str, folder: Path | None
) -> None:
    """Refuse those files of these sections that are not what a dataset was made from.

    made_from: its `file_hashes` at that time. name: as `Dataset.quoted` gives it.
    """
    from beamtwin.scenes.scenario_files import file_hashes

    wanted = tuple(f"{section}." for section in sections)
    then = {key: digest for key, digest in made_from.items() if key.startswith(wanted)}
    now = file_hashes(scenario) if then else {}
    for key, digest in then.items():
        if now.get(key) != digest:
            setting = key.partition(":")[0]
            or_copy = f", or a copy of it in {folder / INPUTS}" if folder else ""
            raise InputError(
                f"This needs {setting}, {scenario.named_files()[setting]}, which has changed or gone since {name} "
                f"was made, or names a file that has. Put the first version back{or_copy}; or simulate again."
            )
