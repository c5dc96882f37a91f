"""A carry through the real providers and the real SDKs, on the loopback clouds."""

import json
import re
import signal
import sys

import pytest

from tests.carry.support import DISKS, DYING, REGIONS, ZONES, fields_of
from tests.planner.support import unwrapped
from tests.support import EVERY_CASE, run
from tests.terraform.conftest import Folder
from tests.terraform.fake_azure import NO_CAPACITY
from tests.terraform.own_roots import OwnRoot, module
from tests.terraform.rights import uncovered

pytestmark = pytest.mark.terraform

TOFU = ("--engine", "tofu", "--json")
CARRY = ("up", "--yes", "--no-ask-account", "--carry=db", "--max-attempts=2", *TOFU)
NO_ROOM_ON_AWS = (500, "InsufficientInstanceCapacity", "We currently do not have sufficient stock.")


@pytest.fixture
def environment(clouds):
    return clouds.environment | {"REQUESTS_CA_BUNDLE": clouds.environment["SSL_CERT_FILE"]}


def sell_out(clouds, cloud, zone_number):
    zone = ZONES[cloud][zone_number]
    if cloud == "aws":
        clouds.aws.refusals[zone] = NO_ROOM_ON_AWS
    elif cloud == "gcp":
        clouds.gcp.room[zone] = 0
    else:
        clouds.azure.failures[f"{REGIONS[cloud]}/{zone}"] = NO_CAPACITY


def sources_in(clouds, cloud):
    """By the cloud's own record, each data disk's name, and that of the disk it is a copy of."""
    if cloud == "aws":
        ec2 = clouds.aws.ec2()
        ours = (one for one in ec2.volumes.values() if one.size in (20, 50))
        return {
            one.id: one.snapshot_id and ec2.snapshots[one.snapshot_id].volume.id for one in ours
        }
    fake = getattr(clouds, cloud)

    def source(one):
        made = one.get("properties", {}).get("creationData", {}).get("sourceResourceId")
        link = made or one.get("sourceSnapshot") or one.get("sourceDisk")
        return link and link.rpartition("/")[2]

    originals = {one["name"]: source(one) for one in fake.of_kind("snapshots")}
    disks = (one for one in fake.of_kind("disks") if "-disk-" in one["name"])
    return {one["name"]: originals.get(source(one)) for one in disks}


def disks_in(folder, state):
    listed = folder.vmfit("disks", *TOFU).json["disks"]
    return {one["mount"]: one["id"].rpartition("/")[2] for one in listed if one["state"] == state}


def check_the_copies(folder, clouds, cloud):
    old, new = disks_in(folder, "kept"), disks_in(folder, "attached")
    assert old.keys() == new.keys() == {disk["mount"] for disk in DISKS}
    copies = {new[mount]: old[mount] for mount in new}
    assert sources_in(clouds, cloud) == dict.fromkeys(old.values()) | copies


@pytest.mark.parametrize("cloud", ZONES)
@pytest.mark.soak
def test_in_a_generated_root_it_turns_back_and_then_gets_there(
    tmp_path, clouds, environment, cloud
):
    def allow(zone_number):
        unretained = [disk | {"retain": False} for disk in DISKS]
        folder.manifest(machines={"db": fields_of(cloud, zone_number, data_disks=unretained)})

    folder = Folder(tmp_path, environment)
    allow(0)
    folder.vmfit("up", "--yes", *TOFU)
    at_first = sources_in(clouds, cloud)

    sell_out(clouds, cloud, 1)
    allow(1)
    back = folder.vmfit(*CARRY, "--max-attempts=1", code=1).json
    assert "db is back where it was" in back["error"] and back["kept_disks"] == []
    assert (back["machines"]["db"]["zone"], sources_in(clouds, cloud)) == (
        ZONES[cloud][0],
        at_first,
    )

    allow(2)
    assert folder.vmfit(*CARRY).json["machines"]["db"]["zone"] == ZONES[cloud][2]
    check_the_copies(folder, clouds, cloud)
    assert folder.root(f"terraform/{cloud}").changes() == {}
    folder.vmfit("terraform", "--check")

    (tmp_path / "vmfit.lock").unlink()
    folder.vmfit("destroy", "--yes", *TOFU)
    assert sources_in(clouds, cloud) == at_first
    permitted = folder.vmfit("permissions", "--cloud", cloud).json
    assert uncovered(clouds.rights_used[cloud], permitted) == []


@pytest.mark.parametrize("cloud", ZONES if EVERY_CASE else ["azure"])
def test_in_ones_own_root_it_goes_on_after_a_kill(tmp_path, clouds, environment, cloud):
    def db(*zone_numbers):
        fields = fields_of(cloud, *zone_numbers)
        del fields["clouds"]
        return module("db", cloud, **fields)

    root = OwnRoot(tmp_path, environment, cloud, db(0))
    root.vmfit("up", "--yes", *TOFU)
    root.write(db(1, 2))
    sell_out(clouds, cloud, 1)
    deaths = tmp_path / "deaths"
    deaths.write_text("stop\nrecord as open\n")
    dying = sys.executable, DYING, deaths, *CARRY
    run(*dying, cwd=tmp_path, env=environment, code=-signal.SIGKILL)
    assert deaths.read_text().endswith("release\n")

    (tmp_path / "vmfit.lock").unlink()
    asking = {"VMFIT_ASK_ACCOUNT": "1"}
    refused = run("vmfit", "up", "--yes", *TOFU, cwd=tmp_path, env=environment | asking, code=1)
    assert "half way through a carry" in unwrapped(refused.output)

    assert root.vmfit(*CARRY).json["machines"]["db"]["zone"] == ZONES[cloud][2]
    check_the_copies(root, clouds, cloud)
    assert root.changes() == {}
    assert not re.search(r'snapshot\w*": "|/snapshots/|snap-', json.dumps(root.entries()))
