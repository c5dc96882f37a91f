"""`vmfit adopt`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from provider_lib.cli.helping import examples
from provider_lib.cli.output import (
    json_option,
    print_json,
    print_placements,
    print_wrapped,
    progress,
)
from provider_lib.errors import SpecError

if TYPE_CHECKING:
    from provider_lib.adopt.adopt import Adoption
    from provider_lib.adopt.files import Destination


@click.command(epilog=examples("vmfit adopt instances.json volumes.json --only db"))
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE..."
)
@click.option("--only", multiple=True, metavar="NAME", help="A VM's name or id. Repeats.")
@click.option(
    "--manifest", type=click.Path(path_type=Path), help="By default the nearest machines.yaml."
)
@click.option(
    "--deployment",
    metavar="NAME",
    help="The deployment that gets the VMs, or in a program of your own, the stack.",
)
@click.option("--dry-run", is_flag=True, help="Print the entries, and write nothing.")
@json_option
def adopt(
    files: tuple[Path, ...],
    only: tuple[str, ...],
    manifest: Path | None,
    deployment: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Take over VMs that exist. Give it the JSON of these commands:

    \b
    aws ec2 describe-instances    (and describe-volumes)
    gcloud compute instances list (and disks list)
    az vm list                    (and az network nic list)

    It writes entries in the manifest and the lock. The next `up` imports the VMs.
    """
    from provider_lib.adopt import adopt as adopting
    from provider_lib.adopt.files import Destination
    from provider_lib.adopt.listings import Listings
    from provider_lib.project.project import find_project
    from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT

    project = find_project(manifest=manifest)
    destination = Destination(project, deployment or DEFAULT_DEPLOYMENT)
    if destination.is_program and not deployment:
        raise SpecError(
            "This project is a program with no manifest. Name the stack that gets the VMs, as in "
            "--deployment dev."
        )
    names, ids = destination.taken_names(), destination.adopted_ids()
    adoption = adopting.adopt(Listings(files), project.context(), names, ids, only)
    if adoption.machines and not dry_run:
        destination.write(adoption)
    if as_json:
        print_json(adoption.to_dict())
    else:
        _report(adoption, destination, dry_run)
    sys.exit(1 if adoption.refused else 0)


def _report(adoption: "Adoption", destination: "Destination", dry_run: bool) -> None:
    from provider_lib.spec.documents import to_yaml

    machines = adoption.machines
    if machines:
        print_placements("MACHINE", {name: it.entry.placement for name, it in machines.items()})
    for note in dict.fromkeys(note for it in machines.values() for note in it.notes):
        print_wrapped(f"note: {note}")
    for verb, vms in (("skipped", adoption.skipped), ("refused", adoption.refused)):
        for vm in vms:
            print_wrapped(f"{verb}: {vm.name}: " + ": ".join(filter(None, [vm.field, vm.reason])))
    if not machines:
        return
    if destination.is_program:
        click.echo("\n# Add these to the program, outside any component of your own.")
        for name, it in machines.items():
            arguments = "".join(f"    {key}={value!r},\n" for key, value in it.fields.items())
            click.echo(f"Machine(\n    {name!r},\n{arguments})")
    elif dry_run:
        click.echo("\n" + to_yaml({"machines": {name: it.fields for name, it in machines.items()}}))
    if not dry_run:
        written = (
            "vmfit.lock" if destination.is_program else f"{destination.path.name} and its lock"
        )
        progress(f"Wrote {written}. `vmfit preview` shows the imports, and `vmfit up` does them.")
