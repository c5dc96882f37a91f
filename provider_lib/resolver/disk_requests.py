"""The disks that a spec asks for, each paired with the one that the machine already has."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from provider_lib.clouds.disk_types import Speed
from provider_lib.placement import TIERS, Disk, Placement
from provider_lib.resolver.disk_identity import pair
from provider_lib.spec.machine import MachineSpec


class DiskRequest(NamedTuple):
    position: int | None
    """In `data_disks`. None for the boot disk."""
    tier: str | None
    size_gib: int | None
    floor: Speed
    slot: int | None = None
    mount: str | None = None
    retain: bool = False
    id: str | None = None
    name: str | None = None
    from_snapshot: str | None = None
    current: Disk | None = None

    @property
    def label(self) -> str:
        if self.position is None:
            return "the boot disk"
        if self.name:
            return f"data disk {self.name}"
        return f"the disk at {self.mount}" if self.mount else f"data disk {self.position + 1}"

    def field(self, name: str) -> str:
        """The spec's name for this disk's tier, size, iops or throughput."""
        return f"disk_{name}" if self.position is None else f"data_disks[{self.position}].{name}"

    def shortfalls(self, disk: Disk, best_tier: str = TIERS[-1]) -> Iterator[str]:
        """How a disk falls short. A larger one will do, since no cloud can shrink a disk."""
        if disk.id:
            return
        if self.size_gib and 0 < disk.size_gib < self.size_gib:
            has = f"{self.label} has {disk.size_gib:,} GiB"
            yield f"{self.field('size')} is {self.size_gib:,}, but {has}."
        if not disk.type:
            return  # An adopted disk that no listing described.
        is_best = disk.best or TIERS.index(disk.tier) >= TIERS.index(best_tier)
        if not (is_best if self.tier == "best" else self.tier in (None, disk.tier)):
            yield f"{self.field('tier')} is {self.tier}, but {self.label} is {disk.tier}."
        for name, floor, found, unit in (
            ("iops", self.floor.iops, disk.expected_iops, "IOPS"),
            ("throughput", self.floor.mibps, disk.expected_throughput, "MiB/s"),
        ):
            if floor > (found or 0):
                has = f"{found:,}" if found else "unknown"
                yield f"{self.field(name)} is {floor:,}, but {self.label} has {has} {unit}."


def disk_requests_of(spec: MachineSpec, current: Placement | None = None) -> list[DiskRequest]:
    """The boot disk, and then the data disks."""
    floor = Speed(spec.disk_iops or 0, spec.disk_throughput or 0)
    boot = current and current.boot_disk
    requests = [DiskRequest(None, spec.disk_tier, spec.disk_size, floor, current=boot)]
    if not spec.data_disks:
        return requests
    current_disks = current.data_disks if current else ()
    pairs = pair(spec.data_disks, current_disks)
    # A slot is never handed on while its old disk exists, or the new disk would be taken for it.
    taken = {disk.slot for disk in current_disks}
    free_slots = (slot for slot in count() if slot not in taken)
    for position, asked in enumerate(spec.data_disks):
        old = pairs.get(position)
        slot = old.slot if old else next(free_slots)
        floor = Speed(asked.iops or 0, asked.throughput or 0)
        identity = slot, asked.mount, asked.retain, asked.id, asked.name, asked.from_snapshot
        requests.append(
            DiskRequest(position, asked.tier, asked.size, floor, *identity, current=old)
        )
    return requests
