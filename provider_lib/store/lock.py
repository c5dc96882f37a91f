"""vmfit.lock: where each machine of each deployment was put."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from provider_lib.catalog.model import Trait
from provider_lib.clouds import CLOUDS, boot
from provider_lib.errors import VmfitError, quoted
from provider_lib.placement import TIERS, Placement
from provider_lib.store.json_file import Stored, exclusively
from provider_lib.store.locked_disk import LockedDisk, with_disks

LOCK_NAME = "vmfit.lock"
PROJECT_NAME = "[A-Za-z0-9_.-]{1,100}"
_MOST_AMOUNT = 10**9

Mark = Literal["upgrade", "move"]


class LockError(VmfitError):
    """Only what the lock says may be deployed, and it does not say enough."""


def _deployable(placed: Placement) -> Placement:
    if placed.cloud not in CLOUDS:
        raise ValueError(f"the cloud {quoted(placed.cloud)} is not one of {', '.join(CLOUDS)}")
    for name in filter(None, (placed.region or " ", placed.zone)):
        if not re.fullmatch(r"[a-z0-9-]+", name):
            raise ValueError(f"{quoted(name)} is not a region or zone as the cloud writes it")
    if not placed.instance_type.strip():
        raise ValueError("it needs an instance_type")
    if placed.boot_disk is None and Trait.TPU not in placed.traits:
        raise ValueError("it needs a boot_disk")
    slots = {disk.slot for disk in placed.data_disks} - {None}
    if len(slots) < len(placed.data_disks):
        raise ValueError("each data disk needs a slot of its own")
    amounts = [placed.vcpus, placed.memory_gib, placed.price.machine, placed.price.disks, *slots]
    amounts += [placed.fallback, placed.cpu_speed, placed.accelerator and placed.accelerator.count]
    for disk in filter(None, (placed.boot_disk, *placed.data_disks)):
        if disk.tier not in TIERS and not disk.id:
            raise ValueError(f"the tier {quoted(disk.tier)} is not one of {', '.join(TIERS)}")
        amounts += [disk.size_gib, disk.iops, disk.throughput]
    if not all(0 <= amount <= _MOST_AMOUNT for amount in amounts if amount):
        raise ValueError("an amount is negative, or far too large")
    gpus = placed.accelerator
    sizes = ("vcpus", "memory_gib", "accelerator_memory_gib")
    return replace(
        placed,
        accelerator=gpus and replace(gpus, count=_as_written(gpus.count)),
        **{name: _as_written(getattr(placed, name)) for name in sizes},
    )


def _as_written(amount: Any) -> Any:
    """8, as the catalog has it, and not 8.0, so that a locked machine prints as a new one does."""
    return int(amount) if isinstance(amount, float) and amount.is_integer() else amount


_Checked = Annotated[Placement, AfterValidator(_deployable)]


@cache
def _reader(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def parse_placement(plain: object) -> Placement | None:
    """A placement as `to_dict` gave it, or None for anything else."""
    try:
        return _reader(_Checked).validate_python(plain)
    except ValidationError:
        return None


@dataclass(frozen=True, slots=True)
class LockedMachine:
    placement: _Checked
    image: str | None = None
    """The team's own image, or `COMPUTED_IMAGE`. None for ours."""
    mark: Mark | None = None
    """Set while the entry is meant to differ from what runs, which otherwise beats it."""
    options: dict[str, str] | None = None
    """In a team's own program, a digest of each option that is set. None: not known."""
    renamed_from: tuple[str, ...] = ()
    """The keys that it had, for as long as its aliases or its manifest's entry name them."""
    adopted_with: dict[str, str] = field(default_factory=dict)
    """By name, a digest of each option that an adopted VM is known to have."""
    boot_version: str = boot.FIRST_VERSION

    def __post_init__(self) -> None:
        object.__setattr__(self, "placement", self.placement.without_snapshots())


@dataclass(frozen=True, slots=True)
class LockedFleet:
    """A fleet's size. Numbered members also have entries of their own."""

    placement: _Checked
    count: Annotated[int, Field(ge=0, le=_MOST_AMOUNT)]
    image: str | None = None
    mark: Mark | None = None
    instance_types: tuple[str, ...] = ()
    """A managed group's types, best first. Empty for numbered members."""
    zones: tuple[str, ...] = ()
    """A managed group's zones."""
    sized_for: str | None = None
    """A digest of the workloads that gave the count."""
    options: dict[str, str] | None = None
    """As a machine's, for a managed group."""
    renamed_from: tuple[str, ...] = ()
    boot_version: str = boot.FIRST_VERSION
    """A managed group's."""
    bounds: tuple[int, int] | None = None
    """The fewest and the most machines of a group that others may resize."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "placement", self.placement.without_snapshots())


def renames_between(
    before: Collection[str],
    after: Collection[str],
    entries: Mapping[str, LockedMachine | LockedFleet],
) -> dict[str, str]:
    """For each key that is new in `after`, the one of `before` whose place its entry has taken."""
    return {
        key: former
        for key, entry in entries.items()
        if key in after and key not in before
        for former in entry.renamed_from
        if former in before and former not in after
    }


def entry_from_dict(plain: Mapping[str, Any]) -> LockedMachine | LockedFleet:
    return _reader(LockedFleet if "count" in plain else LockedMachine).validate_python(plain)


@dataclass(frozen=True)
class Locked:
    """One deployment's entries, by key. A field at its default is not written."""

    machines: dict[str, LockedMachine] = field(default_factory=dict)
    fleets: dict[str, LockedFleet] = field(default_factory=dict)
    project: Annotated[str, Field(pattern=f"^{PROJECT_NAME}$")] | None = None
    """The name under which a Pulumi backend keeps its stacks."""
    project_id: str | None = None
    """Its stacks record this too, which tells them from those of another project of that name."""
    root_scope: str | None = None
    """Its Terraform roots' scope, if it had machines, and so names, before it had an id."""
    disks: dict[str, LockedDisk] = field(default_factory=dict)
    """By the cloud's id. They stay when their machine's entry goes."""

    def __bool__(self) -> bool:
        """Whether it has entries, whatever else it records."""
        return bool(self.machines or self.fleets)

    def updated(
        self, machines: Mapping[str, LockedMachine | None], fleets: Mapping[str, LockedFleet | None]
    ) -> "Locked":
        return replace(
            self, machines=_merged(self.machines, machines), fleets=_merged(self.fleets, fleets)
        )

    def with_options_of(self, other: "Locked") -> "Locked":
        """With the digests that `other` has for each entry."""
        return replace(
            self,
            machines=_with_options(self.machines, other.machines),
            fleets=_with_options(self.fleets, other.fleets),
        )

    def edits_to(
        self, new: "Locked"
    ) -> tuple[dict[str, LockedMachine | None], dict[str, LockedFleet | None]]:
        """What `LockFile.update` takes to make `new` of this, and to touch no other entry."""
        return _edits(self.machines, new.machines), _edits(self.fleets, new.fleets)


class Lock(Stored):
    """Version 2 only adds fields, so version 1 is read as it stands, and written as 2."""

    newest_version: ClassVar[int] = 2
    way_out = (
        "`vmfit lock` mends a merge conflict. Or restore it from version control, or delete it: "
        "the next `up` records what runs."
    )
    way_to_shrink = "Move some deployments or fleets to a project of their own."

    deployments: dict[str, Locked] = Field(default_factory=dict)


_Value = TypeVar("_Value")
_Entry = TypeVar("_Entry", LockedMachine, LockedFleet)


def _merged(old: Mapping[str, _Value], new: Mapping[str, _Value | None]) -> dict[str, _Value]:
    entries = {**old, **new}
    return {key: entry for key in sorted(entries) if (entry := entries[key])}


def _with_options(entries: Mapping[str, _Entry], other: Mapping[str, _Entry]) -> dict[str, _Entry]:
    return {
        key: replace(entry, options=other[key].options if key in other else None)
        for key, entry in entries.items()
    }


def _edits(old: Mapping[str, _Value], new: Mapping[str, _Value]) -> dict[str, _Value | None]:
    return {key: new.get(key) for key in sorted({*old, *new}) if old.get(key) != new.get(key)}


@dataclass(frozen=True)
class LockFile:
    path: Path
    guest: str | None = None
    """The name of a project that has no folder of its own, as an inline program has none."""

    def load(self) -> Lock:
        return Lock.load(self.path)

    def save(self, deployments: dict[str, Locked]) -> None:
        kept = {name: one for name, one in sorted(deployments.items()) if one != Locked()}
        Lock.model_construct(version=Lock.newest_version, deployments=kept).save(self.path)

    def deployments(self) -> dict[str, Locked]:
        return self.load().deployments

    def read(self, deployment: str) -> Locked:
        return self.deployments().get(self._key_of(deployment), Locked())

    def own_deployments(self) -> dict[str, Locked]:
        """Less those of other projects that share the folder."""
        parts = ((*key.rpartition("/"), one) for key, one in self.deployments().items())
        return {name: one for guest, _, name, one in parts if guest == (self.guest or "")}

    def is_migrated(self) -> bool:
        """If not, a run that changes no entry leaves the file as an earlier release wrote it."""
        return self.load().version == Lock.newest_version

    def update(
        self,
        deployment: str,
        machines: Mapping[str, LockedMachine | None] | None = None,
        fleets: Mapping[str, LockedFleet | None] | None = None,
    ) -> bool:
        """Sets these entries, or removes those given as None. Says whether the file changed."""
        return self.edit(deployment, lambda old: old.updated(machines or {}, fleets or {}))

    def update_disks(self, deployment: str, disks: Mapping[str, LockedDisk | None]) -> None:
        """Sets these disks, or removes those given as None."""
        if disks:
            self.edit(deployment, lambda old: replace(old, disks=with_disks(old.disks, disks)))

    def edit(self, deployment: str, edited: Callable[[Locked], Locked]) -> bool:
        """Applies a pure function to what the file says now. Says whether the file changed."""
        # A run that changes nothing touches nothing, so it works in a read-only checkout.
        if (old := self.read(deployment)) == edited(old):
            return False
        with exclusively(self.path.parent, LOCK_NAME):
            deployments, key = self.deployments(), self._key_of(deployment)
            self.save(deployments | {key: edited(deployments.get(key, Locked()))})
        return True

    def _key_of(self, deployment: str) -> str:
        return f"{self.guest}/{deployment}" if self.guest else deployment

    def prune(self, deployment: str, keep: Collection[str]) -> bool:
        """Removes the entries whose keys are not in `keep`."""
        old, kept = self.read(deployment), set(keep)
        machines, fleets = (dict.fromkeys(one.keys() - kept) for one in (old.machines, old.fleets))
        return self.update(deployment, machines, fleets)
