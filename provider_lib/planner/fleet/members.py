"""Places a fleet's numbered members in its region, each by the rules for one machine."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile

from provider_lib.capacity import Sizing
from provider_lib.capacity.refusals import FleetRefusal
from provider_lib.capacity.sizing import in_words
from provider_lib.catalog.accelerators import vendor_of
from provider_lib.changes.compare import compare
from provider_lib.errors import NoPlacementError
from provider_lib.placement import Placement
from provider_lib.planner.carrying import cannot_be_carried
from provider_lib.planner.decisions import Decision
from provider_lib.planner.fleet.fabric import with_fabric
from provider_lib.planner.fleet.substitutes import about_as_fast, holds_as_much, same_type
from provider_lib.planner.search import Search, candidate_of
from provider_lib.planner.session import PlanningSession
from provider_lib.planner.stay_put import unlocked
from provider_lib.resolver import Veto, candidates
from provider_lib.resolver.accelerator_rules import asked_accelerators
from provider_lib.resolver.query import queries_of
from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.state.lookup import History
from provider_lib.store.keys import is_named, member_key, name_of


def histories_of_members(
    session: PlanningSession, fleet_key: str, aliases: Sequence[str], search: Search
) -> dict[int, History]:
    """By number, every member that the lock or the state knows."""
    numbers = {n for key in (fleet_key, *aliases) for n in session.member_numbers.get(key, ())}
    return {
        number: session.machines.of(
            member_key(fleet_key, number),
            [member_key(alias, number) for alias in aliases],
            lambda placed: not search.faults(placed),
        )
        for number in sorted(numbers)
    }


@dataclass(frozen=True)
class _MemberSearch(Search):
    demands: tuple[Veto, ...] = ()
    """What the fleet asks of every member, running or not."""

    def faults(self, placed: Placement) -> tuple[str, ...]:
        if (faults := super().faults(placed)) or not self.demands:
            return faults
        candidate = candidate_of(placed, self.allowed)
        return tuple(filter(None, (veto.objection(candidate) for veto in self.demands)))

    def unhindered(self) -> "_MemberSearch":
        return super().unhindered().vetoing(*self.demands)


@dataclass
class _Kind:
    """The members that were sized as one type in one market."""

    sized: Placement
    search: _MemberSearch
    still_to_come: int = 0
    in_zone: Counter[str | None] = field(default_factory=Counter)
    by_zone: list[Placement] = field(default_factory=list)
    """The type that new members now get, in each zone that has it."""
    all_fit: bool = False
    """The limits have room for all those still to come, on that type."""


@dataclass
class Members:
    session: PlanningSession
    key: str
    fleet: FleetSpec
    search: Search
    options: MachineOptions
    sizing: Sizing
    histories: dict[int, History]
    _in_zone: Counter[str | None] = field(default_factory=Counter)
    _kinds: dict[tuple[object, ...], _Kind] = field(default_factory=dict)
    _is_over: bool = False
    _mix_fits: bool = False
    """The limits admit all the new members of a mixed fleet together, as they were sized."""

    def decide(self, whole: History) -> tuple[Decision, ...]:
        histories = {n: self._history(n, whole) for n in range(self.sizing.count)}
        settled = {n: one for n, one in histories.items() if self._has_a_place(n, one)}
        for number, history in settled.items():
            self.session.commitments.restore(member_key(self.key, number), history)
        decided = {n: self._keep(n, history) for n, history in settled.items()}
        to_come = [number for number in histories if number not in decided]
        for number in to_come:
            self._kind_of(number).still_to_come += 1
        if self.sizing.mix and self.session.ledger.binds:
            together = Counter(map(self.sizing.placement_of, to_come))
            self._mix_fits = self.session.ledger.objection_to_all(together) is None
        for done, number in enumerate(to_come):
            try:
                placed = self._new(number)
            except NoPlacementError as error:
                raise self._refusal_by_a_limit(to_come[done:]) or error from None
            decided[number] = self._decision(number, histories[number], placed)
            self._kind_of(number).still_to_come -= 1
        return tuple(decided[number] for number in histories)

    def _refusal_by_a_limit(self, numbers: Sequence[int]) -> NoPlacementError | None:
        """The resolver would tell of the types that are too small, and of one member alone."""
        ledger, kind = self.session.ledger, self._kind_of(numbers[0])
        if self._fits(kind.sized, 1) or not self._zones_with(
            self._search_for(numbers[0]), kind.sized
        ):
            return None
        rest = Counter(self._kind_of(number).sized for number in numbers)
        reason = f"It has no room for {in_words(rest)} more. {ledger.objection_to_all(rest)}"
        queries = queries_of(kind.search.spec, kind.search.allowed)
        query = next(one for one in queries if one.cloud == kind.sized.cloud)
        return NoPlacementError([FleetRefusal(query, reason)], self.search.name)

    def _history(self, number: int, whole: History) -> History:
        """Where nothing runs and the fleet has gone elsewhere, its members' entries go too."""
        history = self.histories.get(number, History())
        is_left_behind = whole.current is None and whole.placement != self.sizing.placement
        return history._replace(entry=None) if is_left_behind else history

    def _has_a_place(self, number: int, history: History) -> bool:
        if member_key(self.key, number) in self.session.run_options.carried:
            return True
        if history.current is None:
            entry, search = history.entry, self._search_for(number)
            if self.session.run_options.frozen:
                return True
            return bool(entry) and search.is_open(history.placement or self.sizing.placement)
        if history.current.placement.data_disks or self.session.is_on_hold(self.key, history):
            return True
        if is_named(self.key, self.session.run_options.upgrade):
            return False
        at_home = history.current.placement.region == self.sizing.placement.region
        return at_home or not self._search_for(number).faults(history.current.placement)

    def _keep(self, number: int, history: History) -> Decision:
        key, search = member_key(self.key, number), self._search_for(number)
        if self.fleet.cluster and key in self.session.run_options.carried:
            raise cannot_be_carried(f"{name_of(key)} is in a cluster, whose members share a zone.")
        self.session.commitments.release([key])
        only_as_sized = same_type(
            self._kind_of(number).sized, "The fleet is sized on another type."
        )
        if is_named(self.key, self.session.run_options.upgrade):
            search = search.vetoing(only_as_sized)
        place = partial(self.session.place, key, history=history, is_new=not history.runs)
        placed = place(search)
        known = (history.current, history.entry)
        takes_a_new_type = all(
            one.placement.instance_type != placed.instance_type for one in known if one
        )
        if self.fleet.workloads and history.current and takes_a_new_type:
            # By itself it would take a standard family, where the fleet was sized by price.
            before = history.current.placement
            with suppress(NoPlacementError):
                as_sized = place(search.vetoing(only_as_sized))
                placed = min(as_sized, placed, key=lambda to: compare(before, to).harm)
        return self._decision(number, history, placed)

    def _decision(self, number: int, history: History, placed: Placement) -> Decision:
        key, home = member_key(self.key, number), self.sizing.placement
        if self.fleet.cluster and placed != history.placement:
            like, public = history.placement if history.runs else home, self.options.has_public_ip
            placed = with_fabric(placed, like, self.search.allowed, managed=False, public=public)
        decision = self.session.decision(key, self.search.spec, self.options, history, placed)
        if placed.zone != home.zone and not self.fleet.spread and not history.runs:
            warning = f"{decision.name} is in {placed.place}, and the rest in {home.place}."
            decision = replace(decision, warnings=(*decision.warnings, warning))
        self._in_zone[placed.zone] += 1
        self._kind_of(number).in_zone[placed.zone] += 1
        committed = self.session.commitments.commit(decision)
        # One warning of a passed limit speaks for all the members after it.
        was_over, self._is_over = self._is_over, self._is_over or committed is not decision
        return decision if was_over else committed

    def _kind_of(self, number: int) -> _Kind:
        sized = self.sizing.placement_of(number)
        name = sized.instance_type, sized.accelerator, sized.spot
        if name not in self._kinds:
            self._kinds[name] = _Kind(sized, self._search_at(sized))
        return self._kinds[name]

    def _search_at(self, home: Placement) -> _MemberSearch:
        base = self.search
        demands = [holds_as_much(home)] if self.fleet.workloads else []
        if self.fleet.cluster:
            why = f"The cluster is {home.instance_type} in {home.place}, and moves only whole."
            in_zone = Veto("cluster", lambda c: None if c[2:4] == (home.region, home.zone) else why)
            demands += [in_zone, same_type(home, why)]
        spec = base.spec
        if vendor_of(home.traits) not in (None, "nvidia") and not spec.accelerator_vendor:
            # New members are like those that run, whatever a new fleet would get.
            spec = spec.changed({"accelerator_vendor": "any"}) if asked_accelerators(spec) else spec
        search = _MemberSearch(
            base.name, spec, base.allowed, base.available, base.limits, tuple(demands)
        )
        why = f"The members of {base.name} share a network in {home.cloud}/{home.region}."
        is_zoneless = self.fleet.cluster and home.zone is None
        return search.vetoing(*demands).within(home, why, zone=is_zoneless)

    def _search_for(self, number: int) -> Search:
        key, kind = member_key(self.key, number), self._kind_of(number)
        search = self.session.capped(replace(kind.search, name=name_of(key)), key)
        if self.histories.get(number, History()).runs:
            return search
        return self.session.steered(key, search, kind.sized)

    def _new(self, number: int) -> Placement:
        search, kind = self._search_for(number), self._kind_of(number)
        if self.session.run_options.frozen:
            raise unlocked(search.name, "has no entry")
        if not (open_now := self._open(search, kind)):
            kind.by_zone = self._next_type(member_key(self.key, number), search, kind)
            kind.all_fit = not self.sizing.mix and self._fits(kind.by_zone[0], kind.still_to_come)
            open_now = self._open(search, kind) or kind.by_zone[:1]
        if self.fleet.spread:
            return min(open_now, key=lambda one: (kind.in_zone[one.zone], self._in_zone[one.zone]))
        return min(open_now, key=lambda placed: placed.zone != self.sizing.placement.zone)

    def _open(self, search: Search, kind: _Kind) -> list[Placement]:
        first = kind.by_zone[:1]
        is_admitted = kind.all_fit or self._mix_fits
        if first and (search.obstacle(first[0]) or not (is_admitted or self._fits(first[0], 1))):
            return []
        return kind.by_zone

    def _fits(self, placed: Placement, count: int) -> bool:
        ledger = self.session.ledger
        return not ledger.binds or ledger.objection(placed, count) is None

    def _next_type(self, key: str, search: Search, kind: _Kind) -> list[Placement]:
        """The fleet's own type wherever the region has it, and failing that the next in rank."""
        line = self._zones_with(search, kind.sized)
        if not line or (line[0].price.total or 0) > (kind.sized.price.total or 0):
            self._mix_fits = False
        is_admitted = self._mix_fits or (line and self._fits(line[0], kind.still_to_come))
        if not line or not (is_admitted or self._fits(line[0], 1)):
            steering, stand_in = self.session.steering, partial(self._stand_in, kind.sized)
            more = kind.still_to_come - 1
            best = (
                steering.place(key, search, stand_in, more=more) if steering else stand_in(search)
            )
            line = self._zones_with(search, best) or [best]
        return line

    def _stand_in(self, home: Placement, search: Search) -> Placement:
        """One of about the fleet's speed, though any member is better than none."""
        best = search.best()
        with suppress(NoPlacementError):
            near = search.vetoing(about_as_fast(home, search.allowed)).tentative().best()
            if (near.fallback, near.spot) == (best.fallback, best.spot):
                return near
        return best

    def _zones_with(self, search: Search, placed: Placement) -> list[Placement]:
        context = search.vetoing(same_type(placed, "Another type.")).available
        line = candidates(search.spec, context)
        first = next(line, None)
        if first is None:
            return []
        return [first, *takewhile(lambda one: one.boot_disk == first.boot_disk, line)]
