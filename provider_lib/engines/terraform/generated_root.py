"""The `StackDriver` for one of a manifest's stacks under OpenTofu or Terraform: a root of ours."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from provider_lib.clouds import CLOUDS
from provider_lib.deploy.driver import Outcome, Proposal, RunSettings, Work
from provider_lib.deploy.shared_vms import check_unshared
from provider_lib.engines.terraform.accounts import checked_plan
from provider_lib.engines.terraform.driver import Keys, RootDriver
from provider_lib.engines.terraform.workspace import Log
from provider_lib.planner.adopted import holders_in, taken_elsewhere, vm_identity
from provider_lib.planner.plan import present_key
from provider_lib.project.project import Project
from provider_lib.spec.manifest import Manifest
from provider_lib.state.stack import CloudResource
from provider_lib.store.keys import cloud_of, stack_of
from provider_lib.terraform import roots
from provider_lib.terraform.folders import ROOT_FILE, ROOTS_FOLDER
from provider_lib.terraform.module_call import ModuleCall, calls_of, label_of
from provider_lib.terraform.module_settings import deployment_scope
from provider_lib.terraform.renames import first_names_in_state
from provider_lib.terraform.resources import role_of
from provider_lib.terraform.root_identity import Identity, check_deployment, identity_of
from provider_lib.terraform.state import ModuleMachine
from provider_lib.terraform.written_root import WrittenRoot


class GeneratedRoot(RootDriver):
    manifest: Manifest
    identity: Identity
    kept: Sequence[str] = ()
    """What `vmfit terraform` has had this root leave in the cloud. A run does that itself."""
    first_names: Mapping[str, str]
    """As the deployment's roots and states had them when this run began."""
    _written: Sequence[ModuleCall] | None = None

    def deployment_scopes(self) -> list[str]:
        return [deployment_scope(self.identity.scope)]

    def propose(self, work: Work) -> Proposal:
        assert work.plan is not None
        every_call = calls_of(work.plan, self.manifest, self.identity.scope, self.first_names)
        calls = [self._held(call, work) for call in every_call if call.cloud == self.cloud]
        self._check_imports(calls)
        if work.only is None:
            return self._propose(calls, self.replacing(work), f"Deploying {self.name}.")
        modules = {call.address for call in calls if call.name in work.only}
        if self._written is not None:
            alive = {machine.module for machine in self.anchored}
            modules |= {machine.module for machine in self.machines} - alive
        if not modules:
            return Proposal(Outcome(), lambda _: Outcome(), is_idle=True)
        # The engine refuses to target anything while a move is left out.
        stored = {machine.module for machine in self.machines}
        for call in calls:
            modules.update(call.addresses if stored.intersection(call.addresses[:-1]) else ())
        flags = [*_targets(modules), *self.replacing(work)]
        return self._propose(calls, flags, f"Deploying {self.name}.")

    def sweep(self, modules: Set[str]) -> Proposal | None:
        if self._written is None:
            return None
        alive = {(machine.module, machine.number) for machine in self.anchored}
        calls = list(filter(None, (call.only(alive) for call in self._written)))
        news = f"Removing what failed attempts left in {self.name}."
        return self._propose(calls, _targets(modules), news)

    def see_edited_state(self) -> None:
        """Each proposal is planned afresh."""

    def _propose(self, calls: list[ModuleCall], flags: list[str], news: str) -> Proposal:
        def prepare() -> None:
            self.project.lock.edit(self.identity.deployment, self.identity.stamped)
            self.write(calls)
            self._written = calls

        with self._trial_root(calls):
            log = self.workspace.plan(self.plan_file, *flags)
        log.warnings.extend(warning for call in calls for warning in call.warnings)
        keys = self.keys | {at: key for call in calls for at, key in call.keys.items()}
        return self.proposal_of(log, keys, news, prepare)

    def _held(self, call: ModuleCall, work: Work) -> ModuleCall:
        """A machine on hold is sent what it had."""
        return call.holding(
            one for one in self.machines if self._present_key(one) in work.options.hold
        )

    def guards_against(self, log: Log) -> list[str]:
        """They are for an apply by hand. A run keeps retained disks itself."""
        stopping = []
        for _, text in log.errors:
            named = [
                one for one in self.guards if {one, self._present_address(one)} & {*text.split()}
            ]
            if not (named and "prevent_destroy" in text):
                return []
            stopping += named
        return stopping

    def _present_address(self, address: str) -> str:
        for one in self.machines:
            if address.startswith(f"{one.module}."):
                label = label_of(present_key(one.record["name"], self.manifest))
                return f"module.{label}{address.removeprefix(one.module)}"
        return address

    def proposal_of(
        self, log: Log, keys: Keys, news: str, prepare: Callable[[], None] = lambda: None
    ) -> Proposal:
        adopted = {one.id: one.module for one in self.stored if one.name == "adopted"}
        check_unshared(
            self.outcome_of(log, keys).steps,
            adopted,
            self._other_adopters,
            lambda vm: self.workspace.command_for("state", "rm", adopted[vm.id]),
        )
        return super().proposal_of(log, keys, news, prepare)

    def _check_imports(self, calls: Sequence[ModuleCall]) -> None:
        """The planner has only the lock to go by, which may be lost."""
        held = {vm_identity(one.id) for one in self.state.valuables}
        ids = {call.name: call.settings["adopted"] for call in calls}
        new = {name: vm for name, vm in ids.items() if vm and vm_identity(vm) not in held}
        holders = holders_in(self._other_adopters()) if new else {}
        for name, vm in new.items():
            if other := holders.get(vm_identity(vm)):
                assert self.cloud
                raise self.manifest.locate(taken_elsewhere(self.cloud, vm, name, other), name)

    def _other_adopters(self) -> dict[str, list[CloudResource]]:
        """By name, the VMs of the other deployments' roots on this cloud."""
        held = {}
        for path in self.workspace.folder.parent.glob(f"*/{ROOT_FILE}"):
            if path.parent.name != self.name and cloud_of(path.parent.name) == self.cloud:
                workspace = self.workspace.at(path.parent)
                workspace.prepare()
                held[path.parent.name] = [
                    CloudResource(one.module.removeprefix("module."), one.type, one.id, role="vm")
                    for one in workspace.resources()
                    if role_of(one.type) == "vm"
                ]
        return held

    def _present_key(self, machine: ModuleMachine) -> str:
        return present_key(machine.key, self.manifest)

    def plan_to_refresh(self) -> Log:
        plan = partial(self.workspace.plan, self.plan_file)
        log = checked_plan(self.workspace.folder, self.holdings, plan)
        log = replace(log, errors=[]) if self.guards_against(log) else log
        if not (log.errors or log.interrupted):
            self.unchecked.clear()
        return log

    def write(self, calls: Sequence[ModuleCall]) -> None:
        assert self.cloud
        folder = self.workspace.folder
        if any(not (folder / "modules" / call.module_settings.module).exists() for call in calls):
            self.workspace.needs_providers()
        roots.write_root(
            folder, roots.root_files(folder, self.cloud, calls, self.identity, self.kept)
        )
        self.workspace.prepare()

    @contextmanager
    def _trial_root(self, calls: list[ModuleCall]) -> Iterator[None]:
        """Afterwards the root is as it was, so that an apply by hand never carries this out."""
        folder = self.workspace.folder
        before = roots.files_in(folder)
        try:
            self.write(calls)
            yield
        finally:
            if folder / ROOT_FILE in before:
                roots.put_back(folder, before)
                self.workspace.prepare()
            else:
                self.write([])


def open_roots(
    project: Project, manifest: Manifest, binary: str, settings: RunSettings
) -> list[GeneratedRoot]:
    """One for each cloud, whether or not its folder exists yet."""
    deployment = manifest.deployment
    folders = {cloud: project.root / ROOTS_FOLDER / stack_of(deployment, cloud) for cloud in CLOUDS}
    written = {at: root for at in CLOUDS if (root := WrittenRoot.read(folders[at], at))}
    check_deployment(project, manifest, written.values())
    drivers, identity = [], identity_of(project, deployment, written.values())
    for cloud, folder in folders.items():
        driver = GeneratedRoot(project, folder.name, cloud, binary, folder, settings)
        driver.manifest, driver.identity = manifest, identity
        drivers.append(driver)
        if cloud in written:
            driver.kept = written[cloud].kept
            driver.workspace.prepare()
        elif folder.is_dir():  # As in a clone with only the team's backend.
            driver.write([])
        driver.read()
    machines = [machine for driver in drivers for machine in driver.machines]
    scope = next((machine.record["scope"] for machine in machines), None)
    stored = identity_of(project, deployment, written.values(), scope)
    first_names = {
        name: first for one in written.values() for name, first in one.first_names.items()
    }
    first_names |= first_names_in_state(machines)
    for driver in drivers:
        driver.identity, driver.first_names = stored, first_names
        # An empty root must not hand `vmfit terraform` a scope that the state has since refuted.
        if stored != identity and driver.cloud not in written and driver.workspace.folder.is_dir():
            driver.write([])
    return drivers


def _targets(modules: Set[str]) -> list[str]:
    return [f"-target={module}" for module in sorted(modules)]
