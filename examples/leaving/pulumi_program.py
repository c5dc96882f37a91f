"""Takes over the resources of Machine("web", instance_type="m6i.large", zones="use1-az1").

For a machine under a component of yours or in a fleet, put each parent's type and a `$` before
`vmfit:index:Machine`.
"""

from typing import Any

import pulumi
import pulumi_aws as aws

# On AWS, vmfit has a provider for each region. Keep its name, and any account settings.
provider = aws.Provider("vmfit-aws-us-east-1", region="us-east-1")


def formerly(name: str, type_: str, **options: Any) -> pulumi.ResourceOptions:
    old = pulumi.create_urn(name, f"vmfit:index:Machine${type_}")
    return pulumi.ResourceOptions(provider=provider, aliases=[old], **options)


firewall = aws.ec2.SecurityGroup(
    "web",
    name="web-08e695db-firewall",
    description="Made by vmfit",
    egress=[{"protocol": "-1", "from_port": 0, "to_port": 0, "cidr_blocks": ["0.0.0.0/0"]}],
    opts=formerly("web-firewall-us-east-1", "aws:ec2/securityGroup:SecurityGroup"),
)
aws.ec2.Instance(
    "web",
    instance_type="m6i.large",
    availability_zone="us-east-1b",
    root_block_device={"volume_type": "gp3", "volume_size": 100, "encrypted": True},
    vpc_security_group_ids=[firewall.id],
    tags={"Name": "web"},
    opts=formerly("web-vm-us-east-1", "aws:ec2/instance:Instance", ignore_changes=["ami"]),
)
