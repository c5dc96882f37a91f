"""`vmfit up` on the real engine, against stand-in clouds that run out."""

import json

import pytest

from provider_lib.sandbox import Fault
from tests.deploy.checks import assert_nothing_is_left_over, locked, tried, vm_ids
from tests.support import SSH_KEY

pytestmark = pytest.mark.pulumi


@pytest.fixture(scope="module")
def outage(make_project):
    """One run of a bare manifest, in which each machine meets a failure of its own."""
    project = make_project()
    project.write(
        "machines.yaml",
        f"""
        machines:
          zonal: {{instance_type: m6i.large, regions: us-east-2, data_disks: [{{size: 20}}]}}
          regional: {{instance_type: m6i.large, regions: [us-west-2, us-west-1]}}
          cloudy: {{cpus: 2, memory: 8, regions: [us-central1, us-west-1]}}
          capped: {{cpus: 2, memory: 8, regions: [eu-north-1, us-west-1]}}
          barred:
            instance_type: Standard_D2s_v5
            ssh_public_key: {SSH_KEY}
            regions: [eastus, westus2]
            fallbacks: [{{instance_type: m6i.large, regions: us-east-2, zones: use2-az3}}]
        """,
    )
    faults = ["aws/us-east-2/use2-az1=stockout", "aws/us-west-2=stockout", "gcp=stockout"]
    faults += ["aws/eu-north-1=quota", "azure=auth"]
    flags = [f"--fail={fault}" for fault in faults]
    return project, project.vmfit("up", "--yes", "--json", "--max-attempts=10", *flags)


def test_a_stock_out_moves_a_machine_and_its_empty_disk_to_the_next_zone(outage):
    project, run = outage
    assert tried(run.json, "zonal") == [("use2-az1", "stockout"), ("use2-az2", "up")]
    assert [disk.zone for disk in project.sandbox.resources(type="*:Volume")] == ["use2-az2"]
    first = next(one for one in run.json["attempts"] if one["machine"] == "zonal")
    assert "InsufficientInstanceCapacity" in first["error"]
    assert first["blocked"] == [
        {
            "cloud": "aws",
            "region": "us-east-2",
            "zone": "use2-az1",
            "instance_type": "m6i.large",
            "spot": False,
        }
    ]
    assert (first["next"]["zone"], first["price_change"]) == ("use2-az2", 0)


def test_a_region_that_keeps_failing_is_left_before_all_attempts_are_spent(outage):
    _, run = outage
    *failed, (zone, result) = tried(run.json, "regional")
    assert failed == [("usw2-az1", "stockout"), ("usw2-az2", "stockout")]
    assert (zone[:4], result) == ("usw1", "up")
    last = [one for one in run.json["attempts"] if one["machine"] == "regional"][-2]
    assert last["price_change"] == pytest.approx(last["next"]["total"] - last["total"])
    assert last["price_change"] > 0


def test_a_move_to_another_cloud_lands_in_that_clouds_stack(outage):
    project, run = outage
    assert tried(run.json, "cloudy")[0] == ("us-central1-a", "stockout")
    assert project.sandbox.vm("cloudy").urn.startswith("urn:pulumi:aws::")
    assert project.sandbox.resources("gcp") == []


def test_a_quota_skips_all_that_it_covers_and_is_named(outage):
    _, run = outage
    assert [result for _, result in tried(run.json, "capped")] == ["quota", "up"]
    assert run.json["quotas_to_raise"] == [
        "the EC2 quota 'Running On-Demand Standard (A, C, D, H, I, M, R, T, Z) instances' in "
        "aws/eu-north-1"
    ]


def test_bad_credentials_skip_the_cloud_loudly_and_a_fallback_follows(outage):
    _, run = outage
    assert [result for _, result in tried(run.json, "barred")] == ["auth", "up"]
    assert run.json["machines"]["barred"]["fallback"] == 1
    assert "warning: azure is SKIPPED" in run.stderr
    assert any("azure is SKIPPED" in warning for warning in run.json["warnings"])


def test_the_result_the_lock_and_the_clouds_agree_and_nothing_is_left_over(outage):
    project, run = outage
    assert list(run.json)[:5] == ["machines", "fleets", "refusals", "warnings", "total"]
    machines = run.json["machines"]
    assert machines.keys() == vm_ids(project).keys() == locked(project).keys()
    for name, placed in machines.items():
        vm = project.sandbox.vm(name)
        assert (vm.zone, vm.instance_type) == (placed["zone"], placed["instance_type"])
        assert locked(project)[name].to_dict() == placed
    assert run.json["total"] == pytest.approx(sum(m["price"]["total"] for m in machines.values()))
    assert_nothing_is_left_over(project)


@pytest.mark.long
def test_when_every_candidate_fails_nothing_of_that_machine_is_left_and_the_rest_are_up(project):
    project.write(
        "machines.yaml",
        """
        defaults: {instance_type: m6i.large, regions: us-west-1}
        machines:
          doomed: {data_disks: [{size: 20, retain: true}]}
          lucky: {instance_type: c6i.large}
        """,
    )
    project.sandbox.inject(Fault("stockout", instance_type="m6i.*", leaves="tracked"))
    run = project.vmfit("up", "--yes", code=1)

    assert {resource.name.split("-")[0] for resource in project.sandbox.resources()} == {"lucky"}
    assert list(vm_ids(project)) == list(locked(project)) == ["lucky"]
    assert run.stdout.count("out of stock") == 2
    assert "nothing" in run.stdout
    assert max(map(len, run.stdout.splitlines())) <= 80
    assert "error: Nothing fits doomed." in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.long
def test_a_teams_own_program_leaves_nothing_when_its_attempts_run_out_or_a_policy_stops_it(project):
    project.program(
        """
        import pulumi
        from provider_lib import Machine
        config = pulumi.Config()
        Machine(
            "db",
            instance_type="m6i.large",
            regions=["us-east-1", "us-west-2"],
            data_disks=[{"size": 20}],
            user_data=pulumi.Output.secret("#!/bin/sh\\necho s3cr3t-in-user-data"),
            opts=pulumi.ResourceOptions(protect=True),
        )
        """
    )
    denial = (
        "api error UnauthorizedOperation: explicit deny in a service control policy, for the key "
        "wJalrXUtnFEMIK7MDENG. Encoded authorization failure message: c2VjcmV0"
    )
    project.sandbox.inject(Fault("policy", "aws/us-west-2", text=denial))
    run = project.vmfit(
        *("up", "--yes", "--json", "--max-attempts=2", "--fail=aws/us-east-1=stockout"),
        env={"AWS_SECRET_ACCESS_KEY": "wJalrXUtnFEMIK7MDENG"},
        code=1,
    )

    assert tried(run.json, "db") == [("use1-az1", "stockout"), ("usw2-az1", "policy")]
    assert "explicit deny in a service control policy" in run.json["error"]
    assert (project.sandbox.resources(), run.json["machines"], locked(project, "dev")) == (
        [],
        {},
        {},
    )
    written = "".join(path.read_text() for path in project.lock.path.parent.rglob("*.json*"))
    for secret in ("s3cr3t", "wJalrXUtnFEMIK7MDENG", "c2VjcmV0"):
        assert secret not in run.output + written
    blocks = project.vmfit("block", "--json", "--sandbox", project.sandbox.folder).json["blocks"]
    assert [block["scope"]["zone"] for block in blocks] == ["use1-az1"]


@pytest.mark.long
def test_a_half_made_azure_vm_is_removed_and_a_managed_group_fails_over(project):
    project.write(
        "machines.yaml",
        f"""
        defaults: {{ssh_public_key: {SSH_KEY}}}
        machines:
          az: {{instance_type: Standard_D4s_v5, regions: eastus, data_disks: [{{size: 32}}]}}
        fleets:
          pool: {{count: 3, managed: true, cpus: 2, regions: [us-east-2, us-west-1]}}
        """,
    )
    project.sandbox.inject(
        Fault("stockout", "azure/eastus/1"),
        Fault("quota", "aws/us-east-2", type="*:Group"),
    )
    result = project.vmfit("up", "--yes", "--json").json

    assert tried(result, "az") == [("1", "stockout"), ("2", "up")]
    assert {resource.zone for resource in project.sandbox.resources("azure")} == {None, "2"}
    made = [call.name for call in project.sandbox.calls() if call.operation == "create"]
    assert made.count("az-network-eastus") == 1
    pool = result["fleets"]["pool"]
    assert (pool["count"], pool["placement"]["region"]) == (3, "us-west-1")
    assert {resource.region for resource in project.sandbox.resources("aws")} == {"us-west-1"}


@pytest.mark.long
def test_a_cluster_whose_second_member_hits_a_stock_out_moves_whole(project):
    project.write(
        "machines.yaml",
        "fleets: {pair: {count: 2, cluster: true, instance_type: c6i.8xlarge, regions: us-east-2}}",
    )
    project.sandbox.inject(Fault("stockout", "aws/us-east-2/use2-az1", after=1))
    result = project.vmfit("up", "--yes", "--json").json

    creates = [c for c in project.sandbox.calls() if "-vm-" in c.name and c.operation != "update"]
    story = [(call.operation, call.place.rpartition("/")[2], bool(call.error)) for call in creates]
    assert sorted(story[:2]) == [("create", "use2-az1", False), ("create", "use2-az1", True)]
    assert story[2:] == [("delete", "use2-az1", False), *[("create", "use2-az2", False)] * 2]
    assert {placed.zone for placed in locked(project).values()} == {"use2-az2"}
    assert result["fleets"]["pair"]["count"] == 2
    assert result["fleets"]["pair"]["idle"] is not None
    assert_nothing_is_left_over(project)


@pytest.mark.long
def test_after_a_plain_up_fails_its_pasted_log_sends_the_next_one_elsewhere(project):
    project.program(
        """
        from provider_lib import Machine
        Machine("web", instance_type="m6i.large", regions="us-east-2", data_disks=[{"size": 20}])
        """
    )
    project.sandbox.inject(Fault("stockout", "aws/us-east-2/use2-az1"))
    log = project.up(code=255).output

    flags = ("--json", "--sandbox", project.sandbox.folder)
    (added,) = project.vmfit("block", "-", *flags, input=log).json["added"]
    project.up()

    assert json.dumps(added["scope"]).count("use2-az1") == 1
    assert project.sandbox.vm("web").zone == "use2-az2"
    assert_nothing_is_left_over(project)
