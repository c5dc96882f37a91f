"""Whose disks and snapshots are whose, by their labels alone, and what a cloud's no does."""

import json
import shutil
from dataclasses import dataclass, field, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provider_lib.clouds import CLOUDS, cloud_named, disk_marks
from provider_lib.clouds.disk_marks import Whose
from provider_lib.clouds.request import LaunchRequest
from provider_lib.deploy.driver import Acting
from provider_lib.deploy.rollout import Rollout
from provider_lib.errors import VmfitError
from provider_lib.operate.controls import controls_for
from provider_lib.operate.data import Data
from provider_lib.operate.data_report import snapshot_keys
from provider_lib.placement import TIERS, Disk
from provider_lib.project.project import find_project
from provider_lib.sandbox import Fault
from provider_lib.sandbox.standins import stand_in_of
from provider_lib.sandbox.standins.base import CloudError
from provider_lib.spec.disks import DataDisk
from provider_lib.state.stack import StackState
from provider_lib.store.keys import fleet_of, member_key, name_of
from tests.resources.harness import request
from tests.support import REPO

each_cloud = pytest.mark.parametrize("cloud", CLOUDS)
REGIONS = {"aws": "eu-west-1", "gcp": "europe-west4", "azure": "westeurope"}
SNAPSHOTS = "*:Snapshot"


@dataclass
class EmptyStack:
    name: str = "dev"
    cloud: str | None = None
    state: StackState = field(default_factory=StackState)

    def read(self):
        pass

    def acting(self, cloud):
        return Acting("pulumi")

    def deployment_scopes(self):
        return [f"team/{self.name}"]


def data_of(project, stack="dev", **manifest):
    if manifest:
        project.write("machines.yaml", json.dumps(manifest))
    found, stacks = (
        find_project(project.folder).rehearsed(project.sandbox.folder),
        [EmptyStack(stack)],
    )
    rollout = Rollout(found, stack, found.manifest("default") if manifest else None, stacks, stacks)
    return Data(rollout, controls_for(rollout))


def inputs_of(cloud, name, zone=None, size_gib=50, snapshot=None, region=None):
    region = region or REGIONS[cloud]
    if cloud == "aws":
        own = {"availabilityZone": f"{region}a", "type": "gp3", "size": size_gib}
        return own | {"region": region, "snapshotId": snapshot}
    if cloud == "gcp":
        own = {"name": name, "zone": zone or f"{region}-a", "type": "pd-balanced"}
        return own | {"size": size_gib, "snapshot": snapshot}
    own = {"diskName": name, "resourceGroupName": "g", "location": region, "diskSizeGB": size_gib}
    own |= {"zones": [zone or "1"], "sku": {"name": "StandardSSD_LRS"}}
    return own | {"creationData": {"sourceResourceId": snapshot}}


def keep(project, cloud, key, stack="dev", *, by_first_release=False, **options):
    """A disk that a destroy has left, with the name and the labels that a launch gives it."""
    spec = {"regions": REGIONS[cloud], "data_disks": [{"size": 50, "mount": "/Data.1"}]}
    asked, fleet = request(cloud, spec=spec, **options), fleet_of(key)
    scope = f"team/{stack}/{key.rpartition('::')[0]}".rstrip("/")
    parts = name_of(key), scope, asked.placement, asked.options, fleet
    launched = LaunchRequest(*parts, whose=Whose.of(f"team/{stack}", key))
    sent = cloud_named(cloud).launch.machine(launched)["disks"]["disk-0"]
    shape = stand_in_of(cloud).disks
    labels = sent[shape.labels]
    if by_first_release:
        labels = {name: it for name, it in labels.items() if name[6:] not in ("owner", "path")}
    inputs = inputs_of(cloud, sent.get("name") or sent.get("disk_name"), asked.placement.zone)
    return project.sandbox.seed(shape.disk_type, inputs | {shape.labels: labels}).id


def by_id(listed):
    return {one.found.id: one.key for one in listed}


@each_cloud
def test_machines_that_a_label_cannot_tell_apart_are_not_confused(project, cloud):
    long = "x" * 70
    keys = ["Web.1", "web-1", member_key("web", 1), "acme:ml:Job::web-1", f"{long}a", f"{long}b"]
    ours = {keep(project, cloud, key): key for key in keys}
    theirs = keep(project, cloud, "web-1", "prod")
    data = data_of(project)

    assert by_id(data_of(project, "prod").disks()) == {theirs: "web-1"}
    assert by_id(data.disks(keys)) == ours
    assert len(set(by_id(data.disks()).values())) == len(keys)
    data.take(data.disks(keys))
    for disk_id, key in ours.items():
        assert by_id(data.disks([key])) == {disk_id: key}
        assert [one.found.disk_id for one in data.snapshots([key])] == [disk_id]
    assert data_of(project, "prod").snapshots() == []


def test_a_manifest_gives_the_names_that_gcps_labels_lose_and_follows_a_rename(project):
    ids = [keep(project, "gcp", key) for key in ("Old.db", member_key("Pool.A", 2))]
    before = data_of(project)
    before.take(before.disks(["Old.db"]))
    data = data_of(
        project, machines={"pg": {"renamed_from": "Old.db"}}, fleets={"Pool.A": {"count": 1}}
    )
    assert by_id(data.disks()) == dict(zip(ids, ["pg", member_key("Pool.A", 2)], strict=True))
    assert [one.key for one in data.snapshots(["pg"])] == ["pg"]
    assert {one.disk.mount for one in data.disks()} == {"/Data.1"}


def test_a_snapshot_ties_a_disk_to_its_modules_address_though_its_label_has_the_name(project):
    disk_id, data, address = keep(project, "gcp", "db"), data_of(project), 'vm["db"]'
    data.take([replace(one, key=address) for one in data.disks()])
    assert by_id(data.disks([address])) == {disk_id: address}
    assert (len(data.snapshots([address])), data.disks(["db"])) == (1, [])


@each_cloud
def test_what_the_first_release_kept_is_claimed_only_where_its_name_proves_it(project, cloud):
    keys = ["db", member_key("pool", 0)]
    ours = {keep(project, cloud, key, by_first_release=True): key for key in keys}
    theirs = keep(project, cloud, "db", "prod", by_first_release=True)
    found = data_of(project).holdings()
    unclaimed = {disk.id for _, disk in found.unclaimed}
    expected = ({}, {*ours, theirs}) if cloud == "aws" else (ours, {theirs})
    assert (by_id(found.disks), unclaimed) == expected


@each_cloud
@given(
    st.builds(
        Disk,
        st.sampled_from(TIERS),
        st.just("pd-ssd"),
        st.just(50),
        st.none() | st.integers(1, 400_000),
        best=st.booleans(),
        slot=st.integers(0, 127),
        mount=st.none()
        | st.from_regex(r"/[A-Za-z0-9_./-]{1,200}", fullmatch=True)
        | st.just("/" + "A" * 200),
        retain=st.booleans(),
        name=st.none() | st.from_regex(r"[a-z][a-z0-9_-]{0,62}", fullmatch=True),
    )
)
def test_a_snapshots_labels_give_its_disk_back_exactly(cloud, disk):
    rules = cloud_named(cloud).names.LABELS
    marks = disk_marks.snapshot_marks(disk, Whose.of("team/dev", "db"), rules)
    assert {rules.valid_key(key): rules.valid_value(it) for key, it in marks.items()} == marks
    assert disk_marks.source_of(marks, "id", 50) == disk


@each_cloud
def test_a_snapshot_has_the_teams_labels_as_far_as_there_is_room(project, cloud):
    rules = cloud_named(cloud).names.LABELS
    keep(project, cloud, "db", labels={f"k{n:02}": "v" for n in range(rules.most_given)})
    data = data_of(project)
    (disk,) = data.disks()
    data.relabel(data.take([disk], {"vmfit-carry": "open"}), {"vmfit-carry": "done", "more": "1"})
    (snapshot,) = data.snapshots()
    labels = snapshot.found.labels
    assert len(disk.found.labels) <= rules.most == len(labels)
    assert (labels["k00"], labels["vmfit-carry"], labels["vmfit-machine"]) == ("v", "done", "db")


@each_cloud
def test_a_disk_is_made_only_from_a_snapshot_that_is_ready_there_and_no_larger(project, cloud):
    def restore(name, **inputs):
        inputs = inputs_of(cloud, name, **{"snapshot": taken.found.id} | inputs)
        return project.sandbox.seed(stand_in_of(cloud).disks.disk_type, inputs)

    keep(project, cloud, "db")
    data, said = data_of(project), []
    (taken,) = data.take(data.disks())
    with pytest.raises(CloudError, match=r"pending|not ready|not complete"):
        restore("early")
    assert data.wait([taken], said.append)[0].found.is_ready and len(said) == 2
    with pytest.raises(CloudError, match="smaller"):
        restore("small", size_gib=49)
    assert project.sandbox.read(restore("rehearsed", snapshot=f"{taken.found.id}0").id) == ""
    if cloud != "gcp":
        with pytest.raises(CloudError, match=r"not exist|another region"):
            restore("far", region={"aws": "us-east-1", "azure": "eastus"}[cloud])
    made = restore("larger", size_gib=60)
    path = stand_in_of(cloud).disks.snapshot
    other = inputs_of(cloud, "larger", size_gib=60, snapshot="other")
    assert stand_in_of(cloud)(None, {}).diff(made.type, made.inputs, other, {}) == {path: True}
    project.sandbox.remove(*project.sandbox.resources(type="*:Snapshot"))
    with pytest.raises(CloudError, match=r"not found|not exist"):
        restore("lost")


def test_a_listing_is_whole_or_an_error_but_a_closed_region_is_only_a_remark(project):
    ids = {keep(project, cloud, "db") for cloud in CLOUDS}
    project.sandbox.seed("aws:ebs/volume:Volume", inputs_of("aws", "", region="us-east-1"))
    data = data_of(project)

    def failing(kind, place):
        project.sandbox.clear_faults()
        project.sandbox.inject(Fault(kind, place, type="*", operation="look-up"))

    failing("auth", "aws/us-east-1")
    assert set(by_id(data.disks(["db"]))) == ids
    assert [gap.areas for gap in data.holdings().gaps] == [("us-east-1",)]
    for kind, place in (("throttle", "aws/us-east-1"), ("auth", "aws"), ("auth", "gcp")):
        failing(kind, place)
        with pytest.raises(VmfitError, match=f"Could not list {place[:3].upper()}"):
            data.snapshots(["db"])


def test_a_refusal_names_what_was_begun_and_a_failure_is_never_ready(project):
    for cloud in CLOUDS:
        keep(project, cloud, cloud)
    data = data_of(project)
    project.sandbox.inject(
        Fault("quota", "gcp", type=SNAPSHOTS),
        Fault("unknown", "azure", type=SNAPSHOTS, operation="start"),
    )
    with pytest.raises(VmfitError, match=r"(?s)snapshot data disk /Data.1 of gcp.*snap-0") as no:
        data.take(data.disks())
    project.sandbox.inject(Fault("throttle", "aws", type=SNAPSHOTS, operation="look-up", times=3))
    with pytest.raises(VmfitError, match="of azure, has failed") as failed:
        data.wait(no.value.snapshots)
    assert [one.found.is_ready for one in failed.value.snapshots] == [True, False]


def test_a_snapshot_costs_at_most_its_disks_size_and_restores_under_a_new_name(
    project, monkeypatch, tmp_path
):
    """AWS and GCP list $0.05 and $0.053 a GB-month there. No source has Azure's price."""
    monkeypatch.setenv("VMFIT_CATALOG", str(shutil.copytree(REPO / "catalogs", tmp_path / "c")))
    for cloud in CLOUDS:
        keep(project, cloud, cloud)
    data, context = data_of(project), find_project(project.folder).context()
    aws, azure, gcp = data.take(data.disks())
    measured = replace(gcp, found=replace(gcp.found, stored_gib=10))
    shown = [snapshot_keys(one, context) for one in (aws, azure, gcp, measured)]
    prices = [(one["monthly_price"], one["price_is_at_most"]) for one in shown]
    assert prices == [(2.5, True), (None, True), (2.65, True), (0.53, False)]

    name, names = "w" * 63, set()
    for _ in range(3):
        entry = snapshot_keys(replace(aws, disk=replace(aws.disk, name=name)), context)["restore"]
        names.add(name := DataDisk.model_validate(entry).name)
    assert len(names - {"w" * 63}) == 3
