"""A scenario folder for DeepMIMO 4, as its loader reads it. Stations transmit, and each frame is a receiver."""

import json
import math
import zipfile
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.materials import plain_name, resolve
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.settings.link import Panel
from beamtwin.scenes.station import Station
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.world import mount_angles_deg
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.export.pieces import npz_array, pieces, simulated_scenario, write_frame_table
from beamtwin.sim.link.arrivals import arrive
from beamtwin.sim.link.channel import subcarriers_hz
from beamtwin.sim.link.user_end import array_axes

_GROUND = ("asphalt", "ground")


def write_deepmimo(data: Dataset, folder: Path) -> Path:
    """Station n is transmitter set n. The next set holds the receivers: one for each user and moment."""
    scenario = simulated_scenario(data, "radio paths")
    radios = [data.at_station(number) for number in data.station_numbers if scenario.station(number).has_radio]
    if not radios:
        raise InputError(f"These frames of {data.quoted} are of a camera alone, and have no paths. Choose a radio.")
    for radio in radios:
        _check_arrays(radio.station)
    first = radios[0]
    if not all(
        np.array_equal(radio.moment, first.moment) and (radio.user_id == first.user_id).all() for radio in radios
    ):
        raise InputError(
            f"DeepMIMO's stations share their receivers, but in this view of {data.quoted} they have different users "
            "or moments. Keep whole moments, or choose one station with --station N."
        )
    receivers, reached, sets = radios[-1].station.number + 1, np.zeros(len(first), bool), []
    for radio in radios:
        station = radio.station
        counts, longest_s = _count_paths(radio)
        reached |= counts > 0
        width, ending = max(1, int(counts.max())), f"_station{station.number}" if len(radios) > 1 else ""
        _write_paths(radio, folder, f"t{station.number:03d}_tx000_r{receivers:03d}", width)
        channel_parameters = _channel_parameters(station, width, longest_s) | _user_antenna(radio)
        (folder / f"channel_parameters{ending}.json").write_text(json.dumps(channel_parameters))
        sets.append(_point_set(f"base{ending}" if ending else "base_station", station.number, True, 1, 1))
    sets.append(_point_set("frames", receivers, False, len(first), int(reached.sum())))
    parameters = {
        "version": "4.0.0",
        "rt_params": _tracer_parameters(scenario),
        "txrx_sets": {f"txrx_set_{one['id']}": one for one in sets},
        **_write_site(scenario, folder),
    }
    (folder / "params.json").write_text(json.dumps(parameters, indent=1))
    write_frame_table(data, folder)
    return folder


def _check_arrays(station: Station) -> None:
    for section, panel in (("array", station.array), ("user_array", station.user_array)):
        if panel is not None and panel.dual_polarised:
            raise InputError(
                f"{section}.dual_polarised is set, but a DeepMIMO path has one amplitude. Export as npz, or in Python "
                f"export relink(data, {{'{section}.dual_polarised': False}}) once for each slant."
            )
        if panel is not None and panel.num_rows > 1 and panel.vertical_spacing_wavelengths != panel.spacing_wavelengths:
            raise InputError(
                f"{section}.row_spacing_wavelengths is set, but DeepMIMO's arrays have one spacing. Export as npz."
            )


def _point_set(name: str, number: int, transmits: bool, points: int, active_points: int) -> dict[str, Any]:
    return {
        "name": name,
        "id": number,
        "is_tx": transmits,
        "is_rx": not transmits,
        "num_points": points,
        "num_active_points": active_points,
        "num_ant": 1,
        "dual_pol": False,
    }


def _count_paths(data: Dataset) -> tuple[np.ndarray, float]:
    """Each frame's number of paths, and the longest delay of all."""
    counts, longest_s = [], 0.0
    for _, piece in pieces(data, "Counting paths", 256):
        paths = piece.paths()
        counts.append(np.diff(paths.offsets))
        longest_s = max(longest_s, paths.delay_s.max(initial=0))
    return np.concatenate(counts), longest_s


def _write_paths(data: Dataset, folder: Path, pair: str, width: int) -> None:
    """Of one station. pair: DeepMIMO's name for a transmitter and a set of receivers."""
    station = data.station
    with ExitStack() as stack:
        writers = {}
        for start, piece in pieces(data, "Writing paths", 256):
            for name, values in _matrices(piece, station, width).items():
                if not start:
                    file = zipfile.ZipFile(folder / f"{name}_{pair}.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
                    array = npz_array(stack.enter_context(file), name, (len(data), *values.shape[1:]), np.float32)
                    writers[name] = stack.enter_context(array)
                writers[name](values)
    np.savez(folder / f"tx_pos_{pair}.npz", tx_pos=[station.position_m])
    np.savez(folder / f"rx_pos_{pair}.npz", rx_pos=data.true_position + station.position_m)


def _matrices(data: Dataset, station: Station, width: int) -> dict[str, np.ndarray]:
    """(frame, path, ...) padded with NaN. DeepMIMO reads line of sight from the first path, and may cut off the last.

    It counts phase from the array's first element and the first subcarrier, where beamtwin counts from the middle of
    both. Each path's phase is moved there, so that the two channels agree entry by entry.
    """
    paths, user_axes = data.paths(), data.user_axes() if station.user_array else None
    arrivals = arrive(paths, station, user_axes, element_pattern=False)
    first_hz = station.radio.carrier_hz + subcarriers_hz(station)[0]
    turns = _first_element_turns(station.array, arrivals.direction) - first_hz * arrivals.delay_s
    if station.user_array is not None and arrivals.at_user is not None:
        turns += _first_element_turns(station.user_array, arrivals.at_user.along)
    bounces = paths.bounces
    used = np.arange(paths.interactions.shape[1]) < bounces[:, None]
    # Its code has one digit for each interaction, and the digits are those of `Interaction`.
    digits = 10.0 ** (bounces[:, None] - 1 - np.arange(used.shape[1]))
    values = {
        "power": 10 * np.log10(np.maximum(arrivals.power, 1e-36)),
        "phase": np.angle(arrivals.amplitude * np.exp(2j * np.pi * turns), deg=True),
        "delay": arrivals.delay_s,
        "doppler": paths.doppler_hz,
        "inter": (paths.interactions * digits).sum(axis=1),
        "inter_pos": np.where(used[..., None], paths.points_m, np.nan),
    }
    for end, direction in (("aod", paths.station_direction), ("aoa", paths.user_direction)):
        x, y, z = direction.astype(float).T
        values[f"{end}_az"] = np.degrees(np.arctan2(y, x))
        values[f"{end}_el"] = np.degrees(np.arctan2(np.hypot(x, y), z))  # from the zenith, despite its name
    frame = paths.frame
    order = np.lexsort((-arrivals.power, bounces > 0, frame))
    place = np.arange(len(frame)) - paths.offsets[frame]
    matrices = {}
    for name, per_path in values.items():
        matrices[name] = np.full((len(paths), width, *per_path.shape[1:]), np.nan, np.float32)
        matrices[name][frame, place] = per_path[order]
    return matrices


def _first_element_turns(panel: Panel, sines: np.ndarray) -> np.ndarray:
    """(path,): a plane wave's phase there, against the array's centre. sines: (path, 2 or more), right and down."""
    width, height = (panel.num_elements - 1) / 2, (panel.num_rows - 1) / 2
    return -panel.spacing_wavelengths * (width * sines[:, 0] + height * sines[:, 1])


def _user_antenna(data: Dataset) -> dict[str, Any]:
    """The array on the user, if there is one, turned as each receiver is."""
    user = data.station.user_array
    if user is None:
        return {}
    yaw, tilt, roll = mount_angles_deg(array_axes(user, data.user_axes(), len(data))).T
    rotation = np.column_stack([180 + roll, tilt, yaw]).tolist()
    shape = [user.num_elements, user.num_rows]
    return {"ue_antenna": {"shape": shape, "spacing": user.spacing_wavelengths, "rotation": rotation}}


def _channel_parameters(station: Station, num_paths: int, longest_s: float) -> dict[str, Any]:
    """Arguments of deepmimo.ChannelParameters for the station's array and band."""
    array, ofdm = station.array, station.ofdm
    bandwidth_hz = ofdm.bandwidth_mhz * 1e6
    # DeepMIMO drops a path that outlasts the OFDM symbol. A finer grid, thinned again, keeps every path.
    finer = math.floor(1.001 * longest_s * bandwidth_hz / ofdm.num_subcarriers) + 1
    return {
        "bs_antenna": {
            "shape": [array.num_elements, array.num_rows],
            "spacing": array.spacing_wavelengths,
            # Its elements run from right to left, so the array is rolled over.
            "rotation": [180, array.tilt_deg, station.array_yaw_deg],
        },
        "num_paths": num_paths,
        "ofdm": {
            "subcarriers": finer * ofdm.num_subcarriers,
            "selected_subcarriers": list(range(0, finer * ofdm.num_subcarriers, finer)),
            "bandwidth": bandwidth_hz,
        },
    }


def _tracer_parameters(scenario: Scenario) -> dict[str, Any]:
    radio, depth = scenario.radio, scenario.radio.max_depth
    return {
        "raytracer_name": f"beamtwin ({radio.engine})",
        "raytracer_version": version("beamtwin"),
        "frequency": radio.carrier_hz,
        "max_path_depth": depth,
        "max_reflections": depth,
        "max_diffractions": radio.diffraction * min(depth, 2 if radio.engine == "native" else 1),
        "max_scattering": int(radio.scattering),
        "max_transmissions": radio.transmission * depth,
        "diffuse_reflections": radio.scattering * max(depth - 1, 0),
        "diffuse_diffractions": 0,
        "diffuse_transmissions": 0,
        "diffuse_final_interaction_only": False,
        "diffuse_random_phases": False,
        "terrain_reflection": depth > 0,
        "terrain_diffraction": False,
        "terrain_scattering": radio.scattering,
        "num_rays": 0,
        "ray_casting_method": "image method" if radio.engine == "native" else "uniform",
        "synthetic_array": True,
        "ray_casting_range_az": 360.0,
        "ray_casting_range_el": 180.0,
    }


def _write_site(scenario: Scenario, folder: Path) -> dict[str, Any]:
    """What stands still, as one object for each material. Returns its entries for params.json."""
    mesh = build_site(scenario).radio
    objects, materials = [], {}
    for number, used in enumerate(np.unique(mesh.material)):
        name, faces = plain_name(mesh.material_names[used]), mesh.faces[mesh.material == used].tolist()
        material = resolve(mesh.material_names[used], scenario.radio.carrier_hz, scenario.materials)
        objects.append(
            {
                "name": name,
                "label": "terrain" if name in _GROUND else "buildings",
                "id": number,
                "face_vertex_idxs": faces,
                "face_material_idxs": [number] * len(faces),
            }
        )
        materials[f"material_{number}"] = {
            "id": number,
            "name": name,
            "permittivity": material.permittivity.real,
            "conductivity": material.conductivity_s_per_m,
            "thickness": material.thickness_m,
            "scattering_model": "lambertian" if material.scattering else "none",
            "scattering_coefficient": material.scattering or 0.0,
            "cross_polarization_coefficient": 0.0,
        }
    np.savez(folder / "vertices.npz", vertices=mesh.vertices)
    (folder / "objects.json").write_text(json.dumps(objects))
    faces_count = len(mesh.faces)
    sizes = {"n_objects": len(objects), "n_vertices": len(mesh.vertices), "n_faces": faces_count}
    return {"materials": materials, "scene": {"num_scenes": 1, **sizes, "n_triangular_faces": faces_count}}
