"""`vmfit plan` with and without a lock, and `vmfit diff`, on 1,000 and 10,000 machines."""

import json
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from _support import Usage, as_installed, figure, in_turns, measured, report, times

ROUNDS = 5
SHAPES = [
    {"cpus": "2+"},
    {"cpus": "8+", "memory": "32+"},
    {"cpus": "16-48", "memory": "8x", "regions": "europe"},
    {"cpus": "4+", "arch": "arm64"},
    {"cpus": "8+", "accelerators": "T4", "disk_tier": "best"},
    {"accelerators": "L4", "spot": "prefer"},
    {"accelerators": "A100:8", "regions": "us"},
    {"cpus": "4+", "prefer": "cheapest", "disk_tier": "high"},
    {"memory": "64+", "spot": True},
    {"cpus": "8+", "clouds": "gcp", "data_disks": [{"size": 500, "mount": "/data"}]},
]
# By accelerator, where 32 vCPUs would be no change.
RESIZED = {"A100:8": {"accelerators": "A100-80GB:8"}}


def write_manifest(folder: Path, count: int, *, is_resized: bool = False) -> None:
    """No two specs are the same: each shape has every disk size once."""
    lines = ["machines:"]
    for number, shape in enumerate(islice(cycle(SHAPES), count)):
        turn = number // len(SHAPES)
        spec = shape | {"disk_size": 100 + turn}
        if is_resized and turn % 4 == 0:
            spec |= RESIZED.get(str(shape.get("accelerators")), {"cpus": "32+"})
        lines.append(f"  machine-{number}: {json.dumps(spec)}")
    folder.mkdir(parents=True)
    (folder / "machines.yaml").write_text("\n".join(lines), encoding="utf-8")


class Project:
    """One manifest with no lock, the same with one, and that with a quarter resized."""

    def __init__(self, folder: Path, count: int) -> None:
        self._folder, self._count = folder, count
        write_manifest(folder / "new", count)
        write_manifest(folder / "locked", count)
        write_manifest(folder / "resized", count, is_resized=True)
        self._vmfit("lock", "locked/machines.yaml")
        (folder / "resized/vmfit.lock").write_bytes((folder / "locked/vmfit.lock").read_bytes())

    def plan(self) -> Usage:
        return self._vmfit("plan", "new/machines.yaml")

    def plan_with_the_lock(self) -> Usage:
        return self._vmfit("plan", "locked/machines.yaml")

    def diff(self) -> Usage:
        return self._vmfit("diff", "locked/machines.yaml", "resized/machines.yaml")

    def _vmfit(self, *arguments: str) -> Usage:
        """What it prints is not kept, since a child's peak memory starts at ours."""
        script = '"$0" -m provider_lib.cli "$@" --json > printed 2> warnings || ! cat warnings'
        usage = measured(
            ["sh", "-c", script, sys.executable, *arguments], as_installed(), self._folder
        )
        if arguments[0] == "diff":
            with (self._folder / "printed").open(encoding="utf-8") as printed:
                assert sum('"change":' in line for line in printed) == self._count // 4
        return usage


def seconds(runs: list[Usage]) -> list[float]:
    return [run.seconds for run in runs]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        small = Project(Path(folder, "small"), 1_000)
        new, locked, diffs = in_turns(ROUNDS, small.plan, small.plan_with_the_lock, small.diff)
        large = Project(Path(folder, "large"), 10_000)
        large_plan, large_diff = large.plan(), large.diff()
    plan_s, diff_s = median(seconds(new)), median(seconds(diffs))
    report(
        figure("`plan`, 1,000 machines", plan_s, "s", at_most=5),
        times("with a lock, over none", seconds(locked), seconds(new), at_most=1.2),
        times("`diff`, over locked `plan`", seconds(diffs), seconds(locked), at_most=2),
        times("`plan`, 10,000 over 1,000", [large_plan.seconds], [plan_s], at_most=12),
        figure("its memory", large_plan.peak_mib / new[0].peak_mib, "x", at_most=12),
        times("`diff`, 10,000 over 1,000", [large_diff.seconds], [diff_s], at_most=12),
    )


if __name__ == "__main__":
    main()
