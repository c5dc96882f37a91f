"""The README's examples."""

import shlex

import pytest

from tests.docs_examples import blocks
from tests.support import SSH_KEY


@pytest.mark.parametrize(
    ("config", "instance_type", "disk_type"),
    [
        ({"aws:region": "us-east-1"}, "g4dn.2xlarge", "io2"),
        ({"gcp:region": "us-central1"}, "n1-highmem-8", "pd-ssd"),
        ({"azure-native:location": "eastus"}, "Standard_NC8as_T4_v3", "Premium_LRS"),
    ],
)
def test_the_first_program(vmfit_stack, config, instance_type, disk_type):
    (program,) = blocks("README.md", "python")
    stack = vmfit_stack(lambda: exec(program, {}), config | {"vmfit:sshPublicKey": SSH_KEY})
    placed = stack.machines["trainer"]
    assert (placed.instance_type, placed.boot_disk.type) == (instance_type, disk_type)


def test_the_output_is_real(project):
    (session,) = blocks("README.md", "console")
    command, _, shown = session.partition("\n")
    assert project.vmfit(*shlex.split(command)[2:], code=1).stdout == shown


def test_the_first_command_prices_each_cloud(project):
    command = shlex.split(blocks("README.md", "sh")[0].splitlines()[0], comments=True)
    placements = project.vmfit(*command[1:], "--json").json["placements"]
    assert sorted(placed["cloud"] for placed in placements) == ["aws", "azure", "gcp"]
