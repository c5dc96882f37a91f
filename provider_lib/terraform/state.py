"""What a Terraform state, or a plan, holds of our machines."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.reach import Parts
from provider_lib.clouds.state import GroupFacts
from provider_lib.placement import Disk, Placement
from provider_lib.state.observed import Observed, observed_at
from provider_lib.state.sent import Sent, sent_to
from provider_lib.store.keys import member_key
from provider_lib.terraform.first_release import RESOLVE_MODULE, records_of_first_release
from provider_lib.terraform.module_settings import GROUP
from provider_lib.terraform.pins import pins_in, records_by_number
from provider_lib.terraform.resources import Resource, role_of


@dataclass(frozen=True)
class ModuleMachine:
    """A machine or a managed group of one module call."""

    module: str
    number: str
    planned: Mapping[str, Any]
    """The record that it was last sent, whether or not the cloud took it."""
    confirmed: Mapping[str, Any] | None
    """Its record, as of the last time that the cloud took all that the module sent."""
    vm: Resource | None
    disks: tuple[Resource, ...]
    by_address: bool
    sent_options: Mapping[str, Any] | None = None
    """The options that a member of a generated fleet was last sent."""
    others: Sequence[Mapping[str, Any]] = ()
    """The values of its module's resources that are neither VMs nor disks."""
    parts: Parts = field(default_factory=Parts)
    referred: Mapping[str, str] = field(default_factory=dict)
    """As its module's pin has it: by disk, the team's reference to an id or a snapshot."""

    @cached_property
    def record(self) -> Mapping[str, Any]:
        confirmed, shown = self.confirmed, list(self.vm.values.values()) if self.vm else []
        if confirmed is None or (self.vm and confirmed["vm"] not in shown):
            return self.planned
        # It took its new type, and another member's failure kept that from being recorded.
        was, now = (one["placement"]["instance_type"] for one in (confirmed, self.planned))
        return self.planned if now in shown and was not in shown else confirmed

    @cached_property
    def placement(self) -> Placement:
        """With the data disks that the state has, at their sizes there."""
        placed = Placement.from_dict(self.record["placement"])
        if self.number == GROUP:
            return placed
        size = cloud_named(placed.cloud).terraform.DISK_SIZE
        sizes = {disk.index: disk.values.get(size) for disk in self.disks}
        disks: dict[int | None, Disk] = {}
        for record in filter(None, (self.record, self.confirmed, self.planned)):
            for disk in Placement.from_dict(record["placement"]).data_disks:
                if gib := sizes.get(self._role(disk)):
                    disks.setdefault(disk.slot, replace(disk, size_gib=gib))
                elif disk.id and record is self.record:
                    disks[disk.slot] = disk
        return replace(placed, data_disks=tuple(disks.values()))

    @property
    def lacking_disks(self) -> Placement | None:
        """What it was last sent, if the state lacks one of the data disks of that."""
        sent = self.planned["placement"]
        own = sum(not disk.get("id") for disk in sent["data_disks"])
        is_lacking = self.number != GROUP and len(self.disks) < own
        return Placement.from_dict(sent) if is_lacking else None

    def _role(self, disk: Disk) -> str:
        return f"{self.number}/disk-{disk.slot}"

    @property
    def key(self) -> str:
        """In a team's own root, names may repeat, and addresses cannot."""
        fleet = self.record["fleet"]
        name = self.module.removeprefix("module.") if self.by_address else self.record["name"]
        return member_key(name, int(self.number)) if fleet and self.number != GROUP else name

    @property
    def runs(self) -> bool:
        return self.vm is not None and not self.vm.tainted

    @property
    def is_anchored(self) -> bool:
        # The modules make a disk only once its VM is up.
        return self.runs or bool(self.disks)

    @property
    def never_came_up(self) -> bool:
        """Its VM failed as it was made. One that ran, and was tainted by hand, is confirmed."""
        if self.vm is None or self.is_anchored:
            return False
        return self.confirmed is None or self.confirmed["vm"] not in self.vm.values.values()

    @property
    def retained_disks(self) -> list[Resource]:
        roles = [self._role(disk) for disk in self.placement.data_disks if disk.retain]
        return [disk for disk in self.disks if disk.index in roles]

    def observed(self) -> Observed:
        observed, record = observed_at(self.placement, has_vm=self.runs), self.record
        disks = {int(str(disk.index).rpartition("-")[2]): disk for disk in self.disks}
        source = cloud_named(observed.cloud).terraform.DISK_SOURCE
        observed = replace(
            observed,
            half_made=self.never_came_up,
            vm_id=self.vm and self.vm.id,
            disk_ids={slot: disk.id for slot, disk in disks.items()},
            referred_ids={
                disk.slot: self.referred[self._role(disk)]
                for disk in self.placement.data_disks
                if disk.id and self.referred.get(self._role(disk))
            },
            disk_sources={slot: disk.values.get(source) for slot, disk in disks.items()},
        )
        if observed.vm is None or self.vm is None:
            return observed
        is_stopped = cloud_named(observed.cloud).terraform.is_stopped(self.vm.values)
        vm = replace(observed.vm, image=record["image"], stopped=is_stopped)
        sent = sent_to(observed.cloud, self.vm.values, self.others, is_group=self.number == GROUP)
        observed = replace(observed, parts=self.parts)
        # There the module itself sees to new user data and keys.
        observed = replace(observed, sent=Sent(sent.boot_version) if self.by_address else sent)
        if self.number != GROUP:
            # A team's own HCL gives references, which could not be compared with these.
            return replace(observed, vm=vm, vm_settings={} if self.by_address else self.vm.values)
        members = record["count"], tuple(record["instance_types"]), tuple(record["zones"])
        bounds = tuple(record.get("bounds", ())) or None
        return replace(observed, vm=vm, group=GroupFacts(vm, *members, bounds))


def module_machines_in(resources: Iterable[Resource], *, by_address: bool) -> list[ModuleMachine]:
    modules: defaultdict[str, list[Resource]] = defaultdict(list)
    for resource in resources:
        modules[resource.module.removesuffix(RESOLVE_MODULE)].append(resource)
    return [machine for at, own in modules.items() for machine in _machines_of(at, own, by_address)]


def _machines_of(module: str, own: list[Resource], by_address: bool) -> Iterator[ModuleMachine]:
    planned, confirmed = _records(own)
    group_types = {cloud_named(cloud).terraform.GROUP_TYPE for cloud in CLOUDS}
    vms, disks = {}, defaultdict(list)
    for one in own:
        number = GROUP if one.type in group_types else str(one.index).partition("/")[0]
        if role_of(one.type) == "vm":
            vms[number] = one
        elif role_of(one.type) == "disk":
            disks[number].append(one)
    sent = next(
        (one.values["triggers_replace"] for one in own if one.is_terraform_data("pin")), None
    )
    options = json.loads(sent) if planned and sent else {}
    left = {n: record for n, record in confirmed.items() if n in vms or n in disks}
    others = [one.values for one in own if not role_of(one.type)]
    referred = next((pin.content.get("referred") for pin in pins_in(own).values()), None) or {}
    by_number = defaultdict(list)
    for one in own:
        by_number[_number_in(one.index)] += [] if role_of(one.type) else [one.values]
    for n, record in (left | planned).items():
        made = vms.get(n), tuple(disks[n])
        its_options = options.get(n, options.get("all"))
        near = [*by_number[None], *by_number[n]]
        parts = Parts(vms[n].values if n in vms else {}, near, record.get("ssh_user"))
        yield ModuleMachine(
            module,
            n,
            record,
            confirmed.get(n),
            *made,
            by_address,
            its_options,
            others,
            parts,
            referred,
        )


def _number_in(index: str | int | None) -> str | None:
    """That of the member whose resource has this index. None for what a fleet has once."""
    number = index.partition("/")[0] if isinstance(index, str) else ""
    return number if number.isdigit() else None


def _records(own: list[Resource]) -> tuple[dict[str, Any], dict[str, Any]]:
    """By number, what a module last sent, and what it last recorded as running."""
    planned, confirmed = records_of_first_release(own)
    for pin in pins_in(own).values():
        planned = {n: _with_image(record, pin.content) for n, record in pin.records.items()}
        holders = (
            one
            for one in own
            if one.is_terraform_data("placement") or one.is_terraform_data("retained")
        )
        for content in (one.values["input"] or {} for one in holders):
            for n, record in records_by_number(content.get("records", ())).items():
                confirmed[n] = _with_image(record, content) | {"vm": content["vm"][n]}
    return planned, confirmed


def _with_image(record: dict[str, Any], content: Mapping[str, Any]) -> dict[str, Any]:
    """In a team's own root the record has only the image's path."""
    return record | {"image": content.get("image") or record["image"]}


def keys_at(address: str, keys: Mapping[tuple[str, str], str]) -> tuple[str, ...]:
    """The machines that need a resource. `keys` are by module and number."""
    inside = {at: key for at, key in keys.items() if address.startswith(f"{at[0]}.")}
    index = re.search(r'\["(\d+)(/[\w-]+)?"\]$', address)
    own = [key for (_, number), key in inside.items() if index and number == index[1]]
    return tuple(own or inside.values())
