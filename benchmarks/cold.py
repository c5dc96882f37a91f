"""A whole process that places one T4 spec on three clouds: vmfit, its release, and SkyPilot."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from _skypilot import SkyPilot
from _support import as_installed, as_released, figure, in_turns, measured, report, times

ROUNDS = 3
RUNS_OF_OURS_IN_A_ROUND = 7
SPEC = {"cpus": "8+", "accelerators": "T4"}

with tempfile.TemporaryDirectory() as folder:
    skypilot = SkyPilot(Path(folder))
    flags = [f"--{name}={value}" for name, value in SPEC.items()]
    command: list[str | Path] = [sys.executable, "-m", "provider_lib.cli", "resolve", "--json"]
    environments = as_installed(), as_released(Path(folder, "release"))
    sides = [partial(measured, [*command, *flags], env, folder) for env in environments]

    # The first run of each compiles its bytecode, and is not counted.
    assert all(len(json.loads(side().stdout)["placements"]) == 3 for side in sides)
    skypilot.choose([SPEC])
    ours, released, theirs = [], [], []
    for _ in range(ROUNDS):
        now, then = in_turns(RUNS_OF_OURS_IN_A_ROUND, *sides)
        ours += now
        released += then
        theirs.append(skypilot.choose([SPEC]))

our_s, released_s, their_s = ([run.seconds for run in runs] for runs in (ours, released, theirs))
our_mib, their_mib = (median(run.peak_mib for run in runs) for runs in (ours, theirs))
report(
    times("`vmfit resolve`, over 0.1.0", our_s, released_s, at_most=1),
    figure("faster than SkyPilot", median(their_s) / median(our_s), "x", at_least=10),
    figure("less memory", their_mib / our_mib, "x", at_least=3),
)
