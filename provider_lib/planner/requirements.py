"""What a machine that does not run yet would ask of an account, and what the account says no to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from provider_lib.resolver.context import Places
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions

# What a region's one subnet goes by, where a subnet is not in a zone.
ANY_ZONE = ""
NO_QUOTA = "The account has too little quota."


@dataclass(frozen=True)
class Requirements:
    """Plain data, since a team's own program reports it to the command."""

    spec: Mapping[str, Any]
    subnets: Mapping[str, Mapping[str, Mapping[str, str | None]]] = field(default_factory=dict)
    """By cloud, region and zone, the team's. None where only the engine knows which it is."""
    own_networks: tuple[str, ...] = ()
    """The clouds where it may do without the default network."""
    own_providers: tuple[str, ...] = ()
    """The clouds where it has a provider that the stack's settings do not describe."""

    @classmethod
    def of(cls, spec: MachineSpec, options: MachineOptions) -> Self:
        sections = options.sections()
        subnets = {
            cloud: {
                name: {
                    zone: _if_plain(region.subnet_in(zone))
                    for zone in sorted(region.zones() or [ANY_ZONE])
                }
                for name, region in section.regions.items()
            }
            for cloud, section in sections.items()
            if section.regions
        }
        networks = (
            cloud for cloud, section in sections.items() if section.regions or section.extra
        )
        providers = (
            cloud
            for cloud, section in sections.items()
            if any(region.provider for region in section.regions.values())
        )
        return cls(spec.to_dict(), subnets, tuple(networks), tuple(providers))

    @property
    def places(self) -> Places | None:
        return {
            cloud: {name: None if ANY_ZONE in its else frozenset(its) for name, its in at.items()}
            for cloud, at in self.subnets.items()
        } or None

    def with_unknown_subnets(self) -> Self:
        subnets = {
            cloud: {name: dict.fromkeys(by_zone) for name, by_zone in regions.items()}
            for cloud, regions in self.subnets.items()
        }
        return replace(self, subnets=subnets)

    def subnet_in(self, cloud: str, region: str, zone: str | None) -> str | None:
        by_zone = self.subnets.get(cloud, {}).get(region, {})
        return by_zone.get(zone or ANY_ZONE) or by_zone.get(ANY_ZONE)


@dataclass(frozen=True)
class Obstacle:
    cloud: str
    region: str | None
    check: str
    """As `vmfit doctor` names it: `api`, `region`, `network`, `offering` or `quota`."""
    text: str
    fix: str | None = None


@dataclass(frozen=True)
class Skip(Obstacle):
    """What kept a machine from its first choice."""

    first_usd: float | None = None
    """That choice's price by the hour."""


def _if_plain(subnet: object) -> str | None:
    return subnet if isinstance(subnet, str) else None
