"""Disks and snapshots through each cloud's own library, against moto and the loopback fakes."""

import os
from unittest.mock import patch

import pytest

from provider_lib.clouds import CLOUDS
from provider_lib.clouds.asking import Inquiry, NoAnswer
from provider_lib.clouds.aws import storage as aws_storage
from provider_lib.clouds.control import Vm
from provider_lib.deploy.driver import Acting
from provider_lib.operate.controls import open_the_clouds_storage, sign_in_to_the_cloud
from tests.support import EVERY_CASE, SSH_KEY
from tests.terraform import fake_azure
from tests.terraform.conftest import Folder
from tests.terraform.harness import GCP_PROJECT, loopback_clouds
from tests.terraform.rights import uncovered

pytestmark = pytest.mark.terraform
TOFU = ("--engine", "tofu", "--json")
LABELS = {"vmfit-slot": "0", "vmfit-retain": "true"}
KEYS = {
    "gcp": f"projects/{GCP_PROJECT}/locations/us-central1/keyRings/a/cryptoKeys/b",
    "azure": f"/subscriptions/{fake_azure.SUBSCRIPTION}/resourceGroups/keys/providers"
    "/Microsoft.Compute/diskEncryptionSets/b",
}


@pytest.fixture
def clouds(tmp_path):
    with loopback_clouds(tmp_path / "clouds") as started:
        started.environment["REQUESTS_CA_BUNDLE"] = started.environment["SSL_CERT_FILE"]
        yield started


@pytest.mark.parametrize("cloud", CLOUDS if EVERY_CASE else ["gcp"])
def test_a_snapshot_and_a_kept_disk_outlast_the_state_and_the_lock(tmp_path, clouds, cloud):
    folder = Folder(tmp_path, clouds.environment)
    disks = [{"name": "wal", "size": 50, "mount": "/My.data", "retain": True}, 20]
    machine = {"ssh_public_key": SSH_KEY, "cpus": 2, "clouds": cloud, "data_disks": disks}
    folder.manifest(machines={"Db.1": machine})
    placed = folder.vmfit("up", "--yes", *TOFU).json["machines"]["Db.1"]

    taken = folder.vmfit("snapshot", "Db.1", *TOFU).json["snapshots"]
    assert [(one["disk"], one["state"], one["crash_consistent"]) for one in taken] == [
        ("wal", "ready", True),
        ("disk-1", "ready", True),
    ]
    assert folder.root(f"terraform/{cloud}").changes() == {}
    (kept,) = folder.vmfit("destroy", "--yes", *TOFU).json["kept_disks"]
    (tmp_path / "vmfit.lock").unlink()

    listed = folder.vmfit("disks", *TOFU).json
    (disk,) = listed["disks"]
    assert {name: disk[name] for name in kept} == kept
    assert (disk["state"], disk["mount"], disk["zone"]) == ("kept", "/My.data", placed["zone"])
    assert [one["id"] for one in listed["snapshots"]] == [one["id"] for one in taken]
    assert {one["region"] for one in listed["snapshots"]} == {placed["region"]}
    permitted = folder.vmfit("permissions", "--cloud", cloud).json
    assert uncovered(clouds.rights_used[cloud], permitted) == []


def on_aws(clouds):
    ec2 = clouds.aws.ec2()
    made = ec2.run_instances(min(ec2.amis), 1, None, [], is_instance_type_default=True, tags={})
    (vm,) = made.instances
    disk = ec2.create_volume(50, vm.placement.zone, volume_type="gp3")
    disk.add_tags(LABELS)
    ec2.attach_volume(disk.id, vm.id, "/dev/sdf")
    return "us-east-1", Vm(vm.id, "us-east-1"), lambda: ec2.terminate_instances([vm.id])


def on_gcp(clouds):
    send, zone = clouds.gcp.app.test_client().post, f"projects/{GCP_PROJECT}/zones/us-central1-a"
    disk = {"name": "a", "type": f"{zone}/diskTypes/pd-ssd", "sizeGb": "50", "labels": LABELS}
    key = {"diskEncryptionKey": {"kmsKeyName": KEYS["gcp"]}}
    for name, more in (("a", key), ("other", {"labels": {}})):
        send(f"/compute/v1/{zone}/disks", json=disk | more | {"name": name})
    vm = {"name": "vm", "machineType": "n2-standard-2", "networkInterfaces": []}
    send(f"/compute/v1/{zone}/instances", json=vm | {"disks": [{"source": f"{zone}/disks/a"}]})
    path = f"{zone}/instances/vm"
    delete = clouds.gcp.app.test_client().delete
    return GCP_PROJECT, Vm(path, "us-central1"), lambda: delete(f"/compute/v1/{path}")


def on_azure(clouds):
    client = clouds.azure.app.test_client()
    at = f"/subscriptions/{fake_azure.SUBSCRIPTION}/resourceGroups/ours/providers/Microsoft.Compute"
    key = {"type": "EncryptionAtRestWithCustomerKey", "diskEncryptionSetId": KEYS["azure"]}
    disk = {"location": "eastus", "zones": ["1"], "sku": {"name": "PremiumV2_LRS"}}
    disk |= {"properties": {"diskSizeGB": 50, "encryption": key}}
    client.put(f"{at}/disks/other", json=disk)
    client.put(f"{at}/disks/a", json=disk | {"tags": LABELS})
    profile = {
        "osDisk": {"diskSizeGB": 30, "managedDisk": {"storageAccountType": "Premium_LRS"}},
        "dataDisks": [{"managedDisk": {"id": f"{at}/disks/a"}}],
    }
    path = f"{at}/virtualMachines/vm"
    client.put(path, json={"location": "eastus", "properties": {"storageProfile": profile}})
    return fake_azure.SUBSCRIPTION, Vm(path, "eastus"), lambda: client.delete(path)


@pytest.fixture
def signed_in(clouds):
    """A cloud's storage, its control, and a running VM that has one labelled disk."""

    def signed_in(cloud):
        acting, inquiry = Acting("terraform"), Inquiry(120)
        made = {"aws": on_aws, "gcp": on_gcp, "azure": on_azure}[cloud](clouds)
        ways = open_the_clouds_storage, sign_in_to_the_cloud
        return *(sign_in(cloud, acting, inquiry) for sign_in in ways), *made

    with patch.dict(os.environ, clouds.environment):
        yield signed_in


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_snapshot_is_newer_than_its_disks_last_use_only_until_the_next_start(signed_in, cloud):
    storage, control, area, vm, delete_vm = signed_in(cloud)

    def disk():
        (found,) = storage.disks(area, "vmfit-slot")
        return found

    assert (disk().is_attached, disk().is_in_use, disk().size_gib) == (True, True, 50)
    assert (disk().encryption_key or "").lower() == KEYS.get(cloud, "").lower()
    assert storage.disk(disk().id, disk().region, disk().zone) == disk()
    assert storage.disk(f"{disk().id}0", disk().region, disk().zone) is None
    control.stop(vm)
    assert (disk().is_attached, disk().is_in_use) == (True, False)

    snapshot = storage.begin(disk(), "first", LABELS)
    assert not snapshot.is_ready or cloud == "aws", "moto alone is done at once"
    for _ in range(3):
        snapshot = storage.look(snapshot)
    assert (snapshot.is_ready, snapshot.disk_id, snapshot.size_gib) == (True, disk().id, 50)
    assert snapshot.region == disk().region == vm.region
    assert snapshot.started >= disk().last_used
    storage.relabel(snapshot, {"more": "yes"})
    (listed,) = storage.snapshots(area, "vmfit-retain")
    assert (listed.id, listed.labels) == (snapshot.id, LABELS | {"more": "yes"})

    stopped_at = disk().last_used
    control.start(vm)
    assert disk().last_used > stopped_at or cloud == "aws"
    assert disk().last_used >= snapshot.started.replace(microsecond=0)
    delete_vm()
    assert not disk().is_attached and (disk().last_used is None) == (cloud == "aws")


@pytest.mark.parametrize(
    ("cloud", "most", "said"), [("gcp", 6, "6 snapshots"), ("azure", 7, "7 snapshots")]
)
def test_a_limit_on_the_rate_is_explained(clouds, signed_in, cloud, most, said):
    storage, _, area, *_ = signed_in(cloud)
    (disk,) = storage.disks(area, "vmfit-slot")
    for number in range(most):
        storage.begin(disk, f"copy-{number}", LABELS)
    with pytest.raises(NoAnswer, match=f"at most {said} of a disk .* Run this again"):
        storage.begin(disk, "one-more", LABELS)
    assert len(storage.snapshots(area, "vmfit-retain")) == most


def test_aws_is_given_its_fifteen_seconds_between_two_snapshots(clouds, signed_in):
    storage, _, area, *_ = signed_in("aws")
    clouds.aws.snapshots_too_soon = 2
    with patch.object(aws_storage, "time") as time:
        storage.begin(*storage.disks(area, "vmfit-slot"), "first", LABELS)
    assert [call.args for call in time.sleep.call_args_list] == [(15,), (15,)]
    assert len(storage.snapshots(area, "vmfit-retain")) == 1


def test_on_azure_it_is_incremental_closed_and_in_a_group_of_its_own(clouds, signed_in):
    storage, _, area, *_ = signed_in("azure")
    storage.begin(*storage.disks(area, "vmfit-slot"), "first", LABELS | {"team": "ml"})
    (sent,), (group,) = clouds.azure.of_kind("snapshots"), clouds.azure.of_kind("resourceGroups")
    assert sent["id"].startswith(f"{group['id']}/") and group["tags"] == {"team": "ml"}
    settings = ("incremental", "networkAccessPolicy", "publicNetworkAccess")
    assert [sent["properties"][name] for name in settings] == [True, "DenyAll", "Disabled"]
