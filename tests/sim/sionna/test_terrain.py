from beamtwin.sim.paths import Interaction, Paths
from beamtwin.sim.radio import Tracer
from beamtwin.sim.sionna.solver_paths import _repeats


def test_on_hills_the_native_tracer_finds_every_reflection_that_sionna_does(rt, import_benchmark, pairing):
    speed, town = import_benchmark("radio_speed"), import_benchmark("radio_town").Town
    work = town(diffraction=False, triangles=20_000, side_m=600.0, houses=100, mast_m=20.0)
    units, tracer = speed.sample(work, 8), Tracer(work.mesh(), speed.station(work), work.scenario.radio)
    theirs = speed.Peer(work, speed.station(work)).paths(units, 100_000)
    ours = Paths.concatenate([tracer.trace(frame) for frame, _ in units])
    assert (theirs.bounces > 1).sum() > 5
    assert len(pairing.pair_paths(ours, theirs)[1]) == len(theirs.delay_s)


def test_a_long_grazing_path_that_sionna_returns_twice_is_a_repeat():
    """The first two are points that Sionna gave for one reflection off a hill, on a path of 155 m."""
    paths = Paths.empty(1, 3, 1)
    paths.offsets[:], paths.delay_s[:], paths.interactions[:] = (0, 3), 517.4e-9, Interaction.REFLECTION
    paths.points_m[:, 0] = (-61.4673, -3.9258, 6.7352), (-61.4559, -3.9277, 6.7361), (-61.35, -3.9, 6.74)
    assert _repeats(paths).tolist() == [False, True, False]
