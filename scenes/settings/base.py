"""What every section of a scenario shares."""

import os.path
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator


class Settings(BaseModel):
    """Frozen and hashable, so that it can key a cache. An unknown key, NaN or infinity is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and {int, float} & {annotation, *get_args(annotation)}:
            raise ValueError("Give a number")
        return value


def _resolve(path: Path, info: ValidationInfo) -> Path:
    if any(character < " " for character in str(path)):  # TOML reads "maps\new.osm" with a line break in it
        raise ValueError("A backslash in double quotes is an escape. Write forward slashes, or use single quotes")
    folder = (info.context or {}).get("folder")
    # Path.expanduser raises on a name such as ~draft.csv.
    return path if folder is None else (folder / os.path.expanduser(path)).resolve()  # noqa: PTH111


UserFile = Annotated[Path, AfterValidator(_resolve)]
"""A file of the user's, relative to the scenario file that names it. It need not exist until it is read."""

Point = tuple[float, float, float]


LatitudeLongitude = tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]]

AS_PAIRS = BeforeValidator(lambda table: tuple(table.items()) if isinstance(table, dict) else table)
"""Settings are hashable, so a TOML table is kept as pairs."""
