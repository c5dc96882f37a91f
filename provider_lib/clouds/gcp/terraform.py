"""What vmfit must know of Terraform's google provider."""

from collections.abc import Mapping
from typing import Any

from provider_lib.catalog.model import Trait
from provider_lib.clouds.gcp.guest import MOST_METADATA_BYTES
from provider_lib.clouds.gcp.names import device_of
from provider_lib.clouds.gcp.state import STOPPED
from provider_lib.clouds.request import LaunchRequest
from provider_lib.placement import Placement

VM_TYPES = ("google_compute_instance", "google_tpu_v2_vm")
GROUP_TYPE = "google_compute_region_instance_group_manager"
GROUP_INDEX = "0"
GROUP_SIZE = "target_size"
DISK_TYPE = "google_compute_disk"
DISK_CONTAINERS = ()
BIRTH_FIELDS = ("instance_id", "disk_id")
PARTS_OF_A_VM: dict[str, str] = {}
DISK_SIZE = "size"
DISK_SOURCE = "snapshot"
LEAVES_RETAINED_DISKS = True
MOST_BOOT_BYTES = MOST_METADATA_BYTES


def boot_table(request: LaunchRequest) -> str | None:
    return "" if request.runs_our_script(request.table(device_of)) else None


def module_for(placement: Placement) -> str:
    return "gcp-tpu" if Trait.TPU in placement.traits else "gcp"


def provider(region: str) -> dict[str, Any]:
    return {"google": {}}


def import_id(request: LaunchRequest) -> str:
    return request.section.adopted["vm"]


def left_behind(resource_type: str, error: str, beside: object) -> None:
    """The provider records an id before it waits for the resource."""


def is_stopped(vm: Mapping[str, Any]) -> bool:
    return (vm.get("current_status") or vm.get("state")) in STOPPED
