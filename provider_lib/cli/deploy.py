"""`vmfit preview`, `up` and `destroy`."""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from provider_lib.account.choosing import adviser_for
from provider_lib.cli import deploy_output as shown
from provider_lib.cli import output
from provider_lib.cli.asking import ask_option, watch
from provider_lib.cli.engines import Target, engine_flags_argument, target_options
from provider_lib.cli.helping import examples, machine_names
from provider_lib.cli.running import (
    ask,
    carry_option,
    end,
    error_keys,
    limit_options,
    names_in,
    parsed_by,
    yes_option,
)
from provider_lib.deploy.advice import advised_preview
from provider_lib.deploy.driver import Outcome
from provider_lib.deploy.failover import UpOptions
from provider_lib.deploy.limits import FailoverLimits
from provider_lib.deploy.pacing import Clock, Patience
from provider_lib.deploy.redaction import redact
from provider_lib.deploy.steps import counted
from provider_lib.deploy.vanished import Vanished
from provider_lib.operate.arrival import Arrival, bring_up, learn_of_carries
from provider_lib.operate.controls import controls_for
from provider_lib.operate.machines import live_in
from provider_lib.operate.readiness import DEFAULT_WAIT_S
from provider_lib.operate.report import as_shown, preview_keys
from provider_lib.planner.run_options import RunOptions
from provider_lib.spec.durations import parse_duration_s
from provider_lib.store.keys import name_of

_frozen_option = click.option("--frozen", is_flag=True, help="Deploy only what vmfit.lock says.")


@click.command(epilog=examples("vmfit preview --deployment prod"))
@target_options
@_frozen_option
@ask_option
@engine_flags_argument
@output.json_option
def preview(target: Target, frozen: bool, ask_account: bool, as_json: bool) -> None:
    """Show what `up` would do, by the engine's own preview."""
    rollout = target.open(read_only=True)
    adviser = adviser_for(rollout, asks=ask_account, frozen=frozen, watch=watch)
    outcome = Outcome(errors=rollout.refresh(_warn_of))
    if not outcome.errors:
        outcome = advised_preview(rollout, RunOptions(frozen=frozen), adviser)
    problems = [redact(error.text) for error in outcome.errors]
    problems += [str(one.refusal) for one in outcome.refused]
    powers = controls_for(rollout, may_look=ask_account).power_of(live_in(rollout))
    stopped = {key for key, power in powers.items() if power.is_stopped}
    if as_json:
        output.print_json(preview_keys(outcome, rollout.manifest, stopped) | error_keys(problems))
    else:
        shown.print_preview(outcome, stopped)
        for warning in outcome.warnings:
            output.warn(warning)
    end(problems)


@click.command(
    epilog=examples(
        "vmfit up",
        "vmfit up --yes --replace workers --batch 5",
        "vmfit up --yes --sandbox .sandbox --fail aws/us-east-1=stockout",
    )
)
@target_options
@yes_option
@click.option(
    "--replace",
    multiple=True,
    metavar="NAME",
    shell_complete=machine_names,
    help="Let this machine or fleet be replaced, or lose a data disk, if it must. Repeats.",
)
@click.option(
    "--recreate",
    multiple=True,
    metavar="NAME",
    shell_complete=machine_names,
    help="Give this machine or fleet a new VM on the newest image. Data disks stay. Repeats.",
)
@carry_option
@click.option(
    "--batch",
    type=click.IntRange(min=1),
    metavar="N",
    help="Change what --replace names N machines at a time, and stop at the first failure.",
)
@_frozen_option
@ask_option
@click.option(
    "--forget-vanished", is_flag=True, help="Go on though all that ran has vanished at once."
)
@limit_options
@click.option(
    "--wait", is_flag=True, help="Wait until each guest's mounts, driver and user data are done."
)
@click.option(
    "--wait-timeout",
    "wait_s",
    callback=parsed_by(parse_duration_s),
    metavar="TIME",
    help="How long --wait waits. 30m by default.",
)
@engine_flags_argument
@output.json_option
def up(
    target: Target,
    yes: bool,
    replace: tuple[str, ...],
    recreate: tuple[str, ...],
    carry: tuple[str, ...],
    batch: int | None,
    frozen: bool,
    ask_account: bool,
    forget_vanished: bool,
    wait: bool,
    wait_s: float | None,
    as_json: bool,
    **bounds: Any,
) -> None:
    """Deploy, and fail over when a cloud runs out."""
    if batch and not replace:
        raise click.UsageError("--batch needs --replace FLEET, to say what to roll out.")
    rollout = target.open()
    options = UpOptions(
        FailoverLimits.of(**bounds),
        frozen,
        names_in(replace),
        batch,
        confirm=None if yes else _confirm,
        forget_vanished=forget_vanished,
        ask=None if yes else ask,
        adviser=adviser_for(rollout, asks=ask_account, frozen=frozen, watch=watch),
        recreate=names_in(recreate),
        carry=names_in(carry),
    )
    controls = controls_for(rollout, target.faults, may_look=ask_account)
    wait_s = wait_s or (DEFAULT_WAIT_S if wait else None)
    arrival = bring_up(rollout, options, controls, output.progress, wait_s)
    if as_json:
        output.print_json(arrival.to_dict())
    else:
        _print_arrival(arrival)
    end(arrival.result.problems)


def _print_arrival(arrival: Arrival) -> None:
    result, keys = arrival.result, arrival.to_dict()
    if result.attempts:
        shown.print_attempts(result.attempts)
        for quota in result.quotas_to_raise():
            output.print_wrapped(f"To go there, raise {quota}.")
        for place in result.places_skipped():
            output.print_wrapped(f"{place} was SKIPPED, because its credentials do not work.")
        click.echo()
    if machines := arrival.machines:
        shown.print_machines(machines)
        click.echo()
        if keys["stopped"]:
            output.print_wrapped(f"Stopped, and left so: {', '.join(keys['stopped'])}.")
        if ready := [name_of(key) for key, one in arrival.readiness.items() if one.verdict == "ok"]:
            output.print_wrapped(f"Ready: {', '.join(ready)}.")
        shown.print_total(machines.values())
    else:
        click.echo("No machine runs.")
    shown.print_kept(arrival.rollout.kept_disks())
    shown.print_stranded(result.stranded)
    shown.print_addresses(keys["addresses"])
    shown.print_outputs(keys["outputs"])


@click.command(epilog=examples("vmfit destroy --deployment dev"))
@target_options
@yes_option
@output.json_option
def destroy(target: Target, yes: bool, as_json: bool) -> None:
    """Remove all that the deployment has made. vmfit.lock stays."""
    rollout = target.open(destroys=True)
    rollout.check_accounts()
    before = rollout.running()
    if not yes:
        with redirect_stdout(sys.stderr):
            clouds = rollout.clouds(only_chosen=True)
            if going := {key: one for key, one in before.items() if one.placement.cloud in clouds}:
                shown.print_machines(as_shown(going))
            for line in shown.removal_lines(rollout.removals()):
                click.echo(line)
        if not ask("Remove all that the stacks hold, data disks included unless retained?"):
            end(["Stopped, as you asked."])
    learn_of_carries(rollout, controls_for(rollout))
    rollout.patience = lambda: Patience(Clock(), output.progress)
    outcome = rollout.destroy()
    removed = sorted(name_of(key) for key in before.keys() - rollout.running().keys())
    problems = [redact(error.text) for error in outcome.errors]
    if as_json:
        result = {"removed": removed, "resources": counted(outcome.steps)}
        result["kept_disks"] = [disk.to_dict() for disk in rollout.kept_disks()]
        output.print_json(result | error_keys(problems))
    else:
        count = sum(step.verb != "keep" for step in outcome.steps)
        machines = f"Removed {', '.join(removed)}" if removed else "Removed no machine"
        output.print_wrapped(machines + ("." if problems else f": {count} resources in all."))
        shown.print_kept(rollout.kept_disks())
    end(problems)


def _warn_of(losses: list[Vanished]) -> None:
    for one in losses:
        output.progress(f"warning: {one}")


def _confirm(outcome: Outcome) -> bool:
    with redirect_stdout(sys.stderr):
        shown.print_preview(outcome)
    return ask("Deploy this?")
