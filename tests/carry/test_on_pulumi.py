"""A machine on each cloud, in a program of one's own, is carried there and back."""

import json

import pytest

from provider_lib.sandbox import Fault
from tests.carry.support import (
    ZONES,
    attached,
    carry_flags,
    contents,
    data_disks,
    fields_of,
    place_of,
    snapshots,
    write,
)
from tests.life import Life
from tests.planner.support import unwrapped
from tests.support import EVERY_CASE

pytestmark = [pytest.mark.pulumi, pytest.mark.long]
life = Life()
CLOUDS = tuple(ZONES) if EVERY_CASE else ("azure",)
FIRST = CLOUDS[0]
on_each_cloud = pytest.mark.parametrize("cloud", CLOUDS)

PROGRAM = """
    import json, pulumi
    from provider_lib import Machine

    with open("machines.json") as file:
        for name, fields in json.load(file).items():
            pulumi.export(name, Machine(name, **fields).children["disk-1"].id)
"""


def allow(project, *zone_numbers):
    machines = {cloud: fields_of(cloud, *zone_numbers, static_ip=True) for cloud in CLOUDS}
    project.write("machines.json", json.dumps(machines))


def sell_out(project, *zone_numbers):
    project.sandbox.clear_faults()
    places = (place_of(cloud, number) for cloud in CLOUDS for number in zone_numbers)
    project.sandbox.inject(*(Fault("stockout", place) for place in places))


def zone_of(stage, cloud):
    return ZONES[cloud].index(stage.sandbox.vm(cloud).zone)


@life.stage
def first_up(project):
    project.program(PROGRAM)
    allow(project, 0)
    result = project.vmfit("up", "--yes", "--json").json
    return result, {cloud: write(project.sandbox, cloud, "first") for cloud in CLOUDS}


@life.stage
def not_allowed(project):
    allow(project, 1, 2)
    refused = project.vmfit("up", "--yes", code=1)
    return refused, project.vmfit("up", *carry_flags(CLOUDS), input="n\n", code=1)


def test_without_the_flag_a_move_is_refused_and_offers_it(not_allowed):
    assert f"`--carry {FIRST}` lets it go to another zone" in unwrapped(
        not_allowed.result[0].stderr
    )


def test_the_question_tells_the_cost_and_a_no_changes_nothing(not_allowed):
    asked = unwrapped(not_allowed.result[1].stderr)
    assert "its boot disk is lost" in asked and "it stays down" in asked
    assert f"Carry {FIRST}? [y/N]" in asked and "Deploy this?" not in asked
    assert not_allowed.new_calls == []


@life.stage
def carried(project):
    sell_out(project, 1)
    result = project.vmfit("up", "--yes", "--json", "--max-attempts=3", *carry_flags(CLOUDS)).json
    return result, project.vmfit("preview", "--frozen", "--json").json


@on_each_cloud
def test_it_fails_over_with_the_same_snapshots_and_has_its_data(carried, first_up, cloud):
    assert zone_of(carried, cloud) == 2
    assert contents(carried.sandbox, cloud) == first_up.result[1][cloud]
    assert len(snapshots(carried.sandbox, cloud)) == 2
    attempts = [one for one in carried.result[0]["attempts"] if one["machine"] == cloud]
    assert (attempts[0]["zone"], attempts[0]["result"]) == (ZONES[cloud][1], "stockout")


@on_each_cloud
def test_the_old_disks_are_kept_and_priced_and_no_other_is_left(carried, first_up, cloud):
    old = set(attached(first_up.sandbox, cloud).values())
    assert {one.id for one in data_disks(carried.sandbox, cloud) if not one.is_attached} == old
    kept = [one for one in carried.result[0]["kept_disks"] if one["cloud"] == cloud]
    assert {one["id"] for one in kept} == old and all(one["monthly_price"] > 0 for one in kept)


@on_each_cloud
def test_it_keeps_its_address_and_its_disks_keep_their_roles(carried, first_up, cloud):
    was, now = first_up.result[0], carried.result[0]
    assert now["addresses"][cloud]["public_ip"] == was["addresses"][cloud]["public_ip"]
    assert now["outputs"][cloud] == attached(carried.sandbox, cloud)["1"]


def test_the_next_preview_is_empty(carried):
    assert (carried.result[1]["resources"], carried.result[1]["warnings"]) == ({}, [])


@life.stage
def no_zone_works(project):
    written = {cloud: write(project.sandbox, cloud, "second") for cloud in CLOUDS}
    allow(project, 0)
    sell_out(project, 0)
    flags = "--yes", "--json", "--max-attempts=1", *carry_flags(CLOUDS)
    return project.vmfit("up", *flags, code=1).json, written


@on_each_cloud
def test_it_goes_back_to_its_zone_and_its_own_disks(no_zone_works, carried, cloud):
    result, written = no_zone_works.result
    assert zone_of(no_zone_works, cloud) == 2 and not no_zone_works.sandbox.vm(cloud).stopped
    assert attached(no_zone_works.sandbox, cloud) == attached(carried.sandbox, cloud)
    assert contents(no_zone_works.sandbox, cloud) == written[cloud]
    assert result["kept_disks"] == carried.result[0]["kept_disks"]
    assert f"{cloud} is back where it was" in result["error"]


@life.stage
def started_elsewhere(project):
    written = {cloud: write(project.sandbox, cloud, "third") for cloud in CLOUDS}
    allow(project, 0, 2)
    project.vmfit("stop", *CLOUDS, "--yes")
    sell_out(project, 2)
    flags = "--yes", "--json", "--max-attempts=1"
    stuck = project.vmfit("start", FIRST, *flags, code=1).json
    return project.vmfit("start", *CLOUDS, *flags, *carry_flags(CLOUDS)).json, written, stuck


def test_a_start_in_a_full_zone_offers_a_carry(started_elsewhere):
    assert f"`--carry {FIRST}` lets it go" in started_elsewhere.result[2]["error"]


@on_each_cloud
def test_a_start_carries_it_though_older_disks_lie_in_that_zone(started_elsewhere, cloud):
    result, written, _ = started_elsewhere.result
    assert cloud in result["started"] and zone_of(started_elsewhere, cloud) == 0
    assert contents(started_elsewhere.sandbox, cloud) == written[cloud]


@life.stage
def destroyed(project):
    project.vmfit("destroy", "--yes")
    project.lock.path.unlink()
    return project.vmfit("disks", "--json").json


@on_each_cloud
def test_a_destroy_leaves_the_old_disks_and_the_snapshots(destroyed, started_elsewhere, cloud):
    before = {one.id for one in data_disks(started_elsewhere.sandbox, cloud)}
    unretained = attached(started_elsewhere.sandbox, cloud)["0"]
    listed = {one["id"] for one in destroyed.result["disks"] if one["cloud"] == cloud}
    assert listed == {one.id for one in data_disks(destroyed.sandbox, cloud)}
    assert listed == before - {unretained} and len(listed) == 5
    assert len(snapshots(destroyed.sandbox, cloud)) == 6
