"""`vmfit lock`: writes vmfit.lock ahead of a deployment, or checks that it is up to date."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from provider_lib.changes.digests import refined
from provider_lib.cli import output
from provider_lib.cli.helping import examples, machine_names
from provider_lib.cli.lock_changes import changes_in, lines_of
from provider_lib.cli.plan import manifest_argument
from provider_lib.errors import NoPlacementError, SpecError, did_you_mean, quoted
from provider_lib.planner.plan import plan_manifest
from provider_lib.planner.planner import Planner
from provider_lib.planner.run_options import RunOptions
from provider_lib.planner.warnings import plan_warnings
from provider_lib.project.claim import Claim
from provider_lib.project.project import Project, find_project
from provider_lib.spec.manifest import DEFAULT_DEPLOYMENT
from provider_lib.store.conflicts import mend_conflict
from provider_lib.store.keys import (
    cloud_of,
    deployment_of,
    is_named,
    name_of,
)
from provider_lib.store.lock import (
    PROJECT_NAME,
    Locked,
    LockedFleet,
    LockedMachine,
)
from provider_lib.terraform.folders import is_own_root

_MOST_LINES = 40

_Entry = TypeVar("_Entry", LockedMachine, LockedFleet)


class _Decided(NamedTuple):
    deployment: str
    entries: Locked
    warnings: list[str]
    stamps: frozenset[str] = frozenset()
    """The project ids that its real stack records, where that was read."""


@click.command(
    epilog=examples("vmfit lock --check", "vmfit lock --upgrade db", "vmfit lock --engine tofu")
)
@manifest_argument
@click.option("--deployment", metavar="NAME", help="The deployment to lock, if not the default.")
@click.option("-s", "--stack", metavar="NAME", help="Lock the deployment that this stack is in.")
@click.option("--check", is_flag=True, help="Write nothing, and fail if the lock is out of date.")
@click.option(
    "--upgrade",
    multiple=True,
    metavar="NAME",
    shell_complete=machine_names,
    help="Resolve this machine or fleet afresh. Repeats.",
)
@click.option(
    "--sandbox",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Preview a program of your own on the stand-in clouds in DIR, to need no account.",
)
@click.option(
    "--migrate", is_flag=True, help="Add what a lock of an earlier release lacks, changed or not."
)
@click.option(
    "--project",
    "project_name",
    metavar="NAME",
    help="Name the Pulumi project of a manifest with no Pulumi.yaml. By default the folder's name.",
)
@click.option(
    "--engine",
    type=click.Choice(["pulumi", "tofu", "terraform"], case_sensitive=False),
    default="pulumi",
    envvar="VMFIT_ENGINE",
    help="In a Terraform root of your own, what plans it to write vmfit.placements.json.",
)
@click.option(
    "--replace",
    multiple=True,
    metavar="NAME",
    help="In such a root, let this module lose a data disk. Repeats.",
)
@output.json_option
def lock(
    file: Path | None,
    deployment: str | None,
    stack: str | None,
    check: bool,
    upgrade: tuple[str, ...],
    sandbox: Path | None,
    engine: str,
    replace: tuple[str, ...],
    migrate: bool,
    project_name: str | None,
    as_json: bool,
) -> None:
    """Record where each machine goes in vmfit.lock. What is there and still fits stays.

    A manifest needs no engine or credentials. A Pulumi program of your own is previewed, and a
    Terraform root of your own is planned. A merge conflict between different entries is mended.
    """
    project = find_project(manifest=file)
    upgrade, replace = (tuple(filter(None, map(str.strip, names))) for names in (upgrade, replace))
    is_pulumi = engine == "pulumi" and project.pulumi_file
    if not (file or is_pulumi) and is_own_root(Path.cwd(), project):
        from provider_lib.cli.lock_root import lock_root

        if deployment or stack or sandbox:
            raise click.UsageError("Your own root has no stacks. Set TF_WORKSPACE instead.")
        if migrate or project_name is not None:
            raise click.UsageError("Your own root needs no --migrate or --project. Leave it out.")
        lock_root(project, engine, check=check, upgrade=upgrade, replace=replace, as_json=as_json)
    if replace:
        raise click.UsageError("--replace is for a Terraform root. Here, give it to `vmfit up`.")
    if check and (migrate or project_name is not None):
        raise click.UsageError("--check writes nothing. Leave out --migrate and --project.")
    if project_name is not None:
        _check_project_name(project, project_name)
    was_mended = not check and mend_conflict(project.lock)
    if was_mended:
        output.progress(f"Mended the merge conflict in {project.lock.path.name}.")
    run_options = RunOptions(upgrade=frozenset(upgrade))
    is_program = project.manifest_path is None or (stack and not cloud_of(stack))
    if project.pulumi_file and is_program and file is None:
        decided = _of_program(stack or deployment, sandbox, run_options)
    else:
        name = deployment or (deployment_of(stack) if stack else DEFAULT_DEPLOYMENT)
        decided = _of_manifest(project, name, run_options)
    deployment, new, warnings = decided.deployment, decided.entries, decided.warnings
    _check_names(upgrade, [*new.machines, *new.fleets])
    old = project.lock.read(deployment)
    machines, fleets = old.edits_to(new)
    changes = [*changes_in(old.machines, machines), *changes_in(old.fleets, fleets)]
    migrate = migrate or project_name is not None
    # An earlier release's file stays as it is until it must change.
    may_write = not check and bool(changes or migrate or project.lock.is_migrated())
    has_written = may_write and _write(project, decided, old, project_name, migrate=migrate)
    warnings += () if may_write else _undigested(old, new)

    if as_json:
        result = {"lock": str(project.lock.path), "deployment": deployment, "changes": changes}
        output.print_json(result | {"up_to_date": not (check and changes), "warnings": warnings})
    else:
        _print(project, changes, check, has_written or was_mended)
        for warning in warnings:
            output.warn(warning)
    sys.exit(1 if check and changes else 0)


def _check_project_name(project: Project, name: str) -> None:
    if project.pulumi_file:
        raise SpecError(f"{project.pulumi_file.name} names this project. Edit it.", ("--project",))
    if not re.fullmatch(PROJECT_NAME, name):
        problem = f"Pulumi does not take {quoted(name)}. Use up to 100 letters, digits and ._-"
        raise SpecError(problem, ("--project",))


def _write(
    project: Project, decided: _Decided, old: Locked, name: str | None, *, migrate: bool
) -> bool:
    lock, deployment = project.lock, decided.deployment
    known = lock.own_deployments()
    # In a lock that names no project, this folder's name may not be the one that was deployed.
    may_name = migrate or not known or any(one.project_id for one in known.values())
    planner = Planner(project.context(), old)
    claim = Claim(project, name or project.name, deployment, decided.stamps, planner)
    machines, fleets = old.edits_to(decided.entries)
    edits = _refined(old.machines, machines), _refined(old.fleets, fleets)

    def edited(now: Locked) -> Locked:
        new = now.updated(*edits)
        if migrate and now and not now.project_id:
            new = replace(new, root_scope=deployment)
        return claim.stamped(new) if migrate or (new and (may_name or claim.is_asserted)) else new

    written = [lock.edit(deployment, edited)]
    if name:
        written += [lock.edit(other, lambda now: replace(now, project=name)) for other in known]
    return any(written)


def _refined(
    old: Mapping[str, _Entry], edits: Mapping[str, _Entry | None]
) -> dict[str, _Entry | None]:
    return {
        key: replace(entry, options=refined(old[key].options, entry.options))
        if entry and entry.options and key in old
        else entry
        for key, entry in edits.items()
    }


def _undigested(old: Locked, new: Locked) -> Iterator[str]:
    was, now = ({**one.fleets, **one.machines} for one in (old, new))
    if any(was[key].options is None and now[key].options for key in was.keys() & now.keys()):
        yield (
            "The lock has no digests of SSH keys, subnets or user data, so `vmfit diff` cannot see "
            "a change to them. Run `vmfit lock --migrate` once, on the code that is deployed."
        )


def _of_manifest(project: Project, deployment: str, run_options: RunOptions) -> _Decided:
    manifest = project.manifest(deployment)
    planner = project.planner(deployment, run_options=run_options)
    planned = plan_manifest(manifest, planner)
    if planned.refusals:
        name, refusals = next(iter(planned.refusals.items()))
        others = len(planned.refusals) - 1
        more = f" and {others:,} more, which `vmfit plan` lists" if others else ""
        raise NoPlacementError(refusals, f"{name}{more}, so the lock is unchanged")
    warnings = [*project.warnings(), *plan_warnings(manifest, planner, planned)]
    return _Decided(deployment, planned.locked(), warnings)


def _of_program(stack: str | None, sandbox: Path | None, run_options: RunOptions) -> _Decided:
    from provider_lib.cli.engines import Target
    from provider_lib.engines.pulumi.driver import PulumiDriver

    rollout = Target((stack,) if stack else (), None, "pulumi", sandbox, ()).open(read_only=True)
    (driver,) = rollout.chosen
    assert isinstance(driver, PulumiDriver)
    stamps = frozenset() if rollout.project.sandbox else driver.state.project_ids
    entries = driver.entries(run_options)
    return _Decided(rollout.deployment, entries, rollout.project.warnings(), stamps)


def _check_names(names: Collection[str], keys: list[str]) -> None:
    for name in names:
        if not any(is_named(key, [name]) for key in keys):
            hint = did_you_mean(name, map(name_of, keys)) or " `vmfit plan` lists them."
            raise SpecError(f"--upgrade: no machine or fleet is named {quoted(name)}.{hint}")


def _print(project: Project, changes: list[dict[str, Any]], check: bool, has_written: bool) -> None:
    lines = list(lines_of(changes))
    output.print_wrapped("\n".join(lines[:_MOST_LINES]))
    if more := lines[_MOST_LINES:]:
        click.echo(f"and {len(more):,} more, which --json lists")
    name = project.lock.path.name
    if not (changes or has_written):
        click.echo(f"{name} is up to date.")
    elif check:
        output.print_error(f"{name} is out of date. Run `vmfit lock`, and commit the file.")
    else:
        click.echo(f"Wrote {name}. Commit it.")
