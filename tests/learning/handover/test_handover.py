import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import beamtwin
from beamtwin import InputError
from beamtwin.learning import BeamTracking, Handover
from beamtwin.learning.handover.a3 import A3
from beamtwin.learning.handover.cells import Cells, Links
from beamtwin.learning.handover.cover import AHEAD, cover_features
from beamtwin.learning.handover.loop import Interruptions, Report, serve
from beamtwin.learning.handover.proactive import Proactive
from beamtwin.learning.policies.recording import Recording, can_replay
from beamtwin.learning.readers import ALL_BOXES, MAX_BOXES
from beamtwin.sim import sinr_db
from beamtwin.sim.data.links import LinkGrid, link_slices


@pytest.fixture(scope="module")
def corridor():
    return beamtwin.simulate("corridor", frames=700, seed=3, images=False)


@pytest.fixture(scope="module")
def crowded():
    data = beamtwin.simulate("corridor", frames=60, seed=4, images=False, overrides={"traffic.users": 3})
    return data.subset(can_replay(data))


def on_best_beams(data):
    beam = data.true_power.argmax(axis=1)
    return Links.of(Cells(data), beam, Recording(data).readings[np.arange(len(data)), beam])


def test_the_sinr_is_that_of_the_downlink(crowded):
    frames = LinkGrid.of(crowded).frames
    ours = np.where(frames >= 0, Cells(crowded).sinr(crowded.true_power.argmax(axis=1))[frames], 0)
    snr_db = np.where(frames >= 0, crowded.snr_db[frames], -np.inf)
    present = np.isfinite(snr_db.max(axis=1))
    on_strongest = 10 * np.log10(np.take_along_axis(ours, snr_db.argmax(axis=1, keepdims=True), axis=1)[:, 0][present])
    np.testing.assert_allclose(on_strongest, sinr_db(crowded)[present], atol=1e-6)
    assert (on_strongest < snr_db.max(axis=1)[present] - 1).any()


def test_stations_with_different_moments_are_refused(corridor):
    first = corridor.subset(corridor.pass_id == 0)
    shifted = first.subset(first.moment != np.where(first.station_id == 0, 0, first.moment.max()))
    shuffled = first.subset(np.random.default_rng(0).permutation(len(first)))
    for data in (shifted, shuffled):
        with pytest.raises(InputError, match="cut the data by `moment`"):
            Cells(data)


def test_a_probe_measures_the_snr(corridor):
    clear = corridor.snr_db > 5
    assert np.abs(on_best_beams(corridor).snr_db - corridor.snr_db)[clear].max() < 1


def a3_moves(snr_db, **settings):
    rule, serving, stations = A3(), 0, []
    vars(rule).update(settings)
    rule.reset()
    for measured in snr_db:
        serving = rule.step(Report(serving, measured, 0.1, None))
        stations.append(serving)
    return stations


def test_a3_waits_for_its_margin_and_its_time():
    snr_db = [[10, 12], [10, 14], [10, 12], [10, 14], [10, 14], [10, 14]]
    assert a3_moves(snr_db, hysteresis_db=3) == [0, 1, 1, 1, 1, 1]
    assert a3_moves(snr_db, hysteresis_db=3, trigger_s=0.16) == [0, 0, 0, 0, 0, 1]
    assert a3_moves(snr_db, hysteresis_db=5) == [0] * 6
    assert a3_moves([[10, 0], [0, 10], [0, 10], [0, 10]], hysteresis_db=6, filter_coefficient=4) == [0, 0, 0, 1]


def test_leaving_a_dead_link_takes_longer(corridor):
    class Second(Handover):
        def step(self, report):
            return 1

    one = corridor.subset(corridor.pass_id == 0)
    cells, first = Cells(one), one.station_id == 0
    shares = []
    for first_works in (True, False):
        links = Links(cells, 1.0 * first, ~first | first_works)
        service = serve(Second(), links, Interruptions(0.04, 0.25))
        assert service.handover.sum() == 1
        shares.append(service.served_share[cells.passes[0]].sum(axis=1)[:5])
    np.testing.assert_allclose(shares, [[1, 0.6, 1, 1, 1], [0, 0, 0, 0.5, 1]], atol=1e-6)


def test_the_cover_reads_only_the_past_and_foresees_blockage(corridor):
    cover = cover_features(corridor)
    early = corridor.moment < 50
    np.testing.assert_array_equal(cover_features(corridor.subset(early)), cover[early])

    rows = np.concatenate([np.arange(link.start, link.stop - 3) for link in link_slices(corridor)])
    rows = rows[corridor.line_of_sight[rows] & np.isfinite(corridor.box[rows, 0])]
    blocked, foreseen = ~corridor.line_of_sight[rows + 3], cover[rows, 3] > 0
    assert foreseen[blocked].mean() > 0.7
    assert foreseen[~blocked].mean() < 0.1


def test_the_cover_knows_only_the_objects_that_a_detector_found(corridor):
    one = corridor.subset(corridor.pass_id < 2)
    found_none = one.replace(**{ALL_BOXES: np.zeros((len(one), MAX_BOXES, 5), np.float32)})
    assert cover_features(one)[:, 0].max() > 0 > cover_features(found_none)[:, : len(AHEAD)].max()


def test_foresight_cuts_the_outage_of_tuned_a3(corridor):
    train, test = (on_best_beams(corridor.subset((corridor.pass_id % 3 == 0) == tested)) for tested in (False, True))
    outage = {}
    for rule in (A3(), Proactive()):
        rule.fit(train, Interruptions())
        outage[rule.name] = serve(rule, test, Interruptions()).outage_percent()
    assert outage["proactive"] < 0.85 * outage["a3"]


@pytest.mark.parametrize("name", ["corridor", "street"])
def test_the_environment_passes_gymnasiums_checker(name, request):
    import gymnasium

    options = {"input": ("box", "mask", "image")} if name == "street" else {}
    env = gymnasium.make(
        "beamtwin.learning.environment:beamtwin/BeamTracking-v0", data=request.getfixturevalue(name), **options
    )
    check_env(env.unwrapped)


def test_the_environment_serves_as_the_loop_does(corridor):
    env, links, rule = BeamTracking(corridor, probes=1), on_best_beams(corridor), A3()
    service, rows = serve(rule, links, Interruptions()), env.passes[1]
    best = corridor.true_power.argmax(axis=1)
    env.reset(options={"pass": 1})
    steps = [env.step(np.array([*best[links_now], service.serving[links_now].argmax()])) for links_now in rows]
    assert [step[2] for step in steps] == [False] * (len(rows) - 1) + [True]
    assert sum(step[4]["handover"] for step in steps) == service.handover[rows].sum() > 0
    np.testing.assert_allclose([step[4]["served_share"] for step in steps], service.served_share[rows].sum(axis=1))
    shannon = np.log2(1 + 10 ** (corridor.snr_db / 10)) * service.served_share * (1 - 3 * 4 / 14 * 0.125 / 20)
    np.testing.assert_allclose([step[1] for step in steps], shannon[rows].sum(axis=1))


def test_the_environment_shows_only_what_was_probed():
    power = np.random.default_rng(0).uniform(1, 2, (6, 8))
    other = np.where(np.isin(np.arange(8), [1, 4]), power, 5.0)
    seen = []
    for values in (power, other):
        env = BeamTracking(beamtwin.Dataset.from_arrays(power=values, pass_id=np.zeros(6, int)), probes=2)
        env.reset(seed=0)
        seen.append(env.step(np.array([1, 4])))
    np.testing.assert_equal(seen[0][0], seen[1][0])
    assert seen[1][1] == pytest.approx(10 * np.log10(power[0, [1, 4]].max() / 5))
    with pytest.raises(InputError, match="whole numbers from 0"):
        env.step(np.array([1, 8]))
    with pytest.raises(InputError, match="no pass 1"):
        env.reset(options={"pass": 1})
    with pytest.raises(InputError, match="probes alone"):
        BeamTracking(env.data, input="powers")
