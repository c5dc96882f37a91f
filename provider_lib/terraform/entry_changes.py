"""What a new entry in the placements file does to the machines that exist."""

from collections.abc import Iterator, Mapping
from typing import Any

from provider_lib.changes.change import Change
from provider_lib.changes.compare import Deployed, compare
from provider_lib.clouds import cloud_named
from provider_lib.placement import Placement
from provider_lib.terraform.module_settings import GROUP
from provider_lib.terraform.placements_file import Entry
from provider_lib.terraform.state import ModuleMachine


def changes_of(anchored: list[ModuleMachine], entry: Entry, name: str) -> dict[str, Change]:
    changes, group = {}, entry.locked(name).fleets.get(name)
    for machine in anchored:
        was = Deployed(machine.placement, group=machine.observed().group, has_vm=machine.runs)
        if record := entry.records.get(machine.number):
            placed = Placement.from_dict(record["placement"])
            now = Deployed(placed, group=group if machine.number == GROUP else None)
            changes[machine.key] = compare(was, now)
        else:
            lost = machine.placement.deletable_disks
            changes[machine.key] = Change("updated", ("it is removed",), lost)
    return changes


def disks_deleted(
    shown: Mapping[str, Any], machines: list[ModuleMachine]
) -> Iterator[tuple[ModuleMachine, str]]:
    """The address of each data disk whose data a saved plan deletes, with its machine."""
    actions = {
        one["address"]: one["change"]["actions"] for one in shown.get("resource_changes", ())
    }
    for machine in filter(lambda one: one.is_anchored, machines):
        leaves = cloud_named(machine.placement.cloud).terraform.LEAVES_RETAINED_DISKS
        for disk in machine.disks:
            done = actions.get(disk.address, ())
            is_left = leaves and done == ["delete"] and disk in machine.retained_disks
            if "delete" in done and not is_left:
                yield machine, disk.address
