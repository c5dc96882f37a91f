"""`vmfit resolve`: each cloud's best placement for a spec, or its reason."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from provider_lib import resolver
from provider_lib.cli.helping import examples
from provider_lib.cli.output import (
    PRICES_LEAVE_OUT,
    json_option,
    print_json,
    print_placements,
    print_table,
    print_wrapped,
    warn,
)
from provider_lib.cli.spec_flags import fields_of, spec_flags
from provider_lib.errors import SpecError, quoted
from provider_lib.project.settings import team_context
from provider_lib.resolver.names import find_accelerator
from provider_lib.spec.machine import MachineSpec

_LEAST_GAIN_WORTH_NAMING = 1.25


@click.command(
    epilog=examples(
        "vmfit resolve --cpus 8+ --gpus T4 --region us",
        "vmfit resolve --like m5.2xlarge --data-disk size=500,mount=/data",
    )
)
@spec_flags
@click.option("--explain", is_flag=True, help="Show what each rule removed.")
@click.option(
    "--from-skypilot",
    "task_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Take the spec from a SkyPilot task. Other flags change it.",
)
@click.option("--manifest", is_flag=True, help="Print the spec as an entry for machines.yaml.")
@click.option(
    "--chart",
    "chart_path",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.svg",
    help="Plot price against compute, for every type that meets the spec.",
)
@json_option
def resolve(
    explain: bool,
    task_path: Path | None,
    manifest: bool,
    chart_path: Path | None,
    as_json: bool,
    **flags: tuple[str, ...],
) -> None:
    """Show each cloud's best machine for a spec, or why not."""
    if chart_path and chart_path.suffix.lower() != ".svg":
        problem = f"the chart is an SVG. Give {quoted(str(chart_path))} the ending .svg."
        raise SpecError(problem, ("--chart",))
    context = team_context(Path.cwd())
    extra: dict[str, Any] = {}
    warnings = list(filter(None, [context.catalog.staleness(context.today)]))
    if task_path:
        from provider_lib.spec.skypilot import read_skypilot_task

        check = partial(find_accelerator, context.catalog) if not flags["accelerators"] else str
        task = read_skypilot_task(task_path, check, has_a_place=bool(flags["clouds"]))
        spec = task.spec.changed(fields_of(flags))
        entry = replace(task, spec=spec).to_manifest()
        extra = {"manifest": entry, "ignored": list(task.ignored)}
        warnings += task.ignored
    else:
        spec = MachineSpec.parse(fields_of(flags))
        entry = {"machines": {"machine": spec.to_dict()}}
    resolution = resolver.resolve(spec, context)
    for warning in warnings:
        warn(warning)
    if chart_path:
        from provider_lib.cli.chart import write_chart

        write_chart(chart_path, spec, resolution, context)

    if manifest:
        _print_entry(entry, as_json)
        return
    if as_json:
        print_json(resolution.to_dict() | extra | (_explained(resolution) if explain else {}))
    else:
        _print_resolution(resolution, _advice(spec, resolution, context), explain)
    if not resolution.placements:
        sys.exit(1)


def _print_entry(entry: dict[str, Any], as_json: bool) -> None:
    from provider_lib.spec.documents import to_yaml

    if as_json:
        print_json(entry)
    else:
        click.echo(to_yaml(entry), nl=False)


def _explained(resolution: resolver.Resolution) -> dict[str, Any]:
    by_cloud = resolution.explain().items()
    return {"explain": {cloud: [step._asdict() for step in steps] for cloud, steps in by_cloud}}


def _advice(spec: MachineSpec, resolution: resolver.Resolution, context: resolver.Context) -> str:
    """One line, where `prefer: value` would give far more work for a dollar."""
    best = resolution.placements[0] if resolution.placements else None
    if not best or best.accelerator or not best.compute_per_usd or resolution.prefers_value:
        return ""
    better = resolver.resolve(spec.changed({"prefer": "value"}), context).best
    gain = (better.compute_per_usd or 0) / best.compute_per_usd
    if gain < _LEAST_GAIN_WORTH_NAMING:
        return ""
    return f"--prefer value does {gain:.1f}x the work/$: {better.instance_type}, {better.price}."


def _print_resolution(resolution: resolver.Resolution, advice: str, explain: bool) -> None:
    if resolution.placements:
        by_cloud = {placed.cloud: placed for placed in resolution.placements}
        print_placements(None, by_cloud, with_speed=True)
    print_wrapped(advice)
    for refusal in resolution.refusals:
        print_wrapped(f"{refusal.cloud}: {refusal.reason}")
        for suggestion in refusal.suggestions:
            print_wrapped(f"Try {suggestion.text}.", indent="  ")
    if resolution.placements:
        print_wrapped(PRICES_LEAVE_OUT)
    for cloud, steps in resolution.explain().items() if explain else ():
        click.echo()
        rows = ([step.rule, f"{step.removed:,}", f"{step.left:,}", step.reason] for step in steps)
        print_table([f"{cloud.upper()} RULE", "REMOVED", "LEFT", "FOR EXAMPLE"], rows)
