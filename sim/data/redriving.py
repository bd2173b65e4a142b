"""The poses of a format-1 dataset, which stored none: its traffic is driven again, and checked against the data."""

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.scenes.traffic import make_pass
from beamtwin.scenes.world import Pass, to_world
from beamtwin.sim.data.source import Source
from beamtwin.sim.paths import Paths

POSITION_TOLERANCE_M = 1e-3
HULL_TOLERANCE_M = 0.05


def drive_again(source: Source, rows: np.ndarray, pass_id: int) -> Pass:
    """rows: all of one pass."""
    scenario, seed = source.about.scenario, source.about.seed
    assert scenario is not None
    assert seed is not None
    time_s, true_position = source.column("time", rows), source.column("true_position", rows)
    assert time_s is not None
    assert true_position is not None
    refusal = (
        f"{source.about.quoted} has format 1, which keeps no poses, and its traffic can't be driven again as it was"
    )
    try:
        drive = make_pass(scenario, seed, pass_id).select(slice(len(rows)))
    except InputError as error:
        raise InputError(f"{refusal}. {error} Then simulate it again.") from error
    antenna_m = true_position + scenario.base_station.position_m
    is_same = (
        len(drive) == len(rows)
        and np.allclose(drive.time_s, time_s, rtol=0, atol=1e-6)
        and np.allclose(drive.antenna_m, antenna_m, rtol=0, atol=POSITION_TOLERANCE_M)
        and _paths_touch_bodies(drive, source.paths(rows))
    )
    if not is_same:
        raise InputError(f"{refusal}: pass {pass_id} differs from the stored one. Simulate it again.")
    return drive


def _paths_touch_bodies(drive: Pass, paths: Paths) -> bool:
    """Whether each stored reflection or diffraction on a body lies on that body. This checks the other traffic."""
    path, step = np.nonzero(paths.bodies >= 0)
    frame, body = paths.frame[path], paths.bodies[path, step]
    if body.max(initial=0) >= len(drive.bodies):
        return False
    from_middle_m = paths.points_m[path, step] - drive.position_m[frame, body]
    in_body_axes = to_world(from_middle_m, np.zeros(3), -drive.yaw_rad[frame, body])
    reach_m = np.array([one.size_m for one in drive.bodies])[body] * (0.5, 0.5, 1.0) + HULL_TOLERANCE_M
    return bool((np.abs(in_body_axes) <= reach_m).all() and drive.present[frame, body].all())
