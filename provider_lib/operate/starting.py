"""`vmfit start`: starts each machine, on another type if its own has run out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from provider_lib.clouds.asking import NoAnswer
from provider_lib.clouds.control import Control
from provider_lib.clouds.failures import Kind, diagnose
from provider_lib.deploy.attempts import Attempt, StopError
from provider_lib.deploy.blocking import WORTH_WAITING_FOR
from provider_lib.deploy.driver import Outcome
from provider_lib.deploy.limits import FailoverLimits
from provider_lib.deploy.pacing import Clock, Pacing
from provider_lib.deploy.rollout import Rollout
from provider_lib.deploy.triage import FailedMachine, request_for
from provider_lib.errors import VmfitError, some_of
from provider_lib.operate.controls import CHANGE_SECONDS, Controls, in_words
from provider_lib.operate.machines import Live, refresh
from provider_lib.placement import Placement
from provider_lib.planner.carrying import carry_offer
from provider_lib.planner.run_options import RunOptions

_ENDS_THE_SEARCH = (Kind.AUTH, Kind.THROTTLE)
_WAYS_OUT = (
    "To wait for room, add --retry-until-up. For more types to try, widen its spec and run `vmfit "
    "up`, or allow more with --max-price-increase."
)


@dataclass
class Started:
    running: dict[str, Placement] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    no_room: dict[str, str] = field(default_factory=dict)
    """By key, those of the problems that another zone or a wait may cure."""
    interrupted: bool = False


class Start:
    """The VM is retyped through the cloud, since no engine can do that and leave it stopped."""

    def __init__(
        self,
        rollout: Rollout,
        controls: Controls,
        limits: FailoverLimits,
        progress: Callable[[str], None],
        ask: Callable[[str], bool] | None,
        clock: Clock | None = None,
    ) -> None:
        self._rollout, self._controls, self._limits = rollout, controls, limits
        self._progress, self._ask = progress, ask
        self._pacing = Pacing(limits, clock or Clock(), progress)
        self._result, self._failures = Started(), dict[str, FailedMachine]()
        self._resizes: dict[str, tuple[Placement, ...]] = {}
        self._why_no_resize: dict[str, str] = {}
        self._left_as: dict[str, Placement] = {}
        """Those that have another type than they had."""

    def run(self, machines: Sequence[Live], *, offers: bool = True) -> Started:
        """One that `offers` names --carry as a way out."""
        problems = self._result.problems
        try:
            waiting = self._round(machines) if machines else []
            while waiting and self._limits.retry_until_up:
                self._pacing.wait_for_capacity()
                waiting = self._round(waiting)
        except (StopError, VmfitError) as stop:
            problems += map(str, stop.args)
        except KeyboardInterrupt:
            self._result.interrupted = True
            problems.append("Interrupted.")
        for key, failure in self._failures.items():
            problems.append(self._last_words(failure))
            if failure.kind in WORTH_WAITING_FOR:
                problems[-1] += f" {carry_offer(key)}" * (offers and failure.kind is Kind.STOCKOUT)
                self._result.no_room[key] = problems[-1]
        if self._result.running or self._left_as:
            self._record()
        return self._result

    def _round(self, machines: Sequence[Live]) -> list[Live]:
        """Gives those that found no room."""
        self._progress(f"Starting {some_of([one.name for one in machines], 6)}.")
        answers = self._controls.on_each(machines, _start, CHANGE_SECONDS)
        for one in machines:
            self._note(one, self._left_as.get(one.key, one.placement), answers[one.key])
        if unplanned := [one for one in self._short(machines) if one.key not in self._resizes]:
            self._plan(unplanned)
        for one in self._short(machines):
            self._try_other_types(one)
        return self._short(machines)

    def _short(self, machines: Sequence[Live]) -> list[Live]:
        kinds = {key: failure.kind for key, failure in self._failures.items()}
        return [one for one in machines if kinds.get(one.key) in WORTH_WAITING_FOR]

    def _note(
        self, machine: Live, tried: Placement, error: NoAnswer | None
    ) -> FailedMachine | None:
        earlier = [one for one in self._result.attempts if one.machine == machine.key]
        if earlier:
            earlier[-1].next = tried
        if error is None:
            self._failures.pop(machine.key, None)
            self._result.running[machine.key] = tried
            self._result.attempts += [Attempt(machine.key, tried)] * bool(earlier)
            return None
        diagnosis = diagnose(str(error), request_for(tried, self._rollout.project.catalog))
        failure = FailedMachine(diagnosis.blocking_nothing(), in_words(error), machine.key, tried)
        self._result.attempts.append(Attempt(machine.key, tried, failure))
        self._progress(failure.in_brief())
        if (
            tried.instance_type == machine.placement.instance_type
            or machine.key not in self._failures
        ):
            self._failures[machine.key] = failure
        return failure

    def _plan(self, machines: Sequence[Live]) -> None:
        """Only the planner knows the specs, which in a team's own code takes a preview."""
        increase, keys = self._limits.max_price_increase, frozenset(one.key for one in machines)
        ceilings = {
            one.key: increase.ceiling_usd(one.placement.price.total or 0)
            - one.placement.price.address
            for one in machines
            if increase
        }
        refresh(self._rollout)
        preview = self._rollout.preview(RunOptions(unstarted=keys, max_prices=ceilings))
        for one in machines:
            planned = preview.planned.get(one.key)
            resizes = planned.resizes[: self._limits.max_attempts - 1] if planned else ()
            if not _is_empty(preview):
                why = "another type is tried only when `vmfit preview` shows no changes"
            elif planned and planned.cluster:
                why = "a cluster's members keep one type"
            elif not resizes:
                why = "no other type in its zone meets its spec and price and fits the VM"
            elif self._ask and not self._ask(_question(one, resizes)):
                why = "you asked for no other type"
            else:
                why = ""
            self._resizes[one.key], self._why_no_resize[one.key] = () if why else resizes, why

    def _try_other_types(self, machine: Live) -> None:
        try:
            for other in self._resizes[machine.key]:
                self._pacing.check_deadline()
                error = self._retype(machine, other) or self._on(machine, _start)
                failure = self._note(machine, other, error)
                if failure is None or failure.kind in _ENDS_THE_SEARCH:
                    break
        finally:
            is_astray = machine.key in self._left_as and machine.key not in self._result.running
            if is_astray and (error := self._retype(machine, machine.placement)):
                now = self._left_as[machine.key].instance_type
                self._result.problems.append(f"{machine.name} is left as {now}. {in_words(error)}")

    def _retype(self, machine: Live, other: Placement) -> NoAnswer | None:
        before = self._left_as.get(machine.key)
        self._left_as[machine.key] = other  # First, since the call may be cut short.
        error = self._on(machine, lambda control, one: control.retype(one.vm, other.instance_type))
        now = before if error else other
        self._left_as.pop(machine.key)
        self._left_as |= {machine.key: now} if now and now != machine.placement else {}
        return error

    def _on(self, machine: Live, act: Callable[[Control, Live], None]) -> NoAnswer | None:
        return self._controls.on_each([machine], act, CHANGE_SECONDS)[machine.key]

    def _record(self) -> None:
        """Lets the state and the lock learn of new types and addresses, and changes no more."""
        options = RunOptions(retyped=self._left_as)
        try:
            refresh(self._rollout)
            if self._left_as and not _is_empty(self._rollout.preview(options).unless_failed()):
                raise VmfitError("The deployment has other changes to make.")
            if self._left_as:
                self._rollout.apply(options, _agree_to_nothing).unless_failed()
        except VmfitError as error:
            what = _types_in(self._left_as) or "the new addresses"
            self._result.problems.append(f"{error}\nRun `vmfit up`, to record {what}.")

    def _last_words(self, failure: FailedMachine) -> str:
        if failure.kind not in WORTH_WAITING_FOR:
            return failure.in_full()
        why = self._why_no_resize.get(failure.key or "") or "no other type would start either"
        state = "It stays stopped" + " as it was" * (failure.key not in self._left_as)
        return f"{failure.in_full()}\n{state}: {why}. {_WAYS_OUT}"


def _start(control: Control, machine: Live) -> None:
    control.start(machine.vm)
    # It runs, whatever becomes of the mark, which counts only on a VM that is stopped.
    with suppress(NoAnswer):
        control.mark(machine.vm, stopped=False)


def _is_empty(preview: Outcome) -> bool:
    return not (preview.errors or preview.refused or preview.steps)


def _question(machine: Live, resizes: Sequence[Placement]) -> str:
    listed = ", ".join(f"{one.instance_type} ({one.price})" for one in resizes)
    was = f"{machine.placement.instance_type} ({machine.placement.price})"
    return f"{machine.name} finds no room as {was}. Try it, with the same disks, as {listed}?"


def _types_in(placements: Mapping[str, Placement]) -> str:
    return ", ".join(one.instance_type for one in placements.values())


def _agree_to_nothing(_: Outcome) -> None:
    raise VmfitError("The deployment has other changes to make.")
