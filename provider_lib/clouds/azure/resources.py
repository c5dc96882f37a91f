"""Azure's Pulumi resources. They join up what `launch` and `group` decide."""

from typing import Any

import pulumi

from provider_lib.clouds import boot
from provider_lib.clouds.azure import launch
from provider_lib.clouds.azure.changes import TABLE, network_of, retypes_a_data_disk
from provider_lib.clouds.azure.group import group as group_settings
from provider_lib.clouds.changes import marks_of
from provider_lib.clouds.children import Children, Made, Owner, Shared, given_provider
from provider_lib.clouds.extra import with_extra
from provider_lib.clouds.groups import Members
from provider_lib.clouds.images import OWN
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.clouds.state import at
from provider_lib.errors import SpecError
from provider_lib.spec.form import is_deferred
from provider_lib.spec.inputs import on_arrival, then

TYPES = {
    "resource-group": "resources.ResourceGroup",
    "network": "network.VirtualNetwork",
    "subnet": "network.Subnet",
    "firewall": "network.NetworkSecurityGroup",
    "ip": "network.PublicIPAddress",
    "nic": "network.NetworkInterface",
    "disk": "compute.Disk",
    "vm": "compute.VirtualMachine",
    "driver": "compute.VirtualMachineExtension",
    "placement": "compute.ProximityPlacementGroup",
    "availability": "compute.AvailabilitySet",
    "group": "compute.VirtualMachineScaleSet",
}
_IMAGE = "storageProfile.imageReference"
_KEYS = "osProfile.linuxConfiguration.ssh"
_BOOT_GIB = ("storageProfile", "osDisk", "diskSizeGB")
_GROUPS_NETWORK = "virtualMachineProfile.networkProfile"
_SUBNET = ("ipConfigurations", 0, "subnet", "id")
_GROUPS_SUBNET = (*_GROUPS_NETWORK.split("."), "networkInterfaceConfigurations", 0, *_SUBNET)


def shared(request: LaunchRequest, owner: Owner) -> Shared:
    settings, children = launch.shared(request), _children(request, owner)
    group_name = asked_name = settings["resource_group_name"]
    doomed_group = None
    if resource_group := settings["resource-group"]:
        # Deleting a group deletes all that is in it, even a retained disk that has left the spec.
        retain = any(disk.retain for disk in request.disks.values())
        retain |= bool(at(owner.stored, "resource-group", "retainOnDelete"))
        if stored := at(owner.stored, "resource-group", "id"):
            resource_group["resource_group_name"] = launch.group_of(stored)
        asked = with_extra(request, "resource-group", resource_group, resource_group)
        asked_name = asked["resource_group_name"]
        # The same goes for a disk that the team has put there, and attaches by its id.
        theirs = (disk.id for disk in request.placement.data_disks if disk.id)
        retain |= any(_is_in_group(one, asked_name) for one in theirs)
        doomed_group = None if retain else asked_name
        group_name = children.make("resource-group", resource_group, retain=retain).name
    inside = {"resource_group_name": group_name}
    ids = {"subnet": settings["subnet_id"], "firewall": settings["firewall_id"], "placement": None}
    if settings["network"]:
        network = children.make("network", settings["network"] | inside)
        settings["subnet"]["virtual_network_name"] = network.name
    ids |= {role: children.make(role, settings[role] | inside).id for role in ids if settings[role]}
    references = {role: None if id_ is None else {"id": id_} for role, id_ in ids.items()}
    if settings["availability"]:
        near = {"proximity_placement_group": references["placement"]}
        availability = children.make("availability", settings["availability"] | inside | near)
        references["availability"] = {"id": availability.id}
    groups = {"inside": inside, "group_name": asked_name, "doomed_group": doomed_group}
    return Shared(references | groups, settings["notes"])


def machine(request: LaunchRequest, owner: Owner, of_fleet: Shared | None = None) -> Made:
    settings = launch.machine(request)
    common, children = of_fleet or shared(request, owner), _children(request, owner)
    inside = common.references["inside"]
    for role, field in {"nic": "network_interface_name", "ip": "public_ip_address_name"}.items():
        if settings[role]:
            settings[role][field] = _name_on_own_subnet(role, request, owner, settings[role][field])
    address = settings["ip"] and children.make("ip", settings["ip"] | inside)
    interface = settings["nic"] and _interface(children, settings["nic"], common, address)
    for role, disk in settings["disks"].items():
        disk |= _inside(role, request, children, owner, common)
        disk["disk_name"] = _name_of_disk(role, request, owner, disk)
        made = children.data_disk(role, disk, fixed=["disk_name"])
        settings["attachments"][role]["managed_disk"]["id"] = made.id
    for role, attachment in settings["attachments"].items():
        if request.disks[role].id and (doomed := common.references["doomed_group"]):
            given = [attachment["managed_disk"]["id"], doomed]
            attachment["managed_disk"]["id"] = on_arrival(given, lambda it: _outside(*it))
    settings["vm"]["storage_profile"]["data_disks"] = list(settings["attachments"].values())
    joins = {
        "network_profile": interface
        and {"network_interfaces": [{"id": interface.id, "primary": True}]},
        "proximity_placement_group": common.references["placement"],
        "availability_set": common.references.get("availability")
        if settings["in_availability_set"]
        else None,
    }
    our_image = children.while_unchanged(_IMAGE, ("tags", "vmfit-image"), request.image.kind)
    keeps_its_keys = settings["takes_new_keys"] and not owner.is_replaced
    keeps_its_keys &= not children.vm_differs(("tags", boot.LABEL), request.boot_version)
    vm = children.make(
        "vm",
        settings["vm"] | inside | joins,
        ignore=[*(() if request.image.kind == OWN else our_image), *[_KEYS] * keeps_its_keys],
        replace_on=[*marks_of(TABLE.rows), *children.if_replaced("hardwareProfile")],
        follows_if_adopted=["hardware_profile"],
        delete_before_replace=True,
    )
    for role, extension in settings["extensions"].items():
        on_vm = {
            "vm_name": vm.name,
            "vm_extension_name": role,
            "location": request.placement.region,
        }
        # No deleted_with: before 3.139, Pulumi corrupts the state at a rename (its issue 17614).
        tags = {"tags": request.labels()}
        children.make(role, extension | inside | on_vm | tags)
    settings["notes"] += _deallocation_notes(request, children, owner, settings["vm"])
    nothing = pulumi.Output.from_input(None)
    return children.made(
        vm,
        settings,
        () if of_fleet else common.notes,
        public_ip=address.ip_address if address else nothing,
        private_ip=_private_address(interface) if interface else nothing,
    )


def group(request: LaunchRequest, members: Members, owner: Owner) -> Made:
    settings = group_settings(request, members)
    common, children = shared(request, owner), _children(request, owner)
    network = settings["group"]["virtual_machine_profile"]["network_profile"]
    interface = network["network_interface_configurations"][0]
    interface["network_security_group"] = common.references["firewall"]
    interface["ip_configurations"][0]["subnet"] = common.references["subnet"]
    joins = {"proximity_placement_group": common.references["placement"]}
    stored = at(owner.stored, "group", "inputs")
    leaves_network = _group_leaves_its_network(request, owner)
    scale_set = children.make(
        "group",
        settings["group"] | _inside("group", request, children, owner, common) | joins,
        fixed=["vm_scale_set_name"],
        ignore=members.if_resizable("sku.capacity"),
        replace_on=[*marks_of(TABLE.group_rows), *([_GROUPS_NETWORK] if leaves_network else [])],
        # These leave its name as it was, which two cannot have at once.
        delete_before_replace=leaves_network
        or _changes_what_is_fixed(stored, settings["group"] | joins),
    )
    return children.made(scale_set, settings, common.notes)


def _children(request: LaunchRequest, owner: Owner) -> Children:
    """Each resource names its own place, so the stack's default provider serves every region."""
    return Children(request, owner, TYPES, given_provider(request, owner, "azure-native"))


def _is_in_group(resource_id: str, group_name: str) -> bool:
    return f"/resourcegroups/{group_name}/".lower() in resource_id.lower()


def _outside(disk_id: str, doomed_group: str) -> str:
    """An id that is an Output shows too late for the machine's own group to be retained."""
    if _is_in_group(disk_id, doomed_group):
        raise SpecError(
            f"a disk is in the machine's own resource group, {doomed_group}, and a destroy would "
            "delete it too. Give its id as a plain value, which keeps the group.",
            ("data_disks",),
        )
    return disk_id


def _inside(
    role: str, request: LaunchRequest, children: Children, owner: Owner, common: Shared
) -> Settings:
    """The resource group for a child that holds data, which another group would replace."""
    inside, stored = common.references["inside"], at(owner.stored, role, "id")
    if not stored:
        return inside
    key, was = "resource_group_name", launch.group_of(stored).lower()
    asked = with_extra(request, role, {key: common.references["group_name"]}, [key])[key]
    checked = children.guarded(role, "resource_group", was, then(asked, str.lower))
    # The child must wait for the check of a name that has yet to arrive.
    return {key: checked.apply(lambda _: inside[key])} if is_deferred(checked) else inside


def _name_of_disk(role: str, request: LaunchRequest, owner: Owner, disk: Settings) -> str:
    """A copy keeps the name that it was given to get round a kept disk's."""
    inputs = at(owner.stored, role, "inputs")
    is_a_copy = at(inputs, "creationData", "sourceResourceId")
    is_there = at(inputs, "zones", 0) in (None, request.placement.zone)
    return at(inputs, "diskName") if is_a_copy and is_there else disk["disk_name"]


def _deallocation_notes(
    request: LaunchRequest, children: Children, owner: Owner, vm: Settings
) -> list[str]:
    """azurerm deallocates a VM for these changes, and azure-native does not."""
    os_disk = vm["storage_profile"]["os_disk"]
    ultra = (vm["additional_capabilities"] or {}).get("ultra_ssd_enabled")
    reservation = request.placement.reservation
    settings = {
        _BOOT_GIB: os_disk["disk_size_gb"],
        ("additionalCapabilities", "ultraSSDEnabled"): ultra,
        ("capacityReservation", "capacityReservationGroup", "id"): reservation and reservation.id,
    }
    changes_vm = any(children.vm_differs(*pair) for pair in settings.items())
    changes_disk = owner.before and retypes_a_data_disk(owner.before, request.placement)
    if request.is_adopted or not (changes_disk or (changes_vm and not owner.is_replaced)):
        return []
    steps = f"`az vm deallocate` on {vm['vm_name']}"
    # A VM's own update cannot do it (ResizeDiskError). Source: azurerm's update of a VM.
    if children.vm_differs(_BOOT_GIB, gib := os_disk["disk_size_gb"]) and not owner.is_replaced:
        steps += f", then `az disk update --size-gb {gib}` on {os_disk['name']}"
    return [
        "Azure changes the OS disk's size, a data disk's type, Ultra Disks or a reservation only "
        f"on a deallocated VM. First run {steps}. Start the VM after this update."
    ]


def _changes_what_is_fixed(stored: Any, scale_set: Settings) -> bool:
    was, now = at(stored, "virtualMachineProfile"), scale_set["virtual_machine_profile"]
    pairs = (
        (at(stored, "zones"), scale_set["zones"]),
        (bool(at(stored, "proximityPlacementGroup")), bool(scale_set["proximity_placement_group"])),
        (at(was, "priority"), now["priority"]),
        (at(was, "evictionPolicy"), now["eviction_policy"]),
        (at(was, "osProfile", "adminUsername"), now["os_profile"]["admin_username"]),
    )
    return bool(stored) and any(before != after for before, after in pairs)


def _group_leaves_its_network(request: LaunchRequest, owner: Owner) -> bool:
    if not (subnet := at(owner.stored, "group", "inputs", *_GROUPS_SUBNET)):
        return False
    if isinstance(request.subnet, str):
        return network_of(subnet) != network_of(request.subnet)
    return ("network" in owner.stored) != (request.subnet is None)


def _name_on_own_subnet(role: str, request: LaunchRequest, owner: Owner, usual: str) -> Any:
    """A card cannot leave its network, and the new one is made while the old has its address."""
    was, stored = at(owner.stored, "nic", "inputs", *_SUBNET), at(owner.stored, role, "id")
    if not (was and stored) or request.subnet is None or request.is_adopted:
        return usual

    def name_in(subnet: str) -> str:
        is_same = network_of(subnet) == network_of(was)
        return stored.rpartition("/")[2] if is_same else request.name_of(role, network_of(subnet))

    name = then(request.subnet, name_in)
    # It shows nothing of a secret subnet, and to turn secret would count as a new name.
    return pulumi.Output.unsecret(name) if is_deferred(name) else name


def _interface(children: Children, settings: Settings, common: Shared, address: Any) -> Any:
    configuration = settings["ip_configurations"][0]
    configuration["subnet"] = common.references["subnet"]
    configuration["public_ip_address"] = address and {"id": address.id}
    joins = {"network_security_group": common.references["firewall"]}
    return children.make("nic", settings | common.references["inside"] | joins)


def _private_address(interface: Any) -> pulumi.Output[Any]:
    """Until it has an id, a preview may echo its settings without the address, which is unknown."""
    configurations = interface.id.apply(lambda _: interface.ip_configurations)
    return configurations.apply(lambda listed: listed[0].private_ip_address if listed else None)
