"""Polylines, as arrays of shape (point, 2) or (point, 3). Distances along them are measured over the ground."""

import numpy as np
import shapely
from shapely.ops import substring


def distances(line: np.ndarray) -> np.ndarray:
    """The distance of each point from the first, along the line."""
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(line[:, :2], axis=0).T))])


def length(line: np.ndarray) -> float:
    return float(distances(line)[-1])


def without_repeats(line: np.ndarray) -> np.ndarray:
    return line[np.concatenate([[True], np.diff(distances(line)) > 1e-6])]


def at(line: np.ndarray, along_m: np.ndarray | float) -> np.ndarray:
    """The points at the given distances, held at the line's ends."""
    known = distances(line)
    return np.stack([np.interp(along_m, known, axis) for axis in line.T], axis=-1)


def direction(line: np.ndarray, along_m: np.ndarray | float) -> np.ndarray:
    """Unit tangents (..., 2) at the given distances."""
    along_m = np.clip(along_m, 0, length(line))
    return unit(at(line[:, :2], along_m + 0.05) - at(line[:, :2], along_m - 0.05))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def left_of(vectors: np.ndarray) -> np.ndarray:
    """Vectors (..., 2) turned a quarter anticlockwise."""
    return vectors[..., ::-1] * (-1, 1)


def segments(line: np.ndarray) -> np.ndarray:
    """(point - 1,): each step as a shapely line, seen from above."""
    return shapely.linestrings(np.stack([line[:-1, :2], line[1:, :2]], axis=1))


def cut(line: np.ndarray, start_m: float, end_m: float) -> np.ndarray:
    part = substring(shapely.LineString(line), start_m, end_m)
    return without_repeats(shapely.get_coordinates(part, include_z=line.shape[1] == 3))


def shifted(line: np.ndarray, left_m: float) -> np.ndarray:
    """A parallel of a (point, 2) line, with mitred corners."""
    normals = left_of(unit(np.diff(line, axis=0)))
    before, after = np.vstack([normals[:1], normals]), np.vstack([normals, normals[-1:]])
    return line + left_m * (before + after) / np.maximum(1 + np.sum(before * after, axis=1, keepdims=True), 0.5)


def link(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The inner points of a cubic Bezier curve that leads smoothly from the end of one line to the start of another."""
    start, end = before[-1], after[0]
    reach = 0.39 * np.linalg.norm(end - start)  # makes a right-angled turn a quarter circle
    first, second = start + reach * unit(start - before[-2]), end - reach * unit(after[1] - end)
    t = np.linspace(0, 1, 14)[1:-1, None]
    return (1 - t) ** 3 * start + 3 * (1 - t) ** 2 * t * first + 3 * (1 - t) * t**2 * second + t**3 * end


def rounded(line: np.ndarray, reach_m: float = 8.0) -> np.ndarray:
    """A (point, 2) line with each corner of over 10 degrees turned into a curve, from up to `reach_m` before it."""
    spans = np.diff(line, axis=0)
    tangents, room_m = unit(spans), np.minimum(0.45 * np.hypot(*spans.T), reach_m)
    parts = [line[:1]]
    for index, corner in enumerate(line[1:-1]):
        before, after = tangents[index : index + 2] * room_m[index : index + 2].min()
        if tangents[index] @ tangents[index + 1] > np.cos(np.radians(10)):
            parts.append(corner[None])
        else:
            parts.append(link(corner - before * [[2], [1]], corner + after * [[1], [2]]))
    return np.vstack([*parts, line[-1:]])


def runs(mask: np.ndarray) -> np.ndarray:
    """(run, 2): the start and the end, exclusive, of each stretch of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
