"""What is believed of one link's beam powers, from frame to frame and from probe to probe."""

import math
from dataclasses import dataclass

import numpy as np

from beamtwin.learning.policies.belief.kernels import probing, tracks
from beamtwin.learning.policies.belief.kernels.sensing import Sensing
from beamtwin.learning.policies.belief.motion import learn_motion
from beamtwin.learning.policies.belief.peaks import Peaks
from beamtwin.learning.policies.belief.profiles import learn_cells
from beamtwin.learning.policies.belief.readings import Readings
from beamtwin.learning.policies.belief.sensors import SensorModel, Sighting, learn_sensors
from beamtwin.learning.policies.recording import Recording

DRAWS = 128
"""Profiles drawn for each decision. Twice as many gain half a point of top-1, and take half as long again."""
MAX_PROBES = 65
"""The most probes of one frame that the belief takes in."""
FINE_DIRECTION = 0.15
"""The share of a lobe's width to which knowing the direction is of use."""
DOUBT_RATE = 0.1
"""How fast the sensors' deviation follows the errors that the probes reveal."""
LOG_DOUBT_LIMITS = 0.0, 3.0
NO_SENSING = Sensing(0.0, 1.0, np.zeros(1), 1.0)


@dataclass(frozen=True, eq=False)
class SiteModel:
    """All that is learnt from the training passes."""

    order: np.ndarray
    """int (beam,): the codebook's beams in the order that the other fields have."""
    least_power: float
    width: float
    """Of a main lobe, in beams."""
    cells: probing.Cells
    motion: tracks.Motion
    sensors: SensorModel | None

    def __deepcopy__(self, memo: object) -> "SiteModel":
        return self  # it is large, and nothing changes it

    @classmethod
    def learn(cls, recording: Recording) -> "SiteModel":
        readings = Readings.of(recording)
        peaks = Peaks.of(readings)
        sensors = None
        if recording.has_evidence.any():
            sensors = learn_sensors(peaks, recording.evidence[np.ix_(readings.rows, readings.order)])
        return cls.of(readings, peaks, sensors)

    @classmethod
    def of(cls, readings: Readings, peaks: Peaks, sensors: SensorModel | None = None) -> "SiteModel":
        cells, motion = learn_cells(readings, peaks), learn_motion(peaks)
        return cls(readings.order, readings.least_power, peaks.width, cells, motion, sensors)


class Belief:
    """Call `open_frame`, then `probed` any number of times. Each sets `serving` and `worth`."""

    def __init__(self, site: SiteModel, sensing: Sensing = NO_SENSING) -> None:
        self.site = site
        """It may be replaced between frames, by one with the same cells' directions and levels."""
        num_cells, num_beams = site.cells.mean.shape
        self.serving = 0
        """The beam of least expected loss."""
        self.num_probes = 0
        """In this frame."""
        self.log_doubt = 0.0
        """The logarithm of how much more the sensors err than in training. It carries over from pass to pass."""
        self._worth = np.zeros((2, num_beams), np.float32)
        self._place_of_beam = np.argsort(site.order)
        self._sensing = site.sensors.sensing if site.sensors else sensing
        self._posterior = _blank_posterior(num_cells, min(num_beams, MAX_PROBES))
        self._draws = _draws(num_beams)
        self._work = tracks.work_for(site.motion)
        state = site.motion.born[0]
        self._tracks = tracks.Tracks(
            state=np.zeros(state.shape),
            arrived=np.zeros((tracks.EVENTS, *state.shape)),
            prior=np.zeros((tracks.EVENTS, *site.motion.start.shape)),
            seen=np.zeros((2, state.shape[1])),
        )

    @property
    def weight(self) -> np.ndarray:
        """(direction, level): the probability of each cell."""
        return self._posterior.weight.reshape(self.site.motion.start.shape)

    @property
    def probes(self) -> tuple[np.ndarray, np.ndarray]:
        """This frame's probed beams, as places in the site's order, and their readings in dB."""
        return self._posterior.beams[: self.num_probes].copy(), self._posterior.readings_db[: self.num_probes].copy()

    def open_frame(self, elapsed_s: float | None, sighting: Sighting | None) -> None:
        """elapsed_s: None in a pass's first frame. sighting: by the sensors, if they saw."""
        site, weight, seen = self.site, self.weight, self._tracks.seen
        if elapsed_s is None:
            tracks.begin(site.motion, self._tracks)
        else:
            elapsed_s = max(float(elapsed_s), 0.0)
            slope = tracks.advance(site.motion, self._sensing, self._tracks, self._work, weight, elapsed_s)
            low, high = LOG_DOUBT_LIMITS
            self.log_doubt = min(max(self.log_doubt + DOUBT_RATE * slope, low), high)
        if sighting is None:
            seen[1] = 0
        else:
            seen[0], seen[1] = sighting.direction, sighting.deviation * math.exp(self.log_doubt)
        tracks.weigh(site.motion, self._sensing, self._tracks, weight)
        self.num_probes = 0
        self._appraise(0)

    def probed(self, beams: list[int], powers: list[float]) -> None:
        """Take in linear readings of beams that are new to this frame, up to MAX_PROBES in all."""
        first = self.num_probes
        for beam, power in zip(beams, powers, strict=True):
            self._posterior.beams[self.num_probes] = self._place_of_beam[beam]
            self._posterior.readings_db[self.num_probes] = 10 * math.log10(max(power, self.site.least_power))
            self.num_probes += 1
        self._appraise(first)

    def worth(self, direction_db: float) -> np.ndarray:
        """(beam,): what probing each beam is worth in dB, and negative for those probed.

        direction_db: what removing all doubt of the direction is worth to later frames.
        """
        return (self._worth[0] + direction_db * self._worth[1])[self._place_of_beam]

    def _appraise(self, first: int) -> None:
        site, fine = self.site, FINE_DIRECTION * self.site.width
        place = probing.appraise(site.cells, self._posterior, self._draws, first, self.num_probes, fine, self._worth)
        self.serving = int(site.order[place])


def _blank_posterior(num_cells: int, num_probes: int) -> probing.Posterior:
    return probing.Posterior(
        weight=np.zeros(num_cells),
        surprise=np.zeros(num_cells),
        factors=np.zeros((num_cells, probing.FACTORS), np.float32),
        gains=np.zeros((num_probes, num_cells, probing.FACTORS), np.float32),
        deviation=np.zeros((num_probes, num_cells), np.float32),
        beams=np.zeros(num_probes, np.int64),
        readings_db=np.zeros(num_probes, np.float32),
    )


def _draws(num_beams: int) -> probing.Draws:
    """They come in opposite pairs, so that their mean is exact."""
    rng = np.random.default_rng(0)

    def normal(columns: int) -> np.ndarray:
        half = rng.standard_normal((DRAWS // 2, columns), np.float32)
        half /= np.sqrt(np.square(half).mean(axis=0))
        return np.stack([half, -half], axis=1).reshape(DRAWS, columns)

    chi_squared = rng.chisquare(probing.FREEDOM + np.arange(MAX_PROBES + 1)[:, None], (MAX_PROBES + 1, DRAWS // 2))
    return probing.Draws(
        factors=normal(probing.FACTORS),
        own=normal(num_beams),
        scale=np.repeat(chi_squared**-0.5, 2, axis=1).astype(np.float32),
        power_db=np.zeros((DRAWS, num_beams), np.float32),
        cell=np.zeros(DRAWS, np.int64),
        sums=np.zeros((3, num_beams), np.float32),
        z=np.zeros(probing.FACTORS, np.float32),
    )
