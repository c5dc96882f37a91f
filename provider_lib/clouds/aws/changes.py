"""What each edit does on EC2 and EBS."""

from provider_lib.clouds.aws.fabric import why_no_placement_group
from provider_lib.clouds.changes import Effect, OptionValues, Row, Table
from provider_lib.placement import Placement

_PLAN = "the aws provider's plan"
_DOCS = "the aws provider's page on aws_instance"
_SPOT = "EC2's user guide, on stopping and resizing Spot Instances"


def _has_mounts(placed: Placement) -> bool:
    return bool(placed.local_disk) or any(disk.mount for disk in placed.data_disks)


def _takes_a_placement_group(placed: Placement, options: OptionValues) -> bool:
    return not why_no_placement_group(placed, stops_when_reclaimed="on_interruption" in options)


def _cannot_stop(placed: Placement, options: OptionValues) -> bool:
    return placed.spot and "on_interruption" not in options


# fmt: off
TABLE = Table(
    rows=(
        Row(Effect.NOTHING, "ssh_user", _PLAN),
        Row(Effect.UPDATE, "disk_size disk_tier disk_iops data_disks data_disks.size "
            "data_disks.tier data_disks.iops data_disks.retain local_disk accelerators labels "
            "ports allow_from static_ip identity security_groups cluster extra.vm.disable_api_stop "
            "extra.vm.disable_api_termination extra.vm.instance_initiated_shutdown_behavior "
            "extra.vm.monitoring extra.vm.source_dest_check", _PLAN),
        Row(Effect.RESTART, "instance_type mount ssh_public_key autostop", _DOCS,
            properties="instance_type user_data"),
        Row(Effect.RESTART, "ssh_user", _DOCS, "it has mounts, whose owner its user data names",
            only_if=lambda placed, _: _has_mounts(placed)),
        Row(Effect.RESTART, "reservation", "EC2's ModifyInstanceCapacityReservationAttributes",
            properties="capacity_reservation_specification"),
        Row(Effect.REPLACE, "spot network subnet disk_key adopted "
            "extra.vm.ebs_optimized extra.vm.placement_group extra.vm.private_ip "
            "extra.vm.tenancy", _PLAN),
        Row(Effect.REPLACE, "on_interruption", _PLAN, pinned=True),
        Row(Effect.REPLACE, "security_groups", "EC2's RunInstances, on network interfaces",
            "it has an EFA, whose groups are in its launch template",
            only_if=lambda placed, _: placed.network_tier == "best"),
        Row(Effect.REPLACE, "user_data", 'cloud-init\'s "First boot determination"'),
        Row(Effect.REPLACE, "image", _PLAN, marks="tags.vmfit-image"),
        Row(Effect.REPLACE, "ssh_public_key", _PLAN, "it boots your own image", on_own_image=True),
        Row(Effect.REPLACE, "ssh_public_key", _PLAN, "it has the boot script of 0.1.0",
            on_first_script=True, milder=("Terraform", Effect.RESTART)),
        Row(Effect.REPLACE, "mount ssh_public_key", _SPOT,
            "it is spot with on_interruption: delete, which cannot stop", only_if=_cannot_stop),
        Row(Effect.REPLACE, "ssh_user", _SPOT, "it has mounts and cannot stop",
            only_if=lambda placed, options: _has_mounts(placed) and _cannot_stop(placed, options)),
        Row(Effect.REPLACE, "cluster", _PLAN, "its type takes a placement group",
            only_if=_takes_a_placement_group),
        Row(Effect.REPLACE, "reservation", _PLAN, "it enters or leaves a Capacity Block",
            lambda placed: placed.is_in_capacity_block, pinned=True),
        Row(Effect.REPLACE, "instance_type", _SPOT, "it is spot",
            lambda placed: placed.instance_type if placed.spot else None, pinned=True),
        Row(Effect.REPLACE, "network_tier", "an EFA comes only from a launch template",
            fact=lambda placed: placed.network_mark, pinned=True, marks="tags.vmfit-network"),
        Row(Effect.REPLACE, "public_ip", _DOCS, pinned=True, marks="tags.vmfit-public-ip"),
    ),
    group_rows=(
        Row(Effect.REPLACE, "image", _PLAN),
        Row(Effect.REPLACE, "zones", "the Auto Scaling guide, on the AZRebalance process",
            "the group itself replaces members to even out its zones",
            milder=("Pulumi and Terraform", Effect.UPDATE)),
    ),
    # Source: EC2's ModifyVolume, which takes any type but the old magnetic one.
    converts=lambda before, after: "standard" not in (before.type, after.type),
    # Source: modifyInstanceAttributeWithStopStart, in the provider.
    starts_what_is_stopped=True,
)
# fmt: on
