"""How `preview`, `up` and `status` show machines, changes and attempts."""

import json
from collections.abc import Collection, Container, Iterable, Mapping
from typing import Any

import click

from provider_lib.cli import output
from provider_lib.clock import HOURS_PER_MONTH
from provider_lib.deploy import consent
from provider_lib.deploy.attempts import Attempt
from provider_lib.deploy.driver import Outcome
from provider_lib.deploy.steps import Step, counted
from provider_lib.errors import some_of
from provider_lib.operate.report import Shown, as_planned, labels_for, prices_usd
from provider_lib.placement import Placement, usd
from provider_lib.state.kept_disks import KeptDisk
from provider_lib.state.stack import CloudResource
from provider_lib.store.keys import in_number_order, name_of, rename_lines, unit_of


def print_machines(machines: Mapping[str, Shown]) -> None:
    """One row for each machine, and one for a fleet's members that are alike."""
    labels = labels_for(machines)
    alike: dict[tuple[str, Placement], list[str]] = {}
    for key, machine in sorted(machines.items(), key=lambda item: in_number_order(item[0])):
        label = labels[key] + ("" if machine.count is None else f" x{machine.count}")
        alike.setdefault((unit_of(key), machine.billed), []).append(label)
    rows = {some_of(names, 1): placement for (_, placement), names in alike.items()}
    alone = {labels[key] for key, machine in machines.items() if machine.count is None}
    output.print_placements("NAME", rows, several=rows.keys() - alone)


def print_total(machines: Iterable[Shown]) -> None:
    prices = prices_usd(machines)
    known = sum(filter(None, prices))
    unknown = f", and {prices.count(None)} more at an unknown price" if None in prices else ""
    total = f"{usd(known)} an hour, {usd(known * HOURS_PER_MONTH)} a month"
    output.print_wrapped(f"Total: {total}{unknown}.\n{output.PRICES_LEAVE_OUT}")


def print_preview(outcome: Outcome, stopped: Container[str] = ()) -> None:
    if machines := as_planned(outcome.planned, stopped):
        print_machines(machines)
        click.echo()
    by_change: dict[str, list[str]] = {}
    for key, one in sorted(outcome.planned.items(), key=lambda item: in_number_order(item[0])):
        if consent.is_destructive(one):
            output.print_wrapped(consent.consequence(one))
        elif one.kind not in ("kept", "refused"):
            restarts = one.kind == "resized" and one.change.restarts and key not in stopped
            change = "resized and restarted" if restarts else one.kind
            by_change.setdefault(change, []).append(name_of(key))
    for change, names in by_change.items():
        output.print_wrapped(f"{change.capitalize()}: {', '.join(names)}.")
    for line in rename_lines((key, one.former_key) for key, one in outcome.planned.items()):
        output.print_wrapped(line)
    if not (outcome.errors or outcome.refused):
        for line in removal_lines(outcome.steps):
            click.echo(line)
        counts = ", ".join(f"{count} to {op}" for op, count in counted(outcome.steps).items())
        click.echo(f"Resources: {counts or 'no changes'}.")
        print_total(machines.values())


def removal_lines(steps: Iterable[Step]) -> list[str]:
    return [f"  {step}" for step in steps if step.takes_away]


def print_kept(disks: Collection[KeptDisk]) -> None:
    """Not wrapped, so that an id can be copied."""
    for disk in disks:
        click.echo(f"Kept {disk}.")
    if disks:
        output.print_wrapped(
            "A kept disk is billed until you delete it. Attach it with `id` in data_disks, or "
            "drop it from vmfit.lock with `vmfit forget`."
        )


def print_stranded(resources: Collection[CloudResource]) -> None:
    if resources:
        output.print_wrapped("Failed attempts had to leave these, for the next `up` or `destroy`:")
    for resource in resources:
        click.echo(f"  {resource}, {resource.id}")


def print_addresses(addresses: Mapping[str, Mapping[str, Any]]) -> None:
    rows = [
        [name, one["ssh_user"], one["public_ip"] or "none", one["private_ip"] or "none"]
        for name, one in addresses.items()
    ]
    if rows:
        click.echo()
        output.print_table(["NAME", "LOGIN", "PUBLIC ADDRESS", "PRIVATE ADDRESS"], rows)


def print_outputs(outputs: Mapping[str, Any]) -> None:
    if outputs:
        click.echo("\nOutputs:")
    for name, value in outputs.items():
        click.echo(f"  {name}: {json.dumps(value, ensure_ascii=False)}")


def print_attempts(attempts: Iterable[Attempt]) -> None:
    output.print_table(["NAME", "TRIED", "RESULT", "NEXT", "$ CHANGE"], map(_attempt, attempts))


def _attempt(attempt: Attempt) -> list[str]:
    change = attempt.price_change_usd
    return [
        name_of(attempt.machine),
        _offering(attempt.placement),
        attempt.failure.diagnosis.meaning if attempt.failure else "up",
        _offering(attempt.next) if attempt.next else "nothing" if attempt.failure else "",
        "" if change is None else f"{'-' if change < 0 else '+'}{usd(abs(change))}/h",
    ]


def _offering(placed: Placement) -> str:
    place = output.place_cell(placed.cloud, placed.region, placed.zone)
    return f"{place}\n{placed.instance_type}{' spot' * placed.spot}"
