"""Moving objects, found in a frame's samples alone: CFAR on the range-Doppler map, then angles, then clusters."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv

from beamtwin.scenes.settings.radar import RadarSettings
from beamtwin.sim.data.ranging import as_objects, cluster
from beamtwin.sim.radar.maps import doppler_spectrum, even_sines, power_of, ranges_m, speeds_mps, steering

FALSE_ALARMS = 1e-8
"""The chance that noise alone lifts a cell over the threshold, were the noise's level known."""
SIDELOBE = 0.01
SIDELOBE_CELLS = 4
"""A cell with less than that share of the power of one this near, in range or in speed, is a sidelobe."""
MAX_POINTS = 2048
ANGLES = 256
GAPS = (1.0, 3.0, 1.5)
"""Points belong to one object if they are this near: in range (m), across the line of sight (m), and in speed (m/s).
Range tells lanes apart, while angles are rough and a crossing car has no points where its Doppler is 0. With a
coarse waveform, a gap is two cells of the map."""
LONGEST_CAR_M = 7.0
LEAST_PAIR_POINTS = 16
TWO_BODIES = 0.78
"""A longer cluster is cut in two if that explains this share of its variance. For one even line it is 0.75."""
TARGET_HEIGHT_M = 0.8
"""A level row of antennas can't measure height. Echoes are taken to come from this far above the ground."""


class Points(NamedTuple):
    """The cells of a range-Doppler map that hold an echo, strongest first. Each field is (point,)."""

    range_m: np.ndarray
    speed_mps: np.ndarray
    sine: np.ndarray
    """Of the angle to the right."""
    snr_db: np.ndarray


class Mount(NamedTuple):
    """How a radar is installed, which is all that is known of the site. The default gives places in its own axes."""

    yaw_deg: float = 90.0
    tilt_deg: float = 0.0
    height_m: float | None = None
    """Above the ground."""
    offset_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """From the station."""


def find_points(samples: np.ndarray, radar: RadarSettings | None = None) -> Points:
    """Ordered-statistic CFAR: a cell must stand out from the median over all speeds at its range."""
    radar = radar or RadarSettings()
    spectrum = doppler_spectrum(samples, moving=True)
    power = power_of(spectrum).mean(axis=0)
    chirps = power.shape[1]
    # Where all speeds of a range are filled with echoes or with nothing, the whole map's level holds.
    median = np.partition(power, chirps // 2, axis=1)[:, chirps // 2]
    median = np.maximum(median, max(np.median(median), 1e-9 * power.max(), np.finfo(np.float32).tiny))
    row, column = np.nonzero(power > _threshold(len(spectrum)) * median[:, None])
    near = np.arange(-SIDELOBE_CELLS, SIDELOBE_CELLS + 1)[:, None]
    strongest_near = np.maximum(power[(row + near) % len(power), column], power[row, (column + near) % chirps])
    kept = np.flatnonzero(power[row, column] > SIDELOBE * strongest_near.max(axis=0))
    kept = kept[np.argsort(-power[row[kept], column[kept]], kind="stable")[:MAX_POINTS]]
    row, column = row[kept], column[kept]

    sines, weights = _beams(len(spectrum))
    sine = sines[power_of(spectrum[:, row, column].T @ weights.T).argmax(axis=1)]
    snr_db = 10 * np.log10(power[row, column] / median[row])
    return Points(ranges_m(radar, samples)[row], speeds_mps(radar, samples)[column], sine, snr_db)


def find_objects(samples: np.ndarray, radar: RadarSettings | None = None, mount: Mount | None = None) -> np.ndarray:
    """float32 (object, OBJECT_VALUES). The strength is the sum of its points' SNRs in dB, and the height is NaN."""
    radar = radar or RadarSettings()
    points = find_points(samples, radar)
    place_m = _seen_from_above(points, radar, mount or Mount())
    cell = radar.max_range_m / np.shape(samples)[1], 0, 2 * radar.max_speed_mps / np.shape(samples)[2]
    measured = np.column_stack([points.range_m, points.range_m * np.arcsin(points.sine), points.speed_mps])
    owner = cluster(measured / np.maximum(GAPS, np.multiply(2, cell)), 1)
    _split_pairs(owner, place_m, points.snr_db)
    strength = np.bincount(owner, points.snr_db)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, points.snr_db * values) / strength

    middle_m = np.column_stack([mean(place_m[:, 0]), mean(place_m[:, 1]), np.full(len(strength), np.nan)])
    # Points that are spread evenly along a line have a variance of its squared length over 12.
    length_m = np.sqrt(12 * mean(np.sum((place_m - middle_m[owner, :2]) ** 2, axis=1)))
    return as_objects(middle_m, strength, length_m, mean(points.speed_mps))


def _split_pairs(owner: np.ndarray, place_m: np.ndarray, weight: np.ndarray) -> None:
    """Renumber `owner` where two vehicles share ranges and speeds, and so make one cluster."""
    waiting = np.flatnonzero(np.bincount(owner) >= LEAST_PAIR_POINTS).tolist()
    while waiting:
        number = waiting.pop()
        own = np.flatnonzero(owner == number)
        share = weight[own] / weight[own].sum()
        offset = place_m[own] @ [1, 1j]
        offset -= share @ offset
        along = (offset * np.exp(-0.5j * np.angle(share @ offset**2))).real  # the cluster's long axis
        variance = share @ along**2
        if 12 * variance < LONGEST_CAR_M**2:
            continue
        # Otsu's method: the cut with most variance between its two sides.
        order = np.argsort(along)
        before, moment = np.cumsum(share[order])[:-1], np.cumsum((share * along)[order])[:-1]
        between = moment**2 / (before * (1 - before))
        if between.max() > TWO_BODIES * variance:
            waiting += [number, owner.max() + 1]
            owner[own[order[between.argmax() + 1 :]]] = waiting[-1]


def _seen_from_above(points: Points, radar: RadarSettings, mount: Mount) -> np.ndarray:
    """(point, 2): east and north of the station. If its beam clears the ground, targets are taken to be on its axis."""
    right_m = points.range_m * points.sine
    aside_squared = points.range_m**2 - right_m**2
    if mount.height_m is None or mount.tilt_deg < -radar.beamwidth_deg[1] / 2:
        ahead_m = np.sqrt(aside_squared) * np.cos(np.radians(mount.tilt_deg))
    else:
        ahead_m = np.sqrt(np.maximum(aside_squared - (mount.height_m - TARGET_HEIGHT_M) ** 2, 0))
    place = (ahead_m - 1j * right_m) * np.exp(1j * np.radians(mount.yaw_deg))
    return np.column_stack([place.real, place.imag]) + mount.offset_m[:2]


@cache
def _threshold(antennas: int) -> float:
    """Over the median. The mean of the noise's power over the antennas has a gamma distribution."""
    return float(gammainccinv(antennas, FALSE_ALARMS) / gammainccinv(antennas, 0.5))


@cache
def _beams(antennas: int) -> tuple[np.ndarray, np.ndarray]:
    sines = even_sines(ANGLES if antennas > 1 else 1)
    return sines, steering(antennas, sines)
