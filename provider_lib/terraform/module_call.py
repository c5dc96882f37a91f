"""`ModuleCall`: a manifest's entry as a `module` block that holds every setting."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from provider_lib.changes.digests import digest_of
from provider_lib.clouds.changes import option_values
from provider_lib.clouds.names import digest, stem_of
from provider_lib.errors import SpecError
from provider_lib.placement import Placement
from provider_lib.planner.plan import Plan
from provider_lib.spec.manifest import Manifest
from provider_lib.spec.options import MachineOptions
from provider_lib.store.keys import member_key
from provider_lib.terraform.module_settings import GROUP, ModuleSettings, settings_by_number
from provider_lib.terraform.renames import first_names
from provider_lib.terraform.state import ModuleMachine
from provider_lib.terraform.stray_references import check_references
from provider_lib.terraform.written_root import OptionDigests, WrittenCall


@dataclass(frozen=True)
class ModuleCall:
    """One `module` block."""

    module_settings: ModuleSettings
    settings: dict[str, Any]
    options: MachineOptions
    former_names: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    held: Mapping[int, MachineOptions] = field(default_factory=dict)
    """By number, the members that keep the options that they had."""

    @property
    def name(self) -> str:
        return self.module_settings.name

    @property
    def label(self) -> str:
        return label_of(self.name)

    @property
    def address(self) -> str:
        return f"module.{self.label}"

    @property
    def addresses(self) -> list[str]:
        """Those that it has had, and last its own."""
        return [*(f"module.{label_of(name)}" for name in self.former_names), self.address]

    @property
    def cloud(self) -> str:
        return self.module_settings.placement.cloud

    @property
    def keys(self) -> dict[tuple[str, str], str]:
        """The lock's keys of what it makes, by its address and their numbers."""
        name, module_settings = self.name, self.module_settings
        if module_settings.group or not module_settings.is_fleet:
            return {(self.address, GROUP if module_settings.group else "0"): name}
        return {(self.address, str(n)): member_key(name, n) for n in module_settings.members}

    @property
    def digests(self) -> OptionDigests:
        module_settings, digests = self.module_settings, {}
        for number in settings_by_number(self.settings):
            options = self.options if number == GROUP else self.held.get(int(number), self.options)
            digests[number] = digests_of(
                options, self.placement_of(number), module_settings.cluster
            )
        return digests

    def placement_of(self, number: str) -> Placement:
        return (
            self.module_settings.placement
            if number == GROUP
            else self.module_settings.members[int(number)]
        )

    def as_written(self) -> WrittenCall:
        extra = self.options.section(self.cloud).extra
        return WrittenCall(self.name, self.address, self.settings, self.digests, extra)

    def holding(self, members: Iterable[ModuleMachine]) -> "ModuleCall":
        """The call with these members, which the plan leaves where they are, sent what they had."""
        held = {
            int(member.number): MachineOptions.parse(member.sent_options)
            for member in members
            if member.module in self.addresses and member.sent_options is not None
        }
        settings = self.module_settings.settings(self.settings["scope"], self.options, held)
        return replace(self, settings=settings, held=held) if held else self

    def only(self, kept: Collection[tuple[str, str]]) -> "ModuleCall | None":
        """The call without the machines that are not kept, or None if none is."""
        if not any(at in kept for at in self.keys):
            return None
        machines = {
            n: one for n, one in self.settings["machines"].items() if (self.address, n) in kept
        }
        fewer = {"machines": machines, "numbers": list(machines)}
        return replace(self, settings=self.settings | fewer)


def digests_of(options: MachineOptions, placed: Placement, cluster: bool) -> dict[str, str]:
    """The values are in the root too, but not in a form that can be read back."""
    values = option_values(options, placed, cluster)
    return {name: digest_of(name, values[name]) for name in sorted(values)}


def label_of(name: str) -> str:
    """The name itself where Terraform takes it. No such name ends as a cleaned one does."""
    if re.fullmatch(r"(?!.*--[0-9a-f]{8}$)[A-Za-z_][\w-]*", name, re.ASCII):
        return name
    return f"{stem_of(name)}--{digest(name)}"


def calls_of(
    plan: Plan, manifest: Manifest, scope: str, known_first_names: Mapping[str, str] | None = None
) -> list[ModuleCall]:
    firsts = first_names(manifest, known_first_names or {})
    return [
        _call(
            replace(ModuleSettings.of(one), first_name=firsts[name]), one.options, manifest, scope
        )
        for name, one in sorted({**plan.machines, **plan.fleets}.items())
    ]


def _call(
    module_settings: ModuleSettings, options: MachineOptions, manifest: Manifest, scope: str
) -> ModuleCall:
    try:
        warnings = check_references(options, module_settings.placement.cloud)
        settings = module_settings.settings(scope, options)
    except SpecError as error:
        raise manifest.locate(error, module_settings.name) from None
    formers = manifest.former_names.get(module_settings.name, ())
    named = tuple(
        f"{module_settings.name}: {warning}" for warning in (*settings["notes"], *warnings)
    )
    return ModuleCall(module_settings, settings, options, formers, named)
