"""In a team's own root, a disk that the same apply makes."""

import pytest

from tests.providers.features import REGIONS
from tests.providers.teams import make_snapshot
from tests.support import EVERY_CASE, SSH_KEY
from tests.terraform.own_roots import OwnRoot
from tests.terraform.test_restores import made_from

pytestmark = pytest.mark.terraform

# The type, its arguments, and the entry's place.
THEIRS = {
    "aws": ("aws_ebs_volume", 'availability_zone = "ZONE"\n  size = 10', 'zone = "use1-az2"'),
    "gcp": (
        "google_compute_disk",
        'name = "theirs"\n  zone = "us-central1-f"\n  size = 10',
        'zone = "us-central1-f"',
    ),
    "azure": (
        "azurerm_managed_disk",
        'name = "theirs"\n  resource_group_name = "team"\n  location = "eastus"\n  zone = "2"\n'
        '  storage_account_type = "Premium_LRS"\n  create_option = "Empty"\n  disk_size_gb = 10',
        'zone = "2", region = "eastus"',
    ),
}
ROOT = """
resource "{kind}" "theirs" {{
  {arguments}
}}

resource "terraform_data" "snapshot" {{
  input = "{snapshot}"
}}

module "db" {{
  source         = "./vmfit/{cloud}"
  ssh_public_key = "{key}"
  data_disks = [
    {{ size = 50, from_snapshot = terraform_data.snapshot.output, region = "{region}" }},
    {{ name = "given", mount = "/given", id = {kind}.theirs.id, {place} }},
    null,
    20,
  ]
}}

output "ids" {{
  value = merge(module.db.data_disk_ids, {{ theirs = {kind}.theirs.id }})
}}
"""
CASES = [("gcp", "tofu"), ("aws", "terraform"), ("azure", "terraform")]


def own_root(folder, clouds, cloud, binary, snapshot, place=None):
    kind, arguments, its_place = THEIRS[cloud]
    zones = clouds.aws.ec2().describe_availability_zones()
    zone = next(one.name for one in zones if one.zone_id == "use1-az2")
    text = ROOT.format(
        kind=kind,
        arguments=arguments.replace("ZONE", zone),
        place=its_place if place is None else place,
        **{"cloud": cloud, "region": REGIONS[cloud], "key": SSH_KEY, "snapshot": snapshot},
    )
    return OwnRoot(folder, clouds.environment, cloud, text, binary)


@pytest.mark.parametrize(("cloud", "binary"), CASES if EVERY_CASE else CASES[:1])
def test_one_apply_makes_and_attaches_it_and_the_file_stays_fresh(tmp_path, clouds, cloud, binary):
    clouds.environment["REQUESTS_CA_BUNDLE"] = clouds.environment["SSL_CERT_FILE"]
    snapshot = make_snapshot(cloud, clouds)
    root = own_root(tmp_path, clouds, cloud, binary, snapshot)
    root.lock()
    root.apply()

    ids = root.outputs()["ids"]
    assert ids.keys() == {"disk-0", "given", "disk-2", "theirs"}
    assert ids["given"] == ids["theirs"]
    assert made_from(cloud, clouds) == [snapshot]
    assert root.changes() == {}
    root.lock("--check")
    listed = root.vmfit("disks", "--engine", binary, "--json").json["disks"]
    (given,) = (one for one in listed if one["name"] == "given")
    assert (given["id"].lower(), given["state"]) == (ids["theirs"].lower(), "attached")

    changes = root.cloud_changes(f"-replace={THEIRS[cloud][0]}.theirs")
    ours = {at.split(".")[3]: action for at, action in changes.items() if "module." in at}
    # On EC2 the VM is stopped for the old volume, and its new user data starts it again.
    restart = {'vm["0"]': "update"} if cloud == "aws" else {}
    assert ours == {'attachment["0/disk-1"]': "replace"} | restart


def test_without_its_zone_the_error_asks_for_it(tmp_path, clouds):
    root = own_root(tmp_path, clouds, "gcp", "tofu", "global/snapshots/monday", place="")
    assert "if a plain zone is beside it" in " ".join(root.lock(code=2).stderr.split())
