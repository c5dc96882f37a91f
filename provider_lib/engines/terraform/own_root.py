"""The `StackDriver` for a team's own HCL, where a failover is a change to the placements file."""

from collections.abc import Collection, Sequence, Set
from dataclasses import replace
from functools import partial
from pathlib import Path

from provider_lib.deploy.driver import Outcome, Proposal, RunSettings, Work
from provider_lib.engines.terraform.driver import RootDriver
from provider_lib.engines.terraform.settling import Settled, keep, settle
from provider_lib.engines.terraform.workspace import Log
from provider_lib.errors import SpecError, VmfitError, some_of
from provider_lib.planner.planned_change import PlannedChange, planned_changes
from provider_lib.planner.run_options import RunOptions
from provider_lib.project.project import Project
from provider_lib.state.baseline import Baseline
from provider_lib.store.keys import unit_of
from provider_lib.store.lock import LockError
from provider_lib.terraform.placing import Placer, Placing


class OwnRoot(RootDriver):
    def __init__(self, project: Project, binary: str, folder: Path, settings: RunSettings) -> None:
        super().__init__(project, "the root module", None, binary, folder, settings)
        self._placer = Placer(project, folder)
        self._saved: Settled | None = None
        """What the plan file holds, while that is a clean plan of the state as it is."""
        self._failed: set[str] = set()

    def plan_to_refresh(self) -> Log:
        """No stale file or guard may keep a refresh from the machines. A preview tells of those."""
        log, _, placing = self._settle(RunOptions(only_looks=True))
        if placing and placing.plan.refusals:
            return Log(log.interrupted)
        return self._past_guards(log, self.keys.values())

    def deployment_scopes(self) -> list[str]:
        held = (machine.planned["scope"] for machine in self.machines)
        return self._placer.deployment_scopes(self.workspace.name(), held)

    def propose(self, work: Work) -> Proposal:
        # A batch could hold back a placement, but not an image or user data, which are references.
        if set(map(unit_of, work.options.hold)) - self._failed:
            raise SpecError("this needs a manifest. Here, use -target.", ("--batch",))
        log, _, placing = self._settle(work.options, self.replacing(work))
        if placing is None:
            return Proposal(self.outcome_of(log, self.keys), lambda _: Outcome())
        planned, log = self._planned(placing), self._past_guards(log, work.options.carried)
        if refused := {key: one for key, one in planned.items() if one.refusal}:
            self._failed.update(refused)
            return Proposal(Outcome(refused), lambda _: Outcome())
        skips = (one.skipped for one in planned.values() if one.skipped)
        if work.options.frozen and (skip := next(skips, None)):
            raise LockError(
                "With --frozen, only what the placements file says may be deployed, and the "
                f"account would refuse it. Without --frozen, {skip.text}\n  {skip.fix or ''}"
            )
        if work.options.frozen and placing.edits:
            names = some_of([edit.name for edit in placing.edits], 6)
            raise LockError(
                f"With --frozen, only what the placements file says may be deployed, and it is out "
                f"of date for {names}. Run `vmfit lock` with this engine, and commit the file."
            )
        keys, write = self.keys | placing.keys, partial(keep, self.workspace, placing)
        proposal = self.proposal_of(log, keys, "Deploying the root module.", write)

        def carry_out(baseline: Baseline) -> Outcome:
            self._saved = None
            done = proposal.carry_out(baseline)
            self.read()
            self._placer.see_state(self.stored)
            self._failed.update(unit_of(key) for error in done.errors for key in error.keys)
            return replace(done, planned=planned)

        preview = replace(proposal.preview, planned=planned, warnings=tuple(placing.warnings))
        return Proposal(preview, carry_out)

    def see_edited_state(self) -> None:
        self._saved = None
        self._placer.see_state(self.stored)

    def removal_of(self, addresses: Set[str]) -> Proposal | None:
        self._saved = None
        return super().removal_of(addresses)

    def sweep(self, modules: Set[str]) -> Proposal | None:
        if not (dead := modules - {machine.module for machine in self.anchored}):
            return None
        self._saved = None
        targets = (f"-target={module}" for module in sorted(dead))
        log = self.workspace.plan(self.plan_file, "-destroy", *targets)
        # A targeted destroy also takes whatever depends on its target.
        ours = tuple(f"{module}." for module in dead)
        if theirs := [at for at in log.changes if at in self.earlier and not at.startswith(ours)]:
            raise VmfitError(f"To remove it would also remove {', '.join(theirs)}.")
        proposal = self.proposal_of(log, self.keys, "Removing what failed attempts left.")

        def carry_out(baseline: Baseline) -> Outcome:
            done = proposal.carry_out(baseline)
            self._placer.see_state(self.stored)
            self._placer.put_back(dead)
            return done

        return replace(proposal, carry_out=carry_out)

    def _settle(self, options: RunOptions, flags: Sequence[str] = ()) -> Settled:
        def place() -> Placing:
            return self._placer.place(options, gone=self._discarded)

        saved, theirs = None if flags else self._saved, self.workspace.plan_flags
        self.workspace.plan_flags = [*theirs, *flags]
        try:
            settled = settle(self.workspace, self.plan_file, self._placer, place, saved=saved)
        finally:
            self.workspace.plan_flags = theirs
        self._saved = settled if settled.shown and not (settled.log.errors or flags) else None
        if variables := settled.shown.get("variables"):
            self.variables = {name: it["value"] for name, it in variables.items() if "value" in it}
        return settled

    def _past_guards(self, log: Log, keys: Collection[str]) -> Log:
        """For a plan that is not applied, as a carry's before it releases the disks and guards."""
        disks = (disk for one in self.machines if one.key in keys for disk in one.disks)
        guards = self._guards_of(disks)
        errors = [one for one in log.errors if guards.isdisjoint(one[1].split())]
        return replace(log, errors=errors)

    def _planned(self, placing: Placing) -> dict[str, PlannedChange]:
        """Until a `moved` block is applied, the state knows a machine by its former address."""
        planned = planned_changes(placing.plan, placing.manifest)
        for key, one in planned.items():
            if (
                one.required
            ):  # Its subnets are references, which the planner has only stand-ins for.
                planned[key] = replace(one, required=one.required.with_unknown_subnets())
        stored = {(one.planned["scope"], one.number): one.key for one in self.machines}
        for machine in self._placer.machines:
            former = stored.get((machine.planned["scope"], machine.number), machine.key)
            if former != machine.key and machine.key in planned:
                planned[machine.key] = replace(planned[machine.key], former_key=former)
        return planned
