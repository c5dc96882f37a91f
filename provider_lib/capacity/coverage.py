"""Which machines a quota covers, and how much of it each takes."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from provider_lib.catalog import Catalog
from provider_lib.catalog.accelerators import ALIASES
from provider_lib.catalog.model import MachineType
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.errors import SpecError, did_you_mean, quoted
from provider_lib.spec.accelerators import ANY
from provider_lib.spec.limits import Quota
from provider_lib.spec.policy import ANY_REGION


def covers_place(quota: Quota, catalog: Catalog, cloud: str, region: str | None) -> bool:
    """With no region, whether it covers all of the cloud's."""
    if quota.cloud not in (None, cloud):
        return False
    if quota.region is None or region is None:
        return quota.region is None
    return _matches(quota.region, _region_names(catalog, cloud, region))


def covers_type(quota: Quota, cloud: str, machine: MachineType, spot: bool) -> bool:
    if quota.market == ("on-demand" if spot else "spot"):
        return False
    names = family_names(cloud, machine)
    return not quota.family or any(_matches(family, names) for family in quota.family)


def family_names(cloud: str, machine: MachineType) -> tuple[str, ...]:
    return machine.family.lower(), cloud_named(cloud).quotas.quota_group(machine).lower()


class Names:
    """The names that a quota may use. A slip would limit nothing, so it is an error."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._known: dict[tuple[str, str | None], dict[str, str]] = {}

    def check(self, quota: Quota) -> None:
        if quota.cloud and quota.cloud not in CLOUDS:
            hint = did_you_mean(quota.cloud, CLOUDS) or f" The clouds are {', '.join(CLOUDS)}."
            raise SpecError(f"unknown cloud {quoted(quota.cloud)}.{hint}", ("cloud",))
        for field, patterns in (("region", filter(None, [quota.region])), ("family", quota.family)):
            for pattern in patterns:
                if not self.knows(field, quota.cloud, pattern):
                    raise self._unknown(field, quota.cloud, pattern)

    def knows(self, field: str, cloud: str | None, pattern: str) -> bool:
        known = self._of(field, cloud)
        return pattern.lower() in known or _matches(pattern.lower(), tuple(known))

    def accelerator(self, name: str) -> str:
        """The catalog's name for an accelerator, however it was typed."""
        if known := self._of("accelerators", None).get(name.lower()):
            return known
        raise self._unknown("accelerators", None, name)

    def _unknown(self, field: str, cloud: str | None, name: str) -> SpecError:
        hint = did_you_mean(name, self._of(field, cloud).values()) or " See `vmfit catalog`."
        where = f" on {cloud}" if cloud else ""
        return SpecError(f"{quoted(name)} matches nothing{where}.{hint}", (field,))

    def _of(self, field: str, cloud: str | None) -> dict[str, str]:
        if (field, cloud) not in self._known:
            clouds = [cloud] if cloud else CLOUDS
            pairs = (pair for each in clouds for pair in self._spellings(field, each))
            self._known[field, cloud] = {typed.lower(): name for typed, name in pairs if name}
        return self._known[field, cloud]

    def _spellings(self, field: str, cloud: str) -> Iterator[tuple[str, str]]:
        catalog = self._catalog.cloud(cloud)
        if field == "region":
            names = [n for r in catalog.regions for n in _region_names(self._catalog, cloud, r)]
        elif field == "family":
            names = [
                name for type_ in catalog.types.values() for name in family_names(cloud, type_)
            ]
        else:
            yield from ALIASES.items()
            sold = (machine.accelerator or "" for machine in catalog.types.values())
            names = [ANY, *sold]
        yield from zip(names, names, strict=True)


@lru_cache(maxsize=2)
def names_in(catalog: Catalog) -> Names:
    return Names(catalog)


def _region_names(catalog: Catalog, cloud: str, region: str) -> tuple[str, ...]:
    listed = catalog.cloud(cloud).regions.get(region)
    return (region, ANY_REGION, *(listed.geographies if listed else ()))


def _matches(pattern: str, names: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for name in names)
