"""Sites that are given by a file alone, or by the name of a scene that comes with Sionna RT."""

import importlib.util
from pathlib import Path

from beamtwin.common.errors import InputError, how_to_install
from beamtwin.common.files import StrPath

SIONNA_SCENES = (
    *("munich", "etoile", "florence", "san_francisco", "simple_street_canyon", "simple_street_canyon_with_cars"),
    *("box", "box_knife", "box_one_screen", "box_two_screens", "floor_wall", "simple_wedge"),
    *("simple_reflector", "double_reflector", "triple_reflector"),
)
MAP_SUFFIXES = {".osm", ".pbf", ".geojson", ".json"}
MESH_SUFFIXES = {".xml", ".obj", ".ply", ".stl", ".glb", ".gltf"}


def scene_file(name: StrPath) -> Path:
    """The file of one of SIONNA_SCENES. Any other name is a file's already."""
    if str(name) not in SIONNA_SCENES:
        return Path(name)
    package = importlib.util.find_spec("sionna")  # which would take seconds to import
    for folder in (package.submodule_search_locations or ()) if package else ():
        if (file := Path(folder, "rt", "scenes", str(name), f"{name}.xml")).is_file():
            return file
    raise InputError(f"The scene {name} comes with Sionna RT. {how_to_install('sionna')}")


def name_of_scene(file: Path) -> str | None:
    """The name that stands for a file, if it is one of SIONNA_SCENES."""
    is_sionnas = file.stem in SIONNA_SCENES and file.parts[-5:-2] == ("sionna", "rt", "scenes")
    return file.stem if is_sionnas else None


def site_table(name: StrPath) -> dict[str, str] | None:
    """`[site]` for a map, a mesh or a scene of Sionna's; None for anything else."""
    path = Path(name)
    if not path.is_file():
        return {"kind": "mesh", "file": str(name)} if str(name) in SIONNA_SCENES else None
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if ".toml" in suffixes or not suffixes & (MAP_SUFFIXES | MESH_SUFFIXES):
        return None
    with path.open("rb") as file:
        is_map = bool(suffixes & MAP_SUFFIXES) or b"<osm" in file.read(2000)
    return {"kind": "map" if is_map else "mesh", "file": path.as_posix()}
