"""`vmfit terraform`: writes root modules for a manifest."""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import click

from provider_lib.cli import output
from provider_lib.cli.helping import examples, machine_names
from provider_lib.diff.diff import Difference
from provider_lib.errors import VmfitError, some_of
from provider_lib.placement import disk_label
from provider_lib.project.project import find_project
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT
from provider_lib.store.keys import check_picks, is_named, name_of, replace_flags
from provider_lib.terraform import MODULES
from provider_lib.terraform.archives import write_archives
from provider_lib.terraform.folders import ROOTS_FOLDER
from provider_lib.terraform.rewrite import Rewrite

_MOST_NAMED = 6
_MOST_LINES = 40
_FOLDER = click.Path(path_type=Path, file_okay=False)


@click.command(epilog=examples("vmfit terraform --out terraform", "vmfit terraform --modules"))
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=_FOLDER,
    metavar="DIR",
    help="Write DIR/aws, DIR/gcp and DIR/azure, as far as they are used.",
)
@click.option(
    "--deployment", default=DEFAULT_DEPLOYMENT, metavar="NAME", help="The deployment to write."
)
@click.option(
    "--check",
    is_flag=True,
    help=f"Write nothing, and fail if a root is stale. --out is then by default {ROOTS_FOLDER}.",
)
@click.option(
    "--replace",
    multiple=True,
    metavar="NAME",
    shell_complete=machine_names,
    help="Let the root replace this machine or fleet, or lose its data disks. Repeats.",
)
@click.option(
    "--scope",
    metavar="TEXT",
    help="Goes into the resources' names. By default the root's own, or else the project's id.",
)
@click.option("--modules", is_flag=True, help="Print the folder of the modules for your own HCL.")
@click.option(
    "--archives", type=_FOLDER, metavar="DIR", help="Pack each module in DIR, for a registry."
)
@output.json_option
def terraform(
    file: Path | None,
    out: Path | None,
    deployment: str,
    check: bool,
    replace: tuple[str, ...],
    scope: str | None,
    modules: bool,
    archives: Path | None,
    as_json: bool,
) -> None:
    """Write a Terraform root module for each cloud in use.

    It also locks the manifest's placements. The roots work with OpenTofu too, and need neither
    vmfit nor Python.
    """
    if modules + bool(archives) + bool(out or check) != 1:
        raise click.UsageError(
            "Give --out DIR, the folder to write the roots in, or else --modules or --archives."
        )
    if modules and as_json:
        output.print_json({"modules": str(MODULES)})
    elif modules:
        click.echo(MODULES)
    elif archives:
        _pack(archives, as_json)
    else:
        project = find_project(manifest=file)
        manifest = project.manifest(deployment)
        rewrite = Rewrite(project, manifest, out or project.root / ROOTS_FOLDER, scope)
        names = set(filter(None, (name.strip() for name in replace)))
        check_picks(names, rewrite.keys, "vmfit plan")
        if check:
            _check(rewrite, as_json)
        else:
            _write(rewrite, names, as_json)


def _pack(folder: Path, as_json: bool) -> None:
    paths = {module: str(path) for module, path in write_archives(folder).items()}
    if as_json:
        output.print_json({"archives": paths})
    else:
        click.echo("\n".join(f"Wrote {path}." for path in paths.values()))


def _check(rewrite: Rewrite, as_json: bool) -> None:
    stale = list(map(str, rewrite.stale()))
    _report(rewrite, {"up_to_date": not stale, "stale": stale}, as_json)
    if stale:
        again = "Run `vmfit terraform` without --check, and commit what it writes."
        output.print_error(f"Out of date: {some_of(stale, _MOST_NAMED)}. {again}")
        sys.exit(1)
    if not as_json:
        click.echo("The roots are up to date.")


def _write(rewrite: Rewrite, names: Collection[str], as_json: bool) -> None:
    if unnamed := [loss for loss in rewrite.losses if not is_named(loss.key, names)]:
        flags = replace_flags(loss.key for loss in unnamed)
        refusal = f"Nothing was written. To allow it, add {flags}"
        raise VmfitError("\n".join([*_lines(unnamed), refusal]))
    rewrite.write()
    for cloud, folder in () if as_json else rewrite.folders.items():
        held = ", ".join(rewrite.labels_in(cloud)) or "nothing, so applying it removes what it made"
        output.print_wrapped(f"Wrote {folder}: {held}.")
    _report(rewrite, {}, as_json)


def _report(rewrite: Rewrite, result: dict[str, object], as_json: bool) -> None:
    warnings = [*rewrite.warnings, *_lines(rewrite.losses)]
    if as_json:
        roots = {
            cloud: {"path": str(folder), "modules": rewrite.labels_in(cloud)}
            for cloud, folder in rewrite.folders.items()
        }
        result |= {"roots": roots, "losses": [loss.to_dict() for loss in rewrite.losses]}
        output.print_json(rewrite.plan.to_dict() | result | {"warnings": warnings})
    else:
        for warning in warnings:
            output.warn(warning)


def _lines(losses: Sequence[Difference]) -> list[str]:
    lines = [f"{name_of(loss.key)}: {_words(loss)}." for loss in losses[:_MOST_LINES]]
    more = len(losses) - len(lines)
    return [*lines, *[f"And {more:,} more."] * bool(more)]


def _words(loss: Difference) -> str:
    if loss.after:
        return str(loss.change)
    lost = (f"It loses {disk_label(disk)} and its data" for disk in loss.change.lost_disks)
    left = (f"It leaves {disk_label(disk)} in the cloud, detached" for disk in loss.left_disks)
    return ". ".join(["removed, with its boot disk", *lost, *left])
