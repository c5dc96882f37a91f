"""What a cloud says of one account, and how to ask for it. `interface.Reader` does the asking.

A view is plain data with no credential in it: `model_dump_json` stores it, and
`model_validate_json` reads it back. What the cloud did not say is `Unknown`, never a zero or a no.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from provider_lib.catalog.model import MachineType, Trait
from provider_lib.clouds import cloud_named
from provider_lib.clouds.quotas import Listed, Market, Resource

Progress = Callable[[int, int], None]
"""Takes how many regions are done, and how many were asked. It runs in the caller's thread."""


@dataclass(frozen=True)
class Login:
    """Whom the engine's provider acts as, and where it calls.

    What the settings leave out comes from the process's environment and the cloud's own files, as
    it does for the provider.
    """

    engine: Literal["pulumi", "terraform"] = "pulumi"
    settings: Mapping[str, Any] = field(default_factory=dict[str, Any], repr=False)
    """All of the provider's arguments, secrets included, in either engine's spelling, such as
    `assume_role` or `assumeRoles`. A block may be a mapping, a list of them, or JSON text."""
    unresolved: Collection[str] = ()
    """The arguments that are set to something that only the engine can work out."""


@dataclass(frozen=True)
class Question:
    regions: Sequence[str] = ()
    """With none, only what holds for the whole account is read."""
    types: Collection[MachineType] = ()
    """The catalog's types whose quotas and offerings are wanted."""
    subnets: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    """By region, the team's subnets, as the options give them."""
    deadline_seconds: float = 20
    """What has no answer by then is unknown."""


class _Plain(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


Reason = Literal[
    "no-sdk", "no-credentials", "expired", "denied", "throttled", "unsupported", "unreachable",
    "deadline",
]  # fmt: skip


class Unknown(_Plain):
    """Why there is no answer. `expired` is any login that the cloud turns down."""

    reason: Reason
    text: str
    fix: str | None = None


class Who(_Plain):
    account: str
    """The account's number, or the project's or the subscription's id."""
    principal: str | None
    """None where the login does not name it."""


class Switch(_Plain):
    """Something that must be on first: an API, a resource provider or a service's role."""

    name: str
    needed_by: Literal["all", "spot", "tpu"]
    is_on: bool | Unknown
    fix: str
    """The command that turns it on."""
    is_automatic: bool = False
    """The engine or the cloud turns it on at its first use, given the right. Off is no bar."""


class Access(_Plain):
    """Whether the account may use a region."""

    is_open: bool
    barred_zones: tuple[str, ...] = ()
    text: str = ""
    """Why it, or some of its zones, may not be used."""
    fix: str | None = None


class Network(_Plain):
    """The default network in a region, or one of the team's subnets."""

    is_usable: bool
    zones: tuple[str, ...] | None = None
    """Those that it reaches, by the catalog's names. None for all of the region."""
    text: str = ""
    """What it is, or why it cannot be used."""
    fix: str | None = None


class AccountQuota(_Plain):
    """A `quotas.Listed`, with what a request to raise it must name."""

    code: str
    """The cloud's own: `L-DB2E81BA`, `NVIDIA_T4_GPUS` or `standardNCASv3_T4Family`."""
    title: str
    region: str | None
    """None for one that all regions share."""
    resource: Resource
    limit: float
    used: float | None
    """By all that the account runs, this project's machines included. None where unknown."""
    family: tuple[str, ...] = ()
    market: Market | None = None
    accelerator: str | None = None
    """For a quota of accelerators, None is all GPUs together."""

    @classmethod
    def of(cls, listed: Listed, region: str | None) -> Self:
        named = {"region": region, "title": listed.title or listed.code}
        used = None if listed.used is None else float(listed.used)
        return cls(**listed._asdict() | named | {"limit": float(listed.limit), "used": used})

    @property
    def left(self) -> float:
        """At most this much is free."""
        return max(self.limit - (self.used or 0), 0)

    def drawn_by(self, cloud: str, machine: MachineType, spot: bool) -> float:
        """How much of it one machine takes."""
        if Trait.TPU in machine.traits or self.market == ("on-demand" if spot else "spot"):
            return 0
        quotas = cloud_named(cloud).quotas
        names = (machine.family.lower(), quotas.quota_group(machine).lower())
        if self.family and not any(
            fnmatchcase(name, glob.lower()) for name in names for glob in self.family
        ):
            return 0
        if self.resource == "accelerators":
            return machine.accelerator_count * (self.accelerator in (None, machine.accelerator))
        return 1 if self.resource == "machines" else quotas.counted_vcpus(machine) or 0


class Offerings(_Plain):
    """By the catalog's keys. Of a type in neither mapping, nothing is known."""

    sold: dict[str, tuple[str, ...]] = {}
    """The zones that sell it to this account. With none, it is sold only without a zone."""
    withheld: dict[str, str] = {}
    """Why no part of the region does, in a few words."""

    def sells(self, key: str, zone: str | None) -> bool | None:
        if key in self.sold:
            return zone is None or zone in self.sold[key]
        return False if key in self.withheld else None


class RegionView(_Plain):
    access: Access | Unknown
    default_network: Network | Unknown
    """On Azure it is always usable, as vmfit makes one."""
    subnets: dict[str, Network | Unknown] = {}
    """Each that was asked of."""
    quotas: tuple[AccountQuota, ...] | Unknown
    """One that is not listed is not known to be a limit."""
    offerings: Offerings | Unknown
    zone_names: dict[str, str] = {}
    """On AWS, this account's name for each zone id."""


class AccountView(_Plain):
    cloud: str
    who: Who | Unknown
    """If this is unknown, nothing more was asked."""
    doubts: tuple[str, ...] = ()
    """Why the engine may act as someone else. With any, the view must steer nothing."""
    switches: tuple[Switch, ...] = ()
    global_quotas: tuple[AccountQuota, ...] | Unknown = ()
    regions: dict[str, RegionView] = {}
