import pytest

from tests.docs_examples import blocks
from tests.planner.support import EAST, vmfit

TWO_CLOUDS = {"cpus": 8, "clouds": ["aws", "gcp"], "regions": ["us-east-1", "us-central1"]}


@pytest.fixture
def plan(folder):
    """The policy is at the repository's root, and the project two folders down."""

    def planned(policy, machine, code=0):
        folder.write("vmfit-policy.yaml", policy)
        path = folder.manifest("teams/ml/machines.yaml", machines={"vm": machine})
        done = vmfit("plan", path, "--json", code=code).json
        return done["machines"]["vm"] if code == 0 else str(done.get("error") or done["refusals"])

    return planned


def test_a_discount_changes_the_ranking(plan):
    assert plan("", TWO_CLOUDS)["cloud"] == "aws"
    placed = plan("discounts: {gcp/n2: 20%}", TWO_CLOUDS)
    assert placed["cloud"] == "gcp"
    assert placed["price"]["machine"] == pytest.approx(0.8 * 0.388472, abs=1e-4)


def test_a_spec_cannot_widen_a_bar(plan):
    assert "policy" in plan("barred_regions: us-east-*", EAST, code=1)
    assert "policy" in plan("barred_types: m6i.*", {"instance_type": "m6i.large"}, code=1)


def test_a_required_label_needs_a_value(plan):
    policy = "required_labels: [team, cost-centre]"
    assert "requires cost-centre" in plan(
        policy, {"labels": {"team": "ml", "cost-centre": ""}}, code=2
    )
    assert plan(policy, EAST | {"labels": {"team": "ml", "cost-centre": 7}})["cloud"] == "aws"


def test_only_places_with_a_disk_key_are_used(plan):
    policy = "require_disk_key: true"
    assert plan(policy, TWO_CLOUDS | {"gcp": {"disk_key": "k"}})["cloud"] == "gcp"
    assert "Add disk_key to the aws section" in plan(policy, TWO_CLOUDS, code=1)


def test_a_locked_machine_is_not_moved_to_meet_a_new_policy(plan, folder):
    machine = TWO_CLOUDS | {"gcp": {"disk_key": "k"}}
    plan("", machine)
    vmfit("lock", "teams/ml")
    assert "requires a disk key" in plan("require_disk_key: yes", machine, code=2)


def test_an_image_for_some_regions_closes_the_others_and_cannot_be_swapped(plan):
    policy = "images: {aws: {eu-west-1: ami-gold}}"
    assert plan(policy, {"clouds": "aws"})["region"] == "eu-west-1"
    assert "only for eu-west-1" in plan(policy, EAST, code=1)
    own = {"clouds": "aws", "regions": "eu-west-1", "aws": {"image": "ami-mine"}}
    assert "requires the image ami-gold" in plan(policy, own, code=1)


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("\ndiscounts: {amazon: 10%}", "vmfit-policy.yaml:2: discounts.amazon"),
        ("discounts: {aws/m6y: 10%}", "m6y"),
        ("standard_families: {gcp: [n2, n5x]}", "n5x"),
        ("images:\n  aws:\n    us-eats-1: ami-1", "vmfit-policy.yaml:3"),
        ("barred_regions: [chine]", "chine"),
        ("barred_types: [m6i.lrage]", "Did you mean m6i.large"),
        ("require_labels: [team]", "Did you mean required_labels"),
    ],
)
def test_a_slip_in_the_policy_is_an_error_and_not_a_wider_policy(plan, policy, words):
    assert words in plan(policy, {}, code=2)


def test_the_environment_can_name_the_policy(plan, folder, monkeypatch):
    monkeypatch.setenv("VMFIT_POLICY", str(folder.write("shared.yaml", "discounts: {gcp: 50%}")))
    assert plan("", TWO_CLOUDS)["cloud"] == "gcp"
    monkeypatch.setenv("VMFIT_POLICY", "missing.yaml")
    assert "Cannot read missing.yaml" in plan("", TWO_CLOUDS, code=2)


def test_a_variable_is_read_without_its_spaces(plan, folder, monkeypatch):
    monkeypatch.setenv("VMFIT_POLICY", " ")
    assert plan("discounts: {gcp: 50%}", TWO_CLOUDS)["cloud"] == "gcp"
    monkeypatch.setenv("HOME", str(folder.write("shared.yaml", "discounts: {gcp: 50%}").parent))
    monkeypatch.setenv("VMFIT_POLICY", " ~/shared.yaml\n")
    assert plan("", TWO_CLOUDS)["cloud"] == "gcp"


def test_the_pages_example(folder):
    policy, manifest = blocks("docs/reference/policy.md", "yaml")[:2]
    folder.write("vmfit-policy.yaml", policy)
    folder.write("machines.yaml", manifest)
    vmfit("lock")
    entry = folder.entries()["db"]
    assert (entry["placement"]["instance_type"], entry["image"]) == (
        "m7i.2xlarge",
        "ami-0123456789abcdef0",
    )
