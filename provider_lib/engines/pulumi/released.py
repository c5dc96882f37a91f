"""Taking disks out of a stack's state while they stay in the cloud, and putting them back.

`retainOnDelete` would not do: the engine reads it from the old state, and forgets the old disk
only once a whole `up` has worked.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from provider_lib.engines.pulumi.leftovers import Resource, not_needing, with_resources
from provider_lib.engines.pulumi.workspace import Export
from provider_lib.state.pulumi_export import cloud_resource, section
from provider_lib.store.locked_disk import lies_in


@dataclass(frozen=True)
class Released:
    disks: list[Resource]
    """As the state had them."""
    containers: set[str]
    """The URNs of what is retained for their sake alone, as Azure's resource group is."""

    @classmethod
    def of(cls, export: Export, disk_ids: Collection[str]) -> Self:
        ours = [one for one in section(export, "resources") if cloud_resource(one).key]
        containers = {
            one["urn"]
            for one in ours
            if not one.get("retainOnDelete")
            if any(lies_in(disk_id, cloud_resource(one).id) for disk_id in disk_ids)
        }
        return cls([one for one in ours if cloud_resource(one).id in disk_ids], containers)

    def taken_from(self, export: Export) -> Export:
        gone = {disk["urn"] for disk in self.disks}
        rest = (one for one in self._retaining(export, is_retained=True) if one not in self.disks)
        return with_resources(export, [not_needing(one, gone) for one in rest])

    def put_back_in(self, export: Export) -> Export | None:
        """None if a copy has one's name by now, or its component or provider has gone."""
        resources = self._retaining(export, is_retained=False)
        urns = {one["urn"] for one in resources}
        providers = {f"{one['urn']}::{one.get('id')}" for one in resources}
        for disk in self.disks:
            if disk["urn"] in urns or disk["parent"] not in urns:
                return None
            if disk["provider"] not in providers:
                return None
        gone = {urn for disk in self.disks for urn in disk.get("dependencies") or ()} - urns
        return with_resources(export, resources + [not_needing(one, gone) for one in self.disks])

    def _retaining(self, export: Export, *, is_retained: bool) -> list[Resource]:
        return [
            one | {"retainOnDelete": is_retained} if one["urn"] in self.containers else one
            for one in section(export, "resources")
        ]
