"""EBS. Source: the EC2 API's CreateVolume, and the EBS user guide's pages on volume types."""

import re
from functools import partial

from provider_lib.catalog.model import MachineType, Trait
from provider_lib.clouds.disk_types import (
    Ceiling,
    DiskSupport,
    Meters,
    ProvisionedDisk,
    TierOption,
    metered,
)
from provider_lib.clouds.rules import DiskPlace, SnapshotPlace
from provider_lib.placement import Disk

_MOST_IOPS_WITHOUT_NITRO = 32_000
# For delisted types, whose limit the catalog lacks. Most Nitro types share 28 attachments among the
# network card, the root volume and the instance store (EC2 user guide, "Amazon EBS volume limits").
_SHARED_ATTACHMENTS = 28
_IO2_PRICE_BANDS = {
    "io2.iops1": (0, 32_000),
    "io2.iops2": (32_000, 64_000),
    "io2.iops3": (64_000, 256_000),
}


def _io2_meters(disk: Disk) -> Meters:
    iops = disk.iops or 0
    bands = {name: min(iops, top) - foot for name, (foot, top) in _IO2_PRICE_BANDS.items()}
    return {"io2.gib": disk.size_gib} | {name: units for name, units in bands.items() if units > 0}


GP3 = ProvisionedDisk(
    name="gp3",
    least_gib=1,
    most_gib=65_536,
    least_iops=3_000,
    most_iops=80_000,
    most_iops_per_gib=500,
    usual_throughput=125,
    most_throughput=2_000,
    meters=partial(metered, free_iops=3_000, free_throughput=125),
)
IO2 = ProvisionedDisk(
    name="io2",
    least_gib=4,
    most_gib=65_536,
    least_iops=100,
    most_iops=256_000,
    most_iops_per_gib=1_000,
    most_throughput=4_000,
    most_throughput_per_iops=0.256,
    meters=_io2_meters,
)

TIERS = {
    "low": (TierOption(GP3, 3_000),),
    "medium": (TierOption(GP3, 3_500),),
    "high": (TierOption(GP3, 7_000),),
    "ultra": (TierOption(IO2, 20_000),),
}
# The tier of each type that an adopted VM may have. The price list has no gp3a or io2a.
UNCHOSEN_TYPES = {
    **dict.fromkeys(("standard", "sc1", "st1"), "low"),
    **dict.fromkeys(("gp2", "gp3a"), "medium"),
    **dict.fromkeys(("io1", "io2a"), "ultra"),
}
_TYPES = frozenset({GP3.name, IO2.name})


def disk_support(machine: MachineType) -> DiskSupport:
    iops = machine.max_iops
    if Trait.NITRO not in machine.traits:
        iops = min(iops or _MOST_IOPS_WITHOUT_NITRO, _MOST_IOPS_WITHOUT_NITRO)
    ceiling = Ceiling(
        iops, machine.max_throughput_mibps, machine.baseline_iops, machine.baseline_throughput_mibps
    )
    attachments_in_use = 2 + machine.local_ssd_count
    most_disks = machine.max_data_disks or max(1, _SHARED_ATTACHMENTS - attachments_in_use)
    return DiskSupport(_TYPES, ceiling, most_disks)


def why_not_disk(machine: MachineType, disk_type: str) -> str:
    return "is an EBS type that vmfit does not make"


def place_of_disk(disk_id: str) -> DiskPlace | None:
    return DiskPlace() if disk_id.startswith("vol-") else None


def place_of_snapshot(snapshot_id: str) -> SnapshotPlace | None:
    """Any zone of its region, as any type. Source: the EBS user guide, "Amazon EBS snapshots"."""
    found = re.fullmatch(r"(?:arn:[\w-]+:ec2:([a-z0-9-]+):\d*:snapshot/)?snap-\w+", snapshot_id)
    return found and SnapshotPlace(is_regional=True, region=found[1])
