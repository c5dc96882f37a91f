"""Compute Engine's disks and standard snapshots. Source: its REST reference."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from provider_lib.clouds.arguments import Arguments
from provider_lib.clouds.asking import Inquiry, NoAnswer
from provider_lib.clouds.control import awaited
from provider_lib.clouds.gcp.login import Caller
from provider_lib.clouds.gcp.names import path_of
from provider_lib.clouds.rest import HttpRefused, Json
from provider_lib.clouds.storage import GONE, CloudDisk, Snapshot, latest

# Source: https://cloud.google.com/compute/docs/disks/snapshot-best-practices
_TOO_OFTEN = "RESOURCE_OPERATION_RATE_EXCEEDED"
_RATE = "GCP takes at most 6 snapshots of a disk in 60 minutes. Run this again within the hour."
# A suspended VM has writes in its memory that have yet to reach the disk.
_STOPPED = ("TERMINATED", "STOPPED")


class GcpStorage:
    account: str | None = None
    pause_seconds: float = 10

    def __init__(self, arguments: Arguments, inquiry: Inquiry) -> None:
        self._gcp, self._inquiry = Caller(arguments, inquiry), inquiry

    def areas(self, _regions: Collection[str] | None, accounts: Collection[str]) -> list[str]:
        return sorted({self._gcp.project, *accounts})

    def disks(self, project: str, label: str) -> list[CloudDisk]:
        path = f"projects/{project}/aggregated/disks"
        pages = self._gcp.pages("compute", "compute.disks.list", path, filter=f"labels.{label}:*")
        places = [place for page in pages for place in page.get("items", {}).items()]
        silent = [at for at, it in places if it.get("warning", {}).get("code") == "UNREACHABLE"]
        if silent := silent or [at for page in pages for at in page.get("unreachables", ())]:
            raise NoAnswer("unreachable", f"compute.disks.list could not reach {silent[0]}.")
        disks = [disk for _, place in places for disk in place.get("disks", ())]
        return self._with_their_vms([it for it in disks if it.get("status") != "DELETING"])

    def disk(self, disk_id: str, _region: str, zone: str | None) -> CloudDisk | None:
        path = path_of(disk_id if "/" in disk_id else f"zones/{zone}/disks/{disk_id}")
        path = path if path.startswith("projects/") else f"projects/{self._gcp.project}/{path}"
        found = self._unless_missing("compute.disks.get", path)
        return self._with_their_vms([found])[0] if found else None

    def snapshots(self, project: str, label: str) -> list[Snapshot]:
        call, path = "compute.snapshots.list", f"projects/{project}/global/snapshots"
        pages = self._gcp.pages("compute", call, path, filter=f"labels.{label}:*")
        listed = (one for page in pages for one in page.get("items", ()))
        return [_snapshot(one) for one in listed if one["status"] != "DELETING"]

    def begin(self, disk: CloudDisk, name: str, labels: Mapping[str, str]) -> Snapshot:
        """By default its data would lie in a multi-region, which a policy on regions may bar.

        It can be restored in any region all the same, and has its disk's key.
        Source: https://cloud.google.com/compute/docs/disks/snapshots
        """
        project = _project_of(disk.id)
        body = {"name": name, "sourceDisk": disk.id, "storageLocations": [disk.region]}
        call, path = "compute.snapshots.insert", f"{project}/global/snapshots"
        # With the id, a request that is sent again makes no second snapshot.
        once = {"requestId": str(uuid.uuid4())}
        begun = self._gcp.ask("compute", call, path, body | {"labels": dict(labels)}, **once)

        def look() -> Json | None:
            """Once it is UPLOADING, its contents are fixed, and the rate has been checked."""
            is_done = self._is_done(call, project, begun)
            found = self._unless_missing("compute.snapshots.get", f"{path}/{name}")
            if is_done and not found:
                raise NoAnswer("unsupported", f"{call} made no snapshot.")
            return found if found and found["status"] != "CREATING" else None

        return _snapshot(awaited(self._inquiry, call, look))

    def look(self, snapshot: Snapshot) -> Snapshot:
        found = self._unless_missing("compute.snapshots.get", snapshot.id)
        return _snapshot(found) if found else replace(snapshot, is_ready=False, failure=GONE)

    def relabel(self, snapshot: Snapshot, labels: Mapping[str, str]) -> None:
        found = self._gcp.ask("compute", "compute.snapshots.get", snapshot.id)
        body = {
            "labels": {**found.get("labels", {}), **labels},
            "labelFingerprint": found.get("labelFingerprint"),
        }
        call, project = "compute.snapshots.setLabels", _project_of(snapshot.id)
        begun = self._gcp.ask("compute", call, f"{snapshot.id}/setLabels", body)
        awaited(self._inquiry, call, lambda: self._is_done(call, project, begun) or None)

    def _is_done(self, call: str, project: str, operation: Json) -> bool:
        if operation["status"] != "DONE":
            path = f"{project}/global/operations/{operation['name']}"
            operation = self._gcp.ask("compute", "compute.globalOperations.get", path)
        errors = operation.get("error", {}).get("errors", ())
        if any(one.get("code") == _TOO_OFTEN for one in errors):
            raise NoAnswer("throttled", _RATE)
        if errors:
            said = " ".join(f"{one.get('code')}: {one.get('message')}" for one in errors)
            raise NoAnswer("unsupported", f"{call} failed. {said}")
        return operation["status"] == "DONE"

    def _unless_missing(self, call: str, path: str) -> Json | None:
        try:
            return self._gcp.ask("compute", call, path)
        except HttpRefused as error:
            if error.status != 404:
                raise
            return None

    def _instance(self, link: str) -> Json:
        """Empty for one that cannot be read, as a TPU VM cannot, being in a project of Google's."""
        fields = "status,creationTimestamp,lastStartTimestamp,lastStopTimestamp"
        try:
            return self._gcp.ask("compute", "compute.instances.get", path_of(link), fields=fields)
        except HttpRefused as error:
            if error.status != 404 and error.unknown.reason != "denied":
                raise
            return {}

    def _with_their_vms(self, disks: Sequence[Json]) -> list[CloudDisk]:
        links = {link for disk in disks for link in disk.get("users", ())}
        asked = {link: self._inquiry.start(partial(self._instance, link)) for link in links}
        return [_disk(it, [asked[link].result() for link in it.get("users", ())]) for it in disks]


def _disk(disk: Json, vms: Sequence[Json]) -> CloudDisk:
    """A VM that has gone may have been started at any time until it let the disk go."""
    times = [disk.get("lastAttachTimestamp"), disk.get("lastDetachTimestamp")]
    times += [vm.get(name) for vm in vms for name in ("lastStartTimestamp", "lastStopTimestamp")]
    is_proved = all(vm.get("lastStartTimestamp") for vm in vms) if vms else bool(times[1])
    iops, throughput = (disk.get(f"provisioned{name}") for name in ("Iops", "Throughput"))
    key = disk.get("diskEncryptionKey", {}).get("kmsKeyName", "")
    return CloudDisk(
        id=path_of(disk["selfLink"]),
        region=_region_of(disk["selfLink"]),
        zone=_last(disk.get("zone", "")) or None,
        type=_last(disk["type"]),
        size_gib=int(disk["sizeGb"]),
        iops=int(iops) if iops else None,
        throughput=int(throughput) if throughput else None,
        labels=disk.get("labels", {}),
        from_snapshot=path_of(disk.get("sourceSnapshot", "")) or None,
        encryption_key=key.partition("/cryptoKeyVersions/")[0] or None,
        is_attached=bool(vms),
        is_in_use=any(vm.get("status") not in _STOPPED for vm in vms),
        last_used=latest(*times) if is_proved else None,
        was_never_attached=not (vms or disk.get("lastAttachTimestamp")),
    )


def _snapshot(found: Json) -> Snapshot:
    status = found["status"]
    is_measured = status == "READY" and found.get("storageBytesStatus") == "UP_TO_DATE"
    return Snapshot(
        id=path_of(found["selfLink"]),
        disk_id=path_of(found.get("sourceDisk", "")),
        region=next(iter(found.get("storageLocations", ())), ""),
        size_gib=int(found.get("diskSizeGb", 0)),
        started=datetime.fromisoformat(found["creationTimestamp"]),
        is_ready=status == "READY",
        failure=f"GCP gives its status as {status}." if status in ("FAILED", "DELETING") else None,
        labels=found.get("labels", {}),
        stored_gib=int(found.get("storageBytes", 0)) / 2**30 if is_measured else None,
    )


def _project_of(path: str) -> str:
    return "/".join(path.split("/")[:2])


def _region_of(link: str) -> str:
    _, _, scope, place, *_ = path_of(link).split("/")
    return place.rpartition("-")[0] if scope == "zones" else place


def _last(link: str) -> str:
    return link.rpartition("/")[2]
