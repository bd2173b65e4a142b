"""Predictors at one point of a sweep, cross-validated by pass so that every frame is tested once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from beamtwin.analysis.columns import end_to_end
from beamtwin.analysis.intervals import interval
from beamtwin.analysis.scoring import prediction_columns, score_row, scored_frames, unrecorded_frames
from beamtwin.analysis.sweeps.link_scores import (
    LinkPoint,
    Scores,
    by_pass,
    link_frame_scores,
    pooled,
    served_rate,
    with_line_of_sight,
)
from beamtwin.analysis.sweeps.relink import RUN_FRAMES, hidden_labels, with_beams_of, with_link, with_view_of
from beamtwin.common.seeds import stream
from beamtwin.learning.predictors.base import Model
from beamtwin.learning.protocol import Protocol
from beamtwin.learning.scores import KEPT, rank
from beamtwin.learning.training import fit
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.passes import whole_passes
from beamtwin.sim.data.source import About, MemorySource
from beamtwin.sim.link.search import strongest_of

WITHIN_DB = 1.0
SHARE_OF_FRAMES = 0.95
SHOWN = ("top", "dba", "power", "morais", "test_frames")
"""How the names start of those scores of `compare` that a sweep keeps."""
SCORED_COLUMNS = ("pass_id", "power", "true_power", "beam", "outage", "snr_db", "line_of_sight")


@dataclass(frozen=True)
class Training:
    """How models are trained and used at every point."""

    models: Sequence[Model]
    protocol: Protocol
    seed: int
    device: str
    tries: int
    keep_predictions: bool


@dataclass(frozen=True)
class StationFrames:
    """What one station has at one point."""

    point: LinkPoint
    traced: Dataset
    """Its frames with the point's paths."""
    seen: Dataset
    """The same frames with the models' inputs."""
    view: Dataset
    """The dataset as it was given, for the beams that it hides."""
    is_own: bool
    """Whether `view` has these very frames, whose labels it may hide too."""

    def relinked(self) -> Dataset:
        data = with_link(self.traced, self.seen, self.point.scenario)
        return with_view_of(self.view, data) if self.is_own else with_beams_of(self.view, data)

    def hidden(self) -> np.ndarray:
        """bool (frame,): the frames whose labels or powers the view hides. No point scores them."""
        if not self.is_own:
            return np.zeros(len(self.traced), bool)
        return hidden_labels(self.view) | np.isnan(self.view.power[:, 0])

    def labelled(self, relinked: Dataset) -> Dataset:
        """`relinked` for scoring: each frame with any true power has a label, so that points share their frames.

        Were outages left out, a weaker link would shed its hardest frames and seem to lose less. An outage's label is
        the beam that reads highest. Models never learn from it.
        """
        has_path = relinked.true_power.max(axis=1) > 0
        return relinked.replace(beam=np.where(has_path & ~self.hidden(), relinked.power.argmax(axis=1), -1))

    def search_rates(self) -> Scores:
        runs = whole_passes(self.traced.pass_id, RUN_FRAMES)
        searched = end_to_end([link_frame_scores([self.point], self.traced.subset(run))[0] for run in runs])
        return {name: values for name, values in searched.items() if name.endswith("_rate")}


class _Tested(NamedTuple):
    """One model's answers for the frames of one station."""

    ranked: np.ndarray
    needed: np.ndarray
    """How far down each ranking the first good beam lies."""
    parameters: int | None
    present: np.ndarray
    is_scored: np.ndarray
    is_unrecorded: np.ndarray


@dataclass(frozen=True)
class CrossValidation:
    """Scores every model on the stations of one row. Each station trains its own, since each has its own view."""

    training: Training
    stations: Sequence[StationFrames]

    def __call__(self) -> dict[str, Any]:
        """`row`: columns of the row. `rates`: the net rates by pass, the searches' on the same frames.

        `predictions`: for each model, the columns of its table of tested frames.
        """
        datasets = [station.relinked() for station in self.stations]
        rates = [station.search_rates() for station in self.stations]
        labelled = [station.labelled(data) for station, data in zip(self.stations, datasets, strict=True)]
        every_frame = _as_one(labelled)
        row: dict[str, Any] = {}
        predictions = {}
        for model in self.training.models:
            tested = [self._predict(model, *frames) for frames in zip(datasets, labelled, strict=True)]
            for own, data, answers in zip(rates, datasets, tested, strict=True):
                own[f"{model.name}_net_rate"] = self._net_rate(answers.ranked, data, own["hierarchical_net_rate"])
            row |= {f"{model.name}_{name}": value for name, value in _scores(model, tested, every_frame).items()}
            if self.training.keep_predictions:
                predictions[model.name] = end_to_end(list(map(_predictions, self.stations, labelled, tested)))
        totals = []
        for station, own, data in zip(self.stations, rates, datasets, strict=True):
            hidden = station.hidden()
            shown = {name: np.where(hidden, np.nan, rate) for name, rate in own.items()}
            totals.append(by_pass(with_line_of_sight(shown, data), data.pass_id))
        return {"row": row, "rates": pooled(totals), "predictions": predictions}

    def _net_rate(self, ranked: np.ndarray, data: Dataset, searched: np.ndarray) -> np.ndarray:
        """(frame,): that of trying the likeliest beams. A frame without a ranking gets the rate `searched`."""
        tried, true_power = ranked[:, : min(self.training.tries, data.num_beams)], np.nan_to_num(data.true_power)
        found = strongest_of(data.link, true_power, tried, stream(self.training.seed, "tries"))
        rate = served_rate(data.link, true_power, data.outage, found, self.stations[0].point.trial_share)
        return np.where(tried[:, 0] < 0, searched, rate)

    def _predict(self, model: Model, data: Dataset, labelled: Dataset) -> _Tested:
        """Each frame's answer comes from the fold that did not see its pass. labelled: `data`, as it is scored."""
        data = model.prepare(data)
        labelled = data.replace(beam=labelled.beam)
        training, usable = self.training, model.present(data) & (data.beam >= 0)
        ranked = np.full((len(data), max(training.tries, KEPT)), -1, np.int32)
        needed, parameters = np.full(len(data), data.num_beams), None
        for split in training.protocol.splits(data):
            if not usable[split.train].any():
                continue  # at a hopeless SNR there is nothing to learn from
            train, val = data.subset(split.train), data.subset(split.val)
            predictor = fit(model, train, val, seed=training.seed, device=training.device)
            parameters = predictor.parameters
            for places, logits in predictor.logits(data.subset(split.test)):
                frames = split.test[places]
                ranked[frames] = rank(logits, ranked.shape[1])
                needed[frames] = place_of_first_good_beam(logits, data.true_power[frames])
        is_scored = scored_frames(model, labelled) & (labelled.beam >= 0)
        return _Tested(ranked, needed, parameters, model.present(data), is_scored, unrecorded_frames(model, labelled))


def _as_one(datasets: Sequence[Dataset]) -> Dataset:
    """The frames of stations with equally many beams, with the columns that scores need."""
    columns = {name: np.concatenate([data.column(name) for data in datasets]) for name in SCORED_COLUMNS}
    name, seed, beams = datasets[0].name, datasets[0].source.about.seed, datasets[0].num_beams
    return Dataset(MemorySource(About(name, "simulated", len(columns["beam"]), beams, seed=seed), columns))


def _scores(model: Model, tested: Sequence[_Tested], data: Dataset) -> dict[str, Any]:
    """data: the stations' frames, end to end."""
    frames = np.flatnonzero(np.concatenate([one.is_scored for one in tested]))
    present = np.concatenate([one.present for one in tested])
    scores = {
        "parameters": max((one.parameters for one in tested if one.parameters is not None), default=None),
        "test_frames": len(frames),
        "unrecorded_frames": sum(int(one.is_unrecorded.sum()) for one in tested),
        "coverage": 100 * float((present[frames] if len(frames) else present).mean()),
        "supervision": "powers" if model.reads_powers else "labels",
    }
    if len(frames):
        ranked, needed = np.concatenate([one.ranked for one in tested]), np.concatenate([one.needed for one in tested])
        usual = score_row(ranked[frames, :KEPT], data.subset(frames), folded=True)
        scores |= {name: usual[name] for name in usual if name.startswith(SHOWN)}
        scores |= _beams_to_try(needed[frames], data.pass_id[frames])
    return scores


def _predictions(station: StationFrames, data: Dataset, tested: _Tested) -> dict[str, np.ndarray]:
    frames = data.subset(tested.is_scored)
    columns = prediction_columns(tested.ranked[None, tested.is_scored], frames)
    if station.is_own:
        columns["frame"] = station.view.rows[tested.is_scored]
    return columns | {"station_id": frames.station_id, "user_id": frames.user_id, "outage": frames.outage}


def place_of_first_good_beam(logits: np.ndarray, true_power: np.ndarray) -> np.ndarray:
    """(frame,): the beams to try, likeliest first, until one is within WITHIN_DB of the best."""
    good = true_power >= true_power.max(axis=1, keepdims=True) * 10 ** (-WITHIN_DB / 10)
    return np.take_along_axis(good, np.argsort(-logits, axis=1, kind="stable"), axis=1).argmax(axis=1) + 1


def _beams_to_try(needed: np.ndarray, pass_id: np.ndarray) -> dict[str, int | None]:
    """A quantile, with Woodruff's interval: the ends are the quantiles at the ends of the covered share's interval."""

    def quantile(share: float) -> int:
        return int(np.quantile(needed, min(max(share, 0), 1), method="inverted_cdf"))

    beams = quantile(SHARE_OF_FRAMES)
    covered = interval((needed <= beams).astype(float), pass_id)
    margin = covered.high - covered.mean
    low, high = (None if np.isnan(margin) else quantile(SHARE_OF_FRAMES + side * margin) for side in (-1, 1))
    return {"beams_to_try": beams, "beams_to_try_low": low, "beams_to_try_high": high}
