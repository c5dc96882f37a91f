"""`vmfit status`: what runs, what has drifted and what it costs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import click

from provider_lib.cli import deploy_output as shown
from provider_lib.cli import output
from provider_lib.cli.asking import ask_option
from provider_lib.cli.engines import Target, target_options
from provider_lib.cli.helping import examples
from provider_lib.clouds.control import Power
from provider_lib.deploy.redaction import redact
from provider_lib.deploy.rollout import Rollout
from provider_lib.errors import VmfitError
from provider_lib.operate import report
from provider_lib.operate.controls import controls_for
from provider_lib.operate.machines import Live, live_in
from provider_lib.operate.readiness import Readiness, readiness_of
from provider_lib.state.reconcile import Current
from provider_lib.store.keys import cloud_of

_SENTENCES = {
    "stopped": "is stopped, so only its disks are counted. `vmfit up` leaves it so",
    "vanished": "has vanished. `vmfit up` makes it again",
    "missing": "is in vmfit.lock, but does not run",
}


@dataclass(frozen=True)
class _Status:
    state: str
    drift: list[str] = field(default_factory=list)
    on_purpose: bool = False
    live: Live | None = None
    readiness: Readiness | None = None

    @property
    def is_well(self) -> bool:
        has_failed = self.readiness and self.readiness.verdict == "failed"
        return (self.state == "running" or self.on_purpose) and not (self.drift or has_failed)

    def address_keys(self) -> dict[str, Any]:
        blank: dict[str, Any] = dict.fromkeys(("id", "public_ip", "private_ip", "ssh_user"))
        return self.live.address_keys() if self.live else blank

    def to_dict(self) -> dict[str, Any]:
        ready = self.readiness and self.readiness.parts
        own = {"state": self.state, "drift": self.drift, "on_purpose": self.on_purpose}
        return own | {"ready": ready} | self.address_keys()

    def lines(self, name: str) -> Iterator[str]:
        if self.state in _SENTENCES:
            yield f"{name} {_SENTENCES[self.state]}."
        if self.drift:
            yield f"{name} has drifted: {'; '.join(self.drift)}."


@click.command(epilog=examples("vmfit status --check"))
@target_options
@click.option(
    "--check",
    is_flag=True,
    help="Exit with 1 if anything is gone, changed, not ready, or stopped but not on purpose.",
)
@ask_option
@output.json_option
def status(target: Target, check: bool, ask_account: bool, as_json: bool) -> None:
    """Ask the clouds what runs, what has drifted and what it costs."""
    rollout = target.open(read_only=True)
    recorded = dict(rollout.running())
    if errors := rollout.refresh():
        raise VmfitError(redact("\n".join(dict.fromkeys(error.text for error in errors))))
    rollout.check_accounts()
    clouds = set(map(cloud_of, target.stacks)) if rollout.manifest else set()
    running = {
        key: machine
        for key, machine in rollout.running().items()
        if not clouds or machine.placement.cloud in clouds
    }
    live, controls = live_in(rollout), controls_for(rollout, may_look=ask_account)
    powers = controls.power_of(live, with_purpose=True)
    awake = {
        key: one for key, one in live.items() if controls.may_look and not powers[key].is_stopped
    }
    readiness = readiness_of(awake, controls)
    states = {
        key: replace(one, live=live.get(key), readiness=readiness.get(key))
        for key, one in _states(rollout, recorded, running, clouds, powers)
    }
    labels = report.labels_for(states)
    named = {labels[key]: one for key, one in states.items()}
    machines = report.as_shown(running, {key for key in states if states[key].state == "stopped"})
    if as_json:
        result = report.plan_keys(machines, (), rollout.project.warnings(), rollout.manifest)
        for name in result["machines"].keys() & named.keys():
            result["machines"][name] |= named[name].address_keys()
        output.print_json(result | {"status": {name: one.to_dict() for name, one in named.items()}})
    else:
        _print(machines, named)
    if check and not all(one.is_well for one in states.values()):
        raise SystemExit(1)


def _states(
    rollout: Rollout,
    recorded: Mapping[str, Current],
    running: Mapping[str, Current],
    clouds: set[str | None],
    powers: Mapping[str, Power],
) -> Iterator[tuple[str, _Status]]:
    entries = rollout.project.lock.read(rollout.deployment).machines
    locked = {rollout.present_key(key): entry for key, entry in entries.items()}
    for key in sorted({*recorded, *running, *locked}):
        entry = locked.get(key)
        if machine := running.get(key):
            drift, placed = list(machine.drift), machine.placement
            wanted = entry.placement if entry else placed
            if (wanted.place, wanted.instance_type) != (placed.place, placed.instance_type):
                drift.append(f"vmfit.lock says {wanted.instance_type} in {wanted.place}")
            power = powers.get(key, Power(machine.stopped))
            yield (
                key,
                _Status("stopped" if power.is_stopped else "running", drift, power.on_purpose),
            )
        elif not clouds or (recorded.get(key) or locked[key]).placement.cloud in clouds:
            yield key, _Status("vanished" if key in recorded else "missing")


def _print(machines: Mapping[str, report.Shown], states: Mapping[str, _Status]) -> None:
    if machines:
        shown.print_machines(machines)
        click.echo()
    lines = [line for name, one in states.items() for line in one.lines(name)]
    output.print_wrapped("\n".join(lines) or ("Nothing has drifted." if machines else ""))
    asked = {name: one.readiness for name, one in states.items() if one.readiness}
    if ready := [name for name, one in asked.items() if one.verdict == "ok"]:
        output.print_wrapped(f"Ready: {', '.join(ready)}.")
    output.print_wrapped(
        "\n".join(one.sentence(name) for name, one in asked.items() if name not in ready)
    )
    if machines:
        shown.print_total(machines.values())
    else:
        click.echo("No machine runs.")
    shown.print_addresses({name: one.address_keys() for name, one in states.items() if one.live})
