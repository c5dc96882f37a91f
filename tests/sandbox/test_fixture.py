"""`vmfit_stack`, and the examples of docs/reference/testing.md, as a team would use them."""

import sys

import pulumi
import pytest

from provider_lib import Fleet, Machine, SpecError
from provider_lib.sandbox.standins.base import CloudError
from tests.docs_examples import blocks
from tests.support import SSH_KEY, run

CONFIG = {"aws:region": "us-east-1"}


def test_machines_fleets_and_the_teams_own_resources_come_back_as_plain_values(vmfit_stack):
    import pulumi_aws as aws

    def program():
        vpc = aws.ec2.Vpc("vpc", cidr_block="10.0.0.0/16")
        subnet = aws.ec2.Subnet("subnet", vpc_id=vpc.id, availability_zone_id="use1-az4")
        network = {"regions": {"us-east-1": {"subnets": {"use1-az4": subnet.id}}}}
        secret = pulumi.Output.secret("#!/bin/sh\necho hush")
        db = Machine("db", instance_type="m6i.large", aws=network, user_data=secret)
        Fleet("pair", count=2, instance_type="m6i.large")
        Fleet("group", count=10, instance_type="m6i.large", managed=True)
        pulumi.export("address", db.private_ip)

    stack = vmfit_stack(program, CONFIG)
    assert list(stack.machines) == ["db", "pair-0", "pair-1"]
    assert {name: fleet.count for name, fleet in stack.fleets.items()} == {"pair": 2, "group": 10}
    db = stack.machines["db"]
    assert (db.zone, db.price.machine) == ("use1-az4", 0.096)
    assert stack.total_usd == pytest.approx(13 * db.price.total)
    (subnet,) = (each for each in stack.resources if each.name == "subnet")
    assert stack.vm("db").inputs["subnetId"] == subnet.id
    assert "echo hush" in stack.vm("db").inputs["userData"]
    assert stack.outputs == {"address": stack.vm("db").outputs["privateIp"]}


def test_a_projects_folder_runs_with_its_config_each_time_and_is_left_as_it_was(
    vmfit_stack, project
):
    project.write("Pulumi.yaml", "name: team\nruntime: python\nmain: src\nconfig: {cpus: 4}")
    project.write("src/__main__.py", "import servers")
    project.write(
        "src/servers.py",
        """
        import pulumi
        from provider_lib import Machine

        Machine("web", cpus=pulumi.Config().require_int("cpus"))
        """,
    )
    project.configure({"gcp:region": "us-east1"}, "small")
    project.configure({"azure-native:location": "westus2", "team:cpus": 16}, "large")
    small = vmfit_stack(project.folder, stack="small")
    large = vmfit_stack(project.folder, {"vmfit:sshPublicKey": SSH_KEY}, "large")
    assert [
        (it.cloud, it.region, it.vcpus) for it in (small.machines["web"], large.machines["web"])
    ] == [
        ("gcp", "us-east1", 4),
        ("azure", "westus2", 16),
    ]
    assert not {"vmfit.lock", ".vmfit"} & {path.name for path in project.folder.rglob("*")}


def test_errors_reach_the_test_and_the_next_run_starts_clean(vmfit_stack, tmp_path):
    import pulumi_aws as aws

    def misplaced():
        group = aws.ec2.SecurityGroup("group", region="us-west-2")
        aws.ec2.Instance("vm", vpc_security_group_ids=[group.id])

    with pytest.raises(SpecError, match="cpus"):
        vmfit_stack(lambda: [Machine("good"), Machine("bad", cpus="many")], CONFIG)
    with pytest.raises(CloudError, match="is not in us-east-1"):
        vmfit_stack(misplaced, CONFIG)
    with pytest.raises(SpecError, match="not in a Pulumi project"):
        vmfit_stack(tmp_path)
    stack = vmfit_stack(lambda: pulumi.log.warn("careful"))
    assert (stack.machines, stack.resources, stack.warnings) == ({}, [], ["careful"])


@pytest.mark.pulumi
def test_the_examples_pass_in_a_folder_of_their_own(project):
    project.write("machines.yaml", "machines:\n  web: {clouds: aws, regions: us-east-1}")
    for number, example in enumerate(blocks("docs/reference/testing.md", "python")):
        project.write(f"test_example_{number}.py", example)
    result = run(sys.executable, "-m", "pytest", "-q", cwd=project.folder)
    assert "2 passed" in result.stdout
