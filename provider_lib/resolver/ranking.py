"""A query's placements, best first. Only what could come next is ever priced."""

import heapq
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from math import inf
from typing import Any

from provider_lib.catalog.model import MachineType
from provider_lib.clouds.rules import CloudRules
from provider_lib.placement import Placement
from provider_lib.resolver import accelerator_rules, facets
from provider_lib.resolver.placement_builder import to_placement
from provider_lib.resolver.query import PricedOffer, Query

_LEAST_GIB_PER_VCPU = 4
_LEAST_VCPUS_PER_ACCELERATOR = 4
# Prices are rounded to a millionth, which a lower bound must allow for.
_ROUNDING_USD = 2e-6


def placements_of(
    query: Query, *, one_per_type: bool = False, only: Callable[[MachineType], bool] | None = None
) -> Iterator[Placement]:
    if not query.location.regions:
        return
    placed: set[str] = set()
    for in_order, per_compute in _tiers(query):
        types = (entry for entry in in_order if not only or only(entry[1]))
        offers = cheapest_first(query, types, placed, per_compute=per_compute)
        for priced, zone in _doubtful_last(query, offers, placed):
            yield to_placement(query, priced, zone)
            if one_per_type:
                placed.add(priced.machine.key)


def _doubtful_last(
    query: Query, offers: Iterable[PricedOffer], placed: Container[str]
) -> Iterator[tuple[PricedOffer, str | None]]:
    """Each offer's zones, until its type is `placed`."""
    doubtful = []
    for priced in offers:
        for allowed, zone in allowed_zones(query, priced):
            if query.rules.why_doubtful_in(priced.machine, zone):
                doubtful.append((allowed, zone))
                continue
            yield allowed, zone
            if priced.machine.key in placed:
                break
    yield from (one for one in doubtful if one[0].machine.key not in placed)


def _tiers(query: Query) -> Iterator[tuple[Iterable[tuple[float, MachineType]], bool]]:
    """Types under their lowest prices, and whether those are for each unit of compute."""
    mask = query.passing(query.type_rules)
    if query.weighs_speed and (standard := standard_choice(query)):
        weighed = mask & worth_weighing(query, standard)
        floors = (entry for entry in query.by_floor(weighed) if entry[0] <= query.max_usd)
        yield sorted((usd / (one.compute or 1), one) for usd, one in floors), True
        mask &= ~weighed
    for tier in _by_preference(mask, list(preferences(query).values())):
        yield query.by_floor(tier), False


def standard_choice(query: Query) -> Placement | None:
    return next(placements_of(query.as_standard()), None)


def worth_weighing(query: Query, standard: Placement) -> int:
    """The types among which `prefer: value` chooses. It never buys a larger machine."""
    index, most = query.index, standard.vcpus or 0
    is_small = index.where(facets.vcpus, lambda vcpus: (vcpus or 0) <= most, most)
    return is_small & index.where(facets.cpu_speed, bool)


def standard_families(query: Query) -> frozenset[str]:
    """In lower case. The policy's take the place of ours."""
    return _in_lower_case(teams_families(query) or query.rules.standard_families)


@lru_cache(maxsize=64)
def _in_lower_case(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(str.lower, names))


def teams_families(query: Query) -> tuple[str, ...]:
    policy = query.context.policy
    return policy.standard_families.get(query.cloud, ()) if policy else ()


def allowed_zones(
    query: Query, priced: PricedOffer | None
) -> Iterator[tuple[PricedOffer, str | None]]:
    """Where a veto rules a zone out, `best` tries it again with the next tier down."""
    zones = priced.site.zones if priced else ()
    while priced and zones:
        vetoed = []
        for zone in zones:
            if query.objection(priced, zone):
                vetoed.append(zone)
            else:
                yield priced, zone
        zones = vetoed
        priced = query.affordable(query.stepped_down(priced)) if vetoed else None


def preferences(query: Query) -> dict[str, int]:
    """What `prefer: standard` favours, strongest first: by its words, the types that have it."""
    spec, index = query.spec, query.index
    if query.prefer == "cheapest":
        return {}
    families = standard_families(query)
    favoured = {"standard families": index.where(_family, families.__contains__, families)}
    if not spec.memory:
        favoured[f"{_LEAST_GIB_PER_VCPU} GiB a vCPU"] = index.where(_has_enough_memory, bool)
    if not spec.cpus and accelerator_rules.asked_accelerators(spec):
        preference = f"{_LEAST_VCPUS_PER_ACCELERATOR} vCPUs an accelerator"
        favoured[preference] = index.where(_feeds_accelerators, bool)
    return favoured


def _family(machine: MachineType, rules: CloudRules) -> str:
    return machine.family.lower()


def _has_enough_memory(machine: MachineType, rules: CloudRules) -> bool:
    return (machine.memory_gib or 0) >= _LEAST_GIB_PER_VCPU * (machine.vcpus or 0)


def _feeds_accelerators(machine: MachineType, rules: CloudRules) -> bool:
    least_vcpus = _LEAST_VCPUS_PER_ACCELERATOR * machine.accelerator_count
    return machine.vcpus is None or machine.vcpus >= least_vcpus


def _by_preference(mask: int, favoured: Sequence[int]) -> Iterator[int]:
    """Splits the types by each preference in turn, so that those passed over stay in line."""
    if mask and favoured:
        yield from _by_preference(mask & favoured[0], favoured[1:])
        yield from _by_preference(mask & ~favoured[0], favoured[1:])
    elif mask:
        yield mask


def cheapest_first(
    query: Query,
    types: Iterable[tuple[float, MachineType]],
    placed: Container[str] = (),
    *,
    per_compute: bool = False,
) -> Iterator[PricedOffer]:
    """A best-first search over types that come in order of their lowest prices.

    Each opened type waits in a heap under the least that its next site can cost. An offer is given
    out only once nothing that still waits could beat it or tie with it. With `per_compute`, every
    price is for one unit of the type's compute.
    """
    by_machine_price = any(request.tier == "best" for request in query.requests)
    numbers, most_usd = count(), inf if per_compute else query.max_usd
    waiting: list[tuple[float, int, MachineType, Iterator[float | PricedOffer]]] = []
    ready: list[tuple[Any, ...]] = []
    unopened = _worth_opening(query, types)
    next_usd, next_type = next(unopened, (inf, None))
    while True:
        least_usd = min(next_usd, waiting[0][0] if waiting else inf) - _ROUNDING_USD
        is_over = least_usd == inf or least_usd > most_usd
        while ready and (is_over or ready[0][0] < least_usd):
            if (priced := heapq.heappop(ready)[-1]).machine.key not in placed:
                yield priced
        if is_over:
            return
        if next_type and not (waiting and waiting[0][0] < next_usd):
            machine, steps = next_type, _bounds_and_offers(query, next_type, by_machine_price)
            next_usd, next_type = next(unopened, (inf, None))
        else:
            _, _, machine, steps = heapq.heappop(waiting)
        units = (per_compute and machine.compute) or 1
        for step in () if machine.key in placed else steps:
            if not isinstance(step, PricedOffer):
                heapq.heappush(waiting, (step / units, next(numbers), machine, steps))
                break
            heapq.heappush(ready, _rank(query, step, by_machine_price, units))


def _worth_opening(
    query: Query, types: Iterable[tuple[float, MachineType]]
) -> Iterator[tuple[float, MachineType]]:
    for usd, machine in types:
        if not query.has_unfit_disks or machine.key in query.may_have_disks:
            yield usd, machine


def _bounds_and_offers(
    query: Query, machine: MachineType, by_machine_price: bool
) -> Iterator[float | PricedOffer]:
    """For each site, first the least that it can cost, and then its priced offer."""
    host = query.host(machine)
    if query.objection_to_type(machine) or not (storage := query.storage(host)):
        return
    least_disks_usd = 0.0
    if not by_machine_price:
        least_rate_usd = query.index.least_rate_usd
        meters = (entry for _, meters in storage.bills for entry in meters.items())
        least_disks_usd = sum(units * least_rate_usd(meter) for meter, units in meters)
    for site in query.sites(machine):
        yield (site.usd or 0) + least_disks_usd
        if priced := query.affordable(query.priced(host, site, storage)):
            yield priced


def _rank(
    query: Query, priced: PricedOffer, by_machine_price: bool, units: float
) -> tuple[Any, ...]:
    """It ends with the offer itself."""
    machine, region, total_usd = priced.machine, priced.site.region, priced.price.total or 0
    usd, disks = (
        (priced.site.usd or 0, -sum(priced.storage.best_tiers))
        if by_machine_price
        else (total_usd, 0)
    )
    away = region != query.rules.home_region
    return usd / units, disks, total_usd, len(machine.name), away, machine.key, region, priced
