"""The oracle: its own record of what each user was shown and agreed to, held against the clouds.

It imports nothing of vmfit. It knows the manifests, the commands, the printed words, and what each
backend says that the clouds hold.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.soak.scenario import (
    DISK_SIZES_GIB,
    TYPES,
    Command,
    Destroy,
    LoseLock,
    Luck,
    Pull,
    Up,
    cloud_at,
)

_REMOVAL = re.compile(r"^  (?:delete|replace|keep) (\S+) \(\S+\)(.*)$", re.MULTILINE)
_DISK_NAMES = {size: name for name, size in DISK_SIZES_GIB.items()}


class BrokenPromiseError(AssertionError):
    def __init__(self, promise, words):
        super().__init__(f"{promise}: {words}")
        self.promise = promise


class Thing(NamedTuple):
    """A VM or a data disk in a cloud."""

    serial: object
    """Never used again, as an id may be."""
    id: str
    machine: str | None
    """None where no state holds it."""
    part: str
    """`vm`, or such as `disk-0`."""
    zone: str
    shape: str | int
    """A VM's type, or a disk's size."""
    is_whole: bool = True

    @property
    def is_vm(self):
        return self.part == "vm"


@dataclass
class Run:
    number: int
    command: Command
    entries: tuple
    """The manifest as the run began."""
    names: set
    """What --replace named."""
    agreed: set = field(default_factory=set)
    text: str = ""
    is_disturbed: bool = False
    changed: list = field(default_factory=list)
    let_go: list = field(default_factory=list)
    usurpers: set = field(default_factory=set)
    """The known limit of docs/reference/failover.md: what a teammate made under an id that this
    run had just made, before this run read the state. An engine reports its work by id alone."""
    deleted_since_locked: set = field(default_factory=set)
    """The ids of disks that a stale lock has as retained. Only a user can say they are gone."""
    awaited: set = field(default_factory=set)
    """The machines and sizes of the kept disks that its lock knew of."""

    def entry_of(self, machine):
        """And the machine's name in it."""
        for entry in self.entries:
            for name, former in zip(entry.machines, entry.former_machines, strict=True):
                if machine in (name, former):
                    return entry, name
        return None, machine

    def names_it(self, machine):
        return any(
            one.partition("-")[0] in self.names for one in (machine, self.entry_of(machine)[1])
        )


@dataclass
class Witness:
    things: dict = field(default_factory=dict)
    makers: dict = field(default_factory=dict)
    first_makers: dict = field(default_factory=dict)
    first_names: dict = field(default_factory=dict)
    used: set = field(default_factory=set)
    """The VMs that came up, and the disks that were beside one."""
    retained: set = field(default_factory=set)
    """The disks that were deployed with `retain`, and of which no `up` since has said less."""
    may_stay: set = field(default_factory=set)
    """The disks that some manifest has asked to retain."""
    kept: list = field(default_factory=list)
    """Each disk that has left its state, as it last was there."""
    named: set = field(default_factory=set)
    superseded: set = field(default_factory=set)
    """What a user agreed to lose, which may run beside its successor until a move is finished."""
    runs: int = 0
    reached: Counter = field(default_factory=Counter)

    def begin(self, command, entries, names, lock):
        self.runs += 1
        run = Run(self.runs, command, entries, set(names))
        held = [one for one in self.things.values() if one.machine]
        with_disks = {one.machine for one in held if not one.is_vm}
        for thing in held:
            entry, _ = run.entry_of(thing.machine)
            is_dropped = lock.get("machines") and not entry and thing.machine not in with_disks
            is_meant = isinstance(command, Destroy) or run.names_it(thing.machine) or is_dropped
            if command.answer is None and is_meant:
                run.agreed.add(thing.serial)
            self._note_retain(run, thing)
        self.superseded |= run.agreed
        ids = {one.id for one in self.things.values()}
        run.deleted_since_locked = set(lock.get("disks", ())) - ids
        has = {(one.machine, one.shape) for one in held}
        run.awaited = {
            (one.machine, one.shape) for one in self.kept if one.id in lock.get("disks", ())
        } - has
        return run

    def note_usurpers(self, run, before):
        ids = {one.id for one in before.values() if self.makers[one.serial] == run.number}
        run.usurpers = {one.serial for one in self.things.values() if one.id in ids} - before.keys()

    def answer_yes(self, run, screen, part_named):
        """`part_named` reads an engine's name for a resource as a machine and a part."""
        shown = {part_named(name) for name, rest in _REMOVAL.findall(screen) if "stays" not in rest}
        listed = {part_named(name) for name, _ in _REMOVAL.findall(screen)}
        for thing in self.things.values():
            names = {(name, thing.part) for name in (thing.machine, run.entry_of(thing.machine)[1])}
            if names & shown:
                run.agreed.add(thing.serial)
            if names & listed:
                self.superseded.add(thing.serial)

    def look(self, things, run=None):
        """All that has changed since the last look is this run's doing, or else the cloud's own."""
        before, self.things = self.things, {one.serial: one for one in things}
        if run and before != self.things:
            self._compare(run, before)
        homes = {(one.machine, one.zone) for one in things if one.is_vm and one.is_whole}
        for thing in things:
            if run and thing.machine:
                self._note_retain(run, thing)
            if (thing.machine, thing.zone) in homes and thing.serial not in self.used:
                self.used.add(thing.serial)
                # What one run began and another brought up is the other's.
                self.makers[thing.serial] = run.number

    def _note_retain(self, run, thing):
        entry, _ = run.entry_of(thing.machine)
        if _retains(entry, thing):
            self.may_stay.add(thing.serial)
        elif _lists(entry, thing) and isinstance(run.command, Up):
            self.retained.discard(thing.serial)

    def _compare(self, run, before):
        for serial, was in before.items():
            now = self.things.get(serial)
            if now is None:
                run.changed.append(was)
                self._judge_deletion(run, was, before.values())
            elif was.machine and not now.machine:
                run.let_go.append(was)
                self.kept.append(was)
            elif was.machine != now.machine:
                self.reached["renamed in place"] += 1
            elif was.shape != now.shape:
                self.reached["resized"] += 1
        for serial, now in self.things.items():
            if serial not in before:
                self.makers[serial] = self.first_makers[serial] = run.number
                run.changed.append(now)
                self.first_names[serial] = now.machine
                if (now.machine, now.shape) in run.awaited:
                    raise BrokenPromiseError(
                        "blank", f"run {run.number} made {now} for a kept disk"
                    )

    def _judge_deletion(self, run, thing, before):
        kind = "VM" if thing.is_vm else "disk"
        if self.makers[thing.serial] == run.number or thing.serial not in self.used:
            whose = "own" if self.makers[thing.serial] == run.number else "earlier"
            self.reached[f"{whose} failed attempt's {kind} removed"] += 1
            # A VM that is taken back in the run that made it gives that run no claim to its disks.
            for one in before if thing.is_vm else ():
                is_beside = one.machine == thing.machine and one.serial in self.things
                if is_beside and self.makers[one.serial] == run.number:
                    self.makers[one.serial] = self.first_makers[one.serial]
            return
        if thing.serial in run.usurpers:
            self.reached["taken for its own"] += 1
            return
        if thing.serial not in run.agreed:
            raise BrokenPromiseError("consent", f"run {run.number} deleted {thing} unasked")
        if thing.serial in self.retained:
            raise BrokenPromiseError("retain", f"run {run.number} deleted {thing}")
        entry, _ = run.entry_of(thing.machine)
        is_wanted = isinstance(run.command, Up) and _lists(entry, thing)
        zones = {one.zone for one in before if one.machine == thing.machine}
        if is_wanted and zones == {thing.zone} and thing.zone in entry.zones:
            raise BrokenPromiseError("need", f"run {run.number} deleted {thing}, which still fits")
        how = "an answer" if run.command.answer else "--replace" if run.names else "--yes"
        self.reached[f"{kind} deleted by {how}"] += isinstance(run.command, Up)

    def end(self, run, code):
        """`code` is None for a run that was killed."""
        command = run.command
        self.named.update(one.serial for one in self.things.values() if one.id in run.text)
        for disk in run.let_go:
            self.reached["disk kept"] += 1
            if disk.serial not in self.may_stay:
                raise BrokenPromiseError("leak", f"run {run.number} left {disk} in no state")
            # The closing list is the lock's, which the user may have taken from under the run.
            has_its_lock = not any(isinstance(one, LoseLock | Pull) for one in command.meanwhile)
            if code is not None and "Kept " * has_its_lock + disk.id not in run.text:
                raise BrokenPromiseError("naming", f"run {run.number} kept {disk} without a word")
        self._check_none_is_doubled(run)
        if command.answer == "n" and run.changed:
            raise BrokenPromiseError("consent", f"run {run.number} was told no: {run.changed}")
        if command.luck.wrong_account and (run.changed or code == 0):
            raise BrokenPromiseError("account", f"run {run.number} went on in the wrong account")
        if run.is_disturbed:
            return
        allows_all = command.answer == "y" or getattr(command, "replace", "*") in ("*", ("*",))
        is_calm = command.luck == Luck() and command.answer != "n"
        ids = {*(one.id for one in self._awaited_by(run)), *run.deleted_since_locked}
        if any(cloud_id in run.text.partition("error: ")[2] for cloud_id in ids):
            self.reached["stopped for a kept disk"] += "blank disk" in run.text
        elif code and allows_all and is_calm and not self._has_a_clash_of_names(run):
            raise BrokenPromiseError("progress", f"nothing stood in the way of run {run.number}")
        if code == 0:
            self._check_it_is_done(run)

    def _awaited_by(self, run):
        """The kept disks whose place a new one would take."""
        for disk in self.kept:
            names = disk.machine, self.first_names[disk.serial]
            if any(_lists(run.entry_of(name)[0], disk) for name in names):
                yield disk

    def _has_a_clash_of_names(self, run):
        """A rename onto a machine that runs, or a new machine with the name of a renamed one.

        A renamed VM keeps its name in the cloud, where no second one can have it.
        """
        held = [one for one in self.things.values() if one.machine]
        units = {one.machine.partition("-")[0] for one in held}
        wanted = {name for entry in run.entries for name in entry.machines}
        return any({one.name, one.renamed_from} <= units for one in run.entries) or any(
            self.first_names[one.serial] in wanted - {run.entry_of(one.machine)[1]} for one in held
        )

    def _check_none_is_doubled(self, run):
        copies = defaultdict(list)
        for one in self.things.values():
            if one.is_vm and not one.machine:
                raise BrokenPromiseError("leak", f"{one} is in no state after run {run.number}")
            if one.machine and one.serial in self.used and one.serial not in self.superseded:
                copies[one.machine, one.is_vm or one.shape].append(one)
        for twins in copies.values():
            if len(twins) > 1:
                raise BrokenPromiseError("doubling", f"{twins} after run {run.number}")

    def _check_it_is_done(self, run):
        held = [one for one in self.things.values() if one.machine]
        entries = run.entries if isinstance(run.command, Up) else ()
        wanted = [
            (name, part) for one in entries for name in one.machines for part in ("vm", *one.disks)
        ]
        found = [(one.machine, "vm" if one.is_vm else _DISK_NAMES[one.shape]) for one in held]
        if sorted(found) != sorted(wanted):
            raise BrokenPromiseError("progress", f"run {run.number} ended well with {held}")
        for thing in held:
            entry, _ = run.entry_of(thing.machine)
            is_typed = not thing.is_vm or thing.shape == TYPES[cloud_at(thing.zone)][entry.cpus]
            if not (thing.is_whole and is_typed and thing.zone in entry.zones):
                raise BrokenPromiseError("progress", f"run {run.number} ended well with {thing}")
            if _retains(entry, thing):
                self.retained.add(thing.serial)

    def check_what_remains(self):
        for thing in self.things.values():
            if thing.machine or thing.serial not in self.may_stay:
                raise BrokenPromiseError("leak", f"{thing} outlasts the last destroy")
            if thing.serial not in self.named:
                raise BrokenPromiseError("naming", f"{thing} is billed, and nobody was told")

    def view(self):
        """What every engine must agree on: what is where, and which run made it."""
        return frozenset(
            (one.machine, one.zone, one.shape, self.makers[one.serial])
            for one in self.things.values()
        )


def _lists(entry, thing):
    return bool(entry) and _DISK_NAMES.get(thing.shape) in entry.disks


def _retains(entry, thing):
    return bool(entry) and _DISK_NAMES.get(thing.shape) in entry.retained
