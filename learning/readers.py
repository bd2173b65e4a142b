"""How each input is read from one frame of a dataset. To give a new input a name, add a line to `READERS`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.threads import thread_map
from beamtwin.learning import radar_pictures
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.lidar import panorama
from beamtwin.sim.data.ranging import RANGING_SENSORS, scan_file
from beamtwin.sim.data.schema import MASK_SIZE

MAX_RECORDS = 64
"""Of a ragged field, a model reads this many of a frame's values, evenly spaced."""
MAX_BOXES = 16
"""Of a frame's objects, a model reads this many of the largest."""
THUMBNAIL_PX = (48, 16)
POWER_RANGE_DB = 60
"""A power is read as no further than this under the strongest that is read with it."""
LEAST_POWER = 1e-30

CAMERA = "The camera"
RADIO = "The radio"

POSITIONS = ("position", *RANGING_SENSORS)
"""The inputs that are the UE's place in metres from the station: by its GPS, or as a sensor detected it."""
POINTS = ("box", *POSITIONS)


@dataclass(frozen=True)
class Reader:
    """Any field of numbers, a sensor's included. A ragged one is a set of records, such as detected objects."""

    field: str
    sensor: str
    """What gives it, to start a sentence."""
    detected = False
    """Whether a detector's layer replaces it."""
    is_slow = False
    """Whether it takes so long to read that a study should keep it."""

    def present(self, data: Dataset) -> np.ndarray:
        """bool (frame,): whether each frame has it."""
        if self.is_set(data):
            return np.array([data.source.records(self.field, row) is not None for row in data.rows.tolist()], bool)
        values = self.stored(data)
        within_frame = tuple(range(1, values.ndim))
        present = np.isfinite(values).all(axis=within_frame)
        own = data.source.about.own_fields.get(self.field)
        if own is not None and own.absent is not None:
            present &= (values != own.absent).any(axis=within_frame)
        return present

    def recorded(self, data: Dataset) -> np.ndarray:
        """bool (frame,): whether the data holds what the sensor gave, be the UE in it or not."""
        if self.field in data.source.about.own_fields and not self.is_set(data):
            return self.present(data) | self._is_simulated_at_station(data)
        return self.present(data)

    def stored(self, data: Dataset) -> np.ndarray:
        """(frame, ...) in the compact form that a window keeps. A complex field gains a last axis of its two parts."""
        if self.is_set(data):
            return self._padded(data)
        if not data.has_column(self.field) or data.column(self.field).dtype.kind not in "biufc":
            known = [*READERS, "probes:N", *data.source.about.own_fields]
            raise InputError(f"There is no input {self.field!r} in {data.quoted}. {suggest(self.field, known)}")
        return _as_real(data.column(self.field))

    def decoded(self, data: Dataset, stored: np.ndarray) -> np.ndarray:
        """What a model reads, as float32, from values of `stored` with any leading axes."""
        return stored.astype(np.float32, copy=False)

    def is_set(self, data: Dataset) -> bool:
        """Whether a frame is (record, numbers + 1), in no order. The last number is 0 for padding, and else 1."""
        fields = data.source.about.fields
        return self.field in fields and fields[self.field].ragged and self.field != "objects"

    def stored_bytes(self, data: Dataset) -> float:
        """What one frame's input takes to store or send."""
        return 4 * self.stored(data.subset(slice(1))).size

    def _is_simulated_at_station(self, data: Dataset) -> np.ndarray:
        """bool (frame,). A simulated sensor records every frame at each station where it ever gives a value."""
        works = np.zeros(len(data), bool)
        for frames, member in data.members():
            if member.origin == "simulated" and self.field in member.source.about.own_fields:
                whole = Dataset(member.source)
                works[frames] = np.isin(member.station_id, whole.station_id[self.present(whole)])
        return works

    def _padded(self, data: Dataset) -> np.ndarray:
        width = _as_real(data.source.about.fields[self.field].blank(1, data.num_beams)).size
        padded = np.zeros((len(data), MAX_RECORDS, width + 1), np.float32)
        for frame, row in enumerate(data.rows.tolist()):
            values = data.source.records(self.field, row)
            if values is not None and len(values):
                count = min(len(values), MAX_RECORDS)
                kept = values[np.arange(count) * len(values) // count]
                padded[frame, :count, :-1] = np.nan_to_num(_as_real(kept).reshape(count, width))
                padded[frame, :count, -1] = 1
        return padded


class _Position(Reader):
    def stored(self, data: Dataset) -> np.ndarray:
        """Turned as if each station faced the way that station 0 does, so that stations can be pooled."""
        if data.is_joined and data.station_id.any():
            positions = np.empty((len(data), 2))
            for frames, member in data.members():
                positions[frames] = self.stored(member)
            return positions
        positions = self._in_world_axes(data)
        if data.scenario is None or data.scenario.num_stations == 1:
            return positions
        yaw = np.radians([station.yaw_deg for station in data.scenario.all_stations()])
        east, north = positions.T
        turned = (east + 1j * north) * np.exp(1j * (yaw[0] - yaw))[data.station_id]
        return np.column_stack([turned.real, turned.imag])

    def _in_world_axes(self, data: Dataset) -> np.ndarray:
        return data.position


class _Ranged(_Position):
    """The UE's place as a LiDAR or a radar found it. Data without that sensor has it in no frame."""

    def recorded(self, data: Dataset) -> np.ndarray:
        return _has_scan(data, self.field.removesuffix("_position"))

    def _in_world_axes(self, data: Dataset) -> np.ndarray:
        return data.column(self.field) if data.has_column(self.field) else np.full((len(data), 2), np.nan)


class _LidarScan(Reader):
    """The raw scan, as a panorama of ranges."""

    is_slow = True

    def present(self, data: Dataset) -> np.ndarray:
        return _has_scan(data, self.field.removesuffix("_scan"))

    def recorded(self, data: Dataset) -> np.ndarray:
        return self.present(data)

    def stored(self, data: Dataset) -> np.ndarray:
        pictures = np.zeros((len(data), *panorama.SHAPE), np.float16)
        for frame in np.flatnonzero(self.present(data)).tolist():
            pictures[frame] = panorama.panorama(data.lidar(frame))
        return pictures

    def is_set(self, data: Dataset) -> bool:
        return False

    def stored_bytes(self, data: Dataset) -> float:
        frames = np.flatnonzero(self.present(data))
        return float(np.mean([len(scan_file(data, "lidar", n) or b"") for n in frames[:: len(frames) // 32 + 1]]))


class _RadarScan(_LidarScan):
    """The raw samples, as a range-angle picture."""

    def stored(self, data: Dataset) -> np.ndarray:
        pictures = np.zeros((len(data), *radar_pictures.SHAPE), np.float16)
        for frame in np.flatnonzero(self.present(data)).tolist():
            pictures[frame] = radar_pictures.radar_picture(data.radar(frame))
        return pictures

    def stored_bytes(self, data: Dataset) -> float:
        return data.radar(int(self.present(data).argmax())).nbytes


def _has_scan(data: Dataset, sensor: str) -> np.ndarray:
    name = f"{sensor}_recorded"
    return data.column(name) if data.has_column(name) else np.zeros(len(data), bool)


class _Box(Reader):
    detected = True

    def recorded(self, data: Dataset) -> np.ndarray:
        return self.present(data) | data.box_recorded


class _Boxes(Reader):
    """Every object in view, with nothing that tells which is the UE. An empty view is a value too."""

    detected = True

    def present(self, data: Dataset) -> np.ndarray:
        present = data.box_recorded | np.isfinite(data.box[:, 0])
        present[~present] = self.stored(data.subset(~present))[:, 0, -1] > 0
        return present

    def stored(self, data: Dataset) -> np.ndarray:
        if data.has_column(ALL_BOXES):
            return data.column(ALL_BOXES)
        seen = [data.objects(frame)["box"] for frame in range(len(data))]
        # Data without a list of objects may still have the UE's box.
        seen = [boxes if len(boxes) else data.box[[frame]] for frame, boxes in enumerate(seen)]
        frames = np.repeat(np.arange(len(data)), [len(boxes) for boxes in seen])
        return padded_boxes(frames, np.concatenate([np.empty((0, 4)), *seen]), len(data))

    def is_set(self, data: Dataset) -> bool:
        return True


class _Mask(Reader):
    detected = True

    def present(self, data: Dataset) -> np.ndarray:
        return data.has_mask

    def recorded(self, data: Dataset) -> np.ndarray:
        camera_worked = data.box_recorded
        if data.origin == "measured" and data.view.layer is None:
            # Supplied masks are files of their own: a UE with a box and no mask has lost its file.
            camera_worked = camera_worked & np.isnan(data.box).any(axis=1)
        return self.present(data) | camera_worked

    def stored(self, data: Dataset) -> np.ndarray:
        return data.small_mask[:, None]

    def decoded(self, data: Dataset, stored: np.ndarray) -> np.ndarray:
        return stored / np.float32(255)

    def stored_bytes(self, data: Dataset) -> float:
        return MASK_SIZE**2


class _Image(Reader):
    """A window keeps only the images' rows, so that they are decoded a few at a time."""

    def present(self, data: Dataset) -> np.ndarray:
        return data.has_image

    def stored(self, data: Dataset) -> np.ndarray:
        return data.rows

    def decoded(self, data: Dataset, stored: np.ndarray) -> np.ndarray:
        rows, places = np.unique(stored, return_inverse=True)
        frames = Dataset(data.source, rows)
        images = [image.transpose(2, 0, 1) for image in thread_map(frames.image, range(len(frames)))]
        if len({image.shape for image in images}) > 1:
            raise InputError(f"The images of {data.quoted} differ in size. Use one station or dataset at a time.")
        return np.stack(images)[places.reshape(stored.shape)] / np.float32(255)

    def stored_bytes(self, data: Dataset) -> float:
        rows = data.rows[data.has_image]
        return float(np.mean([len(data.source.image_bytes(row) or b"") for row in rows[:: len(rows) // 32 + 1]]))


class _Thumbnail(_Image):
    """The image at THUMBNAIL_PX, which is how beamnet reads it."""

    is_slow = True

    def stored(self, data: Dataset) -> np.ndarray:
        from PIL import Image

        def shrunk(frame: int) -> np.ndarray:
            return np.asarray(Image.fromarray(data.image(frame)).resize(THUMBNAIL_PX, Image.Resampling.BOX))

        pictures = np.zeros((len(data), *THUMBNAIL_PX[::-1], 3), np.uint8)
        frames = np.flatnonzero(data.has_image).tolist()
        for frame, picture in zip(frames, thread_map(shrunk, frames), strict=True):
            pictures[frame] = picture
        return pictures.transpose(0, 3, 1, 2)

    def decoded(self, data: Dataset, stored: np.ndarray) -> np.ndarray:
        return stored / np.float32(255)


@dataclass(frozen=True)
class _Powers(Reader):
    """Measured powers in dB, of every beam or of a few."""

    count: int | None = None

    def stored(self, data: Dataset) -> np.ndarray:
        power = data.power if self.count is None else data.power[:, probed_beams(data, self.count)]
        floor = np.maximum(power.max(axis=1, keepdims=True) * 10 ** (-POWER_RANGE_DB / 10), LEAST_POWER)
        return (10 * np.log10(np.maximum(power, floor))).astype(np.float32)


ALL_BOXES = "all boxes"
"""The column in which a detector's layer gives what `boxes` reads."""

READERS: Mapping[str, Reader] = {
    "box": _Box("box", CAMERA),
    "boxes": _Boxes("objects", CAMERA),
    "mask": _Mask("small_mask", CAMERA),
    "image": _Image("has_image", CAMERA),
    "thumbnail": _Thumbnail("has_image", CAMERA),
    "position": _Position("position", "GPS"),
    "lidar": _Ranged("lidar_position", "The LiDAR"),
    "lidar_scan": _LidarScan("lidar_scan", "The LiDAR"),
    "radar": _Ranged("radar_position", "The radar"),
    "radar_scan": _RadarScan("radar_scan", "The radar"),
    "powers": _Powers("power", RADIO),
}


def reader_of(kind: str) -> Reader:
    """kind: a name in `READERS`, probes:N, or any field of a dataset."""
    if kind in READERS:
        return READERS[kind]
    name, _, count = kind.partition(":")
    if name != "probes":
        return Reader(kind, f"The input {kind}")
    if not count.isdecimal() or int(count) < 1:
        raise InputError(f"The input is {kind!r}; give the number of beams to probe, as in probes:8.")
    return _Powers("power", RADIO, int(count))


def probed_beams(data: Dataset, count: int) -> np.ndarray:
    """The evenly spaced beams that probes:N measures. In one row, they are those that `--beams N` keeps."""
    if count >= data.num_beams:
        raise InputError(
            f"probes:{count} would measure all {data.num_beams} beams of {data.quoted}, which leaves nothing to "
            "predict. Probe fewer."
        )
    return data.beam_layout.spread(count)


def padded_boxes(frame: np.ndarray, boxes: np.ndarray, num_frames: int) -> np.ndarray:
    """float32 (frame, MAX_BOXES, 5): each frame's visible boxes, largest first, and a flag that is 0 for padding.

    frame: (box,) the frame of each of the (box, 4) `boxes`.
    """
    visible = boxes[:, 2] > 0
    frame, boxes = frame[visible], boxes[visible]
    order = np.lexsort((boxes[:, 0], -boxes[:, 2] * boxes[:, 3], frame))
    frame, boxes = frame[order], boxes[order]
    place = np.arange(len(frame)) - np.searchsorted(frame, frame)
    kept = place < MAX_BOXES
    padded = np.zeros((num_frames, MAX_BOXES, 5), np.float32)
    padded[frame[kept], place[kept]] = np.column_stack([boxes[kept], np.ones(kept.sum())])
    return padded


def _as_real(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "c":
        return np.stack([values.real, values.imag], axis=-1)
    return values[:, None] if values.ndim == 1 else values
