"""`resolve()` in a running process, beside its release and SkyPilot, and the prices found."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from _shapes import SHAPES
from _skypilot import SkyPilot
from _support import Figure, as_installed, as_released, figure, in_turns, measured, report, times

from provider_lib import resolve

ROUNDS = 15
WARM_UP = [{"cpus": "3+"}, {"cpus": "3+", "memory": "5+", "spot": True}, {"accelerators": "T4:8"}]
# No spec comes twice. The second pass, which is timed, finds loaded what each side loads lazily.
FIRST = [shape | {"disk_size": 100} for shape in SHAPES]
SECOND = [shape | {"disk_size": 101 + at} for at, shape in enumerate(SHAPES)]
SPECS = [*WARM_UP, *FIRST, *SECOND]


def median_seconds(env: dict[str, str], folder: str) -> float:
    command = [sys.executable, Path(__file__).with_name("_resolving.py")]
    seconds = json.loads(measured(command, env, folder, json.dumps(SPECS)).stdout)
    return median(seconds[-len(SECOND) :])


def saving(their_usd: list[float]) -> Figure:
    """Of the machine's price alone, since SkyPilot does not price disks."""
    saved = [
        100 * (1 - resolve(shape | {"prefer": "cheapest"}).best.price.machine / usd)
        for shape, usd in zip(SHAPES, their_usd, strict=True)
    ]
    return figure("`prefer: cheapest` saves on SkyPilot", median(saved), "%")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        priced = range(len(WARM_UP), len(WARM_UP) + len(FIRST))
        theirs = json.loads(SkyPilot(Path(folder)).choose(SPECS, priced).stdout)
        environments = as_installed(), as_released(Path(folder, "release"))
        sides = [partial(median_seconds, env, folder) for env in environments]
        ours, released = in_turns(ROUNDS, *sides)
    their_s = median(choice["seconds"] for choice in theirs[-len(SECOND) :])
    report(
        times("`resolve()`, over 0.1.0", ours, released, at_most=1),
        figure("faster than SkyPilot", their_s / median(ours), "x", at_least=100),
        saving([theirs[at]["usd"] for at in priced]),
    )


main()
