"""Notes on what the spec, read to the letter, has passed over."""

from collections.abc import Iterator

from provider_lib.catalog.model import MachineType
from provider_lib.placement import usd
from provider_lib.resolver import accelerator_rules, facets
from provider_lib.resolver.names import accelerator_key
from provider_lib.resolver.query import PricedOffer, Query

_MUCH_CHEAPER = 0.75


def bargain_notes(query: Query, priced: PricedOffer) -> Iterator[str]:
    machine, site = priced.machine, priced.site
    if not site.usd or query.current or query.spec.reservation:
        return
    if machine.accelerator:
        yield from _on_other_devices(query, machine, site.usd)
    yield from _far_from_home(query, priced)


def _on_other_devices(query: Query, machine: MachineType, machine_usd: float) -> Iterator[str]:
    others = [rule for rule in query.type_rules if rule.name != accelerator_rules.DEFAULT_VENDOR]
    if len(others) < len(query.type_rules):
        mask = query.passing(others) & ~query.passing(query.type_rules)
        if found := _under(query, mask, machine_usd * _MUCH_CHEAPER):
            other = f"{found[1].accelerator}, which runs no CUDA"
            yield f"accelerator_vendor=any allows {other}: {_costs(*found)}."
    if 0 < machine.accelerator_count < 1:
        key = accelerator_key(machine.accelerator or "")
        whole = query.index.where(
            facets.accelerator,
            lambda one: bool(one and one.devices == 1 and one.key == key),
            ("whole", key),
        )
        mask = query.passing([rule for rule in others if rule.name != "accelerator count"])
        if found := _under(query, mask & whole, machine_usd):
            yield f"A whole {machine.accelerator} is cheaper: {_costs(*found)}."


def _far_from_home(query: Query, priced: PricedOffer) -> Iterator[str]:
    regions, home, site = query.index.catalog.regions, query.rules.home_region, priced.site
    context = query.context
    is_open = not (query.location.narrowed or context.vetoes or context.closed or context.places)
    if site.region == home or not is_open or home not in query.location.regions:
        return
    if regions[home].geographies.isdisjoint(regions[site.region].geographies):
        title = regions[site.region].title
        yield f"The spec gives no regions, and this costs least in {site.region}, {title}."


def _under(query: Query, mask: int, most_usd: float) -> tuple[float, MachineType] | None:
    for floor_usd, machine in query.by_floor(mask):
        if floor_usd >= most_usd:
            break
        site = next(query.sites(machine), None)
        if site and site.usd and site.usd < most_usd:
            return site.usd, machine
    return None


def _costs(machine_usd: float, machine: MachineType) -> str:
    return f"{machine.name} costs {usd(machine_usd)}/h before disks"
