"""Where a dataset's frames come from: the store, a download, a simulation in memory or a user's arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.sim.data.input_files import check_unchanged
from beamtwin.sim.data.schema import BUILT_IN, JOINED, OBJECT, Field

if TYPE_CHECKING:
    from beamtwin.scenes.scenario import Scenario
    from beamtwin.scenes.world import Pass
    from beamtwin.sim.paths import Paths


@dataclass(frozen=True)
class About:
    """What holds for all frames of a dataset."""

    name: str
    origin: Literal["simulated", "measured"]
    num_frames: int
    """Rows: one for each station, user and moment."""
    num_beams: int
    """Of the station that has most."""
    scenario: "Scenario | None" = None
    seed: int | None = None
    """Of the simulation. Only data that has one has paths and poses."""
    notes: tuple[str, ...] = ()
    """What a user should know: missing files, corrected labels, materials used beyond their range."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further plain data for the manifest."""
    station_beams: tuple[int, ...] = ()
    """Each station's number of beams, 0 for a camera alone. Empty if there is one station."""
    own_fields: Mapping[str, Field] = field(default_factory=dict)
    """Those that not every dataset has: a LiDAR's, a radar's, and those of the user's own sensors."""
    sensors: tuple[Mapping[str, Any], ...] = ()
    """What `Sensor.describe` said of each of the user's sensors."""
    site_names: tuple[str, ...] = ()
    """By `site_id`. Empty unless this is several datasets as one."""
    given_as: str = ""
    """The path that the user opened it by. Unlike the name, it tells two simulations of one preset apart."""

    @property
    def quoted(self) -> str:
        return f"'{self.given_as or self.name}'"

    @property
    def is_traced(self) -> bool:
        """Whether the frames were simulated from `scenario`, so that they have paths, poses and a link budget."""
        return self.scenario is not None and self.seed is not None

    @property
    def fields(self) -> Mapping[str, Field]:
        return {**BUILT_IN, **(JOINED if self.site_names else {}), **self.own_fields}


class Source(ABC):
    """It reads only what is asked for, and can be sent to a worker cheaply."""

    about: About
    folder: Path | None = None
    """Where a stored beamtwin dataset lies."""
    made_from: Mapping[str, str] = MappingProxyType({})
    """The hashes of the scenario's files when the data was simulated."""

    @abstractmethod
    def column(self, name: str, rows: np.ndarray) -> np.ndarray | None:
        """A field that is not ragged, at the given rows; None if this source does not have it."""

    def records(self, name: str, row: int) -> np.ndarray | None:
        """One frame's values of a ragged field; None if this source does not have it."""
        return None

    def objects(self, row: int) -> np.ndarray:
        """The frame's objects, as `OBJECT` records."""
        objects = self.records("objects", row)
        return np.empty(0, OBJECT) if objects is None else objects

    def input_paths(self) -> list[Path]:
        """The files and folders that the frames are read from, which no command may write over."""
        return [] if self.folder is None else [self.folder]

    def pictures_hash(self) -> str:
        """Of image and mask files that the content hash leaves out, as it does a download's. It may read them all."""
        return ""

    def image_bytes(self, row: int) -> bytes | None:
        """The frame's image file, still encoded."""
        return None

    def instance_mask(self, row: int) -> np.ndarray | None:
        """uint16 (height, width): 0 for the background, and track + 1 for an object."""
        return None

    def depth_bytes(self, row: int) -> bytes | None:
        """The frame's depth as a float32 TIFF."""
        return None

    def paths(self, rows: np.ndarray) -> "Paths":
        raise self._not_simulated("radio paths")

    def drive(self, row: int) -> "Pass":
        """The whole pass that a frame belongs to, with its bodies, their poses and its users."""
        raise self._not_simulated("poses")

    def check_inputs(self, sections: Iterable[str]) -> None:
        """Before the files of some of the scenario's sections are read again: refuse those that have changed."""
        if self.about.scenario is not None:
            check_unchanged(self.about.scenario, self.made_from, sections, self.about.quoted, self.folder)

    def _not_simulated(self, what: str) -> InputError:
        return InputError(f"{self.about.quoted} has no {what}. Use a dataset written by `beamtwin simulate`.")


class MemorySource(Source):
    """Columns that are held in memory."""

    def __init__(self, about: About, columns: Mapping[str, np.ndarray]) -> None:
        self.about = about
        self.columns = {name: np.asarray(values, about.fields[name].dtype) for name, values in columns.items()}

    def column(self, name: str, rows: np.ndarray) -> np.ndarray | None:
        return self.columns[name][rows] if name in self.columns else None
