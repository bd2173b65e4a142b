"""Planar, dual-polarised and two-ended channels against Sionna RT's, and what each kind of array costs."""

import argparse
from typing import Any

import numpy as np
from harness import cpu_seconds, markdown
from radio_work import Work

import beamtwin
from beamtwin.scenes.settings.link import Panel
from beamtwin.scenes.world import User, mount_angles_deg
from beamtwin.sim.link import Link
from beamtwin.sim.link.user_end import array_axes
from beamtwin.sim.radio import Tracer
from beamtwin.sim.sionna.scene import SionnaScene

PLANAR = {"array.num_rows": 8, "array.num_elements": 16, "array.row_spacing_wavelengths": 0.7}
DUAL = {"array.dual_polarised": True, "array.polarisation_deg": -45}
ON_USER = {"num_rows": 2, "num_elements": 4, "yaw_deg": 30, "tilt_deg": -50, "element": "tr38901"}
ARRAYS: dict[str, dict[str, Any]] = {
    "8 x 16": PLANAR,
    "8 x 16, dual-polarised": PLANAR | DUAL,
    "8 x 16 and 2 x 4": PLANAR | {"user_array": ON_USER},
    "8 x 16 and 2 x 4, both dual-polarised": PLANAR | DUAL | {"user_array": ON_USER | {"dual_polarised": True}},
}
MOUNT = {"array.yaw_deg": -20, "array.tilt_deg": 12, "codebook.oversampling": 1, "receiver.gas_absorption": False}
SYNTHETIC = {"array.wavefront": "plane", "array.beam_squint": False}
"""Sionna's synthetic array: one trace between the centres, and a plane wave's phases at the carrier."""


def sionna_array(rt: Any, panel: Panel, element: str, slant_deg: float) -> Any:
    dual = "cross" if slant_deg == -45 else "VH"
    return rt.PlanarArray(
        num_rows=panel.num_rows,
        num_cols=panel.num_elements,
        vertical_spacing=panel.vertical_spacing_wavelengths,
        horizontal_spacing=panel.spacing_wavelengths,
        pattern="iso" if element == "isotropic" else element,
        polarization=dual if panel.dual_polarised else "V",
    )


def in_our_order(panel: Panel) -> np.ndarray:
    """Sionna's number for each of our antennas. It counts down each column, and the columns from right to left."""
    numbers = np.arange(panel.num_antennas).reshape(-1, panel.num_elements, panel.num_rows)
    return numbers[:, ::-1].transpose(0, 2, 1).ravel()


def errors_db(keys: dict[str, Any], synthetic: bool, frames: int, rays: int) -> np.ndarray:
    """(frame,): the error's power over the channel's. Each side traces for itself, and every path counts."""
    work = Work("simple_street_canyon")
    scenario = work.scenario.override(MOUNT | keys | (SYNTHETIC if synthetic else {}))
    link, array, user = Link(scenario), scenario.array, scenario.user_array
    station_m, radio = np.array(scenario.base_station.position_m), scenario.radio
    tracer, errors = Tracer(work.mesh(), station_m, radio), []
    # Sionna launches rays from each source element, so the smaller array transmits.
    scene, user_panel = SionnaScene(work.mesh(), station_m, radio), user or Panel(num_elements=1)
    scene.rt_scene.rx_array = sionna_array(scene.rt, array, array.element, array.polarisation_deg)
    scene.rt_scene.tx_array = sionna_array(scene.rt, user_panel, user.element if user else "isotropic", 0)
    scene.place_users(station_m[None])
    at_station, at_user = scene.rt_scene.get("user-0"), scene.rt_scene.get("station")
    at_station.orientation = np.radians([scenario.base_station.yaw_deg + array.yaw_deg, array.tilt_deg, 0]).tolist()
    for a_pass in work.frames(frames, 17):
        user_axes = a_pass.user_axes(User(0, a_pass.transmitter, ()))
        paths = tracer.trace(a_pass).as_stored()
        if not len(paths.delay_s):
            continue
        scene.place_bodies(a_pass)
        at_user.position = a_pass.antenna_m[0].tolist()
        if user:
            at_user.orientation = np.radians(mount_angles_deg(array_axes(user, user_axes, 1)[0])).tolist()
        found = scene.rt.PathSolver()(
            scene.rt_scene, samples_per_src=rays, synthetic_array=synthetic, **scene.physics()
        )
        amplitude = (found.a[0].numpy() + 1j * found.a[1].numpy())[0, :, 0]  # (BS antenna, UE antenna, path)
        delay_s = found.tau.numpy().astype(float)
        delay_s = delay_s[0, 0] if synthetic else delay_s[0, :, 0]
        tones_hz = radio.carrier_hz + link.subcarriers_hz
        theirs = np.array([(amplitude * np.exp(-2j * np.pi * hz * delay_s)).sum(axis=-1).T for hz in tones_hz])
        theirs = theirs[:, in_our_order(user_panel)][:, :, in_our_order(array)]
        ours = link.mimo_channel(paths, user_axes=user_axes)[0]
        errors.append(20 * np.log10(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)))
    return np.array(errors)


def agreement_table(frames: int, rays: int) -> str:
    rows = []
    for name, keys in ARRAYS.items():
        found = [errors_db(keys, synthetic, frames, rays) for synthetic in (True, False)]
        cells = [f"{np.median(db):.1f} / {db.max():.1f}" for db in found]
        rows.append([name, *cells])
    note = "\n\nThe error's power over the channel's, in dB: median / largest."
    return markdown(["Arrays", "Synthetic array", "A trace for each pair of elements"], rows) + note


def cost_table(frames: int) -> str:
    data = beamtwin.simulate("street", frames=frames, images=False, workers=1)
    paths, user_axes, rows = data.paths(), data.user_axes(), []
    for name, keys in ({"16": {}, "128": {"array.num_elements": 128}} | ARRAYS).items():
        link = Link(data.scenario.override(keys | {"codebook.oversampling": 2}))
        seconds = [cpu_seconds(link.measure, paths, np.random.default_rng(0), user_axes) for _ in range(3)]
        rows.append([name, f"{link.codebook.num_beams:,}", f"{1000 * min(seconds) / frames:.2f}"])
    return markdown(["Arrays", "Beams or pairs", "Processor time for a frame's labels (ms)"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["agreement", "cost"])
    parser.add_argument("--frames", type=int, help="12 for the agreement, and 200 for the cost")
    parser.add_argument("--rays", type=int, default=7000, help="With more, Sionna drops paths at some elements")
    asked = parser.parse_args()
    print(
        agreement_table(asked.frames or 12, asked.rays)
        if asked.table == "agreement"
        else cost_table(asked.frames or 200)
    )
