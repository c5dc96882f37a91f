"""Every feature on each cloud, packed into few entries of a manifest."""

import copy

from tests.support import OTHER_KEY, SSH_KEY
from tests.terraform.batch import HOSTILE, HOSTILE_NAME, OWN, REGIONS, USER_DATA
from tests.terraform.fake_azure import SUBSCRIPTION
from tests.terraform.harness import GCP_PROJECT

CLOUDS = tuple(REGIONS)
CONFIG = {"gcp:project": GCP_PROJECT}
AZURE_TEAM = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/team/providers"
ZONES = {"aws": "use1-az2", "gcp": "us-central1-a", "azure": "1"}
KEPT_DISKS = {
    "aws": "vol-0123abcd",
    "gcp": "projects/vmfit-test/zones/us-central1-a/disks/kept",
    "azure": f"{AZURE_TEAM}/Microsoft.Compute/disks/kept",
}
SNAPSHOTS = {
    "aws": "snap-0123abcd",
    "gcp": "projects/vmfit-test/global/snapshots/monday",
    "azure": f"{AZURE_TEAM}/Microsoft.Compute/snapshots/monday",
}
# All that each module passes on. Protection from deletion is off, since the run ends in a destroy.
EXTRA = {
    "aws": {
        "disable_api_stop": False,
        "disable_api_termination": False,
        "ebs_optimized": True,
        "instance_initiated_shutdown_behavior": "terminate",
        "monitoring": True,
        "placement_group": "team",
        "private_ip": "10.1.0.9",
        "source_dest_check": False,
        "tenancy": "dedicated",
    },
    "gcp": {
        "can_ip_forward": True,
        "deletion_protection": False,
        "description": "A machine",
        "enable_display": True,
        "hostname": "a.example.com",
        "min_cpu_platform": "Intel Ice Lake",
    },
    "azure": {
        "encryption_at_host_enabled": True,
        "license_type": "UBUNTU_PRO",
        "patch_assessment_mode": "AutomaticByPlatform",
        "patch_mode": "AutomaticByPlatform",
    },
}

_RESERVATIONS = {
    "aws": {"id": "cr-0123abcd", "instance_type": "m6i.2xlarge"},
    "gcp": {"id": "team", "instance_type": "n2-standard-8"},
    "azure": {
        "id": f"{AZURE_TEAM}/Microsoft.Compute/capacityReservationGroups/team",
        "instance_type": "Standard_D8s_v5",
    },
}
_OPEN = {
    "ports": [22, "8000-8100", "53/udp", {"port": 443, "from": "0.0.0.0/0"}],
    "allow_from": ["203.0.113.0/24", "10.1.2.3"],
}
_TEXT = {"user_data": USER_DATA, "labels": {"note ${x}": HOSTILE, "Cost Centre": "A.1"}}
_STOPS = {"spot": True, "on_interruption": "stop"}
_SPEED = {"disk_iops": 5000, "disk_throughput": 200}
_KEYS = {"ssh_public_key": [SSH_KEY, OTHER_KEY]}
_LOCAL = {"local_disk": {"size": "700+", "mount": "/fast"}}
_SMALL = {"arch": "arm64", "disk_tier": "low", "public_ip": False}
_FABRIC = {"cluster": True, "accelerators": "A100:8", "network_tier": "best"}


def manifest_for(cloud):
    place = {"region": REGIONS[cloud], "zone": ZONES[cloud]}
    reserved = {
        "cloud": cloud,
        "kind": "reservation",
        "price": 0.3,
        **place,
        **_RESERVATIONS[cloud],
    }
    fast_disks = [
        {"size": 600, "tier": "ultra", "mount": "/data"},
        {"size": 200, "iops": 7000, "throughput": 300, "name": "wal"},
    ]
    own = {cloud: OWN[cloud] | {"ssh_user": "dev"}, "data_disks": [{"size": 20, "tier": "medium"}]}
    own |= _KEYS
    machines = {
        "small": {**_SMALL, "spot": True},
        HOSTILE_NAME: {**_TEXT, **_OPEN, **_LOCAL, "disk_tier": "high", "disk_size": 300},
        "gpu": {
            "cpus": "8+",
            "accelerators": "T4",
            "disk_tier": "best",
            "spot": "prefer",
            "arch": "x86_64",
        },
        "disks": {
            "cpus": 64,
            **_STOPS,
            **_KEYS,
            **{"static_ip": True, "autostop": "2h", cloud: {"identity": OWN[cloud]["identity"]}},
            **_SPEED,
            "data_disks": [*fast_disks, {"size": 50, "tier": "low", "retain": True}],
        },
        "own": own | {cloud: own[cloud] | {"extra": {"vm": EXTRA[cloud]}}},
        "regional": {
            cloud: _by_region(cloud),
            "public_ip": True,
            **_OPEN,
            "disk_tier": "medium",
            "data_disks": [{"tier": "high"}, {"size": 30, "from_snapshot": SNAPSHOTS[cloud]}],
        },
        "reserved": {"reservation": reserved, "data_disks": [{"id": KEPT_DISKS[cloud], **place}]},
    }
    numbered = {
        "cluster": {"count": 2, **_FABRIC},
        "spread": {
            "workloads": {"api": {"replicas": 2, "cpu": 3, "memory": "8Gi"}},
            "cpus": 4,
            "spread": True,
            "data_disks": [{"tier": "best", "mount": "/data"}],
        },
    }
    managed = {
        "mix": {"count": 3, "spread": True, "spot": True, "disk_size": 50, **_SMALL},
        "mix-disks": {"cpus": 64, **_SPEED, "data_disks": fast_disks},
        "mix-own": {"accelerators": "T4", **own, **_TEXT},
        "mix-regional": {cloud: _by_region(cloud), "public_ip": True, **_OPEN, **_LOCAL},
        "mix-cluster": _FABRIC,
        "mix-reserved": {"reservation": reserved},
        "mix-resizable": {"min_count": 1, "max_count": 4},
    }
    if cloud == "gcp":
        bound = reserved | {"instance_type": "a3-ultragpu-8g"}
        numbered["rdma"] = {"count": 1, "cluster": True, "reservation": bound}
    more_machines, more_groups = _only_on(cloud, reserved)
    groups = {
        name: {"count": 1, "managed": True} | one for name, one in (managed | more_groups).items()
    }
    return {
        "defaults": {"clouds": cloud, "regions": REGIONS[cloud], "ssh_public_key": SSH_KEY},
        "machines": machines | more_machines,
        "fleets": numbered | groups,
    }


def _by_region(cloud):
    """The team's network alone, with what it may also give for the whole cloud beside it."""
    block, region = OWN[cloud], REGIONS[cloud]
    network = {name: it for name, it in block["regions"][region].items() if "subnet" in name}
    moved = {name: block[name] for name in block.keys() & {"image", "disk_key", "resource_group"}}
    if cloud == "aws":
        # EC2 reads an alias back as the key's ARN.
        moved["disk_key"] = "arn:aws:kms:us-east-1:123456789012:alias/disks"
    return {"regions": {region: network | moved}}


def _only_on(cloud, reserved):
    """Machines and managed groups whose types or markets take settings of their own."""
    if cloud == "aws":
        block = reserved | {"instance_type": "p5.48xlarge", "kind": "capacity-block"}
        machines = {
            "neuron": {"accelerators": "Inferentia2", "disk_tier": "ultra"},
            "block": {"reservation": block},
        }
        return machines, {
            "mix-block": {"reservation": block},
            "mix-cluster": _FABRIC | {"public_ip": False},
        }
    if cloud == "gcp":
        bound = reserved | {"instance_type": "a3-ultragpu-8g"}
        return {
            "hyperdisk": {"instance_type": "n4-standard-4", "disk_tier": "high"},
            "tier-1": {
                "instance_type": "n2-standard-64",
                "disk_tier": "ultra",
                "network_tier": "best",
            },
            "bound": {"reservation": bound},
        }, {"mix-stop": _STOPS, "mix-cluster": _FABRIC | {"accelerators": "H100:8"}}
    machines = {
        "nvme": {"instance_type": "Standard_D64as_v6", "data_disks": [{"iops": 100_000}]},
        "share": {"accelerators": "A10:0.5"},
        "confidential": {"instance_type": "Standard_DC4as_v5"},
    }
    # A scale set has no InfiniBand, and no disk whose speed is set apart from its size.
    disks = [{"tier": "high", "mount": "/data"}, {"iops": 500, "throughput": 60, "name": "wal"}]
    return machines, {
        "mix-stop": _STOPS,
        "mix-cluster": {"cluster": True},
        "mix-disks": {"cpus": 64, **_SPEED, "data_disks": disks},
    }


def for_pulumi(manifest):
    """azure-native has all but one of azurerm's extra arguments under other names."""
    manifest = copy.deepcopy(manifest)
    if block := manifest["machines"]["own"].get("azure"):
        block["extra"]["vm"] = {"license_type": block["extra"]["vm"]["license_type"]}
    return manifest
