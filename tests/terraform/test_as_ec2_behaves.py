"""What EC2 reads back, fails late and cannot detach, through the real provider.

It is one story, since the provider sleeps for 10 s at each step of a VM's life.
"""

import pytest

pytestmark = pytest.mark.terraform

DATA, LOGS = {"size": 20, "mount": "/data"}, {"size": 30, "mount": "/logs"}
ALIAS = "arn:aws:kms:us-east-1:123456789012:alias/disks"
BLOCK = {"cloud": "aws", "id": "cr-1", "kind": "capacity-block", "instance_type": "p4d.24xlarge"}


def machines(*, later):
    settled = {"zones": "use1-az2"}
    return {
        "web": {"instance_type": "m6i.xlarge" if later else "m6i.large"},
        "db": settled
        | {"data_disks": [DATA] if later else [DATA, LOGS], "public_ip": False}
        | {"aws": {"disk_key": ALIAS}},
        "spot": settled
        | {"spot": True, "data_disks": [DATA], "user_data": f"#!/bin/sh\necho {later}"},
        "block": {"reservation": BLOCK | {"zone": "use1-az2"}},
        "rekeyed": settled | {"aws": {"disk_key": "alias/new" if later else "alias/old"}},
    }


@pytest.mark.soak
def test_late_failures_are_undone_and_only_a_real_change_replaces_a_vm(folder, clouds):
    def up(*flags, later, code=0):
        folder.manifest(
            defaults={"regions": "us-east-1", "zones": ["use1-az1", "use1-az2"]},
            machines=machines(later=later),
            fleets={"w": {"instance_type": "m6i.large", "count": 1, "managed": True}},
        )
        return folder.vmfit("up", "--yes", "--engine", "tofu", "--json", *flags, code=code).json

    def vms():
        tags = ((vm, tag) for vm in aws.instances() for tag in vm.get_tags())
        return {
            tag["value"]: vm for vm, tag in tags if tag["key"] == "Name" and tag["value"] != "w"
        }

    aws = clouds.aws
    aws.stillborn, aws.barren_groups, aws.unstartable = {"use1-az1"}, 1, {"m6i.xlarge"}

    attempts = up(later=False)["attempts"]

    for name in ("web", "w"):
        tried = [(one["zone"], one["result"]) for one in attempts if one["machine"] == name]
        assert tried == [("use1-az1", "stockout"), ("use1-az2", "up")]
    before = vms()
    assert len(aws.instances()) == len(before) + 1
    assert before["db"].public_ip is None and before["web"].public_ip

    consent = (f"--replace={name}" for name in ("db", "spot", "rekeyed"))
    assert "STOPPED" not in up(*consent, later=True, code=1)["error"]

    after = vms()
    assert {name for name in before if after[name].id != before[name].id} == {"spot", "rekeyed"}
    assert {vm.state for vm in after.values()} == {"running"}
    assert after["web"].instance_type == "m6i.large"
    assert [len(after[name].block_device_mapping) for name in ("db", "spot")] == [2, 2]
    assert aws.forced_off == []
