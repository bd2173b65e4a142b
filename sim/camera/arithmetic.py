"""The arithmetic that the camera's kernels share. Points, directions and colours are tuples of three floats."""

import math
from typing import Any

import numpy as np

from beamtwin.common import vectors
from beamtwin.common.jit import fast, trailing_zeros

Vec = tuple[float, float, float]
Record = Any
"""One element of a structured array. Kernels read and write its fields as attributes."""

f32: Any = np.float32
"""Marks the constants of loops over pixels, which run twice as wide if nothing in them is in double precision."""
i64: Any = np.int64
"""Gives an integer the one type that inner kernels are compiled for."""

minus = fast.inlined(vectors.minus)
scaled = fast.inlined(vectors.scaled)
plus_scaled = fast.inlined(vectors.plus_scaled)
dot = fast.inlined(vectors.dot)
cross = fast.inlined(vectors.cross)


def as_vec(values: Any) -> Vec:
    """For Python: any three numbers, in the type that the kernels take."""
    x, y, z = map(float, values)
    return x, y, z


@fast.inlined
def vec(values: Any) -> Vec:
    """For kernels: a record's field of three values, in double precision."""
    return np.float64(values[0]), np.float64(values[1]), np.float64(values[2])


@fast.inlined
def row(array: np.ndarray, index: int) -> Vec:
    """One row of an array (n, 3), in double precision."""
    return np.float64(array[index, 0]), np.float64(array[index, 1]), np.float64(array[index, 2])


@fast.inlined
def single(a: Vec) -> Vec:
    """In single precision."""
    return f32(a[0]), f32(a[1]), f32(a[2])


@fast.inlined
def store(field: np.ndarray, a: Vec) -> None:
    """Write to a record's field of three values."""
    field[0], field[1], field[2] = a


@fast.inlined
def plus(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@fast.inlined
def tinted(colour: Vec, tint: Vec) -> Vec:
    """The product, channel by channel."""
    return colour[0] * tint[0], colour[1] * tint[1], colour[2] * tint[2]


@fast.inlined
def mix(a: Vec, b: Vec, share: float) -> Vec:
    """`a` at a share of 0, and `b` at 1."""
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@fast.inlined
def unit(a: Vec) -> Vec:
    """Scaled to a length of 1."""
    return scaled(a, 1.0 / math.sqrt(dot(a, a) + 1e-30))


@fast.inlined
def smoothstep(value: float, start: float, end: float) -> float:
    """0 at `start`, 1 at `end`, smooth between them and level beyond. `end` may be the smaller."""
    share = min(max((value - f32(start)) * f32(1.0 / (end - start)), f32(0.0)), f32(1.0))
    return share * share * (f32(3.0) - share - share)


@fast.inlined
def hashed(i: int, j: int) -> float:
    """A fixed, random-looking number in [0, 1) for each pair of integers. The large factors only scramble the bits."""
    bits = (i * 374761393 + j * 668265263) & 0x7FFFFFFF
    bits = ((bits ^ (bits >> 13)) * 1274126177) & 0x7FFFFFFF
    return ((bits ^ (bits >> 16)) & 0xFFFFFF) / 16777216.0


@fast.inner
def list_nonzero(values: np.ndarray, places: np.ndarray) -> int:
    """`np.flatnonzero` into `places`. Returns their number. The values are tested 64 at once, into a mask of bits."""
    count, one = 0, np.uint64(1)
    for first in range(0, len(values), 64):
        mask = np.uint64(0)
        for bit in range(min(64, len(values) - first)):
            mask |= np.uint64(values[first + bit] != 0) << np.uint64(bit)
        while mask:
            places[count] = first + i64(trailing_zeros(mask))  # type: ignore[call-arg]
            count += 1
            mask &= mask - one
    return count
