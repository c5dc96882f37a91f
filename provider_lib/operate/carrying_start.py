"""`vmfit start --carry`: a machine that cannot start in its zone goes to another."""

from collections.abc import Callable, Collection
from dataclasses import replace

from provider_lib.clouds.failures import Kind
from provider_lib.deploy.attempts import StopError
from provider_lib.deploy.driver import Outcome
from provider_lib.deploy.failover import UpOptions
from provider_lib.deploy.rollout import Rollout
from provider_lib.operate.carry import Carry
from provider_lib.operate.controls import Controls
from provider_lib.operate.machines import live_in, named_in
from provider_lib.operate.starting import Start, Started
from provider_lib.planner.carrying import cannot_be_carried, carry_flag
from provider_lib.store.keys import is_named


class CarryingStart(Carry):
    def __init__(
        self,
        names: Collection[str],
        rollout: Rollout,
        options: UpOptions,
        controls: Controls,
        progress: Callable[[str], None],
    ) -> None:
        super().__init__(rollout, options, controls, progress)
        # One that a killed carry has left with no VM is no less a machine to start.
        without_a_vm = {*rollout.anchored(), *rollout.lacking_disks()} - live_in(rollout).keys()
        lost = {key for key in without_a_vm if is_named(key, options.carry)}
        with_a_vm = [name for name in names if not any(is_named(key, [name]) for key in lost)]
        named_in(rollout, with_a_vm)
        known = {*without_a_vm, *live_in(rollout)}
        self._keys = {key for key in known if is_named(key, names)}
        for name in options.carry:
            if not any(is_named(key, [name]) for key in self._keys):
                raise cannot_be_carried(f"{name} is not among the machines to start. Name it too.")
        self._started = Started()

    def start(self) -> Started:
        result, started = self.run(), self._started
        carried = {key for key, one in self._journeys.items() if one.is_up} & result.running.keys()
        started.running |= {key: result.running[key].placement for key in carried}
        started.attempts += result.attempts
        started.problems += result.problems
        return started

    def _go_round(self) -> None:
        self._started.no_room = {}
        super()._go_round()
        waiting = self._started.no_room.keys() - self._journeys.keys()
        self._round.given_up |= {key: self._started.no_room[key] for key in waiting}

    def _try_in_place(self, carried: Collection[str]) -> set[str]:
        keys = self._keys - self._started.running.keys() - set(carried)
        live, limits = live_in(self._rollout), replace(self._options.limits, retry_until_up=False)
        start = Start(self._rollout, self._controls, limits, self._progress, self._options.ask)
        tried = start.run([one for key, one in live.items() if key in keys], offers=False)
        self._started.running |= tried.running
        self._started.attempts += tried.attempts
        self._started.problems += [it for it in tried.problems if it not in tried.no_room.values()]
        self._started.no_room = tried.no_room
        self._round.kinds |= {Kind.STOCKOUT} if tried.no_room else set()
        if tried.interrupted:
            raise KeyboardInterrupt
        if increase := limits.max_price_increase:
            for key in tried.no_room:
                self._ceilings_usd[key] = increase.ceiling_usd(live[key].placement.price.total or 0)
        stuck = self._journeys.keys() & (tried.no_room.keys() | (keys - live.keys()))
        self._round.given_up |= {key: tried.no_room[key] for key in stuck & tried.no_room.keys()}
        return stuck

    def _check_the_rest(self, preview: Outcome, carried: Collection[str]) -> None:
        """What depends on a carried machine is updated with it. Nothing else is deployed."""
        others = [key for key, one in preview.planned.items() if one.kind != "kept"]
        is_made_or_removed = any(one.action in ("create", "delete") for one in preview.steps)
        if is_made_or_removed or set(others) - set(carried) or any(s.keys for s in preview.steps):
            flags = " ".join(map(carry_flag, sorted(carried)))
            raise StopError(f"The deployment has other changes to make. Run `vmfit up {flags}`.")
        super()._check_the_rest(preview, carried)
