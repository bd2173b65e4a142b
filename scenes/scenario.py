"""A scenario: every setting of a simulation, read from a preset or a TOML file."""

import copy
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self, get_args

import tomli_w
from pydantic import BaseModel, Field, ValidationError, model_validator

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.files import StrPath
from beamtwin.common.outputs import output_file
from beamtwin.common.text import read_text
from beamtwin.scenes.settings.base import Point, Settings
from beamtwin.scenes.settings.calibration import CalibrationSettings
from beamtwin.scenes.settings.camera import CameraSettings, LookSettings
from beamtwin.scenes.settings.gps import GpsSettings
from beamtwin.scenes.settings.lidar import LidarSettings
from beamtwin.scenes.settings.link import (
    ArraySettings,
    CodebookSettings,
    OfdmSettings,
    ReceiverSettings,
    UserArraySettings,
)
from beamtwin.scenes.settings.materials import MaterialSettings
from beamtwin.scenes.settings.radar import RadarSettings
from beamtwin.scenes.settings.radio import RadioSettings
from beamtwin.scenes.settings.site import BaseStation, SiteSettings
from beamtwin.scenes.settings.stations import MAX_STATIONS, OWN_SECTIONS, StationSettings
from beamtwin.scenes.settings.traffic import TrafficSettings, WindowSettings
from beamtwin.scenes.settings.users import MAX_DRONES, MAX_USERS, UserSettings
from beamtwin.scenes.settings.weather import WeatherSettings
from beamtwin.scenes.site_files import site_table
from beamtwin.scenes.station import SECTIONS, Station

FORMAT = 1
WORLD_SECTIONS = ("site", "base_station", "traffic", "users")
"""What the site and the drives depend on. Every other section only observes them."""
PRESETS = Path(__file__).parent / "presets"
_TOML_SLIPS = {
    r"\\": "Write a path with forward slashes, or in single quotes.",
    r"[\u2018\u2019\u201c-\u201e]": "Use straight quotes.",
    r"\xa0": "Replace the no-break space, shown as \\xa0, with a plain one.",
    r"=\s*-?\d+,\d": "Write numbers with a decimal point, and lists in square brackets.",
    r"=\s*(True|False|TRUE|FALSE)": "Write true and false in lower case.",
    r"=\s*[A-Za-z]": "Put text in quotes.",
}
"""Advice, by what the faulty line holds."""

Overrides = Mapping[str, Any] | Iterable[str]
"""{"array.num_elements": 32}, or ["array.num_elements=32"] as `--set` takes them."""


class Scenario(Settings):
    """Everything that a simulation depends on, but for its seed and length."""

    format: int = Field(FORMAT, ge=1)
    """Version of the scenario format."""
    name: str = "scenario"
    description: str = ""
    site: SiteSettings = SiteSettings()
    base_station: BaseStation = BaseStation()
    stations: tuple[StationSettings, ...] = Field((), max_length=MAX_STATIONS - 1)
    users: tuple[UserSettings, ...] = Field((), max_length=MAX_USERS)
    traffic: TrafficSettings = TrafficSettings()
    camera: CameraSettings = CameraSettings()
    look: LookSettings = LookSettings()
    lidar: LidarSettings = LidarSettings()
    weather: WeatherSettings = WeatherSettings()
    radar: RadarSettings = RadarSettings()
    radio: RadioSettings = RadioSettings()
    materials: tuple[MaterialSettings, ...] = ()
    array: ArraySettings = ArraySettings()
    user_array: UserArraySettings | None = None
    ofdm: OfdmSettings = OfdmSettings()
    codebook: CodebookSettings = CodebookSettings()
    receiver: ReceiverSettings = ReceiverSettings()
    gps: GpsSettings = GpsSettings()
    calibration: CalibrationSettings | None = None

    @model_validator(mode="after")
    def _has_sound_links(self) -> Self:
        if not self.num_users:
            raise ValueError("there is no user; set traffic.users to 1 or more, or add one under [[users]]")
        if len(self.drones) > MAX_DRONES:
            raise ValueError(f"[[users]] has {len(self.drones)} drones, and the limit is {MAX_DRONES}")
        for number in range(1, self.num_stations):
            try:
                self.station(number)
            except ValidationError as error:
                raise ValueError(f"station {number}: {_explain(error.errors()[0])}") from error
        return self

    @property
    def num_stations(self) -> int:
        return 1 + len(self.stations)

    @property
    def num_users(self) -> int:
        return self.traffic.users + len(self.users)

    @property
    def fixed_users(self) -> dict[int, Point]:
        """The place of each of `[[users]]` that stands still, by its number."""
        return {
            number: user.position_m for number, user in enumerate(self.users, self.traffic.users) if user.position_m
        }

    @property
    def drones(self) -> dict[int, UserSettings]:
        """The others, by their numbers."""
        return {number: user for number, user in enumerate(self.users, self.traffic.users) if user.route_m}

    def station(self, number: int = 0) -> Station:
        """Station 0 is `[base_station]`, and the others are those of `[[stations]]` in turn."""
        if not 0 <= number < self.num_stations:
            raise InputError(f"{self.name!r} has stations 0 to {self.num_stations - 1}, and no station {number}.")
        sections = {name: getattr(self, name) for name in SECTIONS}
        if number == 0:
            return Station(0, self.base_station.position_m, self.base_station.yaw_deg, True, **sections)
        own = self.stations[number - 1]
        sections |= {name: own.section(name, sections[name]) for name in OWN_SECTIONS}
        sections["look"] = self.look.model_copy(update={"backdrop": None})  # a photograph from station 0
        return Station(number, own.position_m, own.yaw_deg, own.radio, **sections)

    def all_stations(self) -> list[Station]:
        return [self.station(number) for number in range(self.num_stations)]

    def to_dict(self) -> dict[str, Any]:
        """Every setting as plain data. Settings that are not set are left out."""
        return self.model_dump(mode="json", exclude_none=True)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_dict())

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        with output_file(path, overwrite, inputs=self.named_files().values()) as draft:
            draft.write_text(self.to_toml(), encoding="utf-8")

    def named_files(self) -> dict[str, Path]:
        """The files that this scenario's keys name, by dotted key."""
        files: dict[str, Path] = {}
        for section, settings in self:
            if isinstance(settings, Settings):
                files |= {f"{section}.{key}": value for key, value in settings if isinstance(value, Path)}
        for number, station in enumerate(self.stations, 1):
            if file := station.own_keys("codebook").get("file"):
                files[f"stations.{number}.codebook.file"] = Path(file)
        return files

    def override(self, overrides: Overrides, folder: Path | None = None) -> "Scenario":
        """A copy with the given dotted keys changed. None returns a key to its default.

        folder: where relative file names start; by default the working folder.
        """
        overrides = [overrides] if isinstance(overrides, str) else overrides
        pairs = overrides.items() if isinstance(overrides, Mapping) else map(parse_override, overrides)
        table = self.to_dict()
        for key, value in pairs:
            set_key(table, key, value)
        return _checked(table, f"Overrides of {self.name!r}", folder or Path.cwd())


def set_key(table: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key in a scenario's plain data. None removes it."""
    *sections, last = key.split(".")
    inner = table
    if sections[:1] == ["stations"] and len(sections) > 1:
        stations, number = table.get("stations", []), sections[1]
        if not number.isdecimal() or not 1 <= int(number) <= len(stations):
            raise InputError(
                f"Can't set {key}: the scenario has {len(stations)} [[stations]], numbered from 1. Station 0 is "
                "[base_station]."
            )
        inner, sections = stations[int(number) - 1], sections[2:]
    for section in sections:
        inner = inner.setdefault(section, {})
        if isinstance(inner, list):
            raise InputError(f"Can't set {key}: {section} is a list. Set all of it, as in {section}=[{{KEY = VALUE}}].")
        if not isinstance(inner, dict):
            raise InputError(f"Can't set {key}: {section} is a value, not a section.")
    if value is None:
        inner.pop(last, None)
    else:
        inner[last] = copy.deepcopy(value)  # a later key may write into it


def as_station(settings: Scenario | Station) -> Station:
    """A scenario stands for its station 0."""
    return settings.station(0) if isinstance(settings, Scenario) else settings


def presets() -> list[str]:
    """The names of the scenarios that come with beamtwin."""
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load(scenario: "Scenario | StrPath" = "street", overrides: Overrides = ()) -> Scenario:
    """Read a preset by its name, or a TOML file. A file may start from a preset with `base = "NAME"`.

    A map, a mesh, or the name of a scene of Sionna RT's gives the defaults on that site.
    """
    if not isinstance(scenario, Scenario) and (site := site_table(scenario)):
        scenario = from_dict({"name": Path(scenario).name.split(".")[0], "site": site}, str(scenario), Path.cwd())
    if not isinstance(scenario, Scenario):
        path = PRESETS / f"{scenario}.toml" if str(scenario) in presets() else Path(scenario)
        if not path.is_file():
            is_path = bool(path.suffix) or len(path.parts) > 1
            advice = f"Paths start from {Path.cwd()}." if is_path else suggest(str(scenario), presets())
            raise InputError(f"{scenario} is neither a preset nor a file. {advice}")
        scenario = from_dict(_read_with_base(path), str(path), path.parent)
    return scenario.override(overrides) if overrides else scenario


def read_toml(path: StrPath) -> dict[str, Any]:
    lines = re.split(r"\r\n?|\n", read_text(path))
    try:
        return tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = lines[int(place[1]) - 1] if place else lines[-1]
        advice = next((advice for slip, advice in _TOML_SLIPS.items() if re.search(slip, line)), "Correct that line.")
        raise InputError(f"{path} is not valid TOML: {error}, in {line[:100]!r}. {advice}") from error


def parse_value(text: str) -> Any:
    """A TOML value, or the text itself where it is none, so that words need no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"The override {text!r} has no value. Write KEY=VALUE, as in array.num_elements=32.")
    return key.strip(), parse_value(value.strip())


def _read_with_base(path: Path) -> dict[str, Any]:
    table = {"name": path.stem} | read_toml(path)
    base = table.pop("base", None)
    if base is None:
        return table
    if base not in presets():
        raise InputError(f"{path}: base = {base!r} is not a preset. {suggest(str(base), presets())}")
    return _merge(_read_with_base(PRESETS / f"{base}.toml"), table)


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def from_dict(table: dict[str, Any], source: str, folder: Path) -> Scenario:
    """Check plain data as a scenario. `source` names it in errors, and its files are relative to `folder`."""
    scenario = _checked(table, source, folder)
    if "format" in table and scenario.site.kind == "map" and "through_routes" not in table["site"]:
        # Release 0.1's routes on a map only went straight on. A scenario that it saved keeps them, and so its drives.
        return scenario.model_copy(update={"site": scenario.site.model_copy(update={"through_routes": False})})
    return scenario


def _checked(table: dict[str, Any], source: str, folder: Path) -> Scenario:
    if isinstance(table.get("format"), int) and table["format"] > FORMAT:
        raise InputError(f"{source}: format {table['format']} is later than this release reads. Upgrade beamtwin.")
    try:
        return _keep_recorded_view(Scenario.model_validate(table, context={"folder": folder}), table)
    except ValidationError as error:
        raise InputError(f"{source}: " + " ".join(_explain(fault) for fault in error.errors())) from error


def _keep_recorded_view(scenario: Scenario, table: Mapping[str, Any]) -> Scenario:
    """Release 0.1 recorded passes in the camera's own view. A scenario that it saved keeps that view as its window."""
    if "format" not in table or not scenario.traffic.in_camera or "window" in table["traffic"]:
        return scenario
    window = WindowSettings.of_camera(scenario.camera)
    return scenario.model_copy(update={"traffic": scenario.traffic.model_copy(update={"window": window})})


def _explain(fault: Any) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    is_unknown = fault["type"] == "extra_forbidden"
    if key.startswith("stations.") and not is_unknown:
        key = key.replace("stations", f"stations.{fault['loc'][1] + 1}", 1)
    if is_unknown and key.removeprefix("stations.") in SECTIONS:
        return f"{key}: all stations share [{fault['loc'][-1]}]. A station may have its own {', '.join(OWN_SECTIONS)}."
    if is_unknown:
        known = known_keys()
        key = key.removeprefix("stations.") if key.count(".") > 1 else key  # a station's own section
        misplaced = [other for other in known if other.rpartition(".")[2] == fault["loc"][-1]]
        section = key.rpartition(".")[0]
        beside = [other for other in known if other.rpartition(".")[0] == section]
        return f"unknown key {key!r}. {suggest(key, misplaced or beside)}"
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    given = "" if isinstance(fault["input"], dict) or fault["type"] == "too_long" else f" = {fault['input']!r}"
    return f"{key or 'scenario'}{given}: {message}."


def known_keys(model: type[BaseModel] = Scenario) -> list[str]:
    """Every dotted key of a scenario, sections included."""
    keys = []
    for name, field in model.model_fields.items():
        keys.append(name)
        for section in _sections(field.annotation):
            keys += [f"{name}.{key}" for key in known_keys(section)]
    return keys


def _sections(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for argument in get_args(annotation) for section in _sections(argument)]
