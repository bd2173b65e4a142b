"""Which of several datasets were recorded at the same site."""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.common.groups import linked_groups
from beamtwin.sim.data.drive_ids import shared_ids

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset

SAME_SITE_M = 50.0
"""Measured stations that stood nearer than this saw the same street, as DeepSense's did by day and by night."""
_METRES_PER_DEGREE = 111_195.0


def find_sites(datasets: Sequence["Dataset"]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each dataset's site, numbered from 0, and each site's name, which is that of its first dataset."""

    @cache
    def ids(number: int) -> np.ndarray:
        return shared_ids(datasets[number])

    pairs = []
    for a, b in combinations(range(len(datasets)), 2):
        is_same = _same_site(datasets[a], datasets[b])
        if is_same is None:  # one may be a copy, an import or an export of the other
            is_same = bool(np.isin(ids(a), ids(b), assume_unique=True).any())
        if is_same:
            pairs.append((a, b))
    site = linked_groups(len(datasets), *np.array(pairs, int).reshape(-1, 2).T)
    names = [datasets[first].name for first in np.unique(site, return_index=True)[1]]
    return site, tuple(f"{name} (site {n})" if names.count(name) > 1 else name for n, name in enumerate(names))


def conditions(data: "Dataset") -> list[str]:
    """A name for the site, traffic and sensors of each dataset in `data`. Another seed leaves it the same."""
    names = set()
    for _, member in data.members():
        described: object = member.name
        if member.scenario is not None:
            files = {section: {"file"} for section in ("site", "traffic")} | {"look": {"backdrop"}}
            left_out: Any = dict.fromkeys(("name", "description", "calibration"), True) | files
            settings = member.scenario.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
            described = [settings, dict(member.source.made_from)]
        text = json.dumps([member.origin, described, data.view.layer_name, data.view.camera], sort_keys=True)
        names.add(hashlib.sha256(text.encode()).hexdigest()[:16])
    return sorted(names)


def _same_site(a: "Dataset", b: "Dataset") -> bool | None:
    """None where only their frames can tell."""
    if a.source is b.source:
        return True
    if a.scenario is not None and b.scenario is not None:
        return _site_settings(a) == _site_settings(b)
    if a.origin == b.origin == "measured":
        if a.name == b.name and re.fullmatch(r"scenario\d+", a.name):
            return True
        if _stations_apart_m(a, b) < SAME_SITE_M:
            return True
    return None


def _site_settings(data: "Dataset") -> dict[str, object]:
    """A map or a mesh counts by its content, wherever it lies."""
    assert data.scenario is not None
    settings = data.scenario.site.model_dump(exclude={"through_routes"})
    return settings | {"file": data.source.made_from.get("site.file", settings["file"])}


def _stations_apart_m(a: "Dataset", b: "Dataset") -> float:
    """NaN if either's place is unknown."""
    here, there = (np.array(data.source.about.details.get("station_lat_lon", [np.nan] * 2)) for data in (a, b))
    north_deg, east_deg = here - there
    return float(np.hypot(north_deg, east_deg * np.cos(np.radians(here[0]))) * _METRES_PER_DEGREE)
