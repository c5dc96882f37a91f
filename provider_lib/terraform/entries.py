"""A module's entry in the placements file, from what was decided for it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from provider_lib.clouds import boot, cloud_named
from provider_lib.clouds.names import stem_of
from provider_lib.clouds.request import LaunchRequest
from provider_lib.errors import SpecError
from provider_lib.planner.decisions import Decision, FleetDecision
from provider_lib.spec.access import MOST_KEYS, MOST_RULES
from provider_lib.spec.image_ids import IMAGE_FORMS
from provider_lib.spec.policy import SHORTEST_CLOSED_PREFIX, Policy
from provider_lib.spec.references import Reference
from provider_lib.terraform.module_settings import GROUP, ModuleSettings, settings_by_number
from provider_lib.terraform.pins import StatePin
from provider_lib.terraform.placements_file import Entry, Pin
from provider_lib.terraform.question import STAND_INS, Question


def entry_for(
    question: Question,
    decision: Decision | FleetDecision,
    *,
    scope: str,
    first_name: str,
    policy: Policy,
    old: Entry | None,
    pinned: StatePin | None,
) -> Entry:
    name = question.asked["name"].strip()
    module_settings = replace(ModuleSettings.of(decision), name=name, first_name=first_name)
    if module_settings.module != question.asked["module"]:
        instance_type, needed = module_settings.placement.instance_type, module_settings.module
        problem = f"{instance_type} needs the module {needed}. Use that."
        raise SpecError(problem, ("accelerators",))
    options = decision.options.model_copy(update={"labels": {}})
    settings = module_settings.settings(scope, options)
    settings.pop("sent_options", None)
    left_out: dict[str, Any] = {text: f"var.{field}" for field, text in STAND_INS.items()}
    left_out[f"{settings['ssh_user']}:{STAND_INS['ssh_public_key']}"] = None
    for number, machine in settings_by_number(settings).items():
        machine["record"]["positions"] = question.positions
        if references := _references(module_settings.request(scope, options, number)):
            machine["references"] = references
        machine["boot"] = _boot(module_settings.request(scope, options, number), left_out)
        has_keys = "key_login" in machine or machine.get("table") is not None
        for holder in filter(None, map(machine.get, ("vm", "template"))):
            if has_keys and holder.get("user_data"):
                holder["user_data"] = None  # The module puts it together, with the keys.
    settings["joins"] = _joins(module_settings, settings, question, policy)
    settings = _without(settings, left_out)

    machines = settings_by_number(settings)
    records = {number: machine["record"] for number, machine in machines.items()}
    pin = _pin(records, old.pin if old else None, pinned)
    is_fleet = isinstance(decision, FleetDecision)
    numbered = dict(enumerate(decision.members if is_fleet else [decision]))
    marked = [str(number) for number, one in numbered.items() if one.mark]
    marked += [GROUP] if is_fleet and decision.template.mark else []
    return Entry(
        asked=question.asked,
        given=question.facts,
        pin=pin,
        placed={number: machine["summary"] for number, machine in machines.items()},
        provider_region=question.known_region,
        settings=settings,
        sized_for=decision.sized_for if is_fleet else None,
        # Its apply clears the marks, which must not make the file stale.
        upgraded=old.upgraded
        if old and (old.pin, old.records) == (pin, records)
        else tuple(marked),
    )


def _references(request: LaunchRequest) -> dict[str, str]:
    """By role, the path at which the module finds a disk's id, or its snapshot's."""
    ids = {role: disk.id or disk.from_snapshot for role, disk in request.disks.items()}
    return {role: it.target for role, it in ids.items() if isinstance(it, Reference)}


def _boot(request: LaunchRequest, left_out: dict[str, Any]) -> dict[str, Any] | None:
    """The module has the script itself, so each form of its text is added to `left_out`."""
    cloud = request.placement.cloud
    if (table := cloud_named(cloud).terraform.boot_table(request)) is None:
        return None
    installer = request.installer(table)
    sent = boot.cloud_init(installer, None) or ""
    left_out |= dict.fromkeys([installer, sent, boot.to_base64(sent)])
    own = {"version": request.boot_version, "table": table}
    # A machine with a GRID driver has other settings too under the newest, which only a lock gives.
    if request.boot_version == boot.VERSION or "grid" in request.image.installs:
        return own
    return own | {"newest": _boot(replace(request, boot_version=boot.VERSION), {})}


def _joins(
    module_settings: ModuleSettings, settings: Mapping[str, Any], question: Question, policy: Policy
) -> dict[str, Any]:
    """What `common/references.tf` needs besides the references themselves."""
    cloud, name = cloud_named(question.cloud), module_settings.first_name
    own = {
        field: its[0] if its and isinstance(its, list) else its
        for field, its in settings["own"].items()
    }
    distinctions = [
        name,
        settings["scope"],
        name if module_settings.is_fleet else None,
        module_settings.placement.region,
    ]
    return {
        "paths": {field: path for field, path in own.items() if path and path in question.given},
        "stem": stem_of(name),
        "digest_start": json.dumps(distinctions).removesuffix("]") + ", ",
        "required_labels": list(policy.required_labels),
        "labels_ignore_case": cloud.names.LABELS.ignores_case,
        "most_labels": cloud.names.LABELS.most_given,
        "most_sources": MOST_RULES,
        "most_keys": MOST_KEYS,
        "shortest_prefix": SHORTEST_CLOSED_PREFIX if policy.bar_ports_open_to_all else 0,
        "image_form": IMAGE_FORMS[question.cloud],
        "most_boot_bytes": cloud.terraform.MOST_BOOT_BYTES,
    }


def _without(value: Any, left_out: Mapping[str, Any]) -> Any:
    """As JSON reads it back, with each of these texts changed for what is beside it."""
    if isinstance(value, Mapping):
        return {key: _without(part, left_out) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_without(part, left_out) for part in value]
    return left_out.get(value, value) if isinstance(value, str) else value


def _pin(records: Mapping[str, Any], old: Pin | None, pinned: StatePin | None) -> Pin:
    if pinned is None:
        return old or Pin()
    if pinned.id and pinned.records == records:
        return Pin(turn=pinned.turn, supersedes=pinned.superseded or (old or Pin()).supersedes)
    return Pin(turn="odd" if pinned.turn == "even" else "even", supersedes=pinned.id)
