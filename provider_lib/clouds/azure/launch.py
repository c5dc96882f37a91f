"""What Azure is sent for a machine, by role, in the shape of its own API."""

from itertools import chain, count
from typing import Any
from urllib.parse import quote_plus

from provider_lib.clouds import boot
from provider_lib.clouds.azure import fleets, network
from provider_lib.clouds.azure.changes import has_ultra_disk, needs_nvme
from provider_lib.clouds.azure.disks import why_doubtful
from provider_lib.clouds.azure.images import driver_settings, extensions_of, is_confidential
from provider_lib.clouds.azure.names import admin_key, admin_name
from provider_lib.clouds.extra import check_extra
from provider_lib.clouds.images import OWN
from provider_lib.clouds.names import digest
from provider_lib.clouds.request import LaunchRequest, Settings, check_stops_and_address
from provider_lib.errors import SpecError
from provider_lib.placement import Disk, Placement
from provider_lib.spec.access import bare_keys
from provider_lib.spec.inputs import then, unsecret
from provider_lib.spec.references import followed

MOST_CUSTOM_DATA_BYTES = 65_535

_SHARED = ("resource-group", "network", "subnet", "firewall", "placement", "availability")
_NO_INFINIBAND = (
    "Its members have no InfiniBand between them. On Azure that takes a cluster of numbered "
    "machines that was made in no zone. `vmfit lock --upgrade` moves a cluster out of its zone."
)
_PROFILE = (
    *("hardware_profile.vm_size", "priority", "capacity_reservation"),
    *("storage_profile.image_reference", "storage_profile.data_disks"),
    "storage_profile.os_disk.disk_size_gb",
    "storage_profile.os_disk.managed_disk.storage_account_type",
)
_DECIDED = {
    "vm": ("location", "zones", *_PROFILE),
    "disk": (
        "location",
        "zones",
        "sku",
        "tier",
        "disk_size_gb",
        "disk_iops_read_write",
        "disk_m_bps_read_write",
    ),
    "group": (
        *("location", "zones", "sku", "sku_profile"),
        *(f"virtual_machine_profile.{path}" for path in _PROFILE),
    ),
    **dict.fromkeys(_SHARED, ("location",)),
    **dict.fromkeys(("ip", "nic", "driver"), ("location",)),
}


def shared(request: LaunchRequest) -> Settings:
    check_extra(request, _DECIDED)
    settings: Settings = dict.fromkeys(_SHARED)
    settings |= {"subnet_id": None, "firewall_id": None}
    settings |= {"resource_group_name": resource_group(request, "vm"), "notes": []}
    if request.is_adopted:
        return settings
    if settings["resource_group_name"] is None:
        name = settings["resource_group_name"] = _free_group_name(request)
        settings["resource-group"] = {"resource_group_name": name, **network.located(request)}
    settings |= network.shared(request)
    if request.cluster and request.placement.reservation:
        settings["notes"].append(
            "The members share a zone, but no placement group: a reservation allows none."
        )
    elif request.cluster:
        settings["placement"] = {
            "proximity_placement_group_name": request.name_of("placement", request.placement.zone),
            "proximity_placement_group_type": "Standard",
            **network.located(request),
        }
    if request.cluster and fleets.suits_an_availability_set(request.placement):
        settings["availability"] = {
            "availability_set_name": request.name_of("availability"),
            "sku": {"name": "Aligned"},
            # Each further domain only makes the members harder to place.
            "platform_fault_domain_count": 1,
            "platform_update_domain_count": 1,
            **network.located(request),
        }
    return settings


def joins_availability_set(request: LaunchRequest) -> bool:
    """Only a new VM can, so those that the first release made stay outside."""
    has_one = request.cluster and fleets.suits_an_availability_set(request.placement)
    return has_one and not request.has_first_script


def machine(request: LaunchRequest) -> Settings:
    placement, name = request.placement, request.name_of("vm")
    check_stops_and_address(request)
    profile, table = vm_profile(request), request.table(lambda disk: disk.slot)
    profile["os_profile"]["computer_name"] = name
    is_new, keys = not request.has_first_script, request.options.ssh_public_key
    extends_table = request.has_key_service or bool(request.options.autostop)
    if extends_table:
        profile["user_data"] = _with_keys_and_identity(request, table)
    profile["storage_profile"]["os_disk"]["name"] = request.name_of("os-disk")
    return {
        **network.of_machine(request),
        "vm": {
            "vm_name": name,
            "location": placement.region,
            "zones": zones(placement),
            "hardware_profile": {"vm_size": placement.instance_type},
            **profile,
            "additional_capabilities": capabilities(placement),
            "identity": identity(request),
            # Without it Azure keeps no serial log, which is how a guest says that it is ready.
            "diagnostics_profile": {"boot_diagnostics": {"enabled": True}} if is_new else None,
            "tags": request.vm_labels(),
        },
        "disks": {
            role: _disk(request, role, disk) for role, disk in request.disks.items() if not disk.id
        },
        "attachments": {
            role: {
                "lun": disk.slot,
                "create_option": "Attach",
                "delete_option": "Detach",
                # The only setting that every type and size of disk accepts.
                "caching": "None",
                "managed_disk": {"id": followed(disk.id)},
            }
            for role, disk in request.disks.items()
        },
        "extensions": extensions(request),
        "also_fixed": [digest(keys)] if isinstance(keys, str) and request.image.kind == OWN else [],
        "takes_new_keys": request.has_key_service,
        # In a team's own root, the module adds the keys and the identity to this.
        "table": table if extends_table else None,
        "in_availability_set": joins_availability_set(request),
        "ssh_user": request.ssh_user,
        "notes": request.notes(request.naming_note(), *notes_of(request)),
    }


def resource_group(request: LaunchRequest, role: str) -> Any:
    """The group that an adopted resource is in, or else the team's own, if any."""
    if adopted := request.section.adopted.get(role):
        return group_of(adopted)
    return request.own("resource_group")


def group_of(resource_id: str) -> str:
    return resource_id.split("/")[4]


def _free_group_name(request: LaunchRequest) -> str:
    """A group that was kept for its disk keeps its name, so the next one has another."""
    taken = {part for cloud_id in request.kept_ids for part in cloud_id.lower().split("/")}
    first = request.name_of("resource-group")
    names = chain([first], (f"{first}-{number}" for number in count(2)))
    return next(name for name in names if name not in taken)


def vm_profile(request: LaunchRequest) -> Settings:
    """What a VM and a scale set's members have in common."""
    placement = request.placement
    assert placement.boot_disk
    table = request.table(lambda disk: disk.slot)
    installer = request.installer() if request.runs_our_script(table) else None

    def custom_data(text: str | None) -> str | None:
        sent = boot.within(boot.cloud_init(installer, text), MOST_CUSTOM_DATA_BYTES, text, "Azure")
        return sent and boot.to_base64(sent)

    confidential = is_confidential(placement.instance_type)
    on_eviction = "Deallocate" if request.stops_when_reclaimed else "Delete"
    return {
        "os_profile": {
            "admin_username": admin_name(request.ssh_user),
            "custom_data": then(request.options.user_data, custom_data),
            "linux_configuration": {"disable_password_authentication": True, "ssh": _ssh(request)},
        },
        "user_data": installer and boot.to_base64(table or "\n"),
        "storage_profile": {
            "image_reference": then(request.image.source, _image_reference),
            "disk_controller_type": "NVMe" if needs_nvme(placement) else None,
            "os_disk": {
                "create_option": "FromImage",
                "delete_option": "Delete",
                "caching": "ReadWrite",
                "disk_size_gb": placement.boot_disk.size_gib,
                "managed_disk": managed_disk(request, placement.boot_disk)
                | {
                    "security_profile": {"security_encryption_type": "VMGuestStateOnly"}
                    if confidential
                    else None
                },
            },
        },
        "security_profile": {
            "security_type": "ConfidentialVM",
            "uefi_settings": {"secure_boot_enabled": True, "v_tpm_enabled": True},
        }
        if confidential
        else None,
        "priority": "Spot" if placement.spot else None,
        "eviction_policy": on_eviction if placement.spot else None,
        "billing_profile": {"max_price": -1} if placement.spot else None,
        "capacity_reservation": placement.reservation
        and {"capacity_reservation_group": {"id": placement.reservation.id}},
    }


def managed_disk(request: LaunchRequest, disk: Disk) -> Settings:
    key = request.own("disk_key")
    return {
        "storage_account_type": disk.type,
        "disk_encryption_set": None if key is None else {"id": key},
    }


def size_and_speed(disk: Disk) -> Settings:
    return {
        "disk_size_gb": disk.size_gib,
        "disk_iops_read_write": disk.iops,
        "disk_m_bps_read_write": disk.throughput,
    }


def zones(placement: Placement) -> list[str] | None:
    return [placement.zone] if placement.zone else None


def capabilities(placement: Placement) -> Settings | None:
    has_ultra = has_ultra_disk(placement)
    # Source: the limits in Azure's "On-demand capacity reservation".
    if has_ultra and placement.reservation:
        raise SpecError(
            "a VM in an Azure reservation cannot have an Ultra Disk. Ask for a speed that Premium "
            "SSD v2 gives, or for a lower tier.",
            ("data_disks",),
        )
    return {"ultra_ssd_enabled": True} if has_ultra else None


def notes_of(request: LaunchRequest) -> list[str]:
    placement = request.placement
    doubts = {why_doubtful(disk.type, placement.region) for disk in placement.data_disks}
    notes = list(filter(None, doubts))
    if request.fleet and placement.network_tier == "best" and not joins_availability_set(request):
        notes.append(_NO_INFINIBAND)
    is_bare = request.image.kind != OWN and placement.arch == "arm64"
    if placement.network_tier == "best" and is_bare:
        notes.append("vmfit installs no InfiniBand driver on Arm. Give an image that has one.")
    return notes


def identity(request: LaunchRequest) -> Settings | None:
    given = request.section.identity
    return None if given is None else {"type": "UserAssigned", "user_assigned_identities": [given]}


def extensions(request: LaunchRequest) -> dict[str, Settings]:
    """The team's own image brings its own drivers, and so does a VM that was adopted."""
    if request.image.kind == OWN or request.is_adopted:
        return {}
    return {
        role: {
            "publisher": "Microsoft.HpcCompute",
            "type": kind,
            "type_handler_version": version,
            "auto_upgrade_minor_version": True,
            # New settings would install the driver again, which restarts the VM.
            "settings": None if request.has_first_script else driver_settings(request.placement),
        }
        for role, (kind, version) in extensions_of(request.placement).items()
    }


def _ssh(request: LaunchRequest) -> Settings | None:
    key = request.options.ssh_public_key
    if key is None and request.is_adopted:
        return None
    if key is None:
        raise SpecError(
            "Azure makes no VM without an SSH key. Give ssh_public_key the text of a .pub file. "
            "In Pulumi, the stack's config can give one for all, as vmfit:sshPublicKey.",
            ("ssh_public_key",),
        )
    path = f"/home/{request.ssh_user}/.ssh/authorized_keys"
    listed = then(
        key, lambda keys: [{"path": path, "key_data": admin_key(one)} for one in keys.split("\n")]
    )
    return {"public_keys": listed}


def _with_keys_and_identity(request: LaunchRequest, table: str) -> Any:
    """Azure changes a VM's user data in place, and the guest reads it every minute."""

    def joined(given: list[str | None]) -> str:
        keys, identity_id = given
        lines = [f"key {request.ssh_user} {key}\n" for key in bare_keys(keys)] if keys else []
        lines += [f"identity {quote_plus(identity_id)}\n"] if identity_id else []
        return boot.to_base64(table + "".join(lines))

    options = request.options
    keys = unsecret(options.ssh_public_key) if request.has_key_service else None
    return then([keys, request.section.identity if options.autostop else None], joined)


def _image_reference(image: str) -> Settings:
    if image.lower().startswith("/communitygalleries/"):
        return {"community_gallery_image_id": image}
    if image.lower().startswith("/sharedgalleries/"):
        return {"shared_gallery_image_id": image}
    if image.count(":") == 3:
        return dict(zip(("publisher", "offer", "sku", "version"), image.split(":"), strict=True))
    return {"id": image}


def _disk(request: LaunchRequest, role: str, disk: Disk) -> Settings:
    placement, key = request.placement, request.own("disk_key")
    return {
        # In a new zone the new disk is made while the old one is still attached.
        "disk_name": request.name_of_disk(role, placement.zone),
        "location": placement.region,
        "zones": None if disk.type.endswith("_ZRS") else zones(placement),
        "sku": {"name": disk.type},
        **size_and_speed(disk),
        "creation_data": {
            "create_option": "Copy",
            "source_resource_id": followed(disk.from_snapshot),
        }
        if disk.from_snapshot
        else {"create_option": "Empty"},
        "encryption": None
        if key is None
        else {"type": "EncryptionAtRestWithCustomerKey", "disk_encryption_set_id": key},
        "network_access_policy": "DenyAll",
        "public_network_access": "Disabled",
        "tags": request.labels(request.disk_marks(disk)),
    }
