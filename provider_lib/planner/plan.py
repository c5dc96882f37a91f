"""A whole manifest's plan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from provider_lib.errors import NoPlacementError, SpecError
from provider_lib.placement import Placement
from provider_lib.planner.decisions import Decision, FleetDecision, total_of
from provider_lib.planner.planner import Planner
from provider_lib.planner.renames import check_renames
from provider_lib.planner.requirements import Requirements
from provider_lib.resolver import Refusal
from provider_lib.spec.manifest import Manifest
from provider_lib.state.observed import State
from provider_lib.store.keys import fleet_of, member_key, name_of, unit_of
from provider_lib.store.lock import Locked

_MOST_REORDERINGS = 3

_Entry = TypeVar("_Entry")


@dataclass
class Plan:
    machines: dict[str, Decision] = field(default_factory=dict)
    fleets: dict[str, FleetDecision] = field(default_factory=dict)
    refusals: dict[str, Sequence[Refusal]] = field(default_factory=dict)
    removed: dict[str, Placement] = field(default_factory=dict)
    """By key, the machines and managed groups that exist but are no longer asked for."""
    refused_requirements: dict[str, Requirements] = field(default_factory=dict)
    """As `Decision.required`, for the entries that nothing fits."""

    def decisions(self) -> Iterator[Decision]:
        """Every machine's, numbered members' included."""
        yield from self.machines.values()
        for fleet in self.fleets.values():
            yield from fleet.members

    def launches(self) -> Iterator[Decision]:
        """One for each VM and each managed group."""
        yield from self.decisions()
        yield from (fleet.template for fleet in self.fleets.values() if fleet.managed)

    @property
    def warnings(self) -> list[str]:
        sources = (*self.decisions(), *self.fleets.values())
        return list(dict.fromkeys(text for source in sources for text in source.warnings))

    @property
    def prices_usd(self) -> list[float | None]:
        prices = [decision.placement.price.total for decision in self.machines.values()]
        return prices + [price for fleet in self.fleets.values() for price in fleet.prices_usd]

    @property
    def total_usd(self) -> float | None:
        return total_of(self.prices_usd)

    def locked(self) -> Locked:
        """The lock's entries for this plan, ahead of its VMs."""
        machines = {decision.key: decision.pending_entry for decision in self.decisions()}
        fleets = {fleet.key: fleet.pending_entry for fleet in self.fleets.values()}
        return Locked(_by_name(machines), _by_name(fleets))

    def to_dict(self) -> dict[str, Any]:
        sources = (*self.decisions(), *(fleet for fleet in self.fleets.values() if fleet.managed))
        return {
            "machines": {name: one.placement.to_dict() for name, one in self.machines.items()},
            "fleets": {name: fleet.to_dict() for name, fleet in self.fleets.items()},
            "refusals": {
                name: [refusal.to_dict() for refusal in refusals]
                for name, refusals in self.refusals.items()
            },
            "warnings": self.warnings,
            "total": self.total_usd,
            "changes": {source.name: source.change.to_dict() for source in sources},
            "removed": [name_of(key) for key in self.removed],
        }


def plan_manifest(manifest: Manifest, planner: Planner) -> Plan:
    """An entry that nothing fits is a refusal in the plan. Bad input raises."""
    planner = replace(planner, limits=manifest.limits)
    try:
        session = planner.session
    except SpecError as error:
        raise manifest.locate(error) from None
    check_renames(manifest, session)
    known = (*session.machines.known_keys(), *session.fleets.known_keys())
    existing = {manifest.present_name(unit_of(key)) for key in known}
    # By name, so that the file's order never matters, and with what exists first, so that
    # whatever it gives up is there for the rest.
    names = sorted({*manifest.machines, *manifest.fleets} - _left_out(manifest, planner))
    order = sorted(names, key=lambda name: name not in existing)
    best = plan = _plan_in_order(manifest, planner, order)
    is_strict = manifest.limits and manifest.limits.overcommit == "refuse"
    for _ in range(_MOST_REORDERINGS if is_strict else 0):
        # What a limit refused goes after all that exists, and before all else that is new.
        turns = {one: 1 if one in plan.refusals else 0 if one in existing else 2 for one in order}
        if order == (order := sorted(order, key=turns.__getitem__)):
            break
        plan = _plan_in_order(manifest, replace(planner), order)
        if len(plan.refusals) < len(best.refusals):
            best = plan
    return best


def _left_out(manifest: Manifest, planner: Planner) -> set[str]:
    """To leave out an entry that has anything in the state would be to delete it."""
    state = planner.state or State()
    return set(planner.run_options.skip) - {
        manifest.present_name(unit_of(key)) for key in (*state.machines, *state.groups)
    }


def plan_entry(name: str, manifest: Manifest, planner: Planner) -> Decision | FleetDecision:
    aliases = manifest.former_names.get(name, ())
    if entry := manifest.fleets.get(name):
        return planner.fleet(name, entry.fleet, entry.spec, entry.options, aliases=aliases)
    entry = manifest.machines[name]
    return planner.machine(name, entry.spec, entry.options, aliases=aliases)


def _plan_in_order(manifest: Manifest, planner: Planner, names: list[str]) -> Plan:
    session, plan = planner.session, Plan()
    release = session.commitments.release
    machines, fleets = session.machines.known_keys(), session.fleets.known_keys()
    release(key for key in machines if not _is_listed(key, manifest))
    release(key for key in fleets if manifest.present_name(key) not in manifest.fleets)
    for name in names:
        try:
            decided = plan_entry(name, manifest, planner)
        except NoPlacementError as error:
            plan.refusals[name] = cast(Sequence[Refusal], error.refusals)
        except SpecError as error:
            raise manifest.locate(error, name) from None
        else:
            if isinstance(decided, FleetDecision):
                plan.fleets[name] = decided
            else:
                plan.machines[name] = decided
    plan = Plan(_by_name(plan.machines), _by_name(plan.fleets), _by_name(plan.refusals))
    requirements = {
        name: session.steering.required(name) for name in plan.refusals if session.steering
    }
    return replace(
        plan, removed=_removed(plan, manifest, planner), refused_requirements=requirements
    )


def _by_name(entries: dict[str, _Entry]) -> dict[str, _Entry]:
    return dict(sorted(entries.items()))


def _is_listed(key: str, manifest: Manifest) -> bool:
    section = manifest.fleets if fleet_of(key) else manifest.machines
    return manifest.present_name(unit_of(key)) in section


def present_key(key: str, manifest: Manifest) -> str:
    """What a key of the lock or the state becomes under the manifest's renames."""
    name = manifest.present_name(unit_of(key))
    return member_key(name, int(key.rpartition("-")[2])) if fleet_of(key) else name


def _removed(plan: Plan, manifest: Manifest, planner: Planner) -> dict[str, Placement]:
    session = planner.session
    wanted = {key for one in plan.launches() for key in one.keys}
    removed = {}
    for histories in (session.machines, session.fleets):
        for key in histories.known_keys():
            if key in wanted or manifest.present_name(unit_of(key)) in plan.refusals:
                continue
            history = histories.of(key)
            if history.current and (histories is session.machines or history.group):
                removed[key] = history.current.placement
    return removed
