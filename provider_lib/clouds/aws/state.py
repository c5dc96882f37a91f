"""Reads EC2's resources back from an exported stack."""

import base64
from collections.abc import Sequence
from typing import Any

from provider_lib.clouds import state
from provider_lib.clouds.state import DiskFacts, GroupFacts, Resource, VmFacts, at
from provider_lib.placement import Disk, Reserved

VM_TYPES = ("aws:ec2/instance:Instance",)
DISK_TYPE = "aws:ebs/volume:Volume"
NIC_TYPE = None
PARTS_OF_A_VM = ()
DISK_KEY = ("kmsKeyId",)
DISK_SOURCE = ("snapshotId",)
SENT_PATHS = {
    "boot_data": "userData user_data",
    "key_name": "keyName key_name",
    "ssh_key": "publicKey public_key",
}
GROUP_TYPE = "aws:autoscaling/group:Group"
_TEMPLATE_TYPE = "aws:ec2/launchTemplate:LaunchTemplate"
STOPPED = ("stopping", "stopped")


def read_vm(resource: Resource) -> VmFacts:
    inputs = resource["inputs"]
    vm = VmFacts(
        inputs["region"],
        _zones(at(inputs, "tags"))[0],
        inputs["instanceType"],
        spot=at(inputs, "instanceMarketOptions", "marketType") == "spot",
        boot_disk=_ebs(at(inputs, "rootBlockDevice")),
        reservation=_reservation(inputs),
        stopped=at(resource, "outputs", "instanceState") in STOPPED,
    )
    return state.marked_vm(vm, at(inputs, "tags"), at(inputs, "ami"), at(inputs, "userData"))


def read_disk(resource: Resource) -> DiskFacts:
    inputs, tags = resource["inputs"], at(resource, "inputs", "tags")
    disk = state.disk_of(*(at(inputs, name) for name in ("type", "size", "iops", "throughput")))
    return DiskFacts(inputs["region"], _zones(tags)[0], state.data_disk(resource, disk, tags))


def was_never_attached(disk: Resource) -> bool:
    """EC2 keeps no record of it. So a volume is made only once its VM is up."""
    return False


def read_group(resource: Resource, siblings: Sequence[Resource]) -> GroupFacts:
    inputs, mix = resource["inputs"], at(resource, "inputs", "mixedInstancesPolicy")
    template = state.template_in(inputs["region"], siblings, _TEMPLATE_TYPE)
    overrides = at(mix, "launchTemplate", "overrides") or [template]
    types = tuple(override["instanceType"] for override in overrides)
    tags = at(template, "tags")
    zones = _zones(tags)
    vm = VmFacts(
        inputs["region"],
        zones[0],
        types[0],
        spot=at(mix, "instancesDistribution", "onDemandPercentageAboveBaseCapacity") == 0,
        boot_disk=_ebs(at(template, "blockDeviceMappings", 0, "ebs")),
        reservation=_reservation(template),
    )
    user_data = base64.b64decode(at(template, "userData") or "").decode(errors="replace")
    vm = state.marked_vm(vm, tags, at(template, "imageId"), user_data)
    least, most = int(inputs["minSize"]), int(inputs["maxSize"])
    count = int(inputs.get("desiredCapacity", most)) if least < most else most
    bounds = (least, most) if least < most else None
    return GroupFacts(vm, count, types, tuple(filter(None, zones)), bounds)


def _zones(tags: Any) -> list[str]:
    """A resource's own zone is a name, which differs between accounts, so a mark holds the id."""
    return str(at(tags, "vmfit-zone") or state.HIDDEN_ZONE).split(" ")


def _ebs(device: Any) -> Disk:
    names = ("volumeType", "volumeSize", "iops", "throughput")
    return state.disk_of(*(at(device, name) for name in names))


def _reservation(inputs: Any) -> Reserved | None:
    target = at(inputs, "capacityReservationSpecification", "capacityReservationTarget")
    market = at(inputs, "instanceMarketOptions", "marketType")
    kind = "capacity-block" if market == "capacity-block" else "reservation"
    return Reserved(found, kind) if (found := at(target, "capacityReservationId")) else None
