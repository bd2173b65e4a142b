"""All links of a dataset at once: what each user receives of each station, and the SINR that this leaves."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.threads import chunks
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import LinkGrid
from beamtwin.sim.data.opening import open_data
from beamtwin.sim.link import Codebook, Link, PairCodebook
from beamtwin.sim.link.interference import SILENT, on_beams, sinr_of_links
from beamtwin.sim.link.receiver import noise_dbm

CHANNEL_VALUES = 2**20
"""Channel values that are held at a time."""


@dataclass(frozen=True, eq=False)
class Downlink:
    """A dataset's true powers in milliwatts, by `station_id` and `user_id`. `sinr` takes the first two fields."""

    received_mw: np.ndarray
    """(moment, station, user, beam). 0 for a beam that a station lacks, and NaN for a link that a view leaves out."""
    noise_mw: np.ndarray
    """(station,)."""
    num_beams: np.ndarray
    """(station,): 0 for a camera alone, and for a station that has no frame in the data."""
    user_beams: int = 1
    """With an array on the user, a station's beams are pairs: so many of the user's, each with all of the station's."""

    @property
    def station_beams(self) -> np.ndarray:
        """(station,): the number of its own beams."""
        return self.num_beams // self.user_beams

    @cached_property
    def best_beam(self) -> np.ndarray:
        """int (moment, station, user): the station's beam of each link's strongest pair."""
        return self.received_mw.argmax(axis=-1) % np.maximum(self.station_beams, 1)[:, None]

    @classmethod
    def of(cls, data: Dataset) -> "Downlink":
        if data.scenario is None or not len(data):
            raise InputError(f"{data.quoted} has no simulated links. Use a dataset written by `beamtwin simulate`.")
        moments, stations, users = LinkGrid.of(data).frames.shape
        received_mw, num_beams = np.zeros((moments, stations, users, data.num_beams)), np.zeros(stations, int)
        for number, (own, step) in _radio_links(data).items():
            num_beams[number] = own.num_beams
            received_mw[:, number, :, : own.num_beams] = np.nan
            received_mw[step, number, own.user_id, : own.num_beams] = own.link.unit_mw * own.true_power
        noise_mw = np.array([10 ** (noise_dbm(station) / 10) for station in data.scenario.all_stations()])
        user = data.scenario.user_array
        return cls(received_mw, noise_mw, num_beams, math.prod(user.beam_counts(user.oversampling)) if user else 1)


def sinr_db(
    data: Dataset | StrPath,
    serving: ArrayLike | None = None,
    beam: ArrayLike | None = None,
    *,
    per_subcarrier: bool = False,
) -> np.ndarray:
    """The downlink SINR, (moment, user) or (moment, user, subcarrier); -inf for a user that gets no signal.

    serving: each user's station, broadcast to (moment, user); -1 for none. By default, that with the highest SNR.
    beam: each station's beam, broadcast to (moment, station); -1 for a silent one. By default a user is served on its
        best beam, while every other station aims at the first of its own users, or is silent if it has none.

    A user with an array listens on its best beam towards the beam that serves it, and hears the other stations on that.
    """
    data = open_data(data)
    downlink = Downlink.of(data)
    best_mw = downlink.received_mw.max(axis=-1)
    serving = _strongest(best_mw, downlink) if serving is None else _checked_serving(serving, downlink)
    if beam is None:
        link_beam = _with_own_beams(_aimed_at_others(serving, best_mw, downlink), serving, downlink)
    else:
        link_beam = _checked_beam(beam, downlink)
    if downlink.user_beams > 1:
        link_beam = _paired(link_beam, serving, downlink)
    if per_subcarrier:
        ratio = np.moveaxis(sinr_of_links(_by_subcarrier_mw(data, link_beam), downlink.noise_mw, serving), 0, -1)
    else:
        ratio = sinr_of_links(on_beams(downlink.received_mw, link_beam), downlink.noise_mw, serving)
    with np.errstate(divide="ignore"):
        return 10 * np.log10(ratio)


def interference_mw(data: Dataset) -> np.ndarray:
    """(frame,): what each link's user would hear of the other stations if this link served it on its best beam.

    All other users stay on their strongest stations, which aim as in `sinr_db`.
    """
    if len(data.station_numbers) == 1:
        return np.zeros(len(data))
    downlink = Downlink.of(data)
    best_mw = downlink.received_mw.max(axis=-1)
    others_beam = _aimed_at_others(_strongest(best_mw, downlink), best_mw, downlink)
    link_mw = np.zeros(best_mw.shape)
    for number in np.flatnonzero(downlink.num_beams):
        serving = np.full_like(others_beam[:, 0], number)
        link_beam = _paired(_with_own_beams(others_beam, serving, downlink), serving, downlink)
        link_beam[:, number] = SILENT
        link_mw[:, number] = np.nansum(on_beams(downlink.received_mw, link_beam), axis=1)
    return link_mw[np.searchsorted(np.unique(data.moment), data.moment), data.station_id, data.user_id]


def _radio_links(data: Dataset) -> dict[int, tuple[Dataset, np.ndarray]]:
    """For each station with a radio: its frames, and each one's place among the data's moments."""
    moments, views = np.unique(data.moment), map(data.at_station, data.station_numbers)
    return {own.station.number: (own, np.searchsorted(moments, own.moment)) for own in views if own.station.has_radio}


def _strongest(best_mw: np.ndarray, downlink: Downlink) -> np.ndarray:
    snr = np.nan_to_num(best_mw) / downlink.noise_mw[:, None]
    return np.where(snr.max(axis=1) > 0, snr.argmax(axis=1), SILENT)


def _aimed_at_others(serving: np.ndarray, best_mw: np.ndarray, downlink: Downlink) -> np.ndarray:
    """int (moment, station, user): each station's beam towards the first of its users, other than this one."""
    serves = _is_serving(serving, downlink) & (best_mw != 0)
    first = serves.argmax(axis=-1, keepdims=True)
    is_first = np.arange(serves.shape[-1]) == first
    second = (serves & ~is_first).argmax(axis=-1, keepdims=True)
    has_other = serves.sum(axis=-1, keepdims=True) > serves
    return np.where(has_other, np.take_along_axis(downlink.best_beam, np.where(is_first, second, first), -1), SILENT)


def _with_own_beams(link_beam: np.ndarray, serving: np.ndarray, downlink: Downlink) -> np.ndarray:
    """The same (moment, station, user) beams, but each user's own station aims at it."""
    return np.where(_is_serving(serving, downlink), downlink.best_beam, link_beam)


def _is_serving(serving: np.ndarray, downlink: Downlink) -> np.ndarray:
    return np.arange(len(downlink.num_beams))[:, None] == serving[:, None, :]


def _paired(link_beam: np.ndarray, serving: np.ndarray, downlink: Downlink) -> np.ndarray:
    """int (moment, station, user): the pair of each station's beam with the beam that each user listens on."""
    pairs = link_beam[..., None] + np.arange(downlink.user_beams) * downlink.station_beams[:, None, None]
    heard_mw = np.take_along_axis(downlink.received_mw, pairs, axis=-1)
    user_beam = np.take_along_axis(heard_mw.argmax(axis=-1), serving[:, None, :], axis=1)
    return np.where(link_beam == SILENT, SILENT, link_beam + user_beam * downlink.station_beams[:, None])


def _checked_serving(given: ArrayLike, downlink: Downlink) -> np.ndarray:
    moments, _, users, _ = downlink.received_mw.shape
    serving, radios = _broadcast(given, "serving", moments, users, "user"), np.flatnonzero(downlink.num_beams)
    if len(wrong := np.setdiff1d(serving, [SILENT, *radios])):
        raise InputError(
            f"serving names station {wrong[0]}. Those with a radio here are {radios.tolist()}; -1 is none."
        )
    return serving


def _checked_beam(given: ArrayLike, downlink: Downlink) -> np.ndarray:
    moments, stations, users, _ = downlink.received_mw.shape
    beam = np.where(downlink.num_beams > 0, _broadcast(given, "beam", moments, stations, "station"), SILENT)
    if (wrong := (beam < SILENT) | (beam >= downlink.station_beams)).any():
        step, number = np.argwhere(wrong)[0]
        raise InputError(
            f"beam is {beam[step, number]} for station {number}. Give 0 to {downlink.station_beams[number] - 1}, or -1 "
            "to keep it silent."
        )
    return np.broadcast_to(beam[..., None], (moments, stations, users))


def _broadcast(given: ArrayLike, name: str, moments: int, count: int, axis: str) -> np.ndarray:
    values = np.asarray(given)
    fits = values.ndim <= 2 and all(a in (1, b) for a, b in zip(values.shape[::-1], (count, moments), strict=False))
    if not fits or values.dtype.kind not in "iu":
        raise InputError(
            f"{name} is {values.dtype} of shape {values.shape}. Give whole numbers that broadcast to (moment, {axis}), "
            f"here {moments, count}."
        )
    return np.broadcast_to(values.astype(int), (moments, count))


def _by_subcarrier_mw(data: Dataset, link_beam: np.ndarray) -> np.ndarray:
    """(subcarrier, moment, station, user): |h_k^T f|^2 times the whole transmit power, as the noise is of the band."""
    assert data.scenario is not None
    link_mw = np.zeros((data.scenario.ofdm.num_subcarriers, *link_beam.shape))
    for number, (own, step) in _radio_links(data).items():
        link, beam = own.link, link_beam[step, number, own.user_id]
        link_mw[:, :, number] = np.nan
        for part in chunks(len(own), max(CHANNEL_VALUES // link.frame_values, 1)):
            power = _tone_power(own.mimo_channel(part), link, own.codebook.select(beam[part]))
            link_mw[:, step[part], number, own.user_id[part]] = link.unit_mw * power
    return np.where(link_beam == SILENT, 0.0, link_mw)


def _tone_power(channel: np.ndarray, link: Link, beams: Codebook) -> np.ndarray:
    """(subcarrier, frame), of a `mimo_channel` with one beam for each frame."""
    array, weights = link.station.array, beams.weights
    user_weights = beams.user_weights if isinstance(beams, PairCodebook) else np.ones((len(channel), 1))
    by_end = channel.reshape(*channel.shape[:2], -1, user_weights.shape[1], array.num_polarisations, array.size)
    response = np.einsum("fkpuqm,fu,fm->kfpq", by_end, user_weights, weights)
    return np.sum(np.abs(response) ** 2, axis=(2, 3)) / array.num_polarisations
