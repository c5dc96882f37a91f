"""A carry is killed after each of its steps in turn, and each time run again.

Between runs the checkout is thrown away, and whatever VM there is gets started and written to.
"""

import json
import shutil
import signal
import sys

import pytest

from provider_lib.clouds import CLOUDS
from provider_lib.sandbox import Fault
from tests.carry.support import (
    DYING,
    ZONES,
    attached,
    contents,
    data_disks,
    fields_of,
    place_of,
    snapshots,
)
from tests.deploy.test_signals import kill_with_its_engine
from tests.planner.support import unwrapped
from tests.support import EVERY_CASE, run

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

CARRY = ("up", "--yes", "--carry", "db", "--max-attempts=2")
MOST_RUNS = 30


class Story:
    def __init__(self, project, cloud):
        self.project, self.sandbox, self.cloud = project, project.sandbox, cloud
        self.deaths = project.write("../deaths", "")
        self.last_writes = {}
        self.allow(0)
        project.vmfit("up", "--yes")
        self.write("at first")

    def allow(self, *zone_numbers):
        machines = {"db": fields_of(self.cloud, *zone_numbers)}
        self.project.write("machines.yaml", json.dumps({"machines": machines}))

    def write(self, text):
        for vm in self.sandbox.vms():
            self.sandbox.start(vm)
        for slot, disk_id in attached(self.sandbox, self.cloud).items():
            assert self.sandbox.read(disk_id) == self.last_writes.get(slot, ""), text
            self.sandbox.write(disk_id, self.last_writes.setdefault(slot, "") + f"{text}, ")
            self.last_writes[slot] += f"{text}, "

    def deaths_of_a_carry(self):
        """Yields each step that a run has died after, until one ends by itself."""
        command = sys.executable, DYING, self.deaths, *CARRY, "--sandbox", self.sandbox.folder
        for _ in range(MOST_RUNS):
            self.ending = run(*command, cwd=self.project.folder, code=None)
            if self.ending.code != -signal.SIGKILL:
                return
            self.check_nothing_is_unlisted()
            yield self.deaths.read_text().splitlines()[-1]
        pytest.fail("The carry never ends.")

    def die_after_the_release(self):
        self.deaths.write_text("stop\nbegin 0\nbegin 1\nrecord as open\n")
        assert next(self.deaths_of_a_carry()) == "release"

    def lose_the_checkout(self):
        self.project.lock.path.unlink(missing_ok=True)
        shutil.rmtree(self.project.folder / ".vmfit", ignore_errors=True)

    def check_nothing_is_unlisted(self):
        listed = self.project.vmfit("disks", "--json").json
        for name, real in {"disks": data_disks, "snapshots": snapshots}.items():
            ids = {one.id for one in real(self.sandbox, self.cloud)}
            assert {one["id"] for one in listed[name]} == ids

    def check_it_is_whole_in(self, zone_number):
        (vm,) = self.sandbox.vms()
        assert (vm.zone, vm.stopped) == (ZONES[self.cloud][zone_number], False)
        assert contents(self.sandbox, self.cloud) == self.last_writes
        self.lose_the_checkout()
        self.check_nothing_is_unlisted()


@pytest.mark.parametrize("cloud", CLOUDS if EVERY_CASE else ["gcp"])
def test_the_last_write_is_on_the_disk_that_ends_up_attached(project, cloud):
    story = Story(project, cloud)
    story.allow(1, 2)
    project.sandbox.inject(
        Fault("stockout", place_of(cloud, 1)),
        # With these a run dies with the old VM still there, and with one copy of two made.
        Fault("throttle", operation="delete", times=1),
        Fault("throttle", place_of(cloud, 2), type="*", name="db-disk-1-*", times=1),
    )
    steps = []
    for step in story.deaths_of_a_carry():
        steps.append(step)
        story.lose_the_checkout()
        if step == "release":
            refused = unwrapped(project.vmfit("up", "--yes", code=1).stderr)
            assert "db is half way through a carry" in refused
            story.lose_the_checkout()
        if step != "stop":
            story.write(f"after {step}")

    assert story.ending.code == 0, story.ending.output
    assert {"stop", "begin 0", "begin 1", "record as open", "release", "up"} <= set(steps)
    assert {"record as done", "close 0", "close 1"} <= set(steps)
    assert sum("failing" in step for step in steps) >= 2
    story.check_it_is_whole_in(2)
    assert project.vmfit("preview", "--json").json["resources"] == {}


@pytest.mark.soak
@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_carry_that_was_killed_reuses_its_snapshots_and_can_still_turn_back(project, cloud):
    story = Story(project, cloud)
    story.allow(1)
    project.sandbox.inject(Fault("stockout", place_of(cloud, 1)))
    story.die_after_the_release()
    story.lose_the_checkout()

    ending = project.vmfit(*CARRY, code=1)

    assert "db is back where it was" in unwrapped(ending.stderr)
    assert len(snapshots(project.sandbox, cloud)) == 2
    story.check_it_is_whole_in(0)


def test_a_snapshot_that_fails_leaves_the_machine_running_as_it_was(project):
    story = Story(project, "azure")
    before = project.sandbox.vm("db").serial
    story.allow(1)
    project.sandbox.inject(Fault("unknown", type="*:Snapshot", operation="start"))

    ending = project.vmfit(*CARRY, code=1)

    assert "has failed" in unwrapped(ending.stderr) and project.sandbox.vm("db").serial == before
    story.check_it_is_whole_in(0)


@pytest.mark.soak
def test_a_kill_in_the_middle_of_the_engines_run_loses_nothing(project):
    story = Story(project, "gcp")
    story.allow(1)
    project.sandbox.inject(Fault("pause", operation="delete", leaves="untracked"))
    process = project.start_vmfit(*CARRY)
    project.sandbox.wait_for_pause()
    kill_with_its_engine(project, process)
    story.lose_the_checkout()

    project.vmfit(*CARRY)

    story.check_it_is_whole_in(1)


@pytest.mark.soak
def test_a_snapshot_that_is_deleted_meanwhile_never_means_a_blank_disk(project):
    story = Story(project, "aws")
    story.allow(1)
    story.die_after_the_release()
    project.sandbox.remove(snapshots(project.sandbox, "aws")[0])
    lock = project.lock.path.read_text()

    story.lose_the_checkout()
    assert "A snapshot was deleted half way" in unwrapped(project.vmfit(*CARRY, code=1).stderr)

    project.lock.path.write_text(lock)
    project.vmfit(*CARRY)
    story.check_it_is_whole_in(1)


@pytest.mark.soak
def test_a_carry_that_has_released_nothing_is_called_off_by_the_old_spec(project):
    story = Story(project, "gcp")
    story.allow(1)
    story.deaths.write_text("stop\nbegin 0\nbegin 1\n")
    assert next(story.deaths_of_a_carry()) == "record as open"
    story.allow(0)

    project.vmfit("start", "db", "--yes", "--carry=db")

    story.check_it_is_whole_in(0)


@pytest.mark.soak
def test_a_wait_for_capacity_does_not_take_a_machine_down_again(project):
    story = Story(project, "gcp")
    story.allow(1)
    project.sandbox.inject(Fault("stockout", place_of("gcp", 1)))

    ending = project.vmfit(*CARRY, "--retry-until-up", code=1)

    assert "db is back where it was" in unwrapped(ending.stderr)
    story.check_it_is_whole_in(0)


@pytest.mark.soak
def test_with_no_room_anywhere_each_machine_is_said_to_be_down_and_a_rerun_goes_on(project):
    story = Story(project, "gcp")

    def allow(zone_number):
        web = fields_of("gcp", zone_number, data_disks=[])
        machines = {"db": fields_of("gcp", zone_number), "web": web}
        project.write("machines.yaml", json.dumps({"machines": machines}))

    allow(0)
    project.vmfit("up", "--yes")
    allow(1)
    project.sandbox.inject(Fault("stockout"))
    said = unwrapped(project.vmfit(*CARRY, "--carry=web", code=1).stderr)
    assert "db is DOWN, with its data in gcp/us-central1/us-central1-a" in said
    assert "Traceback" not in said

    project.sandbox.clear_faults()
    project.vmfit(*CARRY, "--carry=web")
    assert [vm.zone for vm in project.sandbox.vms()] == [ZONES["gcp"][1]] * 2
    assert contents(project.sandbox, "gcp") == story.last_writes
