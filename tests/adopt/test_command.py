"""`vmfit adopt`, up to the files that it writes."""

import json

import pytest
import yaml
from click.testing import CliRunner

from provider_lib.cli.main import main
from tests.adopt import listings
from tests.adopt.listings import aws_instance, aws_instances, azure_vm, gcp_instance, write
from tests.docs_examples import blocks


@pytest.fixture
def vmfit(project, monkeypatch):
    monkeypatch.chdir(project.folder)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, [*arguments, "--json"], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout)

    return run


def manifest_of(project):
    return (project.folder / "machines.yaml").read_bytes().decode()


def test_each_clouds_vm_becomes_an_entry_that_plans_as_it_runs(project, vmfit):
    adopted = vmfit("adopt", *listings.write_all(project))["machines"]
    entries = yaml.safe_load(manifest_of(project))["machines"]
    (documented,) = blocks("docs/reference/adoption.md", "yaml")
    assert entries["db"] == yaml.safe_load(documented)["machines"]["db"]
    render = entries["render"]
    assert (render["accelerators"], render["spot"], render["on_interruption"]) == (
        "T4:1",
        True,
        "stop",
    )
    assert render["labels"] == {"team": "film"}
    assert entries["build"]["azure"]["adopted"] == {
        "vm": listings.AZURE_VM,
        "nic": listings.AZURE_CARD,
    }
    assert "hush" not in manifest_of(project) + (project.folder / "vmfit.lock").read_text()

    planned = vmfit("plan")["machines"]
    assert planned == {name: each["placement"] for name, each in adopted.items()}
    assert {
        name: (it["instance_type"], it["boot_disk"]["type"]) for name, it in planned.items()
    } == {
        "build": ("Standard_D4s_v3", "Premium_LRS"),
        "db": ("m5.xlarge", "gp2"),
        "render": ("n1-standard-8", "pd-ssd"),
    }
    assert planned["db"]["price"]["machine"] == 0.192
    vmfit("lock", "--check")


def test_the_list_of_vms_alone_is_enough_and_a_second_run_changes_nothing(project, vmfit):
    files = write(project, aws=aws_instances(), gcp=[gcp_instance()], azure=azure_vm())
    adopted = vmfit("adopt", *files, files[0])["machines"]
    assert "describe-volumes" in adopted["db"]["notes"][0]
    assert "disk_size" not in adopted["db"]["entry"]
    assert vmfit("plan")["machines"].keys() == {"build", "db", "render"}

    before = manifest_of(project)
    again = vmfit("adopt", *files)
    assert (again["machines"], len(again["skipped"])) == ({}, 3)
    assert manifest_of(project) == before


def test_a_reserved_vm_keeps_its_reservation(project, vmfit):
    target = {"CapacityReservationTarget": {"CapacityReservationId": "cr-0123456789abcdef0"}}
    listing = aws_instances(aws_instance(CapacityReservationSpecification=target))
    vmfit("adopt", *write(project, aws=listing))
    assert vmfit("plan")["machines"]["db"]["reservation"]["id"] == "cr-0123456789abcdef0"


def test_an_older_cli_gets_its_zone_id_from_the_subnets(project, vmfit):
    old = aws_instance(Placement={"AvailabilityZone": "us-east-1a"})
    subnets = {"Subnets": [{"SubnetId": old["SubnetId"], "AvailabilityZoneId": "use1-az6"}]}
    files = write(project, aws=[[old]], subnets=subnets)
    (refusal,) = vmfit("adopt", files[0], code=1)["refused"]
    assert refusal["field"] == "Placement.AvailabilityZoneId"
    assert "describe-subnets" in refusal["reason"]
    assert vmfit("adopt", *files)["machines"]["db"]["placement"]["zone"] == "use1-az6"


@pytest.mark.parametrize(
    ("listing", "field"),
    [
        (aws_instance(Platform="windows"), "Platform"),
        (aws_instance(InstanceType="z9.huge"), "InstanceType"),
        (aws_instance(InstanceType=7), "InstanceType"),
        (aws_instance(SubnetId=None), "SubnetId"),
        (aws_instance(NetworkInterfaces=[{}, {}]), "NetworkInterfaces"),
        (aws_instance(Placement={"Tenancy": "host"}), "Placement.Tenancy"),
        (
            aws_instance(Tags=[{"Key": "aws:autoscaling:groupName", "Value": "web"}]),
            "Tags.aws:autoscaling:groupName",
        ),
        (
            gcp_instance(machineType="zones/us-central1-a/machineTypes/n2-custom-6-9216"),
            "machineType",
        ),
        (
            gcp_instance(
                metadata={"items": [{"key": "created-by", "value": "instanceGroupManagers/a"}]}
            ),
            "metadata.created-by",
        ),
        (
            gcp_instance(labels={"goog-dataproc-cluster-name": "etl"}),
            "labels.goog-dataproc-cluster-name",
        ),
        (gcp_instance(labels={"goog-gke-node": ""}), "labels.goog-gke-node"),
        (
            gcp_instance(metadata={"items": [{"key": "dataproc-role", "value": "Worker"}]}),
            "metadata.dataproc-role",
        ),
        (
            aws_instance(Tags=[{"Key": "aws:elasticmapreduce:job-flow-id", "Value": "j-1"}]),
            "Tags.aws:elasticmapreduce:job-flow-id",
        ),
        (
            aws_instance(
                BlockDeviceMappings=[
                    {
                        "DeviceName": "/dev/sdk",
                        "Ebs": {"VolumeId": "v", "DeleteOnTermination": True},
                    }
                ]
            ),
            "BlockDeviceMappings.Ebs.DeleteOnTermination",
        ),
        (gcp_instance(disks=[{"source": "disks/data", "autoDelete": True}]), "disks.autoDelete"),
        (
            azure_vm(
                storageProfile={
                    "dataDisks": [{"deleteOption": "Delete", "managedDisk": {"id": "d"}}]
                }
            ),
            "storageProfile.dataDisks.deleteOption",
        ),
        (azure_vm(virtualMachineScaleSet={"id": "set"}), "virtualMachineScaleSet"),
        (
            azure_vm(storageProfile={"osDisk": {"osType": "Windows"}}),
            "storageProfile.osDisk.osType",
        ),
    ],
)
def test_a_vm_is_refused_with_its_field_and_the_others_are_adopted(project, vmfit, listing, field):
    good = aws_instance(InstanceId="i-0fffffffffffffff0", Tags=[{"Key": "Name", "Value": "good"}])
    result = vmfit("adopt", *write(project, mixed=[listing, good]), code=1)
    assert [vm["field"] for vm in result["refused"]] == [field]
    assert list(yaml.safe_load(manifest_of(project))["machines"]) == ["good"]


def test_a_vm_that_another_state_holds_is_adopted_with_a_note(project, vmfit):
    listing = gcp_instance(labels={"goog-terraform-provisioned": "true"})
    (adopted,) = vmfit("adopt", *write(project, gcp=[listing]))["machines"].values()
    assert "Terraform made render. Take it out of that state" in " ".join(adopted["notes"])


def test_the_teams_policy_refuses_a_vm_and_nothing_is_written(project, vmfit):
    project.write("vmfit-policy.yaml", "required_labels: [owner]")
    (refusal,) = vmfit("adopt", *write(project, aws=aws_instances()), code=1)["refused"]
    assert (refusal["field"], "owner" in refusal["reason"]) == ("labels", True)
    assert not (project.folder / "machines.yaml").exists()


def test_names_never_collide_and_what_needs_no_adopting_is_skipped(project, vmfit):
    def named(number, name, **changes):
        tags = [{"Key": "Name", "Value": name}, *changes.pop("Tags", [])]
        return aws_instance(InstanceId=f"i-{number:017}", Tags=tags, **changes)

    project.write("machines.yaml", "machines: {mine: {}}\nfleets: {pool: {count: 1}}")
    listing = aws_instances(
        *(named(number, name) for number, name in enumerate(["a", "a", "mine", "pool-3", "no"])),
        named(5, ""),
        named(6, "x: [y] # 'z'"),
        named(7, "ours", Tags=[{"Key": "vmfit-machine", "Value": "ours"}]),
        named(8, "gone", State={"Name": "terminated"}, SubnetId=None),
    )
    result = vmfit("adopt", *write(project, aws=listing))
    assert [vm["name"] for vm in result["skipped"]] == ["ours", "gone"]
    assert len(result["machines"]) == 7
    assert {"no", "i-00000000000000005", "x: [y] # 'z'"} < result["machines"].keys()
    assert vmfit("plan")["machines"].keys() == {"mine", *result["machines"]}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "machines:  # none yet\nlimits: {budget: 9}\n",
        "machines: {}\n",
        "machines: []\n",
        "Machines:\r\n    web: &web {cpus: 2}\r\n    api: *web  # as web\r\n\r\n# the end\r\n",
        '{"machines": {"web": {"cpus": 2}}}',
        '{\n\t"machines": {\n\t\t"web": {"cpus": 2}\n\t}\n}\n',
        "machines:\n  web: {cpus: 2}\t# after a tab\n",
        "---\nmachines:\n  web: {cpus: 2}\n---\n",
        "machines:\n  web:\n    user_data: |\n      #!/bin/sh\n      # the end\n",
        "machines:\n  web:\n    cpus: 2\n    labels:\nfleets: {}",
        "defaults: {spot: true, cpus: 64, labels: {a: b}, aws: {identity: x, image: ami-1}}\n",
    ],
)
def test_a_manifest_keeps_its_text_and_its_defaults_do_not_reach_the_vm(project, vmfit, text):
    (project.folder / "machines.yaml").write_bytes(text.encode())
    before = vmfit("plan")["machines"] if text[:1] not in "#" else {}
    adopted = vmfit("adopt", *write(project, aws=aws_instances()))["machines"]
    assert vmfit("plan")["machines"] == before | {"db": adopted["db"]["placement"]}
    after = iter(manifest_of(project))
    assert all(character in after for character in text.replace("[]", ""))


def test_a_manifest_that_cannot_be_edited_is_left_as_it_is(project, vmfit):
    text = "machines:\n  a: &twice {cpus: 2}\n  b: &twice {cpus: 4}\n"
    project.write("machines.yaml", text)
    assert "--dry-run" in vmfit("adopt", *write(project, aws=aws_instances()), code=2)["error"]
    assert manifest_of(project) == text


def test_a_vm_joins_one_deployment_alone(project, vmfit):
    project.write("machines.yaml", "machines: {}\ndeployments:\n  dev: {}\n  prod:\n")
    aws, gcp = write(project, aws=aws_instances(), gcp=[gcp_instance()])
    vmfit("adopt", aws)
    vmfit("adopt", aws, gcp, "--deployment", "prod")
    assert {
        deployment: list(vmfit("plan", "--deployment", deployment)["machines"])
        for deployment in ("default", "dev", "prod")
    } == {"default": ["db"], "dev": [], "prod": ["render"]}


def test_only_and_dry_run(project, vmfit):
    files = listings.write_all(project)
    result = vmfit(
        "adopt", *files, "--only", "RENDER", "--only", "i-0123456789abcdef0", "--dry-run"
    )
    assert list(result["machines"]) == ["db", "render"]
    assert sorted(path.name for path in project.folder.iterdir()) == sorted(files)
    assert "Did you mean render?" in vmfit("adopt", *files, "--only", "rendr", code=2)["error"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not JSON"),
        ("NAME  ZONE\nweb   us-east1-b", "--format=json"),
        ("[" * 100_000, "is not JSON"),
        ("[]", "There is no VM in list.json"),
        ('{"Reservations": []}', "There is no VM in list.json"),
        ('{"Reservations": 3}', "list.json: Reservations: 3 is not"),
        ('[{"name": "web"}]', "not a listing that vmfit knows"),
        ('["i-0123456789abcdef0"]', "not a listing that vmfit knows"),
        ('[{"kind": "compute#instance"}]', "selfLink: it is missing"),
    ],
    ids=range(9),
)
def test_a_file_that_is_no_listing_is_bad_input(project, vmfit, text, message):
    project.write("list.json", text)
    assert message in vmfit("adopt", "list.json", code=2)["error"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("disk_size: 8", "disk_size: 80", "only the type of an adopted VM can change"),
        ("m5.xlarge", "m7g.xlarge", "This needs a new VM"),
        ("public_ip: false", "spot: true", "remove `adopted`"),
        ("machines:", "fleets:", "a fleet cannot adopt"),
    ],
)
def test_a_change_that_an_adopted_vm_would_not_follow_is_refused(project, vmfit, old, new, message):
    vmfit("adopt", *write(project, aws=aws_instances(), volumes=listings.aws_volumes()))
    changed = (
        manifest_of(project)
        .replace(old, new)
        .replace("fleets:\n  db:", "fleets:\n  db:\n    count: 2")
    )
    project.write("machines.yaml", changed)
    assert message in vmfit("plan", code=2)["error"]


def test_two_entries_cannot_adopt_one_vm(project, vmfit):
    vmfit("adopt", *write(project, aws=aws_instances()))
    project.write(
        "machines.yaml", manifest_of(project).replace("db:", "db: &db", 1) + "  twin: *db"
    )
    assert "is already the VM of db" in vmfit("plan", code=2)["error"]


def _spoiled(value, junk):
    """Copies of a listing, each with junk in place of one of its values."""
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    for key, inner in entries:
        below = _spoiled(inner, junk) if isinstance(inner, dict | list) else ()
        for replacement in (junk, *below):
            copy = value.copy()
            copy[key] = replacement
            yield copy


@pytest.mark.parametrize("junk", [None, "x", -1, [None], {"a": []}], ids=str)
def test_no_spoiled_listing_gives_a_traceback(project, monkeypatch, junk):
    monkeypatch.chdir(project.folder)
    for listing in (
        [aws_instance(), listings.aws_volumes()],
        [gcp_instance(), *listings.gcp_disks()],
        [azure_vm(), *listings.azure_cards()],
    ):
        for spoiled in _spoiled(listing, junk):
            arguments = ["adopt", *write(project, spoiled=spoiled), "--dry-run", "--json"]
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert ("error" in json.loads(result.stdout)) == (result.exit_code == 2)


def test_listings_are_read_as_windows_powershell_saves_them(project, vmfit):
    usage = [{"name": {"value": "cores"}, "limit": "20", "currentValue": "0"}]
    for name, listing in {"vms.json": [azure_vm()], "usage.json": usage}.items():
        (project.folder / name).write_text(json.dumps(listing, indent=2), "utf-16", newline="\r\n")
    assert list(vmfit("adopt", "vms.json")["machines"]) == ["build"]
    (quota,) = vmfit("quotas", "import", "usage.json", "--region", "eastus")["limits"]["quotas"]
    assert quota["vcpus"] == 20
