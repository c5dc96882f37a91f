"""An empty OpenTofu plan of 50 machines, against the same resources in by_hand/.

It measures GCP, or the clouds given as arguments: aws takes several minutes to set up. The fakes
answer with no network's delay, so the modules' share is larger here than on a real cloud.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from _support import REPO, Figure, in_turns, report, times

sys.path.insert(0, str(REPO))

from tests.terraform.harness import MODULES, Terraform, loopback_clouds

MACHINES, ROUNDS = 50, 2
AT_ONCE = f"-parallelism={2 * MACHINES}"
ZONES = {"aws": "use1-az1", "gcp": "us-central1-a"}
WITH_VMFIT = """
module "web" {{
  source   = "./vmfit/{cloud}"
  for_each = local.names

  name       = each.key
  cpus       = "2+"
  zones      = "{zone}"
  labels     = {{ team = "shop" }}
  data_disks = [{{ name = "data", size = 100, mount = "/data" }}]
}}
"""


def written(folder: Path, hcl: str, environment: dict[str, str]) -> Terraform:
    folder.mkdir()
    (folder / "vmfit").symlink_to(MODULES)
    names = json.dumps([f"web-{number}" for number in range(MACHINES)])
    (folder / "main.tf").write_text(f"locals {{ names = toset({names}) }}\n{hcl}", encoding="utf-8")
    return Terraform(folder, environment).init()


def cloud_resources(root: Terraform) -> Counter[str]:
    state = json.loads((root.folder / "terraform.tfstate").read_bytes())
    managed = (one for one in state["resources"] if one["mode"] == "managed")
    types = (one["type"] for one in managed for _ in one["instances"])
    return Counter(name for name in types if name != "terraform_data")


def plan_seconds(root: Terraform) -> float:
    """It fails unless the plan is empty."""
    start = time.perf_counter()
    root.run("plan", "-input=false", "-detailed-exitcode")
    return time.perf_counter() - start


def deployed(cloud: str, folder: Path, environment: dict[str, str]) -> list[Terraform]:
    """With vmfit, and by hand. The providers mostly wait, so all is made at once."""
    calls = WITH_VMFIT.format(cloud=cloud, zone=ZONES[cloud])
    resources = (REPO / f"benchmarks/by_hand/{cloud}.tf").read_text(encoding="utf-8")
    ours = written(folder / "vmfit", calls, environment)
    theirs = written(folder / "by-hand", resources, environment)
    with ThreadPoolExecutor() as pool:
        by_hand = pool.submit(theirs.apply, AT_ONCE)
        lock = ["vmfit", "lock", "--engine", "tofu"]
        subprocess.run(lock, cwd=ours.folder, env=environment, stdout=sys.stderr, check=True)
        ours.apply(AT_ONCE)
    by_hand.result()
    assert cloud_resources(ours) == cloud_resources(theirs)
    return [ours, theirs]


def figure_on(cloud: str) -> Figure:
    with (
        tempfile.TemporaryDirectory() as name,
        loopback_clouds(Path(name, "clouds"), checksums=True) as clouds,
    ):
        roots = deployed(cloud, Path(name), clouds.environment)
        seconds = in_turns(ROUNDS, *(partial(plan_seconds, root) for root in roots))
    return times(f"On {cloud}, over by hand", *seconds, at_most=1.2)


if __name__ == "__main__":
    report(*map(figure_on, sys.argv[1:] or ["gcp"]))
