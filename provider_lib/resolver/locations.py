"""Where a spec may go: its clouds, and on each the regions and zones."""

from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from provider_lib.catalog import Catalog
from provider_lib.catalog.cities import is_in_place
from provider_lib.catalog.model import Region
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.rules import FleetAsk
from provider_lib.errors import FieldPath, SpecError, did_you_mean, quoted
from provider_lib.resolver.context import Context
from provider_lib.resolver.names import check_cloud, find_type, is_glob, one_of
from provider_lib.resolver.snapshots import Snapshot, snapshots_of
from provider_lib.spec.disks import DataDisk
from provider_lib.spec.machine import MachineSpec, Reservation
from provider_lib.spec.policy import ANY_REGION, Policy
from provider_lib.spec.references import COMPUTED_ID

# None allows every zone. None among the zones allows a VM that has no zone.
Zones = frozenset[str | None] | None


class Location(NamedTuple):
    """What is left of one cloud."""

    regions: Mapping[str, Zones]
    why_empty: str = ""
    narrowed: bool = False

    def within(self, allowed: Mapping[str, Zones], why_empty: str) -> "Location":
        shared = {
            region: _both(zones, allowed[region])
            for region, zones in self.regions.items()
            if region in allowed
        }
        regions = {region: zones for region, zones in shared.items() if zones is None or zones}
        why_empty = self.why_empty or ("" if regions else why_empty)
        return Location(regions, why_empty, self.narrowed or regions != self.regions)

    def holds(self, region: str, zone: str | None) -> bool:
        zones = self.regions.get(region, ())
        return zones is None or zone in zones


class Pin(NamedTuple):
    """Something that exists in one place, and so holds the machine there."""

    subject: str
    cloud: str
    region: str
    zone: str | None


def locations_of(
    spec: MachineSpec, context: Context, current_region: str = ""
) -> dict[str, Location]:
    """The clouds in scope. `current_region` counts as named, since a machine already runs there."""
    pins = list(pins_of(spec, context.catalog))
    snapshots = list(snapshots_of(spec, context.catalog))
    policy = context.policy
    barred, allowed = (policy.barred_regions, policy.allowed_regions) if policy else ((), ())
    locations = {}
    for cloud in _clouds_in_scope(spec, context, [*pins, *snapshots]):
        listed = context.places.get(cloud, {}) if context.places is not None else None
        homes = filter(None, (one.region for one in (*pins, *snapshots)))
        named = frozenset((current_region, *(listed or ()), *homes))
        words = spec.regions, spec.zones, barred, allowed
        location = _location(context.catalog, cloud, *words, named)
        if policy and (why := cloud_barred_by(policy, cloud)):
            location = Location({}, why)
        if listed is not None:
            places = one_of([f"{cloud}/{name}" for name in listed]) or f"none is on {cloud}"
            why = f"The spec allows no place that the stack or a cloud's section lists: {places}."
            location = location.within(listed, why)
        for pin in pins:
            where = "/".join(filter(None, pin[1:]))
            pinned = {pin.region: frozenset({pin.zone})} if pin.cloud == cloud else {}
            location = location.within(
                pinned, f"{pin.subject} is in {where}, and the machine may not be."
            )
        # One that says its region says it for the others.
        for snapshot in sorted(snapshots, key=lambda one: not one.region):
            location = _within_reach(location, cloud, snapshot)
        locations[cloud] = location
    return locations


def _within_reach(location: Location, cloud: str, snapshot: Snapshot) -> Location:
    why = f"{snapshot.whereabouts}, and the machine may not be."
    if snapshot.cloud != cloud:
        return location.within({}, why)
    if snapshot.region:
        return location.within({snapshot.region: None}, why)
    if snapshot.is_regional and len(location.regions) > 1:
        return location.within(
            {},
            f"Snapshot {snapshot.id} can be used only in its own region, which its id does not "
            f"say. Give that as data_disks[{snapshot.position}].region.",
        )
    return location


def cloud_barred_by(policy: Policy, cloud: str) -> str | None:
    clouds = policy.allowed_clouds
    is_barred = clouds and cloud not in clouds
    return f"The policy allows only {one_of(clouds, joiner='and')}." if is_barred else None


def still_open(location: Location, cloud: str, context: Context) -> Location:
    """The location less what is closed for now, as by a block."""
    for (closed_cloud, region), why in context.closed.items():
        if closed_cloud == cloud:
            others = [name for name in location.regions if region not in (None, name)]
            location = location.within(dict.fromkeys(others), why)
    return location


def fit_for_the_fleet(
    location: Location, cloud: str, spec: MachineSpec, context: Context, spot: bool
) -> Location:
    ask = context.fleet and FleetAsk(context.fleet, spec.network_tier, spot, bool(spec.reservation))
    if not (limit := ask and cloud_named(cloud).rules.fleet_limit(ask)):
        return location
    zoneless: Mapping[str, Zones] = dict.fromkeys(location.regions, frozenset({None}))
    left = location.within(zoneless if limit.only_in_zones else {}, limit.why)
    return left._replace(narrowed=location.narrowed) if left.regions else left


def pins_of(spec: MachineSpec, catalog: Catalog) -> Iterator[Pin]:
    if spec.reservation:
        yield _reservation_pin(spec.reservation, catalog)
    for position, disk in enumerate(spec.data_disks):
        if disk.id:
            yield _disk_pin(disk, disk.id, catalog, ("data_disks", position))


def regions_matching(catalog: Catalog, word: str, path: FieldPath) -> dict[str, list[Region]]:
    """By cloud, what a name, a glob or a geography stands for."""
    everywhere = {cloud: catalog.cloud(cloud).regions.values() for cloud in CLOUDS}
    found = {
        cloud: matches
        for cloud, regions in everywhere.items()
        if (matches := [region for region in regions if is_match(word, region)])
    }
    if found:
        return found
    regions = [region for regions in everywhere.values() for region in regions]
    if any(word in region.zones for region in regions):
        raise SpecError(f"{quoted(word)} is a zone. Put it under zones.", path)
    known = {name for region in regions for name in (region.name, *region.geographies)}
    hint = did_you_mean(word, sorted(known))
    raise SpecError(
        f"no region matches {quoted(word)}.{hint} `vmfit catalog regions` lists them.", path
    )


def is_match(word: str, region: Region) -> bool:
    if word in (ANY_REGION, region.name) or word in region.geographies:
        return True
    if not is_glob(word):
        return is_in_place(word, region)
    return fnmatchcase(region.name, word)


def included_and_excluded(regions: tuple[str, ...]) -> tuple[list[str], list[str]]:
    included = [word for word in regions if not word.startswith("!")]
    return included or [ANY_REGION], [word[1:].strip() for word in regions if word.startswith("!")]


def _both(one: Zones, other: Zones) -> Zones:
    return other if one is None else one if other is None else one & other


def _clouds_in_scope(spec: MachineSpec, context: Context, pins: list[Pin | Snapshot]) -> list[str]:
    """Those that `clouds` lists, or else those that the spec's other names point to."""
    hints = [{pin.cloud} for pin in pins]
    if spec.instance_type:
        hints.append({find_type(context.catalog, spec.instance_type, ("instance_type",))[0]})
    hints += _clouds_of_places(context.catalog, spec.regions, spec.zones)
    if spec.clouds:
        return sorted(check_cloud(cloud, ("clouds",)) for cloud in spec.clouds)
    if context.places is not None:
        hints.append(set(context.places))
    if context.policy:
        hints.append(set(context.policy.allowed_clouds))
    clouds = set(CLOUDS)
    for hint in hints:
        clouds = clouds & hint or clouds
    return sorted(clouds)


@lru_cache(maxsize=1024)
def _clouds_of_places(
    catalog: Catalog, regions: tuple[str, ...], zones: tuple[str, ...]
) -> list[set[str]]:
    """The clouds that the regions point to, and those that the zones do. It checks each name."""
    included, excluded = included_and_excluded(regions)
    for word in excluded:
        regions_matching(catalog, word, ("regions",))
    return [
        {cloud for zone in zones for cloud, _ in _homes_of_zone(catalog, zone, ("zones",))},
        {cloud for word in included for cloud in regions_matching(catalog, word, ("regions",))},
    ]


def _homes_of_zone(catalog: Catalog, zone: str, path: FieldPath) -> list[tuple[str, str]]:
    """Each cloud and region that has a zone of this name."""
    regions = [(cloud, one) for cloud in CLOUDS for one in catalog.cloud(cloud).regions.values()]
    if homes := [(cloud, region.name) for cloud, region in regions if zone in region.zones]:
        return homes
    for cloud in CLOUDS:
        if way_out := cloud_named(cloud).rules.zone_mistake(zone):
            raise SpecError(f"{quoted(zone)} cannot be used. {way_out}", path)
    if any(zone == region.name for _, region in regions):
        raise SpecError(f"{quoted(zone)} is a region. Put it under regions.", path)
    hint = did_you_mean(zone, sorted({name for _, region in regions for name in region.zones}))
    raise SpecError(f"unknown zone {quoted(zone)}.{hint} `vmfit catalog regions` lists them.", path)


@lru_cache(maxsize=1024)
def _location(
    catalog: Catalog,
    cloud: str,
    words: tuple[str, ...],
    zones: tuple[str, ...],
    barred: tuple[str, ...],
    allowed: tuple[str, ...],
    named: frozenset[str],
) -> Location:
    rules, regions = cloud_named(cloud).rules, catalog.cloud(cloud).regions

    def matching(words: Sequence[str]) -> set[str]:
        return {name for name in regions if any(is_match(word, regions[name]) for word in words)}

    included, excluded = included_and_excluded(words)
    asked = f"regions={','.join(words)}"
    location = Location(dict.fromkeys(regions)).within(
        dict.fromkeys(matching(included) - matching(excluded)),
        f"{asked} leaves none of {rules.title}'s regions.",
    )
    if zones:
        zones_in = {name: frozenset(zones).intersection(one.zones) for name, one in regions.items()}
        there = f" in {asked}" if words else ""
        why = f"{rules.title} has no zone {one_of(zones)}{there}."
        location = location.within(zones_in, why)  # pyright: ignore[reportArgumentType]
    named |= {*included, *allowed, *filter(None, map(rules.region_of_zone, zones))}
    usable = [name for name, one in regions.items() if one.access == "open" or name in named]
    shut = one_of(sorted(location.regions), joiner="and")
    location = location.within(
        dict.fromkeys(usable),
        f"Opt-in and restricted regions are used only when named, and {asked} leaves only {shut}.",
    )._replace(narrowed=bool(words or zones))
    left = one_of(sorted(location.regions), joiner="and")
    if allowed:
        why = f"The policy allows only {one_of(allowed, joiner='and')}, and not {left}."
        location = location.within(dict.fromkeys(matching(allowed)), why)._replace(narrowed=True)
    unbarred = dict.fromkeys(regions.keys() - matching(barred))
    return location.within(unbarred, f"The policy bars {left}.")


def _reservation_pin(reservation: Reservation, catalog: Catalog) -> Pin:
    path = ("reservation",)
    cloud = check_cloud(reservation.cloud, (*path, "cloud"))
    rules = cloud_named(cloud).rules
    type_cloud, name = find_type(catalog, reservation.instance_type, (*path, "instance_type"))
    if type_cloud != cloud:
        problem = f"{name} is not a type of {rules.title}'s. Correct it, or the cloud."
        raise SpecError(problem, (*path, "instance_type"))
    if reservation.kind not in rules.reservation_kinds:
        problem = f"{rules.title} has no {reservation.kind}. Leave this field out."
        raise SpecError(problem, (*path, "kind"))
    region = _region_of(catalog, cloud, reservation.region, reservation.zone, path)
    return Pin(f"Reservation {reservation.id}", cloud, region, reservation.zone)


def _disk_pin(disk: DataDisk, disk_id: str, catalog: Catalog, path: FieldPath) -> Pin:
    if disk_id == COMPUTED_ID:
        (cloud, _), *_ = _homes_of_zone(catalog, disk.zone or "", (*path, "zone"))
        region = _region_of(catalog, cloud, disk.region, disk.zone, path)
        return Pin(f"The disk of data_disks[{path[-1]}]", cloud, region, disk.zone)
    for cloud in CLOUDS:
        if place := cloud_named(cloud).rules.place_of_disk(disk_id):
            if place.zone and disk.zone not in (None, place.zone):
                problem = f"the id says {place.zone}, not {disk.zone}. Leave this field out."
                raise SpecError(problem, (*path, "zone"))
            zone = place.zone or disk.zone
            region = _region_of(catalog, cloud, disk.region, zone, path)
            return Pin(f"Disk {disk_id}", cloud, region, zone)
    raise SpecError(
        f"{quoted(disk_id)} is not a disk's id. Give it whole, as the cloud's command prints it.",
        (*path, "id"),
    )


def _region_of(
    catalog: Catalog, cloud: str, region: str | None, zone: str | None, path: FieldPath
) -> str:
    """The region of something that exists, from as much of its place as was given."""
    rules, regions = cloud_named(cloud).rules, catalog.cloud(cloud).regions
    if region and region not in regions:
        hint = did_you_mean(region, regions)
        raise SpecError(f"{rules.title} has no region {quoted(region)}.{hint}", (*path, "region"))
    if not zone:
        # Where a zone's name gives its region, everything is in a zone.
        if not region or any(map(rules.region_of_zone, regions[region].zones)):
            needed = "zone" if region else "zone, and its region if the zone's name does not say"
            raise SpecError(f"this fixes the machine's place. Add its {needed}.", path)
        return region
    homes = [name for on, name in _homes_of_zone(catalog, zone, (*path, "zone")) if on == cloud]
    homes = [name for name in homes if region in (None, name)]
    if not homes:
        problem = f"{region or rules.title} has no zone {quoted(zone)}. Correct one of the two."
        raise SpecError(problem, (*path, "zone"))
    if len(homes) > 1:
        raise SpecError(f"many regions have a zone {zone}. Add the region.", path)
    return homes[0]
