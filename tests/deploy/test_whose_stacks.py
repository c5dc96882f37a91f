"""Projects that share a name, a folder or a backend. On the real engine."""

import copy
import json
import re
import shutil
import sys

import pytest

from tests.deploy.checks import vm_ids
from tests.life import Life
from tests.releases.stored import restore_project
from tests.support import run

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

REFUSAL = "seem to belong to another project"
DEFAULTS = "defaults: {regions: us-central1}\n"


def checkout(project, path, **machines):
    """Another folder on the same backend."""
    other = copy.copy(project)
    other.folder = project.folder.parent / path
    other.folder.mkdir(parents=True, exist_ok=True)
    if machines:
        other.write("machines.yaml", f"{DEFAULTS}machines: {json.dumps(machines)}")
    return other


def states(project):
    return {p.name: p.read_bytes() for p in project.sandbox.folder.glob("state/*/stacks/*/*.json")}


def words(result):
    return " ".join(result.output.split())


def way_back(refusal):
    return dict(re.findall(r"(VMFIT_PROJECT_ID)=(\w+)", refusal.output))


life = Life()


@life.stage
def first(project):
    ours = checkout(project, "a/infra", db={"cpus": 2})
    ours.vmfit("lock")
    ours.vmfit("up", "--yes")


@life.stage
def namesakes(project):
    bare = checkout(project, "b/infra", web={"cpus": 2})
    alike = checkout(project, "c/infra", db={"cpus": 4})
    locked = checkout(project, "d/infra", db={"cpus": 2})
    locked.vmfit("lock")
    started = checkout(project, "e/infra")
    started.vmfit("init", "--cloud", "gcp", "--region", "us-central1")
    shutil.copy(locked.folder / "machines.yaml", started.folder)
    return (
        [
            bare.vmfit("up", "--yes", code=1),
            bare.vmfit("destroy", "--yes", code=1),
            alike.vmfit("up", "--yes", "--replace", "db", code=1),
            locked.vmfit("destroy", "--yes", code=1),
            checkout(project, "f/infra", db={"cpus": 2}).vmfit("destroy", "--yes", code=1),
            started.vmfit("up", "--yes", code=1),
        ],
        states(project),
        started.up(stack="gcp", code=255),
    )


@life.stage
def named_apart(project):
    bare = checkout(project, "b/infra")
    bare.vmfit("lock", "--project", "b-infra")
    bare.vmfit("up", "--yes")


@life.stage
def copied_with_its_lock(project):
    second = checkout(project, "a/infra-2", db={"cpus": 4})
    shutil.copy(project.folder.parent / "a/infra/vmfit.lock", second.folder)
    second.vmfit("up", "--yes")


@life.stage
def lock_lost(project):
    ours = checkout(project, "a/infra", db={"cpus": 8})
    (ours.folder / "vmfit.lock").unlink()
    ours.vmfit("up", "--yes")


@life.stage
def vouched_for(project, namesakes):
    """A teammate who locked before there was a lock to share."""
    teammate = checkout(project, "d/infra", db={"cpus": 8})
    teammate.vmfit("up", "--yes", env=way_back(namesakes.result[0][3]))
    teammate.vmfit("destroy", "--yes")


def test_a_namesake_is_refused_before_anything_is_refreshed_or_changed(first, namesakes):
    refusals, states_after, under_plain_pulumi = namesakes.result
    for refusal in (*refusals, under_plain_pulumi):
        assert REFUSAL in words(refusal)
        assert not re.search("Refreshing|Traceback", refusal.output)
        assert way_back(refusal)
    assert "`vmfit lock --project NAME`" in words(refusals[0])
    assert "in Pulumi.yaml" in words(refusals[-1])
    assert (states_after, namesakes.new_calls) == (states(first), [])


def test_with_a_name_of_its_own_it_deploys_beside_the_first(first, named_apart):
    assert vm_ids(named_apart).keys() == {"db", "web"}
    assert named_apart.sandbox.vm("db") == first.sandbox.vm("db")


def test_a_checkout_in_another_folder_is_the_same_project(named_apart, copied_with_its_lock):
    assert vm_ids(copied_with_its_lock) == vm_ids(named_apart)
    assert copied_with_its_lock.sandbox.vm("db").instance_type == "n2-standard-4"


def test_a_lost_lock_locks_nobody_out(named_apart, lock_lost):
    assert vm_ids(lock_lost) == vm_ids(named_apart)
    assert lock_lost.sandbox.vm("db").instance_type == "n2-standard-8"


def test_the_way_back_that_the_refusal_names_is_needed_once(vouched_for):
    assert vm_ids(vouched_for).keys() == {"web"}


PROGRAM = """
import pulumi
from provider_lib import Machine

for name, cpus in {machines}.items():
    box = pulumi.ComponentResource("acme:index:Box", name)
    disks = [{{"size": 10, "retain": True}}] * (name == "web")
    opts = pulumi.ResourceOptions(parent=box)
    Machine(name, cpus=cpus, regions="us-central1", data_disks=disks, opts=opts)
"""


def test_a_program_with_no_id_may_use_a_stack_only_if_it_keeps_all_that_runs(project):
    project.program(PROGRAM.format(machines={"db": 2, "web": 2}))
    project.up()
    calls, other = project.sandbox.calls(), checkout(project, "elsewhere")

    other.program(PROGRAM.format(machines={"cache": 2, "db": 2}))
    entry = project.lock.read("dev").machines["acme:index:Box::db"]
    other.lock.update("dev", {"acme:index:Box::cache": entry})
    their_lock = other.lock.path.read_text()
    for refusal in (other.up(code=255), other.vmfit("up", "--yes", code=1)):
        assert f"{REFUSAL} that is also named team" in words(refusal)
        assert "They hold web," in words(refusal)
    assert (project.sandbox.calls(), other.lock.path.read_text()) == (calls, their_lock)

    other.program(PROGRAM.format(machines={"cache": 2, "db": 2, "web": 2}))
    other.up()
    assert vm_ids(project).keys() == {"cache", "db", "web"}
    assert other.lock.read("dev").project_id == project.lock.read("dev").project_id is not None


def test_an_earlier_releases_stack_is_guarded_and_gains_its_id_with_only_the_listed_change(project):
    restore_project(project, "0.1.0", "pulumi-program")
    other = checkout(project, "elsewhere")
    other.program(PROGRAM.format(machines={"cache": 2}))
    calls = project.sandbox.calls()

    assert REFUSAL in words(other.preview(code=255))
    project.up()

    new_calls = project.sandbox.calls()[len(calls) :]
    assert {call.operation for call in new_calls} == {"update"}
    relabelled = {
        f"On_{cloud}-head-disk-{slot}-{region}"
        for cloud, region in {"aws": "us-east-1", "gcp": "us-central1", "azure": "eastus"}.items()
        for slot in (0, 1)
    }
    assert {one.name for one in new_calls} == {"On_aws-group-group-us-east-1", *relabelled}
    assert '"projectId"' in json.dumps(project.export())


def test_an_up_that_changes_nothing_leaves_a_lock_of_version_1_as_it_is(project):
    project.program(PROGRAM.format(machines={"db": 2}))
    project.up()
    machines = json.loads(project.lock.path.read_text())["deployments"]["dev"]["machines"]
    del machines["acme:index:Box::db"]["options"]
    text = json.dumps({"version": 1, "deployments": {"dev": {"machines": machines}}})
    project.lock.path.write_text(text)

    project.up()

    assert project.lock.path.read_text() == text


SERVICE = """
from pulumi import automation
from provider_lib import Machine

for name, cpus in (("web", "32+"), ("tiny", "2+")):
    program = lambda: Machine("box", cpus=cpus, regions="us-east-1") and None
    automation.create_or_select_stack("prod", name, program).up()
"""


def test_two_inline_programs_in_one_folder_do_not_share_an_entry(project):
    env = project.sandbox.environment()
    run(sys.executable, project.write("service.py", SERVICE), cwd=project.folder, env=env)

    assert [vm.instance_type for vm in project.sandbox.vms()] == ["m6i.8xlarge", "m6i.large"]
    locks = project.lock.deployments().items()
    assert {name: one.machines["box"].placement.instance_type for name, one in locks} == {
        "web/prod": "m6i.8xlarge",
        "tiny/prod": "m6i.large",
    }
