"""`vmfit permissions`: the least that a project's deployer must be allowed on each cloud."""

import json
import os
from pathlib import Path

import click

from provider_lib.cli import output
from provider_lib.cli.helping import examples
from provider_lib.cli.plan import manifest_argument
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.permissions import FEATURES, Needs, Permit
from provider_lib.errors import VmfitError
from provider_lib.project.needs import needs_of
from provider_lib.project.project import find_project
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT
from provider_lib.terraform.folders import is_own_root

_FEATURE = click.Choice(list(FEATURES), case_sensitive=False)
_FEATURES = "\n".join(f"  {name:<20}{meaning}" for name, meaning in FEATURES.items())
_EXAMPLE = examples("vmfit permissions --cloud aws > policy.json")


@click.command(epilog=f"\b\nFeatures:\n{_FEATURES}\n\n{_EXAMPLE}")
@manifest_argument
@click.option(
    "--cloud",
    type=click.Choice(CLOUDS, case_sensitive=False),
    help="Print only this cloud's document, so that it can be saved as it is.",
)
@click.option(
    "--deployment", default=DEFAULT_DEPLOYMENT, metavar="NAME", help="The deployment to read."
)
@click.option(
    "--with", "added", type=_FEATURE, multiple=True, metavar="FEATURE", help="Add this. Repeats."
)
@click.option(
    "--without", type=_FEATURE, multiple=True, metavar="FEATURE", help="Leave this out. Repeats."
)
@click.option("--explain", is_flag=True, help="Print why each right is needed, and its source.")
@output.json_option
def permissions(
    file: Path | None,
    cloud: str | None,
    deployment: str,
    added: tuple[str, ...],
    without: tuple[str, ...],
    explain: bool,
    as_json: bool,
) -> None:
    """Print the least cloud rights that this project needs.

    It reads the manifest's features, and asks no cloud. With no manifest it takes every feature.
    """
    needs = _needs(file, deployment)
    if cloud and cloud not in needs:
        raise VmfitError(f"No machine of this project can go to {cloud}. Leave out --cloud.")
    permits: dict[str, Permit] = {}
    for name in [cloud] if cloud else needs:
        its, part = needs[name], cloud_named(name)
        its.entries = {features.union(added).difference(without) for features in its.entries}
        account = os.environ.get(part.account.CHOSEN_BY, "").strip()
        permits[name] = part.permissions.permit(its, account or None)
    if as_json:
        output.print_json({"clouds": {name: _plain(name, it) for name, it in permits.items()}})
        return
    if not permits:
        output.progress("The manifest has no machine that any cloud sells, so it needs no rights.")
    for name, permit in permits.items():
        if len(permits) > 1:
            click.echo(f"# {name}")
        if explain:
            _explain(permit)
        else:
            click.echo(json.dumps(permit.document, indent=2))
        output.progress(f"To use it: vmfit permissions --cloud {name} > FILE")
        output.progress(f"           {cloud_named(name).permissions.COMMAND}")
        for note in permit.notes:
            output.progress(f"note: {note}")


def _needs(file: Path | None, deployment: str) -> dict[str, Needs]:
    project = find_project(manifest=file)
    if file or (project.manifest_path and not is_own_root(Path.cwd(), project)):
        return needs_of(project, project.manifest(deployment))
    output.warn("With no manifest to read, this is for every feature. Trim it with --without.")
    return {cloud: Needs({frozenset(FEATURES)}) for cloud in CLOUDS}


def _plain(cloud: str, permit: Permit) -> dict[str, object]:
    grants = [
        {"actions": grant.actions.split(), "why": grant.why, "source": grant.source}
        for grant in permit.grants
    ]
    command = cloud_named(cloud).permissions.COMMAND
    return {
        "document": permit.document,
        "command": command,
        "grants": grants,
        "notes": permit.notes,
    }


def _explain(permit: Permit) -> None:
    for grant in permit.grants:
        output.print_wrapped(f"{grant.why[0].upper()}{grant.why[1:]}. Source: {grant.source}.")
        output.print_wrapped(" ".join(grant.actions.split()), "    ")
