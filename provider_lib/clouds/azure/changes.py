"""What each edit does on Azure. azure-native replaces for almost nothing, hence the marks."""

from provider_lib.catalog.model import Trait
from provider_lib.clouds.changes import Effect, Row, Table
from provider_lib.placement import Placement

_PLAN = "the azurerm provider's plan"
_STOPS = "what azurerm_linux_virtual_machine's update stops the VM for, in the provider's source"
_RESIZE = 'the limits in "Change the size of a virtual machine"'
_RESTARTED = ("Terraform", Effect.RESTART)
_CONVERTIBLE_TYPES = {"Standard_LRS", "StandardSSD_LRS", "Premium_LRS"}


def needs_nvme(placed: Placement) -> bool:
    return Trait.NVME in placed.traits and Trait.SCSI not in placed.traits


def has_ultra_disk(placed: Placement) -> bool:
    return any(disk.type == "UltraSSD_LRS" for disk in placed.data_disks)


def network_of(subnet_id: str) -> str:
    return subnet_id.lower().partition("/subnets/")[0]


def retypes_a_data_disk(before: Placement, after: Placement) -> bool:
    types_before = {disk.slot: disk.type for disk in before.data_disks}
    return any(types_before.get(disk.slot, disk.type) != disk.type for disk in after.data_disks)


# fmt: off
TABLE = Table(
    rows=(
        # Its public addresses are static with or without it.
        Row(Effect.NOTHING, "static_ip", _PLAN),
        Row(Effect.UPDATE, "data_disks data_disks.size data_disks.iops data_disks.retain mount "
            "disk_iops local_disk accelerators labels public_ip ports allow_from identity "
            "security_groups ssh_public_key autostop extra.vm.license_type "
            "extra.vm.patch_assessment_mode extra.vm.patch_mode", _PLAN),
        Row(Effect.RESTART, "instance_type disk_size reservation "
            "extra.vm.encryption_at_host_enabled", _STOPS,
            properties="size hardware_profile os_disk storage_profile.os_disk capacity_reservation "
            "capacity_reservation_group_id encryption_at_host_enabled"),
        Row(Effect.RESTART, "data_disks", _STOPS, "it gets a first Ultra Disk, or loses its last",
            has_ultra_disk, properties="additional_capabilities.ultra_ssd_enabled"),
        Row(Effect.RESTART, "data_disks.tier", "azurerm_managed_disk's update, in the source",
            properties="storage_account_type sku.name"),
        Row(Effect.RESTART, "subnet", "Azure's warning on giving a VM another private address",
            properties="ip_configuration.subnet_id ip_configurations.subnet"),
        Row(Effect.REPLACE, "spot on_interruption ssh_user user_data disk_tier adopted", _PLAN,
            marks="zones priority evictionPolicy osProfile.linuxConfiguration.ssh "
            "osProfile.adminUsername osProfile.customData storageProfile.osDisk.managedDisk"),
        Row(Effect.REPLACE, "image", _PLAN,
            marks="tags.vmfit-image storageProfile.imageReference securityProfile"),
        Row(Effect.REPLACE, "mount", _PLAN,
            "it is the first or the last on your own image, which has our script only for mounts",
            lambda placed: any(disk.mount for disk in placed.data_disks) or bool(placed.local_disk),
            on_own_image=True),
        Row(Effect.REPLACE, "ssh_public_key autostop", _PLAN, "it boots your own image",
            on_own_image=True),
        Row(Effect.REPLACE, "ssh_public_key autostop", _PLAN, "it has the boot script of 0.1.0",
            on_first_script=True),
        Row(Effect.REPLACE, "cluster disk_key", _STOPS, milder=_RESTARTED,
            marks="proximityPlacementGroup availabilitySet",
            properties="proximity_placement_group_id"),
        Row(Effect.REPLACE, "network", '"Create, change, or delete a network interface"',
            marks="networkProfile"),
        Row(Effect.REPLACE, "instance_type", '"Support for Generation 2 VMs on Azure"',
            "the sizes boot different generations of image",
            lambda placed: Trait.GEN2 in placed.traits, pinned=True),
        # Azure's FAQ on such sizes now allows it for Linux, but a pinned row cannot be taken out.
        Row(Effect.REPLACE, "instance_type", _RESIZE, "only one of the sizes has a temporary disk",
            lambda placed: Trait.TEMP_DISK in placed.traits, pinned=True),
        Row(Effect.REPLACE, "instance_type", _RESIZE, "the sizes use different disk controllers",
            needs_nvme, pinned=True, marks="storageProfile.diskControllerType"),
        Row(Effect.REPLACE, "network_tier", "ours: its card and drivers are set up at launch",
            fact=lambda placed: placed.network_mark, pinned=True, marks="tags.vmfit-network"),
        Row(Effect.LOSE_DISKS, "resource_group", _PLAN),
    ),
    group_rows=(
        Row(Effect.REPLACE, "image spot resource_group", _PLAN,
            marks="virtualMachineProfile.priority"),
        Row(Effect.REPLACE, "network", "terraform-provider-azurerm issue 14532"),
        Row(Effect.REPLACE, "zones", _PLAN, milder=("Terraform", Effect.UPDATE), marks="zones"),
        Row(Effect.REPLACE, "ssh_user cluster on_interruption", _PLAN,
            marks="virtualMachineProfile.osProfile.adminUsername proximityPlacementGroup "
            "virtualMachineProfile.evictionPolicy"),
    ),
    network_of=network_of,
    converts=lambda before, after: {before.type, after.type} <= _CONVERTIBLE_TYPES,
)
# fmt: on
