"""What Compute Engine is sent for a machine, by role, under the providers' own argument names."""

import re
from typing import Any

from provider_lib.catalog.model import Trait
from provider_lib.clouds.extra import check_extra
from provider_lib.clouds.gcp import fabric, guest
from provider_lib.clouds.gcp.machines import brings_local_ssd, takes_tier_1
from provider_lib.clouds.gcp.names import device_of
from provider_lib.clouds.request import (
    LaunchRequest,
    Settings,
    by_protocol,
    check_stops_and_address,
)
from provider_lib.errors import SpecError
from provider_lib.placement import Disk, Placement
from provider_lib.spec.inputs import then
from provider_lib.spec.references import followed

# The default network's own rules, which let SSH in from anywhere, have the priority 65534.
_DENY_PRIORITY = 65_000
# Beside GPUs and bare metal: H4D, and Z3 with more than 18,000 GiB of SSD.
# Source: Compute Engine's "Live migration process".
_NEVER_MIGRATE = re.compile(r"h4d-.*|z3-highmem-(176.*|88|88-highlssd)")
# With no maximum distance, these may still migrate. Source: "Placement policies overview".
_TAKE_COMPACT_PLACEMENT = {
    *("a2", "a3", "a4", "a4x", "g2", "g4", "c2", "c2d", "h3", "h4d"),
    *("c3", "c3d", "c4", "c4d", "c4n", "n2", "n2d", "m1", "m2", "m3", "m4", "m4n"),
}
# These have no standard provisioning. Source: "Provisioning models".
_BOUND_TO_RESERVATIONS = ("a3-ultragpu", "a4", "a5")

_HARDWARE = (
    *("machine_type", "guest_accelerators", "reservation_affinity"),
    *("scheduling.provisioning_model", "scheduling.preemptible"),
)
_SIZE_AND_SPEED = ("type", "size", "provisioned_iops", "provisioned_throughput")
_DECIDED = {
    "vm": (
        *_HARDWARE,
        *("zone", "scratch_disks", "accelerator_type", "accelerator_config", "scheduling_config"),
        *(f"boot_disk.initialize_params.{name}" for name in (*_SIZE_AND_SPEED, "image")),
    ),
    "disk": ("zone", *_SIZE_AND_SPEED),
    "template": (*_HARDWARE, "region", "disks"),
    "group": ("region", "target_size", "distribution_policy_zones", "instance_flexibility_policy"),
    **dict.fromkeys(("placement", "address"), ("region",)),
    **dict.fromkeys(("firewall", "deny", "peers", "fabric", "roce", "lane", "lane-rule"), ()),
}


def shared(request: LaunchRequest) -> Settings:
    check_extra(request, _DECIDED)
    _check_capacity_block(request.placement)
    settings: Settings = dict.fromkeys(("network_tag", "firewall", "deny", "peers", "placement"))
    settings |= {"networks": fabric.networks(request), "notes": []}
    if request.is_adopted:
        return settings
    tag = settings["network_tag"] = request.name_of("vm")

    def rule(role: str, **fields: Any) -> None:
        network = "default" if request.subnet is None else None
        common = {"name": request.name_of(role), "network": network, "direction": "INGRESS"}
        settings[role] = common | {"target_tags": [tag], "priority": 1_000} | fields

    everything = [{"protocol": "all"}]
    for number, ports, sources in request.options.openings():
        allows = then(
            by_protocol(ports),
            lambda spans: [{"protocol": name, "ports": ports} for name, ports in spans.items()],
        )
        rule(f"firewall-{number}" if number else "firewall", allows=allows, source_ranges=sources)
    if request.subnet is None:
        rule("deny", denies=everything, source_ranges=["0.0.0.0/0"], priority=_DENY_PRIORITY)
    # The hosts of one TPU slice talk to each other, which our own deny rule would stop.
    if request.cluster or (Trait.TPU in request.placement.traits and settings["deny"]):
        rule("peers", allows=everything, source_tags=[tag])
    if request.cluster and (reason := why_no_placement_policy(request.placement)):
        settings["notes"].append(f"The members share a zone, but no placement policy: {reason}.")
    elif request.cluster:
        settings["placement"] = {
            "name": request.name_of("placement"),
            "region": request.placement.region,
            "group_placement_policy": {"collocation": "COLLOCATED"},
        }
    return settings


def machine(request: LaunchRequest) -> Settings:
    """It has `vm` or `tpu`, and the other is None."""
    check_stops_and_address(request)
    is_tpu = Trait.TPU in request.placement.traits
    address = {"name": request.name_of("address"), "region": request.placement.region}
    return {
        "address": address | {"labels": request.labels()} if request.options.static_ip else None,
        "vm": None if is_tpu else _instance(request),
        "tpu": _tpu(request) if is_tpu else None,
        "disks": {
            role: _disk(request, role, disk) for role, disk in request.disks.items() if not disk.id
        },
        "attachments": {
            role: {"device_name": device_of(disk), "source": followed(disk.id)}
            for role, disk in request.disks.items()
        },
        "ssh_user": request.ssh_user,
        "notes": request.notes(request.naming_note(), *guest.notes_of(request)),
    }


def instance_properties(request: LaunchRequest) -> Settings:
    """What an instance and an instance template have in common."""
    placement = request.placement
    added, is_best = added_ssd_count(placement), placement.network_tier == "best"
    has_tier_1 = is_best and takes_tier_1(placement.instance_type, placement.vcpus)
    return {
        "machine_type": placement.instance_type,
        "guest_accelerators": _attached_gpus(placement),
        "scheduling": _scheduling(request),
        "reservation_affinity": _reservation(placement),
        "network_interfaces": [
            {
                "network": "default" if request.subnet is None else None,
                "subnetwork": request.subnet,
                "nic_type": "GVNIC" if _names_gvnic(placement) else None,
                "access_configs": [{"network_tier": "PREMIUM"}]
                if request.options.has_public_ip
                else [],
            },
            *fabric.further_interfaces(request),
        ],
        "network_performance_config": {"total_egress_bandwidth_tier": "TIER_1"}
        if has_tier_1
        else None,
        "service_account": guest.service_account(request),
        "tags": request.region.security_groups,
        "labels": request.vm_labels({"vmfit-local-ssd": str(added) if added else None}),
        "metadata": guest.metadata_of(request),
    }


def size_and_speed(disk: Disk) -> Settings:
    return dict(
        zip(_SIZE_AND_SPEED, (disk.type, disk.size_gib, disk.iops, disk.throughput), strict=True)
    )


def disk_key(request: LaunchRequest) -> Settings | None:
    key = request.own("disk_key")
    return None if key is None else {"kms_key_self_link": key}


def added_ssd_count(placement: Placement) -> int:
    return (
        placement.local_disk.count if placement.local_disk and placement.local_disk.attached else 0
    )


def has_local_ssd(placement: Placement) -> bool:
    return bool(added_ssd_count(placement)) or brings_local_ssd(placement.instance_type)


def is_bound_to_reservation(placement: Placement) -> bool:
    """Source: Compute Engine's "About instances that use the reservation-bound model"."""
    has_no_other_model = placement.instance_type.startswith(_BOUND_TO_RESERVATIONS)
    return placement.is_in_capacity_block or (bool(placement.reservation) and has_no_other_model)


def can_be_interrupted(placement: Placement) -> bool:
    """By a reclaim, or by its reservation's end."""
    return placement.spot or is_bound_to_reservation(placement)


def is_fixed_to_host(placement: Placement) -> bool:
    has_own_hardware = placement.accelerator is not None or Trait.METAL in placement.traits
    return has_own_hardware or bool(_NEVER_MIGRATE.fullmatch(placement.instance_type))


def _instance(request: LaunchRequest) -> Settings:
    placement = request.placement
    assert placement.boot_disk
    return {
        "name": request.name_of("vm"),
        "zone": placement.zone,
        **instance_properties(request),
        "boot_disk": {
            "auto_delete": True,
            "kms_key_self_link": request.own("disk_key"),
            "initialize_params": {
                "image": request.image.source,
                **size_and_speed(placement.boot_disk),
                "labels": request.labels(),
            },
        },
        "scratch_disks": [{"interface": "NVME"} for _ in range(added_ssd_count(placement))],
        "allow_stopping_for_update": True,
        # The provider starts only a VM that it has found running, unless it is told.
        "desired_status": "RUNNING" if request.must_start else None,
    }


def _tpu(request: LaunchRequest) -> Settings:
    placement = request.placement
    return {
        "name": request.name_of("vm"),
        "zone": placement.zone,
        "accelerator_type": placement.instance_type.removeprefix("tpu-"),
        "runtime_version": request.image.source,
        "scheduling_config": {"spot": placement.spot, "reserved": placement.reservation is not None}
        if placement.spot or placement.reservation
        else None,
        # The API reads a network back as a path, and the provider replaces the VM for any other
        # spelling. So the default one goes unnamed, and the engines look up a team's subnet.
        "network_config": {"enable_external_ips": request.options.has_public_ip},
        "service_account": guest.service_account(request),
        "tags": request.region.security_groups,
        "labels": request.vm_labels(),
        "metadata": guest.metadata_of(request),
    }


def _disk(request: LaunchRequest, role: str, disk: Disk) -> Settings:
    return {
        # A new type is a new disk, and only a new name makes the VM attach it.
        "name": request.name_of_disk(role, disk.type),
        "zone": request.placement.zone,
        **size_and_speed(disk),
        "snapshot": followed(disk.from_snapshot),
        "disk_encryption_key": disk_key(request),
        "labels": request.labels(request.disk_marks(disk)),
    }


def _attached_gpus(placement: Placement) -> list[Settings] | None:
    """GPUs that are built into a shape are never named."""
    if Trait.ATTACHED not in placement.traits or not (gpus := placement.accelerator):
        return None
    return [{"type": f"nvidia-tesla-{gpus.name.lower()}", "count": int(gpus.count)}]


def _scheduling(request: LaunchRequest) -> Settings:
    placement = request.placement
    migrates = not (placement.spot or is_fixed_to_host(placement))
    on_reclaim = "STOP" if request.stops_when_reclaimed else "DELETE"
    return {
        "provisioning_model": "SPOT"
        if placement.spot
        else "RESERVATION_BOUND"
        if is_bound_to_reservation(placement)
        else "STANDARD",
        "preemptible": placement.spot,
        "automatic_restart": not placement.spot,
        "on_host_maintenance": "MIGRATE" if migrates else "TERMINATE",
        "instance_termination_action": on_reclaim if can_be_interrupted(placement) else None,
    }


def _check_capacity_block(placement: Placement) -> None:
    if not placement.is_in_capacity_block:
        return
    # terraform-provider-google issue 24153.
    if Trait.TPU in placement.traits:
        problem = "the provider cannot name a reservation for a TPU VM, as a capacity block needs"
    elif not (placement.accelerator or placement.family == "h4d"):
        problem = f"GCP has capacity blocks for GPUs and H4D, and not for {placement.instance_type}"
    else:
        return
    raise SpecError(f"{problem}. Leave this field out.", ("reservation", "kind"))


def _reservation(placement: Placement) -> Settings | None:
    if not placement.reservation:
        return None
    target = {
        "key": "compute.googleapis.com/reservation-name",
        "values": [placement.reservation.id],
    }
    return {"type": "SPECIFIC_RESERVATION", "specific_reservation": target}


def _names_gvnic(placement: Placement) -> bool:
    """Later series have it unasked, and bare metal has an interface of its own."""
    wants_it = placement.network_tier == "best" or placement.family == "t2a"
    return wants_it and Trait.METAL not in placement.traits


def why_no_placement_policy(placement: Placement) -> str | None:
    if placement.reservation:
        return "the reservation decides where they are"
    if placement.family not in _TAKE_COMPACT_PLACEMENT:
        return f"{placement.instance_type} cannot have one"
    return None
