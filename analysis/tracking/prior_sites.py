"""The other sites that a cold start learns from, and the proof that none of them is the site itself."""

from collections.abc import Sequence

import numpy as np

from beamtwin.analysis.twin.given_twin import read_for_twin
from beamtwin.analysis.twin.prior_site import check_distinct
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.learning.policies.recording import can_replay
from beamtwin.learning.protocol import Protocol
from beamtwin.learning.tasks.beam import BEAM
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.drive_ids import drive_ids, shares_frames
from beamtwin.sim.data.opening import open_data


def check_priors_given(cold: bool, priors: Sequence[object]) -> None:
    if cold and not priors:
        raise InputError(
            "A cold start learns the beams from other sites with the same array and codebook. Give --prior DATA for "
            "each."
        )
    if priors and not cold:
        raise InputError("--prior is for a cold start. Add --cold, or drop it to learn from the site's own passes.")


def open_priors(priors: Sequence[Dataset | StrPath], site: Dataset, beams: int | None) -> Dataset:
    """Those frames of all priors that can be replayed, and whose stations have the site's grid of beams."""
    opened = [member for prior in priors for _, member in open_data(prior).members()]
    for prior in opened:
        _check_elsewhere(prior, site)
    check_distinct(opened)
    return Dataset.join([_like_site(prior, site, Protocol(beams=beams)) for prior in opened])


def _check_elsewhere(prior: Dataset, site: Dataset) -> None:
    """Against all of the site's source, since its other passes, stations or beams are the site too."""
    whole, drives = Dataset(site.source), drive_ids(prior)
    if shares_frames(prior, whole):
        cause = "shares frames with"
    elif np.isin(drives[drives != 0], drive_ids(whole)).any():
        cause = "records the same drives as"
    elif read_for_twin(whole, prior.scenario).any():
        cause = "was simulated from a twin of"
    else:
        return
    raise InputError(
        f"The prior {prior.quoted} {cause} {site.quoted}, so the start would not be cold. Give data from another site."
    )


def _like_site(prior: Dataset, site: Dataset, protocol: Protocol) -> Dataset:
    groups = protocol.groups(prior, BEAM)
    alike = [number for view in groups if _grid(view) == _grid(site) for number in view.station_numbers]
    if not alike:
        raise InputError(
            f"The prior {prior.quoted} has {_grid(groups[0])} beams, but {site.quoted} has {_grid(site)}. "
            "Give data from the same array and codebook."
        )
    chosen = protocol.thinned(prior.at_station(*alike))
    chosen = chosen.subset(can_replay(chosen))
    if not (chosen.beam >= 0).any():
        raise InputError(f"No frame of the prior {prior.quoted} has the power of every beam. Give other data.")
    return chosen


def _grid(data: Dataset) -> str:
    return " by ".join(str(size) for size in data.beam_layout.shape if size > 1) or "1"
