"""`--carry`: a failover that may take a machine to another zone, with copies of its data disks."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from provider_lib.deploy.advice import advised, advised_preview
from provider_lib.deploy.attempts import StopError
from provider_lib.deploy.driver import Outcome
from provider_lib.deploy.failover import Failover, UpOptions
from provider_lib.deploy.pacing import Clock
from provider_lib.deploy.redaction import redact
from provider_lib.deploy.rollout import Rollout
from provider_lib.errors import VmfitError
from provider_lib.operate.controls import Controls
from provider_lib.operate.journey import Journey, Leg
from provider_lib.operate.loads import loads_of
from provider_lib.planner.carrying import cannot_be_carried, carry_flag
from provider_lib.planner.run_options import Cargo, RunOptions
from provider_lib.store.keys import check_picks, is_named, name_of, unit_of


class Carry(Failover):
    """A named machine is carried at once if that has begun, or its spec names another zone.

    Any other is first tried where it is, like every machine.
    """

    def __init__(
        self,
        rollout: Rollout,
        options: UpOptions,
        controls: Controls,
        progress: Callable[[str], None],
        clock: Clock | None = None,
    ) -> None:
        for flag, is_given in {"--frozen": options.frozen, "--batch": options.batch}.items():
            if is_given:
                raise cannot_be_carried(f"this cannot go with {flag}. Leave one of them out.")
        super().__init__(rollout, options, progress, clock)
        self._controls = controls
        self._journeys: dict[str, Journey] = {}
        """Of the named machines, in this round."""
        self._back_home: dict[str, str] = {}
        """By key, why. A wait for capacity does not take these down again and again."""

    def _go_round(self) -> None:
        self._round.given_up |= self._back_home
        self._journeys = {k: one for k, one in self._named().items() if k not in self._back_home}
        due = {key for key, one in self._journeys.items() if one.is_under_way}
        moving = self._moving(due)
        for key in self._journeys.keys() - due:
            for disk in self._journeys[key].load.left:
                self._warn(f"An earlier carry has left {disk.found.id}, which was {disk}.")
            self._journeys[key].finish()
        if due := due | moving:
            self._carry(due, must_leave=moving)
        gone = {key for key in due if self._journeys[key].has_set_out}
        for key in due - gone:  # It has nowhere to go, so its carry is called off.
            self._round.given_up.pop(key, None)
            self._journeys[key].finish()
        if stuck := self._try_in_place(gone) & (self._journeys.keys() - gone):
            self._carry(stuck)
        back = (key for key, one in self._journeys.items() if one.runs_where_it_was)
        self._back_home |= {key: why for key in back if (why := self._round.given_up.get(key))}

    def _is_worth_waiting(self) -> bool:
        waiting = self._round.given_up.keys() - self._back_home.keys()
        return bool(waiting) and super()._is_worth_waiting()

    def _try_in_place(self, carried: Collection[str]) -> set[str]:
        """Gives the keys of those that found no room. A carry has deployed the others too."""
        if not carried:
            self._converge()
        return set(self._round.given_up)

    def _check_the_rest(self, preview: Outcome, carried: Collection[str]) -> None:
        """What the run would do besides the carry is agreed to before anything is stopped."""
        for key in carried:
            self._consent.give_up_the_vm(key, ())
        self._consent.get(preview, has_own_question=self._options.ask is not None)

    def _named(self) -> dict[str, Journey]:
        names, rollout = self._options.carry, self._rollout
        loads = loads_of(names, rollout, self._controls)
        known = {*rollout.anchored(), *loads}
        if manifest := rollout.manifest:
            # A pipeline may give the flag on every run, the first included.
            check_picks(
                names, {*known, *manifest.machines, *manifest.fleets}, "vmfit plan", "--carry"
            )
        for key, one in rollout.running().items():
            if is_named(key, names) and one.count is not None:
                raise cannot_be_carried(
                    f"{name_of(key)} is a managed group, whose members the cloud itself places."
                )
        parts = rollout, self._controls, self._progress
        journeys = (Journey(load, *parts) for load in loads.values())
        return {one.key: one for one in journeys if one.origin.cloud in rollout.clouds(True)}

    def _moving(self, under_way: Collection[str]) -> set[str]:
        """Those whose specs no longer let them be where they are."""
        settled = {key: one for key, one in self._journeys.items() if key not in under_way}
        if self._rollout.manifest and not settled:
            return set()
        cargoes = {key: self._journeys[key].cargo_for(Leg.HOME) for key in under_way}
        plan = self._rollout.plan if self._rollout.manifest else self._rollout.preview
        options = replace(self._run_options(), carried=cargoes, only_looks=True)
        planned = advised(plan, options, self._options.adviser).planned
        if planned and not self._rollout.manifest:
            check_picks(self._options.carry, {*planned, *self._journeys}, "vmfit status", "--carry")
        moving = set()
        for key, journey in settled.items():
            was, now = journey.origin, key in planned and planned[key].placement
            if now and (now.cloud, now.region) != (was.cloud, was.region):
                raise cannot_be_carried(
                    f"{name_of(key)} would go from {was.place} to {now.place}, and a carry stays "
                    "in its region. Copy the snapshots of `vmfit snapshot` there with the cloud's "
                    "own tools, and give them to a new machine as from_snapshot."
                )
            moving |= {key} if now and now.zone != was.zone else set()
        return moving

    def _carry(self, keys: Collection[str], must_leave: Collection[str] = ()) -> None:
        """Each goes through its legs until one ends with it up. They all travel together."""
        journeys = {key: self._journeys[key] for key in sorted(keys)}
        reasons = {key: self._round.given_up.get(key) for key in journeys}
        try:
            self._travel(journeys, must_leave)
        except KeyboardInterrupt:
            flags = " ".join(carry_flag(key) for key, one in journeys.items() if one.has_set_out)
            unfinished = f"A machine that is half carried is down. To go on, give {flags} again."
            self._result.problems += [unfinished] * bool(flags)
            raise
        except (StopError, VmfitError) as error:
            if not any(one.has_set_out for one in journeys.values()):
                raise
            self._end(journeys, reasons)
            raise StopError(*error.args) from None
        self._end(journeys, reasons)
        if any(one.is_up for one in journeys.values()):
            self._settle(journeys)

    def _travel(self, journeys: Mapping[str, Journey], must_leave: Collection[str]) -> None:
        legs = {key: one.legs() for key, one in journeys.items()}
        next_legs = {key: next(its) for key, its in legs.items()}
        stop = None
        while next_legs := self._agreed(next_legs, must_leave):
            for key, leg in next_legs.items():
                self._set_out(journeys[key], leg)
            try:
                self._must_preview = True
                self._converge()
            except StopError as error:
                # Whatever has ended the attempts, none is left down without one at home.
                stop = stop or error
                short = [key for key, one in journeys.items() if one.cargo and not self._is_up(key)]
                self._round.given_up |= dict.fromkeys(short, "\n".join(error.args))
            next_legs = self._next_legs(legs, only_home=bool(stop))
        if stop and not all(map(self._is_up, journeys)):
            raise stop
        if stop:
            self._result.problems += stop.args

    def _next_legs(self, legs: Mapping[str, Iterator[Leg]], *, only_home: bool) -> dict[str, Leg]:
        """The engine runs only while every machine has a place, so one with none sends all home."""
        short = [key for key in legs if self._journeys[key].cargo and not self._is_up(key)]
        failed = {
            key: next((leg for leg in legs[key] if leg is Leg.HOME or not only_home), None)
            for key in short
            if key in self._round.given_up
        }
        if all(failed.values()):
            return {key: leg for key, leg in failed.items() if leg}
        have_all_tried = all(self._journeys[key].has_turned_back for key in short)
        return {} if have_all_tried else dict.fromkeys(short, Leg.HOME)

    def _agreed(self, legs: Mapping[str, Leg], must_leave: Collection[str]) -> dict[str, Leg]:
        """Less those that have nowhere to go, which stay as they are."""
        asking = {key: leg for key, leg in legs.items() if leg is not Leg.HOME}
        if not asking:
            return dict(legs)
        preview = self._trial(legs)
        if preview.refused and self._blocking.lift_earlier():
            preview = self._trial(legs)
        refused = {one.key: str(one.refusal) for one in preview.refused}
        nowhere = {
            key: why
            for key in asking
            if not self._journeys[key].load.released
            if (why := refused.get(key) or refused.get(unit_of(key)))
        }
        for key, why in nowhere.items():
            why = f"{name_of(key)} was not carried, as no other zone has room for it.\n{why}"
            if key in must_leave:
                raise StopError(why)
            self._round.given_up[key] = "\n".join(
                filter(None, [self._round.given_up.get(key), why])
            )
        if nowhere:
            return self._agreed({k: leg for k, leg in legs.items() if k not in nowhere}, must_leave)
        others = [why for key, why in refused.items() if key not in {*legs, *map(unit_of, legs)}]
        if problems := [*others, *(redact(error.text) for error in preview.errors)]:
            raise StopError(*problems)
        carried = {*self._carried(), *legs}
        self._check_the_rest(_besides(preview, carried), carried)
        for key, leg in asking.items():
            self._journeys[key].ask(leg, preview.planned.get(key), self._options.ask)
        return dict(legs)

    def _trial(self, legs: Mapping[str, Leg]) -> Outcome:
        """The engine's word on the move, while it costs nothing to stop."""
        cargoes = self._carried() | {k: self._journeys[k].cargo_for(leg) for k, leg in legs.items()}
        given_up = self._round.given_up
        try:
            self._round.given_up = {key: why for key, why in given_up.items() if key not in legs}
            if not self._can_go_on():
                raise StopError("Nothing is carried while the rest cannot be deployed.")
            options = replace(self._run_options(), carried=cargoes)
        finally:
            self._round.given_up = given_up
        options = replace(
            options, stalled={k: v for k, v in options.stalled.items() if k not in legs}
        )
        return advised_preview(self._rollout, options, self._options.adviser)

    def _set_out(self, journey: Journey, leg: Leg) -> None:
        key = journey.key
        self._has_applied = True
        with self._pacing.off_the_clock():
            goes = journey.set_out(leg, self._round.given_up.get(key))
        if not goes:
            return
        if leg is Leg.HOME:
            self._blocking.lift_after_waiting()
        self._consent.give_up_the_vm(key, journey.vm_ids)
        if journey.needs_a_new_vm:
            self._consent.recreated = {*self._consent.recreated, key}
        self._round.forget(key)
        self._rollback.begin_afresh(key)
        self._restarts.forget(key)
        self._anchored_before.add(key)

    def _end(self, journeys: Mapping[str, Journey], reasons: Mapping[str, str | None]) -> None:
        for key, journey in journeys.items():
            if not journey.has_set_out:
                continue
            is_up = bool(journey.cargo) and self._is_up(key)
            news = journey.end(is_up=is_up)
            if is_up:
                self._warn(news)
            else:
                said = [reasons[key], *journey.setbacks, self._round.given_up.get(key), news]
                self._round.given_up[key] = "\n".join(dict.fromkeys(filter(None, said)))

    def _settle(self, journeys: Mapping[str, Journey]) -> None:
        back = {key for key, one in journeys.items() if one.has_turned_back}
        for key in self._moving(()) & back if back else ():
            problem = f"{name_of(key)} is back where it was, in a zone that its spec does not name."
            self._round.given_up[key] = "\n".join([*journeys[key].setbacks, problem])
        engines = {self._rollout.acting(one.origin.cloud).engine for one in journeys.values()}
        # No file that a plain apply reads may go on naming the snapshots.
        if "terraform" in engines and self._can_go_on():
            self._rollout.forget_what_is_done()
            self._must_preview = True
            self._converge()

    def _is_up(self, key: str) -> bool:
        """With every disk that it was planned to have."""
        now, planned = self._rollout.running().get(key), self._result.planned.get(key)
        if key in self._round.given_up or not (now and now.observed and planned):
            return False
        wanted = planned.placement
        slots = {disk.slot for disk in wanted.data_disks} if wanted else set()
        is_there = wanted is not None and wanted.place == now.placement.place
        return is_there and slots <= now.observed.disk_ids.keys()

    def _carried(self) -> dict[str, Cargo]:
        return {key: one.cargo for key, one in self._journeys.items() if one.cargo}

    def _run_options(self) -> RunOptions:
        return replace(super()._run_options(), carried=self._carried())

    def _can_go_on(self) -> bool:
        return self._carried().keys().isdisjoint(self._round.given_up) and super()._can_go_on()


def _besides(preview: Outcome, keys: Collection[str]) -> Outcome:
    """The engine has seen the carried disks in the state, and so takes them for lost."""
    spared = {
        key: replace(one, change=replace(one.change, lost_disks=()), left_disks=())
        for key, one in preview.planned.items()
        if key in keys
    }
    return replace(
        preview,
        planned={**preview.planned, **spared},
        steps=tuple(one for one in preview.steps if not (one.keys and {*one.keys} <= {*keys})),
    )
