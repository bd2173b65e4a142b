"""Knowing a simulated drive when it is recorded again in another way, and a measurement under another name.

Another frame rate, window or place of the antenna gives new `frame_id`s to what is nearly the same pass. A model that
was trained on one recording of a drive must not be scored on another.
"""

import hashlib
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.common.groups import first_alike

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset

_RECORDING_KEYS: dict[str, Any] = {
    **dict.fromkeys(("frame_rate_hz", "dropped_share", "sector_deg", "in_camera", "max_range_m", "max_pass_s"), True),
    **dict.fromkeys(("users", "window", "parked", "pedestrians", "file"), True),
    "transmitter": {"antenna_m", "size_m"},
}
"""The keys of [traffic] that leave the vehicles' drives as they are, or nearly."""


def drive_ids(data: "Dataset") -> np.ndarray:
    """uint64 (frame,): the same for all frames of a simulated pass, however it is recorded; 0 for other data."""
    ids = np.zeros(len(data), np.uint64)
    for frames, member in data.members():
        scenario, seed = member.scenario, member.source.about.seed
        if scenario is None or seed is None:
            continue
        files = member.source.made_from
        traffic = scenario.traffic.model_dump(mode="json", exclude=_RECORDING_KEYS, exclude_defaults=True)
        staging = [
            scenario.site.model_dump(mode="json", exclude={"file"}, exclude_defaults=True),
            files.get("site.file"),
            scenario.base_station.position_m[:2],
            scenario.base_station.yaw_deg,
            {key: value for key, value in traffic.items() if value != {}},
            files.get("traffic.file", seed),  # a file gives the same drives with any seed
        ]
        digest = hashlib.sha256(json.dumps(staging, sort_keys=True).encode()).digest()
        ids[frames] = np.frombuffer(digest[:8], np.uint64) + member.pass_id.astype(np.uint64)
    return ids


def among_seen(data: "Dataset", seen: np.ndarray) -> np.ndarray:
    """bool (frame,): whether a frame's moment is in `seen`, or its drive is, in another recording.

    seen: `moment_id`s and `drive_ids`. In the same recording, a split by frame may leave a drive's other frames unseen.
    """
    drives = drive_ids(data)
    known_drive = (drives != 0) & np.isin(drives, seen)
    for frames, member in data.members():
        if known_drive[frames].any():
            whole = type(member)(member.source)
            known_drive[frames] &= ~np.isin(member.pass_id, whole.pass_id[np.isin(whole.moment_id, seen)])
    return known_drive | np.isin(data.moment_id, seen)


def measurement_ids(data: "Dataset") -> np.ndarray:
    """uint64 (frame,): as `frame_id`, but equal also where a copy of a measurement has another name.

    Measured powers never repeat by chance, unless they are so flat or coarse that they do within one dataset.
    The ids are for comparing within this process, and not for storing.
    """
    ids = data.frame_id.copy()
    for frames, member in data.members():
        if member.origin == "measured" and len(member):
            power = member.unchanged().power.astype(np.float32)
            of_power = np.array([hash(row.tobytes()) for row in power], np.int64).view(np.uint64)
            first = first_alike(of_power)
            is_telling = (np.ptp(power, axis=1) > 0) & (np.bincount(first)[first] == 1)
            ids[frames[is_telling]] = of_power[is_telling]
    return ids


def shared_ids(data: "Dataset") -> np.ndarray:
    """uint64, each once: two datasets have one in common if they share a moment, even under another name."""
    return np.union1d(data.moment_id, measurement_ids(data))


def shares_frames(first: "Dataset", second: "Dataset") -> bool:
    return bool(np.isin(shared_ids(first), shared_ids(second), assume_unique=True).any())
