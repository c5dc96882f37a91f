"""Where a cloud fixes a disk's key as it makes the disk, another key is refused, not ignored.

Under Terraform a key may be a reference, which no planner sees, so the modules do this.
"""

from functools import partial
from typing import Any

from provider_lib.clouds import cloud_named
from provider_lib.clouds.extra import extra_at
from provider_lib.errors import SpecError
from provider_lib.placement import Disk, Placement, disk_label
from provider_lib.planner.kept_disks import dropped_disks
from provider_lib.spec.inputs import on_arrival
from provider_lib.spec.options import MachineOptions
from provider_lib.spec.policy import Policy
from provider_lib.state.reconcile import Current

_WAYS_OUT = (
    "copy it to a disk that has the key and attach that by `id`, or deploy once without its "
    "entry, which loses its data."
)


def with_checked_key(
    options: MachineOptions, policy: Policy, current: Current | None, placed: Placement
) -> MachineOptions:
    """The same options. A key that is still to arrive is checked when it does."""
    if not (current and current.observed and (keys := current.observed.disk_keys)):
        return options
    cloud, dropped = placed.cloud, dropped_disks(current.placement, placed)
    path = cloud_named(current.placement.cloud).state.DISK_KEY
    key = options.own("disk_key", cloud, placed.region)
    for disk in current.placement.data_disks:
        if disk.slot not in keys or disk in dropped:
            continue
        if policy.require_disk_key and keys[disk.slot] is None:
            problem = f"the policy requires a disk key, but {disk_label(disk)} has none"
            raise SpecError(
                f"{problem}, and cannot be given one. Either {_WAYS_OUT}", (cloud, "disk_key")
            )
        check = partial(_check, cloud, disk, keys[disk.slot])
        if its_own := extra_at(options.section(cloud).extra, f"disk-{disk.slot}", path):
            on_arrival(its_own[0], check)
        else:
            key = on_arrival(key, check)
    return options.with_own("disk_key", cloud, placed.region, key)


def _check(cloud: str, disk: Disk, has: str | None, asked: Any) -> Any:
    if _is_same(has, asked):
        return asked
    made = f"was made with the key {has}" if has else "was made with no key of yours"
    raise SpecError(
        f"{disk_label(disk)} {made}, and a disk's key cannot change. Undo the edit, or {_WAYS_OUT}",
        (cloud, "disk_key"),
    )


def _is_same(has: str | None, asked: str | None) -> bool:
    """A refresh gives a key's whole name, with its version, however it was asked for."""
    if not (has and asked):
        return not (has or asked)
    if "alias/" in asked and "alias/" not in has:
        return True  # Only the cloud knows which key an alias stands for.
    has, asked = (f"/{one}".partition("/cryptoKeyVersions/")[0] for one in (has, asked))
    return has.endswith(asked) or asked.endswith(has)
