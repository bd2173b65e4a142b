"""A policy sees a layer's boxes as they could have been chosen at the time."""

import numpy as np
import pytest

import beamtwin
from beamtwin import InputError, analysis, learning
from beamtwin.learning.detect import transmitter
from beamtwin.learning.detect.catalogue import resolve_detector
from beamtwin.learning.detect.running import make_layer

NOISY = "truth:jitter=0.02,misses=0.03,false_boxes=0.3"


def without_scenario(data):
    return beamtwin.Dataset.from_arrays(**{key: data.column(key) for key in ("power", "position", "pass_id", "time")})


@pytest.mark.parametrize("memory", [6, 100])
@pytest.mark.parametrize(("method", "knows_camera"), [("gps", True), ("gps", False), ("beam", True), ("motion", True)])
def test_later_frames_change_no_earlier_choice(street, method, knows_camera, memory, monkeypatch):
    monkeypatch.setattr(transmitter, "LIVE_MEMORY_FRAMES", memory)
    data = street.subset(street.pass_id < 3)
    found = make_layer(data, resolve_detector(NOISY), "noisy", None).objects
    data = data if knows_camera else without_scenario(data)
    frame, boxes = found["frame"], found["box"].astype(float)
    is_late = np.arange(len(data)) - np.searchsorted(data.pass_id, data.pass_id) >= 8
    other = data.replace(position=data.position + 9 * is_late[:, None], beam=np.where(is_late, 0, data.beam))
    mirrored = np.where(is_late[frame, None], np.abs([1, 0, 0, 0] - boxes), boxes)

    def early_choices(live):
        futures = (data, boxes), (other, mirrored)
        choices = [transmitter.choose(one, frame, seen, found["score"], method, live) for one, seen in futures]
        return [choice.chosen[~is_late[frame]] for choice in choices]

    first, second = early_choices(live=True)
    assert first.any()
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(*early_choices(live=False))


def test_a_policy_is_given_the_same_boxes_however_the_pass_goes_on(street, tmp_path):
    def boxes_given(frames):
        data = beamtwin.simulate(street.scenario, tmp_path / str(frames), frames=frames, seed=1, images=False)
        analysis.detect(data, "truth", transmitter="motion")
        by_position = {}

        class Spy(learning.Policy):
            def step(self, frame):
                by_position[tuple(frame.sensed("position"))] = frame.sensed("box")
                return 0

        analysis.track(data, Spy, 1, layer="truth", model="knn", input="box", folds=3, workers=1)
        given = [by_position[tuple(position)] for position in data.position]
        return np.array(given), learning.with_layer(data, "truth").box

    start, stop = np.searchsorted(street.pass_id, [5, 6]).tolist()
    (cut, cut_in_hindsight), (whole, in_hindsight) = boxes_given(start + 5), boxes_given(stop)
    np.testing.assert_array_equal(cut, whole[: len(cut)])
    assert not np.array_equal(cut_in_hindsight, in_hindsight[: len(cut)], equal_nan=True)


def test_a_known_camera_finds_the_user_live_and_hindsight_is_refused(own_street):
    analysis.detect(own_street, NOISY, name="noisy")
    live, shown = learning.with_layer(own_street, "noisy", live=True), np.isfinite(own_street.box[:, 0])
    assert np.mean(np.abs(live.box - own_street.box).max(axis=1)[shown] < 0.03) > 0.85
    np.testing.assert_array_equal(learning.with_layer(own_street[40:60], "noisy", live=True).box, live.box[40:60])
    with pytest.raises(InputError, match="may not see ahead"):
        analysis.track(learning.with_layer(own_street, "noisy"), "neighbour", 3)
