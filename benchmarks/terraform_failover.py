"""From a stock-out to the launch in the next zone, under OpenTofu with the real AWS provider."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _support import REPO, figure, report

sys.path.insert(0, str(REPO))

from tests.terraform.harness import loopback_clouds

MANIFEST = "machines: {web: {instance_type: m6i.large, regions: us-east-1}}"
STOCK_OUT = (
    500,
    "InsufficientInstanceCapacity",
    "We currently do not have sufficient m6i.large capacity in the Availability Zone you "
    "requested (us-east-1a).",
)


def first_launches(folder: Path) -> dict[str, float]:
    """By zone, when the first RunInstances call arrived."""
    (folder / "machines.yaml").write_text(MANIFEST, encoding="utf-8")
    moments: dict[str, float] = {}
    with loopback_clouds(folder / "clouds", checksums=True) as clouds:
        clouds.aws.refusals["use1-az1"] = STOCK_OUT
        command = ["vmfit", "up", "--yes", "--engine", "tofu"]
        with subprocess.Popen(command, cwd=folder, env=clouds.environment, stdout=sys.stderr) as up:
            while up.poll() is None:
                moments = dict.fromkeys(clouds.aws.launches, time.perf_counter()) | moments
                time.sleep(0.05)
    assert up.returncode == 0
    return moments


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        moments = first_launches(Path(folder))
    measure = "Stock-out to next launch"
    report(figure(measure, moments["use1-az2"] - moments["use1-az1"], "s"))


if __name__ == "__main__":
    main()
