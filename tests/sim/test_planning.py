import pytest

from beamtwin.common.executor import Executor
from beamtwin.scenes.scenario import load
from beamtwin.scenes.traffic import make_pass, pass_size
from beamtwin.sim import planning


@pytest.mark.parametrize("preset", ["street", "corridor"])
def test_a_pass_has_the_size_that_was_planned(preset):
    scenario = load(preset, {"traffic.users": 2})
    for index in range(4):
        drive = make_pass(scenario, 3, index)
        assert pass_size(scenario, 3, index) == (len(drive), len(drive.users))


@pytest.mark.parametrize("frames", [1, 300, 9000])
def test_workers_plan_the_same_passes(monkeypatch, frames):
    monkeypatch.setattr(Executor, "has_many_workers", True)
    monkeypatch.setattr(planning, "FEW_FRAMES", 0)
    monkeypatch.setattr(planning, "PASSES_IN_A_UNIT", 7)
    scenario = load("street")
    planned = list(planning.plan_passes(scenario, 5, frames, Executor(1)))
    assert planned == list(planning.plan_passes(scenario, 5, frames))
    assert sum(one.moments for one in planned) == frames
