"""An edit to every field, and what it must do on each cloud.

The answers come from the clouds' and providers' documents, which each cloud's table cites.
"""

# An edit stays on one line.
# ruff: noqa: E501

from typing import NamedTuple

from tests.providers.features import SNAPSHOTS
from tests.support import OTHER_KEY, SSH_KEY
from tests.terraform.fake_aws import UBUNTU_AMI
from tests.terraform.fake_azure import SUBSCRIPTION

CLOUDS = ("aws", "gcp", "azure")
# From the mildest. `lost` is a data disk's data, whatever becomes of the VM.
ANSWERS = ("kept", "updated", "restarted", "replaced", "lost")

_AZURE = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/team/providers"
_SCRIPT = "#!/bin/sh\necho hello\n"


class Edit(NamedTuple):
    name: str
    answer: str
    before: dict
    after: dict
    """Laid over `before`."""
    milder: tuple[str, str] | None = None
    """The engine that plans less, or both, and its answer."""
    engines: tuple[str, ...] = ("Pulumi", "Terraform")

    @property
    def section(self):
        return "fleets" if {"count", "workloads"} & self.before.keys() else "machines"


def defaults(cloud):
    region, zone = _PLACES[cloud][0]
    return {"clouds": cloud, "regions": region, "zones": zone, "ssh_public_key": SSH_KEY}


def manifest(cloud, edits, *, edited):
    sections = {"machines": {}, "fleets": {}}
    for edit in edits:
        fields = defaults(cloud) | edit.before | (edit.after if edited else {})
        sections[edit.section][edit.name] = fields
    return sections


# Home, another zone and another region.
_PLACES = {
    "aws": [("us-east-1", "use1-az2"), ("us-east-1", "use1-az4"), ("us-east-2", "use2-az1")],
    "gcp": [
        ("us-central1", "us-central1-a"),
        ("us-central1", "us-central1-b"),
        ("us-east1", "us-east1-b"),
    ],
    "azure": [("eastus", "1"), ("eastus", "2"), ("eastus2", "1")],
}


def edits_on(cloud):
    def each(*values):
        return values[CLOUDS.index(cloud)]

    def block(**fields):
        return {cloud: fields}

    def own(subnet="one", **fields):
        where = each(
            {"subnets": {zone: f"subnet-{subnet}"}},
            {"subnet": f"projects/vmfit-test/regions/{region}/subnetworks/{subnet}"},
            {"subnet": f"{_AZURE}/Microsoft.Network/virtualNetworks/main/subnets/{subnet}"},
        )
        return {"public_ip": True, **block(regions={region: where | fields})}

    def disk(**fields):
        return {"data_disks": [{"size": 100, **fields}]}

    (region, zone), (_, other_zone), (far_region, far_zone) = _PLACES[cloud]
    small = each("m6i.large", "n2-standard-2", "Standard_D2s_v5")
    large = each("m6i.xlarge", "n2-standard-4", "Standard_D4s_v5")
    typed = {"instance_type": small}
    fast = {"instance_type": each("m6i.8xlarge", "n4-standard-32", "Standard_D32s_v5")}
    networked = {"instance_type": each("c6i.32xlarge", "n2-standard-32", "Standard_HB120rs_v3")}
    local = {"instance_type": each("m6id.large", "n2-standard-2", "Standard_L8s_v3")}
    spot, group = {"spot": True, **typed}, {"count": 1, "managed": True, "cpus": 2}
    ports = {"ports": 22, "allow_from": "203.0.113.0/24"}
    image = each(
        UBUNTU_AMI, "projects/team/global/images/gold", f"{_AZURE}/Microsoft.Compute/images/gold"
    )
    key = each(
        "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab",
        "projects/team/locations/us-central1/keyRings/ring/cryptoKeys/key",
        f"{_AZURE}/Microsoft.Compute/diskEncryptionSets/key",
    )
    identity = each(
        "profile",
        "worker@team.iam.gserviceaccount.com",
        f"{_AZURE}/Microsoft.ManagedIdentity/userAssignedIdentities/worker",
    )
    firewall = each("sg-0123abcd", "web", f"{_AZURE}/Microsoft.Network/networkSecurityGroups/web")
    existing = {
        "id": each(
            "vol-0123abcd",
            f"projects/vmfit-test/zones/{zone}/disks/kept",
            f"{_AZURE}/Microsoft.Compute/disks/kept",
        ),
        "region": region,
        "zone": zone,
    }
    reservation = {
        "id": each(
            "cr-0123abcd", "team", f"{_AZURE}/Microsoft.Compute/capacityReservationGroups/a"
        ),
        **{"cloud": cloud, "region": region, "zone": zone, "kind": "reservation", "price": 0.05},
        **typed,
    }
    work = {"workloads": {"api": {"cpu": "1500m"}}, **typed}
    stops_under_terraform = each(None, None, ("Terraform", "restarted"))
    only_updated = ("Pulumi and Terraform", "updated")
    unplanned = ("Pulumi and Terraform", "kept")

    # Each has a name, its answers on AWS, GCP and Azure or one for all, the fields and the edit.
    rows = [
        ("cpus", "restarted", {"cpus": 2}, {"cpus": 4}),
        ("cpus_looser", "kept", {"cpus": 4}, {"cpus": "2+"}),
        ("memory", "restarted", {"memory": 8}, {"memory": 32}),
        ("type", "restarted", typed, {"instance_type": large}),
        ("first_gpu", "replaced", {}, {"accelerators": "T4"}),
        ("more_gpus", "restarted replaced restarted", {"accelerators": "T4"}, {"accelerators": "T4:4"}),
        ("gpu_memory", "replaced", {}, {"accelerators": "T4", "accelerator_memory": "16+"}),
        ("gpu_floors", "kept", {"accelerators": "T4"}, {"accelerator_vendor": "nvidia", "compute_capability": "7.5+", "accelerator_total_memory": "16+"}),
        ("cpu_floors", "kept", typed, {"cpu_speed": "0.5+", "compute": "1+", "cpu_vendor": ["intel", "amd"], "like": "m6i.large"}),
        ("arch", "replaced", {}, {"arch": "arm64"}),
        ("clouds_looser", "kept", {}, {"clouds": list(CLOUDS)}),
        ("region", "replaced", {}, {"regions": far_region, "zones": far_zone}),
        ("zone", "lost", disk(), {"zones": other_zone}),
        ("spot", "replaced", typed, {"spot": True}),
        ("spot_unedited", "kept", spot, {}),
        ("spot_type", "replaced restarted restarted", spot, {"instance_type": large}),
        ("boot_tier", "updated replaced replaced", {"disk_tier": "low", **typed}, {"disk_tier": "high"}),
        ("boot_size", "updated updated restarted", {}, {"disk_size": 200}),
        ("boot_iops", "updated replaced replaced", fast, {"disk_iops": 5000}),
        ("boot_throughput", "updated replaced replaced", fast, {"disk_throughput": 200}),
        ("disk_added", "updated", {}, disk()),
        ("disk_removed", "lost", disk(), {"data_disks": []}),
        ("disk_existing", "updated", {}, {"data_disks": [existing]}),
        ("disk_size", "updated", disk(), disk(size=200)),
        ("disk_tier", "updated lost restarted", typed | disk(tier="low"), disk(tier="medium")),
        ("disk_iops", "updated", fast | disk(iops=21000), disk(iops=22000)),
        ("disk_throughput", "updated", fast | disk(iops=7000, throughput=400), disk(iops=7000, throughput=500)),
        ("disk_retain", "updated", disk(), disk(retain=True)),
        ("disk_snapshot", "kept", disk(), disk(from_snapshot=SNAPSHOTS[cloud])),
        ("disk_restored", "updated", {}, disk(from_snapshot=SNAPSHOTS[cloud])),
        ("disk_name", "kept", disk(), disk(name="wal")),
        ("mount", "restarted updated updated", disk(), disk(mount="/data")),
        ("own_image_mount", "restarted updated replaced", disk() | block(image=image), disk(mount="/data")),
        ("spot_mount", "replaced updated updated", spot | disk(), disk(mount="/data")),
        ("stopping_spot_mount", "restarted updated updated", spot | disk() | {"on_interruption": "stop"}, disk(mount="/data")),
        ("local_disk", "restarted replaced updated", local, {"local_disk": {"size": "100+"}}),
        ("local_mount", "restarted updated updated", local | {"local_disk": {"size": "100+"}}, {"local_disk": {"size": "100+", "mount": "/fast"}}),
        ("reservation", "restarted replaced restarted", typed, {"reservation": reservation}),
        ("network_tier", "replaced", networked, {"network_tier": "best"}),
        ("choosing", "kept", {}, {"max_price": 9, "prefer": "cheapest", "fallbacks": [{"cpus": 8}]}),
        ("ssh_key", "restarted updated updated", {}, {"ssh_public_key": OTHER_KEY}),
        ("ssh_key_added", "restarted updated updated", {}, {"ssh_public_key": [SSH_KEY, OTHER_KEY]}),
        ("spot_ssh_key", "replaced updated updated", spot, {"ssh_public_key": [SSH_KEY, OTHER_KEY]}),
        ("own_image_ssh_key", "replaced updated replaced", block(image=image), {"ssh_public_key": [SSH_KEY, OTHER_KEY]}),
        ("autostop", "restarted updated updated", each({}, {}, block(identity=identity)), {"autostop": "30m"}),
        ("static_ip", "updated updated kept", {}, {"static_ip": True}),
        ("port_source", "updated", ports, {"ports": [22, {"port": 443, "from": "0.0.0.0/0"}]}),
        ("user_data", "replaced", {}, {"user_data": _SCRIPT}),
        ("spot_user_data", "replaced", spot, {"user_data": _SCRIPT}),
        ("labels", "updated", {}, {"labels": {"team": "search"}}),
        ("public_ip", "replaced updated updated", {}, {"public_ip": False}),
        ("ports", "updated", ports, {"ports": [22, 443]}),
        ("ports_for_nobody", "kept", {}, {"ports": 22}),
        ("allow_from", "updated", ports, {"allow_from": "198.51.100.0/24"}),
        ("on_interruption", "replaced", spot, {"on_interruption": "stop"}),
        ("on_demand_interruption", "kept", {}, {"on_interruption": "stop"}),
        ("identity", "updated restarted updated", {}, block(identity=identity)),
        ("image", "replaced", {}, block(image=image)),
        # On AWS and GCP it is refused beside a data disk, which would keep its old key.
        ("disk_key", "replaced", each({}, {}, disk()), block(disk_key=key), stops_under_terraform),
        ("ssh_user", "kept updated replaced", {}, block(ssh_user="dev")),
        ("ssh_user_of_mounts", "restarted updated replaced", disk(mount="/data"), block(ssh_user="dev")),
        ("spot_ssh_user", "kept updated replaced", spot, block(ssh_user="dev")),
        ("own_network", "replaced", {}, own("two"), each(None, ("Pulumi", "restarted"), None)),
        ("own_unedited", "kept", own(), {}),
        ("subnet", "replaced restarted restarted", own(), own("two")),
        ("security_groups", "updated", own(), own(security_groups=firewall)),
        ("region_image", "replaced", own(), own(image=image)),
        ("region_disk_key", "replaced", own(), own(disk_key=key), stops_under_terraform),
        ("count", "updated", {"count": 1}, {"count": 2}),
        ("workloads", "updated", work, {"workloads": {"api": {"cpu": "1500m", "replicas": 2}}}),
        ("schedulable", "kept", work, {"schedulable": 0.9}),
        ("spare", "updated", work, {"spare": 1, "one_type": True, "reserved": {"cpu": "100m", "memory": "1Gi", "ephemeral_storage": "1Gi"}}),
        # Only an Auto Scaling group holds its own bounds.
        ("bounds", "updated", {"count": 2, "managed": True}, {"min_count": 1, "max_count": 4}, each(None, unplanned, unplanned)),
        ("spread", "kept", {"count": 1}, {"spread": True}),
        ("cluster", "replaced", {"count": 1, **typed}, {"cluster": True}, stops_under_terraform),
        ("managed", "replaced", {"count": 1}, {"managed": True}),
        ("group_unedited", "kept", group, {}),
        ("group_count", "updated", group, {"count": 2}),
        ("group_type", "updated", group, {"cpus": 4}),
        ("group_user_data", "updated", group, {"user_data": _SCRIPT}),
        ("group_ssh_key", "updated", group, {"ssh_public_key": OTHER_KEY}),
        ("group_ssh_user", "kept updated replaced", group, block(ssh_user="dev")),
        ("group_image", "replaced", group, block(image=image)),
        ("group_spot", "updated updated replaced", group, {"spot": True}),
        ("group_cluster", "updated updated replaced", group, {"cluster": True}),
        ("group_zones", "replaced", group, {"spread": True, "zones": [zone, other_zone]}, each(only_updated, None, ("Terraform", "updated"))),
        ("group_zone", "replaced", group, {"zones": other_zone}, each(only_updated, None, None)),
    ]  # fmt: skip
    edits = [Edit(name, each(*answers.split() * 3), *rest) for name, answers, *rest in rows]
    edits += [
        Edit(f"extra_{name}", answer, {}, block(extra={"vm": {name: value}}), engines=engines)
        for name, value, answer, engines in _EXTRA[cloud]
    ]
    other_network = block(regions={region: {"subnet": f"{_AZURE}/Microsoft.Network/virtualNetworks/other/subnets/one"}})  # fmt: skip
    tpu = {"accelerators": "tpu-v5litepod-4"}
    ssd = typed | {"local_disk": "100+"}
    extreme = {"instance_type": "n2-standard-64"} | disk(size=500, tier="ultra")
    both = [{"size": 100, "name": "a"}, {"size": 200, "name": "b"}]
    return edits + each(
        [
            Edit("burstable_cluster", "updated", {"count": 1, "instance_type": "t3.large"}, {"cluster": True}),
            Edit("no_cluster", "replaced", {"count": 1, "cluster": True, **typed}, {"cluster": False}),
            Edit("efa_labels", "updated", networked | {"network_tier": "best"}, {"labels": {"team": "search"}}),
            Edit("efa_security_groups", "replaced", networked | {"network_tier": "best"} | own(), own(security_groups=firewall)),
        ],
        [
            Edit("fixed_type", "replaced", {"instance_type": "c3-standard-4-lssd"}, {"instance_type": "c3-standard-8-lssd"}),
            Edit("disk_key_dropped", "replaced", block(disk_key=key), block()),
            Edit("z3_type", "replaced", {"instance_type": "z3-highmem-8-highlssd"}, {"instance_type": "z3-highmem-14-standardlssd"}),
            Edit("generation", "replaced", typed, {"instance_type": "c3-standard-4"}),
            Edit("ssd_type", "replaced", ssd, {"instance_type": large}),
            Edit("ssd_identity", "replaced", ssd, block(identity=identity)),
            Edit("ssd_subnet", "replaced", ssd | own(), own("two")),
            Edit("ssd_labels", "updated", ssd, {"labels": {"team": "search"}}),
            Edit("bundled_ssd_display", "replaced", {"instance_type": "c3-standard-4-lssd"}, block(extra={"vm": {"enable_display": True}})),
            Edit("e2_cluster", "updated", {"count": 1, "instance_type": "e2-standard-2"}, {"cluster": True}),
            Edit("extreme_iops", "lost", extreme, disk(size=500, tier="ultra", iops=30_000)),
            Edit("image_family_unedited", "kept", block(image="projects/team/global/images/family/gold"), {}),
            Edit("block_interruption", "replaced", {"reservation": reservation | {"instance_type": "a3-highgpu-8g", "kind": "capacity-block"}}, {"on_interruption": "stop"}),
            # Terraform's TPU VMs need google-beta, which the tests' tools lack.
            Edit("tpu_public_ip", "replaced", tpu, {"public_ip": False}, engines=_PULUMI),
            Edit("tpu_unedited", "kept", tpu, {}, engines=_PULUMI),
            Edit("tpu_own_unedited", "kept", tpu | block(regions={region: {"subnet": "one"}}), {}, engines=_PULUMI),
            Edit("tpu_default_network", "replaced", tpu | own(), block(), engines=_PULUMI),
            Edit("tpu_identity", "replaced", tpu, block(identity=identity), engines=_PULUMI),
            Edit("tpu_disk_last", "updated", tpu | {"data_disks": both[:1]}, {"data_disks": both}, engines=_PULUMI),
            Edit("tpu_disk_first", "replaced", tpu | {"data_disks": both[1:]}, {"data_disks": both}, engines=_PULUMI),
            Edit("tpu_labels", "updated", tpu, {"labels": {"team": "search"}}, engines=_PULUMI),
        ],
        [
            Edit("resource_group", "lost", disk(), block(resource_group="team")),
            Edit("region_resource_group", "replaced", own(), own(resource_group="team")),
            Edit("group_resource_group", "replaced", group, block(resource_group="team")),
            Edit("group_interruption", "replaced", group | {"spot": True}, {"on_interruption": "stop"}),
            Edit("other_network", "replaced", own(), other_network),
            Edit("group_network", "replaced", group | own(), other_network),
            Edit("infiniband_cluster", "replaced", networked | {"count": 1, "zones": None, "network_tier": "best", "cluster": True}, {"cluster": False}),
            Edit("temporary_disk", "replaced", typed, {"instance_type": "Standard_D2ds_v5"}),
            Edit("disk_controller", "replaced", typed, {"instance_type": "Standard_D2s_v6"}),
            Edit("ultra_disk", "restarted", {"instance_type": "Standard_E64bs_v5"}, disk(size=1000, iops=100_000)),
            Edit("disk_to_v2", "lost", fast | disk(), disk(iops=20000), ("Pulumi and Terraform", "restarted")),
        ],
    )  # fmt: skip


_PULUMI, _TERRAFORM, _BOTH = ("Pulumi",), ("Terraform",), ("Pulumi", "Terraform")
_EXTRA = {
    "aws": [
        ("disable_api_stop", True, "updated", _BOTH),
        ("disable_api_termination", True, "updated", _BOTH),
        ("ebs_optimized", True, "replaced", _BOTH),
        ("instance_initiated_shutdown_behavior", "terminate", "updated", _BOTH),
        ("monitoring", True, "updated", _BOTH),
        ("placement_group", "theirs", "replaced", _BOTH),
        ("private_ip", "172.31.0.9", "replaced", _BOTH),
        ("source_dest_check", False, "updated", _BOTH),
        ("tenancy", "dedicated", "replaced", _BOTH),
    ],
    "gcp": [
        ("can_ip_forward", True, "updated", _BOTH),
        ("deletion_protection", True, "updated", _BOTH),
        ("description", "A machine", "updated", _BOTH),
        ("enable_display", True, "restarted", _BOTH),
        ("hostname", "a.example.com", "replaced", _BOTH),
        ("min_cpu_platform", "Intel Ice Lake", "restarted", _BOTH),
    ],
    # azure-native has the others under other names.
    "azure": [
        ("license_type", "UBUNTU_PRO", "updated", _BOTH),
        ("encryption_at_host_enabled", True, "restarted", _TERRAFORM),
        ("patch_assessment_mode", "AutomaticByPlatform", "updated", _TERRAFORM),
        ("patch_mode", "AutomaticByPlatform", "updated", _TERRAFORM),
    ],
}
