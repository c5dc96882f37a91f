"""EBS volumes and snapshots. Source: the EC2 API's reference."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry, NoAnswer, Refused, filled
from provider_lib.clouds.aws.login import Caller
from provider_lib.clouds.storage import CloudDisk, Snapshot

_Found = dict[str, Any]

# Source: https://docs.aws.amazon.com/AWSEC2/latest/APIReference/errors-overview.html
_TOO_SOON, _SECONDS_BETWEEN_SNAPSHOTS = "SnapshotCreationPerVolumeRateExceeded", 15
_MOST_ATTEMPTS = 8
_LIMITS = {
    _TOO_SOON: "Something else keeps snapshotting this volume. Run this again in a minute.",
    "ConcurrentSnapshotLimitExceeded": "Too many snapshots of it are under way. Run this again "
    "when one has finished.",
    "PendingSnapshotLimitExceeded": "Too many snapshots are under way in this region. Run this "
    "again when some have finished.",
    "SnapshotLimitExceeded": "The region has all the snapshots that its quota allows. Delete "
    "some, or have the quota raised.",
}
_MOST_FILTER_VALUES = 200
_PAGE = 500


class AwsStorage:
    pause_seconds: float = 15

    def __init__(self, arguments: Arguments, inquiry: Inquiry) -> None:
        self._aws = Caller(arguments, inquiry)
        caller = self._aws.ask("sts:GetCallerIdentity", self._aws.sts_region)
        self.account: str | None = caller["Account"]

    def areas(self, regions: Collection[str] | None, _accounts: Collection[str]) -> list[str]:
        if regions is None:
            action = "ec2:DescribeRegions"
            listed = filled(self._aws.listed(action, self._aws.home, "Regions"), action)
            regions = [it["RegionName"] for it in listed if it.get("OptInStatus") != "not-opted-in"]
        return sorted(regions)

    def disks(self, region: str, label: str) -> list[CloudDisk]:
        return self._disks(region, "tag-key", label)

    def disk(self, disk_id: str, region: str, _zone: str | None) -> CloudDisk | None:
        return next(iter(self._disks(region, "volume-id", disk_id.strip().lower())), None)

    def snapshots(self, region: str, label: str) -> list[Snapshot]:
        return self._snapshots(region, "tag-key", label)

    def begin(self, disk: CloudDisk, name: str, labels: Mapping[str, str]) -> Snapshot:
        """It is encrypted with its volume's key, and serves every zone of its region.

        Source: https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_CreateSnapshot.html
        """
        tags = [{"ResourceType": "snapshot", "Tags": _as_tags(labels)}]
        asked = {"VolumeId": disk.id, "Description": name, "TagSpecifications": tags}
        attempts_left = _MOST_ATTEMPTS
        while True:
            try:
                made = self._aws.ask("ec2:CreateSnapshot", disk.region, **asked)
                return _snapshot(made | {"Tags": _as_tags(labels)}, disk.region)
            except Refused as error:
                attempts_left -= 1
                if _TOO_SOON in error.codes and attempts_left:
                    time.sleep(_SECONDS_BETWEEN_SNAPSHOTS)
                elif error.codes and error.codes[0] in _LIMITS:
                    text = f"{_LIMITS[error.codes[0]]} ({error.codes[0]})"
                    raise NoAnswer("throttled", text) from None
                else:
                    raise

    def look(self, snapshot: Snapshot) -> Snapshot:
        for found in self._snapshots(snapshot.region, "snapshot-id", snapshot.id):
            return found
        # The API is only eventually consistent, so one miss proves nothing.
        raise NoAnswer("unreachable", "EC2 does not list it. It may have been deleted.")

    def relabel(self, snapshot: Snapshot, labels: Mapping[str, str]) -> None:
        asked = {"Resources": [snapshot.id], "Tags": _as_tags(labels)}
        self._aws.ask("ec2:CreateTags", snapshot.region, **asked)

    def _snapshots(self, region: str, by: str, value: str) -> list[Snapshot]:
        asked = {"OwnerIds": ["self"], **_filter(by, [value])}
        listed = self._aws.listed("ec2:DescribeSnapshots", region, "Snapshots", **asked)
        return [_snapshot(one, region) for one in listed]

    def _disks(self, region: str, by: str, value: str) -> list[CloudDisk]:
        listed = self._aws.listed("ec2:DescribeVolumes", region, "Volumes", **_filter(by, [value]))
        if not (volumes := [one for one in listed if one["State"] not in ("deleting", "deleted")]):
            return []
        zones = self._aws.ask("ec2:DescribeAvailabilityZones", region)["AvailabilityZones"]
        zone_ids = {zone["ZoneName"]: zone["ZoneId"] for zone in zones}
        holders = {it.get("InstanceId") for one in volumes for it in _attachments(one)}
        vms = self._instances(region, sorted(filter(None, holders)))
        return [_disk(one, region, zone_ids.get(one["AvailabilityZone"]), vms) for one in volumes]

    def _instances(self, region: str, ids: Sequence[str]) -> dict[str, _Found]:
        found = {}
        for start in range(0, len(ids), _MOST_FILTER_VALUES):
            asked = _filter("instance-id", ids[start : start + _MOST_FILTER_VALUES])
            for launch in self._aws.listed(
                "ec2:DescribeInstances", region, "Reservations", **asked
            ):
                found |= {vm["InstanceId"]: vm for vm in launch["Instances"]}
        return found


def _filter(name: str, values: Sequence[str]) -> _Found:
    return {"Filters": [{"Name": name, "Values": list(values)}], "MaxResults": _PAGE}


def _as_tags(labels: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in labels.items()]


def _labels_of(found: _Found) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in found.get("Tags", ())}


def _attachments(volume: _Found) -> list[_Found]:
    return [one for one in volume.get("Attachments", ()) if one["State"] != "detached"]


def _disk(volume: _Found, region: str, zone: str | None, vms: Mapping[str, _Found]) -> CloudDisk:
    """An instance's LaunchTime is that of its last start. A detached volume keeps no time."""
    attachments = _attachments(volume)
    holders = [vms.get(one.get("InstanceId", ""), {}) for one in attachments]
    times = [one.get("AttachTime") for one in attachments]
    times += [vm.get("LaunchTime") for vm in holders]
    return CloudDisk(
        id=volume["VolumeId"],
        region=region,
        zone=zone,
        type=volume["VolumeType"],
        size_gib=volume["Size"],
        iops=volume.get("Iops"),
        throughput=volume.get("Throughput"),
        labels=_labels_of(volume),
        from_snapshot=volume.get("SnapshotId") or None,
        encryption_key=volume.get("KmsKeyId"),
        is_attached=bool(attachments),
        is_in_use=any(not vm or vm["State"]["Name"] != "stopped" for vm in holders),
        last_used=max(filter(None, times)) if times and all(times) else None,
    )


def _snapshot(found: _Found, region: str) -> Snapshot:
    state, percent = found["State"], found.get("Progress", "").removesuffix("%")
    failure = None
    if state not in ("pending", "completed"):
        failure = found.get("StateMessage") or f"EC2 gives its state as {state}."
    elif found.get("StorageTier") == "archive" and not found.get("RestoreExpiryTime"):
        failure = "It is archived, and no volume can be made from it until it is restored."
    return Snapshot(
        id=found["SnapshotId"],
        disk_id=found["VolumeId"],
        region=region,
        size_gib=found["VolumeSize"],
        started=found["StartTime"],
        percent=int(percent) if percent.isdecimal() else None,
        is_ready=state == "completed" and not failure,
        failure=failure,
        labels=_labels_of(found),
    )
