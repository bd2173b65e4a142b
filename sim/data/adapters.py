"""A dataset for PyTorch, pandas and TensorFlow. Each library loads only when its function is called."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from beamtwin.common.errors import InputError, import_extra, suggest
from beamtwin.common.threads import chunks
from beamtwin.sim.data.batches import LAZY_FIELDS, read_batch
from beamtwin.sim.data.links import station_keys
from beamtwin.sim.data.ranging import sensors_of

if TYPE_CHECKING:
    import pandas as pd

    from beamtwin.sim.data.dataset import Dataset
    from beamtwin.sim.data.torch_frames import TorchFrames

DEFAULT_FIELDS = ("box", "beam")

_AXES = {
    "box": ("box_x", "box_y", "box_width", "box_height"),
    "position": ("east_m", "north_m"),
    "true_position": ("true_east_m", "true_north_m", "true_up_m"),
}
_TENSORFLOW_CHUNK = 32


def to_torch(data: "Dataset", fields: Sequence[str] = DEFAULT_FIELDS) -> "TorchFrames":
    """A map-style `torch.utils.data.Dataset` whose items are dicts of tensors.

    `fields` are columns, or image (uint8: 3, height, width), instance_mask, depth and channel. Values are in single
    precision. An absent value is NaN and an absent label -1, so choose the frames first with `data.subset`.
    """
    from beamtwin.sim.data.torch_frames import TorchFrames

    return TorchFrames(data, _checked(data, fields))


def to_tensorflow(data: "Dataset", fields: Sequence[str] = DEFAULT_FIELDS) -> Any:
    """A `tf.data.Dataset` of dicts, frame by frame. As `to_torch`, but an image is (height, width, 3)."""
    tf = import_extra("tensorflow", "tensorflow")
    names = _checked(data, fields)

    def batches() -> Iterator[dict[str, np.ndarray]]:
        lazy = not set(names).isdisjoint(LAZY_FIELDS)
        for part in chunks(len(data), _TENSORFLOW_CHUNK if lazy else 4096):
            yield read_batch(data, names, np.arange(part.start, part.stop))

    first = read_batch(data, names, np.arange(1))
    signature = {name: tf.TensorSpec((None, *values.shape[1:]), values.dtype) for name, values in first.items()}
    source = tf.data.Dataset.from_generator(batches, output_signature=signature).unbatch()
    return source.apply(tf.data.experimental.assert_cardinality(len(data)))


def to_pandas(data: "Dataset", *, powers: bool = True) -> "pd.DataFrame":
    """One row for each frame, with a column for each number. Beam q's power is power_q."""
    import pandas as pd

    about = data.source.about
    scalars = [name for name, field in about.fields.items() if not field.shape and not field.ragged]
    columns: dict[str, Any] = {name: data.column(name) for name in scalars}
    for name, field in about.own_fields.items():
        if len(field.shape) == 1 and not field.ragged:
            columns |= {f"{name}_{place}": values for place, values in enumerate(data.column(name).T)}
    for name, axes in _AXES.items():
        columns |= dict(zip(axes, data.column(name).T, strict=True))
    if powers:
        columns |= {f"power_{beam}": values for beam, values in enumerate(data.power.T)}
    return pd.DataFrame(columns).rename_axis("frame")


def _checked(data: "Dataset", fields: Sequence[str]) -> tuple[str, ...]:
    """Refuse what would fail in the middle of an epoch."""
    names = tuple(fields.split(",") if isinstance(fields, str) else fields)
    known = [name for name in data.source.about.fields if data.has_column(name) and name != "frame_name"]
    known += LAZY_FIELDS
    for name in names:
        if name not in known:
            raise InputError(f"There is no field {name!r}. {suggest(name, known)}")
    if not len(data):
        raise InputError(f"This view of {data.quoted} has no frames.")
    if "image" in names and not data.has_image.all():
        raise InputError(
            f"{np.count_nonzero(~data.has_image)} of the {len(data)} frames of {data.quoted} have no image. "
            "Take data.subset(data.has_image), or leave that field out."
        )
    for sensor in set(names) & set(sensors_of(data)):
        if not data.column(f"{sensor}_recorded").all():
            raise InputError(
                f"Some frames of {data.quoted} have no {sensor}. Take data.subset(data.column('{sensor}_recorded'))."
            )
    # Stations and datasets may differ in their images and arrays, so one frame of each is tried, alone and together.
    _, samples = np.unique(station_keys(data), return_index=True)
    for frames in (*samples[:, None], samples) if len(samples) > 1 else (samples,):
        read_batch(data, names, frames)
    return names
