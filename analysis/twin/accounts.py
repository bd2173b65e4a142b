"""The choices that a fit can't reach by small steps: the order of the beams, and where the array stands.

Each set of choices is an *account* of the shots. Accounts are fitted, and compared by their evidence.
"""

from dataclasses import dataclass, replace

import numpy as np

from beamtwin.analysis.twin.array_search import freed, search_places
from beamtwin.analysis.twin.evidence import Evidence
from beamtwin.analysis.twin.geometry import GeometryEstimate, SensorFit, Sightings
from beamtwin.analysis.twin.geometry_fit import grid_search, log_evidence, refine
from beamtwin.analysis.twin.knowledge import BeamOrder
from beamtwin.analysis.twin.responses import Responses

CHOOSING_SHOTS = 60
"""The most shots that are used to choose an account."""
PLACING_SHOTS = 6
"""It takes this many to move the array from its usual place."""
LOG_ODDS_AGAINST_NEARBY, LOG_ODDS_AGAINST_ANYWHERE = 6.0, 8.0
"""That the array stands a few metres from its usual place, or at one of the many places further off."""
POOR_FIT_SHARE = 0.08
"""The array is sought everywhere if the shots' scatter is over this share of the spread of their angles."""


@dataclass(frozen=True)
class Shots:
    """The shots that have the leading sensor's input."""

    rows: np.ndarray
    """(shot,): into that sensor's sightings."""
    beam: np.ndarray
    has_power: np.ndarray
    power: np.ndarray
    """(shot that has powers, beam)."""

    @classmethod
    def of(cls, evidence: Evidence, sensor: SensorFit) -> "Shots":
        rows = np.flatnonzero(evidence.is_shot[sensor.frames])
        frames = sensor.frames[rows]
        has_power = evidence.has_power[frames]
        return cls(rows, evidence.frames.beam[frames], has_power, evidence.frames.power[frames[has_power]])

    def thinned(self, most: int) -> "Shots":
        kept = np.arange(len(self.rows)) % (len(self.rows) // (most + 1) + 1) == 0
        return Shots(self.rows[kept], self.beam[kept], self.has_power[kept], self.power[kept[self.has_power]])

    def likelihood(self, responses: Responses) -> np.ndarray:
        """(shot, angle): from the powers where there are any, and else from the label."""
        if self.has_power.all():
            return responses.regress(self.power).likelihood
        likelihood = responses.label_likelihood(self.beam)
        likelihood[self.has_power] = responses.regress(self.power).likelihood
        return likelihood


@dataclass(frozen=True)
class Account:
    order: BeamOrder
    table: Responses
    """The one of that order's tables that the powers fit best."""
    log_odds: float
    """For these choices, before the shots' angles are looked at."""
    prior: GeometryEstimate
    geometry: GeometryEstimate

    @classmethod
    def of(cls, order: BeamOrder, shots: Shots, prior: GeometryEstimate) -> "Account":
        """With a geometry that is still the prior."""
        power = shots.power
        misfits = [table.regress(power).mean_log_misfit for table in order.tables] if len(power) else [0.0]
        log_odds = -order.log_odds_against - len(power) * min(misfits)
        return cls(order, order.tables[int(np.argmin(misfits))], log_odds, prior, prior)


def usual_account(
    prior: GeometryEstimate, everywhere: Sightings, shots: Shots, orders: tuple[BeamOrder, ...]
) -> Account:
    """The likeliest order of the beams for an array at its usual place, and a rough start for the geometry."""
    shots = shots.thinned(CHOOSING_SHOTS)
    accounts, log_posteriors = [], []
    for order in orders:
        account = Account.of(order, shots, prior)
        start, log_posterior = grid_search(prior, everywhere.select(shots.rows), shots.likelihood(account.table))
        accounts.append(replace(account, geometry=start))
        log_posteriors.append(log_posterior + account.log_odds)
    return accounts[int(np.argmax(log_posteriors))]


def likeliest_account(
    usual: Account,
    everywhere: Sightings,
    shots: Shots,
    orders: tuple[BeamOrder, ...],
    beams_known: bool,
    try_nearby: bool,
) -> Account:
    """Fitted, and with the array elsewhere if the shots call for that. orders: to try for an array far away."""
    shots = shots.thinned(CHOOSING_SHOTS)
    sightings = everywhere.select(shots.rows)

    def fitted(account: Account) -> tuple[float, Account]:
        likelihood = shots.likelihood(account.table)
        geometry = refine(account.geometry, account.prior, sightings, likelihood, steps=20)
        log_posterior = account.log_odds + log_evidence(geometry, account.prior, sightings, likelihood)
        return log_posterior, replace(account, geometry=geometry)

    log_posterior, usual = fitted(usual)
    if len(shots.rows) < PLACING_SHOTS:
        return usual
    found, geometry = [(log_posterior, usual)], usual.geometry
    if try_nearby:
        nearby = freed(usual.prior, geometry.mean.bias_m[:2], geometry.mean.yaw_deg)
        found.append(fitted(replace(usual, prior=nearby, log_odds=usual.log_odds - LOG_ODDS_AGAINST_NEARBY)))
    if np.median(geometry.scatter_deg(sightings)) > POOR_FIT_SHARE * np.std(sightings.table_angle_deg(geometry.mean)):
        for order in orders:
            account = Account.of(order, shots, usual.prior)
            log_odds = account.log_odds - LOG_ODDS_AGAINST_ANYWHERE
            for prior in search_places(
                usual.prior, everywhere, sightings, shots.likelihood(account.table), beams_known
            ):
                start = replace(prior, scatter_m=4 * prior.scatter_m)
                found.append(fitted(replace(account, log_odds=log_odds, prior=prior, geometry=start)))
    return max(found, key=lambda scored: scored[0])[1]
