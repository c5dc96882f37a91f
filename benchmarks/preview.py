"""`pulumi preview` of 50 `Machine`s on AWS, against the same resources written by hand.

Both run on the real engine in the sandbox, turn about, in a stack that is empty and then in one
that is up. The stand-in providers answer at once, so nothing hides vmfit's own time.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from _stack import Stack
from _support import Figure, in_turns, report, times

COUNT = 50
ROUNDS = 9

WITH_VMFIT = f"""
import pulumi
from provider_lib import Machine

for number in range({COUNT}):
    machine = Machine(f"m{{number}}", cpus=4, disk_size=100 + number, labels={{"team": "ml"}})
    pulumi.export(f"m{{number}}", machine.public_ip)
"""
BY_HAND = f"""
import pulumi
import pulumi_aws as aws

provider = aws.Provider("east", region="us-east-1", max_retries=2)
opts, through = pulumi.ResourceOptions(provider=provider), pulumi.InvokeOptions(provider=provider)
zone = aws.get_availability_zone_output(zone_id="use1-az1", opts=through).name
path = "/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id"
ami = pulumi.Output.unsecret(aws.ssm.get_parameter_output(name=path, opts=through).value)
for number in range({COUNT}):
    name = f"m{{number}}"
    tags = {{"team": "ml", "Name": name}}
    firewall = aws.ec2.SecurityGroup(
        name, name=name, ingress=[], tags=tags, opts=opts,
        egress=[dict(protocol="-1", from_port=0, to_port=0, cidr_blocks=["0.0.0.0/0"])],
    )
    vm = aws.ec2.Instance(
        name, ami=ami, availability_zone=zone, instance_type="m6i.xlarge",
        vpc_security_group_ids=[firewall.id], associate_public_ip_address=True,
        metadata_options=dict(
            http_endpoint="enabled", http_tokens="required", http_put_response_hop_limit=2
        ),
        root_block_device=dict(
            volume_type="gp3", volume_size=100 + number, iops=3500, throughput=125,
            encrypted=True, delete_on_termination=True,
        ),
        tags=tags, volume_tags=tags, opts=opts,
    )
    pulumi.export(name, vm.public_ip)
"""


def stack_of(folder: Path, program: str) -> Stack:
    files = {
        "Pulumi.yaml": "name: bench\nruntime: python\n",
        "Pulumi.dev.yaml": "config: {aws:region: us-east-1}",
        "__main__.py": program,
    }
    stack = Stack(folder, files)
    stack.pulumi("stack", "init", "dev")
    return stack


def compare(stacks: list[Stack], measure: str) -> Figure:
    ours, by_hand = in_turns(ROUNDS, *(partial(stack.pulumi, "preview") for stack in stacks))
    return times(measure, ours, by_hand, at_most=1.1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        programs = {"vmfit": WITH_VMFIT, "by-hand": BY_HAND}
        stacks = [stack_of(Path(folder, name), program) for name, program in programs.items()]
        new = compare(stacks, f"Preview of {COUNT}, over by hand")
        for stack in stacks:
            stack.pulumi("up", "--yes", "--skip-preview")
        ours, by_hand = (sorted(one.type for one in stack.sandbox.resources()) for stack in stacks)
        if ours != by_hand:
            sys.exit("error: the two programs no longer make the same resources.")
        report(new, compare(stacks, "once they run"))


if __name__ == "__main__":
    main()
