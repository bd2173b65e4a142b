"""The fit of a twin, step by step.

1. One sensor leads: the camera, or else the GPS. Its unlabelled frames give the sightings and a prior for the geometry.
2. The shots choose the beams' order, where the array stands, and a start for the geometry.
3. The geometry is refined, the responses are fitted at the angles that it gives, and it is refined again.
4. If the camera led, the GPS's geometry follows from its tie to the boxes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from beamtwin.analysis.twin.ablation import ALL_PARTS, Parts
from beamtwin.analysis.twin.accounts import Shots, likeliest_account, usual_account
from beamtwin.analysis.twin.angles import ANGLES_DEG
from beamtwin.analysis.twin.array_search import facing_deg, freed
from beamtwin.analysis.twin.box_fit import ANTENNA_ABOVE_ROOF_M, box_sightings, locate_cars
from beamtwin.analysis.twin.bundle_adjustment import refocused
from beamtwin.analysis.twin.camera_fit import HELD_STD, CameraFit
from beamtwin.analysis.twin.car_outline import CAR_HEIGHT_M
from beamtwin.analysis.twin.evidence import Evidence
from beamtwin.analysis.twin.geometry import (
    FIXED,
    GeometryEstimate,
    Normal,
    Priors,
    SensorFit,
    Sightings,
    to_table_angle,
)
from beamtwin.analysis.twin.geometry_fit import refine
from beamtwin.analysis.twin.gps_fit import GPS_SCATTER_M, gps_priors, gps_sightings, tie_gps_to_camera
from beamtwin.analysis.twin.knowledge import BeamOrder, Knowledge, generic_orders
from beamtwin.analysis.twin.response_fit import ResponseFit, fit_responses
from beamtwin.analysis.twin.responses import Responses

GENERIC_FOCAL_WIDTHS = 0.5
"""A view of 90 degrees."""
GENERIC_LOG_FOCAL_STD = 0.35
GPS_LOG_FOCAL_STD = 0.04
"""Added to the error of a focal length that the GPS gives, since roads are not flat."""
GENERIC_HEIGHT_M = 4.0
LOWEST_ARRAY_M = 0.5
BOX_SCATTER_M = 0.2
GENERIC_LOBE_TRUST = 0.3
"""How far generic lobes are trusted, a codebook's trust being 1."""
UNFITTED_ERROR_DEG = 30.0
"""How far off a geometry may be that was not fitted."""
WIDEST_SECTOR_DEG = 65.0
NOISE_FACTORS = (1.0, 0.4, 0.15)


@dataclass(frozen=True)
class Twin:
    evidence: Evidence
    knowledge: Knowledge
    sensors: dict[str, SensorFit]
    """By input: "box", "position" or both."""
    lead_input: str
    """The input whose geometry the shots fixed."""
    camera: CameraFit | None
    """None without boxes."""
    beam_order: str
    responses: Responses
    """By the antenna's true angle."""
    response_fit: ResponseFit | None
    """None if no power was read."""

    @property
    def lead(self) -> SensorFit:
        return self.sensors[self.lead_input]

    @property
    def array_yaw_deg(self) -> float:
        """Anticlockwise from east."""
        return float(self.lead.geometry.mean.yaw_deg + self.lead.turn_deg)

    @property
    def height_m(self) -> float:
        """Of the array."""
        origin_m = GENERIC_HEIGHT_M if self.camera is None else self.camera.height_m
        return max(origin_m + float(self.lead.geometry.mean.bias_up_m), LOWEST_ARRAY_M)

    @property
    def stands_apart(self) -> bool:
        """Whether the array was found away from the camera, or without boxes far from its logged place."""
        return self.lead.geometry.std.bias_up_m > 100 * FIXED.std


@dataclass(frozen=True)
class _Lead:
    """The leading sensor, as far as it has been fitted."""

    fit: SensorFit
    prior: GeometryEstimate
    camera: CameraFit | None = None
    log_focal_std: float = GENERIC_LOG_FOCAL_STD
    """Before the shots."""


def fit_twin(evidence: Evidence, knowledge: Knowledge, parts: Parts = ALL_PARTS, inputs: Sequence[str] = ()) -> Twin:
    """inputs: the sensors to fit, the leading one first. By default the evidence decides."""
    inputs = inputs or evidence.usable_inputs()
    lead_input = inputs[0]
    start_from = _start_from_boxes if lead_input == "box" else _start_from_gps
    lead = start_from(evidence, knowledge, parts)
    shots = Shots.of(evidence, lead.fit)
    orders = knowledge.beam_orders or _generic_orders(lead.fit, shots)
    order, responses, response_fit = orders[0], orders[0].tables[0], None

    if len(shots.rows):
        beams_known = bool(knowledge.beam_orders)
        account = usual_account(lead.prior, lead.fit.sightings, shots, orders)
        if parts.heading_and_focal_length:
            anywhere = orders if beams_known else _generic_orders(lead.fit, shots, WIDEST_SECTOR_DEG)
            account = likeliest_account(account, lead.fit.sightings, shots, anywhere, beams_known, lead_input == "box")
            lead = replace(lead, fit=replace(lead.fit, geometry=account.geometry), prior=account.prior)
            lead = _refined(lead, evidence, shots, account.table, steps=15)
        order, responses = account.order, account.table
        if len(shots.power):
            response_fit = _fit_responses(lead.fit, shots, responses, knowledge, parts)
            responses = response_fit.responses
        elif not beams_known and parts.responses:
            responses = _sharpened(lead.fit, shots, responses)
        if parts.heading_and_focal_length:
            lead = _refined(lead, evidence, shots, responses, steps=10)

    sensors, geometry, camera = {lead_input: lead.fit}, lead.fit.geometry, lead.camera
    log_focal_std = float(geometry.std.log_zoom) if knowledge.has_codebook else lead.log_focal_std
    if camera is not None:
        camera = refocused(camera, Normal(camera.pose.log_focal, log_focal_std))
        if len(inputs) == 2:
            sensors["box"], sensors["position"] = tie_gps_to_camera(evidence, lead.fit, camera, parts.offsets)
    return Twin(
        evidence,
        knowledge,
        sensors,
        lead_input,
        camera,
        beam_order=order.name,
        responses=responses.resampled(to_table_angle(ANGLES_DEG, geometry.mean)),
        response_fit=response_fit,
    )


def _start_from_boxes(evidence: Evidence, knowledge: Knowledge, parts: Parts) -> _Lead:
    """The cars under the best focal length that is known without shots."""
    known = knowledge.camera
    if known is not None and not evidence.camera_is_lent:
        camera = locate_cars(evidence, Normal(float(np.log(known.focal_widths)), HELD_STD))
        prior = _prior(known.priors, knowledge, parts, BOX_SCATTER_M, bend_scale=1.0)
        log_focal_std = float(np.hypot(known.log_focal_std, known.priors.log_zoom.std))
    else:
        camera = locate_cars(evidence, Normal(float(np.log(GENERIC_FOCAL_WIDTHS)), GENERIC_LOG_FOCAL_STD))
        log_focal_std = min(float(np.hypot(camera.pose_std.log_focal, GPS_LOG_FOCAL_STD)), GENERIC_LOG_FOCAL_STD)
        priors = Priors(
            yaw_deg=Normal(90.0, 20.0),  # the way that the camera looks
            log_zoom=Normal(0.0, log_focal_std),
            ahead_m=Normal(0.0, 0.5),
            delay_s=Normal(0.0, 0.04),
        )
        prior = _prior(priors, knowledge, parts, BOX_SCATTER_M, bend_scale=1.5)
    sightings = box_sightings(evidence, camera)
    if evidence.camera_is_lent:
        prior = _at_gps_origin(prior, camera, sightings)
    return _Lead(SensorFit(np.flatnonzero(evidence.has("box")), sightings, prior), prior, camera, log_focal_std)


def _at_gps_origin(prior: GeometryEstimate, camera: CameraFit, sightings: Sightings) -> GeometryEstimate:
    """The prior of an array that stands near its logged place. Without GPS, that is taken to be the camera's."""
    place_m = camera.gps_origin_m
    return freed(prior, place_m, float(facing_deg(sightings.points_m[:, :2] - place_m)))


def _start_from_gps(evidence: Evidence, knowledge: Knowledge, parts: Parts) -> _Lead:
    sightings = gps_sightings(evidence, below_array_m=GENERIC_HEIGHT_M - CAR_HEIGHT_M - ANTENNA_ABOVE_ROOF_M)
    priors = gps_priors(sightings)._replace(stretch=Normal(0.0, 0.02))
    prior = _prior(priors, knowledge, parts, GPS_SCATTER_M, bend_scale=1.0)
    return _Lead(SensorFit(np.flatnonzero(evidence.has("position")), sightings, prior), prior)


def _prior(priors: Priors, knowledge: Knowledge, parts: Parts, scatter_m: float, bend_scale: float) -> GeometryEstimate:
    if not parts.offsets:
        priors = priors.without_offsets()
    if not knowledge.beam_orders:
        # Unknown beams can take up any focal length, so the shots move the beams' spread and not the zoom.
        priors = priors._replace(log_zoom=FIXED, stretch=Normal(0.0, 0.3))
    return GeometryEstimate.from_priors(priors, scatter_m, bend_scale)


def _generic_orders(sensor: SensorFit, shots: Shots, sector_deg: float | None = None) -> tuple[BeamOrder, ...]:
    """Lobes over a sector: by default, the one in which the UEs were seen."""
    angle_deg = sensor.true_angle_deg
    sector_deg = sector_deg or float(np.clip(np.percentile(np.abs(angle_deg), 99), 15, WIDEST_SECTOR_DEG))
    return generic_orders(sector_deg, shots.power, angle_deg[shots.rows[shots.has_power]])


def _refined(lead: _Lead, evidence: Evidence, shots: Shots, responses: Responses, steps: int) -> _Lead:
    sightings = lead.fit.sightings.select(shots.rows)
    geometry = refine(lead.fit.geometry, lead.prior, sightings, shots.likelihood(responses), steps)
    log_zoom = geometry.mean.log_zoom
    if lead.camera is None or abs(log_zoom) <= 1e-3:
        return replace(lead, fit=replace(lead.fit, geometry=geometry))

    # Locate the cars again under the new focal length, from which the zoom then counts.
    def from_new_focal(old: GeometryEstimate) -> GeometryEstimate:
        return replace(old, mean=old.mean._replace(log_zoom=old.mean.log_zoom - log_zoom))

    camera = refocused(lead.camera, Normal(lead.camera.pose.log_focal + log_zoom, geometry.std.log_zoom))
    fit = SensorFit(lead.fit.frames, box_sightings(evidence, camera), from_new_focal(geometry))
    return replace(lead, fit=fit, prior=from_new_focal(lead.prior), camera=camera)


def _sharpened(sensor: SensorFit, shots: Shots, generic: Responses) -> Responses:
    """With the noise under which the labels are likeliest. That of generic lobes is too much for close beams."""
    density = sensor.geometry.angle_density(sensor.sightings.select(shots.rows), blur_deg=0.0)
    choices = [replace(generic, log_std=factor * generic.log_std) for factor in NOISE_FACTORS]
    return max(choices, key=lambda one: np.log((density * one.label_likelihood(shots.beam)).sum(axis=1)).sum())


def _fit_responses(
    sensor: SensorFit, shots: Shots, start: Responses, knowledge: Knowledge, parts: Parts
) -> ResponseFit:
    blur_deg = 0.0 if parts.heading_and_focal_length else UNFITTED_ERROR_DEG
    angle_density = sensor.geometry.angle_density(sensor.sightings.select(shots.rows[shots.has_power]), blur_deg)
    trust = 1.0 if knowledge.beam_orders else GENERIC_LOBE_TRUST
    return fit_responses(start, shots.power, angle_density, trust if parts.responses else np.inf)
