"""The regions of the provider objects that a component is given, or inherits."""

from collections.abc import Mapping

import pulumi

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.compat import value_of
from provider_lib.errors import SpecError
from provider_lib.planner.decisions import Decision
from provider_lib.spec.entries import FleetEntry, MachineEntry
from provider_lib.spec.machine import MachineSpec


def region_named_by(cloud: str, region: str | None, zone: str | None) -> str | None:
    """A provider may also take a region's title, such as "East US", or only a zone."""
    if region:
        return region.replace(" ", "").lower()
    return cloud_named(cloud).rules.region_of_zone(zone) if zone else None


def provider_regions(
    entry: MachineEntry | FleetEntry, opts: pulumi.ResourceOptions
) -> dict[str, str]:
    """By cloud. Empty for an entry that names its places, which any provider then serves."""
    if entry.options.places() or all(map(names_its_place, entry.spec.stages())):
        return {}
    regions = {}
    for cloud in CLOUDS:
        sdk = cloud_named(cloud).sdk
        if provider := _provider(sdk.PACKAGE, opts):
            region, zone = (_setting(provider, key) for key in (sdk.REGION_KEY, sdk.ZONE_KEY))
            regions[cloud] = region_named_by(cloud, region, zone)
    return {cloud: region for cloud, region in regions.items() if region}


def names_its_place(stage: MachineSpec) -> bool:
    return bool(stage.regions or stage.zones or stage.is_tied_to_a_place)


def refuse_a_move(decision: Decision, regions: Mapping[str, str]) -> None:
    """Only its spec moves a machine that runs."""
    before, after = decision.before, decision.placement
    if not (before and decision.running and (theirs := regions.get(before.cloud))):
        return
    if before.region != theirs and (after.cloud, after.region) != (before.cloud, before.region):
        raise SpecError(
            f"it runs in {before.region}, but its {before.cloud} provider is for {theirs}. Give it "
            f'regions="{before.region}" to keep it there, or regions="{theirs}" to move it.',
            ("opts", "providers"),
        )


def _provider(package: str, opts: pulumi.ResourceOptions) -> pulumi.ProviderResource | None:
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers
    given = (one for one in (opts.provider, *(listed or ())) if one and one.package == package)
    return next(given, None) or (opts.parent and opts.parent.get_provider(f"{package}::"))


def _setting(provider: pulumi.ProviderResource, key: str | None) -> str | None:
    """A resource has an Output for each of its arguments."""
    if (output := vars(provider).get(key or "")) is None:
        return None
    if not value_of(output.is_known()):
        raise SpecError(
            f"its {provider.package} provider's {key} is not known until the update, and a preview "
            "must know where a machine goes. Give the machine regions.",
            ("opts", "providers"),
        )
    return value_of(output)
