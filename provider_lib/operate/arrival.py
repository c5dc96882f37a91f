"""`up` as a whole, for the command and the call: the failover, and then what no engine does."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict, cast

from provider_lib.deploy.attempts import Result
from provider_lib.deploy.failover import Failover, UpOptions
from provider_lib.deploy.pacing import Clock
from provider_lib.deploy.rollout import Rollout
from provider_lib.operate import report
from provider_lib.operate.controls import Controls
from provider_lib.operate.machines import Live, live_in
from provider_lib.operate.readiness import Readiness, awaited_readiness
from provider_lib.operate.stopping import stop


class Address(TypedDict):
    id: str
    public_ip: str | None
    private_ip: str | None
    ssh_user: str


class UpResult(TypedDict):
    """What `vmfit up --json` prints. Machines go by name."""

    machines: dict[str, dict[str, Any]]
    fleets: dict[str, dict[str, Any]]
    refusals: dict[str, list[dict[str, Any]]]
    warnings: list[str]
    total: float | None
    attempts: list[dict[str, Any]]
    removals: list[dict[str, Any]]
    kept_disks: list[dict[str, Any]]
    left_behind: list[dict[str, str]]
    quotas_to_raise: list[str]
    stopped: list[str]
    addresses: dict[str, Address]
    ready: dict[str, dict[str, str | None]]
    """Empty unless the run has waited."""
    outputs: dict[str, Any]
    error: NotRequired[str]


@dataclass(frozen=True)
class Arrival:
    rollout: Rollout
    result: Result
    live: dict[str, Live]
    stopped: set[str]
    readiness: dict[str, Readiness]

    @property
    def machines(self) -> dict[str, report.Shown]:
        return report.as_shown(self.result.running, self.stopped)

    def to_dict(self) -> UpResult:
        result, labels = self.result, report.labels_for(self.live)
        plan = self.machines, result.planned.values(), result.warnings, self.rollout.manifest
        keys = report.plan_keys(*plan) | {
            "attempts": [attempt.to_dict() for attempt in result.attempts],
            "removals": report.removals(result.shown_steps),
            "kept_disks": [disk.to_dict() for disk in self.rollout.kept_disks()],
            "left_behind": [report.resource_keys(one) for one in result.stranded],
            "quotas_to_raise": result.quotas_to_raise(),
            "stopped": [labels[key] for key in self.live if key in self.stopped],
            "addresses": {
                labels[key]: one.address_keys(key in self.stopped) for key, one in self.live.items()
            },
            "ready": {labels[key]: one.parts for key, one in self.readiness.items()},
            "outputs": self._outputs(),
        }
        return cast(
            UpResult, keys | ({"error": "\n".join(result.problems)} if result.problems else {})
        )

    def _outputs(self) -> dict[str, Any]:
        """A manifest's own say again what `machines` and `addresses` do."""
        ours = ("machines", "fleets") if self.rollout.manifest else ()
        outputs = (pair for stack in self.rollout.chosen for pair in stack.state.outputs.items())
        return {name: value for name, value in outputs if name not in ours}


def bring_up(
    rollout: Rollout,
    options: UpOptions,
    controls: Controls,
    progress: Callable[[str], None],
    wait_s: float | None,
) -> Arrival:
    result = _failover(rollout, options, controls, progress).run()
    live = live_in(rollout)
    stopped = _stop_again(live, result, rollout, controls, progress)
    stopped |= {key for key, power in controls.power_of(live).items() if power.is_stopped}
    readiness = {}
    if wait_s and not result.interrupted:
        running = {key: one for key, one in live.items() if key not in stopped}
        readiness = awaited_readiness(running, controls, wait_s, progress, Clock())
    for key, one in readiness.items():
        if one.verdict == "unknown":
            result.warnings.append(one.sentence(live[key].name))
            progress(f"warning: {result.warnings[-1]}")
        elif one.verdict != "ok":
            result.problems.append(one.sentence(live[key].name))
    return Arrival(rollout, result, live, stopped, readiness)


def learn_of_carries(rollout: Rollout, controls: Controls) -> None:
    """Few runs have to do with a carry, so only those load what one needs."""
    if rollout.may_have_released():
        from provider_lib.operate.loads import note_other_checkouts_carries

        note_other_checkouts_carries(rollout, controls)


def _failover(
    rollout: Rollout, options: UpOptions, controls: Controls, progress: Callable[[str], None]
) -> Failover:
    learn_of_carries(rollout, controls)
    if not options.carry:
        return Failover(rollout, options, progress)
    from provider_lib.operate.carry import Carry

    return Carry(rollout, options, controls, progress)


def _stop_again(
    live: dict[str, Live],
    result: Result,
    rollout: Rollout,
    controls: Controls,
    progress: Callable[[str], None],
) -> set[str]:
    """Those that the provider has started. A new VM is left to boot."""
    woken = [
        one
        for key, one in live.items()
        if key in result.stopped_before and not one.is_stopped and one.id not in rollout.gate.made
    ]
    for one in woken:
        progress(f"Stopping {one.name} again.")
    failures = stop(woken, controls, marks=False)
    for key, why in failures.items():
        name = live[key].name
        way_out = f"Run `vmfit stop {shlex.quote(name)}`."
        result.problems.append(f"{name} was stopped, and now RUNS. {why} {way_out}")
    return {one.key for one in woken} - failures.keys()
