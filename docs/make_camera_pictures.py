"""Draws the manual's pictures of light and vehicles, and its previews."""

from pathlib import Path

import numpy as np
from PIL import Image

from beamtwin.analysis.previews import preview
from beamtwin.scenes.bodies import make_body
from beamtwin.scenes.scenario import load
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.scenes.world import Pass
from beamtwin.sim.camera import Renderer

IMAGES = Path(__file__).parent / "images"


def lightings():
    frames = []
    for look in (
        {},
        {"look.time": "dusk"},
        {"look.time": "night"},
        {"look.cloud": 0.9, "look.visibility_m": 600, "camera.distortion": (-0.25, 0.06)},
    ):
        scenario = load("street", look)
        drive = make_pass(scenario, 0, 2)
        frames.append(Renderer(scenario, build_site(scenario)).shots(drive, 0, 2).render(len(drive) // 2).rgb)
    return Image.fromarray(np.vstack([np.hstack(frames[:2]), np.hstack(frames[2:])])).resize((1440, 810))


def bodies():
    view = {"camera.width_px": 1440, "camera.height_px": 480, "camera.fov_deg": 50, "camera.tilt_deg": 10.5}
    mast = {"base_station.position_m": (0, -26, 6), "base_station.yaw_deg": 90}
    scenario = load("street", view | mast | {"site.kind": "empty", "site.lanes": [{"points_m": [[0, 90], [50, 90]]}]})
    cast = {"saloon": (-7, -3), "suv": (-1.5, -3), "pedestrian": (2.2, -4), "pickup": (6.5, -3)}
    cast |= {"van": (-12.5, 9), "bus": (-1, 10), "lorry": (11, 9)}
    made = tuple(make_body(kind, np.random.default_rng(number + 8)) for number, kind in enumerate(cast))
    places = np.array([[(*place, 0.0) for place in cast.values()]])
    yaws = np.array([[-0.4, -0.7, -0.6, 3.6, -0.3, -0.3, 3.6]])
    drive = Pass(made, np.zeros(1), places, yaws, 0 * places, np.ones(yaws.shape, bool), -1, places[:, 0])
    return Image.fromarray(Renderer(scenario, build_site(scenario)).shots(drive).render(0).rgb)


if __name__ == "__main__":
    lightings().save(IMAGES / "camera-light.jpg", quality=85)
    bodies().save(IMAGES / "camera-bodies.jpg", quality=85)
    preview("street", IMAGES / "preview.gif", overwrite=True)
    preview("corridor", IMAGES / "preview-corridor.jpg", station=1, overwrite=True)
    preview("street", IMAGES / "preview-radar.jpg", overrides={"radar.enabled": True}, overwrite=True)
    equipped = {"array.num_rows": 4, "lidar.enabled": True, "radar.enabled": True}
    preview("drone", IMAGES / "preview-drone.jpg", overrides=equipped, overwrite=True)
