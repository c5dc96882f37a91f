"""Where a machine's data is, and how far a carry of it has come, by the cloud's own word.

A carry labels its snapshots `vmfit-carry=open` before any disk leaves the state, and `done` once
the machine is up. So a disk with an open snapshot, that no state holds, is one on its way.
"""

import shlex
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
    """The disks in the state that have its data. Nothing is ever restored over one of these."""
    released: list[OurDisk]
    """Those that have left the state, and have nothing in their place."""
    unused: list[OurDisk]
    """Copies in the state that no VM has had. Their originals may have been written since."""
    left: list[OurDisk]
    """What an unfinished carry has released, and has other disks in the place of."""
    older: list[OurDisk]
    """Its other kept disks, whose names a copy cannot have."""
    snapshots: list[OurSnapshot]
    """The open ones, oldest first."""

    @classmethod
    def of(cls, key: str, holdings: Holdings, locked: Mapping[str, LockedDisk]) -> Self:
        """The lock speaks only for a disk that is forgotten, or whose snapshots were deleted."""
        disks = [one for one in holdings.disks if one.key == key and not one.disk.id]
        ours = [one for one in holdings.snapshots if one.key == key and LABEL in one.found.labels]
        snapshots = [one for one in ours if one.found.labels[LABEL] == "open"]
        noted = [cloud_id for cloud_id, disk in locked.items() if disk.carry == "open"]
        unheld = [one for one in disks if not one.is_held]
        # Oldest first, since a copy that was itself let go has the newer data.
        let_go = [one for one in unheld if _has(noted, one.found.id) and not _taken_of(one, ours)]
        let_go += (one for copy in snapshots for one in unheld if _taken_of(one, [copy]))
        of_those = [copy for one in let_go for copy in _taken_of(one, snapshots)]
        held = [one for one in disks if one.is_held]
        unused = [one for one in held if one.found.was_never_attached and _is_from(one, of_those)]
        held = [one for one in held if one not in unused]
        by_slot = {
            one.disk.slot: one
            for one in let_go
            if not any(_is_from(other, _taken_of(one, snapshots)) for other in (*held, *let_go))
            if not any(other.disk.slot == one.disk.slot for other in held)
            if not _has(_forgotten(locked), one.found.id)
        }
        released = list(by_slot.values())
        left = [one for one in unheld if one in let_go and one not in released]
        older = [one for one in unheld if one not in let_go]
        return cls(key, held, released, unused, left, older, snapshots)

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

    def check_it_is_whole(self, had: Set[int | None], locked: Mapping[str, LockedDisk]) -> None:
        """Of the disks that it `had`, by slot, none may be made blank or from a doubtful copy."""
        missing, forgotten = had - {one.disk.slot for one in self.disks}, _forgotten(locked)
        for copy in reversed(self.snapshots):
            if copy.disk.slot in missing and not _has(forgotten, gone := copy.found.disk_id):
                forget = f"`vmfit forget {shlex.quote(gone)}` and " * _has(locked, gone)
                raise VmfitError(
                    f"{gone}, {copy}, was deleted half way through a carry. To restore it as it "
                    f"was on {copy.found.started:%Y-%m-%d at %H:%M} UTC, give its entry "
                    f"from_snapshot: {copy.found.id}, and run {forget}`vmfit up` without --carry."
                )
        for one in self.older if self.released else ():
            if one.disk.slot in missing and not _has(forgotten, one.found.id):
                raise VmfitError(
                    f"A snapshot was deleted half way through a carry, so nothing shows whether "
                    f"{one.found.id} has the newest data of {one}. Run this from the checkout "
                    "that began it, whose lock does, or attach the disks that `vmfit disks` lists."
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


def locked_disks(rollout: Rollout) -> dict[str, LockedDisk]:
    return rollout.project.lock.read(rollout.deployment).disks


def loads_of(names: Collection[str], rollout: Rollout, controls: Controls) -> dict[str, Load]:
    """Of the named machines that have anything, in a state or on its way."""
    locked, lacking = locked_disks(rollout), rollout.lacking_disks()
    noted = {cloud_id: disk for cloud_id, disk in locked.items() if disk.carry == "open"}
    known = {*rollout.anchored(), *lacking, *(disk.machine for disk in noted.values())}
    if not (keys := sorted(key for key in known if is_named(key, names))):
        return {}
    holdings = Data(rollout, controls).whole(keys)
    loads = [Load.of(key, holdings, locked) for key in keys]
    for load in loads:
        recorded = lacking[load.key].data_disks if load.key in lacking else ()
        load.check_it_is_whole({disk.slot for disk in recorded}, locked)
        # Another checkout has finished their carry.
        rollout.record_kept(as_kept((one for one in load.older if one.found.id in noted), "done"))
    return {one.key: one for one in loads if one.disks or rollout.current(one.key)}


def note_other_checkouts_carries(rollout: Rollout, controls: Controls) -> None:
    """Tells the lock of the disks that they have released, as far as the cloud answers.

    Without that, a machine could get blank disks, or a destroy take the group that they are in.
    """
    if controls.may_look and (keys := rollout.may_have_released()):
        holdings = Data(rollout, controls).holdings(keys)
        for load in (Load.of(key, holdings, {}) for key in keys):
            done = as_kept([*load.left, *load.older], "done") if load.held else {}
            remind_the_lock(rollout, done | as_kept(load.released, "open"))


def remind_the_lock(rollout: Rollout, disks: Mapping[str, LockedDisk]) -> None:
    """Of those that it does not have. It alone knows which of the others were forgotten."""
    known = locked_disks(rollout)
    rollout.record_kept({cloud_id: one for cloud_id, one in disks.items() if cloud_id not in known})


def _own_disks(now: Current | None) -> list[Disk]:
    return [disk for disk in now.placement.data_disks if not disk.id] if now else []


def _taken_of(disk: OurDisk, snapshots: Iterable[OurSnapshot]) -> list[OurSnapshot]:
    return [one for one in snapshots if _has([one.found.disk_id], disk.found.id)]


def _is_from(disk: OurDisk, snapshots: Iterable[OurSnapshot]) -> bool:
    return any(_has([disk.found.from_snapshot], one.found.id) for one in snapshots)


def _forgotten(locked: Mapping[str, LockedDisk]) -> list[str]:
    return [cloud_id for cloud_id, disk in locked.items() if disk.forgotten]


def _has(ids: Iterable[str | None], cloud_id: str) -> bool:
    return any(is_same_id(one, cloud_id) or is_same_id(cloud_id, one) for one in ids if one)
