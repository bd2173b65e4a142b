"""What a sensor is. The built-in ones and a user's own go through this one door."""

import copy
import hashlib
import inspect
import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from beamtwin.common.seeds import link_stream
from beamtwin.scenes.station import Station
from beamtwin.scenes.world import Pass, Site, User
from beamtwin.sim.data.schema import Field

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Observation:
    """One pass, as one station is given it to observe."""

    station: Station
    site: Site
    drive: Pass
    """The bodies, their poses at each moment, and the users."""
    seed: int
    pass_id: int
    recorded: dict[str, Any] = field(default_factory=dict)
    """What the sensors before this one have returned."""

    @property
    def users(self) -> tuple[User, ...]:
        return self.drive.users

    @cached_property
    def antennas_m(self) -> np.ndarray:
        """(user, moment, 3): each UE's antenna in world axes; NaN while its vehicle is not in the scene."""
        antennas_m = np.stack([self.drive.to_user(user).antenna_m for user in self.users])
        antennas_m[~np.stack([self.drive.has_user(user) for user in self.users])] = np.nan
        return antennas_m

    def copy(self) -> "Observation":
        """With poses and recordings of its own. The site and the bodies' meshes are shared, and must not be changed."""
        drive = self.drive.select(np.arange(len(self.drive)))
        return Observation(self.station, self.site, drive, self.seed, self.pass_id, copy.deepcopy(self.recorded))

    def rng(self, purpose: str, user: User | None = None) -> np.random.Generator:
        """Random numbers for this pass, station and user, which nothing else draws from."""
        return link_stream(self.seed, purpose, self.pass_id, self.station.number, user.number if user else 0)


class Sensor(ABC):
    """Declares the settings that it reads and the fields that it writes, and observes one pass at a time.

    Its attributes are its own settings: a job does not resume once they, or its class's code, have changed.
    """

    fields: Mapping[str, Field]
    """What `observe` returns, by name."""
    reads: tuple[str, ...] = ()
    """The station's sections that the values depend on, such as "camera". A sweep of one of them observes again."""

    def is_at(self, station: Station) -> bool:
        """Whether this station has the sensor. Where it does not, the fields are absent."""
        return True

    @abstractmethod
    def observe(self, seen: Observation) -> Mapping[str, Any]:
        """Each field as (user, moment, ...), or without the first axis if all users share it.

        A ragged field is lists of that form, which hold an array for each moment.
        """

    def built_once(self, station: Station, site: Site, build: Callable[[], T], version: object = None) -> T:
        """What `build` returns, kept in this process until the site, the station or `version` changes.

        A station stands still, so whatever does not depend on the traffic need be worked out only once.
        """
        settings = [getattr(station, section) for section in self.reads]
        slot, key = (type(self), station.number), (site, station.position_m, station.yaw_deg, settings, version)
        with _building.setdefault(slot, threading.RLock()):
            kept = _built.get(slot)
            if kept is None or kept[0] != key:
                del kept
                _built.pop(slot, None)  # frees its memory first
                kept = _built[slot] = key, build()
        return kept[1]

    def describe(self) -> dict[str, Any]:
        """For the manifest: plain data that changes when the sensor's values would."""
        code = "".join(_code_of(kind) for kind in type(self).__mro__ if kind not in Sensor.__mro__)
        settings = json.dumps(vars(self), default=_as_plain, sort_keys=True)
        return {
            "name": type(self).__name__,
            "reads": list(self.reads),
            "fields": list(self.fields),
            "hash": hashlib.sha256((code + settings).encode()).hexdigest(),
        }


_built: dict[tuple[type, int], tuple[object, Any]] = {}
_building: dict[tuple[type, int], "threading.RLock"] = {}
"""Threads that record passes side by side wait for one of them to build."""


def _code_of(defined: Callable[..., Any]) -> str:
    with suppress(OSError, TypeError):  # what is typed at a prompt has no file
        return inspect.getsource(defined)
    return ""


def _as_plain(value: object) -> object:
    """The same in every process, so that a stopped job resumes."""
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if inspect.isfunction(value) and (code := _code_of(value)):
        return [value.__qualname__, code, repr(value.__defaults__), repr(inspect.getclosurevars(value).nonlocals)]
    return value.tolist() if isinstance(value, np.ndarray) else repr(value)
