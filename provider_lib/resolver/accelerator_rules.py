"""What a spec demands of a type's accelerators."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from operator import attrgetter

from provider_lib.catalog.model import Trait
from provider_lib.clouds.rules import CloudRules
from provider_lib.placement import Placement
from provider_lib.resolver.facets import (
    TypeAccelerator,
    accelerator,
    accelerator_memory_gib,
    accelerator_total_memory_gib,
    accelerator_vendor,
    compute_capability,
    is_attached,
)
from provider_lib.resolver.names import accelerator_key, one_of
from provider_lib.resolver.type_rule import (
    TypeRule,
    Types,
    counted_devices_of,
    devices_of,
    range_rule,
    sole_name,
)
from provider_lib.spec.accelerators import ANY, ANY_GPU
from provider_lib.spec.amounts import Range, plain
from provider_lib.spec.machine import MachineSpec

_ONE_OR_MORE = Range(Decimal(1), None)
_ANY_TPU = "any tpu"
_KINDS_BY_WILDCARD = {
    _ANY_TPU: frozenset({Trait.TPU}),
    accelerator_key(ANY): frozenset({Trait.NVIDIA, Trait.AMD_GPU, Trait.NEURON}),
    accelerator_key(ANY_GPU): frozenset({Trait.NVIDIA, Trait.AMD_GPU}),
}
DEFAULT_VENDOR = "default vendor"
DEVICE_FIELDS = (
    "accelerator_memory",
    "accelerator_total_memory",
    "accelerator_vendor",
    "compute_capability",
)
"""Any of these asks for an accelerator, though `accelerators` names none."""
_device_values = attrgetter(*DEVICE_FIELDS)


def asked_accelerators(spec: MachineSpec) -> list[tuple[str, Range]]:
    """Each acceptable accelerator's key, with its counts."""
    asked = [(accelerator_key(choice.name), choice.count) for choice in spec.accelerators]
    if not asked and any(_device_values(spec)):
        asked = [(ANY, _ONE_OR_MORE)]
    if "google" in spec.accelerator_vendor:
        asked += [(_ANY_TPU, counts) for key, counts in asked if key == ANY]
    return asked


def kind_rule(spec: MachineSpec, rules: CloudRules, *, is_type_named: bool) -> TypeRule:
    """A named type may have an accelerator of its own, which the spec need not ask for."""
    if not (asked := asked_accelerators(spec)):
        facet = is_attached if is_type_named else accelerator
        return TypeRule("accelerators", facet, lambda found: not found, _has_unasked_accelerator)
    names_asked = one_of([choice.name for choice in spec.accelerators]) or "accelerator"

    def explain(types: Types) -> str:
        if name := sole_name(types):
            return f"{name} has {counted_devices_of(types) or 'no accelerator'}, not {names_asked}."
        return f"{rules.title} sells no {names_asked}."

    keys = tuple(key for key, _ in asked)
    return TypeRule("accelerators", accelerator, _kind_test(*keys), explain, keys)


def default_vendor_rules(spec: MachineSpec, current: Placement | None) -> Iterator[TypeRule]:
    """Most programs need CUDA. It binds only a new choice, so what runs keeps its own vendor."""
    keys = tuple(key for key, _ in asked_accelerators(spec))
    if spec.accelerator_vendor or _KINDS_BY_WILDCARD.keys().isdisjoint(keys):
        return
    own = accelerator_key(current.accelerator.name) if current and current.accelerator else None

    def accepts(found: TypeAccelerator | None) -> bool:
        return bool(found and (Trait.NVIDIA in found.kinds or found.key in (*keys, own)))

    def explain(types: Types) -> str:
        return f"accelerator_vendor is by default nvidia, which rules out {devices_of(types)}."

    yield TypeRule(DEFAULT_VENDOR, accelerator, accepts, explain, (keys, own))


def count_rule(spec: MachineSpec, asked: list[tuple[str, Range]], rules: CloudRules) -> TypeRule:
    tests = [(_kind_test(key), counts) for key, counts in asked]

    def accepts(found: TypeAccelerator | None) -> bool:
        for is_kind, counts in tests:
            if found and is_kind(found) and _is_count(counts, found.devices):
                return True
        return False

    def explain(types: Types) -> str:
        shown = one_of([str(choice) for choice in spec.accelerators]) or "a whole device"
        if name := sole_name(types):
            limit = rules.host_limit(types[0]._replace(accelerator_count=float(asked[0][1].least)))
            return f"{name} has {counted_devices_of(types)}, not {shown}. {limit or ''}".strip()
        return f"{rules.title} does not sell {shown}, only {counted_devices_of(types)}."

    return TypeRule("accelerator count", accelerator, accepts, explain, tuple(asked))


def device_rules(spec: MachineSpec, rules: CloudRules) -> Iterator[TypeRule]:
    def named(field: str, asked: object) -> Callable[[Types], str]:
        return lambda types: f"{field} is {asked}, which rules out {devices_of(types)}."

    if amount := spec.accelerator_memory:
        unit = "GiB a device"
        yield range_rule("accelerator_memory", accelerator_memory_gib, amount, unit, rules)
    if (vendors := spec.accelerator_vendor) and "any" not in vendors:
        explain = named("accelerator_vendor", one_of(vendors))
        yield TypeRule(
            "accelerator_vendor", accelerator_vendor, vendors.__contains__, explain, vendors
        )
    if level := spec.compute_capability:
        rule = range_rule("compute_capability", compute_capability, level, "", rules)
        yield rule._replace(explain=named("compute_capability", level))
    if total := spec.accelerator_total_memory:
        field, unit = "accelerator_total_memory", "GiB over all devices"
        yield range_rule(field, accelerator_total_memory_gib, total, unit, rules)


def _kind_test(*keys: str) -> Callable[[TypeAccelerator | None], bool]:
    kinds = frozenset[str]().union(*(_KINDS_BY_WILDCARD.get(key, ()) for key in keys))
    return lambda found: bool(found and (found.key in keys or found.kinds & kinds))


def _is_count(counts: Range, count: float) -> bool:
    """A third or a sixth has no last digit, so 0.33 and 0.333 both name the third."""
    if counts.holds(count):
        return True
    digits = len(plain(counts.least).partition(".")[2])
    return digits >= 2 and round(count, 3) != count and counts.holds(round(count, digits))


def _has_unasked_accelerator(types: Types) -> str:
    return f"{types[0].name} has {counted_devices_of(types)}, and the spec asks for no accelerator."
