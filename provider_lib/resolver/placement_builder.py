"""From the winning offer to a placement, with the notes that its owner should read."""

from collections.abc import Iterator
from datetime import date

from provider_lib.catalog.model import Trait
from provider_lib.clouds.disk_types import Settings
from provider_lib.placement import TIERS, Disk, Placement, Reserved, usd
from provider_lib.resolver.bargains import bargain_notes
from provider_lib.resolver.disk_fit import Host, Unfit, fit_disk
from provider_lib.resolver.disk_requests import DiskRequest
from provider_lib.resolver.query import PricedOffer, Query
from provider_lib.resolver.type_facts import facts_of
from provider_lib.spec.disks import DEFAULT_SIZE_GIB, DEFAULT_TIER


def to_placement(query: Query, priced: PricedOffer, zone: str | None) -> Placement:
    reservation = query.spec.reservation
    return Placement(
        cloud=query.cloud,
        region=priced.site.region,
        zone=zone,
        spot=query.spot,
        boot_disk=priced.storage.boot,
        data_disks=priced.storage.data,
        price=priced.price,
        notes=(
            *_machine_notes(query, priced),
            *filter(None, [query.rules.why_doubtful_in(priced.machine, zone)]),
            *_storage_notes(query, priced),
            *_price_notes(query, priced),
            *bargain_notes(query, priced),
        ),
        local_disk=priced.storage.local,
        reservation=Reserved(reservation.id, reservation.kind) if reservation else None,
        network_tier=query.spec.network_tier,
        fallback=query.fallback,
        like=query.likeness.matched,
        **facts_of(priced.machine),
    )


def _machine_notes(query: Query, priced: PricedOffer) -> Iterator[str]:
    machine, rules = priced.machine, query.rules
    if query.fallback:
        yield f"This is fallback {query.fallback}: nothing before it could be had."
    if query.spec.spot == "prefer" and not query.spot and not query.spec.reservation:
        yield "This is on demand, as no spot machine could be had."
    end = rules.lifecycle(machine)
    if end and end.retires_on and query.context.today < end.retires_on:
        yield f"{end.subject} retires on {rules.title} on {end.retires_on}."
    if end and end.closed and not query.spec.reservation:
        yield f"{end.subject} {end.closed}."
    if query.weighs_speed or query.spec.cpu_speed or query.spec.compute:
        speed = query.index.catalog.speeds.get(machine.family)
        if machine.cpu_speed and speed and speed.is_estimated:
            yield f"The speed of {machine.family} is an estimate ({speed.basis})."
    if "cpus" in query.likeness.fields:
        yield f"{query.likeness.matched} has no known speed, so this matches its count of vCPUs."
    if 0 < machine.accelerator_count < 1:
        yield f"{machine.name} has {machine.accelerator_count:g} of one {machine.accelerator}."
    if Trait.OTHER_ACCELERATOR in machine.traits:
        yield f"vmfit installs no driver for {machine.accelerator}."
    if query.spec.network_tier == "best" and (note := rules.network_note(machine)):
        yield note


def _storage_notes(query: Query, priced: PricedOffer) -> Iterator[str]:
    host, storage = query.host(priced.machine), priced.storage
    for request, disk in zip(query.requests, (storage.boot, *storage.data), strict=True):
        if disk and disk.type in host.rules.disk_types:
            yield from _choice_notes(request, disk, host)
            yield from _speed_notes(request, disk, host)
    most_iops = host.support.ceiling.iops
    total_iops = sum(disk.expected_iops or 0 for disk in storage.disks)
    if most_iops and total_iops > most_iops:
        yield f"The disks share the {most_iops:,} IOPS that {priced.machine.name} can draw in all."


def _choice_notes(request: DiskRequest, disk: Disk, host: Host) -> Iterator[str]:
    kind = host.rules.disk_types[disk.type]
    if request.tier == "best" and disk.tier != TIERS[-1]:
        above = TIERS[TIERS.index(disk.tier) + 1]
        unfit = fit_disk(request._replace(tier=above), host)
        why = unfit.reason if isinstance(unfit, Unfit) else f"{above} could not be had here."
        yield f"best stepped down to {disk.tier} ({disk.type}) for {request.label}: {why}"
    if not request.tier and not request.current and disk.tier != DEFAULT_TIER:
        yield f"The tier of {request.label} rose to {disk.tier} ({disk.type}) to reach its speed."
    if not request.size_gib and not request.current and disk.size_gib > DEFAULT_SIZE_GIB:
        cause = f"a {disk.type} can be" if disk.size_gib == kind.least_gib else "gives its speed"
        cause = "the image needs" if disk.size_gib == host.image_gib else cause
        yield f"The size of {request.label} is {disk.size_gib:,} GiB, the least that {cause}."
    if request.position is None and (kind.boots_until or date.max) < date.max:
        yield f"{host.rules.title} stops booting from {disk.type} on {kind.boots_until}."


def _speed_notes(request: DiskRequest, disk: Disk, host: Host) -> Iterator[str]:
    kind, name = host.rules.disk_types[disk.type], host.machine.name
    ceiling = host.support.ceiling_for(disk.type)
    options = host.rules.tiers[disk.tier]
    target_iops = next((iops for option, iops in options if option is kind), 0)
    usual_iops = max(target_iops, kind.speed(disk.size_gib, Settings(disk.iops)).iops)
    iops, mibps = disk.expected_iops or 0, disk.expected_throughput or 0
    if iops < usual_iops and not request.current:
        cause = f"{name} can draw" if iops == ceiling.iops else f"{disk.size_gib:,} GiB allows"
        yield f"{iops:,} IOPS, not {usual_iops:,}, for {request.label}: {cause} no more."
    if iops > (ceiling.baseline_iops or iops):
        yield (
            f"{name} sustains {ceiling.baseline_iops:,} IOPS, its baseline, and reaches the "
            f"{iops:,} of {request.label} only in bursts."
        )
    if request.floor.mibps and mibps > (ceiling.baseline_mibps or mibps):
        yield (
            f"{name} sustains {ceiling.baseline_mibps:,} MiB/s, its baseline, and reaches the "
            f"{mibps:,} of {request.label} only in bursts."
        )
    if (request.floor.iops and not ceiling.iops) or (request.floor.mibps and not ceiling.mibps):
        yield (
            f"The speed of {request.label} is the disk's own. "
            f"The catalog has no ceiling for {name}, "
            f"so check {host.rules.title}'s limit for a machine of this size."
        )


def _price_notes(query: Query, priced: PricedOffer) -> Iterator[str]:
    price, reservation = priced.price, query.spec.reservation
    if price.machine is None:
        yield "The reservation's price is unknown. Set reservation.price to have it counted."
    elif price.disks > price.machine:
        yield (
            f"The disks cost more than the machine: {usd(price.disks)}/h against "
            f"{usd(price.machine)}/h."
        )
    is_listed = price.machine is not None and not (reservation and reservation.price)
    if is_listed and (discount := query.discount(priced.machine)):
        yield f"The machine's price is after the policy's discount of {discount * 100:g}%."
    if price.estimated:
        yield f"The disks' price in {priced.site.region} is estimated from other regions'."
