"""Opening the right view for what the user named."""

from pathlib import Path

import numpy as np

from beamtwin.analysis.viewer.page import Page
from beamtwin.common.arguments import checked
from beamtwin.common.errors import InputError, import_extra
from beamtwin.common.files import StrPath
from beamtwin.learning.policies.catalogue import PolicyLike
from beamtwin.learning.predictor import Predictor, load_predictor
from beamtwin.scenes.scenario import Overrides, Scenario, load
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.data.opening import open_data

FOLDS = 5


@checked
def view(
    source: Scenario | Dataset | StrPath,
    output: StrPath | None = None,
    *,
    port: int = 8080,
    overrides: Overrides = (),
    seed: int = 0,
    model: Predictor | StrPath | None = None,
    policy: PolicyLike | None = None,
    probes: float = 3,
    overwrite: bool = False,
) -> Page:
    """Start a view on 127.0.0.1, and return at once. It has a `url` and `stop()`, and shows itself in a notebook.

    source: a scenario to edit, or a dataset to play. A folder with a preset's name is taken for a dataset.
    output: the TOML file that a scenario's Save button writes.
    model, policy: a trained model, and a policy of `track` at a budget of `probes`, whose beams a dataset's view shows.
    port: the first to try.
    """
    import_extra("viser", "view")
    if not 0 <= port < 2**16:
        raise InputError(f"--port is {port}; give 1 to 65535, or 0 for any that is free.")
    page: Page
    if isinstance(source, Dataset) or (not isinstance(source, Scenario) and _is_data(Path(source))):
        from beamtwin.analysis.viewer.dataset_page import DatasetPage

        if output is not None or overrides:
            raise InputError("A dataset's view changes and saves nothing. Drop --output and --set.")
        data, predictor = open_data(source), None if model is None else load_predictor(model)
        if not len(data):
            raise InputError(f"{data.quoted} has no frames to show.")
        if predictor is not None:
            if not predictor.predicts_beams:
                raise InputError(
                    f"{model} predicts {predictor.task.name}, and the view shows beams. Give a beam model."
                )
            data = predictor.matched(data) if len(data.station_numbers) == 1 else data
        page = DatasetPage(data, predictor, {} if policy is None else _tracked(data, policy, probes), port)
    else:
        from beamtwin.analysis.viewer.draft import Draft
        from beamtwin.analysis.viewer.scenario_page import ScenarioPage

        if model is not None or policy is not None:
            raise InputError("--model and --policy are shown on a dataset. Simulate one first.")
        page = ScenarioPage(Draft(source, load(source, overrides), output, overwrite), seed, port)
    return page.start()


def _is_data(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".zip", ".csv")


def _tracked(data: Dataset, policy: PolicyLike, probes: float) -> dict[str, np.ndarray]:
    """Each frame's beam, by a policy that learnt from other passes."""
    import pandas as pd

    from beamtwin.analysis.tracking.study import track

    results = track(data, policy, probes, folds=max(min(FOLDS, len(np.unique(data.pass_id))), 2))
    # Not by `frame_id`, which two recordings of one drive share.
    link = ["station_id", "user_id", "moment"]
    frames = pd.MultiIndex.from_arrays([data.column(name) for name in link])
    beams = results.tables["frames"].set_index(link)["beam"].reindex(frames, fill_value=-1)
    return {f"{results.rows[0]['policy']}, {probes:g} probes": beams.to_numpy()}
