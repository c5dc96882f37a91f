"""Reads Azure's resources back from an exported stack."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from provider_lib.clouds import state
from provider_lib.clouds.state import DiskFacts, GroupFacts, Resource, VmFacts, at
from provider_lib.placement import Reserved

VM_TYPES = ("azure-native:compute:VirtualMachine",)
DISK_TYPE = "azure-native:compute:Disk"
NIC_TYPE = "azure-native:network:NetworkInterface"
PARTS_OF_A_VM = ("azure-native:compute:VirtualMachineExtension",)
DISK_KEY = ()
DISK_SOURCE = ("creationData", "sourceResourceId")
SENT_PATHS = {
    "boot_data": "osProfile.customData virtualMachineProfile.osProfile.customData "
    "custom_data os_profile.0.custom_data",
    "ssh_key": "osProfile.linuxConfiguration.ssh.publicKeys.0.keyData admin_ssh_key.0.public_key",
}
GROUP_TYPE = "azure-native:compute:VirtualMachineScaleSet"

_STOPPED = ("stopping", "stopped", "deallocating", "deallocated")


def read_vm(resource: Resource) -> VmFacts:
    inputs = resource["inputs"]
    statuses = at(resource, "outputs", "instanceView", "statuses") or ()
    stopped = any(str(at(one, "code")).removeprefix("PowerState/") in _STOPPED for one in statuses)
    return replace(_vm(inputs, inputs, inputs["hardwareProfile"]["vmSize"]), stopped=stopped)


def read_disk(resource: Resource) -> DiskFacts:
    inputs = resource["inputs"]
    names = ("diskSizeGB", "diskIOPSReadWrite", "diskMBpsReadWrite")
    disk = state.disk_of(at(inputs, "sku", "name"), *(at(inputs, name) for name in names))
    # A zone-redundant disk has no zone, and follows a VM in any.
    zone = state.HIDDEN_ZONE if disk.type.endswith("_ZRS") else at(inputs, "zones", 0)
    return DiskFacts(inputs["location"], zone, state.data_disk(resource, disk, at(inputs, "tags")))


def was_never_attached(disk: Resource) -> bool:
    """Azure's Disk has `lastOwnershipUpdateTime`, set whenever it is attached or detached."""
    return not at(disk, "outputs", "lastOwnershipUpdateTime")


def read_group(resource: Resource, siblings: Sequence[Resource]) -> GroupFacts:
    inputs = resource["inputs"]
    sizes = at(inputs, "skuProfile", "vmSizes") or [inputs["sku"]]
    types = tuple(size["name"] for size in sizes)
    vm = _vm(inputs, at(inputs, "virtualMachineProfile"), types[0])
    count = int(at(inputs, "sku", "capacity") or 0)
    return GroupFacts(vm, count, types, tuple(at(inputs, "zones") or ()))


def _vm(inputs: Any, profile: Any, size: str) -> VmFacts:
    storage = at(profile, "storageProfile")
    disk_type = at(storage, "osDisk", "managedDisk", "storageAccountType")
    reserved = at(profile, "capacityReservation", "capacityReservationGroup", "id")
    vm = VmFacts(
        inputs["location"],
        at(inputs, "zones", 0),
        size,
        spot=at(profile, "priority") == "Spot",
        boot_disk=state.disk_of(disk_type, at(storage, "osDisk", "diskSizeGB")),
        reservation=Reserved(reserved) if reserved else None,
    )
    table = base64.b64decode(at(profile, "userData") or "").decode(errors="replace")
    return state.marked_vm(vm, at(inputs, "tags"), _image(at(storage, "imageReference")), table)


def _image(reference: Any) -> str | None:
    parts = [at(reference, name) for name in ("publisher", "offer", "sku", "version")]
    ids = (
        at(reference, name) for name in ("id", "communityGalleryImageId", "sharedGalleryImageId")
    )
    return ":".join(parts) if all(parts) else next(filter(None, ids), None)
