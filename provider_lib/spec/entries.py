"""One machine or fleet as it is typed: a flat mapping, split into the models that it holds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from provider_lib.errors import SpecError, quoted
from provider_lib.spec import renames
from provider_lib.spec.fleet import FLEET_FIELDS, FleetSpec
from provider_lib.spec.form import field_hint, fields_among
from provider_lib.spec.image_ids import check_images
from provider_lib.spec.machine import SPEC_FIELDS, MachineSpec
from provider_lib.spec.options import OPTION_FIELDS, MachineOptions

MACHINE_ENTRY_FIELDS = SPEC_FIELDS | OPTION_FIELDS
FLEET_ENTRY_FIELDS = MACHINE_ENTRY_FIELDS | FLEET_FIELDS
MOST_NAME_LENGTH = 200


@dataclass(frozen=True)
class MachineEntry:
    spec: MachineSpec
    options: MachineOptions
    fields: Mapping[str, Any]
    """The flat mapping that it was made from."""

    @classmethod
    def parse(cls, value: object) -> Self:
        fields = named_fields(value, MACHINE_ENTRY_FIELDS)
        return cls(*_spec_and_options(fields), fields)


@dataclass(frozen=True)
class FleetEntry:
    spec: MachineSpec
    options: MachineOptions
    fleet: FleetSpec
    fields: Mapping[str, Any]
    """The flat mapping that it was made from."""

    @classmethod
    def parse(cls, value: object) -> Self:
        fields = named_fields(value, FLEET_ENTRY_FIELDS)
        fleet = FleetSpec.parse(_only(fields, FLEET_FIELDS))
        return cls(*_spec_and_options(fields), fleet, fields)


def check_entry_name(name: str) -> None:
    if len(name) > MOST_NAME_LENGTH:
        raise SpecError(f"the name is over the limit of {MOST_NAME_LENGTH} characters. Shorten it.")
    if "::" in name:
        raise SpecError("Pulumi keeps :: for its own use, so a name cannot hold it. Rename it.")
    if not name or not name.isprintable():
        raise SpecError(f"{quoted(name)} is not a name. Use visible characters.")


def named_fields(value: object, known: Collection[str]) -> dict[str, Any]:
    return fields_among(value, known, {}, _hint)


def _hint(name: str, known: Collection[str]) -> str:
    if name == renames.FIELD:
        return " Only a manifest's entry has it. In a program, use the engine's aliases or `moved`."
    if name in FLEET_FIELDS and "cpus" in known:
        return " Only a fleet has it, so make this a fleet."
    if ":" in name:
        return " Put a space after the colon."
    return field_hint(name, sorted(known))


def _spec_and_options(fields: Mapping[str, Any]) -> tuple[MachineSpec, MachineOptions]:
    spec = MachineSpec.parse(_only(fields, SPEC_FIELDS))
    options = MachineOptions.parse(_only(fields, OPTION_FIELDS))
    check_images(options)
    return spec, options


def _only(fields: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: entry for name, entry in fields.items() if name in names}
