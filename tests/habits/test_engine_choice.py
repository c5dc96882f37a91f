"""With no --engine, a command never runs Pulumi on what Terraform has deployed."""

import json

import pytest
from click.testing import CliRunner

from provider_lib.cli.main import main

APPLIED = json.dumps({"version": 4, "resources": [{"mode": "managed", "name": "vm"}]}, indent=2)
DESTROYED = json.dumps({"version": 4, "resources": []})


@pytest.fixture
def vmfit(tmp_path, monkeypatch):
    """The engines are out of reach, so an error names the one that was chosen."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    monkeypatch.setattr("provider_lib.cli.engines.end_carefully_on_signals", lambda: None)
    return lambda *words, **env: CliRunner().invoke(main, words, env=env)


@pytest.fixture
def root(vmfit, tmp_path):
    (tmp_path / "machines.yaml").write_text(
        "machines: {web: {clouds: gcp}}\ndeployments: {dev: {}}"
    )
    assert vmfit("terraform", "--out", "terraform").exit_code == 0
    return tmp_path / "terraform/gcp"


@pytest.mark.parametrize("command", ["up", "destroy"])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("terraform.tfstate", APPLIED),
        ("backend.tf", 'terraform {\n  backend "gcs" {\n    bucket = "b"\n  }\n}'),
        ("backend.tf", "terraform {\n  cloud {}\n}"),
    ],
    ids=["local", "backend", "cloud"],
)
def test_a_root_with_a_state_needs_its_engine_named(vmfit, root, command, file, text):
    (root / file).write_text(text)
    result = vmfit(command, "--yes")
    assert result.exit_code == 2
    assert "has a Terraform state, for terraform/gcp. Add --engine tofu" in result.stderr


@pytest.mark.parametrize(
    ("state", "flags", "env", "engine"),
    [
        (DESTROYED, [], {}, "pulumi"),
        (APPLIED, ["--engine", "pulumi"], {}, "pulumi"),
        (APPLIED, ["--deployment", "dev"], {}, "pulumi"),
        (APPLIED, ["--sandbox", "sandbox"], {}, "pulumi"),
        (APPLIED, ["--sandbox", "sandbox"], {"VMFIT_ENGINE": "tofu"}, "pulumi"),
        (APPLIED, [], {"VMFIT_ENGINE": "Tofu"}, "tofu"),
        (APPLIED, ["--engine", "terraform"], {"VMFIT_ENGINE": "tofu"}, "terraform"),
    ],
    ids=range(7),
)
def test_otherwise_the_engine_is_as_given(vmfit, root, state, flags, env, engine):
    (root / "terraform.tfstate").write_text(state)
    assert f"Cannot find `{engine}`" in vmfit("status", *flags, **env).stderr


def test_a_root_of_your_own_is_not_sent_to_vmfit_init(vmfit, tmp_path):
    (tmp_path / "main.tf").touch()
    assert "This is a Terraform root. Add --engine tofu" in vmfit("up").stderr
