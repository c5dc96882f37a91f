"""Keys, sources, static addresses and autostop: what is sent, and what is refused."""

import base64

import pytest

from provider_lib import SpecError
from provider_lib.spec.entries import MachineEntry
from provider_lib.spec.options import MachineOptions
from tests.resources.harness import launch
from tests.support import OTHER_KEY, SSH_KEY

KEYS = f"{SSH_KEY}\n{OTHER_KEY}"
PORTS = {"ports": [22, 443, {"port": 443, "from": "0.0.0.0/0"}], "allow_from": "10.0.0.0/8"}
IDENTITY = "/subscriptions/1/resourceGroups/a/providers/Microsoft.ManagedIdentity/x/y"


@pytest.mark.parametrize(
    "given",
    [
        [SSH_KEY, OTHER_KEY],
        [f"\ufeff{SSH_KEY}\r\n", None, "", f" {OTHER_KEY}", SSH_KEY],
        f"\ufeff# The team\r\n{SSH_KEY}\r\n\r\n  {OTHER_KEY}  \r\n",
    ],
)
def test_keys_are_a_list_or_the_lines_of_a_file(given):
    assert MachineOptions.parse({"ssh_public_key": given}).ssh_public_key == KEYS


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"ssh_public_key": [SSH_KEY, "~/.ssh/id.pub"]}, "ssh_public_key: line 2 is not"),
        ({"autostop": 30}, "autostop: .* Give a unit"),
        ({"autostop": "90s"}, "autostop: .* Give 5m or more"),
        ({"static_ip": True, "public_ip": False}, "static_ip: .* public_ip is false"),
        ({"ports": [{"port": 443}]}, "ports: .* does not give a port and its sources"),
        ({"ports": [{"port": 443, "from": "all"}]}, "ports: .* is not an IPv4 address"),
        ({"ports": ["400-500", {"port": 443, "from": "10.0.0.1"}]}, "400-500 overlaps it"),
        ({"aws": {"image": "debian-12"}}, "aws.image: .* is not an image's id"),
        ({"gcp": {"image": "Ubuntu 24.04"}}, "gcp.image: .* is not an image's id"),
        ({"azure": {"image": "debian-12"}}, "azure.image: .* is not an image's id"),
    ],
)
def test_bad_input_is_named(fields, words):
    with pytest.raises(SpecError, match=words):
        MachineEntry.parse(fields)


def test_options_are_read_back_from_their_own_json():
    options = MachineOptions.parse({**PORTS, "autostop": "2 Hours", "ssh_public_key": KEYS})
    assert MachineOptions.parse(options.to_dict()) == options and options.autostop_seconds == 7200


def test_a_ports_own_sources_override_allow_from_on_each_cloud():
    expected = [("22", ["10.0.0.0/8"]), ("443", ["0.0.0.0/0"])]
    aws = launch("aws", **PORTS)["firewall"]["ingress"]
    assert [(str(one["from_port"]), list(one["cidr_blocks"])) for one in aws] == expected
    gcp = [launch("gcp", **PORTS)[role] for role in ("firewall", "firewall-1")]
    assert [(*one["allows"][0]["ports"], list(one["source_ranges"])) for one in gcp] == expected
    *azure, _deny = launch("azure", **PORTS)["firewall"]["security_rules"]
    rules = [(*one["destination_port_ranges"], [*one["source_address_prefixes"]]) for one in azure]
    assert rules == expected and azure[0]["priority"] != azure[1]["priority"]


def test_a_keys_comment_never_reaches_a_script():
    key = SSH_KEY.replace("test", "VMFIT_KEYS $(reboot) é")
    assert "reboot" not in launch("aws", ssh_public_key=key)["vm"]["user_data"]
    assert b"reboot" not in base64.b64decode(launch("azure", ssh_public_key=key)["vm"]["user_data"])


@pytest.mark.parametrize(
    ("cloud", "spec", "options", "words"),
    [
        ("azure", {}, {}, "goes on being billed"),
        ("gcp", {"accelerators": "tpu-v5litepod-4"}, {}, "a TPU VM cannot"),
        *((cloud, {"spot": True}, {}, "on_interruption: delete") for cloud in ("aws", "gcp")),
        (
            "aws",
            {},
            {"aws": {"extra": {"vm": {"instance_initiated_shutdown_behavior": "terminate"}}}},
            "a stop would delete the VM",
        ),
    ],
)
def test_autostop_is_refused_where_it_would_lose_the_vm_or_save_nothing(
    cloud, spec, options, words
):
    with pytest.raises(SpecError, match=f"autostop: .*{words}"):
        launch(cloud, spec=spec, autostop="1h", **options)


def test_ones_own_image_is_said_to_get_no_driver():
    notes = launch("aws", spec={"accelerators": "L4"}, aws={"image": "ami-0123abcd"})["notes"]
    assert any("installs no driver" in note for note in notes)


def plan(project, manifest, policy="", code=0):
    project.write("machines.yaml", manifest)
    if policy:
        project.write("vmfit-policy.yaml", policy)
    return project.vmfit("plan", "--json", code=code).json


def test_autostop_keeps_a_machine_off_azure_until_it_has_an_identity(project):
    entry = f"regions: [eastus, ap-east-1], autostop: 1h, ssh_public_key: {SSH_KEY}"
    machines = f"machines: {{a: {{{entry}}}, b: {{{entry}, azure: {{identity: {IDENTITY}}}}}}}"
    placed = plan(project, machines)["machines"]
    assert (placed["a"]["cloud"], placed["b"]["cloud"]) == ("aws", "azure")


@pytest.mark.parametrize("option", ["autostop: 1h", "static_ip: true"])
def test_a_managed_group_takes_neither(project, option):
    manifest = f"fleets: {{a: {{count: 2, managed: true, clouds: aws, {option}}}}}"
    assert "Use numbered machines" in plan(project, manifest, code=2)["error"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("cpus: 2", "public_ip: the policy bars public addresses"),
        ("static_ip: true", "static_ip: the policy bars public addresses"),
        ("public_ip: false, ports: 22, allow_from: [0.0.0.0/1, 128.0.0.0/1]", "open to all"),
        ("public_ip: false, ports: [{port: 443, from: 0.0.0.0/0}]", "ports: the policy"),
        ("public_ip: false, ports: 22, allow_from: 10.0.0.0/8", None),
    ],
)
def test_a_policy_bars_public_addresses_and_ports_open_to_all(project, fields, words):
    policy = "bar_public_ip: true\nbar_ports_open_to_all: true\n"
    result = plan(project, f"machines: {{a: {{clouds: aws, {fields}}}}}", policy, 2 if words else 0)
    assert words in result["error"] if words else result["machines"]
