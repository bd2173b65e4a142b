import pytest

from beamtwin import InputError, scenes


def test_a_saved_scenario_loads_as_it_was(tmp_path):
    for name in scenes.presets():
        scenario = scenes.load(name)
        scenario.save(tmp_path / f"{name}.toml")
        assert scenes.load(tmp_path / f"{name}.toml") == scenario


def test_overrides_take_toml_values_and_bare_words():
    scenario = scenes.load("street", ["array.num_elements=32", "name = my street", "gps.bias_m=[1, -2]"])
    assert (scenario.array.num_elements, scenario.name, scenario.gps.bias_m) == (32, "my street", (1, -2))


def test_a_file_changes_only_what_it_names_of_its_base(tmp_path):
    (tmp_path / "mine.toml").write_bytes(b'\xef\xbb\xbfbase = "canyon"\r\n\r\n[radio]\r\ncarrier_ghz = 28\r\n')
    mine, canyon = scenes.load(tmp_path / "mine.toml"), scenes.load("canyon")
    assert (mine.name, mine.radio.carrier_ghz) == ("mine", 28)
    assert mine.site == canyon.site != scenes.load("street").site


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("array.num_element=8", "Did you mean 'array.num_elements'"),
        ("carrier_ghz=28", "Did you mean 'radio.carrier_ghz'"),
        ("aray.num_elements=8", "Did you mean 'array'"),
        ("array.num_elements=0", "array.num_elements = 0"),
        ("array.num_elements=true", "array.num_elements = True"),
        ("radio.carrier_ghz=nan", "radio.carrier_ghz"),
        ("radio.carrier_ghz.x=1", "is a value"),
        ("radio.carrier_ghz", "KEY=VALUE"),
        ("format=99", "Upgrade"),
    ],
)
def test_a_wrong_override_names_the_key_and_the_fix(override, message):
    with pytest.raises(InputError, match=message):
        scenes.load("street", [override])


def test_a_wrong_file_is_named_with_its_line(tmp_path):
    (tmp_path / "bad.toml").write_text("[radio]\ncarrier_ghz = 60,5\n")
    with pytest.raises(InputError, match=r"bad\.toml.*line 2"):
        scenes.load(tmp_path / "bad.toml")
    with pytest.raises(InputError, match="Did you mean 'street'"):
        scenes.load("stret")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (r'codebook.file = "C:\Users\me\beams.csv"', "forward slashes"),
        (r'codebook.file = "data\beams.csv"', "forward slashes"),
        ("name = \u201cmine\u201d", "straight quotes"),
        ("array.spacing_wavelengths = 0,5", "decimal point"),
        ("array.beam_squint = False", "lower case"),
        ("array.element = isotropic", "in quotes"),
    ],
)
def test_a_slip_in_toml_gets_its_own_advice(tmp_path, line, advice):
    (tmp_path / "s.toml").write_text(f'base = "street"\r{line}\r', encoding="utf-16")
    with pytest.raises(InputError, match=rf"s\.toml.*{advice}"):
        scenes.load(tmp_path / "s.toml")


def test_a_missing_file_is_answered_with_the_folder_and_not_with_presets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Paths start from") as raised:
        scenes.load("examples/district.osm")
    assert str(tmp_path) in str(raised.value)
