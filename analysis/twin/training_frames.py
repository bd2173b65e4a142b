"""Training frames from a twin: its own simulated passes, and the real unlabelled ones traced through it.

Each frame teaches every beam's chance of being the best, averaged over the error of the angle and the receiver's noise.
A predictor that ranks the beams by those chances is the twin's Bayes predictor.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from beamtwin.analysis.twin.ablation import Parts
from beamtwin.analysis.twin.angles import student_density
from beamtwin.analysis.twin.evidence import Evidence, has_input
from beamtwin.analysis.twin.fitting import Twin
from beamtwin.analysis.twin.geometry import SensorFit
from beamtwin.analysis.twin.label_swaps import CODEBOOK_BEAMS, UNKNOWN_BEAMS, fit_swaps
from beamtwin.analysis.twin.pictures import PICTURE_MODELS, filmed, gathered
from beamtwin.analysis.twin.responses import chance_of_best
from beamtwin.analysis.twin.twin_scenario import as_scenario, simulate_evenly
from beamtwin.common.errors import InputError
from beamtwin.common.seeds import stream
from beamtwin.learning.detect.catalogue import Detector
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.targets import TARGET_POWER
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.streets import build_site
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.link import Link, PatternCodebook
from beamtwin.sim.paths import Paths
from beamtwin.sim.sensors.radio import Propagation

SIMULATED_FRAMES, FILMED_FRAMES = 300, 600
"""Without pictures, and with them."""
WITHOUT_REAL_FRAMES = 1800
"""So many are simulated when the real passes are left out."""
FRAMES_PER_PASS = 60
REHEARSED_FRAMES = 300
MOST_REAL_FRAMES = {"box": 1200, "position": 1200, "mask": 6000, "image": 1000}
"""More would teach no more, or too slowly. Evenly spaced ones are kept."""
MAX_ERROR_DEG = 4.0
"""A wider average would teach only that the outermost beams catch the most angles."""
ERROR_GRID = np.sinh(np.linspace(-2.6, 2.6, 21))
"""The errors of the angle to average over, in units of the median error: dense near 0, and sparse in the tails."""
LOWEST_ANTENNA_M = 0.3
LEAST_CHANCE = 1e-12
SHARPNESS = 2
"""Soft targets are the chances to this power, so that a network spends itself on which beam is the likeliest."""


@dataclass(frozen=True)
class Lessons:
    """What a twin teaches."""

    frames: Dataset
    """With the input and passes. `with_targets` gives them their labels and powers."""
    chance: np.ndarray
    """(frame, beam)."""
    shots: np.ndarray
    """The frames of the evidence that are shots, and for which the twin has an answer."""
    shot_chance: np.ndarray
    """(shot, beam)."""


def twin_lessons(twin: Twin, input: str, seed: int, parts: Parts, detector: Detector | None = None) -> Lessons:
    """detector: the one that found the real masks."""
    located_by = "box" if input in PICTURE_MODELS else input
    if located_by not in twin.sensors:
        raise InputError(
            f"The first training passes of {twin.evidence.frames.quoted} have no {located_by}, which a twin needs for "
            f"--input {input}. Use another input."
        )
    sensor, scenario = twin.sensors[located_by], as_scenario(twin, located_by, parts.lanes)
    if not parts.reflections:
        scenario = scenario.override({"radio.max_depth": 0})

    if input in PICTURE_MODELS:
        count = FILMED_FRAMES if parts.real_passes else WITHOUT_REAL_FRAMES
        made = filmed(scenario, twin.evidence.frames, count, seed, detector)
    else:
        count = SIMULATED_FRAMES if parts.real_passes else WITHOUT_REAL_FRAMES
        made = simulate_evenly(scenario, count, FRAMES_PER_PASS, seed)
    made = made.subset(has_input(made, input) & has_input(made, located_by))

    real = twin.evidence.frames.subset(sensor.frames)
    is_shot = (real.beam >= 0) & has_input(real, input)
    is_taught = _thinned(has_input(real, input) & parts.real_passes, MOST_REAL_FRAMES[input])
    traced = np.flatnonzero(is_shot | is_taught)
    real, is_shot, is_taught = real.subset(traced), is_shot[traced], is_taught[traced]

    _, nearest_real = KDTree(sensor.antenna_m).query(made.true_position)
    paths = Paths.concatenate([made.paths(), trace_real_frames(sensor, scenario, traced)])
    error_deg = np.minimum(sensor.error_deg[np.append(nearest_real, traced)], MAX_ERROR_DEG)
    chance = _chances(Link(scenario), paths, error_deg, twin.responses.log_std)
    shot_chance = chance[len(made) :][is_shot]
    if twin.response_fit is None and is_shot.any() and parts.responses:
        priors = CODEBOOK_BEAMS if twin.knowledge.has_codebook else UNKNOWN_BEAMS
        swaps, shot_chance = fit_swaps(shot_chance, real.beam[is_shot], twin.responses, priors)
        chance = chance @ swaps

    chance = chance[np.append(np.ones(len(made), bool), is_taught)]
    pass_id = np.append(made.pass_id, (real.pass_id - twin.evidence.frames.pass_id.min() + count)[is_taught])
    frames = gathered(scenario.name, input, [made, real.subset(is_taught)], pass_id=pass_id, power=chance)
    return Lessons(frames, chance, sensor.frames[traced[is_shot]], shot_chance)


def _thinned(is_usable: np.ndarray, most: int) -> np.ndarray:
    """bool (frame,): at most so many of the usable frames, evenly spaced."""
    share = min(most / max(is_usable.sum(), 1), 1.0)
    return np.diff(np.floor(share * np.cumsum(is_usable)), prepend=0) > 0


def lessons_of(predictor: Predictor, evidence: Evidence) -> Lessons:
    """What a predictor that was trained in a given twin says of the real frames."""
    real = np.flatnonzero(has_input(evidence.frames, predictor.model.input.kind))
    frames, is_shot = evidence.frames.subset(real), evidence.is_shot[real]
    chance = predictor.probabilities(frames)
    taught = gathered(
        predictor.training["data"], predictor.model.input.kind, [frames], power=chance, pass_id=frames.pass_id
    )
    return Lessons(taught, chance, real[is_shot], chance[is_shot])


def with_targets(frames: Dataset, chance: np.ndarray, seed: int, draw_labels: bool) -> Dataset:
    """The frames with a label, and with powers from which a network's soft targets come out as the sharpened chances.

    draw_labels: draw each label from its chances, on which a model can calibrate itself. Else it is the likeliest.
    """
    chance = np.maximum(chance.astype(float), LEAST_CHANCE)
    score = np.log(chance)
    if draw_labels:  # the argmax after Gumbel noise is a draw from the chances
        score += stream(seed, "labels").gumbel(size=chance.shape)
    sharpened = np.maximum(chance**SHARPNESS, LEAST_CHANCE)
    return frames.replace(power=sharpened ** (1 / TARGET_POWER), beam=score.argmax(axis=1))


def fine_tuning_frames(twin_frames: Dataset, shots: Dataset, input: str, seed: int) -> Dataset:
    """The shots among some of the twin's frames, so that fine-tuning on a few noisy ones does not undo the rest."""
    count = REHEARSED_FRAMES * 100 // max(len(shots), 100)  # past 100 shots, the twin gives way to them
    kept = twin_frames.subset(np.sort(stream(seed, "rehearsal").permutation(len(twin_frames))[:count]))
    names = ("frame_id", "pass_id", "station_id", "user_id", "power", "beam")
    columns: dict[str, Any] = {name: np.concatenate([kept.column(name), shots.column(name)]) for name in names}
    return gathered(shots.name, input, [kept, shots], origin=shots.source.about.origin, **columns)


def trace_real_frames(sensor: SensorFit, scenario: Scenario, rows: np.ndarray) -> Paths:
    """The paths in the twin to where a sensor puts the antenna in these `rows` of its frames."""
    antenna_m = sensor.antenna_m[rows] + scenario.base_station.position_m
    antenna_m[:, 2] = np.maximum(antenna_m[:, 2], LOWEST_ANTENNA_M)
    return Propagation().tracer(scenario.station(0), build_site(scenario)).trace_points(antenna_m).as_stored()


def _chances(link: Link, paths: Paths, error_deg: np.ndarray, log_std: float) -> np.ndarray:
    """(frame, beam): the beams are turned by each likely error of the angle, and read with noise.

    error_deg: (frame,), the scale of each frame's error. log_std: as in `Responses`.
    """
    arrivals, codebook = link.arrivals(paths), link.codebook
    assert isinstance(codebook, PatternCodebook)
    turns_deg = ERROR_GRID * np.median(error_deg)
    weights = student_density(turns_deg[:, None], error_deg) * np.gradient(turns_deg)[:, None]  # (turn, frame)
    chance = np.zeros((len(paths), codebook.num_beams), np.float32)
    for turn_deg, weight in zip(turns_deg, weights / weights.sum(axis=0), strict=True):
        power = replace(codebook, angles_deg=codebook.angles_deg + turn_deg).beam_power(arrivals)
        chance += weight[:, None] * chance_of_best(power.astype(np.float32), log_std)
    return np.maximum(chance.astype(float), LEAST_CHANCE)
