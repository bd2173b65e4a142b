"""Kernels take the bodies' shapes packed end to end. Most passes use the same few, so one packing serves them all."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

Shape = TypeVar("Shape", bound=Hashable)
Packed = TypeVar("Packed")

MOST_KEPT = 64
"""With more, the shapes of earlier calls are dropped. A trajectory file may give every vehicle its own."""


class Packing(Generic[Shape, Packed]):
    """Keeps what `pack` made of the shapes so far. Threads may share it."""

    def __init__(self, pack: Callable[[list[Shape]], Packed]) -> None:
        self._pack = pack
        self._kept: tuple[dict[Shape, int], Packed] | None = None

    def holding(self, shapes: Sequence[Shape]) -> tuple[Packed, np.ndarray]:
        """A packing that has these shapes and maybe others, and int64 (shape,): the place of each in it."""
        kept = self._kept
        if kept is None or not kept[0].keys() >= set(shapes):
            earlier = list(kept[0]) if kept is not None and len(kept[0]) < MOST_KEPT else []
            distinct = list(dict.fromkeys([*earlier, *shapes]))
            kept = self._kept = {shape: place for place, shape in enumerate(distinct)}, self._pack(distinct)
        places, packed = kept
        return packed, np.array([places[shape] for shape in shapes], np.int64)
