"""Machines on all three clouds, from the first preview to the destroy, under plain `pulumi`.

Each engine run costs seconds, so one program holds them all.
"""

import pytest

from provider_lib.sandbox.properties import dig
from tests.components.helpers import CONFIG, HOMES, changed, held, lock_of, lock_text, said
from tests.docs_examples import blocks
from tests.life import Life
from tests.support import SSH_KEY

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

ELSEWHERE = {"aws": "us-west-2", "gcp": "us-east1", "azure": "westus2"}
OWN_IMAGES = {
    "aws": "ami-0123456789abcdef0",
    "gcp": "projects/team/global/images/base",
    "azure": "/subscriptions/1/resourceGroups/team/providers/Microsoft.Compute/images/base",
}
PROGRAM = f"""
import pulumi
from provider_lib import Machine

later = pulumi.Config().get_bool("later")
for cloud in ("aws", "gcp", "azure"):
    trainer = Machine(
        f"trainer-{{cloud}}", cpus="8+", accelerators="T4", disk_tier="best", clouds=cloud,
        user_data=pulumi.Output.secret("#!/bin/sh\\necho hunter2"),
    )
    names = ("id", "public_ip", "private_ip", "ssh_user", "placement", "hourly_price")
    pulumi.export(cloud, {{name: getattr(trainer, name) for name in names}})
    Machine(
        f"db-{{cloud}}", clouds=cloud, cpus=8 if later else 4, labels={{"team": "ml"}},
        data_disks=[{{"size": 300 if later else 200, "tier": "high", "mount": "/data"}}],
    )
    Machine(
        f"mover-{{cloud}}", clouds=cloud, regions={ELSEWHERE}[cloud] if later else None,
        ports=[22], allow_from=["192.0.2.0/24"],
    )
    image = None if later else {OWN_IMAGES}[cloud]
    Machine(f"imaged-{{cloud}}", {{"clouds": cloud, cloud: {{"image": image}}}})
"""
IMAGE_PATHS = {
    "aws": "ami",
    "gcp": "bootDisk.initializeParams.image",
    "azure": "storageProfile.imageReference",
}
TRAINERS = {
    "aws": {
        "instanceType": "g4dn.2xlarge",
        "region": "us-east-1",
        "rootBlockDevice.volumeType": "io2",
        "rootBlockDevice.iops": 20000,
        "rootBlockDevice.encrypted": True,
        "metadataOptions.httpTokens": "required",
    },
    "gcp": {
        "machineType": "n1-highmem-8",
        "guestAccelerators": [{"type": "nvidia-tesla-t4", "count": 1}],
        "scheduling.onHostMaintenance": "TERMINATE",
        "bootDisk.initializeParams.type": "pd-ssd",
        "bootDisk.initializeParams.size": 100,
    },
    "azure": {
        "hardwareProfile.vmSize": "Standard_NC8as_T4_v3",
        "location": "eastus",
        "storageProfile.osDisk.managedDisk.storageAccountType": "Premium_LRS",
        "storageProfile.osDisk.diskSizeGB": 100,
        "osProfile.linuxConfiguration.disablePasswordAuthentication": True,
        "osProfile.linuxConfiguration.ssh.publicKeys.0.keyData": SSH_KEY,
    },
}
DATA_DISKS = {
    "aws": ("size", {"type": "gp3", "iops": 7000, "encrypted": True, "tags.team": "ml"}),
    "gcp": ("size", {"type": "pd-ssd", "labels.team": "ml"}),
    "azure": ("diskSizeGB", {"sku.name": "Premium_LRS", "tags.team": "ml"}),
}
DB_TYPES = {
    "aws": ("m6i.xlarge", "m6i.2xlarge"),
    "gcp": ("n2-standard-4", "n2-standard-8"),
    "azure": ("Standard_D4s_v5", "Standard_D8s_v5"),
}


life = Life()
on_each_cloud = pytest.mark.parametrize("cloud", HOMES)


@life.stage
def previewed(project):
    project.program(PROGRAM, CONFIG)
    # Under an update plan, the engine refuses whatever the preview did not show.
    project.env["PULUMI_EXPERIMENTAL"] = "true"
    return project.preview("--save-plan", "plan.json")


@life.stage
def up(project):
    return project.up("--plan", "plan.json")


@life.stage
def new_images(project):
    project.sandbox.publish_images()
    return project.up()


@life.stage
def edited(project):
    project.configure(CONFIG | {"team:later": True})
    return project.up()


@life.stage
def lock_lost(project):
    project.lock.path.unlink()
    return project.preview()


@life.stage
def destroyed(project):
    project.destroy()


def inputs_at(resource, paths):
    return {path: dig(resource.inputs, path) for path in paths}


def test_a_preview_makes_and_locks_nothing(previewed):
    assert previewed.sandbox.resources() == []
    assert not previewed.lock.path.exists()


def test_a_preview_shows_types_disks_prices_and_notes(previewed):
    preview = previewed.result
    [shown] = blocks("docs/reference/pulumi.md", "text", under="What a preview shows")
    lines = [line.strip() for line in shown.splitlines()[2:]]
    assert said(preview, "trainer-aws").splitlines() == lines
    # $0.752 for the VM, and a P10 disk at $19.71 a month.
    assert "$0.78/h, $568.67/month" in said(preview, "trainer-azure")
    assert "note: best stepped down to high" in said(preview, "trainer-azure")
    assert "/data pd-ssd 200 GiB" in said(preview, "db-gcp")
    assert "12 machines in this stack: $" in preview.output


def test_every_machine_comes_up_and_is_locked(up):
    assert len(lock_of(up)) == len(up.sandbox.vms()) == 12


@on_each_cloud
def test_the_trainer_has_its_gpu_and_its_best_disk(up, cloud):
    trainer = up.sandbox.vm(f"trainer-{cloud}")
    assert inputs_at(trainer, TRAINERS[cloud]) == TRAINERS[cloud]
    assert lock_of(up)[f"trainer-{cloud}"]["placement"]["instance_type"] == trainer.instance_type


@on_each_cloud
def test_the_outputs_describe_the_vm(up, cloud):
    trainer, outputs = up.sandbox.vm(f"trainer-{cloud}"), up.outputs()[cloud]
    assert outputs["id"] == trainer.id
    assert outputs["public_ip"].startswith("203.0.113.")
    assert outputs["private_ip"].startswith("10.0.")
    assert outputs["ssh_user"] == "ubuntu"
    placed = outputs["placement"]
    assert (placed["region"], placed["zone"]) == (HOMES[cloud], trainer.zone)
    assert outputs["hourly_price"] == placed["price"]["total"]


@on_each_cloud
def test_a_data_disk_is_made_beside_its_vm(up, cloud):
    size, expected = DATA_DISKS[cloud]
    db, [disk] = up.sandbox.vm(f"db-{cloud}"), held(up, f"db-{cloud}-disk-0")
    assert db.instance_type == DB_TYPES[cloud][0]
    assert inputs_at(disk, [size, *expected]) == {size: 200, **expected}
    assert disk.zone == db.zone


@on_each_cloud
def test_a_teams_own_image_is_booted(up, cloud):
    image = dig(up.sandbox.vm(f"imaged-{cloud}").inputs, IMAGE_PATHS[cloud])
    assert OWN_IMAGES[cloud] in str(image)


def test_secret_user_data_is_neither_shown_nor_stored(up):
    stored = [
        path.read_text()
        for kind in ("*.lock", "*.jsonl")
        for path in up.lock.path.parent.rglob(kind)
    ]
    assert len(stored) > 1
    assert "hunter2" not in up.result.output + str(up.export()) + "".join(stored)


def test_a_newer_image_changes_nothing(up, new_images):
    assert new_images.result.changes == {}
    assert lock_text(new_images) == lock_text(up)


@on_each_cloud
def test_an_edit_leaves_the_other_machines_alone(edited, cloud):
    assert not [name for name in changed(edited.result) if name.startswith(f"trainer-{cloud}")]


@on_each_cloud
def test_a_vm_and_its_disk_grow_in_place(up, edited, cloud):
    before = {resource.name: resource for resource in up.sandbox.resources()}
    db, [disk] = edited.sandbox.vm(f"db-{cloud}"), held(edited, f"db-{cloud}-disk-0")
    assert (db.instance_type, db.serial) == (DB_TYPES[cloud][1], before[db.name].serial)
    assert (disk.inputs[DATA_DISKS[cloud][0]], disk.serial) == (300, before[disk.name].serial)
    assert "resized in place, and restarted" in said(edited.result, f"db-{cloud}")
    assert lock_of(edited)[f"db-{cloud}"]["placement"]["instance_type"] == db.instance_type


@on_each_cloud
def test_a_new_region_moves_all_that_a_machine_has(up, edited, cloud):
    assert "moved, so the VM is replaced" in said(edited.result, f"mover-{cloud}", "warning")
    before, moved = held(up, f"mover-{cloud}"), held(edited, f"mover-{cloud}")
    assert {resource.region for resource in moved} - {None} == {ELSEWHERE[cloud]}
    assert not {one.name for one in moved} & {one.name for one in before}
    assert len(moved) == len(before)


@on_each_cloud
def test_dropping_a_teams_image_replaces_the_vm(edited, cloud):
    assert "replaced: image" in said(edited.result, f"imaged-{cloud}", "warning")
    assert changed(edited.result)[f"imaged-{cloud}-vm-{HOMES[cloud]}"] == "replace"
    image = dig(edited.sandbox.vm(f"imaged-{cloud}").inputs, IMAGE_PATHS[cloud])
    assert image
    assert OWN_IMAGES[cloud] not in str(image)


def test_a_lost_lock_changes_nothing(lock_lost):
    assert lock_lost.result.changes == {}


def test_a_destroy_leaves_nothing(destroyed):
    assert destroyed.sandbox.resources() == []
