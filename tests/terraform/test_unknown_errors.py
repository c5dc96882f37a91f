"""An error that no table has, and Azure's held network card, through the real provider."""

import pytest

from tests.support import SSH_KEY

pytestmark = pytest.mark.terraform


@pytest.mark.soak
def test_a_request_that_is_wrong_everywhere_leaves_nothing_though_each_card_is_held(folder, clouds):
    clouds.azure.refusals = dict.fromkeys(["eastus", "westus2"], ("Surprise", "No table has this."))
    spec = {"instance_type": "Standard_D2s_v5", "regions": ["eastus", "westus2"]}
    folder.manifest(machines={"web": spec | {"ssh_public_key": SSH_KEY}})

    run = folder.vmfit("up", "--yes", "--engine", "tofu", "--json", code=1)
    result = run.json

    unknown = [one["region"] for one in result["attempts"] if one["result"] == "unknown"]
    assert unknown == ["eastus", "westus2"]
    assert "No table has this." in result["error"]
    assert "not yet done with a resource" in run.stderr
    assert clouds.azure.held == {}
    assert folder.vmfit("block", "--json").json["blocks"] == []
