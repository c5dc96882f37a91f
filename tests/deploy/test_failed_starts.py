"""A resize stops the VM and changes it, and only then meets a stock-out."""

import pytest

from provider_lib.sandbox import Fault
from tests.deploy.checks import tried
from tests.deploy.error_texts import NO_IMAGE, NO_ZONE
from tests.deploy.fake_engine import FakeEngine

WEB = "machines: {web: {cpus: %d, regions: [us-west-1, us-east-2]}}"


def resizing(fails, manifest=WEB, **options):
    engine = FakeEngine(manifest % 2, **options)
    engine.up()
    engine.change(manifest % 4)
    engine.fails, engine.fails_at_the_start = fails, True
    return engine


def larger_here(zone):
    return lambda _, placed: placed.vcpus > 2 and placed.zone == zone and "stockout"


def stopped(engine):
    return {key for stack in engine.stacks for key in stack.stopped}


@pytest.mark.parametrize("own_program", [False, True])
def test_another_type_is_tried_though_the_state_has_one_that_meets_the_spec(own_program):
    engine = resizing(
        lambda _, placed: placed.instance_type == "m6i.xlarge" and "stockout",
        own_program=own_program,
    )
    assert engine.up().problems == []
    assert (engine.vms["web"].instance_type, stopped(engine)) == ("m6a.xlarge", set())


@pytest.mark.parametrize("own_program", [False, True])
def test_with_no_type_left_it_goes_back_and_runs(own_program):
    engine = resizing(None, own_program=own_program)
    before = engine.vms["web"]
    engine.fails = larger_here(before.zone)

    (problem,) = engine.up().problems

    assert "add --replace web" in problem
    assert (engine.vms["web"], stopped(engine)) == (before, set())
    assert "web goes back to m6i.large." in engine.said


def test_a_rollout_sends_its_member_back_and_touches_no_other():
    fleet = "fleets: {w: {count: 2, cpus: %d, zones: usw1-az1}}"
    engine = resizing(larger_here("usw1-az1"), fleet)

    assert "The rollout stopped here" in engine.up(replace=["w"], batch=1).problems[0]

    assert [call.placement.instance_type for call in engine.calls] == ["m6i.xlarge", "m6i.large"]
    assert (len({call.key for call in engine.calls}), stopped(engine)) == (1, set())


@pytest.mark.parametrize("kind", ["stockout", "policy"])
def test_a_machine_that_is_left_down_is_said_to_be(kind):
    engine = resizing(lambda *_: kind, "machines: {web: {cpus: %d, zones: usw1-az1}}")
    assert "web was STOPPED for the change, and did not start again" in engine.up().problems[-1]


@pytest.mark.pulumi
@pytest.mark.long
@pytest.mark.soak
def test_on_pulumi_failed_look_ups_lead_elsewhere_and_a_failed_start_leads_back(project):
    manifest = "machines: {web: {instance_type: %s, regions: [us-east-2, us-west-1]}}\n"
    manifest += "fleets: {w: {count: 2, cpus: 2, managed: true, regions: us-west-2}}"
    project.write("machines.yaml", manifest % "m6i.large")
    look_up = {"kind": "unknown", "operation": "look-up"}
    project.sandbox.inject(
        Fault(**look_up, place="aws/us-east-2", type="*:getParameter", text=NO_IMAGE),
        Fault(**look_up, place="aws/*/usw1-az1", type="*:getAvailabilityZone", text=NO_ZONE),
        Fault("stockout", type="aws:autoscaling/*", times=1),
        Fault("stockout", operation="start", instance_type="m6i.xlarge"),
    )
    result = project.vmfit("up", "--yes", "--json").json
    way = [("use2-az1", "not-set-up"), ("usw1-az1", "not-offered"), ("usw1-az3", "up")]
    assert tried(result, "web") == way
    assert [kind for _, kind in tried(result, "w")] == ["stockout", "up"]
    assert len(project.sandbox.resources(type="aws:autoscaling/*")) == 1
    before = project.sandbox.vm("web")

    project.write("machines.yaml", manifest % "m6i.xlarge")
    result = project.vmfit("up", "--yes", "--json", code=1).json

    vm = project.sandbox.vm("web")
    assert (vm.id, vm.instance_type, vm.stopped) == (before.id, "m6i.large", False)
    assert "STOPPED" not in result["error"]
