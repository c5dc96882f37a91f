"""What the real providers send for a restore, and that they plan nothing afterwards."""

import pytest

from tests.providers.features import REGIONS, SNAPSHOTS
from tests.providers.teams import make_snapshot
from tests.support import EVERY_CASE, SSH_KEY
from tests.terraform.fake_gcp import API
from tests.terraform.own_roots import OwnRoot, module

pytestmark = pytest.mark.terraform

DISK = {"name": "data", "size": 50, "mount": "/data"}


def made_from(cloud, clouds):
    """For each data disk, its size and the snapshot that the cloud was sent."""
    if cloud == "aws":
        ours = (one for one in clouds.aws.ec2().volumes.values() if one.size == DISK["size"])
        return [one.snapshot_id or None for one in ours]
    if cloud == "gcp":
        ours = (one for path, one in clouds.gcp.held.items() if "-disk-0" in path)
        return [one.get("sourceSnapshot", "").rpartition("/v1/")[2] or None for one in ours]
    ours = (one for one in clouds.azure.of_kind("disks") if one["id"].endswith("-disk-0"))
    return [one["properties"]["creationData"].get("sourceResourceId") for one in ours]


@pytest.mark.parametrize("cloud", REGIONS if EVERY_CASE else ["gcp"])
def test_in_a_root_of_ones_own_a_snapshot_serves_once(tmp_path, clouds, cloud):
    def db(**fields):
        return module("db", cloud, name="db", ssh_public_key=SSH_KEY, data_disks=[DISK | fields])

    snapshot = make_snapshot(cloud, clouds)
    root = OwnRoot(
        tmp_path, clouds.environment, cloud, db(from_snapshot=snapshot, region=REGIONS[cloud])
    )
    root.lock()
    root.apply()
    assert made_from(cloud, clouds) == [snapshot]
    assert root.changes() == {}
    assert "changes nothing" not in root.lock("--check").output

    root.write(db(from_snapshot=SNAPSHOTS[cloud] + "2"))
    assert "from_snapshot changes nothing" in " ".join(root.lock().output.split())
    assert root.cloud_changes() == {}

    root.write(db())
    root.lock()
    assert root.cloud_changes() == {}
    root.destroy()
    root.apply()
    assert made_from(cloud, clouds) == [None]


@pytest.mark.parametrize("cloud", REGIONS if EVERY_CASE else ["azure"])
def test_in_a_generated_root_the_plan_is_empty_once_the_field_has_gone(folder, clouds, cloud):
    def write(**fields):
        place = {"clouds": cloud, "regions": REGIONS[cloud], "ssh_public_key": SSH_KEY}
        folder.manifest(machines={"db": place | {"data_disks": [DISK | fields]}})
        folder.vmfit("terraform", "--out", "out")

    root, snapshot = folder.root(f"out/{cloud}"), make_snapshot(cloud, clouds)
    write(from_snapshot=snapshot)
    root.init().apply()
    assert made_from(cloud, clouds) == [snapshot]
    write()
    assert root.changes() == {}
    assert not any(
        snapshot in path.read_text()
        for path in root.folder.glob("*.tf*")
        if "state" not in path.name
    )


def test_a_schedule_that_is_attached_to_a_gcp_disk_is_left_there(folder, clouds):
    """Of the three clouds' schedules, only this one shows on the disk itself."""
    folder.manifest(machines={"db": {"regions": REGIONS["gcp"], "data_disks": [50]}})
    folder.vmfit("terraform", "--out", "out")
    root = folder.root("out/gcp")
    root.init().apply()
    (disk,) = (one for path, one in clouds.gcp.held.items() if path.endswith("-disk-0"))
    disk["resourcePolicies"] = [f"{API}projects/p/regions/us-central1/resourcePolicies/nightly"]
    assert root.changes() == {}
