"""`vmfit init`."""

import json
import re
import shlex
from collections.abc import Sequence
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

import click

from provider_lib.cli.helping import examples
from provider_lib.cli.output import json_option, print_json
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.errors import SpecError, quoted
from provider_lib.files import TERRAFORM_STATE, git_ignore, read_text, write_atomically

SCHEMA_NAME = "machines.schema.json"
_REQUIREMENTS_NAME = "requirements.txt"
_IGNORED = (".vmfit/", ".sandbox/", "__pycache__/", *TERRAFORM_STATE)

_PROGRAM = '''\
"""Deploys this stack's share of machines.yaml."""

from provider_lib.components.program import deploy_manifest

deploy_manifest()
'''

_MACHINES = """\
machines:
  web:
    cpus: 2+
    memory: 8+
    # ports: [22] # for `vmfit ssh web`, which needs an ssh_public_key too
    # allow_from: 203.0.113.7 # your own address

  # trainer:
  #   cpus: 8+
  #   accelerators: T4
  #   disk_tier: best

# fleets:
#   workers: {count: 3, cpus: 4, spot: prefer}

# limits:
#   budget: 5 # USD an hour
"""

_NEXT = """\
  vmfit plan                         the machines and their prices
  vmfit up --sandbox .sandbox --yes  a trial on stand-in clouds, with no account
  vmfit up                           the real thing"""


@click.command(epilog=examples("vmfit init infra --cloud aws --ssh-key ~/.ssh/id_ed25519.pub"))
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--name", help="The Pulumi project's name. By default the folder's.")
@click.option(
    "--cloud",
    "clouds",
    multiple=True,
    type=click.Choice(CLOUDS, case_sensitive=False),
    help="A cloud to use. By default those whose extras are installed. Repeats.",
)
@click.option("--region", "regions", multiple=True, help="A region or geography. Repeats.")
@click.option(
    "--ssh-key",
    type=click.Path(path_type=Path),
    help="A .pub file to log in with. Azure is used only with one.",
)
@json_option
def init(
    folder: Path,
    name: str | None,
    clouds: tuple[str, ...],
    regions: tuple[str, ...],
    ssh_key: Path | None,
    as_json: bool,
) -> None:
    """Write a working project.

    It has a manifest, its schema, the Pulumi program, a requirements.txt, and a lock with its id.
    """
    from provider_lib.spec.documents import to_yaml
    from provider_lib.spec.manifest import MANIFEST_NAME
    from provider_lib.spec.schema import manifest_schema
    from provider_lib.store.lock import LOCK_NAME

    chosen, name = _clouds(clouds, ssh_key), _project_name(name, folder)
    defaults = to_yaml({"defaults": _defaults(chosen, regions, ssh_key)})
    files = {
        MANIFEST_NAME: f"# yaml-language-server: $schema={SCHEMA_NAME}\n{defaults}\n{_MACHINES}",
        SCHEMA_NAME: json.dumps(manifest_schema(), indent=2) + "\n",
        "Pulumi.yaml": to_yaml({"name": name, "runtime": "python"}),
        "__main__.py": _PROGRAM,
    }
    # A file that is already as we would write it is no obstacle, so a failed run can be repeated.
    taken = [file for file in files if _text_in(folder / file) not in (None, files[file])]
    if taken := taken + [old for old in ("Pulumi.yml", "machines.yml") if (folder / old).exists()]:
        raise SpecError(
            f"{folder.resolve()} already has {', '.join(taken)}, and nothing was changed. "
            "Name an empty folder: vmfit init FOLDER."
        )
    written = [".gitignore"] if git_ignore(folder, _IGNORED) else []
    if not (folder / _REQUIREMENTS_NAME).exists():
        files[_REQUIREMENTS_NAME] = _requirements(chosen)
    # Every new project has the same machines, so only its id tells it from a namesake.
    if not (folder / LOCK_NAME).exists():
        files[LOCK_NAME] = _first_lock(name, folder)
    for file, text in files.items():
        write_atomically(folder / file, text)
    written += files
    if as_json:
        print_json({"folder": str(folder.resolve()), "files": written})
    else:
        click.echo("".join(f"wrote {folder / file}\n" for file in written) + "\nNext:")
        if folder.resolve() != Path.cwd().resolve():
            click.echo(f"  cd {shlex.quote(str(folder))}")
        click.echo(_NEXT)


def _first_lock(name: str, folder: Path) -> str:
    from provider_lib.project.claim import new_id
    from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT
    from provider_lib.store.lock import Lock, Locked

    deployments = {DEFAULT_DEPLOYMENT: Locked(project=name, project_id=new_id(folder))}
    return Lock(version=Lock.newest_version, deployments=deployments).to_text()


def _text_in(path: Path) -> str | None:
    return read_text(path) if path.exists() else None


def _project_name(name: str | None, folder: Path) -> str:
    valid = re.sub(r"[^\w.-]+", "-", name or folder.resolve().name, flags=re.ASCII)[:100]
    if name and name != valid:
        raise SpecError(
            f"Pulumi does not take {quoted(name)}. Use up to 100 letters, digits and ._-",
            ("--name",),
        )
    return name or valid.strip("-.") or "machines"


def _requirements(clouds: Sequence[str]) -> str:
    """Pins vmfit to where this copy came from, since its bare name may be another's on an index."""
    installed = distribution("vmfit")
    name = f"vmfit[{','.join(dict.fromkeys(clouds))}]"
    # What installers record of a package that came from no index (PEP 610).
    origin = json.loads(installed.read_text("direct_url.json") or "null")
    if not origin:
        return f"{name}=={installed.version}\n"
    url = origin["url"]
    note = "# Only this computer has this path. For CI, give a git URL: git+https://...@COMMIT\n"
    note *= url.startswith("file:")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return f"{note}{name} @ {url}\n"


def _clouds(clouds: Sequence[str], ssh_key: Path | None) -> Sequence[str]:
    usable = [cloud for cloud in CLOUDS if ssh_key or not _needs_ssh_key(cloud)]
    installed = [cloud for cloud in CLOUDS if find_spec(cloud_named(cloud).sdk.MODULE)]
    if keyless := [cloud for cloud in clouds if cloud not in usable]:
        raise SpecError(f"{keyless[0]} needs an SSH key. Add --ssh-key ~/.ssh/id_ed25519.pub.")
    return clouds or [cloud for cloud in usable if cloud in installed] or usable


def _defaults(
    clouds: Sequence[str], regions: Sequence[str], ssh_key: Path | None
) -> dict[str, object]:
    from provider_lib.resolver import Context, check_names
    from provider_lib.spec.entries import MachineEntry

    key = ssh_key and read_text(ssh_key.expanduser())
    fields = {"clouds": clouds, "regions": regions, "prefer": "value", "ssh_public_key": key}
    entry = MachineEntry.parse(fields)
    check_names(entry.spec, Context())
    return entry.spec.to_dict() | entry.options.to_dict()


def _needs_ssh_key(cloud: str) -> bool:
    return cloud_named(cloud).sdk.NEEDS_SSH_KEY
