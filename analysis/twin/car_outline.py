"""The box that a car fills in the image of a pinhole camera.

The camera stands above the origin and looks north. Lengths in the image are in image widths, from its centre.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from beamtwin.common.boxes import to_corners
from beamtwin.scenes.world import mount_axes

CAR_LENGTH_M, CAR_WIDTH_M, CAR_HEIGHT_M = 4.6, 1.8, 1.5
_ROOF_END = (-0.28, 0.3, 0.97)
_LEFT_SIDE = [
    *((end * 0.315, 0.485, 0.0) for end in (-1, 1)),  # the wheels
    *((end * 0.465, 0.43, height) for end in (-1, 1) for height in (0.14, 0.52)),  # the corners
    *((end * along, left, 0.35) for end in (-1, 1) for along, left in ((0.5, 0.1), (0.487, 0.3))),  # the bumpers
    *((end * 0.42, 0.49, 0.35) for end in (-1, 1)),  # the wings
    (0.13, 0.54, 0.71),  # the mirror
    (0.03, 0.3, 0.975),  # the roof
    (-0.1, 0.15, 1.0),
    _ROOF_END,
]
OUTLINE = np.vstack([_LEFT_SIDE, np.multiply(_LEFT_SIDE, [1, -1, 1])])
"""(point, 3): forward, left and up, as shares of the car's size."""
_IS_ROOF_END = OUTLINE[:, 0] == _ROOF_END[0]

NARROWEST = 0.6
"""Of a vehicle's box, over its height. People are narrower."""
OUTWARDS = np.array([-1, -1, 1, 1])
"""The way out of a box through its left, top, right and bottom edge."""
MISFIT_WAVES = 6
MISFIT_TERMS = 3 * MISFIT_WAVES
NEAREST_M = 0.5
NUDGE = 1e-5
"""The step of the finite differences."""


class Pose(NamedTuple):
    """Of the camera."""

    tilt_deg: Any
    roll_deg: Any
    log_height: Any
    """Of its height in metres."""
    log_focal: Any
    """Of its focal length in image widths."""

    @property
    def horizon(self) -> float:
        """How far the horizon lies above the image's centre, in image widths."""
        return float(np.exp(self.log_focal) * np.tan(np.radians(self.tilt_deg)))

    @property
    def horizon_slopes(self) -> "Pose":
        """The derivatives of `horizon`."""
        by_tilt = np.radians(np.exp(self.log_focal) / np.cos(np.radians(self.tilt_deg)) ** 2)
        return Pose(tilt_deg=by_tilt, roll_deg=0.0, log_height=0.0, log_focal=self.horizon)


class Shape(NamedTuple):
    """How a car differs from the generic one."""

    log_length: Any
    log_width: Any
    log_height: Any
    roof_end: Any
    """How much further forward its roof ends, as a share of its length."""

    @property
    def size_m(self) -> np.ndarray:
        """(..., 3): length, width and height."""
        return np.exp(np.stack(self[:3], axis=-1)) * [CAR_LENGTH_M, CAR_WIDTH_M, CAR_HEIGHT_M]


@dataclass(frozen=True)
class CarsInView:
    """One car in each frame."""

    pose: Pose
    shape: np.ndarray
    """(frame, unknown), as in `Shape`."""
    place_m: np.ndarray
    """(frame, 2): east and north."""
    heading_rad: np.ndarray
    """(frame,), anticlockwise from east."""
    misfit_m: np.ndarray
    """(term,): the weights of `misfit_terms`."""

    @property
    def widths_per_m(self) -> np.ndarray:
        """(frame,): how large a metre looks at each car."""
        return np.exp(self.pose.log_focal) / np.maximum(np.linalg.norm(self.place_m, axis=1), 2.0)

    @cached_property
    def misfit_terms(self) -> np.ndarray:
        """(frame, 4, term): the ways in which real cars' edges may all differ from the outline's, for each metre.

        They are smooth functions of the side from which a car is seen, for its ends, its top and its bottom.
        """
        view_rad = self.heading_rad - np.arctan2(self.place_m[:, 1], self.place_m[:, 0])
        waves = np.cos(2 * view_rad[:, None] * np.arange(MISFIT_WAVES)) * self.widths_per_m[:, None]
        kind_of_edge = np.eye(3)[[0, 1, 0, 2]] * OUTWARDS[:, None]
        return (kind_of_edge[..., None] * waves[:, None, None]).reshape(len(waves), 4, MISFIT_TERMS)

    def outermost(self) -> np.ndarray:
        """int (4, frame): the point of `OUTLINE` that makes the left, top, right and bottom edge."""
        x, y = self._project(np.arange(len(OUTLINE))[:, None])
        return np.stack([x.argmin(axis=0), y.argmin(axis=0), x.argmax(axis=0), y.argmax(axis=0)])

    def edges(self, outermost: np.ndarray) -> np.ndarray:
        """(frame, 4): left, top, right and bottom, without the misfit."""
        x, y = self._project(outermost)
        return np.column_stack([x[0], y[1], x[2], y[3]])

    def slopes(self, outermost: np.ndarray, by: str) -> np.ndarray:
        """(frame, 4, unknown): the derivatives of the edges by "pose", "shape" or "place_m"."""
        values, edges = np.asarray(getattr(self, by)), self.edges(outermost)
        slopes = []
        for nudge in NUDGE * np.eye(values.shape[-1]):
            changed: dict[str, Any] = {by: Pose(*values + nudge) if by == "pose" else values + nudge}
            slopes.append((replace(self, **changed).edges(outermost) - edges) / NUDGE)
        return np.stack(slopes, axis=2)

    def zoomed(self, log_zoom: float) -> "CarsInView":
        """Under another focal length, with the camera and the cars moved so that each place keeps its pixel."""
        pose, zoom = self.pose, np.exp(log_zoom)
        tilt, height_m = np.radians(pose.tilt_deg), np.exp(pose.log_height)
        depth_m = self.place_m[:, 1] * np.cos(tilt) + height_m * np.sin(tilt)
        new_tilt = np.arctan(np.tan(tilt) / zoom)  # the horizon stays
        new_height_m = height_m * np.cos(new_tilt) / np.cos(tilt)
        north_m = (zoom * depth_m - new_height_m * np.sin(new_tilt)) / np.cos(new_tilt)
        return replace(
            self,
            pose=Pose(np.degrees(new_tilt), pose.roll_deg, np.log(new_height_m), pose.log_focal + log_zoom),
            place_m=np.column_stack([self.place_m[:, 0], north_m]),
            heading_rad=np.arctan2(zoom * np.sin(self.heading_rad), np.cos(self.heading_rad)),
        )

    def _project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x and y in the image, each (point, frame), of (point, frame or 1) indices into `OUTLINE`."""
        shape = Shape(*self.shape.T)
        cos, sin = np.cos(self.heading_rad), np.sin(self.heading_rad)
        length_m, width_m, height_m = shape.size_m.T
        forward_m = (OUTLINE[points, 0] + _IS_ROOF_END[points] * shape.roof_end) * length_m
        left_m = OUTLINE[points, 1] * width_m
        east_m = self.place_m[:, 0] + cos * forward_m - sin * left_m
        north_m = self.place_m[:, 1] + sin * forward_m + cos * left_m
        up_m = OUTLINE[points, 2] * height_m - np.exp(self.pose.log_height)
        axes = mount_axes(90.0, self.pose.tilt_deg, self.pose.roll_deg)
        right_m, down_m, depth_m = np.tensordot(axes, np.stack([east_m, north_m, up_m]), axes=1)
        scale = np.exp(self.pose.log_focal) / np.maximum(depth_m, NEAREST_M)
        return right_m * scale, down_m * scale


def to_edges(box: np.ndarray, aspect: float) -> np.ndarray:
    """(..., 4): left, top, right and bottom, in image widths from the centre. aspect: the image's height over width."""
    return (to_corners(box) - 0.5) * [1, aspect, 1, aspect]


def edge_rays(edges: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors (..., 3) to the middles of each box's bottom and top.

    edges: (..., 4), in focal lengths from the image's centre. axes: the camera's, as `mount_axes` gives them.
    """
    left, top, right, bottom = np.moveaxis(edges, -1, 0)
    rays = np.stack([np.stack([(left + right) / 2, edge, np.ones_like(edge)], axis=-1) for edge in (bottom, top)])
    to_bottom, to_top = rays @ axes / np.linalg.norm(rays, axis=-1, keepdims=True)
    return to_bottom, to_top


def roof_behind_wheel(heading_rad: np.ndarray) -> np.ndarray:
    """(car,): how much further north the roof's far edge is than the nearest wheel, in heights of the car."""
    north_m = OUTLINE[:, :2] * [CAR_LENGTH_M, CAR_WIDTH_M] @ np.stack([np.sin(heading_rad), np.cos(heading_rad)])
    is_roof, is_wheel = OUTLINE[:, 2] >= _ROOF_END[2], OUTLINE[:, 2] == 0
    return (north_m[is_roof].max(axis=0) - north_m[is_wheel].min(axis=0)) / CAR_HEIGHT_M
