"""Managed disks. Source: Azure's "Managed disk types", and the Resource SKUs API for each step."""

from datetime import date
from functools import cache, partial

from provider_lib.catalog.model import MachineType, Trait
from provider_lib.clouds.disk_types import (
    MB_PER_MIB,
    Ceiling,
    DiskSupport,
    ProvisionedDisk,
    SizedDisk,
    Speed,
    TierOption,
    metered,
)
from provider_lib.clouds.rules import DiskPlace, SnapshotPlace

# A disk is billed as, and is as fast as, the first step that holds it: P10 is up to 128 GiB.
_STEP_BY_MOST_GIB = {
    **{4: 1, 8: 2, 16: 3, 32: 4, 64: 6, 128: 10, 256: 15, 512: 20},
    **{1_024: 30, 2_048: 40, 4_096: 50, 8_192: 60, 16_384: 70, 32_767: 80},
}
# IOPS and MB/s, from each step until the next one listed.
_HDD_SPEEDS = {4: (500, 60), 60: (1_300, 300), 70: (2_000, 500)}
_SSD_SPEEDS = {1: (500, 100), 60: (2_000, 400), 70: (4_000, 600), 80: (6_000, 750)}
_PREMIUM_SPEEDS = {
    **{1: (120, 25), 6: (240, 50), 10: (500, 100), 15: (1_100, 125), 20: (2_300, 150)},
    **{30: (5_000, 200), 40: (7_500, 250), 60: (16_000, 500), 70: (18_000, 750), 80: (20_000, 900)},
}
_MOST_OS_DISK_GIB = 4_095
_MOST_GEN1_OS_DISK_GIB = 2_048


def _stepped_disk(
    name: str, letter: str, speeds: dict[int, tuple[int, int]], boots_until: date | None = None
) -> SizedDisk:
    @cache
    def step_of(size_gib: int) -> int:
        step = next(step for most_gib, step in _STEP_BY_MOST_GIB.items() if size_gib <= most_gib)
        return max(step, min(speeds))

    @cache
    def speed(size_gib: int) -> Speed:
        step = step_of(size_gib)
        iops, mbps = speeds[max(listed for listed in speeds if listed <= step)]
        return Speed(iops, int(mbps / MB_PER_MIB))

    return SizedDisk(
        name=name,
        least_gib=1,
        most_gib=32_767,
        most_speed=speed,
        meters=lambda disk: {f"{letter}{step_of(disk.size_gib)}": 1},
        boots_until=boots_until,
        needs_zone=False,
    )


STANDARD_HDD = _stepped_disk("Standard_LRS", "S", _HDD_SPEEDS, boots_until=date(2028, 9, 8))
STANDARD_SSD = _stepped_disk("StandardSSD_LRS", "E", _SSD_SPEEDS)
PREMIUM = _stepped_disk("Premium_LRS", "P", _PREMIUM_SPEEDS)
# Azure also sells these two with no zone in some regions, under further limits. We always ask for
# a zone. Premium v2 is in every zone of its regions; for Ultra, see below.
PREMIUM_V2 = ProvisionedDisk(
    name="PremiumV2_LRS",
    boots=False,
    least_gib=1,
    most_gib=65_536,
    least_iops=3_000,
    most_iops=80_000,
    most_iops_per_gib=500,
    usual_throughput=125,
    most_throughput=2_000,
    throughput_per_mibps=MB_PER_MIB,
    meters=partial(metered, free_iops=3_000, free_throughput=125),
)
ULTRA = ProvisionedDisk(
    name="UltraSSD_LRS",
    boots=False,
    least_gib=4,
    most_gib=65_536,
    least_iops=100,
    most_iops=400_000,
    most_iops_per_gib=1_000,
    usual_throughput=125,
    most_throughput=10_000,
    throughput_per_mibps=MB_PER_MIB,
    meters=metered,
)
# Here only one or two zones have it. Their numbers differ between subscriptions.
_ULTRA_IN_SOME_ZONES = {
    *("brazilsouth", "centralindia", "eastasia", "koreacentral", "germanywestcentral"),
    *("japanwest", "qatarcentral", "southcentralus", "spaincentral"),
}

TIERS = {
    "low": (TierOption(STANDARD_HDD),),
    "medium": (TierOption(STANDARD_SSD),),
    "high": (TierOption(PREMIUM),),
    "ultra": (TierOption(PREMIUM_V2, 20_000), TierOption(ULTRA, 20_000)),
}
UNCHOSEN_TYPES = {"StandardSSD_ZRS": "medium", "Premium_ZRS": "high"}


def disk_support(machine: MachineType) -> DiskSupport:
    types = {STANDARD_HDD.name, STANDARD_SSD.name}
    if Trait.PREMIUM_IO in machine.traits:
        types |= {PREMIUM.name, PREMIUM_V2.name}
        if Trait.ULTRA_SSD in machine.traits:
            types.add(ULTRA.name)
    return DiskSupport(
        frozenset(types),
        Ceiling(machine.max_iops, machine.max_throughput_mibps),
        machine.max_data_disks,
        _MOST_OS_DISK_GIB if Trait.GEN2 in machine.traits else _MOST_GEN1_OS_DISK_GIB,
    )


def why_doubtful(disk_type: str, region: str) -> str | None:
    if disk_type != ULTRA.name or region not in _ULTRA_IN_SOME_ZONES:
        return None
    return (
        f"Only some zones of {region} have Ultra Disks. `az vm list-skus -l {region}` lists "
        "yours: give them in zones."
    )


def why_not_disk(machine: MachineType, disk_type: str) -> str:
    if Trait.PREMIUM_IO not in machine.traits:
        return "needs a premium-capable size, one with an s after its vCPU count"
    return "needs a size with Ultra Disk support"


def place_of_disk(disk_id: str) -> DiskPlace | None:
    return DiskPlace() if "/providers/microsoft.compute/disks/" in disk_id.lower() else None


def place_of_snapshot(snapshot_id: str) -> SnapshotPlace | None:
    """Any zone of its region. Source: "Copy an incremental snapshot to a new region".

    One of a disk with 4,096-byte sectors serves only the ultra tier, which its id does not say.
    Source: "Check sector size" in "Create an incremental snapshot for managed disks".
    """
    is_ours = "/providers/microsoft.compute/snapshots/" in snapshot_id.lower()
    return SnapshotPlace(is_regional=True) if is_ours else None
