"""`beamtwin calibrate`: a scenario fitted to a few real frames."""

from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from beamtwin.analysis.results import Results
from beamtwin.analysis.twin.backdrop import make_backdrop, with_backdrop, with_pictures
from beamtwin.analysis.twin.calibration_plots import fit_sections
from beamtwin.analysis.twin.estimates import answers, estimates, warnings
from beamtwin.analysis.twin.evidence import INPUTS, Evidence, draw_shots, shot_pool, training_part
from beamtwin.analysis.twin.fitting import Twin, fit_twin
from beamtwin.analysis.twin.held_out import HeldOut, held_out
from beamtwin.analysis.twin.knowledge import NamedCodebook
from beamtwin.analysis.twin.other_traffic import with_other_traffic
from beamtwin.analysis.twin.power_level import with_measured_level
from beamtwin.analysis.twin.prior_site import gather_knowledge, listed_priors
from beamtwin.analysis.twin.stations import check_vehicles, open_station
from beamtwin.analysis.twin.twin_files import TwinFiles
from beamtwin.analysis.twin.twin_scenario import as_scenario
from beamtwin.analysis.twin.view_plots import views_figure
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.common.overlap import check_apart
from beamtwin.learning.protocol import Protocol
from beamtwin.learning.training import check_supervision
from beamtwin.scenes.scenario import Overrides, Scenario
from beamtwin.scenes.settings.calibration import CalibrationSettings, as_id_texts
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.links import on_vehicles
from beamtwin.sim.data.opening import Data
from beamtwin.sim.link import Codebook

DEFAULT_SHOTS = 100
QUICK_PNG = {"compress_level": 2}


@dataclass
class Calibration(Results):
    """The fitted parameters as rows, the warnings as notes, and the twin itself."""

    scenario: Scenario = field(default_factory=Scenario, repr=False)

    def __str__(self) -> str:
        """The answers come first, since no row of the table is the main one."""
        return str(Results("\n".join([self.title, *self.answers]), self.rows, notes=self.notes))


@checked
def calibrate(
    data: Dataset | StrPath,
    output: StrPath | None = None,
    *,
    shots: int | None = None,
    input: str = "both",
    codebook: Codebook | StrPath | None = None,
    overrides: Overrides = (),
    prior: Data | None = None,
    images: StrPath | None = None,
    supervision: str = "powers",
    split: StrPath = "pass",
    beams: int | None = None,
    layer: str | None = None,
    station: int | None = None,
    camera: int | None = None,
    consecutive: bool = False,
    seed: int = 0,
    overwrite: bool = False,
) -> Calibration:
    """Fit a twin of one station to the training and validation parts of a split.

    output: the scenario file to write. Its tables and pictures go beside it, under names that start with its own.
    shots: how many frames' powers or labels to read; by default 100, or all if there are fewer.
    input: "box", "position", or "both" for whichever the data has.
    codebook: the array's beams, as `read_codebook` reads them. Without it their responses are free.
    overrides: `codebook.file_values`, `file_beams` and `file_angles`, for a codebook file that does not say.
    prior: data from the same testbed at another site, or a list of such sites.
    images: a folder of frames from the data's camera, for the backdrop. By default, the training frames' own.
    station: by default 0. camera: the station whose camera is used; by default the same one.
    """
    check_supervision(supervision)
    if input not in (*INPUTS, "both"):
        raise InputError(f"The input is {input!r}; use box, position or both.")
    if images is not None and output is None:
        raise InputError("A backdrop is a file beside the twin's, so `images` needs an `output`, such as twin.toml.")
    protocol = Protocol(split, beams=beams, layer=layer, station=station, camera=camera)
    files = None if output is None else TwinFiles.beside(output)
    read = [*protocol.inputs(data), codebook, images, *listed_priors(prior)]
    with ExitStack() as claims:
        drafts = files and files.drafts(claims, overwrite, read, "scenario", "fit", "beams", "record")
        dataset, notes = open_station(data, protocol)
        check_vehicles(dataset)
        for file in files or ():
            check_apart(file, [dataset])
        parts, inputs = protocol.splits(dataset)[0], INPUTS if input == "both" else (input,)
        training = training_part(dataset, parts)
        pool = shot_pool(dataset, training[on_vehicles(dataset)[training]], inputs)
        count = min(DEFAULT_SHOTS, len(pool)) if shots is None else shots
        drawn = draw_shots(pool, count, seed, consecutive=consecutive)
        evidence, pictures = with_pictures(Evidence.read(dataset, training, drawn, supervision, inputs), images)
        if drafts and pictures is not None:
            drafts = drafts.drafts(claims, overwrite, read, "backdrop", "views")

        knowledge = gather_knowledge(dataset, NamedCodebook.open(codebook, overrides), prior, supervision)
        twin = fit_twin(evidence, knowledge)
        scenario = _recorded_scenario(twin, dataset.station_numbers[0], pictures if drafts else None)
        if files and drafts and pictures is not None:
            backdrop = make_backdrop(pictures, scenario)
            scenario = with_backdrop(scenario, backdrop, drafts.backdrop)
            views_figure(scenario, backdrop, pictures).savefig(
                drafts.views, format="png", dpi=160, pil_kwargs=QUICK_PNG
            )
            scenario = scenario.override({"look.backdrop": str(files.backdrop)})
        results = _results(twin, scenario, held_out(twin) if files else None, parts.kind, notes)
        if files and drafts:
            drafts.write(scenario)
            results.sections()[0].plots[0].figure.savefig(drafts.fit, format="png", dpi=130, pil_kwargs=QUICK_PNG)
            results.details["files"] = [str(file) for file, draft in zip(files, drafts, strict=True) if file != draft]
    return results


def _recorded_scenario(twin: Twin, station: int, pictures: Dataset | None) -> Scenario:
    """The twin's scenario, with the record of what was read and found. pictures: those of its backdrop."""
    evidence, knowledge = twin.evidence, twin.knowledge
    scenario = with_measured_level(as_scenario(twin, twin.lead_input), twin)
    read = [*evidence.describe(), *knowledge.read]
    if twin.camera is not None:
        scenario = with_other_traffic(scenario, evidence.frames)
    if scenario.traffic.vehicles > 1 or (twin.camera is not None and twin.camera.horizon is not None):
        read.append(f"{evidence.frames.name}: the boxes of the other vehicles in those training frames")
    if pictures is not None:
        read.append(f"{pictures.name}: images, for the backdrop")
    found = estimates(twin, scenario)
    may_have_read_powers = twin.response_fit is not None or len(knowledge.shot_ids) > 0
    record = CalibrationSettings(
        data=evidence.frames.name,
        station=station,
        supervision="powers" if may_have_read_powers and evidence.supervision == "powers" else "labels",
        read=tuple(read),
        warnings=tuple(warnings(twin, found)),
        estimates=tuple(found),
        shot_ids=as_id_texts(np.union1d(evidence.shots.frame_id, knowledge.shot_ids)),
        frame_ids=as_id_texts(np.union1d(evidence.frames.moment_id, knowledge.moment_ids)),
    )
    return scenario.model_copy(update={"calibration": record})


def _results(twin: Twin, scenario: Scenario, held: HeldOut | None, split: str, notes: list[str]) -> Calibration:
    """held: None unless the fit's picture is wanted at once, since it takes three more fits."""
    frames, shots, record = twin.evidence.frames, len(twin.evidence.shots), scenario.calibration
    assert record is not None
    details = {
        "data": frames.name,
        "origin": frames.origin,
        "station": record.station,
        "shots": shots,
        "split": split,
        "beams": frames.num_beams,
        "beam_order": twin.beam_order,
        "ambiguous": not twin.knowledge.has_codebook,
        "read": list(record.read),
        "warnings": list(record.warnings),
    }
    return Calibration(
        f"Twin of {frames.name} from {shots} shots",
        [estimate.model_dump() for estimate in record.estimates],
        details=details,
        notes=[*notes, f"Read: {'; '.join(record.read)}.", *record.warnings],
        answers=answers(twin, record.estimates, held),
        draw=lambda results: fit_sections(twin, scenario, held or held_out(twin), results),
        scenario=scenario,
    )
