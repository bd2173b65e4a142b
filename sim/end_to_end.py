"""Arrays in which each frame has any number of rows: its paths, its bodies or its objects."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class EndToEnd:
    """Frame n owns rows offsets[n]:offsets[n + 1] of every field that a subclass adds."""

    offsets: np.ndarray
    """int64 (frame + 1,)."""

    def __len__(self) -> int:
        """The number of frames."""
        return len(self.offsets) - 1

    @property
    def frame(self) -> np.ndarray:
        """(row,): the frame of each row."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The frames of all parts, in order. The parts' rows have one shape."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum()
        names = [field.name for field in fields(cls) if field.name != "offsets"]
        return cls(offsets, **{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})
