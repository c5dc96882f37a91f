"""GCP's answers to the resolver."""

from provider_lib.clouds.gcp import disks, images, local_ssd, machines, tpu_zones
from provider_lib.clouds.gcp.fabric import fabric
from provider_lib.clouds.rules import CloudRules

RULES = CloudRules(
    name="gcp",
    title="GCP",
    home_region="us-central1",
    # Source: "External IP address pricing" in Virtual Private Cloud's pricing.
    static_ip_usd=0.005,
    standard_families=frozenset({"n2"}),
    region_of_zone=machines.region_of_zone,
    retired_accelerators=machines.RETIRED_ACCELERATORS,
    reservation_kinds=("reservation", "capacity-block"),
    lifecycle=machines.lifecycle,
    why_not_in_market=machines.why_not_in_market,
    why_doubtful_in=tpu_zones.why_doubtful_in,
    host_limit=machines.host_limit,
    best_network="Tier_1 networking",
    has_best_network=machines.has_best_network,
    network_note=machines.network_note,
    fabric=fabric,
    tiers=disks.TIERS,
    unchosen_disk_types=disks.UNCHOSEN_TYPES,
    disk_support=disks.disk_support,
    why_not_disk=disks.why_not_disk,
    least_boot_gib=images.least_boot_gib,
    place_of_disk=disks.place_of_disk,
    place_of_snapshot=disks.place_of_snapshot,
    local_ssds=local_ssd.local_ssds,
    local_ssd_meters=local_ssd.local_ssd_meters,
)
