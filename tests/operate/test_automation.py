"""`provider_lib.up`, on inline and local programs of the Automation API."""

import os
import signal
import sys
from pathlib import Path

import pytest
from pulumi import automation

import provider_lib
from provider_lib import DeploymentError, Machine, SpecError
from provider_lib.sandbox import Fault
from tests.support import run

pytestmark = [pytest.mark.pulumi, pytest.mark.long]


def options_for(project):
    """The backend is the workspace's alone, and not the process's."""
    env = project.sandbox.environment()
    return automation.LocalWorkspaceOptions(env_vars=env, pulumi_home=env["PULUMI_HOME"])


def test_the_portal_serves_two_at_once_and_fails_over(project):
    project.copy("examples/portal/portal.py")
    project.sandbox.inject(Fault("stockout", "aws/us-east-1/use1-az1"))
    command = (sys.executable, "portal.py", "alice:T4", "bob:L4")
    result = run(*command, cwd=project.folder, env=project.sandbox.environment())
    alice, bob = result.stdout.splitlines()
    assert "g4dn.xlarge" in alice and "g6.xlarge" in bob
    vms = {vm.inputs["tags"]["owner"]: vm for vm in project.sandbox.vms()}
    assert vms.keys() == {"alice", "bob"} and "use1-az1" not in {vm.zone for vm in vms.values()}
    lines = result.stderr.splitlines()
    assert lines and [one for one in lines if not one.startswith(("alice: ", "bob: "))] == []


def test_an_inline_program_has_the_gate_and_leaves_the_process_alone(project, capfd, monkeypatch):
    monkeypatch.chdir(project.folder)
    fields, lines = {"clouds": "aws"}, []
    stack = automation.create_stack(
        "dev", "portal", lambda: Machine("box", **fields), opts=options_for(project)
    )

    def process():
        return Path.cwd(), dict(os.environ), [signal.getsignal(one) for one in (1, 2, 15)]

    before = process()
    result = provider_lib.up(stack, on_progress=lines.append)
    first = project.sandbox.vm("box")
    assert result["addresses"]["box"]["id"] == first.id and lines
    assert process() == before and capfd.readouterr() == ("", "")

    fields["spot"] = True
    with pytest.raises(DeploymentError, match="box would be replaced") as refusal:
        provider_lib.up(stack)
    assert (
        refusal.value.result["addresses"]["box"]["id"] == first.id == project.sandbox.vm("box").id
    )

    fields["cpus"] = "many"
    with pytest.raises(SpecError, match="cpus"):
        provider_lib.up(stack)


def test_a_local_program_keeps_its_lock_where_it_is_told(project, tmp_path):
    project.program('from provider_lib import Machine\nMachine("box", clouds="gcp")\n')
    project.sandbox.inject(Fault("stockout", "gcp", times=1))
    stack = automation.create_stack("dev", work_dir=str(project.folder), opts=options_for(project))
    previews = []
    result = provider_lib.up(
        stack, lock_folder=tmp_path, confirm=lambda preview: not previews.append(preview)
    )
    assert [one["result"] for one in result["attempts"]] == ["stockout", "up"]
    assert previews[0]["changes"]["box"]["kind"] == "new"
    # In a sandbox each folder of locks has a copy of its own.
    (lock,) = project.sandbox.folder.glob("projects/*/vmfit.lock")
    assert lock != project.lock.path and project.sandbox.vm("box").zone in lock.read_text()


def test_plain_pulumi_says_how_to_fail_over(project):
    project.program('from provider_lib import Machine\nMachine("box", clouds="aws")\n')
    project.sandbox.inject(Fault("stockout"))
    assert "vmfit up" in project.up(code=None).output


@pytest.mark.parametrize("options", [{"deadline": "soon"}, {"max_attempts": 0}, {"batch": 2}])
def test_a_bad_option_is_named_before_anything_runs(options):
    with pytest.raises(SpecError, match=f"^{next(iter(options))}: "):
        provider_lib.up(None, **options)
