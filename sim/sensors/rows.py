"""What a sensor returned for one field, checked and laid out as a station's rows: by user, then by moment."""

from typing import Any

import numpy as np

from beamtwin.common.errors import InputError
from beamtwin.sim.data.schema import Field
from beamtwin.sim.data.shard import Ragged
from beamtwin.sim.sensors.base import Observation


def as_column(name: str, field: Field, seen: Observation, num_beams: int) -> np.ndarray:
    """Absent if the station does not have the sensor."""
    users, moments = len(seen.users), len(seen.drive)
    column = field.blank(users * moments, num_beams)
    if name not in seen.recorded:
        return column
    given = _as_array(seen.recorded[name])
    by_user = column.reshape(users, moments, *column.shape[1:])
    if field.per_beam and given is not None and given.ndim:  # this station may have fewer beams
        by_user = by_user[..., : given.shape[-1]]
    if given is None or given.shape not in (by_user.shape, by_user.shape[1:]):
        shape = "rows of several sizes" if given is None else f"the shape {given.shape}"
        raise InputError(
            f"A sensor returned {name!r} with {shape}. For {users} users and {moments} moments it "
            f"must be {by_user.shape}, or {by_user.shape[1:]} if the users share it."
        )
    by_user[...] = _in_type(given, name, field)
    return column


def as_ragged(name: str, field: Field, seen: Observation) -> Ragged:
    """Empty if the station does not have the sensor."""
    users, moments = len(seen.users), len(seen.drive)
    if name not in seen.recorded:
        return Ragged(np.zeros(users * moments + 1, int), field.blank(0, 0))
    given = seen.recorded[name]
    if isinstance(given, Ragged):
        return given
    if shared := _by_moment(given, name, field, moments):
        return Ragged.of(shared * users)
    by_user = [_by_moment(of_user, name, field, moments) for of_user in given] if np.iterable(given) else []
    if len(by_user) != users or not all(by_user):
        raise InputError(
            f"A sensor must return {name!r} as a list of {moments} arrays, one for each moment, whose values have the "
            f"shape {field.shape}; or as such a list for each of the {users} users."
        )
    return Ragged.of([row for of_user in by_user for row in of_user])


def _by_moment(given: Any, name: str, field: Field, moments: int) -> list[np.ndarray]:
    """The values of each moment; an empty list if that is not what `given` holds."""
    empty, rows = field.blank(0, 0), []
    for row in map(_as_array, given if np.iterable(given) else ()):
        if row is None or row.ndim == 0 or (len(row) and row.shape[1:] != empty.shape[1:]):
            return []
        rows.append(_in_type(row, name, field) if len(row) else empty)
    return rows if len(rows) == moments else []


def _as_array(given: Any) -> np.ndarray | None:
    """None for lists of unlike lengths."""
    try:
        return np.asarray(given)
    except ValueError:
        return None


def _in_type(given: np.ndarray, name: str, field: Field) -> np.ndarray:
    """Floats may be rounded. Anything else that the field's type can't hold is refused."""
    dtype = np.dtype(field.dtype)
    if given.dtype == dtype:
        return given
    if given.dtype.kind in "biuf" or (given.dtype.kind, dtype.kind) == ("c", "c"):
        with np.errstate(invalid="ignore"):
            values = given.astype(dtype, copy=False)
        if dtype.kind in "fc" or np.array_equal(values, given):
            return values
    raise InputError(
        f"A sensor returned {name!r} with {given.dtype} values that {dtype} can't hold. Convert them, or declare "
        "the field with another type."
    )
