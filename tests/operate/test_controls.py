"""Power through each cloud's own library, against moto and the loopback fakes."""

import pytest

from tests.support import OTHER_KEY, SSH_KEY
from tests.terraform.conftest import Folder
from tests.terraform.harness import loopback_clouds
from tests.terraform.rights import uncovered

pytestmark = pytest.mark.terraform
TOFU = ("--engine", "tofu", "--json")
CONSOLE = "Cloud-init v. 25.1 running 'init'\nFailed to run module scripts_user\n"


@pytest.fixture
def clouds(tmp_path):
    with loopback_clouds(tmp_path / "clouds") as started:
        yield started


@pytest.fixture
def folder(tmp_path, clouds):
    trusted = {"REQUESTS_CA_BUNDLE": clouds.environment["SSL_CERT_FILE"]}
    return Folder(tmp_path, clouds.environment | trusted | {"VMFIT_ASK_ACCOUNT": "1"})


def up(folder, *flags, **fields):
    folder.manifest(machines={"box": {"ssh_public_key": SSH_KEY, "cpus": 2, **fields}})
    return folder.vmfit("up", "--yes", "--no-ask-account", *flags, *TOFU).json


def check_rights(folder, clouds, cloud):
    permitted = folder.vmfit("permissions", "--cloud", cloud).json
    assert uncovered(clouds.rights_used[cloud], permitted) == []


@pytest.mark.soak
def test_on_aws_a_start_fails_over_and_the_next_plan_is_empty(folder, clouds):
    first = up(folder, clouds="aws", zones="use1-az2")
    (vm,) = clouds.aws.instances()
    assert first["addresses"]["box"]["public_ip"] == vm.public_ip

    folder.vmfit("stop", "box", *TOFU)
    status = folder.vmfit("status", "--check", *TOFU).json["status"]["box"]
    assert (vm.state, status["state"], status["on_purpose"]) == ("stopped", "stopped", True)

    clouds.aws.unstartable.add("m6i.large")
    started = folder.vmfit("start", "box", "--yes", *TOFU).json
    assert [one["result"] for one in started["attempts"]] == ["stockout", "up"]
    assert clouds.aws.instances() == [vm] and vm.state == "running"
    assert "m6i.large" != vm.instance_type == started["machines"]["box"]["instance_type"]
    assert vm.instance_type in (folder.path / "vmfit.lock").read_text()
    assert folder.root("terraform/aws").changes() == {}
    check_rights(folder, clouds, "aws")


def test_on_gcp_a_start_fails_over_and_a_vm_is_recreated(folder, clouds):
    fields = {"clouds": "gcp", "static_ip": True, "ssh_public_key": [SSH_KEY, OTHER_KEY]}
    first = up(folder, **fields)
    (vm,) = clouds.gcp.of_kind("instances")
    folder.vmfit("stop", "box", *TOFU)
    assert vm["status"] == "TERMINATED"

    clouds.gcp.sold_out.add("n2-standard-2")
    started = folder.vmfit("start", "box", "--yes", *TOFU).json
    assert [one["result"] for one in started["attempts"]] == ["stockout", "up"]
    assert vm["status"] == "RUNNING" and "vmfit-stopped" not in vm["labels"]

    clouds.gcp.console = CONSOLE
    flags = ("--yes", "--recreate=box", "--wait", "--no-ask-account")
    again = folder.vmfit("up", *flags, *TOFU, code=1).json
    assert len(clouds.gcp.made) == 2 and again["ready"]["box"]["user_data"] == "failed"
    assert again["addresses"]["box"]["public_ip"] == first["addresses"]["box"]["public_ip"]
    check_rights(folder, clouds, "gcp")


def test_on_azure_a_vm_is_deallocated_and_destroyed_with_its_extension(folder, clouds):
    up(folder, clouds="azure", cpus=None, accelerators="A10:0.5")
    clouds.azure.console = CONSOLE
    status = folder.vmfit("status", *TOFU).json["status"]["box"]
    assert (status["ready"]["user_data"], status["public_ip"]) == ("failed", "203.0.113.4")

    folder.vmfit("stop", "box", "--yes", *TOFU)
    assert list(clouds.azure.power.values()) == ["deallocated"]
    assert folder.vmfit("status", "--check", *TOFU).json["status"]["box"]["state"] == "stopped"

    assert clouds.azure.of_kind("extensions")
    folder.vmfit("destroy", "--yes", *TOFU)
    assert clouds.azure.of_kind("virtualMachines") == []
    check_rights(folder, clouds, "azure")
