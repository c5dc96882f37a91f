"""What only the aws module takes, in a network that exists already."""

import pytest

from provider_lib.errors import SpecError
from provider_lib.planner.run_options import RunOptions
from provider_lib.project.project import Project
from provider_lib.terraform.placing import Placer
from provider_lib.terraform.question import Question
from tests.docs_examples import blocks
from tests.terraform.harness import loopback_clouds
from tests.terraform.own_roots import OwnRoot, module

DB = 'module.db.aws_{}["0{}"]'.format


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    with loopback_clouds(tmp_path_factory.mktemp("clouds")) as clouds:
        ec2 = clouds.aws.ec2()
        vpc = ec2.create_vpc("10.0.0.0/16").id
        subnets = [
            ec2.create_subnet(vpc, f"10.0.{n}.0/24", availability_zone_id=f"use1-az{n}").id
            for n in (2, 4)
        ]
        group = ec2.create_security_group("team", "team", vpc).id
        ec2.create_key_pair("ops", "ed25519", {})
        own = {"vpc_security_group_ids": [group], "key_name": "ops"}

        def db(subnet):
            return module("db", "aws", name="db", data_disks=[20], subnet_ids=[subnet], **own)

        keep = module("keep", "aws", data_disks=[{"size": 30, "retain": True}])
        folder = tmp_path_factory.mktemp("root")
        root = OwnRoot(folder, clouds.environment, "aws", db(subnets[0]) + keep, "terraform")
        root.lock()
        root.apply()
        root.aws, root.subnets, root.group, root.db = clouds.aws, subnets, group, db
        yield root


@pytest.mark.terraform
def test_a_machine_takes_subnet_ids_groups_and_an_existing_key_pair(root):
    (vm,) = (vm for vm in root.aws.instances() if vm.subnet_id == root.subnets[0])
    assert (vm.key_name, [group.id for group in vm.security_groups]) == ("ops", [root.group])
    assert "aws/us-east-1/use1-az2" in root.entries()["db"]["placed"]["0"]


@pytest.mark.terraform
def test_a_move_takes_its_disk_along_and_the_pages_removed_block_keeps_a_retained_one(root):
    (removed,) = blocks("docs/reference/terraform.md", "hcl", "Retained disks")
    root.write(root.db(root.subnets[1]) + removed)

    root.lock("--replace", "db")

    assert list(root.entries()) == ["db"]
    changes = root.cloud_changes()
    assert changes[DB("instance.vm", "")] == changes[DB("ebs_volume.disk", "/disk-0")] == "replace"
    assert changes["aws_ebs_volume.kept"] == "remove"
    assert not any(address.startswith("module.keep.aws_ebs_volume") for address in changes)


@pytest.mark.parametrize(
    ("asked", "given", "words"),
    [
        (
            {},
            {"regions.us-east-1": "given", "regions.us-east-1.subnets.us-east-1b": "given"},
            "us-east-1b is a zone's name, .* Give each subnet by its zone id, such as use1-az1",
        ),
        (
            {},
            {"subnet_ids.0": "unknown"},
            "subnet_ids: a subnet's zone is unknown until it is made",
        ),
        ({}, {"vpc_security_group_ids": "given"}, "these go with subnet_ids"),
        ({"cpus": "8-4"}, {}, "cpus: '8-4' runs backwards"),
        (
            {"module": "gcp", "accelerators": "tpu-v5litepod-8"},
            {},
            "tpu-v5litepod-8 needs the module gcp-tpu",
        ),
        ({"clouds": "gcp"}, {}, "clouds: this module makes machines on aws"),
        ({"fleet": {"spread": True}}, {}, "fleet: a fleet needs a count or workloads"),
        ({"limits": {"bugdet": 5}}, {}, "limits.bugdet: unknown field"),
    ],
)
def test_a_refusal_names_its_module_and_says_when_a_zone_id_is_wanted(
    tmp_path, asked, given, words
):
    placer, asked = Placer(Project(tmp_path), tmp_path), {"module": "aws", "name": "db", **asked}
    placer.questions["db"] = Question("module.db", "db", "file.json", "default", asked, given)
    with pytest.raises(SpecError, match=f"^module.db: .*{words}"):
        placer.place(RunOptions())
