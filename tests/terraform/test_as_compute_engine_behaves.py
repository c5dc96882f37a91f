"""The real google provider, against a fake that reads back and refuses as Compute Engine does."""

import pytest

from tests.terraform.own_roots import OwnRoot, module

pytestmark = pytest.mark.terraform


def vms(clouds):
    return {vm["labels"]["vmfit-machine"]: vm for vm in clouds.gcp.of_kind("instances")}


def test_what_the_cloud_would_refuse_in_place_gets_a_new_vm(tmp_path, clouds):
    def modules(on_interruption, identity):
        block = {"identity": f"{identity}@team.iam.gserviceaccount.com"}
        fields = {
            "plain": {"gcp": block | {"image": "projects/team/global/images/family/gold"}},
            "ssd": {"gcp": block, "instance_type": "c3-standard-4-lssd"},
            "spot": {"spot": True, "on_interruption": on_interruption},
        }
        return "".join(module(name, "gcp", name=name, **fields[name]) for name in fields)

    root = OwnRoot(tmp_path, clouds.environment, "gcp", modules("delete", "one"))
    root.lock()
    root.apply()
    before = {name: vm["id"] for name, vm in vms(clouds).items()}

    root.write(modules("stop", "two"))
    root.lock()
    root.apply()

    after = vms(clouds)
    assert {name for name in before if after[name]["id"] != before[name]} == {"ssd", "spot"}
    assert {vm["status"] for vm in after.values()} == {"RUNNING"}
    assert root.cloud_changes() == {}


@pytest.mark.soak
def test_a_vm_whose_new_type_is_out_of_stock_runs_again_as_it_was(folder, clouds):
    def up(instance_type, **options):
        folder.manifest(machines={"web": {"instance_type": instance_type, "clouds": "gcp"}})
        return folder.vmfit("up", "--yes", "--engine", "tofu", **options)

    up("n2-standard-2")
    before = vms(clouds)["web"]["id"]
    clouds.gcp.sold_out.add("n2-standard-4")

    result = up("n2-standard-4", code=1)

    vm = vms(clouds)["web"]
    assert (vm["id"], vm["status"]) == (before, "RUNNING"), result.output
    assert vm["machineType"].endswith("/n2-standard-2")
