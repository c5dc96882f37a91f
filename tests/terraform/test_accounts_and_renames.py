"""Other accounts, vanished machines and renames under OpenTofu, with the real providers."""

import json
from functools import partial

import boto3
import pytest

from provider_lib.engines.terraform.accounts import check_providers
from provider_lib.engines.terraform.workspace import Workspace
from provider_lib.state.accounts import Holding, WrongAccountError
from tests.planner.support import unwrapped
from tests.support import SSH_KEY, run
from tests.terraform.fake_azure import SUBSCRIPTION
from tests.terraform.harness import GCP_PROJECT

pytestmark = pytest.mark.terraform

TOFU = ("--engine", "tofu")
UP = ("up", "--yes", *TOFU)
COMMANDS = (UP, ("preview", *TOFU), ("status", *TOFU), ("destroy", "--yes", *TOFU))
OPEN = {"ssh_public_key": SSH_KEY, "ports": [22], "allow_from": "10.0.0.0/8"}
DB = OPEN | {"cpus": 2, "regions": "us-central1", "data_disks": [{"size": 50, "mount": "/data"}]}
POOL = OPEN | {"cpus": 2, "regions": "us-central1", "count": 2}


def refusal(folder, command, **variables):
    env = folder.environment | variables
    return unwrapped(run("vmfit", *command, cwd=folder.path, env=env, code=1).stderr)


def held(clouds):
    found = (
        one for kind in ("instances", "disks", "firewalls") for one in clouds.gcp.of_kind(kind)
    )
    return {one["selfLink"]: one["id"] for one in found}


@pytest.mark.soak
def test_another_aws_accounts_credentials_are_refused(folder, clouds):
    folder.manifest(machines={"web": {"instance_type": "m6i.large", "zones": "use1-az1"}})
    folder.vmfit(*UP)
    (folder.path / "vmfit.lock").unlink()
    state = folder.path / "terraform/aws/terraform.tfstate"
    before = state.read_bytes()
    sts = boto3.client(
        "sts",
        "us-east-1",
        endpoint_url=clouds.environment["AWS_ENDPOINT_URL"],
        aws_access_key_id="testing",
        aws_secret_access_key="testing",
    )
    role = sts.assume_role(RoleArn="arn:aws:iam::210987654321:role/other", RoleSessionName="test")
    for command in (UP, COMMANDS[-1]):
        said = refusal(folder, command, AWS_ACCESS_KEY_ID=role["Credentials"]["AccessKeyId"])
        assert "web in the AWS account 123456789012, but the provider is now in 2109876" in said
    assert (state.read_bytes(), len(clouds.aws.launches)) == (before, 1)
    assert not list(state.parent.glob("*accounts*"))


def test_another_project_is_refused_and_so_is_forgetting_everything(folder, clouds):
    folder.manifest(machines={"db": DB})
    folder.vmfit(*UP)
    before = held(clouds)
    for command in COMMANDS:
        said = refusal(folder, command, GOOGLE_PROJECT="staging")
        assert f"db in the GCP project {GCP_PROJECT}, but the provider is now in staging" in said
    assert held(clouds) == before

    for link in before:
        clouds.gcp.held.pop(link[link.index("projects/") :])
    assert "All that ran on gcp has vanished at once: db" in refusal(folder, UP)
    folder.vmfit(*UP, "--forget-vanished")
    assert held(clouds).keys() == before.keys()
    assert '"access_token":' not in (folder.path / "terraform/gcp/terraform.tfstate").read_text()


def test_a_rename_keeps_every_resource_with_the_field_and_after_it(folder, clouds):
    folder.manifest(machines={"db": DB}, fleets={"pool": POOL})
    folder.vmfit(*UP)
    before = held(clouds)
    (folder.path / "vmfit.lock").unlink()
    folder.manifest(
        machines={"pg": DB | {"renamed_from": ["db", "postgres"]}},
        fleets={"herd": POOL | {"renamed_from": "pool"}},
    )
    previewed = folder.vmfit("preview", *TOFU, "--json").json
    assert previewed["removals"] == []
    assert not any(change["restarts"] for change in previewed["changes"].values())
    folder.vmfit(*UP)
    assert held(clouds) == before

    folder.manifest(machines={"pg": DB}, fleets={"herd": POOL})
    folder.vmfit("terraform", "--out", "terraform")
    assert folder.root("terraform/gcp").changes() == {}


def test_a_vm_that_one_root_has_imported_is_not_imported_by_another(folder, clouds):
    folder.manifest(machines={"db": {"cpus": 2, "regions": "us-central1"}})
    folder.vmfit(*UP)
    [vm] = clouds.gcp.of_kind("instances")
    adopted = {"adopted": {"vm": vm["selfLink"][vm["selfLink"].index("projects/") :]}}
    dev = {"machines": {"db": {"gcp": adopted}}}
    folder.manifest(
        **json.loads((folder.path / "machines.yaml").read_text()), deployments={"dev": dev}
    )
    said = folder.vmfit(*UP, "--deployment", "dev", code=2).stderr
    assert "is already the VM of db in the stack gcp" in unwrapped(said)


def test_each_of_a_teams_own_providers_is_asked_with_its_own_settings(folder, monkeypatch):
    providers = {
        "azurerm": {"features": {}},
        "google": [{}, {"alias": "lab", "project": "research"}],
    }
    (folder.path / "main.tf.json").write_text(json.dumps({"provider": providers}))
    for name, value in folder.environment.items():
        monkeypatch.setenv(name, value)
    workspace = Workspace("tofu", folder.path, print)
    workspace.prepare()
    plan = partial(workspace.plan, str(folder.path / "plan"))
    holdings = {
        "google": [Holding("gcp", GCP_PROJECT, "web")],
        "google.lab": [Holding("gcp", "research", "trainer")],
        "azurerm": [Holding("azure", "another", "build")],
    }
    with pytest.raises(WrongAccountError, match=f"build in .* another, .* now in {SUBSCRIPTION}"):
        check_providers(folder.path, holdings, plan)
