"""An Azure VM's driver extension, which cannot be deleted while the VM is stopped."""

import pytest

from tests.support import SSH_KEY

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

PROGRAM = f"""
    import pulumi
    from provider_lib import Machine

    opts = pulumi.ResourceOptions(aliases=[pulumi.Alias(name="old")])
    Machine("NAME", clouds="azure", accelerators="A10:0.5", ssh_public_key="{SSH_KEY}", opts=opts)
"""


def test_its_machine_is_renamed_and_then_destroyed_while_stopped(project):
    project.program(PROGRAM.replace("NAME", "old"))
    project.up()
    assert project.sandbox.resources(type="*Extension")
    calls = project.sandbox.calls()

    project.program(PROGRAM.replace("NAME", "new"))
    project.up()
    assert project.sandbox.calls() == calls

    project.vmfit("stop", "new", "--yes", "--stack", "dev")
    project.vmfit("destroy", "--yes", "--stack", "dev")
    assert project.sandbox.resources() == []


@pytest.mark.soak
def test_its_machine_is_renamed_and_replaced_in_one_run(project):
    project.program(PROGRAM.replace("NAME", "old"))
    project.up()
    (old,) = project.sandbox.vms()

    project.program(PROGRAM.replace("NAME", "new").replace("opts=opts", "opts=opts, spot=True"))
    project.vmfit("up", "--yes", "--replace", "new", "--stack", "dev")

    (new,) = project.sandbox.vms()
    assert new.serial != old.serial and len(project.sandbox.resources(type="*Extension")) == 1
    assert project.preview().changes == {}
