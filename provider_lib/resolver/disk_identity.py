"""Which entry of `data_disks` is which disk of a machine that exists."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from provider_lib.errors import SpecError
from provider_lib.placement import Disk, Placement, disk_label
from provider_lib.spec.disks import DEFAULT_SIZE_GIB, DEFAULT_TIER, DataDisk
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.references import COMPUTED_ID


def pair(entries: Sequence[DataDisk], disks: Sequence[Disk]) -> dict[int, Disk]:
    """By position, the disk of each entry that has one.

    The surest signs go first, so that editing or removing one entry disturbs no other disk.
    """
    names = {None, *(entry.name for entry in entries)}
    is_same_list = len(entries) == len(disks) and all(disk.name in names for disk in disks)
    # From 100 and 200 GiB to 200 and 300, both disks have grown: neither entry has moved.
    may_have_moved = not is_same_list or all(
        any(_has_shape(entry, disk) for disk in disks) for entry in entries
    )
    # Each is given an entry, a disk, and whether they stand at the same place in their lists.
    signs: list[Callable[[DataDisk, Disk, bool], bool]] = [
        lambda entry, disk, _: _has_name(entry, disk),
        lambda entry, disk, _: entry.id == disk.id and _is_plain(entry.id),
        lambda entry, disk, _: _has_mount(entry, disk),
        lambda entry, disk, level: not is_same_list and level and _is_unedited(entry, disk),
        lambda entry, disk, _: not is_same_list and _is_unedited(entry, disk),
        lambda entry, disk, level: level and _has_shape(entry, disk),
        lambda entry, disk, _: may_have_moved and _has_shape(entry, disk),
        lambda entry, disk, level: level and is_same_list,
        lambda entry, disk, _: not disk.mount and entry.size == disk.size_gib,
        lambda entry, disk, _: not disk.mount and not entry.mount,
        lambda entry, disk, level: level,
    ]
    pairs: dict[int, Disk] = {}
    free = dict(enumerate(disks))
    for is_same in signs:
        for new, entry in enumerate(entries):
            if new in pairs:
                continue
            for old, disk in free.items():
                if _may_be(entry, disk) and is_same(entry, disk, new == old):
                    pairs[new] = free.pop(old)
                    break
    return pairs


def identified(placed: Placement, spec: MachineSpec, before: Placement | None) -> Placement:
    """A placement that meets the spec, with the spec's names, ids and snapshots on its data disks.

    A disk that lacks them is no reason to change a machine. Raises `SpecError` if
    a disk of `before` goes where another might have been meant.
    """
    entries = _entries_by_slot(placed, spec) if placed.data_disks else None
    if not entries:
        return placed
    if before and before.place == placed.place:
        _refuse_a_guess(entries, before.data_disks)
    disks = (_as_entered(disk, entries[disk.slot]) for disk in placed.data_disks)
    return replace(placed, data_disks=tuple(disks))


def _as_entered(disk: Disk, entry: DataDisk) -> Disk:
    """A snapshot that it has already is this run's own, since none is ever stored."""
    snapshot = disk.from_snapshot or entry.from_snapshot
    return replace(disk, name=entry.name, id=entry.id, from_snapshot=snapshot)


def referring(placed: Placement, spec: MachineSpec) -> Placement:
    """A placement that must stay as it is, with a way to the ids that no record has."""
    if all(disk.id != COMPUTED_ID for disk in placed.data_disks):
        return placed
    entries = spec.stage_of(placed.fallback).data_disks
    pairs = pair(entries, placed.data_disks).items()
    ids = {disk.slot: entries[position].id for position, disk in pairs if disk.id == COMPUTED_ID}
    disks = (replace(disk, id=ids.get(disk.slot, disk.id)) for disk in placed.data_disks)
    return replace(placed, data_disks=tuple(disks))


def _entries_by_slot(placed: Placement, spec: MachineSpec) -> dict[int | None, DataDisk] | None:
    stages = spec.stages()
    for stage in (*stages[placed.fallback :][:1], *stages):
        pairs = pair(stage.data_disks, placed.data_disks)
        if len(pairs) == len(stage.data_disks) == len(placed.data_disks):
            return {disk.slot: stage.data_disks[position] for position, disk in pairs.items()}
    return None


def _refuse_a_guess(entries: dict[int | None, DataDisk], disks: Sequence[Disk]) -> None:
    for gone in (disk for disk in disks if disk.slot not in entries):
        for kept in (disk for disk in disks if disk.slot in entries):
            entry = entries[kept.slot]
            if _may_be(entry, gone) and _likeness(entry, gone) >= _likeness(entry, kept):
                both = sorted((kept, gone), key=disks.index)
                either = " or ".join(f"{disk_label(one)} ({one.size_gib:,} GiB)" for one in both)
                raise SpecError(
                    f"this does not say which disk goes: {either}. Put the list back, give each "
                    "entry a name, as in {name: wal}, and deploy, which changes nothing in the "
                    "cloud. Then remove the entry of the disk that goes, and keep the other names.",
                    ("data_disks",),
                )


def _likeness(entry: DataDisk, disk: Disk) -> tuple[bool, ...]:
    """The signs of `pair`, in its order, but for a place in the list, which a removal shifts."""
    return (
        _has_name(entry, disk),
        _has_mount(entry, disk),
        _is_unedited(entry, disk),
        _has_shape(entry, disk),
        not disk.mount and entry.size == disk.size_gib,
        not disk.mount and not entry.mount,
    )


def _may_be(entry: DataDisk, disk: Disk) -> bool:
    """Two names are two disks, unless an id says otherwise."""
    is_renamed = entry.name and disk.name and entry.name != disk.name
    if entry.id == disk.id:
        return _is_plain(entry.id) or not is_renamed
    # An id that has become a reference, or has ceased to be one, is known by the rest of its entry.
    is_rewritten = bool(entry.id and disk.id) and COMPUTED_ID in (entry.id, disk.id)
    return is_rewritten and not is_renamed and (_has_name(entry, disk) or entry.mount == disk.mount)


def _is_plain(disk_id: str | None) -> bool:
    return disk_id not in (None, COMPUTED_ID)


def _has_name(entry: DataDisk, disk: Disk) -> bool:
    return entry.name is not None and entry.name == disk.name


def _has_mount(entry: DataDisk, disk: Disk) -> bool:
    return entry.mount is not None and entry.mount == disk.mount


def _is_unedited(entry: DataDisk, disk: Disk) -> bool:
    return (entry.name, entry.mount) == (disk.name, disk.mount) and _has_shape(entry, disk)


def _has_shape(entry: DataDisk, disk: Disk) -> bool:
    """Whether the entry may have made the disk. A floor can raise a size or tier that is unset."""
    has_floor = bool(entry.iops or entry.throughput)
    tier = "best" if disk.best else disk.tier
    if entry.size:
        has_size = entry.size == disk.size_gib
    else:
        has_size = has_floor or tier in ("ultra", "best") or disk.size_gib == DEFAULT_SIZE_GIB
    return (
        has_size
        and (tier == (entry.tier or DEFAULT_TIER) or (has_floor and not entry.tier))
        and (entry.iops or 0) <= (disk.expected_iops or 0)
        and (entry.throughput or 0) <= (disk.expected_throughput or 0)
        and entry.retain == disk.retain
    )
