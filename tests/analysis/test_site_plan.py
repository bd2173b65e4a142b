import tomllib
from pathlib import Path

import numpy as np
import pytest
import shapely
import trimesh
from PIL import Image

import beamtwin
from beamtwin import InputError
from beamtwin.analysis import plan
from beamtwin.analysis.site_plan_drawing import draw_plan
from beamtwin.scenes.scenario import load
from beamtwin.scenes.siting.heights import HeightMap
from beamtwin.scenes.siting.survey import Survey
from beamtwin.scenes.world import RadioMesh

FAR_M = np.array([4e5, 3.7e6, 250.0])


def town(ground=True):
    """Blocks of 50 m with streets 20 m wide between them, turned, at map coordinates and on high ground."""
    parts = [trimesh.creation.box(bounds=[[-150, -150, -1], [150, 150, 0]])] if ground else []
    for east in (-120, -50, 20, 90):
        parts += [trimesh.creation.box(bounds=[[east, north, 0], [east + 50, north + 50, 18]]) for north in (-60, 10)]
    mesh = trimesh.util.concatenate(parts)
    return mesh.apply_transform(trimesh.transformations.rotation_matrix(0.5, [0, 0, 1])).apply_translation(FAR_M)


def osm_town(path):
    """A street that runs north-east, between two rows of houses."""
    nodes, ways = [], []

    def way(points_m, tags):
        first = len(nodes) + 1
        for along, across in points_m:
            east, north = (along - across) / 2**0.5, (along + across) / 2**0.5
            nodes.append(f'<node id="{len(nodes) + 1}" lat="{48 + north / 111200}" lon="{11 + east / 74500}"/>')
        ids = [*range(first, len(nodes) + 1), *([first] if "building" in tags else [])]
        ways.append(f'<way id="{len(ways) + 1}">' + "".join(f'<nd ref="{n}"/>' for n in ids) + f"<tag {tags}/></way>")

    way([(-200, 0), (200, 0)], 'k="highway" v="residential"')
    for along in range(-120, 120, 30):
        for near in (-32, 12):
            way(
                [(along, near), (along + 28, near), (along + 28, near + 20), (along, near + 20)], 'k="building" v="yes"'
            )
    path.write_text('<?xml version="1.0"?><osm version="0.6">' + "".join(nodes + ways) + "</osm>")


@pytest.mark.parametrize("site", ["town.osm", "town.obj", "munich"])
def test_a_site_alone_becomes_a_dataset_with_line_of_sight(site, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = []
    if site == "town.osm":
        osm_town(Path(site))
    elif site == "town.obj":
        town().export(site)
        keys = ["--set", 'site.material_map={"*"="concrete"}']
    done = cli("scenario", "plan", site, "-o", "plan.png", "--suggest", 2, *keys)
    assert done.code == 0, done.err
    Path("site.toml").write_text(done.out)
    quick = {"radio.max_depth": 1, "radio.diffraction": False, "traffic.frame_rate_hz": 2}
    data = beamtwin.simulate("site.toml", frames=50, images=False, overrides=quick)
    assert data.at_station(0).line_of_sight.mean() > 0.8
    assert data.at_station(1).line_of_sight.mean() > 0.5
    assert len(np.unique(data.at_station(0).beam)) > 10
    assert np.asarray(Image.open("plan.png")).std() > 10


def test_a_suggestion_keeps_a_map_placed_by_degrees(tmp_path):
    osm_town(tmp_path / "town.osm")
    head = '[site]\nkind = "map"\nfile = "town.osm"\n'
    (tmp_path / "s.toml").write_text(head + "[base_station]\nlocation_deg = [48.0002, 11.0]\n")
    toml = plan(tmp_path / "s.toml", tmp_path / "a.png", suggest=2).details["toml"]
    assert tomllib.loads(toml)["base_station"]["position_m"] == [0, 0, 6]
    (tmp_path / "s.toml").write_text(head + toml)
    again = plan(tmp_path / "s.toml", tmp_path / "b.png")
    assert again.details["faults"] == []
    assert min(row["road_in_sight_percent"] for row in again.rows) > 80


def test_every_fault_is_named_and_nothing_is_overwritten(cli, tmp_path):
    wrong = ["--set", "stations.1.position_m=[-10,1.7,2]", "--set", "base_station.position_m=[0,45,3]"]
    command = ["scenario", "plan", "corridor", "-o", tmp_path / "plan.svg", "--json", *wrong]
    found = cli(*command).json
    assert ["inside a building" in found["faults"][0], "in a lane" in found["faults"][1]] == [True, True]
    assert len(found["rows"]) == 3
    marks = draw_plan(Survey(load("corridor", wrong[1::2])), "").axes[0].texts
    assert {mark.get_text(): mark.xy for mark in marks}["fault 2"] == (-10, 1.7)
    assert cli(*command).code == 2
    away = plan("street", tmp_path / "away.png", overrides={"base_station.bearing_deg": 180})
    assert "never comes into view" in away.details["faults"][0]
    with pytest.raises(InputError, match="Name a file that ends in"):
        plan("street", tmp_path / "plan.gif")


def texts_of(survey):
    return [text for axes in draw_plan(survey, "").axes for text in axes.texts]


def test_every_lane_is_numbered_where_it_can_be_told_from_the_others():
    street = Survey(load("street"))
    tags = [text for text in texts_of(street) if text.get_text().isdigit()]
    assert [tag.get_text() for tag in tags] == [str(number) for number in range(len(street.lanes()))]
    for tag, lane in zip(tags, street.lanes(), strict=True):
        assert shapely.LineString(lane[:, :2]).distance(shapely.Point(tag.xyann)) < 0.01

    # A junction's lanes share its four arms, so each arm lists the three that come in and the three that go out.
    junction = Survey(load("junction"))
    ends = [text for text in texts_of(junction) if text.get_text().startswith("in:")]
    west = min(ends, key=lambda text: text.xy[0]).get_text()
    from_west = [number for number, lane in enumerate(junction.lanes()) if lane[0, 0] < -50]
    assert len(ends) == 4
    assert west.startswith(f"in: {', '.join(map(str, from_west))}\nout: ")


@pytest.mark.parametrize("ground", [True, False])
def test_the_height_map_tells_ground_from_roofs_and_what_is_in_sight(ground):
    mesh = town(ground)
    heights = HeightMap.of(RadioMesh(mesh.vertices, mesh.faces, None, ()), FAR_M[:2] - 100, FAR_M[:2] + 100)
    turn = trimesh.transformations.rotation_matrix(0.5, [0, 0, 1])[:3, :3]
    street, further, roof, behind = np.array([[0, 0, 2], [80, 0, 2], [45, 35, 2], [45, 70, 2]]) @ turn.T + FAR_M
    places = np.array([street, roof])
    np.testing.assert_allclose(heights.lookup(heights.height_m, places, np.nan), [250, 268], atol=1e-6)
    assert heights.lookup(heights.is_ground, places, False).tolist() == [True, False]
    assert heights.in_sight(street, np.array([further, behind])).tolist() == [True, False]


def test_a_station_is_aimed_by_a_point_or_a_bearing():
    stations = [{"position_m": [10, 20, 5], "aim_m": [0, 10]}, {"position_m": [0, 9, 5], "bearing_deg": 90}]
    scenario = load("street", {"stations": stations, "base_station.bearing_deg": 30})
    assert [station.yaw_deg for station in scenario.all_stations()] == [60, -135, 0]
    assert load(scenario, {"base_station.yaw_deg": 5}).base_station.yaw_deg == 5
    for wrong in ({"aim_m": [1, 2], "bearing_deg": 3}, {"aim_m": "north"}, {"aim_m": [0, 0]}, {"bearing_deg": "nan"}):
        with pytest.raises(InputError):
            load("street", {"base_station": {"position_m": [0, 0, 5]} | wrong})
