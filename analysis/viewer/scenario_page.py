"""A scenario in the browser: stations to drag, lanes to draw, and one moment simulated after each change."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import viser

from beamtwin.analysis.viewer.draft import Draft
from beamtwin.analysis.viewer.page import Change, Page
from beamtwin.analysis.viewer.readout import GREY, Readout, text_box
from beamtwin.analysis.viewer.stage import KEY, MARK, Stage, turned, yaw_of
from beamtwin.common.errors import InputError
from beamtwin.scenes.siting import suggestions
from beamtwin.scenes.siting.survey import Survey
from beamtwin.scenes.streets import terrain
from beamtwin.scenes.streets.site import site_of
from beamtwin.scenes.traffic import make_pass
from beamtwin.sim.generation import simulate_moment

CLICK_REACH_M = 5000.0


class ScenarioPage(Page):
    def __init__(self, draft: Draft, seed: int, port: int) -> None:
        self.draft, self.seed = draft, seed
        self.survey = Survey(draft.scenario)
        draft.scenario = self.survey.scenario
        super().__init__(port, "beamtwin")
        station = draft.scenario.station(0)
        self.stage = Stage(self.server, np.array(station.position_m))
        self.stage.look(np.array(station.position_m), station.yaw_deg)
        self.handles: list[viser.TransformControlsHandle] = []
        self.new_lane: list[np.ndarray] = []
        self._shown: dict[str, object] = {}
        """What each part of the page was last drawn from."""
        self._add_controls(self.server.gui)
        if draft.scenario.site.file is not None and not self.survey.is_placed and self.survey.faults:
            self.ask(self._suggest)  # a bare map or mesh

    def _add_controls(self, gui: viser.GuiApi) -> None:
        self.readout = Readout(gui)
        self.time = gui.add_slider("Time (%)", 0, 100, 1, 50)
        self.pass_number = gui.add_number("Pass", 0, min=0, max=10**6, step=1)
        self.user = gui.add_number("User", 0, min=0, max=self.draft.scenario.num_users - 1, step=1)
        self.user.visible = self.draft.scenario.num_users > 1
        with gui.add_folder("Stations"):
            self.station: Any = gui.add_dropdown("Station", ["0"])
            self.place: Any = gui.add_vector3("Position (m)", (0, 0, 0), step=0.01)
            self.yaw: Any = gui.add_number("Yaw (degrees)", 0.0, step=0.1)
            actions = {"Add": self._add_station, "Remove": self._remove_station, "Suggest": self._suggest}
            self._add_buttons(gui, "Edit", actions)
        with gui.add_folder("Lanes"):
            self.is_drawing = gui.add_checkbox("Click to add points", False)
            self._add_buttons(gui, "Lane", {"Finish": self._finish_lane, "Undo": self._undo_lane})
        save = gui.add_button("Save", disabled=self.draft.output is None)
        self.saved = gui.add_html(text_box("To save, start the view with -o FILE.toml.") if save.disabled else "")
        with gui.add_folder("The scenario as TOML", expand_by_default=False):
            self.text = gui.add_html("")
        gui.add_html(text_box(KEY, colour=GREY))

        for control in (self.time, self.pass_number, self.user, self.station):
            control.on_update(self._from_browser(lambda: None))
        for typed in (self.place, self.yaw):
            typed.on_update(self._from_browser(self._move_as_typed))
        self.is_drawing.on_update(self._from_browser(self._listen_for_clicks))
        save.on_click(self._from_browser(self._save))

    def _add_buttons(self, gui: viser.GuiApi, label: str, actions: Mapping[str, Change]) -> None:
        buttons = gui.add_button_group(label, list(actions))
        buttons.on_click(lambda _: self.ask(actions[buttons.value]))

    def _from_browser(self, change: Change) -> Callable[[Any], None]:
        """A callback that passes over what the page itself sets."""
        return lambda event: self.ask(change) if event.client is not None else None

    # Changes.

    def _move_as_typed(self) -> None:
        self.draft.move(int(self.station.value), np.array(self.place.value), self.yaw.value)
        self._shown["typed"] = self.draft.scenario, self.station.value

    def _move_as_dragged(self, number: int, handle: viser.TransformControlsHandle) -> None:
        self.station.value = str(number)
        self._shown.pop("scenario", None)  # a move that is refused puts the handle back
        self.draft.move(number, handle.position + self.stage.origin_m, yaw_of(handle.wxyz))

    def _add_station(self) -> None:
        self.draft.add_station(int(self.station.value))
        self._list_stations()
        self.station.value = self.station.options[-1]

    def _remove_station(self) -> None:
        self.draft.remove_station(int(self.station.value))

    def _suggest(self) -> None:
        self.readout.say("Looking for places...")
        scenario = self.draft.scenario
        self.draft.scenario = suggestions.merged(scenario, suggestions.suggest(self.survey, scenario.num_stations))
        self._shown.pop("moment", None)  # so that those words go, even if the stations stay
        station = self.draft.scenario.station(0)
        self.stage.look(np.array(station.position_m), station.yaw_deg)

    def _listen_for_clicks(self) -> None:
        self.server.scene.remove_click_callback()
        if self.is_drawing.value:
            self.server.scene.on_click()(lambda click: self.ask(partial(self._add_point, click)))

    def _add_point(self, click: viser.SceneClickEvent) -> None:
        start_m, span_m = click.ray_origin + self.stage.origin_m, CLICK_REACH_M * np.array(click.ray_direction)
        _, shares = terrain.crossings(self.survey.mesh, start_m[None], (start_m + span_m)[None])
        if len(shares):
            self.new_lane.append(start_m + shares.min() * span_m)

    def _finish_lane(self) -> None:
        if len(self.new_lane) < 2:
            raise InputError("A lane needs two points. Tick the box, and click on the ground in the order of driving.")
        points_m, self.new_lane = self.new_lane, []
        self.draft.add_lane(points_m)

    def _undo_lane(self) -> None:
        if self.new_lane:
            self.new_lane.pop()
        else:
            self.draft.remove_lane()

    def _save(self) -> None:
        self.saved.content = text_box(f"Saved {self.draft.save()}")
        self._shown["saved"] = self.draft.scenario

    # Drawing.

    def draw(self) -> None:
        scenario = self.draft.scenario
        if self._is_new("scenario", scenario):
            self.survey = Survey(scenario)
            self._list_stations()
            self._show_stations()
            self.text.content = text_box(self.draft.text(), font="monospace")
            if self._shown.get("saved", scenario) != scenario:
                self.saved.content = text_box("Changed since it was saved.")
        station = scenario.station(int(self.station.value))
        if self._is_new("typed", (scenario, self.station.value)):
            self.place.value, self.yaw.value = station.position_m, station.yaw_deg
        try:
            if self._is_new(
                "moment", (scenario, station.number, self.time.value, self.pass_number.value, self.user.value)
            ):
                self._show_moment(station.number)
        finally:
            if self._is_new("site", self.survey.plan):
                self.stage.show_site(site_of(self.survey.plan, scenario.site), self.survey.plan)
        points_m = np.reshape(self.new_lane, (-1, 3))
        self.stage.show_dots("/new lane/points", points_m, MARK, 0.8)
        self.stage.show_line("/new lane/line", points_m, MARK)

    def _is_new(self, part: str, source: object) -> bool:
        before, self._shown[part] = self._shown.get(part), source
        return source != before

    def _list_stations(self) -> None:
        self.station.options = [str(number) for number in range(self.draft.scenario.num_stations)]

    def _show_stations(self) -> None:
        stations = self.draft.scenario.all_stations()
        while len(self.handles) > len(stations):
            self.handles.pop().remove()
        for station in stations:
            if station.number == len(self.handles):
                self.handles.append(self._add_handle(station.number))
            handle = self.handles[station.number]
            handle.position, handle.wxyz = station.position_m - self.stage.origin_m, turned(station.yaw_deg)
            self.stage.show_station(station, handle.name)

    def _add_handle(self, number: int) -> viser.TransformControlsHandle:
        """Arrows and a square to drag it over the ground, and an arc to turn it."""
        reach = ((-1e5, 1e5),) * 3
        handle = self.server.scene.add_transform_controls(
            f"/station{number}",
            scale=5.0,
            line_width=4.0,
            active_axes=(True, True, False),
            translation_limits=reach,
            depth_test=False,
        )
        move = partial(self._move_as_dragged, number, handle)
        handle.on_update(lambda event: self.ask(move) if event.phase == "end" else None)
        return handle

    def _show_moment(self, station: int) -> None:
        scenario, pass_id = self.draft.scenario, int(self.pass_number.value)
        try:
            if self.survey.faults:
                raise InputError("\n".join(map(str, self.survey.faults)))
            drive = make_pass(scenario, self.seed, pass_id)
            step = round(self.time.value / 100 * (len(drive) - 1))
            data = simulate_moment(scenario, self.seed, pass_id, drive.select(slice(step, step + 1)), station)
        except InputError:
            self.readout.hide()
            self.stage.clear("/frame")
            raise
        frame = int(np.argmax(data.user_id == self.user.value))
        self.readout.show(data, frame, {}, f"Station {station}, user {data.user_id[frame]}, {drive.time_s[step]:.1f} s")
        self.stage.show_frame(data, frame, site_of(self.survey.plan, scenario.site))
