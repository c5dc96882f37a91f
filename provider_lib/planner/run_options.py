"""What binds one run of the planner, besides the project's files and its blocks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from provider_lib.placement import Placement


@dataclass(frozen=True)
class Miss:
    """An attempt whose error did not show whether the type, the place or the request was wrong."""

    cloud: str
    region: str
    zone: str | None
    instance_type: str
    family: str


@dataclass(frozen=True)
class Cargo:
    """The data of a machine that `--carry` moves. The state may hold none of its disks."""

    origin: Placement
    """The zone where the data is, and the disks that it is on."""
    snapshots: Mapping[int, str] = field(default_factory=dict)
    """By slot, what each disk that the state lacks is made from."""
    stays: bool = False
    """It is made in that zone, whatever zones its spec names. Else in any other of the region."""


@dataclass(frozen=True)
class RunOptions:
    """Machines go by key. `upgrade` and `hold` also take names, and fleets."""

    frozen: bool = False
    """Deploy only what the lock says: a missing or outdated entry is a `LockError`."""
    upgrade: frozenset[str] = frozenset()
    """Resolve these afresh."""
    hold: frozenset[str] = frozenset()
    """Leave these exactly as they run, whatever their specs now say."""
    skip: frozenset[str] = frozenset()
    """Leave these entries out of a manifest's plan, unless the state holds anything of them."""
    max_prices: Mapping[str, float] = field(default_factory=dict)
    """The most that a placement which does not yet run may cost, in USD an hour."""
    avoid: Mapping[str, tuple[tuple[str, str | None], ...]] = field(default_factory=dict)
    """The regions, and whole clouds, that a new choice uses only when nothing else is left."""
    misses: Mapping[str, tuple[Miss, ...]] = field(default_factory=dict)
    """What a new choice differs from, as far as its spec allows."""
    stalled: Mapping[str, Placement] = field(default_factory=dict)
    """What these ran as before a restart failed. The state may show a type that never started."""
    going_back: frozenset[str] = frozenset()
    """Give these, which are `stalled`, their former types again."""
    unstarted: frozenset[str] = frozenset()
    """These found no room to start, so list the types that they can become."""
    retyped: Mapping[str, Placement] = field(default_factory=dict)
    """What `vmfit start` has made of these, outside the engine."""
    recreate: frozenset[str] = frozenset()
    """Give these a new VM on the newest image, beside their data disks."""
    carried: Mapping[str, Cargo] = field(default_factory=dict)
    only_looks: bool = False
    """The plan is never applied, so no kept disk stands in its way."""
    accounts: Mapping[str, str] | None = field(default=None, compare=False)
    """By cloud, the JSON of an `AccountView` that counts only others' use. None: nobody asks.

    As text, so that offline planning never loads the model. A preview stays good when answers
    arrive that change nothing in it, so they are not compared.
    """
