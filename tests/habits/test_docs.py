import json

import jsonschema
import pytest
import yaml

from provider_lib.planner.plan import plan_manifest
from provider_lib.project.project import find_project
from provider_lib.spec.manifest import parse_manifest
from provider_lib.spec.schema import manifest_schema
from tests.docs_examples import blocks
from tests.support import run


def plan_of(text, folder, deployment="default"):
    jsonschema.validate(yaml.safe_load(text), manifest_schema())
    manifest = parse_manifest(text, deployment=deployment)
    plan = plan_manifest(manifest, find_project(folder).planner()).to_dict()
    assert plan["refusals"] == {}
    return json.loads(json.dumps(plan))


@pytest.mark.parametrize(
    ("deployment", "machines", "count"), [("prod", ["db", "trainer"], 4), ("dev", ["trainer"], 1)]
)
def test_the_manifest_page_plans_each_deployment(tmp_path, deployment, machines, count):
    text = blocks("docs/reference/manifest.md", "yaml")[0]
    plan = plan_of(text, tmp_path, deployment)
    assert (list(plan["machines"]), plan["fleets"]["workers"]["count"]) == (machines, count)
    assert plan["machines"]["trainer"]["spot"] == (deployment == "dev")


def test_the_manifest_pages_commands_run(tmp_path):
    script = "".join(blocks("docs/reference/manifest.md", "sh"))
    run("sh", "-ec", script, cwd=tmp_path)
    assert json.loads((tmp_path / "machines.schema.json").read_text()) == manifest_schema()


def test_the_fleets_page_does_what_it_says(tmp_path):
    fleets, limits = (
        plan_of(text, tmp_path) for text in blocks("docs/reference/fleets.md", "yaml")
    )
    assert fleets["fleets"]["serving"]["shares"] == {"sweep": 3}
    assert limits["machines"]["trainer"]["region"] != "us-east-1"
    exec(*blocks("docs/reference/fleets.md", "python"), {})


def test_the_skypilot_page_shows_the_real_output(tmp_path):
    task, manifest = blocks("docs/reference/skypilot.md", "yaml")
    (tmp_path / "task.yaml").write_text(task)
    result = run("sh", "-ec", *blocks("docs/reference/skypilot.md", "sh"), cwd=tmp_path)
    assert "p5.48xlarge" in result.stdout
    assert "run has no meaning here" in result.stderr
    assert (tmp_path / "machines.yaml").read_text() == manifest
