"""`vmfit forget`: lets a machine have a blank disk in place of one that was kept."""

from dataclasses import replace
from pathlib import Path

import click

from provider_lib.cli import output
from provider_lib.cli.helping import examples
from provider_lib.errors import SpecError, did_you_mean, quoted
from provider_lib.project.project import find_project
from provider_lib.store.keys import is_named, name_of
from provider_lib.store.lock import LOCK_NAME
from provider_lib.store.locked_disk import LockedDisk, is_same_id


@click.command(epilog=examples("vmfit forget db"))
@click.argument("names", nargs=-1, required=True, metavar="DISK...")
@click.option("--deployment", metavar="NAME", help="Only in this deployment, or stack of your own.")
@click.option(
    "--deleted",
    is_flag=True,
    help="You have deleted it, and on Azure its resource group, so its name is free again.",
)
@click.option(
    "--sandbox",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Forget a disk of the stand-in clouds in DIR.",
)
@output.json_option
def forget(
    names: tuple[str, ...],
    deployment: str | None,
    deleted: bool,
    sandbox: Path | None,
    as_json: bool,
) -> None:
    """Forget a kept disk, so that its machine may get a blank one.

    Each DISK is an id, or the name of a machine or fleet. Nothing in the cloud is deleted.
    """
    lock = find_project().rehearsed(sandbox).lock
    retained = {
        (name, cloud_id): disk
        for name, locked in lock.deployments().items()
        for cloud_id, disk in locked.disks.items()
        if disk.retain and deployment in (None, name)
    }
    chosen = {at: retained[at] for name in names for at in _meant_by(name.strip(), retained)}
    for name in dict.fromkeys(name for name, _ in chosen):
        edits = {
            cloud_id: None if deleted else _forgotten(cloud_id, disk)
            for (its_deployment, cloud_id), disk in chosen.items()
            if its_deployment == name
        }
        lock.update_disks(name, edits)
    ids = [cloud_id for _, cloud_id in chosen]
    if as_json:
        output.print_json({"forgotten": ids})
        return
    for cloud_id in ids:
        click.echo(f"Forgot {cloud_id}.")
    billed = "" if deleted else "A disk is billed until you delete it in the cloud. "
    output.print_wrapped(f"{billed}Commit {LOCK_NAME}.")


def _forgotten(cloud_id: str, disk: LockedDisk) -> LockedDisk | None:
    # An id that is a path holds a name of our choosing, which a new disk must not be given.
    # And the cloud's labels would tell of an unfinished carry again.
    return replace(disk, forgotten=True) if "/" in cloud_id or disk.carry == "open" else None


def _meant_by(name: str, disks: dict[tuple[str, str], LockedDisk]) -> list[tuple[str, str]]:
    by_id = [at for at in disks if is_same_id(name, at[1])]
    found = by_id or [at for at, disk in disks.items() if is_named(disk.machine, [name])]
    if not found:
        known = {word for at, disk in disks.items() for word in (at[1], name_of(disk.machine))}
        hint = did_you_mean(name, known) or " `vmfit up` and `destroy` list the kept disks."
        raise SpecError(f"{LOCK_NAME} has no retained disk by the name {quoted(name)}.{hint}")
    if not by_id and len(deployments := sorted({at[0] for at in found})) > 1:
        listed = " and ".join(deployments)
        raise SpecError(f"{name} has retained disks in {listed}. Give an id, or --deployment.")
    return found
