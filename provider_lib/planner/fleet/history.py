"""What a fleet has as a whole, by its own entry or by its members'."""

from provider_lib.placement import Placement
from provider_lib.planner.fleet.search import FleetSearch
from provider_lib.planner.fleet.substitutes import size_of
from provider_lib.state.lookup import History
from provider_lib.state.reconcile import Current
from provider_lib.store.keys import fleet_of

_KIND = ("cloud", "region", "instance_type", "accelerator", "spot", "boot_disk")


def whole_history(search: FleetSearch, own: History, members: dict[int, History]) -> History:
    if not search.fleet.managed:
        return _with_names(_as_one_machine(search, own, members), own, members)
    is_of_members = own.current and not (own.current.observed or own.group)
    return own._replace(current=None) if is_of_members else own


def _as_one_machine(search: FleetSearch, own: History, members: dict[int, History]) -> History:
    """What numbered members hold between them. The fleet's entry counts if they bear it out."""
    entry = own.entry
    currents = [member.current for member in members.values() if member.current]
    if not currents:
        entry = entry or next((member.entry for member in members.values() if member.entry), None)
        return History(entry)
    if entry and not entry.mark:
        like = [current for current in currents if same_kind(current.placement, entry.placement)]
        if like and not search.faults(entry.placement):
            as_locked = entry.placement.zone in {current.placement.zone for current in like}
            current = Current(entry.placement if as_locked else like[0].placement, like[0].image)
            return History(entry, current)
    # A failover only ever gives a member a larger type, so the smallest is what was sized.
    currents.sort(key=lambda current: (not current.has_vm, size_of(current.placement)))
    current = next(
        (current for current in currents if not search.faults(current.placement)), currents[0]
    )
    return History(entry, current)


def _with_names(whole: History, own: History, members: dict[int, History]) -> History:
    """A state knows a numbered fleet only by its members, and the lock may be lost or ahead."""
    keys = (member.former_key for member in members.values() if member.current)
    former_key = next((fleet_of(key) for key in keys if key), own.former_key)
    renamed_from = sorted({*own.renamed_from, *filter(None, [former_key])})
    return whole._replace(former_key=former_key, renamed_from=tuple(renamed_from))


def same_kind(one: Placement, other: Placement) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in _KIND)
