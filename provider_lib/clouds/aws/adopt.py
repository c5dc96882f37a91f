"""Reads `aws ec2 describe-instances`, and with it `describe-volumes` and `describe-subnets`."""

from collections.abc import Sequence
from functools import cached_property

from provider_lib.clouds import adopt
from provider_lib.clouds.adopt import (
    Importable,
    Listed,
    Record,
    Unadoptable,
    by_key,
    without_blanks,
)
from provider_lib.clouds.aws.machines import region_of_zone
from provider_lib.clouds.state import VmFacts, disk_of
from provider_lib.placement import Disk, Reserved

COMMAND = "aws ec2 describe-instances"
TYPE_FIELD = "InstanceType"
SETTINGS = {
    "labels": ("tags_all", "tags"),
    "security_groups": ("vpc_security_group_ids",),
    "subnet": ("subnet_id",),
    "identity": ("iam_instance_profile",),
    "disk_key": ("root_block_device.kms_key_id",),
}

_LISTS = ("Instances", "Volumes", "Subnets")
_GROUP_TAGS = ("aws:autoscaling:groupName", "aws:ec2:fleet-id", "aws:ec2spot:fleet-request-id")
_SERVICES = {"aws:elasticmapreduce:job-flow-id": "EMR", "karpenter.sh/nodepool": "Karpenter"}
_ZONE_FIELD = "Placement.AvailabilityZoneId"
_NO_VOLUMES = "With no `aws ec2 describe-volumes`, an AWS entry says nothing of its boot disk."


def records_in(record: Record) -> list[Record] | None:
    if isinstance(record.value, dict) and record.value.keys() & {"Reservations", *_LISTS}:
        holders = record.records("Reservations") or [record]
        return [inner for holder in holders for name in _LISTS for inner in holder.records(name)]
    return [record] if any(map(record.get, ("InstanceId", "VolumeId", "SubnetId"))) else None


class Listing:
    def __init__(self, records: Sequence[Record]) -> None:
        self._records = records
        self._volumes = by_key(records, "VolumeId")

    def vms(self) -> list[Listed]:
        return [_listed(record) for record in self._records if record.get("InstanceId")]

    def examine(self, listed: Listed) -> Importable:
        record = listed.record
        _check(record)
        zone = self._zone_of(record)
        region = region_of_zone(zone) or ""
        devices = {
            mapping.text("DeviceName"): mapping.text("Ebs.VolumeId")
            for mapping in record.records("BlockDeviceMappings")
        }
        boot = self._volumes.get(devices.pop(record.text("RootDeviceName"), ""), Record({}))
        devices = dict(sorted(devices.items()))
        attachments = {
            f"attachment-{slot}": f"{device}:{volume}:{listed.id}"
            for slot, (device, volume) in enumerate(devices.items())
        }
        network = {
            "subnets": {zone: record.text("SubnetId")},
            "security_groups": [each.text("GroupId") for each in record.records("SecurityGroups")],
            "disk_key": boot.get("KmsKeyId"),
        }
        section = {
            "identity": (record.get("IamInstanceProfile.Arn") or "").rpartition("/")[2] or None,
            "regions": {region: without_blanks(network)},
            "adopted": {"vm": listed.id, **attachments},
        }
        lifecycle = record.get("InstanceLifecycle")
        target = "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId"
        reserved = record.get(target)
        kind = "capacity-block" if lifecycle == "capacity-block" else "reservation"
        return Importable(
            VmFacts(
                region,
                zone,
                record.text(TYPE_FIELD),
                spot=lifecycle == "spot",
                boot_disk=_disk(boot),
                reservation=Reserved(reserved, kind) if reserved else None,
            ),
            without_blanks(section),
            disk_ids=list(devices.values()),
            public_ip=bool(record.get("PublicIpAddress")),
            notes=[] if boot.value else [_NO_VOLUMES],
        )

    def _zone_of(self, record: Record) -> str:
        """Its id. A zone's name stands for different ids in different accounts."""
        neighbours = [self._subnets.get(record.get("SubnetId") or "", Record({}))]
        neighbours += [
            self._volumes.get(mapping.text("Ebs.VolumeId"), Record({}))
            for mapping in record.records("BlockDeviceMappings")
        ]
        zones = [record.get(_ZONE_FIELD), *(each.get("AvailabilityZoneId") for each in neighbours)]
        if zone := next(filter(None, zones), None):
            return zone
        raise Unadoptable(
            _ZONE_FIELD,
            "older AWS CLIs leave it out. Pass the output of `aws ec2 describe-subnets` as well.",
        )

    @cached_property
    def _subnets(self) -> dict[str, Record]:
        return by_key([each for each in self._records if not each.get("InstanceId")], "SubnetId")


def _tags(record: Record) -> dict[str, str]:
    return {tag.text("Key"): tag.get("Value") or "" for tag in record.records("Tags")}


def _listed(record: Record) -> Listed:
    instance_id, tags = record.text("InstanceId"), _tags(record)
    name = tags.pop("Name", "").strip() or instance_id
    labels = {key: value for key, value in tags.items() if not key.startswith("aws:")}
    is_gone = record.get("State.Name") in ("shutting-down", "terminated")
    return Listed("aws", instance_id, name, labels, record, is_gone)


def _check(record: Record) -> None:
    record.refuse({"Platform": adopt.NOT_LINUX, "OutpostArn": "vmfit does not use Outposts."})
    if tag := next((tag for tag in _GROUP_TAGS if tag in _tags(record)), None):
        raise Unadoptable(f"Tags.{tag}", adopt.IN_A_GROUP)
    adopt.refuse_a_services("Tags", _tags(record), _SERVICES)
    if record.get("Placement.Tenancy") not in (None, "default"):
        raise Unadoptable("Placement.Tenancy", adopt.ON_A_HOST)
    if record.get("RootDeviceType") not in (None, "ebs"):
        raise Unadoptable("RootDeviceType", "a vmfit machine boots from an EBS volume.")
    if len(record.records("NetworkInterfaces")) > 1:
        raise Unadoptable("NetworkInterfaces", adopt.MANY_CARDS)
    for mapping in record.records("BlockDeviceMappings"):
        is_root = mapping.get("DeviceName") == record.get("RootDeviceName")
        if not is_root and mapping.get("Ebs.DeleteOnTermination", bool):
            raise adopt.goes_with_its_vm(
                "BlockDeviceMappings.Ebs.DeleteOnTermination",
                mapping.text("Ebs.VolumeId"),
                "Set that to false first, with `aws ec2 modify-instance-attribute`.",
            )


def _disk(volume: Record) -> Disk:
    kind = volume.get("VolumeType")
    # Other types report IOPS too, but take no such setting.
    iops = volume.get("Iops", int) if kind in ("gp3", "gp3a", "io1", "io2", "io2a") else None
    return disk_of(kind, volume.get("Size", int), iops, volume.get("Throughput", int))
