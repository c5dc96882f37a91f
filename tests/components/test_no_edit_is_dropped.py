"""An edit takes effect or is refused: a disk's key, user data, and a provider's region."""

import json

import pulumi
import pytest

from provider_lib import Machine
from provider_lib.clouds import boot
from provider_lib.sandbox.properties import dig
from tests.components.helpers import CONFIG, HOMES, changed, held, said
from tests.life import Life
from tests.support import SSH_KEY

KEYS = {
    "aws": "arn:aws:kms:us-east-1:111122223333:key/new",
    "gcp": "projects/team/locations/us/keyRings/disks/cryptoKeys/new",
    "azure": "/subscriptions/1/resourceGroups/team/providers/Microsoft.Compute/sets/new",
}
PROGRAM = f"""
import pulumi, pulumi_aws as aws
from provider_lib import Machine

edits = pulumi.Config().get_object("edits") or []
script = "#!/bin/sh\\necho " + ("two" if "script" in edits else "one")
for cloud, key in {KEYS}.items():
    if f"late-key-{{cloud}}" in edits:
        block = {{"disk_key": pulumi.Output.from_input(key)}}
    else:
        block = {{"disk_key": key if f"key-{{cloud}}" in edits else None}}

    Machine(f"keyed-{{cloud}}", {{"clouds": cloud, cloud: block}}, data_disks=[50])

disk = {{"size": 50, "mount": "/data" if "mount" in edits else None}}
for cloud in ("aws", "gcp"):
    labels = {{"team": "new" if "mount" in edits else "old"}}
    Machine(f"plain-{{cloud}}", clouds=cloud, user_data=script, data_disks=[disk], labels=labels)
    secret = pulumi.Output.secret(script)
    Machine(f"secret-{{cloud}}", clouds=cloud, user_data=secret, data_disks=[disk])
Machine("tpu", regions="us-west4", accelerators="tpu-v5litepod-8", user_data=script)

region = "eu-west-1" if "provider" in edits else "eu-central-1"
opts = pulumi.ResourceOptions(providers=[aws.Provider("eu", region=region)])
Machine("european", clouds="aws", regions="eu-central-1" if "stay" in edits else None, opts=opts)
"""
SCRIPTED = [f"{kind}-{cloud}" for kind in ("plain", "secret") for cloud in ("aws", "gcp")]

life = Life()


def edit(project, *edits):
    project.configure(CONFIG | {"team:edits": list(edits)})


def on_engine(test):
    return pytest.mark.pulumi(pytest.mark.long(test))


@life.stage
def up(project):
    project.program(PROGRAM, CONFIG)
    project.up()


@life.stage
def refused(project):
    results = {}
    for name in ("key-aws", "key-gcp", "late-key-aws", "provider"):
        edit(project, name)
        results[name] = project.up(code=255)
    edit(project, *(f"key-{cloud}" for cloud in KEYS))
    policy = project.write("vmfit-policy.yaml", "require_disk_key: true")
    results["policy"] = project.vmfit("up", "--yes", "-s", "dev", "--replace", "keyed-aws", code=2)
    policy.unlink()
    return results


@life.stage
def mounted(project):
    edit(project, "mount", "key-azure", "provider", "stay")
    return project.up()


@life.stage
def rescripted(project):
    edit(project, "mount", "key-azure", "provider", "stay", "script")
    return project.up()


@on_engine
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("key-aws", "aws.disk_key: data disk 0 was made with no key of yours"),
        ("key-gcp", "gcp.disk_key: data disk 0 was made with no key of yours"),
        ("late-key-aws", "aws.disk_key: data disk 0 was made with no key of yours"),
        ("policy", "the policy requires a disk key, but data disk 0 has none"),
        ("provider", "it runs in eu-central-1, but its aws provider is for eu-west-1"),
    ],
)
def test_what_cannot_take_effect_is_refused(refused, name, words):
    assert words in " ".join(refused.result[name].output.split())
    assert "Traceback" not in refused.result[name].output
    assert refused.new_calls == []


@on_engine
def test_azure_gives_a_disk_its_new_key_in_place(up, mounted):
    [before], [after] = (held(stage, "keyed-azure-disk") for stage in (up, mounted))
    assert after.serial == before.serial
    assert dig(after.inputs, "encryption.diskEncryptionSetId") == KEYS["azure"]


@on_engine
def test_a_machine_goes_to_its_providers_region_and_its_spec_keeps_it_there(up, mounted):
    assert up.sandbox.vm("european").region == "eu-central-1"
    assert mounted.sandbox.vm("european").serial == up.sandbox.vm("european").serial


@on_engine
@pytest.mark.parametrize("name", SCRIPTED)
def test_a_new_mount_keeps_the_vm_and_new_user_data_gets_a_new_one(mounted, rescripted, name):
    vm = f"{name}-vm-{HOMES[name.rpartition('-')[2]]}"
    assert changed(mounted.result)[vm] == "update"
    assert changed(rescripted.result)[vm] == "replace"
    assert held(rescripted, f"{name}-disk")[0].serial == held(mounted, f"{name}-disk")[0].serial


@on_engine
def test_a_tpu_vm_is_replaced_for_new_user_data(mounted, rescripted):
    assert "tpu-vm-us-west4" not in changed(mounted.result)
    assert changed(rescripted.result)["tpu-vm-us-west4"] == "replace"


@on_engine
def test_a_new_label_reaches_the_boot_disk_or_says_that_it_does_not(mounted):
    assert "The boot disk keeps the labels" in said(mounted.result, "plain-aws")
    assert "The boot disk keeps the labels" not in said(mounted.result, "secret-aws")
    on_gcp = mounted.sandbox.vm("plain-gcp").inputs
    assert dig(on_gcp, "bootDisk.initializeParams.labels.team") == "new"


SCRIPTS = [
    None,
    "#!/bin/sh\necho one",
    "#!/bin/sh\necho one\n",
    "#!/bin/sh\necho é",
    "MIME-Version: 1",
]


@pytest.mark.parametrize(
    "ours", [None, boot.installer("aws", "owner ubuntu\n")], ids=["bare", "ours"]
)
def test_the_users_part_of_what_was_sent_is_told_from_ours(ours):
    for sent in SCRIPTS:
        carried = [one for one in SCRIPTS if boot.carries(boot.cloud_init(ours, sent), one)]
        assert carried == [sent]


@pytest.mark.parametrize(("cloud", "code"), [("aws", 2), ("gcp", 2), ("azure", 0)])
def test_diff_refuses_the_key_that_up_would(project, cloud, code):
    entry = {"clouds": cloud, "data_disks": [50], "ssh_public_key": SSH_KEY}
    for name, block in (("a.yaml", {}), ("b.yaml", {cloud: {"disk_key": KEYS[cloud]}})):
        project.write(name, json.dumps({"machines": {"db": entry | block}}))
    result = project.vmfit("diff", "a.yaml", "b.yaml", code=code)
    assert ("a disk's key cannot change" in " ".join(result.output.split())) == bool(code)


def provider_of(cloud):
    if cloud == "aws":
        return pulumi.ProviderResource("aws", "eu", {"region": "eu-central-1"})
    if cloud == "gcp":
        return pulumi.ProviderResource("gcp", "eu", {"region": None, "zone": "europe-west4-a"})
    return pulumi.ProviderResource("azure-native", "eu", {"location": "UK South"})


@pytest.mark.parametrize(
    ("cloud", "config", "fields", "expected"),
    [
        ("aws", {"vmfit:clouds": "aws"}, {}, "eu-central-1"),
        ("aws", {}, {}, "eu-central-1"),
        ("aws", {"aws:region": "us-east-1"}, {}, "eu-central-1"),
        ("aws", {"vmfit:regions": "us"}, {"clouds": "aws"}, "eu-central-1"),
        ("aws", {"vmfit:clouds": "aws"}, {"regions": "sa-east-1"}, "sa-east-1"),
        ("aws", {"gcp:region": "us-east1"}, {}, "us-east1"),
        ("gcp", {}, {}, "europe-west4"),
        ("azure", {"vmfit:sshPublicKey": SSH_KEY}, {}, "uksouth"),
    ],
)
@pytest.mark.parametrize("through_a_parent", [False, True])
def test_a_provider_object_says_where_unless_the_spec_does(
    vmfit_stack, tmp_path, monkeypatch, cloud, config, fields, expected, through_a_parent
):
    monkeypatch.chdir(tmp_path)

    def program():
        opts = pulumi.ResourceOptions(providers=[provider_of(cloud)])
        if through_a_parent:
            opts = pulumi.ResourceOptions(parent=pulumi.ComponentResource("a:b:C", "c", None, opts))
        Machine("db", cpus=2, opts=opts, **fields)

    assert vmfit_stack(program, config).machines["db"].region == expected
