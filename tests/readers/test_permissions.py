import json
import re

import botocore.session
import pytest
from click.testing import CliRunner

from provider_lib.cli.main import main
from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.permissions import FEATURES
from tests.docs_examples import blocks
from tests.support import SSH_KEY
from tests.terraform.rights import granted_by, uncovered

KEY = "arn:aws:kms:us-east-1:111122223333:key/1234abcd"
each_cloud = pytest.mark.parametrize("cloud", CLOUDS)


@pytest.fixture
def vmfit(tmp_path, monkeypatch):
    def vmfit(*words, manifest=None, code=0):
        if manifest is not None:
            text = manifest if isinstance(manifest, str) else json.dumps(manifest)
            (tmp_path / "machines.yaml").write_text(text)
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    monkeypatch.chdir(tmp_path)
    return vmfit


@pytest.fixture
def document(vmfit):
    """For every feature, or else for one machine or fleet."""

    def document(cloud, entry=None, *flags):
        section = "fleets" if entry and "count" in entry else "machines"
        manifest = None if entry is None else {section: {"web": entry}}
        return json.loads(vmfit("permissions", "--cloud", cloud, *flags, manifest=manifest).stdout)

    return document


@each_cloud
def test_every_right_is_named_in_full_and_has_a_source(document, cloud):
    form = {
        "aws": r"[a-z0-9]+:[A-Z]\w+",
        "gcp": r"[a-z]+\.\w+\.\w+",
        "azure": r"Microsoft\.\w+(/\w+)+/(read|write|delete|action)",
    }[cloud]
    grants = cloud_named(cloud).permissions.GRANTS
    granted = granted_by(document(cloud))
    assert granted == {action for grant in grants for action in grant.actions.split()}
    assert not [right for right in granted if not re.fullmatch(form, right)]
    for grant in grants:
        assert grant.why and grant.source and set(re.findall(r"[\w-]+", grant.when)) <= {*FEATURES}


@pytest.mark.long
def test_the_policy_is_valid_short_enough_and_of_actions_that_exist(document):
    from moto.iam.policy_validation import IAMPolicyDocumentValidator

    policy, session = document("aws"), botocore.session.get_session()
    IAMPolicyDocumentValidator(json.dumps(policy)).validate()
    assert len(json.dumps(policy, separators=",:")) <= 6_144
    with_no_call = {
        right
        for right in granted_by(policy)
        for service, name in [right.replace("servicequotas", "service-quotas").split(":")]
        if name not in session.get_service_model(service).operation_names
    }
    assert with_no_call == {"iam:PassRole", "kms:ReEncryptFrom", "kms:ReEncryptTo"}


@pytest.mark.parametrize(
    ("cloud", "entry", "right"),
    [
        ("aws", {"spot": "prefer"}, "iam:CreateServiceLinkedRole"),
        ("aws", {"fallbacks": [{"spot": True}]}, "ec2:CancelSpotInstanceRequests"),
        ("aws", {"data_disks": [{"size": 10, "retain": True}]}, "ec2:CreateSnapshot"),
        ("aws", {"ssh_public_key": SSH_KEY}, "ec2:ImportKeyPair"),
        ("aws", {"aws": {"identity": "web"}}, "iam:PassRole"),
        ("aws", {"aws": {"disk_key": KEY}}, "kms:CreateGrant"),
        ("aws", {"count": 2, "managed": True}, "autoscaling:CreateAutoScalingGroup"),
        ("gcp", {"data_disks": [10]}, "compute.instances.attachDisk"),
        ("gcp", {"gcp": {"identity": "a@b.iam.gserviceaccount.com"}}, "iam.serviceAccounts.actAs"),
        ("gcp", {"accelerators": "tpu-v5litepod-8"}, "iam.serviceAccounts.actAs"),
        ("gcp", {"gcp": {"image": "projects/a/global/images/b"}}, "compute.images.useReadOnly"),
        ("gcp", {"count": 2, "cluster": True}, "compute.resourcePolicies.use"),
        ("azure", {"accelerators": "T4"}, "Microsoft.Compute/virtualMachines/extensions/write"),
        (
            "azure",
            {"azure": {"identity": "/subscriptions/a/b"}},
            "Microsoft.ManagedIdentity/userAssignedIdentities/assign/action",
        ),
    ],
)
def test_a_right_comes_only_with_its_feature(document, cloud, entry, right):
    assert right in granted_by(document(cloud, entry)) - granted_by(document(cloud, {}))


def test_what_the_team_brings_is_not_made(document):
    own = {"resource_group": "team", "regions": {"eastus": {"subnet": "a", "security_groups": "b"}}}
    spared = granted_by(document("azure", {})) - granted_by(document("azure", {"azure": own}))
    assert {right.split("/")[-2] for right in spared if right.endswith("/write")} == {
        *("resourceGroups", "virtualNetworks", "subnets", "networkSecurityGroups"),
        "publicIPAddresses",
    }


def test_a_role_and_a_key_are_granted_by_name(document):
    own = {"identity": "arn:aws:iam::111122223333:instance-profile/web", "disk_key": KEY}
    statements = document("aws", {"aws": own})["Statement"]
    resources = {it["Action"][0]: it["Resource"] for it in statements}
    assert resources["iam:PassRole"] == ["arn:aws:iam::*:role/web"]
    assert resources["kms:CreateGrant"] == [KEY]


def test_a_cloud_counts_while_a_machine_may_go_there_or_is_locked_there(vmfit):
    def clouds(**machines):
        return list(vmfit_json("permissions", manifest={"machines": machines})["clouds"])

    def vmfit_json(*words, **options):
        return json.loads(vmfit(*words, "--json", **options).stdout)

    assert clouds(web={}) == ["aws", "azure", "gcp"]
    assert clouds(web={"instance_type": "m6i.large"}) == ["aws"]
    assert "can go to gcp" in vmfit("permissions", "--cloud", "gcp", code=1).stderr
    vmfit("lock")
    assert clouds(web={"clouds": "gcp"}) == clouds(other={"clouds": "gcp"}) == ["aws", "gcp"]


def test_features_are_added_and_left_out(document, vmfit, tmp_path):
    assert "iam:PassRole" not in granted_by(document("aws", None, "--without", "identity"))
    assert "ec2:CreateVolume" in granted_by(document("aws", {}, "--with", "data-disks"))
    (tmp_path / "Pulumi.aws.yaml").write_text(f"config: {{vmfit:sshPublicKey: {SSH_KEY}}}")
    assert "ec2:ImportKeyPair" in granted_by(document("aws", {}))
    assert "data-disks" in vmfit("permissions", "--with", "disks", code=2).stderr


def test_a_slip_in_the_manifest_is_bad_input(vmfit):
    error = vmfit("permissions", manifest="machines: {web: {regions: us-eats-1}}", code=2).stderr
    assert "machines.yaml" in error and "us-east-1" in error


def test_azures_role_is_for_the_chosen_subscription(document, monkeypatch):
    monkeypatch.setenv("ARM_SUBSCRIPTION_ID", "1234")
    assert document("azure", {})["AssignableScopes"] == ["/subscriptions/1234"]


def test_the_pages_example_runs(vmfit):
    (manifest,) = blocks("docs/reference/permissions.md", "yaml")
    first = blocks("docs/reference/permissions.md", "sh")[0].partition(" >")[0].split()
    assert "iam:PassRole" in granted_by(json.loads(vmfit(*first[1:], manifest=manifest).stdout))
    assert "Source: the EC2 User Guide" in " ".join(
        vmfit("permissions", "--explain").stdout.split()
    )


@each_cloud
def test_the_readers_calls_are_covered(accounts, read, document, cloud):
    network = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/n"
    region, types, place = {
        "aws": ("us-east-1", [], {"subnets": {"use1-az1": "subnet-a"}}),
        "gcp": ("us-central1", ["n1-standard-8+T4:1", "tpu-v2-8"], {"subnet": "a"}),
        "azure": ("eastus", [], {"subnet": f"{network}/subnets/a"}),
    }[cloud]
    accounts.gcp.tpus["us-central1-a"] = ["v2-8"]
    accounts.gcp.machine_types |= {f"us-central1-{zone}": ["n1-standard-8"] for zone in "ab"}

    read(cloud, region, types=types, subnets={region: [place.get("subnet", "subnet-a")]})

    used = getattr(accounts, cloud).rights_used()
    role = document(cloud, {cloud: {"regions": {region: place}}}, "--with", "tpu")
    assert len(used) >= 6 and not uncovered(used, role)
    own = [it for it in cloud_named(cloud).permissions.GRANTS if it.source == "vmfit's own calls"]
    assert {it.lower() for grant in own for it in grant.actions.split()} <= {*map(str.lower, used)}
