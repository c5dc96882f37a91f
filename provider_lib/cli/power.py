"""`vmfit stop` and `vmfit start`."""

from typing import Any

import click

from provider_lib.cli import deploy_output as shown
from provider_lib.cli import output
from provider_lib.cli.engines import Target, target_options
from provider_lib.cli.helping import examples, machine_names
from provider_lib.cli.running import (
    ask,
    carry_option,
    end,
    error_keys,
    limit_options,
    names_in,
    yes_option,
)
from provider_lib.deploy.failover import UpOptions
from provider_lib.deploy.limits import FailoverLimits
from provider_lib.errors import VmfitError, some_of
from provider_lib.operate import report, stopping
from provider_lib.operate.carrying_start import CarryingStart
from provider_lib.operate.controls import controls_for
from provider_lib.operate.machines import live_in, named_in
from provider_lib.operate.starting import Start

_names_argument = click.argument(
    "names", nargs=-1, required=True, metavar="NAME...", shell_complete=machine_names
)


@click.command(epilog=examples("vmfit stop trainer"))
@_names_argument
@target_options
@yes_option
@output.json_option
def stop(target: Target, names: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Stop machines or fleets, so that only their disks are billed."""
    rollout = target.open(read_only=True)
    machines = named_in(rollout, [name.strip() for name in names])
    stopping.check_they_can_stop(machines)
    losses = list(stopping.losses_in_a_stop(machines, rollout.project.context()))
    for loss in losses:
        output.warn(loss)
    if losses and not (yes or ask("Stop anyway?")):
        raise VmfitError("Nothing was stopped, as you asked.")
    output.progress(f"Stopping {some_of([one.name for one in machines], 6)}.")
    failures = stopping.stop(machines, controls_for(rollout))
    labels = report.labels_for([one.key for one in machines])
    done = {
        one.key: report.Shown(one.placement, is_stopped=True)
        for one in machines
        if one.key not in failures
    }
    problems = [f"{labels[key]} may still run. {why}" for key, why in failures.items()]
    if as_json:
        total = report.plan_keys(done, (), (), None)["total"]
        output.print_json(
            {"stopped": [labels[key] for key in done], "total": total} | error_keys(problems)
        )
    elif done:
        output.print_wrapped(
            f"Stopped: {', '.join(labels[key] for key in done)}. What is left is billed."
        )
        shown.print_total(done.values())
    end(problems)


@click.command(
    epilog=examples(
        "vmfit start trainer --max-price-increase 20%", "vmfit start trainer --carry trainer"
    )
)
@_names_argument
@target_options
@yes_option
@carry_option
@limit_options
@output.json_option
def start(
    target: Target,
    names: tuple[str, ...],
    yes: bool,
    carry: tuple[str, ...],
    as_json: bool,
    **bounds: Any,
) -> None:
    """Start stopped machines, on another type if need be."""
    rollout = target.open()
    typed, asking = [name.strip() for name in names], None if yes else ask
    controls, limits = controls_for(rollout, target.faults), FailoverLimits.of(**bounds)
    if carried := names_in(carry):
        options = UpOptions(limits, ask=asking, carry=carried)
        result = CarryingStart(typed, rollout, options, controls, output.progress).start()
    else:
        machines = named_in(rollout, typed)
        result = Start(rollout, controls, limits, output.progress, asking).run(machines)
    labels, live = report.labels_for(result.running), live_in(rollout)
    running = {key: report.Shown(placed) for key, placed in result.running.items()}
    addresses = {labels[key]: live[key].address_keys() for key in running if key in live}
    if as_json:
        attempts = [attempt.to_dict() for attempt in result.attempts]
        keys = {"started": list(labels.values()), "attempts": attempts, "addresses": addresses}
        output.print_json(
            report.plan_keys(running, (), (), None) | keys | error_keys(result.problems)
        )
    else:
        if result.attempts:
            shown.print_attempts(result.attempts)
            click.echo()
        if running:
            shown.print_machines(running)
            shown.print_addresses(addresses)
    end(result.problems)
