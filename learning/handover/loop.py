"""Handover in closed loop: after each moment's measurements, a rule names the station for the next."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.learning.handover.cells import Links

SLACK_S = 1e-9
COVER_FIELDS = ("boxes", "position")
"""The sensors' fields that `Report.cover` is made from."""


@dataclass(frozen=True)
class Interruptions:
    """How long a user has no service when it changes station."""

    handover_s: float = 0.04
    """The execution time of 3GPP TR 36.839."""
    recovery_s: float = 0.2
    """In its place, when the old link is out and can't carry the command, so that the user must connect anew."""

    def __post_init__(self) -> None:
        for option, value in (("--interruption", self.handover_s), ("--recovery", self.recovery_s)):
            if not 0 <= value <= 60:
                raise InputError(f"{option} is {value}; give seconds from 0 to 60.")


class Connection:
    """One user's serving station, and the interruption that it is in."""

    def __init__(self, serving: int, interruptions: Interruptions) -> None:
        self.serving, self.interruptions, self.busy_s = serving, interruptions, 0.0

    def hand_over(self, target: int, is_usable: bool) -> bool:
        """Whether it happens: not during an interruption. is_usable: whether the old link works."""
        if target == self.serving or self.busy_s > SLACK_S:
            return False
        self.serving = target
        self.busy_s = self.interruptions.handover_s if is_usable else self.interruptions.recovery_s
        return True

    def served_share(self, duration_s: float) -> float:
        """Let one frame pass, and return the share of it that is not interrupted."""
        lost_s = min(self.busy_s, duration_s)
        self.busy_s -= lost_s
        return 1 - lost_s / duration_s


class Report(NamedTuple):
    """What the network knows after one moment. Stations are counted among those with a radio, from 0."""

    serving: int
    snr_db: list[float]
    """Of each station's tracked beam, as measured."""
    duration_s: float
    """Until the next moment."""
    read_cover: Callable[[], np.ndarray]
    outage_db: float = -math.inf
    """The SNR under which the serving link is out."""

    @property
    def cover(self) -> np.ndarray:
        """(station, feature) by `cover_features`. A rule that reads it counts as using the sensors."""
        return self.read_cover()


class Handover:
    """Chooses each user's station. Subclass it and write `step`."""

    name = "Handover"
    """What its rows are called; by default, as its class."""
    tracker = "filter"
    """The policy that tracks each link's beam."""
    uses_sensors = False
    """As a policy's."""

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def fit(self, links: Links, interruptions: Interruptions) -> None:
        """Learn from the training passes. Called for each budget of probes."""

    def reset(self) -> None:
        """A user's pass begins, on its strongest station."""

    def step(self, report: Report) -> int:
        """Return the station that is to serve from the next moment."""
        raise InputError(f"The rule {self.name} has no `step`. Write step(self, report), which returns a station.")


class Service(NamedTuple):
    """The arrays are (frame,), by link."""

    serving: np.ndarray
    """Whether this link is the user's in this moment."""
    served_share: np.ndarray
    """Of the frame's time: 0 on a link that is out or not serving, and less than 1 during an interruption."""
    handover: np.ndarray
    """Whether the user leaves this link after this moment."""
    read: set[str]
    """The sensors' fields that the rule asked for."""

    def outage_percent(self) -> float:
        return 100 * (1 - float(self.served_share[self.serving].mean()))


def serve(rule: Handover, links: Links, interruptions: Interruptions, most_moments: float = math.inf) -> Service:
    """Run a rule over every user's passes, or over the first that hold `most_moments`."""
    cells, moments = links.cells, 0
    count = len(links.usable)
    service = Service(np.zeros(count, bool), np.zeros(count), np.zeros(count, bool), set())

    def read_cover(rows: np.ndarray) -> np.ndarray:
        service.read.update(COVER_FIELDS)
        return cells.cover[rows]

    for rows in cells.passes:
        if moments >= most_moments:
            break
        moments += len(rows)
        snr_db, usable = links.snr_db[rows].tolist(), links.usable[rows].tolist()
        outage_db = (10 * np.log10(cells.least_sinr[rows[0]])).tolist()
        connection = Connection(int(np.argmax(snr_db[0])), interruptions)
        rule.reset()
        stations, shares = [], []
        for step, duration_s in enumerate(cells.duration_s[rows[:, 0]].tolist()):
            serving = connection.serving
            stations.append(serving)
            shares.append(connection.served_share(duration_s) * usable[step][serving])
            cover = partial(read_cover, rows[step])
            target = rule.step(Report(serving, snr_db[step], duration_s, cover, outage_db[serving]))
            if not isinstance(target, int | np.integer) or not 0 <= target < rows.shape[1]:
                raise InputError(f"{rule.name}.step returned {target!r}. Return a station, 0 to {rows.shape[1] - 1}.")
            connection.hand_over(int(target), usable[step][serving])
        own = rows[np.arange(len(rows)), stations]
        service.serving[own], service.served_share[own] = True, shares
        service.handover[own[:-1]] = np.diff(stations) != 0
    return service
