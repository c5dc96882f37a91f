"""Where a disk can be made from a snapshot, as far as its id and its entry say."""

from collections.abc import Iterator
from typing import NamedTuple

from provider_lib.catalog import Catalog
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.errors import FieldPath, SpecError, did_you_mean, quoted
from provider_lib.placement import Placement
from provider_lib.spec.disks import DataDisk
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.references import COMPUTED_ID


class Snapshot(NamedTuple):
    id: str
    position: int
    """Of its entry in `data_disks`."""
    cloud: str
    region: str | None
    is_regional: bool
    """It serves one region alone, whether or not that is known."""

    @property
    def whereabouts(self) -> str:
        where = f"in {self.cloud}/{self.region}" if self.region else f"on {self.cloud}"
        return f"Snapshot {self.id} is {where}"

    def serves(self, placed: Placement) -> bool:
        """One whose region is not known is taken to be where its machine is."""
        return self.cloud == placed.cloud and self.region in (None, placed.region)


def snapshots_of(spec: MachineSpec, catalog: Catalog) -> Iterator[Snapshot]:
    for position, disk in enumerate(spec.data_disks):
        if disk.from_snapshot:
            yield _snapshot(disk, disk.from_snapshot, position, catalog)


def out_of_reach(placed: Placement, spec: MachineSpec, catalog: Catalog) -> list[Snapshot]:
    """Those from which no disk could be made at this placement."""
    stage = spec.stage_of(placed.fallback)
    return [one for one in snapshots_of(stage, catalog) if not one.serves(placed)]


def _snapshot(disk: DataDisk, snapshot_id: str, position: int, catalog: Catalog) -> Snapshot:
    path: FieldPath = ("data_disks", position)
    if snapshot_id == COMPUTED_ID:
        cloud = _cloud_of(disk.region or "", catalog, (*path, "region"))
        return Snapshot(snapshot_id, position, cloud, disk.region, is_regional=True)
    for cloud in CLOUDS:
        rules = cloud_named(cloud).rules
        if not (place := rules.place_of_snapshot(snapshot_id)):
            continue
        if place.why_unusable:
            raise SpecError(place.why_unusable, (*path, "from_snapshot"))
        if place.region and disk.region not in (None, place.region):
            problem = f"the id says {place.region}, not {disk.region}. Leave this field out."
            raise SpecError(problem, (*path, "region"))
        region, known = place.region or disk.region, catalog.cloud(cloud).regions
        if region and region not in known:
            problem = f"{rules.title} has no region {quoted(region)}.{did_you_mean(region, known)}"
            raise SpecError(problem, (*path, "region" if disk.region else "from_snapshot"))
        return Snapshot(snapshot_id, position, cloud, region, place.is_regional)
    raise SpecError(
        f"{quoted(snapshot_id)} is not a snapshot's id. Give it whole, as `vmfit disks` prints it.",
        (*path, "from_snapshot"),
    )


def _cloud_of(region: str, catalog: Catalog, path: FieldPath) -> str:
    clouds = {name: cloud for cloud in CLOUDS for name in catalog.cloud(cloud).regions}
    if region not in clouds:
        raise SpecError(f"unknown region {quoted(region)}.{did_you_mean(region, clouds)}", path)
    return clouds[region]
