"""`Rollout`: one attempt at a deployment, over all of its stacks, under any engine.

A team's own program or root is the case of one stack, which places its machines itself.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

from provider_lib.clouds import CLOUDS
from provider_lib.deploy.driver import (
    Acting,
    EngineError,
    Interrupted,
    Outcome,
    Proposal,
    StackDriver,
    Work,
)
from provider_lib.deploy.pacing import Clock, Patience
from provider_lib.deploy.redaction import redact
from provider_lib.deploy.restarts import with_starts_foretold
from provider_lib.deploy.route import Route
from provider_lib.deploy.stacks import Stacks
from provider_lib.deploy.steps import Step, amend
from provider_lib.deploy.vanished import Vanished, gone, vanished
from provider_lib.errors import VmfitError
from provider_lib.placement import Placement
from provider_lib.planner.launch_checks import check_launches
from provider_lib.planner.plan import Plan, plan_manifest, present_key
from provider_lib.planner.planned_change import planned_changes
from provider_lib.planner.run_options import RunOptions
from provider_lib.project.project import Project
from provider_lib.spec.manifest import Manifest
from provider_lib.state.baseline import Baseline, ChangedError
from provider_lib.state.kept_disks import KeptDisk, kept_disks
from provider_lib.state.reconcile import Current, reconcile
from provider_lib.state.stack import CloudResource
from provider_lib.store.keys import unit_of
from provider_lib.store.lock import Locked
from provider_lib.store.locked_disk import LockedDisk

# Each operation but the last prepares the state, or reveals resources that no preview could show.
_MOST_OPERATIONS = 20


class Rollout:
    def __init__(
        self,
        project: Project,
        deployment: str,
        manifest: Manifest | None,
        drivers: Sequence[StackDriver],
        chosen: Sequence[StackDriver],
    ) -> None:
        """`drivers` has all the deployment's stacks, and `chosen` those that the command is for."""
        self.project, self.deployment, self.manifest = project, deployment, manifest
        self.chosen, self._stacks = chosen, Stacks(project, deployment, drivers)
        self.gate = self._stacks.gate
        self.can_skip = manifest is not None
        """Whether machines can be left out. A team's own code may use any of them."""
        self.patience: Callable[[], Patience] = partial(Patience, Clock(), lambda _: None)
        """Gives each removal its waits."""
        self.earlier_lock = self._stacks.record.read()
        self._followed: set[str] = set()
        self._stacks.concerns = self._followed if len(chosen) < len(drivers) else None
        self._done: dict[str, Hashable] = {}
        self._previewed: dict[str, tuple[Hashable, RunOptions, Proposal]] = {}
        self._touched: list[StackDriver] = []
        self._given_up: set[str] = set()
        self._in_transit: set[str] = set()

    def running(self) -> dict[str, Current]:
        current = sorted(self._stacks.current.items(), key=lambda one: self._is_present(one[0]))
        return {self.present_key(key): one for key, one in current if one.has_vm}

    def copies(self) -> list[tuple[str, Current]]:
        """Each machine that a state holds a VM or a disk of, and twice while it moves."""
        entries, context = self._stacks.record.read().machines, self.project.context()
        return [
            (self.present_key(key), reconcile(one, entries.get(key), context))
            for key, one in self._stacks.state
            if not one.group
        ]

    def clouds(self, only_chosen: bool) -> list[str]:
        stacks = self.chosen if only_chosen else self._stacks.drivers
        return [cloud for cloud in CLOUDS if any(one.cloud in (None, cloud) for one in stacks)]

    def deployment_scopes(self, cloud: str) -> list[str]:
        return self._driver_for(cloud).deployment_scopes()

    def present_key(self, key: str) -> str:
        """A machine goes by its entry's name, though the state or the lock has yet to learn it."""
        return present_key(key, self.manifest) if self.manifest else key

    def _is_present(self, key: str) -> bool:
        return self.present_key(key) == key

    def anchored(self) -> set[str]:
        """The machines that have a VM or a disk, whole or half made, or are being carried."""
        return {self.present_key(key) for key, _ in self._stacks.state} | self._in_transit

    def current(self, key: str) -> Current | None:
        """What a machine has, though that be only its data disks."""
        return self._stacks.current.get(key)

    def lacking_disks(self) -> dict[str, Placement]:
        """As they are recorded, the machines that have fewer data disks in the state than that."""
        lacking = (one for stack in self.chosen for one in stack.state.lacking_disks.items())
        return {self.present_key(key): placed for key, placed in lacking}

    def may_have_released(self) -> set[str]:
        """The machines that lack a disk, or whose stack would not spare what a carry has left."""
        unspared = (key for stack in self.chosen for key in stack.state.beside_copies)
        return {*self.lacking_disks(), *map(self.present_key, unspared)}

    def kept_disks(self) -> list[KeptDisk]:
        held = (cloud_id for _, one in self._stacks.state for cloud_id in one.disk_ids.values())
        placements = (one.with_referred_ids for one in self._stacks.current.values())
        return kept_disks(
            self._stacks.record.read().disks, held, placements, self.project.context()
        )

    def stranded(self) -> list[CloudResource]:
        """What this run made for machines that are not up, and has not removed."""
        alive = {unit for key in self._stacks.current for unit in (key, unit_of(key))}
        held = (resource for stack in self._touched for resource in stack.state.resources)
        return [
            one for one in held if one.id in self.gate.made and one.key and one.key not in alive
        ]

    def has_something_to_lose(self) -> bool:
        return any(map(self._is_at_stake, self._stacks.drivers))

    def check_accounts(self) -> None:
        for stack in self.chosen:
            stack.check_account()

    def acting(self, cloud: str) -> Acting:
        return self._driver_for(cloud).acting(cloud)

    def _driver_for(self, cloud: str) -> StackDriver:
        return next(one for one in self._stacks.drivers if one.cloud in (None, cloud))

    def plan(self, options: RunOptions) -> Outcome:
        """What is known with no run of the engine, which of a team's own code is nothing."""
        return self._route(options)[1]

    def refresh(
        self, agree: Callable[[list[Vanished]], None] = lambda _: None
    ) -> tuple[EngineError, ...]:
        """Nothing has been shown yet, so what this finds is what the run has seen.

        `agree` is told what has vanished before any state forgets it, and may raise.
        """
        outcome, losses = Outcome(), []
        stacks = [stack for stack in self.chosen if stack.state.has_anything]
        for stack in stacks:
            before = stack.state
            outcome = _unless_interrupted(outcome + stack.refresh())
            if gone(before, stack.state):
                stack.check_account()
                losses += vanished(before, stack.state)
        agree(losses)
        for stack in stacks:
            outcome = _unless_interrupted(outcome + stack.save_refresh())
        self._stacks.accept()
        return outcome.errors

    def preview(self, options: RunOptions, *, only_guarding: bool = False) -> Outcome:
        """One that is `only_guarding` passes over a manifest's stacks that have nothing to lose."""
        self._previewed.clear()
        route, outcome = self._route(options)
        if route and not route.can_run:
            return outcome
        for stack in route.stacks() if route else self.chosen:
            signature = route and route.signature(stack)
            is_done = route and self._done.get(stack.name) == signature
            if is_done or (route and only_guarding and not self._is_at_stake(stack)):
                continue
            proposal = stack.preview(route.work_of(stack) if route else Work(options))
            if not proposal.preview.errors:
                self._previewed[stack.name] = signature, options, proposal
            outcome = _unless_interrupted(outcome + self._seen(stack, proposal, route, outcome))
        return with_starts_foretold(outcome, self.running())

    def apply(self, options: RunOptions, agree: Callable[[Outcome], None]) -> Outcome:
        """Plans afresh and carries that out, once. A machine that changes stacks is made first.

        `agree` is shown any loss that has no consent yet, and raises unless it is given.
        """
        route, outcome = self._route(options)
        failed: list[StackDriver] = []
        if route is None:
            return self._apply_to(self.chosen[0], None, options, outcome, agree)
        self._check_new_launches(route)
        while route.can_run and (stack := next(self._waiting(route, failed), None)):
            signature, errors_before = route.signature(stack), len(outcome.errors)
            outcome = self._apply_to(stack, route, options, outcome, agree)
            if len(outcome.errors) > errors_before or outcome.refused:
                failed.append(stack)
            else:
                self._done[stack.name] = signature
            # What has run may have used up a limit, or left a machine nowhere to go.
            route, _ = self._route(options)
            assert route is not None
        if route.can_run and not outcome.refused:
            self._finish(route, is_whole=not outcome.errors)
        return outcome

    def discard(self, keys: Collection[str]) -> None:
        """Removes what would tie these machines to where they failed, lock entries included."""
        as_stored = (key for key, _ in self._stacks.state if self.present_key(key) in keys)
        self._clean_up(self._stacks.drivers, {*keys, *as_stored})
        self._stacks.record.restore(self.earlier_lock, keys, self.running())
        self._stacks.accept_lock()

    def give_up(self, keys: Collection[str]) -> None:
        """The user has agreed that `discard` may take these machines, though they ran."""
        going = (one for key, one in self._stacks.state if self.present_key(key) in keys)
        ids = {cloud_id for one in going for cloud_id in one.ids}
        self._given_up |= ids
        self.gate.agreed |= ids

    def release(self, key: str, cloud: str, disks: Mapping[str, LockedDisk]) -> None:
        """Records these disks, by id, as kept, and has the state forget them."""
        self._in_transit.add(key)
        stack = self._driver_for(cloud)
        proposal = stack.release(key, disks.keys())

        # Within the operation, since the lock forgets a kept disk that it finds in a state.
        def let_go(baseline: Baseline) -> Outcome:
            self.record_kept(disks)
            return proposal.carry_out(baseline) if proposal else Outcome()

        self._edit_state(stack, Proposal(Outcome(), let_go))

    def take_back(self, key: str, cloud: str, disk_ids: Collection[str]) -> bool:
        """Says whether the state holds again these disks, which this run has released."""
        stack = self._driver_for(cloud)
        if proposal := stack.take_back(key):
            imports = (Step("import", CloudResource(key, "", one)) for one in disk_ids)
            done = Outcome(steps=tuple(imports))
            self._edit_state(
                stack, replace(proposal, carry_out=lambda seen: proposal.carry_out(seen) + done)
            )
        return proposal is not None

    def record_kept(self, disks: Mapping[str, LockedDisk]) -> None:
        self.project.lock.update_disks(self.deployment, disks)

    def forget_what_is_done(self) -> None:
        """Each stack is run again, though its machines are where they were."""
        self._previewed.clear()
        self._done.clear()

    def _edit_state(self, stack: StackDriver, proposal: Proposal) -> None:
        self._previewed.clear()
        self._done.pop(stack.name, None)
        self._stacks.carry_out(stack, proposal)

    def sweep(self) -> None:
        """Removes whatever else failed attempts have left."""
        self._clean_up(self._touched, None)

    def removals(self) -> list[Step]:
        """What `destroy` would do."""
        return [Step.deleting(one) for stack in self.chosen for one in stack.state.resources]

    def destroy(self) -> Outcome:
        """The caller has shown `removals`, and had them agreed to."""
        self.check_accounts()
        self.gate.agreed.update(step.resource.id for step in self.removals())
        outcome = Outcome()
        for stack in self.chosen:
            patience = self.patience()
            for _ in range(_MOST_OPERATIONS):
                proposal = stack.remove()
                done = proposal.preview
                if not (done.errors or done.interrupted or proposal.is_idle):
                    done = self._stacks.carry_out(stack, proposal)
                if not done.interrupted and patience.waits_out(done.errors):
                    done = replace(done, errors=(), unfinished=True)
                outcome = _unless_interrupted(outcome + done)
                if not done.unfinished:
                    break
        return outcome

    def _route(self, options: RunOptions) -> tuple[Route | None, Outcome]:
        if self.manifest is None:
            return None, Outcome()
        route = Route(self._plan, options, self._stacks.drivers, self.chosen, self._followed)
        planned = {
            key: one
            for key, one in planned_changes(route.plan, self.manifest).items()
            if unit_of(key) in self._followed
        }
        if not route.can_run:
            return route, Outcome({key: one for key, one in planned.items() if one.refusal})
        return route, Outcome(planned, warnings=tuple(route.plan.warnings))

    def _plan(self, options: RunOptions) -> Plan:
        assert self.manifest
        planner = self.project.planner(self.deployment, self._stacks.state, run_options=options)
        return plan_manifest(self.manifest, planner)

    def _check_new_launches(self, route: Route) -> None:
        """A stack with nothing to lose has no preview, and others may have run before it fails."""
        assert self.manifest
        if route.can_run and not self._touched:
            running = {unit_of(one.key) for one in route.plan.launches() if one.running}
            check_launches(self.manifest, route.plan, self._followed - running)

    def _waiting(self, route: Route, failed: Collection[StackDriver]) -> Iterator[StackDriver]:
        for stack in route.stacks():
            is_done = self._done.get(stack.name) == route.signature(stack)
            if not (is_done or stack in failed or route.only_hands_over(stack)):
                yield stack

    def _seen(
        self, stack: StackDriver, proposal: Proposal, route: Route | None, so_far: Outcome
    ) -> Outcome:
        """A stack's preview, with what its steps mean for each machine."""
        preview = proposal.preview
        # Nobody is asked to agree to a loss that another run's change has caused.
        if self.gate.unagreed(preview.steps):
            self._stacks.check(stack)
        # The old VM of a move goes in a later run of its stack, and is shown in this one.
        leaving = route.leaving(stack) if route else ()
        later = (Step.deleting(one) for one in stack.state.resources if one.key in leaving)
        steps = (*preview.steps, *later)
        planned = {**so_far.planned, **preview.planned}
        here = {key: now for key, now in self._stacks.current.items() if now.stack == stack.name}
        if not (preview.errors or preview.refused):
            planned = amend(planned, steps, here)
        return replace(preview, planned=planned, steps=steps)

    def _apply_to(
        self,
        stack: StackDriver,
        route: Route | None,
        options: RunOptions,
        so_far: Outcome,
        agree: Callable[[Outcome], None],
    ) -> Outcome:
        work = route.work_of(stack) if route else Work(options)
        *shown_for, previewed = self._previewed.pop(stack.name, (None, None, None))
        if shown_for != [route and route.signature(stack), options]:
            previewed = None
        so_far = self._with_new_places(so_far, route, stack)
        entries = _entries_in(route.plan.locked(), stack) if route else Locked()
        self._done.pop(stack.name, None)
        for _ in range(_MOST_OPERATIONS):
            proposal = stack.apply(work, previewed, at_stake=self._is_at_stake(stack))
            preview, previewed = proposal.preview, None
            if preview.errors or preview.refused or preview.interrupted:
                return _unless_interrupted(so_far + preview)
            if proposal.is_idle and route and self._stacks.record.has(route.plan.locked()):
                self._stacks.record.note_disks(stack.state.machines)
                return so_far
            if self.gate.unagreed(preview.steps):
                agree(self._seen(stack, proposal, route, so_far))
            self._touched += [stack] * (stack not in self._touched)
            done = self._stacks.carry_out(stack, proposal, entries)
            if twins := self._stacks.twins_of(stack, done.made):
                self._give_way(stack, done.made, twins)
            # An earlier operation has made what a later one finds kept.
            news = {key: one for key, one in done.planned.items() if key not in so_far.planned}
            so_far = _unless_interrupted(so_far + replace(done, planned=news))
            if not done.unfinished:
                return so_far
        raise VmfitError(f"The stack {stack.name} still differs from each preview. Run this again.")

    def _give_way(self, stack: StackDriver, made: Set[str], twins: list[CloudResource]) -> None:
        """Takes back what has just been made of machines that another run has too, and stops."""
        keys = {one.key for one in twins if one.key}
        self.gate.keep_only(made)
        self._given_up.clear()
        self._stacks.accept()
        self._clean_up([stack], keys)
        self._clean_up([stack], None)
        self._stacks.record.restore(self.earlier_lock, keys, ())
        self._stacks.stop(ChangedError(f"another run has made {one.name}" for one in twins))

    def _with_new_places(self, so_far: Outcome, route: Route | None, stack: StackDriver) -> Outcome:
        """Once other stacks have run, the plan may put this one's machines elsewhere."""
        if not (route and self.manifest):
            return so_far
        moved = {
            key: one
            for key, one in planned_changes(route.plan, self.manifest).items()
            if one.placement and one.placement.cloud == stack.cloud and key in so_far.planned
            if one.placement != so_far.planned[key].placement
        }
        return replace(so_far, planned={**so_far.planned, **moved})

    def _finish(self, route: Route, *, is_whole: bool) -> None:
        planned = route.plan.locked()
        keys = {*planned.machines, *planned.fleets, *self.anchored()}
        self._stacks.record.keep_only(keys, route.options.skip)
        self._stacks.accept_lock()
        if is_whole:
            # A stack that was not chosen is not run again once its guest has gone elsewhere.
            self._clean_up([one for one in self._touched if one not in route.stacks()], None)

    def _clean_up(self, stacks: Sequence[StackDriver], keys: Collection[str] | None) -> None:
        self._previewed.clear()
        for stack in stacks:
            patience = self.patience()
            for _ in range(_MOST_OPERATIONS):
                before = stack.state
                proposal = stack.clean_up(keys, self.gate.disposable | self._given_up)
                if proposal or stack.state != before:
                    self._done.pop(stack.name, None)
                    self._stacks.forget_views()
                # A saved plan would also make again a VM that has vanished since the refresh.
                if proposal is None or any(map(_makes_a_vm, proposal.preview.steps)):
                    break
                done = _unless_interrupted(proposal.preview)
                done = done if done.errors else self._stacks.carry_out(stack, proposal)
                if errors := _unless_interrupted(done).errors:
                    if patience.waits_out(errors):
                        continue
                    raise VmfitError(
                        f"{redact(errors[0].text)}\nThe next `vmfit up` or `destroy` tries again."
                    )
                if not done.unfinished:
                    break

    def _is_at_stake(self, stack: StackDriver) -> bool:
        valuables = {resource.id for resource in stack.state.valuables}
        return bool(valuables and valuables - self.gate.disposable)


def _makes_a_vm(step: Step) -> bool:
    return step.action == "create" and step.resource.role == "vm"


def _entries_in(locked: Locked, stack: StackDriver) -> Locked:
    return Locked(
        {key: one for key, one in locked.machines.items() if one.placement.cloud == stack.cloud},
        {key: one for key, one in locked.fleets.items() if one.placement.cloud == stack.cloud},
    )


def _unless_interrupted(outcome: Outcome) -> Outcome:
    if outcome.interrupted:
        raise Interrupted(outcome)
    return outcome
