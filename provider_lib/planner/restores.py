"""What `from_snapshot` does to a machine, given the disks that it has."""

from collections.abc import Iterator
from dataclasses import replace

from provider_lib.catalog import Catalog
from provider_lib.errors import SpecError
from provider_lib.placement import Disk, Placement, disk_label
from provider_lib.planner.kept_disks import disks_to_make
from provider_lib.resolver.snapshots import out_of_reach
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.references import COMPUTED_ID
from provider_lib.state.reconcile import Current
from provider_lib.store.locked_disk import is_same_id


def check_reach(
    current: Current | None, placed: Placement, spec: MachineSpec, catalog: Catalog
) -> None:
    """The resolver takes a disk for kept though it must be made again, as for a new type."""
    for snapshot in out_of_reach(placed, spec, catalog):
        made = disks_to_make(current and current.placement, placed)
        if disk := next((one for one in made if one.from_snapshot == snapshot.id), None):
            raise SpecError(
                f"{snapshot.whereabouts}, and {disk_label(disk)} must be made in {placed.place}. "
                "Copy the snapshot there, or leave this field out for a blank disk.",
                ("data_disks", snapshot.position, "from_snapshot"),
            )


def with_restores_marked(current: Current | None, placed: Placement) -> Placement:
    """A disk is marked as it is made, and for life: an edit of its table would restart a VM."""
    before = current and current.placement
    marked = {disk.slot for disk in before.data_disks if disk.restored} if before else set()
    made = disks_to_make(before, placed)
    disks = tuple(
        replace(disk, restored=bool(disk.from_snapshot) if disk in made else disk.slot in marked)
        for disk in placed.data_disks
    )
    return placed if disks == placed.data_disks else replace(placed, data_disks=disks)


def unused_snapshots(name: str, current: Current | None, placed: Placement) -> Iterator[str]:
    """A sentence for each disk that exists, and is not known to have come from its snapshot."""
    if current is None or not (asking := [d for d in placed.data_disks if d.from_snapshot]):
        return
    made = disks_to_make(current.placement, placed)
    sources = current.observed.disk_sources if current.observed else {}
    for disk in asking:
        if disk in made or _came_from(disk, sources.get(disk.slot)):
            continue
        exists = "exists, so" if current.observed else "is in the lock. If it has been made,"
        had_name = any(one.name for one in current.placement.data_disks if one.slot == disk.slot)
        first = "" if had_name else "give this one a `name` and deploy, and then "
        yield (
            f"{name}: {disk_label(disk)} {exists} from_snapshot changes nothing. To restore "
            f"{disk.from_snapshot}, {first}put it in an entry with a new `name`."
        )


def _came_from(disk: Disk, source: str | None) -> bool:
    """Either may be the longer, as a link or an ARN."""
    if not ((asked := disk.from_snapshot) and source):
        return False
    return asked == COMPUTED_ID or is_same_id(asked, source) or is_same_id(source, asked)
