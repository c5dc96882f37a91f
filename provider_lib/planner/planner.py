"""`Planner`: decides machines and fleets one by one, for a manifest or a running program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from provider_lib.errors import SpecError, VmfitError
from provider_lib.planner.adopted import Claims, adopted_vm, confined
from provider_lib.planner.adopted_options import checked_options
from provider_lib.planner.decisions import Decision, FleetDecision
from provider_lib.planner.fleet.plan import plan_fleet
from provider_lib.planner.run_options import RunOptions
from provider_lib.planner.session import PlanningSession
from provider_lib.resolver import Context
from provider_lib.spec.fleet import FleetSpec
from provider_lib.spec.limits import Limits
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.options import MachineOptions
from provider_lib.state.observed import State
from provider_lib.state.reconcile import Current
from provider_lib.store.blocks import Block
from provider_lib.store.keys import key_of
from provider_lib.store.lock import Locked


@dataclass(frozen=True)
class Planner:
    """One deployment's planner. It reads and writes no file, and remembers what it commits."""

    context: Context = field(default_factory=Context)
    locked: Locked = field(default_factory=Locked)
    state: State | None = None
    """None where it was not read, so that the lock is taken for what runs."""
    blocks: Sequence[Block] = ()
    limits: Limits | None = None
    run_options: RunOptions = field(default_factory=RunOptions)
    adopted_elsewhere: Callable[[], Mapping[str, str]] = field(default=dict)
    """As `Claims` takes it."""

    @cached_property
    def session(self) -> PlanningSession:
        limits = self.limits or Limits()
        return PlanningSession(
            self.context, self.locked, self.state, self.blocks, limits, self.run_options
        )

    @cached_property
    def _claims(self) -> Claims:
        return Claims(self.session.machines, self.adopted_elsewhere)

    def machine(
        self,
        name: str,
        spec: MachineSpec,
        options: MachineOptions | None = None,
        parents: Sequence[str] = (),
        aliases: Sequence[str] = (),
    ) -> Decision:
        """`parents` are the types above it, outermost first. `aliases` are its former keys."""
        session, key, options = self.session, key_of(name, parents), options or MachineOptions()
        session.count_machines(key, 1)
        search = session.search(key, spec, options)
        history = session.machines.of(key, aliases, lambda placed: not search.faults(placed))
        options = session.check(search, options, history)
        session.commitments.release([key, history.former_key])
        try:
            placed = session.place(key, search, history, is_new=not history.runs)
            if adopted := adopted_vm(options):
                self._claims.add(*adopted, key, history.former_key)
                placed = confined(search, adopted[0], history, placed)
            elif placed.boot_disk and not placed.boot_disk.type and not history.runs:
                placed = search.best()  # Locked for an import, with too little known to make it.
            decision = session.decision(key, spec, options, history, placed)
            if adopted:
                digests, warnings = checked_options(name, options, history, placed)
                warnings = (*decision.warnings, *warnings)
                decision = replace(decision, adopted_with=digests, warnings=warnings)
            return session.commitments.commit(decision)
        except VmfitError:
            if history.runs:
                session.commitments.restore(key, history)
            raise

    def fleet(
        self,
        name: str,
        fleet: FleetSpec,
        spec: MachineSpec,
        options: MachineOptions | None = None,
        parents: Sequence[str] = (),
        aliases: Sequence[str] = (),
    ) -> FleetDecision:
        key = key_of(name, parents)
        if options and (adopted := adopted_vm(options)):
            problem = "a fleet cannot adopt a VM. Make this a machine."
            raise SpecError(problem, (adopted[0], "adopted"))
        return plan_fleet(self.session, key, fleet, spec, options or MachineOptions(), aliases)

    def current(self) -> dict[str, Current]:
        """By key, each machine and managed group that has a VM or a data disk."""
        machines, fleets = self.session.machines, self.session.fleets
        histories = {key: machines.of(key) for key in machines.known_keys()}
        histories |= {key: one for key in fleets.known_keys() if (one := fleets.of(key)).group}
        return {key: one.current for key, one in histories.items() if one.current}
