"""Adopting VMs, and leaving vmfit, under the real engine."""

import re

import pytest

from provider_lib.sandbox import Fault
from tests.adopt import listings
from tests.life import Life
from tests.support import REPO

pytestmark = [pytest.mark.pulumi, pytest.mark.long]


def seed_the_listed_vms(sandbox):
    """The VMs of `listings` as an import reads them, with settings that no listing shows."""
    east = {"region": "us-east-1", "availabilityZone": "us-east-1b"}
    instance = {
        "ami": "ami-0aaaaaaaaaaaaaaaa",
        "instanceType": "m5.xlarge",
        "subnetId": "subnet-0aaaaaaaaaaaaaaaa",
        "keyName": "ops",
        "userData": "echo theirs",
        "ebsOptimized": True,
        "rootBlockDevice": {"volumeType": "gp2", "volumeSize": 8, "encrypted": False},
        "tags": {"Name": "db", "team": "data"},
    }
    vm = sandbox.seed("aws:ec2/instance:Instance", east | instance, "i-0123456789abcdef0")
    volume = sandbox.seed("aws:ebs/volume:Volume", east, "vol-0bbbbbbbbbbbbbbbb")
    attachment = {"deviceName": "/dev/sdk", "volumeId": volume.id, "instanceId": vm.id}
    sandbox.seed("aws:ec2/volumeAttachment:VolumeAttachment", attachment | {"region": "us-east-1"})

    zone = {"project": "acme", "zone": "us-central1-a"}
    frames = sandbox.seed("gcp:compute/disk:Disk", zone | {"name": "frames"})
    instance = {
        "name": "render",
        "machineType": "n1-standard-8",
        "bootDisk": {"initializeParams": {"image": "debian-12", "size": 50, "type": "pd-ssd"}},
        "attachedDisks": [{"source": frames.outputs["selfLink"], "deviceName": "frames"}],
        "guestAccelerators": [{"type": "nvidia-tesla-t4", "count": 1}],
        "networkInterfaces": [{"subnetwork": listings.GCP_SUBNET, "accessConfigs": [{}]}],
        "scheduling": {"preemptible": True, "provisioningModel": "SPOT"},
        "metadata": {"startup-script": "echo theirs"},
        "canIpForward": True,
    }
    sandbox.seed("gcp:compute/instance:Instance", zone | instance)

    group = {"resourceGroupName": "legacy", "location": "westeurope"}
    card = {"networkInterfaceName": "build-nic", "ipConfigurations": [{"name": "ipconfig1"}]}
    sandbox.seed("azure-native:network:NetworkInterface", group | card)
    sandbox.seed("azure-native:compute:Disk", group | {"diskName": "build-data"})
    instance = {
        "vmName": "build",
        "hardwareProfile": {"vmSize": "Standard_D4s_v3"},
        "osProfile": {"adminUsername": "azureuser", "computerName": "build"},
        "networkProfile": {"networkInterfaces": [{"id": listings.AZURE_CARD}]},
        "storageProfile": {
            "osDisk": {"diskSizeGB": 30, "managedDisk": {"storageAccountType": "Premium_LRS"}},
            "dataDisks": [{"lun": 3, "managedDisk": {"id": listings.AZURE_DISK}}],
        },
    }
    sandbox.seed("azure-native:compute:VirtualMachine", group | instance)


def cloud_steps(result):
    return sorted(
        (step["urn"].rpartition("::")[2], step["op"])
        for step in result.steps
        if step["op"] != "same" and not step["type"].startswith(("pulumi:", "vmfit:"))
    )


SIZES = {
    "m5.xlarge": "m5.2xlarge",
    "n1-standard-8": "n1-standard-16",
    "Standard_D4s_v3": "Standard_D4ds_v5",
}

life = Life()


@life.stage
def imported(project):
    seed_the_listed_vms(project.sandbox)
    project.program("")
    files = listings.write(
        project,
        aws=listings.aws_instances(),
        gcp=[listings.gcp_instance()],
        azure=[listings.azure_vm()],
    )
    printed = project.vmfit("adopt", *files, "--deployment", "dev").stdout
    project.program("from provider_lib import Machine\n" + printed[printed.index("# Add these") :])
    return project.up()


@life.stage
def previewed(project):
    return project.preview()


@life.stage
def resized(project):
    program = (project.folder / "__main__.py").read_text()
    for old, new in SIZES.items():
        program = program.replace(old, new)
    project.program(program)
    project.up()


@life.stage
def renamed(project):
    project.program((project.folder / "__main__.py").read_text().replace("'db'", "'renamed'", 1))
    return project.preview(code=255)


@life.stage
def destroyed(project):
    project.destroy()


def test_a_program_imports_three_clouds_vms_untouched(imported):
    assert cloud_steps(imported.result) == [
        ("build-nic-westeurope", "import"),
        ("build-vm-westeurope", "import"),
        ("db-attachment-0-us-east-1", "import"),
        ("db-vm-us-east-1", "import"),
        ("render-vm-us-central1", "import"),
    ]
    assert imported.sandbox.calls() == []


def test_the_next_preview_changes_nothing(previewed):
    assert cloud_steps(previewed.result) == []


def test_an_adopted_vm_is_resized_in_place_and_keeps_its_user_data(resized):
    calls = {(call.operation, call.instance_type, call.error) for call in resized.sandbox.calls()}
    assert calls == {("update", new, None) for new in SIZES.values()}
    assert resized.sandbox.vm("db").inputs["userData"] == "echo theirs"


def test_a_rename_is_refused(renamed):
    assert "is already the VM of db" in renamed.result.output


def test_a_destroy_leaves_the_data_disks(destroyed):
    left = [one.type.rpartition(":")[2] for one in destroyed.sandbox.resources()]
    assert left == ["Volume", "Disk", "Disk"]


def test_vmfit_up_imports_a_manifests_vm_even_as_another_machine_fails_over(project):
    sandbox = project.sandbox
    seed_the_listed_vms(sandbox)
    project.write("machines.yaml", "machines:\n  web: {clouds: aws, regions: us-east-1}\n")
    aws = {"instances": listings.aws_instances(), "volumes": listings.aws_volumes()}
    project.vmfit("adopt", *listings.write(project, **aws))
    sandbox.inject(Fault("stockout", times=1))

    running = project.vmfit("up", "--yes", "--json").json["machines"]
    assert (running.keys(), running["db"]["instance_type"]) == ({"db", "web"}, "m5.xlarge")
    assert sandbox.vm("db").id == "i-0123456789abcdef0"
    assert [call for call in sandbox.calls() if call.name.startswith("db-")] == []


def test_the_recipe_for_leaving_keeps_every_resource(project):
    without = (REPO / "examples/leaving/pulumi_program.py").read_text()
    with_vmfit = "from provider_lib import Machine\n" + re.search(r"Machine\(.*\)", without)[0]
    project.program(with_vmfit, {"aws:region": "us-east-1"})
    project.up()
    before = [resource.id for resource in project.sandbox.resources()]

    project.program(without)
    left = project.up()
    assert [step["type"] for step in left.steps if step["op"] == "delete"] == [
        "vmfit:index:Machine"
    ]
    assert [resource.id for resource in project.sandbox.resources()] == before
    assert "vmfit:index" not in " ".join(
        it["urn"] for it in project.export()["deployment"]["resources"]
    )
