"""A twin on disk: a scenario file that is short enough to edit, with its tables and pictures beside it."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.outputs import output_file
from beamtwin.scenes.scenario import Scenario
from beamtwin.scenes.scenario_text import to_toml
from beamtwin.scenes.settings.calibration import FILE_KEYS


class TwinFiles(NamedTuple):
    scenario: Path
    fit: Path
    beams: Path
    record: Path
    backdrop: Path
    views: Path

    @classmethod
    def beside(cls, scenario: StrPath) -> "TwinFiles":
        path = Path(scenario)
        if path.suffix.lower() == ".png" or path.is_dir():
            raise InputError(f"{path} can't be the twin's file. Name a file such as twin.toml.")
        endings = (".png", "-beams.csv", "-fit.json", "-backdrop.png", "-views.png")
        return cls(path, *(path.with_name(path.stem + ending) for ending in endings))

    def drafts(self, claims: ExitStack, overwrite: bool, inputs: Sequence[object], *names: str) -> "TwinFiles":
        """Claim the files of these names, and give their drafts in their place. The first is the last to appear."""
        claimed = (claims.enter_context(output_file(getattr(self, name), overwrite, inputs=inputs)) for name in names)
        return self._replace(**dict(zip(names, claimed, strict=True)))

    def write(self, twin: Scenario) -> None:
        """The scenario and its two tables. Keys that have their default values are left out."""
        patterns, table = twin.codebook.patterns, twin.model_dump(mode="json", exclude_defaults=True)
        assert patterns is not None
        header = ",".join(["angle_deg", *(f"beam_{beam}" for beam in range(len(patterns.power)))])
        values = np.column_stack([patterns.angles_deg, *patterns.power])
        np.savetxt(self.beams, values, fmt="%.10g", delimiter=",", header=header, comments="")
        table["codebook"] = {"file": self.beams.name, "file_values": "power", "file_beams": "columns"}

        record = table["calibration"]
        self.record.write_text(json.dumps({key: record.pop(key, []) for key in FILE_KEYS}, indent=1), encoding="utf-8")
        record["file"] = self.record.name
        if twin.look.backdrop is not None:
            table["look"]["backdrop"] = self.backdrop.name
        self.scenario.write_text(to_toml({"format": twin.format} | table), encoding="utf-8")
