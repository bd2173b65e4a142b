"""`--prior`: opening data from the same testbed at other sites, and recording all that is read of it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from beamtwin.analysis.twin.evidence import INPUTS, Evidence, draw_shots, shot_pool
from beamtwin.analysis.twin.given_twin import read_for_twin, record_of
from beamtwin.analysis.twin.knowledge import Knowledge, NamedCodebook, codebook_knowledge
from beamtwin.analysis.twin.stations import open_station
from beamtwin.analysis.twin.testbed_fit import fit_testbed
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.learning.protocol import Protocol
from beamtwin.scenes.settings.calibration import as_frame_ids
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.drive_ids import shares_frames
from beamtwin.sim.data.links import on_vehicles
from beamtwin.sim.data.opening import Data, open_data

PRIOR_SHOTS = 1000
"""Of each site."""
MAX_PRIORS = 32


def listed_priors(prior: Data | None) -> list[Dataset | StrPath]:
    """None, one prior or a list of them, as a list."""
    if prior is None:
        return []
    given = list(prior) if isinstance(prior, list | tuple) else [prior]
    if len(given) > MAX_PRIORS:
        raise InputError(f"There are {len(given)} priors. Give at most {MAX_PRIORS}.")
    return given  # type: ignore[return-value]


def gather_knowledge(data: Dataset, codebook: NamedCodebook | None, prior: Data | None, supervision: str) -> Knowledge:
    """What the codebook and the priors say about the testbed of `data`, which is of one station.

    With priors, the result's `testbed` holds the learnt beams and camera. No label or power of `data` is read.
    """
    knowledge, given = codebook_knowledge(codebook, data), listed_priors(prior)
    if not given:
        return knowledge
    sites = [_open_prior(open_data(one), data) for one in given]
    check_distinct(sites)
    read, moment_ids, shot_ids, evidence = list(knowledge.read), [], [], []
    for site in sites:
        # If a prior was simulated from a twin, all that was read for that twin is read through it.
        one, source = _read_prior(site, supervision), record_of(site.scenario)
        evidence.append(one)
        read += [f"the prior, {line}" for line in one.describe()]
        read += [f"through the prior's twin, {line}" for line in source.read]
        moment_ids += [one.frames.moment_id, as_frame_ids(source.frame_ids)]
        shot_ids += [one.shots.frame_id, as_frame_ids(source.shot_ids)]
    return replace(
        knowledge.with_testbed(fit_testbed(evidence, knowledge)),
        read=tuple(read),
        moment_ids=np.unique(np.concatenate(moment_ids)),
        shot_ids=np.unique(np.concatenate(shot_ids)),
    )


def _open_prior(prior: Dataset, data: Dataset) -> Dataset:
    """With the beams that `data` shows. Of several stations, the one with the same number is the same testbed."""
    if shares_frames(prior, data):
        raise InputError(
            f"The prior {prior.quoted} shares frames with {data.quoted}, whose labels would then be read uncounted. "
            "Give data from another site or day."
        )
    if read_for_twin(data, prior.scenario).any():
        raise InputError(
            f"The prior {prior.quoted} was simulated from a twin of {data.quoted}, whose labels would then be read "
            "uncounted. Give data from another site or day, or give that twin to `transfer --twin`."
        )
    station = data.station_numbers[0] if len(prior.station_numbers) > 1 else prior.station_numbers[0]
    if prior.at_station(station).num_beams not in (data.codebook_size, data.num_beams):
        raise InputError(
            f"The prior {prior.quoted} has {prior.at_station(station).num_beams} beams, but {data.quoted} has "
            f"{data.num_beams}. Give data from the same testbed."
        )
    return open_station(prior, Protocol(beams=data.num_beams, station=station))[0]


def check_distinct(sites: Sequence[Dataset]) -> None:
    for first, second in combinations(sites, 2):
        if shares_frames(first, second):
            raise InputError(
                f"The priors {first.quoted} and {second.quoted} share frames, which would count twice. Give each once."
            )


def _read_prior(site: Dataset, supervision: str) -> Evidence:
    frames = np.flatnonzero(on_vehicles(site))
    pool = shot_pool(site, frames, INPUTS)
    if not len(pool):
        raise InputError(f"No frame of the prior {site.quoted} has a label and a box or position. Give other data.")
    return Evidence.read(site, frames, draw_shots(pool, min(PRIOR_SHOTS, len(pool)), seed=0), supervision)
