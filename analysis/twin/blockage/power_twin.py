"""A twin for the powers of a fixed link: a `Street` and an `Echo`, fitted so that it has the link's signature."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.blockage.fixed_link import FixedLink
from beamtwin.analysis.twin.blockage.laying import Laying, Traffic
from beamtwin.analysis.twin.blockage.signature import APPROACH_FRAMES, Signature, measure
from beamtwin.analysis.twin.blockage.street import Street, beams_from_direct, simulate_twin
from beamtwin.sim.data.dataset import Dataset

PILOT_FRAMES = 1600
TWIN_FRAMES = 4000
LAYINGS = 6
"""The twin's traffic is laid this many times, on other noise and with other fading."""

BLOCKING_LENGTH_M = 4.0
"""About how much of a car blocks the link."""
HEIGHTS_M = (0.7, 1.0, 1.3)
LANES_M = np.geomspace(3, 30, 40)
LANE_WIDTH_M = 3.5
BEYOND_M = (4.0, 9.0)
GLINTS_M2 = (0.4, 0.8, 1.6, 3.2, 6.4, 12.8)
BEAMWIDTHS_DEG = (360.0, 90.0, 45.0)
BEATS = (0.2, 0.3, 0.45, 0.7, 1.0)
FITTED_LEADS = slice(1, 9)
"""The last frame before a dip is left out, since a sweep takes time and may be blocked part of the way."""


class Echo(NamedTuple):
    """How a vehicle's echo reaches the receiver. `Traffic` and `Laying` say what each value does."""

    glint_m2: float
    user_beamwidth_deg: float
    beat: float


@dataclass(frozen=True, eq=False)
class PowerTwin:
    link: FixedLink
    street: Street
    echo: Echo

    def frames(self, without: str = "") -> Dataset:
        """To train on. without: "glints", "reflections" or "diffraction"; the fitted values stay."""
        glint_m2 = 0.0 if without == "glints" else self.echo.glint_m2
        traffic = Traffic.of(self._traced, glint_m2, self.echo.user_beamwidth_deg, without).repeated(LAYINGS)
        power = Laying(self.link, traffic).power(self.echo.beat)
        return Dataset.from_arrays("twin", power=power, line_of_sight=traffic.line_of_sight, pass_id=traffic.pass_id)

    @cached_property
    def _traced(self) -> Dataset:
        return simulate_twin(self.street.scenario(self.link), TWIN_FRAMES)


def fit_power_twin(link: FixedLink) -> PowerTwin:
    """At each height, the dips' lengths give the speed and the streaks give the lanes. The rest is a search."""
    real = measure(link.power, link)
    heavy_share = float(np.mean(real.length_frames > 2 * np.median(real.length_frames)))
    mismatches: dict[PowerTwin, float] = {}
    for height_m in HEIGHTS_M:
        street = _with_lanes(link, _with_speed(link, Street(height_m=height_m, heavy_share=heavy_share), real), real)
        for beyond_m in BEYOND_M:
            mismatches |= _echo_mismatches(link, street._replace(beyond_m=beyond_m), real)
    return min(mismatches, key=mismatches.__getitem__)


def _pilot(link: FixedLink, street: Street) -> Dataset:
    return simulate_twin(street.scenario(link), PILOT_FRAMES)


def _with_speed(link: FixedLink, street: Street, real: Signature) -> Street:
    """Dips last as long as the site's. Geometric means are compared, which a few slow vehicles hardly move."""
    first_guess_kmh = 3.6 * BLOCKING_LENGTH_M * link.frame_rate_hz / np.median(real.length_frames)
    street = street._replace(speed_kmh=_allowed_kmh(first_guess_kmh))
    pilot = Traffic.of(_pilot(link, street), glint_m2=0.0, user_beamwidth_deg=BEAMWIDTHS_DEG[0])
    lengths = measure(Laying(link, pilot).power(beat=0.0), link).length_frames
    ratio = np.exp(np.log(lengths).mean() - np.log(real.length_frames).mean())
    return street._replace(speed_kmh=_allowed_kmh(street.speed_kmh * ratio))


def _allowed_kmh(speed_kmh: float) -> float:
    return float(np.clip(speed_kmh, 5, 150))


def _with_lanes(link: FixedLink, street: Street, real: Signature) -> Street:
    """The nearer a lane, the faster its streak crosses the beams. Each is put where its streak gathers most rise."""
    streaks, leads = real.streaks(), np.arange(APPROACH_FRAMES)[FITTED_LEADS]
    beams, aside_m = np.arange(streaks.shape[1]), (leads[:, None] + 0.5) * street.speed_kmh / 3.6 / link.frame_rate_hz
    offsets = beams_from_direct(aside_m / np.hypot(aside_m, LANES_M), len(beams))  # (lead, lane)

    def gathered(side: int) -> np.ndarray:
        along = zip(link.direct + side * offsets, streaks[leads], strict=True)
        return np.sum([np.interp(places, beams, rise, 0, 0) for places, rise in along], axis=0)

    apart = np.abs(LANES_M[:, None] - LANES_M) >= LANE_WIDTH_M
    both = np.where(apart, gathered(1)[:, None] + gathered(-1), -np.inf)
    right, left = np.unravel_index(both.argmax(), both.shape)
    return street._replace(from_right_m=float(LANES_M[right]), from_left_m=float(LANES_M[left]))


def _echo_mismatches(link: FixedLink, street: Street, real: Signature) -> dict[PowerTwin, float]:
    """The rise shows the glint, and the ripple its beat. How they fade with the lead shows the UE's beam."""
    pilot, mismatches = _pilot(link, street), {}
    for glint_m2, beamwidth_deg in product(GLINTS_M2, BEAMWIDTHS_DEG):
        laying = Laying(link, Traffic.of(pilot, glint_m2, beamwidth_deg))
        for beat in BEATS:
            twin = PowerTwin(link, street, Echo(glint_m2, beamwidth_deg, beat))
            mismatches[twin] = _mismatch(measure(laying.power(beat), link), real)
    return mismatches


def _mismatch(simulated: Signature, real: Signature) -> float:
    """The mean square errors of the curves, the streaks and the dips' depths, added. Large values count by ratio."""
    curves = np.arcsinh(simulated.curves()) - np.arcsinh(real.curves())
    streaks = np.arcsinh(simulated.streaks()) - np.arcsinh(real.streaks())
    depths = np.log(np.percentile(simulated.depth_db, [25, 50, 75]) / np.percentile(real.depth_db, [25, 50, 75]))
    return float(np.mean(curves[:, FITTED_LEADS] ** 2) + np.mean(streaks[FITTED_LEADS] ** 2) + np.mean(depths**2))
