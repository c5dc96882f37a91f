"""Where a carried machine may go, and what refuses it."""

from dataclasses import replace

import pytest

from provider_lib.errors import SpecError, VmfitError
from provider_lib.planner.run_options import Cargo
from provider_lib.state.observed import State
from provider_lib.store.keys import member_key
from provider_lib.store.locked_disk import LockedDisk
from tests.planner.support import AZURE, CENTRAL, EAST, World, refusal_of, running

DISKS = [{"name": "wal", "size": 20, "mount": "/wal"}, {"size": 200, "mount": "/data"}]
SPEC = {"cpus": 4, "data_disks": DISKS}
PLACES = pytest.mark.parametrize("place", [EAST, CENTRAL, AZURE], ids=lambda it: it["clouds"])
COPIES = {0: "copy-of-wal", 1: "copy-of-data"}


def carried(world, spec, origin, **cargo):
    return world.machine(spec, carried={"vm": Cargo(origin, COPIES, **cargo)})


def shapes(placed):
    return [(one.slot, one.name, one.type, one.size_gib) for one in placed.data_disks]


@PLACES
def test_it_goes_to_another_zone_of_its_region_as_it_is(place):
    world, was = running(SPEC | place)
    decision = carried(world, SPEC | place, was)
    now = decision.placement
    assert (now.region, now.instance_type) == (was.region, was.instance_type)
    assert now.zone != was.zone and shapes(now) == shapes(was)
    assert [disk.from_snapshot for disk in now.data_disks] == list(COPIES.values())
    assert (decision.change.kind, decision.change.lost_disks) == ("moved", ())


@PLACES
def test_with_nothing_in_the_state_or_the_lock_a_copy_is_no_smaller_than_its_disk(place):
    _, was = running(SPEC | place)
    reordered_and_shrunk = {"data_disks": [{"size": 50, "mount": "/data"}, DISKS[0]]}
    now = carried(World(), SPEC | place | reordered_and_shrunk, was).placement
    made_from = {disk.mount: (disk.from_snapshot, disk.size_gib) for disk in now.data_disks}
    assert made_from == {"/wal": ("copy-of-wal", 20), "/data": ("copy-of-data", 200)}


def test_an_added_disk_is_blank_and_takes_no_copys_slot():
    world, was = running(SPEC | EAST)
    more = {"data_disks": [{"size": 5, "mount": "/new"}, *DISKS]}
    now = carried(world, SPEC | EAST | more, was).placement
    assert {disk.mount: (disk.slot, disk.from_snapshot) for disk in now.data_disks} == {
        "/wal": (0, "copy-of-wal"),
        "/data": (1, "copy-of-data"),
        "/new": (2, None),
    }


def test_the_snapshot_that_a_disk_was_once_restored_from_is_not_used_again():
    restored = [DISKS[0] | {"from_snapshot": "snap-0123456789abcdef0"}, DISKS[1]]
    spec = SPEC | EAST | {"data_disks": restored}
    world, was = running(spec)
    now = carried(world, spec, was).placement
    assert [disk.from_snapshot for disk in now.data_disks] == list(COPIES.values())


def test_it_never_leaves_its_region_though_its_spec_allows_that():
    world, was = running(SPEC)
    for zone in world.context.catalog.cloud(was.cloud).regions[was.region].zones:
        if zone != was.zone:
            world.block(was.cloud, was.region, zone)
    plan = world.plan({"vm": SPEC}, carried={"vm": Cargo(was, COPIES)})
    assert f"A carry stays in its region, {was.cloud}/{was.region}." in refusal_of(plan)


def test_on_the_way_back_the_zones_of_its_spec_do_not_bind_it():
    world, was = running(SPEC | EAST | {"zones": "use1-az1"})
    world.state = State()
    now = carried(world, SPEC | EAST | {"zones": "use1-az2"}, was, stays=True).placement
    assert now.zone == "use1-az1"


def test_a_type_that_cannot_take_its_disks_is_not_chosen():
    """N4 takes only Hyperdisk, and this data is on Persistent Disk."""
    world, was = running(SPEC | CENTRAL)
    spec = SPEC | CENTRAL | {"instance_type": "n4-standard-4"}
    plan = world.plan({"vm": spec}, carried={"vm": Cargo(was, COPIES)})
    assert "Its data is on pd-balanced disks" in refusal_of(plan)


def test_a_copy_is_of_its_originals_type():
    world, was = running(SPEC | CENTRAL)
    faster = {"data_disks": [disk | {"tier": "high"} for disk in DISKS]}
    with pytest.raises(SpecError, match="its data is on pd-balanced disks"):
        carried(world, SPEC | CENTRAL | faster, was)


def test_an_ultra_disk_goes_only_to_zones_that_are_named_where_some_lack_it():
    ultra = {"data_disks": [{"size": 500, "tier": "ultra", "iops": 100_000}]}
    spec = AZURE | {"regions": "southcentralus"} | ultra
    world, was = running(spec)
    assert was.data_disks[0].type == "UltraSSD_LRS"
    with pytest.raises(SpecError, match="Only some zones of southcentralus have Ultra Disks"):
        carried(world, spec, was)
    assert carried(world, spec | {"zones": "2"}, was).placement.zone == "2"


def test_a_disk_that_is_attached_by_id_is_refused():
    spec = SPEC | EAST | {"data_disks": [{"id": "vol-0123456789abcdef0", "zone": "use1-az1"}]}
    world, was = running(spec)
    with pytest.raises(SpecError, match="attached by its id"):
        carried(world, spec, was)


@pytest.mark.parametrize("is_in_the_state", [True, False])
def test_one_member_of_a_fleet_goes_and_the_others_stay(is_in_the_state):
    world, fleets, key = World(), {"db": SPEC | EAST | {"count": 3}}, member_key("db", 1)
    before = [one.placement for one in world.up(fleets=fleets).fleets["db"].members]
    if not is_in_the_state:
        world.state = State({k: it for k, it in world.state.machines.items() if k != key})
    plan = world.plan(fleets=fleets, carried={key: Cargo(before[1], COPIES)})
    first, second, third = (one.placement for one in plan.fleets["db"].members)
    assert (first, third) == (before[0], before[2]) and second.zone != before[1].zone
    assert [disk.from_snapshot for disk in second.data_disks] == list(COPIES.values())


def test_a_member_of_a_cluster_is_refused():
    world, fleets = World(), {"db": SPEC | EAST | {"count": 2, "cluster": True}}
    was = world.up(fleets=fleets).fleets["db"].members[0].placement
    with pytest.raises(SpecError, match="db-0 is in a cluster"):
        world.plan(fleets=fleets, carried={member_key("db", 0): Cargo(was, COPIES)})


def test_only_an_unfinished_carry_stands_in_the_way_of_a_blank_disk():
    world, was = running(SPEC | EAST)
    world.state, kept = State(), LockedDisk.of("vm", was, replace(was.data_disks[1], retain=True))
    world.locked.disks["vol-1"] = replace(kept, carry="open")
    with pytest.raises(VmfitError, match=r"(?s)half way through a carry.*vmfit up --carry vm"):
        world.machine(SPEC | EAST)
    world.locked.disks["vol-1"] = replace(kept, carry="done")
    assert world.machine(SPEC | EAST).change.kind == "new"
