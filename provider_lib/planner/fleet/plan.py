"""Plans a fleet: first one placement and a count for the whole, then its members or its group."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from provider_lib.changes.change import KEPT, NEW
from provider_lib.changes.compare import Deployed, compare
from provider_lib.clouds import cloud_named
from provider_lib.errors import NoPlacementError
from provider_lib.placement import Placement
from provider_lib.planner.decisions import FleetDecision
from provider_lib.planner.fleet.counts import final_sizing, sizing_as_it_stands
from provider_lib.planner.fleet.fabric import implied_best, on_the_best_network, with_fabric
from provider_lib.planner.fleet.groups import ranked_types, zones_for
from provider_lib.planner.fleet.growth import (
    refuse_retired_growth,
    refuse_too_much_custom,
    within_limits,
)
from provider_lib.planner.fleet.history import whole_history
from provider_lib.planner.fleet.members import Members, histories_of_members
from provider_lib.planner.fleet.search import FleetSearch
from provider_lib.planner.session import PlanningSession
from provider_lib.resolver import Candidate, Veto
from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.state.lookup import History
from provider_lib.store.keys import is_named, member_key
from provider_lib.store.lock import LockError


def plan_fleet(
    session: PlanningSession,
    key: str,
    fleet: FleetSpec,
    spec: MachineSpec,
    options: MachineOptions,
    aliases: Sequence[str],
) -> FleetDecision:
    search = session.search(key, spec, options)
    if fleet.managed and any(stage.data_disks for stage in spec.stages()):
        search = search.vetoing(Veto("managed", _why_not_in_group))
    ledger = session.ledger if session.ledger.binds else None
    whole = FleetSearch(
        search.name,
        spec,
        search.allowed,
        replace(search.available, fleet=fleet),
        avoid=search.avoid,
        misses=search.misses,
        fleet=fleet,
        ledger=ledger,
    )
    members = histories_of_members(session, key, aliases, search)
    history = session.fleets.of(key, aliases, lambda placed: not search.faults(placed))
    options = session.check(search, options, whole_history(whole, history, members))

    session.commitments.release([key, history.former_key])
    for number, member in members.items():
        session.commitments.release([member_key(key, number), member.former_key])
    whole = replace(
        whole, standing=sizing_as_it_stands(session, key, whole, search, history, members)
    )
    history = whole_history(whole, history, members)
    placed = _networked(session, key, whole, history, members, options)
    if fleet.cluster and placed.network_tier == "best":
        spec = on_the_best_network(spec) if not spec.names_its_network else spec
        search, whole = replace(search, spec=spec), replace(whole, spec=spec)
    sizing, sized_for = final_sizing(session, key, whole, history, placed)
    session.count_machines(key, 1 if fleet.managed else sizing.count)
    template = session.decision(key, spec, options, history, placed)

    if fleet.managed:
        if not history.runs:
            search = session.steered(key, search, placed)
            ledger = session.steered(key, whole, placed).ledger
        types = ranked_types(search, fleet, sizing, history, ledger)
        zones = zones_for(search, fleet, placed, history)
        group = FleetDecision(fleet, template, sizing, (), types, zones, sized_for)
        if history.current and history.group and not session.is_on_hold(key, history):
            before = Deployed(history.current.placement, history.current.image, group=history.group)
            after = Deployed(template.placement, template.image, group=group.entry)
            change = compare(before, after)
            version = session.boot_version(
                key, history, template.placement, template.options, change
            )
            template = replace(template, change=change, boot_version=version)
        template = session.commitments.commit(template, sizing.most)
        warnings = (*template.warnings, *session.commitments.commit_custom(key, sizing.requested))
        return replace(group, template=replace(template, warnings=warnings))
    decided = Members(session, key, fleet, search, options, sizing, members).decide(history)
    mildest = KEPT if history.current else NEW
    change = max((member.change for member in decided), key=lambda one: one.harm, default=mildest)
    warnings = _unspread(fleet, template.name, [one.placement.zone for one in decided])
    warnings += session.quota_warnings(key, placed) + session.retirement_warnings(key, placed)
    warnings += session.commitments.commit_custom(key, sizing.requested)
    template = replace(template, change=change, warnings=warnings)
    return FleetDecision(fleet, template, sizing, decided, sized_for=sized_for)


def _why_not_in_group(candidate: Candidate) -> str | None:
    why_not = cloud_named(candidate.cloud).rules.why_not_in_group
    return next(filter(None, map(why_not, sorted(candidate.disk_types))), None)


def _unspread(fleet: FleetSpec, name: str, zones: list[str | None]) -> tuple[str, ...]:
    if fleet.spread and len(zones) > 1 and len(set(zones)) == 1:
        return (f"{name} asks for spread, but all its members are in one zone.",)
    return ()


def _networked(
    session: PlanningSession,
    key: str,
    search: FleetSearch,
    history: History,
    members: dict[int, History],
    options: MachineOptions,
) -> Placement:
    place = partial(_place, session, key, history=history, members=members)
    placed, fleet = place(search), search.fleet
    if not fleet.cluster or session.is_on_hold(key, history):
        return placed
    runs = history.runs and not is_named(key, session.run_options.upgrade)
    placed = implied_best(search, placed, history.placement, runs, place)
    like, public = history.placement if history.current else None, options.has_public_ip
    if placed == history.placement:
        return placed
    return with_fabric(placed, like, search.allowed, managed=fleet.managed, public=public)


def _place(
    session: PlanningSession,
    key: str,
    search: FleetSearch,
    history: History,
    members: dict[int, History],
) -> Placement:
    try:
        refuse_too_much_custom(session, search, history)
        is_new = not (history.runs or any(member.runs for member in members.values()))
        placed = session.place(key, search, history, is_new=is_new)
        search = session.steered(key, search, placed) if is_new else search
        if not session.is_on_hold(key, history):
            refuse_retired_growth(session, search, history, placed)
        is_fixed = session.run_options.frozen or session.is_on_hold(key, history)
        return placed if is_fixed else within_limits(search, history, placed)
    except (NoPlacementError, LockError):
        for number, member in members.items():
            if member.runs:
                session.commitments.restore(member_key(key, number), member)
        if history.runs and history.group:
            session.commitments.restore(key, history)
        raise
