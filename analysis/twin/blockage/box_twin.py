"""A twin for the boxes of a fixed link's camera: `crossing`, fitted to the vehicles that are about to block it.

Places and sizes are shares of the image, and speeds are those in one frame.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.blockage.street import simulate_twin
from beamtwin.common import boxes as box_geometry
from beamtwin.common.errors import InputError
from beamtwin.common.seeds import stream
from beamtwin.learning.predictors.blockage.tracks import follow_all
from beamtwin.learning.readers import ALL_BOXES, READERS, padded_boxes
from beamtwin.scenes.scenario import load
from beamtwin.sim.data.dataset import Dataset

WINDOW = 8
PILOT_FRAMES = 1500
TWIN_FRAMES = 9000
HEIGHTS_M = (0.6, 1.0)
"""The link's height is sought between these."""
NEAR_LANE_M = (3.0, 15.0)
SPEED_SPREAD = 1 / 3
FOV_DEG = 140.0
"""Wide enough to hold any site's view."""
JITTER = 0.004
"""Of a detector's edges."""
NEAR_FRAMES = 4
"""A vehicle that will block within this many frames is in view, so a frame without it is a miss of the detector."""
FALSE_BOX_SHARE = 0.6
"""Of the passes."""
FALSE_BOX_SIDES = (0.04, 0.8)


class Boxes(NamedTuple):
    frames: np.ndarray
    """(box,)."""
    corners: np.ndarray
    """(box, 4): left, top, right and bottom."""


class Blockers(NamedTuple):
    """The median vehicle in the last frame before it blocks the link."""

    width: float
    height: float
    bottom: float
    speed: float
    column: float
    """Where the link crosses the road."""
    margin: float
    """How far past that column its front is when it blocks."""
    width_ratio: float
    """Of those that drive to the right over those that drive to the left. It is the inverse ratio of their ranges."""


class Road(NamedTuple):
    near_lane_m: float
    """From the camera."""
    height_m: float = 0.8
    """Of the link. It decides whether a bonnet blocks it."""
    speed_kmh: float = 30.0


class BoxTwin(NamedTuple):
    blockers: Blockers
    """The site's."""
    road: Road
    missed_share: float
    frames: Dataset
    """To train on."""


def approaches(data: Dataset, starts: np.ndarray) -> np.ndarray:
    """(blockage, frame, box, 5): the boxes before those blockages that have a whole window, newest first.

    starts: the first frame of each blockage.
    """
    starts = starts[starts >= WINDOW]
    frames = starts[data.pass_id[starts - WINDOW] == data.pass_id[starts], None] - 1 - np.arange(WINDOW)
    return READERS["boxes"].stored(data)[frames[data.box_recorded[frames].all(axis=1)]]


def fit_box_twin(windows: np.ndarray, all_boxes: np.ndarray) -> BoxTwin:
    """windows: the site's `approaches`. The twin is measured through the same detector, and set to match.

    all_boxes: (..., 5), of any of its frames. They show where the view ends, and how narrow a box is still found.
    """
    real, seen = measure_blockers(windows), all_boxes[all_boxes[..., 4] > 0]
    missed_share = float(1 - windows[:, :NEAR_FRAMES, 0, 4].mean())

    def as_detected(road: Road, frames: int) -> Dataset:
        twin = _simulated(road, frames)
        vehicles = _detected(twin, _in_site_image(twin, real), seen, missed_share)
        false = _false_boxes(twin.pass_id, real.column)
        both = np.concatenate([vehicles.frames, false.frames]), np.concatenate([vehicles.corners, false.corners])
        return twin.replace(**{ALL_BOXES: from_corners(*both, len(twin))})

    lanes_apart = max(real.width_ratio, 1 / real.width_ratio) - 1  # as a share of the near lane's range
    road = Road(float(np.clip(load("crossing").site.lane_width_m / max(lanes_apart, 0.01), *NEAR_LANE_M)))
    speed_kmh = road.speed_kmh * real.speed / _own_blockers(as_detected(road, PILOT_FRAMES)).speed
    road = road._replace(speed_kmh=float(np.clip(speed_kmh, 5, 120)))
    margins = [_own_blockers(as_detected(road._replace(height_m=one), PILOT_FRAMES)).margin for one in HEIGHTS_M]
    road = road._replace(height_m=float(np.interp(real.margin, margins, HEIGHTS_M)))
    return BoxTwin(real, road, missed_share, as_detected(road, TWIN_FRAMES))


def measure_blockers(windows: np.ndarray) -> Blockers:
    """The lanes lie at different ranges, so each direction is measured by itself."""
    if not windows.any():
        raise InputError("No box shows a vehicle before a blockage. Find boxes with `beamtwin detect`, or use powers.")
    tracks = follow_all(windows)
    followed = (tracks.exists > 0) & (tracks.history > 0.5) & (np.abs(tracks.speed) > JITTER)
    fronts = np.where(tracks.speed > 0, tracks.right, tracks.left) + tracks.speed
    if not followed.any():
        raise InputError("No box moves before a blockage, so the camera does not show the traffic. Use --input powers.")
    # Of several vehicles, the blocker is the one whose front is nearest to where most fronts are.
    distance = np.where(followed, np.abs(fronts - np.median(fronts[followed])), np.inf)
    blocks = followed & (distance == distance.min(axis=1, keepdims=True))
    ways = [way for way in (blocks & (tracks.speed > 0), blocks & (tracks.speed < 0)) if way.sum() > blocks.sum() / 10]
    sizes = (tracks.right - tracks.left, tracks.bottom - tracks.top, tracks.bottom, np.abs(tracks.speed), fronts)
    medians = np.array([[np.median(values[way]) for values in sizes] for way in ways], float)
    width, height, bottom, speed, column = medians.mean(axis=0).tolist()
    rightward, leftward = medians[0].tolist(), medians[-1].tolist()  # the same in a one-way street
    margin, width_ratio = (rightward[-1] - leftward[-1]) / 2, rightward[0] / leftward[0]
    return Blockers(width, height, bottom, speed, column, margin, width_ratio)


def from_corners(frames: np.ndarray, corners: np.ndarray, num_frames: int) -> np.ndarray:
    """`padded_boxes`, from (box, 4): left, top, right and bottom."""
    return padded_boxes(frames, box_geometry.from_corners(corners), num_frames)


def _simulated(road: Road, frames: int) -> Dataset:
    """Only the direct path is traced, as it alone gives the labels."""
    preset = load("crossing")
    overrides = {
        "base_station.position_m": [0.0, -road.near_lane_m - preset.site.lane_width_m / 2, road.height_m],
        "users": [{"position_m": [*place[:2], road.height_m]} for place in preset.fixed_users.values()],
        "camera.fov_deg": FOV_DEG,
        "traffic.speed_kmh": [road.speed_kmh * (1 - SPEED_SPREAD), road.speed_kmh * (1 + SPEED_SPREAD)],
        "traffic.pedestrians": 0,
        "radio.max_depth": 0,
    }
    return simulate_twin(preset.override(overrides), frames)


def _own_blockers(twin: Dataset) -> Blockers:
    starts = 1 + np.flatnonzero(twin.line_of_sight[:-1] & ~twin.line_of_sight[1:])
    return measure_blockers(approaches(twin, starts))


def _in_site_image(twin: Dataset, real: Blockers) -> Boxes:
    """The twin's boxes, mirrored if the site's nearer lane runs the other way."""
    boxes, own = READERS["boxes"].stored(twin), _own_blockers(twin)
    scale = np.array([real.width / own.width, real.height / own.height])
    frames, places = np.nonzero(boxes[..., 4])
    offsets = (boxes[frames, places, :2] - [own.column, own.bottom]) * scale
    if (real.width_ratio > 1) != (own.width_ratio > 1):
        offsets[:, 0] *= -1
    centre, size = np.add(offsets, [real.column, real.bottom]), boxes[frames, places, 2:4] * scale
    return Boxes(frames, box_geometry.to_corners(np.hstack([centre, size])))


def _detected(twin: Dataset, boxes: Boxes, seen: np.ndarray, missed_share: float) -> Boxes:
    """The boxes as the site's detector would give them. seen: (box, 5), the site's own.

    They are cut where the site's boxes end, at the image's border or at a wall. Each pass draws its own ends.
    """
    frames, corners = boxes
    rng, passes, pass_id = stream(0, "detector"), twin.pass_id.max() + 1, twin.pass_id[frames]
    x, width = seen[:, 0], seen[:, 2]
    left_ends, right_ends = np.quantile(x - width / 2, [0, 0.1]), np.quantile(x + width / 2, [0.9, 1])
    left, top, right, bottom = (corners + rng.normal(0, JITTER, corners.shape)).T
    left = np.maximum(left, rng.uniform(left_ends[0], left_ends[1], passes)[pass_id])
    right = np.minimum(right, rng.uniform(right_ends[0], right_ends[1], passes)[pass_id])
    found = (right - left > np.quantile(width, 0.02)) & (rng.random(len(frames)) > missed_share)
    return Boxes(frames[found], np.column_stack([left, top, right, bottom])[found])


def _false_boxes(pass_id: np.ndarray, column: float) -> Boxes:
    """In some passes, a thing of any size stands beside the link and is found in some frames: a parked car, a kiosk.

    A network that never met such a box may take it for traffic.
    """
    rng, passes = stream(0, "false boxes"), pass_id.max() + 1
    least, most = np.log(FALSE_BOX_SIDES)
    centre, size = rng.random((passes, 2)), np.exp(rng.uniform(least, most, (passes, 2)))
    stands = (rng.random(passes) < FALSE_BOX_SHARE) & (np.abs(centre[:, 0] - column) > size[:, 0] / 2)
    frames = np.flatnonzero(rng.random(len(pass_id)) < (stands * rng.uniform(0.2, 1.2, passes))[pass_id])
    corners = box_geometry.to_corners(np.hstack([centre, size]))[pass_id[frames]]
    return Boxes(frames, corners + rng.normal(0, JITTER, corners.shape))
