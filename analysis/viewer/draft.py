"""A scenario that is being edited, and the short file that it is saved as."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.outputs import output_file
from beamtwin.common.overlap import check_apart
from beamtwin.scenes.scenario import Scenario, load, presets, read_toml, set_key
from beamtwin.scenes.scenario_files import scenario_inputs
from beamtwin.scenes.scenario_text import differences, to_toml
from beamtwin.scenes.site_files import name_of_scene, site_table
from beamtwin.scenes.siting.survey import Survey
from beamtwin.scenes.world import mount_axes

BESIDE_M = 12.0


class Draft:
    """given: what the user named. output: the one file that `save` may write."""

    def __init__(self, given: Scenario | StrPath, scenario: Scenario, output: StrPath | None, overwrite: bool) -> None:
        self.scenario, self.output = scenario, None if output is None else Path(output).absolute()
        self._base, self._inputs = _base_of(given), scenario_inputs(given, scenario)
        self._overwrite = overwrite
        self._saved: bytes | None = None
        if self.output is not None:
            if self.output.suffix.lower() != ".toml":
                raise InputError(f"Can't save a scenario as {output}. Name a file that ends in .toml.")
            if self.output.exists() and not overwrite:
                raise InputError(f"{output} is there already. Name another file, or pass --overwrite.")
            check_apart(self.output, self._inputs)

    def move(self, number: int, position_m: np.ndarray, yaw_deg: float) -> None:
        scenario, name = self.scenario, f"stations.{number}" if number else "base_station"
        changes = {f"{name}.position_m": np.round(position_m, 2).tolist(), f"{name}.yaw_deg": round(yaw_deg, 1)}
        if number == 0 and scenario.base_station.location_deg is not None and np.hypot(*position_m[:2]) > 0.01:
            changes |= _with_origin_at(scenario, position_m * [1, 1, 0])
        self.scenario = scenario.override(changes)

    def add_station(self, beside: int) -> None:
        other = self.scenario.station(beside)
        position_m = other.position_m + BESIDE_M * mount_axes(other.yaw_deg, 0)[0]
        added = {"position_m": position_m.round(2).tolist(), "yaw_deg": other.yaw_deg}
        self.scenario = self.scenario.override({"stations": [*self.scenario.to_dict()["stations"], added]})

    def remove_station(self, number: int) -> None:
        if number == 0:
            raise InputError("The base station can be moved, but not removed.")
        stations = self.scenario.to_dict()["stations"]
        self.scenario = self.scenario.override({"stations": stations[: number - 1] + stations[number:]})

    def add_lane(self, points_m: list[np.ndarray]) -> None:
        """The first lane of the user's replaces those of the street or the map."""
        lane = {"points_m": [point[:2].round(1).tolist() for point in points_m]}
        self._set_lanes([*self.scenario.to_dict()["site"]["lanes"], lane])

    def remove_lane(self) -> None:
        self._set_lanes(self.scenario.to_dict()["site"]["lanes"][:-1])

    def _set_lanes(self, lanes: list[dict[str, Any]]) -> None:
        self.scenario = self.scenario.override({"site.lanes": lanes, "traffic.transmitter.lanes": []})

    def text(self) -> str:
        """Only what differs from its preset, or from the defaults. Files are named from the output's folder."""
        folder = Path.cwd() if self.output is None else self.output.parent
        files = {key: name_of_scene(file) or _from(folder, file) for key, file in self.scenario.named_files().items()}
        table = self.scenario.to_dict()
        for key, name in files.items():
            set_key(table, key, name)
        changed = differences(table, load(self._base).to_dict()) if self._base else None
        if changed is None:
            return to_toml(differences(table, Scenario().to_dict()) or {})
        return to_toml({"base": self._base} | changed)

    def save(self) -> Path:
        assert self.output is not None
        is_own = self.output.is_file() and self.output.read_bytes() == self._saved
        may_replace = is_own or (self._overwrite and self._saved is None)
        if self.output.exists() and not may_replace:
            raise InputError(f"{self.output} was changed by something else, so it is kept. Move it, and save again.")
        with output_file(self.output, may_replace, inputs=self._inputs) as file:
            file.write_bytes(content := self.text().encode())
        self._saved = content
        return self.output


def _with_origin_at(scenario: Scenario, origin_m: np.ndarray) -> dict[str, Any]:
    """With `location_deg` the origin is the base station. These changes move it, and leave the rest where it is."""
    table = scenario.to_dict()
    site = table["site"]
    if table["users"] or scenario.traffic.file or any(site[key] for key in ("blocks", "trees_m", "lamps_m", "bays")):
        raise InputError(
            "Things are placed in metres from this base station. Change base_station.location_deg by hand."
        )
    for station in table["stations"]:
        station["position_m"] = (station["position_m"] - origin_m).round(2).tolist()
    for lane in site["lanes"]:
        lane["points_m"] = [(point - origin_m[: len(point)]).round(2).tolist() for point in lane["points_m"]]
    location_deg = Survey(scenario).location_deg(origin_m)
    return {"base_station.location_deg": location_deg, "stations": table["stations"], "site.lanes": site["lanes"]}


def _base_of(given: Scenario | StrPath) -> str | None:
    """The preset that a scenario starts from."""
    if isinstance(given, Scenario):
        return given.name if given.name in presets() else None
    if str(given) in presets():
        return str(given)
    return None if site_table(given) else read_toml(given).get("base")


def _from(folder: Path, file: Path) -> str:
    return Path(os.path.relpath(file, folder.resolve())).as_posix()
