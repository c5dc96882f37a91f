"""The clouds' errors inside their providers' wrappers, and what each must rule out.

Each case is (cloud, text, what was asked beyond that cloud's usual request, kind, scopes).
"""

from provider_lib.catalog import default_catalog
from provider_lib.clouds.failures import FailedLaunch

USUAL = {
    "aws": ("us-east-1", "use1-az2", "g4dn.2xlarge", ("io2", "gp3")),
    "gcp": ("us-central1", "us-central1-a", "n1-highmem-8+T4:1", ("pd-ssd", "pd-standard")),
    "azure": ("eastus", "2", "Standard_D8s_v5", ("Premium_LRS",)),
}


def request(cloud, type=None, **changes):
    region, zone, key, disks = USUAL[cloud]
    machine = default_catalog().cloud(cloud).types[type or key]
    return FailedLaunch(cloud, region, zone, machine, False, disks)._replace(**changes)


def ec2(code, text, status=400):
    return (
        "creating EC2 Instance: operation error EC2: RunInstances, exceeded maximum number of "
        f"attempts, 2, https response error StatusCode: {status}, RequestID: 4f1c, "
        f"api error {code}: {text}"
    )


def group(text):
    """An Auto Scaling group passes on the words, and no code."""
    return f"waiting for Auto Scaling Group (a) capacity: {text} Launching EC2 instance failed."


def gce(text, status=None):
    if status:
        return f"Error creating instance: googleapi: Error {status}: {text}"
    return f"Error waiting for instance to create: {text}"


def azure_native(code, text, status=409):
    return f'Status={status} Code="{code}" Message="{text}"'


def azurerm(code, text, status=409):
    return f"performing CreateOrUpdate: unexpected status {status} (No) with error: {code}: {text}"


SPOT = {"spot": True}
AWS_REGION = {"region": "us-east-1"}
AWS_ZONE = AWS_REGION | {"zone": "use1-az2"}
G4DN = {"instance_type": "g4dn.2xlarge"}
ON_DEMAND = {"spot": False}
NO_CAPACITY = "We currently do not have sufficient g4dn.2xlarge capacity in "
VCPU_LIMIT = (
    "You have requested more vCPU capacity than your current vCPU limit of {} allows for the "
    "instance bucket that the specified instance type belongs to."
)
NOT_AUTHORIZED = "You are not authorized to perform this operation. User: arn:aws:iam::1:user/ci "
BAD_KEYS = "AWS was not able to validate the provided access credentials"
UNSUPPORTED = "The requested configuration is currently not supported."
NO_ZONE = "no matching EC2 Availability Zone found"
NO_IMAGE = "reading SSM Parameter (/aws/service/neuron/dlami/image_id): couldn't find resource"
NO_SPOT_ROLE = ec2("AuthFailure.ServiceLinkedRoleCreationNotPermitted", "No leave to make it.", 403)

# ruff: noqa: E501
# fmt: off
AWS = [
    ("waiting for EC2 Instance (i-1) create: unexpected state 'shutting-down', wanted target 'running'. last error: "
     "Server.InsufficientInstanceCapacity: Insufficient capacity.", {}, "stockout", [AWS_ZONE | G4DN | ON_DEMAND]),
    ("waiting for EC2 Instance (i-1) create: last error: Client.VolumeLimitExceeded: Volume limit exceeded",
     {}, "quota", [AWS_REGION | {"disk_type": "io2"}]),
    ("waiting for Auto Scaling Group (a) capacity satisfied: timeout while waiting for state to become 'ok'",
     {}, "stockout", [AWS_REGION | G4DN | ON_DEMAND]),
    (ec2("InsufficientCapacityOnHost", "No room."), {}, "stockout", [AWS_ZONE | G4DN | ON_DEMAND]),
    (ec2("KeyPairLimitExceeded", "Too many."), {}, "quota", [AWS_REGION]),
    (ec2("RulesPerSecurityGroupLimitExceeded", "Too many."), {}, "quota", [AWS_REGION]),
    (ec2("MaxTemplateLimitExceeded", "Too many."), {}, "quota", [AWS_REGION]),
    ("operation error Auto Scaling: CreateAutoScalingGroup, StatusCode: 400, LimitExceeded: Too many.", {}, "quota", [AWS_REGION]),
    (ec2("AttachmentLimitExceeded", "Too many."), {}, "incompatible", [G4DN]),
    (ec2("InvalidAMIID.Malformed", "No such form."), {}, "invalid", []),
    (ec2("SecurityGroupsPerInterfaceLimitExceeded", "Too many."), {}, "invalid", []),
    (ec2("InvalidParameterValue", "Value (db) is invalid. Invalid IAM Instance Profile name"), {}, "invalid", []),
    ("data.aws_subnet.own[0]: no matching EC2 Subnet found", {}, "invalid", []),
    (f'data.aws_availability_zone.zone["use1-az2"]: {NO_ZONE}', {}, "not-offered", [AWS_ZONE]),
    (NO_IMAGE, {}, "not-set-up", [AWS_REGION | G4DN]),
    (ec2("InsufficientInstanceCapacity",
         NO_CAPACITY + "the Availability Zone you requested (us-east-1a).", 500),
     {}, "stockout", [AWS_ZONE | G4DN | ON_DEMAND]),
    (ec2("InsufficientInstanceCapacity", NO_CAPACITY + "zones with support for 'io2' volumes.", 500),
     {}, "stockout", [AWS_REGION | G4DN | ON_DEMAND]),
    (ec2("UnfulfillableCapacity", "Unable to fulfill capacity."),
     SPOT, "stockout", [AWS_ZONE | G4DN | SPOT]),
    (ec2("InsufficientVolumeCapacity", "There is not enough capacity.", 500),
     {}, "stockout", [AWS_ZONE | {"disk_type": "io2"}]),
    (ec2("InsufficientVolumeCapacity", "There is not enough gp3 capacity.", 500),
     {}, "stockout", [AWS_ZONE | {"disk_type": "gp3"}]),
    (ec2("InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet-1."),
     {}, "stockout", [AWS_ZONE]),
    (ec2("ReservationCapacityExceeded", "The reservation does not have sufficient capacity."),
     {"reservation": "cr-1"}, "stockout", [AWS_ZONE | G4DN | {"reservation": "cr-1"}]),
    (ec2("Unsupported", "Your requested instance type (g4dn.2xlarge) is not supported in your "
         "requested Availability Zone (us-east-1e)."),
     {}, "not-offered", [AWS_ZONE | G4DN]),
    (ec2("VcpuLimitExceeded", VCPU_LIMIT.format(0)),
     {}, "quota", [AWS_REGION | ON_DEMAND | {"quota": "g"}]),
    (ec2("VcpuLimitExceeded", VCPU_LIMIT.format(4)),
     {}, "quota", [AWS_REGION | ON_DEMAND | {"quota": "g", "min_vcpus": 5}]),
    (ec2("VcpuLimitExceeded", VCPU_LIMIT.format(64)), {"type": "m6i.2xlarge"},
     "quota", [AWS_REGION | ON_DEMAND | {"quota": "standard", "min_vcpus": 8}]),
    (ec2("MaxSpotInstanceCountExceeded", "Max spot instance count exceeded"),
     SPOT, "quota", [AWS_REGION | SPOT | {"quota": "g"}]),
    (ec2("SpotMaxPriceTooLow", "Your Spot request price of 0.1 is lower than the minimum."),
     SPOT, "stockout", [AWS_ZONE | G4DN | SPOT]),
    (ec2("AuthFailure", BAD_KEYS, 401), {}, "auth", [{}]),
    (ec2("AuthFailure", BAD_KEYS, 401), {"opt_in_region": True}, "auth", [AWS_REGION]),
    (ec2("UnauthorizedOperation", NOT_AUTHORIZED + "is not authorized.", 403), {}, "auth", [{}]),
    ("pulumi:providers:aws resource 'p' has a problem: No valid credential sources found.",
     {"opt_in_region": True}, "auth", [{}]),
    (ec2("UnauthorizedOperation", NOT_AUTHORIZED + "with an explicit deny in a policy", 403),
     {}, "policy", []),
    (ec2("UnauthorizedOperation", NOT_AUTHORIZED + "as no service control policy allows it", 403),
     {}, "policy", []),
    (ec2("RequestLimitExceeded", "Request limit exceeded.", 503), {}, "throttle", []),
    (ec2("InvalidBlockDeviceMapping", "Volume of size 8GB is smaller than snapshot 'snap-1'"),
     {}, "invalid", []),
    (ec2("InvalidSnapshot.NotFound", "The snapshot 'snap-1' does not exist."), {}, "invalid", []),
    (ec2("Other", "Iops to volume size ratio of 600 is too high"), {}, "invalid", []),
    (ec2("Other", "Throughput (MiBps) to iops ratio of 0.3 is too high"), {}, "invalid", []),
    (ec2("Other", "The architecture 'arm64' does not match the architecture 'x86_64'"),
     {}, "incompatible", [G4DN]),
    (ec2("InvalidParameterCombination", "The specified instance type is not eligible for Free Tier."),
     {}, "incompatible", [G4DN]),
    (group("Placement groups may not be used with instances of type 'g4dn.2xlarge'."),
     {}, "incompatible", [G4DN]),
    (ec2("Other", "User data is limited to 16384 bytes"), {}, "invalid", []),
    (ec2("InvalidParameterValue", "Encoded User data is limited to 25600 bytes"), {}, "invalid", []),
    (ec2("InvalidKey.Format", "Key is not in valid OpenSSH public key format"), {}, "invalid", []),
    (ec2("InvalidGroup.Duplicate", "The security group 'web' already exists"), {}, "invalid", []),
    (ec2("OptInRequired", "In order to use this AWS Marketplace product you need to accept terms"),
     {}, "invalid", []),
    (ec2("Unsupported", UNSUPPORTED), {}, "not-offered", [AWS_REGION | G4DN | ON_DEMAND]),
    (group(UNSUPPORTED), SPOT, "not-offered", [AWS_REGION | G4DN | SPOT]),
    (group("The requested Availability Zone is no longer supported."), {}, "not-offered", [AWS_ZONE]),
    (ec2("VolumeTypeNotAvailableInZone", "No io2 in this zone."),
     {}, "not-offered", [AWS_ZONE | {"disk_type": "io2"}]),
    (group("Max spot instance count exceeded."), SPOT, "quota", [AWS_REGION | SPOT | {"quota": "g"}]),
    (ec2("InstanceLimitExceeded", "Your quota allows for 0 more running instance(s)."),
     {}, "quota", [AWS_REGION | G4DN | ON_DEMAND]),
    (ec2("MaxIOPSLimitExceeded", "Too many."), {}, "quota", [AWS_REGION | {"disk_type": "io2"}]),
    (ec2("AddressLimitExceeded", "Too many addresses."), {}, "quota", [AWS_REGION]),
    (ec2("InsufficientHostCapacity", "None.", 500), {}, "stockout", [AWS_ZONE | G4DN | ON_DEMAND]),
    (ec2("MissingInput", "No subnets found for the default VPC 'vpc-7'."), {}, "not-set-up", [AWS_ZONE]),
    (ec2("VPCIdNotSpecified", "No default VPC for this user"), {}, "not-set-up", [AWS_REGION]),
    (NO_SPOT_ROLE, SPOT, "not-set-up", [SPOT]),
    (ec2("PendingVerification", "Your request for accessing resources in this region is being "
         "validated."), {}, "not-set-up", [AWS_REGION]),
    (ec2("PendingVerification", "Your account is currently being verified."), {}, "auth", [{}]),
    (group("This account is currently blocked."), {}, "auth", [{}]),
    (ec2("OptInRequired", "You are not subscribed to this service.", 401),
     {"opt_in_region": True}, "auth", [AWS_REGION]),
    (ec2("InvalidParameterValue", "Not that."), {}, "unknown", [AWS_ZONE | G4DN | ON_DEMAND]),
    (ec2("InternalError", "An internal error has occurred", 500),
     {}, "unknown", [AWS_ZONE | G4DN | ON_DEMAND]),
]

GCP_REGION = {"region": "us-central1"}
GCP_ZONE = GCP_REGION | {"zone": "us-central1-a"}
N1 = {"instance_type": "n1-highmem-8"}
N1_T4 = N1 | {"accelerator": "T4:1"}
TPU = {"type": "tpu-v5litepod-8"}
THE_TPU = {"instance_type": "tpu-v5litepod-8", "spot": False}
EXHAUSTED = (
    "The zone 'projects/p/zones/us-central1-a' does not have enough resources available to "
    "fulfill the request.  "
)


def quota(metric, where="in region us-central1", spaces=2):
    return gce(f"Quota '{metric}' exceeded.{' ' * spaces}Limit: 8.0 {where}.")


GCP = [
    (gce(EXHAUSTED + "'(resource type:compute)'."), {}, "stockout", [GCP_ZONE | N1_T4 | ON_DEMAND]),
    (gce(EXHAUSTED + "'(resource type:pd-standard)'."),
     {}, "stockout", [GCP_ZONE | {"disk_type": "pd-standard"}]),
    (gce("A n2-standard-8 VM instance is currently unavailable in the us-central1-a zone."),
     SPOT | {"type": "n2-standard-8"},
     "stockout", [GCP_ZONE | SPOT | {"instance_type": "n2-standard-8"}]),
    (gce("ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"),
     {}, "stockout", [GCP_ZONE | N1_T4 | ON_DEMAND]),
    (gce("UNSUPPORTED_OPERATION: Instance failed to start due to preemption."),
     SPOT, "stockout", [GCP_ZONE | N1_T4 | SPOT]),
    (quota("NVIDIA_T4_GPUS"), {}, "quota", [GCP_REGION | ON_DEMAND | {"quota": "NVIDIA_T4_GPUS"}]),
    (quota("NVIDIA_T4_GPUS"), SPOT, "quota", [GCP_REGION | {"quota": "NVIDIA_T4_GPUS"}]),
    (quota("PREEMPTIBLE_NVIDIA_T4_GPUS"),
     SPOT, "quota", [GCP_REGION | SPOT | {"quota": "PREEMPTIBLE_NVIDIA_T4_GPUS"}]),
    (quota("CPUS", spaces=1), {}, "quota", [GCP_REGION | ON_DEMAND | {"quota": "CPUS"}]),
    (quota("CPUS"), {"type": "n2-standard-8"},
     "quota", [GCP_REGION | ON_DEMAND | {"quota": "CPUS *"}]),
    (quota("GPUS_PER_GPU_FAMILY"), {"type": "a3-highgpu-8g"},
     "quota", [GCP_REGION | ON_DEMAND | {"quota": "GPUS_PER_GPU_FAMILY H100"}]),
    (quota("SSD_TOTAL_GB"), {}, "quota", [GCP_REGION | {"quota": "SSD_TOTAL_GB"}]),
    (quota("IN_USE_ADDRESSES"), {}, "quota", [GCP_REGION | {"quota": "IN_USE_ADDRESSES"}]),
    (quota("A_METRIC_OF_NEXT_YEAR"), {}, "quota",
     [GCP_REGION | {"quota": "A_METRIC_OF_NEXT_YEAR"}, GCP_REGION | N1_T4 | ON_DEMAND]),
    (quota("GPUS_ALL_REGIONS", "globally"), {}, "quota", [{"quota": "GPUS_ALL_REGIONS"}]),
    (quota("CPUS_ALL_REGIONS", "globally"), {}, "quota", [{"quota": "CPUS_ALL_REGIONS"}]),
    (gce("QUOTA_EXCEEDED", 403), {}, "quota", [GCP_REGION | N1_T4 | ON_DEMAND]),
    (gce("Machine type with name 'n1-highmem-8' does not exist in zone 'us-central1-a'.", 400),
     {}, "not-offered", [GCP_ZONE | N1]),
    ('There is no more capacity in the zone "us-central1-a"', TPU, "stockout", [GCP_ZONE | THE_TPU]),
    (gce("Quota 'TPUV5sLitepodPerProjectPerZoneForTPUAPI' exhausted. Limit 16 in zone "
         "us-central1-a", 429), TPU, "quota", [GCP_ZONE | THE_TPU]),
    (gce("Quota 'TPUV5sLitepodPerProjectPerRegionForTPUAPI' exhausted. Limit 16 in region "
         "us-central1", 429), TPU, "quota", [GCP_REGION | THE_TPU]),
    (gce("Location us-central1-a is not found or access is unauthorized.", 403),
     {}, "not-offered", [GCP_ZONE]),
    (gce("Permission denied. IAM_PERMISSION_DENIED", 403), {}, "auth", [{}]),
    (gce("The user does not have access to service account 'vm@p.example'."), {}, "auth", [{}]),
    ('oauth2: cannot fetch token: 400 {"error": "invalid_grant"}', {}, "auth", [{}]),
    (gce("Constraint constraints/compute.vmExternalIpAccess violated", 412), {}, "policy", []),
    (gce("Rate Limit Exceeded, rateLimitExceeded", 403), {}, "throttle", []),
    (gce("RESOURCE_OPERATION_RATE_EXCEEDED"), {}, "throttle", []),
    (gce("pd-extreme disk type cannot be used by n1-highmem-8 machine type."),
     {}, "incompatible", [N1_T4]),
    (gce("[pd-standard, c3] features are not compatible for creating instance."),
     {}, "incompatible", [N1_T4]),
    (gce("Requested disk size cannot be smaller than the snapshot size (25 GB)"), {}, "invalid", []),
    (gce("The resource 'projects/p/global/snapshots/a' was not found", 404), {}, "invalid", []),
    (gce("Requested disk size cannot be smaller than the image size (50 GB)"), {}, "invalid", []),
    (gce("Instances with guest accelerators do not support live migration."),
     {}, "incompatible", [N1_T4]),
    (gce("Scheduling must have onHostMaintenance be one of the following valid types: [TERMINATE].", 400),
     {}, "incompatible", [N1_T4]),
    (gce("Requested boot disk architecture (ARM64) is not compatible with machine type architecture "
         "(X86_64).", 400), {}, "incompatible", [N1_T4]),
    (gce("Value for field 'resource.metadata.items[0].value' is too large: maximum size 262144 "
         "character(s); actual size 300000.", 413), {}, "invalid", []),
    (gce("The resource 'projects/p/zones/z/instances/web' already exists", 409), {}, "invalid", []),
    (gce("The resource 'projects/p/regions/r/subnetworks/s' is not ready", 400), {}, "busy", []),
    (gce("Quota exceeded for quota metric 'Queries' and limit 'Queries per minute'", 403),
     {}, "throttle", []),
    (gce("Quota limit 'TPUV5sPerProjectPerRegionForTPUAPI' has been exceeded. Limit: 0 in region "
         "us-central1.", 429), TPU, "quota", [GCP_REGION | THE_TPU]),
    (gce("Quota limit 'TPUV5sPerProjectPerZoneForTPUAPI' has been exceeded. Limit: 4 in zone "
         "us-central1-a.", 429), TPU, "quota", [GCP_ZONE | THE_TPU]),
    (gce("Insufficient reserved capacity. Contact customer support."),
     TPU, "stockout", [GCP_ZONE | THE_TPU]),
    (gce('User does not have permission to submit requests for accelerator type "v5litepod-8" in '
         "location us-central1-a", 403), TPU, "not-offered", [GCP_ZONE | THE_TPU]),
    (gce("The resource 'projects/p/zones/us-central1-a/acceleratorTypes/nvidia-tesla-t4' was not "
         "found", 404), {}, "not-offered", [GCP_ZONE | {"accelerator": "T4"}]),
    (gce("The resource 'projects/p/zones/us-central1-a/diskTypes/pd-ssd' was not found", 404),
     {}, "not-offered", [GCP_ZONE | {"disk_type": "pd-ssd"}]),
    (gce("The selected machine type (n1-highmem-8) is obsolete.", 400), {}, "not-offered", [N1_T4]),
    (gce("The selected machine type (n1-megamem-96) is obsolete.", 400),
     {}, "not-offered", [GCP_REGION | N1_T4]),
    (gce("Permission denied on 'locations/us-central1' (or it may not exist).", 403),
     {}, "not-offered", [GCP_REGION]),
    (gce("Permission denied on 'locations/us-central1-a' (or it may not exist).", 403),
     {}, "not-offered", [GCP_ZONE]),
    (gce("IP space of 'projects/p/regions/r/subnetworks/s' is exhausted."), {}, "stockout", [GCP_REGION]),
    (gce("Your billing account is currently in the free tier where non-TPU accelerators are not "
         "available.", 400), {}, "quota", [{"quota": "GPUS_ALL_REGIONS"}]),
    (gce("The resource 'projects/p/global/networks/default' was not found", 404), {}, "not-set-up", [{}]),
    (gce("Cloud TPU API has not been used in project 7 before. SERVICE_DISABLED", 403),
     TPU, "not-set-up", [{"instance_type": "tpu-v5litepod-8"}]),
    (gce("Compute Engine API has not been used in project 7 before or it is disabled.", 403),
     {}, "auth", [{}]),
    (gce("The project has an inactive billing state.", 403), {}, "auth", [{}]),
    ("project: required field is not set", {}, "auth", [{}]),
    (gce("Location ZONE:us-central1-a violates constraint constraints/gcp.resourceLocations", 412),
     {}, "policy", []),
    (gce("SERVICE_ACCOUNT_ACCESS_DENIED"), {}, "auth", [{}]),
    (gce("Required field 'resource.disks[0].type' not specified", 400), {}, "invalid", []),
    (gce("VM has a Local SSD attached but an undefined value for `discard-local-ssd`.", 400),
     {}, "invalid", []),
    (gce("Supplied fingerprint does not match current metadata fingerprint.", 412), {}, "busy", []),
    (gce("Disk type 'pd-ssd' does not exist in zone 'us-central1-a'.", 400),
     {}, "not-offered", [GCP_ZONE | N1_T4]),
    (gce("Quota 'HDB_TOTAL_IOPS' exceeded. Limit: 9.0 in zone us-central1-a."),
     {"disk_types": ("hyperdisk-balanced",)}, "quota", [GCP_ZONE | {"quota": "HDB_TOTAL_IOPS"}]),
    (gce("Not that., badRequest", 400), {}, "unknown", [GCP_ZONE | N1_T4 | ON_DEMAND]),
    (gce("UNSUPPORTED_OPERATION: Scheduling must have preemptible be false"), {}, "invalid", []),
    (gce("Invalid value 'QUOTA_EXCEEDED'. Must be a match of regex '[a-z]+'"), {}, "invalid", []),
    (gce("Internal error. Please try again."), {}, "unknown", [GCP_ZONE | N1_T4 | ON_DEMAND]),
]

AZURE_REGION = {"region": "eastus"}
AZURE_ZONE = AZURE_REGION | {"zone": "2"}
D8S = {"instance_type": "Standard_D8s_v5"}
BARRED = (
    "The requested VM size for resource 'Following SKUs have failed for Capacity Restrictions: "
    "Standard_D8s_v5' is currently not available in location 'eastus'"
)
CORES = "Operation could not be completed as it results in exceeding approved {} quota."
NOT_SOLD = (
    "The requested VM size Standard_D8s_v5 is not available in the current region. The sizes "
    "available in the current region are: Standard_B2s,Standard_NC24ads_A100_v4. Find out more."
)
ZONES = "The zone(s) '2' for resource '{}' is not supported. The supported zones for location 'eastus' are '{}'"
BAD_SSH_KEY = "The value of parameter linuxConfiguration.ssh.publicKeys.keyData is invalid."

AZURE = [
    ("SkuNotAvailable", BARRED + ".", {}, "stockout", [AZURE_REGION | D8S | ON_DEMAND]),
    ("SkuNotAvailable", BARRED + " zones '' for", SPOT, "stockout", [AZURE_REGION | D8S | SPOT]),
    ("SkuNotAvailable", BARRED + " zones '2, 3' for", {}, "stockout",
     [AZURE_REGION | D8S | ON_DEMAND | {"zone": zone} for zone in "23"]),
    ("ZonalAllocationFailed", "Allocation failed.", {}, "stockout", [AZURE_ZONE | D8S]),
    ("OverconstrainedZonalAllocationRequest", "Too restrictive.", {}, "stockout", [AZURE_ZONE | D8S]),
    ("OverconstrainedZonalAllocationRequest", "Constraints: - Low Priority VMs - VM Size",
     SPOT, "stockout", [AZURE_ZONE | D8S | SPOT]),
    ("AllocationFailed", "Allocation failed.", {}, "stockout", [AZURE_REGION | D8S]),
    ("OverconstrainedAllocationRequest", "Too restrictive.", {}, "stockout", [AZURE_REGION | D8S]),
    ("OperationNotAllowed", CORES.format("standardDSv5Family Cores"),
     {}, "quota", [AZURE_REGION | ON_DEMAND | {"quota": "standardDSv5Family"}]),
    ("OperationNotAllowed", CORES.format("Standard NCASv3_T4 Family Cores"),
     {"type": "Standard_NC8as_T4_v3"},
     "quota", [AZURE_REGION | ON_DEMAND | {"quota": "StandardNCASv3_T4Family"}]),
    ("OperationNotAllowed", CORES.format("Total Regional Cores"),
     {}, "quota", [AZURE_REGION | {"quota": "Total Regional Cores"}]),
    ("OperationNotAllowed", CORES.format("LowPriorityCores"),
     SPOT, "quota", [AZURE_REGION | SPOT | {"quota": "LowPriorityCores"}]),
    ("SpotPriceGreaterThanProvidedMaxPrice", "Too low.", SPOT, "stockout", [AZURE_REGION | D8S | SPOT]),
    ("AzureSpotIsNotSupportedForThisVMSize", "Spot is not supported for VM size Standard_D8s_v5.",
     SPOT, "not-offered", [D8S | SPOT]),
    ("AzureSpotFeatureNotEnabledForSubscription", "Not enabled.", SPOT, "not-offered", [SPOT]),
    ("LocationNotSupportAvailabilityZones", "No zones.", {}, "no-zones", [AZURE_REGION]),
    ("RequestDisallowedByAzure", "Disallowed by Azure.", {}, "not-offered", [AZURE_REGION]),
    ("RequestDisallowedByPolicy", "Disallowed by policy.", {}, "policy", []),
    ("ReadOnlyDisabledSubscription", "The subscription is disabled.", {}, "auth", [{}]),
    ("invalid_client", "AADSTS7000215: Invalid client secret provided.", {}, "auth", [{}]),
    ("AuthorizationFailed", "The client does not have authorization.", {}, "auth", [{}]),
    ("TooManyRequests", "Slow down.", {}, "throttle", []),
    ("Other", "The size cannot boot Hypervisor Generation '2'.", {}, "incompatible", [D8S]),
    ("Other", "The VM size cannot boot with OS image or disk.", {}, "incompatible", [D8S]),
    ("Other", "Storage account type Premium_LRS is not supported for VM size", {}, "incompatible", [D8S]),
    ("BadRequest", "The VM size 'Standard_D8s_v5' is not supported for creation of VMs with "
     "'TrustedLaunch' security type.", {}, "incompatible", [D8S]),
    ("InvalidParameter", NOT_SOLD, {}, "not-offered", [AZURE_REGION | D8S]),
    ("InvalidParameter", "The requested VM size Standard_D8s_v5 is not available to the current "
     "subscription. Register a feature flag.", {}, "not-offered", [D8S]),
    ("LocationNotAvailableForResourceGroup", "Not eastus.", {}, "not-offered", [AZURE_REGION]),
    ("LocationNotAvailableForResourceType", "Not eastus.", {}, "not-offered", [AZURE_REGION]),
    ("DisallowedLocation", "Not eastus.", {}, "not-offered", [AZURE_REGION]),
    ("RegionDoesNotAllowProvisioning", "Not eastus.", {}, "not-offered", [AZURE_REGION]),
    ("BadRequest", ZONES.format("web", "1,3"), {}, "not-offered", [AZURE_ZONE | D8S]),
    ("InvalidAvailabilityZone", ZONES.format("Microsoft.Network/publicIPAddresses/web", "1,3"),
     {}, "not-offered", [AZURE_ZONE]),
    ("BadRequest", ZONES.format("web", ""), {}, "no-zones", [AZURE_REGION]),
    ("Other", "It does not support availability zones at location 'eastus'.",
     {}, "no-zones", [AZURE_REGION]),
    ("OverConstrainedAllocationRequest", "Not available.", {}, "stockout", [AZURE_REGION | D8S]),
    ("SubnetIsFull", "No addresses are left.", {}, "stockout", [AZURE_REGION]),
    ("PublicIPCountLimitReached", "No more than 10.", {}, "quota", [AZURE_REGION]),
    ("IPv4StandardSkuPublicIpCountLimitReached", "No more than 3.", {}, "quota", [AZURE_REGION]),
    ("ResourceGroupQuotaExceeded", "No more than 980.", {}, "quota", [AZURE_REGION]),
    ("ResourceQuotaExceeded", "No more.", {}, "quota", [AZURE_REGION | D8S | ON_DEMAND]),
    ("OperationNotAllowed", "Operation results in exceeding quota limits of Core.",
     {}, "quota", [AZURE_REGION | {"quota": "Total Regional Cores"}]),
    ("MissingSubscriptionRegistration", "Not for Microsoft.Compute.", {}, "auth", [{}]),
    ("NicReservedForAnotherVm", "Retry after 180 seconds.", {}, "busy", []),
    ("AnotherOperationInProgress", "Wait.", {}, "busy", []),
    ("InvalidParameter", BAD_SSH_KEY, {}, "invalid", []),
    ("ResourceNotFound", "The Resource 'Microsoft.Compute/snapshots/a' under resource group 'b' "
     "was not found.", {}, "invalid", []),
    ("InvalidParameter", "Custom data in OSProfile must be in Base64 encoding and with a maximum "
     "length of 87380 characters.", {}, "invalid", []),
    ("Other", "A resource with that ID already exists.", {}, "invalid", []),
    ("BadRequest", "Not that.", {}, "unknown", [AZURE_ZONE | D8S | ON_DEMAND]),
    ("OperationNotAllowed", "The specified disk size 20 GB is smaller than the size of the "
     "corresponding disk in the VM image: 30 GB.", {}, "invalid", []),
    ("OperationNotAllowed", "The VM is being deleted.", {}, "unknown", [AZURE_ZONE | D8S | ON_DEMAND]),
]
# fmt: on

CASES = [
    *(("aws", *case) for case in AWS),
    *(("gcp", *case) for case in GCP),
    *(
        ("azure", wrapper(code, text), *rest)
        for code, text, *rest in AZURE
        for wrapper in (azure_native, azurerm)
    ),
    ("azure", azurerm("OperationNotAllowed", "Too many.", 429), {}, "throttle", []),
]
