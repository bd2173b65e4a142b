"""The one dataset type, for simulated and measured frames alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.images import decode_image
from beamtwin.sim.data import adapters, channels, stations, thinning
from beamtwin.sim.data.arrays import arrays_source
from beamtwin.sim.data.beam_layout import BeamLayout
from beamtwin.sim.data.columns import Columns
from beamtwin.sim.data.joined import JoinedSource, members_of
from beamtwin.sim.data.lidar.scan import read_scan
from beamtwin.sim.data.links import link_code
from beamtwin.sim.data.poses import Poses, poses_of, user_axes_of
from beamtwin.sim.data.repeats import without_repeats
from beamtwin.sim.data.schema import JOINED, best_beam, no_such_field
from beamtwin.sim.data.source import Source
from beamtwin.sim.data.summary import as_html
from beamtwin.sim.data.view import View

if TYPE_CHECKING:
    import pandas as pd

    from beamtwin.scenes.scenario import Scenario
    from beamtwin.scenes.station import Station
    from beamtwin.scenes.world import Pass
    from beamtwin.sim.link import Codebook, Link
    from beamtwin.sim.paths import Paths
    from beamtwin.sim.radar.scans import MeasuredScan, SimulatedScan

Frames = int | slice | Sequence[int] | np.ndarray
"""A frame's number, a slice, a list of numbers, or a boolean array."""


class Dataset(Columns):
    """A frame for each link and moment, in order of pass, station, user and time.

    Columns are read on first use, and views share their source.
    """

    def __init__(
        self,
        source: Source,
        rows: np.ndarray | None = None,
        columns: dict[str, np.ndarray] | None = None,
        view: View | None = None,
    ) -> None:
        self.source = source
        self.rows = np.arange(source.about.num_frames) if rows is None else rows
        """Each frame's row in the source."""
        self.view = view or View()
        self.replaced = columns or {}
        """The columns in which this view differs from its source."""
        self._cache: dict[str, np.ndarray] = {}

    @classmethod
    def from_arrays(
        cls,
        name: str = "arrays",
        *,
        origin: Literal["simulated", "measured"] = "simulated",
        num_beams: int | None = None,
        scenario: "Scenario | None" = None,
        **columns: np.ndarray,
    ) -> "Dataset":
        """A dataset in memory, from `power` (or `beam` and `num_beams`) and any other columns."""
        return cls(arrays_source(name, origin, num_beams, scenario, columns))

    @classmethod
    def join(cls, datasets: Sequence["Dataset"]) -> "Dataset":
        """Several datasets, or views of them, as one. A frame that an earlier one holds too is left out."""
        members = [member for data in datasets for _, member in data.members()]
        if len(members) == 1:
            return members[0]
        first = members[0].view
        layer = first.layer if all(member.view.layer_name == first.layer_name for member in members) else None
        camera = first.camera if all(member.view.camera == first.camera for member in members) else None
        return without_repeats(cls(JoinedSource(members), view=View(layer=layer, camera=camera)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, frames: Frames) -> "Dataset":
        """A view of some frames, as `subset` gives: data[:10], data[5], data[[1, 4]] or data[data.line_of_sight]."""
        if isinstance(frames, str):
            raise InputError(f"data[...] chooses frames. For a column, write data.column({frames!r}).")
        return self.subset(frames)

    __iter__ = None  # so that no function takes a dataset for a list of datasets

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {len(self)} {self.origin} frames, {self.num_beams} beams>"

    def _repr_html_(self) -> str:
        return as_html(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("source", "rows", "view", "replaced")} | {"_cache": {}}

    # What holds for all frames.

    @property
    def name(self) -> str:
        return self.source.about.name

    @property
    def quoted(self) -> str:
        """What a message calls it: the path that it was opened by, or else its name."""
        return self.source.about.quoted

    @property
    def origin(self) -> str:
        """Either "simulated" or "measured"."""
        return self.source.about.origin

    @property
    def scenario(self) -> "Scenario | None":
        return self.source.about.scenario

    @property
    def folder(self) -> Path | None:
        """Where a stored beamtwin dataset lies."""
        return self.source.folder

    def input_paths(self) -> list[Path]:
        """The files and folders that the frames are read from."""
        return self.source.input_paths()

    @property
    def is_whole(self) -> bool:
        """Whether this is all of its source, in order and unchanged."""
        return not self.replaced and np.array_equal(self.rows, np.arange(self.source.about.num_frames))

    @property
    def num_beams(self) -> int:
        """The width of `power`. Where stations differ, those with fewer beams have NaN for the rest."""
        return self.replaced["power"].shape[1] if "power" in self.replaced else self.codebook_size

    @property
    def codebook_size(self) -> int:
        """The number of beams before `with_beams` hid any."""
        about = self.source.about
        if self.view.stations is None or not about.station_beams:
            return about.num_beams
        return max(about.station_beams[number] for number in self.view.stations) or about.num_beams

    @cached_property
    def beam_layout(self) -> BeamLayout:
        """Which beams are neighbours, and how far apart any two are."""
        return channels.beam_layout(self)

    @property
    def beam_grid(self) -> tuple[int, int]:
        """Rows and columns of the beams, which are in row-major order. Linear arrays and measured data have one row."""
        return self.beam_layout.grid

    @property
    def knows_line_of_sight(self) -> bool:
        """Whether `line_of_sight` was recorded. Where it was not, the column is false for every frame."""
        if self.source.about.seed is not None or "line_of_sight" in self.replaced:
            return True
        if self.is_joined:
            return all(member.knows_line_of_sight for _, member in self.members())
        return bool(Dataset(self.source).line_of_sight.any())

    # Several datasets as one.

    @property
    def is_joined(self) -> bool:
        return isinstance(self.source, JoinedSource)

    @property
    def site_names(self) -> tuple[str, ...]:
        """By `site_id`."""
        return self.source.about.site_names or (self.name,)

    def members(self) -> list[tuple[np.ndarray, "Dataset"]]:
        """Each dataset that these frames come from: their numbers here, and the same frames as a view of it.

        The view has that dataset's own scenario, passes and moments, and the beams, layer and columns chosen here.
        """
        return members_of(self)

    # Columns.

    def column(self, name: str) -> np.ndarray:
        """Any column by its name, those of your own sensors included."""
        if name not in self._cache:
            values = (self.replaced[name] if name in self.replaced else self._read(name)).view()
            values.flags.writeable = False
            self._cache[name] = values
        return self._cache[name]

    def has_column(self, name: str) -> bool:
        field = self.source.about.fields.get(name)
        return name in self.replaced or (field is not None and not field.ragged)

    @property
    def moment_id(self) -> np.ndarray:
        """uint64 (frame,): as `frame_id`, but the same for all links of a moment."""
        return self.frame_id ^ link_code(self.station_id, self.user_id)

    def _read(self, name: str) -> np.ndarray:
        fields = self.source.about.fields
        if name in JOINED and name not in fields:
            return JOINED[name].blank(len(self), 0)
        if name not in fields:
            raise no_such_field(name, fields)
        if fields[name].ragged:
            raise InputError(f"{name} has any number of values in a frame. Read it with records({name!r}, frame).")
        values = self.source.column(name, self.rows)
        if values is not None:
            return values[..., : self.codebook_size] if fields[name].per_beam and self.view.stations else values
        if name == "moment":
            return self.rows
        if name == "box_recorded":
            has_box = np.isfinite(self.box[:, 0]) | np.isfinite(self.unchanged().box[:, 0])
            return has_box | self._has_simulated_camera()
        return fields[name].blank(len(self), self.num_beams)

    def _has_simulated_camera(self) -> bool:
        """A simulated camera records every frame, so one without a box did not show the UE."""
        if self.origin != "simulated":
            return False
        return self.source.about.seed is not None or bool(np.isfinite(Dataset(self.source).box[:, 0]).any())

    # Views.

    def subset(self, frames: Frames) -> "Dataset":
        """A view of some frames."""
        index = self._index(frames)
        replaced = {name: values[index] for name, values in self.replaced.items()}
        view = Dataset(self.source, self.rows[index], replaced, self.view)
        view._cache = {name: values[index] for name, values in self._cache.items() if values.ndim == 1}
        for values in view._cache.values():
            values.flags.writeable = False
        return view

    def replace(self, **columns: np.ndarray) -> "Dataset":
        """A view with other values in some columns, or with new columns. New powers bring their labels."""
        for name, values in columns.items():
            if len(values) != len(self):
                raise InputError(f"{name} has {len(values)} rows, but {self.quoted} has {len(self)}. Make them equal.")
        if "power" in columns:
            columns.setdefault("beam", best_beam(columns["power"]))
        return Dataset(self.source, self.rows, self.replaced | columns, self.view)

    def with_view(self, **changes: Any) -> "Dataset":
        """The same values, with some fields of `view` changed."""
        return Dataset(self.source, self.rows, self.replaced, replace(self.view, **changes))

    def unchanged(self) -> "Dataset":
        """The same frames as their source has them, without replaced columns or hidden beams."""
        return Dataset(self.source, self.rows, view=View(stations=self.view.stations, camera=self.view.camera))

    def with_beams(self, num_beams: int) -> "Dataset":
        """Keep evenly spaced beams and hide the rest: [0::2] for a half, [1::4] for a quarter.

        A planar array's rows and columns are thinned alike, and a user's array keeps all its beams.
        Labels and the SNR follow. Outages stay those of the whole codebook, so that both score the same frames.
        """
        return thinning.with_beams(self, num_beams)

    # Stations.

    @cached_property
    def station_numbers(self) -> tuple[int, ...]:
        """The stations that these frames belong to."""
        if self.source.about.seed is not None and not self.source.about.station_beams:
            return (0,)
        return tuple(np.unique(self.station_id).tolist()) or self.view.stations or (0,)

    def at_station(self, *numbers: int) -> "Dataset":
        """A view of some stations' frames, with no more beams than those stations have."""
        return stations.at_station(self, numbers)

    def seen_from(self, station: int) -> "Dataset":
        """The links that have a radio, each beside what this station's camera and other sensors saw of its user."""
        return stations.seen_from(self, station)

    @property
    def station(self) -> "Station":
        """The place and settings of the one station that these simulated frames belong to."""
        return stations.only_station(self)

    @cached_property
    def link(self) -> "Link":
        """That station's array, waveform, codebook and receiver."""
        from beamtwin.sim.link import Link

        stations.check_radio(self)
        return Link(self.station)

    @cached_property
    def codebook(self) -> "Codebook":
        """The beams that `power` and `beam` refer to."""
        return channels.codebook(self)

    @cached_property
    def links(self) -> dict[int, "Link"]:
        """The `link` of each station that has a radio, by its number."""
        if len(self.station_numbers) == 1:
            return {self.station.number: self.link} if self.station.has_radio else {}
        views = [self.at_station(number) for number in self.station_numbers]
        return {view.station.number: view.link for view in views if view.station.has_radio}

    # What is read frame by frame.

    def image(self, frame: int) -> np.ndarray:
        """uint8 RGB (height, width, 3)."""
        encoded = self._required(self.source.image_bytes(self.rows[frame]), frame, "image")
        return decode_image(encoded, f"The image of {self.describe_frame(frame)}")

    def instance_mask(self, frame: int) -> np.ndarray:
        """uint16 (height, width): 0 for the background, and an object's track + 1."""
        return self._required(self.source.instance_mask(self.rows[frame]), frame, "instance mask")

    def depth(self, frame: int) -> np.ndarray:
        """float32 (height, width): metres along the camera's axis."""
        encoded = self._required(self.source.depth_bytes(self.rows[frame]), frame, "depth")
        return decode_image(encoded, f"The depth of {self.describe_frame(frame)}", "F")

    def lidar(self, frame: int) -> np.ndarray:
        """float32 (point, 4): metres forward, left and up in the LiDAR's axes, and intensity."""
        return read_scan(self, frame).points

    def lidar_tracks(self, frame: int) -> np.ndarray:
        """int32 (point,): the body that each point lies on, numbered as in `objects`; -1 the site, -2 unknown."""
        return read_scan(self, frame).tracks

    def radar(self, frame: int) -> np.ndarray:
        """complex64 (antenna, sample, chirp): the radar's samples."""
        return self.radar_scan(frame).samples()

    def radar_scan(self, frame: int) -> "SimulatedScan | MeasuredScan":
        """The same frame with the radar's `settings`, and in a simulation its `echoes` and `samples(noise=False)`."""
        from beamtwin.sim.radar.scans import read_radar_scan

        return read_radar_scan(self, frame)

    def objects(self, frame: int) -> np.ndarray:
        """Every object in view, as `schema.OBJECT` records."""
        return self.source.objects(self.rows[frame])

    def records(self, name: str, frame: int) -> np.ndarray:
        """One frame's values of a ragged field: (value, ...)."""
        if name == "objects":
            return self.objects(frame)
        return self._required(self.source.records(name, self.rows[frame]), frame, name)

    def paths(self, frames: Frames = slice(None)) -> "Paths":
        return self.source.paths(self.rows[self._index(frames)])

    def channel(self, frames: Frames = slice(None)) -> np.ndarray:
        """complex (frame, subcarrier, antenna), built from the stored paths. NaN for a station with no radio.

        With an array on the user, it is the channel of that array's first antenna.
        """
        return channels.channels(self, self._index(frames), mimo=False)

    def mimo_channel(self, frames: Frames = slice(None)) -> np.ndarray:
        """complex (frame, subcarrier, UE antenna, BS antenna). Without `[user_array]` the UE has one antenna."""
        return channels.channels(self, self._index(frames), mimo=True)

    def drive(self, frame: int) -> tuple["Pass", int]:
        """The whole pass of a simulated frame, with its user as the transmitter, and the frame's step in it."""
        drive = self.source.drive(self.rows[frame])
        (user,) = (user for user in drive.users if user.number == self.user_id[frame])
        return drive.to_user(user), int(drive.steps_at(self.time[frame]))

    def poses(self, frames: Frames = slice(None)) -> Poses:
        """Every body that is present in these simulated frames."""
        return poses_of(self, self._index(frames))

    def user_axes(self, frames: Frames = slice(None)) -> np.ndarray:
        """(frame, 3, 3): rows forward, left and up of each frame's user, in world axes. A fixed user heads east."""
        return user_axes_of(self, self._index(frames))

    # Other libraries.

    def to_pandas(self, *, powers: bool = True) -> "pd.DataFrame":
        """One row for each frame, with a column for each number. Beam q's power is power_q."""
        return adapters.to_pandas(self, powers=powers)

    def to_torch(self, fields: Sequence[str] = adapters.DEFAULT_FIELDS) -> Any:
        """A PyTorch Dataset of columns, `image`, `instance_mask`, `depth` or `channel`, read frame by frame."""
        return adapters.to_torch(self, fields)

    def to_tensorflow(self, fields: Sequence[str] = adapters.DEFAULT_FIELDS) -> Any:
        """The same as a `tf.data.Dataset`."""
        return adapters.to_tensorflow(self, fields)

    def describe_frame(self, frame: int) -> str:
        """Where a user finds a frame, for a message."""
        if self.is_joined:
            ((_, member),) = self.subset(frame).members()
            return member.describe_frame(0)
        name = self.frame_name[frame]
        return f"frame {self.rows[frame]}{f' ({name})' if name else ''} of {self.quoted}"

    def _index(self, frames: Frames) -> np.ndarray:
        wanted = frames if isinstance(frames, slice) or np.size(frames) else np.empty(0, int)
        return np.atleast_1d(np.arange(len(self))[wanted])

    def _required(self, value: Any, frame: int, what: str) -> Any:
        if value is None:
            raise InputError(f"Frame {frame} of {self.quoted} has no {what}. `beamtwin info` says what the data holds.")
        return value
