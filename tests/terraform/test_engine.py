"""`vmfit up`, `status` and `destroy` on OpenTofu and Terraform, with the real providers."""

import json
import shutil

import pytest

from tests.docs_examples import blocks
from tests.support import REPO, SSH_KEY, run

pytestmark = pytest.mark.terraform

TOFU = ("--engine", "tofu", "--json")
NO_CAPACITY = (
    500,
    "InsufficientInstanceCapacity",
    "We currently do not have sufficient g4dn.2xlarge capacity in the Availability Zone you "
    "requested (us-east-1a). Our system will be working on provisioning additional capacity.",
)


def zones_tried(result):
    return [(attempt["zone"], attempt["result"]) for attempt in result["attempts"]]


def test_a_stock_out_on_aws_fails_over_to_the_next_zone(folder, clouds):
    spec = {"cpus": "8+", "accelerators": "T4", "disk_tier": "best", "regions": "us-east-1"}
    access = {"ssh_public_key": SSH_KEY, "ports": 22, "allow_from": "203.0.113.7"}
    folder.manifest(machines={"gpu": spec | access | {"data_disks": [{"mount": "/data"}]}})
    clouds.aws.refusals["use1-az1"] = NO_CAPACITY

    result = folder.vmfit("up", "--yes", *TOFU).json

    assert zones_tried(result) == [("use1-az1", "stockout"), ("use1-az2", "up")]
    # Left to itself, the provider would ask 25 times, over most of an hour.
    assert clouds.aws.launches == ["use1-az1", "use1-az1", "use1-az2"]
    (vm,), volumes = clouds.aws.instances(), clouds.aws.ec2().volumes.values()
    assert vm.instance_type == "g4dn.2xlarge"
    assert sorted((disk.volume_type, disk.iops) for disk in volumes) == [
        ("gp3", 3500),
        ("io2", 20000),
    ]
    folder.vmfit("lock", "--check")
    folder.vmfit("terraform", "--check")

    root = folder.root("terraform/aws")
    assert root.changes() == {}
    root.destroy()
    assert not clouds.aws.instances() and not clouds.aws.ec2().volumes


def test_terraform_fails_over_from_gcp_to_azure_and_leaves_nothing_behind(folder, clouds):
    disks = [{"size": 20, "mount": "/data"}, {"size": 30, "retain": True}]
    machine = {"zones": "us-central1-a", "instance_type": "n2-standard-2", "data_disks": disks}
    elsewhere = {"zones": None, "instance_type": None, "clouds": "azure", "regions": "eastus"}
    access = {"ssh_public_key": SSH_KEY, "ports": 22, "allow_from": "203.0.113.7"}
    folder.manifest(machines={"db": machine | access | {"fallbacks": [elsewhere]}})
    clouds.gcp.room["us-central1-a"] = 0

    result = folder.vmfit("up", "--yes", "--engine", "terraform", "--json").json

    assert [attempt["cloud"] for attempt in result["attempts"]] == ["gcp", "azure"]
    assert clouds.gcp.held == {}
    (vm,) = clouds.azure.of_kind("virtualMachines")
    assert (
        vm["properties"]["hardwareProfile"]["vmSize"] == result["machines"]["db"]["instance_type"]
    )
    assert len(vm["properties"]["storageProfile"]["dataDisks"]) == 2
    root = folder.root("terraform/azure", "terraform")
    assert root.outputs()["machines"]["db"]["public_ip"] == "203.0.113.4"
    assert root.changes() == {}
    folder.vmfit("terraform", "--check")
    assert "prevent_destroy" in root.run("plan", "-destroy", "-refresh=false", fails=True)

    folder.vmfit("destroy", "--yes", "--engine", "terraform")
    (disk,) = clouds.azure.of_kind("disks")
    assert disk["properties"]["diskSizeGB"] == 30
    assert len(clouds.azure.held) == 2, "only the disk and its resource group are left"


@pytest.mark.soak
def test_up_lifts_the_guard_that_it_left_and_a_written_root_keeps_disks_too(folder, clouds):
    def db(*disks):
        spec = {"regions": "eastus", "ssh_public_key": SSH_KEY, "data_disks": disks}
        folder.manifest(machines={"db": spec})

    def sizes():
        return sorted(disk["properties"]["diskSizeGB"] for disk in clouds.azure.of_kind("disks"))

    def guarded():
        addresses = root.run("state", "list").split()
        return [at.split('"')[1] for at in addresses if ".retained[" in at]

    root, let_go = folder.root("terraform/azure"), {"retain": False}
    a, b, c, d, e = ({"name": f"d{gib}", "size": gib, "retain": True} for gib in (4, 8, 16, 32, 64))
    db(a, b, c, d, e)
    folder.vmfit("up", "--yes", *TOFU)

    db(b | let_go, c, d, e)
    folder.vmfit("up", "--yes", *TOFU)
    assert guarded() == ["0/disk-2", "0/disk-3", "0/disk-4"]

    db(b | let_go, d | let_go, e)
    folder.vmfit("terraform", "--out", "terraform")
    root.apply()
    assert guarded() == ["0/disk-4"]
    assert sizes() == [4, 8, 16, 32, 64, 100]

    folder.manifest(machines={})
    folder.vmfit("terraform", "--out", "terraform", "--replace", "db")
    root.apply()
    assert root.run("state", "list") == ""
    assert sizes() == [4, 16, 64]


def test_up_leaves_the_root_that_a_clone_writes_and_another_project_does_not(folder, clouds):
    folder.manifest(machines={"web": {"regions": "us-central1", "labels": {"env": "${var.env}"}}})
    assert "not a Terraform reference" in folder.vmfit("up", "--yes", "--engine", "tofu").stderr
    (vm,) = clouds.gcp.of_kind("instances")

    def root_from(name, *files):
        (elsewhere := folder.path / name).mkdir()
        for file in files:
            shutil.copy(folder.path / file, elsewhere)
        run("vmfit", "terraform", "--out", "terraform", cwd=elsewhere, env=folder.environment)
        return (elsewhere / "terraform/gcp/vmfit.tf.json").read_text()

    left = (folder.path / "terraform/gcp/vmfit.tf.json").read_text()
    assert vm["name"] in left
    assert root_from("clone", "machines.yaml", "vmfit.lock") == left
    assert vm["name"] not in root_from("other", "machines.yaml")


@pytest.mark.soak
def test_a_cluster_moves_whole_heals_and_takes_a_new_image_in_batches(folder, clouds):
    def fleet(image):
        spec = {"regions": "us-central1", "data_disks": [20], "gcp": {"image": image}}
        folder.manifest(fleets={"pair": {"count": 2, "cluster": True, **spec}})

    def in_gcp(collection, field):
        return sorted(one[field].rpartition("/")[2] for one in clouds.gcp.of_kind(collection))

    fleet("projects/team/global/images/old")
    clouds.gcp.room["us-central1-a"] = 1
    folder.vmfit("up", "--yes", *TOFU)
    assert in_gcp("instances", "zone") == ["us-central1-b"] * 2
    disk_ids = {disk["id"] for disk in clouds.gcp.of_kind("disks") if "disk-0" in disk["name"]}

    first, second = sorted(clouds.gcp.made[-2:])
    clouds.gcp.remove(first)
    clouds.gcp.held[second]["status"] = "TERMINATED"
    status = folder.vmfit("status", *TOFU).json["status"]
    assert (status["pair-0"]["state"], status["pair-1"]["state"]) == ("vanished", "stopped")
    folder.vmfit("up", "--yes", *TOFU)
    assert clouds.gcp.made[-1] == first
    assert clouds.gcp.held[second]["status"] == "TERMINATED"

    fleet("projects/team/global/images/new")
    clouds.gcp.made.clear()
    clouds.gcp.room["us-central1-b"] = 0
    rollout = folder.vmfit("up", "--yes", "--replace", "pair", "--batch", "1", *TOFU, code=1)
    assert "The rollout stopped here" in rollout.stderr
    assert in_gcp("instances", "selfLink") == [second.rpartition("/")[2]]

    del clouds.gcp.room["us-central1-b"]
    folder.vmfit("up", "--yes", "--replace", "pair", "--batch", "1", *TOFU)
    boot_disks = [disk for disk in clouds.gcp.of_kind("disks") if disk["id"] not in disk_ids]
    assert [disk["sourceImage"].rpartition("/")[2] for disk in boot_disks] == ["new", "new"]
    assert len(clouds.gcp.of_kind("disks")) == 4


def test_the_pages_commands_apply_a_manifest(folder, clouds):
    folder.manifest(machines={"web": {"clouds": "gcp"}})
    environment = folder.environment | {"TF_CLI_ARGS_apply": "-auto-approve"}
    (commands,) = blocks("docs/reference/terraform.md", "sh", "From a manifest")
    run("sh", "-ec", commands, cwd=folder.path, env=environment)
    assert [vm["labels"]["vmfit-machine"] for vm in clouds.gcp.of_kind("instances")] == ["web"]


def test_the_pages_own_root_fails_over_and_then_leaves_vmfit(folder, clouds):
    copy, example = (
        blocks("docs/reference/terraform.md", kind, "Your own HCL")[0] for kind in ("sh", "hcl")
    )
    run("sh", "-c", copy, cwd=folder.path)
    (folder.path / "main.tf").write_text(example)
    clouds.gcp.room["us-central1-a"] = 0

    result = folder.vmfit("up", "--yes", *TOFU).json

    assert zones_tried(result) == [("us-central1-a", "stockout"), ("us-central1-b", "up")]
    assert list(result["machines"]) == ["trainer"]
    before = json.dumps(clouds.gcp.held)

    (folder.path / "main.tf").write_text((REPO / "examples/leaving/main.tf").read_text())
    root = folder.root()
    root.apply()
    assert json.dumps(clouds.gcp.held) == before
    assert "module." not in root.run("state", "list")
