"""EC2's errors, as the AWS provider words them.

Sources: the EC2 API's list of error codes; the pages on launch failures in the guides to EC2 and to
Auto Scaling, whose errors have words and no code; Karpenter's pkg/errors/errors.go; and the launch
logs of Spare Cores (sc-inspector-data, CC BY-SA 4.0). Other wordings are from public reports.
An instance that is accepted and then terminates gives one of the API's StateReason codes.
"""

from collections.abc import Collection

from provider_lib.catalog.model import MachineType
from provider_lib.clouds.aws.quotas import quota_group, title_of
from provider_lib.clouds.failures import (
    FailedLaunch,
    Kind,
    Row,
    all_spot,
    bad_snapshot,
    disk_in_region,
    disk_in_zone,
    find,
    incompatible,
    offering_in_region,
    offering_in_zone,
    type_in_region,
    type_in_zone,
    unknown,
    whole_cloud,
    whole_region,
    whole_zone,
)
from provider_lib.clouds.scope import Scope

_SPOT_QUOTA = r"(?i:Max Spot Instance Count Exceeded)"


def quota_covers(quota: str, machine: MachineType, _disk_types: Collection[str]) -> bool:
    return quota_group(machine) == quota


def quota_title(scope: Scope) -> str:
    """What to look for in Service Quotas."""
    if not scope.quota:
        return "the EC2 or EBS quota that the error names"
    return f"the EC2 quota '{title_of(scope.quota, spot=bool(scope.spot))}'"


def _vcpu_quota(request: FailedLaunch, text: str) -> Scope:
    machine = request.machine
    limit = find(r"vCPU limit of (\d{1,9})", text)
    smallest_refused = None
    if machine and limit and int(limit):
        smallest_refused = min(machine.vcpus or 0, int(limit) + 1)
    return Scope(
        request.cloud,
        request.region,
        spot=bool(find(_SPOT_QUOTA, text) or request.spot),
        quota=machine and quota_group(machine),
        min_vcpus=smallest_refused,
    )


def _spot_in_zone(request: FailedLaunch, text: str) -> Scope:
    return offering_in_zone(request._replace(spot=True), text)


def _zone_asked_for(request: FailedLaunch, text: str) -> Scope:
    """A managed group has several."""
    zone = find(r'"(\w{3,5}\d-az\d)"', text) or request.zone
    return whole_zone(request._replace(zone=zone), text)


def _credentials(request: FailedLaunch, text: str) -> Scope:
    # A region that the account has not opted in to rejects good credentials in the same words.
    return (whole_region if request.opt_in_region else whole_cloud)(request, text)


ROWS = (
    Row(
        Kind.POLICY,
        "denied by a company policy",
        r"explicit deny|service control policy|TagPolicyViolation",
    ),
    incompatible(
        "that type cannot boot the image",
        r"does not match the architecture|\(ENA\) is required for|(?i:boot mode|UEFI).{0,80}support"
        r"|support.{0,80}(?i:boot mode|UEFI)|[Vv]irtualization type.{0,40}(?:required|supported)",
    ),
    incompatible(
        "that type lacks a feature that was asked for",
        r"Placement groups may not be used with|EncryptedVolumesNotSupported"
        r"|not supported (?:for|on|by|with) (?:this |the |specified |requested ){0,2}instance type",
    ),
    incompatible("that type takes no more disks", r"AttachmentLimitExceeded"),
    incompatible("the account's free plan does not have that type", r"not eligible for Free Tier"),
    bad_snapshot(
        r"InvalidSnapshot\.NotFound|InvalidSnapshotID\.Malformed|CreateVolume.{1,400}than snapshot"
    ),
    Row(
        Kind.INVALID,
        "a bad request",
        r"InvalidBlockDeviceMapping|is smaller than snapshot|Iops to volume size ratio of"
        r"|to iops ratio of|(?i:User data is limited to)|InvalidUserData|Invalid device name"
        r"|InvalidKey\.Format|not in valid OpenSSH public key format|TagLimitExceeded|VolumeInUse"
        r"|InvalidKeyPair\.Format|Invalid(?:AMI|Subnet|Group|SecurityGroup|Volume)I[Dd]\.Malformed"
        r"|InvalidTagKey\.Malformed|BootForVolumeTypeUnsupported|Invalid IAM Instance Profile"
        r"|SecurityGroupsPerIn(?:stance|terface)LimitExceeded|no matching EC2 Subnet found",
    ),
    # To go elsewhere would make a second machine beside one that the state has lost.
    Row(Kind.INVALID, "it exists already", r"\.Duplicate:|api error \w{0,40}AlreadyExists"),
    Row(Kind.THROTTLE, "too many requests", r"RequestLimitExceeded|api error Throttling"),
    Row(
        Kind.QUOTA,
        "over the vCPU quota",
        rf"VcpuLimitExceeded|more vCPU capacity than your current vCPU limit|{_SPOT_QUOTA}",
        _vcpu_quota,
    ),
    Row(
        Kind.QUOTA,
        "over the quota of instances",
        r"InstanceLimitExceeded|Your quota allows for \d+ more running instance",
        offering_in_region,
    ),
    Row(
        Kind.QUOTA,
        "over the storage quota",
        r"VolumeLimitExceeded|MaxIOPSLimitExceeded|Maximum number of active volumes",
        disk_in_region,
    ),
    Row(
        Kind.QUOTA,
        "over one of the region's quotas",
        r"api error (?:Address|NetworkInterface|(?:RulesPer)?SecurityGroup|PlacementGroup|KeyPair"
        r"|MaxTemplate)LimitExceeded|CreateAutoScalingGroup.{0,200}LimitExceeded",
        whole_region,
    ),
    Row(Kind.STOCKOUT, "out of that disk type", r"InsufficientVolumeCapacity", disk_in_zone),
    Row(
        Kind.STOCKOUT,
        "the subnet is full",
        r"InsufficientFreeAddressesInSubnet|not enough free addresses in subnet",
        whole_zone,
    ),
    Row(Kind.STOCKOUT, "the zone is full", r"Zone is currently constrained", whole_zone),
    Row(Kind.STOCKOUT, "out of stock", r"in zones with support for", offering_in_region),
    Row(
        Kind.STOCKOUT,
        "out of stock",
        r"Insufficient(?:Instance|Host|ReservedInstances?)?Capacity|UnfulfillableCapacity"
        r"|InsufficientCapacityOnHost"
        r"|We currently do not have sufficient|There is no Spot capacity available",
        offering_in_zone,
    ),
    # The provider keeps the failed launches to itself once it is told to wait them out.
    Row(
        Kind.STOCKOUT,
        "the group could not launch its machines",
        r"capacity satisfied: timeout while waiting",
        offering_in_region,
        is_doubtful=True,
        way_out="Ask `aws autoscaling describe-scaling-activities --include-deleted-groups` why",
    ),
    Row(Kind.STOCKOUT, "the reservation is full", r"ReservationCapacityExceeded", type_in_zone),
    Row(
        Kind.STOCKOUT,
        "the spot price is above the bid",
        r"SpotMaxPriceTooLow|Your Spot request price of",
        _spot_in_zone,
    ),
    Row(
        Kind.NOT_OFFERED,
        "not offered there",
        r"is not supported in your requested Availability Zone",
        type_in_zone,
    ),
    Row(Kind.NOT_OFFERED, "no such disks there", r"VolumeTypeNotAvailableInZone", disk_in_zone),
    Row(Kind.NOT_OFFERED, "the zone is closed", r"Zone is no longer supported", whole_zone),
    # An older zone is open only to the accounts that have used it.
    Row(
        Kind.NOT_OFFERED,
        "the account does not have that zone",
        r"no matching EC2 Availability Zone found|InvalidZone\.NotFound|InvalidAvailabilityZone",
        _zone_asked_for,
    ),
    Row(
        Kind.NOT_SET_UP,
        "the region does not have the image",
        r"SSM Parameter \(/aws/service/.{0,300}(?:couldn't find resource|ParameterNotFound)",
        type_in_region,
        way_out="Give the machine an image of your own",
    ),
    # EC2's guide gives a type or a market that the place lacks as examples, and not as the cause.
    Row(
        Kind.NOT_OFFERED,
        "not supported there as it was asked for",
        r"requested configuration is (?:currently )?not supported",
        offering_in_region,
        is_doubtful=True,
    ),
    # cloudypad issue 154.
    Row(
        Kind.NOT_SET_UP,
        "there is no default subnet",
        r"No subnets found for the default VPC|No default subnet for availability zone",
        whole_zone,
        wider=whole_region,
        way_out="Give the machine a subnet, or make one with `aws ec2 create-default-subnet`",
    ),
    # redpanda-data/deployment-automation issue 83.
    Row(
        Kind.NOT_SET_UP,
        "there is no default VPC",
        r"VPCIdNotSpecified|No default VPC|DefaultVpcDoesNotExist",
        whole_region,
        way_out="Give the machine a subnet, or make one with `aws ec2 create-default-vpc`",
    ),
    # dstack issue 886. Its code begins with AuthFailure, so it comes before that.
    Row(
        Kind.NOT_SET_UP,
        "the account has no role for spot",
        r"ServiceLinkedRoleCreationNotPermitted|service-linked role for EC2 Spot",
        all_spot,
        way_out="Run `aws iam create-service-linked-role --aws-service-name spot.amazonaws.com`",
    ),
    # The words of PendingVerification where it holds for one region.
    Row(
        Kind.NOT_SET_UP,
        "AWS is checking the account for that region",
        r"resources in this region is being validated",
        whole_region,
        way_out="Wait for AWS's email",
    ),
    Row(
        Kind.AUTH,
        "the account is blocked or not yet verified",
        r"PendingVerification|account is currently (?:being verified|blocked)|api error Blocked:",
        whole_cloud,
        way_out="Settle that with AWS Support",
    ),
    # Its code is OptInRequired too, though other images are not affected.
    Row(Kind.INVALID, "the image's terms are not accepted", r"AWS Marketplace product"),
    Row(
        Kind.AUTH,
        "the credentials were refused",
        r"AuthFailure|not able to validate the provided access credentials|UnauthorizedOperation"
        r"|InvalidClientTokenId|UnrecognizedClientException|Invalid credentials configured"
        r"|OptInRequired|not subscribed to this service",
        _credentials,
    ),
    Row(
        Kind.AUTH,
        "there are no working credentials",
        r"[Nn]o valid credential sources|unable to validate AWS credentials|ExpiredToken"
        r"|[Ff]ailed to refresh cached|MissingAuthenticationToken|SignatureDoesNotMatch",
        whole_cloud,
    ),
    unknown(
        r"api error \w|operation error (?:EC2|Auto Scaling)|Launching EC2 instance failed"
        r"|waiting for EC2 Instance"
    ),
)
