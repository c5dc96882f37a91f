"""One spec, with no fallbacks, put to one cloud in one market."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import inf
from operator import le
from typing import NamedTuple

from provider_lib.catalog.model import MachineType
from provider_lib.clouds.disk_types import Ceiling
from provider_lib.errors import SpecError
from provider_lib.placement import TIERS, Placement, Price
from provider_lib.resolver import accelerator_rules, availability_rules, spec_rules
from provider_lib.resolver.context import Candidate, Context
from provider_lib.resolver.disk_fit import Host, Unfit
from provider_lib.resolver.disk_requests import disk_requests_of
from provider_lib.resolver.index import index_of
from provider_lib.resolver.likeness import likeness_of
from provider_lib.resolver.locations import Location, fit_for_the_fleet, locations_of, still_open
from provider_lib.resolver.names import find_accelerator, find_type
from provider_lib.resolver.storage import (
    Storage,
    cost_in,
    disk_kinds,
    disk_limits,
    fit_local_ssd,
    fit_storage,
)
from provider_lib.resolver.type_rule import TypeRule
from provider_lib.spec.machine import MachineSpec


class Site(NamedTuple):
    """A region where a type may go, with the machine's price there."""

    usd: float | None
    region: str
    zones: tuple[str | None, ...]


class PricedOffer(NamedTuple):
    """A type with its disks, priced in a region."""

    machine: MachineType
    site: Site
    storage: Storage
    price: Price


class Query:
    def __init__(
        self,
        spec: MachineSpec,
        context: Context,
        cloud: str,
        location: Location,
        *,
        spot: bool,
        fallback: int = 0,
        current: Placement | None = None,
    ) -> None:
        self.asked, self.context, self.cloud, self.location = spec, context, cloud, location
        self.likeness = likeness_of(spec, context.catalog)
        self.spec = self.likeness.spec
        """As asked, with `like` spelled out."""
        usual = "cheapest" if spec.like else "standard"
        self.prefer = spec.own_preference or (context.policy and context.policy.prefer) or usual
        self.spot, self.fallback, self.current = spot, fallback, current
        self.index = index_of(context.catalog, cloud)
        self.rules = self.index.rules
        self.requests = disk_requests_of(spec, current)
        self._current_types = {one.current.type for one in self.requests if one.current}
        self._spec_max_usd = float(spec.max_price or inf)
        self.policy_max_usd = policy_max_usd(context)
        # The policy's cap never takes a machine that is already over it off its type.
        is_over = current and (current.price.total or 0) > self.policy_max_usd
        self._exempt = current.instance_type if current and is_over else None
        self.max_usd = min(self._spec_max_usd, inf if is_over else self.policy_max_usd)
        self.has_unfit_disks = False
        """Some type could not have the disks, so it pays to rule others out wholesale."""
        self._storages: dict[object, Storage | Unfit] = {}

    @property
    def turn(self) -> tuple[int, bool]:
        """Every query of one turn is used up before the next turn's first."""
        return self.fallback, self.spec.spot == "prefer" and not self.spot

    @property
    def weighs_speed(self) -> bool:
        """With an accelerator the device does the work, and a faster CPU is not worth more."""
        return self.prefer == "value" and not (
            accelerator_rules.asked_accelerators(self.spec) or spec_rules.named_types(self.spec)
        )

    def as_standard(self) -> "Query":
        """What sets `value` its size. No veto moves that, so failover reads down one line."""
        return Query(
            self.asked.model_copy(update={"prefer": "standard"}),
            replace(self.context, vetoes=()),
            self.cloud,
            self.location,
            spot=self.spot,
            fallback=self.fallback,
            current=self.current,
        )

    @cached_property
    def type_rules(self) -> list[TypeRule]:
        """In the order that makes the first to leave nothing the most telling."""
        spec, rules, reserved = self.spec, self.rules, bool(self.spec.reservation)
        is_named = reserved or bool(spec.instance_type) or self.cloud in self.context.reopened
        on_arm = self.index.arm_only_accelerators if spec.accelerators else ()
        found = [
            *spec_rules.identity_rules(spec, rules),
            *availability_rules.lifecycle_rules(rules, self.context.today, is_named),
            *spec_rules.field_rules(spec, rules, self.context.policy, on_arm),
        ]
        if not spec_rules.named_types(spec):
            found += accelerator_rules.default_vendor_rules(spec, self.current)
            found.append(availability_rules.special_rule(self.index))
        return found if reserved else [*found, availability_rules.market_rule(self.spot, rules)]

    def passing(self, type_rules: list[TypeRule]) -> int:
        index, mask = self.index, self.index.everything
        for rule in type_rules:
            mask = mask and index.among(mask, rule.facet, rule.accepts, (rule.name, rule.given))
        return mask

    def discount(self, machine: MachineType) -> float:
        """The share of the list price that the team does not pay."""
        policy = self.context.policy
        return policy.discount(self.cloud, machine.family) if policy and not self.spot else 0

    def floor_usd(self, machine: MachineType) -> float | None:
        """No site is cheaper. None for a type that has no price in this market."""
        if self.spec.reservation:
            return 0
        usd = self.index.floor_usd(machine.key, self.spot)
        return usd * (1 - self.discount(machine)) if usd and self.context.policy else usd

    def by_floor(self, mask: int) -> list[tuple[float, MachineType]]:
        """These types under their lowest prices, the cheapest first."""
        if not self.spec.reservation and not (
            self.context.policy and self.context.policy.discounts
        ):
            return self.index.by_floor(mask, self.spot)
        floors = ((self.floor_usd(machine), machine) for machine in self.index.members(mask))
        return sorted((usd, machine) for usd, machine in floors if usd is not None)

    def sites(self, machine: MachineType) -> Iterator[Site]:
        """The cheapest first."""
        if self.spec.reservation:
            yield from self._reserved_site(machine)
            return
        regions, share = self.location.regions, 1 - self.discount(machine)
        for usd, offer in self.index.offers(machine.key, self.spot):
            if offer.region not in regions:
                continue
            zones: tuple[str | None, ...] = offer.zones or (None,)
            if (allowed := regions[offer.region]) is not None:
                zones = tuple(zone for zone in (*offer.zones, None) if zone in allowed)
            if zones:
                yield Site(round(usd * share, 6), offer.region, zones)

    def host(self, machine: MachineType) -> Host:
        support, image_gib = self.index.disk_facts(machine)
        image_gib = 0 if self.cloud in self.context.own_images else image_gib
        return Host(machine, self.rules, support, image_gib, self.context.today)

    @cached_property
    def may_have_disks(self) -> frozenset[str]:
        """The keys of the types that a quick look does not rule out for their disks."""
        index, mask = self.index, 0
        for alike in index.groups(disk_kinds).values():
            host = self.host(index.types[alike.bit_length() - 1])
            unbounded = host.support._replace(ceiling=Ceiling(), most_data_disks=None)
            if isinstance(
                fit_storage(self.requests, None, self.spot, host._replace(support=unbounded)),
                Storage,
            ):
                mask |= alike
        iops, mibps = map(sum, zip(*(request.floor for request in self.requests), strict=True))
        needs = iops, mibps, len(self.requests) - 1
        mask = mask and mask & index.where(
            disk_limits, lambda most: all(map(le, needs, most)), needs
        )
        return frozenset(machine.key for machine in index.members(mask))

    def fit(self, host: Host) -> Storage | Unfit:
        current = self.current.local_disk if self.current else None
        local = fit_local_ssd(self.spec.local_disk, host.machine, self.rules, current)
        return fit_storage(self.requests, local, self.spot, host)

    def storage(self, host: Host) -> Storage | None:
        """`fit`, worked out once for all the types that are alike in their disks."""
        ssds = self.rules.local_ssds(host.machine) if self.spec.local_disk else None
        key = host[2:], host.machine.vcpus is None, ssds
        if (storage := self._storages.get(key)) is None:
            storage = self._storages[key] = self.fit(host)
            self.has_unfit_disks |= isinstance(storage, Unfit)
        return storage if isinstance(storage, Storage) else None

    def priced(self, host: Host, site: Site, storage: Storage | None = None) -> PricedOffer | None:
        """The type at a site with the disks that are sold there, whatever the price.

        `storage` is the host's, if the caller has it.
        """
        if site.zones == (None,) and self.spec.data_disks:
            host, storage = host._replace(has_zone=False), None
        while storage := storage or self.storage(host):
            cost = cost_in(site.region, storage.bills, self.index.catalog)
            if cost.unsold <= self._current_types:
                return PricedOffer(
                    host.machine, site, storage, Price(site.usd, cost.usd, cost.estimated)
                )
            if cost.unsold <= host.unsold:
                break
            host, storage = host._replace(unsold=host.unsold | cost.unsold), None
        return None

    def stepped_down(self, priced: PricedOffer) -> PricedOffer | None:
        """The same offer with its `best` disks a tier lower."""
        if not (top := max(priced.storage.best_tiers, default=0)):
            return None
        lower = self.priced(
            self.host(priced.machine)._replace(top_tier=TIERS[top - 1]), priced.site
        )
        return lower if lower and lower.storage != priced.storage else None

    def affordable(self, priced: PricedOffer | None) -> PricedOffer | None:
        """`best` steps down to stay within max_price. An unknown price cannot be shown to."""
        most_usd = self._spec_max_usd
        if most_usd == self.policy_max_usd == inf:
            return priced
        if priced and priced.machine.name != self._exempt:
            most_usd = min(most_usd, self.policy_max_usd)
        while priced and (priced.price.total or inf) > most_usd:
            priced = self.stepped_down(priced)
        return priced

    def objection(self, priced: PricedOffer, zone: str | None) -> str | None:
        """The words of the first veto against an offer in a zone."""
        if not self.context.vetoes:
            return None
        candidate = Candidate(
            self.cloud,
            priced.machine,
            priced.site.region,
            zone,
            self.spot,
            frozenset(disk.type for disk in priced.storage.disks),
            priced.price.total,
            self.spec.reservation.id if self.spec.reservation else None,
        )
        return next(filter(None, (veto.objection(candidate) for veto in self.context.vetoes)), None)

    def objection_to_type(self, machine: MachineType) -> str | None:
        for veto in self.context.vetoes:
            if objects := veto.objection_to_type:
                floor_usd = self.floor_usd(machine) or 0
                if words := objects(self.cloud, machine, self.spot, floor_usd):
                    return words
        return None

    def _reserved_site(self, machine: MachineType) -> Iterator[Site]:
        """The team holds it, so it is there even where the catalog does not list it."""
        reservation = self.spec.reservation
        if not reservation or self.spec.spot is True:
            return
        for region in self.location.regions:
            usd = float(reservation.price) if reservation.price else None
            if usd is None and reservation.kind == "reservation":
                usd = self.index.usd_in(region, machine.key, spot=False)
                usd = usd and round(usd * (1 - self.discount(machine)), 6)
            yield Site(usd, region, (reservation.zone,))


def policy_max_usd(context: Context) -> float:
    return float((context.policy and context.policy.max_hourly_price) or inf)


def markets_of(spec: MachineSpec) -> tuple[bool, ...]:
    """Whether each market to try is spot. A reservation fixes the market."""
    if spec.reservation:
        return (False,)
    return (True, False) if spec.spot == "prefer" else (spec.spot,)


def queries_of(spec: MachineSpec, context: Context, only_cloud: str | None = None) -> list[Query]:
    """In turn. Making them checks every name in the spec."""
    return [
        Query(
            stage,
            context,
            cloud,
            still_open(fit_for_the_fleet(location, cloud, stage, context, spot), cloud, context),
            spot=spot,
            fallback=fallback,
        )
        for fallback, (stage, locations) in enumerate(located_stages(spec, context))
        for spot in markets_of(stage)
        for cloud, location in locations.items()
        if only_cloud in (None, cloud)
    ]


def located_stages(
    spec: MachineSpec, context: Context
) -> list[tuple[MachineSpec, dict[str, Location]]]:
    """The spec and each fallback, with where it may go. This checks every name in them."""
    located = []
    for fallback, stage in enumerate(spec.stages()):
        try:
            for choice in stage.accelerators:
                find_accelerator(context.catalog, choice.name)
            if stage.like:
                find_type(context.catalog, stage.like, ("like",))
            located.append((stage, locations_of(stage, context)))
        except SpecError as error:
            raise (error.under("fallbacks", fallback - 1) if fallback else error) from None
    return located
