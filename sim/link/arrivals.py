"""Paths as the array sees them: through both antennas' patterns and the air, in the array's own axes."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from beamtwin.common.constants import LIGHT_MPS
from beamtwin.common.jit import allocating
from beamtwin.scenes.station import Station
from beamtwin.sim.end_to_end import EndToEnd
from beamtwin.sim.link.elements import on_axis, polarisation, slants_deg, spherical_basis, tr38901_gain_db
from beamtwin.sim.link.gas import gas_loss_db_per_km
from beamtwin.sim.link.user_end import UserEnd, array_axes, user_end, user_fields
from beamtwin.sim.paths import Paths
from beamtwin.sim.weather import weather_loss_db_per_km

_gas_loss_db_per_km = lru_cache(gas_loss_db_per_km)


@dataclass(frozen=True, eq=False)
class Arrivals(EndToEnd):
    """Frame n owns rows offsets[n]:offsets[n + 1]. Nothing here depends on the array's size or on the waveform."""

    delay_s: np.ndarray
    amplitudes: np.ndarray
    """complex (user's polarisation, station's, path): between the arrays' centres, without the delay's phase."""
    direction: np.ndarray
    """(path, 3): right, down and forward. The first is the sine that a linear array steers by."""
    across: np.ndarray
    """(path, 2): the array's axis along the wavefront's two principal directions."""
    across_down: np.ndarray
    """(path, 2): likewise, its axis downwards."""
    curvature: np.ndarray
    """(path, 2): per metre in those directions, the greater first; 0 for a plane wave."""
    at_user: UserEnd | None
    """None without an array on the user."""

    @property
    def amplitude(self) -> np.ndarray:
        """complex (path,): that of the first polarisation at each end."""
        return self.amplitudes[0, 0]

    @property
    def power(self) -> np.ndarray:
        """(path,): linear gain at one element. The station splits its power between polarisations; the user adds."""
        return (self.amplitudes.real**2 + self.amplitudes.imag**2).sum(axis=(0, 1)) / self.amplitudes.shape[1]

    @property
    def angle_deg(self) -> np.ndarray:
        """(path,): right of boresight, on the cone about the array's axis; past 90 for a path from behind."""
        right, down, forward = self.direction.T
        return np.degrees(np.arctan2(right.copy(), np.copysign(np.hypot(down, forward), forward)))

    def late_energy_share(self, prefix_s: float) -> np.ndarray:
        """(frame,): the share of the energy that comes over `prefix_s` after the first path; NaN if there is none."""
        counts = np.diff(self.offsets)
        frame = self.frame
        first_s = np.repeat(np.minimum.reduceat(self.delay_s, self.offsets[:-1][counts > 0]), counts[counts > 0])
        power = self.power
        late = np.bincount(frame, power * (self.delay_s - first_s > prefix_s), len(self))
        total = np.bincount(frame, power, len(self))
        return np.divide(late, total, out=np.full(len(self), np.nan), where=total > 0)


def arrive(
    paths: Paths,
    station: Station,
    user_axes: np.ndarray | None = None,
    *,
    element_pattern: bool = True,
    time_s: float = 0.0,
) -> Arrivals:
    """The paths at the station's array, `time_s` after their frames: each has turned by its Doppler shift.

    user_axes: (frame, 3, 3), the axes of the user's body, for an array on the user.
    """
    array, user, count = station.array, station.user_array, len(paths.delay_s)
    if user is None:
        user_slant_rad = math.radians(array.user_polarisation_deg)
        fields = [np.tile([math.cos(user_slant_rad), math.sin(user_slant_rad)], (count, 1))]
    else:
        user_mount, tr38901 = array_axes(user, user_axes, len(paths)), element_pattern and user.element == "tr38901"
        user_slants_deg = slants_deg(array.user_polarisation_deg, user.dual_polarised)
        fields = [user_fields(paths, user_mount, slant_deg, tr38901) for slant_deg in user_slants_deg]

    # Fresh copies in double precision give the kernels one signature, however the paths were stored.
    delay_s, radii_m = np.array(paths.delay_s, float), np.array(paths.radii_m, float)
    towards, jones = np.array(paths.station_direction, float, order="C"), np.array(paths.jones, complex, order="C")
    radius_angle_rad = paths.radius_angle_rad + (radii_m[:, 0] > radii_m[:, 1]) * (np.pi / 2)
    mount = station.array_axes
    amplitudes = np.empty((len(fields), array.num_polarisations, count), complex)
    direction, across = np.empty((count, 3)), np.empty((3, count, 2))
    for number, slant_deg in enumerate(slants_deg(array.polarisation_deg, array.dual_polarised)):
        loss_db = delay_s * (_air_loss_db_per_km(station, slant_deg) * LIGHT_MPS / 1000)
        for field, amplitude in zip(fields, amplitudes[:, number], strict=True):
            element = math.radians(slant_deg), element_pattern and array.element == "tr38901"
            _project(towards, jones, field, radius_angle_rad, loss_db, mount, *element, amplitude, direction, across)
    if time_s:
        amplitudes *= np.exp(2j * np.pi * time_s * np.asarray(paths.doppler_hz, float))

    curvature, user_curvature = np.zeros((2, count, 2))
    if array.wavefront == "spherical":
        wavelength_m = LIGHT_MPS / station.radio.carrier_hz
        curvature[:, 0] = 1 / np.maximum(np.minimum(*radii_m.T), wavelength_m)
        curvature[:, 1] = 1 / np.maximum(np.maximum(*radii_m.T), wavelength_m)
        if user is not None:
            rest_m = delay_s[:, None] * LIGHT_MPS - np.sort(radii_m, axis=1)
            np.divide(1, rest_m, out=user_curvature, where=rest_m > wavelength_m)
    at_user = None
    if user is not None:
        principal = (across[..., None] * mount[:, None, None]).sum(axis=0)
        at_user = user_end(paths, user_mount, principal, user_curvature)
    offsets = np.array(paths.offsets, np.int64)
    return Arrivals(offsets, delay_s, amplitudes, direction, across[0], across[1], curvature, at_user)


def _air_loss_db_per_km(station: Station, slant_deg: float) -> float:
    air, carrier_ghz = station.receiver, station.radio.carrier_ghz
    gas = air.gas_absorption * _gas_loss_db_per_km(
        carrier_ghz, air.temperature_c, air.pressure_hpa, air.water_vapour_g_m3
    )
    return gas + weather_loss_db_per_km(station.weather, carrier_ghz, slant_deg, air.temperature_c)


@allocating(error_model="numpy")
def _project(
    towards: np.ndarray,
    jones: np.ndarray,
    user_field: np.ndarray,
    radius_angle_rad: np.ndarray,
    loss_db: np.ndarray,
    axes: np.ndarray,
    slant_rad: float,
    tr38901: bool,
    amplitude: np.ndarray,
    direction: np.ndarray,
    across: np.ndarray,
) -> None:
    """Fill the last three arrays. across: (array's axis, path, principal direction)."""
    slant_cos, slant_sin = math.cos(slant_rad), math.sin(slant_rad)
    for path in range(len(amplitude)):
        unit, theta_hat, phi_hat = spherical_basis(towards[path, 0], towards[path, 1], towards[path, 2])
        right, down, forward = on_axis(axes, 0, unit), on_axis(axes, 1, unit), on_axis(axes, 2, unit)
        direction[path, 0], direction[path, 1], direction[path, 2] = right, down, forward

        on_theta, on_phi = polarisation(on_axis(axes, 1, theta_hat), on_axis(axes, 1, phi_hat), slant_cos, slant_sin)
        gain_db = -loss_db[path]
        if tr38901:
            gain_db += tr38901_gain_db(right, down, forward)
        amplitude[path] = math.exp(gain_db * (math.log(10) / 20)) * (
            user_field[path, 0] * (jones[path, 0, 0] * on_theta + jones[path, 0, 1] * on_phi)
            + user_field[path, 1] * (jones[path, 1, 0] * on_theta + jones[path, 1, 1] * on_phi)
        )

        cos, sin = math.cos(radius_angle_rad[path]), math.sin(radius_angle_rad[path])
        for axis in range(3):
            on_theta, on_phi = on_axis(axes, axis, theta_hat), on_axis(axes, axis, phi_hat)
            across[axis, path, 0], across[axis, path, 1] = cos * on_theta + sin * on_phi, cos * on_phi - sin * on_theta
