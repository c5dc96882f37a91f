"""The roots that each release applied plan no change in the cloud with this one's modules."""

import json
import os
import shutil

import pytest
import requests

from provider_lib.clouds import boot
from tests.releases.allowed import Change, not_allowed
from tests.releases.stored import CLOUDS, FOLDER, RELEASES, restore
from tests.support import EVERY_CASE
from tests.terraform.harness import Terraform, loopback_clouds

pytestmark = pytest.mark.terraform

CASES = [(release, cloud) for release in RELEASES for cloud in CLOUDS]
# A written root has the same modules, so one cloud shows that a later release's file is read.
OWN_HCL_CASES = [
    (release, cloud)
    for release, cloud in CASES
    if EVERY_CASE or release == "0.1.0" or cloud == "gcp"
]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The clouds are empty. They only answer look-ups, as of zones and images."""
    with loopback_clouds(tmp_path_factory.mktemp("clouds")) as clouds:
        settings = {name: text for name, text in os.environ.items() if name.startswith("VMFIT_")}
        yield settings | clouds.environment


def filled(value):
    """In an update, a provider spells as empty what its state has as null."""
    if isinstance(value, dict):
        return {name: filled(part) for name, part in value.items() if part not in (None, "", [])}
    return list(map(filled, value)) if isinstance(value, list) else value


def differing(change):
    before, after = (filled(change[side] or {}) for side in ("before", "after"))
    return tuple(name for name in sorted(before | after) if before.get(name) != after.get(name))


def assert_no_change(release, folder, environment):
    """Only our own terraform_data may come and go."""
    plan = Terraform(folder, environment).init().plan("-refresh=false")

    resources = list(filter(is_in_the_cloud, plan["resource_changes"]))
    changes = [
        Change("+".join(one["change"]["actions"]), one["address"], one["type"], differing(change))
        for one in resources
        if (change := one["change"])["actions"] != ["no-op"]
    ]
    changes += [
        Change("+".join(change["actions"]), f"output.{name}", "output", (name,))
        for name, change in plan.get("output_changes", {}).items()
        if change["actions"] != ["no-op"]
    ]
    assert not_allowed(release, changes) == []
    assert [one["address"] for one in resources if "previous_address" in one] == []
    state = json.loads((folder / "terraform.tfstate").read_bytes())
    stored = (len(one["instances"]) for one in filter(is_in_the_cloud, state["resources"]))
    assert len(resources) == sum(stored) > 0


def is_in_the_cloud(resource):
    return resource["mode"] == "managed" and resource["type"] != "terraform_data"


@pytest.mark.parametrize(("release", "cloud"), CASES)
def test_a_root_that_is_written_again_plans_no_change(project, environment, release, cloud):
    restore(FOLDER / release / "terraform-manifest", project.folder)
    project.vmfit("terraform", "--out", "terraform")

    assert_no_change(release, project.folder / "terraform" / cloud, environment)


@pytest.mark.parametrize(("release", "cloud"), OWN_HCL_CASES)
def test_own_hcl_plans_no_change_once_it_is_locked(project, environment, release, cloud):
    restore(FOLDER / release / f"hcl-{cloud}", project.folder)
    modules = project.vmfit("terraform", "--modules").stdout.strip()
    shutil.copytree(modules, project.folder / "vmfit")
    project.vmfit(
        "lock", "--engine", "tofu", env=environment | {"TF_CLI_ARGS_plan": "-refresh=false"}
    )

    assert_no_change(release, project.folder, environment)
    if cloud == "gcp":  # The pins are alike on every cloud, and this provider is the quickest.
        root = Terraform(project.folder, environment)
        put_its_disks_in_the_cloud(root)
        root.apply("saved.tfplan")
        assert root.changes("-refresh=false") == {}
        state = (project.folder / "terraform.tfstate").read_text()
        assert "hashicorp/external" not in state and '"access_token":' not in state
        assert_new_user_data_brings_the_newest_script(root)


def put_its_disks_in_the_cloud(root):
    """The apply sets their labels."""
    stored = json.loads((root.folder / "terraform.tfstate").read_bytes())["resources"]
    held = (it for one in stored if one["type"] == "google_compute_disk" for it in one["instances"])
    for disk in (one["attributes"] for one in held):
        collection = disk["id"].rpartition("/")[0]
        body = {
            "name": disk["name"],
            "type": f"{collection.removesuffix('disks')}diskTypes/{disk['type']}",
            "sizeGb": str(disk["size"]),
            "labels": disk["effective_labels"],
        }
        url = root.environment["GOOGLE_COMPUTE_CUSTOM_ENDPOINT"] + collection
        requests.post(url, json=body, timeout=30).raise_for_status()


def assert_new_user_data_brings_the_newest_script(root):
    """With no `vmfit lock`, which never sees user data. The group has the same text."""
    main = root.folder / "main.tf"
    main.write_text(main.read_text().replace("Grüße", "Servus"))
    sent = {
        one["address"]: (change["actions"], change["after"]["metadata"]["user-data"])
        for one in root.plan("-refresh=false")["resource_changes"]
        if (change := one["change"])["actions"] != ["no-op"] and "metadata" in change["after"]
    }
    assert {at: (set(its[0]), boot.version_in(its[1], "gcp")) for at, its in sent.items()} == {
        'module.trainer.google_compute_instance.vm["0"]': ({"create", "delete"}, boot.VERSION),
        "module.group.google_compute_instance_template.template[0]": (
            {"create", "delete"},
            boot.VERSION,
        ),
    }
