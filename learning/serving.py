"""Which of a dataset's stations a trained model can serve."""

from collections.abc import Sequence

from beamtwin.common.errors import InputError
from beamtwin.learning.predictor import Predictor
from beamtwin.learning.protocol import stations_of
from beamtwin.sim.data.dataset import Dataset


def served_groups(predictor: Predictor, groups: Sequence[Dataset]) -> tuple[list[Dataset], list[str]]:
    """The groups that have the model's codebook and input, with its beams, and a note on each of the others."""
    served, refusals = [], []
    for group in groups:
        try:
            _check_lent_camera(predictor, group, is_only_group=len(groups) == 1)
            served.append(_served(predictor, group))
        except InputError as error:
            refusals.append((group, error))
    if not served:
        raise refusals[0][1]
    return served, [f"Left out: {stations_of(group)}. {error}" for group, error in refusals]


def _check_lent_camera(predictor: Predictor, group: Dataset, is_only_group: bool) -> None:
    """A model that learnt one station's beams from another's camera suits that pair, unless options name another."""
    if "camera" not in predictor.training:
        return
    camera, stations = predictor.training["camera"], predictor.training["stations"]
    if group.view.camera is None:
        raise InputError(
            f"The model learnt from the camera of station {camera}. Add --camera {camera} (camera={camera} in Python), "
            f"or the number of the camera that stands for it in {group.quoted}."
        )
    if predictor.predicts_beams and list(group.station_numbers) != stations and not is_only_group:
        raise InputError(f"The model learnt the beams of station {stations[0]}. To try it on another, add --station N.")


def _served(predictor: Predictor, group: Dataset) -> Dataset:
    matched = predictor.matched(group)
    if matched.is_joined:  # only its members know their codebooks
        for _, member in matched.members():
            predictor.matched(member)
    # A detector that finds no UE has worked, and all its frames are misses.
    if not (matched.view.layer or predictor.model.present(matched).any()):
        raise predictor.lacks_input(matched)
    return matched
