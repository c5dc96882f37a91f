"""`vmfit plan`: a manifest's dry run."""

import shlex
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import click

from provider_lib.cli import output
from provider_lib.cli.helping import examples
from provider_lib.clock import HOURS_PER_MONTH
from provider_lib.errors import some_of
from provider_lib.placement import Placement, usd
from provider_lib.planner.decisions import FleetDecision, total_of
from provider_lib.planner.plan import Plan, plan_manifest
from provider_lib.planner.savings import Saving, costs_today, savings
from provider_lib.planner.warnings import plan_warnings
from provider_lib.project.project import find_project
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT
from provider_lib.store.keys import name_of, rename_lines

manifest_argument = click.argument("file", required=False, type=click.Path(path_type=Path))


@click.command(epilog=examples("vmfit plan --deployment prod"))
@manifest_argument
@click.option(
    "--deployment", default=DEFAULT_DEPLOYMENT, metavar="NAME", help="The deployment to plan."
)
@output.json_option
def plan(file: Path | None, deployment: str, as_json: bool) -> None:
    """Show where a manifest's machines go, and what they cost.

    It needs no engine, credentials or network, and writes nothing. What vmfit.lock holds is taken
    to be running.
    """
    project = find_project(manifest=file)
    manifest = project.manifest(deployment)
    planner = project.planner(manifest.deployment)
    planned = plan_manifest(manifest, planner)
    warnings = [*project.warnings(), *plan_warnings(manifest, planner, planned)]
    costs_usd = costs_today(planned, planner.context)
    saved = savings(manifest, planner, planned, costs_usd)
    today_usd = total_of(list(costs_usd.values()))

    if as_json:
        moves = {name: saving.to_dict() for name, saving in saved.items()}
        more = {"warnings": warnings, "total_today": today_usd, "savings": moves}
        output.print_json(planned.to_dict() | more)
    else:
        _print_machines(planned)
        _print_refusals(planned)
        lines = [*_changes(planned), *_savings(saved), *_totals(planned, today_usd)]
        output.print_wrapped("\n".join(lines))
        for warning in warnings:
            output.warn(warning)
    sys.exit(1 if planned.refusals else 0)


def _print_refusals(planned: Plan) -> None:
    for name, refusals in planned.refusals.items():
        click.echo(f"Nothing fits {name}:")
        for refusal in refusals:
            output.print_wrapped(str(refusal), "  ")
        click.echo()


def _print_machines(planned: Plan) -> None:
    rows = {name: decision.placement for name, decision in planned.machines.items()}
    for fleet in planned.fleets.values():
        rows.update(_fleet_rows(fleet))
    if rows:
        output.print_placements("NAME", rows, several=rows.keys() - planned.machines.keys())
    elif not planned.refusals:
        click.echo("The manifest has no machines.")
    for fleet in planned.fleets.values():
        machines = "1 machine" if fleet.count == 1 else f"{fleet.count:,} machines"
        output.print_wrapped(f"\n{fleet.name}: {machines}, {_by_hour_and_month(fleet.total_usd)}")
        group = [f"a managed group of {', '.join(fleet.instance_types)}"] * fleet.managed
        for line in (*group, *fleet.sizing.describe()):
            output.print_wrapped(line, "  ")
    if rows or not planned.refusals:
        click.echo()


def _fleet_rows(fleet: FleetDecision) -> Iterator[tuple[str, Placement]]:
    """One row for the members that are alike, with each one's price."""
    if fleet.managed:
        yield f"{fleet.name} x{fleet.count}", fleet.placement
    alike: dict[Placement, list[str]] = {}
    for member in fleet.members:
        alike.setdefault(member.placement, []).append(member.name)
    for placed, names in alike.items():
        if len(alike) == 1:
            yield f"{fleet.name} x{len(names)}", placed
        else:
            yield some_of(names, 1), placed


def _changes(planned: Plan) -> Iterator[str]:
    """What differs from the lock. Everything is new where there is none, which goes unsaid."""
    changed = [(name, one.change) for name, one in planned.machines.items()]
    for fleet in planned.fleets.values():
        changed += [(fleet.name, fleet.change)] * fleet.managed
        for change, run in groupby(fleet.members, lambda member: member.change):
            first, *others = run
            changed.append((first.name + (f" to {others[-1].name}" if others else ""), change))
    has_lock = planned.removed or any(change.kind != "new" for _, change in changed)
    yield from (
        f"{name}: {change}." for name, change in changed if has_lock and change.kind != "kept"
    )
    yield from rename_lines((one.key, one.former_key) for one in planned.launches())
    if planned.removed:
        yield f"No longer asked for, so removed: {', '.join(map(name_of, planned.removed))}."


def _savings(saved: dict[str, Saving]) -> Iterator[str]:
    for name, saving in saved.items():
        placed = saving.placement
        yield (
            f"{name} would save {_by_hour_and_month(saving.usd_per_hour)}, as "
            f"{placed.instance_type} in {placed.place}: vmfit lock --upgrade {shlex.quote(name)}"
        )


def _totals(planned: Plan, today_usd: float | None) -> Iterator[str]:
    prices = planned.prices_usd
    known = _by_hour_and_month(sum(filter(None, prices)))
    unknown = prices.count(None)
    yield f"Total: {known}" + (
        f", and {unknown:,} more at a price that is unknown." if unknown else "."
    )
    if today_usd is not None and usd(today_usd) != usd(planned.total_usd):
        yield f"Those are the locked prices. At today's it is {_by_hour_and_month(today_usd)}."
    yield output.PRICES_LEAVE_OUT


def _by_hour_and_month(hourly_usd: float | None) -> str:
    if hourly_usd is None:
        return "at a price that is unknown"
    return f"{usd(hourly_usd)} an hour, {usd(hourly_usd * HOURS_PER_MONTH)} a month"
