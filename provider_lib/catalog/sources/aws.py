"""AWS: DescribeInstanceTypes and its offerings, joined with the price feeds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from provider_lib.catalog.accelerators import ALIASES
from provider_lib.catalog.model import MachineType, Trait
from provider_lib.catalog.sources.draft import BYTES_PER_MIB, Draft, plain_type, with_accelerator
from provider_lib.catalog.sources.folder import SourceFolder
from provider_lib.clock import HOURS_PER_MONTH

# Every region opened since 2019-03-20 is opt-in (the Regions table of the AWS documentation).
_OPEN_REGIONS = re.compile(
    r"us-(east|west)-[12]|ca-central-1|sa-east-1|eu-(west-[123]|central-1|north-1)"
    r"|ap-(northeast-[123]|southeast-[12]|south-1)"
)
_COMMERCIAL_REGION = re.compile(r"[a-z]{2}-[a-z]+-\d+")

_DEVICE_LISTS = (
    ("GpuInfo", "Gpus"),
    ("NeuronInfo", "NeuronDevices"),
    ("InferenceAcceleratorInfo", "Accelerators"),
    ("FpgaInfo", "Fpgas"),
    ("MediaAcceleratorInfo", "Accelerators"),
)
_MAKERS = {"NVIDIA": Trait.NVIDIA, "AMD": Trait.AMD_GPU, "Annapurna": Trait.NEURON}

_ACCELERATED_FAMILY = re.compile(r"(p|g|gr|inf|trn|dl|f|vt)\d")
# Neither the API nor the price list names these types' devices. Most are delisted.
_UNDESCRIBED_DEVICES = {
    "trn2u": ("Trainium2", {"48xlarge": 16}),
    "g2": ("K520", {"2xlarge": 1, "8xlarge": 4}),
    "g3": ("M60", {"4xlarge": 1, "8xlarge": 2, "16xlarge": 4}),
    "g3s": ("M60", {"xlarge": 1}),
    "g4ad": ("V520", {"xlarge": 1, "2xlarge": 1, "4xlarge": 1, "8xlarge": 2, "16xlarge": 4}),
    "p2": ("K80", {"xlarge": 1, "8xlarge": 8, "16xlarge": 16}),
    "p3": ("V100", {"2xlarge": 1, "8xlarge": 4, "16xlarge": 8}),
    "f1": ("VU9P", {"2xlarge": 1, "4xlarge": 2, "16xlarge": 8}),
    "dl1": ("Gaudi", {"24xlarge": 8}),
}

# Each meter's name in the EBS feed, and how many of our units the feed's unit holds.
_DISK_METERS = {
    "gp3.gib": ("Storage General Purpose gp3 GB Mo", 1),
    "gp3.iops": ("Provisioned EBS IOPS gp3 Volumes per IOPS Mo", 1),
    "gp3.mibps": ("Provisioned Throughput gp3 per GiBps mo", 1024),
    "io2.gib": ("Storage Provisioned IOPS io2 GB month", 1),
    "io2.iops1": ("Provisioned EBS IOPS io2 Volumes per IOPS Mo", 1),
    "io2.iops2": ("Provisioned EBS IOPS Tier 2 io2 Volumes per IOPS Mo", 1),
    "io2.iops3": ("Provisioned EBS IOPS Tier 3 io2 Volumes per IOPS Mo", 1),
    "snapshot.gib": ("Storage Snapshot Amazon S3 GB Mo", 1),
    # vmfit makes none of these, but a VM that it adopts may have them.
    "gp2.gib": ("Storage General Purpose gp2 GB Mo", 1),
    "io1.gib": ("Storage Provisioned IOPS io1 GB Mo", 1),
    "io1.iops": ("Provisioned EBS IOPS io1 Volumes per IOPS Mo", 1),
    "st1.gib": ("Storage Throughput Optimized HDD st1 GB Mo", 1),
    "sc1.gib": ("Storage Cold HDD sc1 GB Mo", 1),
    "standard.gib": ("Storage Magnetic standard GB Mo", 1),
}


def draft(sources: SourceFolder) -> Draft:
    price_lists = sources.names("aws/ondemand_prices")
    result = Draft(max(map(sources.date_of, price_lists)))
    codes = region_codes(sources.json("aws/locations.json"))

    zones = defaultdict(lambda: defaultdict(list))
    for row in sources.csv("aws/offerings_by_zone_id.csv.gz"):
        zones[row["instance_type"]][row["region"]].append(row["zone_id"])
    verified = {region for by_region in zones.values() for region in by_region}
    for title, code in codes.items():
        access = "open" if _OPEN_REGIONS.fullmatch(code) else "opt-in"
        result.add_region(code, _spelled_out(title), title, access, verified=code in verified)
    codes = {_spelled_out(title): code for title, code in codes.items()}

    machines = {
        name: _machine_type(item)
        for name, item in sources.json("aws/instance_types.json.gz").items()
    }
    on_demand = defaultdict(dict)
    for price_list in sorted(price_lists, key=sources.date_of):
        for name, title, usd, vcpus, memory_gib in _priced(sources, price_list):
            if code := codes.get(_spelled_out(title)):
                on_demand[name][code] = float(usd)
                if name not in machines:
                    machines[name] = _delisted_type(name, float(vcpus), float(memory_gib))

    spot = _spot_prices(sources.json("aws/spot_prices.json.gz"))
    for name, machine in machines.items():
        if known := _with_undescribed_device(machine):
            result.add_type(known, zones[name], on_demand[name], spot[name])
        else:
            result.drop(name, "", "accelerator unknown")
    _add_disk_rates(result, sources.json("aws/ebs_prices.json.gz"), codes)
    return result


def region_codes(locations: Mapping[str, Any]) -> dict[str, str]:
    """By title. Leaves out Local Zones, Wavelength, GovCloud and the sovereign clouds."""
    return {
        title: place["code"]
        for title, place in locations.items()
        if place["type"] == "AWS Region" and _COMMERCIAL_REGION.fullmatch(place["code"])
    }


def _machine_type(item: Mapping[str, Any]) -> MachineType:
    """From one item of DescribeInstanceTypes."""
    name = item["InstanceType"]
    architectures = " ".join(item["ProcessorInfo"]["SupportedArchitectures"])
    markets = item["SupportedUsageClasses"]
    traits = {
        Trait.BURSTABLE: item["BurstablePerformanceSupported"] or name.startswith("t1."),
        Trait.METAL: item["BareMetal"],
        Trait.MAC: "_mac" in architectures,
        Trait.NO_SPOT: "spot" not in markets,
        Trait.NO_ON_DEMAND: "on-demand" not in markets,
        Trait.CAPACITY_BLOCK: "capacity-block" in markets,
        Trait.NITRO: item.get("Hypervisor") != "xen",  # Bare metal has none, and is all Nitro.
        Trait.EFA: item["NetworkInfo"]["EfaSupported"],
        Trait.CLUSTER: "cluster" in item["PlacementGroupInfo"]["SupportedStrategies"],
    }
    ebs = item["EbsInfo"].get("EbsOptimizedInfo", {})
    attachments = item["EbsInfo"].get("MaximumEbsAttachments")
    ssds = [d for d in item.get("InstanceStorageInfo", {}).get("Disks", []) if d["Type"] == "ssd"]
    machine = plain_type(
        name,
        name.partition(".")[0],
        item["VCpuInfo"]["DefaultVCpus"],
        round(item["MemoryInfo"]["SizeInMiB"] / 1024, 2),
        "arm64" if "arm64" in architectures else "x86_64",
        traits,
    )._replace(
        max_iops=ebs.get("MaximumIops"),
        baseline_iops=ebs.get("BaselineIops"),
        max_throughput_mibps=_mibps(ebs.get("MaximumThroughputInMBps")),
        baseline_throughput_mibps=_mibps(ebs.get("BaselineThroughputInMBps")),
        max_data_disks=attachments and attachments - 1,
        local_ssd_gib=sum(ssd["Count"] * ssd["SizeInGB"] for ssd in ssds) * 10**9 // 2**30,
        local_ssd_count=sum(ssd["Count"] for ssd in ssds),
        network_cards=item["NetworkInfo"]["MaximumNetworkCards"],
    )
    for section, listing in _DEVICE_LISTS:
        if devices := item.get(section, {}).get(listing):
            return _with_device(machine, devices[0], section)
    return machine


def _with_device(machine: MachineType, device: Mapping[str, Any], section: str) -> MachineType:
    # A share of a GPU has had a Count of both 0 and 1.
    share = device.get("GpuPartitionSize", 1)
    count = share if share < 1 else device["Count"]
    whole_gib = round(device["MemoryInfo"]["SizeInMiB"] / 1024 / share)
    name = ALIASES.get(f"{device['Name']}-{whole_gib}GB".lower()) or ALIASES.get(
        device["Name"].lower()
    )
    if name:
        return with_accelerator(machine, name, count)
    kind = Trait.NEURON if section == "NeuronInfo" else _MAKERS.get(device.get("Manufacturer", ""))
    name = re.sub(r"[^\w-]", "", device["Name"])
    return with_accelerator(machine, name, count, kind=kind, memory_gib=whole_gib)


def _delisted_type(name: str, vcpus: float, memory_gib: float) -> MachineType:
    family, _, size = name.partition(".")
    arch = "arm64" if re.match(r"a1$|[a-z]+\dg", family) else "x86_64"
    traits = {Trait.DELISTED: True, Trait.METAL: "metal" in size}
    return plain_type(name, family, vcpus, memory_gib, arch, traits)


def _with_undescribed_device(machine: MachineType) -> MachineType | None:
    """None rather than an accelerated type that would pass for a plain one."""
    if machine.accelerator or not _ACCELERATED_FAMILY.match(machine.family):
        return machine
    device, counts = _UNDESCRIBED_DEVICES.get(machine.family, ("", {}))
    count = counts.get(machine.name.partition(".")[2])
    return with_accelerator(machine, device, count) if count else None


def _priced(sources: SourceFolder, name: str) -> Iterator[tuple[str, str, str, str, str]]:
    """Type, region title, price, vCPUs and GiB, from a table of all regions or one's own feed."""
    if ".csv" in name:
        for row in sources.csv(name):
            yield (
                row["instance_name"],
                row["region"],
                row["hourly_cost"],
                row["vcpus"],
                row["memory_gb"],
            )
        return
    for title, items in sources.json(name)["regions"].items():
        for item in items.values():
            memory_gib = item["Memory"].removesuffix(" GiB").replace(",", "")
            yield item["Instance Type"], title, item["price"], item["vCPU"], memory_gib


def _spot_prices(feed: Mapping[str, Any]) -> defaultdict[str, dict[str, float]]:
    prices = defaultdict(dict)
    for region in feed["config"]["regions"]:
        for size in (size for group in region["instanceTypes"] for size in group["sizes"]):
            for column in size["valueColumns"]:
                usd = column["prices"]["USD"]
                if column["name"] == "linux" and not usd.startswith("N/A"):
                    prices[size["size"]][region["region"]] = float(usd)
    return prices


def _add_disk_rates(result: Draft, feed: Mapping[str, Any], codes: Mapping[str, str]) -> None:
    for title, rates in feed["regions"].items():
        for meter, (rate, units) in _DISK_METERS.items():
            if rate in rates and (code := codes.get(_spelled_out(title))):
                result.add_rate(code, meter, float(rates[rate]["price"]) / units / HOURS_PER_MONTH)
    for meter in _DISK_METERS:
        if meter.startswith(("gp3.", "io2.")):
            result.estimate_rate(meter, codes.values(), home="us-east-1", like="gp3.gib")


def _spelled_out(title: str) -> str:
    """The lists disagree on "EU (Spain)" and "Europe (Spain)"."""
    return title.replace("EU (", "Europe (")


def _mibps(megabytes_per_second: float | None) -> int | None:
    return int(megabytes_per_second * 1e6 / BYTES_PER_MIB) if megabytes_per_second else None
