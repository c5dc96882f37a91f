"""One cloud's types as bits of an integer, so that a rule filters all of them in a few steps."""

from collections.abc import Callable, Hashable
from functools import cache, cached_property, lru_cache
from itertools import compress, count, groupby, repeat
from typing import Any

from provider_lib.catalog import Catalog
from provider_lib.catalog.model import MachineType, Offer, Trait
from provider_lib.clouds import cloud_named
from provider_lib.clouds.disk_types import DiskSupport
from provider_lib.clouds.rules import CloudRules

# One fact about a type. Types that share its value pass or fail a rule together.
Facet = Callable[[MachineType, CloudRules], Hashable]

SPECIAL_TRAITS = frozenset({Trait.BURSTABLE, Trait.SHARED_CORE, Trait.METAL, Trait.CONFIDENTIAL})

_MOST_MASKS = 4_096
_FEW_TYPES = 200
_DIGITS_TO_BITS = bytes.maketrans(b"01", b"\0\1")


class TypeIndex:
    """Each part is built when it is first needed, which keeps a cold start short."""

    def __init__(self, catalog: Catalog, cloud: str) -> None:
        self.catalog = catalog.cloud(cloud)
        self.rules = cloud_named(cloud).rules
        self.types = sorted(self.catalog.types.values())
        self.everything = (1 << len(self.types)) - 1
        self._masks: dict[tuple[Facet, Hashable], int] = {}
        self._facets_asked: set[Facet] = set()
        self.groups = cache(self._groups)
        self.floor_usd = cache(self.catalog.floor_usd)
        self.by_floor = lru_cache(_MOST_MASKS // 8)(self._by_floor)
        self.offers = cache(self._offers)
        self.disk_facts = cache(self._disk_facts)
        self.least_rate_usd = cache(self._least_rate_usd)

    def where(self, facet: Facet, accepts: Callable[[Any], bool], given: Hashable = None) -> int:
        """The types whose facet is accepted. `given` is all that the test depends on."""
        if (mask := self._masks.get((facet, given))) is None:
            mask = sum(mask for value, mask in self.groups(facet).items() if accepts(value))
            if len(self._masks) >= _MOST_MASKS:
                self._masks.clear()
            self._masks[facet, given] = mask
        return mask

    def among(
        self, mask: int, facet: Facet, accepts: Callable[[Any], bool], given: Hashable
    ) -> int:
        """`where`, within `mask`. A process that asks once, of a few types, needs no groups."""
        if (known := self._masks.get((facet, given))) is not None:
            return mask & known
        is_first = facet not in self._facets_asked
        self._facets_asked.add(facet)
        if not is_first or mask.bit_count() > _FEW_TYPES:
            return mask & self.where(facet, accepts, given)
        positions = compress(count(), _bits_of(mask))
        return sum(1 << at for at in positions if accepts(facet(self.types[at], self.rules)))

    def members(self, mask: int) -> list[MachineType]:
        return list(compress(self.types, _bits_of(mask)))

    def usd_in(self, region: str, key: str, *, spot: bool) -> float | None:
        """A type's list price in one region."""
        return next((usd for usd, offer in self.offers(key, spot) if offer.region == region), None)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each type's name, by its lower case."""
        return {machine.name.lower(): machine.name for machine in self.types}

    @cached_property
    def ordinary_accelerators(self) -> frozenset[tuple[str, float]]:
        """The accelerators and counts that can be had without a special type."""
        return frozenset(
            (machine.accelerator, machine.accelerator_count)
            for machine in self.types
            if machine.accelerator and not machine.traits & SPECIAL_TRAITS
        )

    @cached_property
    def arm_only_accelerators(self) -> frozenset[str]:
        """To name one of these is to ask for an Arm host."""
        hosts = {(one.accelerator, one.arch) for one in self.types if one.accelerator}
        return frozenset(name for name, _ in hosts if (name, "x86_64") not in hosts)

    def _groups(self, facet: Facet) -> dict[Any, int]:
        # A family's types stand together and mostly share a facet, so each run is one step.
        masks: dict[Any, int] = {}
        position = 0
        for value, run in groupby(map(facet, self.types, repeat(self.rules))):
            length = len([*run])
            masks[value] = masks.get(value, 0) | ((1 << length) - 1) << position
            position += length
        return masks

    def _by_floor(self, mask: int, spot: bool) -> list[tuple[float, MachineType]]:
        floors = ((self.floor_usd(one.key, spot), one) for one in self.members(mask))
        return sorted((usd, machine) for usd, machine in floors if usd is not None)

    def _offers(self, key: str, spot: bool) -> list[tuple[float, Offer]]:
        """A type's offers in one market, with their prices, the cheapest first."""
        offers = self.catalog.offers(key)
        priced = ((offer.spot_usd if spot else offer.on_demand_usd, offer) for offer in offers)
        return sorted((usd, offer) for usd, offer in priced if usd is not None)

    def _disk_facts(self, machine: MachineType) -> tuple[DiskSupport, int]:
        """What the type's disks depend on, and the GiB that its image needs."""
        return self.rules.disk_support(machine), self.rules.least_boot_gib(machine)

    def _least_rate_usd(self, meter: str) -> float:
        """0 if some region lacks the meter: another disk, perhaps cheaper, stands in there."""
        rates = (self.catalog.rate(region, meter) for region in self.catalog.regions)
        return min(rate.usd if rate else 0 for rate in rates)


def _bits_of(mask: int) -> bytes:
    """The lowest first."""
    return f"{mask:b}".encode()[::-1].translate(_DIGITS_TO_BITS)


@lru_cache(maxsize=12)
def index_of(catalog: Catalog, cloud: str) -> TypeIndex:
    return TypeIndex(catalog, cloud)
