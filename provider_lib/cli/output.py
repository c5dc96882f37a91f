"""What the commands print. Results go to standard output; progress and warnings do not."""

import json
import re
import shutil
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress

import click

from provider_lib.clock import HOURS_PER_MONTH
from provider_lib.placement import Disk, Placement, usd

PRICES_LEAVE_OUT = "List prices in USD. They leave out traffic, addresses and tax."

# Holds an amount and its unit together while a table is laid out. Rich breaks at a no-break space.
_GLUE = "\N{BRAILLE PATTERN BLANK}"
_SPACE_BEFORE_UNIT = re.compile(r"(?<=\d) (?=GiB|vCPU)")

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")


def print_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2))


def progress(message: str) -> None:
    """A terminal that has gone, or a log on a full disk, does not cut a deployment short."""
    with suppress(OSError):
        click.echo(message, err=True)


def warn(message: str) -> None:
    _tell(f"warning: {message}")


def print_error(message: str) -> None:
    _tell(f"error: {message}")


def _tell(message: str) -> None:
    """Wrapped for a terminal, but whole in a log, where it is searched for."""
    if sys.stderr.isatty():
        print_wrapped(message, err=True)
    else:
        progress(message)


def print_wrapped(text: str, indent: str = "", err: bool = False) -> None:
    import textwrap

    for line in text.splitlines():
        lines = textwrap.wrap(
            line,
            shutil.get_terminal_size().columns,
            initial_indent=indent,
            subsequent_indent=indent + "  ",
            break_on_hyphens=False,
            break_long_words=False,
        )
        (progress if err else click.echo)("\n".join(lines))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A table that fits the terminal, or 80 columns. Cells fold, and are never cut or styled."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = [[_SPACE_BEFORE_UNIT.sub(_GLUE, cell) for cell in row] for row in rows]
    width = shutil.get_terminal_size().columns
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for header, room in zip(headers, _widths(headers, rows, width), strict=True):
        justify = "right" if "$" in header else "left"
        table.add_column(header, overflow="fold", justify=justify, width=room)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=width)
    with console.capture() as capture:
        console.print(table)
    lines = capture.get().replace(_GLUE, " ").splitlines()
    click.echo("\n".join(line.rstrip() for line in lines))


def _widths(headers: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> list[int]:
    """Narrows the columns that have spaces to break at first, so that a name stays in one piece."""
    from rich.cells import cell_len

    columns = ["\n".join(cells) for cells in zip(headers, *rows, strict=True)]
    widths = [max(map(cell_len, column.splitlines()), default=1) for column in columns]
    words = [max(map(cell_len, column.split()), default=1) for column in columns]
    widths = [min(cells, width) for cells in widths]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - width):
        widest = max(range(len(widths)), key=lambda at: (widths[at] > words[at], widths[at]))
        widths[widest] = max(1, widths[widest] - 1)
    return widths


def print_placements(
    first_header: str | None,
    placements: Mapping[str, Placement],
    several: Container[str] = (),
    *,
    with_speed: bool = False,
) -> None:
    """One row for each named placement, and then their notes. With no header, rows have no name.

    `several` names the rows that stand for a fleet's machines, whose price is for each.
    """
    first = 0 if first_header else 1
    headers = [first_header or "", "PLACE", "MACHINE", "DISKS", "$/HOUR"]
    rows = [[name, *_cells(placed, name in several)] for name, placed in placements.items()]
    if with_speed:
        headers.append("CPU")
        rows = [[*row, _speed(one)] for row, one in zip(rows, placements.values(), strict=True)]
    print_table(headers[first:], (row[first:] for row in rows))
    for name, placed in placements.items():
        for note in placed.notes:
            print_wrapped(f"note: {name}: {note}")


def place_cell(cloud: str, region: str, zone: str | None) -> str:
    label = f"zone {zone}" if zone and zone.isdigit() else zone
    return "\n".join(filter(None, [f"{cloud} {region}", label]))


def _cells(placed: Placement, is_for_each: bool) -> list[str]:
    size = f"{placed.vcpus:g} vCPU, {placed.memory_gib:g} GiB" if placed.vcpus else ""
    market = "reserved" if placed.reservation else "spot" if placed.spot else ""
    extras = ", ".join(filter(None, [str(placed.accelerator or "") if size else "", market]))
    disks = [_disk(disk) for disk in (placed.boot_disk, *placed.data_disks) if disk]
    if placed.local_disk:
        disks.append(f"local {placed.local_disk.size_gib} GiB")
    total = placed.price.total
    price = ("~" if placed.price.estimated else "") + usd(total)
    if total is not None:
        price += f"\n${total * HOURS_PER_MONTH:,.0f}/mo" + "\neach" * is_for_each
    return [
        place_cell(placed.cloud, placed.region, placed.zone),
        "\n".join(filter(None, [placed.instance_type, size, extras])),
        "\n".join(disks),
        price,
    ]


def _speed(placed: Placement) -> str:
    if not placed.cpu_speed:
        return "speed ?"
    value = placed.compute_per_usd
    return f"speed {placed.cpu_speed:.2f}" + (f"\nwork/$ {value:.1f}" if value else "")


def _disk(disk: Disk) -> str:
    if disk.id:
        return disk.id.rpartition("/")[2]
    size = f"{disk.size_gib} GiB" if disk.size_gib else ""
    return f"{disk.type} {size}".strip() or "unknown"
