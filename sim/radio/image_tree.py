"""Grow the BS's frusta through the site: reflect the root frusta off what they light, then those, and so on.

A large site's frusta are reflected from the widest to the narrowest. If the limit on their number is reached, as it is
on finely meshed hills, those left unreflected are the ones that hold the least of the BS's power.
"""

import logging
from functools import partial

import numpy as np

from beamtwin.common.threads import chunks, thread_map
from beamtwin.sim.radio import buffers
from beamtwin.sim.radio.buffers import BufferFull, extended, too_many_reflections
from beamtwin.sim.radio.frusta import ROOT_FRUSTA, root_frusta
from beamtwin.sim.radio.narrowing import narrow_frusta
from beamtwin.sim.radio.records import FRUSTUM, Scene
from beamtwin.sim.radio.visibility import new_visibility_buffers, reflect_off_site

WAVE = 8192
"""Frusta are reflected this many at a time, after which the limit is checked."""
BATCHES = 8
"""Threads share a wave in this many batches, whatever their own number, so that the tree does not depend on that."""
WIDTHS_SR = (*(1e-3 / 2**step for step in range(15)), 0.0)
"""A large site's frusta that are this wide are reflected, then those of the next width, and so on. The site is refused
if it reaches the limit at the first."""

log = logging.getLogger(__name__)


def grow_image_tree(scene: Scene, max_depth: int, is_large: bool) -> tuple[np.ndarray, np.ndarray]:
    """The frusta of up to `max_depth` reflections and where each level starts, as in `ImageTree`."""
    growth = _Growth(scene, max_depth, is_large)
    widths_sr = WIDTHS_SR if is_large else (0.0,)
    for step, width_sr in enumerate(widths_sr):
        if not growth.reflect_down_to(width_sr):
            if step == 0:
                raise too_many_reflections(max_depth)
            log.info(
                "The site has too many sequences of reflections to trace them all. Beams narrower than %.0e sr may end "
                "early, so some weak paths are missed.",
                widths_sr[step - 1],
            )
            break
    return growth.tree()


class _Reflector:
    """One thread's buffers for reflecting batches of frusta."""

    def __init__(self, scene: Scene, max_depth: int, is_large: bool) -> None:
        self._scene, self._max_depth, self._is_large = scene, max_depth, is_large
        self._allocate(buffers.FIRST_CAPACITY)

    def _allocate(self, capacity: int) -> None:
        self._capacity, self._visibility = capacity, new_visibility_buffers(self._scene, capacity)
        self._frusta = np.zeros(WAVE + 4 * capacity, FRUSTUM)

    def reflect(self, parents: np.ndarray) -> tuple[np.ndarray, int]:
        """The reflections of some frusta, whose `parent` is a place among those; and how many were tried."""
        first = len(parents)
        while True:
            self._frusta[:first] = parents
            try:
                stop = reflect_off_site(self._scene, self._frusta, 0, first, first, self._visibility)
                break
            except BufferFull:
                if self._capacity >= buffers.MAX_CAPACITY:
                    raise too_many_reflections(self._max_depth) from None
                self._allocate(buffers.GROWTH * self._capacity)
        kept = narrow_frusta(self._scene, self._frusta, first, stop, self._visibility) if self._is_large else stop
        return extended(self._frusta[first:kept], 0), stop - first


class _Growth:
    """The frusta so far, in the order in which they were made."""

    def __init__(self, scene: Scene, max_depth: int, is_large: bool) -> None:
        self._max_depth, self._new_reflector = max_depth, partial(_Reflector, scene, max_depth, is_large)
        self._idle_reflectors: list[_Reflector] = []
        self._frusta, self._depth, self._waiting_sr = np.zeros(0, FRUSTUM), np.zeros(0, int), np.zeros(0)
        self._tried = 0
        self._append([root_frusta()], np.zeros(ROOT_FRUSTA, int))

    def reflect_down_to(self, width_sr: float) -> bool:
        """Reflect every frustum that is this wide, their reflections included. False if the limit comes first."""
        while len(waiting := np.flatnonzero(self._waiting_sr >= width_sr)):
            self._waiting_sr[waiting] = -1
            parts: list[np.ndarray] = []
            for wave in chunks(len(waiting), WAVE):
                batches = np.array_split(waiting[wave], min(BATCHES, len(waiting[wave])))
                for children, tried in thread_map(self._reflect, batches):
                    parts.append(children)
                    self._tried += tried
                if self._tried > buffers.MAX_FRUSTA:
                    break
            self._append(parts, self._depth[np.concatenate([part["parent"] for part in parts])] + 1)
            if self._tried > buffers.MAX_FRUSTA:
                return False
        return True

    def _reflect(self, parents: np.ndarray) -> tuple[np.ndarray, int]:
        try:
            reflector = self._idle_reflectors.pop()
        except IndexError:
            reflector = self._new_reflector()
        children, tried = reflector.reflect(self._frusta.take(parents))
        self._idle_reflectors.append(reflector)
        children["parent"] = parents[children["parent"]]
        return children, tried

    def _append(self, parts: list[np.ndarray], depth: np.ndarray) -> None:
        """depth: (frustum,), of all the parts. A frustum that is not to be reflected waits with a width below 0."""
        first, stop = len(self._depth), len(self._depth) + len(depth)
        if stop > len(self._frusta):
            self._frusta = extended(self._frusta[:first], buffers.GROWTH * stop - first)
        np.concatenate([part.view(np.uint8) for part in parts], out=self._frusta[first:stop].view(np.uint8))
        waits, width_sr = np.flatnonzero(depth < self._max_depth), np.full(len(depth), -1.0)
        width_sr[waits] = _solid_angle(self._frusta.take(first + waits))
        self._depth, self._waiting_sr = np.append(self._depth, depth), np.append(self._waiting_sr, width_sr)

    def tree(self) -> tuple[np.ndarray, np.ndarray]:
        """The frusta in order of depth, and then of parent."""
        parent, levels = self._frusta["parent"][: len(self._depth)].copy(), [np.arange(ROOT_FRUSTA)]
        place, level_starts = np.arange(len(parent)), [0, ROOT_FRUSTA]
        for depth in range(1, self._max_depth + 1):
            level = np.flatnonzero(self._depth == depth)
            parent[level] = place[parent[level]]
            levels.append(level[np.argsort(parent[level], kind="stable")])
            place[levels[-1]] = level_starts[-1] + np.arange(len(level))
            level_starts.append(level_starts[-1] + len(level))
        order = np.concatenate(levels)
        frusta = self._frusta.take(order)
        frusta["parent"] = parent[order]
        return frusta, np.array(level_starts)


def _solid_angle(frusta: np.ndarray) -> np.ndarray:
    """(frustum,), in steradians: the area of each window at unit depth, foreshortened as at its middle."""
    middle = np.cross(frusta["across"], frusta["up"])
    return 4 * np.einsum("ij,ij->i", middle, frusta["ahead"]) ** 2 / np.linalg.norm(middle, axis=1) ** 3
