"""`transfer --twin`: a scenario that is simulated as it is, in place of a fitted one."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.learning.protocol import MAX_SEEDS
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.settings.calibration import CalibrationSettings, as_frame_ids
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.generation import simulate
from beamtwin.sim.link import Link

SIMULATED_FRAMES, FILMED_FRAMES = 3000, 1500
"""Of the users on vehicles together, without images and with them."""


def record_of(scenario: Scenario | None) -> CalibrationSettings:
    """What was read to calibrate a scenario. For one that was written by hand, that is nothing."""
    if scenario is None or scenario.calibration is None:
        return CalibrationSettings()
    return scenario.calibration


def read_for_twin(data: Dataset, scenario: Scenario | None) -> np.ndarray:
    """bool (frame,): whether a frame's moment was read to calibrate the scenario."""
    return np.isin(data.moment_id, as_frame_ids(record_of(scenario).frame_ids))


@dataclass(frozen=True)
class GivenTwin:
    scenario: Scenario
    station: int
    """The scenario's station that stands for the data's: its only one, or else the one with the same number."""
    data_moment_ids: np.ndarray
    """Of the data. A scenario that the data was simulated from could drive these very passes again."""

    @classmethod
    def checked(cls, scenario: Scenario, data: Dataset, supervision: str) -> "GivenTwin":
        """Refuse a twin that does not suit the data's one station, or that has read what the study hides."""
        (number,), record, name = data.station_numbers, record_of(scenario), scenario.name
        if record.station != number and read_for_twin(data, scenario).any():
            raise InputError(
                f"The twin {name!r} was fitted to station {record.station} of {data.quoted}, and not to station "
                f"{number}. Use --station {record.station}, or calibrate with --station {number}."
            )
        station = scenario.station(number if scenario.num_stations > 1 else 0)
        if not station.has_radio:
            raise InputError(f"Station {number} of the twin {name!r} is a camera alone. Give it a radio.")
        beams = Link(station).codebook.num_beams
        # Thinning a fitted twin would not undo what it learnt from the hidden beams.
        can_be_thinned = beams == data.codebook_size and not record.shot_ids
        if beams != data.num_beams and not can_be_thinned:
            raise InputError(
                f"The twin {name!r} has {beams} beams, but {data.quoted} has {data.num_beams}. "
                "Calibrate it with the same --beams."
            )
        if record.shot_ids and record.supervision == "powers" and supervision == "labels":
            raise InputError(
                f"The twin {name!r} was fitted to powers, which --supervision labels hides. "
                "Calibrate it with --supervision labels."
            )
        return cls(scenario, station.number, np.unique(data.moment_id))

    def training_frames(self, seed: int, num_beams: int, images: bool = False) -> Dataset:
        """Under another seed if this one repeats the data's passes, whose labels would be read uncounted."""
        for attempt in (seed, seed + MAX_SEEDS):
            frames = _simulate(self.scenario, attempt, images).at_station(self.station)
            if not np.isin(frames.moment_id, self.data_moment_ids).any():
                return frames.with_beams(num_beams)
        raise InputError(
            f"The twin {self.scenario.name!r} drives the data's own passes under any seed, so it would be trained on "
            "the test frames. Give it other traffic."
        )

    def describe(self) -> list[str]:
        """What is read through it, in words."""
        earlier = [f"through the twin, {line}" for line in record_of(self.scenario).read]
        return [f"the twin {self.scenario.name!r}", *earlier]


@lru_cache(maxsize=2)
def _simulate(scenario: Scenario, seed: int, images: bool) -> Dataset:
    moments = max((FILMED_FRAMES if images else SIMULATED_FRAMES) // max(scenario.traffic.users, 1), 1)
    return simulate(scenario, frames=moments, seed=seed, images=images, workers=1)
