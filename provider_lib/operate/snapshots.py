"""What `vmfit snapshot` takes: the data disks that the named machines have now."""

from collections.abc import Collection
from typing import NamedTuple

from provider_lib.deploy.rollout import Rollout
from provider_lib.errors import SpecError, VmfitError, some_of
from provider_lib.operate.data import Data, OurDisk
from provider_lib.placement import disk_label
from provider_lib.store.keys import check_picks, in_number_order, is_named, name_of


class Chosen(NamedTuple):
    disks: list[OurDisk]
    without_disks: list[str]
    """The names of the machines that have none."""


def disks_named(rollout: Rollout, data: Data, names: Collection[str]) -> Chosen:
    """A fleet's name stands for its members. A machine whose VM has gone still has its disks."""
    stacks = {stack.name for stack in rollout.chosen}
    copies = [(key, one) for key, one in rollout.copies() if one.stack in stacks]
    groups = [key for key, one in rollout.running().items() if one.count is not None]
    check_picks(names, [*(key for key, _ in copies), *groups], "vmfit status", None)
    if group := next((key for key in groups if is_named(key, names)), None):
        raise SpecError(
            f"{name_of(group)} is a managed group, whose members' disks the cloud makes and "
            "deletes. For disks that last, use numbered machines."
        )
    named = [(key, one.placement) for key, one in copies if is_named(key, names)]
    wanted = [(key, placed, disk) for key, placed in named for disk in placed.data_disks]
    keys = {key for key, *_ in wanted}
    bare = list(map(name_of, sorted({key for key, _ in named} - keys, key=in_number_order)))
    if not wanted:
        raise SpecError(
            f"{some_of(bare, 6)} {'has' if len(bare) == 1 else 'have'} no data disk, and a boot "
            "disk is never snapshotted. Keep what must last on one of data_disks."
        )
    disks = [one for one in data.disks(keys) if one.is_held or one.disk.id]
    found = {(one.key, one.found.region, one.disk.slot) for one in disks}
    if missing := [
        f"The cloud does not show {disk_label(disk)} of {name_of(key)} in {placed.place}."
        for key, placed, disk in wanted
        if (key, placed.region, disk.slot) not in found
    ]:
        way_out = "No snapshot was taken. `vmfit status` shows what has gone."
        raise VmfitError("\n".join([*missing, way_out]))
    return Chosen(disks, bare)
