"""One run of one stack's program: its planner, its lock, and what it tells the driver."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, cast
from weakref import WeakKeyDictionary

import pulumi

from provider_lib.clouds import CLOUDS
from provider_lib.compat import at_exit, current_run, is_mocked, is_program_running, show_error
from provider_lib.components import messages
from provider_lib.components.accounts import Accounts
from provider_lib.components.component_path import ComponentPath
from provider_lib.components.disk_guard import DiskGuard
from provider_lib.components.disk_records import DiskRecords
from provider_lib.components.recorder import Recorder
from provider_lib.components.run import Report, Run, attempted_path
from provider_lib.components.settings import StackSettings
from provider_lib.components.speed import collect_garbage_seldom
from provider_lib.components.states import States
from provider_lib.errors import NoPlacementError, SpecError, VmfitError
from provider_lib.files import write_atomically
from provider_lib.placement import Placement, Price
from provider_lib.planner.adopted import holders_in
from provider_lib.planner.decisions import Decision, FleetDecision, total_of
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.planner.planner import Planner
from provider_lib.planner.run_options import RunOptions
from provider_lib.project.claim import Claim
from provider_lib.project.guests import as_project_named
from provider_lib.project.project import Project, find_project
from provider_lib.resolver import Refusal
from provider_lib.spec.options import MachineOptions
from provider_lib.state.baseline import Baseline
from provider_lib.store.keys import cloud_of, deployment_of, is_named, stack_of, unit_of
from provider_lib.store.lock import LockedFleet, LockedMachine

_MOST_PROGRAM_SECONDS = 120


class Session:
    # Each run has its own monitor, and one process may hold many runs: tests, inline programs.
    _by_monitor: ClassVar[WeakKeyDictionary[Any, "Session"]] = WeakKeyDictionary()

    def __init__(self, *, of_manifest: bool) -> None:
        self.stack = pulumi.get_stack()
        self.cloud = cloud_of(self.stack) if of_manifest else None
        """The one cloud that a manifest's stack deploys. None in a team's own program."""
        self.deployment = deployment_of(self.stack) if of_manifest else self.stack
        self._of_manifest = of_manifest
        self.makes_changes = not (pulumi.runtime.is_dry_run() or is_mocked())
        """False in a preview and in a test."""
        self._declared: set[tuple[type, str]] = set()
        self._prices_usd: list[float | None] = []
        self._has_hinted = False
        self._stopped_by: pulumi.RunError | None = None
        at_exit(self._finish)
        collect_garbage_seldom()

    @classmethod
    def current(cls, *, of_manifest: bool = False) -> "Session":
        if (monitor := current_run()) is None:
            raise VmfitError(
                "Machine and Fleet work inside a Pulumi program, or a test on Pulumi's mocks. "
                "To see where a spec would go, call provider_lib.resolve."
            )
        session = cls._by_monitor.get(monitor)
        if session is None or (is_mocked() and session.settings != StackSettings.of_stack()):
            session = cls._by_monitor[monitor] = cls(of_manifest=of_manifest)
        if session._of_manifest != of_manifest:
            raise pulumi.RunError(
                "A program deploys a manifest or constructs machines of its own, not both. "
                "Move those machines into the manifest, or into another project."
            )
        return session

    @cached_property
    def run(self) -> Run | None:
        return None if is_mocked() else Run.current()

    @cached_property
    def project(self) -> Project:
        if self.run and self.run.home:
            return self.run.home.project
        found = self._folder if self.is_locking else self._folder.rehearsed()
        if is_mocked() or self._of_manifest:
            return found
        return as_project_named(found, pulumi.get_project(), self.stack, lambda: self.states.state)

    @cached_property
    def _folder(self) -> Project:
        return find_project(self.run.home.work_folder if self.run and self.run.home else None)

    @cached_property
    def claim(self) -> Claim:
        """Raises if the stacks are known to be another project's."""
        name, planner = pulumi.get_project(), self.planner
        return Claim(self.project, name, self.deployment, self.states.project_ids(), planner)

    @property
    def is_locking(self) -> bool:
        """This is the preview behind `vmfit lock`, whose answer is for the real deployment."""
        return bool(self.run and self.run.locking)

    @cached_property
    def settings(self) -> StackSettings:
        return StackSettings.of_stack()

    @cached_property
    def states(self) -> States:
        if self.is_locking and self._folder.rehearsed().sandbox:
            return States()
        if self.run and self.run.states is not None:
            return States.from_files(self.run.states)
        if is_mocked() or not (self.run or self.settings.read_state):
            return States()
        return self._ask_the_backend()

    def _ask_the_backend(self) -> States:
        siblings = [stack_of(self.deployment, cloud) for cloud in CLOUDS if self._of_manifest]
        return States.from_backend({self.stack, *siblings}, self._folder.root)

    @cached_property
    def accounts(self) -> Accounts:
        return Accounts(self.states.holdings(), self.stopping)

    def start(self) -> None:
        """Reads the files that the whole program shares, while the states are on their way."""
        _ = self.states, self._stateless_planner

    @cached_property
    def planner(self) -> Planner:
        """Waits for the states, which under `vmfit up` must be those that it has seen."""
        planner = replace(
            self._stateless_planner,
            state=self.states.state,
            adopted_elsewhere=self._adopted_elsewhere,
        )
        if self.run and self.run.baseline:
            now = Baseline.of(self.project.digests_now(), planner.locked, self.states.valuables())
            self.run.baseline.check(now, self.stack)
        return planner

    def _adopted_elsewhere(self) -> Mapping[str, str]:
        """Asked only before an import. The other stacks know, though the lock be lost."""
        by_lock = self._stateless_planner.adopted_elsewhere()
        if self.states.state is None:
            return by_lock
        own = [stack_of(self.deployment, cloud) for cloud in CLOUDS if self._of_manifest]
        others = States.of_other_stacks({self.stack, *own}, self._folder.root)
        return {**by_lock, **holders_in(others.valuables())}

    @cached_property
    def guard(self) -> DiskGuard | None:
        """None in a test, and under vmfit's own commands, which have a gate of their own."""
        if self.run or is_mocked():
            return None
        _ = self.claim  # No consent is offered for another project's disks.
        states = self.states
        if states.state is None:
            # The lock may be trusted to place machines, but a state knows better what can be lost.
            with suppress(VmfitError):
                states = asked if (asked := self._ask_the_backend()).state else states
        return DiskGuard(states, self.planner, self.stack, self.cloud, self.settings.allow_loss)

    def check_replacement(
        self, decision: Decision, cloud_id: str, name: str, value: object
    ) -> None:
        """As `Owner.on_replacement`. It may be called late, when an Output arrives."""
        with self.stopping():
            if self.guard:
                self.guard.check_argument(decision, cloud_id, name, value)

    @property
    def known_states(self) -> States:
        """The guard may read a state that the planner does not."""
        return self.guard.states if self.guard else self.states

    @cached_property
    def disk_records(self) -> DiskRecords | None:
        if not self.makes_changes:
            return None
        return DiskRecords(
            self.project.lock,
            self.deployment,
            self.planner,
            self.cloud,
            notes_all=not self.settings.read_state,
            is_doubted=bool(self.claim.doubted),
        )

    def options_of(self, decision: Decision) -> MachineOptions:
        options, key = decision.options, self.settings.ssh_public_key
        if key and options.ssh_public_key is None:
            given = pulumi.Output.secret(key) if self.settings.key_is_secret() else key
            return options.model_copy(update={"ssh_public_key": given})
        return options

    def declare(self, decision: Decision | FleetDecision) -> None:
        """The program has it, in this stack or another, so its lock entry stays."""
        self._declared.add((type(decision.entry), decision.key))

    def add_cost(self, price: Price, count: int = 1) -> None:
        self._prices_usd += [price.total] * count

    def tell(self, report: Report) -> None:
        if self.run:
            report.append_to(self.run.report)
        elif self._attempts_path:
            with suppress(OSError):
                report.append_to(self._attempts_path)

    def before_a_launch(self) -> None:
        """The engine ends a program at a cloud's error, so the way out is given beforehand."""
        if self.makes_changes and not (self.run or self._has_hinted):
            self._has_hinted = True
            pulumi.log.info(messages.failover_hint(self.stack))

    @cached_property
    def recorder(self) -> Recorder | None:
        """None where the lock must stay as it is: in a preview, and in a test."""
        if not self.makes_changes:
            return None
        return Recorder(self.project.lock, self.deployment, self.planner.locked, self.claim)

    @property
    def all_clear(self) -> pulumi.ResourceOptions:
        """A dependency for a component, which fails if a later spec has stopped the program.

        The engine hears of a resource only once the program's own code has run, so with this a bad
        spec at the end of a program makes nothing at its start.
        """

        async def nothing() -> list[pulumi.Resource]:
            if self.claim.doubted and await _program_has_ended() and not self._stopped_by:
                with self.stopping():
                    self.claim.check()
            if self._stopped_by:
                raise self._stopped_by
            return []

        return pulumi.ResourceOptions(depends_on=pulumi.Output.from_input(nothing()))

    def is_leaving(self, decision: Decision) -> bool:
        """Its place is in another stack, and it runs in this one until it is up there."""
        before = decision.before.cloud if decision.before and decision.running else None
        return self.cloud is not None and before == self.cloud != decision.placement.cloud

    def is_here(self, decision: Decision) -> bool:
        return self.cloud in (None, self.placement_here(decision).cloud)

    def placement_here(self, decision: Decision) -> Placement:
        if decision.before and self.is_leaving(decision):
            return decision.before
        return decision.placement

    def is_held(self, decision: Decision) -> bool:
        """Whether its resources must stay exactly as they are."""
        on_hold = decision.running and is_named(decision.key, self.planner.run_options.hold)
        return on_hold or self.is_leaving(decision)

    @contextmanager
    def stopping(
        self, subject: ComponentPath | None = None, opts: pulumi.ResourceOptions | None = None
    ) -> Iterator[None]:
        """Ends the run on any of our errors, with its words and no traceback."""
        try:
            yield
        except VmfitError as error:
            if is_mocked():
                raise
            self._stopped_by = pulumi.RunError(self.explain(error, subject, opts))
            raise self._stopped_by from None

    def explain(
        self,
        error: VmfitError,
        subject: ComponentPath | None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> str:
        """Reports an error, and returns what of it is still to be shown."""
        text, refused = str(error), isinstance(error, NoPlacementError)
        if subject and isinstance(error, SpecError):
            text = f"{subject.name}: {text}"
        planned = PlannedChange(subject.key if subject else "", refusal=text if refused else None)
        if isinstance(error, NoPlacementError) and self.run and self.run.options.accounts:
            refusals = cast(Sequence[Refusal], error.refusals)
            planned = replace(planned, refusals=tuple(one.to_dict() for one in refusals))
        with suppress(VmfitError):
            self.tell(Report(planned, problem=text, exit_code=error.exit_code))
        if not (subject and refused and pulumi.runtime.is_dry_run()):
            return text
        # The words belong on the component, which in a preview can be shown without being made.
        shown = pulumi.ResourceOptions(parent=opts and opts.parent, protect=False)
        show_error(text, pulumi.ComponentResource(subject.type, subject.name, None, shown))
        return text.partition("\n")[0]

    @cached_property
    def _stateless_planner(self) -> Planner:
        run_options = self.run.options if self.run else RunOptions()
        if self.settings.require_lock and not self.is_locking:
            run_options = replace(run_options, frozen=True)
        self.settings.check_names(self.project.context())
        for warning in self.project.warnings():
            pulumi.log.warn(warning)
        return self.project.planner(
            self.deployment, limits=self.settings.limits, run_options=run_options
        )

    @cached_property
    def _attempts_path(self) -> Path | None:
        if not self.makes_changes:
            return None
        path = attempted_path(self.project.records_folder, self.stack)
        try:
            write_atomically(path.with_name(".gitignore"), "*\n")
            write_atomically(path, "")
        except VmfitError:
            # Only `vmfit block` reads it, so a read-only checkout deploys without.
            return None
        return path

    def _finish(self, succeeded: bool) -> None:
        is_complete = succeeded and not self._stopped_by
        if is_complete and self._prices_usd:
            pulumi.log.info(messages.total_line(len(self._prices_usd), total_of(self._prices_usd)))
        # A program that broke off has not said which machines are gone.
        if is_complete and self.recorder:
            self.recorder.forget(self._is_wanted)
        if is_complete and self.disk_records:
            # vmfit's own commands list them at their end.
            for disk in self.disk_records.finish() * (self.run is None):
                pulumi.log.warn(f"Kept {disk}.")
        if recorder := vars(self).get("recorder"):
            recorder.flush()

    def _is_wanted(self, key: str, entry: LockedMachine | LockedFleet) -> bool:
        is_another_stacks = self.cloud not in (None, entry.placement.cloud)
        is_put_off = unit_of(key) in self.planner.run_options.skip
        return is_another_stacks or is_put_off or (type(entry), key) in self._declared


async def _program_has_ended() -> bool:
    """Waits for its own code, but not for ever: that code may be waiting for a machine."""
    for _ in range(_MOST_PROGRAM_SECONDS * 100):
        if not is_program_running():
            break
        await asyncio.sleep(0.01)
    return is_program_running() is not None
