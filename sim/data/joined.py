"""Several datasets as one. Each stays a member that reads its own frames, and nothing is copied."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.groups import first_alike, linked_groups
from beamtwin.sim.data.drive_ids import drive_ids, measurement_ids
from beamtwin.sim.data.schema import Field
from beamtwin.sim.data.sites import find_sites
from beamtwin.sim.data.source import About, Source

if TYPE_CHECKING:
    from beamtwin.scenes.world import Pass
    from beamtwin.sim.data.dataset import Dataset
    from beamtwin.sim.paths import Paths

ONE_MEMBER = "Take them one at a time; data.members() gives each."


class JoinedSource(Source):
    """The members' frames end to end. It has no scenario of its own; `Dataset.members` gives those that have."""

    def __init__(self, members: Sequence["Dataset"]) -> None:
        self.members = list(members)
        self.starts = np.cumsum([0, *map(len, members)])
        self.site_of_member, site_names = find_sites(members)
        origins = {member.origin for member in members}
        notes = [f"{member.name}: {note}" for member in members for note in member.source.about.notes]
        if len(origins) > 1:
            notes.append("Some of these datasets are measured, and some simulated.")
        self.about = About(
            " + ".join(member.name for member in members),
            "measured" if origins == {"measured"} else "simulated",
            int(self.starts[-1]),
            members[0].num_beams,
            notes=tuple(dict.fromkeys(notes)),
            station_beams=_station_beams(members),
            own_fields=_own_fields(members),
            site_names=site_names,
            given_as=" + ".join(member.source.about.given_as or member.name for member in members),
        )

    def by_member(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, "Dataset"]]:
        """For each member that holds some of `rows`: their places in `rows`, and a view of its frames."""
        owner = self._member_of(rows)
        for number in np.unique(owner):
            places = np.flatnonzero(owner == number)
            yield places, self.members[number].subset(rows[places] - self.starts[number])

    def column(self, name: str, rows: np.ndarray) -> np.ndarray:
        if name == "member_id":
            return self._member_of(rows).astype(np.int32)
        if name == "site_id":
            return self.site_of_member[self._member_of(rows)].astype(np.int32)
        if name == "pass_id":
            return self._pass_id[rows]
        if name == "moment":
            return _numbered_apart([member.moment for member in self.members])[rows]
        values = self.about.fields[name].blank(len(rows), self.about.num_beams)
        for places, part in self.by_member(rows):
            if part.has_column(name):
                values[places] = part.column(name)
        return values

    def records(self, name: str, row: int) -> np.ndarray | None:
        field = self.about.fields.get(name)
        if field is None or not field.ragged:
            return None
        source, inner = self._locate(row)
        values = source.objects(inner) if name == "objects" else source.records(name, inner)
        return field.blank(0, self.about.num_beams) if values is None else values

    def input_paths(self) -> list[Path]:
        return [path for member in self.members for path in member.input_paths()]

    def pictures_hash(self) -> str:
        return "".join(member.source.pictures_hash() for member in self.members)

    def image_bytes(self, row: int) -> bytes | None:
        source, inner = self._locate(row)
        return source.image_bytes(inner)

    def instance_mask(self, row: int) -> np.ndarray | None:
        source, inner = self._locate(row)
        return source.instance_mask(inner)

    def depth_bytes(self, row: int) -> bytes | None:
        source, inner = self._locate(row)
        return source.depth_bytes(inner)

    def drive(self, row: int) -> "Pass":
        source, inner = self._locate(row)
        return source.drive(inner)

    def paths(self, rows: np.ndarray) -> "Paths":
        from beamtwin.sim.paths import Paths

        parts = list(self.by_member(rows)) or [(rows, self.members[0].subset(rows))]
        paths = [part.paths() for _, part in parts]
        if len({one.interactions.shape[1] for one in paths}) > 1:
            raise InputError(f"The datasets of {self.about.quoted} were traced to different depths. {ONE_MEMBER}")
        return Paths.concatenate(paths).select(np.argsort(np.concatenate([places for places, _ in parts])))

    def check_inputs(self, sections: Iterable[str]) -> None:
        sections = list(sections)
        for member in self.members:
            member.source.check_inputs(sections)

    @cached_property
    def _pass_id(self) -> np.ndarray:
        """Passes that share a moment, a measurement or a drive are one. So are the parts of a pass in two views."""
        apart = _numbered_apart([member.pass_id for member in self.members])
        frames = np.arange(len(apart))
        owner = self._member_of(frames)
        moments, measurements, drives = (
            np.concatenate([ids_of(member) for member in self.members])
            for ids_of in (attrgetter("moment_id"), measurement_ids, drive_ids)
        )
        one, other = [], []
        for first in (first_alike(moments), first_alike(measurements), np.where(drives, first_alike(drives), frames)):
            again = owner != owner[first]
            one.append(apart[again])
            other.append(apart[first[again]])
        for (start_a, a), (start_b, b) in combinations(zip(self.starts, self.members, strict=False), 2):
            if a.source is b.source:
                _, in_a, in_b = np.intersect1d(a.pass_id, b.pass_id, return_indices=True)
                one.append(apart[start_a + in_a])
                other.append(apart[start_b + in_b])
        return linked_groups(apart.max(initial=-1) + 1, np.concatenate(one), np.concatenate(other))[apart].astype(
            np.int64
        )

    def _member_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, rows, side="right") - 1

    def _locate(self, row: int) -> tuple[Source, int]:
        number = int(self._member_of(np.asarray(row)))
        member = self.members[number]
        return member.source, member.rows[row - self.starts[number]]


def members_of(data: "Dataset") -> list[tuple[np.ndarray, "Dataset"]]:
    """As `Dataset.members`."""
    if not isinstance(data.source, JoinedSource):
        return [(np.arange(len(data)), data)]
    found = list(data.source.by_member(data.rows)) or [(data.rows, data.source.members[0].subset([]))]
    members = []
    for frames, member in found:
        if data.view.stations is not None and len(member):
            member = member.at_station(*member.station_numbers)
        columns = {name: values[frames] for name, values in data.replaced.items()}
        for name in {"power", "true_power"} & columns.keys():
            columns[name] = columns[name][:, : member.num_beams]
        if data.view.beams_kept is not None:
            own = member.view.beams_kept or range(member.num_beams)
            member = member.with_view(beams_kept=tuple(own[beam] for beam in data.view.beams_kept))
        members.append((frames, member.replace(**columns).with_view(layer=data.view.layer or member.view.layer)))
    return members


def _numbered_apart(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The columns end to end, numbered from 0 so that no two share a number."""
    numbered, start = [], 0
    for column in columns:
        values, inverse = np.unique(column, return_inverse=True)
        numbered.append(start + inverse)
        start += len(values)
    return np.concatenate(numbered).astype(np.int64)


def _station_beams(members: Sequence["Dataset"]) -> tuple[int, ...]:
    """As `About.station_beams`. A label means nothing unless it counts the same beams in every member."""
    if len({member.num_beams for member in members}) > 1:
        counts = ", ".join(f"{member.quoted} has {member.num_beams}" for member in members)
        common = np.gcd.reduce([member.num_beams for member in members])
        fix = f"Make them equal with --beams {common} (beams={common} in Python)." if common > 1 else "Use them apart."
        raise InputError(f"The datasets have different numbers of beams: {counts}. {fix}")
    if not any(member.source.about.station_beams for member in members):
        return ()
    beams = [0] * max(len(member.source.about.station_beams) for member in members)
    for member in members:
        own = member.source.about.station_beams
        for station in member.station_numbers:
            count = min(own[station], member.num_beams) if own else member.num_beams
            if count and beams[station] not in (0, count):
                raise InputError(
                    f"Station {station} has {count} beams in {member.quoted}, and {beams[station]} in another of "
                    "the datasets. Choose one station with --station N (station=N in Python)."
                )
            beams[station] = beams[station] or count
    return tuple(beams)


def _own_fields(members: Sequence["Dataset"]) -> dict[str, Field]:
    """Those of any member. In a member without one, it is absent."""
    fields: dict[str, Field] = {}
    for member in members:
        for name, field in member.source.about.own_fields.items():
            if fields.setdefault(name, field).describe() != field.describe():
                raise InputError(
                    f"The field {name!r} has another type or shape in {member.quoted} than in the datasets before "
                    "it. Use them apart, or rename one sensor's field."
                )
    return fields
