import html
import re
import shutil

import pytest

from tests.planner.support import AZURE, CENTRAL, DATA, EAST, unwrapped, vmfit
from tests.support import run

OLD = {
    "db": EAST | DATA | {"cpus": 8},
    "gone": EAST | DATA,
    "same": {"regions": "sa-east-1"},
    "web": EAST | {"cpus": 2},
}
NEW = {
    "added": EAST | {"cpus": 2},
    "db": OLD["db"] | {"regions": "us-east-2"},
    "same": {},
    "web": EAST | {"cpus": 4},
}


@pytest.fixture
def diff(folder):
    def compared(old, new, *flags, section="machines", code=0):
        paths = [
            folder.manifest(name, **{section: one})
            for name, one in (("a.yaml", old), ("b.yaml", new))
        ]
        return vmfit("diff", *paths, *flags, code=code)

    return compared


def actions(result):
    return {change["name"]: change["change"] for change in result.json["changes"]}


def test_two_manifests(diff):
    result = diff(OLD, NEW, "--json")
    assert actions(result) == {
        "added": "added",
        "db": "replaced",
        "gone": "removed",
        "web": "resized",
    }
    changes = {change["name"]: change for change in result.json["changes"]}
    assert changes["db"]["lost_disks"] == changes["gone"]["lost_disks"] == ["data disk /data"]
    assert changes["web"]["price_change"] == pytest.approx(0.192 - 0.096)
    rise = sum(change["price_change"] for change in changes.values())
    assert result.json["total_after"] - result.json["total_before"] == pytest.approx(rise)


def test_two_locks_say_the_same_as_their_manifests(diff, folder):
    expected = diff(OLD, NEW, "--json").json
    vmfit("lock", "a.yaml")
    shutil.copy(folder.lock, "before.json")
    vmfit("lock", "b.yaml")
    # Only a manifest has the specs that the notes are about.
    assert vmfit("diff", "before.json", "vmfit.lock", "--json").json == expected | {"notes": []}


def test_the_table_puts_what_destroys_first(diff):
    text = diff(OLD, NEW).stdout
    assert re.findall(r"^(\w+) +(?:added|re\w+ed) ", text, re.MULTILINE) == [
        "db",
        "gone",
        "added",
        "web",
    ]
    assert "loses data disk /data" in text
    assert max(map(len, text.splitlines())) <= 80
    assert "No changes" in diff(OLD, OLD).stdout


@pytest.mark.parametrize(
    ("place", "edit", "action", "loses_data"),
    [
        (EAST, {"aws": {"image": "ami-1"}}, "replaced", False),
        (EAST, {"user_data": "#!/bin/sh\nhunter2"}, "replaced", False),
        (EAST | {"spot": True}, {"user_data": "#!/bin/sh\nhunter2"}, "replaced", False),
        (AZURE, {"azure": {"disk_key": "key"}}, "replaced", False),
        (AZURE, {"azure": {"resource_group": "theirs"}}, "replaced", True),
        (AZURE, {"azure": {"regions": {"eastus2": {"subnet": "theirs"}}}}, "replaced", False),
        (EAST, {"labels": {"team": "ml"}}, "updated", False),
        (CENTRAL, {"user_data": "#!/bin/sh\nhunter2"}, "replaced", False),
        (AZURE, {"user_data": "#!/bin/sh\nhunter2"}, "replaced", False),
    ],
)
def test_options_count_too_and_their_values_stay_out(diff, place, edit, action, loses_data):
    result = diff({"vm": place | DATA}, {"vm": place | DATA | edit}, "--json")
    (change,) = result.json["changes"]
    assert (change["change"], bool(change["lost_disks"])) == (action, loses_data)
    assert "hunter2" not in result.output


def test_fleets(diff):
    old = {"n": EAST | {"count": 9}, "m": EAST | {"count": 2, "managed": True}}
    new = {"n": EAST | {"count": 12}, "m": EAST | {"count": 5, "managed": True}}
    added = dict.fromkeys(["n-9", "n-10", "n-11"], "added")
    result = diff(old, new, "--json", section="fleets")
    assert actions(result) == {"m": "resized", **added}
    assert result.json["total_after"] / result.json["total_before"] == pytest.approx(17 / 11)
    assert "n-9 to n-11" in diff(old, new, section="fleets").stdout
    new = {"n": old["n"] | {"cluster": True}, "m": old["m"] | {"spread": True}}
    assert set(actions(diff(old, new, "--json", section="fleets")).values()) == {"replaced"}
    assert len(diff(old, new, "--json", section="fleets").json["changes"]) == 10


@pytest.mark.parametrize(
    ("edit", "flags", "code"),
    [
        ({"cpus": 4}, ["--fail-on-replace"], 0),
        ({"spot": True}, ["--fail-on-replace"], 1),
        ({"data_disks": []}, ["--fail-on-replace"], 1),
        ({"cpus": 4}, ["--max-price-increase", "0.096"], 0),
        ({"cpus": 4}, ["--max-price-increase", "0.095"], 1),
        ({"cpus": 4}, ["--max-price-increase", "100%"], 0),
        ({"cpus": 4}, ["--max-price-increase", "50%"], 1),
        ({"cpus": 4}, ["--max-price-increase", "lots"], 2),
        ({"cpus": 4000}, [], 1),
    ],
)
def test_it_can_fail_a_pull_request(diff, edit, flags, code):
    machine = EAST | DATA | {"cpus": 2}
    assert (
        "error:" in diff({"vm": machine}, {"vm": machine | edit}, *flags, code=code).stderr
    ) == bool(code)


UNPRICED = {"cloud": "gcp", "id": "r", "zone": "us-central1-b", "instance_type": "a4-highgpu-8g"}


def test_an_unknown_price_is_never_taken_for_zero(diff):
    old = {"r": {"reservation": UNPRICED}}
    assert diff({}, old, "--json").json["total_after"] is None
    assert "cannot be checked" in diff({}, old, "--max-price-increase", "99", code=1).stderr
    diff(old, old | {"vm": EAST}, "--max-price-increase", "1")


@pytest.mark.parametrize("grown", ["reserved", "priced"])
def test_an_unknown_price_does_not_hide_a_new_disk(diff, grown):
    old = {"reserved": {"reservation": UNPRICED} | DATA, "priced": EAST | DATA}
    new = old | {grown: old[grown] | {"data_disks": [*DATA["data_disks"], 16_000]}}
    assert "over the +$1.00/h allowed" in diff(old, new, "--max-price-increase", "1", code=1).stderr


def test_markdown_keeps_hostile_names_as_text(diff):
    name = "a|b <img src=x> `c` [d](http://e) @all *f* \\"
    image = {"aws": {"image": "ami-@team<b>#1</b>"}}
    text = diff(
        {name: EAST}, {name: EAST | image}, "--format", "markdown", "--fail-on-replace", code=1
    ).stdout
    header, _, row = (line for line in text.splitlines() if line.startswith("|"))
    assert row.count("|") == header.count("|")
    assert name in html.unescape(row)
    assert "**replaced**" in row
    assert set(re.findall(r"</?(\w+)", text)) == {"code", "br", "sub"}
    assert not set("@`[\\") & set(text)


def test_markdown_of_a_large_change_fits_a_comment(diff):
    new = {
        f"{'long-name-' * 19}{number}": {"instance_type": "m6i.large"} | EAST
        for number in range(250)
    }
    text = diff({}, new, "--format", "markdown").stdout
    assert len(text) < 65_536
    assert "more rows are left out" in text


class TestAgainstGit:
    @pytest.fixture
    def commit(self, folder, monkeypatch):
        run("git", "init", "-q", "-b", "main", cwd=folder.path)
        monkeypatch.chdir(folder.write("infra/Pulumi.yaml", "name: infra").parent)

        def committed():
            run("git", "add", "-A", cwd=folder.path)
            run(
                "git",
                "-c",
                "user.name=test",
                "-c",
                "user.email=test@example.com",
                "commit",
                "-qm",
                "x",
            )

        return committed

    def test_the_lock_and_policy_of_the_time_are_used(self, folder, commit):
        folder.manifest(
            "infra/machines.yaml", machines={"db": {"regions": "sa-east-1"}, "web": CENTRAL}
        )
        vmfit("lock")
        folder.manifest("infra/machines.yaml", machines={"db": {}, "web": CENTRAL})
        commit()
        assert actions(vmfit("diff", "main", "--json")) == {}
        folder.lock.with_name("infra").joinpath("vmfit.lock").unlink()
        assert actions(vmfit("diff", "main", "--json")) == {}
        folder.write("vmfit-policy.yaml", "images: {gcp: {any: gold}}")
        assert actions(vmfit("diff", "main", "--json")) == {"web": "replaced"}

    def test_an_upgrade_shows(self, folder, commit):
        folder.manifest("infra/machines.yaml", machines={"db": {"regions": "sa-east-1"}})
        vmfit("lock")
        commit()
        folder.manifest("infra/machines.yaml", machines={"db": {}})
        vmfit("lock", "--upgrade", "db")
        assert actions(vmfit("diff", "HEAD", "--json")) == {"db": "replaced"}

    def test_a_project_that_is_new_since_the_ref_is_all_added(self, folder, commit):
        commit()
        folder.manifest("infra/machines.yaml", machines={"db": EAST})
        assert actions(vmfit("diff", "main", "--json")) == {"db": "added"}
        for ref in ("mian", "--output=x"):
            assert "neither a file nor a git ref" in unwrapped(
                vmfit("diff", "--", ref, code=2).stderr
            )

    def test_a_program_of_the_teams_own_is_compared_by_its_lock(self, folder, commit):
        def lock(machines):
            vmfit(
                "lock",
                folder.manifest(machines=machines, deployments={"prod": {}}),
                "--deployment",
                "prod",
            )
            shutil.copy(folder.lock, "vmfit.lock")

        lock({"db": EAST | {"cpus": 2}})
        commit()
        lock({"db": EAST | {"cpus": 4}})
        assert actions(vmfit("diff", "main", "--json")) == {"db": "resized"}
        assert "Did you mean prod" in vmfit("diff", "main", "--deployment", "prd", code=2).stderr
