"""Passes as the closed loop replays them: what each probe would read, and what the sensors say."""

from functools import cached_property

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.seeds import link_stream, stream
from beamtwin.common.threads import chunks
from beamtwin.learning.inputs import Input
from beamtwin.learning.readers import READERS
from beamtwin.sim.data.combined import RADIO_COLUMNS
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_slices
from beamtwin.sim.link.codebook import PatternCodebook
from beamtwin.sim.link.search import Found, HierarchicalSearch

USUAL_FRAME_S = 0.1
"""The time between frames where the data has no times. DeepSense aims at 10 frames a second."""
SEARCH_VALUES = 2**18
"""Channel values that a search holds at a time."""


def can_replay(data: Dataset) -> np.ndarray:
    """bool (frame,): whether the frame has every beam's power, and its user is in the scene."""
    has_left = data.outage & np.isnan(data.true_position[:, 0])
    beams = np.array(data.source.about.station_beams or [data.num_beams])
    own = np.minimum(beams[np.minimum(data.station_id, len(beams) - 1)], data.num_beams)
    return (own > 0) & (np.isfinite(data.power).sum(axis=1) >= own) & ~has_left


def check_sensor_field(field: str) -> None:
    if field in (*RADIO_COLUMNS, "objects", "powers") or field.startswith("probes"):
        raise InputError(
            f"A policy can't read {field}: it knows the radio by its probes alone. Use a sensor's field, such as box."
        )


def check_live(data: Dataset) -> None:
    for _, member in data.members():
        if (layer := member.view.layer) is not None and not layer.is_live:
            raise InputError(
                f"The layer {layer.name!r} chose the user's box from whole passes, and a policy may not see ahead. "
                "Give `track` the plain data and layer=NAME, or use with_layer(data, NAME, live=True)."
            )


def is_traced(data: Dataset) -> bool:
    """Whether the frames have a link budget and paths, so that an SNR and a rate are known."""
    return all(member.source.about.is_traced for _, member in data.members())


class Recording:
    """Frames that `can_replay`, of stations with one codebook. All policies meet the same noise.

    evidence: (frame, beam) probabilities by the sensors, NaN where they saw nothing.
    """

    def __init__(self, data: Dataset, evidence: np.ndarray | None = None, seed: int = 0) -> None:
        check_live(data)
        self.data, self.num_beams, self._seed = data, data.num_beams, seed
        self.passes = link_slices(data)
        """The rows of each link in each pass."""
        self.readings = _readings(data, seed)
        """(frame, beam): the linear power that a probe reads."""
        self.evidence = np.full((len(data), 1), np.nan) if evidence is None else evidence
        self.has_evidence = np.isfinite(self.evidence[:, 0])
        self.time_s = np.concatenate([pass_times_s(data.time[rows]) for rows in self.passes])
        """(frame,): since its pass began."""

    def __len__(self) -> int:
        return len(self.readings)

    def sensed(self, field: str, row: int) -> np.ndarray:
        check_sensor_field(field)
        if self.data.has_column(field):
            return self.data.column(field)[row].copy()
        if field in READERS:
            return Input(field).read(self.data.subset([row]))[0]
        return self.data.records(field, row)

    @cached_property
    def wide_beam_search(self) -> Found | None:
        """What a hierarchical search would find in each frame. None where the array can't form wide beams."""
        if not is_traced(self.data):
            return None
        found = Found(np.empty(len(self), int), np.empty(len(self), int))
        rng = stream(self._seed, "search")
        for rows, own in by_station(self.data):
            if isinstance(own.codebook, PatternCodebook):
                return None
            search = HierarchicalSearch(own.link, own.codebook)
            for part in chunks(len(own), max(SEARCH_VALUES // own.link.frame_values, 1)):
                channel = own.link.trial_channel(own.link.arrivals_of(own.subset(part)))
                found.beam[rows[part]], found.trials[rows[part]] = search(own.true_power[part], channel, rng)
        return found


def _readings(data: Dataset, seed: int) -> np.ndarray:
    """Measured powers as they are. A simulation's get the receiver's thermal noise, unless they have it already."""
    readings = np.array(data.power)
    for rows, own in by_station(data):
        if not is_traced(own) or own.station.receiver.pilot_symbols:
            continue
        for part in link_slices(own):
            rng = link_stream(seed, "probes", own.pass_id[part.start], own.station.number, own.user_id[part.start])
            true_power = own.true_power[part]
            readings[rows[part]] = own.link.trial_power(true_power, true_power.max(axis=1, keepdims=True), rng)
    return readings


def by_station(data: Dataset) -> list[tuple[np.ndarray, Dataset]]:
    """The rows of each station of each dataset, and those frames as a view."""
    return [
        (rows[member.station_id == number], member.at_station(number))
        for rows, member in data.members()
        for number in member.station_numbers
    ]


def pass_times_s(time_s: np.ndarray) -> np.ndarray:
    """The times of one link's frames, from 0."""
    if np.isfinite(time_s).all():
        return time_s - time_s[0]
    return USUAL_FRAME_S * np.arange(len(time_s))
