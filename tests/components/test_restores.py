"""A restored disk's life on each cloud. On the real engine."""

import base64

import pytest

from tests.life import Life
from tests.providers.features import REGIONS, SNAPSHOTS
from tests.support import SSH_KEY

pytestmark = [pytest.mark.pulumi, pytest.mark.long]
life = Life()

PROGRAM = """
    from provider_lib import Machine
    for cloud, disk in {disks!r}.items():
        disk = {{"name": "data", "size": 50, "mount": "/data", "tier": "low"}} | disk
        Machine(cloud, regions={regions!r}[cloud], ssh_public_key={key!r}, data_disks=[disk])
"""


def write(project, snapshots=None, **edits):
    disks = {
        cloud: {"from_snapshot": (snapshots or {}).get(cloud)} | edits.get(cloud, {})
        for cloud in REGIONS
    }
    project.program(PROGRAM.format(disks=disks, regions=REGIONS, key=SSH_KEY))


def sources(stage):
    disks = (one for one in stage.export()["deployment"]["resources"] if "-disk-0-" in one["urn"])
    inputs = {one["urn"].rpartition("::")[2].partition("-")[0]: one["inputs"] for one in disks}
    return {
        "aws": inputs["aws"].get("snapshotId"),
        "gcp": inputs["gcp"].get("snapshot"),
        "azure": inputs["azure"]["creationData"].get("sourceResourceId"),
    }


def seed_snapshots(sandbox):
    team = {"resourceGroupName": "team", "location": REGIONS["azure"]}
    sandbox.seed("azure-native:resources:ResourceGroup", team)
    for cloud, token, inputs in (
        ("aws", "aws:ebs/snapshot:Snapshot", {"region": REGIONS["aws"]}),
        ("gcp", "gcp:compute/snapshot:Snapshot", {"name": "monday"}),
        ("azure", "azure-native:compute:Snapshot", team | {"snapshotName": "monday"}),
    ):
        sandbox.seed(token, inputs, SNAPSHOTS[cloud])


@life.stage
def restored(project):
    seed_snapshots(project.sandbox)
    write(project, SNAPSHOTS)
    project.up()
    return project.preview()


@life.stage
def another_snapshot(project):
    write(project, {cloud: f"{snapshot}2" for cloud, snapshot in SNAPSHOTS.items()})
    return project.preview()


@life.stage
def field_removed(project):
    write(project)
    return project.up("--refresh")


@life.stage
def grown_or_made_again(project):
    write(project, aws={"size": 60}, azure={"size": 60}, gcp={"tier": "high"})
    return project.vmfit("up", "--yes", "--replace=gcp")


def test_each_disk_is_made_from_its_snapshot_and_the_next_preview_is_empty(restored):
    assert sources(restored) == SNAPSHOTS
    assert not restored.result.changes
    assert "changes nothing" not in restored.result.output
    assert "snap" not in restored.lock.path.read_text()


def test_another_snapshot_changes_nothing_and_a_note_says_so(another_snapshot):
    assert not another_snapshot.result.changes
    for cloud in REGIONS:
        note = f"{cloud}: data disk data exists, so from_snapshot changes nothing"
        assert note in another_snapshot.result.output


def test_the_field_can_go(field_removed):
    assert not field_removed.result.changes


def test_the_boot_script_is_told_of_each_restored_disk_for_as_long_as_it_lives(
    restored, field_removed, grown_or_made_again
):
    def told(stage):
        inputs = {cloud: stage.sandbox.vm(cloud).inputs for cloud in REGIONS}
        tables = {
            "aws": inputs["aws"]["userData"],
            "gcp": inputs["gcp"]["metadata"]["vmfit-setup"],
            "azure": base64.b64decode(inputs["azure"]["userData"]).decode(),
        }
        return {cloud for cloud, table in tables.items() if "\ngiven 0\n" in table}

    assert told(restored) == told(field_removed) == set(REGIONS)
    assert told(grown_or_made_again) == {"aws", "azure"}


def test_a_disk_that_stays_keeps_its_source_and_a_new_one_has_none(grown_or_made_again):
    assert sources(grown_or_made_again) == SNAPSHOTS | {"gcp": None}
