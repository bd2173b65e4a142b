"""Observing again, station by station: only the sensors that a point's keys reach, and only those that are needed."""

import hashlib
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from beamtwin.analysis.sweeps.link_scores import LinkPoint
from beamtwin.analysis.sweeps.relink import as_simulated, check_own_view, hidden_labels, simulated, with_link
from beamtwin.common.errors import InputError
from beamtwin.common.executor import Executor
from beamtwin.learning.detect.catalogue import Detector
from beamtwin.learning.detect.layers import DetectionLayer
from beamtwin.learning.detect.running import make_layer
from beamtwin.scenes.scenario import Scenario
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.store import StoreSource
from beamtwin.sim.reobserving import (
    Declaration,
    Renewed,
    conditions,
    declarations,
    keeps_drives,
    observe_again,
    same_frames,
    to_run,
    world,
)
from beamtwin.sim.sensors import Sensor
from beamtwin.sim.sensors.camera import Camera
from beamtwin.sim.sensors.radio import BeamPowers, Propagation


class Recordings:
    """Gives each link the dataset's own paths and pictures where they hold, and makes the rest once, in `folder`."""

    def __init__(
        self,
        data: Dataset,
        links: Sequence[LinkPoint],
        fields: Collection[str],
        sensors: Sequence[Sensor],
        folder: Path,
        executor: Executor,
        detector: Detector | None = None,
    ) -> None:
        """Refuses what can't be observed again for these links.

        fields: those that the models read. detector: finds the boxes and masks in each point's own images.
        """
        self.data, self.folder, self.executor, self.detector = data, folder, executor, detector
        needs_images = detector is not None and detector.reads_images
        if detector is not None:
            fields = {*fields, "position"}  # the GPS chooses the UE among what is detected
        self.scenario, self.keep_pictures = simulated(data), needs_images or "has_image" in fields
        self.declared = declarations(data, sensors, needs_images)
        if not self.keep_pictures:
            self.declared = list(map(_without_images, self.declared))
        if _is_format_1(data):  # its tracer and its boxes were not today's, so no point may keep what another renews
            self.declared = [
                replace(one, is_recorded=all(self._holds(one, link) for link in links)) for one in self.declared
            ]
        self.tracer = next(one for one in self.declared if isinstance(one.sensor, Propagation))
        self.inputs = [
            one
            for one in self.declared
            if not isinstance(one.sensor, Propagation | BeamPowers) and not set(one.fields).isdisjoint(fields)
        ]
        """The sensors whose fields the models read, apart from the radio."""
        self._layers: dict[Hashable, DetectionLayer] = {}
        self.new_scenes = self._check(links)
        """The scenarios under which something is observed again, each once."""

    def own_frames(self, link: LinkPoint) -> Dataset | None:
        """The dataset's frames of this link's station; None if the point has other drives, users or radios."""
        return self.data.at_station(link.station.number) if self._has_frames(link) else None

    def traced(self, link: LinkPoint) -> Dataset:
        """The station's frames with the point's paths. A user who is not in the scene has no link to score."""
        own = self.own_frames(link)
        if own is not None and self._holds(self.tracer, link):
            frames = as_simulated(own)
        else:
            frames = self._observe(link, [self.tracer], None)
            frames = frames if own is None else same_frames(frames, own)
        return frames.subset((frames.user_id == 0) | np.isfinite(frames.true_position[:, 0]))

    def seen(self, link: LinkPoint, traced: Dataset) -> Dataset:
        """The frames of `traced` with the inputs that the point's sensors give the models."""
        own, stale = self.own_frames(link), self._stale_inputs(link)
        frames = traced if own is None else same_frames(own, traced)
        if stale:
            observed = self._observe(link, to_run(stale, self.declared), int(traced.moment.max()) + 1)
            names = [name for one in stale for name in one.fields]
            frames = Dataset(Renewed(frames, same_frames(observed, traced), names))
        return frames if self.detector is None else self._detected(link, frames, self.detector)

    def _detected(self, link: LinkPoint, frames: Dataset, detector: Detector) -> Dataset:
        """The frames with the detector's boxes and masks. Points with the same images and GPS share its work."""
        if not link.station.camera.enabled:
            return frames
        frames = with_link(frames, frames, link.scenario)  # the choice of the UE has to know the point's camera
        reads = [section for one in self.inputs if {"box", "position"} & set(one.fields) for section in one.reads]
        key = conditions(link.scenario, link.station.number, reads), len(frames)
        if key not in self._layers:
            self._layers[key] = make_layer(frames, detector, detector.name, None, "gps", self.executor)
        return self._layers[key].apply(frames)

    def _observe(self, link: LinkPoint, sensors: Sequence[Declaration], moments: int | None) -> Dataset:
        number = link.station.number
        settings = [(one.name, conditions(link.scenario, number, one.reads)) for one in sensors]
        return observe_again(
            as_simulated(self.data),
            link.scenario,
            sensors,
            [number],
            moments=moments,
            folder=self.folder / hashlib.sha256(repr((settings, moments)).encode()).hexdigest()[:16],
            executor=self.executor,
            keep_pictures=self.keep_pictures,
        )

    def _has_frames(self, link: LinkPoint) -> bool:
        number = link.station.number
        has_radio = number < self.scenario.num_stations and self.scenario.station(number).has_radio
        return has_radio and world(link.scenario) == world(self.scenario)

    def _holds(self, sensor: Declaration, link: LinkPoint) -> bool:
        return sensor.holds(self.scenario, link.scenario, link.station.number)

    def _stale_inputs(self, link: LinkPoint) -> list[Declaration]:
        lender = link.station.number if self.data.view.camera is None else self.data.view.camera
        return [
            one
            for one in self.inputs
            if not self._holds(one, link) or not one.holds(self.scenario, link.scenario, lender)
        ]

    def _check(self, links: Sequence[LinkPoint]) -> list[Scenario]:
        scenes: dict[Scenario, None] = {}
        stale: set[Declaration] = set()
        read_again: set[str] = set()
        own_files = self.scenario.named_files()
        for link in links:
            inputs = self._stale_inputs(link)
            running = to_run(inputs, self.declared) + ([] if self._holds(self.tracer, link) else [self.tracer])
            if not running:
                continue
            scenes[link.scenario] = None
            stale.update(inputs)
            sections = {"site", *(section for one in running for section in one.reads)}
            if not keeps_drives(self.scenario, link.scenario):
                sections.add("traffic")
            named = link.scenario.named_files().items()
            read_again |= {key.split(".")[0] for key, file in named if own_files.get(key) == file} & sections
        if not all(map(self._has_frames, links)):
            self._check_whole()
        for sensor in self.inputs:
            if sensor in stale:
                self._check_renewable(sensor)
        self.data.source.check_inputs(read_again)
        return list(scenes)

    def _check_whole(self) -> None:
        own = as_simulated(self.data)
        every_row = np.flatnonzero(np.isin(Dataset(own.source).station_id, own.station_id))
        radios = [station.number for station in self.scenario.all_stations() if station.has_radio]
        hidden = hidden_labels(self.data) & np.isin(self.data.station_id, radios)
        if not np.array_equal(own.rows, every_row) or hidden.any():
            raise InputError(
                "Other drives, users or stations have other frames and labels than those that this view of "
                f"{self.data.quoted} picks. Sweep the whole dataset, without a layer."
            )

    def _check_renewable(self, sensor: Declaration) -> None:
        check_own_view(self.data)
        if sensor.sensor is None:
            raise InputError(
                f"A model reads a field of your sensor {sensor.name} ({', '.join(sensor.fields)}), whose values "
                f"change with the keys of this sweep. Give that sensor, so that it can observe again: --sensor "
                f"MODULE:{sensor.name}, or sensors= in Python."
            )
        if "box" in sensor.fields and (
            self.data.view.layer or not np.array_equal(self.data.box, as_simulated(self.data).box, equal_nan=True)
        ):
            raise InputError(
                "A detector's layer belongs to the dataset's own images. To detect in each point's, give --detector "
                "in place of --layer."
            )


def _without_images(declared: Declaration) -> Declaration:
    """For models that read no image. The weather changes no true box or mask, so the camera need not look again."""
    if not isinstance(declared.sensor, Camera):
        return declared
    return replace(declared, reads=Camera(images=False).reads)


def _is_format_1(data: Dataset) -> bool:
    source = as_simulated(data).source
    return isinstance(source, StoreSource) and source.manifest.format == 1
