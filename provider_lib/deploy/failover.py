"""The failover loop: run the engine, block what failed, and run it again."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from provider_lib.clouds.failures import Kind
from provider_lib.deploy.advice import Adviser, advised, advised_preview
from provider_lib.deploy.attempts import Result, StopError
from provider_lib.deploy.blocking import WORTH_WAITING_FOR, Blocking
from provider_lib.deploy.consent import Consent, is_destructive
from provider_lib.deploy.doubts import Doubts
from provider_lib.deploy.driver import Interrupted, Outcome
from provider_lib.deploy.limits import FailoverLimits
from provider_lib.deploy.pacing import Clock, Pacing, Patience
from provider_lib.deploy.recreating import still_to_recreate, to_recreate
from provider_lib.deploy.restarts import Restarts
from provider_lib.deploy.rollback import Rollback
from provider_lib.deploy.rollout import Rollout
from provider_lib.deploy.triage import FailedMachine, triage
from provider_lib.deploy.vanished import Vanished
from provider_lib.errors import VmfitError
from provider_lib.placement import Placement
from provider_lib.planner.carrying import carry_offer
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.planner.requirements import NO_QUOTA
from provider_lib.planner.run_options import RunOptions
from provider_lib.state.reconcile import Current
from provider_lib.store.keys import is_named, name_of, replace_flags, unit_of


@dataclass(frozen=True)
class UpOptions:
    """What the user asked of one `vmfit up`."""

    limits: FailoverLimits = field(default_factory=FailoverLimits)
    frozen: bool = False
    replace: frozenset[str] = frozenset()
    batch: int | None = None
    confirm: Callable[[Outcome], bool] | None = None
    """Shows a preview and asks. With None, only `replace` can allow a replacement."""
    forget_vanished: bool = False
    ask: Callable[[str], bool] | None = None
    """Puts any other question to the user."""
    adviser: Adviser | None = None
    """Asks the accounts what they would refuse."""
    recreate: frozenset[str] = frozenset()
    carry: frozenset[str] = frozenset()


@dataclass
class _Round:
    """One walk down the line of candidates. `retry_until_up` begins another when it ends."""

    failed: defaultdict[str, list[Placement]] = field(default_factory=lambda: defaultdict(list))
    """By machine or fleet, what was tried."""
    tried: set[tuple[str, Placement | None]] = field(default_factory=set)
    kinds: set[Kind] = field(default_factory=set)
    given_up: dict[str, str] = field(default_factory=dict)
    """By key, why."""
    doubts: Doubts = field(default_factory=Doubts)

    def forget(self, key: str) -> None:
        """It has places to try that it did not have before."""
        self.given_up.pop(key, None)
        self.failed.pop(unit_of(key), None)
        self.tried -= {one for one in self.tried if one[0] == key}


class _Reaction(NamedTuple):
    has_blocked: bool
    """Something that was not blocked before."""
    is_throttled: bool


class Failover:
    """One `vmfit up`. The planner chooses every placement; this only tells it what has failed."""

    def __init__(
        self,
        rollout: Rollout,
        options: UpOptions,
        progress: Callable[[str], None],
        clock: Clock | None = None,
    ) -> None:
        clock = clock or Clock()
        self._rollout, self._catalog = rollout, rollout.project.catalog
        self._options, self._progress = options, progress
        self._pacing = Pacing(options.limits, clock, progress)
        rollout.patience = partial(Patience, clock, progress)
        self._blocking = Blocking(rollout.project.blocks, rollout.deployment, clock)
        self._consent = Consent(
            rollout.gate,
            options.replace,
            options.batch,
            options.confirm,
            has_lock=bool(rollout.earlier_lock),
            anchored=rollout.anchored(),
        )
        self._rollback = Rollback(rollout, movable=() if options.batch else options.replace)
        self._result, self._round = Result(), _Round()
        self._restarts = Restarts()
        self._ceilings_usd: dict[str, float] = {}
        self._anchored_before: set[str] = set()
        self._must_preview = True
        self._has_applied = False

    def run(self) -> Result:
        result, problems = self._result, []
        try:
            self._refresh()
            self._go_round()
            while self._is_worth_waiting():
                self._clean_up()
                self._pacing.wait_for_capacity()
                self._blocking.lift_after_waiting()
                if self._options.adviser:
                    self._options.adviser.renew(only_cached=False)
                self._round, self._must_preview = _Round(), self._rollout.has_something_to_lose()
                self._go_round()
        except StopError as stop:
            problems += stop.args
        except KeyboardInterrupt as interruption:
            if isinstance(interruption, Interrupted):
                self._rollback.note(interruption.outcome.planned)
            result.interrupted = True
            problems.append("Interrupted. Run `vmfit up` again to go on.")
        except VmfitError as error:
            if not self._has_applied or (error.exit_code == 2 and not result.attempts):
                raise
            problems.append(str(error))
        result.problems += dict.fromkeys([*self._round.given_up.values(), *problems])
        if result.problems:
            self._clean_up()
            result.stranded = self._rollout.stranded()
        result.problems += self._outages()
        result.note_end(self._rollout.running())
        self._blocking.withdraw(self._round.doubts.unproven(result.attempts))
        return result

    def _refresh(self) -> None:
        while errors := self._rollout.refresh(self._agree_to_forget):
            running = _placements(self._rollout.running())
            failures = list(triage(errors, running, self._catalog, staying=running))
            if not self._react(failures).is_throttled:
                self._round.given_up |= {one.key: one.in_full() for one in failures if one.key}
                break
        self._rollback.ran_before.update(self._rollout.running())
        self._result.stopped_before = {
            key for key, one in self._rollout.running().items() if one.stopped
        }
        self._consent.recreated = to_recreate(self._options.recreate, self._rollout)
        self._anchored_before = set(self._rollout.anchored())
        self._must_preview = bool(self._options.confirm) or self._needs_a_preview()

    def _agree_to_forget(self, losses: list[Vanished]) -> None:
        ask, everything = self._options.ask, [str(one) for one in losses if one.is_everything]
        if everything and not self._options.forget_vanished:
            news = " ".join(everything)
            if ask is None:
                raise VmfitError(
                    f"{news} Nothing was changed. Check the provider's credentials and endpoint. "
                    "If it is truly gone, add --forget-vanished to make it afresh."
                )
            if not ask(f"{news} Is it truly gone, so that the state may forget it?"):
                raise VmfitError("Stopped, as you asked.")
        for one in losses:
            self._warn(str(one))

    def _outages(self) -> list[str]:
        """No state shows whether a VM is up after a restart that failed, so the cloud is asked."""
        if not self._restarts.doubted:
            return []
        with suppress(VmfitError, KeyboardInterrupt):
            if not self._result.interrupted and not self._rollout.refresh(_forget_nothing):
                return list(self._restarts.outages(self._rollout.running()))
        return list(self._restarts.possible_outages(self._rollout.running()))

    def _needs_a_preview(self) -> bool:
        """Only one finds a bad spec in a team's program before its own resources are made."""
        return self._rollout.has_something_to_lose() or self._rollout.manifest is None

    def _go_round(self) -> None:
        self._converge()

    def _converge(self) -> None:
        """Runs the engine until every machine is up or given up on."""
        while self._can_go_on():
            is_preview, going_back = self._must_preview, self._going_back()
            outcome = self._preview() if is_preview else self._apply()
            self._note(outcome)
            given_up = self._round.given_up
            staying = self._rollback.staying(outcome.planned) if outcome.errors else ()
            failures = triage(outcome.errors, _placements(outcome.planned), self._catalog, staying)
            failures = [failure for failure in failures if failure.key not in given_up]
            refused = outcome.refused
            if failures or refused:
                self._must_preview |= self._is_anything_at_stake()
                if not self._absorb(failures) | self._absorb_refusals(refused):
                    return
                self._pacing.check_deadline()
            elif is_preview:
                self._must_preview = not self._agree_or_go_back(outcome)
            elif going_back and outcome.errors and going_back != self._going_back():
                continue  # One could not go back, and the engine may have left the rest undone.
            elif not self._consent.next_batch():
                return

    def _going_back(self) -> frozenset[str]:
        return frozenset(self._restarts.stalled.keys() & self._round.given_up.keys())

    def _agree_or_go_back(self, preview: Outcome) -> bool:
        """A stopped machine whose replacement is refused must not be left so."""
        try:
            self._agree(preview)
        except StopError as stop:
            stalled = self._restarts.stalled.keys() - self._round.given_up.keys()
            losing = {key for key, one in preview.planned.items() if is_destructive(one)}
            if not stalled & losing:
                raise
            self._round.given_up |= dict.fromkeys(stalled & losing, "\n".join(stop.args))
            return False
        return True

    def _agree(self, preview: Outcome) -> None:
        fresh = [step for step in preview.steps if step not in self._result.shown_steps]
        self._result.shown_steps |= dict.fromkeys(fresh)
        self._consent.get(preview)
        if not self._options.confirm:
            disposable = self._rollout.gate.disposable
            for step in fresh:
                if step.loses_data and step.resource.id not in disposable:
                    self._progress(f"Going to {step}, {step.resource.id}.")

    def _is_anything_at_stake(self) -> bool:
        """The next plan may do more to what a machine has than the last one would have."""
        changing = {key for key, one in self._result.planned.items() if one.kind != "kept"}
        had = self._anchored_before | self._rollback.ran_before
        return not changing.isdisjoint({*had, *map(unit_of, had)})

    def _can_go_on(self) -> bool:
        """Whether the rest can be deployed without the machines that were given up on."""
        if self._consent.batches and self._round.given_up and not self._going_back():
            return False
        if not (missing := self._round.given_up.keys() - self._rollout.running().keys()):
            return True
        if self._rollout.can_skip:
            self._rollout.sweep()
        # To leave a machine out is to delete its data disks.
        return self._rollout.can_skip and missing.isdisjoint(self._rollout.anchored())

    def _is_worth_waiting(self) -> bool:
        is_waiting_for = self._round.given_up and self._round.kinds & WORTH_WAITING_FOR
        return self._options.limits.retry_until_up and bool(is_waiting_for)

    def _preview(self) -> Outcome:
        options, adviser = self._run_options(), self._options.adviser
        is_unseen = not self._options.confirm
        return advised_preview(self._rollout, options, adviser, only_guarding=is_unseen)

    def _apply(self) -> Outcome:
        if batches := self._consent.batches:
            self._progress(f"Rolling out to {', '.join(map(name_of, batches[0]))}.")
        if adviser := self._options.adviser:
            foreseen = advised(self._rollout.plan, self._run_options(), adviser)
            self._note_first_prices(foreseen.planned)
            for warning in foreseen.warnings:
                self._warn(warning)
        self._has_applied = True
        for key in sorted(self._going_back()):
            self._progress(
                f"{name_of(key)} goes back to {self._restarts.stalled[key].instance_type}."
            )
        before = self._rollout.running()
        outcome = self._rollout.apply(self._run_options(), self._agree)
        self._restarts.note(outcome, before, self._rollout.running(), self._round.given_up)
        return outcome

    def _run_options(self) -> RunOptions:
        given_up, running = self._round.given_up.keys(), self._rollout.running().keys()
        worn_out, going_back = self._options.limits.worn_out, self._going_back()
        return RunOptions(
            frozen=self._options.frozen,
            hold=frozenset((given_up & running) - going_back).union(*self._consent.batches[1:]),
            skip=frozenset(map(unit_of, given_up - running)),
            max_prices=dict(self._ceilings_usd),
            avoid={unit: worn_out(tried) for unit, tried in self._round.failed.items()},
            misses=self._round.doubts.misses(),
            stalled=dict(self._restarts.stalled),
            going_back=going_back,
            recreate=still_to_recreate(self._consent.recreated, self._rollout),
            accounts=self._options.adviser.accounts if self._options.adviser else None,
        )

    def _note(self, outcome: Outcome) -> None:
        self._rollback.note(outcome.planned)
        self._result.note_planned(outcome.planned, self._round.given_up)
        for warning in outcome.warnings:
            self._warn(warning)
        self._note_first_prices(outcome.planned)

    def _note_first_prices(self, planned: Mapping[str, PlannedChange]) -> None:
        """To skip a choice that the account would refuse is a failover too."""
        if increase := self._options.limits.max_price_increase:
            for key, placement in _placements(planned).items():
                skip = planned[key].skipped
                first_usd = skip.first_usd if skip else placement.price.total
                # A reservation's price may be unknown, and then no price is known to be near it.
                ceiling_usd = increase.ceiling_usd(first_usd or 0)
                self._ceilings_usd.setdefault(key, ceiling_usd)
                self._ceilings_usd.setdefault(unit_of(key), ceiling_usd)

    def _absorb(self, failures: list[FailedMachine]) -> bool:
        """Acts on a run's errors, and says whether another run could go differently."""
        if not failures:
            return False
        self._result.note_failures(failures)
        failed = {one.key: one for one in failures if one.key and one.diagnosis.scopes}
        reaction = self._react(failures)
        for unit, failure in {unit_of(key): one for key, one in failed.items()}.items():
            self._round.failed[unit] += filter(None, [failure.placement])
        for key, failure in failed.items():
            if reason := self._reason_to_give_up(key, failure):
                self._give_up(key, f"{failure.in_full()}\n{reason}")
            self._round.tried.add((key, failure.placement))
        if failed:
            self._rollback.discard(failed)
            self._round.doubts.note(failures)
        elif not any(reaction):
            raise StopError(*(failure.in_full() for failure in failures))
        return True

    def _react(self, failures: list[FailedMachine]) -> _Reaction:
        """Stops, blocks or waits, as each kind of error demands."""
        for line in dict.fromkeys(failure.in_brief() for failure in failures):
            self._progress(line)
        self._round.kinds.update(failure.kind for failure in failures)
        for warning in (text for failure in failures for text in failure.warnings()):
            self._warn(warning)
        has_blocked = not self._options.frozen and self._blocking.add(failures)
        if stopping := [failure.in_full() for failure in failures if failure.stops]:
            raise StopError(*stopping)
        return _Reaction(has_blocked, self._pacing.wait_out(failures))

    def _reason_to_give_up(self, key: str, failure: FailedMachine) -> str | None:
        attempts = len(self._round.failed[unit_of(key)])
        is_stuck = failure.kind is Kind.AUTH and key in self._rollback.ran_before
        if self._options.frozen:
            return "With --frozen, no other place is tried."
        if self._consent.batches:
            return "The rollout stopped here. Run the same command again to go on."
        if is_stuck or (key, failure.placement) in self._round.tried:
            return "It cannot leave that place by itself."
        if attempts >= self._options.limits.max_attempts:
            return f"That was attempt {attempts}, the last. --max-attempts allows more."
        return None

    def _absorb_refusals(self, refused: list[PlannedChange]) -> bool:
        reasons = {one.key: str(one.refusal) for one in refused}
        keys = reasons.keys() - self._round.given_up.keys()
        if not keys:
            return False
        if self._options.limits.retry_until_up and any(NO_QUOTA in reasons[key] for key in keys):
            self._round.kinds.add(Kind.QUOTA)
        if self._blocking.lift_earlier():
            self._progress("Nothing else is left, so what failed in an earlier run is tried again.")
        elif not (self._round.kinds or self._has_applied or self._may_all_be_carried(keys)):
            raise StopError(*(self._with_an_offer(*pair) for pair in reasons.items()))
        elif not self._makes_room(keys):
            for key in sorted(keys):
                self._give_up(key, self._round.doubts.with_last_words(key, reasons[key]))
        return True

    def _may_all_be_carried(self, keys: set[str]) -> bool:
        carry = self._options.carry
        return all(is_named(key, carry) and self._rollout.current(key) for key in keys)

    def _makes_room(self, keys: set[str]) -> bool:
        """Takes down the rest of these machines' clusters, and says whether any of it has gone."""
        if mates := self._rollback.mates_to_remove(keys):
            self._rollback.discard(keys)
        return bool(mates - self._rollout.running().keys())

    def _give_up(self, key: str, reason: str) -> None:
        mates = self._rollback.cluster_of(key) - {key}
        if staying := mates & self._rollback.ran_before & self._rollout.running().keys():
            reason += (
                f"\nPart of the cluster ran before, and is left. Unless it has data disks, "
                f"`{replace_flags([key])}` lets it move whole."
            )
        reason = self._with_an_offer(key, reason)
        self._round.given_up |= dict.fromkeys({key, *mates} - staying, reason)

    def _with_an_offer(self, key: str, reason: str) -> str:
        now = self._rollout.current(key)
        is_held_by_disks = now and now.observed and now.observed.disk_ids and now.placement.zone
        is_bound = self._options.frozen or self._rollback.cluster_of(key)
        if not is_held_by_disks or is_bound or is_named(key, self._options.carry):
            return reason
        return f"{reason}\n{carry_offer(key)}"

    def _clean_up(self) -> None:
        try:
            if self._has_applied:
                self._rollback.discard_the_unfinished()
                self._rollout.sweep()
        except VmfitError as error:
            self._result.problems.append(f"What failed attempts left is not all removed. {error}")

    def _warn(self, warning: str) -> None:
        if warning not in self._result.warnings:
            self._result.warnings.append(warning)
            self._progress(f"warning: {warning}")


def _forget_nothing(losses: list[Vanished]) -> None:
    if losses:
        raise VmfitError(str(losses[0]))


def _placements(
    machines: Mapping[str, PlannedChange] | Mapping[str, Current],
) -> dict[str, Placement]:
    return {key: machine.placement for key, machine in machines.items() if machine.placement}
