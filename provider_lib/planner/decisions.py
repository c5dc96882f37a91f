"""What the planner decides for a machine and for a fleet."""

from dataclasses import dataclass, field, replace
from typing import Any

from provider_lib.capacity import Sizing
from provider_lib.changes.change import Change
from provider_lib.clouds import boot
from provider_lib.clouds.groups import Members
from provider_lib.placement import Disk, Placement
from provider_lib.planner.requirements import Requirements, Skip
from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.store.keys import name_of
from provider_lib.store.lock import LockedFleet, LockedMachine, Mark


@dataclass(frozen=True, slots=True)
class Decision:
    key: str
    spec: MachineSpec
    options: MachineOptions
    """As given, with the policy's image."""
    placement: Placement
    change: Change
    before: Placement | None = None
    """What it had: by the state where that was read, else by the lock."""
    running: bool = False
    """A VM exists at `before`."""
    image: str | None = None
    """The team's own image, or `COMPUTED_IMAGE`. None for ours."""
    mark: Mark | None = None
    """What the lock must say of this placement until its VM exists."""
    leftovers: tuple[Placement, ...] = ()
    """The old VMs of a move whose new VM exists."""
    former_key: str | None = None
    """The alias under which it was found."""
    warnings: tuple[str, ...] = ()
    renamed_from: tuple[str, ...] = ()
    adopted_with: dict[str, str] = field(default_factory=dict)
    """As in its lock entry."""
    kept_ids: tuple[str, ...] = ()
    """Those of the disks that it has left in the cloud before. A fleet has its members'."""
    left_disks: tuple[Disk, ...] = ()
    """The retained disks that stay in the cloud while it gets blank ones in their place."""
    boot_version: str = boot.VERSION
    is_recreated: bool = False
    is_stopped: bool = False
    resizes: tuple[Placement, ...] = ()
    """For one that is `unstarted`, what it can become in place, best first."""
    must_start: bool = False
    """This run has stopped it for a change, and it did not start again."""
    required: Requirements | None = None
    """Set in a run that asks the accounts, for a machine that does not run."""
    skipped: Skip | None = None

    @property
    def name(self) -> str:
        return name_of(self.key)

    @property
    def keys(self) -> tuple[str, ...]:
        """Its own, and then the one that a state may still know it by."""
        return (self.key, self.former_key) if self.former_key else (self.key,)

    @property
    def entry(self) -> LockedMachine:
        """What to lock once the VM exists."""
        return LockedMachine(
            self.placement,
            self.image,
            renamed_from=self.renamed_from,
            adopted_with=self.adopted_with,
            boot_version=self.boot_version,
        )

    @property
    def pending_entry(self) -> LockedMachine:
        """What to lock ahead of the VM."""
        return replace(self.entry, mark=self.mark)


@dataclass(frozen=True, slots=True)
class FleetDecision:
    fleet: FleetSpec
    template: Decision
    """For the fleet as one machine: a managed group's own, or what new members are made like."""
    sizing: Sizing
    members: tuple[Decision, ...] = ()
    """Empty for a managed group."""
    instance_types: tuple[str, ...] = ()
    """A managed group's types, best first."""
    zones: tuple[str, ...] = ()
    """A managed group's zones."""
    sized_for: str | None = None

    @property
    def key(self) -> str:
        return self.template.key

    @property
    def name(self) -> str:
        return self.template.name

    @property
    def managed(self) -> bool:
        return self.fleet.managed

    @property
    def count(self) -> int:
        return self.sizing.count

    @property
    def placement(self) -> Placement:
        return self.template.placement

    @property
    def options(self) -> MachineOptions:
        return self.template.options

    @property
    def change(self) -> Change:
        return self.template.change

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.template.warnings

    @property
    def group_members(self) -> Members:
        return Members(self.instance_types, self.count, self.zones, self.sizing.bounds)

    @property
    def prices_usd(self) -> list[float | None]:
        """Each machine's price by the hour."""
        if self.managed:
            return [self.placement.price.total] * self.count
        return [member.placement.price.total for member in self.members]

    @property
    def total_usd(self) -> float | None:
        return total_of(self.prices_usd)

    @property
    def entry(self) -> LockedFleet:
        """What to lock once the group, or any member, exists."""
        return LockedFleet(
            self.placement,
            self.count,
            self.template.image,
            instance_types=self.instance_types,
            zones=self.zones,
            sized_for=self.sized_for,
            bounds=self.sizing.bounds,
            renamed_from=self.template.renamed_from,
            boot_version=self.template.boot_version if self.managed else boot.FIRST_VERSION,
        )

    @property
    def pending_entry(self) -> LockedFleet:
        return replace(self.entry, mark=self.template.mark)

    def to_dict(self) -> dict[str, Any]:
        return self.sizing.to_dict() | {
            "placement": self.placement.to_dict(),
            "total": self.total_usd,
            "managed": self.managed,
            "instance_types": list(self.instance_types),
            "zones": list(self.zones),
            "members": {member.name: member.placement.to_dict() for member in self.members},
        }


def total_of(prices_usd: list[float | None]) -> float | None:
    """Unknown as soon as one price is."""
    known = [price for price in prices_usd if price is not None]
    return round(sum(known), 6) if len(known) == len(prices_usd) else None
