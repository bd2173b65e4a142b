"""A fixed link as its powers show it, with no label: what it reads while quiet, and when it dips."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_cdt, median_filter

from beamtwin.common.errors import InputError
from beamtwin.learning.policies.recording import USUAL_FRAME_S
from beamtwin.learning.predictors.blockage.ripple import whitening
from beamtwin.scenes.streets import lines
from beamtwin.sim.data.dataset import Dataset

DIP_DB = 3.0
"""A dip lasts while the direct beam is this far under its running median. It must reach twice as deep."""
MEDIAN_S = 15.0
LEAST_MEDIAN_FRAMES = 151
LEAST_DIPS = 5
QUIET_LENGTHS = 2
"""A frame is quiet if the nearest dip is further away than this many median dips are long."""
LEAST_QUIET_SHARE = 0.25
"""In dense traffic, the frames furthest from a dip count as quiet, up to this share of all."""


@dataclass(frozen=True, eq=False)
class FixedLink:
    frames: np.ndarray
    """Those of the dataset that have powers."""
    power: np.ndarray
    """(frame, beam), linear."""
    direct: int
    """The beam that points at the UE."""
    dips: np.ndarray
    """(dip, 2), as `find_dips` gives them."""
    quiet: np.ndarray
    """(frame, beam): the powers far from any dip. They hold the site's still reflections and the receiver's noise."""
    frame_rate_hz: float

    @classmethod
    def of(cls, site: Dataset) -> "FixedLink":
        if len(site.station_numbers) > 1 or len(np.unique(site.user_id)) > 1 or site.beam_grid[0] > 1:
            raise _unlike(site, "has several links, or a planar array")
        frames = np.flatnonzero((site.power > 0).all(axis=1))
        if not len(frames):
            raise _unlike(site, "has no powers in its training part")
        power = site.power[frames].astype(float)
        direct = int(np.median(power, axis=0).argmax())
        if np.median(power[:, direct] / power.max(axis=1)) < 0.7:
            raise _unlike(site, "has no steady strongest beam")
        steps_s = np.diff(site.time)[(np.diff(site.pass_id) == 0) & (np.diff(site.time) > 0)]
        frame_rate_hz = 1 / (float(np.median(steps_s)) if len(steps_s) else USUAL_FRAME_S)
        dips = find_dips(direct_loss_db(power[:, direct], frame_rate_hz))
        if len(dips) < LEAST_DIPS:
            found = f"has {len(dips)} dips of {2 * DIP_DB:g} dB in its training powers"
            raise _unlike(site, f"{found}, where a fit needs {LEAST_DIPS}")
        distance = distance_transform_cdt(~in_dips(dips, len(power)))
        margin = min(QUIET_LENGTHS * np.median(np.diff(dips)), np.quantile(distance, 1 - LEAST_QUIET_SHARE))
        return cls(frames, power, direct, dips, power[distance >= max(margin, 1)], frame_rate_hz)

    @cached_property
    def usual(self) -> np.ndarray:
        """(beam,): the quiet link's powers."""
        return np.median(self.quiet, axis=0)

    @cached_property
    def floor(self) -> np.ndarray:
        """(beam,): what the receiver reads in the deepest blockages."""
        return np.minimum(np.percentile(self.power, 0.5, axis=0), self.usual)

    @cached_property
    def response(self) -> np.ndarray:
        """(beam,): each beam's gain towards the UE, with 1 for the direct one."""
        signal = self.usual - self.floor
        return signal / signal[self.direct]

    @cached_property
    def noise(self) -> tuple[np.ndarray, np.ndarray]:
        """The `whitening` of the quiet powers in dB."""
        return whitening(10 * np.log10(self.quiet))


def find_dips(loss_db: np.ndarray) -> np.ndarray:
    """(dip, 2): the first frame of each, and the frame after its last."""
    runs = lines.runs(loss_db > DIP_DB)
    return runs[np.array([loss_db[start:stop].max() > 2 * DIP_DB for start, stop in runs], bool)]


def direct_loss_db(direct_power: np.ndarray, frame_rate_hz: float) -> np.ndarray:
    """(frame,): how far the power is under its running median."""
    frames = min(max(round(MEDIAN_S * frame_rate_hz), LEAST_MEDIAN_FRAMES), len(direct_power))
    return 10 * np.log10(median_filter(direct_power, frames, mode="mirror") / direct_power)


def in_dips(dips: np.ndarray, num_frames: int) -> np.ndarray:
    """bool (frame,)."""
    return np.searchsorted(dips.ravel(), np.arange(num_frames), side="right") % 2 == 1


def _unlike(site: Dataset, cause: str) -> InputError:
    return InputError(
        f"{site.quoted} {cause}, so `crossing` can't be fitted to it. That takes one fixed link that traffic blocks. "
        "Give a scenario of the site with --twin."
    )
