"""From roads to the area that they pave and the routes that lead through them."""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise, product

import numpy as np
import shapely

from beamtwin.scenes.streets import lines
from beamtwin.scenes.streets.plan import Road, Route

CORNER_RADIUS_M = 6.0
CROSSING_M = 4.5
"""From a junction's mouth back to its stop line, with the pedestrian crossing between."""
MAX_ROUTES = 64
TURN_RAD = np.radians(40)
TURN_WEIGHT = 0.35
"""How often a turn is taken, relative to going straight on."""
DISTINCT_M = 80.0
"""Routes that differ only this much further out than the nearest road count as one."""
REACH_M = 250.0
"""A route is extended this far before and after the road that it is made for."""
OUTSIDE_M = 200.0
"""Vehicles may appear and vanish this far from the base station, where they are a few pixels wide."""
TURN_COST_M = 60.0
"""On its way out of the site, a route goes this much further to save a radian of turning."""


def node(point: np.ndarray) -> tuple[int, int]:
    """A key that is the same for points that coincide."""
    return round(point[0] * 20), round(point[1] * 20)


@dataclass(frozen=True)
class End:
    """How a road ends."""

    trim_m: float
    """How much of the road belongs to the joint with others."""
    junction: bool


def road_ends(roads: list[Road]) -> dict[Road, tuple[End, End]]:
    meeting = defaultdict(list)
    for road, end in product(roads, (0, -1)):
        meeting[node(road.centre[end])].append(road)

    def describe(road: Road, end: int) -> End:
        met = meeting[node(road.centre[end])]
        widest = max(other.kerb_m(side) for other in met for side in (1, -1))
        trim_m = widest + CORNER_RADIUS_M if len(met) > 2 else 5.0 * (len(met) - 1)
        return End(min(trim_m, 0.45 * lines.length(road.centre)), len(met) > 2)

    return {road: (describe(road, 0), describe(road, -1)) for road in roads}


def carriageway(roads: list[Road]) -> shapely.Geometry:
    """The area between the kerbs, with rounded corners where roads meet."""
    strips = []
    for road in roads:
        left_m, right_m = road.kerb_m(1), road.kerb_m(-1)
        middle = shapely.LineString(lines.shifted(road.centre, (left_m - right_m) / 2))
        strips.append(middle.buffer((left_m + right_m) / 2, quad_segs=6))
    return shapely.union_all(strips).buffer(CORNER_RADIUS_M, quad_segs=8).buffer(-CORNER_RADIUS_M, quad_segs=8)


@dataclass(frozen=True, eq=False)
class _Way:
    """One direction of a road."""

    road: Road
    centre: np.ndarray
    lanes: int
    ends: tuple[End, End]

    def lane(self, from_kerb: int, kerb_side: int) -> np.ndarray:
        inner = lines.cut(self.centre, self.ends[0].trim_m, lines.length(self.centre) - self.ends[1].trim_m)
        across_m = self.road.half_width_m - (min(from_kerb, self.lanes - 1) + 0.5) * self.road.lane_width_m
        return lines.shifted(inner, kerb_side * across_m)


Chain = tuple[_Way, ...]
"""Ways in the order of driving."""


class _Ending(IntEnum):
    """Where a route starts or stops, from the worst place to the best."""

    MID_ROAD = 0
    DEAD_END = 1
    OUTSIDE = 2


def _turn_rad(before: _Way, after: _Way) -> float:
    """Positive to the left."""
    entering, leaving = before.centre[-1] - before.centre[-2], after.centre[1] - after.centre[0]
    return float(np.angle(complex(*leaving) / complex(*entering)))


class _Network:
    """Which ways lead into which. `ahead` is true for the direction of driving, and false against it."""

    def __init__(self, ways: list[_Way]) -> None:
        self._starting, self._ending = defaultdict(list), defaultdict(list)
        for way in ways:
            self._starting[node(way.centre[0])].append(way)
            self._ending[node(way.centre[-1])].append(way)
        self._turns: dict[tuple[_Way, bool], dict[_Way, float]] = {}

    def turns(self, way: _Way, ahead: bool) -> dict[_Way, float]:
        """The ways that can follow or precede it, straightest first, each with the size of that turn in radians."""
        if (way, ahead) not in self._turns:
            others = self._starting[node(way.centre[-1])] if ahead else self._ending[node(way.centre[0])]
            turns = {other: abs(_turn_rad(way, other) if ahead else _turn_rad(other, way)) for other in others}
            allowed = [other for other in others if other.road is not way.road and turns[other] < 2.4]
            self._turns[way, ahead] = {other: turns[other] for other in sorted(allowed, key=turns.__getitem__)}
        return self._turns[way, ahead]

    def straight_on(self, chain: Chain) -> Chain:
        """Extended at both ends by the straightest ways, up to a road that it has used."""
        for ahead in (True, False):
            added_m = 0.0
            while added_m < REACH_M and (options := self.turns(chain[-1 if ahead else 0], ahead)):
                straightest = next(iter(options))
                if any(straightest.road is way.road for way in chain):
                    break
                chain = _joined(chain, straightest, ahead)
                added_m += lines.length(straightest.centre)
        return chain

    def through(self, chain: Chain) -> Chain:
        """Extended straight on if that leads out of the site at both ends, and else by the turns that do."""
        straight = self.straight_on(chain)
        candidates = [straight, *(self._led_out(self._led_out(start, True), False) for start in (straight, chain))]
        return max(candidates, key=lambda one: self._ending_at(one[-1], True) + self._ending_at(one[0], False))

    def _ending_at(self, way: _Way, ahead: bool) -> _Ending:
        if np.hypot(*way.centre[-1 if ahead else 0]) >= OUTSIDE_M:
            return _Ending.OUTSIDE
        return _Ending.MID_ROAD if self.turns(way, ahead) else _Ending.DEAD_END

    def _led_out(self, chain: Chain, ahead: bool) -> Chain:
        """With one end taken out of the site by the shortest way, or else to a dead end (Dijkstra's search)."""
        best, best_ending = chain, _Ending.MID_ROAD
        queue, reached = [(0.0, 0, chain)], set(chain)
        while queue and best_ending is not _Ending.OUTSIDE:
            cost_m, _, longer = heapq.heappop(queue)
            last = longer[-1 if ahead else 0]
            if (ending := self._ending_at(last, ahead)) > best_ending:
                best, best_ending = longer, ending
            for way, turn_rad in self.turns(last, ahead).items():
                if way not in reached:
                    reached.add(way)
                    added_m = lines.length(way.centre) + TURN_COST_M * turn_rad
                    heapq.heappush(queue, (cost_m + added_m, len(reached), _joined(longer, way, ahead)))
        return best


def _joined(chain: Chain, way: _Way, ahead: bool) -> Chain:
    return (*chain, way) if ahead else (way, *chain)


def find_routes(roads: list[Road], kerb_side: int, through: bool) -> list[Route]:
    """Routes along the roads nearest the base station, each with one turn at most unless the roads force more.

    kerb_side: 1 where traffic keeps left, -1 where it keeps right.
    through: whether a route also takes the turns that it needs to enter and leave the site.
    """
    ends = road_ends(roads)
    ways = [
        _Way(road, road.centre[::step], lanes, (ends[road][::step][0], ends[road][::step][1]))
        for road in roads
        for step, lanes in ((1, road.forward), (-1, road.backward))
        if lanes
    ]
    network = _Network(ways)
    away_m = {way: shapely.LineString(way.centre).distance(shapely.Point(0, 0)) for way in ways}
    # Nearest first: each way followed straight on, and each turn off it. Rounding keeps the roads' order among equals.
    seeds: list[tuple[float, Chain]] = [(away_m[way] // 25, (way,)) for way in ways]
    for way in ways:
        seeds += [(np.hypot(*way.centre[-1]) // 25 + 0.5, (way, other)) for other in network.turns(way, True)]
    chains: dict[Chain, Chain] = {}
    for _, seed in sorted(seeds, key=lambda ranked: ranked[0])[: 4 * MAX_ROUTES]:
        chain = network.through(seed) if through else network.straight_on(seed)
        chains.setdefault(tuple(way for way in chain if away_m[way] < min(away_m.values()) + DISTINCT_M), chain)
    chains = {near: chain for near, chain in chains.items() if near}
    if through:  # a chain that stops at a joint is kept only for the sake of a road that no other drives
        driven = {way.road for chain in chains.values() if not _stops_at_joint(chain) for way in chain}
        chains = {
            near: chain
            for near, chain in chains.items()
            if not _stops_at_joint(chain) or any(way.road not in driven for way in near)
        }
    return [route for chain in chains.values() for route in _lanes_of(chain, kerb_side)][:MAX_ROUTES]


def _stops_at_joint(chain: Chain) -> bool:
    """Whether it starts or ends within the site where other roads meet it, as where one-way rules leave no way on."""
    return any(chain[end].ends[end].trim_m > 0 and np.hypot(*chain[end].centre[end]) < OUTSIDE_M for end in (0, -1))


def _lanes_of(chain: Chain, kerb_side: int) -> list[Route]:
    """Every lane of a chain that goes straight on; of one that turns, the lane on the side that it turns to."""
    turns = [_turn_rad(before, after) for before, after in pairwise(chain) if before.ends[1].junction]
    sharpest = max(turns, key=abs, default=0.0)
    widest = max(way.lanes for way in chain)
    if abs(sharpest) < TURN_RAD:
        return [_route(chain, lane, kerb_side, 1.0) for lane in range(widest)]
    return [_route(chain, 0 if sharpest * kerb_side > 0 else widest - 1, kerb_side, TURN_WEIGHT)]


def _route(chain: Chain, from_kerb: int, kerb_side: int, weight: float) -> Route:
    points = chain[0].lane(from_kerb, kerb_side)
    junctions = []
    for way in chain[1:]:
        lane = way.lane(from_kerb, kerb_side)
        mouth_m = lines.length(points)
        points = np.vstack([points, lines.link(points, lane), lane])
        if way.ends[0].junction:
            junctions.append((mouth_m - CROSSING_M, lines.length(points) - lines.length(lane)))
    points = np.pad(lines.without_repeats(points), ((0, 0), (0, 1)))
    return Route(points, chain[0].road.lane_width_m, weight, junctions_m=tuple(junctions))
