"""What `vmfit diff` tells a reviewer besides the machines that change."""

import pytest

from provider_lib import resolve
from tests.planner.support import EAST, vmfit

QUOTA = {"cloud": "aws", "region": "us-east-1", "family": "p", "vcpus": 192}


def manifest(replicas=8, name="m", **limits):
    workloads = {name: {"replicas": replicas, "accelerators": 1}}
    fleet = EAST | {"accelerators": ["A100-80GB:1+"], "workloads": workloads}
    return {"fleets": {"serving": fleet}, "limits": {"budget": 300, "quotas": [QUOTA]} | limits}


@pytest.fixture
def comment(folder):
    def compared(new, old=None, code=0, style=("--format", "markdown")):
        folder.manifest(**(old or manifest()))
        vmfit("lock")
        folder.manifest("old.yaml", **(old or manifest()))
        folder.manifest(**new)
        return vmfit("diff", "old.yaml", "machines.yaml", *style, code=code)

    return compared


def test_it_says_why_a_fleet_grew_and_what_is_idle(comment):
    said = comment(manifest(9)).stdout
    assert "it grows from 1 to 2 machines: workloads.m.replicas 8 → 9." in said
    # Two p4de.24xlarge have 16 GPUs and 192 vCPUs, and each replica takes one of both.
    assert "idle: 7 accelerators, 183 CPU" in said


def test_fewer_replicas_are_a_change_with_what_an_upgrade_would_save(comment):
    smaller = manifest(1)
    smaller["fleets"]["serving"]["accelerators"].append("L4")
    said = comment(smaller).stdout
    large, small = (
        resolve(EAST | {"instance_type": name}).best.price.total
        for name in ("p4de.24xlarge", "g6.xlarge")
    )
    assert "no changes" not in said
    assert "workloads.m.replicas 8 → 1, on as many machines." in said
    assert f"vmfit lock --upgrade serving would save ${(large - small) * 730:,.2f} a month" in said


def test_a_name_is_one_word_of_the_command_that_is_offered(comment):
    old, new = manifest(), manifest(1)
    new["fleets"]["serving"]["accelerators"].append("L4")
    for side in (old, new):
        side["fleets"] = {"my fleet": side["fleets"]["serving"]}
    assert "vmfit lock --upgrade 'my fleet' would save" in comment(new, old, style=()).stdout


def test_edited_limits_are_shown(comment):
    quotas = [{"market": "spot", "machines": 3}, QUOTA | {"vcpus": 96}]
    notes = comment(manifest(budget=3000, quotas=quotas), style=["--json"]).json["notes"]
    edits = "quota spot added (machines 3) and quota aws us-east-1 p.vcpus 192 -> 96."
    assert notes == [{"name": "limits", "text": f"budget 300 -> 3000, {edits}"}]


def test_over_budget_it_fails_and_still_shows_what_was_asked_for(comment):
    said = comment(manifest(9, budget=30), code=1).stdout
    assert said.startswith("### vmfit: 1 change")
    assert "**Check failed:** Nothing fits serving" in said
    assert "the budget of $30.00/h is" in said
    assert "| <code>serving-1</code> | added |" in said


def test_a_workloads_name_stays_text(comment):
    said = comment(manifest(name="<b>@team|x")).stdout
    assert "<b>" not in said
    assert "&#60;b&#62;&#64;team&#124;x added" in said


def test_nothing_is_said_of_what_was_not_edited(comment):
    assert comment(manifest(), style=["--json"]).json["notes"] == []
