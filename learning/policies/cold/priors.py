"""What the filter knows on arrival: the cells and the motion of other sites, on one scale of power."""

from dataclasses import dataclass, replace

import numpy as np

from beamtwin.learning.policies.belief.belief import SiteModel
from beamtwin.learning.policies.belief.kernels.tracks import Motion
from beamtwin.learning.policies.belief.motion import learn_motion
from beamtwin.learning.policies.belief.peaks import Peaks
from beamtwin.learning.policies.belief.readings import Readings
from beamtwin.learning.policies.recording import Recording
from beamtwin.sim.data.links import station_keys

FLOOR_QUANTILE = 0.25
"""A frame's floor is this quantile of its beams' powers, and a site's is the median of its frames'."""
KEPT_RUNS, RUN_FRAMES = 5, 30
"""The priors' frames that stay beside a site's own when its motion is learnt."""


@dataclass(frozen=True, eq=False)
class Priors:
    """Powers are in dB over each site's floor, since the receiver's gain differs from site to site."""

    site: SiteModel
    peaks: Peaks

    def __deepcopy__(self, memo: object) -> "Priors":
        return self  # it is large, and nothing changes it

    @classmethod
    def learn(cls, recording: Recording) -> "Priors":
        readings = Readings.of(recording)
        floor_db = np.quantile(readings.power_db, FLOOR_QUANTILE, axis=1).astype(np.float32)
        stations = station_keys(recording.data)[readings.rows]
        for station in np.unique(stations):
            there = stations == station
            floor_db[there] = np.median(floor_db[there])
        least_power = readings.least_power / 10 ** (float(np.median(floor_db)) / 10)
        return cls.of(replace(readings, power_db=readings.power_db - floor_db[:, None], least_power=least_power))

    @classmethod
    def of(cls, readings: Readings) -> "Priors":
        """readings: in dB over the floor."""
        peaks = Peaks.of(readings)
        return cls(SiteModel.of(readings, peaks), peaks)

    def motion_with(self, direction: np.ndarray, level_db: np.ndarray, elapsed_s: np.ndarray) -> Motion:
        """The motion of a site's own peaks, given as `Peaks` has them, and of a few runs of the priors'."""
        peaks = self.peaks
        length = min(RUN_FRAMES, len(peaks.elapsed_s))
        starts = np.linspace(0, len(peaks.elapsed_s) - length, KEPT_RUNS).astype(int)
        kept = (starts[:, None] + np.arange(length)).ravel()
        joined_s = np.concatenate([peaks.elapsed_s[kept], elapsed_s])
        joined_s[: len(kept) + 1 : length] = -1
        direction = np.concatenate([peaks.direction[kept], direction])
        level_db = np.concatenate([peaks.level_db[kept], level_db])
        return learn_motion(replace(peaks, direction=direction, level_db=level_db, elapsed_s=joined_s))
