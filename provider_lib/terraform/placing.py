"""Decides the entries of a team's own root, from what its plans show of its modules and state."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from provider_lib.changes.change import Change
from provider_lib.errors import SpecError, quoted
from provider_lib.files import write_atomically
from provider_lib.planner.plan import Plan, plan_manifest
from provider_lib.planner.planner import Planner
from provider_lib.planner.run_options import RunOptions
from provider_lib.planner.session import MEND_THE_LOCK
from provider_lib.project.claim import new_id
from provider_lib.project.project import Project
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT, Manifest
from provider_lib.spec.policy import Policy
from provider_lib.state.observed import Observed, State
from provider_lib.store.lock import Locked, LockedFleet, entry_from_dict
from provider_lib.terraform.entries import entry_for
from provider_lib.terraform.entry_changes import changes_of
from provider_lib.terraform.first_release import fleets_of_first_release
from provider_lib.terraform.folders import PLACEMENTS_NAME
from provider_lib.terraform.module_settings import deployment_scope
from provider_lib.terraform.pins import StatePin, pins_in
from provider_lib.terraform.placements_file import Entry, Placements
from provider_lib.terraform.question import Question, questions_in
from provider_lib.terraform.resizable import move_warnings
from provider_lib.terraform.resources import Resource, shown_resources
from provider_lib.terraform.root_manifest import manifest_of
from provider_lib.terraform.state import ModuleMachine, module_machines_in


class Slot(NamedTuple):
    """Where an entry is kept."""

    file: Path
    workspace: str
    key: str


class Edit(NamedTuple):
    """An entry that is added, changed or removed."""

    slot: Slot
    name: str
    before: Entry | None
    after: Entry | None
    changes: dict[str, Change]
    """By key, what the new entry does to each of the module's machines that exists."""


@dataclass(frozen=True)
class Placing:
    manifest: Manifest
    plan: Plan
    edits: list[Edit]
    files: dict[Path, Placements]
    """As they are to be."""
    slots: set[Slot]
    """Those that it fills or empties."""
    keys: dict[tuple[str, str], str]
    """Each machine's key, by module and number."""
    warnings: list[str]

    @property
    def new_entries(self) -> dict[Slot, Entry]:
        return {edit.slot: edit.after for edit in self.edits if edit.after}

    def write(self) -> None:
        """Only this root's entries, as another workspace's may have been written since."""
        for path, placements in self.files.items():
            now, ours = Placements.load(path), placements.workspaces
            slots = (slot for slot in self.slots if slot.file == path)
            edited = now.edited({s[1:]: ours.get(s.workspace, {}).get(s.key) for s in slots})
            if edited.workspaces != now.workspaces:
                write_atomically(path, edited.to_text())


class Placer:
    """A module shows its question only once those that it depends on are placed.

    So each round decides afresh for all that have shown so far, from the files as they first were.
    """

    def __init__(self, project: Project, folder: Path) -> None:
        self._project, self._folder = project, folder
        self._files: dict[Path, Placements] = {}
        self._scopes: defaultdict[str, str] = defaultdict(lambda: secrets.token_hex(8))
        self.questions: dict[str, Question] = {}
        self.machines: list[ModuleMachine] = []
        self._pins: dict[str, StatePin] = {}
        self._first_fleets: dict[str, Any] = {}
        self._unplanned: set[str] | None = None
        """The modules that a clean plan passed over, as under -target. None until one is clean."""

    def see(self, shown: Mapping[str, Any]) -> None:
        """`shown` is a saved plan's JSON. Its prior state has each `moved` block carried out."""
        asked = dict(self.questions) if shown["errored"] else {}
        for question in questions_in(shown):
            earlier = self.questions.get(question.name) or self._entry(self._slot(question))
            asked[question.name] = question.completed_by(earlier)
        self.questions = asked
        root = shown.get("prior_state", {}).get("values", {}).get("root_module", {})
        self.see_state(list(shown_resources(root)))
        if not shown["errored"]:
            planned = {one.get("module_address") for one in shown.get("resource_changes", ())}
            self._unplanned = self._pins.keys() - planned

    def see_state(self, resources: Collection[Resource]) -> None:
        self.machines = module_machines_in(resources, by_address=True)
        self._pins, self._first_fleets = pins_in(resources), fleets_of_first_release(resources)

    def place(self, options: RunOptions, gone: Collection[str] = ()) -> Placing:
        """`gone` are machines that count as removed, though the state still has them."""
        slots = self._slots()
        anchored: defaultdict[str, list[ModuleMachine]] = defaultdict(list)
        for machine in self.machines:
            if machine.is_anchored and machine.key not in gone:
                anchored[machine.module].append(machine)
        policy = self._project.policy or Policy()
        manifest = manifest_of(self.questions, anchored, self._project, self._folder)
        workspace = next((slot.workspace for slot in slots.values()), DEFAULT_DEPLOYMENT)
        planner = Planner(
            self._project.context(),
            replace(self._locked(slots), disks=self._project.lock.read(workspace).disks),
            State.holding(self._observed(anchored)),
            self._project.blocks.active(workspace),
            run_options=replace(
                options, frozen=False, upgrade=frozenset(self.names(options.upgrade))
            ),
        )
        plan, edits, keys = plan_manifest(manifest, planner), [], {}
        warnings = [text for text in plan.warnings if not text.endswith(MEND_THE_LOCK)]
        for name, decision in sorted({**plan.machines, **plan.fleets}.items()):
            question, old = self.questions[name], self._entry(slots[name])
            scope, first_name = self._identity(question, old)
            try:
                entry = entry_for(
                    question,
                    decision,
                    scope=scope,
                    first_name=first_name,
                    policy=policy,
                    old=old,
                    pinned=self._pins.get(question.module),
                )
            except SpecError as error:
                raise manifest.locate(error, name) from None
            keys |= {(question.module, n): key for n, key in entry.keys(name).items()}
            warnings += (f"{name}: {note}" for note in entry.settings["notes"])
            warnings += move_warnings(question.cloud, question.module, old, entry)
            if entry != old:
                changes = changes_of(anchored[question.module], entry, name)
                edits.append(Edit(slots[name], name, old, entry, changes))
        edits += self._removals(slots.values())
        files = {
            path: placements.edited({e.slot[1:]: e.after for e in edits if e.slot.file == path})
            for path, placements in self._files.items()
        }
        ours = {*slots.values(), *(edit.slot for edit in edits)}
        return Placing(manifest, plan, edits, files, ours, keys, warnings)

    def put_back(self, modules: Collection[str]) -> None:
        """Writes these modules' entries as they first were."""
        for slot in (self._slot(one) for one in self.questions.values() if one.module in modules):
            if slot.file.exists():
                placements = Placements.load(slot.file).edited({slot[1:]: self._entry(slot)})
                write_atomically(slot.file, placements.to_text())

    def names(self, typed: Collection[str]) -> list[str]:
        """A module goes by its address, with or without the first `module.`, or by its key."""
        keys = {question.key: name for name, question in self.questions.items()}
        for module, pin in self._pins.items():
            keys.setdefault((pin.question or {}).get("key", ""), module.removeprefix("module."))
        return [
            name if name in self.questions else keys.get(name, name.removeprefix("module."))
            for name in typed
        ]

    def deployment_scopes(self, workspace: str, held: Iterable[str]) -> list[str]:
        """What its modules' scopes start with, and first what a new one's will."""
        default = (self._folder / PLACEMENTS_NAME).resolve()
        files = {default: Placements.load(default)} | self._files
        entries = (
            it for one in files.values() for it in one.workspaces.get(workspace, {}).values()
        )
        scopes = sorted({*held, *(entry.settings["scope"] for entry in entries)})
        shared = [scope for scope in scopes if "#" in scope]
        fresh = f"{new_id(self._folder)}/{workspace}"
        return list(dict.fromkeys(map(deployment_scope, (*shared, fresh, *scopes))))

    def _slot(self, question: Question) -> Slot:
        return Slot((self._folder / question.file).resolve(), question.workspace, question.key)

    def _entry(self, slot: Slot) -> Entry | None:
        if slot.file not in self._files:
            self._files[slot.file] = Placements.load(slot.file)
        return self._files[slot.file].workspaces.get(slot.workspace, {}).get(slot.key)

    def _slots(self) -> dict[str, Slot]:
        owners: dict[Slot, str] = {}
        for name, question in sorted(self.questions.items()):
            if (first := owners.setdefault(self._slot(question), name)) != name:
                raise SpecError(
                    f"module.{first} and module.{name} both have the key {quoted(question.key)}, "
                    "which is by default the name. Give each a `key` of its own."
                )
        return {name: slot for slot, name in owners.items()}

    def _identity(self, question: Question, old: Entry | None) -> tuple[str, str]:
        """The scope and the first name, of which its resources' names are made."""
        for machine in self.machines:
            if machine.module == question.module:
                return machine.planned["scope"], machine.planned["first_name"]
        # A key that has passed to this module may have the entry of one that exists.
        taken = {machine.planned["scope"] for machine in self.machines}
        if old and old.settings["scope"] not in taken:
            return old.settings["scope"], question.asked["name"].strip()
        shared = self.deployment_scopes(question.workspace, taken)[0]
        return f"{shared}#{self._scopes[question.name]}", question.asked["name"].strip()

    def _locked(self, slots: Mapping[str, Slot]) -> Locked:
        locked = Locked()
        for name, slot in slots.items():
            module, entry = self.questions[name].module, self._entry(slot)
            pin, fleet = self._pins.get(module), self._first_fleets.get(module)
            if entry and entry.asked["module"] == self.questions[name].asked["module"]:
                is_pending = entry.pin.supersedes == (pin.id if pin else "")
                its = entry.locked(name, is_pending=is_pending)
                locked.machines.update(its.machines)
                locked.fleets.update(its.fleets)
            elif fleet:
                locked.fleets[name] = cast(LockedFleet, entry_from_dict(fleet))
        return locked

    def _observed(
        self, anchored: Mapping[str, list[ModuleMachine]]
    ) -> Iterator[tuple[str, Observed]]:
        questions = {question.module: question for question in self.questions.values()}
        for module, machines in anchored.items():
            for machine in machines:
                question = questions.get(module)
                yield machine.key, _less_nulled_disks(machine, question)

    def _removals(self, asked: Collection[Slot]) -> Iterator[Edit]:
        """Only a clean plan shows every module. No file is pruned that this root does not name."""
        if self._unplanned is None:
            return
        pinned = {
            Slot((self._folder / its["file"]).resolve(), its["workspace"], its["key"]): module
            for module, pin in self._pins.items()
            if (its := pin.question)
        }
        for file, workspace in sorted({slot[:2] for slot in (*asked, *pinned)}):
            self._entry(Slot(file, workspace, ""))
            for key, entry in self._files[file].workspaces.get(workspace, {}).items():
                slot = Slot(file, workspace, key)
                if slot not in asked and pinned.get(slot) not in self._unplanned:
                    yield Edit(slot, pinned.get(slot, key).removeprefix("module."), entry, None, {})


def _less_nulled_disks(machine: ModuleMachine, question: Question | None) -> Observed:
    """A disk whose entry is now null is shown as another's, so no entry takes it or its slot."""
    observed, record = machine.observed(), machine.record
    listed = question.asked.get("data_disks") if question else None
    if not (question and isinstance(listed, list)):
        return observed
    nulls = set(range(len(listed))) - set(question.positions)
    places = zip(record["placement"]["data_disks"], record.get("positions", ()), strict=False)
    slots = {disk["slot"] for disk, position in places if position in nulls}
    disks = tuple(
        replace(disk, id=disk.id or f"disk-{disk.slot}") if disk.slot in slots else disk
        for disk in machine.placement.data_disks
    )
    return replace(
        observed,
        recorded=replace(machine.placement, data_disks=disks),
        disks=tuple(facts for facts in observed.disks if facts.disk.slot not in slots),
    )
