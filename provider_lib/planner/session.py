"""One run of the planner: what exists and what is blocked, and so where each machine goes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from provider_lib.capacity import Ledger
from provider_lib.changes.change import KEPT, NEW, Change
from provider_lib.changes.compare import Deployed, compare
from provider_lib.clouds import boot, cloud_named
from provider_lib.clouds.changes import option_values
from provider_lib.clouds.state import COMPUTED_IMAGE, UNKNOWN_IMAGE
from provider_lib.errors import SpecError
from provider_lib.placement import Placement, usd
from provider_lib.planner import carrying, policy
from provider_lib.planner.adopted import adopted_vm
from provider_lib.planner.boot_version import boot_version_for
from provider_lib.planner.commitments import Commitments
from provider_lib.planner.decisions import Decision
from provider_lib.planner.disk_keys import with_checked_key
from provider_lib.planner.kept_disks import KeptDisks, swapped_for_blanks
from provider_lib.planner.portable import with_address_priced, without_clouds_that_cannot_autostop
from provider_lib.planner.quota_moves import within_reason
from provider_lib.planner.resizes import resizes_of
from provider_lib.planner.restores import check_reach, unused_snapshots, with_restores_marked
from provider_lib.planner.run_options import RunOptions
from provider_lib.planner.search import Search
from provider_lib.planner.stay_put import choose, upgrade
from provider_lib.resolver import Candidate, Context, Veto, check_names
from provider_lib.resolver.availability_rules import retired_sentence
from provider_lib.resolver.disk_identity import identified, referring
from provider_lib.resolver.type_facts import machine_of
from provider_lib.resolver.verdict import with_speed_on_record
from provider_lib.spec.fleet import MOST_MACHINES
from provider_lib.spec.form import is_deferred
from provider_lib.spec.limits import Limits
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.spec.policy import Policy
from provider_lib.state.lookup import History, HistoryLookup
from provider_lib.state.observed import State
from provider_lib.store.blocks import NO_ZONES, Block, with_blocks
from provider_lib.store.keys import fleet_of, is_named, name_of, unit_of
from provider_lib.store.lock import Locked, Mark

if TYPE_CHECKING:
    from provider_lib.planner.steering import Steering

_Search = TypeVar("_Search", bound=Search)

MEND_THE_LOCK = "Commit the lock that the next `up` writes."
UPGRADE_IT = "Change its spec, or run `vmfit lock --upgrade` on it."


class PlanningSession:
    def __init__(
        self,
        context: Context,
        locked: Locked,
        state: State | None,
        blocks: Sequence[Block],
        limits: Limits,
        run_options: RunOptions,
    ) -> None:
        self.context = context
        self.run_options = run_options
        self.machines = HistoryLookup(locked.machines, state and state.machines, context)
        self.fleets = HistoryLookup(locked.fleets, state and state.groups, context)
        self.kept_disks = KeptDisks(locked.disks, self.machines)
        self.ledger = Ledger(limits, context.catalog)
        self._policy = context.policy or Policy()
        self._blocks = blocks
        self._counts: dict[str, int] = {}
        self._machine_count = 0
        self._unstarted: dict[str, Search] = {}
        self._quota_moves: dict[tuple[str, str, str], tuple[str, ...]] = {}
        self._zoneless = {block.scope.place for block in blocks if block.kind == NO_ZONES}
        self._available = with_blocks(context, self._blocks)
        self.steering = _steering(run_options, context)
        headroom = self.steering.headroom if self.steering and self.steering.views else None
        self.commitments = Commitments(self.ledger, headroom)
        self.commitments.commit_what_exists(self.machines, self.fleets)

    @cached_property
    def member_numbers(self) -> dict[str, list[int]]:
        """By a fleet's key, the members that the lock or the state knows."""
        numbers: dict[str, list[int]] = {}
        for key in self.machines.known_keys():
            if fleet := fleet_of(key):
                numbers.setdefault(fleet, []).append(int(key.rpartition("-")[2]))
        return numbers

    def search(self, key: str, spec: MachineSpec, options: MachineOptions) -> Search:
        allowed = self.context
        if key in map(unit_of, self.run_options.carried):
            carrying.check_it_can_be_carried(spec, options)
        if self.steering:
            self.steering.note(key, spec, options)
        if adopted_vm(options):
            self.commitments.uncounted.add(key)
        if options.sections():
            places = options.places() or allowed.places
            allowed = replace(allowed, places=places, own_images=options.own_images())
        narrowed = policy.narrowed(allowed, options, self._policy)
        narrowed = without_clouds_that_cannot_autostop(narrowed, spec, options)
        if narrowed is self.context:
            available = self._available
        else:
            allowed = replace(allowed, own_images=narrowed.own_images)
            available = with_blocks(narrowed, self._blocks)
        limits = (self.ledger.veto(),) if self.ledger.binds else ()
        avoid = tuple((cloud, region) for cloud, region in self.run_options.avoid.get(key, ()))
        misses = self.run_options.misses.get(key, ())
        search = Search(name_of(key), spec, allowed, available, limits, avoid=avoid, misses=misses)
        return self.capped(search, key)

    def capped(self, search: Search, key: str) -> Search:
        most_usd = self.run_options.max_prices.get(key)
        if most_usd is None:
            return search

        def objection(candidate: Candidate) -> str | None:
            if candidate.total_usd is not None and round(candidate.total_usd - most_usd, 6) <= 0:
                return None
            return f"It costs more than the {usd(most_usd)}/h that --max-price-increase allows."

        return search.vetoing(Veto("max_price_increase", objection))

    def count_machines(self, key: str, count: int) -> None:
        """Each machine and numbered member is planned, locked and read back by itself."""
        total = self._machine_count - self._counts.get(key, 0) + count
        if total > MOST_MACHINES:
            raise SpecError(
                f"this makes {total:,} machines, with the members of fleets, and the limit for a "
                f"deployment is {MOST_MACHINES:,}. Split the project, or give a fleet "
                "`managed: true`, which counts as one."
            )
        self._machine_count, self._counts[key] = total, count

    def is_on_hold(self, key: str, history: History) -> bool:
        return history.runs and is_named(key, self.run_options.hold)

    def steered(self, key: str, search: _Search, locked: Placement | None) -> _Search:
        """For what does not run: the search, less what the accounts rule out."""
        return self.steering.steered(key, search, locked) if self.steering else search

    def place(self, key: str, search: Search, history: History, *, is_new: bool) -> Placement:
        """The accounts have a say only in what `is_new`, so they never move what runs."""
        if key in self.run_options.unstarted:
            self._unstarted.setdefault(key, self.capped(search, key))
        choose = partial(self._choose, key, history)
        if self.steering and is_new and key not in self.commitments.uncounted:
            return self.steering.place(key, search, choose, history.placement)
        return choose(search)

    def _choose(self, key: str, history: History, search: Search) -> Placement:
        if history.current and self.is_on_hold(key, history):
            return history.current.placement
        if cargo := self.run_options.carried.get(key):
            return carrying.destination(search, cargo, history.current)
        if history.current and (retyped := self.run_options.retyped.get(key)):
            return retyped
        if history.current and (before := self.run_options.stalled.get(key)):
            as_it_ran = _with_the_disks_of(history.current.placement, before)
            if key in self.run_options.going_back:
                return as_it_ran
            history = history._replace(current=replace(history.current, placement=as_it_ran))
        if is_named(key, self.run_options.upgrade):
            return upgrade(search, history.current)
        placed = choose(search, history.current, history.entry, frozen=self.run_options.frozen)
        if self.ledger.limits.quotas and not history.current and placed != history.placement:
            placed, warnings = within_reason(search, self.ledger, placed)
            if warnings:
                self._quota_moves[key, placed.region, placed.instance_type] = warnings
        return placed

    def quota_warnings(self, key: str, placed: Placement) -> tuple[str, ...]:
        return self._quota_moves.get((key, placed.region, placed.instance_type), ())

    def check(self, search: Search, options: MachineOptions, history: History) -> MachineOptions:
        """The options, once they and the spec's names are known to be good."""
        try:
            check_names(search.spec, search.allowed)
        except SpecError:
            placed = history.placement
            if placed is None or self.is_sold(placed) or search.faults(placed):
                raise
        return policy.held_to(options, self._policy)

    def is_sold(self, placed: Placement) -> bool:
        catalog = self.context.catalog.cloud(placed.cloud)
        is_listed = machine_of(placed, self.context).key in catalog.types
        return is_listed and placed.region in catalog.regions

    def retirement(self, placed: Placement) -> str | None:
        """A sentence, if the cloud has retired its type."""
        rules = cloud_named(placed.cloud).rules
        end = rules.lifecycle(machine_of(placed, self.context))
        if end and end.retires_on and end.retires_on <= self.context.today:
            return retired_sentence(end.subject, end.retires_on, rules)
        return None

    def retirement_warnings(self, key: str, placed: Placement) -> tuple[str, ...]:
        """A fleet's one warning speaks for its members."""
        if fleet_of(key) or not (retired := self.retirement(placed)):
            return ()
        name = name_of(key)
        return (f"{name} stays as it is, but cannot be made again. {retired} {UPGRADE_IT}",)

    def decision(
        self,
        key: str,
        spec: MachineSpec,
        options: MachineOptions,
        history: History,
        placed: Placement,
    ) -> Decision:
        current = history.current
        if not current and not spec.zones and f"{placed.cloud}/{placed.region}" in self._zoneless:
            placed = replace(placed, zone=None)
        if not self.is_on_hold(key, history):
            placed = self._with_its_disks(key, spec, history, placed)
            placed = with_speed_on_record(placed, spec, self.context)
            placed = with_address_priced(placed, options)
            options = with_checked_key(options, self._policy, current, placed)
        else:
            placed = referring(placed, spec)
        options = policy.applied(options, self._policy, placed)
        # A machine with no boot disk, such as a TPU VM, boots no image of the team's.
        own_image = placed.boot_disk and options.own("image", placed.cloud, placed.region)
        own_image = None if adopted_vm(options) else own_image
        image = COMPUTED_IMAGE if is_deferred(own_image) else own_image
        if current is None:
            change = NEW
        elif self.is_on_hold(key, history):
            change, image = KEPT, None if current.image == UNKNOWN_IMAGE else current.image
        else:
            values = None if placed == current.placement else option_values(options, placed)
            before = Deployed(current.placement, current.image, has_vm=current.has_vm)
            change = compare(before, Deployed(placed, image, values))
        is_recreated = key in self.run_options.recreate and history.runs
        is_recreated &= not self.is_on_hold(key, history)
        if is_recreated and adopted_vm(options):
            raise SpecError(
                "it was adopted, so vmfit does not know how to make it.", ("--recreate",)
            )
        if is_recreated and not change.replaces_vm:
            reasons = ("it is recreated", *change.reasons)
            change = Change("replaced", reasons, change.lost_disks, delete_first=True)
        if is_carried := key in self.run_options.carried:
            change = carrying.with_nothing_lost(change, placed)
        left_disks = () if is_carried else swapped_for_blanks(current and current.placement, placed)
        steering = None if history.runs or adopted_vm(options) else self.steering
        return Decision(
            key,
            spec,
            options,
            placed,
            change,
            before=history.placement,
            running=history.runs,
            image=image,
            mark=self._mark(key, history, placed),
            leftovers=history.leftovers,
            kept_ids=self.kept_disks.ids_left_by(key, history),
            left_disks=left_disks,
            boot_version=self.boot_version(key, history, placed, options, change),
            must_start=key in self.run_options.stalled,
            is_recreated=is_recreated,
            is_stopped=bool(current and current.stopped) and not change.replaces_vm,
            resizes=self._resizes(key, placed, options),
            former_key=history.former_key,
            renamed_from=history.renamed_from,
            warnings=(
                *_disagreements(name_of(key), history, placed),
                *unused_snapshots(name_of(key), None if is_carried else current, placed),
                *self.quota_warnings(key, placed),
                *self.retirement_warnings(key, placed),
            ),
            required=steering and steering.required(key),
            skipped=steering and steering.skipped.get(unit_of(key)),
        )

    def _with_its_disks(
        self, key: str, spec: MachineSpec, history: History, placed: Placement
    ) -> Placement:
        """Each data disk with its name, its slot and what it is made from."""
        if cargo := self.run_options.carried.get(key):
            history = history._replace(current=carrying.as_if_there(cargo, placed))
        placed = identified(placed, spec, history.current and history.current.placement)
        check_reach(history.current, placed, spec, self.context.catalog)
        if not self.run_options.only_looks:
            self.kept_disks.refuse_a_blank(key, history, placed, is_carried=bool(cargo))
            placed = self.kept_disks.in_free_slots(key, history, placed)
        placed = with_restores_marked(history.current, placed)
        return carrying.with_copies(placed, cargo) if cargo else placed

    def _resizes(
        self, key: str, placed: Placement, options: MachineOptions
    ) -> tuple[Placement, ...]:
        search = self._unstarted.get(key)
        return resizes_of(search, placed, options) if search else ()

    def boot_version(
        self, key: str, history: History, placed: Placement, options: MachineOptions, change: Change
    ) -> str:
        if adopted_vm(options):
            return boot.FIRST_VERSION  # It is sent no script.
        if history.current and self.is_on_hold(key, history):
            return history.current.boot_version
        return boot_version_for(name_of(key), history.current, placed, options, change)

    def _mark(self, key: str, history: History, placed: Placement) -> Mark | None:
        if is_named(key, self.run_options.upgrade) and placed != history.placement:
            return "upgrade"
        has_arrived = (
            history.current and history.current.observed and history.current.placement == placed
        )
        return history.entry.mark if history.entry and not has_arrived else None


def _with_the_disks_of(now: Placement, before: Placement) -> Placement:
    price = replace(before.price, disks=now.price.disks)
    return replace(before, boot_disk=now.boot_disk, data_disks=now.data_disks, price=price)


def _steering(run_options: RunOptions, context: Context) -> "Steering | None":
    if run_options.accounts is None:
        return None
    from provider_lib.planner.steering import Steering

    return Steering(run_options.accounts, context)


def _disagreements(name: str, history: History, placed: Placement) -> Iterator[str]:
    current, entry = history.current, history.entry
    if current and current.observed and current.has_vm and current.placement == placed:
        where = f"{placed.instance_type} in {placed.place}"
        locked = entry and f"{entry.placement.instance_type} in {entry.placement.place}"
        if locked != where:
            says = f"says {locked}" if locked else "does not have it"
            yield f"{name} runs as {where} and stays so, though vmfit.lock {says}. {MEND_THE_LOCK}"
    for leftover in history.leftovers:
        yield f"{name} has moved to {placed.place}, so its old VM in {leftover.place} is removed."
