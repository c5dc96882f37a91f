"""The VMs of release 0.1.0 keep its boot script until they are replaced or sent new user data."""

import base64
import json

import pytest
import yaml

from provider_lib.clouds import boot
from provider_lib.errors import VmfitError
from provider_lib.planner.plan import plan_manifest
from provider_lib.planner.planner import Planner
from provider_lib.project.project import find_project
from provider_lib.state.pulumi_export import read_state
from provider_lib.store.keys import name_of
from provider_lib.store.lock import Locked
from provider_lib.terraform.written_root import WrittenRoot
from tests.planner.support import vmfit
from tests.releases.allowed import Change, not_allowed
from tests.releases.stored import CLOUDS, FOLDER, restore, restore_project

OLD, NEW = "1", boot.VERSION
NEW_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "B" * 43
NEW_SCRIPT = "#!/bin/sh\necho new\n"
MOUNTED = [
    {"size": 200, "tier": "high", "mount": "/data"},
    {"size": 30, "mount": "/more"},
    {"size": 50, "retain": True},
]
# By name: the entry that is edited on each cloud, its new fields, and who gets the new script.
EDITS = {
    "nothing": ("store", {}, []),
    "a label": ("store", {"labels": {"new": "label"}}, []),
    "a new mount": ("store", {"data_disks": MOUNTED}, ["aws-store"]),
    "a new owner": ("store", {"aws": {"ssh_user": "ada"}}, ["aws-store"]),
    "new user data": ("store", {"user_data": NEW_SCRIPT}, [f"{at}-store" for at in CLOUDS]),
    "no user data": ("store", {"user_data": None}, [f"{at}-store" for at in CLOUDS]),
    "a new key": (
        "cluster",
        {"ssh_public_key": NEW_KEY},
        [f"{at}-cluster-{n}" for at in ("aws", "azure") for n in (0, 1)],
    ),
    "another market": ("trainer", {"spot": True}, [f"{at}-trainer" for at in CLOUDS]),
    "one more member": ("cluster", {"count": 3}, [f"{at}-cluster-2" for at in CLOUDS]),
    "a larger group": ("group", {"count": 5}, []),
    "a group's key": ("group", {"ssh_public_key": NEW_KEY}, []),
    "a group's user data": ("group", {"user_data": NEW_SCRIPT}, [f"{at}-group" for at in CLOUDS]),
}


def edit(folder, entry, fields):
    manifest = yaml.safe_load((path := folder / "machines.yaml").read_text())
    for cloud in CLOUDS:
        name = f"{cloud}-{entry}"
        own = {field: its for field, its in fields.items() if field == cloud or field not in CLOUDS}
        section = manifest["machines" if name in manifest["machines"] else "fleets"]
        section[name] = section[name] | own
    path.write_text(json.dumps(manifest, ensure_ascii=False))


def renewed_in(versions):
    assert len(versions) > 20 and set(versions.values()) <= {OLD, NEW}
    return sorted(name_of(key) for key, version in versions.items() if version == NEW)


@pytest.fixture
def stacks(project):
    """As `pulumi stack export` gives them."""
    restore_project(project, "0.1.0", "pulumi-manifest")
    stored = project.sandbox.folder / "state/.pulumi/stacks/team"
    checkpoints = {at: json.loads((stored / f"{at}.json").read_bytes()) for at in CLOUDS}
    return {at: {"deployment": one["checkpoint"]["latest"]} for at, one in checkpoints.items()}


def planned(folder, stacks):
    """With the lock lost."""
    project = find_project(folder)
    plan = plan_manifest(
        project.manifest(), Planner(project.context(), Locked(), read_state(stacks))
    )
    return {one.key: one.boot_version for one in plan.launches()}


@pytest.mark.parametrize("name", EDITS)
def test_a_pulumi_state_says_who_keeps_the_old_script(project, stacks, name):
    entry, fields, renewed = EDITS[name]
    edit(project.folder, entry, fields)
    assert renewed_in(planned(project.folder, stacks)) == sorted(renewed)


def resources_named(stacks, start):
    every = (one for stack in stacks.values() for one in stack["deployment"]["resources"])
    return [one for one in every if one["urn"].rpartition("::")[2].startswith(start)]


def test_a_vm_whose_labels_and_user_data_are_secret_is_known_by_its_component(project, stacks):
    secret = {
        "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270",
        "ciphertext": "",
    }
    for vm in resources_named(stacks, "gcp-store-vm") + resources_named(stacks, "gcp-trainer-vm"):
        vm["inputs"] |= {"labels": secret, "metadata": secret}
    resources_named(stacks, "gcp-store")[0]["outputs"]["bootVersion"] = NEW
    assert renewed_in(planned(project.folder, stacks)) == ["gcp-store"]


def test_a_vm_of_a_later_release_is_not_sent_an_older_script(project, stacks):
    (vm,) = resources_named(stacks, "gcp-store-vm")
    vm["inputs"] |= {"labels": vm["inputs"]["labels"] | {"vmfit-boot": "99"}, "metadata": {}}
    with pytest.raises(VmfitError, match=r"gcp-store has version .99. .* Upgrade vmfit"):
        planned(project.folder, stacks)


def test_user_data_that_fits_only_beside_the_old_script_keeps_it(project, stacks):
    table = "owner ubuntu\ndisk 0 /dev/sdf /data\n"
    ours = len(boot.cloud_init(boot.installer("aws", table, OLD), "#"))
    edit(project.folder, "store", {"user_data": "#" * (16_384 - ours)})
    assert renewed_in(planned(project.folder, stacks)) == ["azure-store", "gcp-store"]


@pytest.mark.parametrize("entry", ["store", "cluster"])
def test_a_dry_run_holds_user_data_against_the_script_that_it_runs_beside(project, entry):
    """EC2 takes 16,384 bytes. This leaves room for 0.1.0's script, and not for the newest."""
    restore_project(project, "0.1.0", "pulumi-manifest")
    edit(project.folder, entry, {"user_data": "#" * 9_500})
    project.vmfit("plan")
    project.vmfit("lock", "--check")

    (project.folder / "vmfit.lock").unlink()
    assert f"aws-{entry}.user_data" in project.vmfit("plan", code=2).stderr


@pytest.fixture
def roots(tmp_path, monkeypatch):
    restore(FOLDER / "0.1.0/terraform-manifest", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def written(folder, *flags):
    vmfit("terraform", "--out", "terraform", *flags)
    calls = [
        call for at in CLOUDS for call in WrittenRoot.read(folder / "terraform" / at, at).calls
    ]
    return {
        key: call.entry.boot_version(number)
        for call in calls
        for number, key in call.entry.keys(call.name).items()
    }


@pytest.mark.parametrize("name", ["a new mount", "new user data", "a new key"])
def test_a_generated_root_says_who_keeps_the_old_script(roots, name):
    entry, fields, renewed = EDITS[name]
    edit(roots, entry, fields)
    replaced = {key.removesuffix("-0").removesuffix("-1") for key in renewed if "mount" not in name}
    flags = [word for key in replaced for word in ("--replace", key)]
    assert renewed_in(written(roots, *flags)) == sorted(renewed)
    vmfit("terraform", "--out", "terraform", "--check")


def test_a_lock_that_was_written_anew_does_not_renew_a_root(roots):
    written(roots)
    (roots / "vmfit.lock").unlink()
    assert renewed_in(written(roots)) == []
    lock = json.loads((roots / "vmfit.lock").read_text())
    for entry in lock["deployments"]["default"]["machines"].values():
        entry["boot_version"] = NEW
    (roots / "vmfit.lock").write_text(json.dumps(lock))
    assert renewed_in(written(roots)) == []


@pytest.mark.long
@pytest.mark.pulumi
@pytest.mark.parametrize("cloud", CLOUDS)
def test_pulumi_touches_only_the_vms_that_were_edited(project, cloud):
    restore_project(project, "0.1.0", "pulumi-manifest")
    edit(project.folder, "store", {"data_disks": MOUNTED})
    edit(project.folder, "trainer", {"user_data": NEW_SCRIPT})

    steps = project.preview(stack=cloud).steps

    vms = {
        step["urn"].rpartition("::")[2].partition("-vm-")[0]: step
        for step in steps
        if step["op"] in ("update", "replace") and "-vm-" in step["urn"]
    }
    assert {name: step["op"] for name, step in vms.items()} == {
        f"{cloud}-store": "update",
        f"{cloud}-trainer": "replace",
    }
    of_the_group = [
        Change(step["op"], step["urn"], step["type"], tuple(step.get("diffs") or ()))
        for step in steps
        if step["op"] != "same" and f"::{cloud}-group" in step["urn"]
    ]
    assert not_allowed("0.1.0", of_the_group) == []
    assert version_sent(cloud, vms[f"{cloud}-store"]) == (NEW if cloud == "aws" else OLD)

    assert version_sent(cloud, vms[f"{cloud}-trainer"]) == NEW


def version_sent(cloud, step):
    inputs = step["new"]["inputs"]
    label = (inputs.get("labels") or inputs["tags"])["vmfit-boot"]
    if cloud == "azure":
        text = base64.b64decode(inputs["osProfile"]["customData"]).decode()
    else:
        text = inputs["userData"] if cloud == "aws" else inputs["metadata"]["user-data"]
    # On AWS, a machine with nothing to mount has only the part for its keys.
    assert boot.key_program() in text or boot.version_in(text, cloud) == label
    return label
