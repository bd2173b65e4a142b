"""The fields of a dataset. The store, the content hash, the adapters and the exports all follow these declarations."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from beamtwin.common.errors import InputError, suggest
from beamtwin.scenes.world import CLASSES

MASK_SIZE = 32
"""Side of the area-averaged mask that predictors read."""

OBJECT = np.dtype(
    [
        ("track", "i4"),  # the body's number in its pass; its pixels in the instance mask are track + 1
        ("kind", "i1"),  # into scenes.world.CLASSES; -1 if unknown
        ("box", "f4", (4,)),  # of the visible pixels: x_c, y_c, w, h in [0, 1]
        ("full_box", "f4", (4,)),  # as if nothing hid it, cut to the image; NaN if unknown
        ("visible_share", "f4"),  # visible pixels over those it would have if nothing hid it; NaN if unknown
        ("transmitter", "?"),  # whether it carries the UE of this row
    ]
)
"""One object in one frame."""


@dataclass(frozen=True)
class Field:
    """What a dataset keeps of each frame under one name.

    dtype: a NumPy type. shape: of one frame's value; a last size of None is the number of beams.
    absent: the value where nothing was recorded; by default NaN, or 0 for whole numbers and false for flags.
    ragged: a frame has any number of such values, as of a LiDAR's points, and they are read frame by frame.
    suffix: of a ragged uint8 field whose values are the bytes of a file, which the users of a moment share.
    """

    dtype: DTypeLike = "float32"
    shape: tuple[int | None, ...] = ()
    absent: float | str | None = None
    ragged: bool = False
    suffix: str | None = None

    @property
    def per_beam(self) -> bool:
        return None in self.shape

    def blank(self, frames: int, beams: int) -> np.ndarray:
        shape = (frames, *(beams if size is None else size for size in self.shape))
        if self.absent is not None:
            return np.full(shape, self.absent, self.dtype)
        return np.full(shape, np.nan, self.dtype) if np.dtype(self.dtype).kind in "fc" else np.zeros(shape, self.dtype)

    def describe(self) -> dict[str, Any]:
        """As plain data, which `from_description` reads back."""
        absent = None if self.absent != self.absent else self.absent  # NaN is the default, and JSON has none
        plain = {"dtype": np.dtype(self.dtype).name, "shape": list(self.shape), "absent": absent, "ragged": self.ragged}
        return plain | ({"suffix": self.suffix} if self.suffix else {})

    @classmethod
    def from_description(cls, described: Mapping[str, Any]) -> "Field":
        shape = tuple(described["shape"])
        return cls(described["dtype"], shape, described["absent"], described["ragged"], described.get("suffix"))


COLUMNS = {
    "frame_id": Field("uint64"),
    "frame_name": Field("O", absent=""),
    "pass_id": Field("int64"),
    "station_id": Field("int32"),
    "user_id": Field("int32"),
    "moment": Field("int64"),
    "time": Field("float64"),
    "power": Field("float64", (None,)),
    "true_power": Field("float64", (None,)),
    "beam": Field("int64", absent=-1),
    "outage": Field("bool"),
    "snr_db": Field("float64"),
    "late_energy_share": Field("float64"),
    "line_of_sight": Field("bool"),
    "box": Field("float64", (4,)),
    "box_recorded": Field("bool"),
    "small_mask": Field("uint8", (MASK_SIZE, MASK_SIZE)),
    "position": Field("float64", (2,)),
    "true_position": Field("float64", (3,)),
    "has_image": Field("bool"),
    "has_mask": Field("bool"),
}
"""The columns that every dataset has, if only as absent. `Dataset` says what each one means."""

BUILT_IN = COLUMNS | {"objects": Field(OBJECT, ragged=True)}

JOINED = {"site_id": Field("int32"), "member_id": Field("int32")}
"""The columns that several datasets as one have besides. They are never stored, and are 0 in a single dataset."""

_RESERVED = ("frame", "image", "depth", "instance_mask", "channel", "paths", "pictures", "codebook", "carrier_hz")


def built_in(*names: str) -> dict[str, Field]:
    """Some of the built-in fields, for a sensor to declare."""
    return {name: BUILT_IN[name] for name in names}


def check_new_field(name: str, field: Field, owner: str) -> None:
    """Refuse a field of a user's sensor that the store could not keep, or would mistake for one of its own."""
    is_taken = name in BUILT_IN or name in JOINED or name in _RESERVED or name.startswith("mask_")
    if is_taken or not re.fullmatch(r"[a-z][a-z0-9_]{0,62}", name):
        raise InputError(f"{owner} can't call a field {name!r}. Use a new name of small letters, digits and _.")
    try:
        is_numeric = isinstance(field, Field) and field.blank(1, 1).dtype.kind in "biufc"
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{owner} declares {name!r} wrongly ({error}). Give a NumPy type, a shape such as (3,), and an `absent` "
            "that the type can hold."
        ) from error
    if not is_numeric:
        raise InputError(f"{owner} must declare {name!r} as a beamtwin.sim.Field of numbers or flags.")
    dtype = np.dtype(field.dtype)
    if not dtype.isnative or dtype.type in (np.longdouble, np.clongdouble):
        raise InputError(
            f"{owner} declares {name!r} as {dtype}, which can't be stored. Declare a plain type such as float64: "
            "the values are converted to it."
        )
    if field.suffix:
        raise InputError(f"{owner} declares {name!r} with a suffix, which only built-in sensors may. Leave it out.")
    if 0 in field.shape or None in (field.shape if field.ragged else field.shape[:-1]):
        raise InputError(
            f"{owner} declares {name!r} with the shape {field.shape}. Sizes are 1 or more, and a ragged field's is "
            "that of one value. None, for the beams, can only be the last size of a field that is not ragged."
        )


def no_such_field(name: str, known: Mapping[str, Field]) -> InputError:
    return InputError(f"A dataset has no column {name!r}. {suggest(name, known)}")


def best_beam(power: np.ndarray) -> np.ndarray:
    """The argmax of each row of (frame, beam) powers, or -1 where one is NaN or none is positive."""
    return np.where(power.max(axis=1, initial=0.0) > 0, power.argmax(axis=1), -1)


def vehicles_of(objects: np.ndarray) -> np.ndarray:
    """The visible vehicles among `OBJECT` records."""
    return objects[(objects["kind"] != CLASSES.index("pedestrian")) & (objects["box"][:, 2] > 0)]
