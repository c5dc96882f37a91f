"""Enough of Compute Engine's REST API for the real provider to apply, read back and destroy.

What it reads back follows the API's reference for each resource. Each refusal names its source.
"""

import base64
import itertools
import math
import re
import threading
from datetime import timedelta, timezone

from flask import Flask, request

from provider_lib import clock

API = "https://www.googleapis.com/compute/v1/"
_STOCKOUT = (
    "does not have enough resources available to fulfill the request.  "
    "Try a different zone, or try again later."
)
_STABLE_GROUP = {
    "isStable": True,
    "versionTarget": {"isReached": True},
    "stateful": {"hasStatefulConfig": False, "perInstanceConfigs": {"allEffective": True}},
}
_DEFAULT_ACCOUNT = "123456789012-compute@developer.gserviceaccount.com"
# Some shapes, with the GPU and the count of local SSDs that come with them.
_BUILT_IN = {
    "g2-standard-4": ("nvidia-l4", 1, 0),
    "a2-highgpu-8g": ("nvidia-tesla-a100", 8, 0),
    "a3-highgpu-8g": ("nvidia-h100-80gb", 8, 16),
    "c3-standard-4-lssd": (None, 0, 1),
}
# The reference for each of these methods says so.
_NEED_A_STOPPED_VM = ("setMachineType", "setScheduling", "setServiceAccount", "setMinCpuPlatform")


# Source: "Best practices for Compute Engine disk snapshots", as for a snapshot's states.
_MOST_SNAPSHOTS_AN_HOUR = 6


class _Refusal(Exception):
    def __init__(self, message, status=400, reason="badRequest"):
        super().__init__(message)
        self.status, self.reason = status, reason


class FakeGcp:
    def __init__(self):
        self.held = {}
        self.room = {}
        """By zone, how many VMs it can hold. Any other zone has no limit."""
        self.sold_out = set()
        """The machine types that no zone can make or start."""
        self.made = []
        """The path of each VM that was ever made, in order."""
        self.console = ""
        self.looks_at_a_snapshot = 2
        """So many reads of a new one find it UPLOADING."""
        self._uploading = {}
        self._failed = {}
        self._serial = itertools.count(1)
        self._turn = threading.Lock()
        self.app = Flask(__name__)
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
        self.app.route("/compute/v1/<path:path>", methods=methods)(self._answer)

    def of_kind(self, collection):
        return [found for path, found in self.held.items() if path.split("/")[-2] == collection]

    def _answer(self, path):
        with self._turn:
            try:
                return self._carry_out(path)
            except _Refusal as refusal:
                errors = [{"message": str(refusal), "reason": refusal.reason}]
                error = {"code": refusal.status, "message": str(refusal), "errors": errors}
                return {"error": error}, refusal.status
            finally:
                self._note_users()

    def _carry_out(self, path):
        parent, _, last = path.rpartition("/")
        body = request.get_json(silent=True) or {}
        if last == "serialPort" and parent in self.held:
            return {"contents": self.console}
        if request.method == "GET" and path.endswith(("/aggregated/disks", "/global/snapshots")):
            return self._list(path)
        if request.method == "POST" and last == "snapshots":
            return self._snapshot(path, body)
        if request.method == "GET" or (request.method == "DELETE" and path not in self.held):
            return self._failed.get(path) or self._read(path)
        if request.method == "DELETE":
            self.remove(path)
        elif request.method in ("PATCH", "PUT") and path in self.held:
            self.held[path] |= _linked(body)
        elif parent in self.held:
            if last.startswith("start") and self._is_sold_out(self.held[parent]):
                return self._stockout(parent.partition("/instances/")[0])  # The VM stays stopped.
            self._act(self.held[parent], last, _linked(body))
        elif last == "instances" and (not self._has_room(parent) or self._is_sold_out(body)):
            return self._stockout(parent)
        else:
            self._create(path, body)
            return _done(path) | {"targetId": self.held[f"{path}/{body['name']}"]["id"]}
        return _done(path)

    def _has_room(self, zone_path):
        vms = sum(path.startswith(f"{zone_path}/instances/") for path in self.held)
        return vms < self.room.get(zone_path.rpartition("/")[2], math.inf)

    def _is_sold_out(self, vm):
        return _last(vm["machineType"]) in self.sold_out

    def _stockout(self, zone_path):
        message = f"The zone '{zone_path}' {_STOCKOUT}"
        return self._fail(zone_path, "ZONE_RESOURCE_POOL_EXHAUSTED", message)

    def _fail(self, place, code, message):
        """The request is accepted, and its operation fails ("Handling API responses")."""
        name = f"operation-{len(self._failed)}"
        operation = {"name": name, "status": "RUNNING"}
        operation |= {"zone": API + place} if "/zones/" in place else {}
        error = {"errors": [{"code": code, "message": message}]}
        self._failed[f"{place}/operations/{name}"] = operation | {"status": "DONE", "error": error}
        return operation

    def _list(self, path):
        """One item a page. It knows only a filter on whether a label is set."""
        project, collection = "/".join(path.split("/")[:2]), _last(path)
        label = re.fullmatch(r"labels\.([\w-]+):\*", request.args["filter"])[1]
        listed = [
            self._read(at)
            for at, found in list(self.held.items())
            if at.startswith(f"{project}/") and at.split("/")[-2] == collection
            if label in found.get("labels", ())
        ]
        number = int(request.args.get("pageToken", 0))
        page = {"nextPageToken": str(number + 1)} if number + 1 < len(listed) else {}
        if not (items := listed[number : number + 1]) or collection == "snapshots":
            return page | ({"items": items} if items else {})
        empty = {"regions/us-west1": {"warning": {"code": "NO_RESULTS_ON_PAGE"}}}
        return page | {"items": empty | {f"zones/{_last(items[0]['zone'])}": {"disks": items}}}

    def _snapshot(self, collection, body):
        source = body["sourceDisk"].removeprefix(API)
        if not (disk := self.held.get(source)):
            raise _Refusal(f"The resource '{source}' was not found", 404, "notFound")
        for text in (body["name"], *itertools.chain(*body.get("labels", {}).items())):
            if not re.fullmatch(r"[a-z0-9_-]{0,63}", text):  # "Organize resources using labels"
                raise _Refusal(f"Invalid value: '{text}'.", reason="invalid")
        earlier = [it for it in self.of_kind("snapshots") if it["sourceDiskId"] == disk["id"]]
        if len(earlier) >= _MOST_SNAPSHOTS_AN_HOUR:
            message = f"Operation rate exceeded for resource '{source}'."
            place = collection.rpartition("/")[0]
            return self._fail(place, "RESOURCE_OPERATION_RATE_EXCEEDED", message)
        path = f"{collection}/{body['name']}"
        key = disk.get("diskEncryptionKey")
        self.held[path] = _linked({"storageLocations": ["us"]} | body) | {
            "id": str(next(self._serial)),
            "selfLink": API + path,
            "creationTimestamp": _now(),
            "status": "UPLOADING",
            "sourceDiskId": disk["id"],
            "diskSizeGb": str(disk["sizeGb"]),
            "labelFingerprint": base64.b64encode(b"labels").decode(),
            **({"snapshotEncryptionKey": key} if key else {}),
        }
        self._uploading[path] = self.looks_at_a_snapshot
        return _done(path)

    def _upload(self, path):
        self._uploading[path] -= 1
        if self._uploading[path] < 0:
            del self._uploading[path]
            stored = {"storageBytes": str(2**30), "storageBytesStatus": "UP_TO_DATE"}
            self.held[path] |= {"status": "READY", **stored}

    def _restore(self, disk, project):
        """Source: `sourceSnapshot` and `sizeGb` in the reference for the Disk resource."""
        path = disk["sourceSnapshot"].removeprefix(API)
        path = path if path.startswith("projects/") else f"{project}/{path}"
        if not (snapshot := self.held.get(path)):
            raise _Refusal(f"The resource '{path}' was not found", 404, "notFound")
        if snapshot["status"] != "READY":
            raise _Refusal(f"The resource '{path}' is not ready", reason="resourceNotReady")
        if int(disk.setdefault("sizeGb", snapshot["diskSizeGb"])) < int(snapshot["diskSizeGb"]):
            raise _Refusal("Requested disk size cannot be smaller than the snapshot size.")
        disk |= {"sourceSnapshot": API + path, "sourceSnapshotId": snapshot["id"]}

    def _note_users(self):
        """A disk names the VMs that have it, and keeps the times of its last coming and going."""
        users = {}
        for vm in self.of_kind("instances"):
            for disk in vm.get("disks", ()):
                users.setdefault(disk.get("source"), []).append(vm["selfLink"])
        for disk in self.of_kind("disks"):
            if (now := users.get(disk["selfLink"])) != disk.pop("users", None):
                disk["lastAttachTimestamp" if now else "lastDetachTimestamp"] = _now()
            disk |= {"users": now} if now else {}

    def _read(self, path):
        *_, collection, name = path.split("/")
        if path in self.held:
            if path in self._uploading:
                self._upload(path)
            return self.held[path]
        if by_id := [found for found in self.of_kind(collection) if found["id"] == name]:
            return by_id[0]
        if collection in ("zones", "family", "images") or path.endswith("networks/default"):
            return {"name": name, "selfLink": API + path}
        return {"error": {"code": 404, "message": f"The resource '{path}' was not found"}}, 404

    def _create(self, collection, body):
        if collection.endswith("/addresses"):
            body = {"address": f"203.0.113.{len(self.held) % 250 + 5}"} | body
        place, _, kind = collection.rpartition("/")
        path = f"{collection}/{body['name']}"
        made = _linked(body) | {
            "id": str(next(self._serial)),
            "selfLink": API + path,
            "zone": API + place,
            "status": "RUNNING" if kind == "instances" else "READY",
            "labelFingerprint": base64.b64encode(b"labels").decode(),
        }
        if kind == "instances":
            self._boot(made, place)
            made["lastStartTimestamp"] = _now()
            self.made.append(path)
        elif kind == "disks":
            if made.get("sourceSnapshot"):
                self._restore(made, place.partition("/zones/")[0])
            _name_key_version(made)
        elif kind == "instanceTemplates":
            made["properties"]["scheduling"].pop("nodeAffinities", None)
            made["properties"]["disks"] = body["properties"]["disks"]  # Not resolved until used.
        elif kind == "instanceGroupManagers":
            self._manage(made, place)
        self.held[path] = made

    def _manage(self, group, place):
        """A template that is given by its id reads back by its name."""
        group |= {"region": API + place, "status": _STABLE_GROUP}
        if not any(group.get("resourcePolicies", {}).values()):
            group.pop("resourcePolicies", None)
        for version in group["versions"]:
            template = self._read(version["instanceTemplate"].removeprefix(API))
            version["instanceTemplate"] = template["selfLink"]

    def _boot(self, vm, place):
        # The provider sends [null] here, and crashes if that comes back.
        vm.setdefault("scheduling", {}).pop("nodeAffinities", None)
        for nic in vm["networkInterfaces"]:
            self._connect(nic, vm)
        for account in vm.get("serviceAccounts", ()):
            account["email"] = re.sub("^(default)?$", _DEFAULT_ACCOUNT, account.get("email", ""))
        gpu, gpus, ssds = _BUILT_IN.get(_last(vm["machineType"]), (None, 0, 0))
        if gpu:
            link = f"{API}{place}/acceleratorTypes/{gpu}"
            vm["guestAccelerators"] = [{"acceleratorType": link, "acceleratorCount": gpus}]
        vm["disks"] += [{"type": "SCRATCH", "interface": "NVME"} for _ in range(ssds)]
        for index, disk in enumerate(vm["disks"]):
            asked = disk.pop("initializeParams", {})
            if disk.get("type") == "SCRATCH":
                disk |= {"deviceName": f"local-ssd-{index - 1}", "diskSizeGb": "375"}
            elif disk.get("boot"):
                # A family gives its latest image, which need not be named after it.
                image = re.sub(r"family/.+", "build-20261229", asked.get("sourceImage", ""))
                made = asked | {"name": vm["name"], "sizeGb": asked["diskSizeGb"]}
                made |= {"type": asked["diskType"], "sourceImage": image}
                self._create(f"{place}/disks", made)
                disk |= {"source": f"{API}{place}/disks/{vm['name']}", "type": "PERSISTENT"}
                disk.setdefault("deviceName", "persistent-disk-0")
                _name_key_version(disk)

    def _connect(self, nic, vm):
        """Either of a network and a subnet gives the other, and both must agree."""
        project, _, zone = vm["zone"].partition("/zones/")
        default = f"{project}/regions/{zone.rpartition('-')[0]}/subnetworks/default"
        subnet = self.held.get(nic.setdefault("subnetwork", default).removeprefix(API), {})
        network = subnet.get("network", f"{project}/global/networks/default")
        if nic.setdefault("network", network) != network and subnet:
            raise _Refusal("Subnetwork does not belong to the network.")
        nic |= {"name": "nic0", "networkIP": f"10.128.0.{vm['id']}", "stackType": "IPV4_ONLY"}
        for access in nic.get("accessConfigs", ()):
            address = access.get("natIP") or f"203.0.113.{vm['id']}"
            access |= {"name": "external-nat", "natIP": address}

    def _act(self, resource, action, body):
        is_running = resource.get("status") == "RUNNING"
        has_ssd = any(disk.get("type") == "SCRATCH" for disk in resource.get("disks", ()))
        if is_running and action in _NEED_A_STOPPED_VM:
            raise _Refusal(f"The instance must be stopped for {action}.")
        # As in terraform-provider-google issue 26173.
        if action == "stop" and is_running and has_ssd and "discardLocalSsd" not in request.args:
            raise _Refusal(
                "VM has a Local SSD attached but an undefined value for `discard-local-ssd`."
            )
        if action == "attachDisk":
            resource["disks"].append(body)
        elif action == "detachDisk":
            name = request.args["deviceName"]
            resource["disks"] = [it for it in resource["disks"] if it.get("deviceName") != name]
        elif action in ("start", "startWithEncryptionKey", "stop"):
            resource["status"] = "TERMINATED" if action == "stop" else "RUNNING"
            if is_running == (action == "stop"):
                resource["lastStopTimestamp" if is_running else "lastStartTimestamp"] = _now()
        elif action in ("setMetadata", "setTags", "setScheduling"):
            body.pop("nodeAffinities", None)
            resource[action.removeprefix("set").lower()] = body
        elif action == "setServiceAccount":
            resource["serviceAccounts"] = [body] if body.get("email") else []
        elif action == "updateNetworkInterface":
            self._connect(body, resource)
            resource["networkInterfaces"][0] |= body
        else:
            resource |= body

    def remove(self, path):
        for disk in self.held.pop(path).get("disks", ()):
            if disk.get("boot"):
                del self.held[disk["source"].removeprefix(API)]


def _linked(value, key=""):
    """A reference to another resource reads back as its whole URL."""
    if isinstance(value, dict):
        is_free_text = key in ("labels", "metadata", "reservationAffinity")
        return value if is_free_text else {name: _linked(it, name) for name, it in value.items()}
    if isinstance(value, list):
        return [_linked(one, key) for one in value]
    is_path = isinstance(value, str) and re.match(r"projects/[^/]+/(global|zones|regions)/", value)
    return API + value if is_path else value


def _name_key_version(disk):
    """Source: the provider's flattenBootDisk, which cuts the version off again."""
    if name := disk.get("diskEncryptionKey", {}).get("kmsKeyName"):
        disk["diskEncryptionKey"] = {"kmsKeyName": f"{name}/cryptoKeyVersions/1"}


def _now():
    """Compute Engine gives Pacific time."""
    return clock.now().astimezone(timezone(timedelta(hours=-8))).isoformat(timespec="milliseconds")


def _last(link):
    return link.rpartition("/")[2]


def _done(path):
    return {"name": "operation", "status": "DONE", "targetLink": API + path}
