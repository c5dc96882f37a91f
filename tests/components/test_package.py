"""`Machine` and `Fleet` as a component package, through an SDK that Pulumi generates."""

import os
import shutil
from importlib.metadata import version

import pytest

from provider_lib.components.package_schema import package_schema
from provider_lib.spec.entries import FLEET_ENTRY_FIELDS, MACHINE_ENTRY_FIELDS
from tests.components.helpers import ON_AWS, lock_of, said
from tests.docs_examples import blocks
from tests.life import Life
from tests.support import run

VERSION = version("vmfit")
MORE = """
import pulumi_aws as aws

vpc = aws.ec2.Vpc("vpc")
subnet = aws.ec2.Subnet("subnet", vpc_id=vpc.id, availability_zone_id="use1-az4")
region = vmfit.AwsRegionArgs(subnets={"use1-az4": subnet.id})
vmfit.Machine(
    "inside", cpus="4", disk_size=64, labels={"costCenter": "42"},
    fallbacks=[vmfit.MachineSpecArgs(disk_tier="low")],
    user_data=pulumi.Output.secret("#!/bin/sh\\necho hunter2"),
    aws=vmfit.AwsOptionsArgs(regions={"us-east-1": region}),
)
pool = vmfit.Fleet(
    "pool", instance_type="m6i.large",
    workloads={"myJob": vmfit.WorkloadArgs(replicas=3, cpu="1")},
)
pulumi.export("pool", {"count": pool.count, "ids": pool.ids})
pulumi.export("trainer", {"id": trainer.vm_id, "placement": trainer.placement})
"""


def test_the_schema_has_every_field_and_describes_it():
    schema = package_schema("1.0.0")
    for name, fields in (("Machine", MACHINE_ENTRY_FIELDS), ("Fleet", FLEET_ENTRY_FIELDS)):
        inputs = schema["resources"][f"vmfit:index:{name}"]["inputProperties"]
        assert {name.lower() for name in inputs} == {name.replace("_", "") for name in fields}
        assert inputs["cpus"] == {
            "type": "string",
            "plain": True,
            "description": "vCPUs: 8, 8+, 8-32 or 500m+. "
            "By default 2+, unless compute, a type or a device is given.",
        }
        assert "plain" not in inputs["userData"]
    # Generated SDKs name their classes so, and a rename would break their users.
    assert [token.removeprefix("vmfit:index:") for token in schema["types"]] == [
        *("AwsOptions", "AwsRegion", "AzureOptions", "AzureRegion", "Container", "DataDisk"),
        *("Elastic", "Extra", "GcpOptions", "GcpRegion", "HostResources", "LocalDisk"),
        *("MachineSpec", "Reservation", "Resources", "Workload"),
    ]
    for described in (*schema["resources"].values(), *schema["types"].values()):
        fields = described["properties"] | described.get("inputProperties", {})
        assert all(part["description"] for part in (described, *fields.values()))


life = Life()


@life.stage
def up(project):
    [source] = blocks("docs/reference/pulumi.md", "python", under="Other languages")
    [generate] = blocks("docs/reference/pulumi.md", "sh", under="Other languages")
    project.program(source + MORE, ON_AWS | {"vmfit:limits": {"quotas": [{"machines": 4}]}})
    paths = (str(project.folder / "sdk" / "python"), os.environ.get("PYTHONPATH"))
    project.env = {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    # The sandbox takes no plugin from PATH, so ours is put among its stand-ins.
    plugin = (
        project.sandbox.folder / f"home/plugins/resource-vmfit-v{VERSION}/pulumi-resource-vmfit"
    )
    plugin.parent.mkdir(parents=True)
    plugin.symlink_to(shutil.which(plugin.name))
    run("sh", "-c", generate, cwd=project.folder, env=project.sandbox.environment())
    # The SDK asks for its own version, which an install would have recorded so.
    project.write("sdk/python/pulumi_vmfit.dist-info/METADATA", f"Version: {VERSION}\n")

    return project.up()


@life.stage
def lock_lost(project):
    project.lock.path.unlink()
    return project.preview()


@life.stage
def fifth_refused(project):
    source = (project.folder / "__main__.py").read_text()
    project.write("__main__.py", source + 'vmfit.Machine("fifth")\n')
    return project.preview(code=255)


@life.stage
def destroyed(project):
    project.destroy()


@pytest.mark.pulumi
@pytest.mark.long
class TestAGeneratedSdk:
    def test_the_pages_machine_comes_up_through_the_plugin(self, up):
        outputs, trainer = up.outputs(), up.sandbox.vm("trainer")
        assert (trainer.instance_type, outputs["trainer"]["id"]) == ("g4dn.2xlarge", trainer.id)
        assert outputs["trainer"]["placement"]["data_disks"][0]["mount"] == "/data"
        assert outputs["ip"] == trainer.outputs["publicIp"]
        assert "/month" in said(up.result, "trainer")

    def test_outputs_labels_and_secrets_pass_whole(self, up):
        inside = up.sandbox.vm("inside")
        assert (inside.zone, inside.inputs["rootBlockDevice"]["volumeSize"]) == ("use1-az4", 64)
        assert inside.inputs["tags"]["costCenter"] == "42"
        assert "hunter2" in inside.inputs["userData"]
        assert "hunter2" not in up.result.output + str(up.export())

    def test_a_fleet_is_sized_and_every_machine_is_locked(self, up):
        members = [up.sandbox.vm(f"pool-{number}").id for number in range(2)]
        assert up.outputs()["pool"] == {"count": 2, "ids": members}
        assert len(lock_of(up)) == 4

    def test_a_lost_lock_changes_nothing(self, lock_lost):
        assert lock_lost.result.changes == {}

    def test_calls_share_one_ledger(self, fifth_refused):
        assert "error: Nothing fits fifth" in fifth_refused.result.output
        assert "quota" in said(fifth_refused.result, "fifth", "error")
        assert "provider_lib" not in fifth_refused.result.output

    def test_a_destroy_leaves_nothing(self, destroyed):
        assert destroyed.sandbox.resources() == []
