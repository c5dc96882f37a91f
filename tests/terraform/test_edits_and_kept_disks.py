"""Under OpenTofu too, no edit is dropped, and no kept disk is forgotten or collided with."""

import pytest

from tests.support import EVERY_CASE, SSH_KEY
from tests.terraform.own_roots import OwnRoot, module

pytestmark = pytest.mark.terraform

KEYS = {
    "aws": "arn:aws:kms:us-east-1:111122223333:key/new",
    "gcp": "projects/team/locations/us/keyRings/disks/cryptoKeys/new",
}


@pytest.mark.parametrize("cloud", KEYS if EVERY_CASE else ["gcp"])
def test_new_user_data_gets_a_new_vm_and_a_new_key_is_refused(tmp_path, clouds, cloud):
    def db(**fields):
        return module("db", cloud, name="db", data_disks=[50], **fields)

    root = OwnRoot(tmp_path, clouds.environment, cloud, db(user_data="#!/bin/sh\necho one"))
    root.lock()
    root.apply()

    root.write(db(user_data="#!/bin/sh\necho two"))
    replaced = [at for at, action in root.cloud_changes().items() if action == "replace"]
    assert [at for at in replaced if "attachment" not in at] == [
        f'module.db.{"aws" if cloud == "aws" else "google_compute"}_instance.vm["0"]'
    ]

    root.write(db(user_data="#!/bin/sh\necho one", **{cloud: {"disk_key": KEYS[cloud]}}))
    result = root.vmfit("up", "--yes", "--engine", "tofu", "--replace", "db", code=1)
    assert "a disk's key cannot change" in " ".join(result.stderr.split())


def test_a_kept_disk_is_named_and_a_blank_one_gets_another_group_and_name(folder, clouds):
    disks = [{"size": 500, "mount": "/data", "retain": True}]
    machine = {"regions": "eastus", "ssh_public_key": SSH_KEY, "data_disks": disks}
    folder.manifest(machines={"db": machine})
    flags = "--yes", "--engine", "tofu", "--json"
    folder.vmfit("up", *flags)
    (old,) = (one for one in clouds.azure.of_kind("disks") if one["id"].endswith("-disk-0"))

    destroyed = folder.vmfit("destroy", *flags)
    (kept,) = destroyed.json["kept_disks"]
    # An E20 in eastus.
    assert (kept["id"], kept["monthly_price"]) == (old["id"], 38.4)
    assert f'kept module.db.azurerm_managed_disk.disk["0/disk-0"], {old["id"]}' in destroyed.stderr
    assert f"Kept {old['id']}" in folder.vmfit("up", *flags, code=1).json["error"]

    folder.vmfit("forget", "db")
    folder.vmfit("up", *flags)
    groups = {disk["id"].split("/")[4] for disk in clouds.azure.of_kind("disks")}
    assert len(groups) == 2
