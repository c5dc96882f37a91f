"""Azure's answers to the resolver."""

from provider_lib.clouds.azure import disks, fleets, images, machines
from provider_lib.clouds.rules import CloudRules, nothing

RULES = CloudRules(
    name="azure",
    title="Azure",
    home_region="eastus",
    # Source: "Public IP Addresses pricing", for a Standard address.
    static_ip_usd=0.005,
    stops_through_identity=True,  # Source: "States and billing status of Azure Virtual Machines".
    standard_families=frozenset({"Dv5", "Dsv5", "Ev5", "Esv5", "Dlsv5"}),
    region_of_zone=nothing,
    retired_accelerators=machines.RETIRED_ACCELERATORS,
    lifecycle=machines.lifecycle,
    why_not_in_market=machines.why_not_in_market,
    best_network="InfiniBand",
    has_best_network=machines.has_infiniband,
    fleet_limit=fleets.limit,
    why_not_in_group=fleets.why_not_in_group,
    tiers=disks.TIERS,
    unchosen_disk_types=disks.UNCHOSEN_TYPES,
    disk_support=disks.disk_support,
    why_not_disk=disks.why_not_disk,
    why_disk_is_doubtful=disks.why_doubtful,
    least_boot_gib=images.least_boot_gib,
    place_of_disk=disks.place_of_disk,
    place_of_snapshot=disks.place_of_snapshot,
)
