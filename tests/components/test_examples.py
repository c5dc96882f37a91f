"""The Pulumi projects in examples/, each brought up as its README says."""

import re
import shlex
import shutil

import pytest

from provider_lib.sandbox import Sandbox
from tests.components.helpers import held, lock_of
from tests.docs_examples import blocks
from tests.support import REPO, run

pytestmark = pytest.mark.pulumi


def brought_up(project, example):
    shutil.copytree(REPO / "examples" / example, project.folder, dirs_exist_ok=True)
    [command] = blocks("examples/README.md", "sh")
    run(*shlex.split(command), cwd=project.folder)
    project.sandbox = Sandbox(project.folder / command.split()[-1])
    return project.outputs()


def test_one_gpu_machine(project):
    outputs = brought_up(project, "gpu-machine")
    vm, [firewall] = project.sandbox.vm("trainer"), held(project, "trainer-firewall")
    assert vm.instance_type == "g4dn.2xlarge"
    assert outputs["login"] == f"ssh ubuntu@{vm.outputs['publicIp']}"
    [rule] = firewall.inputs["ingress"]
    assert (rule["fromPort"], rule["toPort"], rule["cidrBlocks"]) == (22, 22, ["192.0.2.1/32"])


@pytest.mark.long
def test_a_platform_teams_component(project):
    outputs = brought_up(project, "platform-component")
    subnets = {subnet.id for subnet in project.sandbox.resources(type="*:Subnet")}
    for name in ("vision", "compiler"):
        vm = project.sandbox.vm(name)
        assert vm.inputs["subnetId"] in subnets
        assert not vm.outputs["publicIp"]
        assert outputs["addresses"][name] == vm.outputs["privateIp"]
        assert f"acme:platform:Workstation::{name}" in lock_of(project)
    assert project.sandbox.vm("vision").instance_type.startswith("g6.")


@pytest.mark.long
def test_a_spot_fleet(project):
    outputs = brought_up(project, "spot-fleet")
    [group], entry = (
        held(project, "renderers-group"),
        lock_of(project, section="fleets")["renderers"],
    )
    assert outputs["group"] == group.id
    assert outputs["machines"] == group.inputs["desiredCapacity"]
    assert outputs["machines"] * (entry["placement"]["vcpus"] * 0.9 // 2) >= 40
    assert len(group.inputs["availabilityZones"]) > 1
    mix = group.inputs["mixedInstancesPolicy"]["instancesDistribution"]
    assert mix["onDemandPercentageAboveBaseCapacity"] == 0
    assert outputs["usd_per_hour"] <= 5


@pytest.mark.long
def test_each_clouds_schedule_hangs_on_a_data_disk_and_the_next_up_leaves_it(project):
    ids = {name: disks["data"] for name, disks in brought_up(project, "backups").items()}

    def sent(kind):
        [resource] = project.sandbox.resources(type=f"*:{kind}")
        return resource.inputs

    [arn], attachment = sent("Selection")["resources"], sent("DiskResourcePolicyAttachment")
    assert re.fullmatch(rf"arn:aws:ec2:us-east-1:\d{{12}}:volume/{ids['db-us-east-1']}", arn)
    assert ids["db-us-central1"].endswith(f"/{attachment['zone']}/disks/{attachment['disk']}")
    assert sent("BackupInstance")["properties"]["dataSourceInfo"]["resourceID"] == ids["db-eastus"]
    assert not project.preview("--refresh").changes
