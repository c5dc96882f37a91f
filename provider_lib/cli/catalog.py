"""`vmfit catalog`: browse it, check it, pin it and refresh it."""

import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

import click

from provider_lib import clock
from provider_lib.catalog import Catalog, checks, folders, store
from provider_lib.catalog.layout import MANIFEST, shipped_folder
from provider_lib.cli import catalog_listings as listings
from provider_lib.cli.catalog_listings import Entry
from provider_lib.cli.helping import examples
from provider_lib.cli.output import (
    PRICES_LEAVE_OUT,
    json_option,
    print_json,
    print_table,
    print_wrapped,
    progress,
    warn,
)
from provider_lib.clouds import CLOUDS
from provider_lib.errors import SpecError, quoted
from provider_lib.project.project import find_project
from provider_lib.project.settings import CATALOG_NAME
from provider_lib.resolver.names import check_cloud, find_type
from provider_lib.spec.accelerators import ANY, FINEST_SHARE
from provider_lib.spec.machine import MachineSpec

_LARGE_SLICE = re.compile(r"tpu-\w+-\d\d+")
_ROWS_IN_A_TABLE = 60

_cloud_option = click.option("--cloud", "clouds", multiple=True, help="Only this cloud. Repeats.")
_region_option = click.option(
    "--region", "regions", multiple=True, help="A name, a glob or a geography. Repeats."
)


@click.group(epilog=examples("vmfit catalog types --cpus 8"))
def catalog() -> None:
    """Browse, pin and refresh the list of what each cloud sells."""


@catalog.command(epilog=examples("vmfit catalog accelerators T4 H100:8 --region eu"))
@click.argument("names", nargs=-1, metavar="[NAME[:COUNT]]...")
@_cloud_option
@_region_option
@click.option("--spot", is_flag=True, help="Spot prices.")
@json_option
def accelerators(names: tuple[str, ...], as_json: bool, **fields: object) -> None:
    """Each accelerator's cheapest machine, cloud by cloud."""
    words = [word for name in names for word in name.split(",") if word.strip()] or [ANY]
    any_count = [word if ":" in word else f"{word}:{FINEST_SHARE}+" for word in words]
    spec = MachineSpec.parse({**fields, "accelerators": any_count})
    entries = listings.accelerators(_in_use(), spec)
    if as_json:
        print_json({"accelerators": entries})
        return
    clouds = sorted({cloud for entry in entries for cloud in entry["clouds"]})
    shown = [entry for entry in entries if names or not _LARGE_SLICE.fullmatch(entry["name"])]
    rows = [
        _accelerator_row(entry, clouds, "spot" if spec.spot else "on-demand") for entry in shown
    ]
    _print(["ACCELERATOR", "GIB EACH", *(f"{cloud.upper()} $/H" for cloud in clouds)], rows)
    if len(shown) < len(entries):
        print_wrapped("For larger TPU slices, run: vmfit catalog types 'tpu-*'")
    print_wrapped("Each price is the lowest of a whole machine, without disks.")
    print_wrapped(PRICES_LEAVE_OUT)


@catalog.command(
    epilog=examples(
        "vmfit catalog types --cpus 8 --sort value", "vmfit catalog types m6i 'n2-standard-*'"
    )
)
@click.argument("patterns", nargs=-1, metavar="[NAME|FAMILY|GLOB]...")
@_cloud_option
@_region_option
@click.option("--cpus", help="As in a spec: 8, 8+ or 8-32.")
@click.option("--memory", help="As in a spec: 32, 32+ or 8x.")
@click.option("--accelerators", "--gpus", multiple=True, help="As in a spec: T4 or A100:8.")
@click.option("--arch", help="x86_64 or arm64.")
@click.option("--cpu-speed", help="As in a spec: 1.5+ or 0.8-1.2.")
@click.option("--compute", help="As in a spec: 16+.")
@click.option("--cpu-vendor", multiple=True, help="intel, amd or arm. Repeats.")
@click.option(
    "--sort",
    "order",
    type=click.Choice(list(listings.ORDERS), case_sensitive=False),
    default="price",
    help="What comes first: the cheapest, or the most. value is work for a dollar.",
)
@click.option(
    "--all", "in_full", is_flag=True, help=f"More than the first {_ROWS_IN_A_TABLE} rows."
)
@json_option
def types(
    patterns: tuple[str, ...], order: str, in_full: bool, as_json: bool, **fields: object
) -> None:
    """Machine types of every cloud, the cheapest first."""
    entries = listings.types(_in_use(), MachineSpec.parse(fields), patterns, order)
    if as_json:
        print_json({"types": entries})
        return
    headers = ["CLOUD", "TYPE", "VCPU", "GIB", "ACCELERATOR", "SPEED", "WORK/$", "$/HOUR", "SPOT $"]
    shown = entries if in_full else entries[:_ROWS_IN_A_TABLE]
    rows = [_type_row(entry) for entry in shown]
    filled = [at for at in range(len(headers)) if any(row[at] for row in rows)]
    _print([headers[at] for at in filled], [[row[at] for at in filled] for row in rows])
    if len(shown) < len(entries):
        print_wrapped(f"And {len(entries) - len(shown):,} more. Narrow the list, or pass --all.")
    print_wrapped("Each price is the lowest in any of the regions, without disks.")
    print_wrapped("Speed is one busy vCPU's, with an m6i's as 1. ~ is an estimate.")
    print_wrapped(PRICES_LEAVE_OUT)


@catalog.command(epilog=examples("vmfit catalog regions europe --instance-type g4dn.2xlarge"))
@click.argument("regions", nargs=-1, metavar="[NAME|GLOB|GEOGRAPHY]...")
@_cloud_option
@click.option("--instance-type", help="Only where this type is offered, with its prices.")
@json_option
def regions(as_json: bool, **fields: object) -> None:
    """Regions, with their zones and geographies."""
    in_use, spec = _in_use(), MachineSpec.parse(fields)
    machine = spec.instance_type and find_type(in_use, spec.instance_type, ("instance_type",))[1]
    entries = listings.regions(in_use, spec, machine)
    if as_json:
        print_json({"regions": entries})
        return
    details = ["$/HOUR", "SPOT $"] if machine else ["GEOGRAPHIES"]
    _print(["CLOUD", "REGION", "ZONES", *details], [_region_row(entry) for entry in entries])
    if any(entry["access"] != "open" for entry in entries):
        print_wrapped("An opt-in, restricted or unverified region is used only when it is named.")


@catalog.command(epilog=examples("vmfit catalog status --json"))
@json_option
def status(as_json: bool) -> None:
    """Which catalog is in use, its size and its sources' dates."""
    _print_status(_in_use(), as_json)


@catalog.command(epilog=examples("vmfit catalog check"))
@json_option
def check(as_json: bool) -> None:
    """Run the integrity checks, as after an edit by hand."""
    in_use = _in_use()
    faults = list(checks.faults(in_use, in_use.clouds))
    if as_json:
        print_json({"folder": str(in_use.folder), "faults": faults})
    elif faults:
        click.echo(f"The catalog in {in_use.folder} has faults:\n{checks.listed(faults)}")
    else:
        click.echo(f"The catalog in {in_use.folder} is sound.")
    sys.exit(1 if faults else 0)


@catalog.command(epilog=examples("vmfit catalog pin"))
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@json_option
def pin(folder: Path | None, as_json: bool) -> None:
    """Copy the catalog into the project. Everyone then plans on the same prices."""
    project = find_project()
    folder = folder or project.root / CATALOG_NAME
    if (folder / MANIFEST).exists():
        raise SpecError(
            f"{folder} is a catalog already, and may hold your edits. Remove it first, or "
            "update it with `vmfit catalog refresh`."
        )
    store.pin(project.catalog, folder)
    if as_json:
        print_json({"folder": str(folder), "as_of": str(project.catalog.as_of)})
        return
    in_use = find_project().catalog.folder.resolve() == folder.resolve()
    next_step = "Commit it." if in_use else f"To use it, set {folders.PIN_VARIABLE} to that folder."
    click.echo(f"Copied the catalog to {folder}. {next_step}")


@catalog.command(epilog=examples("vmfit catalog refresh --cloud aws"))
@_cloud_option
@click.option("--out", type=click.Path(path_type=Path), help="The catalog folder to write.")
@click.option("--allow-shrink", is_flag=True, help="Accept a catalog that has shrunk sharply.")
@click.option("--speeds", is_flag=True, help="Rebuild the CPUs' speeds too: thousands of files.")
@click.option("--mirror", metavar="URL", help="Fetch each feed from URL/HOST/PATH.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=60,
    show_default=True,
    help="Seconds to wait for a server.",
)
@click.option(
    "--retries",
    type=click.IntRange(0, 20),
    default=4,
    show_default=True,
    help="For each file or page.",
)
@json_option
def refresh(
    clouds: tuple[str, ...],
    out: Path | None,
    allow_shrink: bool,
    speeds: bool,
    mirror: str | None,
    timeout: float,
    retries: int,
    as_json: bool,
) -> None:
    """Rebuild the catalog from public feeds. No credentials are needed.

    It replaces the project's pinned catalog if there is one, and otherwise the one in your cache.
    """
    from provider_lib.catalog.sources.download import Downloader
    from provider_lib.catalog.sources.refresh import refresh

    if mirror and urlsplit(mirror).scheme not in ("http", "https"):
        raise SpecError(f"--mirror {quoted(mirror)} is not a URL. Start it with https://.")
    named = MachineSpec.parse({"clouds": clouds}).clouds
    chosen = sorted({check_cloud(cloud, ("clouds",)) for cloud in named} or CLOUDS)
    base = Catalog(out) if out and (out / MANIFEST).exists() else find_project().catalog
    out = out or (base.folder if _kind(base) == "pinned" else folders.refreshed_folder())
    downloader = Downloader(progress, mirror, timeout, retries)
    new = refresh(base, out, chosen, downloader, allow_shrink=allow_shrink, speeds=speeds)
    _print_status(new, as_json)


def _in_use() -> Catalog:
    project = find_project()
    for warning in project.warnings():
        warn(warning)
    return project.catalog


def _kind(one: Catalog) -> str:
    kinds = {shipped_folder(): "shipped", folders.refreshed_folder(): "refreshed"}
    return "pinned" if one.folder == folders.pinned_folder() else kinds.get(one.folder, "pinned")


def _print_status(one: Catalog, as_json: bool) -> None:
    clouds = {
        cloud.name: {
            "as_of": str(cloud.as_of),
            **checks.counts(cloud),
            "sources": [source._asdict() for source in cloud.sources],
        }
        for cloud in map(one.cloud, one.clouds)
    }
    if as_json:
        stale = bool(one.staleness(clock.today()))
        where = {"folder": str(one.folder), "kind": _kind(one)}
        print_json({**where, "as_of": str(one.as_of), "stale": stale, "clouds": clouds})
        return
    click.echo(f"The {_kind(one)} catalog, in {one.folder}\n")
    columns = ("types", "regions", "zones", "on_demand_prices", "spot_prices")
    print_table(
        ["CLOUD", "AS OF", *(column.replace("_", " ").upper() for column in columns)],
        (
            [name, cloud["as_of"], *(f"{cloud[column]:,}" for column in columns)]
            for name, cloud in clouds.items()
        ),
    )
    click.echo()
    sources = (source for cloud in clouds.values() for source in cloud["sources"])
    print_table(["SOURCE", "DATE"], ([source["name"], source["date"]] for source in sources))
    print_wrapped("--json adds each source's origin and licence.")


def _print(headers: list[str], rows: list[list[str]]) -> None:
    if rows:
        print_table(headers, rows)
    else:
        click.echo("The catalog has nothing that matches.")


def _price(usd: float | None, entry: Entry, market: str = "on-demand") -> str:
    """The price, or why there is none."""
    if usd:
        return f"{usd:,.4f}"
    if entry["state"] == "retired":
        return "retired"
    if market in entry["markets"]:
        return "no price"
    return f"{entry['markets'][0]} only" if entry["markets"] else "reserved only"


def _accelerator_row(entry: Entry, clouds: list[str], market: str) -> list[str]:
    found = entry["clouds"]
    sizes = sorted({one["accelerator_memory_gib"] for one in found.values()} - {None})
    return [
        f"{entry['name']}:{entry['count']:g}",
        " or ".join(f"{gib:g}" for gib in sizes),
        *(
            _price(one["price"], one, market) if (one := found.get(name)) else "-"
            for name in clouds
        ),
    ]


def _type_row(entry: Entry) -> list[str]:
    accelerator, speed, value = entry["accelerator"], entry["cpu_speed"], entry["compute_per_usd"]
    return [
        entry["cloud"],
        entry["name"] + (" (closed)" if entry["state"] == "closed" else ""),
        *(f"{amount:g}" if amount else "" for amount in (entry["vcpus"], entry["memory_gib"])),
        f"{accelerator['name']}:{accelerator['count']:g}" if accelerator else "",
        "~" * entry["cpu_speed_estimated"] + f"{speed:.2f}" if speed else "",
        f"{value:.1f}" if value else "",
        _price(entry["price"], entry),
        _price(entry["spot_price"], entry, "spot") if "spot" in entry["markets"] else "-",
    ]


def _region_row(entry: Entry) -> list[str]:
    name = entry["name"] + ("" if entry["access"] == "open" else f" ({entry['access']})")
    details = [" ".join(entry["geographies"])]
    if "price" in entry:
        details = [f"{usd:,.4f}" if usd else "-" for usd in (entry["price"], entry["spot_price"])]
    # A zone that repeats its region's name is shown by what it adds: -a, -b.
    zones = " ".join(zone.removeprefix(entry["name"]) for zone in entry["zones"])
    return [entry["cloud"], name, zones, *details]
