"""What the resolver asks of a cloud. Each cloud's `rules.py` answers with one `CloudRules`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from provider_lib.catalog.model import MachineType
from provider_lib.clouds.disk_types import DiskSupport, DiskType, Meters, TierOption
from provider_lib.placement import LocalSsd

if TYPE_CHECKING:  # One machine is resolved without the time that this takes to load.
    from provider_lib.spec.fleet import FleetSpec


class Lifecycle(NamedTuple):
    """The end of a series or an accelerator, announced or past."""

    subject: str
    retires_on: date | None = None
    """`date.min` when it is gone and the day is not known."""
    closed: str | None = None
    """Why new users cannot have it, although it still runs."""


class DiskPlace(NamedTuple):
    """What an existing disk's id says about where it is."""

    zone: str | None = None


class SnapshotPlace(NamedTuple):
    """What a snapshot's id says about where a disk can be made from it."""

    is_regional: bool
    region: str | None = None
    why_unusable: str | None = None
    """A sentence, and the way out."""


class FleetAsk(NamedTuple):
    fleet: "FleetSpec"
    network_tier: str
    spot: bool
    is_reserved: bool


class Fabric(NamedTuple):
    """What a member of a cluster gets for its peers."""

    interfaces: int
    """How many besides its first."""
    note: str
    """The bandwidth that it gets, and anything left for the team to do."""


class FleetLimit(NamedTuple):
    """Why a cloud cannot make such a fleet, as a sentence."""

    why: str
    only_in_zones: bool = False
    """It can, with members that name no zone."""


def nothing(*_: object) -> None:
    """The answer of a cloud that has no such rule."""


def bundled_ssd(machine: MachineType) -> tuple[LocalSsd, ...]:
    if not machine.local_ssd_gib:
        return ()
    return (LocalSsd(machine.local_ssd_gib, machine.local_ssd_count or 1, mount=""),)


@dataclass(frozen=True, eq=False, kw_only=True)
class CloudRules:
    name: str
    title: str
    home_region: str
    standard_families: frozenset[str]
    region_of_zone: Callable[[str], str | None]
    """None where a zone's name does not say."""
    zone_mistake: Callable[[str], str | None] = nothing
    """The way out, for a word that only looks like one of this cloud's zones."""
    retired_accelerators: Mapping[str, date] = field(default_factory=dict)
    reservation_kinds: tuple[str, ...] = ("reservation",)
    static_ip_usd: float
    """An hour, for an IPv4 address that a VM holds, whether or not it runs."""
    stops_through_identity: bool = False
    """A guest that shuts itself down goes on being billed, so it must call the cloud's API."""

    lifecycle: Callable[[MachineType], Lifecycle | None]
    why_unusable: Callable[[MachineType], str | None] = nothing
    """Why a listed type cannot be a plain Linux VM, as words that follow its name."""
    why_not_in_market: Callable[[MachineType, bool], str | None] = nothing
    """Why a type is not sold as spot (True) or on demand, beyond what the catalog says."""
    why_doubtful_in: Callable[[MachineType, str | None], str | None] = nothing
    """Why a type may not be had in a zone that the catalog has, as a sentence. It is tried last."""
    host_limit: Callable[[MachineType], str | None] = nothing
    """The cloud's limit on the host of an attached accelerator, as a sentence."""
    best_network: str
    has_best_network: Callable[[MachineType], bool]
    network_note: Callable[[MachineType], str | None] = nothing
    """What the type's network could do that `network_tier: best` does not set up."""
    fabric: Callable[[MachineType, bool, bool], Fabric | None] = nothing
    """For a type on the best network, and whether it is in a managed group and is public."""
    fleet_limit: Callable[[FleetAsk], FleetLimit | None] = nothing
    why_not_in_group: Callable[[str], str | None] = nothing
    """Why a managed group's members cannot have a type of disk, as a sentence."""

    tiers: Mapping[str, tuple[TierOption, ...]]
    """For each tier, the disk types that give it, the favoured first."""
    unchosen_disk_types: Mapping[str, str] = field(default_factory=dict)
    """Types that an adopted machine may have but we never choose, and the tier of each."""
    disk_support: Callable[[MachineType], DiskSupport]
    why_not_disk: Callable[[MachineType, str], str]
    """What a disk type needs that the machine lacks, as words that follow "which"."""
    why_disk_is_doubtful: Callable[[str, str], str | None] = nothing
    """Why a disk type may not be had in every zone of a region, and what to do about it."""
    least_boot_gib: Callable[[MachineType], int]
    place_of_disk: Callable[[str], DiskPlace | None]
    """None for an id that is not this cloud's."""
    place_of_snapshot: Callable[[str], SnapshotPlace | None]
    """Likewise."""
    local_ssds: Callable[[MachineType], tuple[LocalSsd, ...]] = bundled_ssd
    """The amounts of local SSD that a type can have, the smallest first."""
    local_ssd_meters: Callable[[LocalSsd, bool], Meters | None] = nothing

    @cached_property
    def disk_types(self) -> Mapping[str, DiskType]:
        return {kind.name: kind for options in self.tiers.values() for kind, _ in options}
