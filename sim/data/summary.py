"""What a dataset holds, and a hash of it."""

import html
from typing import TYPE_CHECKING, Any

from beamtwin.sim.data.manifest import COUNTED, Manifest, count_frames, join_digests
from beamtwin.sim.data.ranging import RANGING_SENSORS, ranging_fields
from beamtwin.sim.data.shard import Shard
from beamtwin.sim.data.store import StoreSource

if TYPE_CHECKING:
    from beamtwin.sim.data.dataset import Dataset

HASHED = ("frame_id", "pass_id", "time", "power", "beam", "box", "position", "has_image")
"""What the hash of measured data, or of a view, covers. Reading every image would take too long."""


def summarise(data: "Dataset") -> dict[str, Any]:
    manifest, about = _own_manifest(data), data.source.about
    counts = manifest.counts if manifest else count_frames({name: data.column(name) for name in COUNTED})
    in_sight = _line_of_sight_share(data, counts)
    stations, users = max(len(about.station_beams), 1), about.scenario.num_users if about.scenario else 1
    has_all_links = counts["frames"] == counts.get("moments", counts["frames"]) * stations * users
    if not (manifest and (about.scenario or manifest.format == 1) and has_all_links):  # else no table need be read
        stations, users = len(set(data.station_id.tolist())), len(set(data.user_id.tolist()))
    layers = set.intersection(*(_layer_names(member) for _, member in data.members()))
    return {
        "name": data.name,
        "origin": data.origin,
        "beams": data.num_beams,
        **({"sites": list(data.site_names)} if data.is_joined else {}),
        "stations": stations,
        "users": users,
        "moments": counts["frames"],  # format 1 has one link, and no count of its own
        **{name: count for name, count in counts.items() if name != "with_line_of_sight"},
        **({} if in_sight is None else {"line_of_sight_share": in_sight}),
        "own_fields": list(about.own_fields),
        "content_hash": content_hash(data),
        "layers": sorted(layers),
        "notes": list(about.notes),
    }


def as_html(data: "Dataset") -> str:
    """The summary as a notebook shows it."""
    cells = (map(html.escape, (name, str(value))) for name, value in summarise(data).items() if value != [])
    return "<table>" + "".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in cells) + "</table>"


def content_hash(data: "Dataset") -> str:
    """A hash of the values: the same wherever and however they were made."""
    if manifest := _own_manifest(data):
        return manifest.content_hash
    if data.is_joined:
        return join_digests(content_hash(member) for _, member in data.members())
    own = [name for name, field in data.source.about.own_fields.items() if not field.ragged]
    if data.source.about.seed is None:  # to find the UE in a download's scans, they would all have to be read
        own = [name for name in own if name not in ranging_fields(*RANGING_SENSORS)]
    return Shard({name: data.column(name) for name in (*HASHED, *own)}).digest()


def _line_of_sight_share(data: "Dataset", counts: dict[str, int]) -> float | None:
    """None where it was not recorded. The frames of a simulated station without a radio don't count."""
    in_sight = counts["with_line_of_sight"] if "with_line_of_sight" in counts else int(data.line_of_sight.sum())
    is_simulated = data.source.about.seed is not None
    is_known = (is_simulated or in_sight > 0) if _own_manifest(data) else data.knows_line_of_sight
    frames = counts["with_label"] + counts["outages"] if is_simulated else counts["frames"]
    return round(in_sight / frames, 3) if is_known and frames else None


def _layer_names(data: "Dataset") -> set[str]:
    return {file.parent.name for file in data.folder.glob("layers/*/layer.json")} if data.folder else set()


def _own_manifest(data: "Dataset") -> Manifest | None:
    return data.source.manifest if isinstance(data.source, StoreSource) and data.is_whole else None
