"""What a placement records of its type, so that it can be judged without the catalog."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from provider_lib.catalog.model import MachineType, Trait
from provider_lib.placement import Accelerator, Placement
from provider_lib.resolver.context import Context

# A field that both have under one name is copied as it is.
_COPIED = sorted({*MachineType._fields} & {*Placement.__slots__} - {"accelerator", "traits"})


@lru_cache(maxsize=1024)
def facts_of(machine: MachineType) -> Mapping[str, Any]:
    """The fields of a placement that its type alone decides."""
    device = machine.accelerator
    return {name: getattr(machine, name) for name in _COPIED} | {
        "instance_type": machine.name,
        "accelerator": Accelerator(device, machine.accelerator_count) if device else None,
        "traits": tuple(sorted(map(str, machine.traits))),
    }


def machine_of(placement: Placement, context: Context) -> MachineType:
    """The placement's own record of its type, with what only the catalog knows of it."""
    accelerator, ssd = placement.accelerator, placement.local_disk
    key = placement.instance_type
    if accelerator and Trait.ATTACHED in placement.traits:
        key += f"+{accelerator}"
    recorded = {name: getattr(placement, name) for name in _COPIED} | {
        "key": key,
        "name": placement.instance_type,
        "accelerator": accelerator.name if accelerator else None,
        "accelerator_count": accelerator.count if accelerator else 0,
        "traits": frozenset(placement.traits),
    }
    if listed := context.catalog.cloud(placement.cloud).types.get(key):
        recorded["cpu_vendor"] = placement.cpu_vendor or listed.cpu_vendor
        recorded["cpu_speed"] = placement.cpu_speed or listed.cpu_speed
        return listed._replace(**recorded)
    if ssd and not ssd.attached:
        recorded |= {"local_ssd_gib": ssd.size_gib, "local_ssd_count": ssd.count}
    return MachineType(**recorded)
