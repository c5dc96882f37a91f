"""The plain settings that both engines are given: images, names, labels and refusals."""

import json
import re
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from hypothesis import given, settings
from hypothesis import strategies as st

from provider_lib import resolve
from provider_lib.catalog import default_catalog
from provider_lib.clouds import cloud_named
from provider_lib.clouds.gcp.machines import brings_local_ssd
from provider_lib.clouds.groups import Members
from provider_lib.clouds.names import physical_name
from provider_lib.errors import SpecError
from tests.resources.harness import CLOUDS, launch, request, table_in

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
UBUNTU_AMI = "/aws/service/canonical/ubuntu/server/24.04/stable/current/{}/hvm/ebs-gp3/ami-id"
NVIDIA_AMI = (
    "/aws/service/deeplearning/ami/{}/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
)
NEURON_AMI = "/aws/service/neuron/dlami/multi-framework/ubuntu-24.04/latest/image_id"


def image_and_additions(cloud, made):
    vm = made["vm"]
    has_table = cloud != "aws" or vm["user_data"]
    added = re.findall(r"install (\S+)", table_in(cloud, vm)) if has_table else []
    if cloud == "aws":
        return made["image"]["ssm_parameter"], added
    if cloud == "gcp":
        return vm["boot_disk"]["initialize_params"]["image"].rpartition("/")[2], added
    extensions = [extension["type"] for extension in made["extensions"].values()]
    return ":".join(vm["storage_profile"]["image_reference"].values()), added + extensions


@pytest.mark.parametrize(
    ("cloud", "spec", "image", "additions"),
    [
        ("aws", {"instance_type": "m6i.large"}, UBUNTU_AMI.format("amd64"), []),
        ("aws", {"arch": "arm64"}, UBUNTU_AMI.format("arm64"), []),
        ("aws", {"accelerators": "T4"}, NVIDIA_AMI.format("x86_64"), []),
        ("aws", {"instance_type": "g5g.xlarge"}, NVIDIA_AMI.format("arm64"), []),
        ("aws", {"accelerators": "L4:0.5"}, UBUNTU_AMI.format("amd64"), ["grid"]),
        ("aws", {"instance_type": "p3dn.24xlarge"}, UBUNTU_AMI.format("amd64"), ["nvidia-closed"]),
        ("aws", {"accelerators": "Inferentia2"}, NEURON_AMI, []),
        ("aws", {"accelerators": "Trainium"}, NEURON_AMI, []),
        ("aws", {"accelerators": "Inferentia"}, UBUNTU_AMI.format("amd64"), []),
        (
            "aws",
            {"instance_type": "c5n.18xlarge", "network_tier": "best"},
            UBUNTU_AMI.format("amd64"),
            ["efa"],
        ),
        ("gcp", {}, "ubuntu-2404-lts-amd64", []),
        ("gcp", {"arch": "arm64"}, "ubuntu-2404-lts-arm64", []),
        ("gcp", {"accelerators": "L4"}, "ubuntu-accelerator-2404-amd64-with-nvidia-580", []),
        ("gcp", {"accelerators": "V100"}, "ubuntu-2404-lts-amd64", ["nvidia-closed"]),
        ("gcp", {"instance_type": "g4-standard-12"}, "ubuntu-2404-lts-amd64", ["grid"]),
        ("azure", {}, "Canonical:ubuntu-24_04-lts:server:latest", []),
        ("azure", {"arch": "arm64"}, "Canonical:ubuntu-24_04-lts:server-arm64:latest", []),
        ("azure", {"accelerators": "A100-80GB"}, "microsoft-dsvm:ubuntu-hpc:2404:latest", []),
        ("azure", {"network_tier": "best"}, "microsoft-dsvm:ubuntu-hpc:2404:latest", []),
        (
            "azure",
            {"accelerators": "V100-32GB:8"},
            "microsoft-dsvm:ubuntu-hpc:2204-v100:latest",
            [],
        ),
        ("azure", {"accelerators": "MI300X:8"}, "microsoft-dsvm:ubuntu-hpc:2404-rocm:latest", []),
        (
            "azure",
            {"instance_type": "Standard_NV36ads_A10_v5"},
            "Canonical:ubuntu-24_04-lts:server:latest",
            ["NvidiaGpuDriverLinux"],
        ),
        (
            "azure",
            {"accelerators": "V710"},
            "Canonical:ubuntu-24_04-lts:server:latest",
            ["AmdGpuDriverLinux"],
        ),
    ],
)
def test_each_kind_of_machine_gets_its_image_and_driver(cloud, spec, image, additions):
    assert image_and_additions(cloud, launch(cloud, spec=spec)) == (image, additions)


@pytest.mark.parametrize(
    ("name", "runtime"),
    [
        ("v5litepod-8", "v2-alpha-tpuv5-lite"),
        ("v5p-8", "v2-alpha-tpuv5"),
        ("v6e-8", "v2-alpha-tpuv6e"),
        ("v3-8", "tpu-ubuntu2204-base"),
    ],
)
def test_each_tpu_gets_its_runtime(name, runtime):
    tpu = launch("gcp", spec={"accelerators": f"tpu-{name}", "spot": "prefer"})["tpu"]
    assert (tpu["accelerator_type"], tpu["runtime_version"]) == (name, runtime)
    assert not any("cloud-platform" in scope for scope in tpu["service_account"]["scopes"])


@pytest.mark.parametrize("cloud", CLOUDS)
def test_every_accelerator_on_sale_gets_a_driver_or_a_note_that_it_has_none(cloud):
    types = default_catalog().cloud(cloud).types.values()
    kinds = {(one.accelerator, one.accelerator_count < 1): one for one in types if one.accelerator}
    launched = 0
    for one in kinds.values():
        spec = {"accelerators": f"{one.accelerator}:{one.accelerator_count}", "spot": "prefer"}
        if not resolve({"clouds": cloud, **spec}).placements or one.accelerator.startswith("tpu-"):
            continue
        made, launched = launch(cloud, spec=spec), launched + 1
        image, additions = image_and_additions(cloud, json.loads(json.dumps(made)))
        has_driver = additions or re.search("nvidia|neuron|ubuntu-hpc", image)
        assert bool(has_driver) != any("installs no driver" in note for note in made["notes"]), spec
    assert launched > 7


def test_the_teams_image_gets_no_driver_from_us():
    made = launch("azure", spec={"accelerators": "A10"}, azure={"image": "pub:offer:sku:1.2"})
    assert image_and_additions("azure", made | {"vm": made["vm"] | {"user_data": ""}}) == (
        "pub:offer:sku:1.2",
        [],
    )


@seeded
@given(st.text(min_size=1, max_size=300))
def test_any_name_is_valid_on_every_cloud(name):
    for role in ("vm", "resource-group", "disk-63"):
        physical = physical_name(name, role, "team/dev")
        assert re.fullmatch(r"[a-z]([-a-z0-9]{0,56}[a-z0-9])", physical)
        assert not physical.startswith("sg-")


def test_names_that_clean_up_alike_stay_apart():
    alike = [
        "web_1",
        "Web-1",
        "web.1",
        "web-1",
        "wéb 1",
        "x" * 80,
        "x" * 81,
        "機",
        "械",
        "sg",
        "vm-sg",
    ]
    assert len({request("gcp", name).name_of("vm") for name in alike}) == len(alike)
    assert request("gcp", scope="team/dev").name_of("vm") != request(
        "gcp", scope="team/prod"
    ).name_of("vm")


@pytest.mark.parametrize("cloud", ["gcp", "azure"])
def test_a_name_that_had_to_change_has_a_note(cloud):
    [note] = launch(cloud, "My_DB")["notes"]
    assert re.search(r"'My_DB'.* my-db-[0-9a-f]{8}", note)
    assert launch(cloud, "my-db")["notes"] == []


def is_the_teams(key):
    """A blank key, or one that would become ours, is refused."""
    return key.strip() and "vmfit" not in key.lower()


@seeded
@given(key=st.text(min_size=1, max_size=600).filter(is_the_teams), value=st.text(max_size=300))
def test_any_label_is_made_valid_for_every_cloud(key, value):
    def sent(cloud):
        [pair] = cloud_named(cloud).names.LABELS.merged({key: value}, {}).items()
        return pair

    assert re.fullmatch(r"[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}", "=".join(sent("gcp")))
    assert re.fullmatch(r"[^<>%&\\?/]{1,512}", sent("azure")[0])
    assert len(sent("aws")[0]) <= 127
    assert max(len(sent("aws")[1]), len(sent("azure")[1])) <= 256


@pytest.mark.parametrize(
    ("cloud", "label", "sent"),
    [
        ("gcp", {"Cost Center": "Zürich 1.2"}, "cost-center=zurich-1-2"),
        ("gcp", {"9": ""}, "x9="),
        ("azure", {"a/b": "V"}, "a_b=V"),
        ("aws", {"AWS:team": "V"}, "AWS_team=V"),
    ],
)
def test_a_label_that_had_to_change_has_a_note(cloud, label, sent):
    made = launch(cloud, labels=label | {"fine": "ok"})
    key, value = sent.split("=")
    assert made["vm"]["labels" if cloud == "gcp" else "tags"][key] == value
    [note] = made["notes"]
    assert f"is '{sent}'" in note


@pytest.mark.parametrize(("cloud", "limit"), [("aws", 50), ("gcp", 64), ("azure", 50)])
def test_the_most_labels_fit_beside_our_marks(cloud, limit):
    labels = {f"k{number}": "" for number in range(limit - 8)}
    vm = launch(cloud, spec={"network_tier": "best", "local_disk": "1+"}, labels=labels)["vm"]
    assert len(vm["labels" if cloud == "gcp" else "tags"]) <= limit
    with pytest.raises(SpecError, match=f"at most {limit - 8}"):
        launch(cloud, labels=labels | {"more": ""})


def public_key(private):
    form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return private.public_key().public_bytes(*form).decode()


def test_each_cloud_takes_only_the_keys_that_it_lists():
    short, long = (public_key(rsa.generate_private_key(65537, bits)) for bits in (1024, 2048))
    curve = public_key(ec.generate_private_key(ec.SECP256R1()))
    assert long in json.dumps(launch("azure", ssh_public_key=long))
    assert curve in json.dumps(launch("gcp", ssh_public_key=curve))
    for cloud, key in (("azure", short), ("azure", curve), ("aws", curve)):
        with pytest.raises(SpecError, match=r"ssh_public_key: .* takes only"):
            launch(cloud, ssh_public_key=key)


OWN_GROUP = {"regions": {"eastus": {"subnet": "s", "security_group": "g"}}}


@pytest.mark.parametrize(
    ("cloud", "options", "message"),
    [
        ("azure", {"ssh_public_key": None}, "ssh_public_key: .*vmfit:sshPublicKey"),
        ("azure", {"azure": {"ssh_user": "admin"}}, "azure.ssh_user: .* not allow"),
        (
            "azure",
            {"azure": OWN_GROUP, "ports": 22, "allow_from": "10.0.0.1"},
            "one security group",
        ),
        ("gcp", {"labels": {"a.b": "1", "A-B": "2"}}, "same label on GCP"),
        ("azure", {"labels": {"Team": "1", "team": "2"}}, "same label on Azure"),
        ("gcp", {"labels": {"VMFIT.image": "own"}}, "are ours"),
        ("aws", {"aws": {"extra": {"vms": {"a": 1}}}}, "aws.extra.vms: .*Did you mean vm"),
        (
            "aws",
            {"aws": {"extra": {"vm": {"instanceType": "x"}}}},
            "placement decides instance_type",
        ),
        (
            "aws",
            {"aws": {"extra": {"vm": {"root_block_device": {"iops": 1}}}}},
            "decides root_block_device.iops",
        ),
        ("aws", {"aws": {"extra": {"vm": {"ami": "x"}}}}, "Give `image`"),
        ("gcp", {"gcp": {"extra": {"disk-1": {"size": 1}}}}, "placement decides size"),
        ("gcp", {"gcp": {"extra": {"vm": {"scheduling": None}}}}, "placement decides scheduling"),
        (
            "azure",
            {"azure": {"extra": {"vm": {"hardware_profile": {"vm_size": "x"}}}}},
            "decides hardware_profile",
        ),
    ],
)
def test_what_a_cloud_would_refuse_is_refused_first(cloud, options, message):
    with pytest.raises(SpecError, match=message):
        launch(cloud, spec={"regions": "eastus"} if cloud == "azure" else {}, **options)


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("half", [{"ports": 22}, {"allow_from": "0.0.0.0/0"}])
def test_ports_or_sources_alone_open_nothing(cloud, half):
    made = launch(cloud, **half)
    assert made["firewall"] == launch(cloud)["firewall"]
    assert "ports and allow_from are both given" in made["notes"][0]


@pytest.mark.parametrize(
    ("cloud", "spec", "options", "message"),
    [
        ("gcp", {"accelerators": "tpu-v6e-8"}, {}, "TPU"),
        ("azure", {"data_disks": [{"retain": True}]}, {}, "cannot have retain or id"),
        ("aws", {"spot": True}, {"on_interruption": "stop"}, "cannot stop"),
    ],
)
def test_what_a_managed_group_cannot_do_is_refused(cloud, spec, options, message):
    asked = request(cloud, spec=spec, **options)
    with pytest.raises(SpecError, match=message):
        cloud_named(cloud).group.group(asked, Members([asked.placement.instance_type], 2))


@pytest.mark.parametrize(
    ("instance_type", "is_compact", "maintenance"),
    [
        ("c4-standard-8", True, "MIGRATE"),
        ("c4a-standard-8", False, "MIGRATE"),
        ("m3-ultramem-32", True, "MIGRATE"),
        ("h3-standard-88", True, "MIGRATE"),
        ("g2-standard-8", True, "TERMINATE"),
        ("z3-highmem-88-standardlssd", False, "MIGRATE"),
        ("z3-highmem-88-highlssd", False, "TERMINATE"),
    ],
)
def test_a_gcp_cluster_gets_the_placement_and_maintenance_that_its_series_allows(
    instance_type, is_compact, maintenance
):
    asked = replace(request("gcp", spec={"instance_type": instance_type}), cluster=True)
    rules = cloud_named("gcp").launch
    assert bool(rules.shared(asked)["placement"]) == is_compact
    assert rules.machine(asked)["vm"]["scheduling"]["on_host_maintenance"] == maintenance


@pytest.mark.parametrize(("letters", "shape"), [("a", "ANY_SINGLE_ZONE"), ("ab", "BALANCED")])
def test_a_gcp_groups_shape_suits_its_zones(letters, shape):
    members = Members(["n2-standard-2"], 2, [f"us-central1-{letter}" for letter in letters])
    made = cloud_named("gcp").group.group(request("gcp"), members)
    assert made["group"]["distribution_policy_target_shape"] == shape


@pytest.mark.parametrize(
    ("instance_type", "kind", "model", "at_its_end"),
    [
        ("a3-highgpu-8g", "reservation", "STANDARD", None),
        ("a3-highgpu-8g", "capacity-block", "RESERVATION_BOUND", "STOP"),
        ("h4d-standard-192", "capacity-block", "RESERVATION_BOUND", "STOP"),
        ("a3-ultragpu-8g", "reservation", "RESERVATION_BOUND", "STOP"),
    ],
)
def test_a_gcp_reservations_kind_gives_its_model(instance_type, kind, model, at_its_end):
    held = {"cloud": "gcp", "id": "r", "zone": "us-central1-a", "kind": kind}
    spec = {"reservation": held | {"instance_type": instance_type}}
    scheduling = launch("gcp", spec=spec, on_interruption="stop")["vm"]["scheduling"]
    assert scheduling["provisioning_model"] == model
    assert scheduling["instance_termination_action"] == at_its_end


@pytest.mark.parametrize("instance_type", ["n2-standard-4", "tpu-v5p-8"])
def test_a_gcp_capacity_block_that_cannot_be_had_is_refused(instance_type):
    held = {"cloud": "gcp", "id": "r", "zone": "us-central1-a", "kind": "capacity-block"}
    with pytest.raises(SpecError, match=r"reservation\.kind: .* Leave this field out"):
        launch("gcp", spec={"reservation": held | {"instance_type": instance_type}})


def test_the_gcp_types_that_cannot_be_stopped_are_those_that_bring_local_ssd():
    types = default_catalog().cloud("gcp").types.values()
    assert {one.name for one in types if brings_local_ssd(one.name)} == {
        one.name for one in types if one.local_ssd_count
    }


def test_a_driver_that_is_built_at_boot_needs_40_gib():
    spec = {"clouds": "gcp", "accelerators": "V100"}
    assert resolve(spec | {"disk_size": 40}).placements
    assert not resolve(spec | {"disk_size": 39}).placements


@pytest.mark.parametrize(("region", "has_note"), [("southcentralus", True), ("eastus", False)])
def test_an_ultra_disk_has_a_note_where_only_some_zones_sell_it(region, has_note):
    made = launch("azure", spec={"regions": region, "data_disks": [{"iops": 90_000}]})
    assert made["disks"]["disk-0"]["sku"]["name"] == "UltraSSD_LRS"
    assert any("Only some zones" in note for note in made["notes"]) == has_note


def test_an_ultra_disk_is_refused_in_an_azure_reservation():
    held = {"cloud": "azure", "id": "group", "region": "eastus", "zone": "1"}
    reservation = held | {"instance_type": "Standard_E96bds_v5"}
    with pytest.raises(SpecError, match="reservation cannot have an Ultra Disk"):
        launch("azure", spec={"reservation": reservation, "data_disks": [{"iops": 90_000}]})


def test_infiniband_on_arm_has_a_note_that_it_lacks_a_driver():
    held = {"cloud": "azure", "id": "group", "region": "eastus"}
    reservation = held | {"instance_type": "Standard_ND128isr_NDR_GB200_v6"}
    made = launch("azure", spec={"reservation": reservation, "network_tier": "best"})
    assert not made["extensions"]
    assert any("no InfiniBand driver" in note for note in made["notes"])


def test_a_new_image_gives_a_managed_group_a_new_name():
    def name(**block):
        return cloud_named("aws").group.group(request("aws", aws=block), Members(["m6i.large"], 2))[
            "group"
        ]["name"]

    assert len({name(), name(image="ami-1"), name(image="ami-2"), name(image="ami-2")}) == 3


@pytest.mark.parametrize("key", ["alias/disks", "1234abcd-12ab-34cd-56ef-1234567890ab"])
def test_an_aws_data_disk_takes_its_key_only_as_an_arn(key):
    """The provider's aws_ebs_volume validates it so, and aws_instance does not."""
    assert launch("aws", aws={"disk_key": key})["vm"]["root_block_device"]["kms_key_id"] == key
    with pytest.raises(SpecError, match=r"aws\.disk_key: .* only as an ARN"):
        launch("aws", spec={"data_disks": [20]}, aws={"disk_key": key})
