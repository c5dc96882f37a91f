"""What is read from a state's resources. No engine runs."""

import json

import pytest

from provider_lib.terraform import MODULES
from provider_lib.terraform.placements_file import Placements
from provider_lib.terraform.resources import Resource
from provider_lib.terraform.state import module_machines_in

VM = Resource("module.db", "aws_instance", "vm", "0", {"id": "i-1"})
DISK = Resource("module.db", "aws_ebs_volume", "disk", "0/disk-0", {"id": "vol-1", "size": 100})


def machine_with(*resources):
    """The module's own example, which has one data disk, as `common/pin.tf` records it."""
    ((*_, entry),) = Placements.load(MODULES / "aws/tests/placements.json").entries()
    line = "0 " + json.dumps(entry.records["0"]).replace('"', "'")
    values = {"input": {"even": {}, "odd": {}, "records": [line]}, "triggers_replace": None}
    pin = Resource("module.db", "terraform_data", "pin", None, values)
    (machine,) = module_machines_in([pin, *resources], by_address=True)
    return machine


def test_a_machine_with_all_its_disks_lacks_none():
    assert machine_with(VM, DISK).lacking_disks is None


@pytest.mark.parametrize("resources", [[VM], []])
def test_a_machine_without_its_disk_gives_what_it_was_sent(resources):
    (disk,) = machine_with(*resources).lacking_disks.data_disks
    assert (disk.name, disk.size_gib) == ("data", 100)
