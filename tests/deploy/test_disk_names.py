"""Naming data disks that run, and removing one by its name. On the real engine."""

import pytest

from tests.deploy.checks import changes_after
from tests.support import SSH_KEY

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

PROGRAM = """
    from provider_lib import Machine
    for cloud in ("aws", "azure", "gcp"):
        Machine(cloud, clouds=cloud, ssh_public_key={key!r}, data_disks={disks!r})
"""
WAL, LOGS = {"name": "wal", "size": 50}, {"name": "logs", "size": 50}


@pytest.mark.soak
def test_names_touch_no_resource_and_outlive_the_lock(project):
    def up(disks, *flags, code=0):
        project.program(PROGRAM.format(key=SSH_KEY, disks=disks))
        return project.vmfit("up", "--yes", *flags, code=code)

    def data_disks():
        kinds = ("*:Volume", "*:Disk")
        return {one.id: one.name for kind in kinds for one in project.sandbox.resources(type=kind)}

    up([50, 50])
    disks, calls = data_disks(), project.sandbox.calls()
    assert "which disk goes" in " ".join(up([50], code=2).stderr.split())
    up([WAL, LOGS])
    assert changes_after(project, calls) == []

    project.lock.path.unlink()
    up([LOGS], *(f"--replace={cloud}" for cloud in ("aws", "azure", "gcp")))
    assert data_disks() == {id_: name for id_, name in disks.items() if "-disk-1-" in name}
    assert len(data_disks()) == 3
