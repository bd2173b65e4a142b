"""Our tracker: a Bayes filter over all beams' powers, which probes one beam after another while that is worth it."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from beamtwin.learning.policies.base import Frame, Policy
from beamtwin.learning.policies.belief.belief import MAX_PROBES, Belief, SiteModel
from beamtwin.learning.policies.belief.sensors import Sighting
from beamtwin.learning.policies.price import Price

if TYPE_CHECKING:
    from beamtwin.learning.policies.loop import Training

MARKUP = {0: 3.0, 1: 0.4}
"""On the price, by the probes so far. One reading says little until a second shows whether it was high or low."""
DIRECTION_PROBES = 2.0
"""The probes that knowing the direction saves in later frames."""

_SITES: "WeakKeyDictionary[Training, SiteModel]" = WeakKeyDictionary()
"""Both filters learn the same from the same passes."""


class Filter(Policy):
    """Joins the sensors with what its probes have shown, and spends probes where it is unsure."""

    name = "filter"
    uses_sensors = True

    def fit(self, training: "Training") -> None:
        if training not in _SITES:
            _SITES[training] = SiteModel.learn(training.recording)
            trial = Belief(_SITES[training])  # so that no step's time includes compiling or loading the kernels
            trial.open_frame(None, None)
            trial.open_frame(0.1, None)
        self.belief = Belief(_SITES[training])
        self._price: Price | None = None
        self.reset()

    def tune(self, training: "Training", probes: float) -> None:
        self.belief, self._price = Belief(self.belief.site), None

    def reset(self) -> None:
        self._is_first = True

    def step(self, frame: Frame) -> int:
        belief = self.belief
        if frame.budget >= frame.num_beams and frame.allowance >= frame.num_beams:
            return int(frame.probe(np.arange(frame.num_beams)).argmax())
        belief.open_frame(None if self._is_first else frame.elapsed_s, self._sighting(frame))
        self._probe(frame)
        self._is_first = False
        return belief.serving

    def _sighting(self, frame: Frame) -> Sighting | None:
        site, evidence = self.belief.site, frame.evidence if self.uses_sensors else None
        return None if evidence is None or site.sensors is None else site.sensors.read(evidence[site.order])

    def _loan(self, frame: Frame) -> float:
        """The probes that it means to owe for now."""
        return 0.0

    def _probe(self, frame: Frame) -> None:
        belief = self.belief
        if self._price is None or self._price.budget != frame.budget:
            self._price = Price(frame.budget, dearer=1.0 if self.uses_sensors and belief.site.sensors else 3.0)
        price_db = self._price.quote_db(frame, self._loan(frame))
        probes = 0
        while beams := self._worth_probing(price_db, frame.allowance):
            powers = frame.probe(beams)
            probes += len(beams)
            if probes >= MAX_PROBES:  # the belief has room for one more, and the strongest matters most
                belief.probed([beams[powers.argmax()]], [powers.max()])
                break
            belief.probed(beams, powers.tolist())
        self._price.settle(probes)

    def _worth_probing(self, price_db: float, allowance: int) -> list[int]:
        """The next beams to probe: one at a time at first, and several once each changes the belief little."""
        so_far = self.belief.num_probes
        room = MAX_PROBES - 1 - so_far
        most = min(allowance, max(so_far // 2, 1), room) if room else allowance
        worth_db = self.belief.worth(DIRECTION_PROBES * price_db)
        best = [int(worth_db.argmax())] if most == 1 else np.argsort(-worth_db)[:most].tolist()
        return [beam for beam in best if worth_db[beam] >= price_db * MARKUP.get(so_far, 1.0)]


class BlindFilter(Filter):
    """The same filter with no sensors."""

    name = "filter-blind"
    uses_sensors = False
