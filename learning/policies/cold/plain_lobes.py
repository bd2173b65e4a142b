"""Priors from the first probes, for a site whose powers are not those of its simulated priors.

That is so at a measured site, and where they lack the site's noise floor. They then give only the motion. The powers
are taken to be one sinc-shaped lobe over a floor, which is made to vary widely, since one frame says little of it.
"""

from enum import Enum, auto

import numpy as np

from beamtwin.learning.policies.belief.peaks import beam_places
from beamtwin.learning.policies.belief.readings import DEEPEST_SHARE, Readings
from beamtwin.learning.policies.cold.priors import FLOOR_QUANTILE, Priors
from beamtwin.sim.data.dataset import Dataset

RUN_FRAMES = 20
"""Each run of this many frames draws its lobe's height, width and exponent."""
HEIGHTS_DB = (-3, 12)
"""Over the first frame's. A pass starts far away, and so is weak at first."""
EXPONENTS = (1.0, 1.8)
"""Of the sinc. An ideal array's is 2, and real side lobes are higher."""
WIDTH_STD, FADING_STD, BEAM_STD = 0.2, 0.2, 0.05
"""Of the log of the width, and of the log of the height from frame to frame and from beam to beam."""
FLOOR_STD_DB, LEAST_NOISE_DB = 0.1, 0.02
LEAST_HEIGHT = 0.1
"""As a share of the floor."""


class Radio(Enum):
    """How far a site's powers may be from those of simulated priors."""

    IDEAL = auto()
    """Simulated without a floor or thermal noise. If a frame fits none of the priors' cells, it is just blocked."""
    WITH_FLOOR = auto()
    MEASURED = auto()

    @classmethod
    def of(cls, site: Dataset) -> "Radio":
        if site.origin == "measured":
            return cls.MEASURED
        if site.scenario is None:  # which may have one
            return cls.WITH_FLOOR
        receivers = [site.scenario.station(number).receiver for number in site.station_numbers]
        has_floor = any(one.noise_floor or one.relative_floor or one.pilot_symbols for one in receivers)
        return cls.WITH_FLOOR if has_floor else cls.IDEAL


def are_foreign(priors: Priors, places: np.ndarray, readings_db: np.ndarray) -> bool:
    """Whether a flat line fits one frame's probes better than any of their cells. They are as `Belief.probes`."""
    misfit_db = (priors.site.cells.mean[:, places] - readings_db).std(axis=1).min()
    return bool(misfit_db > readings_db.std())


def plain_lobes(priors: Priors, places: np.ndarray, readings_db: np.ndarray) -> Priors:
    """The priors' own drives, with made-up powers like these probes'."""
    peaks, rng = priors.peaks, np.random.default_rng(0)
    sweep_db = np.interp(np.arange(len(priors.site.order)), places, readings_db)
    above_floor = 10 ** ((sweep_db - np.quantile(sweep_db, FLOOR_QUANTILE)) / 10) - 1
    first_height = max(above_floor.max(), LEAST_HEIGHT)
    first_width = max((above_floor > first_height / 2).sum() ** (1 / len(peaks.shape)), peaks.width)
    noise_db = max(float(np.median(np.abs(np.diff(sweep_db)))), LEAST_NOISE_DB)

    rows = np.arange(len(peaks.elapsed_s))
    run = np.cumsum((peaks.elapsed_s < 0) | (rows % RUN_FRAMES == 0))[:, None]  # (frame, 1), as are the next three
    count = run.max() + 1
    height = first_height * 10 ** (rng.uniform(*HEIGHTS_DB, count)[run] / 10) * rng.lognormal(0, FADING_STD, run.shape)
    width = first_width * rng.lognormal(0, WIDTH_STD, count)[run]
    exponent = rng.uniform(*EXPONENTS, count)[run]

    apart = np.linalg.norm(beam_places(peaks.shape) - peaks.direction[:, None], axis=2)
    lobe = np.abs(np.sinc(apart / width)) ** exponent * rng.lognormal(0, BEAM_STD, apart.shape)
    error_db = rng.normal(0, noise_db, lobe.shape) + rng.normal(0, FLOOR_STD_DB, run.shape)
    power_db = (10 * np.log10(1 + height * lobe) + error_db).astype(np.float32)
    order, known_noise_db = priors.site.order, np.zeros_like(power_db)
    return Priors.of(Readings(order, peaks.shape, DEEPEST_SHARE, power_db, known_noise_db, lobe, peaks.elapsed_s, rows))
