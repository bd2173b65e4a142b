import numpy as np

from beamtwin.common.packing import MOST_KEPT, Packing


def test_each_shape_is_at_its_place_whatever_came_before():
    packing, rng = Packing(list), np.random.default_rng(0)
    for _ in range(200):
        shapes = rng.integers(3 * MOST_KEPT, size=rng.integers(10)).tolist()
        packed, places = packing.holding(shapes)
        assert [packed[place] for place in places] == shapes
        assert len(packed) < MOST_KEPT + 10


def test_known_shapes_are_not_packed_again():
    packing = Packing(list)
    packing.holding("ab")
    packed, _ = packing.holding("bc")
    assert packing.holding("ca")[0] is packed
