"""A machine whose spec is as it was, in a zone that has nothing left for it."""

import json

import pytest

from provider_lib.sandbox import Fault
from tests.carry.support import ZONES, data_disks, fields_of, place_of
from tests.life import Life
from tests.planner.support import unwrapped

pytestmark = [pytest.mark.pulumi, pytest.mark.long]
life = Life()

CLOUD = "gcp"
DB = fields_of(CLOUD, 0, 1) | {"count": 2, "data_disks": [{"size": 20, "mount": "/data"}]}
UP = ("up", "--yes", "--json", "--max-attempts=1")


def disk_of(stage, name):
    disks = data_disks(stage.sandbox, CLOUD)
    (disk,) = (one for one in disks if one.is_attached and one.labels["vmfit-machine"] == name)
    return disk.id


@life.stage
def first_up(project):
    project.write("machines.yaml", json.dumps({"fleets": {"db": DB}}))
    project.vmfit(*UP, "--carry=db")
    for name in ("db-0", "db-1"):
        project.sandbox.write(disk_of(project, name), f"rows of {name}")


def test_the_flag_does_nothing_to_a_machine_that_has_room(first_up):
    assert [vm.zone for vm in first_up.sandbox.vms()] == [ZONES[CLOUD][0]] * 2
    assert first_up.sandbox.resources(type="*Snapshot") == []


@life.stage
def reclaimed(project):
    project.sandbox.remove(project.sandbox.vm("db-1"))
    project.sandbox.inject(Fault("stockout", place_of(CLOUD, 0)))
    return project.vmfit(*UP, code=1).json["error"]


def test_the_refusal_for_a_full_zone_offers_a_carry(reclaimed):
    assert "`--carry db-1` lets it go to another zone of its region" in reclaimed.result
    assert reclaimed.sandbox.resources(type="*Snapshot") == []


@life.stage
def carried(project):
    return project.vmfit(*UP, "--carry=db").json


def test_only_the_member_that_is_stuck_is_carried(carried, first_up):
    assert carried.sandbox.vm("db-1").zone == ZONES[CLOUD][1]
    assert carried.sandbox.read(disk_of(carried, "db-1")) == "rows of db-1"
    assert carried.sandbox.vm("db-0").serial == first_up.sandbox.vm("db-0").serial
    assert not carried.sandbox.vm("db-0").stopped
    assert [one["id"] for one in carried.result["kept_disks"]] == [disk_of(first_up, "db-1")]


@life.stage
def refused(project):
    def words(*flags):
        return unwrapped(project.vmfit("up", "--yes", *flags, code=2).stderr)

    said = {"typo": words("--carry=bd"), "frozen": words("--carry=db", "--frozen")}
    abroad = DB | {"regions": "europe-west4", "zones": None}
    project.write("machines.yaml", json.dumps({"fleets": {"db": abroad}}))
    return said | {"abroad": words("--carry=db")}


def test_what_cannot_be_carried_is_refused_with_the_reason_and_nothing_is_touched(refused):
    assert "--carry: no machine or fleet is named 'bd'" in refused.result["typo"]
    assert "--carry: this cannot go with --frozen" in refused.result["frozen"]
    assert "and a carry stays in its region" in refused.result["abroad"]
    assert refused.new_calls == []
