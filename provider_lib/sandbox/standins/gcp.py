"""A stand-in for pulumi-gcp 10."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from provider_lib.sandbox.properties import dig, is_under, leaves, merged
from provider_lib.sandbox.standins.base import (
    DiskShape,
    Kind,
    StandIn,
    digest,
    private_ip,
    public_ip,
)
from provider_lib.sandbox.standins.gcp_read_back import (
    API,
    INSTANCE,
    TPU,
    is_same,
    path_of,
    read_back,
)
from provider_lib.sandbox.store import Properties, Resource

_PROJECT = "sandbox-project"
_NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_DISK = "gcp:compute/disk:Disk"
_SNAPSHOT = "gcp:compute/snapshot:Snapshot"
_ADDRESS = "gcp:compute/address:Address"
_FIREWALL = "gcp:compute/firewall:Firewall"
_ATTACHMENT = "gcp:compute/attachedDisk:AttachedDisk"
# Source: Compute Engine's "About Local SSD disks" and "Allocation quotas".
_BRINGS_SSD = re.compile(r"(?!.*nolssd)(a2-ultra|a[3-9]|z\d|.*lssd)")
_CPU_METRICS = {
    **dict.fromkeys(("n1", "e2", "f1", "g1"), "CPUS"),
    **{
        series: f"{series.upper()}_CPUS"
        for series in ("n2", "n2d", "t2a", "t2d", "m1", "m2", "m3", "c2", "c2d", "c3")
    },
}
_BUILT_IN_GPUS = {
    **{"g2": "L4", "g4": "RTX_PRO_6000", "a2-ultra": "A100_80GB", "a2": "A100"},
    **{"a3-ultra": "H200", "a3-mega": "H100_MEGA", "a3": "H100", "a4x": "GB200", "a4": "B200"},
}

_COMPUTED_IN_A_TEMPLATE = (
    "networkInterfaces.network networkInterfaces.subnetwork disks.sourceImage disks.autoDelete"
    " disks.boot disks.type disks.interface disks.deviceName disks.provisionedIops"
)

# A noun starts with its scope. What replaces: ForceNew and `immutable` in magic-modules.
_KINDS = {
    INSTANCE: Kind(
        "zones/instances",
        "name",
        replaced_by="bootDisk.source bootDisk.deviceName bootDisk.kmsKeySelfLink hostname"
        " bootDisk.initializeParams.image bootDisk.initializeParams.type guestAccelerators"
        " bootDisk.initializeParams.provisionedIops scratchDisks metadataStartupScript"
        " bootDisk.initializeParams.provisionedThroughput"
        " scheduling.preemptible scheduling.provisioningModel networkInterfaces.nicType"
        " reservationAffinity networkPerformanceConfig confidentialInstanceConfig",
        computed="bootDisk.initializeParams bootDisk.source bootDisk.deviceName"
        " guestAccelerators networkInterfaces.network networkInterfaces.subnetwork"
        " networkInterfaces.networkIp reservationAffinity shieldedInstanceConfig minCpuPlatform"
        " bootDisk.kmsKeySelfLink scheduling.provisioningModel scheduling.onHostMaintenance",
        computed_blocks="scheduling",
        grows_only="bootDisk.initializeParams.size",
        restarted_by="machineType serviceAccount minCpuPlatform enableDisplay"
        " shieldedInstanceConfig advancedMachineFeatures networkInterfaces.network"
        " networkInterfaces.subnetwork",
        is_vm=True,
    ),
    TPU: Kind(
        "locations/nodes",
        "name",
        "acceleratorType acceleratorConfig runtimeVersion networkConfig networkConfigs cidrBlock"
        " schedulingConfig serviceAccount shieldedInstanceConfig",
        "networkConfig.network networkConfig.subnetwork serviceAccount cidrBlock",
        is_vm=True,
    ),
    _DISK: Kind(
        "zones/disks",
        "name",
        "type image snapshot diskEncryptionKey description",
        "size provisionedIops provisionedThroughput",
        # Not guarded: the provider detaches a disk from its VMs before it deletes it.
        exclusive=True,
        attach_time_field="lastAttachTimestamp",
    ),
    _SNAPSHOT: Kind("global/snapshots", "name", "sourceDisk storageLocations"),
    _ATTACHMENT: Kind("zones/attachments", replaced_by="*"),
    _FIREWALL: Kind("global/firewalls", "name", "direction"),
    "gcp:compute/network:Network": Kind(
        "global/networks", "name", "autoCreateSubnetworks networkProfile", guarded=True
    ),
    "gcp:compute/subnetwork:Subnetwork": Kind(
        "regions/subnetworks", "name", "network", guarded=True
    ),
    # Source: "Release a static external IP address", which the API does though it is in use.
    _ADDRESS: Kind("regions/addresses", "name"),
    "gcp:compute/reservation:Reservation": Kind("zones/reservations", "name"),
    "gcp:compute/resourcePolicy:ResourcePolicy": Kind(
        "regions/resourcePolicies", "name", guarded=True
    ),
    "gcp:compute/instanceTemplate:InstanceTemplate": Kind(
        "global/instanceTemplates", "name", "*", _COMPUTED_IN_A_TEMPLATE, guarded=True
    ),
    "gcp:compute/regionInstanceTemplate:RegionInstanceTemplate": Kind(
        "regions/instanceTemplates", "name", "*", _COMPUTED_IN_A_TEMPLATE, guarded=True
    ),
    "gcp:compute/instanceGroupManager:InstanceGroupManager": Kind(
        "zones/instanceGroupManagers", "name", "baseInstanceName"
    ),
    "gcp:compute/regionInstanceGroupManager:RegionInstanceGroupManager": Kind(
        "regions/instanceGroupManagers", "name", "baseInstanceName distributionPolicyZones"
    ),
}

# A text that starts with a status is the API's answer; the rest come from a failed operation.
_ERRORS = {
    "stockout": "The zone 'projects/{account}/zones/{zone}' does not have enough resources"
    " available to fulfill the request.  Try a different zone, or try again later.",
    "tpu stockout": 'Error code 8, message: There is no more capacity in the zone "{zone}"; you'
    " can try in another zone where Cloud TPU Nodes are offered",
    "unoffered": "400: Invalid value for field 'resource.machineType': Machine type with name"
    " '{instance_type}' does not exist in zone '{zone}'., invalid",
    "quota": "Quota '{metric}' exceeded.  Limit: 0.0 in region {region}.",
    # As in marin pull request 1612.
    "tpu quota": "429: Quota limit 'TPUV5sLitepodPerProjectPerZoneForTPUAPI' has been exceeded."
    " Limit: 0 in zone {zone}.",
    "auth": "403: Required 'compute.instances.create' permission for 'projects/{account}'. Reason:"
    " IAM_PERMISSION_DENIED, forbidden",
    "policy": "412: Constraint constraints/compute.vmExternalIpAccess violated for project"
    " {account}., conditionNotMet",
    "throttle": "403: Rate Limit Exceeded, rateLimitExceeded",
    "invalid": "400: Invalid value for field 'resource.disks[0].initializeParams.diskSizeGb': '1'."
    " Requested disk size cannot be smaller than the image size (10 GB), invalid",
    "name": "400: Invalid value for field 'resource.name': '{other}'. Must be a match of regex"
    " '(?:[a-z](?:[-a-z0-9]{{0,61}}[a-z0-9])?)', invalid",
    "unknown": "400: No table has this error, in {zone}., sandboxSurprise",
    "missing": "404: The resource '{other}' was not found, notFound",
    "misplaced": "400: Invalid value: '{other}'. Its scope does not match that of '{id}', invalid",
    "exists": "409: The resource '{other}' already exists, alreadyExists",
    "in_use": "400: The resource '{id}' is already being used by '{other}',"
    " resourceInUseByAnotherResource",
    "shrunk": "400: Invalid value for field 'sizeGb': New disk size must be larger than existing"
    " size, invalid",
    "no snapshot": "404: The resource '{other}' was not found, notFound",
    "unready snapshot": "400: The resource '{other}' is not ready, resourceNotReady",
    "larger snapshot": "400: Invalid value for field 'resource.sizeGb'. Requested disk size cannot"
    " be smaller than the snapshot size, invalid",
    "must stop": "Changing the machine_type on a started instance requires stopping it. To"
    " acknowledge this, please set allow_stopping_for_update = true in your config.",
    # As in terraform-provider-google issue 26173.
    "has ssd": "400: VM has a Local SSD attached but an undefined value for `discard-local-ssd`."
    " If using gcloud, please add `--discard-local-ssd=false` or `--discard-local-ssd=true` to your"
    " command., badRequest",
    # The rules are Google's, and the words of these two are ours.
    "is running": "400: The instance must be stopped to change its {other}., badRequest",
    # "Update VPC firewall rules" gives the rule and not the words.
    "fixed": "400: The {other} of a firewall rule cannot be changed., invalid",
    "foreign subnet": "400: Subnetwork does not belong to the network '{other}'., invalid",
}


def _image(provider: StandIn, arguments: Properties) -> Properties:
    name = arguments.get("name") or f"{arguments['family']}-v{provider.store.value('images', 0)}"
    path = f"projects/{arguments.get('project', _PROJECT)}/global/images/{name}"
    return {"id": path, "name": name, "selfLink": API + path}


def _subnetwork(provider: StandIn, arguments: Properties) -> Properties:
    project = arguments.get("project") or provider.config.get("project", _PROJECT)
    region = arguments.get("region") or provider.config.get("region")
    path = arguments.get("selfLink", "").removeprefix(API)
    path = path or f"projects/{project}/regions/{region}/subnetworks/{arguments.get('name')}"
    known = provider.store.find(path)
    network = {"network": f"{API}projects/{project}/global/networks/default"}
    return (known.outputs if known else network) | {"id": path, "selfLink": API + path}


def _client(provider: StandIn, arguments: Properties) -> Properties:
    return {"project": _PROJECT} | provider.config


class Gcp(StandIn):
    cloud = "gcp"
    package = "gcp"
    account_setting = "project"
    account_variable = "GOOGLE_PROJECT"
    type_field = "machineType"
    place_fields = ("project", "region", "zone")
    label_fields = ("labels", "metadata", "description")
    errors = _ERRORS
    functions: ClassVar[Mapping[str, Callable[..., Properties]]] = {
        "gcp:compute/getImage:getImage": _image,
        "gcp:compute/getSubnetwork:getSubnetwork": _subnetwork,
        "gcp:organizations/getClientConfig:getClientConfig": _client,
    }
    disks = DiskShape(
        disk_type=_DISK,
        size="size",
        speed_fields="type provisionedIops provisionedThroughput",
        key="diskEncryptionKey.kmsKeySelfLink",
        snapshot="snapshot",
        snapshot_type=_SNAPSHOT,
        source="sourceDisk",
        snapshot_size="diskSizeGb",
        started="creationTimestamp",
        snapshot_of=lambda disk, name: {
            "name": name,
            "sourceDisk": disk.id,
            "storageLocations": [disk.region],
        },
        labels="labels",
    )

    def own_account(self) -> str:
        return self.config.get("project", _PROJECT)

    def handle_of(self, reference: str, collection: str) -> str:
        if "projects/" in reference:
            return reference[reference.index("projects/") :]
        within = reference if "/" in reference else f"{collection}/{reference}"
        return f"projects/{self.own_account()}/{within}"

    def kind(self, token: str) -> Kind:
        noun = token.rpartition(":")[2]
        return _KINDS.get(token) or Kind(
            f"global/{noun[0].lower()}{noun[1:]}s", "name", is_modelled=False
        )

    def locate(self, resource: Resource) -> None:
        settings = self.config | resource.inputs
        scope = self.kind(resource.type).noun.partition("/")[0]
        resource.account = resource.account or settings.get("project", _PROJECT)
        if resource.type == _ATTACHMENT and (vm := self.store.find(path_of(settings["instance"]))):
            settings = {"zone": vm.zone} | resource.inputs
        if scope in ("zones", "locations"):
            resource.zone = resource.zone or settings.get("zone")
            resource.region = resource.zone and resource.zone.rpartition("-")[0]
        elif scope == "regions":
            resource.region = resource.region or settings.get("region")
        if resource.is_vm:
            resource.instance_type = settings.get("machineType") or settings.get("acceleratorType")
            resource.spot = dig(settings, "scheduling.provisioningModel") == "SPOT" or bool(
                dig(settings, "schedulingConfig.spot")
            )

    def new_id(self, resource: Resource) -> str:
        scope, collection = self.kind(resource.type).noun.split("/")
        where = scope if scope == "global" else f"{scope}/{resource.zone or resource.region}"
        made_up = resource.inputs.get("namePrefix", "n") + digest(resource.serial, 26)
        name = resource.inputs.get("name", made_up)
        return f"projects/{resource.account}/{where}/{collection}/{name}"

    def references(self, resource: Resource) -> Iterator[str]:
        return (path_of(text) for text in super().references(resource) if "/" in text)

    def diff(
        self, token: str, old: Properties, new: Properties, live: Properties
    ) -> dict[str, bool]:
        """The provider compares with what it has read, and not with what it was once given."""
        changes = super().diff(token, old, new, live)
        given = dict(leaves(new))
        for path, held in leaves(self._read_back(token, live)):
            if path in given and is_same(token, path, held, given[path]):
                changes.pop(path, None)
            elif path in given:
                changes[path] = is_under(path, self.kind(token).replaced_by.split())
        # hyperDiskIopsUpdateDiffSuppress, in the provider's source.
        if token == _DISK and "provisionedIops" in changes:
            changes["provisionedIops"] = "hyperdisk" not in new.get("type", "")
        if token == _DISK and isinstance(new.get("size"), int) and "size" in changes:
            changes["size"] = new["size"] < old.get("size", 0)
        return changes

    def live_inputs(self, resource: Resource) -> Properties:
        """A refresh gives each input the value that was read for it."""

        def as_read(given: Any, read: Any) -> Any:
            if isinstance(given, dict) and isinstance(read, dict):
                return {key: as_read(value, read.get(key, value)) for key, value in given.items()}
            if isinstance(given, list) and isinstance(read, list) and len(given) == len(read):
                return list(map(as_read, given, read))
            return read if isinstance(given, str) else given

        is_read_back = resource.type in (INSTANCE, TPU)
        return as_read(resource.inputs, resource.outputs) if is_read_back else resource.inputs

    def revised(self, before: Resource, inputs: Properties) -> Resource:
        # The provider leaves a VM that is stopped so, unless this changes.
        if inputs.get("desiredStatus") == "RUNNING" != before.inputs.get("desiredStatus"):
            before = replace(before, stopped=False)
        resource = super().revised(before, inputs)
        card, held = (dig(it, "networkInterfaces.0", {}) for it in (inputs, before.outputs))
        # Both are Computed, so the provider sends the subnet that it holds if it is given none.
        if resource.type == INSTANCE and "subnetwork" in held and "subnetwork" not in card:
            resource.outputs["networkInterfaces"][0]["subnetwork"] = held["subnetwork"]
        return resource

    def _read_back(self, token: str, properties: Properties) -> Properties:
        return read_back(token, properties, self._network_of)

    def _network_of(self, subnet: str) -> str:
        return path_of(_subnetwork(self, {"selfLink": subnet})["network"])

    def computed_outputs(self, resource: Resource) -> Properties:
        name = resource.id.rpartition("/")[2]
        outputs: Properties = {
            "name": name,
            "project": resource.account,
            "selfLink": API + resource.id,
            "zone" if resource.zone else "region": resource.zone or resource.region,
        }
        address = "" if resource.stopped else public_ip(resource)
        if resource.type.endswith("InstanceTemplate"):
            outputs["selfLinkUnique"] = f"{API}{resource.id}?uniqueId={resource.serial}"
        elif resource.type == "gcp:serviceaccount/account:Account":
            user = resource.inputs.get("accountId", name)
            outputs["email"] = f"{user}@{resource.account}.iam.gserviceaccount.com"
        elif resource.type == _ADDRESS:
            outputs["address"] = resource.inputs.get("address") or address
        elif resource.type == TPU:
            public = dig(resource.inputs, "networkConfig.enableExternalIps")
            access = [{"externalIp": address}] if public else []
            outputs["state"] = "STOPPED" if resource.stopped else "READY"
            outputs["networkEndpoints"] = [
                {"ipAddress": private_ip(resource), "accessConfigs": access}
            ]
        elif resource.type == INSTANCE:
            outputs["instanceId"] = str(int(digest(resource.serial, 15), 16))
            outputs["currentStatus"] = "TERMINATED" if resource.stopped else "RUNNING"
            outputs["networkInterfaces"] = [
                {
                    "networkIp": private_ip(resource),
                    "accessConfigs": [
                        {"natIp": one.get("natIp", address)}
                        for one in card.get("accessConfigs", ())
                    ],
                }
                for card in resource.inputs.get("networkInterfaces", ())
            ]
        return merged(self._read_back(resource.type, merged(resource.inputs, outputs)), outputs)

    def validate(self, resource: Resource, before: Resource | None) -> None:
        super().validate(resource, before)
        name = resource.outputs["name"]
        if resource.type in _KINDS and not _NAME.fullmatch(name):
            raise self.error("name", resource, "create", name)
        for reference in self.references(resource):
            scope = re.search(r"\b(?:regions|zones)/([^/]+)/(?:subnetworks|disks)/", reference)
            if scope and resource.zone and scope[1] not in (resource.region, resource.zone):
                raise self.error("misplaced", resource, "create", reference)
        if before and resource.type == _FIREWALL:
            was, now = (it.inputs["network"].rpartition("/")[2] for it in (before, resource))
            if was != now:
                raise self.error("fixed", resource, "update", "network")
        if before and resource.type == INSTANCE and not resource.stopped:
            self._check_running(resource, before)
        card = dig(resource.outputs, "networkInterfaces.0") or dig(
            resource.outputs, "networkConfig"
        )
        is_known = resource.is_vm and card and self.store.find(path_of(card["subnetwork"]))
        if is_known and self._network_of(card["subnetwork"]) != path_of(card["network"]):
            operation = "update" if before else "create"
            raise self.error("foreign subnet", resource, operation, card["network"])

    def restarts(self, before: Resource, resource: Resource) -> bool:
        paths = self.diff(before.type, before.inputs, resource.inputs, before.outputs)
        restarting = self.kind(resource.type).restarted_by.split()
        return not before.stopped and any(is_under(path, restarting) for path in paths)

    def _check_running(self, vm: Resource, before: Resource) -> None:
        if self.restarts(before, vm):
            if not vm.inputs.get("allowStoppingForUpdate"):
                raise self.error("must stop", vm, "update")
            if before.inputs.get("scratchDisks") or _BRINGS_SSD.match(before.instance_type or ""):
                raise self.error("has ssd", vm, "update")
        # Source: instances.setScheduling, and "Apply a compact placement policy".
        action = "scheduling.instanceTerminationAction"
        if dig(vm.inputs, action) != dig(before.inputs, action):
            raise self.error("is running", vm, "update", "scheduling")
        policy = self.store.find(path_of(vm.inputs.get("resourcePolicies") or ""))
        is_new = not before.inputs.get("resourcePolicies")
        if policy and is_new and "groupPlacementPolicy" in policy.inputs:
            raise self.error("is running", vm, "update", "placement policy")

    def remnants(self, resource: Resource) -> list[Resource]:
        users = self.store.users_of(resource) if resource.is_vm else []
        return [user for user in users if user.type == _ATTACHMENT]

    def variant(self, kind: str, resource: Resource) -> str:
        return f"tpu {kind}" if resource.type == TPU else kind

    def error_facts(self, resource: Resource) -> Mapping[str, str]:
        gpu = dig(resource.inputs, "guestAccelerators.0.type", "").rpartition("/")[2]
        name = (resource.instance_type or "").rpartition("/")[2]
        built_in = (model for start, model in _BUILT_IN_GPUS.items() if name.startswith(start))
        if model := gpu.rpartition("-")[2].upper() or next(built_in, None):
            return {"metric": f"{'PREEMPTIBLE_' * resource.spot}NVIDIA_{model}_GPUS"}
        metric = _CPU_METRICS.get(name.partition("-")[0] or "n1", "CPUS_PER_VM_FAMILY")
        return {"metric": "PREEMPTIBLE_CPUS" if resource.spot else metric}

    def wrap(self, text: str, operation: str, resource: Resource) -> str:
        noun = "instance" if resource.type == INSTANCE else resource.type.rpartition(":")[2]
        noun, doing = noun.removeprefix("V2"), f"{operation.removesuffix('e')}ing"
        if text[0].isdigit():
            return f"Error {doing} {noun}: googleapi: Error {text}"
        # The request was accepted, and its operation failed. No VM is left of such a create.
        if resource.type == TPU:
            return f"Error waiting to {operation} Vm: Error waiting for {doing.title()} Vm: {text}"
        if operation == "start":
            return f"Error waiting for starting {noun}: {text}"
        return f"Error waiting for {noun} to {operation}: {text}"


STAND_IN = Gcp
