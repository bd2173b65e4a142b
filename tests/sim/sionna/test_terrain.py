from beamtwin.sim.paths import Paths
from beamtwin.sim.radio import Tracer


def test_on_hills_the_native_tracer_finds_every_reflection_that_sionna_does(rt, import_benchmark, pairing):
    speed, town = import_benchmark("radio_speed"), import_benchmark("radio_town").Town
    work = town(diffraction=False, triangles=20_000, side_m=600.0, houses=100, mast_m=20.0)
    units, tracer = speed.sample(work, 8), Tracer(work.mesh(), speed.station(work), work.scenario.radio)
    theirs = speed.Peer(work, speed.station(work)).paths(units, 100_000)
    ours = Paths.concatenate([tracer.trace(frame) for frame, _ in units])
    assert (theirs.bounces > 1).sum() > 5
    assert len(pairing.pair_paths(ours, theirs)[1]) == len(theirs.delay_s)
