"""`resolve` and `candidates`: a spec's best placement on each cloud, and the whole line behind."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

from provider_lib.errors import NoPlacementError
from provider_lib.placement import Placement
from provider_lib.resolver.context import Context
from provider_lib.resolver.query import Query, located_stages, queries_of
from provider_lib.resolver.ranking import placements_of, standard_choice
from provider_lib.spec.machine import MachineSpec

if TYPE_CHECKING:
    from provider_lib.resolver.rejections import Blocker, Removal
    from provider_lib.resolver.suggestions import Suggestion

SpecLike = MachineSpec | Mapping[str, Any]


class Refusal:
    """Why a cloud has nothing for a spec. Its words are worked out when they are first read."""

    cloud: str

    def __init__(self, query: Query) -> None:
        self.cloud = query.cloud
        self._query = query

    @property
    def reason(self) -> str:
        fallback = self._query.fallback
        return (f"In fallback {fallback}: " if fallback else "") + self._blocker.reason

    @cached_property
    def suggestions(self) -> "tuple[Suggestion, ...]":
        from provider_lib.resolver.suggestions import suggestions_for

        # A change is laid over the spec itself, which a fallback's own fields would hide.
        if self._query.fallback or not self._query.context.suggests:
            return ()
        return suggestions_for(self._query, self._blocker)

    @cached_property
    def _blocker(self) -> "Blocker":
        from provider_lib.resolver.rejections import blocker_of

        return blocker_of(self._query)

    def to_dict(self) -> dict[str, Any]:
        suggestions = [suggestion.to_dict() for suggestion in self.suggestions]
        return {"cloud": self.cloud, "reason": self.reason, "suggestions": suggestions}

    def __str__(self) -> str:
        ways = ", or ".join(suggestion.text for suggestion in self.suggestions)
        return f"{self.cloud}: {self.reason}" + (f" Try {ways}." if ways else "")

    def __repr__(self) -> str:
        return f"Refusal({self.cloud!r}, {self.reason!r})"


@dataclass(frozen=True)
class Resolution:
    placements: list[Placement]
    """Each cloud's best, the best first. A later fallback or market comes after an earlier."""
    refusals: list[Refusal]
    """One for each cloud in scope that has no placement."""
    _queries: list[Query] = field(default_factory=list, repr=False, compare=False)

    @property
    def best(self) -> Placement:
        if not self.placements:
            raise NoPlacementError(self.refusals)
        return self.placements[0]

    @property
    def prefers_value(self) -> bool:
        return any(query.prefer == "value" for query in self._queries)

    def explain(self) -> "dict[str, list[Removal]]":
        """By cloud, what each rule removed."""
        from provider_lib.resolver.rejections import removals

        return {query.cloud: list(removals(query)) for query in self._queries}

    def to_dict(self) -> dict[str, Any]:
        return {
            "placements": [placement.to_dict() for placement in self.placements],
            "refusals": [refusal.to_dict() for refusal in self.refusals],
        }


def resolve(spec: SpecLike, context: Context | None = None) -> Resolution:
    """Raises `SpecError` for a spec that cannot be understood."""
    found: dict[str, tuple[Query, Placement]] = {}
    refused: dict[str, Query] = {}
    for query in queries_of(MachineSpec.parse(spec), context or Context()):
        if query.cloud in found:
            continue
        if placement := next(placements_of(query), None):
            found[query.cloud] = query, placement
            refused.pop(query.cloud, None)
        elif query.cloud not in refused or refused[query.cloud].fallback == query.fallback:
            refused[query.cloud] = query
    ranked: list[tuple[Query, Placement]] = []
    for _, turn in groupby(sorted(found.values(), key=_turn), _turn):
        pairs = list(turn)
        rank = _ranker([query for query, _ in pairs])
        ranked += sorted(pairs, key=lambda pair: rank(pair[1]))
    return Resolution(
        [placement for _, placement in ranked],
        [Refusal(query) for _, query in sorted(refused.items())],
        [*(query for query, _ in ranked), *refused.values()],
    )


def candidates(
    spec: SpecLike, context: Context | None = None, *, one_per_type: bool = False
) -> Iterator[Placement]:
    """Every placement in the order of failover, worked out as it is read."""
    queries = queries_of(MachineSpec.parse(spec), context or Context())
    for _, turn in groupby(queries, lambda query: query.turn):
        together = list(turn)
        lines = [placements_of(query, one_per_type=one_per_type) for query in together]
        # Each step takes the best of the clouds' own next choices.
        yield from heapq.merge(*lines, key=_ranker(together))


def check_names(spec: SpecLike, context: Context | None = None) -> None:
    """Raises `SpecError` for a cloud, place, type or accelerator that the catalog does not know."""
    located_stages(MachineSpec.parse(spec), context or Context())


def _turn(pair: tuple[Query, Placement]) -> tuple[int, bool]:
    return pair[0].turn


def _ranker(queries: list[Query]) -> Callable[[Placement], tuple[Any, ...]]:
    """How the clouds of one turn compare: by price, or under `value` by the work for it."""
    if len(queries) == 1 or not queries[0].weighs_speed:
        return _rank
    standard = min(filter(None, map(standard_choice, queries)), key=_rank, default=None)
    most_vcpus = (standard and standard.vcpus) or 0

    def by_value(placed: Placement) -> tuple[Any, ...]:
        is_weighed = (placed.vcpus or 0) <= most_vcpus
        return -((is_weighed and placed.compute_per_usd) or 0), *_rank(placed)

    return by_value


def _rank(placement: Placement) -> tuple[float, int, str]:
    total = placement.price.total
    return float("inf") if total is None else total, len(placement.instance_type), placement.cloud
