"""The preset `crossing`, with a site's geometry and beams.

Powers show angles and frames, not metres. So the lengths are those that give the site's streaks and dips with vehicles
of usual sizes and a codebook of the usual sector. They are no survey of the street.
"""

from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.blockage.fixed_link import FixedLink
from beamtwin.analysis.twin.other_traffic import vehicle_mix
from beamtwin.scenes.scenario import Scenario, load
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.generation import simulate

SECTOR_DEG = 45.0
"""The beams are taken as uniform in sine within this angle of the direct beam, as DeepSense's are."""
SPEED_SPREAD = 0.3
LANE_SPREAD_M = 0.5
STREET_M = 90.0
"""To each side of the link."""
TWIN_SEED = 17_000_017
"""Far from the seeds that users choose, so that a twin does not drive a simulated site's own passes."""


class Street(NamedTuple):
    """The link runs north from the BS, and two lanes cross it. The defaults are the preset's."""

    from_right_m: float = 11.25
    """From the BS to the lane whose vehicles come from its right, which is the side of the higher beams."""
    from_left_m: float = 7.75
    beyond_m: float = 3.25
    """From the further lane to the UE."""
    height_m: float = 1.0
    """Of both antennas."""
    speed_kmh: float = 30.0
    heavy_share: float = 0.06
    """Of buses and lorries."""

    @property
    def link_m(self) -> float:
        return max(self.from_right_m, self.from_left_m) + self.beyond_m

    def scenario(self, link: FixedLink) -> Scenario:
        """On bare ground, since the link's quiet powers hold whatever stands still."""
        right_m, left_m = self.from_right_m, self.from_left_m
        return load("crossing").override(
            {
                "site.kind": "empty",
                "site.lanes": [
                    {"points_m": [[STREET_M, right_m], [-STREET_M, right_m]]},
                    {"points_m": [[-STREET_M, left_m], [STREET_M, left_m]]},
                ],
                "base_station.position_m": [0.0, 0.0, self.height_m],
                "users": [{"position_m": [0.0, self.link_m, self.height_m]}],
                "codebook.patterns": _patterns(link),
                "traffic.frame_rate_hz": link.frame_rate_hz,
                "traffic.speed_kmh": [self.speed_kmh * (1 - SPEED_SPREAD), self.speed_kmh * (1 + SPEED_SPREAD)],
                "traffic.mix": vehicle_mix(self.heavy_share),
                "traffic.vehicles": 2,
                "traffic.pedestrians": 0,
                "traffic.spread_m": LANE_SPREAD_M,
                "traffic.reach_m": 25.0,
                "traffic.max_range_m": float(np.hypot(26.0, max(right_m, left_m))),
            }
        )


def simulate_twin(scenario: Scenario, frames: int) -> Dataset:
    return simulate(scenario, frames=frames, seed=TWIN_SEED, images=False, workers=1)


def beams_from_direct(sine: np.ndarray, num_beams: int) -> np.ndarray:
    """How many beams to the right of the direct one a direction lies."""
    return sine * num_beams / (2 * np.sin(np.radians(SECTOR_DEG)))


def _patterns(link: FixedLink) -> dict[str, list[float]]:
    """A path from another direction gives the direct path's response, moved along the beams and less by its cosine."""
    angles_deg, beams = np.linspace(-90, 90, 181), np.arange(len(link.response))
    moved = beams[:, None] - beams_from_direct(np.sin(np.radians(angles_deg)), len(beams))
    side_lobes = np.median(link.response)
    power = np.interp(moved, beams, link.response, side_lobes, side_lobes) * np.cos(np.radians(angles_deg))
    return {"angles_deg": angles_deg.tolist(), "power": power.tolist()}
