"""The one world that the radio and the camera both read, each at its own level of detail.

World axes: x east, y north, z up, in metres. A body's own axes: x forward, y left, z up, from the middle of its
footprint.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from beamtwin.common.vectors import cross

CLASSES = ("saloon", "suv", "van", "pickup", "bus", "lorry", "pedestrian", "drone")


@dataclass(frozen=True, eq=False)
class RadioMesh:
    """Triangles of any winding, each of a named material."""

    vertices: np.ndarray
    """float64 (vertex, 3)."""
    faces: np.ndarray
    """int (face, 3)."""
    material: np.ndarray
    """int (face,), into `material_names`."""
    material_names: tuple[str, ...]


class Finish(IntEnum):
    """How the camera shades a triangle."""

    MATTE = 0
    PAINT = 1
    GLASS = 2
    METAL = 3
    HEADLAMP = 4
    TAIL_LAMP = 5
    LIT = 6
    """Glows after dark: a street lamp's head, a lit window."""
    ASPHALT = 7
    PAVING = 8
    GRASS = 9
    WALL = 10
    BRICK = 11
    LEAVES = 12


@dataclass(frozen=True, eq=False)
class VisualMesh:
    """Triangles of any winding, each with a colour and a finish."""

    vertices: np.ndarray
    """float64 (vertex, 3)."""
    faces: np.ndarray
    """int (face, 3)."""
    colour: np.ndarray
    """float32 (face, 3): linear RGB albedo in [0, 1]."""
    finish: np.ndarray
    """uint8 (face,): a `Finish`."""
    normals: np.ndarray | None = None
    """(face, 3, 3): a normal at each corner, for smooth shading. None shades flat."""


@dataclass(frozen=True, eq=False)
class Body:
    """A rigid vehicle, pedestrian or drone, in its own axes. One pose moves its hull, its looks and its antenna."""

    kind: str
    """One of `CLASSES`."""
    size_m: tuple[float, float, float]
    """Length, width, height."""
    hull: RadioMesh
    visual: VisualMesh


class _Deferred:
    """A field that takes a mesh, or a function that builds it for a camera's place, or for the default one."""

    def __set__(self, site: object, value: VisualMesh | Callable[..., VisualMesh]) -> None:
        vars(site)["visual"] = value

    def __get__(self, site: object, owner: type) -> VisualMesh:
        if site is None:
            raise AttributeError("visual")  # tells dataclass that the field has no default
        value = vars(site)["visual"]
        return value() if callable(value) else value


@dataclass(frozen=True, eq=False)
class Site:
    """What stands still in every pass."""

    radio: RadioMesh
    visual: _Deferred = _Deferred()
    """A `VisualMesh`, with the detail that shows from the base station. Runs without images never build it."""
    foliage: np.ndarray = field(default_factory=lambda: np.empty((0, 6)))
    """(crown, 6): centre and semi-axes, along the world's axes, of ellipsoids of leaves."""
    lamps: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """(lamp, 3): where street lamps shine from."""

    def visual_from(self, camera_m: np.ndarray) -> VisualMesh:
        """The same looks, with the detail that shows from a camera's place."""
        value = vars(self)["visual"]
        return value(camera_m) if callable(value) else value


@dataclass(frozen=True)
class User:
    """A user's equipment (UE): an antenna on a body, or one that stands still."""

    number: int
    """Its `user_id`."""
    body: int
    """The body of the pass that carries it; -1 for a fixed UE."""
    antenna_m: tuple[float, ...]
    """x, y, z in that body's axes, or for a fixed UE in the world's."""


@dataclass(frozen=True, eq=False)
class Pass:
    """One drive of body 0 through the scene: the bodies about, parked ones too, their poses, and the users.

    `transmitter` and `antenna_m` are those of one user, at first user 0. `to_user` gives the same pass for another.
    """

    bodies: tuple[Body, ...]
    time_s: np.ndarray
    """(frame,), from the pass's start."""
    position_m: np.ndarray
    """(frame, body, 3)."""
    yaw_rad: np.ndarray
    """(frame, body): anticlockwise from east."""
    velocity_mps: np.ndarray
    """(frame, body, 3)."""
    present: np.ndarray
    """bool (frame, body). A body that is not present is neither seen nor traced."""
    transmitter: int
    """The body that carries the antenna, or -1 for none: `antenna_m` is then given freely."""
    antenna_m: np.ndarray
    """(frame, 3): the transmitter's antenna, in world axes."""
    driven: tuple[int, ...] = ()
    """Bodies that are in traffic, not parked, so that their lamps are lit at night even if they wait throughout."""
    users: tuple[User, ...] = ()

    def __len__(self) -> int:
        return len(self.time_s)

    def select(self, frames: slice | np.ndarray) -> "Pass":
        """The same pass, cut to some of its frames."""
        arrays = ("time_s", "position_m", "yaw_rad", "velocity_mps", "present", "antenna_m")
        return replace(self, **{name: getattr(self, name)[frames] for name in arrays})

    def steps_at(self, time_s: np.ndarray) -> np.ndarray:
        """The frames that were taken at these times."""
        return np.searchsorted(self.time_s, time_s - 1e-6)

    def to_user(self, user: User) -> "Pass":
        """The same pass, with this user as its transmitter."""
        if user.body < 0:
            return replace(self, transmitter=-1, antenna_m=np.tile(user.antenna_m, (len(self), 1)))
        antenna_m = to_world(np.array(user.antenna_m), self.position_m[:, user.body], self.yaw_rad[:, user.body])
        return replace(self, transmitter=user.body, antenna_m=antenna_m)

    def user_axes(self, user: User) -> np.ndarray:
        """(frame, 3, 3): rows forward, left and up of the body that carries this user. A fixed one has the world's."""
        if user.body < 0:
            return np.tile(np.eye(3), (len(self), 1, 1))
        return to_world(np.eye(3), np.zeros(3), self.yaw_rad[:, user.body, None])

    def has_user(self, user: User) -> np.ndarray:
        """bool (frame,): false while the user's vehicle is not in the scene."""
        return np.ones(len(self), bool) if user.body < 0 else self.present[:, user.body]

    def user_of_body(self) -> np.ndarray:
        """int (body,): the number of the user that each body carries, or -1."""
        numbers = np.full(len(self.bodies), -1, np.int32)
        for user in self.users:
            if user.body >= 0:
                numbers[user.body] = user.number
        return numbers


def to_world(points: np.ndarray, position_m: np.ndarray, yaw_rad: np.ndarray | float) -> np.ndarray:
    """Move points (..., 3) from a body's axes to the world's. The pose broadcasts against them."""
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    points = np.asarray(points, float)
    x, y = points[..., 0], points[..., 1]
    east = cos * x - sin * y
    turned = np.empty((*east.shape, 3))
    turned[..., 0], turned[..., 1], turned[..., 2] = east, sin * x + cos * y, points[..., 2]
    return turned + position_m


def mount_axes(yaw_deg: float, tilt_deg: float, roll_deg: float = 0.0) -> np.ndarray:
    """Rows right, down and forward of a camera or an array, in world axes.

    Yaw is anticlockwise from east, tilt is downwards, and roll lowers the right-hand side.
    """
    yaw, tilt, roll = np.radians([yaw_deg, tilt_deg, roll_deg])
    forward = (np.cos(yaw) * np.cos(tilt), np.sin(yaw) * np.cos(tilt), -np.sin(tilt))
    right = np.array([np.sin(yaw), -np.cos(yaw), 0.0])
    down = np.array(cross(forward, right))  # NumPy's own takes ten times as long
    return np.array([np.cos(roll) * right + np.sin(roll) * down, np.cos(roll) * down - np.sin(roll) * right, forward])


def mount_angles_deg(axes: np.ndarray) -> np.ndarray:
    """(..., 3): the yaw, tilt and roll that give these `mount_axes` (..., 3, 3)."""
    right, forward = axes[..., 0, :], axes[..., 2, :]
    yaw = np.arctan2(forward[..., 1], forward[..., 0])
    tilt = np.arctan2(-forward[..., 2], np.hypot(forward[..., 0], forward[..., 1]))
    level_right = np.stack([np.sin(yaw), -np.cos(yaw), np.zeros_like(yaw)], axis=-1)
    roll = np.arctan2((right * np.cross(forward, level_right)).sum(axis=-1), (right * level_right).sum(axis=-1))
    return np.degrees(np.stack([yaw, tilt, roll], axis=-1))
