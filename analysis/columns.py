"""Joining and turning the arrays that studies pass around, with a value for each frame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np


def end_to_end(parts: Sequence[Mapping[str, np.ndarray]], axis: int = 0) -> dict[str, np.ndarray]:
    """Arrays of the same names, each joined along its axis of frames."""
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


def joined_folds(by_seed: Iterable[Iterable[Mapping[str, np.ndarray]]], name: str) -> np.ndarray:
    """(seed, frame, ...): the array of this name in each seed's folds, with the folds' frames end to end."""
    return np.stack([np.concatenate([fold[name] for fold in folds]) for folds in by_seed])


def as_rows(columns: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """A dict of plain values for each frame."""
    lists = (values.tolist() for values in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
