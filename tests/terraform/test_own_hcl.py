"""A team's root on each cloud and engine: its own network, for_each and a depends_on chain."""

import json
import re
from collections import Counter

import pytest

from tests.support import EVERY_CASE
from tests.terraform.harness import loopback_clouds
from tests.terraform.own_roots import SECRET, OwnRoot, four_machines

pytestmark = pytest.mark.terraform

MOST_COMMENT_CHARACTERS = 65_536  # Of a comment on a GitHub pull request.


# One engine's `vmfit lock` writes the file that both then apply.
LOCKED_BY = {"aws": "tofu", "gcp": "terraform", "azure": "tofu"}
ENGINES = ("tofu", "terraform")


@pytest.fixture(scope="module")
def files():
    return {}


@pytest.fixture(
    scope="module",
    params=[
        f"{cloud}-{binary}"
        for cloud, first in LOCKED_BY.items()
        for binary in sorted(ENGINES, key=lambda binary: binary != first)
        if EVERY_CASE or (binary == first and cloud != "aws") or cloud == "gcp"
    ],
)
def root(request, files, tmp_path_factory):
    cloud, binary = request.param.split("-")
    with loopback_clouds(tmp_path_factory.mktemp("clouds")) as clouds:
        folder = tmp_path_factory.mktemp(cloud)
        root = OwnRoot(folder, clouds.environment, cloud, four_machines(cloud), binary).init()
        if cloud in files:
            root.file.write_text(files[cloud])
        else:
            root.lock()
            files[cloud] = root.file.read_text()
        root.first_plan = root.run("plan", "-input=false", "-out=first.tfplan")
        root.apply("first.tfplan")
        root.clouds = clouds
        yield root


def test_it_applies_with_no_python_and_the_second_plan_is_empty(root):
    vms = {
        "aws": root.clouds.aws.instances,
        "gcp": lambda: root.clouds.gcp.of_kind("instances"),
        "azure": lambda: root.clouds.azure.of_kind("virtualMachines"),
    }
    assert len(vms[root.cloud]()) == 4
    assert root.changes() == {}


def test_the_first_plan_fits_a_comment(root):
    plan = root.first_plan
    ours = re.findall(r"# (module\.\S+?)\.terraform_data\.\S+ will be created", plan)
    assert sorted(Counter(ours).values()) == [2 if root.cloud == "gcp" else 3] * 4
    # The warning lists the paths of the tests' own providers, and no user gets it.
    plan = re.sub(r"(?s)Warning: Provider development overrides.*?releases\.", "", plan)
    assert len(plan) < MOST_COMMENT_CHARACTERS
    assert not re.search(r"[A-Za-z0-9+/]{200}", plan)
    assert root.entries()["db"]["placed"]["0"] in plan


def test_no_secret_or_id_is_in_the_file_and_no_token_in_the_state(root):
    text, state = root.file.read_text(), (root.folder / "terraform.tfstate").read_text()
    assert SECRET not in text + root.first_plan
    assert not re.search(r"subnet-|/subnetworks/|/subscriptions/|10\.0\.0\.0/16|AAAAIPZI", text)
    assert '"access_token":' not in state
    assert max(map(len, text.splitlines())) < 200


def test_outputs_name_the_disks_and_the_security_group(root):
    keep = root.outputs()["keep"]
    if root.cloud == "aws":
        ec2 = root.clouds.aws.ec2()
        volume = ec2.get_volume(keep["data_disk_ids"]["archive"])
        vm = volume.attachment.instance
        assert (volume.size, keep["arn"].rpartition("/")[2]) == (50, vm.id)
        assert [group.id for group in vm.security_groups] == [keep["security_group_id"]]
    elif root.cloud == "gcp":
        assert root.clouds.gcp.held[keep["data_disk_ids"]["archive"]]["sizeGb"] == 50
    else:
        held = root.clouds.azure.held
        assert held[keep["data_disk_ids"]["archive"].lower()]["properties"]["diskSizeGB"] == 50
        assert keep["security_group_id"].lower() in held


DAY_TWO = {
    "frontend": {},
    "db": {
        "cpus": "8+",
        "disks": [{"size": 100, "mount": "/wal"}, {"size": 200, "mount": "/data"}],
    },
    "raw": {"disks": [{"size": 200}]},
}
RENAMED = 'moved {\n  from = module.vm["web"]\n  to = module.vm["frontend"]\n}\n'


def test_day_two_resizes_renames_and_drops_a_disk_and_loses_nothing_else(root, files):
    """The module behind depends_on cannot read its zone or network while the others change."""
    (root.folder / "day.auto.tfvars.json").write_text(json.dumps({"machines": DAY_TWO}))
    root.write(four_machines(root.cloud) + RENAMED)
    if (root.cloud, 2) in files:
        root.file.write_text(files[root.cloud, 2])
    else:
        root.lock("--replace", "raw")
        files[root.cloud, 2] = root.file.read_text()

    plan = root.run("plan", "-input=false")

    assert sorted(root.entries()) == ["db", "frontend", "keep", "raw"]
    harm = re.findall(r"# (\S+) (?:will be destroyed|will be created|\w+ be replaced)", plan)
    assert sorted(re.sub(r"\]\.\w+", "]", address) for address in harm) == [
        'module.vm["raw"].attachment["0/disk-0"]',
        'module.vm["raw"].disk["0/disk-0"]',
    ]
    assert re.search(r'# module.vm\["db"\].\w+.vm\["0"\] will be updated in-place', plan)
    assert len(plan) < MOST_COMMENT_CHARACTERS
