"""A fleet may stay as it is where a new one would be refused, but may not grow there."""

from provider_lib.capacity.refusals import FleetRefusal
from provider_lib.capacity.search import TypeSearch
from provider_lib.clouds.state import GroupFacts
from provider_lib.errors import NoPlacementError
from provider_lib.placement import Placement
from provider_lib.planner.fleet.counts import is_sized_for
from provider_lib.planner.fleet.search import FleetSearch
from provider_lib.planner.fleet.substitutes import same_type
from provider_lib.planner.session import UPGRADE_IT, PlanningSession
from provider_lib.resolver import resolve
from provider_lib.state.lookup import History, most_of
from provider_lib.store.lock import LockedFleet


def refuse_too_much_custom(session: PlanningSession, search: FleetSearch, history: History) -> None:
    fleet, entry = search.fleet, history.entry
    if not any(quota.custom for quota in session.ledger.limits.quotas) or is_sized_for(
        entry, fleet
    ):
        return
    types = TypeSearch(fleet, search.spec, search.allowed, None)
    objection = session.ledger.objection_to_custom(types.fitting.requested)
    # With no entry, what runs may be just what is asked for.
    if objection and (entry or not history.runs):
        raise NoPlacementError([FleetRefusal(types.queries[0], objection)], search.name)


def refuse_retired_growth(
    session: PlanningSession, search: FleetSearch, history: History, placed: Placement
) -> None:
    """A numbered fleet's new members are each placed, and so meet this rule by themselves."""
    sizing, group = search.sizing(placed), history.group
    grows = search.fleet.managed and sizing and group and sizing.most > most_of(group)
    if grows and (retired := session.retirement(placed)):
        why = f"The group is {placed.instance_type}, and cannot grow. {retired} {UPGRADE_IT}"
        only_its_own = search.within(placed, why).vetoing(same_type(placed, why))
        raise NoPlacementError(resolve(search.spec, only_its_own.context).refusals, search.name)


def within_limits(search: FleetSearch, history: History, placed: Placement) -> Placement:
    """A locked fleet may be over a limit, but may not grow past one."""
    sizing, ledger = search.sizing(placed), search.ledger
    before = history.group if search.fleet.managed else history.entry
    count_before = most_of(before) if isinstance(before, LockedFleet | GroupFacts) else 0
    if not (sizing and ledger and sizing.most > count_before):
        return placed
    if ledger.objection_to_all(sizing.at_its_most) is None:
        return placed
    if history.current is None:
        return search.best()
    if not search.fleet.managed:
        return placed  # Each new member is held to the limits as it is placed.
    why = f"The group is {placed.instance_type} in {placed.place}."
    return search.within(placed, why).vetoing(same_type(placed, why)).first()
