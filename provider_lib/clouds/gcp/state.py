"""Reads Compute Engine's resources back from an exported stack."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from provider_lib.catalog.accelerators import ALIASES
from provider_lib.clouds import state
from provider_lib.clouds.boot import TABLE_KEY
from provider_lib.clouds.gcp import local_ssd
from provider_lib.clouds.state import DiskFacts, GroupFacts, Resource, VmFacts, at
from provider_lib.placement import Accelerator, Disk, LocalSsd, Reserved

_TPU_TYPE = "gcp:tpu/v2Vm:V2Vm"
VM_TYPES = ("gcp:compute/instance:Instance", _TPU_TYPE)
DISK_TYPE = "gcp:compute/disk:Disk"
NIC_TYPE = None
PARTS_OF_A_VM = ()
DISK_KEY = ("diskEncryptionKey", "kmsKeySelfLink")
DISK_SOURCE = ("snapshot",)
SENT_PATHS = {"boot_data": "metadata.user-data metadata.startup-script"}
GROUP_TYPE = "gcp:compute/regionInstanceGroupManager:RegionInstanceGroupManager"
_TEMPLATE_TYPE = "gcp:compute/instanceTemplate:InstanceTemplate"

STOPPED = ("STOPPING", "STOPPED", "TERMINATED", "SUSPENDING", "SUSPENDED", "PREEMPTED")


def read_vm(resource: Resource) -> VmFacts:
    inputs = resource["inputs"]
    status = at(resource, "outputs", "currentStatus") or at(resource, "outputs", "state")
    if resource["type"] == _TPU_TYPE:
        vm = _tpu(inputs)
    else:
        boot = at(inputs, "bootDisk", "initializeParams")
        ssd_count = len(at(inputs, "scratchDisks") or ())
        vm = _instance(inputs, inputs["zone"], _disk(boot), at(boot, "image"), ssd_count)
    return replace(vm, stopped=status in STOPPED)


def read_disk(resource: Resource) -> DiskFacts:
    inputs = resource["inputs"]
    disk = state.data_disk(resource, _disk(inputs), at(inputs, "labels"))
    return DiskFacts(_region(inputs["zone"]), inputs["zone"], disk)


def was_never_attached(disk: Resource) -> bool:
    """Compute Engine's Disk has `lastAttachTimestamp`, which outlasts the VM."""
    return not at(disk, "outputs", "lastAttachTimestamp")


def read_group(resource: Resource, siblings: Sequence[Resource]) -> GroupFacts:
    inputs = resource["inputs"]
    template = state.template_in(inputs["region"], siblings, _TEMPLATE_TYPE)
    zones = tuple(inputs["distributionPolicyZones"])
    boot = at(template, "disks", 0)
    ssd_count = sum(at(disk, "type") == "SCRATCH" for disk in at(template, "disks"))
    boot_disk = _disk(boot, "diskType", "diskSizeGb")
    vm = _instance(template, zones[0], boot_disk, at(boot, "sourceImage"), ssd_count)
    selections = at(inputs, "instanceFlexibilityPolicy", "instanceSelections") or ()
    ranked = sorted(selections, key=lambda selection: selection["rank"])
    types = tuple(selection["machineTypes"][0] for selection in ranked)
    return GroupFacts(vm, int(at(inputs, "targetSize") or 0), types or (vm.instance_type,), zones)


def _instance(inputs: Any, zone: str, boot_disk: Disk, image: Any, ssd_count: int) -> VmFacts:
    reserved = at(inputs, "reservationAffinity", "specificReservation", "values", 0)
    is_bound = at(inputs, "scheduling", "provisioningModel") == "RESERVATION_BOUND"
    kind = "capacity-block" if is_bound else "reservation"
    vm = VmFacts(
        _region(zone),
        zone,
        inputs["machineType"].rpartition("/")[2],
        spot=bool(at(inputs, "scheduling", "preemptible")),
        boot_disk=boot_disk,
        accelerator=_attached_gpus(at(inputs, "guestAccelerators", 0)),
        reservation=Reserved(reserved, kind) if reserved else None,
    )
    # A refresh turns a family or a short name into the link of the image that it gave.
    as_given = None if str(image).startswith("https://") else image
    vm = state.marked_vm(vm, at(inputs, "labels"), as_given, at(inputs, "metadata", TABLE_KEY))
    if not ssd_count or "local" not in vm.mounts:
        return vm
    added = LocalSsd(ssd_count * local_ssd.DEVICE_GIB, ssd_count, vm.mounts["local"], attached=True)
    return replace(vm, added_ssd=added)


def _tpu(inputs: Any) -> VmFacts:
    zone, scheduling = inputs["zone"], at(inputs, "schedulingConfig")
    vm = VmFacts(
        _region(zone),
        zone,
        f"tpu-{inputs['acceleratorType']}",
        spot=bool(at(scheduling, "spot")),
        # The TPU API names no reservation.
        reservation=Reserved("") if at(scheduling, "reserved") else None,
    )
    return state.marked_vm(vm, at(inputs, "labels"), None, at(inputs, "metadata", TABLE_KEY))


def _attached_gpus(gpus: Any) -> Accelerator | None:
    name = ALIASES.get(str(at(gpus, "type")).rpartition("/")[2])
    return Accelerator(name, int(at(gpus, "count"))) if name and at(gpus, "count") else None


def _disk(inputs: Any, type_field: str = "type", size_field: str = "size") -> Disk:
    names = (type_field, size_field, "provisionedIops", "provisionedThroughput")
    return state.disk_of(*(at(inputs, name) for name in names))


def _region(zone: str) -> str:
    return zone.rpartition("-")[0]
