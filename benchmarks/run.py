"""Runs each script in this folder, one at a time, and prints their figures as one Markdown table.

A script prints a JSON list of figures: `measure`, `value`, `unit`, perhaps the `seconds` behind a
ratio, and perhaps a target, `at_most` or `at_least`. A missed target is shown as such; only a
script that fails makes this fail. `--write` keeps the rows of the scripts that did not run.
"""

import argparse
import json
import math
import os
import platform
import re
import subprocess
import sys
import time
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from _support import REPO, as_installed

PAGE = REPO / "docs/reference/performance.md"
MARK = "<!-- figures -->"
HEAD = ["| Measure | Figure | Target |", "|---|--:|---|"]
HERE = Path(__file__).resolve()
SCRIPTS = {path.stem: path for path in sorted(HERE.parent.glob("[!_]*.py")) if path != HERE}


class Result(NamedTuple):
    conditions: str
    """The machine, its load and the day."""
    rows: list[str]


def three_digits(value: float) -> str:
    places = max(0, 2 - math.floor(math.log10(abs(value)))) if abs(value) > 1e-3 else 0
    return f"{value:z,.{0 if value == int(value) else places}f}"


def row(figure: dict[str, Any]) -> str:
    value, target = figure["value"], ""
    for bound, sign, side in (("at_most", "≤", -1), ("at_least", "≥", 1)):
        if bound in figure:
            target = f"{sign}{figure[bound]:g}" + ", **missed**" * (
                side * (value - figure[bound]) < 0
            )
    shown = three_digits(value) + ("" if figure["unit"] in "x%" else " ") + figure["unit"]
    if seconds := figure.get("seconds"):
        shown += f", {three_digits(seconds)} s" if seconds > 0.1 else f", {seconds * 1000:.2f} ms"
    return f"| {figure['measure']} | {shown} | {target} |"


def rows_of(name: str, figures: list[dict[str, Any]]) -> list[str]:
    """The first is led by its script's name, by which `written` finds them again."""
    first, *others = figures
    return [row(first | {"measure": f"**{name}**: {first['measure']}"}), *map(row, others)]


def written(section: str) -> dict[str, Result]:
    """What `table` was given."""
    usual, others, results, name = "", {}, {}, ""
    for line in filter(None, section.splitlines()):
        if apart := re.fullmatch(r"For (.*?): (.*)", line):
            others |= dict.fromkeys(apart[1].split(", "), apart[2])
        elif not line.startswith("|"):
            usual = line
        elif line not in HEAD:
            name = led[1] if (led := re.match(r"\| \*\*(\w+)\*\*:", line)) else name
            results.setdefault(name, Result(others.get(name, usual), [])).rows.append(line)
    return results


def table(results: dict[str, Result]) -> str:
    """Under the conditions of most of its scripts, and then those of the others."""
    names_by_conditions: dict[str, list[str]] = {}
    for name in filter(results.__contains__, SCRIPTS):
        names_by_conditions.setdefault(results[name].conditions, []).append(name)
    (usual, _), *others = sorted(names_by_conditions.items(), key=lambda one: -len(one[1]))
    apart = (f"For {', '.join(names)}: {conditions}" for conditions, names in others)
    rows = (line for name in SCRIPTS if name in results for line in results[name].rows)
    return "\n".join([usual, *apart, "", *HEAD, *rows])


def write(results: dict[str, Result]) -> None:
    before, section, after = PAGE.read_text(encoding="utf-8").split(MARK)
    section = f"\n\n{table(written(section) | results)}\n\n"
    PAGE.write_text(MARK.join([before, section, after]), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these of: {', '.join(SCRIPTS)}")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--write", action="store_true", help=f"put the rows in {PAGE.name}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - SCRIPTS.keys():
        parser.error(f"no benchmark {', '.join(sorted(unknown))}. Use: {', '.join(SCRIPTS)}")

    conditions = (
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python "
        f"{platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start, {date.today()}."
    )
    figures, failed = {}, []
    for name in arguments.names or SCRIPTS:
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, SCRIPTS[name]], env=as_installed(), stdout=subprocess.PIPE
        )
        if done.returncode:
            failed.append(name)
        else:
            figures[name] = json.loads(done.stdout)
            print(*rows_of(name, figures[name]), sep="\n", file=sys.stderr)
        print(f"{name} took {time.perf_counter() - start:.0f} s.", file=sys.stderr)

    results = {name: Result(conditions, rows_of(name, its)) for name, its in figures.items()}
    if results:
        print(json.dumps(figures, indent=2) if arguments.json else table(results))
    if results and arguments.write:
        write(results)
    if failed:
        print(f"error: these failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
