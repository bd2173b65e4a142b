"""Choosing a radio engine, and listing the paths to given points."""

import logging
import os
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.tables.points import read_points
from beamtwin.scenes.importers.scene import MAX_COORDINATE_M, MaterialMap, load_scene
from beamtwin.scenes.materials import check_custom, range_notes
from beamtwin.scenes.scenario import Scenario, as_station
from beamtwin.scenes.settings.materials import MaterialSettings
from beamtwin.scenes.settings.radio import RadioSettings
from beamtwin.scenes.site_files import scene_file
from beamtwin.scenes.station import Station
from beamtwin.scenes.world import Pass, RadioMesh, Site
from beamtwin.sim.paths import Interaction, Paths

MIN_RANGE_M = 0.01

logger = logging.getLogger(__name__)


class Engine(Protocol):
    """What both tracers offer."""

    def trace(self, a_pass: Pass) -> Paths: ...

    def trace_users(self, a_pass: Pass) -> list[Paths]: ...

    def trace_points(self, points_m: np.ndarray) -> Paths: ...


def make_tracer(station: Station | Scenario, site: Site) -> Engine:
    """The tracer that `radio.engine` names, set up for a station. A scenario stands for its station 0."""
    station = as_station(station)
    engine = _engine(site.radio, np.array(station.position_m), station.radio, station.materials, site.foliage)
    if station.radio.glint_m2 and station.radio.max_depth:
        from beamtwin.sim.glints import GlintingTracer

        return GlintingTracer(engine, station, site)
    return engine


def _engine(
    mesh: RadioMesh,
    station_m: np.ndarray,
    radio: RadioSettings,
    materials: Sequence[MaterialSettings],
    foliage: np.ndarray | None = None,
) -> Engine:
    check_custom(materials, mesh.material_names)
    if radio.engine == "sionna":
        from beamtwin.sim.sionna import SionnaTracer

        return SionnaTracer(mesh, station_m, radio, materials, foliage)
    from beamtwin.sim.radio import Tracer

    return Tracer(mesh, station_m, radio, materials, foliage)


def trace(
    scene: StrPath | RadioMesh,
    tx: ArrayLike,
    rx: StrPath | ArrayLike,
    carrier_ghz: float,
    *,
    depth: int = 3,
    diffraction: bool = True,
    engine: str = "native",
    material_map: MaterialMap = (),
    materials: Sequence[MaterialSettings] = (),
    up: str | None = None,
    scale: float | None = None,
) -> dict[str, np.ndarray]:
    """Every path from `tx` to each point of `rx`, between isotropic, vertically polarised antennas, with no gas loss.

    scene: a Sionna or Mitsuba XML file or a mesh, read by `load_scene` with `material_map`, `up` and `scale`.
    rx: (point, 3), in metres, or a CSV, NPY or MAT file of x, y and z.

    Returns columns, one row for each path, by receiver and then by delay; `pandas.DataFrame` takes them as they are.
    `rx` counts from 0, `phase_rad` includes the carrier's delay, `bounces` counts interactions of any kind, and
    `diffractions` counts those at edges.
    """
    settings = {"carrier_ghz": carrier_ghz, "max_depth": depth, "diffraction": diffraction, "engine": engine}
    radio = Scenario(name="trace").override({f"radio.{key}": value for key, value in settings.items()}).radio
    station_m = _points(tx, "tx")
    if len(station_m) != 1:
        raise InputError(f"tx holds {len(station_m)} points. Give one, as x,y,z.")
    rx_name = str(rx) if isinstance(rx, str | os.PathLike) else "rx"
    users_m = _points(read_points(rx) if isinstance(rx, str | os.PathLike) else rx, rx_name)
    near = np.flatnonzero(np.linalg.norm(users_m - station_m, axis=1) < MIN_RANGE_M)
    if len(near):
        raise InputError(f"{rx_name}: point {near[0]} (from 0) is within 1 cm of the transmitter. Move or remove it.")

    mesh = scene if isinstance(scene, RadioMesh) else load_scene(scene_file(scene), material_map, up=up, scale=scale)
    try:
        notes = range_notes(mesh.material_names, radio.carrier_hz, materials)
    except InputError as error:
        raise InputError(f"{'scene' if isinstance(scene, RadioMesh) else scene}: {error}") from error
    for note in notes:
        logger.info(note)
    return _columns(_engine(mesh, station_m[0], radio, materials).trace_points(users_m), radio.carrier_hz)


def _points(values: ArrayLike, name: str) -> np.ndarray:
    try:
        points = np.atleast_2d(np.asarray(values, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not made of numbers. Give each point as x,y,z in metres.") from error
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise InputError(f"{name} has {len(points)} points of {points.shape[-1]} numbers. Give each point as x,y,z.")
    bad = np.flatnonzero(~(np.abs(points) < MAX_COORDINATE_M).all(axis=1))
    if len(bad):
        raise InputError(f"{name}: point {bad[0]} (from 0) is {points[bad[0]].tolist()}. Give three numbers in metres.")
    return points


def _columns(paths: Paths, carrier_hz: float) -> dict[str, np.ndarray]:
    order = np.lexsort((paths.delay_s, paths.frame))
    order = order[paths.jones[order, 0, 0] != 0]
    delay_s = paths.delay_s[order]
    amplitude = paths.jones[order, 0, 0] * np.exp(-2j * np.pi * (carrier_hz * delay_s % 1))
    return {
        "rx": paths.frame[order],
        "delay_s": delay_s,
        "gain_db": 20 * np.log10(np.abs(amplitude)),
        "phase_rad": np.angle(amplitude),
        "bounces": paths.bounces[order],
        "diffractions": np.count_nonzero(paths.interactions[order] == Interaction.DIFFRACTION, axis=1),
    }
