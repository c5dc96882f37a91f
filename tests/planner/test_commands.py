"""`vmfit plan` and `vmfit lock`, and how they find a project."""

import sys

import pytest

from tests.planner.support import DATA, EAST, unwrapped, vmfit
from tests.support import run

# m6i.2xlarge in us-east-1 by AWS's price list, and 100 GiB of gp3 with 500 IOPS over its base.
M6I_USD = 0.384 + (100 * 0.08 + 500 * 0.005) / 730
DB = {"cpus": 8, "clouds": "aws"}
JOBS = {"instance_type": "m6i.2xlarge", "workloads": {"job": {"replicas": 5, "cpu": 3}}}


def test_plan_gives_the_contracts_json_and_writes_nothing(folder):
    folder.manifest(machines={"db": DB}, fleets={"jobs": JOBS | EAST})
    plan = vmfit("plan", "--json").json
    assert plan["machines"]["db"]["instance_type"] == "m6i.2xlarge"
    jobs = plan["fleets"]["jobs"]
    assert (jobs["count"], jobs["idle"]["cpu"]) == (3, 3 * 8 - 5 * 3)
    assert jobs["placement"] == plan["machines"]["db"]
    assert plan["total"] == pytest.approx(4 * M6I_USD, abs=1e-5)
    assert (plan["refusals"], plan["warnings"]) == ({}, [])
    assert sorted(path.name for path in folder.path.iterdir()) == [".git", "machines.yaml"]


def test_plan_shows_the_packing_and_what_prices_leave_out_in_80_columns(folder):
    folder.manifest(machines={"a-long-name-" * 4: DB | DATA}, fleets={"jobs": JOBS | EAST})
    text = vmfit("plan").stdout
    assert max(map(len, text.splitlines())) <= 80
    for words in ("jobs x3", "each hold 2 x job", "idle: 9 CPU", "traffic, addresses and tax"):
        assert words in text


def test_plan_loads_no_pulumi(folder):
    folder.manifest(machines={"db": DB})
    imports = run(sys.executable, "-X", "importtime", "-m", "provider_lib.cli", "plan").stderr
    assert "provider_lib.planner.session" in imports
    assert " pulumi" not in imports


def test_what_nothing_fits_is_refused_beside_the_rest_and_is_never_locked(folder):
    folder.manifest(machines={"db": DB, "huge": {"cpus": 4000, "clouds": "aws"}})
    plan = vmfit("plan", "--json", code=1).json
    assert list(plan["machines"]) == ["db"]
    assert [refusal["cloud"] for refusal in plan["refusals"]["huge"]] == ["aws"]
    assert "Nothing fits huge" in vmfit("lock", code=1).stderr
    assert not folder.lock.exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("machines:\n  db:\n    regions: [us-east-1, us-eats-2]\n", "machines.yaml:3"),
        ("machines:\n  db:\n    labels: {vmfit-x: 1}\n", "machines.yaml:3"),
        (
            "machines: {db: {}}\nlimits:\n  quotas:\n    - {cloud: awz, vcpus: 4}\n",
            "machines.yaml:4",
        ),
    ],
)
def test_a_slip_gives_its_line_even_when_the_machine_is_locked(folder, text, words):
    folder.manifest(machines={"db": EAST})
    vmfit("lock")
    folder.write("machines.yaml", text)
    assert words in vmfit("plan", code=2).stderr


def test_plan_warns_of_a_missing_azure_key_and_an_old_catalog(folder, monkeypatch):
    monkeypatch.setenv("VMFIT_CATALOG_MAX_AGE_DAYS", "1")
    folder.manifest(machines={"db": {"clouds": "azure"}})
    old, keyless = vmfit("plan", "--json").json["warnings"]
    assert "vmfit catalog refresh" in old
    assert "db cannot be made without an SSH key" in keyless


def test_plan_warns_of_ports_that_nobody_may_reach(folder):
    folder.manifest(machines={"web": {"clouds": "aws", "ports": [443]}})
    (warning,) = vmfit("plan", "--json").json["warnings"]
    assert "ports of web stay shut until allow_from" in warning


def test_with_no_manifest_the_way_out_is_named(folder):
    assert "vmfit init" in vmfit("plan", code=2).stderr
    assert "Cannot read other.yaml" in vmfit("lock", "other.yaml", code=2).stderr


def test_check_fails_until_the_lock_is_written_and_again_after_a_change(folder):
    folder.manifest(machines={"db": DB, "web": EAST})
    assert "out of date" in vmfit("lock", "--check", code=1).stderr
    assert not folder.lock.exists()
    vmfit("lock")
    assert vmfit("lock", "--check", "--json").json["up_to_date"]
    folder.manifest(machines={"db": DB | {"cpus": 16}})
    changes = vmfit("lock", "--check", "--json", code=1).json["changes"]
    assert [(one["name"], one["change"]) for one in changes] == [
        ("db", "changed"),
        ("web", "removed"),
    ]
    assert "db: resized in place, and restarted" in vmfit("plan").stdout
    vmfit("lock")
    assert list(folder.entries()) == ["db"]


def test_deployments_are_kept_apart(folder):
    folder.manifest(machines={"db": DB}, deployments={"dev": {"defaults": {"spot": True}}})
    vmfit("lock", "--deployment", "dev")
    vmfit("lock")
    vmfit("lock", "--check", "--stack", "dev-gcp")
    assert [folder.entries(name)["db"]["placement"]["spot"] for name in ("default", "dev")] == [
        False,
        True,
    ]
    assert "Did you mean dev" in vmfit("lock", "--deployment", "dew", code=2).stderr


def test_the_lock_holds_no_secret(folder):
    folder.manifest(
        machines={"db": DB | {"user_data": "#!/bin/sh\nTOKEN=hunter2", "labels": {"a": "hunter2"}}}
    )
    assert "hunter2" not in vmfit("lock", "--json").stdout + folder.lock.read_text()
    assert "hunter2" not in vmfit("plan", "--json").stdout


def test_new_prices_leave_the_lock_alone_until_an_upgrade(folder, next_years_catalog, monkeypatch):
    db, web = {"instance_type": "m6i.2xlarge"}, {"instance_type": "m6i.xlarge"}
    folder.write("stacks/app/machines.yaml", {"machines": {"db": db, "web": web}})
    monkeypatch.chdir(folder.path / "stacks/app")
    vmfit("lock")
    monkeypatch.delenv("VMFIT_CATALOG")
    (folder.path / "vmfit-catalog").symlink_to(next_years_catalog)
    vmfit("lock", "--check")

    plan = vmfit("plan", "--json").json
    assert plan["savings"]["web"]["saves"] == pytest.approx(3 * 0.192 - 0.192)
    assert plan["savings"]["web"]["placement"]["region"] == "us-east-2"
    assert "db is m6i.2xlarge in us-east-1, which the catalog no longer has" in plan["warnings"][0]
    assert plan["total_today"] - plan["total"] == pytest.approx(2 * 0.192)
    assert "vmfit lock --upgrade web" in unwrapped(vmfit("plan").stdout)

    assert "Did you mean web" in vmfit("lock", "--upgrade", "wep", code=2).stderr
    vmfit("lock", "--upgrade", "web")
    vmfit("lock", "--check")
    entries = type(folder)(folder.path / "stacks/app").entries()
    assert (entries["web"]["placement"]["region"], entries["web"]["mark"]) == (
        "us-east-2",
        "upgrade",
    )
    assert (entries["db"]["placement"]["region"], "mark" in entries["db"]) == ("us-east-1", False)


def test_todays_price_of_a_locked_machine_has_its_static_address(folder):
    folder.manifest(machines={"db": DB | {"static_ip": True}})
    vmfit("lock")
    plan = vmfit("plan", "--json").json
    assert plan["machines"]["db"]["price"]["address"] > 0
    assert (plan["total_today"], plan["savings"]) == (plan["total"], {})


def test_a_block_steers_what_is_new_and_warns_of_what_is_locked(folder):
    folder.manifest(machines={"db": DB})
    vmfit("lock")
    vmfit("block", "aws/us-east-1")
    folder.manifest(machines={"db": DB, "web": DB})
    plan = vmfit("plan", "--json").json
    assert [one["region"] for one in plan["machines"].values()] == ["us-east-1", "us-east-2"]
    assert "db stays where it is locked if it runs" in plan["warnings"][0]


def test_the_project_is_found_from_a_folder_inside_it(folder, monkeypatch):
    folder.manifest(machines={"db": DB})
    monkeypatch.chdir(folder.write("docs/notes/x", "").parent)
    vmfit("lock")
    assert list(folder.entries()) == ["db"]
