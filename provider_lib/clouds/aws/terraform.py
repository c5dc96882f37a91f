"""What vmfit must know of Terraform's aws provider."""

from collections.abc import Mapping
from typing import Any

from provider_lib.clouds.aws.launch import MOST_USER_DATA_BYTES
from provider_lib.clouds.aws.names import device_of
from provider_lib.clouds.aws.sdk import MAX_RETRIES
from provider_lib.clouds.aws.state import STOPPED
from provider_lib.clouds.request import LaunchRequest
from provider_lib.placement import Placement

VM_TYPES = ("aws_instance",)
GROUP_TYPE = "aws_autoscaling_group"
GROUP_INDEX = "0"
GROUP_SIZE = "desired_capacity"
DISK_TYPE = "aws_ebs_volume"
DISK_CONTAINERS = ()
BIRTH_FIELDS = ()
PARTS_OF_A_VM: dict[str, str] = {}
DISK_SIZE = "size"
DISK_SOURCE = "snapshot_id"
LEAVES_RETAINED_DISKS = False
MOST_BOOT_BYTES = MOST_USER_DATA_BYTES


def boot_table(request: LaunchRequest) -> str | None:
    return request.table(device_of) or None


def module_for(placement: Placement) -> str:
    return "aws"


def provider(region: str) -> dict[str, Any]:
    return {"aws": {"region": region, "max_retries": MAX_RETRIES}}


def import_id(request: LaunchRequest) -> str:
    return f"{request.section.adopted['vm']}@{request.placement.region}"


def left_behind(resource_type: str, error: str, beside: object) -> None:
    """The provider records an id before it waits for the resource."""


def is_stopped(vm: Mapping[str, Any]) -> bool:
    return vm.get("instance_state") in STOPPED
