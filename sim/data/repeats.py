"""The frames that several datasets share. Each counts once."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.groups import first_alike
from beamtwin.common.threads import chunks
from beamtwin.sim.data.drive_ids import measurement_ids
from beamtwin.sim.data.sites import conditions

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset

COMPARED = ("beam", "power", "box", "position", "has_image")
"""A frame repeats another only if these agree. If not, it is a second recording of the same moment."""
ROUNDING = 1e-4
"""How far, as a share, the values of a copy may be off after a trip through text files and GPS coordinates."""

logger = logging.getLogger(__name__)


def without_repeats(joined: "Dataset") -> "Dataset":
    """Several datasets as one, with each frame once. A warning and a note say how many are left out."""
    repeated = _repeated(joined)
    if not repeated.any():
        return joined
    names = ", ".join(member.quoted for _, member in joined.subset(repeated).members())
    note = f"{np.count_nonzero(repeated)} frames of {names} are in an earlier dataset too, and count only there."
    logger.warning("%s", note)
    about = joined.source.about
    joined.source.about = replace(about, notes=(*about.notes, note))
    return joined.subset(~repeated)


def _repeated(joined: "Dataset") -> np.ndarray:
    """bool (frame,): whether an earlier member has the same frame, recorded in the same way."""
    repeated, setups = np.zeros(len(joined), bool), _setups(joined)
    for ids in (joined.frame_id, measurement_ids(joined)):
        frames = np.flatnonzero(~repeated)
        while len(frames):  # a frame that differs from the first with its id may still repeat the second
            first = frames[first_alike(ids[frames])]
            is_later = joined.member_id[frames] != joined.member_id[first]
            frames, first = frames[is_later], first[is_later]
            alike = (setups[frames] == setups[first]) | (setups[frames] < 0) | (setups[first] < 0)
            repeated[frames[alike]] = _agree(joined, frames[alike], first[alike])
            frames = frames[~repeated[frames]]
    return repeated


def _setups(joined: "Dataset") -> np.ndarray:
    """int (frame,): the same for the same scenario and sensors; -1 without a scenario. Day and night differ here."""
    setups, known = np.full(len(joined), -1), []
    for frames, member in joined.members():
        if member.scenario is not None:
            known.append((conditions(member), member.source.about.sensors))
            setups[frames] = known.index(known[-1])
    return setups


def _agree(data: "Dataset", frames: np.ndarray, others: np.ndarray) -> np.ndarray:
    """bool (pair,): whether each frame has the values of the other."""
    agree = np.ones(len(frames), bool)
    for part in chunks(len(frames), 2**16):  # so that the powers are never all in memory
        ours, theirs = data.subset(frames[part]), data.subset(others[part])
        for name in COMPARED:
            close = np.isclose(ours.column(name), theirs.column(name), rtol=ROUNDING, atol=0, equal_nan=True)
            agree[part] &= close.reshape(len(ours), -1).all(axis=1)
    return agree
