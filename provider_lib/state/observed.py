"""`Observed`: one machine that exists, as any reader of a state or a listing gives it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from provider_lib.clouds.reach import Parts
from provider_lib.clouds.state import DiskFacts, GroupFacts, VmFacts
from provider_lib.placement import Placement
from provider_lib.state.sent import Sent


@dataclass(frozen=True)
class Observed:
    """One machine or managed group in one stack: its VM, its data disks, or both."""

    cloud: str
    vm: VmFacts | None
    disks: tuple[DiskFacts, ...] = ()
    group: GroupFacts | None = None
    recorded: Placement | None = None
    """What the state says was placed. It is believed only as far as the facts agree with it."""
    half_made: bool = False
    """It is proved that no VM came up here, so nothing of it holds data."""
    stack: str = ""
    vm_id: str | None = None
    disk_ids: Mapping[int | None, str] = field(default_factory=dict)
    """By slot."""
    referred_ids: Mapping[int | None, str] = field(default_factory=dict)
    """By slot, the ids of the team's disks that the record has only as `COMPUTED_ID`."""
    disk_keys: Mapping[int | None, str | None] = field(default_factory=dict)
    """By slot, the team's key or None, for each disk whose key is known and cannot change."""
    disk_sources: Mapping[int | None, str | None] = field(default_factory=dict, compare=False)
    """By slot, the snapshot that it was made from. This is only ever told, and never sent."""
    vm_settings: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """All that the provider has read of its VM, and under `nic` of its network card."""
    parts: Parts = field(default_factory=Parts, compare=False, repr=False)
    sent: Sent = field(default_factory=Sent, compare=False)
    drift: tuple[str, ...] = ()
    """What a refresh found changed behind the engine's back, as short phrases."""

    @property
    def has_vm(self) -> bool:
        return self.vm is not None and not self.half_made

    @property
    def ids(self) -> list[str]:
        return [*filter(None, [self.vm_id]), *self.disk_ids.values()]


@dataclass(frozen=True)
class State:
    """By key. A machine is observed twice while it moves."""

    machines: Mapping[str, Sequence[Observed]] = field(default_factory=dict)
    groups: Mapping[str, Sequence[Observed]] = field(default_factory=dict)

    @classmethod
    def holding(cls, everything: Iterable[tuple[str, Observed]]) -> Self:
        machines, groups = defaultdict(list), defaultdict(list)
        for key, observed in everything:
            (groups if observed.group else machines)[key].append(observed)
        return cls(dict(machines), dict(groups))

    def __iter__(self) -> Iterator[tuple[str, Observed]]:
        for key, copies in (*self.machines.items(), *self.groups.items()):
            yield from ((key, observed) for observed in copies)


def observed_at(placed: Placement, *, has_vm: bool = True) -> Observed:
    """A machine that runs just as it was placed, or of which only the data disks are left."""
    vm = VmFacts(placed.region, placed.zone, placed.instance_type, placed.spot, placed.boot_disk)
    vm = replace(vm, accelerator=placed.accelerator, reservation=placed.reservation)
    disks = [DiskFacts(placed.region, placed.zone, d) for d in placed.data_disks if not d.id]
    return Observed(placed.cloud, vm if has_vm else None, tuple(disks), recorded=placed)
