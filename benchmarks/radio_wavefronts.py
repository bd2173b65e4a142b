"""Diffraction at a wedge, and channels of large arrays: the native tracer against Sionna RT and a closed form."""

import numpy as np
from harness import markdown
from radio_work import Work, sionna_file
from scipy.special import modfresnelm

from beamtwin.scenes.importers.scene import load_scene
from beamtwin.scenes.settings.radio import RadioSettings
from beamtwin.scenes.world import RadioMesh
from beamtwin.sim.link import Link
from beamtwin.sim.paths import Interaction, Paths
from beamtwin.sim.radio import Tracer
from beamtwin.sim.sionna.runtime import load_sionna
from beamtwin.sim.sionna.scene import SionnaScene
from beamtwin.sim.sionna.solver_paths import direction, read_paths

RADIO = RadioSettings(max_depth=1, diffraction_range_db=300)
WAVENUMBER = 2 * np.pi * RADIO.carrier_hz / 299_792_458
SOURCE_M, USER_M, WEDGE_N = 10.0, 8.0, 1.5
"""Sionna's wedge has its edge on the z axis, and open space from 0 to 270 degrees of azimuth."""
POLARISATIONS = {"along the edge": 0, "across the edge": 1}


def exact_wedge(source_deg: float, user_deg: np.ndarray) -> np.ndarray:
    """(user, 2): a conducting wedge's diffracted amplitude, by Kouyoumjian and Pathak's UTD coefficient."""

    def pair(angle: np.ndarray) -> np.ndarray:
        total = np.zeros(len(angle), complex)
        for sign in (1, -1):
            turns = np.round((angle + sign * np.pi) / (2 * np.pi * WEDGE_N))
            x = (
                WAVENUMBER
                * SOURCE_M
                * USER_M
                / (SOURCE_M + USER_M)
                * 2
                * np.cos(np.pi * WEDGE_N * turns - angle / 2) ** 2
            )
            transition = 2j * np.sqrt(x) * np.exp(1j * x) * modfresnelm(np.sqrt(x))[0]
            total += transition / np.tan((np.pi + sign * angle) / (2 * WEDGE_N))
        return total

    direct, mirrored = pair(np.radians(user_deg - source_deg)), pair(np.radians(user_deg + source_deg))
    spreading = 1 / (2 * WAVENUMBER * np.sqrt(SOURCE_M * USER_M * (SOURCE_M + USER_M)))
    scale = -np.exp(-1j * np.pi / 4) / (2 * WEDGE_N * np.sqrt(2 * np.pi * WAVENUMBER)) * spreading
    return scale * np.column_stack([direct - mirrored, direct + mirrored])


def around(degrees: np.ndarray | float, radius_m: float) -> np.ndarray:
    angle = np.radians(degrees)
    return radius_m * np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=-1)


def summed(paths: Paths, wanted: np.ndarray) -> np.ndarray:
    """(frame, 2): the field of the wanted paths, for each polarisation."""
    total = np.zeros((len(paths), 2), complex)
    field = np.einsum("pii->pi", paths.jones) * np.exp(-2j * np.pi * RADIO.carrier_hz * paths.delay_s)[:, None]
    np.add.at(total, paths.frame[wanted], field[wanted])
    return total


def on_edge(paths: Paths) -> np.ndarray:
    at_edge = (paths.interactions[:, 0] == Interaction.DIFFRACTION) & (np.abs(paths.points_m[:, 0]).max(axis=1) < 0.1)
    return at_edge & (paths.bounces == 1)


def decibels(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(20 * np.log10(np.abs(one / other)))


def both(mesh: RadioMesh, source_m: np.ndarray, users_m: np.ndarray) -> tuple[Paths, Paths]:
    """Ours and Sionna's. Its plain solver is called, so that this runs on earlier releases too."""
    scene = SionnaScene(mesh, source_m, RADIO)
    scene.place_users(users_m)
    found = scene.rt.PathSolver()(scene.rt_scene, samples_per_src=20_000, **scene.physics())
    return Tracer(mesh, source_m, RADIO).trace_points(users_m), read_paths(found, scene, source_m, users_m)


def wedge_tables() -> str:
    wide = np.arange(7.0, 270, 15)
    near = np.array([-2, -1, -0.3, 0.3, 1, 2])
    regions = {
        "within 2 degrees of a boundary": (30, np.concatenate([150 + near, 210 + near])),
        "in the shadow": (30, np.arange(215.0, 266, 10)),
        "lit, one face lit": (30, wide[wide < 205]),
        "lit, both faces lit": (130, wide),
    }
    rows, checks = [], []
    for material in ("metal", "concrete"):
        mesh = load_scene(sionna_file("simple_wedge/simple_wedge.xml"), {"*": f"itu_{material}"})

        for region, (source_deg, user_deg) in regions.items():
            found = both(mesh, around(source_deg, SOURCE_M), around(user_deg, USER_M))
            ours, theirs = (summed(paths, on_edge(paths)) for paths in found)
            exact = exact_wedge(source_deg, user_deg)
            pairs = [(ours, theirs), (ours, exact), (theirs, exact)][: 3 if material == "metal" else 1]
            for name, axis in POLARISATIONS.items():
                gaps = [decibels(one, other)[:, axis] for one, other in pairs]
                cells = [f"{np.median(gap):.2f} / {gap.max():.2f}" for gap in gaps]
                rows.append([material, region, name, *cells, "-", "-"][:6])

        sides = both(mesh, around(30, SOURCE_M), around(np.array([149.98, 150.02, 209.98, 210.02]), USER_M))
        ends = around(30, SOURCE_M), around(127, USER_M)
        there, back = both(mesh, ends[0], ends[1][None]), both(mesh, ends[1], ends[0][None])
        for name, paths, forward, reverse in zip(("native", "Sionna"), sides, there, back, strict=True):
            # What the boundary switches, with the diffraction that must make up for it. The direct path is left out at
            # the reflection's boundary, since it only beats against them.
            mirror = (paths.interactions[:, 0] == Interaction.REFLECTION) & (paths.frame < 2)
            field = summed(paths, on_edge(paths) | mirror | ((paths.bounces == 0) & (paths.frame >= 2)))
            swapped = decibels(summed(forward, on_edge(forward)), summed(reverse, on_edge(reverse)))
            jumps = decibels(field[::2], field[1::2]).max(axis=1)
            checks.append([material, name, f"{jumps[1]:.2f}", f"{jumps[0]:.2f}", f"{swapped.max():.2f}"])

    header = ["Wedge", "Receiver", "Field", "Native to Sionna", "Native to closed form", "Sionna to closed form"]
    check_header = ["Wedge", "Tracer", "Step at the shadow's boundary", "At the reflection's", "Ends swapped"]
    note = f"Differences in dB, median / largest, with Sionna RT {load_sionna().__version__}."
    check_note = "In dB, the larger of both polarisations. A step is taken over 0.04 degrees."
    return "\n\n".join([markdown(header, rows), note, markdown(check_header, checks), check_note])


def seen_by_all(paths: Paths, delay_s: np.ndarray, leaving: np.ndarray) -> tuple[Paths, np.ndarray]:
    """Our paths that Sionna found at every element, and each one's slot there, (element, path).

    delay_s: (element, slot). leaving: (element, slot, 3), the directions at the user.
    """
    longer_m = np.abs(delay_s[..., None] - paths.delay_s) * 299_792_458
    aside_m = np.linalg.norm(leaving[:, :, None] - paths.user_direction, axis=-1) * paths.delay_s * 299_792_458
    apart_m = np.pad(np.hypot(longer_m, aside_m), [(0, 0), (0, 1), (0, 0)], constant_values=np.inf)
    # Seen from the user, an element's image lies as far from the centre's image as the element does from the centre.
    place_m = np.abs(np.arange(len(delay_s)) - (len(delay_s) - 1) / 2) * np.pi / WAVENUMBER
    misfit_m = np.abs(apart_m - place_m[:, None, None])
    everywhere = (misfit_m.min(axis=1) < 0.03).all(axis=0)
    return paths.keep(everywhere), misfit_m.argmin(axis=1)[:, everywhere]


def array_errors_db(elements: int, frames: int, rays: int) -> np.ndarray:
    """(frame, 2): our spherical and plane channels from one trace at the centre, against Sionna's at every element."""
    work = Work("simple_street_canyon")
    scenario = work.scenario.override(
        {"array.num_elements": elements, "array.element": "isotropic", "receiver.gas_absorption": False}
    )
    links = Link(scenario), Link(scenario.override({"array.wavefront": "plane"}))
    station_m, radio = np.array(scenario.base_station.position_m), scenario.radio
    tracer, errors = Tracer(work.mesh(), station_m, radio), []
    # Sionna launches rays from each source element, so the lone antenna transmits and the array receives.
    scene = SionnaScene(work.mesh(), station_m, radio, polarization="V")
    scene.rt_scene.rx_array = scene.rt.PlanarArray(num_rows=1, num_cols=elements, pattern="iso", polarization="V")
    scene.place_users(station_m[None])
    scene.rt_scene.get("user-0").orientation = [np.radians(scenario.base_station.yaw_deg).item(), 0, 0]
    for a_pass in work.frames(frames, 17):
        scene.place_bodies(a_pass)
        scene.rt_scene.get("station").position = a_pass.antenna_m[0].tolist()
        found = scene.rt.PathSolver()(scene.rt_scene, samples_per_src=rays, synthetic_array=False, **scene.physics())
        # Sionna numbers its elements from right to left.
        amplitude, delay_s, theta, phi = (
            values[0, ::-1, 0, 0].astype(np.result_type(values, float))
            for values in (
                found.a[0].numpy() + 1j * found.a[1].numpy(),
                *(tensor.numpy() for tensor in (found.tau, found.theta_t, found.phi_t)),
            )
        )
        paths, slots = seen_by_all(tracer.trace(a_pass), delay_s, direction(theta, phi))
        if len(paths.delay_s):
            frequency_hz = radio.carrier_hz + links[0].subcarriers_hz[:, None, None]
            turned = amplitude * np.exp(-2j * np.pi * frequency_hz * delay_s)
            theirs = np.take_along_axis(turned, slots[None], axis=-1).sum(axis=-1)
            gaps = [np.linalg.norm(link.channel(paths)[0] - theirs) for link in links]
            errors.append(20 * np.log10(gaps / np.linalg.norm(theirs)))
    return np.array(errors)


def array_table(frames: int, rays: int) -> str:
    rows = []
    for elements in (16, 256):
        errors = array_errors_db(elements, frames, rays)
        rows.append([str(elements), str(len(errors)), *(f"{np.median(db):.1f} / {db.max():.1f}" for db in errors.T)])
    note = "\n\nThe error's power over the channel's, in dB: median / largest."
    return markdown(["Elements", "Frames", "Spherical wavefronts", "Plane wavefronts"], rows) + note
