"""Instance masks: as runs for the store, and shrunk for the predictors."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from beamtwin.sim.data.schema import MASK_SIZE


@dataclass(frozen=True)
class MaskRuns:
    """An instance mask as runs of equal pixels, row by row. Far quicker to write than a PNG."""

    shape: tuple[int, ...]
    starts: np.ndarray
    ids: np.ndarray

    @classmethod
    def encode(cls, mask: np.ndarray) -> "MaskRuns":
        pixels, rows = mask.ravel(), np.flatnonzero(mask.max(axis=1))
        # Most rows are all background. Runs start from the first other row to the pixel after the last.
        first, stop = (rows[0] * mask.shape[1], (rows[-1] + 1) * mask.shape[1]) if len(rows) else (0, 0)
        part = pixels[max(first - 1, 0) : stop + 1]
        starts = np.concatenate([[0], np.flatnonzero(part[1:] != part[:-1]) + max(first, 1)])
        return cls(mask.shape, starts.astype(np.uint32), pixels[starts].astype(np.uint16))

    def decode(self) -> np.ndarray:
        return np.repeat(self.ids, np.diff(self.starts, append=np.prod(self.shape))).reshape(self.shape)


def window_of(box: np.ndarray, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns that a box covers in an image of this shape."""
    x, y, width, height = box.tolist()
    top, bottom = (max(round((y + side * height) * shape[0]), 0) for side in (-0.5, 0.5))
    left, right = (max(round((x + side * width) * shape[1]), 0) for side in (-0.5, 0.5))
    return slice(top, bottom), slice(left, right)


def shrink_mask(mask: np.ndarray) -> np.ndarray:
    """Area-average a binary (height, width) mask to uint8 (32, 32), where 255 is a cell wholly covered."""
    rows = np.flatnonzero(mask.any(axis=1))
    columns = np.flatnonzero(mask[rows].any(axis=0))
    return _shrink(mask[rows][:, columns], rows, columns, mask.shape)


def shrink_instance(instances: np.ndarray, instance: int, box: np.ndarray) -> np.ndarray:
    """`shrink_mask(instances == instance)`, from the pixels in that object's box alone."""
    rows, columns = window_of(box, instances.shape)
    inside = instances[rows, columns] == instance
    return _shrink(
        inside, rows.start + np.arange(len(inside)), columns.start + np.arange(inside.shape[1]), instances.shape
    )


def _shrink(part: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """part: these rows and columns of a mask of this shape, outside of which it is empty."""
    covered = _shares(shape[0])[rows].T @ part @ _shares(shape[1])[columns]
    return np.rint(255 * covered).astype(np.uint8)


@lru_cache(maxsize=8)
def _shares(size: int) -> np.ndarray:
    """(pixel, cell): how much of each cell of a small mask is covered by each of the pixels along one side."""
    start, cells = np.arange(size)[:, None] * MASK_SIZE / size, np.arange(MASK_SIZE)
    return np.maximum(np.minimum(start + MASK_SIZE / size, cells + 1) - np.maximum(start, cells), 0)
