"""No option is applied to an adopted VM, so its entry may say only what is true of the VM."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from provider_lib.clouds import cloud_named
from provider_lib.clouds.changes import option_values
from provider_lib.clouds.names import digest
from provider_lib.clouds.state import at, is_hidden
from provider_lib.errors import SpecError, some_of
from provider_lib.placement import Placement
from provider_lib.planner.adopted import WAY_OUT
from provider_lib.spec.form import is_deferred
from provider_lib.spec.inputs import holds_deferred, on_arrival
from provider_lib.spec.options import MachineOptions
from provider_lib.state.lookup import History
from provider_lib.store.lock import LockedMachine

# They say where the VM is and how to log in to it, and so do take effect.
_NOT_SETTINGS = ("adopted", "cluster", "network", "regions", "ssh_user")
# What no listing shows, so that `vmfit adopt` never writes it.
_NEVER_ADOPTED = ("user_data", "ssh_public_key", "ports", "allow_from", "image", "extra")
_NEVER_ADOPTED += ("static_ip", "autostop")
_UNKNOWN = object()


def digests_of(options: MachineOptions, placed: Placement) -> dict[str, str]:
    """What the lock keeps of the options that a VM is adopted with."""
    return _digests(_flat(_settings(options, placed)))


def checked_options(
    name: str, options: MachineOptions, history: History, placed: Placement
) -> tuple[dict[str, str], list[str]]:
    """Raises for an edit that the VM does not bear out. Gives the digests to lock, and warnings."""
    entry, observed = history.entry, history.current and history.current.observed
    adopted_with = entry.adopted_with if isinstance(entry, LockedMachine) else {}
    vm = observed.vm_settings if observed else {}
    paths = cloud_named(placed.cloud).adopt.SETTINGS

    def check(settings: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
        asked = _flat(settings)
        digests, untrue, unseen = _digests(asked), [], []
        for option in sorted({*asked, *adopted_with}):
            if digests.get(option) == adopted_with.get(option):
                continue
            kind, _, label = option.partition(".")
            has = _setting_of(vm, paths.get(kind, ()), label)
            if has is not _UNKNOWN:
                untrue += [option] * (not _is_same(has, asked.get(option)))
            elif adopted_with and kind in paths and history.runs and not vm:
                unseen.append(option)
            elif adopted_with or kind in _NEVER_ADOPTED:
                untrue.append(option)
        if untrue:
            raise SpecError(_refusal(untrue), (placed.cloud, "adopted"))
        if not unseen:
            return digests if adopted_with else {}, []
        edits = some_of(unseen, 6)
        return adopted_with, [
            f"{name} is adopted, so `up` refuses its new {edits} unless the VM has it."
        ]

    settings = _settings(options, placed)
    if not holds_deferred(settings):
        return check(settings)
    on_arrival(settings, check)
    return adopted_with, []


def _refusal(options: list[str]) -> str:
    return (
        f"only the type of an adopted VM can change, so a new {some_of(options, 6)} would do "
        f"nothing. {WAY_OUT} If you have changed the VM in the cloud, `vmfit up` refreshes its "
        "state and accepts the labels, groups, subnet and identity that it then shows."
    )


def _settings(options: MachineOptions, placed: Placement) -> dict[str, Any]:
    values = {
        **option_values(options, placed),
        "image": options.own("image", placed.cloud, placed.region),
        "public_ip": options.has_public_ip,
    }
    if labels := None if is_deferred(options.labels) else values.pop("labels", None):
        values |= _flat({"labels": labels})
    return {name: it for name, it in values.items() if it is not None and name not in _NOT_SETTINGS}


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    labels = {f"labels.{key}": value for key, value in settings.get("labels", {}).items()}
    return {name: value for name, value in settings.items() if name != "labels"} | labels


def _digests(settings: Mapping[str, Any]) -> dict[str, str]:
    return {name: digest(_words(settings[name])) for name in sorted(settings)}


def _words(value: Any) -> list[str]:
    """One value or several, in any order."""
    several = isinstance(value, list | tuple | Mapping)
    return sorted(map(str, value if several else [] if value is None else [value]))


def _is_same(has: Any, asked: Any) -> bool:
    """A state may hold the link of what was given by name, and a key with its version."""
    held, given = (
        sorted(f"/{word}".lower().partition("/cryptokeyversions/")[0] for word in _words(value))
        for value in (has, asked)
    )
    return len(held) == len(given) and all(any(it.endswith(one) for it in held) for one in given)


def _setting_of(vm: Mapping[str, Any], paths: tuple[str, ...], label: str) -> object:
    """What the first of these paths holds. A secret is not known."""
    if not (vm and paths) or (paths[0].startswith("nic.") and "nic" not in vm):
        return _UNKNOWN
    for path in paths:
        for value in _values_at(vm, path.split(".")):
            if value is _UNKNOWN or (label and is_hidden(value, label)):
                return _UNKNOWN
            if value:
                return at(value, label) if label else value
    return None


def _values_at(value: Any, steps: list[str]) -> Iterator[Any]:
    """Terraform has a list of one, and a name in the singular, where Pulumi may have neither."""
    if not steps:
        yield value
        return
    value = at(value, 0) if isinstance(value, list) else value
    for key in value if isinstance(value, Mapping) else ():
        if _bare(key) == _bare(steps[0]):
            yield from (
                [_UNKNOWN] if is_hidden(value, key) else _values_at(at(value, key), steps[1:])
            )


def _bare(name: str) -> str:
    return re.sub(r"_|s$", "", name.lower())
