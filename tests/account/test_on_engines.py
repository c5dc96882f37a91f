"""The accounts' say under the real engines."""

import json
import re

import pytest

from provider_lib.account.anonymous import anonymous
from provider_lib.deploy.rollout import Rollout
from provider_lib.sandbox import Fault, Sandbox
from tests.account.views import region, vcpus, view
from tests.docs_examples import blocks
from tests.planner.support import vmfit
from tests.support import run
from tests.terraform.harness import GCP_PROJECT, loopback_clouds
from tests.terraform.own_roots import OwnRoot, module

PAGE = "docs/reference/accounts.md"
ASKING = {"VMFIT_ASK_ACCOUNT": "1"}


def vm_calls(sandbox):
    return [
        (one.place.split("/")[1], bool(one.error)) for one in sandbox.calls() if one.instance_type
    ]


@pytest.mark.long
@pytest.mark.pulumi
def test_the_pages_rehearsal_lands_in_the_one_region_with_quota_at_its_first_attempt(project):
    manifest, account = blocks(PAGE, "yaml")
    project.write("machines.yaml", manifest)
    project.write(".sandbox/account.yaml", account)
    result = run("sh", "-ec", *blocks(PAGE, "sh"), cwd=project.folder, env=ASKING)
    assert vm_calls(Sandbox(project.folder / ".sandbox")) == [("eu-west-2", False)]
    assert "trainer skips g4dn.xlarge in aws/us-east-1/use1-az1. It needs 4 of" in result.stderr


@pytest.mark.long
@pytest.mark.pulumi
def test_a_program_is_steered_unless_it_has_a_provider_of_its_own(project):
    program = """
        import pulumi, pulumi_aws
        from provider_lib import Machine
        Machine("a", accelerators="T4", clouds="aws", regions=["us-east-1", "us-west-1"])
    """
    project.program(program)
    project.env |= ASKING
    (project.sandbox.folder / "account.yaml").write_text("aws/us-east-1: {quotas: {gpus: 0}}")
    result = project.vmfit("up", "--yes", "--json").json
    assert (vm_calls(project.sandbox), result["attempts"]) == ([("us-west-1", False)], [])
    assert [text for text in result["warnings"] if text.startswith("a skips g4dn.xlarge")]

    project.program(f"""{program}
        own = pulumi.ResourceOptions(providers=[pulumi_aws.Provider("own", profile="other")])
        Machine("b", accelerators="T4", clouds="aws", regions="us-east-1", opts=own)
    """)
    result = project.vmfit("up", "--yes", "--json", "--max-attempts", "1", code=1).json
    assert [text for text in result["warnings"] if text.endswith("b has a provider of its own.")]
    assert vm_calls(project.sandbox)[1:] == [("us-east-1", True)]
    assert result["attempts"][0]["result"] == "quota"


@pytest.mark.terraform
@pytest.mark.parametrize("is_own_root", [False, True])
def test_terraform_is_steered_as_its_provider_block_says(folder, monkeypatch, is_own_root):
    logins = []

    def read(login, question, progress):
        logins.append(login.settings["project"])
        none = region(vcpus("us-central1", 0, family="*", code="CPUS"))
        return view("gcp", us_central1=none, us_west2=region())

    monkeypatch.setattr("provider_lib.clouds.gcp.reader.read", read)
    spec = {"cpus": 2, "regions": ["us-central1", "us-west2"]}
    with loopback_clouds(folder.path / ".clouds") as clouds:
        for name, value in (clouds.environment | ASKING | {"TF_VAR_id": GCP_PROJECT}).items():
            monkeypatch.setenv(name, value)
        if is_own_root:
            OwnRoot(folder.path, clouds.environment, "gcp", module("vm", "gcp", name="vm", **spec))
            folder.write("override.tf", 'provider "google" { project = var.id }')
            folder.write("variables.tf", 'variable "id" {}')
        else:
            folder.manifest(machines={"vm": spec})
            block = f'provider "google" {{ project = "{GCP_PROJECT}" }}'
            folder.write("terraform/gcp/override.tf", block)
        result = vmfit("up", "--yes", "--engine", "tofu", "--json").json
        zones = [one["zone"].rpartition("/")[2] for one in clouds.gcp.of_kind("instances")]
    assert (zones, result["attempts"], logins) == (["us-west2-a"], [], [GCP_PROJECT])


@pytest.mark.long
@pytest.mark.pulumi
def test_the_selftest_reports_each_step_with_no_id_and_leaves_nothing(project, tmp_path):
    command = ("selftest", "gcp", "--sandbox", project.sandbox.folder, "--json")
    project.env |= {"TMPDIR": str(tmp_path), "GOOGLE_PROJECT": "acme-secret-plans"}
    declined = project.vmfit(*command, input="n\n", code=1)
    assert re.search(r"(?s)acme-secret-plans.*This makes .* at \$.*Go ahead\?", declined.stderr)
    assert project.sandbox.calls() == []

    report = project.vmfit(*command, input="y\n").json
    steps = ["create", "preview", "resize", "preview again", "destroy", "leftovers"]
    assert [(one["step"], one["status"]) for one in report["steps"]] == [(it, "ok") for it in steps]
    calls = [one for one in project.sandbox.calls() if one.instance_type]
    assert [one.operation for one in calls] == ["create", "update", "delete"]
    assert calls[0].instance_type != calls[1].instance_type
    assert (project.sandbox.resources(), list(tmp_path.iterdir())) == ([], [])
    assert "acme" not in json.dumps(report)


@pytest.mark.long
@pytest.mark.pulumi
@pytest.mark.soak
def test_a_selftest_that_fails_still_destroys_and_sees_what_the_cloud_kept(
    project, tmp_path, monkeypatch
):
    # So that they are put back, since the command sets them.
    for name in ("PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE", "PULUMI_DIY_BACKEND_GZIP"):
        monkeypatch.setenv(name, "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("GOOGLE_PROJECT", "acme-secret-plans")
    project.sandbox.inject(Fault("auth", operation="update"))
    command = ("selftest", "gcp", "--sandbox", project.sandbox.folder, "--yes")
    destroy = Rollout.destroy

    def destroy_but_for_the_disk(rollout):
        (disk,) = project.sandbox.resources(type="*:Disk")
        outcome = destroy(rollout)
        project.sandbox.seed(disk.type, disk.inputs, project=disk.account)
        return outcome

    monkeypatch.setattr(Rollout, "destroy", destroy_but_for_the_disk)
    result = vmfit(*command, code=1)
    statuses = re.findall(r"(?m)^(ok|failed) +(\w+)", result.stdout)
    assert statuses[2:] == [("failed", "resize"), ("ok", "destroy"), ("failed", "leftovers")]
    assert "The cloud still has: gcp:compute/disk:Disk." in result.stdout
    assert "[id]" in result.stdout
    assert "acme" not in result.stdout
    assert "run: vmfit destroy" in result.stderr


def test_a_report_keeps_an_errors_words_and_none_of_its_ids():
    text = (
        "User arn:aws:iam::123456789012:user/ann in 123456789012 may not use i-0abc12345def67890 "
        "at 10.1.2.3 of ann@acme.com, nor /subscriptions/x/resourceGroups/y, nor Acme-Prod, "
        "request 5f0c3d1e-aaaa-bbbb-cccc-0123456789ab, on m6i.large in us-east-1: AuthFailure"
    )
    assert anonymous(text, ["acme-prod", ""]) == (
        "User [id] in [id] may not use [id] at [id] of [id], nor [id], nor [id], "
        "request [id], on m6i.large in us-east-1: AuthFailure"
    )
