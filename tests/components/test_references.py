"""Disks and snapshots that the same program makes, given by Outputs. On the real engine."""

import pytest

from tests.life import Life
from tests.support import SSH_KEY

pytestmark = [pytest.mark.pulumi, pytest.mark.long]
life = Life()

PROGRAM = """
    import pulumi
    import pulumi_aws as aws
    import pulumi_azure_native as azure
    import pulumi_gcp as gcp

    from provider_lib import Fleet, Machine

    edit = {edit!r}
    zone = aws.get_availability_zone(zone_id="use1-az4").name
    volumes = [aws.ebs.Volume(name, availability_zone=zone, size=10) for name in ("one", "two")]
    group = azure.resources.ResourceGroup("team", location="eastus")
    theirs = {{
        "aws": {{"id": volumes[edit == "swap"].id, "zone": "use1-az4"}},
        "gcp": {{"id": gcp.compute.Disk("d", zone="us-central1-f").id, "zone": "us-central1-f"}},
        "azure": {{
            "id": azure.compute.Disk(
                "d",
                resource_group_name=group.name,
                location="eastus",
                zones=["2"],
                creation_data={{"create_option": "Empty"}},
            ).id,
            "zone": "2",
            "region": "eastus",
        }},
    }}
    for cloud, disk in theirs.items():
        disks = [disk | {{"name": "given", "mount": "/given"}}, 20, *[30] * (edit == "more")]
        machine = Machine(cloud, ssh_public_key={key!r}, data_disks=disks)
        pulumi.export(cloud, machine.data_disk_ids)
        pulumi.export(f"{{cloud}}-given", disk["id"])
    gcp.compute.Snapshot("hung-on-it", source_disk=machine.data_disk_ids["disk-1"])

    snapshot = aws.ebs.Snapshot("monday", volume_id=volumes[0].id)
    copy = {{"name": "copy", "size": 10, "from_snapshot": snapshot.id, "region": "us-east-1"}}
    fleet = Fleet("readers", count=2, data_disks=[copy], fallbacks=[{{"data_disks": [copy]}}])
    pulumi.export("readers", fleet.data_disk_ids)
    pulumi.export("snapshot", snapshot.id)
"""
CLOUDS = ("aws", "gcp", "azure")


def write(project, edit=None):
    project.program(PROGRAM.format(key=SSH_KEY, edit=edit), {"aws:region": "us-east-1"})


@life.stage
def first_up(project):
    write(project)
    project.vmfit("up", "--yes")
    return project.preview(), project.vmfit("disks", "--json").json["disks"]


@life.stage
def more_disks(project):
    write(project, "more")
    return project.preview()


@life.stage
def swapped(project):
    write(project, "swap")
    return project.preview(code=None)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_the_disk_is_attached_and_each_id_is_an_output(first_up, cloud):
    outputs = first_up.outputs()
    assert outputs[cloud].keys() == {"given", "disk-1"}
    assert outputs[cloud]["given"] == outputs[f"{cloud}-given"]
    for disk_id in outputs[cloud].values():
        first_up.sandbox.write(disk_id, "only a running VM that has it can")


def test_the_next_preview_is_empty_and_the_lock_has_no_id(first_up):
    assert not first_up.result[0].changes
    assert first_up.outputs()["aws-given"] not in first_up.lock.path.read_text()


def test_vmfit_disks_finds_them_by_their_real_ids(first_up):
    listed = {one["id"]: one["state"] for one in first_up.result[1] if one["name"] == "given"}
    assert listed == {first_up.outputs()[f"{cloud}-given"]: "attached" for cloud in CLOUDS}


def test_each_member_is_restored_from_the_snapshot(first_up):
    outputs = first_up.outputs()
    volumes = {one.id: one.inputs for one in first_up.sandbox.resources(type="*:Volume")}
    sources = {key: volumes[id_]["snapshotId"] for key, id_ in outputs["readers"].items()}
    assert sources == dict.fromkeys(("0/copy", "1/copy"), outputs["snapshot"])


def test_a_new_disk_leaves_the_other_ids_known_in_a_preview(more_disks):
    (step,) = (one for one in more_disks.result.steps if one["urn"].endswith("hung-on-it"))
    assert step["op"] == "same"


def test_on_ec2_a_mounted_volume_is_not_swapped_under_its_vm(swapped):
    assert swapped.result.code
    assert "Deploy once without that entry" in " ".join(swapped.result.output.split())
