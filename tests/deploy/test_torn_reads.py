"""A backend in a folder cannot be read while a save has emptied a state's `.attrs` file."""

import os
import shutil

import pytest

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

PROGRAM = "from provider_lib import Machine\nMachine('db', regions='us-east-1')"
# The first of each read meets, on the real Pulumi, a copy of the backend that is in mid-save.
IN_MID_SAVE = """\
#!/bin/sh
case "$*" in *"stack ls"* | *"stack export"*)
  mkdir "{met}/$(echo "$*" | tr / _)" 2>/dev/null && export PULUMI_BACKEND_URL="{torn}"
esac
exec "{pulumi}" "$@"
"""


def attrs_in(backend):
    return backend / ".pulumi/stacks/team/dev.json.attrs"


@pytest.fixture
def project(project):
    project.program(PROGRAM, {"vmfit:clouds": "aws"})
    project.ensure_stack("dev")
    return project


@pytest.fixture
def torn_once(project, tmp_path):
    """Gives the commands that have met a save."""
    torn, met, shim = tmp_path / "torn", tmp_path / "met", tmp_path / "pulumi"
    shutil.copytree(project.sandbox.folder / "state", torn)
    attrs_in(torn).write_text("")
    met.mkdir()
    shim.write_text(IN_MID_SAVE.format(met=met, torn=torn.as_uri(), pulumi=shutil.which("pulumi")))
    shim.chmod(0o755)
    project.env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    return lambda: " ".join(one.name for one in met.iterdir())


def test_a_program_reads_its_state_again(project, torn_once):
    project.up()
    assert len(project.sandbox.vms()) == 1
    assert "stack export" in torn_once()


def test_the_command_lists_and_reads_the_stacks_again(project, torn_once):
    project.vmfit("up", "--stack", "dev", "--yes")
    assert len(project.sandbox.vms()) == 1
    assert "stack ls" in torn_once() and "--non-interactive stack export" in torn_once()


def test_what_a_kill_has_left_stops_the_run_until_it_is_deleted(project):
    attrs = attrs_in(project.sandbox.folder / "state")
    attrs.write_text("")
    stopped = project.vmfit("up", "--stack", "dev", "--yes", code=None)
    assert stopped.code and "EOF" in stopped.stderr
    assert project.sandbox.vms() == []

    attrs.unlink()
    project.vmfit("up", "--stack", "dev", "--yes")
    assert len(project.sandbox.vms()) == 1
