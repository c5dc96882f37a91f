"""`from_snapshot`: where it holds a machine, and that only today's spec ever makes a disk."""

import json
import re
from dataclasses import replace

import pytest

from provider_lib.clouds.request import LaunchRequest, check
from provider_lib.errors import SpecError, VmfitError
from provider_lib.placement import Placement
from provider_lib.state.observed import State, observed_at
from provider_lib.store.lock import LockedMachine
from provider_lib.store.locked_disk import LockedDisk
from tests.planner.support import AZURE, CENTRAL, EAST, Folder, World, refusal_of, running, vmfit
from tests.providers.features import SNAPSHOTS
from tests.support import SSH_KEY

HOMES = {"aws": EAST, "gcp": CENTRAL, "azure": AZURE}
ARN = "arn:aws:ec2:eu-west-1::snapshot/snap-0123abcd"
DISK = {"name": "data", "size": 200, "mount": "/data"}
on_each_cloud = pytest.mark.parametrize("cloud", HOMES)


def restoring(snapshot, **fields):
    return {"data_disks": [DISK | {"from_snapshot": snapshot} | fields]}


def snapshots_in(decision):
    return [disk.from_snapshot for disk in decision.placement.data_disks]


@pytest.mark.parametrize(
    ("spec", "place"),
    [
        (restoring(ARN), "aws/eu-west-1/"),
        (restoring(SNAPSHOTS["aws"], region=" US-West-2 "), "aws/us-west-2/"),
        (restoring(SNAPSHOTS["aws"]) | {"regions": "eu-west-1"}, "aws/eu-west-1/"),
        (restoring(SNAPSHOTS["aws"]) | {"zones": "usw2-az1"}, "aws/us-west-2/"),
        (restoring(SNAPSHOTS["gcp"]) | {"regions": "europe"}, "gcp/europe-"),
        (restoring(SNAPSHOTS["azure"], region="westeurope"), "azure/westeurope"),
    ],
)
def test_a_new_machine_goes_where_its_snapshot_can_be_used(spec, place):
    decision = World().machine(spec | {"ssh_public_key": SSH_KEY})
    assert decision.placement.place.startswith(place)
    assert snapshots_in(decision) == [spec["data_disks"][0]["from_snapshot"]]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (restoring(SNAPSHOTS["aws"]), "Give that as data_disks[0].region"),
        (restoring(SNAPSHOTS["azure"]) | {"regions": "us"}, "Give that as data_disks[0].region"),
        (restoring(ARN) | EAST, "is in aws/eu-west-1, and the machine may not be"),
        (restoring(SNAPSHOTS["gcp"]) | EAST, "is on gcp, and the machine may not be"),
    ],
)
def test_no_region_is_guessed(spec, words):
    assert words in refusal_of(World().plan({"vm": spec}))


def test_failover_stays_within_reach():
    world = World()
    world.block("aws", "eu-west-1")
    assert "vm" in world.plan({"vm": restoring(ARN)}).refusals


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (restoring(ARN, size=None), r"size: a disk cannot be smaller than its snapshot"),
        (restoring(ARN, id="vol-1"), "Keep one"),
        (restoring(ARN, zone="euw1-az1"), "zone: a snapshot is in no zone"),
        (restoring(ARN, region="us-east-1"), "the id says eu-west-1, not us-east-1"),
        (restoring(SNAPSHOTS["aws"], region="us-east1"), "AWS has no region"),
        (restoring("monday"), "from_snapshot: 'monday' is not a snapshot's id"),
        (restoring("projects/p/regions/us-east1/snapshots/a"), "cannot restore a regionally"),
        (restoring("vol-0123abcd"), "is not a snapshot's id"),
    ],
)
def test_bad_input(spec, words):
    with pytest.raises(SpecError, match=words):
        World().machine(spec)


@on_each_cloud
@pytest.mark.parametrize("snapshot", [*SNAPSHOTS.values(), ARN])
def test_any_snapshot_leaves_a_disk_that_exists_as_it_is_and_says_so(cloud, snapshot):
    world, placed = running(HOMES[cloud] | {"data_disks": [DISK]})
    decision = world.machine(HOMES[cloud] | restoring(snapshot))
    assert (decision.change.kind, decision.placement.place) == ("kept", placed.place)
    assert decision.placement.to_record() == placed.to_record()
    (warning,) = decision.warnings
    assert warning.endswith(f"To restore {snapshot}, put it in an entry with a new `name`.")


def never_formatted(decision):
    """The slots that the boot script is told may hold noise of the team's own."""
    request = LaunchRequest(decision.name, "", decision.placement, decision.options)
    return re.findall(r"^given (\d+)$", request.table(lambda disk: disk.slot), re.MULTILINE)


@on_each_cloud
@pytest.mark.parametrize("known_by", ["the lock", "the state"])
def test_a_restored_disk_is_never_formatted_though_the_field_goes_and_it_grows(cloud, known_by):
    world, blank = World(), {"name": "logs", "size": 20, "mount": "/logs"}
    copy = DISK | {"from_snapshot": SNAPSHOTS[cloud]}
    first = world.up({"vm": HOMES[cloud] | {"data_disks": [blank, copy]}}).machines["vm"]
    if known_by == "the lock":
        world.state = None
    else:
        world.locked.machines.clear()
    without = world.machine(HOMES[cloud] | {"data_disks": [blank, DISK]})
    grown = world.machine(HOMES[cloud] | {"data_disks": [blank, DISK | {"size": 300}]})
    assert [never_formatted(one) for one in (first, without, grown)] == [["1"]] * 3
    assert without.change.kind == "kept"


@on_each_cloud
def test_a_blank_disk_that_takes_a_restored_ones_place_is_formatted(cloud):
    world, _ = running(HOMES[cloud] | restoring(SNAPSHOTS[cloud]))
    world.state = State()
    assert never_formatted(world.machine(HOMES[cloud] | {"data_disks": [DISK]})) == []


def test_a_restored_disk_that_a_failed_run_left_off_the_record_is_never_formatted():
    world, placed = running(EAST)
    _, with_it = running(EAST | restoring(SNAPSHOTS["aws"]))
    sources = {0: SNAPSHOTS["aws"]}
    world.state = State(
        {"vm": [replace(observed_at(with_it), recorded=placed, disk_sources=sources)]}
    )
    assert never_formatted(world.machine(EAST | restoring(SNAPSHOTS["aws"]))) == ["0"]


def test_a_disk_with_no_name_must_get_one_before_a_new_name_can_mean_a_new_disk():
    world, _ = running(EAST | {"data_disks": [{"size": 200, "mount": "/data"}]})
    (warning,) = world.machine(EAST | restoring(SNAPSHOTS["aws"])).warnings
    assert "give this one a `name` and deploy" in warning


def test_a_machine_that_runs_gains_a_restored_disk_where_it_is():
    anywhere = {"clouds": "aws", "data_disks": [DISK]}
    world, placed = running(anywhere)
    copy = {"name": "monday", "size": 200, "from_snapshot": SNAPSHOTS["aws"]}
    decision = world.machine(anywhere | {"data_disks": [DISK, copy]})
    assert (decision.change.kind, decision.placement.place) == ("updated", placed.place)
    assert (snapshots_in(decision), decision.warnings) == ([None, SNAPSHOTS["aws"]], ())


@on_each_cloud
def test_a_snapshot_is_never_remembered(cloud):
    world = World()
    first = world.up({"vm": HOMES[cloud] | restoring(SNAPSHOTS[cloud])}).machines["vm"]
    assert "snap" not in json.dumps([first.entry.placement.to_dict(), first.placement.to_record()])
    assert snapshots_in(replace(first, placement=Placement.from_dict(first.placement.to_dict())))[0]
    # As if it had been written into the lock by hand, and the stack then destroyed.
    world.locked.machines["vm"], world.state = LockedMachine(first.placement), State()
    assert snapshots_in(world.machine(HOMES[cloud] | {"data_disks": [DISK]})) == [None]


@on_each_cloud
@pytest.mark.parametrize("state", [State(), None], ids=["destroyed", "unread"])
def test_a_lock_without_the_snapshot_makes_no_blank_disk(cloud, state):
    world, _ = running(HOMES[cloud] | {"data_disks": [DISK]})
    world.state = state
    decision = world.machine(HOMES[cloud] | restoring(SNAPSHOTS[cloud]), frozen=True)
    assert snapshots_in(decision) == [SNAPSHOTS[cloud]]


def test_an_old_snapshot_does_not_take_the_place_of_a_kept_disk_unasked():
    spec = EAST | restoring(SNAPSHOTS["aws"], retain=True)
    world, placed = running(spec)
    world.locked.disks["vol-1"], world.state = (
        LockedDisk.of("vm", placed, *placed.data_disks),
        State(),
    )
    with pytest.raises(VmfitError, match="would get a restored disk in place of one that was kept"):
        world.machine(spec)


def test_a_machine_that_is_only_locked_goes_to_its_snapshot():
    world, _ = running({"clouds": "aws", "data_disks": [DISK]})
    world.state = State()
    assert world.machine({"clouds": "aws"} | restoring(ARN)).placement.region == "eu-west-1"


def test_a_disk_that_is_made_again_in_place_needs_its_snapshot_there():
    world, _ = running(CENTRAL | {"data_disks": [DISK | {"tier": "low"}]})
    with pytest.raises(SpecError, match="must be made in gcp/us-central1"):
        world.machine(CENTRAL | restoring(ARN, tier="high"))


def test_each_numbered_member_gets_a_copy_and_so_does_a_tpu():
    spec = CENTRAL | restoring(SNAPSHOTS["gcp"])
    plan = World().plan(
        {"tpu": spec | {"accelerators": "tpu-v5litepod-4"}}, {"f": spec | {"count": 2}}
    )
    assert [snapshots_in(one) for one in plan.decisions()] == [[SNAPSHOTS["gcp"]]] * 3
    for one in plan.decisions():
        check(LaunchRequest(one.name, "", one.placement, one.options))


def test_a_managed_group_is_refused(tmp_path):
    fleet = EAST | restoring(SNAPSHOTS["aws"]) | {"count": 2, "managed": True}
    refused = vmfit("plan", Folder(tmp_path).manifest(fleets={"web": fleet}), code=2)
    assert "Use numbered machines, or put the data in an image" in " ".join(refused.stderr.split())
