"""Simulated traffic laid on a link's own quiet powers, so that it has the site's still reflections and its noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.blockage.fixed_link import FixedLink
from beamtwin.common.seeds import stream
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.glints import is_glint
from beamtwin.sim.paths import Interaction

FADING_DB = 3.0
"""The standard deviation of an echo from frame to frame, and also from pass to pass."""
LEFT_OUT = {"reflections": Interaction.REFLECTION, "diffraction": Interaction.DIFFRACTION}


class Traffic(NamedTuple):
    """Simulated frames, with powers (frame, beam) as shares of the empty street's strongest beam."""

    power: np.ndarray
    line_of_sight: np.ndarray
    pass_id: np.ndarray

    @classmethod
    def of(cls, data: Dataset, glint_m2: float, user_beamwidth_deg: float, without: str = "") -> "Traffic":
        """The UE's antenna faces the BS, with the parabolic pattern of 3GPP TR 38.901 in azimuth.

        without: a key of `LEFT_OUT`, whose paths are dropped.
        """
        paths = data.paths()
        if without in LEFT_OUT:
            paths = paths.keep((paths.interactions != LEFT_OUT[without]).all(axis=1))
        east, north, _ = paths.user_direction.T
        loss_db = np.minimum(12 * (np.degrees(np.arctan2(east, -north)) / user_beamwidth_deg) ** 2, 30)
        gain = 10 ** (-loss_db / 10) * np.where(is_glint(paths), glint_m2 / data.station.radio.glint_m2, 1)
        power = data.link.true_power(data.link.arrivals(replace(paths, jones=paths.jones * gain[:, None, None] ** 0.5)))
        return cls(power / np.median(power[data.line_of_sight], axis=0).max(), data.line_of_sight, data.pass_id)

    def repeated(self, times: int) -> "Traffic":
        pass_id = self.pass_id + (self.pass_id.max() + 1) * np.arange(times)[:, None]
        return Traffic(np.tile(self.power, (times, 1)), np.tile(self.line_of_sight, times), pass_id.ravel())


class Laying:
    """Each pass lies on a stretch of the quiet frames.

    While the link is clear, the power that traffic adds is an echo. It has a Doppler shift and each beam is measured at
    its own time, so it beats with the quiet link at a random phase. While the link is blocked, the power over the floor
    falls as simulated.
    """

    def __init__(self, link: FixedLink, traffic: Traffic) -> None:
        rng, frames, passes = stream(0, "laying"), len(traffic.power), traffic.pass_id.max() + 1
        stretches = np.arange(frames) + rng.integers(len(link.quiet), size=passes)[traffic.pass_id]
        signal = np.maximum(link.quiet[stretches % len(link.quiet)] - link.floor, 0)
        clear, empty = traffic.line_of_sight[:, None], np.median(traffic.power[traffic.line_of_sight], axis=0)
        fading_db = FADING_DB * (rng.normal(size=frames) + rng.normal(size=passes)[traffic.pass_id])
        scale = (link.usual - link.floor)[link.direct] * 10 ** (fading_db[:, None] / 10)
        echo = clear * scale * np.maximum(traffic.power - empty, 0)
        left = np.where(clear, 1, np.minimum(traffic.power / np.maximum(empty, 1e-12), 1))
        self._mean = link.floor + left * signal + echo
        self._beat = 2 * np.sqrt(signal * echo) * np.cos(rng.uniform(0, 2 * np.pi, signal.shape))

    def power(self, beat: float) -> np.ndarray:
        """(frame, beam). beat: the share of it that is left after averaging over the band and a beam's dwell."""
        return self._mean + beat * self._beat
