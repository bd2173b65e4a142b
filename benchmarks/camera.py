"""The camera beside pyrender, and the whole of `simulate` beside Sionna RT plus pyrender. Prints Markdown tables.

pyrender needs Mesa's EGL. Its environment is made under build/ on the first run, unless --pyrender names one.
"""

import argparse
import subprocess
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
from harness import markdown, run_command

from beamtwin.common.threads import thread_map
from beamtwin.scenes.scenario import load
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.traffic import make_pass
from beamtwin.scenes.world import mount_axes, to_world
from beamtwin.sim.camera import Renderer

HERE = Path(__file__).parent
MIN_PIXELS = 200
"""Objects smaller than this are left out of the lowest IoU, where one pixel would be over half a per cent."""


def pyrender_python(given):
    folder = HERE.parent / "build" / "pyrender"
    if given is None and not (folder / "ready").exists():
        venv.create(folder, clear=True, with_pip=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", "pyrender==0.1.45"], check=True)
        (folder / "ready").touch()
    return given or folder / "bin" / "python"


def pose_matrix(axes):
    """OpenGL looks along -z, with y up."""
    matrix = np.eye(4)
    matrix[:3, :3] = axes.T * [1, -1, -1]
    return matrix


def site_arrays(mesh, lens):
    """The faces that may be seen or cast a shadow into view, flat-shaded and turned to face the camera."""
    corners = mesh.vertices[mesh.faces] - lens.position_m
    x, y, z = np.moveaxis(corners @ lens.axes.T, -1, 0)
    reach = np.divide(lens.size_px, 2 * lens.focal_px)
    outside = [side > z * half + 10 for side, half in ((x, reach[0]), (-x, reach[0]), (y, reach[1]), (-y, reach[1]))]
    kept = ~np.any([side.all(axis=1) for side in outside], axis=0)
    corners = corners[kept]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    away = np.sum(normals * corners[:, 0], axis=1) > 0
    corners[away], normals[away] = corners[away, ::-1], -normals[away]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20
    return {
        "site_vertices": corners.reshape(-1, 3),
        "site_normals": np.repeat(normals, 3, axis=0),
        "site_colours": np.repeat(mesh.colour[kept], 3, axis=0),
        "site_faces": np.arange(3 * len(corners)).reshape(-1, 3),
    }


def body_arrays(name, mesh):
    normals, colours = np.zeros((2, *mesh.vertices.shape))
    normals[mesh.faces], colours[mesh.faces] = mesh.normals, mesh.colour[:, None]
    parts = {"vertices": mesh.vertices, "normals": normals, "colours": colours, "faces": mesh.faces}
    return {f"{name}_{part}": values for part, values in parts.items()}


def run_pyrender(python, renderer, site_mesh, frames, timed):
    """Wall and CPU seconds a frame, and the masks, for (pass, frame) pairs. Timed, it is spared unseen bodies."""
    lens, bodies, poses = renderer.lens, [], []
    arrays = site_arrays(site_mesh, lens)
    for number, (a_pass, frame) in enumerate(frames):
        seen = renderer.shots(a_pass, rgb=False).render(frame).objects["track"]
        for track in seen if timed else np.flatnonzero(a_pass.present[frame]):
            arrays |= body_arrays(f"body{len(bodies)}", a_pass.bodies[track].visual)
            bodies.append((number, track))
            poses.append(np.eye(4))
            poses[-1][:3, :3] = to_world(np.eye(3), np.zeros(3), a_pass.yaw_rad[frame, track]).T
            poses[-1][:3, 3] = a_pass.position_m[frame, track] - lens.position_m
    arrays |= {"camera": pose_matrix(lens.axes), "size_px": lens.size_px, "focal_px": lens.focal_px}
    arrays |= {"sun": pose_matrix(mount_axes(50, 48)), "bodies": bodies, "poses": poses, "frames": len(frames)}
    with tempfile.TemporaryDirectory() as folder:
        scene, result = Path(folder, "scene.npz"), Path(folder, "result.npz")
        np.savez(scene, timed=timed, **arrays)
        subprocess.run([python, HERE / "camera_pyrender.py", scene, result], check=True)
        with np.load(result) as drawn:
            return np.median(drawn["seconds"], axis=0), drawn["masks"]


def sample_frames(scenario, count, seed):
    passes = [make_pass(scenario, seed, index) for index in range(count)]
    return [(a_pass, (2 * index + 1) * len(a_pass) // (2 * count)) for index, a_pass in enumerate(passes)]


def mask_row(python, name, count, seed):
    scenario = load(name, {"camera.distortion": (0, 0)})
    renderer, frames = Renderer(scenario, build_site(scenario)), sample_frames(scenario, count, seed)
    overlaps = []
    for (a_pass, frame), theirs in zip(
        frames, run_pyrender(python, renderer, renderer.site_raster.mesh, frames, False)[1], strict=True
    ):
        ours = renderer.shots(a_pass, rgb=False).render(frame).instances
        for body in set(np.union1d(ours, theirs)) - {0}:
            overlaps.append((np.sum((ours == body) & (theirs == body)), np.sum((ours == body) | (theirs == body))))
    both, either = np.transpose(overlaps)
    iou = both / either
    return [name, str(len(iou)), f"{iou.mean():.4f}", f"{iou[either >= MIN_PIXELS].min():.4f}"]


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def our_seconds(scenario, frames, seed):
    """Wall and CPU seconds of set-up, and of a frame with its share of its pass's. Kernels are loaded beforehand."""
    site, passes = build_site(scenario), []
    while sum(map(len, passes)) < frames:
        passes.append(make_pass(scenario, seed, len(passes)))
    Renderer(scenario.override({"camera.width_px": 32, "camera.height_px": 18}), site).shots(passes[0]).render(0)
    start = clocks()
    renderer = Renderer(scenario, site)
    renderer.shots(passes[0], seed, 0)
    ready = clocks()
    for index, a_pass in enumerate(passes):
        shots = renderer.shots(a_pass, seed, index)
        thread_map(lambda frame, shots=shots: len(shots.render(frame).objects), range(len(a_pass)))
    return ready - start, (clocks() - ready) / sum(map(len, passes))


def simulate_seconds(name, frames, seed):
    """The command, from the start of its process to its end, after a run that fills Numba's cache."""
    with tempfile.TemporaryDirectory() as folder:
        for count in (2, frames):
            spent = run_command("simulate", name, "-o", Path(folder, str(count)), "--frames", count, "--seed", seed)
    return spent.wall_s / frames


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", default="street,junction,deepsense5", help="the first is also simulated whole")
    parser.add_argument("--frames", type=int, default=1000, help="that we render of each preset")
    parser.add_argument("--peer-frames", type=int, default=12, help="that pyrender and Sionna are timed on")
    parser.add_argument("--simulate-frames", type=int, default=5000, help="0 leaves out simulate and Sionna")
    parser.add_argument("--seed", type=int, default=41)
    parser.add_argument("--pyrender", help="a Python that has pyrender")
    options = parser.parse_args()
    python, names, seed = pyrender_python(options.pyrender), options.presets.split(","), options.seed

    header = ["Preset", "Objects", "Mean IoU with pyrender", f"Lowest IoU, from {MIN_PIXELS} pixels"]
    print(markdown(header, [mask_row(python, name, options.peer_frames, seed) for name in names]), end="\n\n")

    rows, peer_s = [], {}
    for name in names:
        scenario = load(name)
        site, frames = build_site(scenario), sample_frames(scenario, options.peer_frames, seed)
        peer_s[name] = run_pyrender(python, Renderer(scenario, site), site.visual, frames, True)[0]
        setup_s, each_s = our_seconds(scenario, options.frames, seed)
        cells = zip(
            (".2f", ".2f", ".0f", ".0f"),
            (setup_s, 1e3 * each_s, 1e3 * peer_s[name], peer_s[name] / each_s),
            strict=True,
        )
        rows.append(
            [f"{name} ({scenario.look.time})", *(f"{wall:{form}} ({cpu:{form}})" for form, (wall, cpu) in cells)]
        )
    header = ["Preset", "Set-up, s (CPU)", "Frame and mask, ms (CPU)", "pyrender, ms (CPU)", "Speed-up (CPU)"]
    print(markdown(header, rows), end="\n\n")

    if options.simulate_frames:
        from radio_speed import isolated, sionna_seconds_per_frame

        name, count = names[0], options.simulate_frames
        sionna_s, rays = isolated(sionna_seconds_per_frame, load(name), options.peer_frames)
        each_s = simulate_seconds(name, count, seed)
        header = ["Command", "ms a frame", f"Sionna ({rays:,} rays), ms", "pyrender, ms", "Speed-up"]
        times = (
            f"{1e3 * seconds:.{digits}f}" for seconds, digits in ((each_s, 2), (sionna_s, 0), (peer_s[name][0], 0))
        )
        print(
            markdown(
                header,
                [[f"`simulate {name} --frames {count}`", *times, f"**{(sionna_s + peer_s[name][0]) / each_s:.0f}x**"]],
            )
        )


if __name__ == "__main__":
    main()
