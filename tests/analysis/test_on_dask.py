"""The studies give the same results on a Dask cluster as in one process."""

import numpy as np
import pytest
from distributed import Client

import beamtwin
from beamtwin import analysis
from beamtwin.learning import with_layer

from processes import dask_cluster

STUDIES = {
    "compare": {"models": ["beamnet", "knn"], "folds": 2, "baselines": False},
    "track": {"policies": ["neighbour", "filter"], "probes": 2, "input": "box", "folds": 2},
    "transfer": {"shots": [10], "seeds": 2, "input": "box", "ablation": False},
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        dask_cluster(tmp_path_factory.mktemp("workers")) as (address, _),
        Client(address, timeout="120s", set_as_default=False) as client,
    ):
        client.wait_for_workers(2)
        yield client


def on_cluster(cluster, study, *arguments, **options):
    """The results of a study, which must have given the workers something to do."""

    def tasks_done():
        return sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_done()
    results = study(*arguments, scheduler=cluster.scheduler.address, **options)
    assert tasks_done() >= before + 2
    return results


def without_times(results):
    return [{key: value for key, value in row.items() if not key.endswith("_ms")} for row in results.plain_rows()]


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_gives_the_same_rows_and_tables(cluster, street, name):
    study = getattr(analysis, name)
    here = study(street.folder, workers=1, **STUDIES[name])
    there = on_cluster(cluster, study, street.folder, **STUDIES[name])
    assert without_times(there) == without_times(here) != []
    assert all(table.equals(there.tables[key]) for key, table in here.tables.items())


def test_detect_finds_the_same_boxes_and_masks(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("beamtwin.learning.detect.running.UNIT_FRAMES", {"mobilenetv2": 8})
    data = beamtwin.simulate("street", tmp_path / "data", frames=24, overrides={"traffic.frame_rate_hz": 4})
    here = analysis.detect(data, output=tmp_path / "here", workers=1)
    there = on_cluster(cluster, analysis.detect, data, output=tmp_path / "there")
    assert without_times(there) == without_times(here)
    local, remote = (with_layer(data, tmp_path / name) for name in ("here", "there"))
    assert np.isfinite(local.box).any()
    np.testing.assert_array_equal(remote.box, local.box)
    np.testing.assert_array_equal(remote.small_mask, local.small_mask)
