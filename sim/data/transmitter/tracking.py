"""Following boxes through a pass, and telling those that move from those that stand."""

from dataclasses import dataclass, field

import numpy as np

MAX_GAP_FRAMES = 8
"""A track waits this long for a vehicle that is hidden or missed."""
GATE = 1.0
"""The greatest mismatch of a box with a track's forecast, in box sizes."""
LEAST_TRAVEL = 0.5
"""Both sides of a moving box travel at least this many of its widths, or its top and bottom this many heights."""


@dataclass
class _Track:
    number: int
    frame: int
    box: np.ndarray
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(4))
    seen: int = 1


@dataclass(frozen=True)
class TrackedBoxes:
    """The boxes of one pass, in order of frame."""

    frame: np.ndarray
    boxes: np.ndarray
    """(box, 4): x_c, y_c, w, h in [0, 1]."""
    scores: np.ndarray
    track: np.ndarray
    distance: np.ndarray
    """How far each box's track travels, in its own sizes."""

    @property
    def moving(self) -> np.ndarray:
        return self.distance >= LEAST_TRAVEL

    def within(self, places: slice) -> "TrackedBoxes":
        """Some frames' boxes, with the travel that those alone show. A track's number rests on no later frame."""
        boxes, track = self.boxes[places], self.track[places]
        return TrackedBoxes(self.frame[places], boxes, self.scores[places], track, _travel(track, boxes))


def track_pass(frame: np.ndarray, boxes: np.ndarray, scores: np.ndarray, time: np.ndarray) -> TrackedBoxes:
    """frame: (box,), rising, into `time`. Where times are absent or do not rise, frames are evenly spaced."""
    own_time = time[frame[0] : frame[-1] + 1]
    if not (np.diff(own_time) > 0).all():
        own_time = np.arange(len(own_time), dtype=float)
    track = link_boxes(frame - frame[0], boxes, own_time)
    return TrackedBoxes(frame, boxes, scores, track, _travel(track, boxes))


def link_boxes(frame: np.ndarray, boxes: np.ndarray, time: np.ndarray) -> np.ndarray:
    """A track number for each box of one pass. frame: (box,), rising, into `time`."""
    numbers, started = np.empty(len(frame), int), 0
    live: list[_Track] = []
    for places in members(frame):
        now = frame[places[0]]
        live = [track for track in live if now - track.frame <= min(MAX_GAP_FRAMES, 2 * track.seen)]
        matched = _match(live, boxes[places], time, now)
        for column, place in enumerate(places):
            if column in matched:
                track = matched[column]
                step = (boxes[place] - track.box) / (time[now] - time[track.frame])
                track.velocity += (step - track.velocity) * max(1 / track.seen, 0.35)
                track.frame, track.box, track.seen = now, boxes[place], track.seen + 1
            else:
                live.append(track := _Track(started, now, boxes[place]))
                started += 1
            numbers[place] = track.number
    return numbers


def _match(live: list[_Track], boxes: np.ndarray, time: np.ndarray, now: int) -> dict[int, _Track]:
    if not live:
        return {}
    forecast = np.array([track.box for track in live])
    forecast[:, :2] += [track.velocity[:2] * (time[now] - time[track.frame]) for track in live]
    sizes = np.maximum(np.maximum(forecast[:, None, 2:], boxes[:, 2:]), 1e-6)
    apart = (forecast[:, None] - boxes) / np.tile(sizes, 2)
    # A new track's speed is unknown, so it may have gone further along the road. Sizes jump behind obstacles.
    trust = np.array([[0.5 if track.seen == 1 else 1.2, 1.5, 0.6, 0.8] for track in live])
    cost = np.linalg.norm(apart * trust[:, None], axis=2)
    cost += np.array([0.03 * (now - track.frame - 1) + 0.1 * (track.seen == 1) for track in live])[:, None]
    matched = {}
    while cost.min() < GATE:  # the closest pair first
        row, column = divmod(int(cost.argmin()), len(boxes))
        matched[column] = live[row]
        cost[row] = cost[:, column] = np.inf
    return matched


def _travel(track: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(box,): how far each box's track goes, in its own sizes. Passing traffic hides one side of a parked car and
    then the other, which moves its centre but never both sides the same way at once.
    """
    distance = np.zeros(len(track))
    for places in members(track):
        own = boxes[places]
        ends = max(len(own) // 5, 1)
        change = np.median(own[-ends:], axis=0) - np.median(own[:ends], axis=0)
        distance[places] = np.max((np.abs(change[:2]) - np.abs(change[2:]) / 2) / own[:, 2:].max(axis=0).clip(1e-6))
    return distance.clip(min=0)


def members(track: np.ndarray) -> list[np.ndarray]:
    """The places of each track's boxes, in order."""
    order = np.argsort(track, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(track[order])) + 1) if len(track) else []
