"""A view with fewer beams."""

from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.threads import chunks
from beamtwin.sim.data.links import CHOOSE_ONE
from beamtwin.sim.data.schema import best_beam

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset


def with_beams(data: "Dataset", num_beams: int) -> "Dataset":
    """As `Dataset.with_beams`."""
    sizes = {data.source.about.station_beams[n] for n in data.station_numbers if data.source.about.station_beams}
    if len(sizes - {0}) == 1 and data.codebook_size not in sizes and data.view.stations != data.station_numbers:
        return data.at_station(*data.station_numbers).with_beams(num_beams)
    if sizes - {0, data.codebook_size}:
        raise InputError(f"The stations of {data.quoted} have codebooks of several sizes. {CHOOSE_ONE}")
    if num_beams == data.num_beams:
        return data
    if num_beams < 1 or data.num_beams % num_beams:
        raise InputError(f"{data.quoted} has {data.num_beams} beams; ask for a divisor of that, not {num_beams}.")
    kept = data.beam_layout.evenly_spaced(num_beams)
    power, true_power = np.empty((2, len(data), num_beams))
    best = np.empty(len(data))
    for frames in chunks(len(data), 2**16):  # the hidden beams are never all in memory
        part = data.subset(frames)
        power[frames], true_power[frames] = part.power[:, kept], part.true_power[:, kept]
        best[frames] = part.true_power.max(axis=1)
    share = np.divide(true_power.max(axis=1), best, out=np.ones(len(data)), where=best > 0)
    with np.errstate(divide="ignore"):
        snr_db = data.snr_db + 10 * np.log10(share)
    beam = np.where(data.outage, -1, best_beam(power))
    in_codebook = np.asarray(data.view.beams_kept or range(data.num_beams))[kept]
    own_fields = data.source.about.own_fields
    own = {name: data.column(name)[..., kept] for name, field in own_fields.items() if field.per_beam}
    thinned = data.replace(**own, power=power, true_power=true_power, snr_db=snr_db, beam=beam)
    return thinned.with_view(beams_kept=tuple(in_codebook.tolist()))
