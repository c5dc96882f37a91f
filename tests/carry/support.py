"""Machines that are named after their clouds, and the data on their stand-in disks."""

from pathlib import Path

from tests.support import SSH_KEY

DYING = Path(__file__).with_name("dying.py")
REGIONS = {"aws": "us-east-1", "gcp": "us-central1", "azure": "eastus2"}
ZONES = {
    "aws": ("use1-az1", "use1-az2", "use1-az4"),
    "gcp": ("us-central1-a", "us-central1-b", "us-central1-c"),
    "azure": ("1", "2", "3"),
}
DISKS = [
    {"name": "wal", "size": 20, "mount": "/srv/Wal.1"},
    {"size": 50, "mount": "/data", "retain": True},
]


def fields_of(cloud, *zone_numbers, **more):
    zones = [ZONES[cloud][number] for number in zone_numbers]
    place = {"clouds": cloud, "regions": REGIONS[cloud], "zones": zones}
    return place | {"cpus": 2, "ssh_public_key": SSH_KEY, "data_disks": DISKS, **more}


def place_of(cloud, zone_number):
    return f"{cloud}/{REGIONS[cloud]}/{ZONES[cloud][zone_number]}"


def carry_flags(names):
    return [f"--carry={name}" for name in names]


def data_disks(sandbox, cloud):
    """All that the cloud has, attached or not."""
    return sandbox.storage(cloud, {}).disks(_area(sandbox, cloud), "vmfit-slot")


def snapshots(sandbox, cloud):
    return [one for one in sandbox.resources(cloud) if one.type.endswith(":Snapshot")]


def attached(sandbox, cloud):
    """By slot, the id of each disk that a VM has."""
    disks = data_disks(sandbox, cloud)
    return {one.labels["vmfit-slot"]: one.id for one in disks if one.is_attached}


def write(sandbox, cloud, text):
    """Gives what each disk now holds, by slot."""
    for slot, disk_id in attached(sandbox, cloud).items():
        sandbox.write(disk_id, f"{text} on {cloud} {slot}")
    return contents(sandbox, cloud)


def contents(sandbox, cloud):
    return {slot: sandbox.read(disk_id) for slot, disk_id in attached(sandbox, cloud).items()}


def _area(sandbox, cloud):
    (area,) = sandbox.storage(cloud, {}).areas([REGIONS[cloud]], ())
    return area
