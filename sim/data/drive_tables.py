"""Passes as two flat tables: `bodies`, with a row for each body of a pass, and `poses`, for each body and moment."""

from collections.abc import Mapping

import numpy as np

from beamtwin.scenes.bodies import CatalogueBody, catalogue_body
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.traffic.users import in_order
from beamtwin.scenes.world import Pass, User

Columns = Mapping[str, np.ndarray]

_POSITION = ("x_m", "y_m", "z_m")
_VELOCITY = ("vx_mps", "vy_mps", "vz_mps")
_SIZE = ("length_m", "width_m", "height_m")
_ANTENNA = ("antenna_x_m", "antenna_y_m", "antenna_z_m")


def drive_tables(drives: Mapping[int, Pass], first_moment: int) -> dict[str, Columns]:
    """drives: by `pass_id`, in order."""
    bodies, poses = [], []
    for pass_id, drive in drives.items():
        bodies.append(_body_rows(drive, pass_id))
        poses.append(_pose_rows(drive, pass_id, first_moment))
        first_moment += len(drive)
    return {"bodies": _join(bodies), "poses": _join(poses)}


def read_drive(bodies: Columns, poses: Columns, pass_id: int, scenario: Scenario) -> Pass:
    """One pass, as `make_pass` gave it."""
    bodies, poses = _rows_of(bodies, pass_id), _rows_of(poses, pass_id)
    count = len(bodies["track"])
    designs = zip(
        bodies["kind"], bodies["model"].tolist(), _stack(bodies, _SIZE), bodies["paint"].tolist(), strict=True
    )
    antenna_m = _stack(bodies, _ANTENNA).tolist()
    carried = [
        User(int(bodies["user_id"][track]), int(track), tuple(antenna_m[track]))
        for track in np.flatnonzero(bodies["user_id"] >= 0)
    ]
    users = in_order(carried, scenario)
    drive = Pass(
        bodies=tuple(catalogue_body(kind, model, tuple(size.tolist()), paint) for kind, model, size, paint in designs),
        time_s=poses["time"][::count],
        position_m=_stack(poses, _POSITION).reshape(-1, count, 3),
        yaw_rad=poses["yaw_rad"].reshape(-1, count),
        velocity_mps=_stack(poses, _VELOCITY).reshape(-1, count, 3),
        present=poses["present"].reshape(-1, count),
        transmitter=-1,
        antenna_m=np.empty((0, 3)),
        driven=tuple(np.flatnonzero(bodies["driven"]).tolist()),
        users=users,
    )
    return drive.to_user(users[0])


def _body_rows(drive: Pass, pass_id: int) -> Columns:
    bodies = [body for body in drive.bodies if isinstance(body, CatalogueBody)]
    assert len(bodies) == len(drive.bodies), "traffic draws its bodies from the catalogue"
    tracks = np.arange(len(bodies), dtype=np.int32)
    antenna_m = np.full((len(bodies), 3), np.nan)
    for user in drive.users:
        if user.body >= 0:
            antenna_m[user.body] = user.antenna_m
    return {
        "pass_id": np.full(len(bodies), pass_id),
        "track": tracks,
        "kind": np.array([body.kind for body in bodies], object),
        "model": np.array([body.model for body in bodies], np.int16),
        "paint": np.array([body.paint for body in bodies], np.int16),
        **_split(np.array([body.size_m for body in bodies], float), _SIZE),
        "driven": np.array([track in drive.driven for track in range(len(bodies))], bool),
        "user_id": drive.user_of_body(),
        **_split(antenna_m, _ANTENNA),
    }


def _pose_rows(drive: Pass, pass_id: int, first_moment: int) -> Columns:
    count = len(drive.bodies)
    return {
        "moment": np.repeat(first_moment + np.arange(len(drive)), count),
        "pass_id": np.full(len(drive) * count, pass_id),
        "time": np.repeat(drive.time_s, count),
        "track": np.tile(np.arange(count, dtype=np.int32), len(drive)),
        "present": drive.present.ravel(),
        **_split(drive.position_m, _POSITION),
        "yaw_rad": drive.yaw_rad.ravel(),
        **_split(drive.velocity_mps, _VELOCITY),
    }


def _rows_of(table: Columns, pass_id: int) -> Columns:
    start, stop = np.searchsorted(table["pass_id"], [pass_id, pass_id + 1])
    return {name: values[start:stop].copy() for name, values in table.items()}


def _split(vectors: np.ndarray, names: tuple[str, ...]) -> Columns:
    return dict(zip(names, vectors.reshape(-1, len(names)).T, strict=True))


def _stack(table: Columns, names: tuple[str, ...]) -> np.ndarray:
    return np.column_stack([table[name] for name in names])


def _join(tables: list[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
