"""What the modules join in HCL is, byte for byte, what Python gives for the same values."""

import re
import shutil
import unicodedata

import pytest

from provider_lib.clouds import boot, cloud_named
from provider_lib.clouds.groups import Members
from provider_lib.placement import Placement
from provider_lib.spec.options import MachineOptions
from provider_lib.terraform.module_settings import ModuleSettings
from tests.support import SSH_KEY
from tests.terraform import batch
from tests.terraform.harness import MODULES, planned
from tests.terraform.own_roots import OwnRoot, module

pytestmark = pytest.mark.terraform

ODD_KEY = SSH_KEY.replace(" test", ' \t Zoë  "<ops>&" \\ 世界🌍 \n')
LETTERS = "".join(
    letter
    for start in (0xC0, 0x1E00, 0x390, 0x2160, 0x3050, 0xAC00, 0xFB00, 0xFF10, 0x1D400)
    for letter in map(chr, range(start, start + 18))
    if unicodedata.name(letter, "") and unicodedata.is_normalized("NFC", letter)
)
LABELS = {
    " Cost Centre ": " R&D/Zürich ",
    "AWS:mine<?>": "x" * 300,
    "9 lives": "é" * 120,
    "Name": "q\u0307 İß 🌍",
    "k" * 600: "",
    "é" * 300: "x世🌍" * 50,
    "fits": "é" * 128,
    "note ${x}": batch.HOSTILE,
    **{f"letters{at}": LETTERS[at : at + 18] for at in range(0, len(LETTERS), 18)},
}
ACCESS = {"ports": [22, "53/udp"], "allow_from": [" 10.1.2.3, 10.0.0.0/8", "", "10.1.2.3/32"]}
MOUNTED = {"data_disks": [{"size": 20, "mount": "/data"}]}
MIME = 'mime-VERSION: 1.0\nContent-Type: multipart/mixed; boundary="b"\n\n--b\n\né\n--b--\n'


def cases(cloud):
    own = {cloud: batch.OWN[cloud]}
    return {
        "bare": {},
        "ascii": {"user_data": "#cloud-config\nruncmd: ['echo $1 \\0 @TABLE@']", **MOUNTED},
        "mime": {"user_data": MIME, **MOUNTED},
        batch.HOSTILE_NAME: {
            "user_data": "\ufeff\u00a0\r\n" + batch.USER_DATA.replace("\n", "\r\n") + "世界🌍" * 40,
            "ssh_public_key": ODD_KEY,
            "labels": LABELS,
            **ACCESS,
            **MOUNTED,
        },
        "own": {"user_data": batch.USER_DATA, "data_disks": [20], **own},
        "group": {
            "fleet": {"count": 2, "managed": True},
            "user_data": batch.USER_DATA,
            "ssh_public_key": ODD_KEY,
            "labels": {"Team": "Ünï"},
            **MOUNTED,
            **own,
        },
    }


def in_python(name, fields, entry, cloud):
    """The settings that a generated root would have for this entry's placements."""
    settings = entry["settings"]
    placed, record = (
        Placement.from_dict(settings["placement"]),
        (settings["group"] or {}).get("record"),
    )
    group = record and Members(record["instance_types"], record["count"], record["zones"])
    layout = ModuleSettings(
        name, name, placed, {} if group else {0: placed}, bool(group), group=group
    )
    options = {field: fields[field] for field in fields.keys() & MachineOptions.model_fields}
    return layout.settings(settings["scope"], MachineOptions.parse(options))


@pytest.mark.parametrize(
    ("cloud", "binary"), [("aws", "terraform"), ("gcp", "tofu"), ("azure", "terraform")]
)
def test_every_resource_is_planned_as_from_pythons_settings(tmp_path, clouds, cloud, binary):
    common = {"regions": batch.REGIONS[cloud], "ssh_public_key": SSH_KEY}
    every = {name: common | fields for name, fields in cases(cloud).items()}
    text = "".join(
        module(f"hcl{n}", cloud, name=name, **every[name]) for n, name in enumerate(every)
    )
    root = OwnRoot(tmp_path, clouds.environment, cloud, text, binary)
    root.lock()
    for n, (name, fields) in enumerate(every.items()):
        text += module(f"py{n}", cloud, locked=in_python(name, fields, root.entries()[name], cloud))
    root.write(text)
    root.run("get")
    # git may check the script out with other line ends.
    script = root.folder / f"vmfit/{cloud}/boot-{boot.VERSION}.sh"
    script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))

    resources = planned(root.plan())

    joined, expected = (
        {
            at.replace(side, "", 1): one
            for at, one in resources.items()
            if at.startswith(side) and "terraform_data" not in at
        }
        for side in ("module.hcl", "module.py")
    )
    assert len(expected) > 2 * len(every)
    assert joined.keys() == expected.keys()
    for address in expected:
        assert joined[address] == expected[address], address


def test_a_tpus_startup_script(tmp_path, clouds):
    """There is no google-beta provider here, so the module is planned without its VM."""
    fields = {"accelerators": "tpu-v5litepod-8", "regions": "us", "user_data": batch.USER_DATA}
    root = OwnRoot(tmp_path, clouds.environment, "gcp", module("tpu", "gcp-tpu", **fields))
    copy = shutil.copytree(MODULES / "gcp-tpu", tmp_path / "vmfit/gcp-tpu")
    shutil.copy(MODULES / "gcp/versions.tf", copy)
    main = (copy / "main.tf").read_text()
    metadata = re.search(r"\n  metadata += (.*)", main)[1]
    stand_in = (
        f'resource "terraform_data" "vm" {{\n for_each = local.machines\n input = {metadata}\n}}\n'
    )
    main = re.sub(r'(?s)resource "google_tpu_v2_vm".*?\n}\n', lambda _: stand_in, main)
    (copy / "main.tf").write_text(
        main.replace("in google_tpu_v2_vm.vm", "in {}").replace("google_tpu_v2_vm.vm", "{}")
    )
    root.lock()

    sent = planned(root.plan())['module.tpu.terraform_data.vm["0"]']["input"]

    expected = in_python("vm", fields, root.entries()["vm"], "gcp")["machines"]["0"]["tpu"]
    assert sent == expected["metadata"]


def test_what_the_cloud_would_refuse_fails_the_plan_by_name_and_quotes_no_value(tmp_path, clouds):
    private = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2"
    too_many = {f"k{n}": "" for n in range(cloud_named("gcp").names.LABELS.most_given + 1)}
    refused = {
        "ssh_public_key: this is a private key": {"ssh_public_key": private},
        "ssh_public_key: this is not one whole": {"ssh_public_key": SSH_KEY[:60]},
        "labels: names that start with vmfit-": {"labels": {"team": "a", "VMFIT.x": "hunter2"}},
        "labels: two names are the same": {"labels": {"team": "a", "Team": "hunter2"}},
        "labels: there are too many": {"labels": too_many},
        "labels: the policy requires team": {"labels": {"team": " "}},
        "allow_from: each must be": {"allow_from": "10.1.2.3/8"},
        "allow_from: each must be an IPv4": {"allow_from": ["::/0"]},
        "user_data is 26": {"user_data": "hunter2" * 37_000},
        "gcp.extra: this module cannot pass on vm.zone": {"gcp": {"extra": {"vm": {"zone": "x"}}}},
    }
    (tmp_path / "vmfit-policy.yaml").write_text("required_labels: team")
    text = "".join(
        module(f"m{n}", "gcp", name=f"name{n}", **{"labels": {"team": "ml"}} | fields)
        for n, fields in enumerate(refused.values())
    )
    root = OwnRoot(tmp_path, clouds.environment, "gcp", text)

    said = " ".join(root.lock(code=1).stderr.split())

    assert [words for n, words in enumerate(refused) if f"name{n}: {words}" not in said] == []
    assert "hunter2" not in said
    assert not root.file.exists()
