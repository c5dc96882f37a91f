"""What a spec demands of a type, as named rules. A running machine is held to these alone."""

from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from provider_lib.clouds.rules import CloudRules
from provider_lib.placement import LocalSsd, Placement
from provider_lib.resolver.accelerator_rules import (
    asked_accelerators,
    count_rule,
    device_rules,
    kind_rule,
)
from provider_lib.resolver.facets import (
    arch,
    compute,
    cpu_speed,
    cpu_vendor,
    gib_per_vcpu,
    has_best_network,
    is_tpu,
    local_ssds,
    memory_gib,
    name_of,
    vcpus,
)
from provider_lib.resolver.index import Facet
from provider_lib.resolver.names import accelerator_key, one_of
from provider_lib.resolver.type_rule import (
    TypeRule,
    Types,
    names_of,
    nearest,
    range_rule,
    sole_name,
    subject_and_verb,
)
from provider_lib.spec.amounts import Range
from provider_lib.spec.disks import LocalDisk
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.policy import Policy

_DEFAULT_CPUS = Range(Decimal(2), None)
BOOT_DISK_FIELDS = ("disk_tier", "disk_size", "disk_iops", "disk_throughput")


def named_types(spec: MachineSpec) -> dict[str, str]:
    """The types that the spec names, by the field that names each."""
    names = {"instance_type": spec.instance_type} if spec.instance_type else {}
    if spec.reservation and spec.reservation.instance_type:
        names["reservation"] = spec.reservation.instance_type
    return names


def identity_rules(spec: MachineSpec, rules: CloudRules) -> Iterator[TypeRule]:
    """Which types are meant at all: by name, and by the kind of accelerator."""
    names = named_types(spec)
    for field, name in names.items():
        yield _name_rule(field, name, rules)
    yield kind_rule(spec, rules, is_type_named=bool(names))


def field_rules(
    spec: MachineSpec, rules: CloudRules, policy: Policy | None, on_arm: Collection[str]
) -> Iterator[TypeRule]:
    """All that follows `identity_rules`, for new and running machines alike.

    To name one of the accelerators `on_arm` is to accept an Arm host.
    """
    yield from _amount_rules(spec, rules)
    if (asked_arch := spec.arch or _implied_arch(spec, on_arm)) != "any":
        yield _arch_rule(asked_arch, rules)
    if spec.cpu_vendor:
        yield _vendor_rule(spec.cpu_vendor, rules)
    if spec.cpu_speed:
        yield _work_rule("cpu_speed", cpu_speed, spec.cpu_speed, rules)
    if spec.compute:
        yield _work_rule("compute", compute, spec.compute, rules)
    yield from equipment_rules(spec, rules)
    yield from _policy_rules(policy)


def _implied_arch(spec: MachineSpec, on_arm: Collection[str]) -> str:
    named = (accelerator_key(choice.name) for choice in spec.accelerators)
    is_on_arm = on_arm and not set(named).isdisjoint(map(accelerator_key, on_arm))
    return "any" if is_on_arm or "arm" in spec.cpu_vendor or named_types(spec) else "x86_64"


def _amount_rules(spec: MachineSpec, rules: CloudRules) -> Iterator[TypeRule]:
    if asked := asked_accelerators(spec):
        yield count_rule(spec, asked, rules)
    if asked or spec.instance_type:
        set_fields = [name for name in ("cpus", "memory", *BOOT_DISK_FIELDS) if getattr(spec, name)]
        if set_fields:
            yield TypeRule("tpu", is_tpu, lambda tpu: not tpu, lambda _: _tpu_is_fixed(set_fields))
    if asked:
        yield from device_rules(spec, rules)
    is_sized = asked or spec.compute or spec.like or named_types(spec)
    if cpus := spec.cpus or (None if is_sized else _DEFAULT_CPUS):
        yield range_rule("cpus", vcpus, cpus, "vCPUs", rules)
    if memory := spec.memory:
        facet, unit = (gib_per_vcpu, "GiB a vCPU") if memory.per_vcpu else (memory_gib, "GiB")
        yield range_rule("memory", facet, memory, unit, rules)


@cache
def _arch_rule(asked: str, rules: CloudRules) -> TypeRule:
    def explain(types: Types) -> str:
        these = subject_and_verb(types, rules, "is", "are")
        return f"arch is {asked}, but {these} {types[0].arch}."

    return TypeRule("arch", arch, asked.__eq__, explain, asked)


def _vendor_rule(asked: tuple[str, ...], rules: CloudRules) -> TypeRule:
    def explain(types: Types) -> str:
        vendors = one_of(sorted({one.cpu_vendor for one in types if one.cpu_vendor}))
        has = f"{vendors} CPUs" if vendors else "no one vendor that is known"
        these = subject_and_verb(types, rules, "has", "have")
        return f"cpu_vendor is {one_of(asked)}, but {these} {has}."

    return TypeRule("cpu_vendor", cpu_vendor, asked.__contains__, explain, asked)


def _work_rule(field: str, facet: Facet, asked: Range, rules: CloudRules) -> TypeRule:
    def explain(types: Types) -> str:
        amounts: set[Any] = {facet(machine, rules) for machine in types} - {None}
        has = nearest(amounts, asked) if amounts else "no known speed"
        return f"{field} is {asked}, but {subject_and_verb(types, rules, 'has', 'have')} {has}."

    return range_rule(field, facet, asked, "", rules)._replace(explain=explain)


def equipment_rules(spec: MachineSpec, rules: CloudRules) -> Iterator[TypeRule]:
    """What a type must be able to have, and a machine must have been launched with."""
    if spec.network_tier == "best":
        yield _best_network_rule(rules)
    if spec.local_disk:
        yield _local_disk_rule(spec.local_disk, rules)


def _best_network_rule(rules: CloudRules) -> TypeRule:
    def explain(types: Types) -> str:
        these = subject_and_verb(types, rules, "does", "do")
        return f"network_tier=best needs {rules.best_network}, which {these} not have."

    def not_set_up(placed: Placement) -> str | None:
        tier = placed.network_tier
        return None if tier == "best" else f"network_tier is best, but the machine has {tier}."

    return TypeRule("network_tier", has_best_network, bool, explain, not_set_up=not_set_up)


def _local_disk_rule(asked: LocalDisk, rules: CloudRules) -> TypeRule:
    def accepts(ssds: Iterable[LocalSsd]) -> bool:
        return any(asked.size.holds(ssd.size_gib) for ssd in ssds)

    def explain(types: Types) -> str:
        sizes = {ssd.size_gib for machine in types for ssd in rules.local_ssds(machine)}
        has = f"{nearest(sizes, asked.size)} GiB of" if sizes else "no"
        these = subject_and_verb(types, rules, "can have", "can have")
        return f"local_disk is {asked.size}, but {these} {has} local SSD."

    def not_set_up(placed: Placement) -> str | None:
        if not (ssd := placed.local_disk) or not accepts([ssd]):
            has = f"{ssd.size_gib:,} GiB" if ssd else "none"
            return f"local_disk is {asked.size}, but the machine has {has} set up."
        moved = f"local_disk.mount is {asked.mount}, but it is mounted at {ssd.mount}."
        return None if ssd.mount == asked.mount else moved

    return TypeRule("local_disk", local_ssds, accepts, explain, asked.size, not_set_up)


def _policy_rules(policy: Policy | None) -> Iterator[TypeRule]:
    if policy and (barred := policy.barred_types):
        yield TypeRule(
            "policy",
            name_of,
            lambda name: not any(fnmatchcase(name, glob) for glob in barred),
            lambda types: f"The policy bars {one_of(names_of(types), 3, 'and')}.",
            barred,
        )


def _name_rule(field: str, name: str, rules: CloudRules) -> TypeRule:
    def explain(types: Types) -> str:
        if other := sole_name(types):
            return f"{field} names {name}, but the type is {other}."
        return f"{name} is not a type of {rules.title}'s."

    return TypeRule(field, name_of, name.lower().__eq__, explain, name)


def _tpu_is_fixed(fields: list[str]) -> str:
    return f"A TPU VM's host and boot disk are fixed, so {one_of(fields)} cannot be set."
