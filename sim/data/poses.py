"""The bodies of simulated frames and their poses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from beamtwin.scenes.world import CLASSES, Pass
from beamtwin.sim.data.passes import pass_slices
from beamtwin.sim.end_to_end import EndToEnd

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Poses(EndToEnd):
    """Every body that is present in some frames, end to end: frame n owns rows offsets[n]:offsets[n + 1]."""

    track: np.ndarray
    """(body,): its number in its pass, as in `objects`, the instance masks and `Paths.bodies`."""
    kind: np.ndarray
    """(body,): into `scenes.world.CLASSES`."""
    user_id: np.ndarray
    """(body,): the UE that it carries; -1 for none."""
    size_m: np.ndarray
    """(body, 3): length, width, height."""
    position_m: np.ndarray
    """(body, 3): the middle of its footprint, in world axes."""
    yaw_rad: np.ndarray
    """(body,): anticlockwise from east."""
    velocity_mps: np.ndarray
    """(body, 3), in world axes."""

    @classmethod
    def of(cls, drive: Pass) -> "Poses":
        """Of each frame of a pass."""
        frame, track = np.nonzero(drive.present)
        return cls(
            offsets=np.searchsorted(frame, np.arange(len(drive) + 1)),
            track=track,
            kind=np.array([CLASSES.index(body.kind) for body in drive.bodies], np.int8)[track],
            user_id=drive.user_of_body()[track],
            size_m=np.reshape([body.size_m for body in drive.bodies], (-1, 3))[track],
            position_m=drive.position_m[frame, track],
            yaw_rad=drive.yaw_rad[frame, track],
            velocity_mps=drive.velocity_mps[frame, track],
        )


def poses_of(data: "Dataset", frames: np.ndarray) -> Poses:
    """As `Dataset.poses`."""
    return Poses.concatenate([Poses.of(drive) for _, drive in _drives(data, frames)])


def user_axes_of(data: "Dataset", frames: np.ndarray) -> np.ndarray:
    """As `Dataset.user_axes`."""
    axes = np.empty((len(frames), 3, 3))
    for run, drive in _drives(data, frames):
        for user in drive.users:
            if (own := data.user_id[frames[run]] == user.number).any():
                axes[run][own] = drive.user_axes(user)[own]
    return axes


def _drives(data: "Dataset", frames: np.ndarray) -> Iterator[tuple[slice, Pass]]:
    """Each run of these frames that shares a pass, and that pass cut to their moments."""
    for run in pass_slices(data.pass_id[frames], data.member_id[frames]):
        drive = data.source.drive(data.rows[frames[run.start]] if len(frames) else 0)
        yield run, drive.select(drive.steps_at(data.time[frames[run]]))
