"""Enough of Azure's sign-in and Resource Manager for the real provider to apply and destroy.

Each habit names its source. "azurerm N" is an issue of terraform-provider-azurerm, and "specs N"
one of azure-rest-api-specs.
"""

import base64
import copy
import json
import re
import threading
import uuid

from flask import Flask, request

from provider_lib import clock

TENANT = "00000000-0000-0000-0000-000000000001"
SUBSCRIPTION = "00000000-0000-0000-0000-000000000002"
CLIENT = "00000000-0000-0000-0000-000000000003"

NO_CAPACITY = ("ZonalAllocationFailed", "Allocation failed. No capacity for the size in this zone.")
NO_QUOTA = (
    "OperationNotAllowed",
    "Operation could not be completed as it results in exceeding approved Total Regional Cores "
    "quota. Current Limit: 0.",
)

_VMS, _SCALE_SETS = "virtualmachines", "virtualmachinescalesets"
# The rules of snapshots are from "Create an incremental snapshot for managed disks".
_COPIED_SLOWLY = ("PremiumV2_LRS", "UltraSSD_LRS")
_MOST_SNAPSHOTS_IN_FIVE_MINUTES = 7
_MADE_AT_ONCE = ("availabilitysets", "proximityplacementgroups")
# What cannot be deleted while another resource names it. The codes are from ARM's own replies.
_IN_USE = {
    "networkinterfaces": "NicInUse",
    "publicipaddresses": "PublicIPAddressCannotBeDeleted",
    "subnets": "InUseSubnetCannotBeDeleted",
    "networksecuritygroups": "InUseNetworkSecurityGroupCannotBeDeleted",
    "disks": "OperationNotAllowed",
    "availabilitysets": "OperationNotAllowed",
    "proximityplacementgroups": "OperationNotAllowed",
}
# Compute names its other resources with the group in capitals: specs 8132, 10016 and 14192. A scale
# set does so only for its placement group, or the provider's acceptance tests could not pass.
_COMPUTE_ID = re.compile(
    r"(?<=/resourceGroups/)[^/\"]+(?=/providers/Microsoft\.Compute/"
    r"(?:disks|diskEncryptionSets|proximityPlacementGroups|availabilitySets|capacityReservationG))"
)
# What a VM reads back with though it was not sent. Source: public output of `az vm show`.
_VM_DEFAULTS = {
    "osProfile": {
        "secrets": [],
        "allowExtensionOperations": True,
        "requireGuestProvisionSignal": True,
        "linuxConfiguration": {
            "provisionVMAgent": True,
            "patchSettings": {"patchMode": "ImageDefault", "assessmentMode": "ImageDefault"},
        },
    },
    "storageProfile": {
        "diskControllerType": "SCSI",
        "dataDisks": [],
        "osDisk": {"osType": "Linux", "deleteOption": "Detach"},
    },
}


class RefusedError(Exception):
    """Its arguments are ARM's code and message."""


class FakeAzure:
    """Keeps what it is sent, by path in lower case."""

    def __init__(self):
        self.held = {}
        self.failures = {}
        """By `region` or `region/zone`, the code and message with which a VM's allocation fails.

        ARM has by then accepted the request, and keeps the VM as Failed: azurerm 753 and 7516.
        """
        self.refusals = {}
        """The same for a VM that is refused at once, such as for quota."""
        self.failing_kinds = {}
        """By collection, the same as `failures` for any other resource."""
        self.deletes_refused_after_a_refusal = 1
        """For the 180 s in which its card is reserved: karpenter-provider-azure issue 92."""
        self.power = {}
        """By path, the state of each VM that is not running."""
        self.made = []
        """The path of each VM that was ever accepted, in order."""
        self.console = ""
        self._owners = {}
        self._reserved = {}
        self._operations = {}
        self._turn = threading.Lock()
        self.app = Flask(__name__)
        self.app.get("/metadata/endpoints")(_endpoints)
        self.app.post("/<tenant>/oauth2/v2.0/token")(_token)
        self.app.get("/<tenant>/v2.0/.well-known/openid-configuration")(_issuer)
        self.app.get("/console", endpoint="console")(self._console)
        self.app.get("/operations/<name>")(lambda name: self._operations[name])
        methods = ["GET", "PUT", "PATCH", "POST", "DELETE"]
        self.app.route("/subscriptions/<path:_>", methods=methods)(self._answer)

    def of_kind(self, collection):
        return [it for path, it in self.held.items() if _kind(path) == collection.lower()]

    def _answer(self, _):
        path = request.path.lower()
        with self._turn:
            try:
                if request.method == "GET":
                    return self._read(path)
                if request.method == "DELETE":
                    self._delete(path)
                    return {}, 200 if _kind(path) in _MADE_AT_ONCE else 202, self._operation()
                if path.endswith("/retrievebootdiagnosticsdata"):
                    return {"serialConsoleLogBlobUri": f"{request.host_url}console?sig=1"}
                if request.method == "POST":
                    return {}, 202, self._operation(self._act(*path.rsplit("/", 1)))
                if _kind(path) == "resourcegroups" and path not in self.held:
                    return self._put(request.path, request.get_json()), 201
                failure = self._write(path, request.get_json())
                return self._read(path), 200, self._operation(failure)
            except RefusedError as error:
                return _error(error.args), 400
            finally:
                if request.method != "GET":
                    self._note_owners()

    def _note_owners(self):
        """Source: LastOwnershipUpdateTime in the Compute API's Disk."""
        for path in (at for at in self.held if _kind(at) == "disks"):
            vm = next(iter(self._users_of(path)), None)
            owner = vm and (vm, self.power.get(vm) == "deallocated")
            if owner != self._owners.get(path, (None,))[0]:
                self._owners[path] = owner, _now()

    def _copy(self, path, body):
        """Checks a new snapshot, or a disk that is made from one, against its source."""
        properties, origin = body["properties"], body["properties"]["creationData"]
        at = origin["sourceResourceId"].lower()
        if not (source := self.held.get(at)):
            raise RefusedError("NotFound", f"Resource {origin['sourceResourceId']} is not found.")
        theirs = source["properties"]
        if source["location"] != body["location"]:
            raise RefusedError("BadRequest", "The source is in another region.")
        if theirs.get("completionPercent", 100) < 100:
            raise RefusedError("OperationNotAllowed", "Its background copy is not complete.")
        if properties.setdefault("diskSizeGB", theirs["diskSizeGB"]) < theirs["diskSizeGB"]:
            raise RefusedError("BadRequest", "It cannot be smaller than its source.")
        origin["sourceUniqueId"] = str(uuid.uuid5(uuid.NAMESPACE_URL, at))
        if _kind(path) == "snapshots":
            self._check_snapshot(path, body, source)
            properties["timeCreated"] = _now()
            if source["sku"]["name"] in _COPIED_SLOWLY:
                properties["completionPercent"] = 0.0

    def _check_snapshot(self, path, body, disk):
        properties = body["properties"]
        if path.partition("/providers/")[0] not in self.held:
            raise RefusedError("ResourceGroupNotFound", "The resource group could not be found.")
        if disk["sku"]["name"] in _COPIED_SLOWLY and not properties.get("incremental"):
            raise RefusedError("OperationNotAllowed", "Only incremental snapshots are supported.")
        # Source: the restrictions in "Server-side encryption of Azure Disk Storage".
        keys = [it.get("encryption", {}) for it in (properties, disk["properties"])]
        if len({key.get("diskEncryptionSetId", "").lower() for key in keys}) > 1:
            raise RefusedError("BadRequest", "A snapshot must have its disk's encryption set.")
        sources = (it["properties"]["creationData"] for it in self.of_kind("snapshots"))
        earlier = sum(it["sourceResourceId"].lower() == disk["id"].lower() for it in sources)
        if earlier >= _MOST_SNAPSHOTS_IN_FIVE_MINUTES:
            raise RefusedError("OperationNotAllowed", "Too many snapshots in five minutes.")

    def _list(self, collection):
        """One item a page, each with its group in capitals: specs 8132."""
        listed = [at for at in self.held if _kind(at) == collection]
        number = int(request.args.get("page", 0))
        items = [self._as_read(at) for at in listed[number : number + 1]]
        for item in items:
            item["id"] = re.sub(r"(?<=/resourceGroups/)[^/]+", lambda it: it[0].upper(), item["id"])
        has_more = number + 1 < len(listed)
        link = {"nextLink": f"{request.base_url}?page={number + 1}"} if has_more else {}
        return {"value": items, **link}

    def _console(self):
        """Storage refuses a signed link that comes with a bearer token too."""
        return ("", 403) if "Authorization" in request.headers else self.console

    def _operation(self, failure=None):
        """Source: the poller in go-azure-sdk."""
        name = str(len(self._operations))
        ending = {"status": "Failed", **_error(failure)} if failure else {"status": "Succeeded"}
        self._operations[name] = ending
        return {"Azure-AsyncOperation": f"{request.host_url}operations/{name}", "Retry-After": "0"}

    def _read(self, path):
        parent, _, last = path.rpartition("/")
        if path in self.held:
            return self._as_read(path)
        if last in ("disks", "snapshots") and "/resourcegroups/" not in path:
            return self._list(last)
        if last == "providers":
            names = ("Microsoft.Compute", "Microsoft.Network")
            return {"value": [{"namespace": it, "registrationState": "Registered"} for it in names]}
        if last == "vmsizes":  # Those that its present host has room for.
            return {"value": []}
        if last == "resources":  # The provider waits ten minutes for a group to be empty.
            inside = (it for at, it in self.held.items() if at.startswith(f"{parent}/"))
            return {"value": [{"id": it["id"]} for it in inside if it["id"].count("/") == 8]}
        if last == "instanceview":
            return {"statuses": [{"code": f"PowerState/{self.power.get(parent, 'running')}"}]}
        return _error(("ResourceNotFound", path)), 404

    def _as_read(self, path):
        found = copy.deepcopy(self.held[path])
        if (percent := found["properties"].get("completionPercent", 100)) < 100:
            self.held[path]["properties"]["completionPercent"] = min(percent + 40, 100.0)
        if "/microsoft.compute/" not in path:
            return found
        properties = found["properties"]
        profile = properties.get("virtualMachineProfile", properties)
        # The one is never given back, and the other only when asked for: azurerm's read of a VM.
        profile.get("osProfile", {}).pop("customData", None)
        if "userdata" not in request.args.get("$expand", "").lower():
            profile.pop("userData", None)
        if _kind(path) == "disks":
            vm = next(iter(self._users_of(path)), None)
            is_down = self.power.get(vm) == "deallocated"
            properties["diskState"] = "Reserved" if is_down else "Attached" if vm else "Unattached"
            found |= {"managedBy": self.held[vm]["id"]} if vm else {}
            if path in self._owners:
                properties["LastOwnershipUpdateTime"] = self._owners[path][1]
        for name in properties.keys() - {"virtualMachineProfile"}:
            shouted = _COMPUTE_ID.sub(lambda group: group[0].upper(), json.dumps(properties[name]))
            properties[name] = json.loads(shouted)
        return found

    def _write(self, path, body):
        """Returns what the operation then fails with, if anything."""
        before, kind = self.held.get(path), _kind(path)
        if request.method == "PATCH":
            body = _merged(before, body) | {"tags": body.get("tags", before.get("tags"))}
        if before:
            _check_change(kind, before, body)
        if before and kind == _VMS:
            # What a read leaves out stays, when a disk is attached by sending the VM back.
            profile = {"osProfile": before["properties"].get("osProfile", {})}
            kept = {"userData": before["properties"].get("userData"), **profile}
            body = _merged({"identity": before.get("identity"), "properties": kept}, body)
        if not before and body.get("properties", {}).get("creationData", {}).get(
            "sourceResourceId"
        ):
            self._copy(path, body)
        failure = None if before else self.failing_kinds.get(kind)
        if not before and kind in (_VMS, _SCALE_SETS):
            failure = self._allocate(path, body)
        self._put(request.path, body)["properties"]["provisioningState"] = (
            "Failed" if failure else "Succeeded"
        )
        return failure

    def _allocate(self, path, vm):
        if refusal := _in_place(self.refusals, vm):
            for card in _ids_in(vm):
                if _kind(card) == "networkinterfaces":
                    self._reserved[card] = self.deletes_refused_after_a_refusal
            raise RefusedError(*refusal)
        if _kind(path) == _VMS:
            _check_availability_set(vm)
            name = vm["properties"]["storageProfile"]["osDisk"].get("name", "")
            if f"{path.rsplit('/', 2)[0]}/disks/{name.lower()}" in self.held:  # azurerm 15513
                raise RefusedError("ConflictingUserInput", f"Disk {name} already exists.")
            vm["properties"]["vmId"] = str(uuid.UUID(int=len(self.made) + 1))
            self.made.append(path)
        return _in_place(self.failures, vm)

    def _act(self, path, action):
        """A deallocated VM has given up its host, so its start can fail, and it then stays down.

        Source: "VM restarting or resizing issues in Azure".
        """
        if action in ("poweroff", "deallocate"):
            self.power[path] = "stopped" if action == "poweroff" else "deallocated"
        elif action == "start":
            is_homeless = self.power.get(path) == "deallocated"
            if is_homeless and (failure := _in_place(self.failures, self.held[path])):
                return failure
            self.power.pop(path, None)
        return None

    def _put(self, path, body):
        *_, collection, name = path.split("/")
        body = {key: value for key, value in body.items() if value is not None}
        properties = body.setdefault("properties", {})
        properties["provisioningState"] = "Succeeded"
        if not properties.get("additionalCapabilities"):
            properties.pop("additionalCapabilities", None)
        if collection == "virtualMachines":
            body["properties"] = _merged(_VM_DEFAULTS, properties)
            self._boot(path, body)
        elif collection == "publicIPAddresses":
            properties["ipAddress"] = "203.0.113.4"
        for address in properties.get("ipConfigurations", ()):
            address["properties"]["privateIPAddress"] = "10.0.0.4"
        for subnet in properties.get("subnets", ()):
            subnet |= self._put(f"{path}/subnets/{subnet['name']}", subnet)
        self.held[path.lower()] = body | {"id": path, "name": name}
        return self.held[path.lower()]

    def _boot(self, path, vm):
        """Even a VM that fails leaves its disk: cluster-api-provider-azure issue 755."""
        boot = vm["properties"]["storageProfile"]["osDisk"]
        if "id" not in boot["managedDisk"]:
            boot.setdefault("name", f"{path.rpartition('/')[2]}-boot")
            boot["managedDisk"]["id"] = f"{path.rsplit('/', 2)[0]}/disks/{boot['name']}"
            disk = {
                "sku": {"name": boot["managedDisk"]["storageAccountType"]},
                "properties": {"diskSizeGB": boot["diskSizeGB"]},
            }
            if key := boot["managedDisk"].get("diskEncryptionSet"):
                disk["properties"]["encryption"] = {"diskEncryptionSetId": key["id"]}
            self._put(boot["managedDisk"]["id"], disk)

    def _delete(self, path):
        if self._reserved.get(path):
            self._reserved[path] -= 1
            message = "Nic(s) in request is reserved for another Virtual Machine for 180 seconds."
            raise RefusedError("NicReservedForAnotherVm", message)
        vm, is_an_extension, _ = path.partition("/extensions/")
        if is_an_extension and vm in self.power:
            message = "Cannot modify extensions in the VM when the VM is not running."
            raise RefusedError("OperationNotAllowed", message)
        going = [held for held in self.held if f"{held}/".startswith(f"{path}/")]
        for held in going:
            users = [user for user in self._users_of(held) if user not in going]
            if users and _kind(held) in _IN_USE:
                raise RefusedError(_IN_USE[_kind(held)], f"{held} is in use by {users[0]}.")
        for held in going:
            del self.held[held]
            self.power.pop(held, None)
            self._owners.pop(held, None)

    def _users_of(self, path):
        """A copy does not use its source."""
        others = (at for at in self.held if not f"{path}/".startswith(f"{at}/"))
        others = (at for at in others if _kind(at) not in ("disks", "snapshots"))
        return [at for at in others if path in _ids_in(self.held[at].get("properties"))]


def _check_change(kind, before, after):
    """A card and a scale set stay in their virtual network, and a VM in its zone.

    Sources: "Create, change, or delete a network interface", and azurerm 14532.
    """
    networks = [
        {one.partition("/subnets/")[0] for one in _ids_in(body) if "/subnets/" in one}
        for body in (before, after)
    ]
    if kind in ("networkinterfaces", _SCALE_SETS) and networks[0] != networks[1]:
        raise RefusedError("OperationNotAllowed", f"{before['id']} cannot change its network.")
    origins = [it.get("properties", {}).get("creationData", {}) for it in (before, after)]
    if len({it.get("sourceResourceId", "").lower() for it in origins}) > 1:  # azure-cli 14286
        raise RefusedError("PropertyChangeNotAllowed", "Changing 'creationData' is not allowed.")
    if kind == _VMS and before.get("zones") != after.get("zones"):
        raise RefusedError("PropertyChangeNotAllowed", "Changing property 'zones' is not allowed.")


def _check_availability_set(vm):
    """Source: the comparison in "Orchestration modes for Virtual Machine Scale Sets"."""
    properties = vm["properties"]
    if "availabilitySet" in properties and (vm.get("zones") or properties["priority"] == "Spot"):
        raise RefusedError("BadRequest", "A VM in an availability set has no zone, and is no spot.")


def _in_place(by_place, vm):
    zones = [f"{vm['location']}/{zone}" for zone in vm.get("zones") or ()]
    return next(filter(None, map(by_place.get, [vm["location"], *zones])), None)


def _now():
    """With seven decimals, as Azure writes a time."""
    return f"{clock.now():%Y-%m-%dT%H:%M:%S.%f}0+00:00"


def _kind(path):
    return path.split("/")[-2].lower()


def _ids_in(value):
    return {text.lower() for text in re.findall(r'"(/subscriptions/[^"]+)"', json.dumps(value))}


def _merged(below, above):
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    below = {key: copy.deepcopy(value) for key, value in below.items() if value is not None}
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}


def _error(failure):
    return {"error": dict(zip(("code", "message"), failure, strict=True))}


def _endpoints():
    here = request.host_url.rstrip("/")
    return {
        "name": "AzureCloud",
        "resourceManager": here,
        "microsoftGraphResourceId": here,
        "authentication": {
            "loginEndpoint": here,
            "audiences": [here],
            "tenant": "common",
            "identityProvider": "AAD",
        },
        "suffixes": {"storage": "storage.invalid", "keyVaultDns": "vault.invalid"},
    }


def _issuer(tenant):
    here = request.host_url + tenant
    return {
        "issuer": f"{here}/v2.0",
        "authorization_endpoint": f"{here}/oauth2/v2.0/authorize",
        "token_endpoint": f"{here}/oauth2/v2.0/token",
    }


def _token(tenant):
    parts = [{"alg": "none"}, {"oid": CLIENT, "tid": tenant, "appid": CLIENT}, {}]
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    return {"access_token": b".".join(encoded).decode(), "token_type": "Bearer", "expires_in": 3600}
