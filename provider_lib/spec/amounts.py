"""Exact amounts and ranges: `8`, `8+`, `8-32`, `500m+`, `65536Mi+`, `8x`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.form import as_text

MOST_VCPUS = 4_096
MOST_MEMORY_GIB = 65_536
_CAPABILITY_WITHOUT_ITS_DOT = 30
# Far above any real amount, and small enough for every later sum to stay exact.
MOST_OF_ANYTHING = 10**12

Units = Mapping[str, Decimal]

NO_UNITS: Units = {"": Decimal(1)}
CPU_UNITS: Units = {**NO_UNITS, "m": Decimal("0.001")}
GIB_UNITS: Units = NO_UNITS | {
    prefix + suffix: Decimal(1024) ** power
    for prefix, power in (("m", -1), ("g", 0), ("t", 1))
    for suffix in ("", "b", "i", "ib")
}

_AMOUNT = r"([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(e[+-]?[0-9]{1,2})?\s*([a-z]{0,3})"
_RANGE = re.compile(rf"{_AMOUNT}\s*(?:(\+)|-\s*{_AMOUNT})?")
_PER_VCPU = re.compile(rf"({_AMOUNT})x\s*\+?")


@dataclass(frozen=True, slots=True)
class Range:
    """Both ends are included. With `per_vcpu`, `least` is an amount for each vCPU."""

    least: Decimal
    most: Decimal | None
    per_vcpu: bool = False

    def holds(self, amount: float) -> bool:
        return float(self.least) <= amount and (self.most is None or amount <= float(self.most))

    def __str__(self) -> str:
        least = plain(self.least)
        if self.most is None:
            return f"{least}x" if self.per_vcpu else f"{least}+"
        return least if self.most == self.least else f"{least}-{plain(self.most)}"


def plain(amount: Decimal | float) -> str:
    """A number with no exponent and no trailing zeros."""
    return format(Decimal(str(amount)).normalize(), "f")


def parse_range(value: object, units: Units, forms: str) -> Range:
    """`forms` shows the user what may be written, when the value is none of them."""
    if isinstance(value, Range):
        return value
    match = _RANGE.fullmatch(as_text(value).lower())
    low, low_power, low_unit, open_ended, high, high_power, high_unit = (
        match.groups("") if match else ("",) * 7
    )
    if not match or low_unit not in units or high_unit not in units:
        raise SpecError(f"cannot read {quoted(value)}. Write it as {forms}.")
    # In 32-64GB the one unit serves both ends, but in 1-2500m the first end is a whole CPU.
    low_unit = low_unit or (high_unit if units is GIB_UNITS else "")
    least = Decimal(low + low_power) * units[low_unit]
    most = Decimal(high + high_power) * units[high_unit] if high else None if open_ended else least
    if not least:
        raise SpecError(f"{quoted(value)} must be above zero. Raise it, or leave the field out.")
    if most is not None and most < least:
        raise SpecError(f"{quoted(value)} runs backwards. Put the smaller amount first.")
    return _within(Range(least, most), MOST_OF_ANYTHING, "")


def parse_cpus(value: object) -> Range:
    return _within(parse_range(value, CPU_UNITS, "8, 8+, 8-32 or 500m+"), MOST_VCPUS, " vCPUs")


def parse_memory(value: object) -> Range:
    forms = "32, 32+, 32-64, 32GB+, 65536Mi+ or 8x"
    if isinstance(value, str) and (ratio := _PER_VCPU.fullmatch(value.strip().lower())):
        memory = Range(parse_amount(ratio[1], GIB_UNITS, forms), None, True)
    else:
        memory = parse_range(value, GIB_UNITS, forms)
    return _within(memory, MOST_MEMORY_GIB, " GiB of memory")


def parse_gib_range(value: object) -> Range:
    return parse_range(value, GIB_UNITS, "24, 24+, 24-80 or 1TB+")


def parse_work(value: object) -> Range:
    """A measured figure is never just a round number, so one amount alone is a floor."""
    amount = parse_range(value, NO_UNITS, "1.5+ or 0.8-1.2")
    return Range(amount.least, None) if amount.most == amount.least else amount


def parse_capability(value: object) -> Range:
    amount = parse_range(value, NO_UNITS, "8.0+ or 7.5-8.9")
    if (amount.most or amount.least) >= _CAPABILITY_WITHOUT_ITS_DOT:
        raise SpecError(f"{quoted(value)} is no compute capability. For sm_80, write 8.0+.")
    return amount


def parse_amount(value: object, units: Units, forms: str) -> Decimal:
    amount = parse_range(value, units, forms)
    if amount.most != amount.least:
        raise SpecError(f"{quoted(value)} is a range. Give one amount, such as {forms}.")
    return amount.least


def parse_size_gib(value: object) -> int:
    """Disks are sold in whole GiB, so a part of one is rounded up."""
    return int(parse_amount(value, GIB_UNITS, "100, 100GB or 2TB").to_integral_value("ROUND_UP"))


def parse_floor(value: object) -> int:
    floor = parse_range(value, NO_UNITS, "a plain number, such as 5000")
    if floor.most not in (None, floor.least):
        raise SpecError(f"{quoted(value)} is a range, but this is a floor. Give its lower end.")
    return int(floor.least.to_integral_value("ROUND_UP"))


def parse_usd(value: object) -> Decimal:
    return parse_amount(as_text(value).removeprefix("$"), NO_UNITS, "2.5, in USD an hour")


def _within(amount: Range, limit: int, unit: str) -> Range:
    if (amount.most or amount.least) > limit:
        raise SpecError(f"{amount} is over the limit of {limit:,}{unit}. Ask for less.")
    return amount


def exact(parse: Callable[[object], Any], show: Callable[[Any], Any]) -> tuple[Any, ...]:
    """The annotations of a field that is typed as a number or as text."""
    schema = WithJsonSchema({"type": ["string", "number"]})
    return PlainValidator(parse), PlainSerializer(show), schema


Cpus = Annotated[Range, *exact(parse_cpus, str)]
Memory = Annotated[Range, *exact(parse_memory, str)]
Capability = Annotated[Range, *exact(parse_capability, str)]
GibRange = Annotated[Range, *exact(parse_gib_range, str)]
Work = Annotated[Range, *exact(parse_work, str)]
SizeGib = Annotated[int, *exact(parse_size_gib, int)]
Floor = Annotated[int, *exact(parse_floor, int)]
UsdPerHour = Annotated[Decimal, *exact(parse_usd, plain)]
