"""What a regional managed instance group with instance flexibility is sent."""

from provider_lib.catalog.model import Trait
from provider_lib.clouds.gcp import guest, launch, local_ssd
from provider_lib.clouds.gcp.machines import takes_tier_1
from provider_lib.clouds.gcp.names import device_of
from provider_lib.clouds.groups import Members, group_name, group_notes
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.placement import Disk, Placement

# Our own bound. The limitations in "About instance flexibility in MIGs" have none.
_MOST_TYPES = 10
_LOCAL_SSD = {
    "type": "SCRATCH",
    "disk_type": "local-ssd",
    "disk_size_gb": local_ssd.DEVICE_GIB,
    "interface": "NVME",
}


def most_types(placement: Placement) -> int:
    """GPUs and SSDs that are added to a host do not suit every type, so they keep to one."""
    has_additions = Trait.ATTACHED in placement.traits or launch.added_ssd_count(placement)
    return 1 if has_additions or placement.reservation else _MOST_TYPES


def template_facts(placement: Placement) -> object:
    is_best = placement.network_tier == "best"
    return launch.is_fixed_to_host(placement), is_best and takes_tier_1(
        placement.instance_type, placement.vcpus
    )


def group(request: LaunchRequest, members: Members) -> Settings:
    placement, notes = request.placement, group_notes(request)
    zones = list(members.zones or filter(None, [placement.zone]))
    selections = [
        {"name": name, "machine_types": [name], "rank": rank}
        for rank, name in enumerate(members.instance_types, 1)
    ]
    return {
        "template": _template(request),
        "group": {
            "name": group_name(request),
            "base_instance_name": request.name_of("vm"),
            "region": placement.region,
            "target_size": members.count,
            "distribution_policy_zones": zones,
            # Instance flexibility rules out an even spread, and the moving of members to keep one.
            # Source: Compute Engine's "Add instance flexibility".
            "distribution_policy_target_shape": "BALANCED" if len(zones) > 1 else "ANY_SINGLE_ZONE",
            "instance_flexibility_policy": {"instance_selections": selections}
            if len(selections) > 1
            else None,
            "update_policy": {
                "type": "OPPORTUNISTIC",
                "minimal_action": "REPLACE",
                "instance_redistribution_type": "NONE",
                "max_surge_fixed": 0,
                "max_unavailable_fixed": len(zones),
            },
        },
        "ssh_user": request.ssh_user,
        "notes": [*notes, *filter(None, [request.naming_note()]), *guest.notes_of(request)],
    }


def _template(request: LaunchRequest) -> Settings:
    def member_disk(disk: Disk, device: str | None = None) -> Settings:
        return {
            "boot": device is None,
            "source_image": None if device else request.image.source,
            "device_name": device,
            "disk_type": disk.type,
            "disk_size_gb": disk.size_gib,
            "provisioned_iops": disk.iops,
            "provisioned_throughput": disk.throughput,
            "disk_encryption_key": launch.disk_key(request),
            "labels": request.labels(),
            "auto_delete": True,
        }

    placement, properties = request.placement, launch.instance_properties(request)
    assert placement.boot_disk
    if placement.spot:
        # A group refuses DELETE, and makes a stopped member again itself.
        properties["scheduling"]["instance_termination_action"] = "STOP"
    return {
        # A template cannot change, so the next must exist beside the one in use.
        "name_prefix": f"{request.name_of('vm')}-",
        "region": placement.region,
        **properties,
        "disks": [
            member_disk(placement.boot_disk),
            *(member_disk(disk, device_of(disk)) for disk in placement.data_disks),
            *(_LOCAL_SSD for _ in range(launch.added_ssd_count(placement))),
        ],
    }
