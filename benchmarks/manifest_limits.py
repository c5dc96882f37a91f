"""Refusing a manifest that is past a limit: the slowest and the largest whole `vmfit plan`."""

import sys
import tempfile
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

from _support import as_installed, figure, measured, report


def rows_of(item: str, rows: int) -> Iterator[str]:
    return (f"m{row}: [{item * 500}]\n" for row in range(rows))


def entries(count: int) -> Iterator[str]:
    entry = "{cpus: 8+, memory: 32+, accelerators: T4, regions: [us, eu], labels: {team: ml}}"
    return chain(["machines:\n"], (f"  m{n}: {entry}\n" for n in range(count)))


# In pieces, since a child's peak memory starts at ours.
MANIFESTS = {
    "entries": entries(10_001),
    "size": repeat("#" * 999 + "\n", 50_000),
    "depth": repeat("[" * 1000, 9_000),
    "aliases": (f"l{n}: &l{n} [{f'*l{n - 1},' * 9 if n else 'x'}]\n" for n in range(30)),
    "values": rows_of("1,", 9_000),
    "lists": rows_of("[a],", 4_000),
    "mappings": rows_of("{a},", 4_000),
}
# Exit code 2 is the refusal, and so the success here.
REFUSE = '"$0" -m provider_lib.cli plan 2>&1; test $? = 2'

usages = []
with tempfile.TemporaryDirectory() as folder:
    for name, pieces in MANIFESTS.items():
        with Path(folder, "machines.yaml").open("w") as file:
            file.writelines(pieces)
        command: list[str | Path] = ["sh", "-c", REFUSE, sys.executable]
        usages.append(sorted(measured(command, as_installed(), folder) for _ in range(7))[3])
        assert "limit" in usages[-1].stdout, (name, usages[-1].stdout)
report(
    figure("Refusing, slowest", max(one.seconds for one in usages), "s", at_most=1),
    figure("most memory", max(one.peak_mib for one in usages), "MiB", at_most=200),
)
