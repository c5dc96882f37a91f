"""`satisfies`: whether a machine that exists still meets a spec.

It asks only what the spec demands. Prices, preferences and what is on sale today play no part, so
the answer holds even for a type or a region that has left the catalog.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from provider_lib.catalog.model import Region, Trait
from provider_lib.clouds import cloud_named
from provider_lib.errors import SpecError, quoted
from provider_lib.placement import TIERS, Disk, Placement, disk_label, usd
from provider_lib.resolver import facets, spec_rules
from provider_lib.resolver.context import Context
from provider_lib.resolver.disk_fit import Host, fit_disk
from provider_lib.resolver.disk_identity import pair
from provider_lib.resolver.disk_requests import DiskRequest, disk_requests_of
from provider_lib.resolver.likeness import likeness_of
from provider_lib.resolver.locations import (
    cloud_barred_by,
    included_and_excluded,
    is_match,
    pins_of,
)
from provider_lib.resolver.names import check_cloud, one_of
from provider_lib.resolver.resolution import SpecLike, check_names
from provider_lib.resolver.snapshots import snapshots_of
from provider_lib.resolver.type_facts import machine_of
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.policy import ANY_REGION


@dataclass(frozen=True)
class Verdict:
    """True when the placement meets the spec, or one of its fallbacks."""

    reasons: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return not self.reasons

    def __str__(self) -> str:
        return " ".join(self.reasons) or "It meets the spec."


def satisfies(
    placement: Placement | Mapping[str, Any], spec: SpecLike, context: Context | None = None
) -> Verdict:
    """The placement may be in its JSON form, as a stack's output or `--json` gives it."""
    placement, spec = _as_placement(placement), MachineSpec.parse(spec)
    context = context or Context()
    verdicts = []
    for stage in spec.stages():
        if not (reasons := _shortfalls(placement, stage, context)):
            return Verdict()
        verdicts.append(Verdict(reasons))
    # A slip in a name is an error to mend, never a reason to replace a machine.
    if not _has_left_the_catalog(placement, context):
        check_names(spec, context)
    return verdicts[0]


def with_speed_on_record(placement: Placement, spec: MachineSpec, context: Context) -> Placement:
    """A machine that meets a demand on its speed records how, so that no revision undoes that."""
    for stage in spec.stages():
        asks = stage.cpu_speed or stage.compute or stage.cpu_vendor or stage.like
        if asks and not _shortfalls(placement, stage, context):
            machine = machine_of(placement, context)
            like = likeness_of(stage, context.catalog).matched or placement.like
            return replace(
                placement, cpu_vendor=machine.cpu_vendor, cpu_speed=machine.cpu_speed, like=like
            )
    return placement


def _shortfalls(placement: Placement, stage: MachineSpec, context: Context) -> tuple[str, ...]:
    spelled_out = likeness_of(stage, context.catalog, placement.like).spec
    return (
        *place_shortfalls(placement, stage, context),
        *machine_shortfalls(placement, stage, context),
        *_equipment_shortfalls(placement, spelled_out),
        *_disk_shortfalls(placement, stage, context),
        *_price_shortfalls(placement, stage),
    )


def _as_placement(value: Placement | Mapping[str, Any]) -> Placement:
    try:
        placement = value if isinstance(value, Placement) else Placement.from_dict(value)
    except (AttributeError, KeyError, TypeError) as error:
        raise SpecError(
            f"{quoted(value)} is not a whole placement. Give a Placement, or its to_dict()."
        ) from error
    check_cloud(placement.cloud, ("placement", "cloud"))
    return placement


def place_shortfalls(placement: Placement, spec: MachineSpec, context: Context) -> Iterator[str]:
    cloud, name, zone = placement.cloud, placement.region, placement.zone
    unlisted = Region(name, name, frozenset(), "open", ())
    region = context.catalog.cloud(cloud).regions.get(name, unlisted)
    included, excluded = included_and_excluded(spec.regions)

    def is_among(words: Sequence[str]) -> bool:
        return any(is_match(word, region) for word in words)

    if spec.clouds and cloud not in spec.clouds:
        yield f"clouds is {one_of(spec.clouds)}, but the machine is on {cloud}."
    if not is_among(included) or is_among(excluded):
        yield f"regions is {','.join(spec.regions)}, but the machine is in {name}."
    if spec.zones and zone not in spec.zones:
        yield f"zones is {one_of(spec.zones)}, but the machine is in {zone or 'no zone'}."
    if policy := context.policy:
        if is_among(policy.barred_regions) or not is_among(policy.allowed_regions or [ANY_REGION]):
            yield f"The policy bars {name}."
        yield from filter(None, [cloud_barred_by(policy, cloud)])
    if context.places is not None and (listed := context.places.get(cloud, {})) is not None:
        zones = listed.get(name, ())
        if zones is not None and zone not in zones:
            yield f"{placement.place} is not a place that the stack or a cloud's section lists."
    yield from _pin_shortfalls(placement, spec, context)


def _pin_shortfalls(placement: Placement, spec: MachineSpec, context: Context) -> Iterator[str]:
    for pin in pins_of(spec, context.catalog):
        if (placement.cloud, placement.region, placement.zone) != pin[1:]:
            yield f"{pin.subject} is not in {placement.place}, where the machine is."
    for snapshot in snapshots_of(spec, context.catalog):
        has_its_disk = snapshot.position in pair(spec.data_disks, placement.data_disks)
        if not (has_its_disk or snapshot.serves(placement)):
            yield f"{snapshot.whereabouts}, but the machine is in {placement.place}."


def machine_shortfalls(placement: Placement, spec: MachineSpec, context: Context) -> Iterator[str]:
    machine, rules = machine_of(placement, context), cloud_named(placement.cloud).rules
    spec = likeness_of(spec, context.catalog, placement.like).spec
    # Whatever host its own accelerator came on will do, as the catalog may have changed since.
    on_arm = [machine.accelerator] if machine.accelerator else []
    type_rules = [
        *spec_rules.identity_rules(spec, rules),
        *spec_rules.field_rules(spec, rules, context.policy, on_arm),
    ]
    if machine.vcpus is None and Trait.TPU not in machine.traits:
        # No record has more than its name, and what is not known is not held against it.
        by_name = (rule for rule in type_rules if rule.facet is facets.name_of)
        type_rules = list(by_name) if machine.name else []
    failed = (rule for rule in type_rules if not (rule.not_set_up or rule.passes(machine, rules)))
    yield from dict.fromkeys(rule.explain([machine]) for rule in failed)

    used = placement.reservation.id if placement.reservation else None
    if used != (asked := spec.reservation.id if spec.reservation else None):
        yield f"reservation is {asked or 'not set'}, but the machine uses {used or 'none'}."
    if spec.spot not in ("prefer", placement.spot):
        market = "spot" if placement.spot else "on demand"
        yield f"spot is {str(spec.spot).lower()}, but the machine is {market}."


def _equipment_shortfalls(placement: Placement, spec: MachineSpec) -> Iterator[str]:
    for rule in spec_rules.equipment_rules(spec, cloud_named(placement.cloud).rules):
        if why := rule.not_set_up and rule.not_set_up(placement):
            yield why


def _disk_shortfalls(placement: Placement, spec: MachineSpec, context: Context) -> Iterator[str]:
    requests = disk_requests_of(spec, placement)
    for request in requests:
        if not (disk := request.current):
            if request.position is not None:
                yield f"The machine lacks {request.label}."
            continue
        yield from request.shortfalls(disk, _best_tier(request, disk, placement, context))
        if disk.mount != request.mount:
            was = disk.mount or "unset"
            yield f"{request.field('mount')} is now {request.mount or 'unset'}, and was {was}."
        if disk.retain != request.retain:
            yield f"{request.field('retain')} is now {str(request.retain).lower()}."
    for disk in placement.data_disks:
        if not any(request.current is disk for request in requests):
            yield f"data_disks no longer lists {disk_label(disk)}."


def _best_tier(request: DiskRequest, disk: Disk, placement: Placement, context: Context) -> str:
    """The highest tier that this machine takes, for a disk that `best` did not choose."""
    if request.tier != "best" or disk.best:
        return TIERS[-1]
    machine, rules = machine_of(placement, context), cloud_named(placement.cloud).rules
    host = Host(machine, rules, rules.disk_support(machine), 0, context.today)
    best = fit_disk(request._replace(current=None), host)
    return best.tier if isinstance(best, Disk) and best.tier in TIERS else TIERS[-1]


def _price_shortfalls(placement: Placement, spec: MachineSpec) -> Iterator[str]:
    total = placement.price.total
    # An address is an option, which no choice of a type could make up for.
    total = total and round(total - placement.price.address, 6)
    if spec.max_price and total is not None and total > float(spec.max_price):
        yield f"max_price is ${spec.max_price}/h, but the machine costs {usd(total)}/h."


def _has_left_the_catalog(placement: Placement, context: Context) -> bool:
    listed = context.catalog.cloud(placement.cloud)
    return machine_of(placement, context).key not in listed.types or (
        placement.region not in listed.regions
    )
