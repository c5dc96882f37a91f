"""Which stacks run, in what order, and what the lock then says: the same under every engine."""

import pytest

from provider_lib.errors import SpecError
from tests.deploy.fake_engine import FakeEngine

AWS = "{instance_type: m6i.large, zones: use1-az1}"
GCP = "{instance_type: n2-standard-2, zones: us-central1-a}"
AZURE = "{instance_type: Standard_D2s_v5, regions: eastus}"
EITHER = "{cpus: 2, memory: 8, regions: [us-east-1, us-central1]}"


def manifest(**machines):
    return "machines: {" + ", ".join(f"{name}: {spec}" for name, spec in machines.items()) + "}"


def deployed(**machines):
    engine = FakeEngine(manifest(**machines))
    assert not engine.up().problems
    return engine


def clouds_in(placements):
    return {key: placed.cloud for key, placed in placements.items()}


def locked(engine):
    return clouds_in({key: one.placement for key, one in engine.lock.locked.machines.items()})


def test_a_stack_with_nothing_in_it_and_nothing_planned_is_not_run():
    engine = deployed(a=AWS, b=GCP)
    assert engine.ran == ["aws", "gcp"]
    assert locked(engine) == {"a": "aws", "b": "gcp"}


@pytest.mark.parametrize("earlier", [{}, {"a": AWS}])
def test_options_that_a_later_stack_would_refuse_stop_the_run_before_the_first(earlier):
    engine = deployed(**earlier)
    engine.change(manifest(a=AWS, b=AWS, c="{clouds: azure, autostop: 1h}"))
    with pytest.raises(SpecError, match=r"machines\.c\.autostop: .* Give azure\.identity"):
        engine.up()
    assert (engine.ran, engine.vms.keys()) == ([], earlier.keys())


def test_a_stack_that_has_done_its_work_is_not_run_again_for_anothers_failure():
    engine = FakeEngine(manifest(a=AWS, b="{instance_type: n2-standard-2, regions: us-central1}"))
    engine.fails = lambda _, placed: placed.zone == "us-central1-a" and "stockout"
    assert not engine.up().problems
    assert engine.ran == ["aws", "gcp", "gcp"]


@pytest.mark.parametrize(
    ("old", "new", "order"), [(AWS, GCP, ["gcp", "aws"]), (GCP, AWS, ["aws", "gcp"])]
)
def test_a_machine_that_changes_clouds_is_made_before_its_old_vm_goes(old, new, order):
    engine = deployed(web=old)
    engine.change(manifest(web=new))
    assert not engine.up(replace=["web"]).problems
    assert engine.ran == order
    assert [list(stack.vms) for stack in engine.stacks if stack.vms] == [["web"]]
    assert locked(engine) == clouds_in(engine.vms) == {"web": order[0]}


def test_a_move_that_fails_leaves_the_old_vm_and_its_lock_entry():
    engine = deployed(web=AWS, other=AWS)
    before = engine.vms
    engine.change(manifest(web=GCP, other=AWS))
    engine.fails = lambda _, placed: placed.cloud == "gcp" and "stockout"
    assert engine.up(replace=["web"]).problems
    assert (engine.vms, engine.networks) == (before, {("web", "us-east-1"), ("other", "us-east-1")})
    assert locked(engine) == {"web": "aws", "other": "aws"}


def test_two_machines_can_swap_clouds():
    engine = deployed(a=AWS, b=GCP)
    engine.change(manifest(a=GCP, b=AWS))
    assert not engine.up(replace=["a", "b"]).problems
    assert {stack.name: list(stack.vms) for stack in engine.stacks if stack.vms} == {
        "aws": ["b"],
        "gcp": ["a"],
    }


def test_a_named_stacks_machine_is_followed_to_another_stack_which_does_nothing_else():
    engine = FakeEngine(manifest(web=EITHER, later=GCP, far=AZURE))
    engine.fails = lambda _, placed: placed.cloud == "aws" and "auth"
    assert not engine.up(stacks=["aws"]).problems
    assert locked(engine) == clouds_in(engine.vms) == {"web": "gcp"}


def test_a_stack_that_was_only_visited_is_left_empty():
    spec = "{cpus: 2, memory: 8, regions: us-east-1, fallbacks: [%s]}"
    engine = FakeEngine(manifest(web=spec % "{regions: us-central1}, {regions: eastus}"))
    engine.fails = lambda _, placed: placed.cloud != "azure" and "auth"
    assert not engine.up(stacks=["aws"]).problems
    assert engine.networks == {("web", "eastus")}


def test_a_stack_that_was_not_named_is_not_run_if_that_would_remove_a_machine():
    engine = deployed(web=AWS, old=GCP)
    engine.change(manifest(web=GCP))
    with pytest.raises(Exception, match=r"would remove old\. Run without --stack"):
        engine.up(stacks=["aws"], replace=["web"])
    assert clouds_in(engine.vms) == {"web": "aws", "old": "gcp"}


def test_the_lock_forgets_a_removed_machine_and_never_learns_of_a_failed_one():
    engine = deployed(a=AWS, b=GCP)
    engine.change(manifest(a=AWS, c=AZURE))
    engine.fails = lambda key, _: key == "c" and "stockout"
    assert engine.up().problems
    assert locked(engine) == clouds_in(engine.vms) == {"a": "aws"}


def test_a_program_of_ones_own_is_one_stack_for_all_clouds():
    engine = FakeEngine(manifest(a=AWS, b=GCP), own_program=True)
    assert not engine.up().problems
    assert (engine.ran, clouds_in(engine.vms)) == (["dev"], {"a": "aws", "b": "gcp"})
