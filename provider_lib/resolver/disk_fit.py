"""One disk for one machine: the type, size and speed that meet a request, or why none does."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from provider_lib.catalog.model import MachineType
from provider_lib.clouds.disk_types import DiskSupport, DiskType, Settings, Speed, TierOption
from provider_lib.clouds.rules import CloudRules
from provider_lib.placement import TIERS, Disk
from provider_lib.resolver.disk_requests import DiskRequest
from provider_lib.spec.disks import DEFAULT_SIZE_GIB, DEFAULT_TIER

EXISTING = "existing"


class Unfit(NamedTuple):
    """Why a disk cannot be had, and the value of one of its fields that would get past that."""

    reason: str
    request: DiskRequest | None = None
    field: str = ""
    value: int | str | None = None


class Host(NamedTuple):
    """A machine, as its disks see it."""

    machine: MachineType
    rules: CloudRules
    support: DiskSupport
    image_gib: int
    today: date
    unsold: frozenset[str] = frozenset()
    """Disk types that the place lacks."""
    top_tier: str = TIERS[-1]
    """Where `best` starts."""
    has_zone: bool = True


def fit_disk(request: DiskRequest, host: Host) -> Disk | Unfit:
    if request.id:
        return _with_record(Disk(EXISTING, EXISTING, request.size_gib or 0, id=request.id), request)
    if kept := _kept(request, host):
        return kept
    if request.position is None and (size := _fixed_size(request)) and size < host.image_gib:
        reason = f"disk_size is {size} GiB, but the image needs at least {host.image_gib} GiB."
        return Unfit(reason, request, "size", host.image_gib)
    tiers = _tiers_to_try(request, host)
    problems: dict[str, Unfit] = {}
    for tier in tiers:
        for option in _options(tier, request, host):
            disk = _fit_option(request, tier, option, host)
            if isinstance(disk, Disk):
                return disk
            if tier not in problems or _allows_more(disk, problems[tier]):
                problems[tier] = disk
    # The highest tier comes nearest to a speed, so its limit is the one to tell.
    highest = max(problems, key=TIERS.index, default=None)
    return problems[highest] if highest else _lacks_tier(request, tiers[0], host)


def _allows_more(one: Unfit, other: Unfit) -> bool:
    """Whether both are limits on the same speed, and `one` is the higher."""
    is_speed = one.field == other.field and one.field in ("iops", "throughput")
    return is_speed and int(one.value or 0) > int(other.value or 0)


def rated(disk: Disk, host: Host) -> Disk:
    """A disk that exists, with the speed that this machine gets from it."""
    if not disk.size_gib or not (disk_type := host.rules.disk_types.get(disk.type)):
        return disk
    speed = disk_type.speed(disk.size_gib, Settings(disk.iops, disk.throughput))
    iops, mibps = host.support.ceiling_for(disk.type).cap(speed)
    return replace(disk, expected_iops=iops, expected_throughput=mibps)


def _kept(request: DiskRequest, host: Host) -> Disk | None:
    current = request.current
    if not current or (
        current.type in host.rules.disk_types and current.type not in host.support.types
    ):
        return None
    disk = rated(current, host)
    too_small = request.position is None and 0 < disk.size_gib < host.image_gib
    out_of_reach = (disk.iops or 0) > (host.support.ceiling_for(disk.type).iops or float("inf"))
    return (
        None
        if too_small or out_of_reach or any(request.shortfalls(disk))
        else _with_record(disk, request)
    )


def _with_record(disk: Disk, request: DiskRequest) -> Disk:
    own = ("slot", "mount", "retain", "name", "from_snapshot")
    return replace(disk, **{field: getattr(request, field) for field in own})


def _fixed_size(request: DiskRequest) -> int | None:
    return request.size_gib and max(
        request.size_gib, request.current.size_gib if request.current else 0
    )


def _tiers_to_try(request: DiskRequest, host: Host) -> tuple[str, ...]:
    if request.tier == "best":
        # A disk that `best` chose keeps its tier as it grows: another may need an empty disk.
        own = request.current.tier if request.current and request.current.best else None
        tiers = TIERS[TIERS.index(host.top_tier) :: -1]
        return tuple(sorted(tiers, key=lambda tier: tier != own))
    first = request.tier or (request.current.tier if request.current else DEFAULT_TIER)
    may_rise = not request.tier and any(request.floor)
    return TIERS[TIERS.index(first) :] if may_rise else (first,)


def _options(tier: str, request: DiskRequest, host: Host) -> list[TierOption]:
    """Below ultra a tier is one disk type, the first that the machine takes."""
    options = [
        option
        for option in host.rules.tiers[tier]
        if option.disk_type.name in host.support.types
        and _may_serve(option.disk_type, request, host)
    ]
    if current := request.current:
        options.sort(key=lambda option: option.disk_type.name != current.type)
    options = options if tier == TIERS[-1] else options[:1]
    return [option for option in options if _is_sold(option.disk_type, request, host)]


def _is_sold(disk_type: DiskType, request: DiskRequest, host: Host) -> bool:
    lacks_zone = disk_type.needs_zone and not host.has_zone and request.position is not None
    return not lacks_zone and disk_type.name not in host.unsold


def _may_serve(disk_type: DiskType, request: DiskRequest, host: Host) -> bool:
    boots = disk_type.boots and host.today < (disk_type.boots_until or date.max)
    return boots or request.position is not None


def _lacks_tier(request: DiskRequest, tier: str, host: Host) -> Unfit:
    names = [kind.name for kind, _ in host.rules.tiers[tier] if _may_serve(kind, request, host)]
    if not names:
        kinds = " or ".join(kind.name for kind, _ in host.rules.tiers[tier])
        reason = f"{host.rules.title} cannot boot from {kinds}, so {tier} is for data disks only."
    elif unsold := [name for name in names if name in host.support.types]:
        reason = f"{' or '.join(unsold)} is not sold, in a zone, where the machine may go."
    else:
        needs = host.rules.why_not_disk(host.machine, names[0])
        reason = f"{host.machine.name} cannot use {names[0]}, which {needs}."
    return Unfit(reason, request, "tier", "best")


def _fit_option(request: DiskRequest, tier: str, option: TierOption, host: Host) -> Disk | Unfit:
    kind, is_boot = option.disk_type, request.position is None
    least_gib = max(kind.least_gib, host.image_gib if is_boot else 0)
    most_gib = min(kind.most_gib, (is_boot and host.support.most_boot_gib) or kind.most_gib)
    size = _fixed_size(request)
    if size and not least_gib <= size <= most_gib:
        limit, bound = (least_gib, "at least") if size < least_gib else (most_gib, "at most")
        disk = f"a {kind.name} {'boot ' if is_boot else ''}disk"
        reason = f"{request.field('size')} is {size:,} GiB, but {disk} is {bound} {limit:,} GiB."
        return Unfit(reason, request, "size", limit)
    if any(request.floor) and (unfit := next(_too_slow(request, kind, most_gib, host), None)):
        return unfit

    ceiling = host.support.ceiling_for(kind.name)
    target = ceiling.cap(Speed(option.target_iops, 0))
    aim = Speed(max(target.iops, request.floor.iops), request.floor.mibps)
    usual_gib = max(least_gib, request.current.size_gib if request.current else DEFAULT_SIZE_GIB)
    size = size or _least_size(kind, aim, usual_gib, most_gib)
    most = kind.most_speed(size)
    if not most.reaches(request.floor):
        needed_gib = _least_size(kind, request.floor, size, most_gib)
        reason = (
            f"A {size:,} GiB {kind.name} gives at most {most.iops:,} IOPS and {most.mibps:,} "
            f"MiB/s. The speed asked of {request.label} needs {needed_gib:,} GiB."
        )
        return Unfit(reason, request, "size", needed_gib)
    settings = kind.settings(size, Speed(min(aim.iops, most.iops), aim.mibps))
    expected = ceiling.cap(kind.speed(size, settings))
    identity = request.tier == "best", request.slot, request.mount, request.retain
    asked: dict[str, Any] = {"name": request.name, "from_snapshot": request.from_snapshot}
    return Disk(tier, kind.name, size, *settings, *expected, *identity, **asked)


def _too_slow(request: DiskRequest, kind: DiskType, most_gib: int, host: Host) -> Iterator[Unfit]:
    fastest = kind.most_speed(most_gib)
    reachable = host.support.ceiling_for(kind.name).cap(fastest)
    for field, unit, floor, most, by_type in zip(
        ("iops", "throughput"), ("IOPS", "MiB/s"), request.floor, reachable, fastest, strict=True
    ):
        if floor > most:
            role = " as a boot disk" if most_gib < kind.most_gib else ""
            limit = f"{kind.name} gives" if most == by_type else f"{host.machine.name} can draw"
            reason = f"{request.field(field)} is {floor:,}, but {limit} at most {most:,} {unit}"
            yield Unfit(f"{reason}{role if most == by_type else ''}.", request, field, most)


def _least_size(kind: DiskType, speed: Speed, least_gib: int, most_gib: int) -> int:
    if kind.most_speed(least_gib).reaches(speed):
        return least_gib
    sizes = range(least_gib, most_gib)
    return least_gib + bisect_left(sizes, True, key=lambda gib: kind.most_speed(gib).reaches(speed))
