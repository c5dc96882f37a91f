"""What Azure accepts and then fails, through the real provider, which records none of it."""

import json

import pytest

from tests.support import SSH_KEY
from tests.terraform.fake_azure import NO_CAPACITY, SUBSCRIPTION
from tests.terraform.own_roots import OwnRoot, module

pytestmark = pytest.mark.terraform

UP = ("up", "--yes", "--engine", "tofu", "--json")


def attempts_of(result, name):
    return [(one["region"], one["zone"], one["result"]) for one in result if one["machine"] == name]


def states(clouds):
    return {one["properties"]["provisioningState"] for one in clouds.azure.held.values()}


def test_failed_vms_and_scale_sets_go_and_the_region_is_left_empty(folder, clouds):
    spec = {"instance_type": "Standard_D2s_v5", "regions": ["eastus", "westus2"]}
    spec |= {"zones": ["1", "2"], "ssh_public_key": SSH_KEY}
    group = spec | {"count": 2, "managed": True}
    folder.manifest(machines={"db": spec | {"data_disks": [20]}}, fleets={"pool": group})
    clouds.azure.failures["eastus"] = NO_CAPACITY

    result = folder.vmfit(*UP).json

    tried = [("eastus", "1", "stockout"), ("eastus", "2", "stockout"), ("westus2", "1", "up")]
    assert attempts_of(result["attempts"], "db") == attempts_of(result["attempts"], "pool") == tried
    assert {one.get("location", "westus2") for one in clouds.azure.held.values()} == {"westus2"}
    assert states(clouds) == {"Succeeded"}
    assert len(clouds.azure.of_kind("disks")) == 2, "no failed VM has left its own"
    assert folder.root("terraform/azure").changes() == {}


def test_in_a_teams_root_nothing_is_left_when_every_place_fails(tmp_path, clouds):
    spec = {"regions": "eastus", "zones": ["1", "2"], "instance_type": "Standard_D2s_v5"}
    call = module("db", "azure", ssh_public_key=SSH_KEY, **spec)
    root = OwnRoot(tmp_path, clouds.environment, "azure", call, "terraform")
    clouds.azure.failures["eastus"] = NO_CAPACITY

    result = root.vmfit("up", "--yes", "--engine", "terraform", "--json", code=1).json

    assert [one["result"] for one in result["attempts"]] == ["stockout"] * 2, result["error"]
    assert (len(clouds.azure.made), clouds.azure.held) == (2, {})


def test_a_disk_and_a_driver_that_fail_are_removed_with_their_vm(folder, clouds):
    spec = {"instance_type": "Standard_NV6ads_A10_v5", "regions": "eastus", "zones": "1"}
    spec |= {"ssh_public_key": SSH_KEY}
    folder.manifest(machines={"db": spec | {"data_disks": [20]}, "gpu": spec})
    clouds.azure.failing_kinds = {"disks": NO_CAPACITY, "extensions": NO_CAPACITY}

    folder.vmfit(*UP, code=1)

    assert (len(clouds.azure.made), clouds.azure.held) == (2, {})


@pytest.mark.soak
def test_a_move_between_networks_and_an_infiniband_cluster_apply(folder, clouds):
    def write(network, *flags):
        theirs = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/team/providers/Microsoft.Network"
        place = {"eastus": {"subnet": f"{theirs}/virtualNetworks/{network}/subnets/main"}}
        moving = {"public_ip": True, "azure": {"regions": place}} if network else {}
        hpc = {"instance_type": "Standard_HB120rs_v3", "network_tier": "best", "cluster": True}
        folder.manifest(
            defaults={"regions": "eastus", "ssh_public_key": SSH_KEY},
            machines={"db": moving | {"data_disks": [20], "labels": {"é": "世" * 100}}},
            fleets={"pool": moving | {"count": 2, "managed": True}, "hpc": hpc | {"count": 2}},
        )
        folder.vmfit("terraform", "--out", "terraform", *flags)

    root = folder.root("terraform/azure")
    write(None)
    root.init().apply()
    for network in ("one", "two"):
        write(network, "--replace=db", "--replace=pool")
        root.apply()

    assert json.dumps(clouds.azure.held).count("/virtualNetworks/two/") == 2
    assert len(clouds.azure.made) == 3 + 2, "db three times, and the cluster once"
    (together,) = clouds.azure.of_kind("availabilitySets")
    sets = [
        vm["properties"].get("availabilitySet") for vm in clouds.azure.of_kind("virtualMachines")
    ]
    assert sets.count({"id": together["id"]}) == 2
    assert root.changes() == {}

    sealed = {"instance_type": "Standard_DC4as_v5", "count": 2, "managed": True}
    folder.manifest(fleets={"pool": sealed | {"regions": "eastus", "ssh_public_key": SSH_KEY}})
    folder.vmfit(
        "terraform", "--out", "terraform", "--replace=db", "--replace=pool", "--replace=hpc"
    )
    refusal = root.run("plan", "-refresh=false", "-target=module.pool", fails=True)
    assert "of confidential machines" in " ".join(refusal.split())


@pytest.mark.soak
def test_a_vm_that_a_failed_resize_has_left_down_is_not_called_up(folder, clouds):
    def deploy(size, **options):
        spec = {"instance_type": size, "regions": "eastus", "ssh_public_key": SSH_KEY}
        folder.manifest(machines={"db": spec})
        return folder.vmfit(*UP, **options).json

    deploy("Standard_D2s_v5")
    clouds.azure.failures["eastus"] = NO_CAPACITY

    result = deploy("Standard_D4s_v5", code=1)

    assert (len(clouds.azure.made), list(clouds.azure.power.values())) == (1, ["deallocated"])
    assert "db was STOPPED for the change, and may not have started again" in result["error"]
