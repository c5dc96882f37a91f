"""An adopted VM follows its type alone, so any other change is refused rather than dropped."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache

from provider_lib.changes.compare import compare
from provider_lib.errors import SpecError
from provider_lib.placement import Placement
from provider_lib.planner.search import Search, described_as
from provider_lib.spec.options import MachineOptions
from provider_lib.state.lookup import History, HistoryLookup
from provider_lib.state.stack import CloudResource
from provider_lib.store.keys import name_of

WAY_OUT = "Undo that, or remove `adopted` to have vmfit replace the VM with one of its own."


def adopted_vm(options: MachineOptions) -> tuple[str, str] | None:
    """The cloud and the id of the VM that these options import."""
    sections = options.sections().items()
    return next(((cloud, it.adopted["vm"]) for cloud, it in sections if "vm" in it.adopted), None)


def vm_identity(vm_id: str) -> str:
    """The same for each way to write a VM's id: as a link, with its region, in any case."""
    return re.sub(r"^https://.*?/(?=projects/)|@[a-z0-9-]+$", "", vm_id.strip().lower())


def holders_in(stacks: Mapping[str, Iterable[CloudResource]]) -> dict[str, str]:
    """By `vm_identity`, who has each VM of these stacks."""
    return {
        vm_identity(one.id): f"{name_of(one.key or one.name)} in the stack {stack}"
        for stack, resources in stacks.items()
        for one in resources
        if one.role == "vm"
    }


def taken_elsewhere(cloud: str, vm_id: str, name: str, holder: str) -> SpecError:
    return SpecError(
        f"{vm_id} is already the VM of {holder}, and to destroy either would delete it for both. "
        f"Leave it out of this one: in a manifest, put `{name}: null` under this deployment's "
        "machines.",
        (cloud, "adopted"),
    )


class Claims:
    """Which machine has each VM. With two, removing either would delete the VM of both."""

    def __init__(
        self, histories: HistoryLookup, elsewhere: Callable[[], Mapping[str, str]]
    ) -> None:
        """`elsewhere` gives other deployments' machines by `vm_identity`, and may be slow."""
        self._elsewhere = cache(elsewhere)
        self._keys = {
            vm_identity(observed.vm_id): key
            for key, copies in (histories.copies_by_key or {}).items()
            for observed in copies
            if observed.vm_id
        }

    def add(self, cloud: str, vm_id: str, key: str, former_key: str | None) -> None:
        vm = vm_identity(vm_id)
        if vm not in self._keys and (other := self._elsewhere().get(vm)):
            raise taken_elsewhere(cloud, vm_id, name_of(key), other)
        if (other := self._keys.get(vm, key)) not in (key, former_key):
            raise SpecError(
                f"{vm_id} is already the VM of {name_of(other)}, and would be deleted with that "
                "machine. Keep it under that name alone, or rename it with `renamed_from` or an "
                "alias.",
                (cloud, "adopted"),
            )
        self._keys[vm] = key


def confined(search: Search, cloud: str, history: History, chosen: Placement) -> Placement:
    """What an adopted VM can become, of what was chosen for it."""
    before, path = history.placement, (cloud, "adopted")
    if chosen.cloud != cloud:
        raise SpecError(f"its VM is on {cloud}, but its spec leads to {chosen.cloud}.", path)
    if before is None or before == chosen:
        return chosen
    attached = before.accelerator if chosen.accelerator == before.accelerator else None
    resized = described_as(
        replace(before, accelerator=attached), chosen.instance_type, search.allowed
    )
    resized = replace(resized, reservation=before.reservation)
    change = compare(before, resized)
    problem = " ".join(search.faults(resized))
    if change.replaces_vm and not problem:
        problem = f"This needs a new VM: {'; '.join(change.reasons)}."
    if problem:
        raise SpecError(f"only the type of an adopted VM can change. {problem} {WAY_OUT}", path)
    if resized.instance_type == before.instance_type:
        return before
    if not history.runs:
        raise SpecError(
            f"import it as {before.instance_type} with `vmfit up` first, and then resize it.", path
        )
    return resized
