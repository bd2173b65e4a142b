"""Draws the pictures of the weather and the LiDAR in how-to/sensors.md."""

from pathlib import Path

import numpy as np
from PIL import Image

from beamtwin.analysis.lidar_panels import lidar_plot
from beamtwin.scenes.scenario import load
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.sim import simulate
from beamtwin.sim.camera import Renderer

IMAGES = Path(__file__).parent / "images"


def weathers():
    fog, frames = "weather.fog_visibility_m", []
    for keys in ({"weather.rain_mm_per_h": 50}, {fog: 200}, {fog: 50}, {fog: 50, "look.time": "night"}):
        scenario = load("street", keys)
        drive = make_pass(scenario, 0, 2)
        frames.append(Renderer(scenario, build_site(scenario)).shots(drive, 0, 2).render(len(drive) // 2).rgb)
    return Image.fromarray(np.vstack([np.hstack(frames[:2]), np.hstack(frames[2:])])).resize((1280, 720))


if __name__ == "__main__":
    weathers().save(IMAGES / "weather.jpg", quality=85)
    data = simulate("street", frames=35, images=False, overrides={"lidar.enabled": True}, workers=1)
    lidar_plot(data, 18).figure.savefig(IMAGES / "lidar.jpg", dpi=120)
