"""A user's sensor goes through the same door as the built-in ones."""

from dataclasses import dataclass

import numpy as np
import pytest

import beamtwin
from beamtwin import InputError
from beamtwin.sim import Field, Sensor, export, generation, info

QUICK = {"frames": 150, "images": False, "overrides": {"radio.diffraction": False, "traffic.users": 2}, "workers": 1}


@dataclass
class Rangefinder(Sensor):
    """Range and bearing of each user, an echo, and the range of every body within 30 m."""

    noise_m: float = 0.1
    fields = {  # noqa: RUF012
        "range_bearing": Field("float32", (2,)),
        "echo": Field("complex64"),
        "nearby_m": Field("float32", ragged=True),
    }

    def observe(self, seen):
        east, north, _ = np.moveaxis(seen.antennas_m - seen.station.position_m, -1, 0)
        noise = [seen.rng("range", user).normal(0, self.noise_m, len(seen.drive)) for user in seen.users]
        bodies_m = np.linalg.norm(seen.drive.position_m - seen.station.position_m, axis=-1)
        return {
            "range_bearing": np.stack([np.hypot(east, north) + noise, np.arctan2(east, north)], axis=-1),
            "echo": east + 1j * north,
            "nearby_m": [ranges[ranges < 30] for ranges in bodies_m],
        }


@pytest.fixture(scope="module")
def ranged(tmp_path_factory):
    return beamtwin.simulate("street", tmp_path_factory.mktemp("ranged"), sensors=[Rangefinder()], **QUICK)


def test_its_fields_are_stored_and_open_without_its_code(ranged):
    data = beamtwin.open(ranged.folder)
    east, north, _ = data.true_position.T
    np.testing.assert_allclose(data.column("range_bearing")[:, 0], np.hypot(east, north), atol=0.5)
    np.testing.assert_array_equal(data.column("echo"), (east + 1j * north).astype("complex64"))
    ranges = np.linalg.norm(data.poses(200).position_m - data.station.position_m, axis=1)
    np.testing.assert_allclose(data.records("nearby_m", 200), ranges[ranges < 30], rtol=1e-6)
    assert info(data)["own_fields"] == list(Rangefinder.fields)


def test_it_may_fill_the_same_array_for_every_pass():
    buffer = np.zeros(10_000)

    class Stamp(Sensor):
        fields = {"stamp": Field("float64")}  # noqa: RUF012

        def observe(self, seen):
            buffer[:] = seen.pass_id
            return {"stamp": buffer[: len(seen.drive)]}

    data = beamtwin.simulate("street", sensors=[Stamp()], **QUICK)
    assert data.pass_id.max() > 0
    np.testing.assert_array_equal(data.column("stamp"), data.pass_id)


def test_it_changes_the_hash_and_no_other_field(ranged, tmp_path):
    without = beamtwin.simulate("street", tmp_path / "without", **QUICK)
    noisier = beamtwin.simulate("street", tmp_path / "noisier", sensors=[Rangefinder(1.0)], **QUICK)
    np.testing.assert_array_equal(ranged.power, without.power)
    assert len({info(data)["content_hash"] for data in (ranged, without, noisier)}) == 3


def test_a_stopped_job_resumes_with_the_same_sensor_only(tmp_path, monkeypatch):
    monkeypatch.setitem(generation.SHARD_FRAMES, False, 1)
    observe, passes = Rangefinder.observe, []

    def stop_once(self, seen):
        passes.append(seen.pass_id)
        if passes == [0, 1, 2]:
            raise KeyboardInterrupt
        return observe(self, seen)

    whole = beamtwin.simulate("street", tmp_path / "whole", sensors=[Rangefinder()], **QUICK)
    monkeypatch.setattr(Rangefinder, "observe", stop_once)
    with pytest.raises(KeyboardInterrupt):
        beamtwin.simulate("street", tmp_path / "stopped", sensors=[Rangefinder()], **QUICK)
    with pytest.raises(InputError, match="sensors"):
        beamtwin.simulate("street", tmp_path / "stopped", sensors=[Rangefinder(1.0)], **QUICK)
    resumed = beamtwin.simulate("street", tmp_path / "stopped", sensors=[Rangefinder()], **QUICK)
    assert passes[:4] == [0, 1, 2, 2]
    assert info(resumed) == info(whole)


def test_its_fields_reach_npz_pandas_and_torch(ranged, tmp_path):
    arrays = np.load(export(ranged, "npz", tmp_path))
    np.testing.assert_array_equal(arrays["range_bearing"], ranged.column("range_bearing"))
    start, stop = arrays["nearby_m_offsets"][200:202]
    np.testing.assert_array_equal(arrays["nearby_m"][start:stop], ranged.records("nearby_m", 200))
    np.testing.assert_array_equal(ranged.to_pandas()["range_bearing_1"], ranged.column("range_bearing")[:, 1])
    np.testing.assert_array_equal(ranged.to_torch(["range_bearing"])[3]["range_bearing"], arrays["range_bearing"][3])


def test_the_command_line_takes_it_by_name(cli, tmp_path, monkeypatch):
    (tmp_path / "my_clock.py").write_text(
        "from beamtwin.sim import Field, Sensor\n"
        "class Clock(Sensor):\n"
        "    fields = {'tick': Field('int16')}\n"
        "    def observe(self, seen):\n"
        "        return {'tick': range(len(seen.drive))}\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    outcome = cli("simulate", "street", "-o", "data", "--frames", 4, "--no-images", "--sensor", "my_clock:Clock")
    assert outcome.code == 0, outcome.err
    assert beamtwin.open("data").column("tick").tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"fields": {"power": Field()}}, "can't call a field 'power'"),
        ({"fields": {"../x": Field()}}, "can't call a field"),
        ({"fields": {"note": Field("O")}}, "numbers or flags"),
        ({"fields": {"x": Field()}, "reads": ("cameras",)}, "Did you mean 'camera'"),
        ({"fields": {"y": Field()}}, "did not return it"),
        ({"fields": {"x": Field(shape=(3,))}}, r"must be \(1, 2, 3\)"),
    ],
)
def test_a_wrong_sensor_is_told_what_is_wrong(attributes, message):
    wrong = type("Wrong", (Sensor,), attributes | {"observe": lambda self, seen: {"x": np.zeros(2)}})
    with pytest.raises(InputError, match=message):
        beamtwin.simulate("street", frames=2, images=False, sensors=[wrong()])


def test_a_sensor_class_that_needs_arguments_is_named():
    needy = type("Needy", (Rangefinder,), {"__init__": lambda self, range_m: None})
    with pytest.raises(InputError, match=r"Can't make the sensor Needy: .*range_m"):
        beamtwin.simulate("street", frames=2, images=False, sensors=needy)


def recorded(field, observe, frames=2, **options):
    """With two users, so that users and moments can't be told apart by their number."""
    sensor = type("Own", (Sensor,), {"fields": {"x": field}, "observe": lambda self, seen: observe(seen)})
    return beamtwin.simulate("street", sensors=sensor, **QUICK | {"frames": frames} | options)


def test_it_cannot_change_the_world_or_what_others_recorded():
    def meddle(seen):
        seen.drive.position_m[:] += 5
        seen.recorded["paths"][0].delay_s[:] = 0
        return {"x": np.zeros(2), "paths": None, "pictures": [1, 2]}

    meddled, plain = recorded(Field(), meddle), recorded(Field(), lambda seen: {"x": np.zeros(2)})
    assert meddled.source.shard.digest() == plain.source.shard.digest()


@pytest.mark.parametrize(
    ("field", "returned", "message"),
    [
        (Field(), None, "did not return it"),
        (Field(), np.zeros(2), "did not return it"),
        (Field(), {"x": [1j, 2j]}, "float32 can't hold"),
        (Field(), {"x": ["a", "b"]}, "float32 can't hold"),
        (Field("uint8"), {"x": [1, 300]}, "uint8 can't hold"),
        (Field("int32"), {"x": [1, np.nan]}, "int32 can't hold"),
        (Field("int32", ragged=True), {"x": [[1], [0.5]]}, "int32 can't hold"),
        (Field(), {"x": [[1], [1, 2]]}, "rows of several sizes"),
        (Field(ragged=True), {"x": [1, 2]}, "a list of 2 arrays"),
        (Field("flot"), {}, "declares 'x' wrongly"),
        (Field(">f4"), {}, "can't be stored"),
        (Field(np.longdouble), {}, "can't be stored"),
        (Field(shape=3), {}, "declares 'x' wrongly"),
        (Field(shape=(None, 4), ragged=True), {}, "that of one value"),
    ],
)
def test_values_that_would_be_lost_are_refused(field, returned, message):
    with pytest.raises(InputError, match=message):
        recorded(field, lambda seen: returned)


@pytest.mark.parametrize(
    ("shape", "returned", "counts"),
    [
        ((), [[1, 2], [3, 4]], [2, 2, 2, 2]),
        ((2,), [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], [2, 2, 2, 2]),
        ((2,), [[], []], [0, 0, 0, 0]),
        ((), (([1], []), ([2, 3], [4])), [1, 0, 2, 1]),
        ((), np.ones((2, 2, 3)), [3, 3, 3, 3]),
    ],
)
def test_a_ragged_field_may_be_lists_tuples_or_arrays(shape, returned, counts):
    data = recorded(Field(shape=shape, ragged=True), lambda seen: {"x": returned})
    assert [data.records("x", frame).shape for frame in range(4)] == [(count, *shape) for count in counts]


def test_a_field_for_each_beam_follows_the_beams_that_are_kept():
    data = recorded(Field("float64", (None,)), lambda seen: {"x": seen.recorded["power"]}).with_beams(8)
    np.testing.assert_array_equal(data.column("x"), data.power)


def test_its_description_follows_a_function_that_it_holds_and_not_its_address():
    def scaled(scale):
        sensor = Rangefinder()
        sensor.convert = lambda range_m: scale * range_m
        return sensor

    first, same, other = scaled(1), scaled(1), scaled(2)
    assert first.describe() == same.describe() != other.describe()
