"""A named test of a type, and the words with which it tells what it removed."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from provider_lib.catalog.model import MachineType
from provider_lib.clouds.rules import CloudRules
from provider_lib.placement import Placement
from provider_lib.resolver.index import Facet
from provider_lib.resolver.names import one_of
from provider_lib.spec.amounts import Range

_OF_THE_HOST = ("cpus", "memory")

Types = Sequence[MachineType]


class TypeRule(NamedTuple):
    name: str
    """The spec's field, where the rule comes from one."""
    facet: Facet
    accepts: Callable[[Any], bool]
    explain: Callable[[Types], str]
    """Why it removes all of these types."""
    given: Hashable = None
    """All that `accepts` depends on, so that the types it passes are looked up only once."""
    not_set_up: Callable[[Placement], str | None] | None = None
    """For what a type may have only if it is launched so: why a machine that exists lacks it."""

    def passes(self, machine: MachineType, rules: CloudRules) -> bool:
        return self.accepts(self.facet(machine, rules))


def range_rule(field: str, facet: Facet, asked: Range, unit: str, rules: CloudRules) -> TypeRule:
    least, most = float(asked.least), float(asked.most or "inf")

    def explain(types: Types) -> str:
        amounts: set[Any] = {facet(machine, rules) for machine in types} - {None}
        has = nearest(amounts, asked) if amounts else "no published"
        limits = {rules.host_limit(machine) for machine in types}
        limit = limits.pop() if len(limits) == 1 and field in _OF_THE_HOST else None
        these = subject_and_verb(types, rules, "has", "have")
        return f"{field} is {asked}, but {these} {has} {unit}. {limit or ''}".strip()

    return TypeRule(
        field, facet, lambda amount: least <= (amount or -1) <= most, explain, (least, most)
    )


def nearest(amounts: Iterable[float], asked: Range) -> str:
    """The amounts on either side of a range that holds none of them."""
    amounts = sorted(amounts)
    below = [amount for amount in amounts if amount < asked.least]
    above = amounts[len(below) :]
    if below and above:
        return f"{below[-1]:,.6g} or {above[0]:,.6g}"
    bound = "" if len(amounts) == 1 else "at most " if below else "at least "
    return f"{bound}{below[-1] if below else above[0]:,.6g}"


def names_of(types: Types) -> list[str]:
    return list(dict.fromkeys(machine.name for machine in types))


def sole_name(types: Types) -> str | None:
    return types[0].name if len(names_of(types)) == 1 else None


def devices_of(types: Types) -> str:
    return one_of(sorted({one.accelerator or one.name for one in types}), joiner="and")


def counted_devices_of(types: Types) -> str:
    pairs = {(one.accelerator, one.accelerator_count) for one in types if one.accelerator}
    return one_of([f"{name}:{count:g}" for name, count in sorted(pairs)], most=8)


def subject_and_verb(types: Types, rules: CloudRules, singular: str, plural: str) -> str:
    """A sentence's subject and verb, for the types that were still in the running."""
    if name := sole_name(types):
        return f"{name} {singular}"
    if len({machine.accelerator for machine in types}) == 1 and types[0].accelerator:
        return f"{rules.title}'s remaining types with {counted_devices_of(types)} {plural}"
    return f"{rules.title}'s remaining types {plural}"
