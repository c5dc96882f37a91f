"""Renames on the real engine: a manifest's `renamed_from`, and a program's aliases."""

import json
import re

import pytest

from provider_lib.clouds.state import LIFETIME_TYPE
from provider_lib.sandbox import Fault
from tests.life import Life
from tests.support import EVERY_CASE, SSH_KEY

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

DEFAULTS = {"ssh_public_key": SSH_KEY, "ports": [22], "allow_from": "10.0.0.0/8"}
DB = {"instance_type": "m6i.large", "zones": "use1-az1", "data_disks": [20]}
POOL = {"instance_type": "m6i.large", "zones": "use1-az1", "count": 2}
GROUP = {"instance_type": "n2-standard-2", "regions": "us-central1", "count": 2, "managed": True}
BUILD = {"instance_type": "Standard_D2s_v5", "regions": "eastus", "data_disks": [20]}

life = Life()


def up(project, *flags, **sections):
    project.write("machines.yaml", json.dumps({"defaults": DEFAULTS, **sections}))
    return project.vmfit("up", "--yes", *flags)


def renamed_entries(**more):
    return {
        "machines": {
            "pg": DB | {"renamed_from": ["first", "db"]},
            "ci": BUILD | {"renamed_from": "build"},
        },
        "fleets": {
            "herd": POOL | {"renamed_from": "pool"} | more,
            "flock": GROUP | {"renamed_from": "group"},
        },
    }


@life.stage
def deployed(project):
    project.copy("Pulumi.yaml", "stacks")
    up(project, machines={"db": DB, "build": BUILD}, fleets={"pool": POOL, "group": GROUP})


@life.stage
def renamed(project):
    project.lock.path.unlink()
    up(project, **renamed_entries())


@life.stage
def left_in(project):
    up(project, "--stack", "aws", **renamed_entries(count=3))


@life.stage
def reused(project):
    machines = {"pg": DB, "db": DB, "ci": BUILD}
    fleets = {"herd": POOL | {"count": 3}, "pool": POOL, "flock": GROUP}
    up(project, "--stack", "aws", machines=machines, fleets=fleets)


def test_a_rename_with_no_lock_only_relabels_the_data_disks(deployed, renamed):
    calls = sorted((call.operation, call.name) for call in renamed.new_calls)
    assert calls == [("update", "ci-disk-0-eastus"), ("update", "pg-disk-0-us-east-1")]
    before, after = (
        [one.inputs | {"tags": None} for one in stage.sandbox.resources()]
        for stage in (deployed, renamed)
    )
    assert after == before
    for stack in ("aws", "gcp", "azure"):
        held = renamed.export(stack)["deployment"]["resources"]
        names = [one["urn"].split("::")[3] for one in held if one["type"] != LIFETIME_TYPE]
        assert not [name for name in names if name.startswith(("db", "pool", "group", "build"))]
    locked = renamed.lock.read("default")
    assert sorted(key.split("::")[-1] for key in locked.machines) == [
        "ci",
        "herd-0",
        "herd-1",
        "pg",
    ]
    assert sorted(locked.fleets) == ["flock", "herd"]


def test_the_field_may_stay_as_a_fleet_grows(left_in):
    assert [(call.operation, call.name) for call in left_in.new_calls] == [
        ("create", "herd-2-vm-us-east-1")
    ]


def test_the_field_may_go_and_the_old_names_be_used_again(reused):
    assert {(call.operation, call.error) for call in reused.new_calls} == {("create", None)}
    assert {call.name.partition("-")[0] for call in reused.new_calls} == {"db", "pool"}


DISKED = {
    "aws": {"zones": "use1-az1", "data_disks": [{"size": 20, "mount": "/data"}, 30]},
    "gcp": {"zones": "us-central1-a", "data_disks": [20, 30]},
    "azure": {"regions": "eastus", "data_disks": [20, 30]},
}
CLOUDS = list(DISKED) if EVERY_CASE else ["aws"]


def disks_of(project):
    held = project.sandbox.resources()
    return {one.serial for one in held if one.type.endswith((":Volume", ":Disk"))}


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_rename_that_fails_half_way_is_finished_by_the_next_run(project, cloud):
    def write(name, fleet, *formers):
        was, were = ({"renamed_from": one} for one in formers) if formers else ({}, {})
        machines, fleets = {name: DISKED[cloud] | was}, {fleet: DISKED[cloud] | {"count": 1} | were}
        sections = {"defaults": DEFAULTS, "machines": machines, "fleets": fleets}
        project.write("machines.yaml", json.dumps(sections))

    project.copy("Pulumi.yaml", "stacks")
    write("db-2", "pool")
    project.vmfit("up", "--yes")
    before = {one.serial for one in project.sandbox.resources()}

    write("db", "herd", "db-2", "pool")
    project.sandbox.inject(Fault("policy", operation="update", type="*", name="*-disk-*"))
    project.up("--parallel=1", stack=cloud, code=255)
    held = project.export(cloud)["deployment"]["resources"]
    assert any(re.search("::(db-2|pool)-", one["urn"]) for one in held if one["custom"])

    project.sandbox.clear_faults()
    project.up(stack=cloud)
    assert {one.serial for one in project.sandbox.resources()} == before
    assert project.preview(stack=cloud).changes == {}


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_machine_is_renamed_and_replaced_at_once_and_keeps_its_disks(project, cloud):
    project.copy("Pulumi.yaml", "stacks")
    up(project, machines={"db": DISKED[cloud]})
    (old,), disks = project.sandbox.vms(), disks_of(project)

    project.sandbox.inject(Fault("stockout", name="pg-vm-*", times=1))
    edited = DISKED[cloud] | {"renamed_from": "db", "user_data": "#!/bin/sh\n"}
    said = up(project, "--replace", "pg", machines={"pg": edited}).stderr

    (new,) = project.sandbox.vms()
    assert new.serial != old.serial and disks_of(project) == disks != set()
    assert said.count("db-vm-") == said.count("Going to replace db-vm-") + said.count(
        "deleted db-vm"
    )
    assert project.preview(stack=cloud).changes == {}


BOX = """
    import pulumi
    from provider_lib import Machine

    class Box(pulumi.ComponentResource):
        def __init__(self, name, **options):
            super().__init__("acme:index:Box", name, None, pulumi.ResourceOptions(**options))
            disks = [{"size": 50, "mount": "/data", "retain": True}]
            opts = pulumi.ResourceOptions(parent=self)
            Machine(name, cpus=2, clouds="aws", data_disks=disks, opts=opts)

"""


def test_a_machine_follows_a_parent_that_an_earlier_run_has_renamed(project):
    project.program(f'{BOX}    Box("db")\n')
    project.up()
    before = {one.serial for one in project.sandbox.resources()}

    renamed = f'{BOX}    Box("pg", aliases=[pulumi.Alias(name="db")])\n'
    once_renamed = "pulumi.runtime.sync_await._sync_await(self.urn.future())"
    project.program(renamed.replace("disks = [", f"{once_renamed}; 1 / 0; disks = ["))
    project.up(code=255)
    held = [one["urn"].rpartition("::")[2] for one in project.export()["deployment"]["resources"]]
    assert {"pg", "db"} <= set(held)

    project.program(renamed)
    project.up()
    assert {one.serial for one in project.sandbox.resources()} == before


def test_a_fleet_does_not_pass_for_the_machine_that_had_its_name(project):
    head = "from provider_lib import Fleet, Machine\n"
    project.program(f'{head}Machine("web", clouds="aws")')
    project.up()
    project.program(f'{head}Fleet("web", clouds="aws", count=1)')
    steps = {(one["op"], one["type"]) for one in project.preview().steps}
    assert {("delete", "vmfit:index:Machine"), ("create", "vmfit:index:Fleet")} <= steps


def test_lock_and_diff_tell_a_rename_with_an_alias_from_one_without(project):
    def locked(call, name):
        project.program(f"{BOX}    {call}\n")
        said = project.vmfit("lock", "--sandbox", project.sandbox.folder).stdout
        project.write(name, (project.folder / "vmfit.lock").read_text())
        return said

    locked('Box("db")', "old.lock")
    said = locked('Box("postgres", aliases=[pulumi.Alias(name="db")])', "safe.lock")
    assert said.startswith("renamed postgres: was db\n")
    locked('Box("postgres")', "unsafe.lock")

    def gate(new, code):
        found = project.vmfit("diff", "old.lock", new, "--fail-on-replace", "--json", code=code)
        return {one["name"]: one["change"] for one in found.json["changes"]}

    assert gate("safe.lock", 0) == {"postgres": "renamed"}
    assert gate("unsafe.lock", 1) == {"db": "removed", "postgres": "added"}
