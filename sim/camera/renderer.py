"""One camera on one site. The base station (BS) stands still, so what does not move is worked out once."""

import threading
from functools import cached_property, lru_cache

import numpy as np

from beamtwin.common.seeds import link_stream
from beamtwin.common.threads import holding
from beamtwin.scenes.scenario import Scenario, as_station
from beamtwin.scenes.station import Station
from beamtwin.scenes.world import Pass, Site
from beamtwin.sim.camera.background import Background, make_background, read_backdrop
from beamtwin.sim.camera.exposure import Exposure
from beamtwin.sim.camera.lens import Lens
from beamtwin.sim.camera.lighting import Lighting, pass_look
from beamtwin.sim.camera.objects import PassObjects, find_objects
from beamtwin.sim.camera.pass_renderer import Colouring, PassRenderer
from beamtwin.sim.camera.site_raster import SiteRaster


class Renderer:
    """Frames, masks and boxes of the passes through a site. Each part is made when it is first needed."""

    def __init__(self, station: Station | Scenario, site: Site) -> None:
        """A scenario stands for its station 0."""
        station = as_station(station)
        self._station_number = station.number
        self.lens = Lens(station)
        self._site = site
        self._look = station.look
        self._weather = station.weather
        self._with_depth = station.camera.depth
        self._background = lru_cache(maxsize=max(station.look.variants, 3))(self._make_background)
        self._lock = threading.Lock()

    def shots(self, a_pass: Pass, seed: int = 0, index: int = 0, *, rgb: bool = True) -> PassRenderer:
        """The frames of pass `index` of a run with this seed. `rgb=False` gives the same masks and boxes, faster."""
        colouring = None
        with holding(self._lock):
            site = self.site_raster
            if rgb:
                look = pass_look(self._look, self._weather, seed, index)
                colouring = Colouring(
                    self._background(look.lighting),
                    Exposure(look, self.lens.size_px[0], link_stream(seed, "noise", index, self._station_number, 0)),
                )
        return PassRenderer(site, a_pass, colouring, self._with_depth)

    def objects(self, a_pass: Pass) -> PassObjects:
        """The `objects` that each rendered frame of a pass would have, found without rendering."""
        with holding(self._lock):
            site = self.site_raster
        return find_objects(site, a_pass)

    def boxes(self, a_pass: Pass) -> np.ndarray:
        """(frame, 4): the transmitter's x_c, y_c, w, h in [0, 1], from `objects`. NaN if hidden or out of view."""
        frame, objects = self.objects(a_pass)
        transmits = objects["transmitter"]
        boxes = np.full((len(a_pass), 4), np.nan)
        boxes[frame[transmits]] = objects["box"][transmits]
        return boxes

    @cached_property
    def site_raster(self) -> SiteRaster:
        return SiteRaster(self.lens, self._site)

    def _make_background(self, lighting: Lighting) -> Background:
        photograph = None
        if self._look.backdrop is not None:
            photograph = read_backdrop(self._look.backdrop, self.lens.size_px, self._look.exposure_ev)
        return make_background(self.site_raster, lighting, photograph)
