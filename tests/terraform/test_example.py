import shutil

import pytest

from tests.docs_examples import blocks
from tests.support import REPO, TOOLS, run
from tests.terraform.harness import MODULES, planned

pytestmark = pytest.mark.terraform


def test_the_hcl_example_plans_from_its_file_though_its_network_is_unknown(folder):
    for source in (REPO / "examples/hcl", MODULES):
        shutil.copytree(source, folder.path / source.relative_to(REPO))
    root = folder.root("examples/hcl", "terraform").init()

    resources = planned(root.plan())

    trainer = resources['module.trainer.aws_instance.vm["0"]']
    assert trainer["instance_type"] == "g4dn.2xlarge"
    assert trainer["root_block_device"][0]["volume_type"] == "io2"
    assert trainer["associate_public_ip_address"] is False
    assert "subnet_id" not in trainer, "it is known only after the apply"
    assert resources['module.trainer.aws_ebs_volume.disk["0/disk-0"]']["size"] == 500
    workers = [resources[f'module.workers.aws_instance.vm["{number}"]'] for number in (0, 1)]
    assert len({vm["availability_zone"] for vm in workers}) == 2
    assert all(vm["instance_market_options"][0]["market_type"] == "spot" for vm in workers)
    assert not any("aws_key_pair" in address for address in resources)


def test_its_workflow_passes_actionlint():
    programs, workflow = TOOLS / "terraform/bin", REPO / "examples/hcl/pull-request.yml"
    run(programs / "actionlint", "-shellcheck", programs / "shellcheck", workflow)


def test_the_pages_commands_lock_and_apply_its_root(folder, clouds):
    (folder.path / "main.tf").write_text(
        blocks("docs/reference/terraform.md", "hcl", "Your own HCL")[0]
    )
    commands = "".join(blocks("docs/reference/terraform.md", "sh", "Your own HCL")[:2])
    environment = folder.environment | {"TF_CLI_ARGS_apply": "-auto-approve"}

    run("sh", "-ec", commands, cwd=folder.path, env=environment)

    (vm,) = clouds.gcp.of_kind("instances")
    assert "/zones/us-central1-" in vm["zone"], "it names no place, so it is in the provider's"
    assert '"access_token":' not in (folder.path / "terraform.tfstate").read_text()
