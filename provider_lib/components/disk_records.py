"""Notes a program's retained disks in the lock, and says which of them it leaves in the cloud."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pulumi

from provider_lib import clock
from provider_lib.components.recorder import GATHER_SECONDS
from provider_lib.errors import VmfitError
from provider_lib.placement import Disk, Placement
from provider_lib.planner.planner import Planner
from provider_lib.spec.inputs import then
from provider_lib.spec.references import Reference
from provider_lib.state.kept_disks import KeptDisk, kept_disks, retained_in
from provider_lib.store.lock import LockFile
from provider_lib.store.locked_disk import LockedDisk, with_disks


class DiskRecords:
    def __init__(
        self,
        lock: LockFile,
        deployment: str,
        planner: Planner,
        cloud: str | None,
        *,
        notes_all: bool,
        is_doubted: bool,
    ) -> None:
        """`cloud` is that of a manifest's stack. One that may not read its state `notes_all`.

        While it `is_doubted` that the stacks are this project's, their disks are not written down.
        """
        self._lock, self._deployment, self._context = lock, deployment, planner.context
        self._cloud, self._notes_all = cloud, notes_all
        self._disks = dict(planner.locked.disks)
        self._edits: dict[str, LockedDisk | None] = {}
        self._declared_ids: set[str] = set()
        self._placements: list[Placement] = []
        if planner.state:
            # Before the engine can let go of one that an earlier release, or a teammate, made.
            self._edits = retained_in(planner.state, planner.locked, self._context)
        if not is_doubted:
            self.flush()

    def note(
        self,
        key: str,
        placed: Placement,
        children: Mapping[str, pulumi.CustomResource],
        *,
        retains_all: bool,
    ) -> None:
        self._placements.append(placed)
        for disk in placed.data_disks:
            if child := children.get(f"disk-{disk.slot}"):
                disk = replace(disk, retain=disk.retain or retains_all)
                child.id.apply(partial(self._note_made, key, placed, disk))
            elif isinstance(disk.id, Reference):
                then(disk.id.target, partial(self._note_attached, placed, disk))

    def _note_attached(self, placed: Placement, disk: Disk, cloud_id: str) -> None:
        self._placements.append(replace(placed, data_disks=(replace(disk, id=cloud_id),)))

    async def _note_made(
        self, key: str, placed: Placement, disk: Disk, cloud_id: str | None
    ) -> None:
        if not cloud_id:
            return
        self._declared_ids.add(cloud_id)
        known, made = self._disks.get(cloud_id), LockedDisk.of(key, placed, disk)
        if self._notes_all:
            since = (known and known.in_use_since) or clock.now().isoformat()
            made = replace(made, in_use_since=since)
        if known != (wanted := made if made.retain or made.in_use_since else None):
            self._edits[cloud_id] = wanted
            await asyncio.sleep(GATHER_SECONDS)
            self.flush()

    def finish(self) -> list[KeptDisk]:
        """Once the whole program has run: the disks that stay in the cloud without a machine."""
        here = {id_: disk for id_, disk in self._disks.items() if self._cloud in (None, disk.cloud)}
        for cloud_id, disk in here.items():
            if disk.in_use_since and cloud_id not in self._declared_ids:
                self._edits[cloud_id] = replace(disk, in_use_since=None) if disk.retain else None
        self.flush()
        return kept_disks(here, self._declared_ids, self._placements, self._context)

    def flush(self) -> None:
        edits, self._edits = self._edits, {}
        if not edits:
            return
        self._disks = with_disks(self._disks, edits)
        try:
            self._lock.update_disks(self._deployment, edits)
        except VmfitError as error:
            ids = ", ".join(cloud_id for cloud_id, disk in edits.items() if disk)
            pulumi.log.warn(f"{error} The lock does not remember {ids or 'that a disk has gone'}.")
