"""A dataset's beams and channels, over all of its stations and members."""

from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.sim.data.beam_layout import LAYOUT_DETAIL, BeamLayout
from beamtwin.sim.data.joined import ONE_MEMBER
from beamtwin.sim.data.links import CHOOSE_ONE
from beamtwin.sim.data.stations import radio_stations

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset
    from beamtwin.sim.link import Codebook, Link


def beam_layout(data: "Dataset") -> BeamLayout:
    """Beams of which nothing more is known lie in one row."""
    if data.is_joined:
        layouts, advice = {member.beam_layout for _, member in data.members()}, ONE_MEMBER
    else:
        layouts, advice = _station_layouts(data), CHOOSE_ONE
    if all(layout.is_one_row for layout in layouts):
        return BeamLayout(1, data.num_beams)
    if len({layout.shape for layout in layouts}) > 1:
        raise InputError(f"The beams of {data.quoted} lie on grids of several shapes. {advice}")
    layout = layouts.pop()
    if layouts:  # the same grid over other sectors
        layout = BeamLayout(layout.rows, layout.columns, layout.user_rows, layout.user_columns)
    return layout if layout.num_beams == data.num_beams else BeamLayout(1, data.num_beams)


def _station_layouts(data: "Dataset") -> set[BeamLayout]:
    about = data.source.about
    layouts: set[BeamLayout] = set()
    if about.scenario is not None:
        for number in data.station_numbers:
            num_beams = about.station_beams[number] if about.station_beams else about.num_beams
            if num_beams and number < about.scenario.num_stations:
                layouts.add(BeamLayout.of_codebook(about.scenario.station(number), num_beams))
    elif stored := about.details.get(LAYOUT_DETAIL):
        layouts.add(BeamLayout(**stored | {"wraps": tuple(stored["wraps"])}))
    kept = data.view.beams_kept
    return layouts if kept is None else {layout.of_kept(np.array(kept)) for layout in layouts}


def codebook(data: "Dataset") -> "Codebook":
    if data.is_joined:
        first, *others = (member.codebook for _, member in data.members())
        if any(other.describe() != first.describe() for other in others):
            raise InputError(f"The datasets of {data.quoted} have different codebooks. {ONE_MEMBER}")
        return first
    from beamtwin.sim.link.codebook_making import make_codebook

    whole, *others = map(make_codebook, radio_stations(data))
    if any(other.describe() != whole.describe() for other in others):
        raise InputError(f"The stations of {data.quoted} have different codebooks. {CHOOSE_ONE}")
    return whole if data.view.beams_kept is None else whole.select(list(data.view.beams_kept))


def channels(data: "Dataset", index: np.ndarray, mimo: bool) -> np.ndarray:
    """`Dataset.channel` of these frames, or with `mimo`, `Dataset.mimo_channel`."""
    if data.is_joined:
        members = data.subset(index).members()
        parts = [channels(member, np.arange(len(member)), mimo) for _, member in members]
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError(f"The datasets of {data.quoted} have channels of several sizes. {ONE_MEMBER}")
        return np.concatenate(parts)[np.argsort(np.concatenate([places for places, _ in members]))]
    if len(data.station_numbers) == 1:
        return _of_link(data, data.link, index, mimo)
    station_id = data.station_id[index]
    links = {number: link for number, link in data.links.items() if number in station_id} or data.links
    shapes = {link.mimo_shape if mimo else link.channel_shape for link in links.values()}
    if len(shapes) != 1:
        raise InputError(f"These stations of {data.quoted} have arrays of several sizes. {CHOOSE_ONE}")
    channel = np.full((len(index), *shapes.pop()), np.nan, complex)
    for number, link in links.items():
        channel[station_id == number] = _of_link(data, link, index[station_id == number], mimo)
    return channel


def _of_link(data: "Dataset", link: "Link", index: np.ndarray, mimo: bool) -> np.ndarray:
    paths = data.paths(index)
    user_axes = data.user_axes(index) if link.station.user_array else None
    return (link.mimo_channel if mimo else link.channel)(paths, user_axes=user_axes)
