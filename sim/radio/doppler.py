"""Doppler shifts, for the paths of either engine."""

import math
from dataclasses import replace

import numpy as np

from beamtwin.common.constants import LIGHT_MPS
from beamtwin.common.jit import precise
from beamtwin.common.vectors import Vector
from beamtwin.scenes.world import Pass
from beamtwin.sim.paths import Paths, polylines
from beamtwin.sim.radio.algebra import as_tuple, dot
from beamtwin.sim.radio.candidates import segment_between
from beamtwin.sim.radio.records import NONE


def ue_velocity(a_pass: Pass) -> np.ndarray:
    """(frame, 3), in m/s: that of the body that carries the UE, or zero if none does."""
    if a_pass.transmitter < 0:
        return np.zeros((len(a_pass), 3))
    return np.array(a_pass.velocity_mps[:, a_pass.transmitter], float, order="C")


@precise.inner
def doppler_shift(
    points: np.ndarray, bodies: np.ndarray, body_velocity: np.ndarray, ue_velocity: Vector, wavenumber: float
) -> float:
    """The rate at which a path shortens, in wavelengths a second.

    points: (point, 3), from the BS to the UE. bodies: (interaction,), NONE on the site. body_velocity: (body, 3), m/s.
    By Fermat's principle, a point's sliding over its surface changes nothing to first order.
    """
    incoming, lengthening = segment_between(points, 0)[0], 0.0
    for step in range(len(bodies)):
        outgoing = segment_between(points, step + 1)[0]
        if bodies[step] != NONE:
            for axis in range(3):
                lengthening += body_velocity[bodies[step], axis] * (incoming[axis] - outgoing[axis])
        incoming = outgoing
    lengthening += dot(as_tuple(ue_velocity), incoming)
    return -lengthening * wavenumber / (2 * math.pi)


def with_doppler(paths: Paths, a_pass: Pass, station_m: np.ndarray, carrier_hz: float) -> Paths:
    """Paths that another engine found in a pass, with their Doppler shifts."""
    frame, shifts = paths.frame, np.zeros(len(paths.delay_s))
    points = polylines(paths.points_m, paths.interactions, station_m, a_pass.antenna_m[frame])
    velocity, wavenumber = np.array(a_pass.velocity_mps, float, order="C"), 2 * math.pi * carrier_hz / LIGHT_MPS
    _shifts(points, paths.bounces, paths.bodies, frame, velocity, ue_velocity(a_pass), wavenumber, shifts)
    return replace(paths, doppler_hz=shifts)


@precise.entry
def _shifts(
    points: np.ndarray,
    depths: np.ndarray,
    bodies: np.ndarray,
    frames: np.ndarray,
    body_velocity: np.ndarray,
    ue_velocity: np.ndarray,
    wavenumber: float,
    shifts: np.ndarray,
) -> None:
    for path, frame in enumerate(frames):
        met, at_ue = bodies[path, : depths[path]], ue_velocity[frame]
        shifts[path] = doppler_shift(points[path], met, body_velocity[frame], at_ue, wavenumber)
