"""The picture of a fit: held-out shots against the twin's powers and angles, and the street from above."""

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import uniform_filter1d
from scipy.special import stdtrit

from beamtwin.analysis.report import COLOURS, Plot, Section, new_figure
from beamtwin.analysis.results import Results
from beamtwin.analysis.twin.angles import ANGLES_DEG, DEGREES_OF_FREEDOM
from beamtwin.analysis.twin.fitting import Twin
from beamtwin.analysis.twin.geometry import SensorFit
from beamtwin.analysis.twin.held_out import FOLDS, HeldOut
from beamtwin.scenes.scenario import Scenario

SHOWN_SHOTS = 300
SHOWN_BEAMS = 16
FIT_COLOUR, UNLABELLED_COLOUR = COLOURS[1], COLOURS[7]


def fit_sections(twin: Twin, scenario: Scenario, shots: HeldOut, results: Results) -> list[Section]:
    origin = f"{results.details['origin']} against simulated"
    figure, ((shapes, pairs), (errors, street)) = new_figure(results.title, origin, 2, 2, size=(10.0, 7.2))
    figure.set_layout_engine(None)  # an engine would draw the figure twice
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.08, top=0.9, wspace=0.22, hspace=0.38)
    sensor = twin.lead
    rows = np.searchsorted(sensor.frames, shots.frames)  # of the sensor's sightings
    angle_deg, real = sensor.true_angle_deg[rows], twin.evidence.frames.subset(shots.frames)
    shown = angle_deg.argsort()[:: len(rows) // SHOWN_SHOTS + 1]
    with_power = shown[np.isfinite(shots.power[shown, 0])]
    if len(with_power):
        _draw_powers(shapes, pairs, real.power[with_power], shots.power[with_power])
    else:
        stride = int(np.ceil(real.num_beams / SHOWN_BEAMS))
        shapes.plot(ANGLES_DEG, twin.responses.reading[:, ::stride], linewidth=0.8)
        shapes.set(title="Beam responses", xlabel="Angle (degrees)", ylabel="Relative power")
        pairs.plot(shots.beam[shown], real.beam[shown], ".")
        pairs.axline((real.beam.mean() if len(rows) else 0,) * 2, slope=1, color="grey", linewidth=0.8)
        pairs.set(title="Held-out labels", xlabel="Twin's beam", ylabel="Measured beam")
    _draw_uncertainty(errors, sensor)
    if len(rows):
        _draw_errors(errors, angle_deg, shots)
    errors.legend(frameon=False)
    _draw_street(street, twin, scenario, rows[shown])
    caption = (
        f"Each shot against a twin that was fitted without its part of {FOLDS}. Each frame's level is its own, since "
        "only the shape is modelled."
    )
    return [Section(results.title, plots=[Plot(results.title, figure, caption)], tables=[results])]


def _draw_errors(axes: Axes, angle_deg: np.ndarray, shots: HeldOut) -> None:
    """Those beyond the axis are drawn at its ends."""
    reach = 0.97 * axes.get_ylim()[1]
    axes.plot(angle_deg, np.clip(shots.error_deg, -reach, reach), ".", label="held-out shots")
    miss = shots.beams_off
    axes.set_title(
        f"Held-out error: {np.median(np.abs(shots.error_deg)):.2f} degrees (median)\n"
        f"Best beam right in {np.sum(miss == 0)} of {len(miss)}, within one in {np.sum(miss <= 1)}"
    )


def _draw_powers(shapes: Axes, pairs: Axes, measured: np.ndarray, simulated: np.ndarray) -> None:
    best = measured.max(axis=1, keepdims=True)
    measured_db, simulated_db = (10 * np.log10(np.maximum(power / best, 1e-4)) for power in (measured, simulated))
    left_middle_right = np.unique(np.rint(np.array([0.15, 0.5, 0.85]) * (len(best) - 1)).astype(int))
    for colour, shot in zip(COLOURS, left_middle_right, strict=False):
        shapes.plot(measured_db[shot], ".", color=colour, markersize=4)
        shapes.plot(simulated_db[shot], color=colour, linewidth=1)
    shapes.set(title="Held out: measured (dots), twin (lines)", xlabel="Beam", ylabel="dB from the best beam")
    pairs.plot(simulated_db.ravel(), measured_db.ravel(), ".", markersize=2, alpha=0.4, rasterized=True)
    pairs.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    title = f"Every held-out power: {np.sqrt(np.mean((measured_db - simulated_db) ** 2)):.2f} dB RMS"
    pairs.set(title=title, xlabel="Twin (dB)", ylabel="Measured (dB)")


def _draw_uncertainty(axes: Axes, sensor: SensorFit) -> None:
    angle_deg = sensor.true_angle_deg
    rising = angle_deg.argsort()
    scatter_deg = stdtrit(DEGREES_OF_FREEDOM, 0.975) * sensor.geometry.scatter_deg(sensor.sightings)
    band_deg = np.hypot(2 * sensor.geometry.uncertainty_deg(sensor.sightings), scatter_deg)[rising]
    band_deg = uniform_filter1d(band_deg, len(band_deg) // 20 + 1)  # over the lanes, which differ in range
    axes.fill_between(
        angle_deg[rising], -band_deg, band_deg, color=FIT_COLOUR, alpha=0.3, linewidth=0, label="expected, 95%"
    )
    reach = max(6.0, 1.2 * band_deg.max())
    axes.set(title="Error of the angle", xlabel="Twin's angle (degrees)", ylabel="Degrees", ylim=(-reach, reach))


def _draw_street(axes: Axes, twin: Twin, scenario: Scenario, shots: np.ndarray) -> None:
    (east_m, north_m, _), yaw = twin.lead.antenna_m.T, np.radians(twin.array_yaw_deg)
    clear = slice(None) if twin.camera is None else twin.camera.clear_frames
    axes.plot(
        east_m[clear], north_m[clear], ".", color=UNLABELLED_COLOUR, markersize=2, label="unlabelled", rasterized=True
    )
    axes.plot(east_m[shots], north_m[shots], ".", label="shots")
    for lane in scenario.site.lanes:
        points = np.array(lane.points_m)
        axes.plot(*points.T, color=FIT_COLOUR, linewidth=1)
        axes.annotate("", points[-1], points[-2], arrowprops={"arrowstyle": "->", "color": FIT_COLOUR})
    axes.plot([0, 5 * np.cos(yaw)], [0, 5 * np.sin(yaw)], color="black", marker="s", markevery=[0], label="array")
    if twin.stands_apart and twin.camera is not None:
        axes.plot(*scenario.camera.offset_m[:2], "^", color="black", label="camera")
    axes.set(title="Lanes", xlabel="East (m)", ylabel="North (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(frameon=False)
