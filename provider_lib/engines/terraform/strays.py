"""Puts in the state, as tainted, what a provider has made and then lost hold of.

The engine then replaces or removes it like anything else that is half made. `import` would not
do: until a `taint` followed, the state would say that a failed VM runs.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.names import digest
from provider_lib.engines.terraform.workspace import Log, Workspace
from provider_lib.errors import VmfitError
from provider_lib.terraform.pins import pins_in
from provider_lib.terraform.resources import Resource, stored_resources

_MODULE_KEY = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')


def take_in_strays(workspace: Workspace, planned: Log, applied: Log, plan_file: str) -> None:
    if "create" not in applied.failed.values():
        return
    state = workspace.state()
    if not (strays := list(_strays(stored_resources(state), planned, applied))):
        return
    for stray in strays:
        _add(
            state, replace(stray, provider=stray.provider or _default(workspace, plan_file, stray))
        )
    # The engine refuses this serial if another run has written meanwhile.
    state["serial"] += 1
    try:
        workspace.push(state, Path(f"{plan_file}.state"))
    except VmfitError as error:
        ids = ", ".join(stray.id for stray in strays)
        raise VmfitError(f"{error}\nA failed create has left {ids}. Delete it by hand.") from None


def _strays(stored: list[Resource], planned: Log, applied: Log) -> Iterator[Resource]:
    ours, held = pins_in(stored), {one.id.lower() for one in stored}
    for address, text in applied.errors:
        if applied.failed.get(address) != "create" or address not in planned.changes:
            continue
        type_ = planned.changes[address].type
        module, _, rest = address.rpartition(f".{type_}.")
        beside = [one for one in stored if one.module == module and one.type != "terraform_data"]
        ids = [one.id for one in beside]
        found = (cloud_named(cloud).terraform.left_behind(type_, text, ids) for cloud in CLOUDS)
        if module in ours and (id_ := next(filter(None, found), None)) and id_.lower() not in held:
            name, _, index = rest.removesuffix("]").partition("[")
            provider = beside[0].provider if beside else ""
            key = json.loads(index or "null")
            yield Resource(module, type_, name, key, {"id": id_}, tainted=True, provider=provider)


def _default(workspace: Workspace, plan_file: str, stray: Resource) -> str:
    changes = workspace.show(plan_file)["resource_changes"]
    source = next(one["provider_name"] for one in changes if one["address"] == stray.address)
    return f"provider[{json.dumps(source)}]"


def _add(state: Mapping[str, Any], stray: Resource) -> None:
    """The next refresh reads the rest of it. Its dependencies order a removal with no module."""
    block = _block_of(state, stray)
    in_module = (one for one in state["resources"] if one.get("module") == stray.module)
    made_before = (
        _address(one)
        for one in in_module
        if one is not block and one["mode"] == "managed"
        if all(_address(block) not in its.get("dependencies", ()) for its in one["instances"])
    )
    instance = {
        "status": "tainted",
        "schema_version": 0,
        "attributes": stray.values,
        "dependencies": sorted(made_before),
    }
    if stray.index is not None:
        instance["index_key"] = stray.index
    # It was to be made before the old one went, which therefore still has the address.
    if any(one.get("index_key") == stray.index for one in block["instances"]):
        instance["deposed"] = digest(stray.id)[:8]
    block["instances"].append(instance)


def _block_of(state: Mapping[str, Any], stray: Resource) -> dict[str, Any]:
    """The entry that holds all of a resource's instances. It is added if there is none."""
    names = {"module": stray.module, "mode": "managed", "type": stray.type, "name": stray.name}
    for block in state["resources"]:
        if names.items() <= block.items():
            return block
    state["resources"].append({**names, "provider": stray.provider, "instances": []})
    return state["resources"][-1]


def _address(block: Mapping[str, Any]) -> str:
    """As a dependency has it, with no key after any module."""
    return ".".join([_MODULE_KEY.sub("", block["module"]), block["type"], block["name"]])
