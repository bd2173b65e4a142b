"""What is known before the shots: a codebook, a testbed learnt at other sites, or nothing."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from beamtwin.analysis.twin.angles import ANGLES_DEG
from beamtwin.analysis.twin.geometry import Priors
from beamtwin.analysis.twin.responses import EXPONENTS, Responses
from beamtwin.common.errors import InputError
from beamtwin.common.files import StrPath
from beamtwin.scenes.scenario import Overrides, Scenario
from beamtwin.sim.data.dataset import Dataset
from beamtwin.sim.link import Codebook, read_codebook

AS_GIVEN = "as given"
REORDER_LOG_ODDS = 4.0
"""The log of the odds against each change to the beams' order."""
GENERIC_WIDTHS_DEG = (10.0, 3.0, 4.5, 7.0, 15.0, 22.0, 33.0)
"""Lobe widths to try when no codebook is known. The first stands unless powers say otherwise."""
SORTING_SHOTS = 20
"""It takes this many shots with powers to sort unknown beams by angle."""
FILE_KEYS = ("file_values", "file_beams", "file_angles")
"""The keys of `[codebook]` that say what a codebook's file does not."""


@dataclass(frozen=True)
class BeamOrder:
    """One guess at how the data's beams are numbered."""

    name: str
    tables: tuple[Responses, ...]
    """The responses in this order, for each exponent and lobe width that the powers can choose between."""
    log_odds_against: float = 0.0


class KnownCamera(NamedTuple):
    focal_widths: float
    """The focal length, in image widths."""
    log_focal_std: float
    """Of what the sites made of it. The new site's shots can't correct that error, since the learnt beams share it."""
    priors: Priors
    """Of the boxes' geometry under that focal length."""


@dataclass(frozen=True)
class Testbed:
    """What stays the same when an array and its camera move to another site."""

    __test__ = False  # pytest collects classes by their names

    responses: Responses
    """The beams' patterns and floors: the mean over the sites, and how each site differs from it."""
    camera: KnownCamera | None
    """None if no site has boxes."""


def _no_ids() -> np.ndarray:
    return np.empty(0, np.uint64)


@dataclass(frozen=True)
class Knowledge:
    beam_orders: tuple[BeamOrder, ...] = ()
    """Empty when the beams are unknown."""
    has_codebook: bool = False
    """Whether the beams' angles come from a codebook. If not, they trade against the array's heading."""
    testbed: Testbed | None = None
    """What the priors taught."""
    read: tuple[str, ...] = ()
    """What it was learnt from, in words."""
    moment_ids: np.ndarray = field(default_factory=_no_ids)
    """Of all the frames that it was learnt from."""
    shot_ids: np.ndarray = field(default_factory=_no_ids)
    """The `frame_id`s of those whose powers or label were read."""

    @property
    def camera(self) -> KnownCamera | None:
        return None if self.testbed is None else self.testbed.camera

    @property
    def knows_beams(self) -> bool:
        """Whether the beams were measured: for a codebook, or by the powers of a prior."""
        return self.has_codebook or (self.testbed is not None and self.testbed.responses.site_changes is not None)

    def with_testbed(self, testbed: Testbed) -> "Knowledge":
        return replace(self, beam_orders=(BeamOrder(AS_GIVEN, (testbed.responses,)),), testbed=testbed)


@dataclass(frozen=True)
class NamedCodebook:
    name: str
    codebook: Codebook

    @classmethod
    def open(cls, given: Codebook | StrPath | None, overrides: Overrides) -> "NamedCodebook | None":
        """overrides: values for `FILE_KEYS`, as `--set` takes them."""
        settings = Scenario().override(overrides)
        stated = {key: getattr(settings.codebook, key) for key in FILE_KEYS}
        is_file = given is not None and not isinstance(given, Codebook)
        if settings != Scenario().override({"codebook": stated if is_file else {}}):
            keys = ", ".join(f"codebook.{key}" for key in FILE_KEYS)
            raise InputError(f"Here --set says how to read the file of --codebook, and takes only {keys}.")
        if given is None:
            return None
        if isinstance(given, Codebook):
            return cls("given in Python", given)
        try:
            return cls(Path(given).name, read_codebook(given, **stated))
        except InputError as error:
            if "codebook.file_" not in str(error):
                raise
            raise InputError(f"{error} Give such a key as --set KEY=VALUE, or in Python in `overrides`.") from error


def codebook_knowledge(given: NamedCodebook | None, data: Dataset) -> Knowledge:
    """The responses of the beams that `data` shows. The codebook may also hold those that `--beams` hid."""
    if given is None:
        return Knowledge()
    name, codebook = given.name, given.codebook
    if codebook.num_beams not in (data.codebook_size, data.num_beams):
        raise InputError(
            f"The codebook {name} has {codebook.num_beams} beams, but {data.quoted} has {data.codebook_size}. "
            "Give the codebook that the data was measured with, or none."
        )
    shown = np.arange(codebook.num_beams)
    if data.view.beams_kept and codebook.num_beams == data.codebook_size:
        shown = np.array(data.view.beams_kept)
    pattern = codebook.pattern(ANGLES_DEG)  # (angle, beam)
    if not (np.ptp(pattern[:, shown], axis=0) > 1e-6 * pattern.max()).any():
        raise InputError(f"No beam of the codebook {name} changes with angle. Give the array's codebook, or none.")

    def order(name: str, turned: np.ndarray, changes: float) -> BeamOrder:
        tables = tuple(Responses.from_pattern(turned[:, shown], exponent) for exponent in EXPONENTS)
        return BeamOrder(name, tables, changes * REORDER_LOG_ODDS)

    # In a symmetric codebook, mirroring is the same as numbering from the other end. The latter then wins.
    orders = (
        order(AS_GIVEN, pattern, 0),
        order("numbered from the other end", pattern[:, ::-1], 1),
        order("mirrored in angle", pattern[::-1], 1.2),
        order("mirrored in angle and numbered from the other end", pattern[::-1, ::-1], 2),
    )
    return Knowledge(orders, has_codebook=True, read=(f"the codebook {name}",))


def generic_orders(sector_deg: float, power: np.ndarray, angle_deg: np.ndarray) -> tuple[BeamOrder, ...]:
    """Even lobes over +-`sector_deg`: rising to the right, to the left, or in the order in which the powers peak.

    power: (shot, beam). angle_deg: (shot,), roughly.
    """
    num_beams = power.shape[1]
    half_spacing_deg = sector_deg / num_beams
    widths_deg = [width for width in GENERIC_WIDTHS_DEG if width > half_spacing_deg] or [2 * half_spacing_deg]
    tables = [
        Responses.generic(num_beams, sector_deg, width, exponent) for width in widths_deg for exponent in EXPONENTS
    ]

    def order(name: str, lobe_of_beam: np.ndarray, log_odds_against: float) -> BeamOrder:
        return BeamOrder(
            name, tuple(replace(one, table=one.table[:, lobe_of_beam]) for one in tables), log_odds_against
        )

    rising = np.arange(num_beams)
    orders = [order(AS_GIVEN, rising, 0.0), order("rising to the left", rising[::-1], REORDER_LOG_ODDS)]
    if len(power) >= SORTING_SHOTS:
        near_best = (power / power.max(axis=1, keepdims=True)) ** 8 + 1e-12
        peak_deg = angle_deg @ near_best / near_best.sum(axis=0)
        orders.append(order("sorted by angle", peak_deg.argsort().argsort(), REORDER_LOG_ODDS))
    return tuple(orders)
