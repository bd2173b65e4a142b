"""A user's links to all stations at once: which beams and stations could serve it, and how well."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.learning.handover.cover import cover_features
from beamtwin.learning.policies.recording import USUAL_FRAME_S, by_station
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_slices
from beamtwin.sim.downlink import interference_mw
from beamtwin.sim.link.receiver import estimated_snr, noise_dbm

LEAST_SNR = 0.01
"""A probe can't tell weaker signals apart."""


class Cells:
    """Simulated frames that `can_replay`, of one station or several, arranged by user and moment."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.passes = user_passes(data)
        self.unit_sinr, self.least_sinr = np.empty((2, len(data)))
        """(frame,): the SINR at a true power of 1 while this link serves, and the SINR under which it is out."""
        unit_mw, noise_mw = np.empty((2, len(data)))
        for rows, own in by_station(data):
            unit_mw[rows], noise_mw[rows] = own.link.unit_mw, 10 ** (noise_dbm(own.station) / 10)
            self.least_sinr[rows] = 10 ** (own.station.receiver.outage_snr_db / 10)
        for rows, member in data.members():
            self.unit_sinr[rows] = unit_mw[rows] / (noise_mw[rows] + interference_mw(member))
        self.duration_s = np.full(len(data), USUAL_FRAME_S)
        """(frame,): until the link's next frame."""
        for link in link_slices(data):
            if len(steps := np.diff(data.time[link])):
                self.duration_s[link] = [*steps, steps[-1]]

    def sinr(self, beam: np.ndarray) -> np.ndarray:
        """(frame,): linear, if each link serves on its beam."""
        return self.unit_sinr * self.data.true_power[np.arange(len(beam)), beam]

    def measured_snr_db(self, reading: np.ndarray) -> np.ndarray:
        """(frame,): what the user makes of each link's probed power."""
        snr = np.empty(len(reading))
        for rows, own in by_station(self.data):
            snr[rows] = estimated_snr(reading[rows], own.link.unit_snr, own.station.receiver)
        return 10 * np.log10(np.maximum(snr, LEAST_SNR))

    @cached_property
    def cover(self) -> np.ndarray:
        """(frame, feature): what each link's camera and GPS have shown so far; see `cover_features`."""
        return cover_features(self.data)


@dataclass(frozen=True, eq=False)
class Links:
    """The cells once a beam has been tracked on each link."""

    cells: Cells
    snr_db: np.ndarray
    """(frame,): as measured on that beam."""
    usable: np.ndarray
    """bool (frame,): whether that beam's true SINR is enough to serve."""

    @classmethod
    def of(cls, cells: Cells, beam: np.ndarray, reading: np.ndarray) -> "Links":
        return cls(cells, cells.measured_snr_db(reading), cells.sinr(beam) >= cells.least_sinr)


def user_passes(data: Dataset) -> list[np.ndarray]:
    """For each user in each pass: its rows, int (moment, station)."""
    by_user: dict[tuple[int, int, int], list[np.ndarray]] = {}
    for rows in link_slices(data):
        key = data.member_id[rows.start], data.pass_id[rows.start], data.user_id[rows.start]
        by_user.setdefault(key, []).append(np.arange(rows.start, rows.stop))
    for (_, pass_id, user), (first, *others) in by_user.items():
        if not all(np.array_equal(data.moment[first], data.moment[link]) for link in others):
            raise InputError(
                f"In pass {pass_id} of {data.quoted}, user {user}'s frames are out of order, or its stations lack "
                "each other's moments. Keep the stored order, and cut the data by `moment` or by `pass_id`."
            )
    return [np.column_stack(links) for links in by_user.values()]
