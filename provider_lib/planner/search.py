"""The resolver, as one machine sees it: through its places, the blocks and the limits."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from provider_lib.capacity.ledger import Bound
from provider_lib.clouds import CLOUDS
from provider_lib.errors import NoPlacementError
from provider_lib.placement import Placement
from provider_lib.planner.detours import detours
from provider_lib.planner.run_options import Miss
from provider_lib.resolver import (
    Candidate,
    Context,
    Veto,
    candidates,
    describe,
    refit,
    resolve,
    satisfies,
)
from provider_lib.resolver.query import policy_max_usd
from provider_lib.resolver.snapshots import out_of_reach
from provider_lib.resolver.type_facts import machine_of
from provider_lib.spec.machine import MachineSpec

ACCOUNT = "account"


@dataclass(frozen=True)
class Search:
    name: str
    spec: MachineSpec
    allowed: Context
    """Where the machine may be. This alone judges one that runs."""
    available: Context
    """Less what is blocked. This judges one that is locked but does not run."""
    limits: tuple[Veto, ...] = ()
    """These bind only a new choice, since locked machines commit first."""
    avoid: tuple[tuple[str, str | None], ...] = field(default=(), kw_only=True)
    """As in `RunOptions.avoid`."""
    misses: tuple[Miss, ...] = field(default=(), kw_only=True)
    """As in `RunOptions.misses`."""

    @property
    def context(self) -> Context:
        return vetoing(self.available, *self.limits)

    def faults(self, placed: Placement) -> tuple[str, ...]:
        """Why a placement does not meet the spec."""
        verdict = satisfies(placed, self.spec, self.allowed)
        return () if verdict else tuple(verdict.reasons)

    def obstacle(self, placed: Placement) -> str | None:
        """Why a placement cannot be made now."""
        closed, vetoes = self.available.closed, self.available.vetoes
        reason = closed.get((placed.cloud, None)) or closed.get((placed.cloud, placed.region))
        if (placed.price.total or 0) > (most_usd := policy_max_usd(self.available)):
            reason = reason or f"It is over the policy's max_hourly_price of ${most_usd:g}/h."
        for snapshot in out_of_reach(placed, self.spec, self.available.catalog):
            reason = reason or f"{snapshot.whereabouts}, so its disk cannot be made there."
        if reason or not vetoes:
            return reason
        candidate = candidate_of(placed, self.available)
        return next(filter(None, (veto.objection(candidate) for veto in vetoes)), None)

    def is_open(self, placed: Placement) -> bool:
        return not self.faults(placed) and not self.obstacle(placed)

    def best(self) -> Placement:
        for detour in detours(self.misses):
            with suppress(NoPlacementError):
                return replace(self, misses=()).vetoing(detour).tentative().best()
        first = self.first()
        regions = [place for place in self.avoid if place[1]]
        for avoid in (self.avoid, regions):
            if (first.cloud, first.region) not in avoid and (first.cloud, None) not in avoid:
                break
            closed = {**self.available.closed, **dict.fromkeys(avoid, "It keeps failing.")}
            with suppress(NoPlacementError):
                elsewhere = replace(self, available=replace(self.available, closed=closed))
                other = elsewhere.tentative().first()
                # A fallback waits until all before it has run out.
                if other.fallback == first.fallback:
                    return other
        return first

    def first(self) -> Placement:
        """The first in rank, avoided or not."""
        context = self.context
        if found := next(candidates(self.spec, context), None):
            return found
        raise NoPlacementError(resolve(self.spec, context).refusals, self.name)

    def refit(self, current: Placement) -> Placement | None:
        return refit(self.spec, current, self.context)

    def unhindered(self) -> Self:
        return replace(self, available=self.allowed, limits=())

    def tentative(self) -> Self:
        """For a search whose refusal nobody will read, and so needs no suggestions."""
        return replace(self, available=replace(self.available, suggests=False))

    def vetoing(self, *vetoes: Veto) -> Self:
        return replace(self, available=vetoing(self.available, *vetoes))

    def steered(
        self, barriers: Veto | None, quotas: Bound | None, reopened: frozenset[str] = frozenset()
    ) -> Self:
        """With these in place of what it had of the accounts. They bind what is locked too."""
        others = (veto for veto in self.available.vetoes if veto.name != ACCOUNT)
        vetoes = (*others, *filter(None, [barriers, quotas and Veto(ACCOUNT, quotas.objection)]))
        # What the accounts refuse is explained by a request to them.
        available = replace(self.available, vetoes=vetoes, reopened=reopened, suggests=not barriers)
        return replace(self, available=available)

    def unlimited(self) -> Self:
        return replace(self, limits=())

    def machines_of(self, placed: Placement) -> Mapping[Placement, int]:
        """All the machines that one of its answers stands for."""
        return {placed: 1}

    def within(self, placed: Placement, why: str, *, zone: bool = True) -> Self:
        """The same search, kept to a placement's zone or region."""
        known = self.available.catalog.cloud(placed.cloud).regions
        closed = {(cloud, None): why for cloud in CLOUDS if cloud != placed.cloud}
        closed |= {(placed.cloud, name): why for name in known if name != placed.region}
        # A fleet that runs where no new one could go may stay there.
        available = replace(self.available, closed={**self.available.closed, **closed}, fleet=None)
        if zone and placed.zone is None:
            available = replace(
                available, places={placed.cloud: {placed.region: frozenset([None])}}
            )
        search = replace(self, available=available)
        if not zone:
            return search
        return search.vetoing(Veto("zone", lambda c: None if c.zone == placed.zone else why))


def vetoing(context: Context, *vetoes: Veto) -> Context:
    return replace(context, vetoes=(*context.vetoes, *vetoes)) if vetoes else context


def described_as(placed: Placement, name: str, context: Context) -> Placement:
    """A type in this placement's place, with its disks, as the catalog now has it."""
    return describe(
        placed.cloud,
        placed.region,
        placed.zone,
        name,
        spot=placed.spot,
        accelerator=placed.accelerator,
        boot_disk=placed.boot_disk,
        data_disks=placed.data_disks,
        context=context,
    )


def candidate_of(placed: Placement, context: Context) -> Candidate:
    """A placement as a veto sees it, even if its type has left the catalog."""
    disks = (placed.boot_disk, *placed.data_disks)
    return Candidate(
        placed.cloud,
        machine_of(placed, context),
        placed.region,
        placed.zone,
        placed.spot,
        frozenset(disk.type for disk in disks if disk and not disk.id),
        placed.price.total,
        placed.reservation.id if placed.reservation else None,
    )
