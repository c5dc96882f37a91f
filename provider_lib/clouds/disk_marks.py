"""The labels by which a disk or a snapshot is known with no lock and no state."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple

from provider_lib.clouds.labels import LabelRules, tier_mark
from provider_lib.clouds.names import digest
from provider_lib.clouds.state import marked_disk
from provider_lib.placement import Disk

SLOT = "vmfit-slot"
"""Every release has put it on each data disk."""
OWNER = "vmfit-owner"
DISKS_OWNER = "vmfit-disks-owner"
"""On a snapshot, its disk's `OWNER` if that differs: a module knows its name, not its address."""
MACHINE = "vmfit-machine"
RETAIN = "vmfit-retain"
"""Only on our own snapshots. A team's backup plan may copy a disk's labels to its own."""
_NAME, _MOUNT, _GIVEN = "vmfit-disk", "vmfit-mount", "vmfit-given"
_TYPE, _IOPS, _THROUGHPUT = "vmfit-type", "vmfit-iops", "vmfit-throughput"
_SPELLED_MOUNT = "vmfit-path"
_PART_CHARACTERS = 63


class Whose(NamedTuple):
    """Digests, since no cloud's labels hold every name as it was typed."""

    deployment: str
    machine: str

    @classmethod
    def of(cls, deployment_scope: str, key: str) -> "Whose":
        return cls(_long_digest(deployment_scope), _long_digest(key))

    @classmethod
    def read(cls, labels: Mapping[str, str]) -> "Whose | None":
        deployment, _, machine = labels.get(OWNER, "").partition("-")
        return cls(deployment, machine) if machine else None

    def __str__(self) -> str:
        return f"{self.deployment}-{self.machine}"


def _long_digest(text: str) -> str:
    return digest(text) + digest(text, "more")[:4]


def disk_marks(disk: Disk, owner: Whose) -> dict[str, str | None]:
    return {SLOT: str(disk.slot), "vmfit-tier": tier_mark(disk), OWNER: str(owner)}


def mount_marks(mount: str | None, rules: LabelRules) -> dict[str, str]:
    """Where no label can hold a path, it is spelled in one or more: /my.db is _my-2edb."""
    if not mount or rules.valid_value(mount) == mount:
        return {_MOUNT: mount} if mount else {}
    spelled = re.sub(r"[^a-z0-9/]", lambda it: f"-{ord(it[0]):02x}", mount).replace("/", "_")
    starts = enumerate(range(0, len(spelled), _PART_CHARACTERS))
    return {_part_key(number): spelled[at : at + _PART_CHARACTERS] for number, at in starts}


def _part_key(number: int) -> str:
    return f"{_SPELLED_MOUNT}-{number + 1}" if number else _SPELLED_MOUNT


def _mount_in(labels: Mapping[str, str]) -> str | None:
    parts = takewhile(bool, (labels.get(_part_key(number), "") for number in count()))
    spelled = "".join(parts).replace("_", "/")
    mount = re.sub(r"-([0-7][0-9a-f])", lambda it: chr(int(it[1], 16)), spelled)
    return labels.get(_MOUNT) or mount or None


def snapshot_marks(disk: Disk, owner: Whose, rules: LabelRules) -> dict[str, str]:
    marks = {
        **disk_marks(disk, owner),
        **mount_marks(disk.mount, rules),
        RETAIN: str(disk.retain).lower(),
        _GIVEN: disk.id and "true",
        _NAME: disk.name,
        _TYPE: disk.type,
        _IOPS: disk.iops,
        _THROUGHPUT: disk.throughput,
    }
    return {key: str(value) for key, value in marks.items() if value}


def described(disk: Disk, labels: Mapping[str, str]) -> Disk:
    """With what a disk's labels say of it. Anyone may have edited them."""
    return replace(marked_disk(disk, labels), slot=_number(labels, SLOT), mount=_mount_in(labels))


def source_of(labels: Mapping[str, str], disk_id: str, size_gib: int) -> Disk:
    """The reverse of `snapshot_marks`."""
    speeds = _number(labels, _IOPS), _number(labels, _THROUGHPUT)
    return replace(
        described(Disk("", labels.get(_TYPE, ""), size_gib, *speeds), labels),
        name=labels.get(_NAME),
        retain=labels.get(RETAIN) == "true",
        id=disk_id if _GIVEN in labels else None,
    )


def _number(labels: Mapping[str, str], key: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text := labels.get(key, "")) else None
