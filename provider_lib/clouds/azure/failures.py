"""Azure Resource Manager's errors, as azure-native and azurerm word them.

Sources: Azure's lists of common VM errors and of common deployment errors, and its pages on spot
and allocation errors; Karpenter for Azure's offerings package; and the launch logs of Spare Cores
(sc-inspector-data, CC BY-SA 4.0). Other wordings are from public logs and reports.
"""

from collections.abc import Collection
from dataclasses import replace

from provider_lib.catalog.model import MachineType
from provider_lib.clouds.azure.quotas import quota_group
from provider_lib.clouds.failures import (
    FailedLaunch,
    Kind,
    Row,
    all_spot,
    bad_snapshot,
    find,
    incompatible,
    named_type,
    offering_in_region,
    squeeze,
    type_anywhere,
    type_in_region,
    type_in_zone,
    unknown,
    whole_cloud,
    whole_region,
    whole_zone,
)
from provider_lib.clouds.scope import Scope

_ALL_CORES = "Total Regional Cores"
_SPOT_CORES = "LowPriorityCores"


def quota_covers(quota: str, machine: MachineType, _disk_types: Collection[str]) -> bool:
    # Azure spells a family with and without spaces, and in either case.
    family = squeeze(quota_group(machine)).lower()
    return quota in (_ALL_CORES, _SPOT_CORES) or squeeze(quota).lower() == family


def quota_title(scope: Scope) -> str:
    """What to look for under the subscription's Usage + quotas."""
    return f"the quota '{scope.quota}'" if scope.quota else "the quota that the error names"


def _family_quota(request: FailedLaunch, text: str) -> Scope:
    family = find(r"exceeding approved ([\w-]{1,80}?) Cores quota", text)
    return Scope(request.cloud, request.region, spot=False, quota=family)


def _regional_quota(request: FailedLaunch, _: str) -> Scope:
    return Scope(request.cloud, request.region, quota=_ALL_CORES)


def _spot_quota(request: FailedLaunch, _: str) -> Scope:
    return Scope(request.cloud, request.region, spot=True, quota=_SPOT_CORES)


def _barred_size(request: FailedLaunch, text: str) -> list[Scope]:
    scope = offering_in_region(request, text)
    named = find(r"zones \W(\d(?:,\d){0,8})\W", text)
    if not named or (request.zone is None and request.spot is not None):
        return [scope]
    zones = {*named.split(","), request.zone} - {None}
    return [replace(scope, zone=zone) for zone in sorted(zones, key=str)]


def _size_in_zone(request: FailedLaunch, text: str) -> Scope:
    """In either market, unless the error lists spot among the constraints that it cannot meet."""
    only_spot = request.spot and find(r"Low Priority VMs|Preemptible VMs", text)
    return replace(type_in_zone(request, text), spot=True if only_spot else None)


def _size_in_region(request: FailedLaunch, text: str) -> Scope:
    return replace(_size_in_zone(request, text), zone=None)


def _spot_size_in_region(request: FailedLaunch, text: str) -> Scope:
    return replace(offering_in_region(request, text), spot=True)


def _spot_size(request: FailedLaunch, text: str) -> Scope:
    return replace(type_anywhere(request, text), spot=True)


def _unlisted_zone(request: FailedLaunch, text: str) -> Scope:
    """The list of zones is for one resource: a VM's is its size's, and an address's is for all."""
    is_network = find(r"for resource \W?Microsoft\.Network", text)
    return (whole_zone if is_network else type_in_zone)(request, text)


ROWS = (
    Row(Kind.POLICY, "denied by a company policy", r"RequestDisallowedByPolicy"),
    Row(
        Kind.NOT_OFFERED,
        "that size has no spot",
        r"AzureSpotIsNotSupportedForThisVMSize",
        _spot_size,
    ),
    incompatible(
        "that size cannot boot the image",
        r"cannot boot Hypervisor Generation|cannot boot with OS image or disk"
        r"|only supports CPU Architecture",
    ),
    incompatible("that size needs another security type", r"not supported.{0,120}security type"),
    incompatible(
        "that size lacks a feature that was asked for",
        r"not supported (?:for|on|by|with) (?:the )?VM size|VMSizeIsNotPermittedTo"
        r"|maximum number of data disks allowed|VM size.{1,60}does not support",
    ),
    bad_snapshot(r"Microsoft\.Compute/snapshots/.{1,200}(?:is|was) not found"),
    Row(
        Kind.INVALID,
        "a bad request",
        r"smaller than the size.{0,20}corresponding disk|ssh\.publicKeys|Ssh public keys"
        r"|Custom data in OSProfile|(?:parameter|Target=\W) (?:osProfile\.)?(?:custom|user)Data"
        r"|Admin Username specified|host name cannot exceed|is already owned by VM"
        r"|VMMarketplaceInvalidInput|MarketplacePurchaseEligibilityFailed|PropertyChangeNotAllowed",
    ),
    # To go elsewhere would make a second machine beside one that the state has lost.
    Row(
        Kind.INVALID,
        "it exists outside the state, so delete it or adopt it",
        r"already exist(?:s|ing)",
    ),
    # After a refused VM, for 180 s: karpenter-provider-azure issue 92.
    Row(
        Kind.BUSY,
        "the network card is still held for an earlier VM",
        r"NicReservedForAnotherVm|is reserved for another Virtual Machine",
    ),
    Row(
        Kind.BUSY,
        "another operation is under way",
        r"AnotherOperationInProgress|another operation is in progress|ResourceGroupBeingDeleted"
        r"|AttachDiskWhileBeingDetached|DiskImageNotReady|ResourceUpdateBlockedOnPlatformUpdate",
    ),
    Row(Kind.THROTTLE, "too many requests", r"(?:[Ss]tatus|StatusCode|RESPONSE)=? 429|TooManyReq"),
    Row(Kind.QUOTA, "over the spot quota", r"LowPriorityCores quota", _spot_quota),
    Row(
        Kind.QUOTA,
        "over the region's quota",
        r"Total Regional Cores quota|exceeding quota limits of Core",
        _regional_quota,
    ),
    Row(
        Kind.QUOTA,
        "over the family's quota",
        r"exceeding approved [\w-]{1,80}? Cores quota",
        _family_quota,
    ),
    Row(Kind.QUOTA, "over the quota of addresses", r"PublicI[Pp]\w{0,9}LimitReached", whole_region),
    # It is the subscription's, but a region in which the machine has its group needs no new one.
    Row(
        Kind.QUOTA,
        "over the quota of resource groups",
        r"ResourceGroupQuotaExceeded",
        whole_region,
        wider=whole_cloud,
    ),
    Row(
        Kind.QUOTA,
        "over a quota",
        r"QuotaExceeded|CountLimitReached|exceeding approved .{1,80}quota",
        offering_in_region,
        wider=whole_region,
    ),
    Row(Kind.STOCKOUT, "the subnet is full", r"SubnetIsFull", whole_region),
    Row(
        Kind.NOT_OFFERED,
        "not offered there",
        r"VM size.{1,80}not available in the current region",
        type_in_region,
    ),
    Row(
        Kind.NOT_OFFERED,
        "the subscription may not use that size",
        r"VM size.{1,80}not available to the current subscription",
        named_type,
    ),
    Row(
        Kind.STOCKOUT,
        "out of stock, or barred to this subscription",
        r"SkuNotAvailable|Following SKUs have failed for Capacity Restrictions",
        _barred_size,
    ),
    # `AllocationFailed` is part of `ZonalAllocationFailed`, so the zonal codes come first.
    Row(
        Kind.STOCKOUT,
        "out of stock",
        r"ZonalAllocationFailed|Over[Cc]onstrainedZonalAllocationRequest"
        r"|not available in the cluster where|available in the existing allocation unit",
        _size_in_zone,
    ),
    Row(
        Kind.STOCKOUT,
        "out of stock",
        r"AllocationFailed|Over[Cc]onstrainedAllocationRequest",
        _size_in_region,
    ),
    Row(
        Kind.STOCKOUT,
        "the spot price is above the bid",
        r"SpotPriceGreaterThanProvidedMaxPrice",
        _spot_size_in_region,
    ),
    Row(
        Kind.NOT_OFFERED,
        "the subscription has no spot",
        r"AzureSpotFeatureNotEnabledForSubscription",
        all_spot,
    ),
    Row(
        Kind.NO_ZONES,
        "the region has no zones",
        r"LocationNotSupportAvailabilityZones|supported zones for location \W\w{1,40}\W are ''"
        r"|does not support availability zones at location",
        whole_region,
    ),
    # Azure's page on AKS's AvailabilityZoneNotSupported has the words, and addresses get them too.
    Row(
        Kind.NOT_OFFERED,
        "not offered in that zone",
        r"The supported zones for location|InvalidAvailabilityZone|AvailabilityZoneNotSupported",
        _unlisted_zone,
    ),
    Row(
        Kind.NOT_OFFERED,
        "the region is closed to this subscription",
        r"RequestDisallowedByAzure|LocationNotAvailableForResource|DisallowedLocation"
        r"|RegionDoesNotAllowProvisioning|MissingRegistrationForLocation"
        r"|The provided location.{1,60}is not (?:available|permitted) for",
        whole_region,
    ),
    Row(
        Kind.AUTH,
        "a resource provider is not registered",
        r"MissingSubscriptionRegistration|SubscriptionNotRegistered\b"
        r"|InvalidSubscriptionRegistrationState",
        whole_cloud,
        way_out="Register the one that it names with `az provider register`",
    ),
    Row(
        Kind.AUTH,
        "the credentials were refused",
        r"ReadOnlyDisabledSubscription|AADSTS\d|AuthorizationFailed|ExpiredAuthenticationToken"
        r"|InvalidAuthenticationToken|SubscriptionNotFound",
        whole_cloud,
    ),
    Row(Kind.AUTH, "there are no working credentials", r"run \W?az login", whole_cloud),
    unknown(r"Code=\"\w|unexpected status \d|ERROR CODE:"),
)
