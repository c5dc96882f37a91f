import json
import re
import shlex

import pytest
import yaml

from tests.docs_examples import blocks
from tests.planner.support import EAST, vmfit
from tests.support import REPO, run

WORKFLOW = REPO / "examples/github-actions/vmfit.yml"


def test_the_lock_page(folder):
    folder.write("machines.yaml", blocks("docs/reference/lock.md", "yaml")[0])
    for line in blocks("docs/reference/lock.md", "sh")[0].splitlines():
        vmfit(*shlex.split(line, comments=True)[1:])
    shown = json.loads(blocks("docs/reference/lock.md", "json")[0])["deployments"]["default"][
        "machines"
    ]
    assert shown["db"]["placement"].items() <= folder.entries()["db"]["placement"].items()


def test_the_commands_page_has_the_fields_of_the_json(folder):
    page = (REPO / "docs/reference/commands.md").read_text().partition("## JSON")[2]

    def listed(heading):
        return set(re.findall(r"`(\w+)`", re.search(rf"^\| {heading} \|(.*)", page, re.M)[1]))

    folder.write("old.yaml", "machines: {}")
    folder.manifest(machines={"db": EAST})
    diff = vmfit("diff", "old.yaml", "machines.yaml", "--json").json
    assert listed("`resolve`") == set(vmfit("resolve", "--json").json)
    assert listed("`plan`") == set(vmfit("plan", "--json").json)
    assert listed("`diff`") == set(diff)
    assert listed("a diff's `changes`") == set(diff["changes"][0])


def test_the_ci_page(folder):
    for name, text in zip(
        ("old.yaml", "new.yaml"), blocks("docs/reference/ci.md", "yaml"), strict=True
    ):
        folder.write(name, text)
    command, _, shown = blocks("docs/reference/ci.md", "console")[0].partition("\n")
    assert vmfit(*command.split()[2:]).stdout.startswith(shown)


@pytest.mark.terraform
def test_the_workflow_passes_actionlint():
    assert run("actionlint", WORKFLOW).output == ""


def test_the_workflows_comparison_stops_a_replacement_that_has_no_label(folder):
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["cost"]["steps"]
    (script,) = (step["run"] for step in steps if "vmfit diff" in step.get("run", ""))
    run("git", "init", "-q")
    for spot in (False, True):
        folder.manifest(machines={"db": EAST | {"spot": spot}})
        run("git", "add", "machines.yaml")
        run(
            "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "x"
        )
    for label, code in (("false", 1), ("true", 0)):
        env = {"REPLACE_OK": label, "RUNNER_TEMP": str(folder.path)}
        run("bash", "-e", "-c", script, env=env, code=code)
        assert "**replaced**" in (folder.path / "vmfit.md").read_text()


def test_the_snapshots_page_restores_one_disk_in_the_snapshots_region(folder):
    folder.write("machines.yaml", blocks("docs/reference/snapshots.md", "yaml")[0])
    placed = vmfit("plan", "--json").json["machines"]["db"]
    assert (placed["cloud"], placed["region"]) == ("aws", "us-east-1")
    assert [disk.get("from_snapshot") for disk in placed["data_disks"]] == [None, "snap-0123abcd"]
