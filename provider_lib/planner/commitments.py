"""What a run's machines take of the deployment's limits, and of the accounts' quotas."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from provider_lib.capacity import Ledger, Vector
from provider_lib.placement import Placement
from provider_lib.planner.decisions import Decision
from provider_lib.state.lookup import History, HistoryLookup, most_of
from provider_lib.store.keys import name_of, unit_of

if TYPE_CHECKING:
    from provider_lib.planner.headroom import Headroom


class Commitments:
    def __init__(self, ledger: Ledger, headroom: "Headroom | None") -> None:
        self._ledger, self._headroom = ledger, headroom
        self._is_bound = bool(ledger.binds or headroom)
        self.uncounted: set[str] = set()
        """The machines that take no more of an account's quota: stopped, or to be adopted."""

    def commit_what_exists(self, machines: HistoryLookup, fleets: HistoryLookup) -> None:
        if not self._is_bound:
            return
        for key in machines.known_keys():
            self.restore(key, machines.of(key))
        for key in fleets.known_keys():
            if (history := fleets.of(key)).group:
                self.restore(key, history)

    def commit(self, decision: Decision, count: int = 1) -> Decision:
        """The decision, with a warning for each limit that it passes."""
        if self._headroom and decision.key not in self.uncounted:
            self._headroom.hold(decision.key, decision.placement, count)
        if not self._ledger.binds:
            return decision
        warnings = self._commit(decision.key, decision.placement, count)
        return replace(decision, warnings=(*decision.warnings, *warnings)) if warnings else decision

    def commit_custom(self, key: str, requested: Mapping[str, Vector]) -> tuple[str, ...]:
        return tuple(self._ledger.commit_custom(f"{key} workloads", requested, name_of(key)))

    def release(self, keys: Iterable[str | None]) -> None:
        for key in filter(None, keys if self._is_bound else ()):
            self._ledger.release(key)
            if self._headroom:
                self._headroom.release(key)

    def restore(self, key: str, history: History) -> None:
        """Commits again what a machine has, as when nothing else fits it."""
        if self._headroom and history.current and history.runs:
            if history.current.stopped:
                self.uncounted.add(key)
            else:
                count = history.group.count if history.group else 1
                self._headroom.hold(key, history.current.placement, count)
        if self._ledger.binds and history.placement:
            group = history.group
            self._commit(key, history.placement, most_of(group) if group else 1)

    def _commit(self, key: str, placed: Placement, count: int) -> list[str]:
        return self._ledger.commit(key, placed, count, shown_as=name_of(unit_of(key)))
