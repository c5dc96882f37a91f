"""`vmfit block`, and the bad input of the deploying commands. No engine runs."""

import json
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from provider_lib import clock, resolve
from provider_lib.changes.change import NEW
from provider_lib.cli.main import main
from provider_lib.components.run import Report, attempted_path
from provider_lib.planner.planned_change import PlannedChange
from provider_lib.project.project import find_project
from tests.deploy.error_texts import (
    EXHAUSTED,
    NO_CAPACITY,
    NOT_SOLD,
    azure_native,
    azurerm,
    ec2,
    gce,
)

NO_G4DN = ec2(
    "InsufficientInstanceCapacity",
    NO_CAPACITY + "the Availability Zone you requested (us-west-2a).",
)
PULUMI_LOG = f"""\
Updating (aws):
 +  aws:ec2:Instance trainer-vm-us-west-2 **creating failed** error: InsufficientInstanceCapacity

Diagnostics:
  aws:ec2:Instance (trainer-vm-us-west-2):
    error: 1 error occurred:
    \t* {NO_G4DN}

  gcp:compute:Instance (db-vm-us-central1):
    error: {gce(EXHAUSTED)} A n2-standard-8 VM instance is currently
    unavailable in the us-central1-a zone.

  pulumi:pulumi:Stack (team-aws):
    error: update failed
"""
PULUMI_SCOPES = [
    # A zone's name means another zone in each account, so the type goes for the whole region.
    {"cloud": "aws", "region": "us-west-2", "instance_type": "g4dn.2xlarge"},
    {
        "cloud": "gcp",
        "region": "us-central1",
        "zone": "us-central1-a",
        "instance_type": "n2-standard-8",
    },
]


@pytest.fixture
def vmfit(project, monkeypatch):
    project.write(
        "machines.yaml", "machines: {web: {instance_type: m6i.large, regions: us-west-1}}"
    )
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def invoke(*arguments, code=0, input=None):
        result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return invoke


def scopes(blocks):
    return [{name: value for name, value in one["scope"].items() if value} for one in blocks]


def test_a_blocked_place_is_passed_over_until_it_is_cleared(vmfit):
    def planned_zone():
        return vmfit("plan", "--json")["machines"]["web"]["zone"]

    assert "Nothing is blocked" in vmfit("block")
    (added,) = vmfit("block", " AWS/us-west-1/USW1-AZ1/", "--for=30m", "--json")["added"]
    vmfit("block", "gcp", "--instance-type=N2-standard-4", "--spot")
    left = datetime.fromisoformat(added["expires"]) - clock.now()
    assert timedelta(minutes=25) < left <= timedelta(minutes=30)
    assert planned_zone() == "usw1-az3"
    listed = vmfit("block")
    assert "spot n2-standard-4 in gcp" in listed
    assert max(map(len, listed.splitlines())) <= 80

    assert "Cleared 1 block." in vmfit("block", "--clear", "aws/us-west-1")
    assert planned_zone() == "usw1-az1"
    assert len(vmfit("block", "--clear", "--json")["cleared"]) == 1


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda log: log,
        lambda log: "\ufeff" + log.replace("\n", "\r\n"),
        lambda log: "".join(
            f"2030-01-01T10:00:00.1Z \x1b[31m{line}\x1b[0m\n" for line in log.split("\n")
        ),
    ],
)
def test_a_log_from_another_machine_blocks_what_its_own_words_tell(vmfit, project, as_saved):
    (project.folder / "up.log").write_bytes(as_saved(PULUMI_LOG).encode())
    assert scopes(vmfit("block", "up.log", "--json")["added"]) == PULUMI_SCOPES
    pasted = vmfit("block", "--log=-", "--json", input=as_saved(PULUMI_LOG).encode())
    assert scopes(pasted["blocks"]) == PULUMI_SCOPES


def test_terraforms_framed_errors_are_told_apart(vmfit):
    quota = "exceeding approved Total Regional Cores quota. Location: EastUS2, Current Limit: 10"
    errors = (NO_G4DN, azurerm("OperationNotAllowed", quota))
    log = "".join(f"╷\n│ Error: {text[:70]}\n│ {text[70:]}\n╵\n" for text in errors)
    assert scopes(vmfit("block", "-", "--json", input=log)["added"]) == [
        PULUMI_SCOPES[0],
        {"cloud": "azure", "region": "eastus2", "quota": "Total Regional Cores"},
    ]


def diagnostics(resource, text, progress=""):
    return f"{progress}\nDiagnostics:\n  {resource}:\n    error: {text}\n"


SURPRISE = ec2("Surprise", "No m6i.large today.")
AZURE_VM = "azure-native:compute:VirtualMachine"
CLOSED = "The provided location 'eastus' is not permitted for subscription. List of permitted "


@pytest.mark.parametrize(
    ("log", "scope"),
    [
        (
            diagnostics("aws:ec2:Instance (web-vm-us-west-1)", SURPRISE),
            {"cloud": "aws", "region": "us-west-1", "instance_type": "m6i.large"},
        ),
        (
            diagnostics(f"{AZURE_VM} (web-vm-eastus)", azure_native("InvalidParameter", NOT_SOLD)),
            {"cloud": "azure", "region": "eastus", "instance_type": "Standard_D8s_v5"},
        ),
        (
            azure_native("DisallowedLocation", CLOSED + "regions is 'westus,australiasoutheast'."),
            {"cloud": "azure", "region": "eastus"},
        ),
        (
            ec2("InsufficientInstanceCapacity", "Insufficient capacity. m6i.large, us-west-1a"),
            {"cloud": "aws", "region": "us-west-1", "instance_type": "m6i.large"},
        ),
    ],
)
def test_a_log_blocks_what_was_asked_for_and_not_what_the_cloud_suggests(vmfit, log, scope):
    assert scopes(vmfit("block", "-", "--json", input=log)["added"]) == [scope]


def test_words_of_no_cloud_block_what_the_last_plain_run_tried(vmfit, project):
    planned = PlannedChange("web", resolve({"regions": "us-west-1"}).placements[0], NEW)
    path = attempted_path(find_project().records_folder, "aws")
    path.parent.mkdir(parents=True, exist_ok=True)
    Report(planned, ("urn:pulumi:aws::p::aws:ec2/instance:Instance::box",)).append_to(path)
    said = vmfit("block", "-", input=diagnostics("aws:ec2:Instance (box)", "Something broke."))
    assert "vmfit's maintainers" in said
    (block,) = scopes(vmfit("block", "--json")["blocks"])
    assert block["instance_type"] == planned.placement.instance_type


def test_a_damaged_record_of_the_last_plain_run_is_named(vmfit, project):
    path = attempted_path(find_project().records_folder, "aws")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{"key": "web"}\n')
    assert f"{path} is not as this vmfit writes it" in vmfit("block", "-", input=NO_G4DN, code=1)


def test_a_sandbox_whose_database_is_damaged_is_refused(vmfit, project, tmp_path):
    (tmp_path / "box").mkdir()
    (tmp_path / "box/clouds.db").write_text("Not a database. " * 100)
    said = vmfit("status", "--sandbox", str(tmp_path / "box"), code=2)
    assert "clouds.db: file is not a database" in said


@pytest.mark.parametrize(
    ("log", "code", "words"),
    [
        (diagnostics("aws:s3:Bucket (logs)", SURPRISE), 1, "outside vmfit's machines"),
        (f"╷\n│ Error: {SURPRISE}\n│   with aws_instance.mine,\n╵", 1, "outside vmfit's machines"),
        (
            diagnostics(
                "aws:ec2:Instance (web-vm-us-west-1)", SURPRISE.replace("creating", "updating")
            ),
            1,
            "a failed change",
        ),
        (
            diagnostics(
                f"{AZURE_VM} (web-vm-eastus)",
                azure_native("Surprise", "No."),
                f" ~  {AZURE_VM} web-vm-eastus **updating failed** error: No.",
            ),
            1,
            "a failed change",
        ),
        (SURPRISE, 2, "`vmfit block aws/REGION`"),
        (gce("The selected machine type (z9-old) is obsolete", 400), 2, "--instance-type TYPE"),
        ("all is well", 1, "no error that vmfit knows"),
        (ec2("UnauthorizedOperation", "with an explicit deny"), 1, "a company policy"),
        (ec2("InsufficientInstanceCapacity", "No room."), 2, "`vmfit block aws/REGION`"),
    ],
)
def test_a_log_that_gives_no_ground_blocks_nothing(vmfit, log, code, words):
    assert words in vmfit("block", "-", input=log, code=code)
    assert vmfit("block", "--json")["blocks"] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("block aws/us-east1", "Did you mean us-east-1"),
        ("block aws/us-east-1/us-east-1a", "use1-az1"),
        ("block oracle", "Give one of aws, azure, gcp"),
        ("block aws --for 10", "--for: '10' is not a length of time"),
        ("block aws --for 999999999d", "out of range"),
        ("block aws --instance-type m6i.larg", "Did you mean m6i.large"),
        ("block --log missing.log", "Cannot read missing.log"),
        ("block --spot", "need a place"),
        ("up --fail aws=stockout", "Add --sandbox"),
        ("up --sandbox box --fail aws", "cloud[/region[/zone]]=KIND"),
        ("up --sandbox box --engine tofu", "Pulumi only"),
        ("up --batch 2", "--batch needs --replace"),
        ("up --max-attempts 0", "--max-attempts"),
        ("up --deadline soon", "--deadline: 'soon' is not a length of time"),
        ("up --max-price-increase -5%", "--max-price-increase: '-5%' is not an increase"),
        ("preview --stack dev", "Give one of aws, azure, gcp"),
        ("preview --stack prod-aws --stack gcp", "the deployments default and prod"),
        ("destroy --deployment prod", "prod"),
    ],
)
def test_bad_input_names_the_cause_and_the_way_out(vmfit, arguments, words):
    assert words in vmfit(*arguments.split(), "--json", code=2)["error"]


def test_a_bad_manifest_or_none_stops_before_the_engine_runs(vmfit, project):
    project.write("machines.yaml", "machines: {web: {cpus: lots}}")
    assert "machines.yaml:1" in vmfit("up", "--yes", "--sandbox=box", code=2)
    (project.folder / "machines.yaml").unlink()
    assert "`vmfit init`" in vmfit("status", code=2)
