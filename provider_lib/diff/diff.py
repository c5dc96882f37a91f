"""What deploying one revision over another would do, and what it would cost."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from provider_lib.changes.change import Change
from provider_lib.changes.compare import Deployed, compare
from provider_lib.clock import HOURS_PER_MONTH
from provider_lib.clouds import cloud_named
from provider_lib.clouds.changes import option_values
from provider_lib.clouds.state import GroupFacts
from provider_lib.diff.blind_spots import blind_spots
from provider_lib.diff.remarks import FleetSide, Remark, on_a_fleet, on_limits
from provider_lib.diff.revisions import Revision
from provider_lib.placement import Disk, disk_label, usd
from provider_lib.planner.decisions import total_of
from provider_lib.planner.plan import Plan, plan_manifest
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.planner.planner import Planner
from provider_lib.planner.savings import costs_today, savings
from provider_lib.planner.session import MEND_THE_LOCK
from provider_lib.resolver import Refusal
from provider_lib.spec.limits import Limits
from provider_lib.spec.manifest import Manifest
from provider_lib.state.observed import State, observed_at
from provider_lib.store.keys import fleet_of, in_number_order, name_of, unit_of
from provider_lib.store.lock import Locked, renames_between


def machines_in(side: Deployed | None) -> int:
    return 0 if side is None else side.group.count if side.group else 1


def _usd_per_hour(side: Deployed | None) -> float | None:
    return total_of([side.placement.price.total] * machines_in(side)) if side else 0


@dataclass(frozen=True)
class Difference:
    key: str
    before: Deployed | None
    after: Deployed | None
    change: Change
    former_key: str | None = None

    @property
    def left_disks(self) -> tuple[Disk, ...]:
        """The data disks of a removed machine that stay in the cloud, with nothing to use them."""
        if self.before is None or self.after is not None:
            return ()
        return PlannedChange.removal(self.key, self.before.placement).left_disks

    @property
    def is_destructive(self) -> bool:
        return self.change.destructive or bool(self.left_disks)

    @property
    def action(self) -> str:
        """added, removed, renamed, updated, restarted, resized or replaced."""
        if self.before is None or self.after is None:
            return "removed" if self.before else "added"
        if self.former_key and self.change.kind == "kept":
            return "renamed"
        return "replaced" if self.change.replaces_vm else self.change.kind

    @property
    def rise_usd(self) -> float | None:
        before, after = _usd_per_hour(self.before), _usd_per_hour(self.after)
        if before is not None and after is not None:
            return round(after - before, 6)
        if self.before and self.after and self.action in ("renamed", "updated", "restarted"):
            # The VMs cost what they did, whatever that is, but a disk or an address may be new.
            was, now = (side.placement.price.stopped().total for side in (self.before, self.after))
            return round(((now or 0) - (was or 0)) * machines_in(self.after), 6)
        return None

    def to_dict(self) -> dict[str, Any]:
        before, after, fleet = self.before, self.after, fleet_of(self.key)
        return {
            "name": name_of(self.key),
            "key": self.key,
            "fleet": fleet and name_of(fleet),
            "change": self.action,
            "renamed_from": self.former_key and name_of(self.former_key),
            "left_disks": [disk_label(disk) for disk in self.left_disks],
            **{name: value for name, value in self.change.to_dict().items() if name != "kind"},
            "before": before and before.placement.to_dict(),
            "after": after and after.placement.to_dict(),
            "count_before": machines_in(before),
            "count_after": machines_in(after),
            "price_change": self.rise_usd,
        }


@dataclass(frozen=True)
class Diff:
    differences: list[Difference]
    total_before_usd: float | None
    total_after_usd: float | None
    known_before_usd: float
    """Less the machines whose price is unknown."""
    warnings: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    refusals: Mapping[str, Sequence[Refusal]] = field(default_factory=dict)
    """What the new side cannot have. If a limit is why, the rest shows it with none."""

    @property
    def rise_usd(self) -> float | None:
        """Known even where a machine that does not change has no price."""
        if None in (self.total_before_usd, self.total_after_usd):
            return total_of([difference.rise_usd for difference in self.differences])
        return round((self.total_after_usd or 0) - (self.total_before_usd or 0), 6)

    def to_dict(self) -> dict[str, Any]:
        return {
            "changes": [difference.to_dict() for difference in self.differences],
            "total_before": self.total_before_usd,
            "total_after": self.total_after_usd,
            "warnings": self.warnings,
            "notes": [{"name": one.subject, "text": one.text} for one in self.remarks],
            "refusals": {
                name: [refusal.to_dict() for refusal in refusals]
                for name, refusals in self.refusals.items()
            },
        }


class _Planned(NamedTuple):
    sides: dict[str, Deployed]
    plan: Plan
    manifest: Manifest | None = None
    planner: Planner | None = None


def diff_of(old: Revision, new: Revision, deployment: str) -> Diff:
    """The old revision is taken for what runs, so the new keeps whatever still fits."""
    was = _planned(old, deployment, old.manifest(deployment), None)
    now = asked = _planned(new, deployment, new.manifest(deployment), was.sides)
    if asked.plan.refusals and asked.manifest and asked.manifest.limits:
        now = _planned(new, deployment, replace(asked.manifest, limits=Limits()), was.sides)
    before, after, plan = was.sides, now.sides, now.plan
    # What runs is only assumed here, so it says nothing of whether the lock is stale.
    warnings = [warning for warning in plan.warnings if not warning.endswith(MEND_THE_LOCK)]
    locked = plan.locked() if new.manifest_text is not None else new.locked(deployment)
    renames = renames_between(before, after, {**locked.fleets, **locked.machines})
    followed = {key: before[old] for key, old in renames.items()}
    warnings += blind_spots(before | followed, after) if new.is_of_a_program else ()
    remarks = list(_remarks(was, now._replace(manifest=asked.manifest)))
    found = diff_between(before, after, renames)
    return replace(found, warnings=warnings, remarks=remarks, refusals=asked.plan.refusals)


def _remarks(was: _Planned, now: _Planned) -> Iterator[Remark]:
    old, new = was.manifest, now.manifest
    if old is None or new is None or now.planner is None:
        return
    yield from on_limits("limits", old.limits.to_dict(), new.limits.to_dict())
    before = {new.present_name(name): one for name, one in _fleet_sides(was.plan).items()}
    for name, after in _fleet_sides(now.plan).items():
        yield from on_a_fleet(name, before.get(name), after)
    edited = {name for name, one in new.fleets.items() if one != old.fleets.get(name)}
    kept = (name for name, one in now.plan.machines.items() if one.change.kind == "kept")
    edited |= {name for name in kept if new.machines[name] != old.machines.get(name)}
    costs_usd = costs_today(now.plan, now.planner.context, edited)
    for name, saving in savings(new, now.planner, now.plan, costs_usd).items():
        monthly = usd(saving.usd_per_hour * HOURS_PER_MONTH)
        yield Remark(
            name, f"vmfit lock --upgrade {shlex.quote(name)} would save {monthly} a month."
        )


def _fleet_sides(plan: Plan) -> dict[str, FleetSide]:
    return {
        name: FleetSide(one.fleet, one.count, one.sizing.idle_numbers)
        for name, one in plan.fleets.items()
    }


def diff_between(
    before: Mapping[str, Deployed], after: Mapping[str, Deployed], renames: Mapping[str, str]
) -> Diff:
    """`renames` gives keys of `after` the keys that they have in `before`."""
    keys = sorted({*after, *before.keys() - renames.values()}, key=in_number_order)
    differences = [
        replace(
            _difference(key, before.get(renames.get(key, key)), after.get(key)),
            former_key=renames.get(key),
        )
        for key in keys
    ]
    prices = [[_usd_per_hour(side) for side in sides.values()] for sides in (before, after)]
    return Diff(
        [difference for difference in differences if difference.action != "kept"],
        total_of(prices[0]),
        total_of(prices[1]),
        sum(filter(None, prices[0])),
    )


def _planned(
    revision: Revision,
    deployment: str,
    manifest: Manifest | None,
    running: Mapping[str, Deployed] | None,
) -> _Planned:
    locked = revision.locked(deployment)
    if manifest is None:
        is_left_out = running is not None and revision.manifest_text is not None
        return _Planned({} if is_left_out else sides_of_lock(locked), Plan())
    state = None if running is None else _state_of(running)
    planner = Planner(revision.context, locked, state)
    plan = plan_manifest(manifest, planner)
    options = {one.key: one.options for one in (*plan.decisions(), *plan.fleets.values())}
    clusters = {key for key, one in plan.fleets.items() if one.fleet.cluster}
    planned = sides_of_lock(plan.locked())
    for key, side in planned.items():
        cluster = unit_of(key) in clusters
        planned[key] = side._replace(options=option_values(options[key], side.placement, cluster))
    # What nothing fits any longer still runs as it was locked.
    was_locked = (sides_of_lock(locked) if running is None else running).items()
    refused = {key: side for key, side in was_locked if unit_of(key) in plan.refusals}
    return _Planned(refused | planned, plan, manifest, planner)


def sides_of_lock(locked: Locked) -> dict[str, Deployed]:
    groups = {key: one for key, one in locked.fleets.items() if one.instance_types}
    return {key: Deployed.as_locked(one) for key, one in {**locked.machines, **groups}.items()}


def _state_of(running: Mapping[str, Deployed]) -> State:
    machines, groups = {}, {}
    for key, side in running.items():
        observed = observed_at(side.placement)
        if (group := side.group) and observed.vm:
            facts = GroupFacts(
                observed.vm, group.count, group.instance_types, group.zones, group.bounds
            )
            groups[key] = [replace(observed, group=facts)]
        else:
            machines[key] = [replace(observed, disk_keys=_disk_keys(side))]
    return State(machines, groups)


def _disk_keys(side: Deployed) -> dict[int | None, str | None]:
    """Not where `extra` may have given a disk a key of its own."""
    options, placed = side.options, side.placement
    if options is None or not cloud_named(placed.cloud).state.DISK_KEY:
        return {}
    if any(name.startswith("extra.disk") for name in options):
        return {}
    key = str(options.get("disk_key") or "") or None
    return {disk.slot: key for disk in placed.data_disks if not disk.id}


def _difference(key: str, before: Deployed | None, after: Deployed | None) -> Difference:
    if before is None:
        return Difference(key, None, after, Change("new"))
    if after is None:
        lost = before.placement.deletable_disks
        return Difference(key, before, None, Change("updated", lost_disks=lost))
    return Difference(key, before, after, compare(before, after))
