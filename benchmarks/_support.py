"""What the benchmarks share. It imports little: a child's peak memory starts at its parent's."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

REPO = Path(__file__).resolve().parent.parent
RELEASE = "b5fbc19"
"""0.1.0."""

Figure = dict[str, str | float]
_Result = TypeVar("_Result")


class Usage(NamedTuple):
    seconds: float
    peak_mib: float
    stdout: str


def figure(measure: str, value: float, unit: str, **target: float) -> Figure:
    """`target` is `at_most` or `at_least`."""
    return {"measure": measure, "value": value, "unit": unit, **target}


def times(measure: str, ours: Sequence[float], theirs: Sequence[float], **target: float) -> Figure:
    """Our seconds over theirs. Each round has its own ratio, as a machine's speed drifts."""
    ratio = median(one / other for one, other in zip(ours, theirs, strict=True))
    return figure(measure, ratio, "x", **target) | {"seconds": median(ours)}


def in_turns(rounds: int, *sides: Callable[[], _Result]) -> list[list[_Result]]:
    """Each side's results."""
    results = [[side() for side in sides] for _ in range(rounds)]
    return [list(side) for side in zip(*results, strict=True)]


def report(*figures: Figure) -> None:
    print(json.dumps(figures, indent=2))


def as_installed() -> dict[str, str]:
    """An environment with bytecode, and with none of the user's own catalogs or policies."""
    unwanted = ("PYTHONDONTWRITEBYTECODE", "VMFIT_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    return kept | {"XDG_CACHE_HOME": str(REPO / ".tools/no-cache")}


def as_released(folder: Path) -> dict[str, str]:
    """The same, with the release's own code and catalog, unpacked in `folder`."""
    archive = ["git", "archive", RELEASE, "provider_lib", "catalogs"]
    packed = subprocess.run(archive, cwd=REPO, stdout=subprocess.PIPE, check=True).stdout
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=packed, cwd=folder, check=True)
    return as_installed() | {"PYTHONPATH": str(folder)}


def measured(
    command: list[str | Path], env: dict[str, str], cwd: Path | str, stdin: str = ""
) -> Usage:
    """A whole process, from its start to its exit."""
    start = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, cwd=cwd, stdin=pipe, stdout=pipe, text=True) as child:
        assert child.stdin and child.stdout
        child.stdin.write(stdin)
        child.stdin.close()
        stdout = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"error: {' '.join(map(str, command))} failed.\n{stdout}")
    return Usage(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), stdout)
