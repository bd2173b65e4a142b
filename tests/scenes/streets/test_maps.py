import bz2
import gzip
import json

import numpy as np
import osmium
import pyproj
import pytest
import shapely

from beamtwin.common.errors import InputError
from beamtwin.scenes import load
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.streets.layout import make_plan
from beamtwin.scenes.streets.mapfiles import read_features
from beamtwin.scenes.traffic import make_pass
from beamtwin.sim.generation import simulate

from folders import CASES

CLIPPED = CASES / "osm_clipped_road"
LATITUDE, LONGITUDE = 48.1, 11.6
HERE = {"location_deg": [LATITUDE, LONGITUDE], "position_m": [0, 0, 6]}


def degrees(east, north):
    """Longitude and latitude of a point so many metres from the base station, along a geodesic."""
    bearing = np.degrees(np.arctan2(east, north))
    return pyproj.Geod(ellps="WGS84").fwd(LONGITUDE, LATITUDE, bearing, np.hypot(east, north))[:2]


def ring(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north), (west, south)]


BUILDINGS = [
    ([ring(-40, 30, -10, 45)], {"building": "yes", "height": "21 m", "building:material": "brick"}),
    ([ring(-70, 30, -45, 45)], {"building": "office", "building:levels": "2"}),
    ([ring(-100, 30, -75, 45)], {"building": "yes", "height": "100'"}),
    ([ring(30, 30, 70, 70), ring(40, 40, 60, 60)], {"building": "yes", "height": "12,5"}),
]
ROADS = [
    ([(-200, 18), (10, 18), (200, 18)], {"highway": "secondary", "lanes": "4"}),
    ([(10, 18), (10, 100), (60, 150)], {"highway": "residential", "oneway": "-1"}),
    ([(-50, 5), (50, 5)], {"highway": "footway"}),
]


def write_osm(path):
    nodes, text = {}, []

    def tagged(tags):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())

    def way(points, tags):
        refs = "".join(f'<nd ref="{nodes.setdefault(point, len(nodes))}"/>' for point in points)
        text.append(f'<way id="{len(text)}">{refs}{tagged(tags)}</way>')
        return len(text) - 1

    for points, tags in ROADS:
        way(points, tags)
    for rings, tags in BUILDINGS:
        if len(rings) == 1:
            way(rings[0], tags)
            continue
        parts = [(rings[0][:3], "outer"), (rings[0][2:][::-1], "outer"), (rings[1], "inner")]
        members = "".join(f'<member type="way" ref="{way(part, {})}" role="{role}"/>' for part, role in parts)
        text.append(f'<relation id="1">{members}{tagged(tags | {"type": "multipolygon"})}</relation>')
    listed = ['<node id="{}" lon="{:.9f}" lat="{:.9f}"/>'.format(name, *degrees(*at)) for at, name in nodes.items()]
    tree = '<node id="-1" lon="{}" lat="{}"><tag k="natural" v="tree"/></node>'.format(*degrees(-20, 27))
    path.write_text(f'<?xml version="1.0"?>\n<osm version="0.6">{"".join([*listed, tree, *text])}</osm>')
    return path


def write_geojson(path, place=degrees, **more):
    shapes = [(shapely.Polygon(rings[0], rings[1:]), tags) for rings, tags in BUILDINGS]
    shapes += [(shapely.LineString(points), tags) for points, tags in ROADS]
    shapes += [(shapely.Point(-20, 27), {"natural": "tree"}), (shapely.box(-9, -9, 9, 9), {"leisure": "park"})]
    features = [
        {
            "type": "Feature",
            "properties": tags,
            "geometry": shapely.transform(shape, lambda xy: np.array([place(*at) for at in xy])).__geo_interface__,
        }
        for shape, tags in shapes
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features} | more))
    return path


def in_crs(path, name):
    project = pyproj.Transformer.from_crs("OGC:CRS84", name, always_xy=True).transform
    return write_geojson(path, lambda *at: project(*degrees(*at)), crs={"type": "name", "properties": {"name": name}})


def on_map(path, station=HERE):
    return load("street", {"site": {"kind": "map", "file": path}, "base_station": station})


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.osm", write_osm), ("a.geojson", write_geojson), ("a.json", lambda path: in_crs(path, "EPSG:3857"))],
)
def test_a_map_gives_buildings_and_lanes_in_true_metres(name, write, tmp_path):
    scenario = on_map(write(tmp_path / name))
    plan = make_plan(scenario.site, scenario.base_station)
    assert [building.height_m for building in plan.buildings] == pytest.approx([21, 7.8, 30.48, 12.5])
    assert [building.material for building in plan.buildings] == ["brick", "concrete", "concrete", "concrete"]
    for building, (rings, _) in zip(plan.buildings, BUILDINGS, strict=True):
        assert building.footprint.symmetric_difference(shapely.Polygon(rings[0], rings[1:])).area < 0.1
    assert plan.from_degrees.transform(*degrees(70, -30)) == pytest.approx((70, -30), abs=1e-3)
    site = build_site(scenario)
    assert site.foliage[:, :2] == pytest.approx(np.array([[-20, 27]]), abs=0.01)
    ends = np.array([lane.points[[0, -1], :2] for lane in plan.routes])
    through = ends[ends[:, 0, 1] < 30]
    assert sorted(through[:, 0, 1]) == pytest.approx([12.75, 16.25, 19.75, 23.25], abs=0.02)
    assert np.all((through[:, 1, 0] > 0) == (through[:, 0, 1] < 18))
    assert np.sum(ends[:, 0, 1] > 100) == 2  # out of the one-way street, to the left and to the right
    assert not np.any(ends[:, 1, 1] > 30)


def test_a_map_is_simulated_and_its_traffic_keeps_apart(tmp_path, touching):
    scenario = on_map(write_osm(tmp_path / "a.osm"))
    assert not any(touching(make_pass(scenario, 0, index)) for index in range(10))
    data = simulate(scenario, frames=30, images=False, workers=1)
    assert np.isfinite(data.box).any()
    assert np.all(data.beam[data.line_of_sight] >= 0)


def test_a_projected_map_keeps_its_own_coordinates(tmp_path):
    east, north = pyproj.Transformer.from_crs("OGC:CRS84", "EPSG:32632", always_xy=True).transform(LONGITUDE, LATITUDE)
    scenario = on_map(in_crs(tmp_path / "a.geojson", "EPSG:32632"), {"position_m": [east, north, 6]})
    assert np.linalg.norm(build_site(scenario).foliage[0, :2] - (east, north)) == pytest.approx(
        np.hypot(20, 27), abs=0.02
    )
    assert np.abs(make_pass(scenario, 0, 0).antenna_m[:, :2] - (east, north)).max() < 71


def test_bare_polygons_are_buildings_and_an_edited_file_is_read_again(tmp_path):
    path, shape = (
        tmp_path / "a.geojson",
        {"type": "Polygon", "coordinates": [[degrees(*at) for at in ring(5, 5, 9, 9)]]},
    )
    for height in (7, 12):
        path.write_text(json.dumps({"type": "Feature", "properties": {"Height": height}, "geometry": shape}))
        assert build_site(on_map(path)).radio.vertices[:, 2].max() == height


@pytest.mark.parametrize(
    ("station", "message"),
    [
        ({"location_deg": [LONGITUDE, LATITUDE]}, "latitude, longitude"),
        ({"location_deg": degrees(-20, 35)[::-1]}, "inside a building"),
    ],
)
def test_a_misplaced_base_station_is_explained(station, message, tmp_path):
    with pytest.raises(InputError, match=message):
        build_site(on_map(write_osm(tmp_path / "a.osm"), station))


def test_web_mercator_is_not_taken_for_metres(tmp_path):
    with pytest.raises(InputError, match="not a true metre"):
        build_site(on_map(in_crs(tmp_path / "a.geojson", "EPSG:3857"), {}))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.osm", "<osm><node id='1' lat='1'", "not well-formed"),
        ("a.osm", "<gpx/>", "not an OpenStreetMap file"),
        ("a.osm", "<osm><node id='1' lat='north' lon='2'/></osm>", "valid lat and lon"),
        ("a.osm", "<osm/>", "no buildings and no roads"),
        ("a.geojson", "[1, 2]", "not a GeoJSON"),
        ("a.geojson", "", "not a GeoJSON"),
        ("a.pbf", "", "as OpenStreetMap PBF"),
        ("a.osm.gz", "<osm/>", "Can't unpack"),
        ("a.shp", "", "Convert it"),
    ],
)
def test_a_bad_map_is_explained(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        build_site(on_map(tmp_path / name))


def shapes_in(path):
    return sorted((sorted(one.tags.items()), one.shape.normalize().wkt) for one in read_features(path)[0])


def test_a_clipped_road_becomes_two_dead_ends(tmp_path, caplog):
    scenario = load(CLIPPED / "s.toml", {"site.buildings": False})
    plan = make_plan(scenario.site, scenario.base_station)
    ends = np.array([road.centre[[0, -1], 0] for road in plan.roads])
    assert ends == pytest.approx(np.array([[-90, -25], [25, 90]]), abs=0.1)
    assert "dead ends: way 1." in caplog.text


NODES = "".join(
    f'<node id="{-number}" lon="11.{x:04}" lat="48.{y:04}"/>'
    for number, (x, y) in enumerate([*ring(0, 0, 9, 9)[:4], *ring(3, 3, 6, 6)[:4], *ring(20, 0, 22, 2)[:4]], 1)
)
BUILDING, ROAD = '<tag k="building" v="yes"/>', '<tag k="highway" v="residential"/>'


def way(number, nodes, tags="", more=""):
    return f'<way id="{number}" {more}>' + "".join(f'<nd ref="{-node}"/>' for node in nodes) + f"{tags}</way>"


def multipolygon(*members):
    listed = "".join(f'<member type="way" ref="{number}" role="{role}"/>' for number, role in members)
    return f'<relation id="-1">{listed}<tag k="type" v="multipolygon"/>{BUILDING}</relation>'


def osm(path, *parts):
    path.write_text(f'<osm version="0.6">{"".join(parts)}</osm>')
    return path


OUTER, INNER, ANNEX = way(-1, [1, 2, 3, 4, 1]), way(-2, [5, 6, 7, 8, 5]), way(-3, [9, 10, 11, 12, 9])
COURTYARD = multipolygon((-1, "outer"), (-2, "inner"), (-3, "outer"))
TOWN = [NODES, OUTER, INNER, ANNEX, way(-4, [4, 12, 11], ROAD), COURTYARD]


@pytest.mark.parametrize(
    ("parts", "area"),
    [
        pytest.param([way(-1, [1, 2, 99, 4, 1], BUILDING)], 0, id="a corner"),
        pytest.param([way(-1, [1, 2, 3], BUILDING)], 0, id="cut short"),
        pytest.param([INNER, ANNEX, COURTYARD], 4, id="the outer wall"),
        pytest.param([OUTER, INNER, way(-3, [9, 10, 99, 12, 9]), COURTYARD], 72, id="a corner of the annex"),
    ],
)
def test_of_a_clipped_building_only_closed_outer_walls_stand(parts, area, tmp_path, caplog):
    features, _ = read_features(osm(tmp_path / "a.osm", NODES, *parts))
    assert sum(one.shape.area for one in features) * 1e8 == pytest.approx(area)
    assert "lacks some corners" in caplog.text


def test_every_form_of_a_map_gives_the_same_shapes(tmp_path, caplog):
    plain = osm(tmp_path / "a.osm", *TOWN)
    (tmp_path / "a.osm.gz").write_bytes(gzip.compress(plain.read_bytes()))
    (tmp_path / "A.OSM.BZ2").write_bytes(bz2.compress(plain.read_bytes()))
    listed = []
    with osmium.SimpleWriter(tmp_path / "a.osm.pbf") as writer:
        for one in osmium.FileProcessor(plain):
            writer.add(one)
            listed.append({"id": one.id, "tags": dict(one.tags)})
            if one.is_node():
                listed[-1] |= {"type": "node", "lon": one.lon, "lat": one.lat}
            elif one.is_way():
                listed[-1] |= {"type": "way", "nodes": [node.ref for node in one.nodes]}
            else:
                members = [{"type": "way", "ref": member.ref, "role": member.role} for member in one.members]
                listed[-1] |= {"type": "relation", "members": members}
    (tmp_path / "overpass.json").write_text(json.dumps({"version": 0.6, "elements": listed}))
    osm(tmp_path / "josm.osm", *TOWN, way(7, [5, 6, 7, 5], BUILDING, 'action="delete"'))
    osm(tmp_path / "overpass.osm", '<note>data</note><meta osm_base="x"/>', *TOWN[::-1], way(-4, [4, 12, 11]))

    expected = shapes_in(plain)
    assert sorted(shapely.from_wkt(wkt).area * 1e8 for _, wkt in expected) == pytest.approx([0, 76])
    for path in tmp_path.iterdir():
        assert shapes_in(path) == expected, path.name
    assert not caplog.text


def test_overpass_may_write_places_into_ways_and_members(tmp_path):
    places = "".join(f'<nd lon="11.{x:04}" lat="48.{y:04}"/>' for x, y in ring(0, 0, 9, 9))
    relation = multipolygon((5, "outer")).replace('role="outer"/>', f'role="outer">{places}</member>')
    road = f'<way id="1"><center lat="48" lon="11"/>{places}{ROAD}</way>'
    building, highway = read_features(osm(tmp_path / "a.osm", road, relation))[0]
    assert (building.shape.area * 1e8, highway.shape.length * 1e4) == pytest.approx((81, 36))


def test_a_map_past_its_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("beamtwin.scenes.streets.mapfiles.MAX_BYTES", 2**20)
    monkeypatch.setattr("beamtwin.scenes.streets.mapfiles.MAX_PBF_BYTES", 10)
    (tmp_path / "a.osm.gz").write_bytes(gzip.compress(b"<osm>" + b" " * 2**21 + b"</osm>"))
    (tmp_path / "a.pbf").write_bytes(bytes(11))
    for name, message in (("a.osm.gz", "unpacks to over"), ("a.pbf", "osmium extract")):
        with pytest.raises(InputError, match=message):
            read_features(tmp_path / name)


def in_metres(path, *shapes):
    """A scenario on a GeoJSON map of tagged shapes."""
    features = [{"type": "Feature", "properties": tags, "geometry": shape.__geo_interface__} for shape, tags in shapes]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    scenario = on_map(path, {"position_m": [0, 180, 6]})
    return load(scenario, {"traffic.mix": {"bus": 9, "lorry": 9}, "traffic.vehicles": 4, "traffic.pedestrians": 0})


STREET = shapely.LineString([(-150, 200), (150, 200)]), {"highway": "residential"}
ACROSS = shapely.box(12, 190, 22, 210)


@pytest.mark.parametrize(
    ("street", "footprint", "tags", "reach_m"),
    [
        pytest.param(STREET, ACROSS, {}, 5, id="passage"),
        pytest.param(STREET, ACROSS, {"building:min_level": 1}, 5, id="too low for a lorry"),
        pytest.param(STREET, ACROSS, {"building": "roof"}, 150, id="canopy"),
        pytest.param(STREET, shapely.box(-40, 203.1, 40, 215), {}, 150, id="narrow street"),
        pytest.param((shapely.LineString([(-150, 200), (10, 200)]), STREET[1]), ACROSS, {}, 5, id="dead end"),
    ],
)
def test_no_vehicle_on_a_map_touches_a_wall(street, footprint, tags, reach_m, tmp_path, footprints):
    scenario = in_metres(tmp_path / "a.geojson", street, (footprint, {"building": "yes"} | tags))
    plan = make_plan(scenario.site, scenario.base_station)
    assert [route.points[:, 0].max() for route in plan.routes] == pytest.approx([reach_m] * 2, abs=1.5)
    for index in range(10):
        drive = make_pass(scenario, 0, index)
        too_tall = np.array([body.size_m[2] for body in drive.bodies]) > plan.buildings[0].base_m
        assert not shapely.intersects(footprints(drive)[:, too_tall], footprint).any()


def test_a_map_whose_roads_are_all_built_over_says_so(tmp_path):
    scenario = in_metres(tmp_path / "a.geojson", STREET, (shapely.box(-160, 190, 160, 210), {"building": "yes"}))
    with pytest.raises(InputError, match="Every road near the base station runs through buildings"):
        make_pass(scenario, 0, 0)


def one_way(*points):
    return shapely.LineString(points), {"highway": "residential", "oneway": "yes"}


# The base station stands at (0, 180). Straight on from either corner of the loop lies the loop itself.
LOOP = [
    one_way((-40, 200), (0, 200), (40, 200), (40, 230)),
    one_way((40, 230), (40, 260), (-40, 260), (-40, 230)),
    one_way((-40, 230), (-40, 210), (-40, 200)),
]


def side_streets(*ends_m):
    """Two-way streets from the loop's sides to these places east of it."""
    return [(shapely.LineString([(np.copysign(40, end), 230), (end, 230)]), STREET[1]) for end in ends_m]


def route_ends_m(scenario):
    """(route, 2): how far from the base station each route starts and ends."""
    routes = make_plan(scenario.site, scenario.base_station).routes
    return np.array([np.hypot(*route.points[[0, -1], :2].T) for route in routes])


@pytest.mark.parametrize("ends_m", [(-400, 400), (400,)], ids=["two side streets", "in and out by one"])
def test_routes_enter_and_leave_a_one_way_loop_out_of_view(ends_m, tmp_path, touching):
    scenario = in_metres(tmp_path / "a.geojson", *LOOP, *side_streets(*ends_m))
    assert route_ends_m(scenario.override({"site.through_routes": False})).min() < 80
    assert route_ends_m(scenario).min() > 200
    assert not any(touching(make_pass(scenario, 0, index)) for index in range(3))


def test_a_route_leaves_a_loop_for_the_edge_of_a_small_map(tmp_path):
    streets = side_streets(-120, 120)
    assert route_ends_m(in_metres(tmp_path / "a.geojson", *LOOP, *streets)) == pytest.approx(130, abs=2)


def test_a_lane_that_nothing_leads_into_carries_no_traffic(tmp_path):
    two_way = shapely.LineString([(-400, 200), (0, 200)]), STREET[1]
    scenario = in_metres(tmp_path / "a.geojson", two_way, one_way((0, 200), (400, 200)))
    assert route_ends_m(scenario).tolist() == [pytest.approx([350, 350], abs=2)]


def test_a_loop_with_no_way_out_is_still_driven(tmp_path):
    assert len(make_pass(in_metres(tmp_path / "a.geojson", *LOOP), 0, 0)) > 5


def test_a_map_scenario_saved_without_through_routes_keeps_its_routes(tmp_path):
    scenario = in_metres(tmp_path / "a.geojson", *LOOP, *side_streets(400))
    (tmp_path / "today.toml").write_text(scenario.to_toml())
    (tmp_path / "released.toml").write_text(scenario.to_toml().replace("through_routes = true", ""))
    assert load(tmp_path / "today.toml") == scenario
    assert load(tmp_path / "released.toml") == scenario.override({"site.through_routes": False})
