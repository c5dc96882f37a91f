"""Persistent Disk and Hyperdisk.

Source: Compute Engine's pages on disk performance, Extreme Persistent Disk and each Hyperdisk type.
All of these are sold in every zone.
"""

import re
from collections.abc import Mapping
from functools import partial

from provider_lib.catalog.model import MachineType, Trait
from provider_lib.clouds.disk_types import (
    DiskSupport,
    ProvisionedDisk,
    SizedDisk,
    Speed,
    TierOption,
    metered,
)
from provider_lib.clouds.gcp.ceilings import ceiling_of
from provider_lib.clouds.gcp.machines import series_of
from provider_lib.clouds.rules import DiskPlace, SnapshotPlace


def _persistent_disk(name: str, base: Speed, per_100_gib: Speed, most: Speed) -> SizedDisk:
    def speed(size_gib: int) -> Speed:
        return Speed(
            min(most.iops, base.iops + per_100_gib.iops * size_gib // 100),
            min(most.mibps, base.mibps + per_100_gib.mibps * size_gib // 100),
        )

    return SizedDisk(name=name, least_gib=10, most_gib=65_536, most_speed=speed, meters=metered)


# pd-standard reads and writes at different speeds. These are the lower of each pair.
PD_STANDARD = _persistent_disk("pd-standard", Speed(0, 0), Speed(75, 12), Speed(7_500, 400))
PD_BALANCED = _persistent_disk(
    "pd-balanced", Speed(3_000, 140), Speed(600, 28), Speed(80_000, 1_200)
)
PD_SSD = _persistent_disk("pd-ssd", Speed(6_000, 240), Speed(3_000, 48), Speed(100_000, 1_200))
PD_EXTREME = ProvisionedDisk(
    name="pd-extreme",
    least_gib=500,
    most_gib=65_536,
    least_iops=2_500,
    most_iops=120_000,
    most_throughput=3_000,  # Reads reach 4,000.
    meters=metered,
)
HYPERDISK_BALANCED = ProvisionedDisk(
    name="hyperdisk-balanced",
    least_gib=6,  # 4 and 5 GiB exist, but with IOPS that are fixed below every tier's.
    most_gib=65_536,
    least_iops=3_000,
    most_iops=160_000,
    most_iops_per_gib=500,
    usual_throughput=140,
    most_throughput=2_400,
    least_throughput_per_iops=1 / 256,
    meters=partial(metered, free_iops=3_000, free_throughput=140),
)
HYPERDISK_EXTREME = ProvisionedDisk(
    name="hyperdisk-extreme",
    boots=False,
    most_per_machine=8,  # Source: "Maximum number of disks", on the page of each machine family.
    least_gib=64,
    most_gib=65_536,
    least_iops=128,
    most_iops=350_000,
    least_iops_per_gib=2,
    most_iops_per_gib=1_200,
    most_throughput=5_000,
    meters=metered,
)

TIERS = {
    "low": (
        TierOption(PD_STANDARD),
        TierOption(PD_BALANCED),
        TierOption(HYPERDISK_BALANCED, 3_000),
    ),
    "medium": (TierOption(PD_BALANCED), TierOption(HYPERDISK_BALANCED, 3_500)),
    "high": (TierOption(PD_SSD), TierOption(HYPERDISK_BALANCED, 7_000)),
    "ultra": (
        TierOption(PD_EXTREME, 20_000),
        TierOption(HYPERDISK_BALANCED, 20_000),
        TierOption(HYPERDISK_EXTREME, 20_000),
    ),
}
UNCHOSEN_TYPES = {"hyperdisk-throughput": "low", "hyperdisk-ml": "high"}

_EVERY_PD = frozenset({"pd-standard", "pd-balanced", "pd-ssd"})
_SSD_PD = frozenset({"pd-balanced", "pd-ssd"})
_HYPERDISK = frozenset({"hyperdisk-balanced"})

# A series that is not listed is newer than Persistent Disk, and takes Hyperdisk alone.
# Source: "About Persistent Disk" and "About Hyperdisk".
_TYPES_BY_SERIES: Mapping[str, frozenset[str]] = {
    **dict.fromkeys(("e2", "f1", "g1", "n1", "n2", "n2d", "c2", "c2d", "t2a", "t2d"), _EVERY_PD),
    **dict.fromkeys(("c3", "c3d", "a3", "z3", "m3"), _SSD_PD | _HYPERDISK),
    **dict.fromkeys(("m1", "m2"), _EVERY_PD | _HYPERDISK),
    "a2": _EVERY_PD,
    "g2": _SSD_PD,
    "h3": _HYPERDISK | {"pd-balanced"},
    "tpu": frozenset({"pd-balanced"}),
}
# Google's pages disagree about M1 and the largest M3, so those are left out.
_PD_EXTREME_VCPUS = {"n2": (64, 80, 96, 128), "m2": (208, 416), "m3": (32, 64)}
_HYPERDISK_EXTREME_LEAST_VCPUS = {
    **{"n2": 80, "c3": 88, "c3d": 60, "a3": 104, "z3": 88, "m1": 80, "m3": 64, "c4": 96, "g4": 96},
    **dict.fromkeys(("c4a", "c4d", "m4", "z4d"), 64),
    **dict.fromkeys(("m2", "a3-ultra", "a4", "a4x", "x4", "x5", "c4n", "m4n"), 1),
}
# By series: from this many vCPUs, this many Hyperdisk Balanced volumes, the boot disk among them.
# Where a series' shapes differ, the lowest. Source: the page of each machine family.
_MOST_HYPERDISKS = {
    "c3": {4: 16, 22: 32, 192: 16},
    "c3d": {4: 16, 60: 32},
    "c4": {2: 8, 4: 16, 8: 32, 96: 64, 192: 128},
    "c4a": {1: 8, 4: 16, 16: 32, 64: 64},
    "c4d": {2: 4, 4: 8, 8: 16, 16: 32, 192: 64, 384: 128},
    "c4n": {2: 8, 4: 16, 8: 32, 48: 64},
    "n4": {2: 16, 16: 32},
    "z3": {8: 16, 22: 32, 192: 16},
    "h3": {0: 8},
    "g4": {6: 8, 12: 16, 24: 32, 192: 64, 384: 128},
    **{series: {1: 4, 4: 8, 8: 16, 16: 32} for series in ("n4a", "n4d")},
    **{series: {16: 16, 28: 32, 112: 64} for series in ("m4", "m4n")},
    **{series: {0: 32} for series in ("a3", "m1", "m2", "m3", "tpu-v6e")},
}
_MOST_DISKS = 128
# The number in a TPU's name is at most this on one host.
_MOST_TPU_SIZE_ON_ONE_HOST = 8


def disk_support(machine: MachineType) -> DiskSupport:
    series = series_of(machine)
    # No series lists Persistent Disk for its bare metal shapes.
    types = (
        _HYPERDISK if Trait.METAL in machine.traits else _TYPES_BY_SERIES.get(series, _HYPERDISK)
    )
    if machine.vcpus in _PD_EXTREME_VCPUS.get(series, ()):
        types |= {"pd-extreme"}
    if (machine.vcpus or 0) >= _HYPERDISK_EXTREME_LEAST_VCPUS.get(series, float("inf")):
        types |= {"hyperdisk-extreme"}
    return DiskSupport(types, ceiling_of(machine, types), _most_data_disks(machine))


def _most_data_disks(machine: MachineType) -> int:
    """The limit on Hyperdisk stands for all disks, though Persistent Disk's is higher."""
    # A slice of several hosts takes only read-only disks, and ours are writable.
    # Source: Cloud TPU's "Attach durable block storage to a TPU VM".
    is_tpu = Trait.TPU in machine.traits
    if is_tpu and int(machine.name.rpartition("-")[2]) > _MOST_TPU_SIZE_ON_ONE_HOST:
        return 0
    steps = _MOST_HYPERDISKS.get(series_of(machine), {})
    reached = [most for from_vcpus, most in steps.items() if from_vcpus <= (machine.vcpus or 0)]
    return min((reached[-1] if reached else _MOST_DISKS) - 1, machine.max_data_disks or _MOST_DISKS)


def why_not_disk(machine: MachineType, disk_type: str) -> str:
    series = series_of(machine)
    if disk_type != "pd-extreme":
        return f"the {series.upper()} series does not take"
    if series == "n2":
        return "needs an N2 of 64 vCPUs or more"
    return "needs an N2 of 64 vCPUs or more, an M2 or an M3"


def place_of_disk(disk_id: str) -> DiskPlace | None:
    if match := re.search(r"(?:^|/)zones/([a-z0-9-]+)/disks/[^/]+$", disk_id):
        return DiskPlace(match[1])
    return None


def place_of_snapshot(snapshot_id: str) -> SnapshotPlace | None:
    """A global one serves any zone.

    Source: "Set creation and restore locations for regionally scoped snapshots".
    """
    # The google provider sends such an id as the global snapshot of that name, which may exist.
    if re.search(r"(?:^|/)regions/[a-z0-9-]+/snapshots/", snapshot_id):
        why = (
            "the google provider cannot restore a regionally scoped snapshot. Make a disk of it "
            "with `gcloud compute disks create`, and attach that by id."
        )
        return SnapshotPlace(is_regional=True, why_unusable=why)
    found = re.search(r"(?:^|/)global/snapshots/[a-z0-9-]+$", snapshot_id)
    return found and SnapshotPlace(is_regional=False)
