"""One moment's scene for Sionna RT."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.world import mount_angles_deg
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.export.pieces import simulated_scenario
from beamtwin.sim.link.user_end import array_axes
from beamtwin.sim.sionna import write_scene
from beamtwin.sim.sionna.meshes import scene_origin


def write_sionna(data: Dataset, folder: Path, frame: int = 0) -> Path:
    """The XML with its meshes, and link.json: the carrier, stations and users, which Sionna's XML has no place for."""
    if not 0 <= frame < len(data):
        raise InputError(f"--frame is {frame}, but {data.quoted} has frames 0 to {len(data) - 1}.")
    (own,) = (member for frames, member in data.members() if frame in frames)
    scenario = simulated_scenario(own, "scene")
    drive, step = data.drive(frame)
    origin_m = scene_origin(scenario.base_station.position_m)
    stations = {number: scenario.station(number) for number in own.station_numbers}
    stations_m = {number: (station.position_m - origin_m).tolist() for number, station in stations.items()}
    present = [user for user in drive.users if drive.has_user(user)[step]]
    users_m = {user.number: (drive.to_user(user).antenna_m[step] - origin_m).tolist() for user in present}
    link: dict[str, Any] = {
        "carrier_hz": scenario.radio.carrier_hz,
        "station_m": stations_m[data.station_id[frame]],
        "user_m": users_m.get(data.user_id[frame]),
    }
    station = stations[data.station_id[frame]]
    if station.has_radio:
        link["station_orientation_rad"] = [
            math.radians(angle) for angle in (station.array_yaw_deg, station.array.tilt_deg, 0)
        ]
    if station.user_array is not None:
        axes = array_axes(station.user_array, data.user_axes(frame), 1)[0]
        link["user_orientation_rad"] = np.radians(mount_angles_deg(axes)).tolist()
    if scenario.num_stations > 1 or scenario.num_users > 1:
        link["stations"] = [
            {"station_id": n, "position_m": stations_m[n], "yaw_deg": station.yaw_deg, "radio": station.has_radio}
            for n, station in stations.items()
        ]
        link["users"] = [{"user_id": number, "position_m": position} for number, position in users_m.items()]
    (folder / "link.json").write_text(json.dumps(link, indent=1))
    return write_scene(folder, build_site(scenario), drive, step, scenario)
