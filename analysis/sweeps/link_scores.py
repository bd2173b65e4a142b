"""What each point offers before any prediction: gain, loss, SNR, and the rates of searching."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fresnel

from beamtwin.analysis.columns import end_to_end
from beamtwin.common.constants import LIGHT_MPS
from beamtwin.common.seeds import link_stream
from beamtwin.common.threads import chunks, thread_map
from beamtwin.learning.scores import shortfall_db
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.station import Station
from beamtwin.sim.data.beam_layout import BeamLayout
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.link.arrivals import Arrivals
from beamtwin.sim.link.codebook import PatternCodebook, WeightCodebook
from beamtwin.sim.link.link import Link
from beamtwin.sim.link.power import autocorrelation, trial_channel
from beamtwin.sim.link.rates import net_rate
from beamtwin.sim.link.search import Found, HierarchicalSearch, exhaustive_search

Scores = dict[str, np.ndarray]

SEARCHES = ("exhaustive", "hierarchical")
BOUNDS = {
    "gain_db": (-np.inf, np.inf),
    "best_snr_db": (-np.inf, np.inf),
    "outage_percent": (0, 100),
    "nlos_percent": (0, 100),
    "late_energy_percent": (0, 100),
}
"""The least and the most that a score can be, where that is not 0 and infinity."""
BATCH_VALUES = 2**20
"""Channel values that are held at a time, for all the points that share them."""
LINKS_AT_A_TIME = 8
"""Points whose codebooks are held at a time."""


class Totals(NamedTuple):
    """Scores summed over each pass. Means and intervals need no more."""

    pass_id: np.ndarray
    """(pass,)."""
    scores: Scores
    """(2, pass): the sum of the finite values, and their count."""


@dataclass(frozen=True)
class LinkPoint:
    """One station at one point: what its scores depend on, beside its paths."""

    scenario: Scenario
    station: Station
    codebook: Mapping[str, Any]
    """As `describe` gives it."""
    kept: np.ndarray | slice
    """The beams of its codebook that the dataset's view shows."""
    trial_share: float

    @property
    def num_beams(self) -> int:
        return len(np.arange(self.codebook["num_beams"])[self.kept])

    @property
    def layout(self) -> BeamLayout:
        """Of the beams that are shown."""
        whole = BeamLayout.of_codebook(self.station, self.codebook["num_beams"])
        return whole.of_kept(np.arange(whole.num_beams)[self.kept])


def score_links(points: Sequence[LinkPoint], data: Dataset) -> list[Totals]:
    """For each point, `by_pass` of every score on a few whole passes of one station."""
    return [by_pass(with_line_of_sight(scores, data), data.pass_id) for scores in link_frame_scores(points, data)]


def link_frame_scores(points: Sequence[LinkPoint], data: Dataset) -> list[Scores]:
    """For each point, every score in each frame of a few whole passes. Points with one channel build it once."""
    sharing = defaultdict(list)
    for number, point in enumerate(points):
        sharing[Link.channel_key(point.station), point.station.codebook.patterns is None].append(number)
    paths, seed = data.paths(), data.source.about.seed or 0
    noise = seed, "search", int(data.pass_id[0]), points[0].station.number, 0
    user_axes = data.user_axes() if any(point.station.user_array for point in points) else None
    found: dict[int, list[Scores]] = defaultdict(list)
    groups = [alike[part] for alike in sharing.values() for part in chunks(len(alike), LINKS_AT_A_TIME)]
    for numbers in groups:
        scorers = [_Scorer(points[number], link_stream(*noise)) for number in numbers]
        link = scorers[0].link
        keeps_channel = any(isinstance(scorer.link.station_codebook, WeightCodebook) for scorer in scorers)
        for frames in chunks(len(paths), max(BATCH_VALUES // link.frame_values, 1)):
            arrivals = link.arrivals(paths.select(frames), None if user_axes is None else user_axes[frames])
            batch = _Batch(link, arrivals, keeps_channel)
            for number, scores in zip(numbers, thread_map(methodcaller("score", batch), scorers), strict=True):
                found[number].append(scores)
    return [end_to_end(found[number]) for number in range(len(points))]


def with_line_of_sight(scores: Scores, data: Dataset) -> Scores:
    """The scores, the share of blocked frames, and each net rate with and without a line of sight."""
    clear = data.line_of_sight
    apart = {"nlos_percent": 100.0 * ~clear}
    for name, values in scores.items():
        if name.endswith("_net_rate"):
            apart[f"{name}_los"] = np.where(clear, values, np.nan)
            apart[f"{name}_nlos"] = np.where(clear, np.nan, values)
    return scores | apart


def served_rate(link: Link, true_power: np.ndarray, outage: np.ndarray, found: Found, trial_share: float) -> np.ndarray:
    """(frame,): the net rate on the true power of the beam that was found; 0 in an outage."""
    snr = link.unit_snr * true_power[np.arange(len(true_power)), found.beam]
    return np.where(outage, 0.0, net_rate(snr, found.trials, trial_share))


class _Batch:
    """Some frames under one array and waveform, and what the points that share those have in common."""

    def __init__(self, link: Link, arrivals: Arrivals, keeps_channel: bool) -> None:
        """keeps_channel: for beams that are not steered, whose powers need more than its autocorrelation."""
        self.arrivals = arrivals
        self.near_field_loss_db = fresnel_loss_db(arrivals, link.station)
        self.late_energy_share = link.late_energy_share(arrivals)
        self.trial_channel: np.ndarray | None = None
        self.ideal_power = np.full(len(arrivals), np.nan)
        """(frame,): mean_k |h_k|^2, which ideal beamforming on each subcarrier collects. NaN for measured patterns."""
        if isinstance(link.codebook, PatternCodebook):
            return
        single = np.empty((len(arrivals), *link.sample_shape), np.complex64)
        rows = link.station.array.num_rows

        def reduce(frames: slice, channel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            single[frames] = channel
            at_station = link.through_user_beams(channel)
            lags = autocorrelation(at_station, rows)
            if lags.ndim == 2 and link.station.user_array is None:
                self.ideal_power[frames] = lags[:, 0].real
            else:
                self.ideal_power[frames] = np.square(channel.view(float)).sum(axis=2).mean(axis=1)
            return lags, at_station if keeps_channel else at_station[:0].copy()

        lags, self._pieces = zip(*link.map_channel(reduce, arrivals), strict=True)
        self.trial_channel, self._lags = trial_channel(single), np.concatenate(lags)

    def true_power(self, link: Link) -> np.ndarray:
        """(frame, beam), as `Link.true_power` gives it."""
        beams = link.station_codebook
        if isinstance(beams, PatternCodebook):
            return beams.beam_power(self.arrivals)
        if isinstance(beams, WeightCodebook):
            power = np.concatenate(thread_map(beams.beam_power, self._pieces))
        else:
            power = beams.power_of_lags(self._lags)
        return power.reshape(len(self.arrivals), link.codebook.num_beams)


class _Scorer:
    """Scores one point, batch after batch."""

    def __init__(self, point: LinkPoint, rng: np.random.Generator) -> None:
        self.point, self.rng, self.link = point, rng, Link(point.station)
        self.hierarchical_search = HierarchicalSearch(self.link, self.link.codebook.select(point.kept))

    def score(self, batch: _Batch) -> Scores:
        link, every_beam = self.link, batch.true_power(self.link)
        true_power, outage = every_beam[:, self.point.kept], link.outage(every_beam)
        best_power = true_power.max(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            loss_db = 10 * np.log10(batch.ideal_power / best_power)
        scores = {
            "gain_db": 10 * np.log10(link.sample_shape[1]) - loss_db,
            "ideal_loss_db": np.maximum(loss_db, 0),
            "near_field_loss_db": batch.near_field_loss_db,
            "best_snr_db": link.best_snr_db(true_power),
            "outage_percent": 100.0 * outage,
            "late_energy_percent": 100 * batch.late_energy_share,
            "best_rate": np.where(outage, 0.0, net_rate(link.unit_snr * best_power)),
        }
        searches = {
            "exhaustive": exhaustive_search(link, true_power, self.rng),
            "hierarchical": self.hierarchical_search(true_power, batch.trial_channel, self.rng),
        }
        for name, found in searches.items():
            served = true_power[np.arange(len(true_power)), found.beam]
            scores[f"{name}_net_rate"] = served_rate(link, true_power, outage, found, self.point.trial_share)
            scores[f"{name}_power_loss_db"] = np.where(best_power > 0, shortfall_db(served, best_power), np.nan)
        return scores | {"hierarchical_trials": searches["hierarchical"].trials.astype(float)}


def by_pass(scores: Scores, pass_id: np.ndarray) -> Totals:
    starts, totals = np.flatnonzero(np.diff(pass_id, prepend=-1)), {}
    for name, values in scores.items():
        known = np.isfinite(values)
        totals[name] = np.add.reduceat([np.where(known, values, 0.0), known], starts, axis=1)
    return Totals(pass_id[starts], totals)


def pooled(parts: Sequence[Totals]) -> Scores:
    """The totals of several runs and stations, in which all links of a pass count as that one pass."""
    place = np.unique(np.concatenate([part.pass_id for part in parts]), return_inverse=True)[1]
    joined = end_to_end([part.scores for part in parts], axis=1)
    return {name: np.array([np.bincount(place, values) for values in totals]) for name, totals in joined.items()}


def as_frames(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and their passes that have the mean and the interval of those that `by_pass` summed."""
    sums, counts = totals
    passes = np.repeat(np.arange(len(counts)), counts.astype(int))
    return (sums / np.maximum(counts, 1))[passes], passes


def fresnel_loss_db(arrivals: Arrivals, station: Station) -> np.ndarray:
    """(frame,): what the best plane beam loses to the curvature of the strongest path.

    Over an aperture D, a curvature c along the array leaves |F(2x - t) + F(t)|^2 / (2x)^2 of the power, where F is the
    Fresnel integral and x^2 = D^2 c / (2 wavelength). A beam aimed along the path has t = x. Deep in the near field a
    beam to one side does better, near the first fringe at t = 1.22. A planar array's two axes each lose so.
    """
    counts, power = np.diff(arrivals.offsets), arrivals.power
    heard, starts = counts > 0, arrivals.offsets[:-1][counts > 0]
    peaks = np.flatnonzero(power == np.repeat(np.maximum.reduceat(power, starts), counts[heard]))
    strongest = peaks[np.searchsorted(peaks, starts)]
    array = station.array
    apertures = [(array.num_elements * array.spacing_wavelengths, arrivals.across)]
    if array.num_rows > 1:
        apertures.append((array.num_rows * array.vertical_spacing_wavelengths, arrivals.across_down))
    loss_db = np.where(heard, 0.0, np.nan)
    for wavelengths, across in apertures:
        curvature = (arrivals.curvature[strongest] * across[strongest] ** 2).sum(axis=1)
        x = np.maximum(wavelengths * np.sqrt(curvature * LIGHT_MPS / station.radio.carrier_hz / 2), 1e-9)
        near = np.vstack([x, np.minimum(np.linspace(1.0, 1.45, 4)[:, None], x)])
        kept = np.hypot(*np.add(fresnel(2 * x - near), fresnel(near))).max(axis=0) / (2 * x)
        loss_db[heard] += np.maximum(-20 * np.log10(kept), 0)
    return loss_db
