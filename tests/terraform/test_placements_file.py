"""The file as the lock of a team's root, on GCP, whose provider is the quickest."""

import json
import shutil

import pytest

from tests.support import EVERY_CASE, run
from tests.terraform.harness import loopback_clouds
from tests.terraform.own_roots import OwnRoot, module

pytestmark = pytest.mark.terraform

VM = 'module.db.google_compute_instance.vm["0"]'
DISKS = [{"size": 100, "mount": "/wal"}, {"size": 50}, {"size": 50}]
RUN_LOCK = "Run `vmfit lock --engine tofu`, or `--engine terraform`, and commit the file."


def db(**fields):
    return module("db", "gcp", **{"name": "db", "cpus": "2+", "data_disks": DISKS} | fields)


def disk_changes(slot, action):
    names = ("google_compute_disk.disk", "google_compute_attached_disk.attachment")
    return {f'module.db.{name}["0/disk-{slot}"]': action for name in names}


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    with loopback_clouds(tmp_path_factory.mktemp("clouds")) as clouds:
        yield clouds


@pytest.fixture(scope="module")
def first(cloud, tmp_path_factory):
    root = OwnRoot(tmp_path_factory.mktemp("first"), cloud.environment, "gcp", db())
    root.lock()
    root.apply()
    return root, json.dumps(cloud.gcp.held)


@pytest.fixture
def root(first, cloud, tmp_path):
    """A copy of a root in which `db` runs, with the cloud as it then was."""
    applied, held = first
    cloud.gcp.held, cloud.gcp.room = json.loads(held), {}
    copy = OwnRoot(tmp_path, cloud.environment, "gcp", db())
    shutil.copytree(applied.folder, tmp_path, symlinks=True, dirs_exist_ok=True)
    copy.gcp = cloud.gcp
    return copy


def on(root, binary):
    """The same root under another engine."""
    root.binary, root.program = binary, root.program.with_name(binary)
    return root


@pytest.mark.parametrize("binary", ["tofu", "terraform"] if EVERY_CASE else ["terraform"])
def test_a_stale_or_missing_entry_fails_the_plan_and_no_target_goes_round_it(root, binary):
    root.write(db(cpus="8+") + module("web", "gcp", name="web"))
    said = on(root, binary).init().refusal()
    assert f"db: its spec has changed since ./vmfit.placements.json was written. {RUN_LOCK}" in said
    assert "web: ./vmfit.placements.json has no entry for it in the workspace default." in said

    root.write(db())
    root.file.unlink()
    for target in (VM, 'module.db.google_compute_disk.disk["0/disk-0"]'):
        assert "db: ./vmfit.placements.json has no entry" in root.refusal(f"-target={target}")


def test_check_writes_nothing_and_a_new_reference_is_stale_only_by_its_coming(root):
    root.file.write_bytes(
        b"\xef\xbb\xbf"
        + json.dumps(json.loads(root.file.read_text()), indent=1).replace("\n", "\r\n").encode()
    )
    before = root.file.read_bytes()
    root.write(db(labels={"team": "ml"}, user_data="#!/bin/sh"))
    assert root.lock("--check", "--json").json["up_to_date"]

    root.write(db(gcp={"identity": "db@team.iam.gserviceaccount.com"}))
    assert "db: a subnet, key, disk's id or other option has come or gone" in root.refusal()
    result = root.lock("--check", "--json", code=1).json
    assert [(one["name"], one["change"]) for one in result["changes"]] == [("db", "changed")]
    assert root.file.read_bytes() == before


@pytest.mark.parametrize("binary", ["tofu", "terraform"] if EVERY_CASE else ["tofu"])
def test_the_state_beats_an_older_file_and_a_rival(root, binary):
    """Each file matches its own spec, as on a branch, or after a revert."""
    on(root, binary).init()
    branches = {"2+": root.file.read_text()}
    for cpus in ("4+", "8+"):
        root.write(db(cpus=cpus))
        root.lock()
        branches[cpus] = root.file.read_text()
    assert set(root.changes().values()) == {"update"}, "a resize replaces nothing, not even ours"
    root.apply()

    for cpus in ("2+", "4+"):
        root.write(db(cpus=cpus))
        root.file.write_text(branches[cpus])
        assert "db: the state has other placements" in root.refusal(f"-target={VM}")

    # The least change is from what runs, though the first placement fits, and another is cheaper.
    (root.folder / "vmfit-policy.yaml").write_text(
        "discounts: {gcp/n2d: 60%}\nstandard_families: {gcp: [n2, n2d]}"
    )
    root.lock()
    assert root.entries()["db"]["placed"]["0"].startswith("n2-standard-8 ")
    assert root.cloud_changes() == {}


def test_two_workspaces_have_their_own_entries_and_names(root):
    default = root.entries()
    root.run("workspace", "new", "staging")
    assert "has no entry for it in the workspace staging" in root.refusal()
    root.write(db(cpus="8+", data_disks=None))
    root.lock()
    root.apply()

    assert root.entries() == default
    types = sorted(vm["machineType"].rpartition("/")[2] for vm in root.gcp.of_kind("instances"))
    assert types == ["n2-standard-2", "n2-standard-8"]


def test_a_placements_file_of_its_own_leaves_the_usual_one_alone(root):
    usual = root.file.read_text()
    (root.folder / "terraform.tfstate").unlink()
    root.write(module("web", "gcp", key="front", placements_file="envs/prod.json"))
    root.lock()
    assert list(
        json.loads((root.folder / "envs/prod.json").read_text())["workspaces"]["default"]
    ) == ["front"]
    assert root.file.read_text() == usual


def test_no_disk_goes_unless_it_is_named_and_then_only_the_one_that_is_meant(root):
    before = root.file.read_text()
    root.write(db(data_disks=DISKS[:2]))
    assert "module.db: data_disks: this does not say which disk goes" in root.lock(code=2).stderr

    root.write(db(data_disks=[DISKS[0], None, DISKS[2]]))
    said = " ".join(root.lock(code=1).stderr.split())
    assert "db would lose data disk 1" in said and "vmfit lock --engine tofu --replace db" in said
    assert root.file.read_text() == before

    root.lock("--replace", "db")
    root.lock("--check")
    assert root.cloud_changes() == disk_changes(1, "delete")


def test_disks_go_by_name(root):
    named = [disk | {"name": name} for disk, name in zip(DISKS, ("wal", "a", "b"), strict=True)]
    root.write(db(data_disks=named))
    root.lock()
    root.apply()

    root.write(db(data_disks=[named[2], named[0]]))
    root.lock("--replace", "module.db")

    assert root.cloud_changes() == disk_changes(1, "delete")


def test_no_disk_shrinks_from_what_it_is_now(root):
    (wal,) = (disk for disk in root.gcp.of_kind("disks") if disk["name"].endswith("disk-0"))
    wal["sizeGb"] = 500
    root.write(db(data_disks=[DISKS[0] | {"size": 200}, *DISKS[1:]]))
    root.lock()
    assert root.cloud_changes() == {}


def test_a_module_that_is_deleted_or_renamed_without_a_moved_block_keeps_its_entry(root):
    before = root.file.read_text()
    for text in ("", db().replace('module "db"', 'module "pg"')):
        root.write(text)
        assert 'module.db.google_compute_disk.disk["0/disk-0"]' in root.lock(code=1).stderr
        assert root.file.read_text() == before

    root.write("")
    root.lock("--replace", "db")
    assert json.loads(root.file.read_text())["workspaces"] == {}


def test_a_value_that_is_unknown_until_the_apply_replaces_nothing(root):
    late = 'resource "terraform_data" "late" {}\n'
    arguments = (
        "  labels     = { run = terraform_data.late.id }\n"
        "  gcp        = { identity = terraform_data.late.id }\n"
        "  ports      = 22\n"
        "  allow_from = terraform_data.late.id\n}\n"
    )
    root.write(late + db().removesuffix("}\n") + arguments)
    root.lock()
    changes = root.cloud_changes()
    assert changes.pop('module.db.google_compute_firewall.rule["firewall"]') == "create"
    assert set(changes.values()) == {"update"}


def test_upgrade_takes_todays_best_and_check_accepts_it_before_and_after_the_apply(root):
    (root.folder / "vmfit-policy.yaml").write_text(
        "discounts: {gcp/n2d: 60%}\nstandard_families: {gcp: [n2, n2d]}"
    )
    root.lock("--upgrade", "db")
    assert root.entries()["db"]["placed"]["0"].startswith("n2d-standard-2 ")
    root.lock("--check")
    root.apply()
    root.lock("--check")


def test_a_module_chooses_by_speed_and_one_that_is_fast_enough_stays(root):
    by_speed = {"cpus": 8, "cpu_speed": 1.5, "cpu_vendor": ["AMD"], "prefer": "value"}
    root.write(db(like="n1-standard-2", compute=1) + module("web", "gcp", name="web", **by_speed))
    root.lock()
    assert root.entries()["web"]["placed"]["0"].startswith("n4d-highcpu-8 ")
    changes = root.changes()
    assert changes['module.web.google_compute_instance.vm["0"]'] == "create"
    assert not [address for address in changes if address.startswith("module.db.google")]


def test_limits_count_what_runs_and_bind_every_module(root):
    limits = {"quotas": [{"cloud": "gcp", "vcpus": 8}]}
    root.write(db(limits=limits) + module("big", "gcp", name="big", cpus=8))
    said = " ".join(root.lock(code=1).stderr.split())
    assert "Nothing fits module.big" in said and "quota" in said


def test_diff_prices_the_change_to_the_file_and_follows_a_rename(root):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", root.file.name], [*who, "commit", "-m", "Place"]):
        run("git", *command, cwd=root.folder)
    root.write(db(name="pg", cpus="4+"))
    root.lock()

    (change,) = root.vmfit("diff", "HEAD", "--json", "--fail-on-replace").json["changes"]
    assert (change["name"], change["change"]) == ("pg", "resized")
    # An n2-standard-4 has twice an n2-standard-2's vCPUs and memory.
    assert change["price_change"] == pytest.approx(change["before"]["price"]["machine"], rel=0.01)
    assert "n2-standard-4" in root.vmfit("diff", "HEAD", "--format", "markdown").stdout
    root.vmfit("diff", "HEAD", "--max-price-increase", "10%", code=1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (module("a", "gcp") + module("b", "gcp"), "module.a and module.b both have the key 'vm'"),
        (db().replace('"2+"', 'sensitive("4+")'), "module.db: its name, spec, fleet and ports are"),
    ],
    ids=["one key", "sensitive"],
)
def test_bad_input_names_its_module_and_writes_nothing(root, text, words):
    before = root.file.read_text()
    root.write(text)
    assert words in " ".join(root.lock(code=2).stderr.split())
    assert root.file.read_text() == before


def test_validate_catches_a_slip(root):
    root.write(db(cpus="eight", data_disks=[{"sise": 5}], gcp={"disk_kye": "k"}))
    said = " ".join(root.run("validate", fails=True).split())
    assert "This is not an amount" in said
    assert said.count("This has an unknown attribute") == 2


def test_a_damaged_file_is_left_alone(root):
    root.file.write_text("<<<<<<< ours\n")
    assert "line 1 is a merge conflict marker" in root.lock(code=2).stderr
    assert root.file.read_text() == "<<<<<<< ours\n"
