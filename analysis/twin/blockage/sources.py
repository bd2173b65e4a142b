"""What the predictor learns from before it sees a shot: the twin, and for the ablation the twin without each part."""

from typing import Any, NamedTuple

import numpy as np

from beamtwin.analysis.twin.blockage.box_twin import approaches, fit_box_twin
from beamtwin.analysis.twin.blockage.fixed_link import FixedLink, in_dips
from beamtwin.analysis.twin.blockage.power_twin import TWIN_FRAMES, fit_power_twin
from beamtwin.analysis.twin.blockage.signature import measure
from beamtwin.analysis.twin.blockage.street import simulate_twin
from beamtwin.common.errors import InputError
from beamtwin.learning.readers import ALL_BOXES, READERS
from beamtwin.scenes.scenario import Scenario, load
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.drive_ids import among_seen, drive_ids

WHOLE = "nothing"
PHYSICS = ("glints", "reflections", "diffraction")


class Sources(NamedTuple):
    frames: dict[str, Dataset]
    """By the part that is left out. The first is `WHOLE`."""
    fitted: dict[str, float]
    """The fitted values, by name."""
    signatures: dict[str, dict[str, Any]]
    """The `Signature.summary` of the site, and of its twins."""


def given_sources(twin: Scenario, site: Dataset, reads_powers: bool) -> Sources:
    simulated = simulate_twin(twin, TWIN_FRAMES)
    if among_seen(site, np.concatenate([simulated.moment_id, drive_ids(simulated)])).any():
        raise InputError(
            f"The twin {twin.name!r} drives the passes of {site.quoted}, so it would be trained on the test frames. "
            "Give it other traffic."
        )
    if simulated.num_beams == site.codebook_size:
        simulated = simulated.with_beams(site.num_beams)
    if reads_powers and simulated.num_beams != site.num_beams:
        raise InputError(
            f"The twin has {simulated.num_beams} beams and {site.quoted} {site.num_beams}. Make them equal."
        )
    return Sources({WHOLE: simulated}, {}, {})


def fitted_sources(train: Dataset, kind: str, with_ablation: bool) -> Sources:
    """kind: "powers" or "boxes". No label of `train` is read."""
    link = FixedLink.of(train)
    sources = _power_sources(link, with_ablation) if kind == "powers" else _box_sources(link, train)
    if with_ablation:
        preset = load("crossing", {"codebook.num_beams": train.num_beams})
        sources.frames["fit"] = simulate_twin(preset, TWIN_FRAMES)
        sources.frames["simulation"] = _labelled_by_dips(link, train, kind)
    return sources


def _power_sources(link: FixedLink, with_ablation: bool) -> Sources:
    twin = fit_power_twin(link)
    frames = {WHOLE: twin.frames()} | {part: twin.frames(without=part) for part in PHYSICS if with_ablation}
    powers = {"site": link.power}
    powers |= {"twin" if part == WHOLE else f"twin without {part}": one.power for part, one in frames.items()}
    signatures = {name: measure(power, link).summary() for name, power in powers.items()}
    return Sources(frames, twin.street._asdict() | twin.echo._asdict(), signatures)


def _box_sources(link: FixedLink, train: Dataset) -> Sources:
    twin = fit_box_twin(approaches(train, link.frames[link.dips[:, 0]]), READERS["boxes"].stored(train))
    fitted = twin.road._asdict() | {"missed_share": twin.missed_share}
    fitted |= {f"box_{name}": value for name, value in twin.blockers._asdict().items()}
    return Sources({WHOLE: twin.frames}, fitted, {})


def _labelled_by_dips(link: FixedLink, train: Dataset, kind: str) -> Dataset:
    """The site's own frames in place of simulated ones, each taken as blocked if it is in a dip."""
    site, clear = train.subset(link.frames), ~in_dips(link.dips, len(link.frames))
    labelled = Dataset.from_arrays(
        "dips", power=link.power, line_of_sight=clear, pass_id=site.pass_id, box_recorded=site.box_recorded
    )
    return labelled if kind == "powers" else labelled.replace(**{ALL_BOXES: READERS["boxes"].stored(site)})
