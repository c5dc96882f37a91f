"""AWS's answers to the resolver."""

from provider_lib.clouds.aws import disks, images, machines
from provider_lib.clouds.aws.fabric import fabric
from provider_lib.clouds.rules import CloudRules

RULES = CloudRules(
    name="aws",
    title="AWS",
    home_region="us-east-1",
    # Source: "Public IPv4 Address" in Amazon VPC's pricing.
    static_ip_usd=0.005,
    standard_families=frozenset({"m6i", "c6i", "r6i"}),
    region_of_zone=machines.region_of_zone,
    zone_mistake=machines.zone_mistake,
    retired_accelerators=machines.RETIRED_ACCELERATORS,
    reservation_kinds=("reservation", "capacity-block"),
    lifecycle=machines.lifecycle,
    why_unusable=machines.why_unusable,
    best_network="EFA",
    has_best_network=machines.has_efa,
    network_note=machines.network_note,
    fabric=fabric,
    tiers=disks.TIERS,
    unchosen_disk_types=disks.UNCHOSEN_TYPES,
    disk_support=disks.disk_support,
    why_not_disk=disks.why_not_disk,
    least_boot_gib=images.least_boot_gib,
    place_of_disk=disks.place_of_disk,
    place_of_snapshot=disks.place_of_snapshot,
)
