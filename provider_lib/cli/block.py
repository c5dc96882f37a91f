"""`vmfit block`: keep new machines out of a place for a while."""

import sys
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from provider_lib import clock
from provider_lib.catalog import Catalog
from provider_lib.cli import output
from provider_lib.cli.helping import examples
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.failures import Kind
from provider_lib.clouds.scope import Scope
from provider_lib.components.run import attempted_path, read_reports
from provider_lib.deploy.pasted_logs import diagnose_log
from provider_lib.deploy.triage import REPORT_IT, blocks_for
from provider_lib.errors import SpecError, VmfitError, did_you_mean, quoted
from provider_lib.files import MOST_FILE_BYTES, read_text
from provider_lib.project.project import Project, find_project
from provider_lib.spec.durations import parse_duration_s
from provider_lib.store.blocks import MANUAL, Block

_DEFAULT_LIFETIME = "2h"


@click.command(
    epilog=examples(
        "vmfit block aws/us-east-2 --for 1d", "vmfit block --log up.log", "vmfit block --clear"
    )
)
@click.argument("place", required=False)
@click.option("--log", metavar="FILE", help="Block what failed in this log. - reads a paste.")
@click.option("--instance-type", metavar="TYPE", help="Block only this type in the place.")
@click.option("--spot/--on-demand", default=None, help="Block only this market in the place.")
@click.option(
    "--for", "lifetime", metavar="TIME", help="How long: 30m, 7d. A place: 2h by default."
)
@click.option("--deployment", metavar="NAME", help="Only for this deployment. By default, for all.")
@click.option("--clear", is_flag=True, help="Remove the blocks in the place, or all of them.")
@click.option(
    "--sandbox",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Only for runs in this sandbox.",
)
@output.json_option
def block(
    place: str | None,
    log: str | None,
    instance_type: str | None,
    spot: bool | None,
    lifetime: str | None,
    deployment: str | None,
    clear: bool,
    sandbox: Path | None,
    as_json: bool,
) -> None:
    """Send the next run elsewhere. With no argument, list the blocks.

    PLACE is cloud[/region[/zone]]. A block never moves a machine that runs.
    """
    project, now = find_project().rehearsed(sandbox), clock.now()
    if place and not log and place.partition("/")[0].strip().lower() not in CLOUDS:
        place, log = (None, place) if place == "-" or Path(place).is_file() else (place, None)
    if log and (place or clear):
        raise click.UsageError("--log goes with no place, and not with --clear.")
    if not place and (instance_type or spot is not None):
        raise click.UsageError("--instance-type, --spot and --on-demand need a place.")
    scope = _scope(place, instance_type, spot, project.catalog) if place else None
    added, cleared = [], []
    if clear:
        cleared = project.blocks.clear(
            lambda one: deployment in (None, one.deployment) and _lies_in(one.scope, scope)
        )
    elif scope:
        added = [Block(scope, MANUAL, "", _expiry(now, lifetime or _DEFAULT_LIFETIME), deployment)]
    elif log:
        added = _blocks_from(_read_log(log), project, now, deployment, lifetime)
    if added:
        project.blocks.add(*added)
    _show(project.blocks.active(deployment), added, cleared if clear else None, as_json)


def _show(
    active: list[Block], added: list[Block], cleared: list[Block] | None, as_json: bool
) -> None:
    if as_json:
        parts = {"blocks": active, "added": added, "cleared": cleared or []}
        output.print_json({name: [one.to_dict() for one in part] for name, part in parts.items()})
    elif added:
        output.print_wrapped("\n".join(f"{one}." for one in added))
    elif cleared is not None:
        click.echo(f"Cleared {len(cleared)} block{'s' * (len(cleared) != 1)}.")
    elif active:
        output.print_table(["BLOCKED", "WHY", "UNTIL (UTC)", "DEPLOYMENT"], map(_row, active))
    else:
        click.echo("Nothing is blocked.")


def _row(one: Block) -> list[str]:
    until = f"{one.expires.astimezone(UTC):%Y-%m-%d %H:%M}" if one.expires else "cleared"
    return [str(one.scope), one.reason or one.kind, until, one.deployment or "all"]


def _expiry(now: datetime, lifetime: str) -> datetime:
    try:
        return now + timedelta(seconds=parse_duration_s(lifetime))
    except SpecError as error:
        raise error.under("--for") from None


def _scope(place: str, instance_type: str | None, spot: bool | None, catalog: Catalog) -> Scope:
    words = [word.strip().lower() for word in place.split("/") if word.strip()]
    if not 1 <= len(words) <= 3:
        raise SpecError(f"{quoted(place)} is not a place. Give cloud[/region[/zone]].")
    cloud, region, zone = (*words, None, None)[:3]
    cloud = _known("cloud or log file", str(cloud), CLOUDS)
    sold = catalog.cloud(cloud)
    if region:
        _known(f"{cloud} region", region, sold.regions)
    if region and zone:
        if way_out := zone not in sold.regions[region].zones and cloud_named(
            cloud
        ).rules.zone_mistake(zone):
            raise SpecError(f"{quoted(zone)} cannot be used. {way_out}")
        _known(f"zone of {region}", zone, sold.regions[region].zones)
    if instance_type:
        names = {machine.name for machine in sold.types.values()}
        instance_type = _known(f"{cloud} type", instance_type.strip(), names)
    return Scope(cloud, region, zone, instance_type, spot=spot)


def _known(what: str, name: str, names: Collection[str]) -> str:
    if spelled := next((one for one in names if one.lower() == name.lower()), None):
        return spelled
    few = f" Give one of {', '.join(names)}." if 0 < len(names) <= 8 else ""
    raise SpecError(f"{quoted(name)} is no {what}.{few or did_you_mean(name, names)}")


def _lies_in(blocked: Scope, asked: Scope | None) -> bool:
    return asked is None or asked.to_dict().items() <= blocked.to_dict().items()


def _read_log(source: str) -> str:
    if source != "-":
        return read_text(Path(source))
    if sys.stdin.isatty():
        output.progress("Paste the log, then press Ctrl-D.")
    pasted = sys.stdin.buffer.read(MOST_FILE_BYTES + 1)
    if len(pasted) > MOST_FILE_BYTES:
        raise SpecError(f"The log is over the limit of {MOST_FILE_BYTES / 1e6:g} MB. Give its end.")
    return pasted.decode("utf-8-sig", errors="replace")


def _blocks_from(
    log: str, project: Project, now: datetime, deployment: str | None, lifetime: str | None
) -> list[Block]:
    paths = attempted_path(project.records_folder, "*")
    attempted = [
        one for path in sorted(paths.parent.glob(paths.name)) for one in read_reports(path)
    ]
    diagnoses = diagnose_log(log, attempted, project.catalog)
    blocks = [one for diagnosis in diagnoses for one in blocks_for(diagnosis, now, deployment)]
    if not blocks:
        found = ", and ".join(dict.fromkeys(one.meaning for one in diagnoses))
        raise VmfitError(
            f"Nothing was blocked. The log shows {found}, which another place would not cure."
            if found
            else "Nothing was blocked: the log has no error that vmfit knows. To block a place "
            "anyway, give it as cloud[/region[/zone]]."
        )
    if any(one.kind == Kind.UNKNOWN for one in blocks):
        output.progress(f"warning: {REPORT_IT}")
    for way_out in dict.fromkeys(one.way_out for one in diagnoses if one.way_out):
        output.progress(f"{way_out}, then clear the block.")
    expires = _expiry(now, lifetime) if lifetime else None
    return list(
        {one.scope: replace(one, expires=expires or one.expires) for one in blocks}.values()
    )
