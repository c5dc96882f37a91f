"""A team's own program when things go wrong or are renamed, under the real engine."""

import pytest

from provider_lib.components.run import attempted_path, read_reports
from provider_lib.sandbox import Fault
from provider_lib.store.keys import key_of_urn
from tests.components.helpers import ON_AWS, changed, lock_of, said
from tests.life import Life

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

IMPORTS = "import pulumi\nfrom provider_lib import Fleet, Machine\n"
NESTED = (
    IMPORTS
    + """
job = pulumi.ComponentResource("acme:ml:Job", "job")
stage = pulumi.ComponentResource("acme:ml:Stage", "stage", None, pulumi.ResourceOptions(parent=job))
Machine("web", cpus=4, opts=pulumi.ResourceOptions(parent=stage))
pulumi.export("whole", Machine("web", cpus=8))
Machine("old", data_disks=[20])
Fleet("pool", count=1)
"""
)


def test_a_bad_spec_stops_the_run_before_any_resource_is_made(project):
    project.program(IMPORTS + 'Machine("good")\nMachine("bad", cpus="eight")\n', ON_AWS)
    output = project.up(code=255).output
    assert "error: bad: cpus: cannot read 'eight'" in output
    assert "Traceback" not in output
    assert project.sandbox.calls() == []
    assert not project.lock.path.exists()


def test_a_refusal_is_shown_on_the_machine_that_it_concerns(project):
    project.program(IMPORTS + 'Machine("good")\nMachine("big", accelerators="A100:3")\n', ON_AWS)
    preview = project.preview(code=255)
    assert "accelerators=A100:8" in said(preview, "big", "error")
    assert "Traceback" not in preview.output


NESTED_KEY = "acme:ml:Job$acme:ml:Stage::web"

life = Life()


@life.stage
def one_failed(project):
    project.program(NESTED, ON_AWS)
    project.sandbox.inject(Fault("stockout", "aws", name="old-*"))
    project.up("--continue-on-error", code=255)


@life.stage
def all_up(project):
    project.sandbox.clear_faults()
    project.up()


@life.stage
def renamed(project):
    def alias(old):
        return f', opts=pulumi.ResourceOptions(aliases=[pulumi.Alias(name="{old}")]))'

    source = NESTED.replace('"old", data_disks=[20])', '"new", data_disks=[20]' + alias("old"))
    source = source.replace('"pool", count=1)', '"herd", count=1' + alias("pool"))
    project.write("__main__.py", source)
    return project.up()


@life.stage
def crashed(project):
    project.write("__main__.py", NESTED.replace('Machine("old", data_disks=[20])', "1 / 0"))
    project.up(code=255)


def test_only_machines_that_came_up_are_locked(one_failed):
    assert lock_of(one_failed).keys() == {NESTED_KEY, "web", "vmfit:index:Fleet::pool-0"}


def test_what_was_attempted_is_reported_by_the_urns_of_the_state(one_failed, all_up):
    path = attempted_path(one_failed.lock.path.parent, "dev")
    reports = {one.planned.key: one for one in read_reports(path)}
    state = {one["urn"]: one for one in one_failed.export()["deployment"]["resources"]}
    assert set() < set(reports[NESTED_KEY].urns) <= state.keys()
    assert reports["old"].planned.placement.region == "us-east-1"
    machines = {key_of_urn(urn): one for urn, one in state.items() if "vmfit:" in one["type"]}
    assert reports.keys() <= machines.keys()
    assert not machines["old"].get("outputs")
    web = machines["web"]["outputs"]
    assert web["placement"]["instance_type"] == "m6i.2xlarge"
    assert all_up.outputs()["whole"]["id"] == web["vmId"]


def test_a_rename_keeps_every_resource_and_its_lock_entry(all_up, renamed):
    before, after = ({one.serial for one in at.sandbox.resources()} for at in (all_up, renamed))
    # A label says whose a disk is.
    assert changed(renamed.result) == {"new-disk-0-us-east-1": "update"}
    assert after == before
    assert lock_of(renamed).keys() == {NESTED_KEY, "web", "new", "vmfit:index:Fleet::herd-0"}


def test_a_program_that_breaks_half_way_has_not_said_that_the_rest_are_gone(renamed, crashed):
    assert lock_of(crashed) == lock_of(renamed)
