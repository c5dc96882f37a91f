"""What every cloud's table of rights is made of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

FEATURES = {
    "machines": "a machine, or a fleet of numbered ones",
    "groups": "a managed fleet",
    "data-disks": "data disks",
    "retained-disks": "a data disk with `retain`",
    "snapshots": "`vmfit snapshot` and `--carry`, for data disks",
    "spot": "spot machines",
    "gpu": "an accelerator other than a TPU",
    "tpu": "a TPU",
    "cluster": "a fleet with `cluster`",
    "fast-network": "`network_tier: best`",
    "reservation": "a reservation",
    "ssh-key": "an SSH key",
    "ports": "open ports",
    "public-ip": "a public address",
    "static-ip": "`static_ip`",
    "default-network": "no subnet of your own",
    "own-subnet": "your own subnet",
    "new-firewall": "no security group of your own",
    "new-resource-group": "no resource group of your own",
    "identity": "an identity for the machine",
    "own-image": "your own image",
    "disk-key": "your own disk key",
    "extra": "`extra` arguments",
}


class Grant(NamedTuple):
    when: str
    """The features that call for it, such as `ports machines+cluster`: any word, in all its parts.
    Empty for always."""
    actions: str
    """With spaces between."""
    why: str
    source: str
    limits: Mapping[str, Any] | None = None
    """On AWS, the statement's `Resource` and `Condition`."""

    def applies_to(self, features: frozenset[str]) -> bool:
        return any(features.issuperset(it.split("+")) for it in self.when.split()) or not self.when


@dataclass
class Needs:
    """What a project asks of one cloud."""

    entries: set[frozenset[str]] = field(default_factory=set[frozenset[str]])
    """The features of each machine and fleet."""
    identities: set[str] = field(default_factory=set[str])
    disk_keys: set[str] = field(default_factory=set[str])
    """Each is empty where they are not known by name."""

    def has(self, feature: str) -> bool:
        return any(feature in features for features in self.entries)

    def among(self, grants: Iterable[Grant]) -> list[Grant]:
        return [grant for grant in grants if any(map(grant.applies_to, self.entries))]


class Permit(NamedTuple):
    document: dict[str, Any]
    grants: list[Grant]
    notes: list[str]
    """What else must be done, or filled in."""


def actions_of(grants: Iterable[Grant]) -> list[str]:
    return sorted({action for grant in grants for action in grant.actions.split()})


def within(prefix: str, names: str) -> str:
    """`ec2:A ec2:B` and a space, from `ec2:` and `A B`."""
    return "".join(f"{prefix}{name} " for name in names.split())
