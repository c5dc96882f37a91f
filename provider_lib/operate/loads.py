"""Where a machine's data is, and how far a carry of it has come, by the cloud's own word.

A carry labels its snapshots `vmfit-carry=open` before any disk leaves the state, and `done` once
the machine is up. So a disk with an open snapshot, that no state holds, is one on its way.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Literal, Self

from provider_lib.deploy.rollout import Rollout
from provider_lib.errors import VmfitError
from provider_lib.operate.controls import Controls
from provider_lib.operate.data import Data, Holdings, OurDisk, OurSnapshot
from provider_lib.placement import Disk, Placement
from provider_lib.resolver import Context, describe
from provider_lib.state.reconcile import Current
from provider_lib.store.keys import is_named, name_of
from provider_lib.store.locked_disk import LockedDisk, is_same_id

LABEL = "vmfit-carry"


@dataclass(frozen=True)
class Load:
    key: str
    held: list[OurDisk]
    """The disks in the state. Nothing is ever restored over one of these."""
    released: list[OurDisk]
    """Those that have left it, and have nothing in their place."""
    left: list[OurDisk]
    """Those that have left it, and do."""
    older: list[OurDisk]
    """What finished carries have left, whose names a copy cannot have."""
    snapshots: list[OurSnapshot]
    """The open ones, oldest first."""

    @classmethod
    def of(cls, key: str, holdings: Holdings, forgotten: Collection[str]) -> Self:
        disks = [one for one in holdings.disks if one.key == key and not one.disk.id]
        ours = [one for one in holdings.snapshots if one.key == key and LABEL in one.found.labels]
        snapshots = [one for one in ours if one.found.labels[LABEL] == "open"]
        held = [one for one in disks if one.is_held]
        let_go = [one for one in disks if not one.is_held and _taken_of(one, snapshots)]
        made_from = [one.found.from_snapshot for one in (*held, *let_go)]
        slots = {one.disk.slot for one in held}
        # A copy that was itself let go, in a later leg, has the newer data.
        newest_last = sorted(let_go, key=lambda one: _taken_of(one, snapshots)[-1].found.started)
        released = {
            one.disk.slot: one
            for one in newest_last
            if not _is_among(made_from, _taken_of(one, snapshots))
            if one.disk.slot not in slots and not _has(forgotten, one.found.id)
        }
        left = [one for one in let_go if one not in released.values()]
        older = [one for one in disks if one not in (*held, *let_go) and _taken_of(one, ours)]
        return cls(key, held, list(released.values()), left, older, snapshots)

    @property
    def disks(self) -> list[OurDisk]:
        return [*self.held, *self.released]

    def copy_of(self, disk: OurDisk) -> OurSnapshot | None:
        """The newest snapshot that the cloud proves to hold the disk's last write."""
        used = disk.found.last_used
        if used is None or disk.found.is_in_use:
            return None
        good = (one for one in _taken_of(disk, self.snapshots) if not one.found.failure)
        return next((one for one in reversed(list(good)) if one.found.started > used), None)

    def check_none_has_gone(self, had: Set[int | None], forgotten: Collection[str]) -> None:
        """Of the disks that it `had`, by slot. Nothing shows that a snapshot has the last write."""
        slots = {one.disk.slot for one in self.disks}
        for one in reversed(self.snapshots):
            if one.disk.slot in had - slots and not _has(forgotten, one.found.disk_id):
                raise VmfitError(
                    f"{one.found.disk_id}, {one}, was deleted half way through a carry. To restore "
                    f"it as it was on {one.found.started:%Y-%m-%d at %H:%M} UTC, give its entry "
                    f"from_snapshot: {one.found.id}, and run `vmfit up` without --carry."
                )

    def origin(self, now: Current | None, context: Context) -> Placement | None:
        """The machine as it would be beside all of its data. None if it has nothing at all."""
        if not self.disks:
            return now.placement if now else None
        first, known = self.disks[0], {one.slot: one for one in _own_disks(now)}
        disks = tuple(
            known.get(one.disk.slot, one.disk) if one.is_held else one.disk
            for one in sorted(self.disks, key=lambda one: one.disk.slot or 0)
        )
        place = first.cloud, first.found.region, first.found.zone
        if now and now.placement.cloud == first.cloud:
            # A disk that any zone can attach is in none.
            zone = first.found.zone or now.placement.zone
            return replace(now.placement, region=first.found.region, zone=zone, data_disks=disks)
        return describe(*place, "", data_disks=disks, context=context)


def copies_of(
    disks: Sequence[OurDisk], load: Load, data: Data, progress: Callable[[str], None]
) -> dict[int, str]:
    """By slot, a snapshot that is ready and has the disk's last write. None may be in use."""
    reused = {one.found.id: copy for one in disks if (copy := load.copy_of(one))}
    if uncopied := [one for one in disks if one.found.id not in reused]:
        progress(f"Taking snapshots of the data disks of {name_of(load.key)}.")
    taken = data.take(uncopied, {LABEL: "open"}) if uncopied else []
    ready = data.wait([*reused.values(), *taken], progress)
    for now in data.disks([load.key]) if ready else ():
        used, copies = now.found.last_used, _taken_of(now, ready)
        if copies and (now.found.is_in_use or (used and used > copies[0].found.started)):
            raise VmfitError(
                f"{now.found.id}, {now}, has been in use since its snapshot began, so that was "
                "not used. Leave the machine stopped, and run this again."
            )
    return {one.disk.slot or 0: one.found.id for one in ready}


def as_kept(disks: Iterable[OurDisk], carry: Literal["open", "done"]) -> dict[str, LockedDisk]:
    def locked(one: OurDisk) -> LockedDisk:
        disk, place = one.disk, (one.cloud, one.found.region, one.found.zone)
        shape = disk.type, disk.size_gib, disk.iops, disk.throughput
        return LockedDisk(
            one.key, *place, disk.slot or 0, *shape, disk.name, disk.mount, carry=carry
        )

    return {one.found.id: locked(one) for one in disks}


def _own_disks(now: Current | None) -> list[Disk]:
    return [disk for disk in now.placement.data_disks if not disk.id] if now else []


def _taken_of(disk: OurDisk, snapshots: Iterable[OurSnapshot]) -> list[OurSnapshot]:
    return [one for one in snapshots if _has([one.found.disk_id], disk.found.id)]


def _is_among(ids: Iterable[str | None], snapshots: Iterable[OurSnapshot]) -> bool:
    return any(_has(ids, one.found.id) for one in snapshots)


def _has(ids: Iterable[str | None], cloud_id: str) -> bool:
    return any(is_same_id(one, cloud_id) or is_same_id(cloud_id, one) for one in ids if one)


def forgotten_in(rollout: Rollout) -> set[str]:
    disks = rollout.project.lock.read(rollout.deployment).disks
    return {cloud_id for cloud_id, disk in disks.items() if disk.forgotten}


def loads_of(names: Collection[str], rollout: Rollout, controls: Controls) -> dict[str, Load]:
    """Of the named machines that have anything, in a state or on its way."""
    locked = rollout.project.lock.read(rollout.deployment).disks.values()
    on_their_way = {disk.machine for disk in locked if disk.carry == "open"}
    known = {*rollout.anchored(), *rollout.lacking_disks(), *on_their_way}
    if not (keys := sorted(key for key in known if is_named(key, names))):
        return {}
    holdings, forgotten = Data(rollout, controls).whole(keys), forgotten_in(rollout)
    loads = [Load.of(key, holdings, forgotten) for key in keys]
    for load in loads:
        recorded = rollout.lacking_disks().get(load.key)
        load.check_none_has_gone(
            {it.slot for it in recorded.data_disks} if recorded else set(), forgotten
        )
    return {one.key: one for one in loads if one.disks or rollout.current(one.key)}


def note_unfinished_carries(rollout: Rollout, controls: Controls) -> None:
    """Tells the lock of a carry that another checkout began, so that no blank disk is made.

    The cloud is asked only of a machine that the state records with disks that it lacks.
    """
    if not (controls.may_look and (keys := rollout.lacking_disks().keys())):
        return
    holdings = Data(rollout, controls).holdings(keys)
    released = (disk for key in keys for disk in Load.of(key, holdings, ()).released)
    remind_the_lock(rollout, as_kept(released, "open"))


def remind_the_lock(rollout: Rollout, disks: Mapping[str, LockedDisk]) -> None:
    """Of those that it does not have. It alone knows which of the others were forgotten."""
    known = rollout.project.lock.read(rollout.deployment).disks
    rollout.record_kept({cloud_id: one for cloud_id, one in disks.items() if cloud_id not in known})
