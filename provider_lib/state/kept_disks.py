"""Retained disks: noting those that a state holds, and naming those that it has let go."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from provider_lib.clock import HOURS_PER_MONTH
from provider_lib.placement import Placement, disk_label, usd
from provider_lib.resolver import Context, describe
from provider_lib.state.observed import State
from provider_lib.state.reconcile import reconcile
from provider_lib.store.keys import name_of
from provider_lib.store.lock import Locked
from provider_lib.store.locked_disk import LockedDisk, is_same_id


def retained_in(state: State, locked: Locked, context: Context) -> dict[str, LockedDisk | None]:
    """The edits that make the lock's disks agree with those that the state holds."""
    renamed = {old: key for key, one in locked.machines.items() for old in one.renamed_from}
    edits: dict[str, LockedDisk | None] = {
        cloud_id: replace(disk, machine=renamed[disk.machine])
        for cloud_id, disk in locked.disks.items()
        if disk.machine in renamed and disk.machine not in locked.machines
    }
    for key, observed in state:
        ids = observed.disk_ids
        retained = {}
        if any(disk.retain for *_, disk in observed.disks):
            placed = reconcile(observed, locked.machines.get(key), context).placement
            disks = (disk for disk in placed.data_disks if disk.retain)
            retained = {disk.slot: LockedDisk.of(key, placed, disk) for disk in disks}
        for slot, cloud_id in ids.items():
            known, now = locked.disks.get(cloud_id), retained.get(slot)
            if now:
                edits[cloud_id] = replace(now, in_use_since=known and known.in_use_since)
            elif known and known.retain:
                edits[cloud_id] = None
    return {
        cloud_id: disk for cloud_id, disk in edits.items() if disk != locked.disks.get(cloud_id)
    }


@dataclass(frozen=True)
class KeptDisk:
    """It is in the cloud, and billed, but in no state."""

    id: str
    locked: LockedDisk
    monthly_usd: float | None

    @classmethod
    def priced(cls, cloud_id: str, locked: LockedDisk, context: Context) -> "KeptDisk":
        place = locked.cloud, locked.region, locked.zone
        hourly_usd = describe(*place, "", data_disks=[locked.disk], context=context).price.disks
        return cls(cloud_id, locked, round(hourly_usd * HOURS_PER_MONTH, 2) or None)

    def __str__(self) -> str:
        locked = self.locked
        label = disk_label(replace(locked.disk, id=None))
        price = f"{usd(self.monthly_usd)} a month" if self.monthly_usd else "at an unknown price"
        return f"{self.id}, {label} of {name_of(locked.machine)}: {locked.size_gib:,} GiB, {price}"

    @property
    def entry(self) -> dict[str, str]:
        """Of `data_disks`, to attach it again."""
        fields = {name: getattr(self.locked, name) for name in ("name", "region", "zone", "mount")}
        return {"id": self.id, **{name: it for name, it in fields.items() if it}}

    def to_dict(self) -> dict[str, Any]:
        names = ("name", "mount", "cloud", "region", "zone", "size_gib")
        return {
            "id": self.id,
            "machine": name_of(self.locked.machine),
            **{name: getattr(self.locked, name) for name in names},
            "monthly_price": self.monthly_usd,
        }


def kept_disks(
    disks: Mapping[str, LockedDisk],
    held_ids: Iterable[str],
    placements: Iterable[Placement],
    context: Context,
) -> list[KeptDisk]:
    """Those of the lock's disks that no state holds, and no machine has attached by id."""
    held = set(held_ids)
    attached = [disk.id for placed in placements for disk in placed.data_disks if disk.id]
    return [
        KeptDisk.priced(cloud_id, disk, context)
        for cloud_id, disk in disks.items()
        if disk.retain and not disk.forgotten and cloud_id not in held
        if not any(is_same_id(given, cloud_id) for given in attached)
    ]
