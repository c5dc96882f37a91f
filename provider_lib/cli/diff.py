"""`vmfit diff`: what a change to a manifest or a lock would do, and what it would cost."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from provider_lib.cli import output
from provider_lib.cli.helping import examples
from provider_lib.cli.running import parsed_by
from provider_lib.deploy.limits import PriceIncrease
from provider_lib.diff.diff import Diff, diff_of
from provider_lib.diff.revisions import Revision, read_git_revision, read_revision, subject_of
from provider_lib.diff.text import cost_sentence, markdown_of, rows_of, signed
from provider_lib.errors import NoPlacementError, SpecError, did_you_mean, quoted, some_of
from provider_lib.project.project import find_project
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT, MANIFEST_NAME
from provider_lib.store.keys import name_of
from provider_lib.terraform.folders import placements_at

_MOST_NAMED = 5


@click.command(
    epilog=examples("vmfit diff origin/main --fail-on-replace", "vmfit diff old.yaml new.yaml")
)
@click.argument("old")
@click.argument("new", required=False, type=click.Path(path_type=Path))
@click.option("--deployment", metavar="NAME", help="The deployment to compare.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown"], case_sensitive=False),
    default="text",
    help="markdown suits a pull request comment.",
)
@click.option(
    "--fail-on-replace",
    is_flag=True,
    help="Fail if a VM is replaced, or a data disk is lost or left behind.",
)
@click.option(
    "--max-price-increase",
    "increase",
    callback=parsed_by(PriceIncrease.parse),
    metavar="USD|N%",
    help="Fail if the total rises by more: 0.50 an hour, or 10%.",
)
@output.json_option
def diff(
    old: str,
    new: Path | None,
    deployment: str | None,
    style: str,
    fail_on_replace: bool,
    increase: PriceIncrease | None,
    as_json: bool,
) -> None:
    """Compare two manifests or locks, or yours with a git ref.

    OLD is a file or a git ref, such as origin/main. NEW is by default this project's manifest, or
    its lock if it has none. In a Terraform root of your own it is vmfit.placements.json, and a
    deployment is a workspace.
    """
    new = new or _work_tree()
    if placements := placements_at(new):
        from provider_lib.cli.diff_root import diff_of_files

        found = diff_of_files(old, placements, deployment)
    else:
        after = read_revision(new)
        before = read_revision(Path(old)) if _is_file(old) else read_git_revision(old, new)
        found = diff_of(before, after, _deployment(deployment, before, after))
    found = replace(found, warnings=[*find_project(manifest=new).warnings(), *found.warnings])
    failures = [str(NoPlacementError(why, name)) for name, why in found.refusals.items()]
    failures += [*_replacements(found)] * fail_on_replace + _rise(found, increase)

    if as_json:
        output.print_json(found.to_dict() | {"failures": failures})
    elif style == "markdown":
        click.echo(markdown_of(found, failures, output.PRICES_LEAVE_OUT))
    else:
        _print_text(found)
    for failure in failures:
        output.print_error(failure)
    sys.exit(1 if failures else 0)


def _work_tree() -> Path:
    if placements := placements_at(Path.cwd()):
        return placements
    project = find_project()
    if not (subject := subject_of(project)).exists():
        raise SpecError(
            f"There is no {MANIFEST_NAME} or {subject.name} in {project.root} to compare with. "
            "Name both sides: vmfit diff OLD NEW. In a program of your own, run `vmfit lock` first."
        )
    return subject


def _is_file(old: str) -> bool:
    """A folder stands for its project, unless it has none: it may share a branch's name."""
    path = Path(old)
    if not path.is_dir():
        return path.exists()
    project = find_project(path)
    return project.root == path.absolute() and subject_of(project).exists()


def _deployment(asked: str | None, before: Revision, after: Revision) -> str:
    known = sorted({*before.deployments, *after.deployments})
    if asked is None and len(known) == 1:
        return known[0]
    name = asked or DEFAULT_DEPLOYMENT
    if known and name not in known:
        raise SpecError(
            f"Neither side has the deployment {quoted(name)}.{did_you_mean(name, known)} "
            f"Give --deployment one of {', '.join(known)}."
        )
    return name


def _replacements(found: Diff) -> list[str]:
    names = [name_of(one.key) for one in found.differences if one.is_destructive]
    listed = some_of(names, _MOST_NAMED)
    return [f"This replaces a VM, or loses or detaches a data disk: {listed}."] if names else []


def _rise(found: Diff, increase: PriceIncrease | None) -> list[str]:
    if increase is None:
        return []
    most_usd = round(increase.ceiling_usd(found.known_before_usd) - found.known_before_usd, 6)
    if found.rise_usd is None:
        return ["A machine that changes has no known price, so the rise cannot be checked."]
    if found.rise_usd <= most_usd:
        return []
    return [
        f"The cost changes by {signed(found.rise_usd)}/h, over the {signed(most_usd)}/h allowed."
    ]


def _print_text(found: Diff) -> None:
    rows = [
        [row.name, row.action, "\n".join((*row.details, *row.dangers)), signed(row.rise_usd)]
        for row in rows_of(found)
    ]
    if rows:
        output.print_table(["NAME", "CHANGE", "DETAILS", "$/HOUR"], rows)
    else:
        click.echo("The machines stay as they are." if found.remarks else "No changes.")
    for remark in found.remarks:
        output.print_wrapped(str(remark))
    output.print_wrapped(f"\n{cost_sentence(found)}\n{output.PRICES_LEAVE_OUT}")
    for warning in found.warnings:
        output.warn(warning)
