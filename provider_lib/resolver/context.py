"""What bears on a choice besides the spec."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from provider_lib import clock
from provider_lib.catalog import Catalog, default_catalog
from provider_lib.catalog.model import MachineType
from provider_lib.spec.policy import Policy

if TYPE_CHECKING:  # One machine is resolved without the time that this takes to load.
    from provider_lib.spec.fleet import FleetSpec

# By cloud and region, the zones that may be used. None allows every region, or every zone.
Places = Mapping[str, Mapping[str, frozenset[str | None] | None] | None]


class Candidate(NamedTuple):
    """One way to meet a spec, before it is made into a placement."""

    cloud: str
    machine: MachineType
    region: str
    zone: str | None
    spot: bool
    disk_types: frozenset[str]
    total_usd: float | None
    reservation_id: str | None = None


class Veto(NamedTuple):
    """A named rule from outside the resolver, such as a block or a quota."""

    name: str
    objection: Callable[[Candidate], str | None]
    """Why the candidate cannot be used, as a sentence, or None."""
    objection_to_type: Callable[[str, MachineType, bool, float], str | None] | None = None
    """A short cut: given a cloud, type, market and lowest price, an objection for every place."""


@dataclass(frozen=True)
class Context:
    catalog: Catalog = field(default_factory=default_catalog)
    policy: Policy | None = None
    today: date = field(default_factory=clock.today)
    places: Places | None = None
    """When given, only these places are candidates. A region listed here counts as named."""
    closed: Mapping[tuple[str, str | None], str] = field(default_factory=dict)
    """Why a whole cloud, `(cloud, None)`, or a region is out. Far quicker than a veto."""
    vetoes: tuple[Veto, ...] = ()
    own_images: frozenset[str] = frozenset()
    """The clouds where the team brings its image, so that the size of ours sets no floor."""
    reopened: frozenset[str] = frozenset()
    """The clouds where a veto judges the types that are closed to new users."""
    suggests: bool = True
    """Whether a refusal looks for changes to the spec, which is most of what it costs."""
    fleet: "FleetSpec | None" = None
    """What is being placed as a whole, of which a cloud may ask more than of one machine."""
