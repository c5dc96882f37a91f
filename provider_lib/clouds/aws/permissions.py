"""The IAM policy that vmfit and the provider need."""

from typing import Any

from provider_lib.clouds.disk_marks import OWNER
from provider_lib.clouds.permissions import Grant, Needs, Permit, actions_of, within

COMMAND = "aws iam create-policy --policy-name vmfit --policy-document file://FILE"

_CALLS = "the aws provider's calls"
_STORAGE = "vmfit's calls about disks"
_SNAPSHOTS = f"{_STORAGE}, and the resources of CreateSnapshot in AWS's authorization reference"
_TEMPLATES = 'the Auto Scaling User Guide, "Control Amazon EC2 launch template usage"'


def _service_role(when: str, service: str, source: str) -> Grant:
    limits = {
        "Resource": f"arn:aws:iam::*:role/aws-service-role/{service}/*",
        "Condition": {"StringEquals": {"iam:AWSServiceName": service}},
    }
    why = f"the first use of {service} makes its role"
    return Grant(when, "iam:CreateServiceLinkedRole", why, source, limits)


_PASS_ROLE = Grant(
    "identity", "iam:PassRole", "to give a machine its role",
    'the EC2 User Guide, "Grant permissions to attach an IAM role to an instance"',
    {"Condition": {"StringEquals": {"iam:PassedToService": "ec2.amazonaws.com"}}},
)  # fmt: skip
_USE_KEY = Grant(
    "disk-key",
    within("kms:", "CreateGrant Decrypt DescribeKey GenerateDataKeyWithoutPlaintext ReEncryptFrom "
           "ReEncryptTo"),
    "EBS uses the key in the caller's name",
    'the EBS User Guide, "Requirements for Amazon EBS encryption"',
    {"Condition": {"StringLike": {"kms:ViaService": "ec2.*.amazonaws.com"}}},
)  # fmt: skip

GRANTS = (
    Grant("", "sts:GetCallerIdentity servicequotas:ListServiceQuotas " + within("ec2:",
          "DescribeAvailabilityZones DescribeInstances DescribeInstanceTypeOfferings "
          "DescribeRegions DescribeSubnets DescribeVpcs"),
          "to ask the account before a launch", "vmfit's own calls"),
    Grant("", "iam:GetRole", "to see whether the role for spot exists", "vmfit's own calls",
          {"Resource": ["arn:aws:iam::*:role/AWSServiceRoleForEC2Spot",
                        "arn:aws:iam::*:role/aws-service-role/spot.amazonaws.com/*"]}),
    Grant("", within("ec2:", "CreateTags DeleteTags DescribeImages DescribeTags RunInstances"),
          "to launch and label", f"{_CALLS}, and {_TEMPLATES}"),
    Grant("", "ssm:GetParameter ssm:GetParameters", "to find the newest public image",
          f'{_CALLS}, and the EC2 User Guide, "Use a Systems Manager parameter instead of an AMI '
          'ID"', {"Resource": "arn:aws:ssm:*::parameter/aws/service/*"}),
    Grant("machines", within("ec2:",
          "DescribeInstanceAttribute DescribeInstanceCreditSpecifications DescribeInstanceTypes "
          "DescribeNetworkInterfaces DescribeSecurityGroups DescribeVolumes "
          "DescribeVolumesModifications ModifyInstanceAttribute ModifyInstanceMetadataOptions "
          "ModifyNetworkInterfaceAttribute ModifyVolume StartInstances StopInstances "
          "TerminateInstances"), "to read, resize and delete a machine", _CALLS),
    Grant("machines", "ec2:GetConsoleOutput", "to see whether a guest is ready",
          "vmfit's calls to a VM"),
    Grant("machines+data-disks",
          within("ec2:", "AttachVolume CreateVolume DeleteVolume DetachVolume"),
          "data disks", _CALLS),
    Grant("machines", "ec2:DescribeSnapshots", "`vmfit disks`", _STORAGE),
    Grant("machines+snapshots", "ec2:CreateSnapshot", "to snapshot a volume", _SNAPSHOTS,
          {"Resource": "arn:aws:ec2:*:*:volume/*"}),
    Grant("machines+snapshots", "ec2:CreateSnapshot", "if the snapshot has our labels", _SNAPSHOTS,
          {"Resource": "arn:aws:ec2:*::snapshot/*",
           "Condition": {"Null": {f"aws:RequestTag/{OWNER}": "false"}}}),
    Grant("machines+retained-disks", within("ec2:", "CreateSnapshot DescribeSnapshots"),
          "Terraform's last snapshot of a retained disk", _CALLS),
    Grant("machines+spot",
          within("ec2:", "CancelSpotInstanceRequests DescribeSpotInstanceRequests"),
          "a spot machine's request", _CALLS),
    _service_role("spot", "spot.amazonaws.com",
                  'the EC2 User Guide, "Service-linked role for Spot Instance requests"'),
    Grant("machines+reservation", "ec2:ModifyInstanceCapacityReservationAttributes",
          "to move into or out of a reservation", _CALLS),
    Grant("new-firewall ports cluster fast-network", within("ec2:",
          "AuthorizeSecurityGroupEgress AuthorizeSecurityGroupIngress CreateSecurityGroup "
          "DeleteSecurityGroup DescribeNetworkInterfaces DescribeSecurityGroups "
          "RevokeSecurityGroupEgress RevokeSecurityGroupIngress"), "the security group", _CALLS),
    Grant("ssh-key", within("ec2:", "DeleteKeyPair DescribeKeyPairs ImportKeyPair"),
          "the key pair", _CALLS),
    Grant("cluster",
          within("ec2:", "CreatePlacementGroup DeletePlacementGroup DescribePlacementGroups"),
          "the placement group", _CALLS),
    Grant("static-ip machines+cluster+public-ip+fast-network", within("ec2:",
          "AllocateAddress AssociateAddress DescribeAddresses DescribeAddressesAttribute "
          "DisassociateAddress ReleaseAddress"),
          "a static address, or that of a member with several EFAs", _CALLS),
    Grant("machines+cluster", "ec2:ModifyInstancePlacement", "to join or leave it", _CALLS),
    Grant("groups fast-network", within("ec2:",
          "CreateLaunchTemplate CreateLaunchTemplateVersion DeleteLaunchTemplate "
          "DescribeLaunchTemplates DescribeLaunchTemplateVersions ModifyLaunchTemplate"),
          "the launch template of a group, or of a machine with EFA", _CALLS),
    Grant("groups", within("autoscaling:",
          "CreateAutoScalingGroup CreateOrUpdateTags DeleteAutoScalingGroup DeleteTags "
          "DescribeAutoScalingGroups DescribeScalingActivities SetInstanceProtection "
          "UpdateAutoScalingGroup"), "the Auto Scaling group", _CALLS),
    Grant("groups+own-image", "ec2:GetInstanceUefiData",
          "the provider asks for it as it looks up an image's root device", _CALLS),
    _service_role("groups", "autoscaling.amazonaws.com",
                  'the Auto Scaling User Guide, "Service-linked roles"'),
    _PASS_ROLE,
    Grant("machines+identity", "iam:GetInstanceProfile " + within("ec2:",
          "AssociateIamInstanceProfile DescribeIamInstanceProfileAssociations "
          "DisassociateIamInstanceProfile ReplaceIamInstanceProfileAssociation"),
          "to read and change a machine's instance profile", _CALLS),
    _USE_KEY,
    Grant("machines+extra", within("ec2:",
          "ModifyInstanceCreditSpecification MonitorInstances UnmonitorInstances"),
          "to change common extra arguments", _CALLS),
)  # fmt: skip


def permit(needs: Needs, _account: str | None) -> Permit:
    grants, notes = needs.among(GRANTS), []
    profiles = sorted({identity.rpartition("/")[2] for identity in needs.identities})
    roles = [f"arn:aws:iam::*:role/{name}" for name in profiles or ["YOUR_INSTANCE_ROLE"]]
    # A policy cannot name a key by its alias.
    has_arns = needs.disk_keys and all(":key/" in key for key in needs.disk_keys)
    keys = sorted(needs.disk_keys) if has_arns else "*"
    resources = {_PASS_ROLE.actions: roles, _USE_KEY.actions: keys}
    statements = [_statement([grant for grant in grants if not grant.limits], {})]
    statements += [
        _statement([grant], {"Resource": resources.get(grant.actions), **grant.limits})
        for grant in grants
        if grant.limits
    ]
    if needs.has("identity"):
        notes.append(
            f"iam:PassRole names {', '.join(roles)}. It must be the role inside the instance "
            "profile, so change it if that has another name or a path."
        )
    if any(features >= {"groups", "disk-key"} for features in needs.entries):
        notes.append("The disks' key must let AWSServiceRoleForAutoScaling use it, in its policy.")
    return Permit({"Version": "2012-10-17", "Statement": statements}, grants, notes)


def _statement(grants: list[Grant], limits: dict[str, Any]) -> dict[str, Any]:
    return {"Effect": "Allow", "Action": actions_of(grants), "Resource": "*"} | limits
