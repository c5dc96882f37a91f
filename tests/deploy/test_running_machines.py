"""What `vmfit up` does, and does not do, to machines that already run. On the real engine."""

import re
import shutil
from dataclasses import replace

import pytest

from provider_lib.sandbox import Fault
from tests.components.helpers import lock_text
from tests.deploy.checks import assert_nothing_is_left_over, locked, tried, vm_ids
from tests.life import Life
from tests.repricing import repriced

pytestmark = [pytest.mark.pulumi, pytest.mark.long]


def volumes(project):
    return project.sandbox.resources(type="*:Volume")


def vm_story(stage):
    return [(call.operation, call.name) for call in stage.new_calls if "-vm-" in call.name]


TEN = """
    from provider_lib import Machine
    for number in range(10):
        disks = [{"size": 20}] if number == 1 else []
        Machine(f"m{number}", cpus="2+", regions=["us-east-2", "us-west-1"], data_disks=disks)
"""

ten = Life()


@ten.stage
def ten_up(project):
    project.program(TEN)
    project.sandbox.inject(Fault("stockout", name="m7-*", after=0, times=1))
    return project.vmfit("up", "--yes", "--json").json


@ten.stage
def new_prices(project):
    """Every price changes so that the other region wins, the blocks go, and so does the lock."""
    catalog = repriced(
        project.folder.parent / "catalog",
        lambda usd, region: usd * (0.5 if region == "us-west-1" else 1.5),
    )
    project.env["VMFIT_CATALOG"] = str(catalog)
    shutil.rmtree(project.lock.path.parent)
    project.vmfit("up", "--yes")


@ten.stage
def drifted(project, ten_up):
    """A stale lock, a stop, a reclaim beside a data disk, a reclaim with none, and an edit."""
    # Others may be in its zone too, if the engine had not come to them when it failed.
    entry = project.lock.read("dev").machines["m7"]
    stale = replace(entry, placement=replace(entry.placement, zone="use2-az3"))
    project.lock.update("dev", {"m7": stale})
    project.sandbox.stop(project.sandbox.vm("m0"))
    project.sandbox.remove(project.sandbox.vm("m1"))
    project.sandbox.remove(project.sandbox.vm("m2"))
    project.sandbox.edit(project.sandbox.vm("m3"), monitoring=True, tags={"owner": "console"})
    return project.vmfit("status", "--json", "--check", code=1).json


@ten.stage
def mended(project):
    project.sandbox.inject(Fault("stockout", name="m[12]-*", instance_type="m6i.large"))
    project.vmfit("up", "--yes")


def test_when_one_of_ten_fails_over_the_others_are_made_once(ten_up):
    assert tried(ten_up.result, "m7") == [("use2-az1", "stockout"), ("use2-az2", "up")]
    assert {one["machine"] for one in ten_up.result["attempts"]} == {"m7"}
    vm_calls = [call for call in ten_up.new_calls if "-vm-" in call.name and not call.error]
    assert [call.operation for call in vm_calls] == ["create"] * 10


def test_new_prices_move_nothing_even_with_no_lock_and_no_blocks(ten_up, new_prices):
    fresh = new_prices.vmfit("resolve", "--region=us-east-2", "--region=us-west-1", "--json").json
    assert fresh["placements"][0]["region"] == "us-west-1"
    assert new_prices.new_calls == []
    assert lock_text(new_prices) == lock_text(ten_up)


def test_status_tells_what_stopped_and_what_vanished(drifted):
    states = {name: one["state"] for name, one in drifted.result["status"].items() if name < "m4"}
    assert states == {"m0": "stopped", "m1": "vanished", "m2": "vanished", "m3": "running"}


def test_status_names_an_edit_and_a_stale_lock(drifted):
    status = drifted.result["status"]
    assert "tags" in status["m3"]["drift"][0]
    assert status["m7"]["drift"] == ["vmfit.lock says m6i.large in aws/us-east-2/use2-az3"]
    assert (status["m9"]["state"], status["m9"]["drift"]) == ("running", [])


def test_a_stopped_machine_costs_only_its_disks(drifted):
    prices = {name: placed["price"] for name, placed in drifted.result["machines"].items()}
    all_usd = sum(price["total"] for price in prices.values())
    assert drifted.result["total"] == pytest.approx(all_usd - prices["m0"]["machine"])


def test_only_vanished_machines_are_made_again_and_a_stopped_one_stays_stopped(ten_up, mended):
    before, now = vm_ids(ten_up), vm_ids(mended)
    assert {name for name in before if now[name] != before[name]} == {"m1", "m2"}
    assert mended.sandbox.vm("m0").stopped
    assert locked(mended, "dev")["m7"].zone == "use2-az2"
    assert_nothing_is_left_over(mended)


def test_a_vanished_machine_comes_back_beside_its_disk(ten_up, mended):
    [disk] = volumes(ten_up)
    assert mended.sandbox.vm("m1").zone == disk.zone
    assert [one.id for one in volumes(mended)] == [disk.id]


WEB = "machines: {web: {cpus: 2, regions: %s}}\ndeployments: {prod: {}}"
MOVE = ("up", "--yes", "--deployment=prod", "--replace=web")

move = Life()


@move.stage
def on_aws(project):
    project.write("machines.yaml", WEB % "us-east-2")
    project.vmfit("up", "--yes", "--deployment=prod")


@move.stage
def move_refused(project):
    project.write("machines.yaml", WEB % "us-central1")
    return project.vmfit("up", "--yes", "--stack=prod-aws", code=1)


@move.stage
def move_failed(project):
    project.vmfit(*MOVE, "--max-attempts=1", "--fail=gcp=stockout", code=1)


@move.stage
def moved(project):
    project.vmfit(*MOVE)


@move.stage
def destroy_declined(project):
    return [
        project.vmfit("destroy", flag, input="n\n", code=1).stderr
        for flag in ("--deployment=prod", "--stack=prod-aws")
    ]


@move.stage
def destroyed(project):
    return project.vmfit("destroy", "--deployment=prod", "--json", input="y\n").json


def test_a_running_machine_changes_stacks_only_when_named(move_refused):
    assert "web would be moved" in move_refused.result.stderr
    assert "add --replace web" in move_refused.result.stderr
    assert move_refused.new_calls == []


def test_a_move_that_fails_keeps_the_old_vm(on_aws, move_failed):
    assert vm_ids(move_failed) == vm_ids(on_aws)
    assert move_failed.sandbox.resources("gcp") == []


def test_the_new_vm_comes_before_the_old_one_goes(moved):
    assert vm_story(moved) == [("create", "web-vm-us-central1"), ("delete", "web-vm-us-east-2")]
    assert locked(moved, "prod")["web"].cloud == "gcp"
    assert_nothing_is_left_over(moved)


def test_a_destroy_shows_only_the_machines_of_the_stacks_that_it_is_for(destroy_declined):
    assert ["us-central1" in said for said in destroy_declined.result] == [True, False]


def test_a_destroy_asks_first(destroy_declined, destroyed):
    assert len(destroy_declined.sandbox.vms()) == 1
    assert (destroyed.result["removed"], destroyed.sandbox.resources()) == (["web"], [])


POOL = """
    fleets:
      pool: {count: 3, cpus: 2, regions: us-east-2, data_disks: [{size: 20}], aws: {image: %s}}
"""
OLD_IMAGE, NEW_IMAGE = "ami-0123456789abcdef0", "ami-0fedcba9876543210"

rollout = Life()


@rollout.stage
def pool_up(project):
    project.write("machines.yaml", POOL % OLD_IMAGE)
    project.vmfit("up", "--yes")


@rollout.stage
def new_image_previewed(project):
    project.write("machines.yaml", POOL % NEW_IMAGE)
    return project.vmfit("preview", "--json").json


@rollout.stage
def rollout_stopped(project):
    project.sandbox.inject(Fault("stockout", name="pool-1-*"))
    return project.vmfit("up", "--yes", "--replace=pool", "--batch=1", code=1)


@rollout.stage
def rolled_out(project):
    project.sandbox.clear_faults()
    project.vmfit("up", "--yes", "--replace=pool", "--batch=1")


def images(project):
    return [vm.inputs["ami"] for vm in sorted(project.sandbox.vms(), key=lambda vm: vm.name)]


def test_a_new_image_previews_as_replacing_each_member(new_image_previewed):
    replaced = {"kind": "replaced", "loses_data": False, "delete_first": True}
    changes = new_image_previewed.result["changes"]
    shown = {key: {name: one[name] for name in replaced} for key, one in changes.items()}
    assert shown == {f"pool-{number}": replaced for number in range(3)}


def test_a_rollout_stops_at_its_first_failure(rollout_stopped):
    assert "The rollout stopped here" in rollout_stopped.result.stderr
    assert images(rollout_stopped) == [NEW_IMAGE, OLD_IMAGE]


def test_a_rollout_goes_on_from_there_in_batches_and_keeps_the_disks(pool_up, rolled_out):
    assert images(rolled_out) == [NEW_IMAGE] * 3
    assert {disk.id for disk in volumes(rolled_out)} == {disk.id for disk in volumes(pool_up)}
    story = [(operation, name[:6]) for operation, name in vm_story(rolled_out)]
    assert story == [("create", "pool-1"), ("delete", "pool-2"), ("create", "pool-2")]


FROM_OUTPUTS = """
    import pulumi
    from provider_lib import Machine
    subnet, snapshot = map(pulumi.Output.from_input, ["subnet-%s", "snap-%s"])
    Machine("web", cpus=%d, aws={"regions": {"us-east-2": {"subnets": {"use2-az1": subnet}}}})
    restored = {"extra": {"disk": {"snapshot_id": snapshot}}}
    Machine("db", cpus=2, regions="us-east-2", data_disks=[{"size": 20}], aws=restored)
"""

outputs = Life()


@outputs.stage
def asked(project):
    project.program(FROM_OUTPUTS % ("0aaa", "old", 2))
    project.sandbox.inject(Fault("throttle", name="web-*", times=1))
    return project.vmfit("up", input="yes\n")


@outputs.stage
def new_outputs(project):
    project.program(FROM_OUTPUTS % ("0bbb", "new", 2))
    return project.vmfit("up", "--yes", code=1)


@outputs.stage
def resized(project):
    project.program(FROM_OUTPUTS % ("0aaa", "old", 4))
    project.sandbox.inject(Fault("stockout", operation="update", instance_type="m6i.xlarge"))
    return project.vmfit("up", "--yes", "--json").json


def test_up_shows_what_is_new_and_waits_out_throttling(asked):
    assert "New: db, web." in asked.result.stderr
    assert "Trying again in 1 s" in asked.result.stderr


def test_what_only_the_engine_can_see_is_refused_too(new_outputs):
    said = new_outputs.result.stderr
    assert "web would be replaced, its boot disk lost. The old VM must go first" in said
    assert re.search("db would be .*data disk 0 deleted", said)
    assert new_outputs.new_calls == []


def test_a_resize_fails_over_in_place(asked, resized):
    web = resized.result["machines"]["web"]
    assert tried(resized.result, "web") == [("use2-az1", "stockout"), ("use2-az1", "up")]
    assert (vm_ids(resized), web["vcpus"]) == (vm_ids(asked), 4)
    assert resized.sandbox.vm("web").instance_type == web["instance_type"]
