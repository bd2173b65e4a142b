"""What a policy may know and spend, for every built-in one."""

import numpy as np
import pytest

from beamtwin import Dataset, InputError
from beamtwin.learning import Policy
from beamtwin.learning.policies.catalogue import POLICIES, resolve_policy
from beamtwin.learning.policies.loop import Training, loss_db, replay
from beamtwin.learning.policies.recording import Recording

BEAMS, LENGTH = 32, 30


def drives(passes, seed):
    """A lobe that crosses the codebook in each pass, and a sensor that knows its place to about a beam."""
    rng = np.random.default_rng(seed)
    place = np.concatenate([np.linspace(2, 29, LENGTH)[:: rng.choice([-1, 1])] for _ in range(passes)])
    place += rng.normal(0, 0.2, len(place))
    power = (0.02 + np.exp(-(((np.arange(BEAMS) - place[:, None]) / 3) ** 2))) * rng.lognormal(
        0, 0.01, (len(place), BEAMS)
    )
    seen = place + rng.normal(0, 1, len(place))
    evidence = np.exp(-((np.arange(BEAMS) - seen[:, None]) ** 2) / 2)
    columns = {"pass_id": np.repeat(np.arange(passes), LENGTH), "time": 0.1 * np.tile(np.arange(LENGTH), passes)}
    return Dataset.from_arrays(power=power, **columns), evidence / evidence.sum(axis=1, keepdims=True)


def ready(name, probes):
    training = Training(Recording(*drives(12, seed=0)), np.arange(12 * LENGTH) >= 10 * LENGTH)
    policy = resolve_policy(name)
    policy.fit(training)
    policy.tune(training, probes)
    return policy


class Spy(Policy):
    """Notes what another policy probes."""

    def __init__(self, policy):
        self.policy, self.probed = policy, []

    def reset(self):
        self.policy.reset()

    def step(self, frame):
        beam = self.policy.step(frame)
        self.probed.append(list(frame._probed))
        return beam


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_cannot_see_an_unprobed_beam(name):
    data, evidence = drives(4, seed=1)
    spy = Spy(ready(name, 3))
    first = replay(spy, Recording(data, evidence), 3)
    scrambled = np.random.default_rng(0).uniform(0, 9, data.power.shape)
    for row, beams in enumerate(spy.probed):
        scrambled[row, beams] = data.power[row, beams]
    again = replay(ready(name, 3), Recording(data.replace(power=scrambled), evidence), 3)
    assert first.probes.sum() == sum(map(len, spy.probed)) > 0
    np.testing.assert_array_equal([again.beam, again.probes], [first.beam, first.probes])


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_cannot_see_the_future(name):
    data, evidence = drives(4, seed=1)
    now = 2 * LENGTH + 11
    power, other_evidence = data.power.copy(), evidence.copy()
    power[now:], other_evidence[now:] = power[now:, ::-1], evidence[now:, ::-1]
    first = replay(ready(name, 3), Recording(data, evidence), 3)
    again = replay(ready(name, 3), Recording(data.replace(power=power), other_evidence), 3)
    np.testing.assert_array_equal([again.beam[:now], again.probes[:now]], [first.beam[:now], first.probes[:now]])
    assert (again.beam[now:] != first.beam[now:]).any()


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("probes", [0, 0.3, 1, 2.5, 100])
def test_no_policy_overspends(name, probes):
    recording = Recording(*drives(3, seed=2))
    assert replay(ready(name, probes), recording, probes).probes.mean() <= probes
    if probes >= 1:
        monitored = replay(ready(name, probes), recording, probes, monitored=True)
        assert monitored.probes.mean() <= probes
        assert monitored.probes.min() >= 1


@pytest.mark.parametrize(
    ("name", "probes"), [("exhaustive", 32), ("hierarchical", 12), ("neighbour", 4), ("predictor", 6)]
)
def test_each_baseline_holds_a_clean_lobe_with_enough_probes(name, probes):
    data, evidence = drives(6, seed=3)
    tracked = replay(ready(name, probes), Recording(data, evidence), probes)
    assert (tracked.beam == data.beam).mean() > 0.9
    assert loss_db(data, tracked.beam).mean() < 0.1


def test_neighbour_tracking_recovers_when_the_beam_jumps():
    data, _ = drives(1, seed=4)
    power = data.power.copy()
    power[10:] = np.roll(power[10:], 14, axis=1)
    jumped = data.replace(power=power)
    policy = ready("neighbour", 5)
    policy.drop_db, policy.search_beams = 6.0, 8
    assert loss_db(jumped, replay(policy, Recording(jumped), 5).beam)[10:14].max() < 1


def test_the_last_frames_keep_most_of_their_budget():
    class Greedy(Policy):
        def step(self, frame):
            frame.probe(np.zeros(frame.allowance, int))
            return 0

    probes = replay(Greedy(), Recording(drives(2, seed=0)[0]), 4).probes
    assert probes.sum() == 4 * len(probes)
    assert probes.max() > 4
    assert probes.min() >= 3


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda frame: frame.probe(np.arange(BEAMS).repeat(2)), "frame.allowance"),
        (lambda frame: frame.probe([-1]), "from 0 to 31"),
        (lambda frame: frame.probe([1.5]), "whole numbers"),
        (lambda frame: BEAMS, "Return a beam"),
        (lambda frame: None, "Return a beam"),
        (lambda frame: frame.sensed("power"), "by its probes alone"),
        (lambda frame: frame.sensed("true_position"), "by its probes alone"),
    ],
)
def test_a_wrong_move_is_named(act, message):
    class Wrong(Policy):
        def step(self, frame):
            return act(frame)

    with pytest.raises(InputError, match=message):
        replay(Wrong(), Recording(drives(2, seed=0)[0]), 3)
