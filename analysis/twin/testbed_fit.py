"""Learning a testbed from twins of the sites where it has stood.

1. The best-equipped site is fitted from the codebook or from generic lobes. That gives a first table of the beams.
2. Without a codebook, that table's angles are only as right as one site's guess at its lens or its GPS. So they are
   moved to the mean of what every site's GPS makes of them, unless the first site's camera rules that out.
3. Every site is fitted from that table, so that all their tables share one axis of angles, and can be averaged.
4. The camera's geometry is fitted to that average, with which it will be used.

Beams change a little from one day to another. The testbed keeps each site's difference from the mean, and at a new site
the shots choose how much of each to take (see `response_fit`).
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from beamtwin.analysis.twin.ablation import Parts
from beamtwin.analysis.twin.accounts import Shots
from beamtwin.analysis.twin.angles import ANGLES_DEG, STEP_DEG, angle_index
from beamtwin.analysis.twin.evidence import Evidence
from beamtwin.analysis.twin.fitting import Twin, fit_twin
from beamtwin.analysis.twin.geometry import GeometryEstimate, Normal, Parameters, Priors, SensorFit, to_table_angle
from beamtwin.analysis.twin.geometry_fit import grid_search, refine
from beamtwin.analysis.twin.gps_fit import GPS_SCATTER_M, gps_priors, gps_sightings
from beamtwin.analysis.twin.knowledge import AS_GIVEN, BeamOrder, Knowledge, KnownCamera, Testbed
from beamtwin.analysis.twin.responses import Responses

FEWEST_GPS_SHOTS, MOST_GPS_SHOTS = 50, 300
"""Of one site, to set the axis of angles."""
STRETCH_STD = 0.2
"""Of the first table's angles."""
MOST_STRETCH_STDS = 3.0
"""Of the camera's log focal length. Looking down a street, the GPS alone can trade its bias for any stretch."""
ANTENNA_BELOW_ARRAY_M = 2.5
COVERAGE_DEG = 2.0
COVERING_SHOTS = 5.0
"""A site counts half at an angle where it has this many shots within about `COVERAGE_DEG`."""
REMOUNTING_STD = {"yaw_deg": 0.5, "log_zoom": 0.03, "ahead_m": 0.2, "delay_s": 0.015}
"""How far the camera's geometry may change from one site to the next."""


def fit_testbed(sites: Sequence[Evidence], known: Knowledge) -> Testbed:
    """known: a codebook, or nothing. The result does not depend on the order of the sites."""
    sites = sorted(sites, key=_equipment, reverse=True)
    best_equipped = fit_twin(sites[0], known)
    first = best_equipped.responses if known.has_codebook else _over_gps_angle(best_equipped, sites)
    twins = [fit_twin(site, _beams_alone(first)) for site in sites]
    with_powers = [twin for twin in twins if twin.response_fit is not None]
    if not with_powers:
        return Testbed(first, _camera(twins))
    responses = _pooled(with_powers)
    filmed = [twin.evidence for twin in twins if twin.camera is not None]
    refitted = [fit_twin(site, _beams_alone(responses), Parts(responses=False), ["box"]) for site in filmed]
    return Testbed(responses, _camera(refitted))


def _equipment(site: Evidence) -> tuple[bool, int, int, int]:
    """To sort by: powers, then shots with a box, then shots. A frame's id breaks a tie."""
    with_box = int((site.is_shot & site.has("box")).sum())
    return bool(site.has_power.any()), with_box, int(site.is_shot.sum()), int(site.frames.moment_id.min())


def _beams_alone(responses: Responses) -> Knowledge:
    return Knowledge((BeamOrder(AS_GIVEN, (responses,)),))


def _over_gps_angle(twin: Twin, sites: Sequence[Evidence]) -> Responses:
    """The twin's responses, by the angles that the sites' GPS gives."""
    usable = [site for site in sites if (site.is_shot & site.has("position")).sum() >= FEWEST_GPS_SHOTS]
    if not usable:
        return twin.responses
    found = [_gps_geometry(twin.responses, site) for site in usable]
    stretch = np.mean([geometry.stretch for geometry in found])
    if twin.camera is not None and abs(stretch) > MOST_STRETCH_STDS * twin.camera.pose_std.log_focal:
        return twin.responses
    return twin.responses.resampled(np.mean([to_table_angle(ANGLES_DEG, geometry) for geometry in found], axis=0))


def _gps_geometry(responses: Responses, site: Evidence) -> Parameters:
    """What takes this site's GPS fixes to the table's angles."""
    everywhere = gps_sightings(site, ANTENNA_BELOW_ARRAY_M)
    priors = gps_priors(everywhere)._replace(stretch=Normal(0.0, STRETCH_STD))
    prior = GeometryEstimate.from_priors(priors, GPS_SCATTER_M, bend_scale=1.0)
    shots = Shots.of(site, SensorFit(np.flatnonzero(site.has("position")), everywhere, prior)).thinned(MOST_GPS_SHOTS)
    sightings, likelihood = everywhere.select(shots.rows), shots.likelihood(responses)
    start, _ = grid_search(prior, sightings, likelihood)
    return refine(start, prior, sightings, likelihood).mean


def _coverage(twin: Twin) -> np.ndarray:
    """(angle,), from near 0 to 1: how well a site's shots measure the beams at each angle."""
    angle_deg = twin.lead.sightings.table_angle_deg(twin.lead.geometry.mean)[twin.evidence.has_power[twin.lead.frames]]
    count = np.bincount(angle_index(angle_deg), minlength=len(ANGLES_DEG)).astype(float)
    near = gaussian_filter1d(count, COVERAGE_DEG / STEP_DEG) * 2 * COVERAGE_DEG / STEP_DEG
    return near / (near + COVERING_SHOTS) + 1e-3


def _unbent(twin: Twin, coverage: np.ndarray) -> Responses:
    """A site's fitted table, with the bends that its geometry found moved into it.

    A sensor's angles are smooth, so the bends are what the first table got wrong of this site's beams. Their straight
    part stays out, since a turn or a stretch may as well be the sensor's.
    """
    assert twin.response_fit is not None
    bent_deg = to_table_angle(ANGLES_DEG, Parameters(bends_deg=twin.lead.geometry.mean.bends_deg))
    line = np.polyfit(ANGLES_DEG, bent_deg - ANGLES_DEG, deg=1, w=coverage)
    return twin.response_fit.responses.resampled(bent_deg - np.polyval(line, ANGLES_DEG))


def _pooled(twins: Sequence[Twin]) -> Responses:
    """The mean of the tables of twins that have read powers."""
    coverage = np.stack([_coverage(twin) for twin in twins])  # (site, angle)
    sites = [_unbent(twin, covered) for twin, covered in zip(twins, coverage, strict=True)]
    tables, weight = np.stack([site.table for site in sites]), coverage[..., None]
    mean = (weight * tables).sum(axis=0) / weight.sum(axis=0)
    floors = sum(site.floors for site in sites) / len(sites)
    log_std = float(np.median([site.log_std for site in sites]))
    return Responses(mean, sites[0].exponent, log_std, floors, site_changes=weight * (tables - mean))


def _camera(twins: Sequence[Twin]) -> KnownCamera | None:
    """The mean over the sites that have boxes. They share one table of beams, so more of them make it no surer."""
    cameras = [twin.camera for twin in twins if twin.camera is not None]
    if not cameras:
        return None
    found = [twin.sensors["box"].geometry.mean for twin in twins if twin.camera is not None]
    priors = {
        name: Normal(float(np.mean([getattr(one, name) for one in found])), std) for name, std in REMOUNTING_STD.items()
    }
    focal_widths = float(np.mean([camera.focal_widths for camera in cameras]))
    return KnownCamera(focal_widths, float(min(camera.pose_std.log_focal for camera in cameras)), Priors(**priors))
