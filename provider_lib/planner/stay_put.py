"""Where one machine goes, given what it has. The rules for staying put are all here."""

from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import replace

from provider_lib.changes.compare import compare
from provider_lib.clouds import cloud_named
from provider_lib.errors import NoPlacementError
from provider_lib.placement import Placement
from provider_lib.planner.search import Search
from provider_lib.resolver import Candidate, Veto
from provider_lib.state.reconcile import Current
from provider_lib.store.lock import LockedFleet, LockedMachine, LockError

# How many other families are tried for a resize that needs no new VM.
_MOST_FAMILIES = 12


def choose(
    search: Search,
    current: Current | None,
    entry: LockedMachine | LockedFleet | None,
    *,
    frozen: bool = False,
) -> Placement:
    runs_well = current is not None and current.has_vm and not _faults(search, current)
    if current and runs_well and not (entry and entry.mark):
        if frozen and entry is None:
            raise unlocked(search.name, "has no entry")
        return current.placement

    locked = _usable(search, entry, frozen=frozen)
    if locked and (current is None or (entry and entry.mark)):
        return locked
    if current is None:
        return _with_nothing_running(search, entry)
    if runs_well:
        return current.placement

    # What the spec alone would make of it, with no block or limit in the way.
    unhindered = search.unhindered().refit(current.placement)
    if needed := _disk_types_to_keep(current.placement, unhindered):
        search = search.vetoing(keeping(needed, lambda candidate: candidate.disk_types))
    if current.has_vm and _keeps_its_type(current.placement, unhindered):
        search = search.vetoing(_only_type(current.placement.instance_type))
    options = [locked] if locked else []
    if not current.has_vm and current.placement.instance_type and search.is_open(current.placement):
        options.append(current.placement)
    options += filter(
        None, [_despite_blocks(search, current), least_change(search, current.placement)]
    )
    chosen = min(options, key=lambda to: compare(current.placement, to).harm, default=None)
    if chosen is None or chosen.place != current.placement.place:
        chosen = _leave_zone(search, current.placement, unhindered, chosen)
    if frozen and chosen != locked:
        raise unlocked(search.name, "is locked to a placement that is far from what it has")
    return chosen


def upgrade(search: Search, current: Current | None) -> Placement:
    """The best placement today, of those that keep its data disks."""
    if current is None or not _has_own_disks(current.placement):
        return search.best()
    if (unhindered := search.unhindered().refit(current.placement)) is None:
        return search.best()
    rules = cloud_named(current.placement.cloud).rules
    needed = _disk_types_to_keep(current.placement, unhindered) & rules.disk_types.keys()
    search = search.vetoing(keeping(needed, lambda one: rules.disk_support(one.machine).types))
    best = _beside_disks(search, current.placement).best()
    as_it_is = replace(best, data_disks=current.placement.data_disks)
    return search.refit(as_it_is) or best


def least_change(search: Search, current: Placement) -> Placement | None:
    """The best placement in the same zone, by choice one that the VM can become in place."""
    first = tried = search.refit(current)
    if first is None or first.instance_type == current.instance_type or first.spot != current.spot:
        return first
    families: set[str] = set()
    other = Veto("tried", lambda c: "Tried." if c.machine.family in families else None)
    while tried and tried.fallback == first.fallback and len(families) < _MOST_FAMILIES:
        if not compare(current, tried).replaces_vm:
            return tried
        if tried.family in families:
            break
        families.add(tried.family)
        tried = search.vetoing(other).refit(current)
    return first


def _despite_blocks(search: Search, current: Current) -> Placement | None:
    """Another machine's failure may block this one's type, which it has and need not ask for."""
    if not current.has_vm or not search.obstacle(current.placement):
        return None
    placed = replace(search.unhindered(), limits=search.limits).refit(current.placement)
    if placed is None or placed.instance_type != current.placement.instance_type:
        return None
    return None if compare(current.placement, placed).replaces_vm else placed


def _faults(search: Search, current: Current) -> tuple[str, ...]:
    # Such a placement has today's price, and a new price never moves a machine.
    if current.inferred and search.spec.max_price is not None:
        search = replace(search, spec=search.spec.changed({"max_price": None}))
    return search.faults(current.placement)


def _usable(
    search: Search, entry: LockedMachine | LockedFleet | None, *, frozen: bool
) -> Placement | None:
    if entry and search.is_open(entry.placement):
        return entry.placement
    if not frozen:
        return None
    if entry is None:
        raise unlocked(search.name, "has no entry")
    if faults := search.faults(entry.placement):
        raise unlocked(search.name, f"has an entry that no longer fits ({'; '.join(faults)})")
    raise LockError(
        f"{search.name} may go only where vmfit.lock says, and cannot now. "
        f"{search.obstacle(entry.placement)}"
    )


def unlocked(name: str, problem: str) -> LockError:
    return LockError(
        f"Only what vmfit.lock says may be deployed, and {name} {problem}. Run `vmfit lock`, "
        "and commit the file."
    )


def _with_nothing_running(search: Search, entry: LockedMachine | LockedFleet | None) -> Placement:
    """Nothing runs. An outdated entry is mended as `vmfit lock` would, and a blocked one left."""
    if entry and search.faults(entry.placement):
        mended = least_change(replace(search, available=search.allowed), entry.placement)
        if mended and not search.obstacle(mended):
            return mended
    return search.best()


def _leave_zone(
    search: Search, current: Placement, unhindered: Placement | None, locked: Placement | None
) -> Placement:
    """Only its spec takes a machine from its data disks: no block or limit does."""
    if _has_own_disks(current) and unhindered:
        return _beside_disks(search, current).best()
    if locked:
        return locked
    best = search.best()
    if best.region != current.region:
        with suppress(NoPlacementError):
            in_region = search.within(current, "It stays in its region.", zone=False)
            nearby = in_region.tentative().best()
            return nearby if nearby.fallback <= best.fallback else best
    return best


def _disk_types_to_keep(current: Placement, unhindered: Placement | None) -> set[str]:
    """Those of the data disks that the spec itself lets it keep."""
    kept = {(disk.slot, disk.type) for disk in unhindered.data_disks} if unhindered else ()
    return {
        disk.type for disk in current.data_disks if not disk.id and (disk.slot, disk.type) in kept
    }


def keeping(disk_types: Set[str], types_of: Callable[[Candidate], Set[str]]) -> Veto:
    """On some clouds a disk of another type is a new, empty disk."""
    why = f"Its data is on {' and '.join(sorted(disk_types))} disks, and it never gives them up."
    return Veto("data disks", lambda candidate: None if disk_types <= types_of(candidate) else why)


def _keeps_its_type(current: Placement, unhindered: Placement | None) -> bool:
    """Whether the spec itself asks only for a change to the VM as it stands."""
    if unhindered is None or unhindered.instance_type != current.instance_type:
        return False
    return not compare(current, unhindered).replaces_vm


def _only_type(name: str) -> Veto:
    """A way round a blocked disk can be a type that costs fifty times as much."""
    why = f"It runs as {name}, which meets its spec, so no block or limit changes its type."
    return Veto("type", lambda candidate: None if candidate.machine.name == name else why)


def _has_own_disks(placed: Placement) -> bool:
    return any(not disk.id for disk in placed.data_disks)


def _beside_disks(search: Search, current: Placement) -> Search:
    return search.within(
        current, f"Its data disks are in {current.place}, and it stays beside them."
    )
