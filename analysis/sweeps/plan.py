"""From the axes to the rows: each point's links, and which stations share a row."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.analysis.sweeps import grid
from beamtwin.analysis.sweeps.link_scores import LinkPoint
from beamtwin.analysis.sweeps.relink import check_tables_hold, kept_beams, simulated
from beamtwin.analysis.sweeps.station_keys import (
    PATTERN_UNIT_NOTE,
    at_every_station,
    out_of_pattern_units,
    station_of_key,
    with_receiver_key,
)
from beamtwin.common.errors import InputError
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.station import Station
from beamtwin.sim.data.beam_layout import BeamLayout
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.link import Link, embed_codebook
from beamtwin.sim.link.arrivals import arrive
from beamtwin.sim.link.receiver import budget_db

SNR_FRAMES = 2000
"""The median that `snr_db` refers to is that of a station's first frames."""


@dataclass(frozen=True)
class Case:
    """What one row scores: a point, at stations that have equally many antennas and beams."""

    labels: dict[str, Any]
    links: tuple[LinkPoint, ...]

    @property
    def stations(self) -> tuple[int, ...]:
        return tuple(link.station.number for link in self.links)


@dataclass(frozen=True)
class Plan:
    cases: list[Case]
    """In the order of the rows: by stations, and then by point."""
    points: list[grid.Point]
    notes: list[str]
    """A sentence for each key that was changed without being given."""

    @property
    def links(self) -> list[LinkPoint]:
        return [link for case in self.cases for link in case.links]


def make_plan(data: Dataset, axes: grid.Axes, fixed: Mapping[str, Any], folder: Path, trial_share: float) -> Plan:
    """File names start from `folder`. Each codebook's file is read here, once and for all."""
    stored = simulated(data)
    if not axes:
        raise InputError("There is nothing to sweep. Give --antennas 8,16,32, another list of values, or --file.")
    if "oversampling" in axes and data.view.beams_kept:
        raise InputError(
            f"Oversampling changes nothing in a view that keeps {data.num_beams} beams. Sweep all the beams."
        )
    points, notes = grid.make_points(stored, _scored(data, stored), axes, fixed, folder)
    embedded = [embed_codebook(point.scenario) for point in points]
    scenarios = [out_of_pattern_units(stored, scenario) for scenario in embedded]
    if scenarios != embedded:
        notes.append(PATTERN_UNIT_NOTE)
    check_tables_hold(
        [station for scenario in (stored, *scenarios) for station in _scored(data, scenario)],
        "For steered beams, add --antennas {antennas} and give no codebook.file; or vary the key together with "
        "codebook.file.",
    )
    if grid.SNR in axes:
        gains_db = _median_gains_db(data, fixed)
        scenarios = [_at_snr(one, p.labels[grid.SNR], gains_db) for p, one in zip(points, scenarios, strict=True)]
    links = [{one.number: _link(data, each, one, trial_share) for one in _scored(data, each)} for each in scenarios]
    if not any(links):
        raise InputError(f"These frames of {data.quoted} are of a camera alone. Choose a station that has a radio.")
    cases = [
        Case(point.labels, tuple(by_station[number] for number in group))
        for group in _alike(links, axes)
        for point, by_station in zip(points, links, strict=True)
        if group[0] in by_station
    ]
    return Plan(cases, points, notes)


def _scored(data: Dataset, scenario: Scenario) -> list[Station]:
    """The scenario's stations that have a radio, but for those that the view of the data leaves out."""
    radios = [station for station in scenario.all_stations() if station.has_radio]
    if data.view.stations is not None:
        return [station for station in radios if station.number in data.view.stations]
    left_out = {one.number for one in simulated(data).all_stations() if one.has_radio} - set(data.station_numbers)
    return [station for station in radios if station.number not in left_out]


def _link(data: Dataset, scenario: Scenario, station: Station, trial_share: float) -> LinkPoint:
    codebook = Link(station).codebook.describe()  # refuses what is past a limit
    kept = kept_beams(data, BeamLayout.of_codebook(station, codebook["num_beams"]))
    return LinkPoint(scenario, station, codebook, kept, trial_share)


def _alike(links: Sequence[Mapping[int, LinkPoint]], axes: grid.Axes) -> list[list[int]]:
    """The stations, in groups whose size agrees at every point. One whose own keys are varied stands alone."""

    def size(link: LinkPoint | None) -> Hashable:
        if link is None:
            return None
        return link.station.array.num_rows, link.station.array.num_elements, link.layout, link.station.camera.enabled

    groups: dict[object, list[int]] = {}
    for number in sorted(set().union(*links)):
        sizes = tuple(size(by_station.get(number)) for by_station in links)
        groups.setdefault(number if grid.varies_alone(axes, number) else sizes, []).append(number)
    return list(groups.values())


def _median_gains_db(data: Dataset, fixed: Mapping[str, Any]) -> dict[int, float]:
    """For each station of the dataset that is scored: one element's gain in the median frame that has a path."""
    elements = {
        key: value for key, value in fixed.items() if station_of_key(key)[1].startswith(("array.", "user_array"))
    }
    scenario, _ = at_every_station(simulated(data).override(elements), elements)
    gains_db = {}
    for station in _scored(data, scenario):
        own = data.at_station(station.number).subset(slice(SNR_FRAMES))
        paths, user_axes = own.paths(), own.user_axes() if station.user_array else None
        power = np.bincount(paths.frame, arrive(paths, station, user_axes).power)
        if power.any():
            gains_db[station.number] = 10 * np.log10(np.median(power[power > 0]))
    if not gains_db:
        raise InputError(f"The frames of {data.quoted} have no path, so no SNR can be set. Check its scenario.")
    return gains_db


def _at_snr(scenario: Scenario, snr_db: float, gains_db: Mapping[int, float]) -> Scenario:
    """With the transmit power that gives each station this SNR. One with no stored path takes the first's gain."""
    powers_dbm = {}
    for station in scenario.all_stations():
        short_db = snr_db - gains_db.get(station.number, gains_db[min(gains_db)]) - budget_db(station)
        powers_dbm[station.number] = float(station.receiver.transmit_power_dbm + short_db)
    return with_receiver_key(scenario, "transmit_power_dbm", powers_dbm)
