"""Plain `pulumi up --yes` takes no data disk without a consent to that one change."""

import json
import re

import pytest

from tests.components.helpers import CONFIG, allow_the_loss, changed, held
from tests.life import Life
from tests.support import SSH_KEY

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

MANIFEST_PROGRAM = "from provider_lib.components.program import deploy_manifest\ndeploy_manifest()"
DATA = {"size": 50, "mount": "/data"}
BEFORE = {
    "machines": {
        "mover": {"data_disks": [DATA]},
        "retyped": {"data_disks": [DATA]},
        "swapped": {"data_disks": [DATA | {"retain": True}]},
        "dropper": {"data_disks": [DATA]},
        "letting-go": {"data_disks": [DATA | {"retain": True}]},
        "removed": {"data_disks": [DATA | {"retain": True}]},
        "web": {},
    },
    "fleets": {
        "pool": {"count": 2, "data_disks": [DATA]},
        "group": {"count": 3, "managed": True, "data_disks": [DATA]},
    },
}
AFTER = {
    "machines": {
        "mover": {"regions": "us-east1", "data_disks": [DATA]},
        "retyped": {"data_disks": [DATA | {"tier": "high"}]},
        "swapped": {"data_disks": [DATA | {"retain": True, "tier": "high"}]},
        "dropper": {},
        "letting-go": {},
        "new": {},
    },
    "fleets": {
        "pool": {"count": 1, "data_disks": [DATA]},
        "group": {"count": 2, "managed": True, "data_disks": [DATA]},
    },
}


def deploy(project, manifest, **options):
    defaults = {"cpus": 2, "regions": "us-central1", "ssh_public_key": SSH_KEY}
    project.write("machines.yaml", json.dumps({"defaults": defaults, **manifest}))
    return project.up(stack="gcp", **options)


def named_in(result):
    return set(re.findall(r"([\w-]+) would (?:lose|get a blank|be removed)", result.output))


manifests = Life()


@manifests.stage
def up(project):
    project.program(MANIFEST_PROGRAM)
    return deploy(project, BEFORE)


@manifests.stage
def refused(project):
    return deploy(project, AFTER, code=255)


@manifests.stage
def lockless_and_unread(project):
    lock = project.lock.path.read_text()
    project.lock.path.unlink()
    project.configure({"vmfit:readState": False}, "gcp")
    result = project.preview(stack="gcp", code=255)
    project.configure({}, "gcp")
    project.lock.path.write_text(lock)
    return result


@manifests.stage
def allowed(project, refused):
    allow_the_loss(project, refused.result)
    # The real provider detaches a disk that it must delete, and the stand-in does not.
    for name in ("retyped", "dropper"):
        project.sandbox.edit(project.sandbox.vm(name), attachedDisks=[])
    return deploy(project, AFTER)


@manifests.stage
def moved_back(project):
    back = AFTER | {"machines": AFTER["machines"] | {"mover": BEFORE["machines"]["mover"]}}
    allow_the_loss(project, deploy(project, back, code=255))
    deploy(project, back)


@manifests.stage
def moved_again(project, refused):
    allow_the_loss(project, refused.result)
    return deploy(project, AFTER, code=255)


def test_each_kind_of_loss_is_named_and_nothing_is_done(up, refused):
    lossy = {"mover", "retyped", "swapped", "dropper", "removed", "pool-1", "group"}
    assert named_in(refused.result) == lossy
    assert held(up, "mover-disk-0")[0].id in refused.result.output
    assert refused.new_calls == []
    assert "Traceback" not in refused.result.output


def test_a_preview_with_no_lock_guards_every_machine_even_if_told_to_read_no_state(
    refused, lockless_and_unread
):
    assert named_in(lockless_and_unread.result) == named_in(refused.result) | {"web"}


def test_the_consent_that_is_printed_lets_the_change_through(up, allowed):
    assert allowed.sandbox.vm("mover").region == "us-east1"
    assert [disk.inputs["type"] for disk in held(allowed, "retyped-disk")] == ["pd-ssd"]
    assert {disk.inputs["type"] for disk in held(allowed, "swapped-disk")} == {
        "pd-balanced",
        "pd-ssd",
    }
    assert held(allowed, "dropper-disk") == held(allowed, "pool-1") == held(allowed, "web") == []


def test_each_retained_disk_that_is_left_is_named_with_its_price(up, allowed):
    for name in ("swapped", "letting-go", "removed"):
        [disk] = held(up, f"{name}-disk-0")
        # 50 GiB of pd-balanced at $0.10.
        assert f"Kept {disk.id}, data disk /data of {name}: 50 GiB, $5.00 a month" in (
            allowed.result.output
        )


def test_a_consent_does_not_cover_a_later_disk_of_the_same_name(up, moved_again):
    [first], [second] = (held(stage, "mover-disk-0") for stage in (up, moved_again))
    assert first.id == second.id and first.serial != second.serial
    assert named_in(moved_again.result) == {"mover"}
    assert moved_again.new_calls == []


PROGRAM = """
import pulumi
from provider_lib import Fleet, Machine

edit = pulumi.Config().get("edit")
group = {"group": "team", "late-group": pulumi.Output.from_input("team")}.get(edit)
Machine("blue", clouds="azure", data_disks=[50], azure={"resource_group": group})
extra = {"disk-0": {"snapshot_id": "snap-0123"}} if edit == "restore" else {}
Machine("db", clouds="aws", data_disks=[{"size": 50, "retain": True}], aws={"extra": extra})
extra = {"disk": {"snapshot": "monday"}} if edit == "restore" else {}
Machine("wal", clouds="gcp", data_disks=[{"size": 50, "retain": True}], gcp={"extra": extra})
Fleet("pool", clouds="aws", count=1 if edit == "shrink" else 2, data_disks=[50])
"""

programs = Life()


@programs.stage
def program_up(project):
    project.program(PROGRAM, CONFIG)
    project.up()


@programs.stage
def edits(project):
    results = {}
    for edit in ("group", "late-group", "shrink", "restore"):
        project.configure(CONFIG | {"team:edit": edit})
        # Only a preview meets an Output's value before anything is done.
        results[edit] = (project.preview if edit == "late-group" else project.up)(code=255)
    return results


@programs.stage
def under_vmfit(project):
    project.vmfit("lock", "--stack", "dev", "--sandbox", project.sandbox.folder)
    return project.vmfit("up", "--yes", "--stack", "dev", code=1)


@programs.stage
def restored(project, edits):
    allow_the_loss(project, edits.result["restore"])
    allow_the_loss(project, project.preview(code=255))
    return project.up()


@programs.stage
def settled(project):
    return project.preview()


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("group", "which a new resource_group replaces"),
        ("late-group", "which a new resource_group replaces"),
        ("shrink", "pool-1 would be removed"),
        ("restore", "which a new snapshot_id replaces"),
    ],
)
def test_an_option_or_a_count_that_takes_a_disk_stops_a_program(edits, edit, words):
    assert words in edits.result[edit].output
    assert "Traceback" not in edits.result[edit].output
    assert edits.new_calls == []


def test_vmfit_up_asks_in_its_own_way_and_calls_no_retained_disk_deleted(under_vmfit):
    said = " ".join(under_vmfit.result.output.split())
    assert "db would be updated, data disk 0 left detached" in said
    assert "--replace db" in said
    assert "deleted" not in said and "allowLoss" not in said


@pytest.mark.parametrize("name", ["db", "wal"])
def test_a_restore_keeps_the_old_disk_and_names_it(program_up, restored, settled, name):
    [old], [kept, new] = (held(stage, f"{name}-disk-0") for stage in (program_up, restored))
    assert kept.serial == old.serial and new.id != old.id
    assert f"Kept {old.id}" in restored.result.output
    assert changed(settled.result) == {}


def test_where_no_state_can_be_read_the_lock_guards_even_after_vmfit_lock(project):
    project.program(
        "import os, pulumi\n"
        "os.environ['PULUMI_BACKEND_URL'] = 'file:///dev/null/state'\n"
        "from provider_lib import Machine\n"
        "Machine('db', regions=pulumi.Config().require('region'), data_disks=[50])",
        {"vmfit:readState": False, "team:region": "us-central1"},
    )
    project.up()
    [disk] = held(project, "db-disk-0")
    project.configure({"vmfit:readState": False, "team:region": "us-east1"})
    project.vmfit("lock", "--stack", "dev", "--sandbox", project.sandbox.folder)

    refusal = project.up(code=255)
    assert f"db would lose data disk 0 ({disk.id})" in refusal.output

    allow_the_loss(project, refusal)
    project.up()
    [moved] = held(project, "db-disk-0")
    assert list(project.lock.read("dev").disks) == [moved.id] != [disk.id]
