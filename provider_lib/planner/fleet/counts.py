"""How many machines a fleet has. What is locked, or runs, stays while its workloads do."""

import hashlib
import json

from provider_lib.capacity import Sizing, pack_onto
from provider_lib.capacity.search import TypeSearch
from provider_lib.errors import SpecError
from provider_lib.placement import Placement
from provider_lib.planner.fleet.history import same_kind
from provider_lib.planner.fleet.search import FleetSearch
from provider_lib.planner.fleet.standing import standing_sizing
from provider_lib.planner.search import Search
from provider_lib.planner.session import UPGRADE_IT, PlanningSession
from provider_lib.planner.stay_put import unlocked
from provider_lib.spec.fleet import FleetSpec
from provider_lib.state.lookup import History
from provider_lib.store.keys import is_named
from provider_lib.store.lock import LockedFleet, LockedMachine


def sizing_as_it_stands(
    session: PlanningSession,
    key: str,
    whole: FleetSearch,
    search: Search,
    own: History,
    members: dict[int, History],
) -> Sizing | None:
    fleet, entry = whole.fleet, own.entry
    if not fleet.workloads or is_named(key, session.run_options.upgrade):
        return None
    is_same = is_sized_for(entry, fleet)
    if fleet.may_mix and members:
        try:
            types = TypeSearch(fleet, search.spec, search.available, whole.ledger)
        except SpecError:  # Its type has left the catalog.
            return None
        locked, may_shrink = entry and entry.placement, bool(entry) and not is_same
        if sizing := standing_sizing(types, search, locked, members, may_shrink=may_shrink):
            return sizing
    runs = own.runs or any(member.runs for member in members.values())
    if isinstance(entry, LockedFleet) and is_same and runs and not whole.sizing(entry.placement):
        note = (
            f"It stays, but its workloads do not fit {entry.placement.instance_type}. {UPGRADE_IT}"
        )
        return Sizing(entry.placement, entry.count, notes=(note,))
    return None


def final_sizing(
    session: PlanningSession, key: str, search: FleetSearch, history: History, placed: Placement
) -> tuple[Sizing, str | None]:
    """A locked count stays while the workloads do, even if a new release packs them tighter."""
    fleet, entry = search.fleet, history.entry
    sizing = search.sizing(placed)
    if sizing is None:  # Only a fleet on hold stays on a type that is too small.
        count = entry.count if isinstance(entry, LockedFleet) else fleet.count or 0
        sizing = pack_onto(FleetSpec.parse({"count": count}), placed)
    assert sizing is not None
    sized_for = _digest(fleet) if fleet.workloads else None
    if not isinstance(entry, LockedFleet) or entry.count == sizing.count:
        return sizing, sized_for
    is_upgrade = is_named(key, session.run_options.upgrade)
    is_same = sized_for and sized_for == entry.sized_for and same_kind(placed, entry.placement)
    if is_same and not (is_upgrade or sizing.mix):
        sizing = pack_onto(fleet.model_copy(update={"count": entry.count}), placed) or sizing
    if session.run_options.frozen and sizing.count != entry.count:
        raise unlocked(search.name, f"needs {sizing.count} machines, where it has {entry.count}")
    return sizing, sized_for


def is_sized_for(entry: LockedMachine | LockedFleet | None, fleet: FleetSpec) -> bool:
    return isinstance(entry, LockedFleet) and entry.sized_for == _digest(fleet)


def _digest(fleet: FleetSpec) -> str:
    fields = fleet.to_dict()
    asked = [fields.get(name) for name in ("workloads", "schedulable", "count")]
    # Only where they are set, so that a fleet without them keeps its digest.
    asked += [[name, fields[name]] for name in ("reserved", "spare") if name in fields]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:12]
