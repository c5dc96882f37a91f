"""Runs each script in this folder, one at a time, and prints their figures as one Markdown table.

A script prints a JSON list of figures: `measure`, `value`, `unit`, and perhaps a target, `at_most`
or `at_least`. A missed target is shown as such; only a script that fails makes this fail.
"""

import argparse
import json
import math
import os
import platform
import subprocess
import sys
from datetime import date
from pathlib import Path
from typing import Any

from _support import REPO, as_installed

PAGE = REPO / "docs/reference/performance.md"
MARK = "<!-- figures -->"
HERE = Path(__file__).resolve()
SCRIPTS = {path.stem: path for path in sorted(HERE.parent.glob("[!_]*.py")) if path != HERE}


def three_digits(value: float) -> str:
    places = max(0, 2 - math.floor(math.log10(abs(value)))) if abs(value) > 1e-3 else 0
    return f"{value:z,.{0 if value == int(value) else places}f}"


def row(figure: dict[str, Any]) -> str:
    value, unit, target, verdict = figure["value"], figure["unit"], "", ""
    for bound, sign in (("at_most", -1), ("at_least", 1)):
        if bound in figure:
            target = f"{bound.replace('_', ' ')} {figure[bound]:g}"
            verdict = "met" if sign * (value - figure[bound]) >= 0 else "MISSED"
    return f"| {figure['measure']} | {three_digits(value)} {unit} | {target} | {verdict} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these of: {', '.join(SCRIPTS)}")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--write", action="store_true", help=f"put the table in docs/{PAGE.name}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - SCRIPTS.keys():
        parser.error(f"no benchmark {', '.join(sorted(unknown))}. Use: {', '.join(SCRIPTS)}")

    load = os.getloadavg()[0]
    figures, failed = [], []
    for name in arguments.names or SCRIPTS:
        print(f"Running {name}", file=sys.stderr)
        done = subprocess.run(
            [sys.executable, SCRIPTS[name]], env=as_installed(), stdout=subprocess.PIPE
        )
        if done.returncode:
            failed.append(name)
        else:
            figures += json.loads(done.stdout)

    table = "\n".join(
        [
            f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
            f"Python {platform.python_version()}, load {load:.1f} at the start, {date.today()}.\n",
            "| Measure | Figure | Target | Result |",
            "|---|--:|---|---|",
            *map(row, figures),
        ]
    )
    print(json.dumps(figures, indent=2) if arguments.json else table)
    if arguments.write and not failed:
        before, _, after = PAGE.read_text(encoding="utf-8").split(MARK)
        PAGE.write_text(MARK.join([before, f"\n\n{table}\n\n", after]), encoding="utf-8")
    if failed:
        print(f"error: these failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
