"""The ways in which each field of a refused spec might give a little."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from provider_lib.catalog.flagships import peers_of
from provider_lib.catalog.model import MachineType
from provider_lib.clouds import CLOUDS
from provider_lib.placement import Placement
from provider_lib.resolver import accelerator_rules, spec_rules
from provider_lib.resolver.disk_fit import Unfit
from provider_lib.resolver.index import index_of
from provider_lib.resolver.names import accelerator_name, find_accelerator
from provider_lib.resolver.query import Query
from provider_lib.resolver.rejections import Blocker
from provider_lib.spec.accelerators import ANY, ANY_GPU
from provider_lib.spec.amounts import Range, plain

Change = Mapping[str, Any]

_MOST_TRIES = 3
_LEAST_MEGABYTES = 4000
# The field to look at first, for the rules that are not named after one.
_FIELDS_BY_RULE = {
    "accelerator count": ("accelerators",),
    "retired": ("instance_type", "accelerators"),
    "usable": ("instance_type", "accelerators"),
    "price list": ("spot",),
    "policy": ("instance_type",),
}


class Relaxation(NamedTuple):
    change: Change
    settle: Callable[[Placement], Change] | None = None
    """For a change that opens a field wide: the narrow one that keeps the placement it led to."""


Ways = Iterable[Relaxation]


def relaxations(query: Query, blocker: Blocker, only: str | None = None) -> Iterator[Ways]:
    """Lists of ways, the blocker's field first. The first way that works speaks for its list."""
    has_default = any(rule.name == accelerator_rules.DEFAULT_VENDOR for rule in query.type_rules)
    by_field: dict[str, Callable[[], Iterable[Ways]]] = {
        "tpu": lambda: [_tpu(query)] if blocker.rule == "tpu" else [],
        "special": lambda: [_special(query)] if blocker.rule == "special" else [],
        accelerator_rules.DEFAULT_VENDOR: lambda: (
            [[Relaxation({"accelerator_vendor": ["any"]})]] * has_default
        ),
        "disks": lambda: _disks(query, blocker.unfit),
        "instance_type": lambda: [_instance_type(query)],
        "spot": lambda: [_spot(query)],
        "regions": lambda: _places(query),
        **{field: partial(_of_rule, query, field) for field in _fields_with_rules(query)},
        "max_price": lambda: [_max_price(query)],
        "reservation": lambda: [_without(query, "reservation")],
    }
    first = _FIELDS_BY_RULE.get(blocker.rule, (blocker.rule,))
    if only:
        source = "disks" if "disk" in only and only != "local_disk" else only
        own = by_field.get("regions" if only == "zones" else source, list)()
        for ways in chain(own, _weaker_than_a_flagship(query)):
            yield (way for way in ways if only in way.change)
        return
    for field in sorted(by_field, key=lambda field: field not in first):
        if field in first or _could_help(field, query, blocker):
            yield from by_field[field]()
    yield from _weaker_than_a_flagship(query)


def _fields_with_rules(query: Query) -> list[str]:
    named = {rule.name for rule in query.type_rules} - {"instance_type", "spot", "reservation"}
    return [field for field in type(query.spec).model_fields if field in named]


def _of_rule(query: Query, field: str) -> Iterable[Ways]:
    """A range moves to the nearest amount that is sold. Most other fields can only go."""
    if field == "accelerators":
        return _accelerators(query)
    if field == "local_disk":
        return [_local_disk(query)]
    if field == "accelerator_vendor":  # Without it, the spec might ask for no device at all.
        return [[Relaxation({field: [vendor]}) for vendor in ("nvidia", "any")]]
    asked = getattr(query.spec, field)
    return _amount(query, field, asked) if isinstance(asked, Range) else [_without(query, field)]


def _could_help(field: str, query: Query, blocker: Blocker) -> bool:
    """No other place, market or price makes up for a type that does not exist."""
    is_about_type = any(rule.name == blocker.rule for rule in query.type_rules)
    return not is_about_type or field not in ("regions", "spot", "max_price", "disks")


def _without(query: Query, *fields: str) -> Ways:
    is_set = [name for name in fields if name in query.spec.model_fields_set]
    return [Relaxation(dict.fromkeys(is_set))] if is_set else []


def _tpu(query: Query) -> Ways:
    return _without(query, "cpus", "memory", *spec_rules.BOOT_DISK_FIELDS)


def _passing_all_but(query: Query, *names: str) -> list[MachineType]:
    """The types that only these rules stand in the way of, or failing that, up to them."""
    others = [rule for rule in query.type_rules if rule.name not in names]
    first = next((at for at, rule in enumerate(query.type_rules) if rule.name in names), None)
    return query.index.members(query.passing(others) or query.passing(others[:first]))


def _special(query: Query) -> Ways:
    types = _passing_all_but(query, "special")
    types.sort(key=lambda machine: query.floor_usd(machine) or float("inf"))
    return [Relaxation({"instance_type": machine.name}) for machine in types[:_MOST_TRIES]]


def _spot(query: Query) -> Ways:
    if query.spec.spot == "prefer":
        return []
    return [Relaxation({"spot": not query.spec.spot})]


def _places(query: Query) -> Iterator[Ways]:
    spec = query.spec
    if spec.zones:
        yield [Relaxation({"zones": None}, lambda placed: {"zones": placed.zone and [placed.zone]})]
    anywhere = {"zones": None, "regions": None}
    ways = []
    if spec.regions or spec.zones:
        regions = query.index.catalog.regions
        asked = [regions[name].geographies for name in query.location.regions]
        sizes = {name: sum(name in one.geographies for one in regions.values()) for name in
                 frozenset().union(*asked)}  # fmt: skip
        nearest_first = sorted(sizes, key=lambda name: (sizes[name], name))[:_MOST_TRIES]
        ways = [anywhere | {"regions": [name]} for name in nearest_first] + [anywhere]
    ways.append(anywhere | {"regions": sorted(query.index.catalog.regions)})
    yield [Relaxation(way, lambda placed: {"regions": [placed.region]}) for way in ways]


def _amount(query: Query, field: str, asked: Range) -> Iterator[Ways]:
    rule = next(rule for rule in query.type_rules if rule.name == field)
    amounts: set[Any] = {rule.facet(one, query.rules) for one in _passing_all_but(query, field)}
    sold = sorted(amounts - {None})
    suffix = "x" if asked.per_vcpu else "" if asked.most else "+"
    above = [amount for amount in sold if asked.most and amount > asked.most]
    below = [amount for amount in reversed(sold) if amount < asked.least]
    if field.endswith("memory") and (in_gib := _as_if_in_megabytes(asked)) and not above:
        yield [Relaxation({field: f"{in_gib}{suffix}"}), Relaxation({field: f"{in_gib}+"})]
        if sold and sold[-1] >= in_gib:
            return
    for nearest_first in (above, below):
        shown = [plain(_floored(amount)) for amount in nearest_first[:_MOST_TRIES]]
        ways = [Relaxation({field: text + suffix}) for text in shown]
        if nearest_first is above and asked.most:
            ways.append(Relaxation({field: f"{plain(asked.least)}+"}))
        yield ways + list(_without(query, field) if nearest_first is below else ())


def _as_if_in_megabytes(asked: Range) -> int | None:
    """Where nothing has so many GiB, 16000 and 16384 are likely to mean 16."""
    units = (unit for unit in (1024, 1000) if asked.least % unit == 0)
    unit = next(units, None) if asked.least >= _LEAST_MEGABYTES and not asked.per_vcpu else None
    return int(asked.least // unit) if unit else None


def _floored(amount: float) -> Decimal:
    return Decimal(str(amount)).quantize(Decimal("0.0001"), "ROUND_DOWN")


def _accelerators(query: Query) -> Iterator[Ways]:
    choices = query.spec.accelerators
    if not choices:
        return
    types = _passing_all_but(query, "accelerator count", "cpus", "memory", "spot")
    sold = {(one.accelerator_count, one.accelerator) for one in types if one.accelerator}
    least = min(choice.count.least for choice in choices)
    rule = next(rule for rule in query.type_rules if rule.name == "accelerator count")
    passing = (one for one in types if rule.passes(one, query.rules))
    asked = {(one.accelerator_count, one.accelerator) for one in passing}
    above = sorted(pair for pair in sold - asked if pair[0] > least)
    below = sorted((pair for pair in sold - asked if pair[0] < least), reverse=True)
    later, more, fewer = (
        [Relaxation({"accelerators": f"{name}:{count:g}"}) for count, name in pairs[:4]]
        for pairs in (_later_generations(query, least), above, below)
    )
    if not (peers := _peers(query)):
        yield from (later, more, fewer, _other_accelerator(query, least))
        return
    yield _here_or_elsewhere(query, more)
    yield _here_or_elsewhere(query, fewer)
    counts = (plain(least), f"{plain(least)}+")
    yield _here_or_elsewhere(
        query,
        [
            Relaxation({"accelerators": [f"{name}:{count}" for name in names]}, _its_accelerator)
            for names in peers
            for count in counts
        ],
    )


def _peers(query: Query) -> list[list[str]]:
    """The GPUs of the class of the flagship that the spec asks for, the nearest first."""
    catalog = query.context.catalog
    names = [find_accelerator(catalog, choice.name) for choice in query.spec.accelerators]
    known = {name for cloud in CLOUDS for name in index_of(catalog, cloud).groups(accelerator_name)}
    nearest_first = next(filter(None, map(peers_of, names)), [])
    others = ([one for one in peers if one in known - {*names}] for peers in nearest_first)
    return list(filter(None, others))


def _weaker_than_a_flagship(query: Query) -> Iterator[Ways]:
    """This waits until every other way has been tried."""
    if _peers(query):
        yield _other_accelerator(query, min(one.count.least for one in query.spec.accelerators))


def _its_accelerator(placed: Placement) -> Change:
    return {"accelerators": str(placed.accelerator)}


def _here_or_elsewhere(query: Query, ways: list[Relaxation]) -> Iterator[Relaxation]:
    """Few regions have flagships, so each way is then tried with another place as well."""
    yield from ways
    if not (query.spec.regions or query.spec.zones):
        return

    def settle(placed: Placement) -> Change:
        return {**_its_accelerator(placed), "regions": [placed.region]}

    *_, places = map(list, _places(query))
    for way in ways:
        yield from (Relaxation({**way.change, **place.change}, settle) for place in places)


def _later_generations(query: Query, count: Decimal) -> list[tuple[float, str]]:
    """Such as Inferentia2:6 for Inferentia:6, or AWS's own A10G for an A10."""
    catalog = query.context.catalog
    names = {find_accelerator(catalog, choice.name) for choice in query.spec.accelerators}
    return sorted(
        {
            (one.accelerator_count, one.accelerator)
            for one in index_of(catalog, query.rules.name).types
            if one.accelerator and one.accelerator not in names and one.accelerator_count == count
            if one.accelerator.rstrip("0123456789") in names
            or one.accelerator.removesuffix("G") in {name.removesuffix("G") for name in names}
        }
    )


def _other_accelerator(query: Query, least: Decimal) -> Ways:
    """The cheapest other device, with as much memory as the one asked for if there is one."""
    catalog = query.context.catalog
    names = {find_accelerator(catalog, choice.name) for choice in query.spec.accelerators}
    asked_gib = [
        machine.accelerator_memory_gib / min(1, machine.accelerator_count)
        for cloud in CLOUDS
        for machine in index_of(catalog, cloud).types
        if machine.accelerator in names and machine.accelerator_memory_gib
    ]
    own_memory = query.spec.accelerator_memory
    kept_memory = {"accelerator_memory": own_memory and str(own_memory)}
    floors = (
        [{"accelerator_memory": f"{min(asked_gib):g}+"}] if asked_gib and not own_memory else []
    )

    def settle(placed: Placement) -> Change:
        return {"accelerators": str(placed.accelerator), **kept_memory}

    kind = f"{ANY_GPU}:{plain(least)}+"
    return [Relaxation({"accelerators": kind, **floor}, settle) for floor in (*floors, {})]


def _instance_type(query: Query) -> Iterator[Relaxation]:
    """A type of the same shape whose name is nearest, and then whatever the other fields choose."""
    if not (name := query.spec.instance_type):
        return
    same = [machine for machine in query.index.types if machine.name.lower() == name.lower()]
    shapes = {_shape(machine) for machine in same}
    others = _passing_all_but(query, "instance_type", "accelerators", "accelerator count")
    alike = {one.name for one in others if _shape(one) in shapes and one not in same}
    for near in difflib.get_close_matches(name, sorted(alike), _MOST_TRIES, cutoff=0):
        yield Relaxation({"instance_type": near})

    def settle(placed: Placement) -> Change:
        return {"instance_type": placed.instance_type}

    if same and same[0].vcpus and not query.spec.cpus:
        at_least_as_big = {"cpus": f"{same[0].vcpus:g}+", "instance_type": None}
        if same[0].accelerator and not query.spec.accelerators:
            at_least_as_big["accelerators"] = f"{ANY}:{same[0].accelerator_count:g}+"
        unset = dict.fromkeys(at_least_as_big)
        yield Relaxation(at_least_as_big, lambda placed: {**unset, **settle(placed)})
    yield Relaxation({"instance_type": None}, settle)


def _shape(machine: MachineType) -> tuple[Any, ...]:
    return machine.vcpus, machine.memory_gib, machine.arch, machine.accelerator


def _local_disk(query: Query) -> Iterator[Relaxation]:
    if not (asked := query.spec.local_disk):
        return
    types = _passing_all_but(query, "local_disk")
    sizes = {ssd.size_gib for machine in types for ssd in query.rules.local_ssds(machine)}
    smaller = [size for size in sizes if size < asked.size.least]
    for least in (asked.size.least, *sorted(smaller)[-1:]):
        yield Relaxation({"local_disk": asked.to_dict() | {"size": f"{plain(least)}+"}})
    yield Relaxation({"local_disk": None})


def _max_price(query: Query) -> Ways:
    def settle(placed: Placement) -> Change:
        total = placed.price.total
        cents = total and Decimal(str(total)).quantize(Decimal("0.01"), "ROUND_UP")
        return {"max_price": cents and float(cents), "prefer": query.spec.to_dict().get("prefer")}

    if not query.spec.max_price:
        return []
    return [Relaxation({"max_price": None, "prefer": "cheapest"}, settle)]


def _disks(query: Query, unfit: Unfit | None) -> Iterator[Ways]:
    spec = query.spec
    if not unfit:
        yield _without(query, *spec_rules.BOOT_DISK_FIELDS)
        return
    entries = [disk.to_dict() for disk in spec.data_disks]
    if not (request := unfit.request):
        halves = (entries[: len(entries) >> halvings] for halvings in range(1, 7))
        yield [Relaxation({"data_disks": fewer or None}) for fewer in halves]
        return

    def changed(**fields: Any) -> Relaxation:
        if request.position is None:
            return Relaxation({f"disk_{name}": value for name, value in fields.items()})
        entry = {**entries[request.position], **fields}
        entry = {name: value for name, value in entry.items() if value is not None}
        before, after = entries[: request.position], entries[request.position + 1 :]
        return Relaxation({"data_disks": [*before, entry, *after]})

    yield [changed(**{unfit.field: unfit.value}), changed(**{unfit.field: None})]
    if request.tier not in (None, "best") and unfit.field != "tier":
        yield [changed(tier=None), changed(tier="best")]
    if unfit.field == "size" and any(request.floor):
        yield [changed(iops=None, throughput=None)]
