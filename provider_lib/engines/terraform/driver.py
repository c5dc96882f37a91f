"""What the `StackDriver`s of a generated root and of a team's own root do alike."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.deploy.driver import Acting, EngineError, Outcome, Proposal, RunSettings, Work
from provider_lib.deploy.steps import ACTIONS, Step
from provider_lib.engines.terraform.accounts import Holdings, check_providers, holdings_in
from provider_lib.engines.terraform.login import acting_in
from provider_lib.engines.terraform.released import Released
from provider_lib.engines.terraform.strays import take_in_strays
from provider_lib.engines.terraform.workspace import Log, Workspace
from provider_lib.project.project import Project
from provider_lib.state.accounts import accounts_on
from provider_lib.state.baseline import Baseline
from provider_lib.state.drift import changed_paths, has_drifted
from provider_lib.state.observed import State
from provider_lib.state.stack import CloudResource, StackState
from provider_lib.store.keys import unit_of
from provider_lib.store.locked_disk import lies_in
from provider_lib.terraform.module_settings import GROUP
from provider_lib.terraform.resources import Resource, role_of, shown_resources
from provider_lib.terraform.state import ModuleMachine, keys_at, module_machines_in

Keys = Mapping[tuple[str, str], str]
"""The lock's keys, by module and number."""


class RootDriver(ABC):
    """Every change is a saved plan, which the engine refuses if the state has moved on."""

    def __init__(
        self,
        project: Project,
        name: str,
        cloud: str | None,
        binary: str,
        folder: Path,
        settings: RunSettings,
    ) -> None:
        self.project = project
        self.name, self.cloud, self.state = name, cloud, StackState()
        self.workspace = Workspace(binary, folder, settings.progress)
        self.workspace.plan_flags, self.progress = settings.flags, settings.progress
        self.plan_file = str(settings.scratch / f"{cloud}.tfplan")
        self.stored: list[Resource] = []
        self.machines: list[ModuleMachine] = []
        """As the last refresh found them, those of failed attempts included."""
        self.earlier: set[str] = set()
        """The addresses that the state held when this run began."""
        self._discarded: set[str] = set()
        self._released: dict[str, Released | None] = {}
        """By key, the machines that are being carried."""
        self._drift: dict[str, list[str]] = {}
        self._gone: set[str] = set()
        """The addresses of what a refresh did not find."""
        self.holdings: Holdings = {}
        self.variables: Mapping[str, Any] = {}
        """The root's, once a plan has shown them."""
        self._binary = binary
        self.unchecked = set(CLOUDS)
        """The clouds whose providers may yet prove to be in another account."""

    @abstractmethod
    def propose(self, work: Work) -> Proposal:
        """Saves a plan for the work."""

    @abstractmethod
    def sweep(self, modules: Set[str]) -> Proposal | None:
        """Saves a plan that removes what failed attempts left in these modules."""

    @abstractmethod
    def see_edited_state(self) -> None:
        """No plan that was saved before is any good."""

    @property
    def keys(self) -> dict[tuple[str, str], str]:
        return {(one.module, one.number): one.key for one in self.machines}

    @property
    def anchored(self) -> list[ModuleMachine]:
        return [one for one in self.machines if one.is_anchored and one.key not in self._discarded]

    def read(self) -> None:
        stored = self.workspace.resources() if self.workspace.folder.is_dir() else []
        # A refresh is kept in memory, and holds until the state changes.
        if stored != self.stored:
            # `state rm` and a targeted apply leave in the state what the refresh did not find.
            gone = [one for one in self.stored if one.address in self._gone and one in stored]
            self.stored, self._gone = stored, {one.address for one in gone}
            self._hold(one for one in stored if one.address not in self._gone)
            self.holdings = holdings_in(stored, self.state.resources)

    def _hold(self, resources: Iterable[Resource]) -> None:
        self.machines = module_machines_in(resources, by_address=self.cloud is None)
        self._publish()

    def _publish(self) -> None:
        machines = State.holding(
            (one.key, replace(one.observed(), stack=self.name, drift=self._drift_of(one.key)))
            for one in self.machines
            if one.key not in self._discarded and (one.is_anchored or one.never_came_up)
        )
        keys = self.keys
        retained = {disk.address for one in self.machines for disk in one.retained_disks}
        resources = tuple(
            CloudResource(
                one.address,
                one.type,
                one.id,
                _owner(keys_at(one.address, keys)),
                role_of(one.type),
                one.address in retained,
                sha256(json.dumps(one.values, sort_keys=True).encode()).hexdigest()[:16],
                one.birth,
            )
            for one in self.stored
            if one.type != "terraform_data" and one.address not in self._gone
        )
        lacking = {one.key: placed for one in self.machines if (placed := one.lacking_disks)}
        self.state = StackState(
            machines,
            resources,
            bool(self.stored),
            outputs=self.workspace.outputs,
            lacking_disks=lacking,
            beside_copies=frozenset(
                key
                for key, one in machines
                if cloud_named(one.cloud).terraform.DISK_CONTAINERS
                if any(one.disk_sources.values())
            ),
        )

    def _drift_of(self, key: str) -> tuple[str, ...]:
        return tuple(self._drift.get(key, ()))

    def refresh(self) -> Outcome:
        """What it finds is kept in memory. An apply refreshes the state itself."""
        self.progress(f"Refreshing {self.name}.")
        self.earlier = {resource.address for resource in self.stored}
        log = self.plan_to_refresh()
        if log.drifted and not (log.errors or log.interrupted):
            shown = self.workspace.show(self.plan_file)
            for change in shown.get("resource_drift", ()):
                address = change.get("previous_address", change["address"])
                if change["change"]["after"] is None:
                    self._gone.add(address)
                if phrase := _drift_in(change):
                    for key in keys_at(address, self.keys):
                        self._drift.setdefault(key, []).append(phrase)
            found = shown_resources(shown["prior_state"]["values"]["root_module"])
            self._hold(_before_moves(one, log) for one in found)
        if not (log.errors or self._gone):
            self.unchecked &= {one for one in CLOUDS if cloud_named(one).account.IS_IN_IDS}
        if not (log.errors or log.interrupted):
            self.check_account()
        return replace(self.outcome_of(log, self.keys), steps=(), warnings=())

    @abstractmethod
    def plan_to_refresh(self) -> Log:
        """Not -refresh-only, which cannot evaluate a module that has yet to be applied."""

    def save_refresh(self) -> Outcome:
        return Outcome()

    def check_account(self) -> None:
        asked = {at: its for at, its in self.holdings.items() if its[0].cloud in self.unchecked}
        if asked:
            plan = partial(self.workspace.plan, f"{self.plan_file}.accounts")
            check_providers(self.workspace.folder, asked, plan)
        self.unchecked.clear()

    def acting(self, cloud: str) -> Acting:
        acting = acting_in(self.workspace.folder, self._binary, cloud, self.variables)
        held = (one for name, its in self.holdings.items() for one in its if "." not in name)
        return replace(acting, accounts=accounts_on(cloud, held))

    def preview(self, work: Work) -> Proposal:
        self.progress(f"Previewing {self.name}.")
        proposal = self.propose(work)
        preview = proposal.preview
        if preview.errors or not any(step.action == "update" for step in preview.steps):
            return proposal
        changed = {
            one["address"]: tuple(changed_paths(one["change"]["before"], one["change"]["after"]))
            for one in self.workspace.show(self.plan_file)["resource_changes"]
            if one["change"]["actions"] == ["update"]
        }
        steps = (replace(one, changed=changed.get(one.resource.name, ())) for one in preview.steps)
        return replace(proposal, preview=replace(preview, steps=tuple(steps)))

    def apply(self, work: Work, previewed: Proposal | None, *, at_stake: bool) -> Proposal:
        # A group's replacement is made first, and would find its name taken. One that was itself
        # a replacement is left, since to destroy its address would take its forerunner too.
        groups = (one for one in self.machines if one.number == GROUP and one.confirmed is None)
        if failed := {one.vm.address for one in groups if one.vm and one.never_came_up}:
            return self.removal_of(failed) or self.propose(work)
        return previewed or self.propose(work)

    def replacing(self, work: Work) -> list[str]:
        """The flags for the VMs that are to be recreated."""
        keys = work.options.recreate - work.options.hold
        return [f"-replace={one.vm.address}" for one in self.machines if one.vm and one.key in keys]

    def removal_of(self, addresses: Set[str]) -> Proposal | None:
        """None if more than these would go."""
        targets = (f"-target={address}" for address in sorted(addresses))
        log = self.workspace.plan(self.plan_file, "-destroy", *targets)
        proposal = self.proposal_of(log, self.keys, f"Removing what failed in {self.name}.")
        if log.errors or any(one.resource.name not in addresses for one in proposal.preview.steps):
            return None

        def carry_out(baseline: Baseline) -> Outcome:
            discarded = set(self._discarded)
            done = proposal.carry_out(baseline)
            self._discarded |= discarded
            return replace(done, unfinished=not done.errors)

        return replace(proposal, carry_out=carry_out)

    def clean_up(self, keys: Collection[str] | None, disposable: Set[str]) -> Proposal | None:
        if keys is None:
            alive = {(one.module, one.number) for one in self.anchored}
            dead = {module for module, _ in self.keys.keys() - alive}
            dead -= {one.module for one in self.machines if one.key in self._released}
            return self.sweep(dead) if dead else None
        # Nothing runs now: the next apply replaces or removes these, or else the sweep does.
        self._discarded.update(
            one.key
            for one in self.machines
            if one.key in keys and disposable >= set(one.observed().ids)
        )
        self._publish()
        return None

    def release(self, key: str, disk_ids: Collection[str]) -> Proposal | None:
        self._released.setdefault(key, None)
        machine = next((one for one in self.machines if one.key == key), None)
        disks = [one for one in machine.disks if one.id in disk_ids] if machine else []
        if not (machine and disks):
            return None

        def forget() -> None:
            self._released[key] = Released.of(self.workspace.state(), machine, disk_ids)
            self.workspace.forget([*(one.address for one in disks), *self._guards_of(disks)])

        return self._editing(forget)

    def take_back(self, key: str) -> Proposal | None:
        released, now = self._released.get(key), [one for one in self.machines if one.key == key]
        if not (released and now and released.can_go_back_to(now[0])):
            return None

        def put_back() -> None:
            whole = released.put_back_in(self.workspace.state())
            self.workspace.push(whole, Path(f"{self.plan_file}.state"))
            self._discarded.discard(key)

        return self._editing(put_back)

    def _editing(self, edit: Callable[[], None]) -> Proposal:
        def carry_out(_: Baseline) -> Outcome:
            edit()
            self.read()
            self.see_edited_state()
            return Outcome()

        return Proposal(Outcome(), carry_out)

    def remove(self) -> Proposal:
        if not self.stored:
            return Proposal(Outcome(), lambda _: Outcome(), is_idle=True)
        if letting_go := self._letting_go(lambda _: True, self.guards):
            return letting_go
        log = self.workspace.plan(self.plan_file, "-destroy")
        return self.proposal_of(log, self.keys, f"Destroying {self.name}.")

    def proposal_of(
        self, log: Log, keys: Keys, news: str, prepare: Callable[[], None] = lambda: None
    ) -> Proposal:
        """For the plan that was just saved. `prepare` runs once it has passed the gate."""
        if guards := self.guards_against(log):
            log = replace(log, errors=[])
        if not (log.errors or log.interrupted):
            self.check_account()  # A refresh that failed has left this undone.
        preview = self.outcome_of(log, keys)
        doomed = {log.changes[address].was_at for address in log.addresses("delete", "replace")}
        letting_go = self._letting_go(doomed.__contains__, guards)
        if letting_go and not log.errors:
            return replace(letting_go, preview=preview)
        return Proposal(preview, partial(self._apply, log, keys, news, prepare))

    def guards_against(self, log: Log) -> list[str]:
        """The guards that may be lifted, if they are all that has failed this plan."""
        return []

    def _apply(
        self, planned: Log, keys: Keys, news: str, prepare: Callable[[], None], _: Baseline
    ) -> Outcome:
        self.progress(news)
        prepare()
        log = self.workspace.apply(self.plan_file)
        take_in_strays(self.workspace, planned, log, self.plan_file)
        warnings = list(dict.fromkeys([*planned.warnings, *log.warnings]))
        outcome = self.outcome_of(replace(log, changes=planned.changes, warnings=warnings), keys)
        self._discarded.clear()
        self._gone -= planned.addresses("create", "replace")
        self.read()
        self._publish()
        begun = planned.addresses("create", "replace")
        half_made = (one.id for one in self.stored if one.tainted and one.address in begun)
        imported = planned.addresses("import")
        steps = [step for step in outcome.steps if step.action != "import"]
        steps += (Step("import", one) for one in self.state.resources if one.name in imported)
        return replace(outcome, steps=tuple(steps), made=frozenset([*log.made, *half_made]))

    def _letting_go(self, is_doomed: Callable[[str], bool], guards: list[str]) -> Proposal | None:
        """The providers cannot leave a disk behind, so the state forgets a retained one first."""
        kept = [disk for one in self.machines for disk in one.retained_disks]
        kept = [disk for disk in kept if is_doomed(disk.address)]
        kept += self._containers_to_keep(is_doomed, kept)
        spared = [*self._needless_detachments(is_doomed), *self._going_with_their_vms(is_doomed)]
        if not (kept or guards or spared):
            return None
        lifted = [*guards, *spared, *self._guards_of(kept)]

        def forget(_: Baseline) -> Outcome:
            self.workspace.forget([*(resource.address for resource in kept), *lifted])
            gone = {resource.address for resource in kept}
            left = [replace(one, retained=True) for one in self.state.resources if one.name in gone]
            for resource in left:
                self.progress(f"  kept {resource.name}, {resource.id}")
            return Outcome(steps=tuple(map(Step.deleting, left)), unfinished=True)

        return Proposal(Outcome(), forget)

    def _containers_to_keep(
        self, is_doomed: Callable[[str], bool], leaving: Sequence[Resource]
    ) -> list[Resource]:
        """Those that hold one of these disks, or one that was kept before."""
        kinds = {kind for cloud in CLOUDS for kind in cloud_named(cloud).terraform.DISK_CONTAINERS}
        ours = {machine.module for machine in self.machines}
        doomed = [r for r in self.stored if r.type in kinds and r.module in ours]
        if not (doomed := [one for one in doomed if is_doomed(one.address)]):
            return []
        locked = (one.disks.items() for one in self.project.lock.deployments().values())
        ids = {cloud_id for disks in locked for cloud_id, disk in disks if disk.retain}
        ids = ids - {one.id for one in self.stored} | {one.id for one in leaving}
        return [one for one in doomed if any(lies_in(disk_id, one.id) for disk_id in ids)]

    def _guards_of(self, disks: Iterable[Resource]) -> set[str]:
        theirs = {replace(one, type="terraform_data", name="retained").address for one in disks}
        return theirs.intersection(self.guards)

    def _needless_detachments(self, is_doomed: Callable[[str], bool]) -> list[str]:
        """The attachments that would force off a disk which stays. Its VM's shutdown frees it."""
        staying = {
            disk.id
            for machine in self.machines
            for disk in machine.disks
            if machine.vm and is_doomed(machine.vm.address) and not is_doomed(disk.address)
        }
        return [
            one.address
            for one in self.stored
            if one.values.get("force_detach") and one.values.get("volume_id") in staying
        ]

    def _going_with_their_vms(self, is_doomed: Callable[[str], bool]) -> list[str]:
        """What the cloud deletes with a VM, and refuses to delete by itself from a stopped one."""
        doomed = {one.vm.id for one in self.machines if one.vm and is_doomed(one.vm.address)}
        fields = {
            type_: field
            for cloud in CLOUDS
            for type_, field in cloud_named(cloud).terraform.PARTS_OF_A_VM.items()
        }
        return [
            one.address for one in self.stored if one.values.get(fields.get(one.type, "")) in doomed
        ]

    @property
    def guards(self) -> list[str]:
        """What makes a plan refuse to drop a retained disk."""
        return [one.address for one in self.stored if one.is_terraform_data("retained")]

    def outcome_of(self, log: Log, keys: Keys) -> Outcome:
        errors = tuple(self._error(at, text, log, keys) for at, text in log.errors)
        steps = tuple(self._steps(log, keys))
        return Outcome({}, errors, steps, tuple(log.warnings), interrupted=log.interrupted)

    def _error(self, at: str, text: str, log: Log, keys: Keys) -> EngineError:
        cloud = None if at.startswith("module.") else self.cloud
        if not (at or cloud):
            deleting = {address for address, action in log.failed.items() if action == "delete"}
            owners = {key for address in deleting for key in keys_at(address, self.keys)}
            cloud = next((one.placement.cloud for one in self.machines if one.key in owners), None)
        if ".data." in at and (owners := keys_at(at, keys)):
            return EngineError(f"data.{at.partition('.data.')[2]}: {text}", owners, is_look_up=True)
        return EngineError(text, keys_at(at, keys), cloud, log.failed.get(at) == "create")

    def _steps(self, log: Log, keys: Keys) -> Iterator[Step]:
        held = {resource.name: resource for resource in self.state.resources}
        groups = {one.vm.address for one in self.machines if one.vm and one.number == GROUP}
        for address, (word, type_, was_at) in log.changes.items():
            action = ACTIONS.get(word)
            if action is None or type_ == "terraform_data":
                continue
            # One that another run has made has no id here, and so no consent.
            resource = held.get(was_at) or CloudResource(address, type_, "", role=role_of(type_))
            first = action == "replace" and address not in groups
            yield Step(action, replace(resource, name=address), keys_at(address, keys), (), first)


def _before_moves(resource: Resource, log: Log) -> Resource:
    """As the state has it. A plan shows it where the `moved` blocks will put it."""
    change, own = log.changes.get(resource.address), resource.address.removeprefix(resource.module)
    is_moved_whole = change and resource.module and change.was_at.endswith(own)
    return (
        replace(resource, module=change.was_at.removesuffix(own))
        if change and is_moved_whole
        else resource
    )


def _owner(keys: Sequence[str]) -> str | None:
    """What a whole fleet shares belongs to the fleet."""
    return None if not keys else keys[0] if len(keys) == 1 else unit_of(keys[0])


def _drift_in(change: Mapping[str, Any]) -> str | None:
    name = change["address"].rpartition(f"{change['type']}.")[2].partition("[")[0]
    before, after = change["change"]["before"], change["change"]["after"]
    if after is None:
        return f"its {name} is gone"
    # Only names are given, since a value may be secret. A refresh also fills in what was unset.
    changed = sorted(
        field for field, was in before.items() if was and has_drifted(field, was, after.get(field))
    )
    return f"its {name} has another {', '.join(changed)}" if changed else None
