"""Views of a dataset by station."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.sim.data.combined import RADIO_COLUMNS, CombinedSource
from beamtwin.sim.data.joined import ONE_MEMBER
from beamtwin.sim.data.links import CHOOSE_ONE, LinkGrid

if TYPE_CHECKING:
    from beamtwin.scenes.station import Station
    from beamtwin.sim.data.dataset import Dataset


def at_station(data: "Dataset", numbers: tuple[int, ...]) -> "Dataset":
    """As `Dataset.at_station`."""
    if not numbers:
        raise InputError("at_station needs a station's number, as in data.at_station(0).")
    for number in numbers:
        if number not in data.station_numbers:
            known = ", ".join(map(str, data.station_numbers))
            raise InputError(f"{data.quoted} has no frames of station {number}. Its stations are: {known}.")
    if set(numbers) == set(data.station_numbers) and not data.source.about.station_beams:
        return data
    chosen = data.subset(np.isin(data.station_id, numbers)).with_view(stations=tuple(sorted(numbers)))
    for name in {"power", "true_power"} & chosen.replaced.keys():
        chosen.replaced[name] = chosen.replaced[name][:, : chosen.codebook_size]
    return chosen


def seen_from(data: "Dataset", station: int) -> "Dataset":
    """As `Dataset.seen_from`."""
    if data.is_joined:
        return data.join([member.seen_from(station) for _, member in data.members()])
    data.at_station(station)
    beams = np.array(data.source.about.station_beams or [data.num_beams])
    radio, grid = data.subset(beams[data.station_id] > 0), LinkGrid.of(data)
    partner = grid.frames[np.searchsorted(grid.moments, radio.moment), station, radio.user_id]
    radio, seen = radio.subset(partner >= 0), data.subset(partner[partner >= 0])
    source = CombinedSource(data.source.about, {"position": radio.position}, radio.unchanged(), seen)
    sensed = data.source.about.fields.keys() - RADIO_COLUMNS
    replaced = {name: values for name, values in radio.replaced.items() if name not in sensed}
    return type(data)(source, columns=replaced, view=replace(data.view, camera=station))


def only_station(data: "Dataset") -> "Station":
    """As `Dataset.station`."""
    if data.is_joined:
        (_, member), *others = data.members()
        if others:
            raise InputError(f"{data.quoted} is several datasets, each with its own stations. {ONE_MEMBER}")
        return member.station
    if data.scenario is None:
        raise InputError(f"{data.quoted} has no scenario, so it has no channels or codebook weights.")
    if len(data.station_numbers) > 1:
        raise InputError(f"{data.quoted} has {len(data.station_numbers)} stations. {CHOOSE_ONE}")
    return data.scenario.station(data.station_numbers[0])


def radio_stations(data: "Dataset") -> list["Station"]:
    """Those of these simulated frames' stations that have a radio. There must be one."""
    views = [data] if len(data.station_numbers) == 1 else map(data.at_station, data.station_numbers)
    radios = [view.station for view in views if view.station.has_radio]
    if not radios:
        check_radio(data)
    return radios


def check_radio(data: "Dataset") -> None:
    if not data.station.has_radio:
        raise InputError(f"Station {data.station.number} of {data.quoted} is a camera alone, and has no radio.")
