"""Beam trackers and handover rules by name, and users' own."""

import copy
from dataclasses import dataclass

from beamtwin.common.errors import InputError, suggest
from beamtwin.common.references import instance_of
from beamtwin.learning.handover.a3 import A3
from beamtwin.learning.handover.loop import Handover
from beamtwin.learning.handover.proactive import Proactive, ProactiveBlind
from beamtwin.learning.policies.base import Policy
from beamtwin.learning.policies.filter import BlindFilter, Filter
from beamtwin.learning.policies.first_k import FirstK
from beamtwin.learning.policies.neighbour import Neighbour
from beamtwin.learning.policies.sweeping import Exhaustive, Hierarchical

PolicyLike = Policy | Handover | type | str
"""A name, "module:attribute", a `Policy` or a `Handover`, or the class of one."""

POLICIES: dict[str, type[Policy]] = {
    policy.name: policy for policy in (Exhaustive, Hierarchical, Neighbour, FirstK, BlindFilter, Filter)
}
HANDOVERS: dict[str, type[Handover]] = {rule.name: rule for rule in (A3, ProactiveBlind, Proactive)}


@dataclass(frozen=True)
class Strategy:
    """What a row of `track` runs: a tracker on every link and, among several stations, a rule that chooses one."""

    name: str
    tracker: Policy
    rule: Handover
    is_handover: bool
    """Whether the rule was asked for, and not the tracker."""

    @property
    def uses_sensors(self) -> bool:
        return self.tracker.uses_sensors or self.rule.uses_sensors

    @property
    def may_read_evidence(self) -> bool:
        """A user's tracker may, even if it does not say so."""
        return self.tracker.uses_sensors or type(self.tracker) not in POLICIES.values()


def resolve_strategy(policy: PolicyLike) -> Strategy:
    """A tracker goes with the rule a3, and a rule with the tracker that it names."""
    found = resolve_policy(policy)
    if isinstance(found, Policy):
        return Strategy(found.name, found, A3(), is_handover=False)
    tracker = resolve_policy(found.tracker)
    if not isinstance(tracker, Policy):
        raise InputError(f"The `tracker` of {found.name} is {found.tracker!r}. Name a beam tracker, such as filter.")
    return Strategy(found.name, tracker, found, is_handover=True)


def resolve_policy(policy: PolicyLike) -> Policy | Handover:
    """An object of its own, so that the one given is never changed."""
    if isinstance(policy, str) and ":" not in policy:
        known, name = POLICIES | HANDOVERS, policy.strip().lower()
        if name not in known:
            raise InputError(
                f"There is no policy {policy!r}. {suggest(name, known)} For your own, write module:attribute."
            )
        return known[name]()
    found = instance_of(policy, Policy | Handover, "policy")
    if not isinstance(found, Policy | Handover):
        raise InputError(f"{policy!r} is no policy. Subclass beamtwin.learning.Policy or Handover.")
    return copy.deepcopy(found)
