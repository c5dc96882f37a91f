"""`vmfit quotas import`."""

import json
from pathlib import Path

import click

from provider_lib.cli.helping import examples
from provider_lib.cli.output import json_option, print_json, progress, warn
from provider_lib.errors import SpecError, quoted, some_of


@click.group(epilog=examples("vmfit quotas import aws.json --out quotas.yaml"))
def quotas() -> None:
    """Bring the clouds' quotas into the manifest's limits."""


@quotas.command(
    "import", epilog=examples("vmfit quotas import azure.json --region eastus --out quotas.yaml")
)
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE..."
)
@click.option("--region", help="The region of a file that does not name its own, as Azure's.")
@click.option(
    "--less-usage",
    is_flag=True,
    help="Subtract what the account uses now, but for the deployment's locked machines.",
)
@click.option("--deployment", default="default", help="For --less-usage, if it is not the default.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save them in a file for the manifest to name. Its other regions' quotas are kept.",
)
@json_option
def import_(
    files: tuple[Path, ...],
    region: str | None,
    less_usage: bool,
    deployment: str,
    out: Path | None,
    as_json: bool,
) -> None:
    """Read quotas from a cloud's own command. Give it the JSON of one of these:

    \b
    aws service-quotas list-service-quotas --service-code ec2
    gcloud compute regions describe REGION --format json
    az vm list-usage --location REGION --output json
    """
    from provider_lib.capacity.importing import import_quotas
    from provider_lib.project.project import find_project
    from provider_lib.spec.documents import read_document, to_yaml
    from provider_lib.spec.quota_files import save_quotas

    documents = map(read_document, files)
    project, ours = find_project(), []
    if less_usage:
        locked, known = project.lock.read(deployment), project.lock.own_deployments()
        if known and deployment not in known:
            problem = f"the lock has no deployment {quoted(deployment)}."
            raise SpecError(f"{problem} Give {some_of(sorted(known), 6, 'or')}.", ("--deployment",))
        groups = (one for one in locked.fleets.values() if one.instance_types)
        ours += (one.placement for one in locked.machines.values())
        ours += (one.placement for one in groups for _ in range(one.count))
    imported = import_quotas(
        documents, project.catalog, region=region, less_usage=less_usage, ours=ours
    )
    for note in imported.notes:
        warn(note)
    limits = {"limits": {"quotas": [quota.to_dict() for quota in imported.quotas]}}
    if out:
        save_quotas(out, imported.quotas)
        progress(f"Saved {len(imported.quotas)} quotas. Name the file in the manifest:")
        progress(f"  limits: {{quotas: [{json.dumps(str(out))}]}}")
    if as_json:
        print_json(limits)
    elif not out:
        click.echo(to_yaml(limits), nl=False)
