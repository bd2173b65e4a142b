"""How a codebook's beams lie beside each other: in a row, on a grid, or as pairs of a user's and a station's beam."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.common.errors import InputError

if TYPE_CHECKING:
    from beamtwin.scenes.settings.link import Panel
    from beamtwin.scenes.station import Station

LAYOUT_DETAIL = "beam_layout"
"""Data without a scenario keeps the fields of its layout under this key of `About.details`."""


@dataclass(frozen=True)
class BeamLayout:
    """Beams are numbered in row-major order of `shape`. Columns run to the right, and rows downwards."""

    rows: int
    columns: int
    user_rows: int = 1
    user_columns: int = 1
    wraps: tuple[bool, bool, bool, bool] = (False, False, False, False)
    """For each axis of `shape`, whether its last beam lies beside its first, as in a DFT codebook."""

    @classmethod
    def of(cls, station: "Station", rows: int, columns: int) -> "BeamLayout":
        """The station's beams, paired with those of the user's array if there is one."""
        user = station.user_array
        if user is None and rows == 1:  # one row alone is scored as DeepSense scores it, from end to end
            return cls(1, columns)
        user_rows, user_columns = user.beam_counts(user.oversampling) if user else (1, 1)
        at_user = _wraps(user, user.sector_deg, user.sector_deg) if user else (False, False)
        beams, at_station = station.codebook, (False, False)
        if beams.is_steered:
            at_station = _wraps(station.array, beams.elevation_sector_deg, beams.sector_deg)
        return cls(rows, columns, user_rows, user_columns, at_user + at_station)

    @classmethod
    def of_codebook(cls, station: "Station", num_beams: int) -> "BeamLayout":
        """That of the station's whole codebook, which has this size."""
        settings = station.codebook
        rows = settings.num_rows or (station.array.beam_counts(settings.oversampling)[0] if settings.is_steered else 1)
        columns, left_over = divmod(num_beams, cls.of(station, rows, 1).num_beams)
        return cls(1, num_beams) if left_over else cls.of(station, rows, columns)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """`power.reshape(-1, *shape)` puts neighbouring beams side by side on every axis."""
        return self.user_rows, self.user_columns, self.rows, self.columns

    @property
    def num_beams(self) -> int:
        return math.prod(self.shape)

    @property
    def user_beams(self) -> int:
        return self.user_rows * self.user_columns

    @property
    def station_beams(self) -> int:
        """A pair's number is the user's beam times this, plus the station's beam."""
        return self.rows * self.columns

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns. With beam pairs, the station's rows repeat for each of the user's beams."""
        return self.num_beams // self.columns, self.columns

    @property
    def span(self) -> int:
        """The number of beams along the station's longer axis. Widths that are a share of a codebook refer to it."""
        return max(self.rows, self.columns)

    @property
    def is_one_row(self) -> bool:
        return self.num_beams == self.columns

    def as_details(self) -> dict[str, Any]:
        """What data without a scenario must keep. One row needs nothing."""
        return {} if self.is_one_row else {LAYOUT_DETAIL: asdict(self) | {"wraps": list(self.wraps)}}

    def coordinates(self, beam: np.ndarray | int) -> np.ndarray:
        """int (..., 4): each beam's index on the axes of `shape`."""
        return np.stack(np.unravel_index(beam, self.shape), axis=-1)

    def beam_at(self, place: np.ndarray) -> np.ndarray:
        """The beam nearest to coordinates (4,) or (n, 4), which may be fractions and lie past an axis's ends."""
        whole = np.rint(place).astype(int).T
        return np.ravel_multi_index(whole, self.shape, tuple("wrap" if one else "clip" for one in self.wraps))

    def steps(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """(..., 4): from some coordinates to others, by the shorter way on an axis that wraps."""
        steps = end - start
        if any(self.wraps):
            steps = steps - np.rint(steps / self.shape).astype(int) * self.shape * self.wraps
        return steps

    def distance(self, beam: np.ndarray | int, other: np.ndarray | int) -> np.ndarray:
        """Euclidean, in steps between adjacent beams: |beam - other| in one row. The arguments broadcast."""
        if self.is_one_row:
            return np.abs(np.subtract(beam, other, dtype=float))
        ours, theirs = np.unravel_index(beam, self.shape), np.unravel_index(other, self.shape)
        squares = np.zeros(np.broadcast(beam, other).shape)
        for one, two, size, wraps in zip(ours, theirs, self.shape, self.wraps, strict=True):
            apart = np.abs(one - two)
            squares += np.square(np.minimum(apart, size - apart) if wraps else apart)
        return np.sqrt(squares)

    def neighbours(self, beam: np.ndarray | int, count: int) -> np.ndarray:
        """int (..., count): the beam itself, then the others from the nearest on. Of equals, the lower comes first."""
        distance = self.distance(np.asarray(beam)[..., None], np.arange(self.num_beams))
        return np.argsort(distance, axis=-1, kind="stable")[..., :count]

    def evenly_spaced(self, count: int) -> np.ndarray:
        """int (count,): every so many of the station's rows and columns, as alike in step as can be.

        The user's beams all stay. `count` must divide `num_beams`.
        """
        share = self.num_beams // count
        steps = [
            (down, share // down)
            for down in range(1, self.rows + 1)
            if self.rows % down == 0 and share % down == 0 and self.columns % (share // down) == 0
        ]
        if not steps:
            raise InputError(
                f"Each of the user's {self.user_beams} beams is paired with {self.station_beams} of the station's. Ask "
                f"for {self.user_beams} times a divisor of {self.station_beams}, not {count}."
            )
        down, right = min(steps, key=lambda step: (max(step), max(self.rows // step[0], self.columns // step[1])))
        beams = np.arange(self.num_beams).reshape(self.shape)
        return beams[..., (down - 1) // 2 :: down, (right - 1) // 2 :: right].ravel()

    def of_kept(self, beams: np.ndarray) -> "BeamLayout":
        """That of some of the beams. Unless they form a grid, they are taken to lie in one row."""
        if beams.max() < self.num_beams:
            user_rows, user_columns, rows, columns = (len(np.unique(axis)) for axis in self.coordinates(beams).T)
            kept = BeamLayout(rows, columns, user_rows, user_columns, self.wraps)
            if kept.num_beams == len(beams) and not kept.is_one_row:
                return kept
        return BeamLayout(1, len(beams))

    def spread(self, count: int) -> np.ndarray:
        """int (count,), rising: the middle beams of that many compact parts of equal size. Any count will do."""
        if self.is_one_row:
            return ((2 * np.arange(count) + 1) * self.num_beams - count) // (2 * count)
        return np.sort(self._middles(np.arange(self.num_beams), count))

    def _middles(self, beams: np.ndarray, count: int) -> list[int]:
        places = self.coordinates(beams)
        if count == 1:
            return [beams[np.square(places - places.mean(axis=0)).sum(axis=1).argmin()]]
        beams = beams[np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")]
        half = count // 2
        cut = len(beams) * half // count
        return self._middles(beams[:cut], half) + self._middles(beams[cut:], count - half)


def _wraps(panel: "Panel", vertical_deg: float, sector_deg: float) -> tuple[bool, bool]:
    """Whether the rows, and the columns, of its steered beams go through one whole turn of the phase step."""

    def is_whole_turn(elements: int, spacing_wavelengths: float, half_width_deg: float) -> bool:
        return elements > 1 and math.isclose(2 * spacing_wavelengths * math.sin(math.radians(half_width_deg)), 1)

    return (
        is_whole_turn(panel.num_rows, panel.vertical_spacing_wavelengths, vertical_deg),
        is_whole_turn(panel.num_elements, panel.spacing_wavelengths, sector_deg),
    )
