"""`Resource`: one instance of a Terraform resource, from a state or a plan."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.state.stack import Role


@dataclass(frozen=True)
class Resource:
    module: str
    type: str
    name: str
    index: str | int | None
    values: Mapping[str, Any]
    tainted: bool = False
    provider: str = ""
    """Its provider's address. Only a stored state gives it."""

    @property
    def address(self) -> str:
        index = "" if self.index is None else f"[{json.dumps(self.index, ensure_ascii=False)}]"
        return ".".join(filter(None, (self.module, self.type, self.name))) + index

    @property
    def id(self) -> str:
        return self.values.get("id") or self.address

    @property
    def birth(self) -> str:
        fields = (name for cloud in CLOUDS for name in cloud_named(cloud).terraform.BIRTH_FIELDS)
        return next(filter(None, map(self.values.get, fields)), "") if role_of(self.type) else ""

    def is_terraform_data(self, name: str) -> bool:
        return (self.type, self.name) == ("terraform_data", name)


def stored_resources(state: Mapping[str, Any]) -> list[Resource]:
    """From `state pull`, which starts no provider."""
    return [
        Resource(
            resource.get("module", ""),
            resource["type"],
            resource["name"],
            instance.get("index_key"),
            _untyped(instance["attributes"], resource["type"]),
            instance.get("status") == "tainted",
            instance.get("provider") or resource.get("provider", ""),
        )
        for resource in state.get("resources", ())
        for instance in resource["instances"]
        if resource["mode"] == "managed" and "deposed" not in instance
    ]


def _untyped(values: Mapping[str, Any], resource_type: str) -> Mapping[str, Any]:
    """The state keeps a value of no fixed type beside its type."""
    if resource_type != "terraform_data":
        return values
    return {name: (values.get(name) or {}).get("value") for name in ("input", "triggers_replace")}


def shown_resources(module: Mapping[str, Any]) -> Iterator[Resource]:
    """From a module as `show -json` gives it."""
    for one in module.get("resources", ()):
        if one["mode"] == "managed" and "deposed_key" not in one:
            names = module.get("address", ""), one["type"], one["name"], one.get("index")
            yield Resource(*names, one.get("values", {}), one.get("tainted", False))
    for child in module.get("child_modules", ()):
        yield from shown_resources(child)


def role_of(resource_type: str) -> Role | None:
    for rules in (cloud_named(cloud).terraform for cloud in CLOUDS):
        if resource_type in (*rules.VM_TYPES, rules.GROUP_TYPE):
            return "vm"
        if resource_type == rules.DISK_TYPE:
            return "disk"
    return None
