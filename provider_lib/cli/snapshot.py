"""`vmfit snapshot`."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import click

from provider_lib.cli import output
from provider_lib.cli.disks import print_snapshots
from provider_lib.cli.engines import Target, target_options
from provider_lib.cli.helping import examples, machine_names
from provider_lib.cli.running import end, error_keys
from provider_lib.errors import some_of
from provider_lib.operate.controls import controls_for
from provider_lib.operate.data import Data, OurDisk, OurSnapshot, SnapshotError, percent_of
from provider_lib.operate.data_report import snapshot_keys
from provider_lib.operate.snapshots import disks_named
from provider_lib.store.keys import name_of

_INTERRUPTED = "Interrupted. The cloud finishes each snapshot that has begun, and bills for it."


@click.command(epilog=examples("vmfit snapshot db"))
@click.argument("names", nargs=-1, required=True, metavar="NAME...", shell_complete=machine_names)
@target_options
@output.json_option
def snapshot(target: Target, names: tuple[str, ...], as_json: bool) -> None:
    """Snapshot the data disks of machines or fleets.

    It waits until a disk can be made from each. No destroy removes a snapshot.
    """
    rollout = target.open(read_only=True)
    data = Data(rollout, controls_for(rollout, target.faults))
    disks, without_disks = disks_named(rollout, data, [name.strip() for name in names])
    if without_disks:
        output.warn(f"There is no data disk to snapshot on {some_of(without_disks, 6)}.")
    _warn_of_writers(disks)
    output.progress(f"Taking a snapshot of {some_of(list(map(str, disks)), 4)}.")
    taken, problems = _taken(data, disks)
    in_use = {one.found.id.lower() for one in disks if one.found.is_in_use}
    listed = [
        snapshot_keys(one, rollout.project.context())
        | {"crash_consistent": one.found.disk_id.lower() in in_use}
        for one in taken
    ]
    if as_json:
        output.print_json({"snapshots": listed} | error_keys(problems))
    elif listed:
        print_snapshots(listed)
        _print_entries([one for one in listed if one["state"] == "ready"])
    end(problems)


def _warn_of_writers(disks: Sequence[OurDisk]) -> None:
    if names := list(dict.fromkeys(name_of(one.key) for one in disks if one.found.is_in_use)):
        output.warn(
            f"The snapshots of {some_of(names, 6)} are only crash-consistent: each holds what a "
            "power cut would leave of its disk. For a clean copy, run `vmfit stop` first."
        )


def _taken(data: Data, disks: Sequence[OurDisk]) -> tuple[Sequence[OurSnapshot], list[str]]:
    """As they were last seen, and what went wrong."""
    seen: list[OurSnapshot] = []
    is_terminal = sys.stderr.isatty()
    try:
        seen[:] = data.take(disks)
        with click.progressbar(
            length=100, label="Copying", show_eta=False, file=sys.stderr, hidden=not is_terminal
        ) as bar:

            def watch(now: Sequence[OurSnapshot]) -> None:
                seen[:] = now
                bar.update(int(percent_of(now)) - bar.pos)

            return data.wait(seen, (lambda _: None) if is_terminal else output.progress, watch), []
    except SnapshotError as error:
        return error.snapshots, [str(error)]
    except KeyboardInterrupt:
        return seen, [f"{_INTERRUPTED} `vmfit disks` shows how far each has come."]


def _print_entries(ready: Sequence[dict[str, Any]]) -> None:
    if ready:
        click.echo("\nTo restore one, put its entry in a machine's data_disks:")
    for one in ready:
        click.echo(f"  # {one['disk']} of {one['machine']}\n  {json.dumps(one['restore'])}")
