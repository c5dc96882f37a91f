"""A disk whose id only the engine knows: where it holds a machine, and which disk it is."""

import pytest

from provider_lib.clouds import cloud_named
from provider_lib.clouds.request import LaunchRequest
from provider_lib.errors import SpecError
from provider_lib.planner.planner import Planner
from provider_lib.planner.run_options import RunOptions
from provider_lib.spec.machine import MachineSpec
from provider_lib.spec.references import Reference
from provider_lib.store.lock import Locked, LockFile
from tests.planner.support import state_of

ZONE = {"zone": "use1-az4"}


def decide(disks, before=None, **run_options):
    state = state_of({"vm": before.entry.placement} if before else {})
    planner = Planner(state=state, run_options=RunOptions(**run_options))
    return planner.machine("vm", MachineSpec.parse({"data_disks": disks}))


def stored(decision, folder):
    """As the next run finds it."""
    lock = LockFile(folder / "vmfit.lock")
    lock.save({"dev": Locked({"vm": decision.entry})})
    return lock.read("dev").machines["vm"].placement


def attached(decision):
    request = LaunchRequest("vm", "", decision.placement, decision.options)
    sent = cloud_named("aws").launch.machine(request)["attachments"]
    return {role: one["volume_id"] for role, one in sent.items()}


def referred(target, **fields):
    return {"id": Reference(target), **ZONE, **fields}


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        (ZONE, "aws/us-east-1/use1-az4"),
        ({"zone": "europe-west4-b"}, "gcp/europe-west4/europe-west4-b"),
        ({"zone": "2", "region": "westeurope"}, "azure/westeurope/2"),
    ],
)
def test_its_zone_holds_the_machine(place, expected):
    assert decide([{"id": Reference("a"), **place}]).placement.place == expected


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"id": Reference("a")}, r"\[0\].id: .* Give its zone beside it"),
        ({"id": Reference("a"), "zone": "2"}, "Add the region"),
        ({"from_snapshot": Reference("a"), "size": 10}, "Give its region beside it"),
        ({"from_snapshot": Reference("a"), "size": 10, "region": "us-east"}, "unknown region"),
    ],
)
def test_without_its_place_the_error_asks_for_it(entry, words):
    with pytest.raises(SpecError, match=words):
        decide([entry])


@pytest.mark.parametrize("hold", [frozenset(), frozenset({"vm"})])
def test_each_keeps_its_slot_through_the_lock_and_a_new_order(tmp_path, hold):
    disks = [referred("a", mount="/a"), referred("b", name="b")]
    first = decide(disks)
    state = state_of({"vm": stored(first, tmp_path)})
    planner = Planner(state=state, run_options=RunOptions(hold=hold))
    again = planner.machine("vm", MachineSpec.parse({"data_disks": disks[::-1]}))
    assert again.change.kind == "kept"
    assert attached(again) == attached(first) == {"disk-0": "a", "disk-1": "b"}


def test_a_plain_id_can_become_a_reference_and_back_in_its_slot():
    plain = [{"id": "vol-1", "mount": "/data", **ZONE}]
    later = decide([referred("a", mount="/data")], decide(plain))
    assert (attached(later), later.change.restarts) == ({"disk-0": "a"}, False)
    assert attached(decide(plain, later)) == {"disk-0": "vol-1"}


def test_a_reference_is_never_taken_for_a_disk_of_our_own_or_at_another_mount():
    before = decide([{"size": 10, "mount": "/data"}, {"id": "vol-1", "mount": "/old", **ZONE}])
    after = decide([referred("a", mount="/data")], before)
    assert attached(after) == {"disk-2": "a"}
    assert [disk.mount for disk in after.change.lost_disks] == ["/data"]


def test_of_two_that_nothing_tells_apart_neither_is_dropped_by_a_guess():
    with pytest.raises(SpecError, match="which disk goes"):
        decide([referred("b")], decide([referred("a"), referred("b")]))
