"""The filter that arrives with other sites' knowledge alone, and learns the powers, the motion and the sensors."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from beamtwin.learning.policies.base import Frame
from beamtwin.learning.policies.belief.belief import Belief
from beamtwin.learning.policies.belief.kernels.sensing import Sensing
from beamtwin.learning.policies.belief.readings import DEEPEST_SHARE
from beamtwin.learning.policies.belief.sensors import Sighting
from beamtwin.learning.policies.cold.plain_lobes import Radio, are_foreign, plain_lobes
from beamtwin.learning.policies.cold.powers import Powers
from beamtwin.learning.policies.cold.priors import Priors
from beamtwin.learning.policies.cold.sensor_map import SensorMap
from beamtwin.learning.policies.filter import Filter
from beamtwin.learning.policies.loop import Training

FIRST_PROBES = 16
"""Evenly spaced, in the first frame on site. They give the receiver's gain."""
SCAN_ALLOWANCE = 24
"""Where the priors are foreign, it repeats those probes now and then, if it may still make this many."""
CHECK_SHARE, SIDE_LOBE_WIDTHS = 0.12, (1.43, 2.46)
"""It also spends this share of its budget on probes this far from the peak, where a sinc has its first side lobes."""
LOAN_SWEEPS, LOAN_FRAMES = 0.6, 300
"""It borrows this share of a sweep at first, when a wrong belief would teach it most, and repays over these frames."""
LASTING, MEMORY_S, STRAY = 0.8, 1.5, 0.1
"""Of the sensors' error; see `Sensing`."""
MOTION_FRAMES = 40, 4000
"""The fewest and the most of the site's frames from which its motion is learnt."""

_PRIORS: "WeakKeyDictionary[Training, Priors]" = WeakKeyDictionary()


class Schedule:
    """Due whenever the frames on site have grown by a share: often at first, and then at a steady pace."""

    def __init__(self, first: int, growth: float, longest: int) -> None:
        self._next, self._growth, self._longest = float(first), growth, longest

    def is_due(self, frames: int) -> bool:
        if frames < self._next:
            return False
        self._next = frames + min(2 + self._growth * frames, self._longest)
        return True


class ColdFilter(Filter):
    """Its training passes are those of other sites.

    fields: the sensors that it reads, of `sensor_map.FIELDS`. radio: that of the site where it runs.
    """

    def __init__(self, name: str, fields: Sequence[str], radio: Radio) -> None:
        self.name, self.fields, self.uses_sensors = name, tuple(fields), bool(fields)
        self._radio = radio

    def fit(self, training: Training) -> None:
        if training not in _PRIORS:
            _PRIORS[training] = Priors.learn(training.recording)
        self._given = _PRIORS[training]
        # Measured priors are never doubted, since the first frame may just be weak, and so nearly flat.
        are_simulated = all(prior.origin == "simulated" for _, prior in training.data.members())
        self._may_be_foreign = are_simulated and self._radio is not Radio.IDEAL
        self._arrive(self._given)

    def tune(self, training: Training, probes: float) -> None:
        self._arrive(self._given)

    def reset(self) -> None:
        super().reset()
        for sensor in self.sensors:
            sensor.begin_pass()

    def _arrive(self, priors: Priors) -> None:
        self.priors, site, peaks = priors, priors.site, priors.peaks
        sensing = Sensing(LASTING, MEMORY_S, np.full(len(peaks.levels_db), STRAY), 1 / len(site.order))
        self.belief, self._price = Belief(site, sensing), None
        self.sensors = [SensorMap(field, peaks) for field in self.fields]
        self.powers: Powers | None = None
        self._peaks: deque[tuple[np.ndarray, float, float]] = deque(maxlen=MOTION_FRAMES[1])
        self._num_frames = 0
        self._sensors_due, self._site_due = Schedule(4, 0.125, 100), Schedule(10, 0.3, 1000)
        self._scan_due = Schedule(6, 0.4, 150)
        self._check_credit, self._num_checks = 0.0, 0

    def _sighting(self, frame: Frame) -> Sighting | None:
        """The sensors' mean by their precisions. It is no surer than the best, since they learn from one belief."""
        read = [sensor.read(frame.sensed(sensor.field)) for sensor in self.sensors]
        seen = np.array([sighting for sighting in read if sighting is not None])
        if not len(seen):
            return None
        direction, precision = seen[:, 0], seen[:, 1] ** -2
        return Sighting((precision * direction).sum(axis=0) / precision.sum(axis=0), seen[:, 1].min(axis=0))

    def _loan(self, frame: Frame) -> float:
        return LOAN_SWEEPS * frame.num_beams * math.exp(-self._num_frames / LOAN_FRAMES)

    def _probe(self, frame: Frame) -> None:
        if self.powers is None:
            self._find_gain(frame)
        else:
            if self.priors is not self._given:
                self._scan_if_due(frame)
            super()._probe(frame)
            if self.priors is not self._given:
                self._check_lobe(frame)
        if self.powers is not None:
            self._learn(self.powers, -1 if self._is_first else frame.elapsed_s)
            self._refit(self.powers)

    def _find_gain(self, frame: Frame) -> None:
        """It is tried again in the next frame if nothing is heard."""
        places = _spaced(frame)
        beams = self.priors.site.order[places]
        power = frame.probe(beams).astype(float)
        if power.max(initial=0) <= 0:
            return
        readings_db = 10 * np.log10(np.maximum(power, DEEPEST_SHARE * power.max()))
        # A twin can fit a real radio's first frame well, and still be too sure of its beams in every other direction.
        if self._may_be_foreign and (self._radio is Radio.MEASURED or are_foreign(self.priors, places, readings_db)):
            self._arrive(plain_lobes(self.priors, places, readings_db))
            self.belief.open_frame(None, self._sighting(frame))
        self.powers = Powers(self.priors, places, readings_db)
        least_power = self.priors.site.least_power * 10 ** (self.powers.gain_db / 10)
        self.belief.site = replace(self.belief.site, cells=self.powers.fit(), least_power=least_power)
        self.belief.probed(beams.tolist(), power.tolist())

    def _scan_if_due(self, frame: Frame) -> None:
        """Find the peak afresh. With plain lobes it may follow a side lobe, and teach that to the sensors' maps."""
        if frame.allowance >= SCAN_ALLOWANCE and self._scan_due.is_due(self._num_frames):
            beams = self.priors.site.order[_spaced(frame)]
            self.belief.open_frame(None, None)
            self.belief.probed(beams.tolist(), frame.probe(beams).tolist())

    def _check_lobe(self, frame: Frame) -> None:
        """Now and then probe where the main lobe would be if this were a side lobe, and start afresh if it is."""
        self._check_credit += CHECK_SHARE * frame.budget
        site, (places, readings_db) = self.priors.site, self.belief.probes
        if self._check_credit < 2 or frame.allowance < 2 or not 0 < len(places) < FIRST_PROBES:
            return
        columns, peak = self.priors.peaks.shape[-1], places[readings_db.argmax()]
        widths = SIDE_LOBE_WIDTHS[self._num_checks % len(SIDE_LOBE_WIDTHS)]
        self._num_checks += 1
        column, step = peak % columns, round(widths * site.width)
        aside = np.setdiff1d(peak - column + np.clip([column - step, column + step], 0, columns - 1), places)
        if not len(aside):
            return
        self._check_credit = 0.0
        power = frame.probe(site.order[aside]).astype(float)
        earlier = 10 ** (readings_db / 10)
        if power.max() > earlier.max():
            self.belief.open_frame(None, None)
            self.belief.probed(site.order[places].tolist(), earlier.tolist())
        self.belief.probed(site.order[aside].tolist(), power.tolist())

    def _learn(self, powers: Powers, elapsed_s: float) -> None:
        """Take this frame's belief as its label. Without probes to back it, it only repeats what the sensors said."""
        peaks, weight = self.priors.peaks, self.belief.weight
        chance, lobe = weight.sum(axis=1), (peaks.width / 2) ** 2
        variance = chance @ np.square(peaks.directions - chance @ peaks.directions).mean(axis=1)
        chance *= np.square(peaks.directions - peaks.directions[chance.argmax()]).sum(axis=1) < lobe
        direction = chance @ peaks.directions / chance.sum()

        self._peaks.append((direction, weight.sum(axis=0) @ peaks.levels_db, elapsed_s))
        if self.belief.num_probes < 2:
            return
        for sensor in self.sensors:
            sensor.learn(direction, variance)
        if variance < lobe:
            powers.add(int(weight.argmax()), *self.belief.probes)

    def _refit(self, powers: Powers) -> None:
        self._num_frames += 1
        if self._sensors_due.is_due(self._num_frames):
            for sensor in self.sensors:
                sensor.refit()
        if self._site_due.is_due(self._num_frames):
            motion = self.priors.site.motion
            if self._num_frames > MOTION_FRAMES[0]:
                motion = self.priors.motion_with(*map(np.array, zip(*self._peaks, strict=True)))
            self.belief.site = replace(self.belief.site, cells=powers.fit(), motion=motion)


def _spaced(frame: Frame) -> np.ndarray:
    """Evenly spaced places in the order of the beams."""
    count = min(FIRST_PROBES, frame.num_beams, frame.allowance)
    return np.linspace(-1, frame.num_beams, count + 2)[1:-1].round().astype(int)
