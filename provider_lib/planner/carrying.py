"""Where a machine goes when it may take copies of its data disks to another zone."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from provider_lib.changes.change import Change
from provider_lib.clouds import cloud_named
from provider_lib.errors import NoPlacementError, SpecError
from provider_lib.placement import Disk, Placement, disk_label
from provider_lib.planner.adopted import adopted_vm
from provider_lib.planner.run_options import Cargo
from provider_lib.planner.search import Search
from provider_lib.planner.stay_put import keeping
from provider_lib.resolver import Veto
from provider_lib.resolver.disk_identity import pair
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.state.reconcile import Current
from provider_lib.store.keys import name_of


def carry_flag(key: str) -> str:
    return f"--carry {shlex.quote(name_of(key))}"


def carry_offer(key: str) -> str:
    return (
        f"`{carry_flag(key)}` lets it go to another zone of its region, with copies of its data "
        "disks."
    )


def cannot_be_carried(why: str) -> SpecError:
    return SpecError(why, ("--carry",))


def check_it_can_be_carried(spec: MachineSpec, options: MachineOptions) -> None:
    if adopted_vm(options):
        raise cannot_be_carried("it was adopted, so vmfit does not know how to make it.")
    if any(disk.id for stage in spec.stages() for disk in stage.data_disks):
        raise cannot_be_carried(
            "a disk that is attached by its id is yours, and holds the machine in its zone. Take "
            "it out of data_disks, or snapshot it and give that as a new entry's from_snapshot."
        )


def destination(search: Search, cargo: Cargo, current: Current | None) -> Placement:
    """Its disks keep their slots and their types, and never shrink."""
    origin = cargo.origin
    search = replace(search, spec=_spec_for(search.spec, cargo))
    has_landed = current and current.has_vm and _is_bound_for(cargo, current.placement.zone)
    landed = current.placement if current and has_landed else None
    if landed and not search.faults(landed):
        return landed
    near = _within_reach(search, cargo)
    best = _most_alike(near, [*filter(None, [landed]), origin])
    types = {disk.slot: disk.type for disk in origin.data_disks}
    placed = near.refit(replace(best, data_disks=origin.data_disks))
    if not placed or any(types.get(it.slot, it.type) != it.type for it in placed.data_disks):
        listed = " and ".join(sorted(set(types.values())))
        raise cannot_be_carried(
            f"its data is on {listed} disks, and a copy is of its original's type, which its spec "
            f"does not allow in {best.place}. Carry it with the tiers and speeds that it has."
        )
    return placed


def as_if_there(cargo: Cargo, placed: Placement) -> Current:
    """The copies stand for the disks, so none of them counts as lost or as blank."""
    return Current(replace(cargo.origin, zone=placed.zone), has_vm=False)


def with_copies(placed: Placement, cargo: Cargo) -> Placement:
    """Whatever snapshot the spec names is older than these."""
    slots = {disk.slot for disk in cargo.origin.data_disks}

    def copied(disk: Disk) -> Disk:
        snapshot = cargo.snapshots.get(disk.slot or 0)
        return replace(disk, from_snapshot=snapshot, restored=disk.restored or bool(snapshot))

    disks = (copied(disk) if disk.slot in slots else disk for disk in placed.data_disks)
    return replace(placed, data_disks=tuple(disks))


def with_nothing_lost(change: Change, placed: Placement) -> Change:
    copies = (f"{disk_label(disk)} is copied" for disk in placed.data_disks if disk.from_snapshot)
    return replace(change, reasons=(*change.reasons, *copies), lost_disks=())


def _is_bound_for(cargo: Cargo, zone: str | None) -> bool:
    return zone == cargo.origin.zone if cargo.stays else zone not in (cargo.origin.zone, None)


def _spec_for(spec: MachineSpec, cargo: Cargo) -> MachineSpec:
    """What an entry was once restored from no longer binds it, nor do zones on the way back."""
    carried = pair(spec.data_disks, cargo.origin.data_disks)
    unbound = {"from_snapshot": None, "region": None}
    entries = (
        one.model_copy(update=unbound) if position in carried else one
        for position, one in enumerate(spec.data_disks)
    )
    spec = spec.model_copy(update={"data_disks": tuple(entries)})
    return spec.changed({"zones": None}) if cargo.stays else spec


def _within_reach(search: Search, cargo: Cargo) -> Search:
    origin, rules = cargo.origin, cloud_named(cargo.origin.cloud).rules
    disk_types = {disk.type for disk in origin.data_disks}
    takes_them = keeping(
        disk_types & rules.disk_types.keys(), lambda one: rules.disk_support(one.machine).types
    )
    if cargo.stays:
        return search.within(origin, f"Its data disks are in {origin.place}.").vetoing(takes_them)
    doubts = (rules.why_disk_is_doubtful(name, origin.region) for name in sorted(disk_types))
    if not search.spec.zones and (doubt := next(filter(None, doubts), None)):
        raise cannot_be_carried(doubt)
    why = f"A carry stays in its region, {origin.cloud}/{origin.region}."
    leaving = f"It is leaving {origin.place}."
    elsewhere = Veto("zone", lambda one: None if _is_bound_for(cargo, one.zone) else leaving)
    return search.within(origin, why, zone=False).vetoing(elsewhere, takes_them)


def _most_alike(search: Search, earlier: list[Placement]) -> Placement:
    """A type that it has had, unless the spec's own is to be had and that is a fallback."""
    best = search.best()
    for veto in _likenesses(earlier):
        with suppress(NoPlacementError):
            alike = search.vetoing(veto).best()
            if (alike.fallback, alike.spot) == (best.fallback, best.spot):
                return alike
    return best


def _likenesses(earlier: list[Placement]) -> Iterator[Veto]:
    def like(placed: Placement, *, in_its_zone: bool) -> Veto:
        def objection(name: str, zone: str | None) -> str | None:
            is_alike = name == placed.instance_type and (zone == placed.zone or not in_its_zone)
            return None if is_alike else "It has had another type."

        return Veto("type", lambda one: objection(one.machine.name, one.zone))

    for placed in earlier:
        yield from (like(placed, in_its_zone=it) for it in (True, False))
