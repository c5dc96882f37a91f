"""What a cloud's own managed group is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from provider_lib.clouds import cloud_named
from provider_lib.clouds.images import kind_of
from provider_lib.clouds.request import LaunchRequest
from provider_lib.errors import SpecError
from provider_lib.placement import Disk, Placement
from provider_lib.spec.inputs import then


@dataclass(frozen=True)
class Members:
    instance_types: Sequence[str]
    """Best first. They must share one template: see `alike`."""
    count: int
    zones: Sequence[str] = ()
    bounds: tuple[int, int] | None = None
    """The fewest and the most, where others may resize it. `count` is then only its first size."""

    def if_resizable(self, path: str) -> list[str]:
        """The path of the group's size, for the engine to ignore."""
        return [path] if self.bounds else []


def alike(ranked: Iterable[Placement]) -> list[Placement]:
    """The first placement, and those after it of other types that its template can launch."""
    placements = iter(ranked)
    first = next(placements)
    most = cloud_named(first.cloud).group.most_types(first)
    template = _template_of(first)
    seen = {first.instance_type}

    def fits(placement: Placement) -> bool:
        if placement.instance_type in seen or _template_of(placement) != template:
            return False
        seen.add(placement.instance_type)
        return cloud_named(first.cloud).group.most_types(placement) > 1

    return [first, *islice(filter(fits, placements), most - 1)]


def _template_of(placement: Placement) -> tuple[object, ...]:
    def sent(disk: Disk | None) -> object:
        return disk and (disk.type, disk.size_gib, disk.iops, disk.throughput)

    return (
        (placement.cloud, placement.region, placement.spot, placement.reservation),
        (kind_of(placement), placement.accelerator, placement.network_tier),
        tuple(map(sent, (placement.boot_disk, *placement.data_disks))),
        cloud_named(placement.cloud).group.template_facts(placement),
    )


def group_name(request: LaunchRequest) -> Any:
    """A new image gives a new name, so the engine shows a replacement and makes the new first."""
    image = request.image
    if request.own("image") is None:
        return request.name_of("group", image.kind)
    return then(image.source, lambda source: request.name_of("group", source))


def group_notes(request: LaunchRequest) -> list[str]:
    """Also refuses what a managed group cannot do."""
    placement = request.placement
    if placement.boot_disk is None:
        raise SpecError("no managed group takes TPU VMs. Use numbered machines.", ("managed",))
    if placement.deletable_disks != placement.data_disks:
        raise SpecError(
            "a managed group makes and deletes its members' disks itself, so a data disk cannot "
            "have retain or id. Use numbered machines.",
            ("managed",),
        )
    if any(disk.from_snapshot for disk in placement.data_disks):
        raise SpecError(
            "a managed group makes disks for as long as it lives, and from_snapshot serves only "
            "once. Use numbered machines, or put the data in an image.",
            ("managed",),
        )
    if request.options.autostop:
        problem = "a managed group replaces a member that stops. Use numbered machines."
        raise SpecError(problem, ("autostop",))
    if request.options.static_ip:
        problem = "a managed group's members come and go. Use numbered machines."
        raise SpecError(problem, ("static_ip",))
    return request.notes(
        "In a managed group a data disk is deleted with its member."
        if placement.data_disks
        else None
    )
