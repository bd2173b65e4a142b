"""The rules of a study: which view of the data it takes, and how that is divided and repeated."""

from dataclasses import dataclass
from os import PathLike

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.learning.sources import layer_folders
from beamtwin.learning.tasks.base import Task
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import like_stations
from beamtwin.sim.data.opening import Data, open_data
from beamtwin.sim.data.splits import Split, make_splits, split_files

MAX_SEEDS = 1000
MAX_FITS = 20_000


@dataclass(frozen=True)
class Protocol:
    """Wrong values are refused when it is made."""

    split: StrPath = "pass"
    """By "pass", "frame" or "site", or a folder of split CSVs."""
    folds: int | None = None
    seeds: int = 1
    """How many times each network is trained. The split is the same for all."""
    beams: int | None = None
    """Keep this many evenly spaced beams."""
    layer: str | None = None
    """Take boxes and masks from this detector's layer."""
    station: int | None = None
    """Keep this station's links alone."""
    camera: int | None = None
    """Give every link the view of this station's camera and other sensors."""
    live: bool = False
    """The layer chooses the user's box from no later frame."""

    def __post_init__(self) -> None:
        if not 1 <= self.seeds <= MAX_SEEDS:
            raise InputError(f"The number of seeds is {self.seeds}; use 1 to {MAX_SEEDS}.")
        if self.seeds * (self.folds or 1) > MAX_FITS:
            raise InputError(
                f"{self.seeds} seeds in {self.folds} folds are over {MAX_FITS:,} fits of each model. Use fewer."
            )

    def inputs(self, data: Data) -> list[object]:
        """What it reads, which a job's output must leave alone."""
        return [*each_dataset(data), split_files(self.split), *layer_folders(self.layer)]

    def open(self, data: Data) -> Dataset:
        """The data as the study sees it: with its layer, camera, station and beams."""
        return self.thinned(self.open_with_all_beams(data))

    def open_with_all_beams(self, data: Data) -> Dataset:
        """For stations whose codebooks may differ in size. Only datasets that would not fit together are thinned."""
        views = [self._view(open_data(one)) for one in each_dataset(data)]
        if len({view.num_beams for view in views}) > 1:
            views = [self.thinned(view) for view in views]
        return open_data(views)

    def thinned(self, data: Dataset) -> Dataset:
        if self.beams is None:
            return data
        thinned = data.with_beams(self.beams)
        if (data.beam >= 0).any() and not (thinned.beam >= 0).any():
            raise InputError(f"{data.quoted} has labels but no powers, so its beams can't be thinned. Drop --beams.")
        return thinned

    def groups(self, data: Dataset, task: Task) -> list[Dataset]:
        """The stations of the opened data, in groups that one model suits, each `thinned`.

        A camera alone is a group if the task has targets there. With a lent camera each station is its own group,
        since one view then stands for different beams.
        """
        if len(data.station_numbers) == 1:
            return [self.thinned(data)]
        groups = like_stations(data)
        if data.is_joined:
            for _, member in data.members():
                groups = _parted_like(groups, like_stations(member))
        if data.view.camera is not None:
            groups = [(number,) for group in groups for number in group]
        cameras = sorted(set(data.station_numbers).difference(*groups))
        views = [self.thinned(data.at_station(*group)) for group in groups]
        views += [view for view in map(data.at_station, cameras) if task.known(view).any()]
        return views or [data]

    def splits(self, data: Dataset) -> list[Split]:
        """One split of the opened data, or one for each fold or held-out site."""
        return make_splits(data, self.split, folds=self.folds)

    def _view(self, data: Dataset) -> Dataset:
        if self.layer is not None:
            from beamtwin.learning.detect.layers import with_layer

            data = with_layer(data, self.layer, live=self.live)
        if self.camera is not None:
            data = data.seen_from(self.camera)
        if self.station is not None:
            data = data.at_station(self.station)
        return data


def _parted_like(groups: list[tuple[int, ...]], others: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """`groups`, parted wherever two of their stations are in different ones of `others`."""
    for other in others[1:]:
        inside = [tuple(number for number in group if number in other) for group in groups]
        outside = [tuple(number for number in group if number not in other) for group in groups]
        groups = sorted(group for group in inside + outside if group)
    return groups


def stations_of(data: Dataset) -> str:
    """A group in words: "station 2", or "stations 0, 1"."""
    numbers = data.station_numbers
    return ("station " if len(numbers) == 1 else "stations ") + ", ".join(map(str, numbers))


def each_dataset(data: Data) -> list[Dataset | StrPath]:
    """One dataset or path, or several, as a list."""
    if isinstance(data, Dataset | str | PathLike):
        return [data]
    if not len(data):
        raise InputError("The list of datasets is empty. Give at least one.")
    return list(data)
