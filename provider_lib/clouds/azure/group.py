"""What a flexible scale set with an instance mix is sent."""

from provider_lib.catalog.model import Trait
from provider_lib.clouds.azure import fleets, launch, network
from provider_lib.clouds.groups import Members, group_name, group_notes
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.errors import SpecError
from provider_lib.placement import Placement

_NO_WAY_OUT = (
    "A scale set's members have no outbound access of their own. Give public_ip, or a subnet with "
    "a NAT gateway."
)
# Azure refuses spotRestorePolicy on a flexible scale set: azure-cli issue 29461.
_NO_RESTORE = "Azure does not replace a scale set's lost spot machines."


def most_types(placement: Placement) -> int:
    """Source: Azure's "Use multiple Virtual Machine sizes with instance mix"."""
    can_mix = placement.family[:1] in "ABDEF" and Trait.CONFIDENTIAL not in placement.traits
    return 5 if can_mix and not placement.reservation else 1


def template_facts(placement: Placement) -> object:
    return {Trait.NVME, Trait.SCSI, Trait.TEMP_DISK, Trait.PREMIUM_IO}.intersection(
        placement.traits
    )


def group(request: LaunchRequest, members: Members) -> Settings:
    placement, notes = request.placement, [*group_notes(request), *launch.notes_of(request)]
    if request.subnet is None and not request.options.has_public_ip:
        notes.append(_NO_WAY_OUT)
    if placement.spot:
        stops = request.stops_when_reclaimed
        notes.append(f"{_NO_RESTORE} {'Start them by hand' if stops else '`vmfit up` does'}.")
    if (most := max(members.bounds or [members.count])) > fleets.MOST_IN_A_SCALE_SET:
        raise SpecError(f"it needs {most:,} machines. {fleets.TOO_MANY}", ("managed",))
    # The page on instance mix allows any rank below the number of sizes.
    sizes = [{"name": name, "rank": rank} for rank, name in enumerate(members.instance_types)]
    is_mixed = len(sizes) > 1
    return {
        "group": {
            "vm_scale_set_name": group_name(request),
            "location": placement.region,
            "zones": list(members.zones) or launch.zones(placement),
            "orchestration_mode": "Flexible",
            "platform_fault_domain_count": 1,
            "sku": {
                "name": "Mix" if is_mixed else placement.instance_type,
                "capacity": members.count,
            },
            "sku_profile": {"allocation_strategy": "Prioritized", "vm_sizes": sizes}
            if is_mixed
            else None,
            "virtual_machine_profile": _profile(request),
            "additional_capabilities": launch.capabilities(placement),
            "identity": launch.identity(request),
            "tags": request.vm_labels(),
        },
        "ssh_user": request.ssh_user,
        "notes": [*notes, *filter(None, [request.naming_note()])],
    }


def _profile(request: LaunchRequest) -> Settings:
    profile = launch.vm_profile(request)
    profile["os_profile"]["computer_name_prefix"] = request.name_of("vm")
    profile["storage_profile"]["data_disks"] = [
        {
            "lun": disk.slot,
            "create_option": "Empty",
            "delete_option": "Delete",
            "caching": "None",
            **launch.size_and_speed(disk),
            "managed_disk": launch.managed_disk(request, disk),
        }
        for disk in request.placement.data_disks
    ]
    address = {"name": "ip", "sku": {"name": "Standard"}, "delete_option": "Delete"}
    interface = {
        "name": "nic",
        "primary": True,
        "delete_option": "Delete",
        "enable_accelerated_networking": network.is_accelerated(request),
        "ip_configurations": [
            {
                "name": "primary",
                "primary": True,
                "public_ip_address_configuration": address
                if request.options.has_public_ip
                else None,
            }
        ],
    }
    added = [{"name": role, **settings} for role, settings in launch.extensions(request).items()]
    return profile | {
        "network_profile": {
            "network_api_version": "2020-11-01",
            "network_interface_configurations": [interface],
        },
        "extension_profile": {"extensions": added} if added else None,
    }
