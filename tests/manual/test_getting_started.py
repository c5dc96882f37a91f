"""The page's own commands, with the sandbox in the place of the account."""

import re

import pytest

from tests.docs_examples import blocks
from tests.support import SSH_KEY, run

PAGE = "docs/getting-started.md"
# The page's `vmfit`, in the sandbox. Its `ssh` prints where it would go.
IN_THE_SANDBOX = 'vmfit() { command vmfit "$@" --sandbox "$SANDBOX"; }; PATH="$HOME/bin:$PATH"\n'


@pytest.fixture
def shell(project):
    project.write(".ssh/id_ed25519.pub", SSH_KEY)
    project.write("bin/ssh", '#!/bin/sh\necho "ssh $*"\n').chmod(0o755)
    env = {"HOME": str(project.folder), "SANDBOX": str(project.sandbox.folder)}
    run("sh", "-ec", *blocks(PAGE, "sh", "Describe a machine"), cwd=project.folder, env=env)
    folder = project.folder / "infra"
    defaults = (folder / "machines.yaml").read_text().partition("\nmachines:")[0]
    (folder / "machines.yaml").write_text(f"{defaults}\n{blocks(PAGE, 'yaml')[0]}")
    return lambda script: run("sh", "-ec", script, cwd=folder, env=env, input="y\n")


def test_the_plan_is_as_shown(shell):
    command, _, shown = blocks(PAGE, "console")[0].partition("\n")
    assert shell(command.removeprefix("$ ")).stdout.startswith(shown)


@pytest.mark.long
@pytest.mark.pulumi
def test_it_leads_to_a_login_and_back_to_nothing(shell, project):
    assert "use1-az1: out of stock" in shell(*blocks(PAGE, "sh", "Rehearse")).stderr

    deployed = shell(IN_THE_SANDBOX + blocks(PAGE, "sh", "Deploy, and log in")[0])
    address = project.sandbox.vm("web").outputs["publicIp"]
    assert re.search(rf"^ssh -- ubuntu@{address}$", deployed.stdout, re.MULTILINE)
    assert "is closed" not in deployed.stderr and "boots nothing" in deployed.stderr

    resize = 'sed -i.bak "s/cpus: 2+/cpus: 4+/" machines.yaml; vmfit preview'
    assert "Resized and restarted: web." in shell(IN_THE_SANDBOX + resize).stdout

    shell(IN_THE_SANDBOX + blocks(PAGE, "sh", "Back to nothing")[0])
    assert project.sandbox.resources() == []
