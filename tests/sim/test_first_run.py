from contextlib import contextmanager

import pytest

from beamtwin.common import executor
from beamtwin.common.jit import is_compiled
from beamtwin.common.threads import limit_threads
from beamtwin.scenes.scenario import load
from beamtwin.sim import first_run, simulate
from beamtwin.sim.data.summary import content_hash
from beamtwin.sim.radio.frame_loop import trace_links

SMALL_CAMERA = {"camera.width_px": 96, "camera.height_px": 54}


@pytest.fixture
def done_aside(monkeypatch):
    """A first run on two cores. What is meant for the other process runs here, where its errors are not dropped."""
    done = []

    @contextmanager
    def run_here(function, *arguments, helpers):
        function(*arguments)
        done.append(arguments)
        yield

    monkeypatch.setattr(first_run, "run_aside", run_here)
    monkeypatch.setattr(first_run, "is_compiled", lambda kernel: False)
    monkeypatch.setattr(executor, "default_workers", lambda: 2)
    with limit_threads(2):
        yield done


@pytest.mark.parametrize(("preset", "images"), [("street", True), ("corridor", False)])
def test_a_first_run_gives_the_same_frames_as_any_other(done_aside, preset, images):
    scenario = load(preset, SMALL_CAMERA | {"traffic.users": 2})
    alone = simulate(scenario, frames=3, seed=7, images=images, workers=1)
    assert not done_aside
    first = simulate(scenario, frames=3, seed=7, images=images)
    assert [arguments[1:] for arguments in done_aside] == [(7, images)]
    assert content_hash(first) == content_hash(alone)


def test_nothing_is_done_aside_once_the_tracer_is_compiled(done_aside, monkeypatch):
    simulate("street", frames=1, images=False, workers=1)
    assert is_compiled(trace_links)
    monkeypatch.setattr(first_run, "is_compiled", is_compiled)
    first_run.compile_kernels(load("street"), 0, images=False)
    assert not done_aside


def test_nothing_is_done_aside_with_one_core(done_aside):
    with limit_threads(1):
        first_run.compile_kernels(load("street"), 0, images=False)
    assert not done_aside
