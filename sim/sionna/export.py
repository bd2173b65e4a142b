"""One frame as a scene that Sionna RT loads. Writing it needs no Sionna."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from beamtwin.common.files import StrPath
from beamtwin.scenes.materials import plain_name, resolve
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.world import Pass, Site
from beamtwin.sim.sionna.meshes import material_properties, posed_hulls, scene_origin, split_by_material


def write_scene(folder: StrPath, site: Site, a_pass: Pass, frame: int, scenario: Scenario) -> Path:
    """Write folder/scene.xml and folder/meshes, and return the XML's path.

    Materials hold their values at the scenario's carrier. Shapes are named `site-…` and `body-N-…`. Coordinates are the
    world's less `scene_origin(station)`, which is zero unless the base station is over 500 m from the world's origin.
    """
    import trimesh

    parts = [("site", name, shape) for name, shape in split_by_material(site.radio).items()]
    parts += [(f"body-{number}", name, shape) for number, name, shape in posed_hulls(a_pass, frame)]

    root = Element("scene", version="2.1.0")
    labels: dict[str, str] = {}
    for name in dict.fromkeys(name for _, name, _ in parts):
        # Sionna reserves the bare names of its own materials, so ours are numbered.
        labels[name] = f"m{len(labels)}-" + re.sub(r"[^a-z0-9_]", "_", plain_name(name))
        bsdf = SubElement(root, "bsdf", type="radio-material", id=labels[name])
        material = resolve(name, scenario.radio.carrier_hz, scenario.materials)
        for key, value in material_properties(material, scenario.radio.scattering).items():
            SubElement(bsdf, "float", name=key, value=repr(float(value)))

    (Path(folder) / "meshes").mkdir(parents=True, exist_ok=True)
    origin = scene_origin(scenario.base_station.position_m)
    for owner, name, shape in parts:
        label = f"{owner}-{labels[name]}"
        trimesh.Trimesh(shape.vertices - origin, shape.faces, process=False).export(Path(folder, f"meshes/{label}.ply"))
        node = SubElement(root, "shape", type="ply", id=f"mesh-{label}")
        SubElement(node, "string", name="filename", value=f"meshes/{label}.ply")
        SubElement(node, "boolean", name="face_normals", value="true")
        SubElement(node, "ref", id=labels[name], name="bsdf")
    ElementTree.indent(root)
    path = Path(folder) / "scene.xml"
    ElementTree.ElementTree(root).write(path, encoding="utf-8")
    return path
