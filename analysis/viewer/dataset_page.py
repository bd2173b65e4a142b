"""A dataset in the browser: its passes played, with a model's or a policy's beams beside the best ones."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from beamtwin.analysis.viewer.page import Page
from beamtwin.analysis.viewer.readout import GREY, Readout, beam_chart, text_box
from beamtwin.analysis.viewer.stage import KEY, MARK, STATION, USER, Stage
from beamtwin.common.errors import InputError
from beamtwin.learning.policies.recording import is_traced, pass_times_s
from beamtwin.learning.predictor import Predictor
from beamtwin.scenes.streets import build_site
from beamtwin.scenes.streets.layout import make_plan
from beamtwin.scenes.world import Site
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import link_slices

GPS_KEY = "Dots: all GPS fixes, on a grid of 5 m. Orange: this pass. Green: the user."
PAUSE_S = 0.05, 0.5
"""The least and the most between frames while it plays."""


class DatasetPage(Page):
    """tracked: each policy's beam in every frame of the data; -1 where it has none."""

    def __init__(
        self, data: Dataset, predictor: Predictor | None, tracked: Mapping[str, np.ndarray], port: int
    ) -> None:
        self.data, self.predictor, self.tracked = data, predictor, tracked
        self.passes: dict[int, dict[str, slice]] = {}
        for rows in link_slices(data):
            name = f"station {data.station_id[rows.start]}, user {data.user_id[rows.start]}"
            self.passes.setdefault(int(data.pass_id[rows.start]), {})[name] = rows
        self.rows = slice(0)
        self._stopping = threading.Event()
        super().__init__(port, "beamtwin")

        gui = self.server.gui
        self.readout = Readout(gui)
        self.beams = gui.add_html("")
        self.frame: Any = gui.add_slider("Frame", 0, 1, 1, 0)
        self.is_playing = gui.add_checkbox("Play", False)
        first, last = min(self.passes), max(self.passes)
        self.pass_number: Any = gui.add_slider("Pass", first, max(last, first + 1), 1, first, disabled=first == last)
        self.link = gui.add_dropdown("Link", list(next(iter(self.passes.values()))))
        for control in (self.frame, self.pass_number, self.link):
            control.on_update(lambda _: self.ask())
        self.site, key = self._set_stage()
        gui.add_html(text_box(*key, colour=GREY))
        threading.Thread(target=self._play, daemon=True).start()

    def _set_stage(self) -> tuple[Site | None, list[str]]:
        """The simulated site; or, for measured data, the ground about the station. With it, the words of its key."""
        scenario, remark = self.data.scenario, []
        if scenario is not None and is_traced(self.data):
            try:
                self.data.source.check_inputs(["site"])
                self.data.drive(0)
                site = build_site(scenario)
            except InputError as error:
                remark = [f"The site is not shown. {error}"]
            else:
                self.stage = Stage(self.server, np.array(scenario.base_station.position_m))
                self.stage.look(self.stage.origin_m, scenario.base_station.yaw_deg)
                self.stage.show_site(site, make_plan(scenario.site, scenario.base_station))
                for station in scenario.all_stations():
                    self.stage.show_station(station)
                return site, [KEY]
        self.stage = Stage(self.server, np.zeros(3))
        known_m = self.data.position[np.isfinite(self.data.position[:, 0])]
        east, north = np.median(known_m, axis=0) if len(known_m) else (0, 1)
        self.stage.look(np.array([0, 0, 5.0]), float(np.degrees(np.arctan2(north, east))))
        self.server.scene.add_grid("/ground", 300, 300, cell_size=5, section_size=25)
        self.stage.show_dots("/station", np.zeros((1, 3)), STATION, 1.5)
        self.server.scene.add_label("/station/name", "BS", position=(0, 0, 3))
        self.server.scene.add_label("/north", "north", position=(0, 12, 0))
        self.stage.show_line("/north line", np.array([[0, 0, 0], [0, 12, 0]]), STATION)
        self.stage.show_dots(
            "/all fixes", np.pad(known_m[:: len(known_m) // 20_000 + 1], ((0, 0), (0, 1))), (150,) * 3, 0.15
        )
        return None, [*remark, GPS_KEY] if len(known_m) else remark

    def draw(self) -> None:
        pass_id = min(self.passes, key=lambda number: abs(number - self.pass_number.value))  # numbers may have gaps
        links = self.passes[pass_id]
        if list(self.link.options) != list(links):
            self.link.options = list(links)
        self.link.visible = len(links) > 1
        if links[self.link.value] != self.rows:
            self._open(links[self.link.value])
        one, frame = self.one, min(int(self.frame.value), len(self.one) - 1)
        where = f"{self.data.name} ({self.data.origin}), pass {pass_id}, {self.time_s[frame]:.1f} s"
        self.readout.show(one, frame, {name: int(beams[frame]) for name, beams in self.chosen.items()}, where)
        self.beams.content = beam_chart(one.beam, self.chosen, one.num_beams, frame)
        if self.site is not None:
            self.stage.show_frame(one, frame, self.site)
        else:
            fixes_m = np.pad(one.position, ((0, 0), (0, 1)))
            is_known = np.isfinite(fixes_m[:, 0])
            self.stage.show_line("/track", fixes_m[is_known], MARK)
            self.stage.show_dots("/user", fixes_m[is_known & (np.arange(len(one)) == frame)], USER, 1.5)

    def _open(self, rows: slice) -> None:
        self.rows, self.one = rows, self.data.subset(rows).at_station(int(self.data.station_id[rows.start]))
        self.time_s = pass_times_s(self.one.time)
        self.frame.max = max(len(self.one) - 1, 1)
        self.frame.value = min(self.frame.value, len(self.one) - 1)
        self.chosen = {name: beams[rows] for name, beams in self.tracked.items()}
        if self.predictor is not None and self.one.num_beams == self.predictor.num_beams:
            is_learnt = np.isin(self.one.moment_id, self.predictor.seen).any()
            name = self.predictor.name + (" (trained on this pass)" if is_learnt else "")
            self.chosen = {name: self.predictor.ranked(self.one, 1)[:, 0]} | self.chosen

    def _play(self) -> None:
        pause_s = PAUSE_S[0]
        while not self._stopping.wait(pause_s):
            if self.is_playing.value and self.rows.stop:
                self.ask(self._advance)
                pause_s = float(np.clip(self.time_s[-1] / max(len(self.time_s) - 1, 1), *PAUSE_S))

    def _advance(self) -> None:
        if self.frame.value < len(self.one) - 1:
            self.frame.value += 1
        else:
            later = [number for number in self.passes if number > self.one.pass_id[0]]
            self.frame.value, self.pass_number.value = 0, min(later or self.passes)

    def stop(self) -> None:
        self._stopping.set()
        super().stop()
