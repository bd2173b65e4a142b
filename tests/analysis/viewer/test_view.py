"""The view, driven in headless Chromium and through its own server on 127.0.0.1."""

import http.client
import http.server
import re
import shutil
import threading
import time
import tomllib
from functools import partial

import numpy as np
import psutil
import pytest
import trimesh
from playwright.sync_api import expect, sync_playwright
from scipy.spatial.transform import Rotation

import beamtwin
from beamtwin import InputError
from beamtwin.analysis import view
from beamtwin.analysis.viewer.draft import Draft
from beamtwin.analysis.viewer.viewing import _tracked
from beamtwin.learning import fit
from beamtwin.scenes.scenario import load, presets

PATIENCE_MS = 60_000
SMALL = {"camera.width_px": 320, "camera.height_px": 180}


@pytest.fixture
def tab(unavailable):
    if not (chromium := shutil.which("chromium")):
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--use-angle=swiftshader"])
        tab = browser.new_page(viewport={"width": 900, "height": 560})
        tab.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield tab
        browser.close()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def on_screen(tab, page, point_m):
    """Where the browser's camera shows a point of the world."""
    wait_for(page.server.get_clients)
    (client,) = page.server.get_clients().values()
    camera, canvas = client.camera, tab.locator("canvas").first.bounding_box()
    turn = Rotation.from_quat(camera.wxyz, scalar_first=True)
    right, down, ahead = turn.inv().apply(np.subtract(point_m, page.stage.origin_m) - camera.position)
    focal_px = canvas["height"] / 2 / np.tan(camera.fov / 2)
    return canvas["width"] / 2 + focal_px * right / ahead, canvas["height"] / 2 + focal_px * down / ahead


def shown_beam(tab):
    return int(re.search(r"Best beam (\d+)", tab.get_by_text("Best beam").inner_text())[1])


def test_a_dragged_station_changes_the_beam_and_the_saved_file_gives_that_beam(tab, tmp_path):
    file = tmp_path / "moved.toml"
    with view("street", file, port=0, overrides=SMALL) as page:
        tab.goto(page.url)
        before, start_m = shown_beam(tab), np.array(page.draft.scenario.base_station.position_m)
        assert tab.locator(".tabler-icon-share").count() == 0

        def drag():
            tab.mouse.move(*on_screen(tab, page, start_m + np.array([-3.5, 0, 0])), steps=2)
            tab.mouse.down()
            tab.mouse.move(*on_screen(tab, page, start_m + np.array([-9.5, 0, 0])), steps=3)
            tab.mouse.up()

        tab.wait_for_timeout(1500)  # the handle is drawn after the panel
        drag()
        wait_for(lambda: page.draft.scenario.base_station.position_m[0] != start_m[0])
        tab.get_by_label("Yaw (degrees)").fill("100")
        wait_for(lambda: page.draft.scenario.base_station.yaw_deg == 100)
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_text("Saved ")).to_be_visible()
        page.settle()
        expect(tab.get_by_text("Best beam")).not_to_contain_text(f"Best beam {before},")
        tab.wait_for_timeout(500)
        after = shown_beam(tab)

    saved = tomllib.loads(file.read_text())
    assert saved.keys() == {"base", "base_station", "camera"}
    np.testing.assert_allclose(saved["base_station"]["position_m"], start_m + np.array([-6, 0, 0]), atol=0.5)
    data = beamtwin.simulate(file, frames=150, images=False)
    first = data.subset(data.pass_id == 0)
    assert first.beam[round((len(first) - 1) / 2)] == after
    assert list(tmp_path.iterdir()) == [file]


def test_a_lane_is_drawn_by_clicks(tab):
    with view("street", port=0, overrides=SMALL) as page:
        tab.goto(page.url)
        tab.get_by_label("Click to add points").check()
        page.settle()
        tab.wait_for_timeout(1500)
        for count, point_m in enumerate([(-12, 2, 0), (4, 2, 0)], 1):
            tab.mouse.click(*on_screen(tab, page, point_m))
            wait_for(lambda count=count: len(page.new_lane) == count)
        tab.get_by_role("button", name="Finish").click()
        wait_for(lambda: page.draft.scenario.site.lanes)
        np.testing.assert_allclose(page.draft.scenario.site.lanes[0].points_m, [(-12, 2), (4, 2)], atol=0.4)
        expect(tab.get_by_role("button", name="Save")).to_be_disabled()


def test_a_policy_is_shown_on_each_of_two_recordings_of_one_drive():
    recordings = [
        beamtwin.simulate("street", frames=150, images=False, overrides={"array.yaw_deg": yaw_deg}, workers=1)
        for yaw_deg in (0, 20)
    ]
    both = beamtwin.open(recordings)
    assert (recordings[0].frame_id == recordings[1].frame_id).all()
    assert (recordings[0].beam != recordings[1].beam).mean() > 0.9
    (beams,) = _tracked(both, "exhaustive", both.num_beams).values()
    assert (beams == both.beam).mean() > 0.9


def test_a_dataset_plays_with_a_model_and_a_policy(street):
    model = fit("knn", street.subset(street.pass_id > 0))
    with view(street.folder, port=0, model=model, policy="neighbour") as page:
        page.frame.value = 5
        page.settle()
        words = page.readout.words.content
        assert f"Best beam {street.beam[5]}," in words
        assert f"knn: beam {model.ranked(street.subset(5), 1)[0, 0]}" in words
        assert "neighbour, 3 probes: beam" in words
        page.frame.value = page.frame.max - 1
        page.is_playing.value = True
        wait_for(lambda: page.pass_number.value > 0)
        page.settle()
        assert "trained on this pass" in page.readout.words.content


def test_measured_data_and_its_name_are_shown_as_text():
    data = beamtwin.Dataset.from_arrays("<b>x", origin="measured", power=np.eye(4) + 0.1, position=np.ones((4, 2)))
    with view(data, port=0) as page:
        assert "&lt;b&gt;x" in page.readout.words.content
        assert page.url in page._repr_html_()


def test_a_fault_is_shown_and_can_be_mended():
    with view("street", port=0, overrides=SMALL | {"base_station.bearing_deg": 180}) as page:
        assert "never comes into view" in page.readout.words.content
        page.ask(lambda: page.draft.move(0, np.array([0, -18, 5.5]), 90))
        page.settle()
        assert "Best beam" in page.readout.words.content


def test_a_bare_mesh_opens_with_a_station_that_works(tmp_path):
    blocks = [[[-80, -60, -1], [80, 60, 0]], [[-60, 12, 0], [60, 30, 15]], [[-60, -30, 0], [60, -12, 15]]]
    trimesh.util.concatenate([trimesh.creation.box(bounds=block) for block in blocks]).export(tmp_path / "site.obj")
    with view(tmp_path / "site.obj", port=0, overrides=SMALL | {"site.material_map": {"*": "concrete"}}) as page:
        assert "Best beam" in page.readout.words.content


def test_passes_are_chosen_by_their_own_numbers():
    data = beamtwin.Dataset.from_arrays(power=np.eye(6) + 0.1, pass_id=[3, 3, 4, 4, 9, 9])
    first, *_, last = np.unique(data.pass_id).tolist()
    with view(data, port=0) as page:
        assert page.pass_number.value == first
        page.pass_number.value = last
        page.settle()
        assert f"pass {last}," in page.readout.words.content
        assert "Best beam 4" in page.readout.words.content


def test_a_wrong_call_says_what_to_give():
    with pytest.raises(InputError, match="`port` of view"):
        view("street", port="8080")
    with pytest.raises(InputError, match="no argument 'polcy'"):
        view("street", polcy="filter")


def test_another_page_can_neither_connect_nor_read(tab, tmp_path):
    (tmp_path / "index.html").write_text("<p>Another site</p>")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    connect = """url => new Promise(answer => {
        const socket = new WebSocket(url.replace("http", "ws"));
        socket.onopen = () => answer("open");
        socket.onerror = () => answer("refused");
    })"""
    data = beamtwin.Dataset.from_arrays(power=np.eye(4) + 0.1)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, view(data, port=0) as page:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        try:
            tab.goto(f"http://127.0.0.1:{other.server_port}")
            assert tab.evaluate(connect, page.url) == "refused"
            assert tab.evaluate("url => fetch(url).then(() => 'read', () => 'refused')", page.url) == "refused"
            assert not page.server.get_clients()
        finally:
            other.shutdown()


def test_only_this_machine_and_its_own_page_are_answered(tmp_path):
    with view(beamtwin.Dataset.from_arrays(power=np.eye(4) + 0.1), port=0) as page:
        port = page.server.get_port()
        listening = [one.laddr for one in psutil.Process().net_connections() if one.status == "LISTEN"]
        assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]

        def ask(path="/", **headers):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", path, headers=headers)
            with connection.getresponse() as response:
                connection.close()
                return response

        socket = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
        socket["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
        assert "frame-ancestors 'self'" in ask().headers["Content-Security-Policy"]
        assert ask(**socket, Origin=page.url).status == 101
        refused = [
            ask(**socket, Origin="http://other.invalid"),
            ask(**socket, Origin="http://127.0.0.1:1"),
            ask(**socket),
        ]
        refused += [ask(Host="other.invalid"), ask("/?websocket=x")]
        assert [response.status for response in refused] == [403] * 5
        (private := tmp_path / "private.txt").write_text("Not the view's to serve")
        assert [ask(start + str(private)).status for start in ("", "/", "/.." * 20, "/%2e%2e" * 20)] == [404] * 4
        with pytest.raises(InputError, match="never shared"):
            page.server.request_share_url()


@pytest.mark.parametrize("preset", presets())
def test_a_saved_file_is_short_and_whole(preset, tmp_path):
    draft = Draft(preset, load(preset, {"gps.error_m": 0.7}), tmp_path / "s.toml", overwrite=False)
    draft.add_station(0)
    assert load(draft.save()).model_copy(update={"name": preset}) == draft.scenario
    assert len(draft.text().splitlines()) < 25


def test_saving_loses_nothing(tmp_path):
    own, other = tmp_path / "own.toml", tmp_path / "other.toml"
    own.write_text('base = "street"\n')
    for overwrite in (False, True):
        with pytest.raises(InputError):
            view(own, own, port=0, overwrite=overwrite)
    draft = Draft(own, load(own), other, overwrite=False)
    draft.save()
    draft.add_station(0)
    assert len(load(draft.save()).stations) == 1
    other.write_text("# mine")
    with pytest.raises(InputError, match="changed by something else"):
        draft.save()
    assert other.read_text() == "# mine"
    with pytest.raises(InputError, match="is there already"):
        view(own, other, port=0)
    other.write_text("# mine", encoding="utf-16")
    assert load(Draft(own, load(own), other, overwrite=True).save()).base_station == load(own).base_station
