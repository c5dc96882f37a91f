"""Which resources of a stack are left from failed attempts, and can go with nothing lost."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.state import LIFETIME_TYPE
from provider_lib.engines.pulumi.workspace import Export
from provider_lib.state.pulumi_export import ExportedMachine, cloud_resource, section

Resource = dict[str, Any]
Identity = tuple[str, str]

# What would stop a targeted destroy, or leave the resource in the cloud.
_SHIELDS = ("protect", "retainOnDelete")


def identity(resource: Resource) -> Identity:
    """Not the URN, which a replacement keeps and a new name changes."""
    return resource["type"], resource.get("id") or resource["urn"]


def unshielded(export: Export, urns: Collection[str]) -> Export | None:
    """The state with nothing that keeps these from being deleted. None if nothing does."""
    resources = section(export, "resources")
    if not any(one["urn"] in urns and any(map(one.get, _SHIELDS)) for one in resources):
        return None
    cleared = dict.fromkeys(_SHIELDS, False)
    return with_resources(export, [r | cleared if r["urn"] in urns else r for r in resources])


def with_parts_tied(export: Export, keys: Collection[str | None] | None = None) -> Export | None:
    """The state in which these machines' VMs, or all, take their parts along. None if they do.

    No program records that, since a rename would then corrupt the state (pulumi/pulumi #17614).
    """
    parts = {kind for cloud in CLOUDS for kind in cloud_named(cloud).state.PARTS_OF_A_VM}
    resources = section(export, "resources")
    vms = {one.get("parent"): one["urn"] for one in resources if cloud_resource(one).role == "vm"}

    def tied(one: Resource) -> Resource:
        key = one["type"] in parts and cloud_resource(one).key
        is_ours = key and (keys is None or key in keys)
        vm = vms.get(one.get("parent")) if is_ours and not one.get("deletedWith") else None
        return {**one, "deletedWith": vm} if vm in one.get("dependencies", ()) else one

    mended = list(map(tied, resources))
    return None if mended == resources else with_resources(export, mended)


def with_resources(export: Export, resources: list[Resource]) -> Export:
    return export | {"deployment": export["deployment"] | {"resources": resources}}


@dataclass(frozen=True)
class Leftovers:
    resources: Sequence[Resource]
    """All of one stack's."""
    machines: Sequence[ExportedMachine]
    """The machines and managed groups among them."""
    ours: Collection[str]
    """The URNs that the components declared. A team may give a machine children of its own."""
    earlier: Collection[Identity]
    """What the stack held when this run began."""
    disposable: Set[str]
    """The ids of the only VMs and disks that may go."""

    def unwanted(self, doomed_keys: Collection[str]) -> set[str]:
        """The VMs of `doomed_keys` go too, though they are up."""
        going = (one for one in self.machines if one.key in doomed_keys or one.observed.half_made)
        doomed = {one.vm_urn for one in going if one.vm_urn} - self._precious
        return {*self._unused(doomed), *doomed, *self._hanging_on(doomed)} - self._precious

    def removable(self, unwanted: Set[str]) -> set[str]:
        """Those that nothing which stays depends on."""
        needed = self._needed_by(one for one in self.resources if one["urn"] not in unwanted)
        # An engine takes `*` in a target as a wildcard, which could match a running machine.
        return {urn for urn in unwanted - needed if "*" not in urn}

    def in_the_way(self, urns: Collection[str]) -> set[str]:
        """Those that the next attempt would take for a machine's own, and what hangs on them."""
        ties = {urn for one in self.machines for urn in (one.vm_urn, *one.disk_urns)}
        chosen: set[str] = set()
        for resource in self.resources:
            urn: str = resource["urn"]
            if urn in urns and (urn in ties or chosen & _needs(resource)):
                chosen.add(urn)
        return chosen

    @cached_property
    def _precious(self) -> set[str]:
        def is_precious(resource: Resource) -> bool:
            if resource.get("external") or resource.get("importID"):
                return True
            if (held := cloud_resource(resource)).role:
                return held.id not in self.disposable
            # An Azure resource group is retained for the sake of a disk in it.
            return held.retained and identity(resource) in self.earlier

        return {resource["urn"] for resource in filter(is_precious, self.resources)}

    def _unused(self, doomed: Collection[str]) -> Iterator[str]:
        by_urn = {resource["urn"]: resource for resource in self.resources}
        regions = defaultdict(set)
        for observed, component, vm_urn, _ in self.machines:
            if observed.vm and observed.has_vm and vm_urn not in doomed:
                # A fleet's members keep what it shares in use.
                for owner in (component, by_urn[component].get("parent")):
                    regions[owner].add(observed.vm.region)
        for resource in self.resources:
            urn, owner = resource["urn"], resource.get("parent")
            if urn not in self.ours or any(urn.endswith(f"-{name}") for name in regions[owner]):
                continue
            # A machine that once ran keeps its address and the like while it waits for a VM.
            has_run = bool(by_urn.get(owner, {}).get("outputs"))
            if identity(resource) not in self.earlier or not has_run:
                yield urn

    def _hanging_on(self, vms: Collection[str]) -> Iterator[str]:
        """What the team made in this run for a VM that goes, such as its DNS record."""
        going = set(vms)
        # A state lists each resource after all that it depends on.
        for resource in self.resources:
            is_new = identity(resource) not in self.earlier and resource["urn"] not in self.ours
            can_go = (is_new and not resource.get("protect")) or resource["type"] == LIFETIME_TYPE
            if can_go and going & _needs(resource):
                going.add(resource["urn"])
                yield resource["urn"]

    def _needed_by(self, kept: Iterable[Resource]) -> set[str]:
        needed = {resource["urn"] for resource in kept}
        for resource in reversed(self.resources):
            if resource["urn"] in needed:
                needed |= _needs(resource)
        return needed


def _needs(resource: Resource) -> set[str]:
    return {*(resource.get("dependencies") or ()), resource.get("parent", "")}


def without_the_deleted(export: Export) -> Export | None:
    """The state less what was deleted for a replacement that then failed. None if it has none.

    Pulumi 3.125 corrupts the state when it tries such a replacement again (pulumi/pulumi #17146).
    """
    resources = section(export, "resources")
    parents = {resource.get("parent") for resource in resources}
    gone: set[str] = set()
    for resource in resources:
        is_ours = "vmfit:index:" in resource["urn"] or gone & _needs(resource)
        is_deleted = resource.get("pendingReplacement") or resource.get("deletedWith") in gone
        is_deleted = is_deleted or (resource["type"] == LIFETIME_TYPE and gone & _needs(resource))
        if is_deleted and is_ours and resource["urn"] not in parents:
            gone.add(resource["urn"])
    if not gone:
        return None
    kept = [not_needing(resource, gone) for resource in resources if resource["urn"] not in gone]
    return with_resources(export, kept)


def not_needing(resource: Resource, gone: Collection[str]) -> Resource:
    def rest(urns: Iterable[str] | None) -> list[str]:
        return [urn for urn in urns or () if urn not in gone]

    by_property = resource.get("propertyDependencies") or {}
    return resource | {
        "dependencies": rest(resource.get("dependencies")),
        "propertyDependencies": {name: rest(urns) for name, urns in by_property.items()},
        "deletedWith": "" if resource.get("deletedWith") in gone else resource.get("deletedWith"),
    }
