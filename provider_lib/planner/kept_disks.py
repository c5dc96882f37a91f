"""A blank disk never takes a retained one's place unasked, and never takes its name."""

import json
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from provider_lib.changes.compare import compare
from provider_lib.errors import VmfitError
from provider_lib.placement import Disk, Placement
from provider_lib.planner.carrying import carry_flag
from provider_lib.state.kept_disks import KeptDisk, kept_disks
from provider_lib.state.lookup import History, HistoryLookup
from provider_lib.store.keys import fleet_of, name_of
from provider_lib.store.locked_disk import LockedDisk


def dropped_disks(before: Placement, after: Placement) -> list[Disk]:
    """The data disks of our making, retained or not, that the machine no longer has."""
    if before == after:
        return []
    unretained = tuple(replace(disk, retain=False) for disk in before.data_disks)
    slots = {
        disk.slot for disk in compare(replace(before, data_disks=unretained), after).lost_disks
    }
    return [disk for disk in before.data_disks if disk.slot in slots]


def swapped_for_blanks(before: Placement | None, after: Placement) -> tuple[Disk, ...]:
    """The retained disks that stay in the cloud while the machine gets empty ones instead."""
    if before is None or not any(disk.retain for disk in before.data_disks):
        return ()
    blanks = disks_to_make(before, after)
    retained = (disk for disk in dropped_disks(before, after) if disk.retain)
    return tuple(disk for disk in retained if any(_may_stand_for(one, disk) for one in blanks))


def disks_to_make(before: Placement | None, after: Placement) -> list[Disk]:
    staying = set()
    if before:
        staying = {disk.slot for disk in before.data_disks if not disk.id}
        staying -= {disk.slot for disk in dropped_disks(before, after)}
    return [disk for disk in after.data_disks if not disk.id and disk.slot not in staying]


def _may_stand_for(blank: Disk, old: Disk) -> bool:
    if blank.mount and blank.mount == old.mount:
        return True
    if blank.name and old.name:
        return blank.name == old.name
    return not (blank.mount and old.mount)


class KeptDisks:
    """One deployment's retained disks, as the lock remembers them."""

    def __init__(self, disks: Mapping[str, LockedDisk], histories: HistoryLookup) -> None:
        self._histories = histories
        copies = (one for some in (histories.copies_by_key or {}).values() for one in some)
        held = {cloud_id for observed in copies for cloud_id in observed.disk_ids.values()}
        self._by_key: defaultdict[str, dict[str, LockedDisk]] = defaultdict(dict)
        for cloud_id, disk in disks.items():
            if disk.retain and cloud_id not in held:
                self._by_key[disk.machine][cloud_id] = disk
        self._members: defaultdict[str | None, list[str]] = defaultdict(list)
        for key in self._by_key:
            self._members[fleet_of(key)].append(key)

    def ids_left_by(self, key: str, history: History) -> tuple[str, ...]:
        """A machine's, or those of all a fleet's members."""
        members = self._members.get(key, ())
        theirs = (id_ for one in members for id_ in self._left_by(one, self._histories.of(one)))
        return (*self._left_by(key, history), *theirs)

    def in_free_slots(self, key: str, history: History, placed: Placement) -> Placement:
        """On GCP and Azure a disk's name comes from its slot, and a kept disk keeps its name."""
        before = history.current and history.current.placement
        where = placed.cloud, placed.region
        left = self._left_by(key, history).values()
        taken: set[int | None] = {disk.slot for disk in left if (disk.cloud, disk.region) == where}
        if before and before.place == placed.place and before != placed:
            taken |= {disk.slot for disk in before.data_disks if disk.retain and not disk.id}
        if not (
            clashing := taken
            and [one for one in disks_to_make(before, placed) if one.slot in taken]
        ):
            return placed
        taken |= {disk.slot for one in (before, placed) if one for disk in one.data_disks}
        free = (slot for slot in count() if slot not in taken)
        disks = (replace(d, slot=next(free)) if d in clashing else d for d in placed.data_disks)
        return replace(placed, data_disks=tuple(disks))

    def refuse_a_blank(
        self, key: str, history: History, placed: Placement, *, is_carried: bool = False
    ) -> None:
        """Only a state can show that a disk has left it."""
        if self._histories.copies_by_key is None or not (left := self._left_by(key, history)):
            return
        before = history.current and history.current.placement
        # What replaces a disk that the machine still has needs consent of another kind.
        dropped = dropped_disks(before, placed) if before else ()
        blanks = [
            blank
            for blank in disks_to_make(before, placed)
            if not any(_may_stand_for(blank, disk) for disk in dropped)
        ]
        carried = {disk.slot for disk in before.data_disks} if before and is_carried else set()
        waiting = [
            kept
            for kept in kept_disks(left, (), [placed], self._histories.context)
            if kept.locked.carry != "done"
            and not (kept.locked.carry and kept.locked.slot in carried)
            if any(_may_stand_for(blank, kept.locked.disk) for blank in blanks)
        ]
        if under_way := [kept for kept in waiting if kept.locked.carry]:
            raise VmfitError(_unfinished_carry(key, under_way))
        if waiting:
            kind = "restored" if all(disk.from_snapshot for disk in blanks) else "blank"
            raise VmfitError(_refusal(key, waiting, kind))

    def _left_by(self, key: str, history: History) -> dict[str, LockedDisk]:
        names = history.entry.renamed_from if history.entry else ()
        keys = filter(None, (key, history.former_key, *history.aliases, *names))
        left = {id_: disk for one in keys for id_, disk in self._by_key.get(one, {}).items()}
        current = history.current
        if not (left and current) or (current.observed and current.observed.disk_ids):
            return left
        # Where the lock is taken for what runs, a disk is known by its place alone.
        placed = current.placement
        has = {(placed.region, placed.zone, one.slot) for one in placed.data_disks if not one.id}
        return {id_: d for id_, d in left.items() if (d.region, d.zone, d.slot) not in has}


def _refusal(key: str, waiting: Sequence[KeptDisk], kind: str) -> str:
    name = name_of(key)
    home = "a machine of its own, as a fleet's members share one list" if fleet_of(key) else name
    return "\n".join(
        [
            f"{name} would get a {kind} disk in place of one that was kept, so nothing was "
            "changed.",
            *(f"  Kept {kept}." for kept in waiting),
            f"To attach it again, put this in the data_disks of {home}:",
            *(f"  {_entry_for(kept)}" for kept in waiting),
            f"If you want a {kind} one, or have deleted it, run "
            f"`vmfit forget {shlex.join(kept.id for kept in waiting)}`.",
        ]
    )


def _unfinished_carry(key: str, waiting: Sequence[KeptDisk]) -> str:
    return "\n".join(
        [
            f"{name_of(key)} is half way through a carry, so nothing was changed.",
            *(f"  Its data is on {kept}." for kept in waiting),
            f"To go on, run `vmfit up {carry_flag(key)}`. For a blank disk instead, run "
            f"`vmfit forget {shlex.join(kept.id for kept in waiting)}`.",
        ]
    )


def _entry_for(kept: KeptDisk) -> str:
    """JSON, which a manifest, Python and HCL all read."""
    return json.dumps(kept.entry)
