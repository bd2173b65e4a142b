"""Cutting a dataset's rows where its passes end. The rows of a pass lie together."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np


def pass_slices(pass_id: np.ndarray, *others: np.ndarray) -> list[slice]:
    """The rows of each pass, cut also wherever one of the other columns changes."""
    changes = np.any([np.diff(column) != 0 for column in (pass_id, *others)], axis=0)
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(pass_id)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def whole_passes(pass_id: np.ndarray, min_rows: int) -> Iterator[slice]:
    """Runs of whole passes that cover all rows. Each but the last has at least `min_rows`."""
    start = 0
    for rows in pass_slices(pass_id):
        if rows.stop - start >= min_rows or rows.stop == len(pass_id):
            yield slice(start, rows.stop)
            start = rows.stop
