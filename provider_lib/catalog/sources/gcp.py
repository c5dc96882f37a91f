"""GCP: machine types and their prices, the GPUs that N1 can take, and TPU VMs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from provider_lib.catalog.accelerators import ALIASES
from provider_lib.catalog.model import MachineType, Trait
from provider_lib.catalog.sources.draft import Draft, Prices, plain_type, with_accelerator
from provider_lib.catalog.sources.folder import SourceFolder
from provider_lib.clock import HOURS_PER_MONTH

_HOME = "us-central1"
# Sold only through a reseller, or to invoiced accounts. Source: Google's "Dammam region access".
_RESTRICTED_REGIONS = {"me-central2"}
_ARM_FAMILIES = {"t2a", "c4a", "n4a", "a4x"}

# From Compute Engine's pages on accelerator-optimized machines and on provisioning models.
_NO_ON_DEMAND = re.compile(r"a3-highgpu-[124]g|a3-ultragpu-|a4-|a4x-|a5x-")
_NO_SPOT = re.compile(r"a4x-|a5x-|.*-metal$")
# How many local SSDs come with a type, and the GiB of each, where its description does not say.
# Source: Compute Engine's "About Local SSD disks".
_UNDESCRIBED_SSDS = {
    "a3-edgegpu-8g": (16, 375),
    "a3-ultragpu-8g": (32, 375),
    "a4-highgpu-8g": (32, 375),
    "a4x-highgpu-4g": (4, 3000),
    "a4x-maxgpu-4g-metal": (4, 3000),
    "z3-highmem-192-highlssd-metal": (12, 6000),
}

# For each count of a GPU, the most vCPUs and GiB of its N1 host. No other count exists.
# Source: SkyPilot's GCP catalog, and for the dates Compute Engine's end-of-support pages.
_N1_HOST_LIMITS = {
    "T4": {1: (48, 312), 2: (48, 312), 4: (96, 624)},
    "P4": {1: (24, 156), 2: (48, 312), 4: (96, 624)},
    "V100": {1: (12, 78), 2: (24, 156), 4: (48, 312), 8: (96, 624)},
    "P100": {1: (16, 104), 2: (32, 208), 4: (96, 624)},
    "K80": {1: (8, 52), 2: (16, 104), 4: (32, 208), 8: (64, 208)},
}
_N1_HOST = re.compile(r"n1-(standard|highmem|highcpu)-\d+")
_SHUT_DOWN = {"P100": date(2026, 9, 15), "K80": date(2024, 5, 1)}

# GiB for each chip, from Cloud TPU's page for each version.
_TPU_MEMORY_GIB = {"v2": 16, "v3": 32, "v4": 32, "v5litepod": 16, "v5p": 95, "v6e": 32}
# SkyPilot's catalog writes this, whatever the size of the slice, where it found no price.
_TPU_PLACEHOLDER_USD = 700

# Each meter's disk in the price list, and its column there.
_DISK_METERS = {
    "pd-standard.gib": ("hdd", "month"),
    "pd-balanced.gib": ("balanced", "month"),
    "pd-ssd.gib": ("ssd", "month"),
    "pd-extreme.gib": ("extreme", "month"),
    "hyperdisk-extreme.gib": ("hyperdisk-extreme", "month"),
    "snapshot.gib": ("snapshot", "month"),
    "local-ssd.gib": ("local", "month"),
    "local-ssd.spot_gib": ("local", "month_spot"),
}
# Meters with a published price in us-central1 alone, and the meter that scales it elsewhere.
_HOME_DISK_METERS = {
    "Extreme provisioned IOPS": ("pd-extreme.iops", "pd-extreme.gib"),
    "Hyperdisk Extreme provisioned IOPS": ("hyperdisk-extreme.iops", "hyperdisk-extreme.gib"),
    "Hyperdisk Balanced provisioned space": ("hyperdisk-balanced.gib", "hyperdisk-extreme.gib"),
    "Hyperdisk Balanced provisioned IOPS": ("hyperdisk-balanced.iops", "hyperdisk-extreme.gib"),
    "Hyperdisk Balanced provisioned throughput": (
        "hyperdisk-balanced.mibps",
        "hyperdisk-extreme.gib",
    ),
}


class _Sales(NamedTuple):
    zones: dict[str, set[str]]
    on_demand: dict[str, float]
    spot: dict[str, float]


def draft(sources: SourceFolder) -> Draft:
    pricing = sources.yaml("gcp/pricing.yml.gz")
    # The file is another project's, and may stand still: only its own date says how old it is.
    result = Draft(str(datetime.fromtimestamp(pricing["about"]["timestamp"], UTC).date()))
    for name, region in pricing["region"].items():
        access = "restricted" if name in _RESTRICTED_REGIONS else "open"
        place = "US" if name.startswith("us-") else region["location"]
        result.add_region(name, region["location"], place, access)

    priced = pricing["compute"]["instance"]
    listed = sources.json("gcp/machine_types.json.gz")
    for item in listed:
        _add_machine(result, item, priced.get(item["name"], {}))
    for name in priced.keys() - {item["name"] for item in listed}:
        result.drop(name, "", "priced but not a machine type")

    accelerators = _accelerator_sales(sources.csv("gcp/vms.csv.gz"))
    _add_n1_gpus(result, accelerators)
    for (name, _), sales in accelerators.items():
        if name.startswith("tpu-"):
            _add_tpu(result, name, sales)

    _add_disk_rates(result, pricing, sources.json("gcp/disk_prices_us_central1.json"))
    return result


def _add_machine(result: Draft, item: Mapping[str, Any], priced: Mapping[str, Any]) -> None:
    name, family, specs = item["name"], item["family"], item["specs"]
    traits = {
        Trait.SHARED_CORE: specs["isSharedCpu"],
        Trait.METAL: name.endswith("-metal"),
        Trait.NO_ON_DEMAND: _NO_ON_DEMAND.match(name),
        Trait.NO_SPOT: _NO_SPOT.match(name),
    }
    is_arm = specs["architecture"] == "ARM64" or family in _ARM_FAMILIES
    memory_gib = round(specs["memoryMb"] / 1024, 2)
    machine = plain_type(
        name, family, specs["guestCpus"], memory_gib, "arm64" if is_arm else "x86_64", traits
    )
    ssd_count, ssd_gib = _local_ssds(item, priced)
    machine = machine._replace(
        max_data_disks=specs["maximumPersistentDisks"] - 1,
        local_ssd_gib=ssd_gib,
        local_ssd_count=ssd_count,
    )
    if specs["accelerators"]:
        device = specs["accelerators"][0]
        api_name = device["guestAcceleratorType"]
        if not api_name.startswith("nvidia-"):
            result.drop(name, "", "TPU host type")
            return
        # The API counts a share of a GPU as one; only the description has the share.
        share = re.search(r"\b1/(\d+) NVIDIA", item["description"])
        count = 1 / int(share[1]) if share else device["guestAcceleratorCount"]
        gpu = ALIASES.get(api_name) or api_name.removeprefix("nvidia-").upper()
        machine = with_accelerator(machine, gpu, count, kind=Trait.NVIDIA)
    costs = priced.get("cost", {})
    result.add_type(
        machine, _by_region(item["zones"]), _column(costs, "hour"), _column(costs, "hour_spot")
    )


def _local_ssds(item: Mapping[str, Any], priced: Mapping[str, Any]) -> tuple[int, int]:
    """How many come with the type, and their GiB in all."""
    name = item["name"]
    count, each_gib = _UNDESCRIBED_SSDS.get(name, (0, 375))
    if described := re.search(r"(\d+) local SSD", item["description"], re.IGNORECASE):
        count, each_gib = int(described[1]), 3000 if item["family"] == "z3" else 375
    total_gib = priced.get("local-ssd", count * each_gib)
    return count or total_gib // each_gib, total_gib


def _accelerator_sales(rows: Iterable[Mapping[str, str]]) -> dict[tuple[str, int], _Sales]:
    """By name and count. A price is for the whole count, without a host."""
    found = defaultdict(lambda: _Sales(defaultdict(set), {}, {}))
    for row in rows:
        if row["InstanceType"]:
            continue
        sales = found[row["AcceleratorName"], int(float(row["AcceleratorCount"]))]
        region = row["Region"]
        sales.zones[region].add(row["AvailabilityZone"])
        for prices, usd in ((sales.on_demand, row["Price"]), (sales.spot, row["SpotPrice"])):
            if usd:
                prices[region] = max(float(usd), prices.get(region, 0))
    return dict(found)


def _add_n1_gpus(result: Draft, accelerators: Mapping[tuple[str, int], _Sales]) -> None:
    hosts = [host for host in result.types.values() if _N1_HOST.fullmatch(host.name)]
    for gpu, limits in _N1_HOST_LIMITS.items():
        for count, (most_vcpus, most_gib) in limits.items():
            sales = accelerators.get((gpu, count), _Sales({}, {}, {}))
            prices = result.believable(f"{gpu}:{count}", sales.on_demand, sales.spot)
            for host in hosts:
                if (host.vcpus or 0) <= most_vcpus and (host.memory_gib or 0) <= most_gib:
                    machine = with_accelerator(host, gpu, count)._replace(
                        key=f"{host.name}+{gpu}:{count}", retires_on=_SHUT_DOWN.get(gpu)
                    )
                    _add_attached(result, machine, sales.zones, *prices)


def _add_attached(
    result: Draft,
    machine: MachineType,
    gpu_zones: Mapping[str, set[str]],
    gpu_on_demand: Prices,
    gpu_spot: Prices,
) -> None:
    zones, on_demand, spot = {}, {}, {}
    for host in () if machine.retires_on else result.offers[machine.name]:
        region = host.region
        if both := gpu_zones.get(region, set()).intersection(host.zones):
            zones[region] = both
            if host.on_demand_usd and region in gpu_on_demand:
                on_demand[region] = host.on_demand_usd + gpu_on_demand[region]
            if host.spot_usd and region in gpu_spot:
                spot[region] = host.spot_usd + gpu_spot[region]
    traits = {Trait.ATTACHED, Trait.DELISTED} if machine.retires_on else {Trait.ATTACHED}
    result.add_type(machine._replace(traits=machine.traits | traits), zones, on_demand, spot)


def _add_tpu(result: Draft, name: str, sales: _Sales) -> None:
    version = name.split("-")[1]
    for prices in (sales.on_demand, sales.spot):
        for region, usd in list(prices.items()):
            if usd == _TPU_PLACEHOLDER_USD:
                result.drop(name, region, "placeholder price", f"{usd:g}")
                del prices[region]
    machine = plain_type(name, f"tpu-{version}", None, None, "x86_64", {})
    memory_gib = _TPU_MEMORY_GIB.get(version)
    result.add_type(
        with_accelerator(machine, name, 1, kind=Trait.TPU, memory_gib=memory_gib), *sales
    )


def _add_disk_rates(
    result: Draft, pricing: Mapping[str, Any], home_rates: Iterable[Mapping[str, Any]]
) -> None:
    for meter, (disk, column) in _DISK_METERS.items():
        for region, usd in _column(pricing["compute"]["storage"][disk]["cost"], column).items():
            result.add_rate(region, meter, usd / HOURS_PER_MONTH)
    home_usd = {rate["name"]: rate["usd"] for rate in home_rates}
    for name, (meter, like) in _HOME_DISK_METERS.items():
        result.add_rate(_HOME, meter, home_usd[name])
        result.estimate_rate(meter, pricing["region"], home=_HOME, like=like)


def _column(costs: Mapping[str, Mapping[str, float]], column: str) -> Prices:
    return {region: cost[column] for region, cost in costs.items() if column in cost}


def _by_region(zones: Iterable[str]) -> dict[str, list[str]]:
    by_region = defaultdict(list)
    for zone in zones:
        by_region[zone.rpartition("-")[0]].append(zone)
    return by_region
