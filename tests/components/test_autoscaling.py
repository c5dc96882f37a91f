"""`up` leaves a managed fleet at the size that an autoscaler gave it."""

import pytest

from provider_lib.sandbox.properties import dig
from tests.components.helpers import CONFIG, held
from tests.components.test_fleet_life import GROUP_SIZE_PATHS

pytestmark = [pytest.mark.pulumi, pytest.mark.long]

PROGRAM = """
import pulumi
from provider_lib import Fleet

for cloud in ("aws", "gcp", "azure"):
    Fleet(cloud, clouds=cloud, cpus=2, managed=True, count=2, **pulumi.Config().get_object("more"))
"""
SCALED = {
    "aws": {"desiredCapacity": 7},
    "gcp": {"targetSize": 7},
    "azure": {"sku": {"capacity": 7}},
}


@pytest.mark.soak
def test_up_never_undoes_what_an_autoscaler_did(project):
    def groups():
        return {cloud: held(project, f"{cloud}-group")[0] for cloud in SCALED}

    def sizes_after_up(**more):
        project.configure(CONFIG | {"team:more": more})
        project.vmfit("up", "--yes", "--stack", "dev")
        return {
            (one.id, dig(one.inputs, GROUP_SIZE_PATHS[cloud])) for cloud, one in groups().items()
        }

    project.program(PROGRAM, CONFIG)
    ids = {group_id for group_id, _ in sizes_after_up(labels={"v": "1"})}
    bounds = {"min_count": 1, "max_count": 9}
    assert sizes_after_up(labels={"v": "1"}, **bounds) == {(one, 2) for one in ids}
    assert [groups()["aws"].inputs[name] for name in ("minSize", "maxSize")] == [1, 9]
    for cloud, group in groups().items():
        project.sandbox.edit(group, **SCALED[cloud])
    assert sizes_after_up(labels={"v": "2"}, **bounds) == {(one, 7) for one in ids}
