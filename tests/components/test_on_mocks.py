"""What a program's author meets: arguments, stack settings and errors, on Pulumi's mocks."""

import importlib.util
import re

import pulumi
import pytest
import yaml

from provider_lib import Fleet, Machine, MachineSpec, NoPlacementError, SpecError, VmfitError
from tests.components.helpers import ON_AWS
from tests.docs_examples import blocks
from tests.support import REPO, SSH_KEY


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def place(vmfit_stack):
    def of(config, **fields):
        config = {"vmfit:sshPublicKey": SSH_KEY} | config
        return vmfit_stack(lambda: Machine("one", **fields), config).machines["one"]

    return of


@pytest.mark.parametrize(
    ("config", "fields", "expected"),
    [
        ({"aws:region": "eu-west-2"}, {}, "aws/eu-west-2"),
        ({"gcp:region": "europe-west2"}, {}, "gcp/europe-west2"),
        ({"gcp:zone": "asia-east1-b"}, {}, "gcp/asia-east1"),
        ({"azure-native:location": "UK South"}, {}, "azure/uksouth"),
        ({"aws:region": "eu-west-2", "vmfit:regions": "sa-east-1"}, {}, "aws/sa-east-1"),
        ({"aws:region": "eu-west-2"}, {"regions": "sa-east-1"}, "aws/sa-east-1"),
        ({"vmfit:regions": ["sa-east-1"]}, {}, "aws/sa-east-1"),
        ({"vmfit:regions": "eu-west-2"}, {"zones": "sae1-az1"}, "aws/sa-east-1"),
        ({"vmfit:Clouds": " AWS, ", "vmfit:regions": '["uk"]'}, {}, "aws/eu-west-2"),
        ({"vmfit:clouds": ["gcp"], "vmfit:regions": "uk"}, {"clouds": "aws"}, "aws/eu-west-2"),
        ({"aws:region": "eu-west-2", "gcp:region": "us-east1"}, {"clouds": "aws"}, "aws/eu-west-2"),
        ({}, {"clouds": "aws", "regions": "uk"}, "aws/eu-west-2"),
        ({}, {"aws": {"regions": {"eu-west-2": {"subnets": {"euw2-az1": "s"}}}}}, "aws/eu-west-2"),
    ],
)
def test_the_spec_then_vmfits_settings_then_the_providers_say_where(
    place, config, fields, expected
):
    placed = place(config, **fields)
    assert f"{placed.cloud}/{placed.region}" == expected


def test_a_listed_cloud_whose_provider_has_no_region_may_use_any(place):
    config = {"vmfit:clouds": ["aws", "gcp"], "aws:region": "eu-west-2"}
    assert place(config, accelerators="tpu-v5litepod-8").cloud == "gcp"
    assert place(config, instance_type="m6i.large").region == "eu-west-2"


def test_a_fallback_to_another_cloud_takes_that_providers_region(place):
    config = {"aws:region": "eu-west-2", "gcp:region": "europe-west4"}
    placed = place(config, clouds="aws", accelerators="A100:1", fallbacks=[{"clouds": "gcp"}])
    assert (placed.region, placed.fallback) == ("europe-west4", 1)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({}, "pulumi config set vmfit:clouds"),
        ({"gcp:project": "team"}, "nothing says where"),
        ({"vmfit:region": "us"}, "vmfit:region: unknown stack setting. Did you mean regions?"),
        (ON_AWS | {"vmfit:requireLock": "maybe"}, "vmfit:requireLock: 'maybe' is neither"),
        (ON_AWS | {"vmfit:limits": {"budget": "lots"}}, "vmfit:limits.budget: cannot read 'lots'"),
        (ON_AWS | {"vmfit:sshPublicKey": "~/.ssh/id.pub"}, "vmfit:sshPublicKey: "),
        (ON_AWS | {"vmfit:clouds": "gpc"}, "vmfit:clouds"),
        (ON_AWS | {"vmfit:regions": "us-esat-1"}, "vmfit:regions"),
        (
            ON_AWS | {"vmfit:limits": {"quotas": [{"cloud": "gpc", "vcpus": 4}]}},
            "vmfit:limits.quotas",
        ),
    ],
)
def test_a_bad_setting_is_named(place, config, words):
    with pytest.raises(SpecError, match=re.escape(words)):
        place(config)


@pytest.mark.parametrize(
    "fields",
    [
        lambda later: {"cpus": later(8)},
        lambda later: {"regions": [later("us-east-1")]},
        lambda later: {"data_disks": [{"size": later(50)}]},
        lambda later: {"args": later({"cpus": 8})},
    ],
)
def test_an_output_in_the_spec_is_explained(vmfit_stack, fields):
    with pytest.raises(SpecError, match=r"a preview must know.*Pass a plain value"):
        vmfit_stack(lambda: Machine("one", **fields(pulumi.Output.from_input)), ON_AWS)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Machine(""), "is not a name"),
        (lambda: Machine("one", pulumi.ResourceOptions()), "Pass them as opts="),
        (lambda: Machine("one", opts={"protect": True}), "is not a pulumi.ResourceOptions"),
        (lambda: Machine("one", "8+"), "is not a mapping"),
        (lambda: Machine("one", cpu=8), "Did you mean cpus?"),
        (lambda: Machine("one", count=2), "Only a fleet has it"),
        (lambda: Fleet("many", cpus=2), "needs a count or workloads"),
        (lambda: Machine("one", clouds="azure"), "vmfit:sshPublicKey"),
    ],
)
def test_a_slip_in_the_call_is_named(vmfit_stack, make, words):
    with pytest.raises(SpecError, match=re.escape(words)):
        vmfit_stack(make, ON_AWS)


@pytest.mark.parametrize(
    "args", [{"CPUs": 2, "disk-tier": "low"}, MachineSpec(cpus=2, disk_tier="low")]
)
def test_a_keyword_wins_over_args(place, args):
    placed = place(ON_AWS, args=args, cpus=8)
    assert (placed.instance_type, placed.boot_disk.tier) == ("m6i.2xlarge", "low")


def test_a_missing_sdk_is_named_with_its_extra(place, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        "provider_lib.components.sdks.find_spec",
        lambda name: None if name == "pulumi_gcp" else find(name),
    )
    with pytest.raises(VmfitError, match=r"one is placed on gcp.*vmfit\[gcp\]"):
        place({"gcp:region": "us-east1"})


def test_machines_commit_to_the_stacks_limits_as_they_are_constructed(vmfit_stack):
    quotas = [{"region": "us-east-1", "vcpus": 8}, {"region": "eu-west-2", "vcpus": 4}]
    config = {"vmfit:regions": ["us-east-1", "eu-west-2"], "vmfit:limits": {"quotas": quotas}}

    def program():
        Fleet("pair", count=2, cpus=4)
        Machine("third", cpus=4)

    regions = {name: one.region for name, one in vmfit_stack(program, config).machines.items()}
    assert regions == {"pair-0": "us-east-1", "pair-1": "us-east-1", "third": "eu-west-2"}
    with pytest.raises(NoPlacementError, match="fourth"):
        vmfit_stack(lambda: (program(), Machine("fourth", cpus=4)), config)


def test_a_fleet_may_be_empty(vmfit_stack):
    stack = vmfit_stack(lambda: pulumi.export("ids", Fleet("idle", count=0).ids), ON_AWS)
    assert (stack.outputs, stack.resources, stack.total_usd) == ({"ids": []}, [], 0)


def test_a_test_writes_nothing(place, tmp_path):
    place(ON_AWS)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("stack", "config", "words"),
    [
        ("dev", {}, "pulumi stack init aws"),
        ("aws", {"vmfit:regions": "europe"}, "Move them to the manifest"),
        ("staging-aws", {}, "staging"),
    ],
)
def test_a_manifests_stack_is_named_for_a_cloud_and_adds_no_places(
    vmfit_stack, stack, config, words
):
    with pytest.raises(SpecError, match=words):
        vmfit_stack(REPO, config, stack)


def test_a_stacks_name_chooses_the_deployment(vmfit_stack):
    spot = {
        stack: vmfit_stack(REPO, stack=stack).vm("database").spot for stack in ("aws", "dev-aws")
    }
    assert spot == {"aws": False, "dev-aws": True}


def test_the_pages_examples(vmfit_stack):
    def running(heading):
        [source] = blocks("docs/reference/pulumi.md", "python", under=heading)
        return lambda: exec(source, {})

    [settings] = blocks("docs/reference/pulumi.md", "yaml", under="Stack settings")
    config = yaml.safe_load(settings)["config"]
    assert vmfit_stack(running("Machine"), config).outputs["ip"].startswith("203.0.113.")
    assert len(vmfit_stack(running("Fleet"), config).outputs["addresses"]) == 3
    [program] = blocks("docs/reference/pulumi.md", "python", under="A manifest's stacks")
    assert program in (REPO / "stacks" / "__main__.py").read_text()
