"""A station's codebook, from its settings."""

from dataclasses import replace

from beamtwin.common.errors import InputError
from beamtwin.scenes.settings.link import MAX_BEAMS, ArraySettings, CodebookSettings, Panel, PatternTable, WeightTable
from beamtwin.scenes.station import Station
from beamtwin.sim.data.beam_layout import BeamLayout
from beamtwin.sim.link.codebook import (
    Codebook,
    PairCodebook,
    PatternCodebook,
    PlanarCodebook,
    SteeredCodebook,
    WeightCodebook,
)
from beamtwin.sim.link.codebook_files import written_out

MAX_PRODUCTS = 2**32
"""Most beams times antennas times subcarriers, for beams that are not exactly steered."""


def make_codebook(station: Station) -> Codebook:
    """The station's beams or, with an array on the user, all pairs of those and the user's."""
    settings, array, user = written_out(station.codebook, station.array), station.array, station.user_array
    if settings.patterns is not None:
        return _measured(station, settings.patterns)
    beams: SteeredCodebook | PlanarCodebook | WeightCodebook
    if settings.weights is not None:
        beams = _given(settings, settings.weights, array)
        layout = _checked(BeamLayout.of(station, 1, beams.num_beams))
    else:
        layout = _checked(BeamLayout.of(station, *_beam_counts(settings, array)))
        beams = _steered(array, layout.rows, layout.columns, settings.elevation_sector_deg, settings.sector_deg)
    products = layout.num_beams * array.num_antennas * station.ofdm.num_subcarriers
    if (settings.phase_bits or settings.weights) and products > MAX_PRODUCTS:
        raise InputError(
            f"Beams x antennas x subcarriers is {products:,}; with quantised or given weights the limit is "
            f"{MAX_PRODUCTS:,}. Use fewer of one of them."
        )
    if settings.phase_bits:
        beams = beams.quantise(settings.phase_bits)
    if user is None:
        return beams
    user_beams = _steered(user, layout.user_rows, layout.user_columns, user.sector_deg, user.sector_deg)
    return PairCodebook.of_ends(user_beams, beams)


def _measured(station: Station, patterns: PatternTable) -> PatternCodebook:
    if station.codebook.phase_bits:
        raise InputError("codebook.phase_bits is set, but measured patterns have no phases. Set it to 0.")
    beyond_a_row = {
        "array.num_rows": station.array.num_rows > 1,
        "codebook.num_rows": (station.codebook.num_rows or 1) > 1,
        "array.dual_polarised": station.array.dual_polarised,
        "[user_array]": station.user_array is not None,
    }
    for key, is_set in beyond_a_row.items():
        if is_set:
            raise InputError(
                f"{key} is set, but the codebook is measured patterns: one level cut, with one polarisation and no "
                f"phases. Remove {key}, or use steered beams or weights in place of the patterns."
            )
    return PatternCodebook.from_table(patterns)


def _given(settings: CodebookSettings, table: WeightTable, array: ArraySettings) -> WeightCodebook:
    beams = WeightCodebook.from_table(table)
    if beams.weights.shape[1] != array.size:
        has = f"array.num_elements is {array.num_elements}"
        if array.num_rows > 1:
            has = f"the array has {array.num_rows} x {array.num_elements} elements"
        both = " Both polarisations take the same weights." if array.dual_polarised else ""
        raise InputError(
            f"The codebook has {beams.num_beams} rows of {beams.weights.shape[1]} weights, but {has}. Give one row "
            f"per beam and one column per element.{both}"
        )
    if beams.num_beams % (settings.num_rows or 1):
        raise InputError(
            f"codebook.num_rows is {settings.num_rows}, but the {beams.num_beams} beams do not fill that many rows. "
            "Give a divisor, or remove it."
        )
    return replace(
        beams,
        spacing_wavelengths=array.spacing_wavelengths,
        num_rows=array.num_rows,
        row_spacing_wavelengths=array.vertical_spacing_wavelengths,
    )


def _beam_counts(settings: CodebookSettings, array: ArraySettings) -> tuple[int, int]:
    """Rows and columns of steered beams."""
    if array.num_rows > 1:
        rows, columns = array.beam_counts(settings.oversampling)
        return settings.num_rows or rows, settings.num_beams or columns
    if (settings.num_rows or 1) > 1:
        raise InputError(
            f"codebook.num_rows is {settings.num_rows}, but an array of one row can't steer up or down. Raise "
            "array.num_rows, or remove codebook.num_rows."
        )
    return 1, settings.num_beams or settings.oversampling * array.num_elements


def _checked(layout: BeamLayout) -> BeamLayout:
    if layout.num_beams > MAX_BEAMS:
        kind = "beam pairs" if layout.user_beams > 1 else "beams"
        raise InputError(
            f"The codebook would have {layout.num_beams} {kind}; the limit is {MAX_BEAMS}. Oversample less."
        )
    return layout


def _steered(
    panel: Panel, rows: int, columns: int, vertical_deg: float, sector_deg: float
) -> SteeredCodebook | PlanarCodebook:
    horizontal = SteeredCodebook.over_sector(columns, sector_deg, panel.num_elements, panel.spacing_wavelengths)
    if panel.num_rows == 1:
        return horizontal
    vertical = SteeredCodebook.over_sector(rows, vertical_deg, panel.num_rows, panel.vertical_spacing_wavelengths)
    return PlanarCodebook.of_grid(vertical, horizontal)
