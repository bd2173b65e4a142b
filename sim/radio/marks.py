"""A set of indices, as one bit for each. It lists them in ascending order, each once."""

import numpy as np

from beamtwin.common.jit import precise, trailing_zeros

WORD_BITS = 64


def new_marks(items: int) -> np.ndarray:
    return np.zeros(items // WORD_BITS + 1, np.int64)


@precise.inner
def mark(marks: np.ndarray, index: int) -> None:
    marks[index // WORD_BITS] |= 1 << (index % WORD_BITS)


@precise.inner
def is_marked(marks: np.ndarray, index: int) -> bool:
    return (marks[index // WORD_BITS] >> (index % WORD_BITS)) & 1 == 1


@precise.inner
def take_marked(marks: np.ndarray, listed: np.ndarray) -> int:
    """Write the marked indices to `listed`, and clear them. Returns their number."""
    count = 0
    for place in range(len(marks)):
        word, marks[place] = marks[place], 0
        while word:
            listed[count] = place * WORD_BITS + trailing_zeros(word)  # type: ignore[call-arg]
            count += 1
            word &= word - 1  # clears the lowest bit
    return count
