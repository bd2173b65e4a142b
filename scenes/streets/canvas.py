"""Collecting coloured shapes into one visual mesh. Shapes come in arrays, and their arguments broadcast."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import shapely
from numpy.typing import ArrayLike

from beamtwin.scenes.streets import lines
from beamtwin.scenes.streets.solids import cells, halves, triangulate
from beamtwin.scenes.world import Finish, VisualMesh

EYE_GRID_M = 5.0
"""Cameras in one square of this size share a mesh."""


class Canvas:
    def __init__(self, eye_m: np.ndarray) -> None:
        self.eye_m = eye_m
        """(2,): the camera is within `EYE_GRID_M` of this place of the plan. What it can't see is left out."""
        self._corners = [np.empty((0, 3, 3))]
        self._colours = [np.empty((0, 3))]
        self._finishes = [np.empty(0)]

    def triangles(self, corners: np.ndarray, colour: ArrayLike, finish: ArrayLike) -> None:
        """corners: (triangle, 3, 3). Colour and finish are given once, or for each triangle."""
        self._corners.append(corners)
        self._colours.append(np.broadcast_to(colour, (len(corners), 3)))
        self._finishes.append(np.broadcast_to(finish, len(corners)))

    def quads(self, corners: np.ndarray, colour: ArrayLike, finish: ArrayLike) -> None:
        """corners: (..., 4, 3). Colour (..., 3) and finish (...) broadcast against them."""
        shape = corners.shape[:-2]
        colours = np.broadcast_to(colour, (*shape, 3)).reshape(-1, 3)
        self.triangles(halves(corners), colours.repeat(2, axis=0), np.broadcast_to(finish, shape).repeat(2))

    def area(self, area: shapely.Geometry, height_m: float, colour: ArrayLike, finish: Finish) -> None:
        self.triangles(triangulate(area, height_m), colour, finish)

    def tube(self, path: ArrayLike, radii: ArrayLike, colour: ArrayLike, finish: Finish, sides: int = 8) -> None:
        """A round bar through points (point, 3), with a radius at each."""
        points = np.asarray(path, float)
        along = lines.unit(np.gradient(points, axis=0))
        first = lines.unit(np.cross(along, (0.83, 0.55, 0.02)))
        angles = np.linspace(0, 2 * np.pi, sides + 1)[:, None, None]
        rings = points + np.reshape(radii, (-1, 1)) * (np.cos(angles) * first + np.sin(angles) * np.cross(along, first))
        self.quads(cells(rings), colour, finish)

    @contextmanager
    def raised(self, height_m: float) -> Iterator[None]:
        """What is drawn in the `with` block stands this much higher."""
        start = len(self._corners)
        yield
        self._corners[start:] = [corners + np.array([0, 0, height_m]) for corners in self._corners[start:]]

    def mesh(self, origin: np.ndarray) -> VisualMesh:
        vertices = np.concatenate(self._corners).reshape(-1, 3) + origin
        return VisualMesh(
            vertices,
            np.arange(len(vertices)).reshape(-1, 3),
            np.clip(np.concatenate(self._colours), 0, 1).astype(np.float32),
            np.concatenate(self._finishes).astype(np.uint8),
        )
