"""The `StackDriver` for one Pulumi stack: one of a manifest's, or a team's own program's."""

import json
import shlex
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from pathlib import Path

from provider_lib.clouds import cloud_named
from provider_lib.components.run import Report, Run, read_reports
from provider_lib.deploy.driver import Acting, Outcome, Proposal, RunSettings, Work
from provider_lib.deploy.rollout import Rollout
from provider_lib.deploy.shared_vms import check_unshared
from provider_lib.deploy.steps import Step
from provider_lib.engines.pulumi import logs, saved_plan
from provider_lib.engines.pulumi.accounts import check_providers, with_stale_credentials_named
from provider_lib.engines.pulumi.claim import check_claim
from provider_lib.engines.pulumi.events import Log
from provider_lib.engines.pulumi.leftovers import (
    Leftovers,
    identity,
    unshielded,
    with_parts_tied,
    without_the_deleted,
)
from provider_lib.engines.pulumi.login import acting_in
from provider_lib.engines.pulumi.project import Deployment
from provider_lib.engines.pulumi.released import Released
from provider_lib.engines.pulumi.workspace import Export, Operation
from provider_lib.engines.scratch import scratch_folder
from provider_lib.errors import VmfitError
from provider_lib.planner.run_options import RunOptions
from provider_lib.state.accounts import accounts_on, holdings_in
from provider_lib.state.baseline import Baseline
from provider_lib.state.observed import State
from provider_lib.state.pulumi_export import (
    cloud_resource,
    exists,
    is_in_a_cloud,
    machines_in,
    read_stack,
    section,
    valuables_in,
)
from provider_lib.state.stack import CloudResource, StackState
from provider_lib.store.keys import bare_name, cloud_of
from provider_lib.store.lock import Locked

_ONLY_FOR_UP = ("--continue-on-error", "--skip-preview", "--yes", "-y")


class PulumiDriver:
    def __init__(
        self, deployment: Deployment, name: str, exports: dict[str, Export], settings: RunSettings
    ) -> None:
        """A deployment's drivers share `exports`, since each one's program plans on them all."""
        self.name, self.cloud = name, cloud_of(name) if deployment.manifest else None
        self.state = StackState()
        self._deployment, self._workspace, self._exports = deployment, deployment.workspace, exports
        self._progress, self._read_only = settings.progress, settings.read_only
        self._flags, self._plan_file = settings.flags, settings.scratch / f"{self.cloud}-plan.json"
        self._exists = name in deployment.existing
        self._drift: dict[str, list[str]] = {}
        self._earlier: set[tuple[str, str]] = set()
        self._declared: set[str] = set()
        self._violations: set[str] = set()
        self._released: dict[str, Released] = {}
        self._unsaved: Export | None = None
        """The backend's state, while a refresh has found what it does not know."""
        self._has_found_all = self._is_account_checked = False

    @property
    def _export(self) -> Export:
        return self._exports.get(self.name, {"deployment": {}})

    @property
    def _resources(self) -> list[dict]:
        return section(self._export, "resources")

    def read(self) -> None:
        if self._exists:
            self._hold(self._workspace.export(self.name))

    def _hold(self, export: Export) -> None:
        self._exports[self.name] = export
        self.state = read_stack(self.name, export)
        if self._drift:
            machines = State.holding(
                (key, replace(observed, drift=tuple(self._drift.get(key, ()))))
                for key, observed in self.state.machines
            )
            self.state = replace(self.state, machines=machines)

    def refresh(self) -> Outcome:
        self._progress(f"Refreshing the stack {self.name}.")
        log = self._workspace.run("preview_refresh", self.name)
        if log.waited or self._unsaved:
            self.read()
        stored = self._export
        self._drift |= logs.drift_in(log)
        self._unsaved = stored if logs.found_news(log) else None
        self._hold(logs.as_refreshed(stored, log) if self._unsaved else stored)
        is_whole = len(self._resources) == len(section(stored, "resources"))
        self._has_found_all = is_whole and not log.failed
        self._earlier = set(map(identity, self._resources))
        outcome = Outcome(errors=logs.errors_in(log, ()), interrupted=log.interrupted)
        return with_stale_credentials_named(outcome, stored)

    def save_refresh(self) -> Outcome:
        is_under_way = section(self._export, "pending_operations")
        if self._read_only or not (self._unsaved or is_under_way):
            return Outcome()
        log = self._workspace.run("refresh", self.name)
        self._unsaved = None
        self.read()
        self._check_no_pending_creates()
        return Outcome(errors=logs.errors_in(log, ()), interrupted=log.interrupted)

    def check_account(self) -> None:
        """A preview or an `up` needs no call of this: the program asks its own providers."""
        stored = self._unsaved or self._export
        unproven = {
            provider: holdings
            for provider, holdings in holdings_in(stored).items()
            if not self._has_found_all or cloud_named(holdings[0].cloud).account.IS_IN_IDS
        }
        if unproven and not self._is_account_checked:
            check_providers(self._workspace, self.name, stored, unproven)
        self._is_account_checked = True

    def acting(self, cloud: str) -> Acting:
        reveal = partial(self._workspace.config, self.name) if self._exists else dict
        acting = acting_in(self._deployment.project, self.name, cloud, self._flags, reveal)
        held = (one for its in holdings_in(self._export).values() for one in its)
        return replace(acting, accounts=accounts_on(cloud, held))

    def deployment_scopes(self) -> list[str]:
        return [f"{self._deployment.project_name}/{bare_name(self.name)}"]

    def preview(self, work: Work) -> Proposal:
        self._progress(f"Previewing the stack {self.name}.")
        # A read-only refresh left the state as it was, so the preview must make its own.
        flags = ["--refresh"] * (self._read_only and bool(self._drift))
        has_plan = bool(self.state.valuables) and not self._read_only
        flags += self._replacing(work.options)
        flags += [f"--save-plan={self._plan_file}"] * has_plan
        log, outcome = self._run_program("preview", work.options, flags)
        self._check_unshared(outcome.steps)
        if has_plan and not log.failed:
            saved_plan.keep_only_steps(self._plan_file, log)
        up = partial(self._up, work.options, self._plan_file if has_plan else None)
        is_idle = not self._drift and logs.changes_nothing(log, self._resources)
        return Proposal(outcome, up, checks_baseline=self.cloud is not None, is_idle=is_idle)

    def apply(self, work: Work, previewed: Proposal | None, *, at_stake: bool) -> Proposal:
        if mended := without_the_deleted(self._export):
            return self._rewriting(mended)
        losing_vms = _losing_vms(previewed) if previewed else ()
        if losing_vms and (tied := with_parts_tied(self._export, losing_vms)):
            return self._rewriting(tied)
        if self._has_only_leftovers(work):
            return self.remove()
        if previewed or at_stake:
            return previewed or self.preview(work)
        # Only a manifest's program is sure to have a machine, and so to check the baseline.
        up = partial(self._up, work.options, None)
        return Proposal(Outcome(), up, checks_baseline=self.cloud is not None)

    def clean_up(self, keys: Collection[str] | None, disposable: Set[str]) -> Proposal | None:
        # What an engine was doing when it was cut off may be using any of them.
        if section(self._export, "pending_operations"):
            return None
        machines = machines_in(self.name, self._export)
        leftovers = Leftovers(self._resources, machines, self._declared, self._earlier, disposable)
        urns = leftovers.unwanted(keys or ())
        # Even what cannot go yet must not be retained when a later attempt replaces it.
        if unguarded := unshielded(self._export, urns):
            return self._rewriting(unguarded)
        urns = leftovers.removable(urns)
        # The next good `up` removes a network by itself, which saves a run of the engine.
        if not (urns := urns if keys is None else leftovers.in_the_way(urns)):
            return None
        return self._destroying("Removing what failed attempts left in", urns)

    def release(self, key: str, disk_ids: Collection[str]) -> Proposal | None:
        """A machine that has run keeps its network and address through any clean-up."""
        if not (released := Released.of(self._export, disk_ids)).disks:
            return None
        self._released[key] = released
        return self._rewriting(released.taken_from(self._export))

    def take_back(self, key: str) -> Proposal | None:
        released = self._released.pop(key, None)
        whole = released and released.put_back_in(without_the_deleted(self._export) or self._export)
        return self._rewriting(whole) if whole else None

    def remove(self) -> Proposal:
        if tied := with_parts_tied(self._export):
            return self._rewriting(tied)
        if not self._resources:
            self._check_no_pending_creates()
        return replace(self._destroying("Emptying", None), is_idle=not self._resources)

    def entries(self, options: RunOptions) -> Locked:
        """What a team's own program would lock, for `vmfit lock`."""
        _, outcome = self._run_program("preview", options, locking=True)
        return outcome.unless_failed().entries

    def _replacing(self, options: RunOptions) -> list[str]:
        keys = options.recreate - options.hold
        machines = machines_in(self.name, self._export) if keys else ()
        return [f"--replace={one.vm_urn}" for one in machines if one.vm_urn and one.key in keys]

    def _has_only_leftovers(self, work: Work) -> bool:
        """All of them this run's. To destroy them needs no program, and so less time."""
        launches = work.plan.launches() if work.plan else None
        if launches is None or any(one.placement.cloud == self.cloud for one in launches):
            return False
        has_vm = any(observed.has_vm for _, observed in self.state.machines)
        return not has_vm and self._earlier.isdisjoint(map(identity, self._resources))

    def _up(self, options: RunOptions, plan_file: Path | None, baseline: Baseline) -> Outcome:
        self._progress(f"Deploying the stack {self.name}.")
        flags = [f"--plan={plan_file}"] if plan_file else []
        flags += self._replacing(options)
        log, outcome = self._run_program("up", options, flags, baseline=baseline)
        if log.failed and (broken := logs.broken_urns(log)):
            self.read()
            half_made = (one for one in self._resources if one["urn"] in broken)
            ids = {cloud_resource(one).id for one in half_made if one.get("initErrors")}
            outcome = replace(outcome, made=outcome.made | ids)
        errors = saved_plan.causes_among(outcome.errors)
        # The next preview sees what this one could not, unless it has just failed to.
        violations = {one.text for one in errors if saved_plan.is_violation(one)}
        if not violations - self._violations:
            return replace(outcome, errors=errors)
        self._violations |= violations
        others = tuple(one for one in errors if one.keys and one.text not in violations)
        return replace(outcome, errors=others, unfinished=not others)

    def _destroying(self, verb: str, urns: Collection[str] | None) -> Proposal:
        doomed = (one for one in self._resources if urns is None or one["urn"] in urns)
        steps = tuple(Step.deleting(cloud_resource(one)) for one in doomed if exists(one))
        self._check_unshared(steps)

        def destroy(_: Baseline) -> Outcome:
            self._progress(f"{verb} the stack {self.name}.")
            targets = [f"--target={urn}" for urn in sorted(urns or ())]
            log = self._workspace.run("destroy", self.name, flags=targets)
            if section(self._export, "pending_operations") and not log.interrupted:
                self.read()
                self._check_no_pending_creates()
            return logs.outcome_of(log, (), self.state)

        return Proposal(Outcome(steps=steps), destroy)

    def _rewriting(self, export: Export) -> Proposal:
        def rewrite(_: Baseline) -> Outcome:
            self._workspace.rewrite(self.name, export)
            return Outcome(unfinished=True)

        return Proposal(Outcome(), rewrite)

    def _run_program(
        self,
        operation: Operation,
        options: RunOptions,
        flags: Sequence[str] = (),
        *,
        baseline: Baseline | None = None,
        locking: bool = False,
    ) -> tuple[Log, Outcome]:
        if not self._exists:
            self._workspace.create(self.name, self._deployment.project_name)
            self._exists = True
        theirs = [one for one in self._flags if operation == "up" or one not in _ONLY_FOR_UP]
        with scratch_folder() as scratch:
            states = None if baseline else _written(self._exports, scratch)
            run = Run(
                scratch / "reports.jsonl", options, states, baseline, locking, self._deployment.home
            )
            env = run.environment() | (saved_plan.ENVIRONMENT if flags else {})
            with self._deployment.serve(env) as serving:
                log = self._workspace.run(operation, self.name, env, [*theirs, *flags, *serving])
            reports: list[Report] = read_reports(run.report)
        self._declared.update(urn for report in reports for urn in report.urns)
        outcome = logs.outcome_of(log, reports, self.state)
        if self.cloud:  # The rollout has planned the manifest itself.
            outcome = replace(outcome, planned={one.key: one for one in outcome.refused})
        return log, outcome

    def _check_unshared(self, steps: Sequence[Step]) -> None:
        parents = {one["id"]: one["parent"] for one in self._resources if one.get("importID")}

        def other_stacks() -> dict[str, tuple[CloudResource, ...]]:
            others = self._deployment.other_stacks
            return {bare_name(one): valuables_in(self._workspace.export(one)) for one in others}

        def forgetting(vm: CloudResource) -> str:
            command = self._workspace.command_for("state delete", self.name)
            return f"{command} --target-dependents {shlex.quote(parents[vm.id])}"

        check_unshared(
            [one for one in steps if one.resource.key], parents, other_stacks, forgetting
        )

    def _check_no_pending_creates(self) -> None:
        """Only the cloud knows whether they exist, and to go on could make each a second time."""
        pending = section(self._export, "pending_operations")
        resources = (one["resource"] for one in pending if one["type"] == "creating")
        if listed := [f"  {cloud_resource(one)}\n" for one in resources if is_in_a_cloud(one)]:
            # Not --import-pending-creates, which on Pulumi 3.125 forgets them just the same.
            command = self._workspace.command_for("refresh", self.name)
            raise VmfitError(
                f"A killed run was creating these, and the cloud may have them:\n{''.join(listed)}"
                "Nothing more is made until that is settled. Delete any of them that you find in "
                f"the cloud, then run `{command} --clear-pending-creates --yes`."
            )


def pulumi_rollout(deployment: Deployment, settings: RunSettings) -> Rollout:
    exports: dict[str, Export] = {}
    drivers = [PulumiDriver(deployment, name, exports, settings) for name in deployment.stacks]
    chosen = [driver for driver in drivers if driver.name in deployment.chosen]
    rollout = Rollout(deployment.project, deployment.name, deployment.manifest, drivers, chosen)
    check_claim(rollout, drivers, settings)
    return rollout


def _losing_vms(proposal: Proposal) -> set[str | None]:
    """The keys of those that keep their names."""
    losses = (one for one in proposal.preview.steps if one.takes_away and one.resource.role == "vm")
    return {one.resource.key for one in losses if one.resource.key in one.keys}


def _written(exports: Mapping[str, Export], folder: Path) -> dict[str, Path]:
    paths = {stack: folder / f"{number}.json" for number, stack in enumerate(exports)}
    for stack, path in paths.items():
        path.write_text(json.dumps(exports[stack]), encoding="utf-8")
    return paths
