"""Choosing the one BS that a twin is of."""

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.learning.protocol import Protocol
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import on_vehicles

MAX_BEAMS = 256


def open_station(data: Dataset | StrPath, protocol: Protocol, usual: int = 0) -> tuple[Dataset, list[str]]:
    """The links of one station as the protocol shows them, and a note if other stations were passed over.

    usual: the station to take if the protocol names none. Data that lacks it gives its first.
    """
    whole = Protocol(layer=protocol.layer).open(data)
    if whole.is_joined:
        raise InputError(f"{whole.quoted} is several datasets, but a twin is fitted to one. Give one of them.")
    numbers = whole.station_numbers
    number = usual if usual in numbers else numbers[0]
    if protocol.station is not None:
        number = protocol.station
    beams = whole.source.about.station_beams
    if beams and number < len(beams) and not beams[number]:
        raise InputError(f"Station {number} of {whole.quoted} is a camera alone. Choose one with a radio: --station N.")
    seen = whole if protocol.camera in (None, whole.view.camera) else whole.seen_from(protocol.camera)
    chosen = protocol.thinned(seen.at_station(number))
    check_beams(chosen)
    _check_layer(chosen)
    if protocol.station is not None or len(numbers) == 1:
        return chosen, []
    return chosen, [f"{whole.name} has {len(numbers)} stations, and the twin is of station {number}. See --station."]


def check_beams(data: Dataset) -> None:
    if not data.beam_layout.is_one_row:
        raise InputError(
            f"The beams of {data.quoted} are those of a planar array or of an array on the user, and a twin is fitted "
            "to one row of beams. Use data of a linear array, which `relink` makes from the same paths."
        )
    if not 2 <= data.num_beams <= MAX_BEAMS:
        raise InputError(f"{data.quoted} has {data.num_beams} beams; a twin takes 2 to {MAX_BEAMS}. See --beams.")


def check_vehicles(data: Dataset) -> None:
    """Before a twin is fitted to `data`."""
    if not on_vehicles(data).any():
        raise InputError(
            f"The users of {data.quoted} are all fixed or drones, and a twin is fitted to an antenna on a moving "
            "vehicle. Use data with traffic.users of 1 or more."
        )


def _check_layer(data: Dataset) -> None:
    layer = data.view.layer
    if layer and layer.transmitter.startswith("beam"):
        raise InputError(
            f"The layer {layer.name!r} chose its transmitter by a label in each pass, which no shot counts. "
            "Make a layer with `beamtwin detect --transmitter gps`, or `--transmitter motion`."
        )
