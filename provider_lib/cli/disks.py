"""`vmfit disks`."""

import json
import shlex
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from provider_lib.cli import output
from provider_lib.cli.engines import Target, target_options
from provider_lib.cli.helping import examples
from provider_lib.cli.running import end, error_keys
from provider_lib.operate.controls import controls_for
from provider_lib.operate.data import Data
from provider_lib.operate.data_report import disk_keys, snapshot_keys, unclaimed_keys
from provider_lib.placement import usd

_Row = dict[str, Any]


@click.command(epilog=examples("vmfit disks", "vmfit disks --deployment prod --json"))
@target_options
@output.json_option
def disks(target: Target, as_json: bool) -> None:
    """List data disks and snapshots, and what they cost.

    It finds them by their labels in the clouds, so it needs no lock. It changes nothing.
    """
    rollout = target.open(read_only=True)
    context = rollout.project.context()
    found = Data(rollout, controls_for(rollout, target.faults)).holdings()
    ours = [disk_keys(one, context) for one in found.disks]
    snapshots = [snapshot_keys(one, context) for one in found.snapshots]
    unclaimed = [unclaimed_keys(*one, context) for one in found.unclaimed]
    problems = [str(gap) for gap in found.gaps if gap.matters]
    notes = [str(gap) for gap in found.gaps if not gap.matters]
    notes += (
        f"{one.id} is not in the cloud. "
        + ("`vmfit status` shows what has gone." if one.is_held else _how_to_forget(one.id))
        for one in found.missing
    )
    if as_json:
        listed = {"disks": ours, "snapshots": snapshots, "unclaimed": unclaimed, "notes": notes}
        output.print_json(listed | error_keys(problems))
        end(problems)
    if ours or snapshots:
        _print_ours(ours, snapshots)
    else:
        click.echo(f"Found no data disk or snapshot of the deployment {rollout.deployment}.")
    if unclaimed:
        click.echo("\nvmfit 0.1.0 kept these, and their labels name no deployment:")
        _print_disks(unclaimed)
        _print_ways(unclaimed, "attach")
    for note in notes:
        output.warn(note)
    end(problems)


def _how_to_forget(disk_id: str) -> str:
    return f"If you have deleted it, run `vmfit forget {shlex.quote(disk_id)}`."


def _print_ours(ours: Sequence[_Row], snapshots: Sequence[_Row]) -> None:
    if ours:
        _print_disks(ours)
    if snapshots:
        click.echo(nl=bool(ours))
        print_snapshots(snapshots)
    prices = [one["monthly_price"] for one in (*ours, *snapshots)]
    is_bound = any(one["price_is_at_most"] and one["monthly_price"] for one in snapshots)
    total = f"{'at most ' * is_bound}{usd(sum(filter(None, prices)))} a month"
    unpriced = f", and {prices.count(None)} at an unknown price" * (None in prices)
    if any(prices):
        click.echo(f"\nIn all: {total}{unpriced}.")
    _print_ways([one for one in ours if one["state"] == "kept"], "attach")
    _print_ways(snapshots, "restore")


def _print_disks(rows: Sequence[_Row]) -> None:
    def cells(one: _Row) -> list[str]:
        return [
            one["machine"],
            _lines(one["name"], one["mount"]) or "-",
            output.place_cell(one["cloud"], one["region"], one["zone"]),
            _lines(f"{one['size_gib']} GiB", one["type"]),
            one["state"],
            usd(one["monthly_price"]),
        ]

    output.print_table(["MACHINE", "DISK", "PLACE", "SIZE", "STATE", "$/MONTH"], map(cells, rows))


def print_snapshots(rows: Sequence[_Row]) -> None:
    def cells(one: _Row) -> list[str]:
        price, started = one["monthly_price"], datetime.fromisoformat(one["started"])
        is_under_way = one["state"] == "pending" and one["percent"] is not None
        return [
            _lines(one["machine"], one["disk"]),
            started.strftime("%Y-%m-%d\n%H:%M UTC"),
            f"{one['cloud']} {one['region']}",
            f"{one['size_gib']} GiB",
            f"{one['percent']:.0f}%" if is_under_way else one["state"],
            "at most " * bool(price and one["price_is_at_most"]) + usd(price),
        ]

    headers = ["SNAPSHOT OF", "TAKEN", "PLACE", "SIZE", "STATE", "$/MONTH"]
    output.print_table(headers, map(cells, rows))


def _print_ways(rows: Sequence[_Row], use: str) -> None:
    """Never wrapped, so that each line can be pasted."""
    for one in rows:
        whose = " of ".join(filter(None, [one.get("disk") or one.get("name"), one["machine"]]))
        click.echo(f"\n{one['id']}\n  {', '.join(filter(None, [whose, one.get('started')]))}")
        if one[use]:
            click.echo(f"  To {use} it, add to data_disks: {json.dumps(one[use])}")
        click.echo(f"  To delete it for good: {one['delete']}")


def _lines(*texts: str | None) -> str:
    return "\n".join(filter(None, texts))
