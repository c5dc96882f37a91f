"""Disks and snapshots as the commands tell of them: the price, and how to use or delete each."""

from dataclasses import replace
from datetime import UTC
from typing import Any

from provider_lib.clock import HOURS_PER_MONTH
from provider_lib.clouds import cloud_named, disk_marks
from provider_lib.clouds.storage import CloudDisk
from provider_lib.operate.data import OurDisk, OurSnapshot
from provider_lib.placement import Disk
from provider_lib.resolver import Context
from provider_lib.state.kept_disks import KeptDisk
from provider_lib.store.keys import name_of
from provider_lib.store.locked_disk import LockedDisk

_METER = "snapshot.gib"
_SUFFIX, _MOST_NAME_CHARACTERS = "-restored", 63


def disk_keys(one: OurDisk, context: Context) -> dict[str, Any]:
    """One whose VM has gone still counts as attached, since its machine's next VM gets it."""
    found, disk = one.found, one.disk
    shape = found.type, found.size_gib, found.iops, found.throughput
    place = one.cloud, found.region, found.zone
    locked = LockedDisk(one.key, *place, disk.slot or 0, *shape, disk.name, disk.mount)
    priced = KeptDisk.priced(found.id, locked, context)
    is_kept = not (one.is_held or disk.id or found.is_attached)
    return priced.to_dict() | {
        "type": found.type,
        "state": "kept" if is_kept else "attached",
        "attach": priced.entry if is_kept else None,
        "delete": _deletion(one.cloud, found.id, found.region) if is_kept else None,
    }


def unclaimed_keys(cloud: str, found: CloudDisk, context: Context) -> dict[str, Any]:
    disk = disk_marks.described(Disk("", found.type, found.size_gib), found.labels)
    name = found.labels.get(disk_marks.MACHINE, "")
    return disk_keys(OurDisk(name, cloud, disk, found, is_held=False), context)


def snapshot_keys(one: OurSnapshot, context: Context) -> dict[str, Any]:
    found, disk = one.found, one.disk
    rate = context.catalog.cloud(one.cloud).rate(found.region, _METER)
    billed_gib = found.size_gib if found.stored_gib is None else found.stored_gib
    return {
        "id": found.id,
        "machine": name_of(one.key),
        "disk": disk_name(disk),
        "disk_id": found.disk_id,
        "mount": disk.mount,
        "cloud": one.cloud,
        "region": found.region,
        "size_gib": found.size_gib,
        "started": found.started.astimezone(UTC).isoformat(timespec="seconds"),
        "state": "failed" if found.failure else "ready" if found.is_ready else "pending",
        "percent": 100 if found.is_ready else found.percent,
        "monthly_price": rate and round(rate.usd * HOURS_PER_MONTH * billed_gib, 2),
        "price_is_at_most": found.stored_gib is None,
        "restore": None if found.failure else _entry_for(one),
        "delete": _deletion(one.cloud, found.id, found.region),
    }


def disk_name(disk: Disk) -> str:
    """As in a machine's `data_disk_ids`."""
    return disk.name or f"disk-{disk.slot}"


def _entry_for(one: OurSnapshot) -> dict[str, Any]:
    """Under a new name, since on a disk that exists `from_snapshot` changes nothing."""
    disk = replace(one.disk, name=_next_name(disk_name(one.disk)))
    is_regional = "/global/" not in one.found.id
    entry = {
        "name": disk.name,
        "from_snapshot": one.found.id,
        "region": one.found.region if is_regional else None,
        "size": one.found.size_gib,
        "tier": "best" if disk.best else None if disk.id else disk.tier,
        "mount": disk.mount,
        "retain": disk.retain,
    }
    return {field: value for field, value in entry.items() if value}


def _next_name(name: str) -> str:
    """wal, wal-restored, wal-restored-2 and so on."""
    stem, was_restored, count = name.rpartition(_SUFFIX)
    if not (was_restored and (not count or count.removeprefix("-").isdecimal())):
        stem, ending = name, _SUFFIX
    else:
        ending = f"{_SUFFIX}-{int(count.removeprefix('-') or 1) + 1}"
    return stem[: _MOST_NAME_CHARACTERS - len(ending)] + ending


def _deletion(cloud: str, cloud_id: str, region: str) -> str:
    return cloud_named(cloud).reader.deletion(cloud_id, region)
