"""What an Auto Scaling group with mixed instances is sent."""

from collections.abc import Mapping
from typing import Any

from provider_lib.clouds import boot
from provider_lib.clouds.aws import launch
from provider_lib.clouds.aws.names import device_of
from provider_lib.clouds.groups import Members, group_name, group_notes
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.errors import SpecError
from provider_lib.placement import Disk, Placement
from provider_lib.spec.inputs import then

# Every image of ours has it. The team's own is looked up.
_ROOT_DEVICE = "/dev/sda1"


def most_types(placement: Placement) -> int:
    """Source: the Auto Scaling API's `LaunchTemplateOverrides`."""
    return 1 if placement.reservation else 40


def template_facts(placement: Placement) -> object:
    return None


def group(request: LaunchRequest, members: Members) -> Settings:
    placement, notes = request.placement, group_notes(request)
    if placement.spot and request.stops_when_reclaimed:
        problem = "an Auto Scaling group cannot stop a spot machine. Use delete."
        raise SpecError(problem, ("on_interruption",))
    zones = list(members.zones or filter(None, [placement.zone]))
    if not zones and request.subnet is None:
        raise SpecError(
            f"an Auto Scaling group needs zones, and the catalog has none for {placement.region}. "
            "List your subnets under aws.regions, or use numbered machines.",
            ("managed",),
        )
    tags = launch.vm_tags(request, " ".join(zones))
    least, most = members.bounds or (members.count, members.count)
    is_mixed = placement.reservation is None
    return {
        "image": launch.image(request),
        "zone_ids": zones,
        "security_groups": request.region.security_groups,
        "key_login": launch.key_login(request),
        "template": _template(request, tags) | _reserved(request),
        "group": {
            "name": group_name(request),
            "min_size": least,
            "max_size": most,
            "desired_capacity": members.count,
            "vpc_zone_identifiers": None
            if request.subnet is None
            else [request.region.subnet_in(zone) for zone in zones or [None]],
            "mixed_instances_policy": _mix(request, members) if is_mixed else None,
            "capacity_rebalance": placement.spot,
            # Else the provider gives up at the first failed launch, while the group goes on to its
            # other types and zones. With none to go on to, the cloud's own words are quicker.
            "ignore_failed_scaling_activities": len(members.instance_types) > 1 or len(zones) > 1,
            "tags": _each_tag(tags),
        },
        "ssh_user": request.ssh_user,
        "notes": notes,
    }


def _template(request: LaunchRequest, tags: Any) -> Settings:
    def mapping(device: str, disk: Disk) -> Settings:
        flags = {"encrypted": "true", "delete_on_termination": "true"}
        return {"device_name": device, "ebs": launch.ebs(request, disk) | flags}

    placement, image = request.placement, launch.image(request)
    identity = launch.instance_profile(request)
    assert placement.boot_disk
    return {
        "name": request.name_of("template"),
        # EC2 reads the parameter as it launches each member, so the template never changes.
        "image_id": f"resolve:ssm:{path}" if (path := image["ssm_parameter"]) else image["ami"],
        "instance_type": placement.instance_type,
        "iam_instance_profile": None if identity is None else {"name": identity},
        "block_device_mappings": [
            mapping(_ROOT_DEVICE, placement.boot_disk),
            *(mapping(device_of(disk), disk) for disk in placement.data_disks),
        ],
        "network_interfaces": launch.network_interfaces(request, None),
        "metadata_options": launch.IMDS_V2,
        "user_data": then(launch.user_data(request), lambda text: text and boot.to_base64(text)),
        "tag_specifications": [
            {"resource_type": kind, "tags": tags} for kind in ("instance", "volume")
        ],
        "update_default_version": True,
        "tags": tags,
    }


def _reserved(request: LaunchRequest) -> Settings:
    """Spot is for the group's mix to ask for, never the template."""
    return {
        "instance_market_options": None if request.placement.spot else launch.market(request),
        "capacity_reservation_specification": launch.reservation(request),
    }


def _mix(request: LaunchRequest, members: Members) -> Settings:
    return {
        "instances_distribution": {
            "on_demand_allocation_strategy": "prioritized",
            "on_demand_percentage_above_base_capacity": 0 if request.placement.spot else 100,
            "spot_allocation_strategy": "capacity-optimized-prioritized",
        },
        "launch_template": {
            "overrides": [{"instance_type": name} for name in members.instance_types]
        },
    }


def _each_tag(tags: Any) -> Any:
    def listed(known: Mapping[str, Any]) -> list[Settings]:
        return [
            {"key": key, "value": value, "propagate_at_launch": False}
            for key, value in known.items()
        ]

    return listed(tags) if isinstance(tags, Mapping) else then(tags, listed)
