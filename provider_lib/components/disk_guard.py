"""Under plain `pulumi`, stops the program where the engine would take a data disk unasked.

Consent is a word in the stack's config: a digest of the very disks and of what becomes of them.
So it covers one change, and one that is left there covers no other.
"""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from provider_lib.changes.compare import Deployed, compare
from provider_lib.clouds.names import digest, stem_of
from provider_lib.components.states import States
from provider_lib.errors import VmfitError, some_of
from provider_lib.placement import Disk, Placement, disk_label
from provider_lib.planner.decisions import Decision, FleetDecision
from provider_lib.planner.kept_disks import KeptDisks, dropped_disks, swapped_for_blanks
from provider_lib.planner.plan import Plan
from provider_lib.planner.planner import Planner
from provider_lib.state.lookup import HistoryLookup
from provider_lib.state.observed import Observed, State
from provider_lib.state.reconcile import Current, reconcile
from provider_lib.state.unread import believed_state
from provider_lib.store.keys import fleet_of, name_of, unit_of

_MOST_LINES = 20


class _Loss(NamedTuple):
    key: str
    words: str
    facts: object
    """What a consent to it is bound to."""


class DiskGuard:
    def __init__(
        self,
        states: States,
        planner: Planner,
        stack: str,
        cloud: str | None,
        consents: Collection[str],
    ) -> None:
        """`cloud` is that of a manifest's stack. With no state at all, the lock is believed."""
        self.states, self._locked, self._context = states, planner.locked, planner.context
        self._stack, self._consents = stack, consents
        state = states.state or believed_state(planner.locked)
        self._here = State.holding(
            (key, observed)
            for key, observed in state
            if cloud in (None, observed.cloud) and not observed.half_made
        )
        self._keys_by_unit = defaultdict(list)
        for key in self._here.machines:
            self._keys_by_unit[unit_of(key)].append(key)
        self._kept = None
        if planner.state is None and states.state:
            histories = HistoryLookup(self._locked.machines, states.state.machines, self._context)
            self._kept = histories, KeptDisks(self._locked.disks, histories)
        self._used: dict[str, None] = {}
        self._given_up: set[str | None] = set()

    def check_machine(self, decision: Decision) -> None:
        self._require_consent(self._of_machine(decision))

    def check_fleet(self, fleet: FleetDecision) -> None:
        keys = fleet.template.keys
        members = [key for unit in keys for key in self._keys_by_unit[unit] if fleet_of(key)]
        staying = {key for member in fleet.members for key in member.keys}
        removed = [(k, one) for k in members if k not in staying for one in self._here.machines[k]]
        if not fleet.managed:
            removed += [(key, one) for key in keys for one in self._here.groups.get(key, ())]
        self._require_consent([*self._of_fleet(fleet), *self._of_removed(removed)])

    def check_plan(self, plan: Plan) -> None:
        machines = {key for decision in plan.decisions() for key in decision.keys}
        managed = (fleet.template for fleet in plan.fleets.values() if fleet.managed)
        groups = {key for template in managed for key in template.keys}
        removed = [
            (k, one) for k, one in self._here if k not in (groups if one.group else machines)
        ]
        self._require_consent(
            [
                *(loss for one in plan.machines.values() for loss in self._of_machine(one)),
                *(loss for fleet in plan.fleets.values() for loss in self._of_fleet(fleet)),
                # With no lock, nothing shows that this checkout has ever known the machine.
                *self._of_removed(removed, even_diskless=not self._locked),
            ]
        )

    def check_argument(self, decision: Decision, cloud_id: str, name: str, value: object) -> None:
        """For a new value of an argument on which the provider replaces a disk or a group."""
        if cloud_id in self._given_up:
            return
        units = [unit_of(key) for key in decision.keys]
        keys = (key for unit in units for key in self._keys_by_unit[unit])
        held = [observed for key in keys for observed in self._here.machines[key]]
        facts = [self._identity(one, disk) for one in held for *_, disk in one.disks]
        facts += [self._identity(one) for unit in units for one in self._here.groups.get(unit, ())]
        words = f"{decision.name} would lose the data in {cloud_id}, which a new {name} replaces."
        if fleet_of(decision.key):
            words += " So would the fleet's other members."
        self._require_consent([_Loss(decision.key, words, (facts, name, repr(value)))])
        self._given_up.add(cloud_id)

    def _of_machine(self, decision: Decision) -> Iterator[_Loss]:
        key, after = decision.key, decision.placement
        if self._kept:
            histories, kept = self._kept
            kept.refuse_a_blank(key, histories.of(key, decision.keys), after)
        for observed in (one for k in decision.keys for one in self._here.machines.get(k, ())):
            if not observed.disks:
                continue
            before = self._current(key, observed).placement
            lost = [disk for disk in dropped_disks(before, after) if not disk.retain]
            for disk in (*lost, *swapped_for_blanks(before, after)):
                self._given_up.add(observed.disk_ids.get(disk.slot))
                fate = "get a blank disk in place of" if disk.retain else "lose"
                why = _cause(before, after, disk)
                words = f"{decision.name} would {fate} {_named(observed, disk)}: {why}."
                yield _Loss(key, words, (self._identity(observed, disk), why))

    def _of_fleet(self, fleet: FleetDecision) -> Iterator[_Loss]:
        for member in fleet.members:
            yield from self._of_machine(member)
        template = fleet.template
        keys = template.keys if fleet.managed else ()
        for observed in (one for key in keys for one in self._here.groups.get(key, ())):
            now = self._current(fleet.key, observed)
            before = Deployed(now.placement, now.image, group=observed.group)
            change = compare(
                before, Deployed(template.placement, template.image, group=fleet.entry)
            )
            if change.lost_disks:
                self._given_up.add(observed.vm_id)
                why = "; ".join(change.reasons)
                words = f"{fleet.name} would lose members, and their data disks: {why}."
                yield _Loss(fleet.key, words, (self._identity(observed), why))

    def _of_removed(
        self, removed: Iterable[tuple[str, Observed]], *, even_diskless: bool = False
    ) -> Iterator[_Loss]:
        for key, observed in removed:
            disks = self._current(key, observed).placement.data_disks
            if not (disks or even_diskless):
                continue
            fates = [
                _named(observed, disk)
                + (" left detached" if disk.retain or disk.id else " deleted")
                for disk in disks
            ]
            said = ", ".join(fates) or "and there is no vmfit.lock to show that it was ever yours"
            facts = [self._identity(observed), *(self._identity(observed, one) for one in disks)]
            yield _Loss(key, f"{name_of(key)} would be removed, {said}.", ("removed", facts))

    def _current(self, key: str, observed: Observed) -> Current:
        entries = self._locked.fleets if observed.group else self._locked.machines
        return reconcile(observed, entries.get(key), self._context)

    def _identity(self, observed: Observed, disk: Disk | None = None) -> object:
        """On GCP and Azure an id is only a name, which a later disk may have too."""
        cloud_id = observed.disk_ids.get(disk.slot) if disk else observed.vm_id
        if cloud_id is None:
            return repr((observed.vm, observed.group, disk))
        if resource := self.states.resource(cloud_id):
            # A group outlasts its members, so it is known as of its last change.
            return cloud_id, resource.get("created"), observed.group and resource.get("modified")
        return cloud_id, self._locked.disks[cloud_id].in_use_since

    def _require_consent(self, losses: Iterable[_Loss]) -> None:
        by_unit = defaultdict(list)
        for loss in losses:
            by_unit[unit_of(loss.key)].append(loss)
        lines = []
        for unit, its in by_unit.items():
            word = f"{stem_of(name_of(unit))}-{digest(self._stack, [one.facts for one in its])}"
            self._used[word] = None
            lines += [] if word in self._consents else [loss.words for loss in its]
        if not lines:
            return
        more = [f"And {len(lines) - _MOST_LINES:,} more."] * (len(lines) > _MOST_LINES)
        setting = ["vmfit:allowLoss", ",".join(self._used), "--stack", self._stack]
        raise VmfitError(
            "\n".join(
                [
                    *lines[:_MOST_LINES],
                    *more,
                    "That was not done. Undo the edit, or allow this one change with:",
                    f"  pulumi config set {shlex.join(setting)}",
                ]
            )
        )


def _named(observed: Observed, disk: Disk) -> str:
    cloud_id = observed.disk_ids.get(disk.slot)
    return disk_label(disk) + (f" ({cloud_id})" if cloud_id else "")


def _cause(before: Placement, after: Placement, disk: Disk) -> str:
    if before.place != after.place:
        return f"it moves from {before.place} to {after.place}"
    old_slots = {one.slot for one in before.data_disks} - {disk.slot}
    new = [one for one in after.data_disks if one.slot not in old_slots]
    shapes = some_of([one.id or f"a new {one.type} of {one.size_gib:,} GiB" for one in new], 3)
    return f"its {disk.type} gives way to {shapes}" if new else "data_disks no longer lists it"
