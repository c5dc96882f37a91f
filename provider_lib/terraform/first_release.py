"""What a state that release 0.1.0 wrote records, in the module that each call then had."""

import base64
import json
from collections.abc import Iterable
from typing import Any

from provider_lib.terraform.resources import Resource

RESOLVE_MODULE = ".module.resolve"


def records_of_first_release(own: list[Resource]) -> tuple[dict[str, Any], dict[str, Any]]:
    """It kept a terraform_data for each machine, and a disk's slot was its position."""

    def completed(record: dict[str, Any]) -> dict[str, Any]:
        name, disks = record["fleet"] or record["name"], record["placement"]["data_disks"]
        positions = [disk["slot"] for disk in disks]
        return record | {"name": name, "first_name": name, "positions": positions}

    planned = {
        str(one.index): completed(json.loads(one.values["triggers_replace"])["record"])
        for one in own
        if one.is_terraform_data("sent") and one.module.endswith(RESOLVE_MODULE)
    }
    recorded = (one for one in own if one.is_terraform_data("placement") and one.index in planned)
    return planned, {str(one.index): completed(one.values["input"]) for one in recorded}


def fleets_of_first_release(resources: Iterable[Resource]) -> dict[str, Any]:
    """By module, each fleet's entry as it was pinned."""
    answers = {
        one.module.removesuffix(RESOLVE_MODULE): json.loads(base64.b64decode(one.values["input"]))
        for one in resources
        if one.is_terraform_data("answer") and one.module.endswith(RESOLVE_MODULE)
    }
    return {module: its["fleet_entry"] for module, its in answers.items() if its["fleet_entry"]}
