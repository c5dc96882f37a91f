"""Azure's managed disks and incremental snapshots. Source: the Compute API's reference.

For the snapshots' rules:
https://learn.microsoft.com/azure/virtual-machines/disks-incremental-snapshots
"""

import re
import threading
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote

from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry, NoAnswer, Refused
from provider_lib.clouds.azure.login import Caller
from provider_lib.clouds.azure.names import snapshot_group
from provider_lib.clouds.labels import MARK_PREFIX
from provider_lib.clouds.rest import HttpRefused, Json
from provider_lib.clouds.storage import GONE, CloudDisk, Snapshot, latest

_DISKS, _SNAPSHOTS = "Microsoft.Compute/disks", "Microsoft.Compute/snapshots"
_VERSION = "2023-04-02"
_GROUPS, _GROUP_VERSION = "Microsoft.Resources/subscriptions/resourceGroups", "2022-09-01"
_LIMITS = "Azure takes at most 7 snapshots of a disk in five minutes, and keeps 500 of each."
_LIMIT_CODES = ("TooManyRequests", "OperationNotAllowed", "HTTP_429")


class AzureStorage:
    account: str | None = None
    pause_seconds: float = 10

    def __init__(self, arguments: Arguments, inquiry: Inquiry) -> None:
        self._azure = Caller(arguments, inquiry)
        self._groups: set[str] = set()
        self._lock = threading.Lock()

    def areas(self, _regions: Collection[str] | None, accounts: Collection[str]) -> list[str]:
        return sorted({self._azure.subscription, *accounts})

    def disks(self, subscription: str, label: str) -> list[CloudDisk]:
        return list(map(_disk, self._listed(subscription, _DISKS, label)))

    def disk(self, disk_id: str, _region: str, _zone: str | None) -> CloudDisk | None:
        found = self._unless_missing(_DISKS, disk_id, _VERSION)
        return _disk(found) if found else None

    def snapshots(self, subscription: str, label: str) -> list[Snapshot]:
        return list(map(_snapshot, self._listed(subscription, _SNAPSHOTS, label)))

    def begin(self, disk: CloudDisk, name: str, labels: Mapping[str, str]) -> Snapshot:
        """Premium SSD v2 and Ultra have only incremental ones, in their disk's subscription.

        By default anyone with a link could download it. It must have its disk's key:
        https://learn.microsoft.com/azure/virtual-machines/disk-encryption#restrictions
        """
        properties: Json = {
            "creationData": {"createOption": "Copy", "sourceResourceId": disk.id},
            "incremental": True,
            "networkAccessPolicy": "DenyAll",
            "publicNetworkAccess": "Disabled",
        }
        if disk.encryption_key:
            source = self._azure.ask(f"{_DISKS}/read", quote(disk.id), _VERSION)
            properties["encryption"] = source["properties"]["encryption"]
        body = {"location": disk.region, "tags": dict(labels), "properties": properties}
        path = quote(f"{self._group_for(disk, labels)}/providers/{_SNAPSHOTS}/{name}")
        try:
            self._azure.change(f"{_SNAPSHOTS}/write", "PUT", path, _VERSION, body)
        except Refused as error:
            if not set(error.codes) & set(_LIMIT_CODES):
                raise
            text = f"{error} {_LIMITS} Run this again later, or delete old ones."
            raise NoAnswer(error.unknown.reason, text) from None
        return _snapshot(self._azure.ask(f"{_SNAPSHOTS}/read", path, _VERSION))

    def look(self, snapshot: Snapshot) -> Snapshot:
        found = self._unless_missing(_SNAPSHOTS, snapshot.id, _VERSION)
        return _snapshot(found) if found else replace(snapshot, is_ready=False, failure=GONE)

    def relabel(self, snapshot: Snapshot, labels: Mapping[str, str]) -> None:
        path = quote(snapshot.id)
        tags = self._azure.ask(f"{_SNAPSHOTS}/read", path, _VERSION).get("tags") or {}
        body = {"tags": {**tags, **labels}}
        self._azure.change(f"{_SNAPSHOTS}/write", "PATCH", path, _VERSION, body)

    def _group_for(self, disk: CloudDisk, labels: Mapping[str, str]) -> str:
        """Even the team's own group may be in a state, and go with all that it holds."""
        name = snapshot_group(disk.region)
        path = f"/subscriptions/{disk.id.split('/')[2]}/resourceGroups/{name}"
        # A policy may ask for the team's tags on a group too.
        tags = {key: it for key, it in labels.items() if not key.startswith(MARK_PREFIX)}
        with self._lock:
            try:
                if not (
                    path in self._groups or self._unless_missing(_GROUPS, path, _GROUP_VERSION)
                ):
                    body = {"location": disk.region, "tags": tags}
                    self._azure.change(f"{_GROUPS}/write", "PUT", path, _GROUP_VERSION, body)
            except Refused as error:
                if error.unknown.reason != "denied":
                    raise
                fix = f"have an administrator run `az group create -n {name} -l {disk.region}`"
                text = f"{error} Snapshots go in the resource group {name}."
                raise NoAnswer("denied", text, f"{fix}, and see `vmfit permissions`") from None
            self._groups.add(path)
        return path

    def _listed(self, subscription: str, kind: str, label: str) -> list[Json]:
        """These listings take no filter."""
        path = f"/subscriptions/{subscription}/providers/{kind}"
        listed = self._azure.listed(f"{kind}/read", path, _VERSION)
        return [
            one
            for one in listed
            if label in (one.get("tags") or ())
            if one["properties"].get("provisioningState") != "Deleting"
        ]

    def _unless_missing(self, kind: str, path: str, version: str) -> Json | None:
        # Anything else would go after the host's name, as a part of it.
        if not path.lower().startswith("/subscriptions/"):
            return None
        try:
            return self._azure.ask(f"{kind}/read", quote(path), version)
        except HttpRefused as error:
            if error.status != 404:
                raise
            return None


def _unshouted(cloud_id: str) -> str:
    """Compute often gives the group in capitals (azure-rest-api-specs issue 8132)."""
    return re.sub(r"(?<=/resourceGroups/)[^/a-z]+(?=/)", lambda group: group[0].lower(), cloud_id)


def _disk(found: Json) -> CloudDisk:
    """LastOwnershipUpdateTime is of the last attachment, detachment, start or deallocation."""
    properties = found["properties"]
    source = properties.get("creationData", {}).get("sourceResourceId", "")
    is_attached = bool(found.get("managedBy") or found.get("managedByExtended"))
    return CloudDisk(
        id=_unshouted(found["id"]),
        region=found["location"],
        zone=next(iter(found.get("zones") or ()), None),
        type=found["sku"]["name"],
        size_gib=properties["diskSizeGB"],
        iops=properties.get("diskIOPSReadWrite"),
        throughput=properties.get("diskMBpsReadWrite"),
        labels=found.get("tags") or {},
        from_snapshot=_unshouted(source) if "/snapshots/" in source.lower() else None,
        encryption_key=properties.get("encryption", {}).get("diskEncryptionSetId"),
        is_attached=is_attached,
        is_in_use=is_attached and properties.get("diskState") != "Reserved",
        last_used=latest(properties.get("LastOwnershipUpdateTime")),
        was_never_attached=not (is_attached or properties.get("LastOwnershipUpdateTime")),
    )


def _snapshot(found: Json) -> Snapshot:
    """One of Premium SSD v2 or Ultra has Succeeded long before its background copy has."""
    properties = found["properties"]
    state, percent = properties.get("provisioningState"), properties.get("completionPercent")
    failure = properties.get("copyCompletionError", {}).get("errorMessage")
    if state in ("Failed", "Canceled", "Deleting"):
        failure = failure or f"Azure gives its state as {state}."
    return Snapshot(
        id=_unshouted(found["id"]),
        disk_id=_unshouted(properties["creationData"].get("sourceResourceId", "")),
        region=found["location"],
        size_gib=properties.get("diskSizeGB", 0),
        started=datetime.fromisoformat(properties["timeCreated"]),
        percent=percent,
        is_ready=state == "Succeeded" and percent in (None, 100) and not failure,
        failure=failure,
        labels=found.get("tags") or {},
    )
