"""The resolver, as a whole fleet sees it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from provider_lib.capacity import Ledger, Sizing, pack_onto, size_fleet
from provider_lib.capacity.ledger import Bound
from provider_lib.clouds import cloud_named
from provider_lib.clouds.rules import FleetAsk
from provider_lib.errors import NoPlacementError
from provider_lib.placement import Placement
from provider_lib.planner.search import Search
from provider_lib.resolver import Candidate, Veto
from provider_lib.spec.fleet import FleetSpec


@dataclass(frozen=True)
class FleetSearch(Search):
    """A search in which a placement must hold the workloads, and the whole count must fit."""

    fleet: FleetSpec = field(kw_only=True)
    ledger: Ledger | None = field(kw_only=True)
    standing: Sizing | None = field(default=None, kw_only=True)
    """Its members as they are, where sizing on one type would not give them."""
    chosen: list[Sizing] = field(default_factory=list, kw_only=True)
    """What it and its copies have found. A placement alone does not say what it was mixed with."""

    @cached_property
    def _sizings(self) -> dict[Placement, Sizing | None]:
        return {}

    def sizing(self, placed: Placement) -> Sizing | None:
        if found := next((one for one in self.chosen if one.placement is placed), None):
            return found
        if self.standing and _kind(placed) in map(_kind, self.standing.machines):
            return replace(self.standing, placement=placed)
        if placed not in self._sizings:
            self._sizings[placed] = pack_onto(self.fleet, placed)
        return self._sizings[placed]

    def faults(self, placed: Placement) -> tuple[str, ...]:
        if faults := super().faults(placed):
            return faults
        return () if self.sizing(placed) else (f"the workloads do not fit {placed.instance_type}",)

    def obstacle(self, placed: Placement) -> str | None:
        ask = FleetAsk(self.fleet, placed.network_tier, placed.spot, bool(placed.reservation))
        limit = cloud_named(placed.cloud).rules.fleet_limit(ask)
        if limit and (placed.zone or not limit.only_in_zones):
            return limit.why
        quotas = self.ledger.outer if self.ledger else None
        return super().obstacle(placed) or (
            quotas.objection_to_all(self.machines_of(placed)) if quotas else None
        )

    def machines_of(self, placed: Placement) -> Mapping[Placement, int]:
        return sizing.at_its_most if (sizing := self.sizing(placed)) else {placed: 1}

    def unlimited(self) -> Self:
        outer = self.ledger and self.ledger.outer
        return replace(self, ledger=outer and Ledger(None, self.allowed.catalog).within(outer))

    def steered(
        self, barriers: Veto | None, quotas: Bound | None, reopened: frozenset[str] = frozenset()
    ) -> Self:
        ledger = (self.ledger or Ledger(None, self.allowed.catalog)).within(quotas)
        if barriers and self.fleet.count == 0:
            barriers = barriers._replace(objection_to_type=None)  # It takes no quota.
        search = super().steered(barriers, None, reopened)
        return replace(search, ledger=ledger if ledger.binds else None)

    def first(self) -> Placement:
        if self.fleet.spread:
            with suppress(NoPlacementError):
                return self.vetoing(Veto("spread", self._lacks_zones)).tentative()._cheapest()
        return self._cheapest()

    def _lacks_zones(self, candidate: Candidate) -> str | None:
        offers = self.allowed.catalog.cloud(candidate.cloud).offers(candidate.machine.key)
        zones = next((offer.zones for offer in offers if offer.region == candidate.region), ())
        return None if len(zones) > 1 else "The region has it in one zone, or in none."

    def _cheapest(self) -> Placement:
        try:
            sizing = size_fleet(self.fleet, self.spec, self.available, self.ledger)
        except NoPlacementError as error:
            raise NoPlacementError(error.refusals, self.name) from None
        self.chosen.append(sizing)
        return sizing.placement

    def refit(self, current: Placement) -> Placement | None:
        placed = super().refit(current)
        sizing = placed and self.sizing(placed)
        keeps_type = placed is not None and placed.instance_type == current.instance_type
        if sizing and (keeps_type or not self.fleet.workloads):
            objection = self.ledger and self.ledger.objection_to_all(sizing.at_its_most)
            if not objection:
                return placed
        alike = replace(self, fleet=self.fleet.model_copy(update={"one_type": True}))
        try:
            best = alike.within(current, "It stays in its zone.").tentative().first()
        except NoPlacementError:
            return None
        return super().refit(replace(best, data_disks=current.data_disks))

    def unhindered(self) -> "FleetSearch":
        return replace(super().unhindered(), ledger=None)


def _kind(placed: Placement) -> tuple[str, str]:
    return placed.region, placed.instance_type
