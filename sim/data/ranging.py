"""What a LiDAR or a radar leaves in a dataset: its scans, the objects in them, and the UE's place."""

from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.groups import linked_groups
from beamtwin.sim.data.schema import Field

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset

RANGING_SENSORS = ("lidar", "radar")
"""Each is also the name of a settings section, and of the input that is the UE's place as the sensor found it."""

OBJECT_VALUES = ("east_m", "north_m", "up_m", "length_m", "range_rate_mps", "strength")
"""The numbers of one detected object. Its middle counts from the station. What a sensor can't measure is NaN."""
EAST_NORTH = slice(0, 2)
CELLS_PER_GAP = 3


def ranging_fields(*sensors: str) -> dict[str, Field]:
    """A dataset has a sensor's fields only if one of its stations has the sensor."""
    fields = {
        "scan": Field("uint8", ragged=True, suffix=".npz"),
        "objects": Field("float32", (len(OBJECT_VALUES),), ragged=True),
        "position": Field("float64", (2,)),
        "recorded": Field("bool"),
    }
    return {f"{sensor}_{name}": field for sensor in sensors for name, field in fields.items()}


def as_objects(
    middle_m: np.ndarray,
    strength: np.ndarray,
    length_m: np.ndarray | float = np.nan,
    range_rate_mps: np.ndarray | float = np.nan,
) -> np.ndarray:
    """float32 (object, OBJECT_VALUES). middle_m: (object, 3). strength: positive, such as a number of points."""
    return np.stack(np.broadcast_arrays(*middle_m.T, length_m, range_rate_mps, strength), axis=1).astype(np.float32)


def cluster(points: np.ndarray, gap: float) -> np.ndarray:
    """int (point,), from 0: points (point, axis) share a number if steps of at most about `gap` lead between them."""
    from scipy.spatial import KDTree

    if not len(points):
        return np.empty(0, int)
    # Points are pooled in cells first, so that a dense patch costs no more than a sparse one.
    cell = np.floor((points - points.min(axis=0)) * (CELLS_PER_GAP / gap)).astype(np.int64)
    code = np.ravel_multi_index(tuple(cell.T), tuple(cell.max(axis=0) + 1))
    _, first, cell_of_point = np.unique(code, return_index=True, return_inverse=True)
    one, other = KDTree(cell[first]).query_pairs(CELLS_PER_GAP, output_type="ndarray").T
    return linked_groups(len(first), one, other)[cell_of_point]


def scan_file(data: "Dataset", sensor: str, frame: int) -> bytes | None:
    """A frame's scan as it is stored; None if it has none."""
    file = data.source.records(f"{sensor}_scan", data.rows[frame])
    return None if file is None or not len(file) else file.tobytes()


def sensors_of(data: "Dataset") -> list[str]:
    """The ranging sensors that any of its stations has."""
    return [sensor for sensor in RANGING_SENSORS if f"{sensor}_scan" in data.source.about.own_fields]
