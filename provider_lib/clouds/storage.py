"""Disks and snapshots as the clouds hold them, whether or not any state does."""

import secrets
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from provider_lib import clock
from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry
from provider_lib.clouds.names import stem_of


@dataclass(frozen=True, kw_only=True)
class CloudDisk:
    id: str
    """As the engines' states have it, but for letter case on Azure."""
    region: str
    zone: str | None
    """On AWS the zone's id. None for a disk that is in no one zone."""
    type: str
    size_gib: int
    iops: int | None = None
    throughput: int | None = None
    """Both as the cloud reports them, even for a type that takes no such setting."""
    labels: Mapping[str, str] = field(default_factory=dict)
    from_snapshot: str | None = None
    encryption_key: str | None = None
    is_attached: bool = False
    is_in_use: bool = False
    """A VM that is not stopped has it."""
    last_used: datetime | None = None
    """By the cloud's clock, no VM began to write to it later. None where nothing proves that."""
    was_never_attached: bool = False
    """As far as the cloud proves it. EC2 never does."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    id: str
    """As `from_snapshot` takes it."""
    disk_id: str
    region: str
    size_gib: int
    """Its disk's, and so the least of a disk that is made from it."""
    started: datetime
    """By the cloud's clock."""
    percent: float | None = None
    is_ready: bool = False
    """A disk can be made from it now."""
    failure: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    stored_gib: float | None = None
    """What is billed, where the cloud says."""


class Storage(Protocol):
    """One cloud, signed in to. Each method may run in any thread, and may raise `NoAnswer`."""

    account: str | None
    """As a `Control`'s."""
    pause_seconds: float
    """The longest between two looks at a snapshot."""

    def areas(self, regions: Collection[str] | None, accounts: Collection[str], /) -> list[str]:
        """What is listed apart: regions on AWS, and elsewhere projects or subscriptions.

        They take in `regions`, or all if that is None, and where they can, `accounts` as well.
        """
        ...

    def disks(self, area: str, label: str, /) -> list[CloudDisk]:
        """Those that have a label with this key."""
        ...

    def snapshots(self, area: str, label: str, /) -> list[Snapshot]: ...

    def disk(self, disk_id: str, region: str, zone: str | None, /) -> CloudDisk | None:
        """By an id as a user may give it. None if there is no such disk."""
        ...

    def begin(self, disk: CloudDisk, name: str, labels: Mapping[str, str], /) -> Snapshot:
        """Returns once the cloud has accepted it. It has its labels from the first moment."""
        ...

    def look(self, snapshot: Snapshot, /) -> Snapshot:
        """As it is now. One that has gone has a `failure`."""
        ...

    def relabel(self, snapshot: Snapshot, labels: Mapping[str, str], /) -> None:
        """Sets these, and leaves its others."""
        ...


SignIn = Callable[[Arguments, Inquiry], Storage]
GONE = "It is no longer in the cloud."


def snapshot_name(machine: str, slot: int) -> str:
    """Valid on every cloud, and never one that is taken."""
    return f"{stem_of(machine)}-{slot}-{clock.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def latest(*moments: str | None) -> datetime | None:
    """Of those that are given, each in the form of RFC 3339."""
    return max((datetime.fromisoformat(one) for one in moments if one), default=None)
