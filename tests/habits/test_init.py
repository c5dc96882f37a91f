import json
import re
from unittest.mock import ANY

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from provider_lib.cli.main import main
from provider_lib.spec.entries import FLEET_ENTRY_FIELDS
from provider_lib.spec.manifest import load_manifest
from tests.support import REPO, SSH_KEY


def vmfit(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(scope="module")
def schema():
    return json.loads(vmfit("schema").stdout)


@pytest.mark.pulumi
def test_a_new_project_runs_under_plain_pulumi(project):
    project.vmfit("init", "--cloud", "aws")
    project.up(stack="aws")
    assert [vm.instance_type for vm in project.sandbox.vms()] == ["m8a.large"]


def test_from_an_empty_folder_to_a_cost_diff(tmp_path):
    vmfit("init", tmp_path)
    old, new = tmp_path / "machines.yaml", tmp_path / "new.yaml"
    new.write_text(re.sub(r"(?m)^( *)# (?!yaml-)", r"\1", old.read_text()))
    assert list(load_manifest(new).fleets) == ["workers"]
    diff = json.loads(vmfit("diff", old, new, "--json").stdout)
    assert 0 < diff["total_before"] < diff["total_after"] <= 5


def test_the_next_steps_start_in_the_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Next:\n  cd 'my infra'\n  vmfit plan" in vmfit("init", "my infra").stdout
    assert "Next:\n  vmfit plan" in vmfit("init").stdout


def test_editors_are_pointed_at_the_schema(tmp_path, schema):
    (tmp_path / "key.pub").write_text(f"{SSH_KEY}\r\n")
    folder = tmp_path / "My Team's VMs"
    flags = "--ssh-key", tmp_path / "key.pub", "--region", "EU", "--json"
    assert "Pulumi.yaml" in json.loads(vmfit("init", folder, *flags).stdout)["files"]
    text = (folder / "machines.yaml").read_text()
    named = re.match(r"# yaml-language-server: \$schema=(.+)", text)[1]
    assert json.loads((folder / named).read_text()) == schema
    jsonschema.validate(yaml.safe_load(text), schema)
    web = load_manifest(folder / "machines.yaml").machines["web"]
    assert (web.spec.clouds, web.spec.regions) == (("aws", "azure", "gcp"), ("eu",))
    assert web.options.ssh_public_key == SSH_KEY
    assert yaml.safe_load((folder / "Pulumi.yaml").read_text())["name"] == "My-Team-s-VMs"


def test_init_loses_nothing_that_is_there(tmp_path):
    (tmp_path / ".gitignore").write_text("secrets.env")
    (tmp_path / "__main__.py").write_text("mine")
    assert "already has __main__.py" in vmfit("init", tmp_path, code=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [".gitignore", "__main__.py"]
    (tmp_path / "__main__.py").unlink()
    for _ in range(2):
        vmfit("init", tmp_path)
    ignored = (tmp_path / ".gitignore").read_text().split()
    assert ignored == [
        "secrets.env",
        ".vmfit/",
        ".sandbox/",
        "__pycache__/",
        "terraform.tfstate*",
        ".terraform/",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cloud", "azure"], "Add --ssh-key"),
        (["--region", "us-eest-1"], "us-east-1"),
        (["--name", "a b"], "letters, digits"),
    ],
)
def test_init_writes_no_project_that_would_not_work(tmp_path, flags, message):
    assert message in vmfit("init", tmp_path, *flags, code=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_the_schema_describes_every_field(schema):
    jsonschema.Draft7Validator.check_schema(schema)
    fields = schema["definitions"]["Fleet"]["properties"]
    assert {name for name in fields if fields[name].get("description")} >= FLEET_ENTRY_FIELDS
    jsonschema.validate(yaml.safe_load((REPO / "machines.yaml").read_text()), schema)


@pytest.mark.parametrize(
    ("entry", "is_valid"),
    [
        ({"cpus": 8, "regions": "us", "accelerators": {"T4": 2}, "spot": None}, True),
        ({"data_disks": [100, {"size": "1TB", "mount": "/d"}], "local_disk": "1000+"}, True),
        ({"fallbacks": {"spot": "prefer"}, "gcp": {"regions": {"r": {"subnet": "s"}}}}, True),
        ({"cpu": 8}, False),
        ({"count": 2}, False),
        ({"disk_tier": "fast"}, False),
        ({"data_disks": [{"sise": 1}]}, False),
        ({"fallbacks": [{"spott": True}]}, False),
    ],
)
def test_the_schema_takes_the_short_forms_and_catches_slips(schema, entry, is_valid):
    assert jsonschema.Draft7Validator(schema).is_valid({"machines": {"a": entry}}) == is_valid


def test_the_schema_takes_a_containers_resources(schema):
    block = {"requests": {"ephemeral-storage": "2Gi"}, "limits": {"nvidia.com/gpu": 1}}
    jsonschema.validate({"fleets": {"f": {"workloads": {"w": {"resources": block}}}}}, schema)


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (None, ["vmfit[aws,gcp]==1.2.3"]),
        (
            {"url": "https://git.example/vmfit", "vcs_info": {"vcs": "git", "commit_id": "abc123"}},
            ["vmfit[aws,gcp] @ git+https://git.example/vmfit@abc123"],
        ),
        (
            {"url": "https://git.example/all.zip", "subdirectory": "vmfit", "archive_info": {}},
            ["vmfit[aws,gcp] @ https://git.example/all.zip#subdirectory=vmfit"],
        ),
        (
            {"url": "file:///src/vmfit", "dir_info": {"editable": True}},
            [ANY, "vmfit[aws,gcp] @ file:///src/vmfit"],
        ),
    ],
)
def test_the_requirements_pin_where_this_copy_came_from(tmp_path, monkeypatch, origin, expected):
    installed = tmp_path / "site" / "vmfit-1.2.3.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: vmfit\nVersion: 1.2.3\n")
    if origin:
        (installed / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(installed.parent)
    vmfit("init", tmp_path, "--cloud", "aws", "--cloud", "gcp")
    assert (tmp_path / "requirements.txt").read_text().splitlines() == expected


def test_a_teams_own_requirements_stay(tmp_path):
    (tmp_path / "requirements.txt").write_text("mine\n")
    vmfit("init", tmp_path)
    assert (tmp_path / "requirements.txt").read_text() == "mine\n"
