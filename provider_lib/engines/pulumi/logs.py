"""What the engine's events and the program's reports say of each machine."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.state import Resource
from provider_lib.components.run import Report
from provider_lib.deploy.driver import EngineError, Outcome
from provider_lib.deploy.steps import ACTIONS, Step
from provider_lib.engines.pulumi.events import Event, Log
from provider_lib.engines.pulumi.workspace import Export
from provider_lib.errors import SpecError, VmfitError
from provider_lib.state.drift import has_drifted
from provider_lib.state.pulumi_export import cloud_resource
from provider_lib.state.stack import StackState
from provider_lib.store.keys import FLEET_TYPE, MACHINE_TYPE, key_of_urn
from provider_lib.store.lock import Locked

_PROVIDER = "pulumi:providers:"
_FAILED_LOOKUP = re.compile(r"invo(?:ke|cation) of ([\w-]+):.*", re.DOTALL)


def outcome_of(log: Log, reports: Sequence[Report], before: StackState) -> Outcome:
    for report in reports:
        if report.problem and not report.planned.refusal:
            is_bad_input = report.exit_code == SpecError.exit_code
            raise (SpecError if is_bad_input else VmfitError)(report.problem)
    entries = Locked(
        {one.planned.key: one.machine_entry for one in reports if one.machine_entry},
        {one.planned.key: one.fleet_entry for one in reports if one.fleet_entry},
    )
    made = (one.new for one in log.results if one.op in ("create", "create-replacement"))
    return Outcome(
        {one.planned.key: one.planned for one in reports if not one.has_members},
        errors_in(log, reports),
        tuple(_steps(log, reports, before)),
        tuple(log.warnings),
        entries,
        frozenset(new.id for new in made if new and new.id),
        interrupted=log.interrupted,
    )


def _steps(log: Log, reports: Sequence[Report], before: StackState) -> Iterator[Step]:
    held = {(resource.type, resource.id): resource for resource in before.resources}
    keys = defaultdict(list)
    for report in reports:
        for urn in () if report.has_members else report.urns:
            keys[urn].append(report.planned.key)
    new_urns = log.renamed_replacements
    first_ops = {new_urns.get(event.urn, event.urn): event.op for event in reversed(log.steps)}
    replaced = {*new_urns, *(event.urn for event in log.steps if event.op == "replace")}
    imported = {event.urn: event.new for event in log.results if event.op == "import"}
    for event in log.steps:
        # The old half of a replacement that an earlier run left is deleted with no other step.
        op = "delete" if event.op == "delete-replaced" and event.urn not in replaced else event.op
        action = ACTIONS.get(op)
        state = event.old or imported.get(event.urn) or event.new
        if not (action and state and state.custom) or event.type.startswith("pulumi:"):
            continue
        plain = {"urn": event.urn, "type": event.type, "id": state.id, "parent": state.parent}
        resource = cloud_resource(plain | {"retainOnDelete": state.retain_on_delete})
        if event.old and action != "import":
            resource = held.get((event.type, state.id), resource)
        elif action == "create":
            resource = replace(resource, id="")
        owners = tuple(keys[event.urn] or filter(None, [resource.key]))
        first = first_ops[event.urn] == "delete-replaced"
        yield Step(action, resource, owners, event.diffs, deletes_first=first)


def changes_nothing(log: Log, resources: Sequence[Resource]) -> bool:
    """Whether an `up` would leave the state as it is, names and our components' outputs too."""
    known = {resource["urn"] for resource in resources}
    ours = (one for one in resources if one["type"] in (MACHINE_TYPE, FLEET_TYPE))
    is_same = all(event.op in ("same", "read") and event.urn in known for event in log.steps)
    return is_same and all(component.get("outputs") for component in ours)


def broken_urns(log: Log) -> set[str]:
    """Those that the operation began to make, and did not finish."""

    def creations(events: Iterable[Event]) -> set[str]:
        return {one.urn for one in events if one.op in ("create", "create-replacement")}

    return creations(log.steps) - creations(log.results)


def errors_in(log: Log, reports: Sequence[Report]) -> tuple[EngineError, ...]:
    if any(report.problem for report in reports):
        return ()
    unmade = broken_urns(log)
    found = (
        replace(_error(at, text, reports), is_creating=at in unmade) for at, text in log.errors
    )
    errors = list(dict.fromkeys(found))
    # When a resource fails, the program often complains too that the engine has gone.
    specific = [error for error in errors if error.keys or error.cloud]
    return tuple(_not_the_stacks(log, errors) if specific else errors)


def _not_the_stacks(log: Log, errors: Iterable[EngineError]) -> Iterator[EngineError]:
    general = {text for urn, text in log.errors if _is_general(urn)}
    return (error for error in errors if error.cloud or error.text not in general)


def _is_general(urn: str) -> bool:
    return not urn or "::pulumi:pulumi:Stack::" in urn


def _error(urn: str, text: str, reports: Sequence[Report]) -> EngineError:
    if _is_general(urn):
        lookup = _FAILED_LOOKUP.search(text)
        return _failed_look_up(lookup, reports) if lookup else EngineError(text)
    _, _, types, name = urn.split("::", 3)
    own_type = types.rpartition("$")[2]
    machines = [report for report in reports if not report.has_members]
    if own_type.startswith(_PROVIDER):
        cloud = _cloud_of(own_type.removeprefix(_PROVIDER))
        keys = (
            report.planned.key
            for report in machines
            if report.planned.placement
            and name == f"vmfit-{cloud}-{report.planned.placement.region}"
        )
        return EngineError(text, tuple(keys), cloud)
    if keys := tuple(report.planned.key for report in machines if urn in report.urns):
        return EngineError(text, keys)
    is_ours = "vmfit:index:" in types
    return EngineError(
        f"{name}: {text}", cloud=_cloud_of(own_type.partition(":")[0]) if is_ours else None
    )


def _failed_look_up(found: re.Match[str], reports: Sequence[Report]) -> EngineError:
    """The engine does not say who asked, so our own look-ups name their region."""
    text, cloud = found[0], _cloud_of(found[1])
    keys = tuple(
        report.planned.key
        for report in reports
        if (placed := report.planned.placement) and not report.has_members
        if f" failed in {placed.cloud}/{placed.region}, " in text
    )
    return EngineError(text, keys, cloud, is_look_up=True)


def _cloud_of(package: str) -> str | None:
    return next((cloud for cloud in CLOUDS if package == cloud_named(cloud).sdk.PACKAGE), None)


def as_refreshed(export: Export, log: Log) -> Export:
    """The state that a refresh would leave, from its preview."""
    results = {step.urn: step for step in log.results if step.old and step.old.custom}
    resources = []
    for resource in export["deployment"].get("resources") or ():
        step = results.get(resource["urn"])
        if step is None:
            resources.append(resource)
        elif step.new and step.op != "delete":
            resources.append(resource | {"inputs": step.new.inputs, "outputs": step.new.outputs})
    return export | {"deployment": export["deployment"] | {"resources": resources}}


def found_news(log: Log) -> bool:
    """Whether a refresh would change the state, from its preview."""
    steps = (step for step in log.results if step.old and step.old.custom)
    return any(step.op in ("update", "delete") or step.new != step.old for step in steps)


def drift_in(log: Log) -> dict[str, list[str]]:
    """By their machine's key, the children that a refresh found changed or gone.

    A change that the program does not mind, such as a new address, leaves the list empty.
    """
    drift: dict[str, list[str]] = {}
    for step in log.results:
        if not (step.old and step.old.custom and step.old.parent):
            continue
        name = step.urn.split("::", 3)[3]
        if step.op == "delete" or step.new is None:
            drift.setdefault(key_of_urn(step.old.parent), []).append(f"{name} is gone")
            continue
        was, now = step.old.outputs or {}, step.new.outputs or {}
        if was != now:
            phrases = drift.setdefault(key_of_urn(step.old.parent), [])
            # Only names are given, since a value may be secret.
            changed = sorted(
                key for key in step.old.inputs or () if has_drifted(key, was.get(key), now.get(key))
            )
            if changed and step.op != "same":
                phrases.append(f"{', '.join(changed)} changed on {name}")
    return drift
