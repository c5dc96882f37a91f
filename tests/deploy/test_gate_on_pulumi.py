"""Bad luck on the real engine: nothing that holds data goes unless it was shown and agreed to."""

import os
import shutil
import signal
import time

import pytest

from provider_lib.sandbox import Fault
from tests.deploy.checks import read_until, vm_ids, wait_for_the_question
from tests.life import Life
from tests.support import Project

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

DB = "db: {cpus: 2, spot: true, data_disks: [{size: 50, mount: /data}]}"
WEB = "web: {cpus: 2}"
FIRST_ZONE_IS_FULL = ("--fail", "gcp/us-central1/us-central1-a=stockout")


def write(project, *entries):
    machines = ", ".join(entries)
    text = f"defaults: {{regions: [us-central1, us-east1]}}\nmachines: {{{machines}}}"
    project.write("machines.yaml", text)


def disks(project):
    return [(disk.serial, disk.zone) for disk in project.sandbox.resources(type="*:Disk")]


def test_a_manifest_that_changes_during_a_failover_stops_the_run_and_costs_nothing(project):
    write(project, DB)
    project.vmfit("up", "--yes")
    before = vm_ids(project), disks(project)

    write(project, DB, WEB)
    project.sandbox.inject(Fault("stockout", "gcp", name="web*", times=1))
    run = project.start_vmfit("up", "--yes")
    read_until(run, "out of stock")
    write(project, WEB)
    _, stderr = run.communicate(timeout=600)

    assert (run.returncode, "machines.yaml was edited" in stderr) == (1, True), stderr
    assert (vm_ids(project), disks(project)) == before
    assert not [one.name for one in project.sandbox.resources() if one.name.startswith("web")]


def test_what_a_teammate_deploys_while_we_are_asked_is_not_ours_to_replace(project, tmp_path):
    write(project, DB)
    ours = project.start_vmfit("up")
    assert "New: db." in wait_for_the_question(ours)

    teammate = Project(tmp_path)
    teammate.sandbox = project.sandbox
    shutil.copytree(project.folder, teammate.folder, dirs_exist_ok=True)
    teammate.vmfit("up", "--yes", "--fail", "gcp/us-central1=quota")
    theirs = vm_ids(project), disks(project)
    _, stderr = ours.communicate("y\n", timeout=600)

    assert (ours.returncode, "db-vm-us-east1 is new in" in stderr) == (1, True), stderr
    assert (vm_ids(project), disks(project)) == theirs


def interrupted(project):
    write(project, DB)
    project.sandbox.inject(Fault("pause", "gcp"))
    run = project.start_vmfit("up", "--yes")
    project.sandbox.wait_for_pause(600)
    os.killpg(run.pid, signal.SIGINT)
    read_until(run, "Finishing what is under way")
    project.sandbox.clear_faults()
    run.communicate(timeout=600)


SIBLINGS = """
import asyncio
import pathlib
import pulumi
from provider_lib import Machine

async def once_db_is_under_way():
    while not (pulumi.runtime.is_dry_run() or pathlib.Path("under-way").exists()):
        await asyncio.sleep(0.1)
    return []

Machine("db", cpus=2, spot=True, regions="us-central1", data_disks=[50])
if pathlib.Path("with-web").exists():
    later = pulumi.ResourceOptions(depends_on=pulumi.Output.from_input(once_db_is_under_way()))
    Machine("web", cpus=2, regions="us-central1", data_disks=[10], opts=later)
"""


def beside_a_denied_sibling(project):
    project.program(SIBLINGS)
    with_web = project.write("with-web", "")
    project.sandbox.inject(Fault("pause", name="db*"), Fault("policy", name="web*"))
    run = project.start_vmfit("up", "--yes")
    project.sandbox.wait_for_pause(600)
    project.write("under-way", "")
    while not any(call.error for call in project.sandbox.calls()):
        assert run.poll() is None
        time.sleep(0.1)
    project.sandbox.clear_faults()
    run.communicate(timeout=600)
    with_web.unlink()


@pytest.mark.parametrize("first_run", [interrupted, beside_a_denied_sibling])
def test_a_machine_that_came_up_in_a_broken_run_is_never_taken_for_a_failed_attempt(
    project, first_run
):
    first_run(project)
    before = disks(project)
    project.sandbox.remove(project.sandbox.vm("db"))
    for lock in project.folder.parent.rglob("vmfit.lock"):
        lock.unlink()

    project.vmfit("up", "--yes", "--max-attempts", "2", *FIRST_ZONE_IS_FULL, code=1)
    assert disks(project) == before != []


life = Life()

PROGRAM = """
import time
import pulumi
import pulumi_aws as aws
from provider_lib import Machine

config = pulumi.Config()
disk = {"size": 50, "mount": "/data", "retain": True}
db = Machine(config.get("name") or "db", cpus=config.get("cpus") or 2, data_disks=[disk])
aws.ssm.Parameter("deployed-at", type="String", value=str(time.time()))
if config.get_bool("backup"):
    aws.ebs.Snapshot("backup", volume_id=db.children["disk-0"].id)
if config.get_bool("web"):
    web = Machine("web", cpus=2)
    web.id.apply(lambda vm: aws.ssm.Parameter("web-id", type="String", value=vm))
"""


def configure(project, **config):
    config = {f"team:{name}": value for name, value in config.items()}
    project.configure({"aws:region": "us-east-1", **config})


@life.stage
def first_up(project):
    project.program(PROGRAM)
    configure(project, backup=True)
    return project.vmfit("up", "--yes")


@life.stage
def renamed(project):
    configure(project, name="postgres", backup=True)
    return project.vmfit("up", "--yes", "--json", code=1)


def test_yes_does_not_remove_a_machine_whose_disk_is_retained(first_up, renamed):
    assert "data disk /data left detached" in renamed.result.json["error"]
    assert "add --replace db" in renamed.result.json["error"]
    assert (vm_ids(renamed), renamed.new_calls) == (vm_ids(first_up), [])


def test_the_json_of_a_refused_run_names_what_would_have_gone(first_up, renamed):
    removals = {one["name"]: one for one in renamed.result.json["removals"]}
    assert removals["db-vm-us-east-1"] == {
        "action": "delete",
        "name": "db-vm-us-east-1",
        "type": "aws:ec2/instance:Instance",
        "id": vm_ids(first_up)["db"],
        "retained": False,
    }
    assert removals["db-disk-0-us-east-1"]["retained"]


@life.stage
def backup_dropped(project):
    configure(project)
    return project.vmfit("up", input="n\n", code=1)


def test_the_question_names_the_teams_own_resources_that_would_go(backup_dropped):
    shown, _ = backup_dropped.result.stderr.split("Deploy this?")
    assert "delete backup (aws:ebs/snapshot:Snapshot)" in shown
    assert not backup_dropped.new_calls


@life.stage
def targeted(project):
    configure(project, cpus=4)
    target = "--target=urn:pulumi:dev::team::aws:ssm/parameter:Parameter::deployed-at"
    return project.vmfit("up", "--yes", "--json", "--", target)


def test_engine_flags_reach_the_preview_and_the_update(targeted):
    assert targeted.result.json["removals"] == []
    assert [(call.operation, call.name) for call in targeted.new_calls] == [
        ("update", "deployed-at")
    ]


@life.stage
def grown(project):
    configure(project, web=True, backup=True)
    return project.vmfit("up", "--yes")


def test_a_saved_plan_allows_a_time_of_day_and_a_resource_that_is_made_inside_apply(
    first_up, grown
):
    made = {call.name for call in grown.new_calls if call.operation == "create"}
    assert {"web-vm-us-east-1", "web-id"} <= made
    assert vm_ids(grown)["db"] == vm_ids(first_up)["db"]


def test_a_flag_that_would_go_round_the_gate_is_refused(project):
    write(project, DB)
    refused = project.vmfit("up", "--yes", "--", "--stack", "other", code=2)
    assert "vmfit gives the engine --stack itself" in refused.stderr
    refused = project.vmfit("up", "--yes", "--", "--sandbox", "other", code=2)
    assert "Put --sandbox first" in refused.stderr
