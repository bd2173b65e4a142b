"""Range-Doppler and range-angle maps of a frame's samples, simulated or measured."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from beamtwin.common.errors import InputError
from beamtwin.scenes.settings.radar import RadarSettings


class RangeDoppler(NamedTuple):
    power: np.ndarray
    """(range, speed): the mean over the antennas. A point on a bin's middle has its received power there."""
    range_m: np.ndarray
    speed_mps: np.ndarray
    """Away from the radar."""


class RangeAngle(NamedTuple):
    power: np.ndarray
    """(range, angle): the mean over the chirps. A point on a bin's middle has its received power there."""
    range_m: np.ndarray
    angle_deg: np.ndarray
    """To the right of the radar's axis, in even steps of the sine."""


def range_doppler(samples: np.ndarray, radar: RadarSettings | None = None, *, moving: bool = False) -> RangeDoppler:
    """samples: complex (antenna, sample, chirp). radar: gives the axes their units; by default DeepSense's waveform.

    moving: leaves out what stands still, by taking the windowed mean over the chirps from each.
    """
    radar = radar or RadarSettings()
    spectrum = doppler_spectrum(samples, moving)
    return RangeDoppler(power_of(spectrum).mean(axis=0), ranges_m(radar, samples), speeds_mps(radar, samples))


def range_angle(
    samples: np.ndarray, radar: RadarSettings | None = None, *, moving: bool = False, angles: int = 64
) -> RangeAngle:
    """As `range_doppler`, with a beam steered to each of so many angles."""
    samples = _one_frame(samples)
    if moving:  # a plain mean would hold the sidelobes of what moves, and leave them behind as a ghost at rest
        samples = samples - (samples * _hann(samples.shape[2])).sum(axis=2, keepdims=True)
    spectrum = scipy.fft.fft(samples * _hann(samples.shape[1])[:, None], axis=1).transpose(1, 0, 2)
    covariance = spectrum @ spectrum.conj().transpose(0, 2, 1) / spectrum.shape[2]
    sines = even_sines(angles)
    weights = steering(len(samples), sines)
    power = ((weights @ covariance) * weights.conj()).sum(axis=2).real
    return RangeAngle(np.maximum(power, 0), ranges_m(radar or RadarSettings(), samples), np.degrees(np.arcsin(sines)))


def doppler_spectrum(samples: np.ndarray, moving: bool) -> np.ndarray:
    """complex64 (antenna, range, speed), with no speed in the middle."""
    samples = _one_frame(samples)
    taper, at_rest = _tapers(*samples.shape[1:])
    spectrum = scipy.fft.fft2(samples * taper, overwrite_x=True)
    if moving:
        leaks = np.flatnonzero(np.abs(at_rest) > 1e-4)
        spectrum[..., leaks] -= spectrum[..., [len(at_rest) // 2]] * at_rest[leaks]
    return spectrum


def _one_frame(samples: np.ndarray) -> np.ndarray:
    if np.ndim(samples) != 3 or not np.size(samples):
        raise InputError(f"These samples have the shape {np.shape(samples)}. Give one frame: (antenna, sample, chirp).")
    return np.asarray(samples, np.complex64)


@lru_cache(maxsize=4)
def _tapers(num_samples: int, chirps: int) -> tuple[np.ndarray, np.ndarray]:
    """The window (sample, chirp), which also moves no speed to the middle; and the spectrum of what stands still."""
    over_chirps = _hann(chirps) * np.exp(2j * np.pi * np.arange(chirps) * (chirps // 2) / chirps)
    return np.outer(_hann(num_samples), over_chirps).astype(np.complex64), np.fft.fft(over_chirps).astype(np.complex64)


def even_sines(count: int) -> np.ndarray:
    """From -1 up to 1, with 0 in the middle."""
    return (np.arange(count) - count // 2) * 2 / count


def steering(antennas: int, sines: np.ndarray) -> np.ndarray:
    """complex64 (angle, antenna): the weights that average the antennas in phase for each sine."""
    return (np.exp(-1j * np.pi * np.outer(sines, np.arange(antennas))) / antennas).astype(np.complex64)


def power_of(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def ranges_m(radar: RadarSettings, samples: np.ndarray) -> np.ndarray:
    count = np.shape(samples)[1]
    return np.arange(count) * radar.max_range_m / count


def speeds_mps(radar: RadarSettings, samples: np.ndarray) -> np.ndarray:
    count = np.shape(samples)[2]
    return (np.arange(count) - count // 2) * 2 * radar.max_speed_mps / count


def _hann(count: int) -> np.ndarray:
    """It sums to 1, so that a tone keeps its amplitude."""
    window = np.sin(np.pi * (np.arange(count) + 0.5) / count) ** 2
    return (window / window.sum()).astype(np.float32)
