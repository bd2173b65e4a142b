"""beamnet: small networks say where among the beams the UE lies, and a shared head says which beam wins there.

Splitting the job this way lets every frame teach every lane about the codebook, and lets a power vector teach the UE's
direction to a fraction of a beam. A direction is a fractional beam index: 0 at the first beam, 1 at the next.

One box or position under a row of beams needs only `beamnet_layers.py`. Anything else is fused, in `fusion/`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from beamtwin.learning.features import Array
from beamtwin.learning.inputs import Input
from beamtwin.learning.predictors.arrays import last_axis_softmax
from beamtwin.learning.predictors.base import ArrayModel, Setup, Weights
from beamtwin.learning.predictors.beamnet_layers import beam_logits, input_features
from beamtwin.learning.predictors.beamnet_training import train_beamnet
from beamtwin.learning.predictors.fusion.layers import fuse, gather_evidence
from beamtwin.learning.readers import POINTS
from beamtwin.learning.targets import Examples
from beamtwin.sim.data.dataset import Dataset


@dataclass(frozen=True)
class BeamNet(ArrayModel):
    """An ensemble of two-layer networks under one head."""

    name: str
    input: Input
    baseline: bool = False
    reads_powers = True
    learns_from_val = True
    chunk = 512

    @property
    def copes(self) -> bool:  # type: ignore[override]
        return len(self.input.parts) > 1

    def prepare(self, data: Dataset, live: bool = False) -> Dataset:
        return self._source.prepare(data, live)

    def present(self, data: Dataset) -> np.ndarray:
        return np.any([part.present(data) for part in self._source.parts], axis=0)

    def recorded(self, data: Dataset) -> np.ndarray:
        return np.any([part.present(data) | part.recorded(data) for part in self._source.parts], axis=0)

    def read(self, data: Dataset) -> np.ndarray:
        if not self.copes:
            return self._source.read(data)
        found = [
            np.where(part.present(data)[:, None], part.read(data).reshape(len(data), -1), np.nan)
            for part in self._source.parts
        ]
        return np.concatenate(found, axis=1)

    def logits(self, xp: Any, weights: Mapping[str, Array], inputs: Array) -> Array:
        if "places" in weights:
            by_member = fuse(xp, weights, gather_evidence(xp, self._source, weights, inputs)).logits
        else:
            by_member = beam_logits(xp, weights, input_features(xp, self.input, weights, inputs))
        return xp.log(last_axis_softmax(xp, weights["inverse_temperature"] * by_member).mean(0) + 1e-30)

    def fit(self, train: Dataset, val: Dataset, setup: Setup) -> Weights:
        examples = Examples.read(self, train, val, setup)
        if self.input.kind in POINTS and self.input.window == 1 and train.beam_layout.is_one_row:
            return train_beamnet(self.input, examples, setup)
        from beamtwin.learning.predictors.fusion.training import train_fused  # which loads torch

        return train_fused(self._source, examples, train, setup)

    @property
    def _source(self) -> Input:
        """Its input, with thumbnails for images."""
        kinds = dict.fromkeys("thumbnail" if part.kind == "image" else part.kind for part in self.input.parts)
        return replace(self.input, kind=",".join(kinds))
