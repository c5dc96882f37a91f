"""The words in which the stand-in AWS says no. Each of `ERRORS` starts with its HTTP status."""

ERRORS = {
    "stockout": "500 InsufficientInstanceCapacity: We currently do not have sufficient"
    " {instance_type} capacity in the Availability Zone you requested ({zone_name}). Our system"
    " will be working on provisioning additional capacity.",
    "unoffered": "400 Unsupported: Your requested instance type ({instance_type}) is not"
    " supported in your requested Availability Zone ({zone_name}).",
    "quota": "400 VcpuLimitExceeded: You have requested more vCPU capacity than your current vCPU"
    " limit of 0 allows for the instance bucket that the specified instance type belongs to.",
    "spot quota": "400 MaxSpotInstanceCountExceeded: Max spot instance count exceeded",
    "auth": "401 AuthFailure: AWS was not able to validate the provided access credentials",
    "policy": "403 UnauthorizedOperation: You are not authorized to perform this operation. User:"
    " arn:aws:iam::{account}:user/sandbox is not authorized to perform: ec2:RunInstances with an"
    " explicit deny in a service control policy.",
    "throttle": "503 RequestLimitExceeded: Request limit exceeded.",
    "invalid": "400 InvalidBlockDeviceMapping: Volume of size 1GB is smaller than snapshot"
    " 'snap-0123456789abcdef0', expect size >= 8GB",
    "unknown": "400 SandboxSurprise: No table has this error, in {zone_name}.",
    "missing": "400 InvalidID.NotFound: The ID '{other}' does not exist",
    "misplaced": "400 InvalidParameterValue: '{other}' is not in {zone_name}",
    "network": "400 InvalidParameter: Security group and subnet {other} belong to different"
    " networks.",
    "exists": "400 InvalidParameterValue.Duplicate: '{other}' already exists",
    "in_use": "400 DependencyViolation: resource {id} has a dependent object: {other}",
    # The codes are from the EC2 API's "Error codes".
    "no snapshot": "400 InvalidSnapshot.NotFound: The snapshot '{other}' does not exist.",
    "snapshot elsewhere": "400 InvalidSnapshot.NotFound: The snapshot '{other}' does not exist.",
    "unready snapshot": "400 IncorrectState: Snapshot is in invalid state - pending",
    "larger snapshot": "400 InvalidParameterValue: Volume size is smaller than snapshot '{other}'.",
    "shrunk": "400 InvalidParameterValue: New size cannot be smaller than existing size",
    "spot resize": "400 UnsupportedOperation: You can't change the instance type of the Spot"
    " Instance '{id}'",
    # cattle-ops/terraform-aws-gitlab-runner discussion 1049.
    "spot stop": "400 UnsupportedOperation: You can't stop the Spot Instance '{id}' because it is"
    " associated with a one-time Spot Instance request.",
    # EC2's user guide gives the rule and not the words.
    "stopping spot in a group": "400 InvalidParameterCombination: A Spot Instance that stops on"
    " interruption cannot be launched in a placement group.",
    # terraform-provider-aws issue 32614.
    "groups beside a card": "400 InvalidParameterCombination: Network interfaces and an"
    " instance-level security groups may not be specified on the same request",
    "profile": "400 InvalidParameterValue: Value ({other}) for parameter iamInstanceProfile.name is"
    " invalid. Invalid IAM Instance Profile name",
}
# The provider's own words, for what it waited for in vain. Sources: its ebs_volume_attachment.go
# with issue 4770, and statusGroupCapacity in its group.go.
STUCK = (
    "waiting for EBS Volume ({volumeId}) Attachment ({instanceId}) delete: timeout while waiting"
    " for resource to be gone (last state: 'detaching', timeout: 5m0s)"
)
GROUP_WAIT = "waiting for Auto Scaling Group ({name}) capacity satisfied: "
GROUP_TIMEOUT = (
    "timeout while waiting for state to become 'ok' (last state: 'want exactly {count} healthy"
    " instance(s) in Auto Scaling Group, have 0', timeout: 10m0s)"
)
ACTIONS = {
    "create": ("creating", "RunInstances"),
    "update": ("updating", "ModifyInstanceAttribute"),
    "start": ("starting", "StartInstances"),
    "delete": ("deleting", "TerminateInstances"),
}
