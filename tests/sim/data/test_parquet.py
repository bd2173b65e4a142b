import numpy as np
import pytest

from beamtwin.common.errors import InputError
from beamtwin.sim.data import parquet
from beamtwin.sim.data.shard import Ragged, Shard


@pytest.mark.parametrize(
    "values",
    [
        np.arange(3, dtype=">f4"),
        np.arange(3, dtype=np.float16),
        np.arange(12).reshape(3, 4).T,
        (np.arange(40) % 3 == 0)[::2],
        np.array(["Straße 日本", ""], object),
        np.zeros(0, bool),
        np.zeros((0, 3)),
        np.zeros(0, object),
    ],
    ids=lambda values: f"{values.dtype}{values.shape}",
)
def test_an_array_comes_back_with_its_values(tmp_path, values):
    parquet.write_arrays(tmp_path / "table.parquet", {"x": values})
    np.testing.assert_array_equal(parquet.read_arrays(tmp_path / "table.parquet")["x"], values)


def test_more_values_than_a_list_column_counts_are_refused(tmp_path):
    records = Ragged(np.array([0, 2**32 + 1]), np.broadcast_to(np.uint8(0), 2**32 + 1))
    shard = Shard({"pass_id": np.zeros(1, int)}, records={"points": records})
    with pytest.raises(InputError, match="4,294,967,297 values of 'points'"):
        parquet.write_frames(tmp_path / "table.parquet", shard, {"pass_id": parquet.Field("int64")}, 0, {})
