"""`vmfit up` in a team's own root, where a failover is a change to the placements file."""

import pytest

from tests.terraform.own_roots import OwnRoot, module

pytestmark = pytest.mark.terraform


def zones_of(clouds):
    return sorted(vm["zone"][-1] for vm in clouds.gcp.of_kind("instances"))


def test_a_stock_out_rewrites_the_file_and_the_one_that_was_committed_fails(tmp_path, clouds):
    root = OwnRoot(tmp_path, clouds.environment, "gcp", module("db", "gcp", data_disks=[20]))
    up = ("up", "--yes", "--engine", "tofu", "--json")
    assert "--frozen" in root.vmfit(*up, "--frozen", code=1).stderr
    assert not root.file.exists()
    root.lock()
    committed = root.file.read_text()
    clouds.gcp.room["us-central1-a"] = 0

    attempts = root.vmfit(*up).json["attempts"]

    assert [(one["zone"][-1], one["result"]) for one in attempts] == [
        ("a", "stockout"),
        ("b", "up"),
    ]
    assert zones_of(clouds) == ["b"]
    assert root.changes() == {}

    # The checkout in which it failed over is thrown away, with its blocks.
    rewritten = root.file.read_text()
    root.file.write_text(committed)
    root.vmfit("block", "--clear")
    assert "vm: the state has other placements" in root.refusal()
    root.lock()
    assert root.file.read_text() == rewritten

    root.file.unlink()
    root.destroy()
    assert clouds.gcp.held == {}


@pytest.mark.soak
def test_one_member_fails_over_and_a_fleet_then_grows_and_takes_an_image(tmp_path, clouds):
    def fleet(count, image):
        block = {"image": f"projects/team/global/images/{image}"}
        return module("pool", "gcp", fleet={"count": count, "spread": True}, gcp=block)

    root = OwnRoot(tmp_path, clouds.environment, "gcp", fleet(2, "old"), "terraform")
    clouds.gcp.room["us-central1-b"] = 0
    root.vmfit("up", "--yes", "--engine", "terraform")
    assert (zones_of(clouds), len(clouds.gcp.made)) == (["a", "c"], 2)

    root.write(fleet(3, "old"))
    root.lock()
    vm = 'module.pool.google_compute_instance.vm["{}"]'.format
    assert root.cloud_changes() == {vm(2): "create"}

    # An image is a reference, so it needs no new entry.
    root.write(fleet(3, "new"))
    assert root.cloud_changes() == {vm(0): "replace", vm(1): "replace", vm(2): "create"}
