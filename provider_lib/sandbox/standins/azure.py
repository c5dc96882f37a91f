"""A stand-in for pulumi-azure-native 3."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

from provider_lib.clouds.azure.names import snapshot_group
from provider_lib.sandbox.properties import changed_paths, dig, is_under, leaves, merged
from provider_lib.sandbox.standins.base import (
    CloudError,
    DiskShape,
    Kind,
    StandIn,
    digest,
    private_ip,
    public_ip,
)
from provider_lib.sandbox.store import Properties, Resource

_SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
_GROUP = "azure-native:resources:ResourceGroup"
_VM = "azure-native:compute:VirtualMachine"
_SCALE_SET = "azure-native:compute:VirtualMachineScaleSet"
_DISK = "azure-native:compute:Disk"
_SNAPSHOT = "azure-native:compute:Snapshot"
_CARD = "azure-native:network:NetworkInterface"
_ADDRESS = "azure-native:network:PublicIPAddress"
_NETWORK = "azure-native:network:VirtualNetwork"

# A noun is the path below the resource group. The provider marks little as replacing.
_KINDS = {
    _GROUP: Kind("", "resourceGroupName"),
    _VM: Kind(
        "Microsoft.Compute/virtualMachines",
        "vmName",
        grows_only="storageProfile.osDisk.diskSizeGB",
        is_vm=True,
    ),
    "azure-native:compute:VirtualMachineExtension": Kind(
        "Microsoft.Compute/virtualMachines/{vmName}/extensions", "vmExtensionName", "vmName"
    ),
    "azure-native:compute:AvailabilitySet": Kind(
        "Microsoft.Compute/availabilitySets", "availabilitySetName", guarded=True
    ),
    _SCALE_SET: Kind("Microsoft.Compute/virtualMachineScaleSets", "vmScaleSetName"),
    "azure-native:compute:ProximityPlacementGroup": Kind(
        "Microsoft.Compute/proximityPlacementGroups", "proximityPlacementGroupName", guarded=True
    ),
    _DISK: Kind(
        "Microsoft.Compute/disks",
        "diskName",
        replaced_by="creationData",
        grows_only="diskSizeGB",
        guarded=True,
        exclusive=True,
        attach_time_field="lastOwnershipUpdateTime",
    ),
    _SNAPSHOT: Kind("Microsoft.Compute/snapshots", "snapshotName", "creationData"),
    _CARD: Kind(
        "Microsoft.Network/networkInterfaces", "networkInterfaceName", guarded=True, exclusive=True
    ),
    _ADDRESS: Kind(
        "Microsoft.Network/publicIPAddresses", "publicIpAddressName", guarded=True, exclusive=True
    ),
    "azure-native:network:NetworkSecurityGroup": Kind(
        "Microsoft.Network/networkSecurityGroups", "networkSecurityGroupName", guarded=True
    ),
    _NETWORK: Kind("Microsoft.Network/virtualNetworks", "virtualNetworkName", guarded=True),
    "azure-native:network:Subnet": Kind(
        "Microsoft.Network/virtualNetworks/{virtualNetworkName}/subnets",
        "subnetName",
        "virtualNetworkName",
        guarded=True,
    ),
}

# The provider sends these changes as updates, and Azure refuses them.
_FIXED = (
    "zones",
    "availabilitySet",
    "priority",
    "evictionPolicy",
    "osProfile.adminUsername",
    "osProfile.computerName",
    "osProfile.customData",
    "osProfile.linuxConfiguration.ssh",
    "storageProfile.imageReference",
    "storageProfile.osDisk.name",
    "storageProfile.osDisk.managedDisk.storageAccountType",
)

# Azure changes these only on a deallocated VM, and the provider does not deallocate it.
# Source: the errors that azurerm's update of a VM quotes.
_NEED_DEALLOCATION = (
    "storageProfile.osDisk.diskSizeGB",
    "additionalCapabilities.ultraSSDEnabled",
    "capacityReservation",
    "proximityPlacementGroup",
)
# Compute names its other resources with the group in capitals: azure-rest-api-specs issues 8132,
# 10016 and 14192.
_GROUP_OF_COMPUTE_ID = re.compile(r"(?<=/resourceGroups/)[^/]+(?=/providers/Microsoft\.Compute/)")
# What a VM is read with, and without. Source: public output of `az vm show`.
_VM_AS_READ = {
    "userData": None,
    "osProfile": {"customData": None, "secrets": [], "requireGuestProvisionSignal": True},
    "storageProfile": {"osDisk": {"osType": "Linux"}},
}
_STOPPED_VMS_EXTENSION = (
    'Code="OperationNotAllowed" Message="Cannot modify extensions in the VM when the VM is not '
    'running."'
)
_HELD_CARDS = "held cards"

_ERRORS = {
    "stockout": "AllocationFailed: Allocation failed. We do not have sufficient capacity for the"
    " requested VM size in this region.",
    "zonal stockout": "ZonalAllocationFailed: Allocation failed. We do not have sufficient"
    " capacity for the requested VM size in this zone.",
    "unoffered": "SkuNotAvailable: The requested VM size for resource 'Following SKUs have failed"
    " for Capacity Restrictions: {instance_type}' is currently not available in location"
    " '{region}'. Please try another size or deploy to a different location or different zone.",
    "quota": "OperationNotAllowed: Operation could not be completed as it results in exceeding"
    " approved {quota} quota. Additional details - Deployment Model: Resource Manager, Location:"
    " {region}, Current Limit: 0, Current Usage: 0.",
    "auth": "AuthorizationFailed: The client 'sandbox' does not have authorization to perform"
    " action 'Microsoft.Compute/virtualMachines/write' over scope '/subscriptions/{account}'.",
    "policy": "RequestDisallowedByPolicy: Resource '{short_name}' was disallowed by policy.",
    "throttle": "TooManyRequests: The request is being throttled as the limit has been reached.",
    "invalid": "OperationNotAllowed: The specified disk size 1 GB is smaller than the size of the"
    " corresponding disk in the VM image: 30 GB. This is not allowed.",
    "unknown": "SandboxSurprise: No table has this error, in {region}.",
    "missing": "InvalidResourceReference: Resource {other} referenced by resource {id} was not"
    " found.",
    "misplaced": "InvalidResourceReference: Resource {other} referenced by resource {id} was not"
    " found. Please make sure that both resources are in the same region and zone.",
    "exists": "Conflict: cannot create already existing resource '{other}'",
    "in_use": "InUseCannotBeDeleted: Resource {id} is in use by {other}.",
    "shrunk": "BadRequest: Disks can only be resized to a larger size.",
    "no snapshot": "NotFound: Resource {other} is not found.",
    "snapshot elsewhere": "BadRequest: The source {other} is in another region than the disk.",
    "unready snapshot": "OperationNotAllowed: The background copy of {other} is not complete.",
    "larger snapshot": "BadRequest: The disk cannot be smaller than its source, {other}.",
    "fixed": "PropertyChangeNotAllowed: Changing property '{other}' is not allowed.",
    "allocated": "OperationNotAllowed: '{other}' can be changed only when the VM is deallocated.",
    "held": "NicReservedForAnotherVm: Nic(s) in request is reserved for another Virtual Machine"
    " for 180 seconds.",
    "other network": "OperationNotAllowed: {id} cannot move to another virtual network.",
    "unsupported": "InvalidParameter: The value of parameter {other} is invalid.",
}


def _getter(token: str) -> Callable[[StandIn, Properties], Properties]:
    def get(provider: StandIn, arguments: Properties) -> Properties:
        resource_id = provider.new_id(provider.draft("", token, arguments))
        found = provider.store.find(resource_id)
        if not found and provider.store.find(resource_id, gone=True):
            raise CloudError(f'Code="ResourceNotFound" Message="{resource_id} was not found."')
        answer = (found.outputs if found else {}) | {"id": resource_id}
        if found and found.is_vm and arguments.get("expand") == "instanceView":
            power = "deallocated" if found.stopped else "running"
            answer["instanceView"] = {"statuses": [{"code": f"PowerState/{power}"}]}
        return answer

    return get


def _client(provider: StandIn, arguments: Properties) -> Properties:
    ids = dict.fromkeys(("clientId", "objectId", "tenantId"), _SUBSCRIPTION)
    return ids | {"subscriptionId": provider.config.get("subscriptionId", _SUBSCRIPTION)}


class Azure(StandIn):
    cloud = "azure"
    package = "azure-native"
    account_setting = "subscriptionId"
    account_variable = "ARM_SUBSCRIPTION_ID"
    type_field = "hardwareProfile.vmSize"
    place_fields = ("resourceGroupName", "location")
    label_fields = ("tags",)
    reshaped_fields = frozenset({"identity"})
    errors = _ERRORS
    functions: ClassVar[Mapping[str, Callable[..., Properties]]] = {
        "azure-native:authorization:getClientConfig": _client,
        **{":get".join(token.rsplit(":", 1)): _getter(token) for token in _KINDS},
    }
    disks = DiskShape(
        disk_type=_DISK,
        size="diskSizeGB",
        speed_fields="sku.name diskIOPSReadWrite diskMBpsReadWrite",
        key="encryption.diskEncryptionSetId",
        snapshot="creationData.sourceResourceId",
        snapshot_type=_SNAPSHOT,
        source="creationData.sourceResourceId",
        snapshot_size="diskSizeGB",
        started="timeCreated",
        snapshot_of=lambda disk, name: {
            "snapshotName": name,
            "resourceGroupName": snapshot_group(disk.region or ""),
            "location": disk.region,
            "creationData": {"createOption": "Copy", "sourceResourceId": disk.id},
            "incremental": True,
        },
        labels="tags",
    )

    def own_account(self) -> str:
        return self.config.get("subscriptionId", _SUBSCRIPTION)

    def kind(self, token: str) -> Kind:
        service, _, noun = token.partition(":")[2].rpartition(":")
        noun = noun[0].lower() + noun[1:]
        path = f"Microsoft.{service.title()}/{noun}s"
        return _KINDS.get(token) or Kind(path, f"{noun}Name", is_modelled=False)

    def locate(self, resource: Resource) -> None:
        inputs = resource.inputs
        resource.account = resource.account or self.config.get("subscriptionId", _SUBSCRIPTION)
        parent = self.store.find(_parent_id(self.new_id(resource)))
        inherited = parent and (parent.region or parent.inputs.get("location"))
        location = inputs.get("location") or inherited or self.config.get("location")
        # A group's location is only where its metadata is: it may hold resources of any region.
        if location and resource.type != _GROUP:
            resource.region = location.lower().replace(" ", "")
        zones = inputs.get("zones", ())
        resource.zone = zones[0] if len(zones) == 1 else None
        if resource.is_vm:
            resource.instance_type = dig(inputs, "hardwareProfile.vmSize")
            resource.spot = inputs.get("priority") == "Spot"

    def new_id(self, resource: Resource) -> str:
        kind, inputs = self.kind(resource.type), resource.inputs
        group = f"/subscriptions/{resource.account}"
        if "resourceGroupName" in inputs:
            group += f"/resourceGroups/{inputs['resourceGroupName']}"
        if resource.type == _GROUP:
            return group
        return f"{group}/providers/{kind.noun.format_map(inputs)}/{inputs[kind.name_field or '']}"

    def references(self, resource: Resource) -> Iterator[str]:
        yield _parent_id(resource.id)
        for text in super().references(resource):
            if text.startswith("/subscriptions/"):
                yield text
                # A subnet that is declared inside its network is known by the network alone.
                if "/subnets/" in text:
                    yield _parent_id(text)

    def computed_outputs(self, resource: Resource) -> Properties:
        outputs: Properties = {
            "id": resource.id,
            "name": resource.id.rpartition("/")[2],
            "location": resource.region or resource.inputs.get("location"),
            "provisioningState": "Succeeded",
        }
        if resource.type == _VM:
            outputs = merged(merged(_in_capitals(resource.inputs), _VM_AS_READ), outputs)
        if assigned := resource.inputs.get("identity", {}).get("userAssignedIdentities"):
            # They are sent as a list, and come back as a map.
            outputs["identity"] = {"userAssignedIdentities": {id_: {} for id_ in assigned}}
        if resource.type == _VM:
            outputs["vmId"] = f"{digest(resource.serial, 8)}{_SUBSCRIPTION[8:]}"
        elif resource.type == _ADDRESS:
            outputs["ipAddress"] = public_ip(resource)
        elif resource.type == _CARD:
            outputs["ipConfigurations"] = [
                {"privateIPAddress": private_ip(resource)}
                for _ in resource.inputs.get("ipConfigurations", ())
            ]
        elif resource.type == _NETWORK:
            outputs["subnets"] = [
                {"id": f"{resource.id}/subnets/{subnet['name']}"}
                for subnet in resource.inputs.get("subnets", ())
            ]
        return outputs

    def validate(self, resource: Resource, before: Resource | None) -> None:
        super().validate(resource, before)
        if unsupported := _unsupported(resource):
            raise self.error("unsupported", resource, "create", unsupported)
        if before is None:
            return
        # Sources: "Create, change, or delete a network interface", and azurerm's issue 14532.
        if resource.type in (_CARD, _SCALE_SET) and _networks(before) != _networks(resource):
            raise self.error("other network", resource, "update")
        if resource.type in (_VM, _DISK, _ADDRESS):
            for path in changed_paths(before.inputs, resource.inputs, {}, ()):
                if is_under(path, _FIXED):
                    raise self.error("fixed", resource, "update", path)
                if is_under(path, _NEED_DEALLOCATION) and not before.stopped:
                    raise self.error("allocated", resource, "update", path)

    def after_fault(self, kind: str, resource: Resource, operation: str) -> bool:
        if operation != "create" or resource.type not in (_VM, _SCALE_SET):
            return False
        if kind in ("quota", "unoffered"):  # Source: karpenter-provider-azure issue 92.
            cards = dig(resource.inputs, "networkProfile.networkInterfaces", ())
            held = self.store.value(_HELD_CARDS, [])
            self.store.set_value(_HELD_CARDS, [*held, *(card["id"] for card in cards)])
        # Azure looks for room only once it has accepted the VM, and keeps it as Failed (azurerm's
        # issues 753 and 7516). The provider then reads it into the state.
        if kind != "stockout" or self.store.find(self.new_id(resource)):
            return False
        self.create(resource).outputs["provisioningState"] = "Failed"
        self.save(resource)
        return True

    def delete(self, resource: Resource) -> None:
        """One refusal stands for the 180 s in which a card is held."""
        if resource.id in (held := self.store.value(_HELD_CARDS, [])):
            self.store.set_value(_HELD_CARDS, [card for card in held if card != resource.id])
            raise self.error("held", resource, "delete")
        vm = self.store.find(resource.id.partition("/extensions/")[0])
        if "/extensions/" in resource.id and vm and vm.stopped:
            raise CloudError(_STOPPED_VMS_EXTENSION)
        super().delete(resource)

    def remnants(self, resource: Resource) -> list[Resource]:
        if not (resource.is_vm or self.store.users_of(resource)):
            return []
        below = f"{resource.id}/".lower()
        return [other for other in self.store.resources() if other.id.lower().startswith(below)]

    def variant(self, kind: str, resource: Resource) -> str:
        return f"zonal {kind}" if resource.zone else kind

    def error_facts(self, resource: Resource) -> Mapping[str, str]:
        family = re.sub(r"^Standard_(\D+)[\d-]+", r"\1", resource.instance_type or "")
        return {
            "short_name": resource.inputs.get(self.kind(resource.type).name_field or "", ""),
            "quota": "LowPriorityCores"
            if resource.spot
            else f"standard{family.replace('_', '')}Family Cores",
        }

    def wrap(self, text: str, operation: str, resource: Resource) -> str:
        code, _, message = text.partition(": ")
        return f'Code="{code}" Message="{message}"'


def _unsupported(resource: Resource) -> str | None:
    """Sources: "Orchestration modes for Virtual Machine Scale Sets", and azure-cli issue 29461."""
    inputs = resource.inputs
    if "availabilitySet" in inputs and (resource.zone or resource.spot):
        return "availabilitySet"
    if inputs.get("orchestrationMode") != "Flexible":
        return None
    names = {name for path, _ in leaves(inputs) for name in path.split(".")}
    return min(
        names & {"spotRestorePolicy", "diskIOPSReadWrite", "diskMBpsReadWrite"}, default=None
    )


def _networks(resource: Resource) -> set[str]:
    subnets = (value for path, value in leaves(resource.inputs) if path.endswith("subnet.id"))
    return {subnet.lower().partition("/subnets/")[0] for subnet in subnets}


def _in_capitals(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _in_capitals(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_in_capitals, value))
    return _GROUP_OF_COMPUTE_ID.sub(lambda group: group[0].upper(), value) if key == "id" else value


def _parent_id(resource_id: str) -> str:
    parent = resource_id.rsplit("/", 2)[0]
    return re.sub(r"/providers/[^/]+$", "", parent)


STAND_IN = Azure
