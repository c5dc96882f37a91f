"""`LockedDisk`: what the lock remembers of a data disk, which may outlast its machine's state."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from provider_lib.clouds import CLOUDS
from provider_lib.errors import quoted
from provider_lib.placement import Disk, Placement

_Amount = Annotated[int, Field(ge=0, le=10**9)]


def _known(cloud: str) -> str:
    if cloud not in CLOUDS:
        raise ValueError(f"the cloud {quoted(cloud)} is not one of {', '.join(CLOUDS)}")
    return cloud


@dataclass(frozen=True, slots=True)
class LockedDisk:
    """A retained one is written when it is made, since `pulumi destroy` runs no program."""

    machine: str
    """Its machine's key."""
    cloud: Annotated[str, AfterValidator(_known)]
    region: str
    zone: str | None
    slot: _Amount
    type: str
    size_gib: _Amount
    iops: _Amount | None = None
    throughput: _Amount | None = None
    name: str | None = None
    mount: str | None = None
    retain: bool = True
    forgotten: bool = False
    """Nobody wants it back. It is remembered only so that no new disk is given its name."""
    in_use_since: str | None = None
    """Set, for a disk of any kind, by a program that is told not to read its state."""
    carry: Literal["open", "done"] | None = None
    """It was let go for `--carry`. Once that is done, the machine's data is on a copy."""

    @classmethod
    def of(cls, key: str, placed: Placement, disk: Disk) -> Self:
        place = placed.cloud, placed.region, placed.zone
        shape = disk.type, disk.size_gib, disk.iops, disk.throughput
        return cls(key, *place, disk.slot or 0, *shape, disk.name, disk.mount, disk.retain)

    @property
    def disk(self) -> Disk:
        shape = Disk("", self.type, self.size_gib, self.iops, self.throughput)
        return replace(shape, slot=self.slot, mount=self.mount, retain=self.retain, name=self.name)


def with_disks(
    disks: Mapping[str, LockedDisk], edits: Mapping[str, LockedDisk | None]
) -> dict[str, LockedDisk]:
    """By id. Those that are given as None are removed."""
    merged = {**disks, **edits}
    return {cloud_id: disk for cloud_id in sorted(merged) if (disk := merged[cloud_id])}


def lies_in(disk_id: str, container_id: str) -> bool:
    """Whether to delete that would delete the disk, as to delete an Azure resource group does."""
    return disk_id.lower().startswith(f"{container_id.lower()}/")


def is_same_id(given: str, cloud_id: str) -> bool:
    """As a user may give it: in another letter case, or as a link."""
    given, cloud_id = given.lower(), cloud_id.lower()
    return given == cloud_id or given.endswith(f"/{cloud_id}")
