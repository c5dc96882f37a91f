"""What vmfit must know of Terraform's azurerm provider."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from provider_lib.clouds.azure.launch import MOST_CUSTOM_DATA_BYTES
from provider_lib.clouds.request import LaunchRequest
from provider_lib.placement import Placement

VM_TYPES = ("azurerm_linux_virtual_machine",)
GROUP_TYPE = "azurerm_orchestrated_virtual_machine_scale_set"
GROUP_INDEX = '"group"'
GROUP_SIZE = "instances"
DISK_TYPE = "azurerm_managed_disk"
DISK_CONTAINERS = ("azurerm_resource_group",)
BIRTH_FIELDS = ("virtual_machine_id",)
PARTS_OF_A_VM = {"azurerm_virtual_machine_extension": "virtual_machine_id"}
DISK_SIZE = "disk_size_gb"
DISK_SOURCE = "source_resource_id"
LEAVES_RETAINED_DISKS = False
MOST_BOOT_BYTES = MOST_CUSTOM_DATA_BYTES

# By type, the id below its resource group, of each resource that Azure makes asynchronously.
_PATHS = {
    VM_TYPES[0]: "Compute/virtualMachines/{}",
    GROUP_TYPE: "Compute/virtualMachineScaleSets/{}",
    DISK_TYPE: "Compute/disks/{}",
    "azurerm_virtual_machine_extension": "Compute/virtualMachines/{}/extensions/{}",
    "azurerm_virtual_machine_data_disk_attachment": "Compute/virtualMachines/{}/dataDisks/{}",
    "azurerm_public_ip": "Network/publicIPAddresses/{}",
    "azurerm_network_interface": "Network/networkInterfaces/{}",
    "azurerm_network_security_group": "Network/networkSecurityGroups/{}",
    "azurerm_virtual_network": "Network/virtualNetworks/{}",
    "azurerm_subnet": "Network/virtualNetworks/{}/subnets/{}",
}


def boot_table(request: LaunchRequest) -> str | None:
    return "" if request.runs_our_script(request.table(lambda disk: disk.slot)) else None


def module_for(placement: Placement) -> str:
    return "azure"


def provider(region: str) -> dict[str, Any]:
    """Left to itself it registers dozens of resource providers, which few roles may do."""
    registering = {
        "resource_provider_registrations": "none",
        "resource_providers_to_register": ["Microsoft.Compute", "Microsoft.Network"],
    }
    return {"azurerm": {"features": {}, **registering}}


def import_id(request: LaunchRequest) -> str:
    return request.section.adopted["vm"]


def left_behind(resource_type: str, error: str, beside: Sequence[str]) -> str | None:
    """Azure keeps what it has accepted and then fails, and azurerm does not record it.

    Source: terraform-provider-azurerm issues 753 and 7516. From 4.75 a feature flag mends that,
    but a team's root need not set it.
    """
    subject, was_accepted, _ = error.partition(": polling after CreateOrUpdate")
    path, names = _PATHS.get(resource_type), re.findall(r'"([^"]+)"', subject)
    if not (was_accepted and path):
        return None
    if "(Subscription:" not in subject and beside:  # A disk's error has its name, then its group.
        names = [beside[0].split("/")[2], *reversed(names)]
    path = "/subscriptions/{}/resourceGroups/{}/providers/Microsoft." + path
    return path.format(*names) if len(names) == path.count("{}") else None


def is_stopped(vm: Mapping[str, Any]) -> None:
    """The provider does not record a VM's power state."""
