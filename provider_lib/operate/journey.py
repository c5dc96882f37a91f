"""`Journey`: what a carry does for one machine between the engine's runs."""

import shlex
from collections.abc import Callable, Iterator
from enum import Enum, auto

from provider_lib.deploy.attempts import StopError
from provider_lib.deploy.rollout import Rollout
from provider_lib.errors import VmfitError, some_of
from provider_lib.operate import loads, stopping
from provider_lib.operate.controls import CHANGE_SECONDS, Controls, in_words
from provider_lib.operate.data import Data, OurDisk
from provider_lib.operate.loads import Load
from provider_lib.operate.machines import Live, live_in
from provider_lib.placement import Placement
from provider_lib.planner.carrying import cannot_be_carried, carry_flag
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.planner.run_options import Cargo
from provider_lib.store.keys import name_of


class Leg(Enum):
    FINISH = auto()
    """In the zone where an earlier run has made some of the copies."""
    AWAY = auto()
    HOME = auto()
    """Back where it set out from, on the disks themselves if they can be had."""


class Journey:
    def __init__(
        self, load: Load, rollout: Rollout, controls: Controls, progress: Callable[[str], None]
    ) -> None:
        self.key, self.load, self._name = load.key, load, name_of(load.key)
        self._rollout, self._controls, self._progress = rollout, controls, progress
        self._data = Data(rollout, controls)
        self.cargo: Cargo | None = None
        """What the planner is told, from setting out until the end."""
        self.setbacks: list[str] = []
        """Why each leg that has failed did."""
        self.has_set_out = self.is_up = self.needs_a_new_vm = self._is_agreed = False
        self.has_turned_back = False
        self._last_origin: Placement | None = None
        self._stopped: Live | None = None
        """Its VM, if that ran until this run stopped it."""
        self._let_go: list[OurDisk] = []
        """What this run has released, and not taken back."""

    @property
    def origin(self) -> Placement:
        origin = self.load.origin(self._rollout.current(self.key), self._rollout.project.context())
        # One with no data disk has nothing at all once its VM has gone.
        self._last_origin = origin or self._last_origin
        assert self._last_origin is not None
        return self._last_origin

    @property
    def runs_where_it_was(self) -> bool:
        return self.has_turned_back and self._vm is not None

    @property
    def vm_ids(self) -> list[str]:
        """Those that the user has agreed to lose."""
        return [self._vm.id] if self._vm and self._is_agreed else []

    @property
    def _vm(self) -> Live | None:
        return live_in(self._rollout).get(self.key)

    def legs(self) -> Iterator[Leg]:
        if self.load.held and self.load.released:
            yield Leg.FINISH
        yield from (Leg.AWAY, Leg.HOME)

    @property
    def is_under_way(self) -> bool:
        """A disk that has been used since its snapshot shows that a carry was abandoned."""
        return bool(self.load.released or any(map(self.load.copy_of, self.load.held)))

    def cargo_for(self, leg: Leg) -> Cargo:
        """For a plan that is not carried out, and so needs no snapshots."""
        return Cargo(self.origin, stays=leg is not Leg.AWAY)

    def ask(
        self, leg: Leg, planned: PlannedChange | None, ask: Callable[[str], bool] | None
    ) -> None:
        """Returns only if the machine can be carried and, where there is someone to ask, may be."""
        if planned and planned.former_key:
            raise cannot_be_carried(f"{self._name} is being renamed. Deploy that first.")
        if self._vm and any(one.found.is_in_use for one in self._to_copy(leg)):
            stopping.check_they_can_stop([self._vm])
        loses_nothing = leg is Leg.FINISH and not (planned and planned.change.replaces_vm)
        if self._is_agreed or loses_nothing:
            return
        lines = list(self._terms(leg, planned and planned.placement))
        if ask is None:
            self._progress(" ".join(lines))
        elif not ask("\n".join([*lines, f"Carry {self._name}?"])):
            raise StopError("Stopped, as you asked.")
        self._is_agreed = True

    def _terms(self, leg: Leg, first: Placement | None) -> Iterator[str]:
        where = (
            f", first to {first.place} as {first.instance_type} ({first.price})" if first else ""
        )
        if self.load.released:
            yield f"The carry of {self._name} goes on{where}."
        else:
            yield f"{self._name} leaves {self.origin.place}{where}."
        if vm := self._vm:
            local = " and its local SSD are" if vm.placement.local_disk else " is"
            yield f"Its VM is stopped and then deleted, so its boot disk{local} lost."
        if disks := self.load.disks:
            ids = some_of([one.found.id for one in disks], 4)
            yield f"It gets copies of its data disks. {ids} stay, and are billed, until deleted."
        yield "If no zone has room, not even its own, it stays down."

    def set_out(self, leg: Leg, setback: str | None) -> bool:
        """Says whether there is anything for the engine to try."""
        self.setbacks += [setback] if setback and self.has_set_out else []
        self.has_turned_back = leg is Leg.HOME
        if leg is Leg.HOME:
            return self._turn_back()
        self.load = self._look()
        self.has_set_out = True
        self._stop_writes(leg)
        origin, disks = self.origin, self._to_copy(leg)
        snapshots = loads.copies_of(disks, self.load, self._data, self._progress)
        self._let_go = [one for one in disks if one.is_held]
        going = loads.as_kept(disks, "open") | loads.as_kept(self.load.unused, "done")
        loads.remind_the_lock(
            self._rollout, loads.as_kept([*self.load.older, *self.load.left], "done")
        )
        self._rollout.release(self.key, origin.cloud, going)
        self._aim(Cargo(origin, snapshots, stays=leg is Leg.FINISH))
        return True

    def _to_copy(self, leg: Leg) -> list[OurDisk]:
        return self.load.released if leg is Leg.FINISH else self.load.disks

    def _aim(self, cargo: Cargo) -> None:
        """A VM that still has the old disks has no room for their copies."""
        vm, self.cargo = self._vm, cargo
        has_them = any(one.found.is_attached for one in self.load.disks if _is_copied(one, cargo))
        self.needs_a_new_vm = bool(vm and has_them and vm.placement.zone == cargo.origin.zone)

    def _stop_writes(self, leg: Leg) -> None:
        if not any(one.found.is_in_use for one in self._to_copy(leg)):
            return
        if vm := self._vm:
            self._progress(f"Stopping {self._name}, so that the copies are clean.")
            self._stopped = vm
            if why := stopping.stop([vm], self._controls, marks=False).get(self.key):
                raise VmfitError(f"{self._name} could not be stopped. {why}")
            self.load = self._look()
        for one in self._to_copy(leg):
            if one.found.is_in_use:
                raise VmfitError(f"Another VM is using {one.found.id}, {one}. Stop or detach it.")

    def _turn_back(self) -> bool:
        assert self.cargo
        origin, snapshots = self.cargo.origin, dict(self.cargo.snapshots)
        self._progress(f"No other zone has worked, so {self._name} goes back to {origin.place}.")
        for one in self._take_back():
            del snapshots[one.disk.slot or 0]
        if not snapshots and self._vm and self._vm.placement.zone == origin.zone:
            self.cargo = None  # Its VM never went, and has only to start.
            return False
        self._aim(Cargo(origin, snapshots, stays=True))
        return True

    def _take_back(self) -> list[OurDisk]:
        disks, self._let_go = self._let_go, []
        ids = [one.found.id for one in disks]
        return disks if disks and self._rollout.take_back(self.key, disks[0].cloud, ids) else []

    def end(self, *, is_up: bool) -> str:
        """Leaves the machine as whole as it can be, and says how."""
        self.cargo, self.is_up = None, is_up
        try:
            if not is_up:
                self._take_back()
            self.load = self._look()
            # While it is down, the next try can use the same snapshots.
            if is_up or (self._vm and not self.load.released):
                self.finish()
        except VmfitError as error:
            return f"{error}\nTo finish, run this again with {carry_flag(self.key)}."
        if is_up:
            return self._arrival()
        if self.load.released:
            ids = some_of([one.found.id for one in self.load.released], 4)
            return f"{self._name} is DOWN, with its data on {ids}. {self._way_on()}"
        if self._vm is None:
            data = f", with its data in {self.origin.place}" * bool(self.load.held)
            return f"{self._name} is DOWN{data}. {self._way_on()}"
        return self._started_again() or f"{self._name} is as it was, in {self.origin.place}."

    def _way_on(self) -> str:
        return f"To try again, run `vmfit up {carry_flag(self.key)}`."

    def _arrival(self) -> str:
        where = f"{self._name} is in {self.origin.place}"
        if not self.load.held:
            return f"{where}, on a new boot disk."
        if not (old := [*self.load.left, *self.load.released]):
            return f"{where} again, with its own data disks."
        return (
            f"{where}, on copies of its data disks. Once you have checked them, `vmfit disks` "
            f"shows how to delete {some_of([one.found.id for one in old], 4)} and the snapshots."
        )

    def _started_again(self) -> str | None:
        vm = self._vm
        if not (vm and self._stopped and vm.id == self._stopped.id):
            return None
        answers = self._controls.on_each([vm], lambda it, one: it.start(one.vm), CHANGE_SECONDS)
        if error := answers[self.key]:
            way_out = f"Run `vmfit start {shlex.quote(self._name)}`."
            return f"{self._name} is STOPPED. {in_words(error)} {way_out}"
        return None

    def finish(self) -> None:
        """The machine's data is now on the disks that the state holds, and on no others."""
        self._rollout.record_kept(loads.as_kept([*self.load.left, *self.load.released], "done"))
        if self.load.snapshots:
            self._data.relabel(self.load.snapshots, {loads.LABEL: "done"})

    def _look(self) -> Load:
        locked = loads.locked_disks(self._rollout)
        load = Load.of(self.key, self._data.whole([self.key]), locked)
        load.check_it_is_whole({one.disk.slot for one in self.load.disks}, locked)
        return load


def _is_copied(disk: OurDisk, cargo: Cargo) -> bool:
    return disk.disk.slot in cargo.snapshots
