"""The custom role that vmfit and either provider need."""

from provider_lib.clouds.permissions import Grant, Needs, Permit, actions_of, within

COMMAND = "az role definition create --role-definition FILE"

_CALLS = "the azurerm provider's calls"
_OPERATIONS = 'Azure RBAC\'s "Azure permissions" for each resource provider'
_STORAGE = "vmfit's calls about disks"
_COMPUTE, _NETWORK = "Microsoft.Compute/", "Microsoft.Network/"
_SUBSCRIPTIONS = "Microsoft.Resources/subscriptions/"


def _to_manage(kind: str) -> str:
    return within(f"{kind}/", "delete read write")


GRANTS = (
    Grant("", within(_SUBSCRIPTIONS, "locations/read providers/read read")
          + within(_COMPUTE, "locations/usages/read skus/read"),
          "to ask the subscription before a launch", "vmfit's own calls"),
    Grant("own-subnet", f"{_NETWORK}virtualNetworks/read",
          "to check your subnet", "vmfit's own calls"),
    Grant("", f"{_COMPUTE}register/action {_NETWORK}register/action",
          "a subscription's first use of each", _OPERATIONS),
    Grant("", within(_COMPUTE, "locations/diskOperations/read locations/operations/read")
          + within(_NETWORK, "locations/operationResults/read locations/operations/read")
          + within(_SUBSCRIPTIONS, "operationresults/read resourceGroups/read"),
          "to wait for a change", _OPERATIONS),
    Grant("", within(_NETWORK,
          "networkSecurityGroups/join/action virtualNetworks/subnets/join/action"),
          "to put an interface in a subnet and a security group", _OPERATIONS),
    Grant("new-resource-group",
          within(f"{_SUBSCRIPTIONS}resourceGroups/", "delete resources/read write"),
          "the resource group", _CALLS),
    Grant("default-network", _to_manage(f"{_NETWORK}virtualNetworks")
          + _to_manage(f"{_NETWORK}virtualNetworks/subnets"), "the network", _CALLS),
    Grant("new-firewall", _to_manage(f"{_NETWORK}networkSecurityGroups"),
          "the security group", _CALLS),
    Grant("", _to_manage(f"{_COMPUTE}virtualMachines") + _to_manage(f"{_COMPUTE}disks")
          + _to_manage(f"{_NETWORK}networkInterfaces") + f"{_NETWORK}networkInterfaces/join/action",
          "a VM, its disks and its interface, which a flexible scale set's maker needs too",
          f'{_CALLS}, and "Orchestration modes for Virtual Machine Scale Sets"'),
    Grant("machines", within(f"{_COMPUTE}virtualMachines/",
          "deallocate/action instanceView/read powerOff/action start/action vmSizes/read"),
          "to resize a machine", _CALLS),
    Grant("machines", f"{_COMPUTE}virtualMachines/retrieveBootDiagnosticsData/action",
          "to see whether a guest is ready", "vmfit's calls to a VM"),
    Grant("machines", f"{_COMPUTE}snapshots/read", "`vmfit disks`", _STORAGE),
    Grant("machines+snapshots", within(_COMPUTE, "disks/beginGetAccess/action snapshots/write")
          + f"{_SUBSCRIPTIONS}resourceGroups/write",
          "to take a snapshot, and to make the resource group that keeps them",
          f"{_STORAGE}, and {_OPERATIONS}"),
    Grant("public-ip",
          _to_manage(f"{_NETWORK}publicIPAddresses") + f"{_NETWORK}publicIPAddresses/join/action",
          "a public address", f"{_CALLS}, and {_OPERATIONS}"),
    Grant("machines+gpu", _to_manage(f"{_COMPUTE}virtualMachines/extensions"),
          "a driver's extension", _CALLS),
    Grant("groups", _to_manage(f"{_COMPUTE}virtualMachineScaleSets"), "the scale set", _CALLS),
    Grant("cluster", _to_manage(f"{_COMPUTE}proximityPlacementGroups"),
          "the placement group", _CALLS),
    Grant("machines+cluster+fast-network", _to_manage(f"{_COMPUTE}availabilitySets"),
          "the availability set, which keeps a cluster on one InfiniBand fabric", _CALLS),
    Grant("reservation", within(f"{_COMPUTE}capacityReservationGroups/", "deploy/action read"),
          "to launch into a reservation", _OPERATIONS),
    Grant("identity", "Microsoft.ManagedIdentity/userAssignedIdentities/assign/action",
          "to give a machine its identity", _OPERATIONS),
    Grant("own-image",
          within(_COMPUTE, "galleries/images/read galleries/images/versions/read images/read"),
          "your image", _OPERATIONS),
    Grant("disk-key", f"{_COMPUTE}diskEncryptionSets/read", "the disks' key", _OPERATIONS),
)  # fmt: skip


def permit(needs: Needs, account: str | None) -> Permit:
    grants = needs.among(GRANTS)
    role = {
        "Name": "vmfit",
        "IsCustom": True,
        "Description": "Deploys machines with vmfit.",
        "Actions": actions_of(grants),
        "NotActions": [],
        "AssignableScopes": [f"/subscriptions/{account or 'YOUR_SUBSCRIPTION_ID'}"],
    }
    notes = [
        "Assign it on the whole subscription. In HCL of your own, azurerm registers many more "
        'resource providers unless its resource_provider_registrations is "none".'
    ]
    if not account:
        notes.append("Put the subscription's id in AssignableScopes, or set ARM_SUBSCRIPTION_ID.")
    return Permit(role, grants, notes)
