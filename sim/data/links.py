"""A dataset's rows as links: each is one station (BS) and one user (UE) at one moment."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from beamtwin.sim.data.passes import pass_slices

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset

CHOOSE_ONE = "Choose one: --station N, or data.at_station(N) in Python."
MAX_LINK_ID = 2**12 - 1
"""The highest `station_id` or `user_id` that `link_code` has bits for."""


def link_code(station_id: np.ndarray | int, user_id: np.ndarray | int) -> np.ndarray:
    """The bits in which a link's `frame_id` differs from its `moment_id`: none for station 0 and user 0."""
    return (np.asarray(station_id, np.uint64) << np.uint64(52)) | (np.asarray(user_id, np.uint64) << np.uint64(40))


def has_many_links(data: "Dataset") -> bool:
    """Whether any frame is of another link than station 0's to user 0."""
    return bool(data.station_id.any() or data.user_id.any())


def count_station_beams(station_id: np.ndarray, has_radio: np.ndarray, num_beams: int) -> tuple[int, ...]:
    """`About.station_beams` of data with one codebook. has_radio: bool (frame,), whether it has powers or a label."""
    if not station_id.any() or not has_radio.any():
        return ()
    return tuple(num_beams if count else 0 for count in np.bincount(station_id, has_radio))


def of_fixed_users(data: "Dataset") -> np.ndarray:
    """bool (frame,): whether the UE stands still with no body, so that no camera can see it."""
    fixed = np.zeros(len(data), bool)
    for frames, member in data.members():
        if member.scenario is not None:
            fixed[frames] = np.isin(member.user_id, list(member.scenario.fixed_users))
    return fixed


def on_vehicles(data: "Dataset") -> np.ndarray:
    """bool (frame,): whether the UE is neither fixed nor a drone. Measured data does not say, and counts as driven."""
    driven = np.ones(len(data), bool)
    for frames, member in data.members():
        if member.scenario is not None:
            driven[frames] = member.user_id < member.scenario.traffic.users
    return driven


def link_passes(data: "Dataset") -> np.ndarray:
    """int (frame,): numbers each link's part of each pass. A history or a track stays within one such part."""
    if not (has_many_links(data) or data.member_id.any()):
        return data.pass_id
    keys = np.column_stack([data.member_id, data.pass_id, data.station_id, data.user_id])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def link_slices(data: "Dataset") -> list[slice]:
    """The rows of each link in each pass, for data in its stored order."""
    return pass_slices(data.pass_id, data.member_id, data.station_id, data.user_id)


def station_keys(data: "Dataset") -> np.ndarray:
    """int (frame,): as `station_id`, but never the same for the stations of two datasets."""
    return data.member_id * (MAX_LINK_ID + 1) + data.station_id


@dataclass(frozen=True, eq=False)
class LinkGrid:
    """Where each link of each moment lies in a dataset: `data.snr_db[grid.frames]` is (moment, station, user)."""

    moments: np.ndarray
    """(moment,): the values of `moment`, rising."""
    frames: np.ndarray
    """int (moment, station, user), by `station_id` and `user_id`; -1 where the data has no such row."""

    @classmethod
    def of(cls, data: "Dataset") -> "LinkGrid":
        moments, step = np.unique(data.moment, return_inverse=True)
        stations = max(len(data.source.about.station_beams), 1)
        frames = np.full((len(moments), stations, data.user_id.max(initial=0) + 1), -1)
        frames[step, data.station_id, data.user_id] = np.arange(len(data))
        return cls(moments, frames)


def like_stations(data: "Dataset") -> list[tuple[int, ...]]:
    """The stations with a radio, in groups that share their array, codebook and camera. One predictor suits a group."""
    groups: dict[object, list[int]] = {}
    if data.scenario is None:  # all that is known of a station is its number of beams
        beams = data.source.about.station_beams
        for number in data.station_numbers:
            groups.setdefault(beams[number] if beams else data.num_beams, []).append(number)
        return [tuple(numbers) for count, numbers in groups.items() if count]
    for station in map(data.scenario.station, data.station_numbers):
        if station.has_radio:
            groups.setdefault((station.array, station.codebook, station.camera), []).append(station.number)
    return [tuple(numbers) for numbers in groups.values()]
