"""`vmfit snapshot` and `vmfit disks` on the real engine, with a machine on each cloud."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from provider_lib.clouds import CLOUDS
from provider_lib.sandbox import Fault
from tests.life import Life
from tests.support import SSH_KEY

pytestmark = [pytest.mark.pulumi, pytest.mark.long]
life = Life()

PROGRAM = f"""
    import json
    from provider_lib import Machine

    with open("disks.json") as file:
        for name, disks in json.load(file).items():
            cloud = name.partition("-")[0]
            Machine(name, clouds=cloud, cpus=2, data_disks=disks, ssh_public_key="{SSH_KEY}")
"""
WAL = {"name": "wal", "size": 50, "mount": "/Wal", "retain": True}


def up(project, disks):
    project.write("disks.json", json.dumps(disks))
    project.up()


def ids_of(listed):
    return {one["machine"]: one["id"] for one in listed}


@life.stage
def written(project):
    project.program(PROGRAM)
    up(project, {"aws-bare": [], **{cloud: [WAL] for cloud in CLOUDS}})
    listed = project.vmfit("disks", "--json").json
    for name, disk_id in ids_of(listed["disks"]).items():
        project.sandbox.write(disk_id, f"{name} before")
    return listed


@life.stage
def taken(project, written):
    project.sandbox.stop(project.sandbox.vm("gcp"))
    result = project.vmfit("snapshot", "aws", " gcp ", "azure", "aws-bare", "--json")
    project.sandbox.write(ids_of(written.result["disks"])["aws"], "aws after")
    return result


@life.stage
def lost(project):
    project.destroy()
    project.lock.path.unlink()
    shutil.rmtree(project.sandbox.folder / "state/.pulumi/stacks")
    return project.vmfit("disks", "--json").json, project.vmfit("disks").stdout


@life.stage
def brought_back(project, lost):
    listed, _ = lost.result
    disks = {f"{one['cloud']}-new": [one["restore"]] for one in listed["snapshots"]}
    disks |= {f"{one['cloud']}-old": [one["attach"]] for one in listed["disks"]}
    up(project, disks)
    project.vmfit("snapshot", *(f"{cloud}-old" for cloud in CLOUDS))
    return project.vmfit("disks", "--json").json


def test_attached_disks_are_listed_with_their_prices(written):
    """50 GiB at GCP's $0.10, and Azure's E6."""
    listed = {one["machine"]: one for one in written.result["disks"]}
    assert [listed[cloud]["monthly_price"] for cloud in ("gcp", "azure")] == [5.0, 4.8]
    for cloud in CLOUDS:
        shown = [listed[cloud][name] for name in ("cloud", "name", "mount", "size_gib", "state")]
        assert shown == [cloud, "wal", "/Wal", 50, "attached"]
        assert listed[cloud]["delete"] is None


def test_a_snapshot_holds_what_was_there_as_it_began(taken):
    listed = taken.result.json["snapshots"]
    assert [(one["machine"], one["disk"], one["state"]) for one in listed] == [
        (cloud, "wal", "ready") for cloud in sorted(CLOUDS)
    ]
    assert all(taken.sandbox.read(one["id"]) == f"{one['machine']} before" for one in listed)


def test_only_a_running_machines_snapshot_is_called_crash_consistent(taken):
    assert "The snapshots of aws and azure are only crash-consistent" in taken.result.stderr
    assert "no data disk to snapshot on aws-bare" in taken.result.stderr
    with pytest.raises(LookupError, match="No running VM"):
        taken.sandbox.write(taken.result.json["snapshots"][2]["disk_id"], "it is stopped")


@pytest.mark.parametrize(
    ("name", "said"), [("asw", "Did you mean aws?"), ("aws-bare", "has no data disk")]
)
def test_a_name_with_nothing_to_snapshot_is_bad_input(written, name, said):
    assert said in written.vmfit("snapshot", name, "--json", code=2).json["error"]


def test_a_terminal_gets_a_bar(written):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "provider_lib.cli", "snapshot", "aws"]
    command += ["--sandbox", written.sandbox.folder]
    done = subprocess.run(command, cwd=written.folder, stdout=subprocess.PIPE, stderr=theirs)
    shown = os.read(ours, 10_000).decode()
    for end in (ours, theirs):
        os.close(end)
    assert "Copying" in shown and "34%" in shown and "100%" in shown
    assert b'"from_snapshot": "snap-' in done.stdout


def test_ctrl_c_says_what_goes_on(written):
    written.sandbox.inject(Fault("pause", type="*:Snapshot", operation="look-up", after=1))
    with written.start_vmfit("snapshot", "gcp", "--json") as process:
        written.sandbox.wait_for_pause()
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=60)
    written.sandbox.clear_faults()
    assert process.returncode == 1 and "The cloud finishes each snapshot" in stderr
    assert [one["state"] for one in json.loads(stdout)["snapshots"]] == ["pending"]


def test_a_cloud_that_does_not_answer_is_named_and_the_rest_is_listed(taken):
    taken.sandbox.inject(Fault("auth", "gcp", type="*:Disk", operation="look-up"))
    listed = taken.vmfit("disks", "--json", code=1).json
    assert list(ids_of(listed["disks"])) == ["aws", "azure"]
    assert listed["error"].startswith("Could not list GCP (sandbox-project)")


def test_all_is_found_with_no_lock_and_no_stack(written, taken, lost):
    listed, text = lost.result
    assert ids_of(listed["snapshots"]) == ids_of(taken.result.json["snapshots"])
    for now, before in zip(listed["disks"], written.result["disks"], strict=True):
        assert now["state"] == "kept"
        assert now | {"state": "attached", "attach": None, "delete": None} == before
    for one in (*listed["disks"], *listed["snapshots"]):
        assert one["delete"] in text and json.dumps(one.get("attach") or one["restore"]) in text
        assert one["id"].rpartition("/")[2] in one["delete"]
    assert listed["disks"][2]["delete"].startswith("gcloud compute disks delete gcp-")
    assert listed["disks"][2]["delete"].endswith(" --project=sandbox-project --zone=us-central1-a")


def test_the_printed_entries_attach_and_restore(brought_back):
    disks = brought_back.result["disks"]
    held = {one["machine"]: brought_back.sandbox.read(one["id"]) for one in disks}
    expected = {f"{cloud}-{age}": f"{cloud} before" for cloud in CLOUDS for age in ("new", "old")}
    assert held == expected | {"aws-old": "aws after"}
    assert {one["state"] for one in disks} == {"attached"}
    machines = [one["machine"] for one in brought_back.result["snapshots"]]
    assert machines == [name for cloud in sorted(CLOUDS) for name in (cloud, f"{cloud}-old")]
