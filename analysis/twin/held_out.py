"""How well a twin foretells shots that it was not fitted to. No frame but the shots is read for it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.angles import ANGLES_DEG, angle_index
from beamtwin.analysis.twin.fitting import Twin, fit_twin

FOLDS = 3


class HeldOut(NamedTuple):
    """For each shot, what a twin says that was fitted to the other folds. Arrays are (shot,) unless said."""

    frames: np.ndarray
    """Of the evidence."""
    error_deg: np.ndarray
    """The angle that the shot's powers or label give, less the twin's."""
    beam: np.ndarray
    beams_off: np.ndarray
    """How far that beam is from the measured one."""
    power: np.ndarray
    """(shot, beam), at the shot's own floor and level. NaN for a shot without powers."""


def held_out(twin: Twin) -> HeldOut:
    """Folds are runs of shots in time, since neighbouring frames err alike."""
    evidence, real = twin.evidence, twin.evidence.frames
    frames = twin.lead.frames[evidence.is_shot[twin.lead.frames]]
    error_deg, beam = np.zeros(len(frames)), np.zeros(len(frames), int)
    power = np.full((len(frames), real.num_beams), np.nan)
    for fold in np.array_split(np.arange(len(frames)), FOLDS):
        if not len(fold):
            continue
        hidden = np.isin(np.arange(len(real)), frames[fold])
        rest = real.replace(power=np.where(hidden[:, None], np.nan, real.power), beam=np.where(hidden, -1, real.beam))
        fitted = fit_twin(replace(evidence, frames=rest), twin.knowledge, inputs=[twin.lead_input])
        responses = fitted.responses
        angle_deg = fitted.lead.true_angle_deg[np.searchsorted(fitted.lead.frames, frames[fold])]
        angle = angle_index(angle_deg)
        beam[fold] = responses.table[angle].argmax(axis=1)
        error_deg[fold] = responses.peak_deg[real.beam[frames[fold]]] - angle_deg

        has_power = evidence.has_power[frames[fold]]
        measured, shots, angle = real.power[frames[fold[has_power]]], fold[has_power], angle[has_power]
        regression, rows = responses.regress(measured), np.arange(len(shots))
        error_deg[shots] = ANGLES_DEG[regression.misfit.argmin(axis=1)] - angle_deg[has_power]
        floor, level = regression.floor[rows, angle, None], regression.level[rows, angle, None]
        linear = np.maximum(floor, 0) * responses.floors + level * responses.table[angle]
        power[shots] = measured.max(axis=1, keepdims=True) * linear ** (1 / responses.exponent)
    return HeldOut(frames, error_deg, beam, np.abs(beam - real.beam[frames]), power)
