"""Stored paths under other arrays, waveforms, codebooks and receivers."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from beamtwin.analysis.columns import end_to_end
from beamtwin.analysis.sweeps.station_keys import PATTERN_UNIT_NOTE, out_of_pattern_units
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.seeds import link_stream
from beamtwin.learning.readers import ALL_BOXES
from beamtwin.scenes.scenario import Overrides, Scenario
from beamtwin.scenes.station import Station
from beamtwin.sim.data.beam_layout import BeamLayout
from beamtwin.sim.data.combined import CombinedSource
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.joined import ONE_MEMBER, JoinedSource
from beamtwin.sim.data.links import link_slices
from beamtwin.sim.data.opening import open_data
from beamtwin.sim.data.passes import whole_passes
from beamtwin.sim.data.schema import best_beam
from beamtwin.sim.generation import own_sensors
from beamtwin.sim.link import Link, embed_codebook
from beamtwin.sim.reobserving import Declaration, Renewed, declarations, observe_again, same_frames, to_run
from beamtwin.sim.sensors import Sensor
from beamtwin.sim.sensors.radio import BeamPowers

log = logging.getLogger(__name__)

RUN_FRAMES = 512
"""Whole passes are worked on together until they hold this many frames."""

FIXED_BY_WEIGHTS = (
    *("array.num_elements", "array.num_rows"),
    *("codebook.oversampling", "codebook.num_beams", "codebook.sector_deg", "codebook.vertical_sector_deg"),
)
FIXED_BY_PATTERNS = (
    *FIXED_BY_WEIGHTS,
    *("array.spacing_wavelengths", "array.element", "array.wavefront", "array.beam_squint"),
    *("radio.carrier_ghz", "codebook.weights"),
)
"""The keys that a table of beams has built in, or can't show."""

Sensors = Sequence[Sensor | type | str] | Sensor | str


@checked
def relink(data: Dataset | StrPath, overrides: Overrides, *, sensors: Sensors = ()) -> Dataset:
    """The dataset as `simulate` would have made it with other keys of arrays, ofdm, codebook or receiver; in memory.

    A view stays one: it keeps its frames, its number of beams, and a layer's boxes and hidden labels.

    sensors: your own. One that reads a changed section observes again; unless it is given, its fields are left out.
    """
    data = open_data(data)
    before = simulated(data)
    asked = embed_codebook(before.override(overrides))
    declared = declarations(data, own_sensors(sensors))
    numbers = range(max(before.num_stations, asked.num_stations))
    stale = [one for one in declared if not all(one.holds(before, asked, number) for number in numbers)]
    if any(one.is_built_in and not isinstance(one.sensor, BeamPowers) for one in stale):
        changed = [name for name, settings in before if settings != getattr(asked, name)]
        raise InputError(
            f"Stored paths can't answer for this change in [{'], ['.join(changed)}], which needs tracing or rendering. "
            "Use `sweep` or `simulate`."
        )
    check_tables_hold(
        [one.station(number) for one in (before, asked) for number in data.station_numbers],
        'For steered beams, add "{table_key}": None to the overrides; or give a new codebook.file.',
    )
    scenario = out_of_pattern_units(before, asked)
    if scenario is not asked:
        log.info(PATTERN_UNIT_NOTE)
    stale = [one for one in declared if not all(one.holds(before, scenario, number) for number in numbers)]
    seen = _with_own_fields(data, scenario, declared, [one for one in stale if not one.is_built_in])
    return with_view_of(data, with_link(data, seen, scenario))


def _with_own_fields(
    data: Dataset, scenario: Scenario, declared: Sequence[Declaration], stale: Sequence[Declaration]
) -> Dataset:
    """The frames with the fields of a user's stale sensors observed again, or else without them."""
    if not stale:
        return data
    given, observed = [one for one in stale if one.sensor is not None], data
    if given:
        check_own_view(data)
        running = to_run(given, declared)
        data.source.check_inputs({"site", *(section for one in running for section in one.reads)})
        observed = observe_again(as_simulated(data), scenario, running, range(scenario.num_stations))
        observed = same_frames(observed, data)
    source = Renewed(data, observed, [name for one in given for name in one.fields])
    lost = [name for one in stale if one.sensor is None for name in one.fields]
    if lost:
        log.warning("Left out %s, which would change with these keys. Give the sensor in `sensors=`.", ", ".join(lost))
    renewed = {name for one in stale for name in one.fields}
    listed = [entry for entry in source.about.sensors if renewed.isdisjoint(entry["fields"])]
    source.about = replace(
        source.about,
        own_fields={name: field for name, field in source.about.own_fields.items() if name not in lost},
        sensors=(*listed, *(one.sensor.describe() for one in stale if one.sensor is not None)),
    )
    return Dataset(source)


def simulated(data: Dataset) -> Scenario:
    """The scenario of a dataset that has paths."""
    if isinstance(data.source, JoinedSource):
        raise InputError(f"{data.quoted} is several datasets, each with its own scenario. {ONE_MEMBER}")
    if data.scenario is None or data.source.about.seed is None:
        raise InputError(f"{data.quoted} has no radio paths. Use a dataset written by `beamtwin simulate`.")
    if not len(data):
        raise InputError(f"This view of {data.quoted} has no frames. Select some.")
    return data.scenario


def check_own_view(data: Dataset) -> None:
    """Before a camera or a user's sensor observes again: refuse frames that have another station's."""
    if data.view.camera is not None:
        raise InputError(
            f"These keys change what station {data.view.camera} sees, and this view of {data.quoted} only borrows "
            "that. Drop --camera or `seen_from`, or simulate again with the keys."
        )


def check_tables_hold(stations: Sequence[Station], fix: str) -> None:
    """Refuse versions of a station that share a table of beams, but differ in a key that its beams can't follow."""
    first_with: dict[object, Station] = {}
    for station in stations:
        beams = station.codebook
        if not station.has_radio or (beams.patterns is None and beams.weights is None):
            continue
        table, keys = ("patterns", FIXED_BY_PATTERNS) if beams.patterns else ("weights", FIXED_BY_WEIGHTS)
        first = first_with.setdefault((station.number, getattr(beams, table)), station)
        for key in keys:
            if attrgetter(key)(station) != attrgetter(key)(first):
                whose, prefix = (
                    (f" of station {first.number}", f"stations.{first.number}.") if first.number else ("", "")
                )
                raise InputError(
                    f"The codebook{whose} is a table of {table}, whose beams can't follow a change in {key}. "
                    + fix.format(table_key=f"{prefix}codebook.{table}", antennas=first.array.num_elements)
                )


def kept_beams(data: Dataset, layout: BeamLayout) -> np.ndarray | slice:
    """Which beams of a new codebook a `with_beams` view shows: as many as before, evenly spaced."""
    if data.view.beams_kept is None:
        return slice(None)
    num_beams = layout.num_beams
    if layout == data.unchanged().beam_layout:
        return np.array(data.view.beams_kept)
    if num_beams % data.num_beams:
        raise InputError(
            f"This view of {data.quoted} keeps {data.num_beams} evenly spaced beams, which a codebook of {num_beams} "
            "can't give. Use the data with all its beams."
        )
    return layout.evenly_spaced(data.num_beams)


def hidden_labels(data: Dataset) -> np.ndarray:
    """bool (frame,): the labels that a view hides, as a layer does where the label chose the transmitter."""
    return (data.beam < 0) & ~data.outage


def as_simulated(data: Dataset) -> Dataset:
    """The same frames as `simulate` made them, without what a view or `relink` has changed."""
    if isinstance(data.source, CombinedSource):
        return as_simulated(data.source.radio.subset(data.rows))
    return Dataset(data.source, data.rows)


def with_link(traced: Dataset, seen: Dataset, scenario: Scenario) -> Dataset:
    """The paths of `traced` under the links of the scenario's stations, beside what `seen` holds of the same frames."""
    stations = map(scenario.station, np.unique(traced.station_id).tolist())
    links = {station.number: Link(station) for station in stations if station.has_radio}
    beams = [links[n].codebook.num_beams if n in links else 0 for n in range(scenario.num_stations)]
    width = max(beams) or traced.num_beams
    columns = {name: field.blank(len(traced), width) for name, field in BeamPowers.fields.items()}
    for number, link in links.items():
        frames = np.flatnonzero(traced.station_id == number)
        for name, values in _measure(link, as_simulated(traced).subset(frames)).items():
            column = columns[name][:, : beams[number]] if values.ndim > 1 else columns[name]
            column[frames] = values
    about = replace(
        traced.source.about,
        num_beams=width,
        station_beams=tuple(beams) if len(beams) > 1 else (),
        scenario=scenario,
        details={},
        sensors=seen.source.about.sensors,
    )
    linked = Dataset(CombinedSource(about, columns, traced, seen))
    return linked.replace(**{ALL_BOXES: seen.column(ALL_BOXES)}) if seen.has_column(ALL_BOXES) else linked


def with_view_of(data: Dataset, relinked: Dataset) -> Dataset:
    """`relinked`, with the beams and labels hidden that `data` hides of the same frames."""
    relinked = with_beams_of(data, relinked.with_view(stations=data.view.stations, camera=data.view.camera))
    no_power = np.isnan(data.power[:, :1])
    if (hidden := hidden_labels(data) | no_power[:, 0]).any():
        relinked = relinked.replace(
            power=np.where(no_power, np.nan, relinked.power),
            true_power=np.where(np.isnan(data.true_power[:, :1]), np.nan, relinked.true_power),
            beam=np.where(hidden, -1, relinked.beam),
        )
    return relinked.with_view(layer=data.view.layer)


def with_beams_of(data: Dataset, relinked: Dataset) -> Dataset:
    """`relinked`, with as many beams as `data` keeps."""
    if not data.view.beams_kept:
        return relinked
    if len(set(relinked.source.about.station_beams) - {0}) > 1:
        raise InputError(
            f"This view of {data.quoted} keeps {data.num_beams} beams, and these keys give its stations codebooks of "
            "several sizes. Use all its beams, or one station."
        )
    kept = np.arange(relinked.num_beams)[kept_beams(data, relinked.beam_layout)]
    power, true_power, snr_db = relinked.power[:, kept], relinked.true_power[:, kept], relinked.snr_db.copy()
    for own in map(relinked.at_station, relinked.station_numbers):
        if own.station.has_radio:
            snr_db[own.rows] = own.link.best_snr_db(true_power[own.rows])
    beam = np.where(relinked.outage, -1, best_beam(power))
    thinned = relinked.replace(power=power, true_power=true_power, beam=beam, snr_db=snr_db)
    return thinned.with_view(beams_kept=tuple(kept.tolist()))


def _measure(link: Link, frames: Dataset) -> dict[str, np.ndarray]:
    """`Link.measure` of some frames of one station. Noise is drawn for whole passes, as `simulate` draws it."""
    whole = Dataset(frames.source)
    passes = whole.subset(np.isin(whole.pass_id, frames.pass_id) & (whole.station_id == link.station.number))
    wanted, order = np.unique(np.searchsorted(passes.rows, frames.rows), return_inverse=True)
    parts = []
    for run in whole_passes(passes.pass_id, RUN_FRAMES):
        kept = wanted[(wanted >= run.start) & (wanted < run.stop)] - run.start
        parts.append({name: values[kept] for name, values in _measure_passes(link, passes.subset(run)).items()})
    return {name: values[order] for name, values in end_to_end(parts).items()}


def _measure_passes(link: Link, passes: Dataset) -> dict[str, np.ndarray]:
    arrivals, seed = link.arrivals_of(passes), passes.source.about.seed or 0
    true_power, parts = link.true_power(arrivals), []
    for frames in link_slices(passes):
        pass_id, user = int(passes.pass_id[frames.start]), int(passes.user_id[frames.start])
        parts.append(
            link.receive(true_power[frames], link_stream(seed, "receiver", pass_id, link.station.number, user))
        )
    return end_to_end(parts) | {"late_energy_share": link.late_energy_share(arrivals)}
