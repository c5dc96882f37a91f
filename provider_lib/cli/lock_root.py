"""`vmfit lock --engine`: writes the placements file of a team's own Terraform root."""

import os
import shlex
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NoReturn

import click

from provider_lib.cli import output
from provider_lib.deploy.redaction import redact
from provider_lib.engines.programs import end_carefully_on_signals
from provider_lib.engines.scratch import scratch_folder
from provider_lib.engines.terraform.settling import Settled, keep, settle
from provider_lib.engines.terraform.workspace import Workspace
from provider_lib.errors import NoPlacementError, SpecError, VmfitError, did_you_mean, quoted
from provider_lib.placement import disk_label
from provider_lib.planner.run_options import RunOptions
from provider_lib.project.project import Project
from provider_lib.store.keys import is_named, name_of
from provider_lib.terraform.entry_changes import disks_deleted
from provider_lib.terraform.folders import PLACEMENTS_NAME
from provider_lib.terraform.placing import Edit, Placer, Placing


def lock_root(
    project: Project,
    engine: str,
    *,
    check: bool,
    upgrade: Collection[str],
    replace: Collection[str],
    as_json: bool,
) -> NoReturn:
    if engine == "pulumi":
        raise click.UsageError("This is a Terraform root. Add --engine tofu or --engine terraform.")
    end_carefully_on_signals()
    placer = Placer(project, Path.cwd())

    def place() -> Placing:
        placing = placer.place(RunOptions(upgrade=frozenset(upgrade)))
        for name, refusals in placing.plan.refusals.items():
            raise NoPlacementError(refusals, f"module.{name}, so nothing was written")
        if not check:
            _refuse(dict(_foreseen_losses(placing)), placer.names(replace), engine)
        return placing

    workspace = Workspace(engine, Path.cwd(), output.progress)
    workspace.prepare()
    with scratch_folder() as scratch:
        settled = settle(workspace, str(Path(scratch, "plan")), placer, place, once=check)
    placing = _unless_failed(settled, engine, is_checked=check)
    if not settled.log.errors:
        _check_names(placer, placing, {"--upgrade": upgrade, "--replace": replace})
    if placing.edits and not check:
        _refuse(dict(_planned_losses(settled, placer, placing)), placer.names(replace), engine)
        keep(workspace, placing)
    _report(project, placing, engine, check, as_json)
    sys.exit(1 if check and placing.edits else 0)


def _unless_failed(settled: Settled, engine: str, *, is_checked: bool) -> Placing:
    log, _, placing = settled
    if log.interrupted:
        raise KeyboardInterrupt
    if placing and (not log.errors or (is_checked and placing.edits)):
        return placing
    texts = dict.fromkeys("\n".join(filter(None, error)) for error in log.errors)
    raise VmfitError(
        f"`{engine} plan` failed, so nothing was written.\n\n" + redact("\n\n".join(texts))
    )


def _check_names(placer: Placer, placing: Placing, typed: dict[str, Collection[str]]) -> None:
    keys = {*placer.questions, *placing.keys.values(), *(one.key for one in placer.machines)}
    for flag, names in typed.items():
        for name in placer.names(names):
            if not any(is_named(key, [name]) for key in keys):
                hint = did_you_mean(name, placer.questions)
                raise SpecError(f"{flag}: no module has the address or key {quoted(name)}.{hint}")


def _foreseen_losses(placing: Placing) -> Iterator[tuple[str, str]]:
    for edit in placing.edits:
        for key, change in edit.changes.items():
            if change.lost_disks:
                labels = ", ".join(map(disk_label, change.lost_disks))
                yield key, f"{labels} ({'; '.join(change.reasons)})"


def _planned_losses(
    settled: Settled, placer: Placer, placing: Placing
) -> Iterator[tuple[str, str]]:
    """Where an entry is unchanged, its losses were agreed to when it was written."""
    unchanged = placer.questions.keys() - {edit.name for edit in placing.edits}
    lost: dict[str, list[str]] = {}
    for machine, address in disks_deleted(settled.shown, placer.machines):
        if machine.module.removeprefix("module.") not in unchanged:
            lost.setdefault(machine.key, []).append(address)
    return ((key, ", ".join(addresses)) for key, addresses in lost.items())


def _refuse(losses: dict[str, str], agreed: Collection[str], engine: str) -> None:
    if unagreed := [key for key in losses if not is_named(key, agreed)]:
        lines = [f"{name_of(key)} would lose {losses[key]}." for key in unagreed]
        flags = " ".join(f"--replace {shlex.quote(name_of(key))}" for key in unagreed)
        raise VmfitError(
            "\n".join(lines) + "\nNothing was written. To keep a disk, undo the edit, or add a "
            "`moved` block for a renamed module, or a `removed` block for a disk that is to stay. "
            f"To lose its data, run `vmfit lock --engine {engine} {flags}`."
        )


def _change(edit: Edit) -> dict[str, Any]:
    entry = edit.after or edit.before
    assert entry is not None
    texts = [str(change) for change in edit.changes.values() if change.kind != "kept"]
    return {
        "name": edit.name,
        "key": edit.slot.key,
        "workspace": edit.slot.workspace,
        "change": "changed" if edit.before and edit.after else "added" if edit.after else "removed",
        "text": "; ".join(dict.fromkeys(texts or entry.placed.values())) or "no machines",
    }


def _report(project: Project, placing: Placing, engine: str, check: bool, as_json: bool) -> None:
    changes, warnings = list(map(_change, placing.edits)), [*project.warnings(), *placing.warnings]
    paths = sorted({edit.slot.file for edit in placing.edits} or placing.files)
    if as_json:
        result = {"files": list(map(str, paths)), "changes": changes, "warnings": warnings}
        output.print_json(result | {"up_to_date": not (check and changes)})
        return
    names = ", ".join(map(os.path.relpath, paths)) or PLACEMENTS_NAME
    for change in changes:
        output.print_wrapped(f"{change['change']} {change['name']}: {change['text']}")
    if not changes:
        click.echo(f"{names} is up to date.")
    elif check:
        output.print_error(
            f"{names} is out of date. Run `vmfit lock --engine {engine}`, and commit the file."
        )
    else:
        click.echo(f"Wrote {names}. Commit it.")
    for warning in warnings:
        output.warn(warning)
