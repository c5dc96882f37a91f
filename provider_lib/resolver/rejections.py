"""What each rule removed, and so why a cloud has nothing."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from provider_lib.catalog.model import MachineType
from provider_lib.placement import usd
from provider_lib.resolver.accelerator_rules import asked_accelerators
from provider_lib.resolver.availability_rules import retired_sentence
from provider_lib.resolver.disk_fit import Host, Unfit
from provider_lib.resolver.names import accelerator_key, one_of
from provider_lib.resolver.query import PricedOffer, Query
from provider_lib.resolver.ranking import (
    allowed_zones,
    preferences,
    standard_choice,
    worth_weighing,
)
from provider_lib.resolver.storage import Storage, cost_in
from provider_lib.resolver.type_rule import Types, names_of

_REST_WAIT = "The rest stay in line for failover."


class Removal(NamedTuple):
    rule: str
    removed: int
    left: int
    reason: str


class Blocker(NamedTuple):
    """The rule that left nothing."""

    rule: str
    reason: str
    unfit: Unfit | None = None


class _Check(NamedTuple):
    """A rule that looks past the type, at its offers and disks."""

    name: str
    keeps: Callable[[MachineType], bool]
    explain: Callable[[Types], str | Unfit]
    stands_alone: bool = False
    """It holds the checks before it, and explains itself among types that fail those too."""

    def blocker(self, types: Types) -> Blocker:
        why = self.explain(types)
        if isinstance(why, Unfit):
            return Blocker("disks", why.reason, why)
        return Blocker(self.name, why)


def removals(query: Query) -> Iterator[Removal]:
    """Every rule that removed a type, in order, and then what was only passed over."""
    index, mask = query.index, query.index.everything
    if blocker := _blocker_before_types(query):
        yield Removal(blocker.rule, len(index.types), 0, blocker.reason)
        return
    for rule in query.type_rules:
        if gone := mask & ~query.passing([rule]):
            mask &= ~gone
            types = index.members(gone)
            reason = rule.explain(types[:1] if mask else types)
            yield Removal(rule.name, len(types), mask.bit_count(), reason)
    left = index.members(mask)
    for check in _checks(query):
        if gone := [machine for machine in left if not check.keeps(machine)]:
            left = sorted(set(left) - set(gone))
            reason = check.blocker(gone[:1] if left else gone).reason
            yield Removal(check.name, len(gone), len(left), reason)
    if query.weighs_speed and (standard := standard_choice(query)):
        weighed = set(left).intersection(index.members(worth_weighing(query, standard)))
        if weighed:
            reason = (
                f"prefer=value takes the most compute for the money, of the types with a known "
                f"speed and at most the {standard.vcpus:g} vCPUs of {standard.instance_type}. "
                f"{_REST_WAIT}"
            )
            yield Removal("prefer", len(left) - len(weighed), len(weighed), reason)
            return
    for preference, preferred in preferences(query).items():
        favoured = set(left).intersection(index.members(preferred))
        if favoured and len(favoured) < len(left):
            reason = f"prefer={query.prefer} favours {preference}. {_REST_WAIT}"
            yield Removal("prefer", len(left) - len(favoured), len(favoured), reason)
            left = sorted(favoured)


def blocker_of(query: Query) -> Blocker:
    """For a query with no placement. It stops each check at the first type that passes."""
    if blocker := _blocker_before_types(query):
        return blocker
    index, mask = query.index, query.index.everything
    for rule in query.type_rules:
        if not (kept := mask & query.passing([rule])):
            return Blocker(rule.name, rule.explain(index.members(mask)))
        mask = kept
    left = index.members(mask)
    checks = _checks(query)
    for done, check in enumerate(checks):
        # Reading every type's offers, to find those that get this far, would be most of the work.
        if check.stands_alone:
            if any(map(check.keeps, left)):
                continue
            return check.blocker(left)
        reached = (one for one in left if all(earlier.keeps(one) for earlier in checks[:done]))
        gone = []
        for machine in reached:
            if check.keeps(machine):
                break
            gone.append(machine)
        else:
            return check.blocker(gone)
    return Blocker("vetoes", "What ruled every candidate out has since lifted. Try again.")


def _blocker_before_types(query: Query) -> Blocker | None:
    spec, rules = query.spec, query.rules
    if not query.location.regions:
        return Blocker("regions", query.location.why_empty)
    if spec.reservation and spec.spot is True:
        return Blocker("spot", "A reservation is on-demand capacity, so it cannot be spot.")
    # These are gone from the price lists too, so no type is left to name them.
    retired = {
        accelerator_key(name): retired_sentence(f"The {name}", day, rules)
        for name, day in rules.retired_accelerators.items()
        if day <= query.context.today
    }
    asked = [key for key, _ in asked_accelerators(spec)]
    if asked and all(key in retired for key in asked):
        return Blocker("retired", " ".join(dict.fromkeys(retired[key] for key in asked)))
    return None


def _checks(query: Query) -> list[_Check]:
    def is_priced(machine: MachineType) -> bool:
        return query.floor_usd(machine) is not None

    def has_disks(machine: MachineType) -> bool:
        return machine.key in query.may_have_disks and bool(query.storage(query.host(machine)))

    def has_site(machine: MachineType) -> bool:
        return any(query.sites(machine))

    def has_offer(machine: MachineType) -> bool:
        return any(_priced_offers(query, machine))

    def is_affordable(machine: MachineType) -> bool:
        is_cheap = (query.floor_usd(machine) or 0) <= query.max_usd
        return is_cheap and any(map(query.affordable, _priced_offers(query, machine)))

    def is_allowed(machine: MachineType) -> bool:
        if (query.floor_usd(machine) or 0) > query.max_usd or query.objection_to_type(machine):
            return False
        priced_offers = map(query.affordable, _priced_offers(query, machine))
        return any(any(allowed_zones(query, priced)) for priced in priced_offers)

    return [
        _Check("price list", is_priced, lambda types: _unpriced(query, types)),
        _Check("disks", has_disks, lambda types: _nearest_unfit(query, types)),
        _Check("regions", has_site, lambda types: _sold_elsewhere(query, types)),
        _Check("disk sales", has_offer, lambda types: _unsold(query, types)),
        _Check(
            "max_price", is_affordable, lambda types: _too_dear(query, types), stands_alone=True
        ),
        _Check("vetoes", is_allowed, lambda types: _vetoed(query, types), stands_alone=True),
    ]


def _priced_offers(query: Query, machine: MachineType) -> Iterator[PricedOffer]:
    host = query.host(machine)
    if query.storage(host):
        yield from filter(None, (query.priced(host, site) for site in query.sites(machine)))


def _by_floor(query: Query, types: Types) -> Types:
    return sorted(types, key=lambda machine: query.floor_usd(machine) or 0)


def _listed(types: Types) -> str:
    return one_of(names_of(types), most=3)


def _unpriced(query: Query, types: Types) -> str:
    market = "spot" if query.spot else "on-demand"
    other_way = "" if query.spot else " It may be sold only as spot, or through a reservation."
    return f"{query.rules.title} lists no {market} price for {_listed(types)}.{other_way}"


def _sold_elsewhere(query: Query, types: Types) -> str:
    offers = [offer for one in types for _, offer in query.index.offers(one.key, query.spot)]
    allowed = query.location.regions
    zones = {zone for offer in offers if offer.region in allowed for zone in offer.zones}
    elsewhere = sorted(zones or {offer.region for offer in offers})
    asked = {zone or "no zone" for zones in allowed.values() for zone in zones or ()}
    places = one_of(sorted(asked if zones else allowed), most=4)
    where = places if query.location.narrowed else "a region that is open to every account"
    market = " as spot" if query.spot else ""
    return (
        f"{query.rules.title} does not sell {_listed(types)}{market} in {where}, "
        f"only in {one_of(elsewhere, most=5, joiner='and')}."
    )


def _nearest_unfit(query: Query, types: Types) -> Unfit:
    """The complaint of the type that comes nearest to having its disks."""
    alike: dict[object, list[Host]] = {}
    for host in map(query.host, _by_floor(query, types)):
        alike.setdefault((host.support.types, host.image_gib), []).append(host)
    strengths: list[Callable[[Host], int]] = [
        lambda host: 0,
        lambda host: host.support.ceiling.iops or 10**9,
        lambda host: host.support.ceiling.mibps or 10**9,
        lambda host: host.support.most_data_disks or 10**9,
    ]
    fits = (query.fit(max(hosts, key=key)) for hosts in alike.values() for key in strengths)
    return max((unfit for unfit in fits if isinstance(unfit, Unfit)), key=_nearness)


def _unsold(query: Query, types: Types) -> Unfit:
    """For types that take their disks, in places that do not sell them."""
    site = next(query.sites(types[0]))
    storage = query.storage(query.host(types[0]))
    assert isinstance(storage, Storage)
    unsold = cost_in(site.region, storage.bills, query.index.catalog).unsold
    zonal = {name for name, kind in query.rules.disk_types.items() if kind.needs_zone}
    missing = unsold or {disk.type for disk in storage.data if disk.type in zonal}
    where = (
        f"is not sold in {site.region}" if unsold else f"needs a zone, and {site.region} has none"
    )
    reason = f"{one_of(sorted(missing))} {where} for {types[0].name}. No other place would do."
    pairs = zip(query.requests, (storage.boot, *storage.data), strict=True)
    request = next((request for request, disk in pairs if disk and disk.type in missing), None)
    return Unfit(reason, request, "tier", "best")


def _nearness(unfit: Unfit) -> tuple[int, int, int]:
    """Getting as far as a later disk is nearer, and so is a limit that is nearer the demand."""
    if not unfit.request:
        return -2, 0, 0
    position = -1 if unfit.request.position is None else unfit.request.position
    value = unfit.value if isinstance(unfit.value, int) else 0
    if unfit.field == "size":
        return position, 2, -abs(value - (unfit.request.size_gib or 0))
    return position, int(unfit.field != "tier"), value


def _too_dear(query: Query, types: Types) -> str:
    cheapest: PricedOffer | None = None
    for machine in _by_floor(query, types):
        if cheapest and (query.floor_usd(machine) or 0) > (cheapest.price.total or 0):
            break
        priced_offers = [*_priced_offers(query, machine), *filter(None, [cheapest])]
        cheapest = min(priced_offers, key=lambda priced: priced.price.total or 0, default=None)
    assert cheapest
    while lower := query.stepped_down(cheapest):
        cheapest = lower
    field = (
        "The policy's max_hourly_price" if query.max_usd == query.policy_max_usd else "max_price"
    )
    limit, price = f"{field} is ${query.max_usd:g}/h", cheapest.price
    if price.total is None:
        return f"{limit}, but the reservation's price is unknown. Set reservation.price."
    return (
        f"{limit}, but the cheapest that fits is {cheapest.machine.name} at {usd(price.total)}/h, "
        f"of which {usd(price.disks)} is disks."
    )


def _vetoed(query: Query, types: Types) -> str:
    candidates = (
        one
        for one in _by_floor(query, types)
        if any(map(query.affordable, _priced_offers(query, one)))
    )
    cheapest = next(candidates)
    if words := query.objection_to_type(cheapest):
        return words
    priced_offers = filter(None, map(query.affordable, _priced_offers(query, cheapest)))
    objections = (
        query.objection(priced, zone) for priced in priced_offers for zone in priced.site.zones
    )
    sentences = list(dict.fromkeys(filter(None, objections)))
    more = " Every other candidate is ruled out too." if sentences[2:] or any(candidates) else ""
    return " ".join(sentences[:2]) + more
