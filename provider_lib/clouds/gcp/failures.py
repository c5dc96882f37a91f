"""Compute Engine's and the TPU API's errors. Many carry no code, so these match the words.

Sources: Compute Engine's catalog of errors, its "Troubleshoot creating, updating and deleting VMs",
and its pages on resource availability, bulk creation and allocation quotas; the GCE handlers of
SkyPilot and of Kubernetes' cluster autoscaler; and the launch logs of Spare Cores
(sc-inspector-data, CC BY-SA 4.0). The rest is from public reports.
"""

from collections.abc import Collection
from dataclasses import replace

from provider_lib.catalog.model import MachineType, Trait
from provider_lib.clouds.failures import (
    FailedLaunch,
    Kind,
    Row,
    bad_snapshot,
    disk_in_zone,
    find,
    incompatible,
    named_type,
    offering_in_region,
    offering_in_zone,
    type_anywhere,
    type_in_zone,
    unknown,
    whole_cloud,
    whole_region,
    whole_zone,
)
from provider_lib.clouds.gcp.quotas import gpu_metric, quota_group
from provider_lib.clouds.scope import Scope

_METRIC = r"Quota ['\"](\w{1,80})['\"] exceeded"

_DISK_QUOTAS = {
    "DISKS_TOTAL_GB": {"pd-standard"},
    "SSD_TOTAL_GB": {"pd-balanced", "pd-ssd", "pd-extreme"},
    "PD_EXTREME_TOTAL_PROVISIONED_IOPS": {"pd-extreme"},
    **{f"HDB_TOTAL_{part}": {"hyperdisk-balanced"} for part in ("GB", "IOPS", "THROUGHPUT")},
    **{f"HDX_TOTAL_{part}": {"hyperdisk-extreme"} for part in ("GB", "IOPS")},
}
# What every machine needs, whatever its shape.
_SHAPELESS_QUOTAS = {
    "CPUS_ALL_REGIONS",
    "FIREWALLS",
    "INSTANCES",
    "INTERNAL_ADDRESSES",
    "IN_USE_ADDRESSES",
    "PREEMPTIBLE_CPUS",
}
# The tables count CPUS for a few series. A project that is told otherwise has it count for all.
_CPUS_OF_ANY_SERIES = "CPUS *"


def quota_covers(quota: str, machine: MachineType, disk_types: Collection[str]) -> bool:
    """`quota` is a metric. One that is counted for each family has the family after a space."""
    if quota in _SHAPELESS_QUOTAS:
        return True
    if quota == _CPUS_OF_ANY_SERIES:
        return bool(quota_group(machine))
    if quota in _DISK_QUOTAS:
        return not _DISK_QUOTAS[quota].isdisjoint(disk_types)
    if Trait.TPU in machine.traits:
        return False
    metrics = {quota_group(machine), _by_family("CPUS_PER_VM_FAMILY", machine)}
    metrics.add(f"{machine.family.upper()}_CPUS")  # Listings have E2_CPUS, though the docs do not.
    if machine.accelerator:
        by_family = _by_family("GPUS_PER_GPU_FAMILY", machine)
        metrics |= {"GPUS_ALL_REGIONS", gpu_metric(machine.accelerator), by_family}
    return quota.removeprefix("PREEMPTIBLE_") in metrics


def quota_title(scope: Scope) -> str:
    """What to look for on the console's Quotas page."""
    metric = "CPUS" if scope.quota == _CPUS_OF_ANY_SERIES else scope.quota
    return f"the quota {metric}" if metric else "the quota that the error names"


def _by_family(metric: str, machine: MachineType) -> str:
    family = {
        "CPUS_PER_VM_FAMILY": machine.family.upper(),
        "GPUS_PER_GPU_FAMILY": machine.accelerator,
    }.get(metric)
    return f"{metric} {family}" if family else metric


def _quota(request: FailedLaunch, text: str) -> Scope:
    metric = find(_METRIC, text)
    if not metric:
        return offering_in_region(request, text)
    # Spot draws on the standard quotas only where the project has no preemptible ones.
    has_spot_twin = metric.endswith(("CPUS", "GPUS", "_FAMILY"))
    spot = False if has_spot_twin and request.spot is False else None
    is_global = metric.endswith("_ALL_REGIONS") or find(r"Limit: [\d.]{1,20} globally", text)
    if metric == "CPUS" and request.machine and quota_group(request.machine) != metric:
        metric = _CPUS_OF_ANY_SERIES
    return Scope(
        request.cloud,
        None if is_global else request.region,
        request.zone if find(r"Limit: [\d.]{1,20} in zone", text) else None,
        spot=metric.startswith("PREEMPTIBLE_") or spot,
        quota=_by_family(metric, request.machine) if request.machine else metric,
    )


def _tpu_quota(request: FailedLaunch, text: str) -> Scope:
    in_zone = find(r"Limit:? [\d.]{1,20} in zone", text)
    return (offering_in_zone if in_zone else offering_in_region)(request, text)


def _no_such_type(request: FailedLaunch, text: str) -> Scope:
    """The host type is missing, so it is with any GPUs too."""
    return replace(type_in_zone(request, text), accelerator=None)


def _no_such_accelerator(request: FailedLaunch, text: str) -> Scope:
    """On any host, and in any count."""
    if not (request.machine and request.machine.accelerator):
        return type_in_zone(request, text)
    return replace(whole_zone(request, text), accelerator=request.machine.accelerator)


def _every_gpu(request: FailedLaunch, _: str) -> Scope:
    return Scope(request.cloud, quota="GPUS_ALL_REGIONS")


ROWS = (
    Row(Kind.POLICY, "denied by a company policy", r"[Cc]onstraint \W?(?:constraints/|custom\.)"),
    incompatible(
        "that type does not take those disks",
        r"disk type cannot be used by|are not compatible for creating instance",
    ),
    incompatible(
        "that type needs other scheduling",
        r"must have onHostMaintenance be|do not support live migration",
    ),
    incompatible(
        "that type cannot boot the image", r"not compatible with machine type architecture"
    ),
    incompatible(
        "that type lacks a feature that was asked for",
        r"not (?:supported|compatible) (?:for|on|by|with) (?:the |this )?machine type"
        r"|Unsupported TPU configuration|has a required CPU platform of"
        r"|Too many network interfaces|must be of type GVNIC",
    ),
    bad_snapshot(r"cannot be smaller than the snapshot size|/snapshots/[\w-]{1,80}' was not found"),
    Row(
        Kind.INVALID,
        "a bad request",
        r"cannot be smaller than the image size|must have preemptible be false"
        r"|Must be a match of regex|is too large: maximum size|is already being used by"
        r"|Required field '[\w.\[\]]{1,200}' not specified|Subnetwork does not belong to",
    ),
    # Only an adopted VM meets this, as its SSDs are not in its placement.
    Row(
        Kind.INVALID,
        "the provider cannot stop a VM that has local SSD",
        r"undefined value for `discard-local-ssd`",
        way_out="Run `gcloud compute instances stop --discard-local-ssd=true`, which wipes its "
        "SSDs, then deploy again and start it",
    ),
    # To go elsewhere would make a second machine beside one that the state has lost.
    Row(Kind.INVALID, "it exists already", r"already [Ee]xists"),
    Row(
        Kind.THROTTLE,
        "too many requests",
        r"[Rr]ate Limit Exceeded|RATE_LIMIT_EXCEEDED|RESOURCE_OPERATION_RATE_EXCEEDED"
        r"|Operation rate exceeded|Quota.{1,200}[Pp]er [Mm]inute",
    ),
    # cilium issue 17063: a subnet is so while another operation changes its network.
    Row(
        Kind.BUSY,
        "another operation is under way",
        r"The resource '[^']{1,300}' is not ready|resourceNotReady|RESOURCE_NOT_READY"
        r"|fingerprint does not match current",
    ),
    # The second wording is from marin pull request 1612.
    Row(
        Kind.QUOTA,
        "over the TPU quota",
        r"Quota (?:limit )?['\"][^'\"]{1,200}['\"] (?:exhausted|has been exceeded)",
        _tpu_quota,
    ),
    Row(Kind.QUOTA, "over a quota", rf"{_METRIC}|QUOTA_EXCEEDED|quotaExceeded", _quota),
    Row(
        Kind.QUOTA,
        "a free trial has no GPUs",
        r"non-TPU accelerators are not available",
        _every_gpu,
        way_out="Upgrade the billing account",
    ),
    Row(Kind.STOCKOUT, "out of that disk type", r"resource type: (?:pd|hyperdisk)-", disk_in_zone),
    Row(
        Kind.STOCKOUT,
        "out of stock",
        r"does not have enough resources available to fulfill the request"
        r"|is currently unavailable in the|RESOURCE_POOL_EXHAUSTED|insufficientCapacity"
        r"|There is no more capacity in the zone|failed to start due to preemption"
        r"|Insufficient reserved capacity|does not currently have sufficient capacity"
        r"|while in state PREEMPTED|(?<!Capacity:)Insufficient capacity",
        offering_in_zone,
    ),
    Row(
        Kind.STOCKOUT,
        "the reservation is full",
        r"Specified reservation.{0,200}do(?:es)? not have available resources"
        r"|No available resources in specified reservation",
        type_in_zone,
    ),
    Row(
        Kind.STOCKOUT,
        "the subnet is full",
        r"IP_SPACE_EXHAUSTED|IP space of .{1,300} is exhausted",
        whole_region,
    ),
    Row(
        Kind.STOCKOUT,
        "the zone is out of service",
        r"SERVICE_UNAVAILABLE_FOR_LOCATION|in location '[\w-]{1,40}' cannot accept requests",
        whole_zone,
    ),
    Row(
        Kind.NOT_OFFERED,
        "not offered there",
        r"Machine type with name .{1,80} does not exist in zone"
        r"|/machineTypes/[\w-]{1,80}' was not found",
        _no_such_type,
    ),
    # fastai/course-v3 issue 493.
    Row(
        Kind.NOT_OFFERED,
        "no such accelerator there",
        r"/acceleratorTypes/[\w-]{1,80}' was not found",
        _no_such_accelerator,
    ),
    Row(
        Kind.NOT_OFFERED,
        "no such disks there",
        r"/diskTypes/[\w-]{1,80}' was not found",
        disk_in_zone,
    ),
    Row(Kind.NOT_OFFERED, "not offered there", r"does not exist in zone", type_in_zone),
    # A project may have a TPU as spot and not on demand.
    Row(
        Kind.NOT_OFFERED,
        "the project may not use that TPU there",
        r"permission to submit requests for accelerator type",
        offering_in_zone,
    ),
    Row(
        Kind.NOT_OFFERED,
        "not offered there as it was asked for",
        r"is not supported in the [\w-]{1,40} zone",
        offering_in_zone,
        is_doubtful=True,
    ),
    Row(Kind.NOT_OFFERED, "that type is obsolete", r"machine type.{1,80}is obsolete", named_type),
    Row(
        Kind.NOT_OFFERED,
        "the zone is closed to this project",
        r"is not found or access is unauthorized"
        r"|Permission denied on 'locations/[a-z]{1,20}-[a-z]{1,20}\d{1,2}-\w{1,4}'",
        whole_zone,
        wider=whole_region,
    ),
    # firezone issue 7711 has the code.
    Row(
        Kind.NOT_OFFERED,
        "the region is closed to this project",
        r"Permission denied on 'locations/|LOCATION_POLICY_VIOLATED",
        whole_region,
    ),
    Row(
        Kind.NOT_SET_UP,
        "there is no default subnet",
        r"/subnetworks/default' (?:was not found|cannot be found)",
        whole_region,
        way_out="Give the machine a subnet, or add one to the default network",
    ),
    Row(
        Kind.NOT_SET_UP,
        "there is no default network",
        r"/networks/default'.{0,80}(?:was not found|cannot be found)"
        r"|Network 'default' was not found",
        whole_cloud,
        way_out="Give the machine a subnet, or make the network",
    ),
    # Compute Engine's own VMs are not affected.
    Row(
        Kind.NOT_SET_UP,
        "the TPU API is off",
        r"TPU API has not been used",
        type_anywhere,
        way_out="Run `gcloud services enable tpu.googleapis.com`",
    ),
    # hashicorp/terraform issue 29006.
    Row(
        Kind.AUTH,
        "the API is off in this project",
        r"API has not been used in project|SERVICE_DISABLED|accessNotConfigured",
        whole_cloud,
        way_out="Run `gcloud services enable compute.googleapis.com`",
    ),
    Row(
        Kind.AUTH,
        "the project has no billing",
        r"BILLING_DISABLED|inactive billing state|(?i:billing (?:must|to) be enabled)",
        whole_cloud,
        way_out="Give it a billing account",
    ),
    Row(
        Kind.AUTH,
        "no project is set, or there is none of that name",
        r"project: required field is not set|The resource 'projects/[\w.:-]{1,80}' was not found",
        whole_cloud,
        way_out="Set GOOGLE_PROJECT",
    ),
    Row(
        Kind.AUTH,
        "the credentials were refused",
        r"IAM_PERMISSION_DENIED|does not have access to service account|invalid_grant"
        r"|Required 'compute\.[\w.]{1,80}' permission|invalid authentication credentials"
        r"|PERMISSIONS_ERROR|SERVICE_ACCOUNT_ACCESS_DENIED",
        whole_cloud,
    ),
    Row(
        Kind.AUTH,
        "there are no working credentials",
        r"could not find default credentials|failed to load application credentials",
        whole_cloud,
    ),
    unknown(r"googleapi: Error \d|Error waiting for .{1,60} to create|UNSUPPORTED_OPERATION"),
)
