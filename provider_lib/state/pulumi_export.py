"""Reads our machines from the JSON of `pulumi stack export`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from provider_lib.clouds import CLOUDS, cloud_named
from provider_lib.clouds.reach import Parts
from provider_lib.clouds.state import HIDDEN_ZONE, DiskFacts, Resource, at, is_hidden, is_secret
from provider_lib.errors import VmfitError
from provider_lib.placement import Placement, output_key
from provider_lib.spec.references import COMPUTED_ID
from provider_lib.state.observed import Observed, State
from provider_lib.state.sent import Sent, sent_to
from provider_lib.state.stack import SECRET, CloudResource, Role, StackState
from provider_lib.store.keys import FLEET_TYPE, MACHINE_TYPE, key_of_urn
from provider_lib.store.lock import parse_placement

Export = Mapping[str, Any]
PROJECT_ID = "projectId"
DATA_DISK_IDS = "dataDiskIds"
BOOT_VERSION = "bootVersion"


class ExportedMachine(NamedTuple):
    """An observed machine, with the URNs by which the engine knows its parts."""

    observed: Observed
    urn: str
    """The component's."""
    vm_urn: str | None = None
    disk_urns: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return key_of_urn(self.urn)


def read_state(exports: Mapping[str, Export]) -> State:
    """`exports` has each of a deployment's stacks, by name."""
    machines = (one for stack in sorted(exports) for one in machines_in(stack, exports[stack]))
    return State.holding((machine.key, machine.observed) for machine in machines)


def read_stack(stack: str, export: Export) -> StackState:
    resources = _resources_in(export)
    has_anything = any(map(is_in_a_cloud, section(export, "resources")))
    is_under_way = bool(section(export, "pending_operations"))
    machines = read_state({stack: export})
    return StackState(
        machines,
        resources,
        has_anything or is_under_way,
        project_ids_in(export),
        _outputs_in(export),
        _lacking_disks(export, machines),
    )


def _lacking_disks(export: Export, state: State) -> dict[str, Placement]:
    def is_lacking(key: str, disks: Sequence[Mapping[str, Any]]) -> bool:
        copies = state.machines.get(key, ())
        most = max((len(one.disk_ids) for one in copies if one.vm or len(copies) == 1), default=0)
        return most < sum(not disk.get("id") for disk in disks)

    recorded = {
        key_of_urn(one["urn"]): at(one, "outputs", "placement")
        for one in section(export, "resources")
        if one["type"] == MACHINE_TYPE
    }
    return {
        key: placed
        for key, plain in recorded.items()
        if is_lacking(key, at(plain, "data_disks") or ()) and (placed := parse_placement(plain))
    }


def _outputs_in(export: Export) -> dict[str, Any]:
    def shown(value: Any) -> Any:
        if is_secret(value):
            return SECRET
        if isinstance(value, Mapping):
            return {key: shown(part) for key, part in value.items()}
        return list(map(shown, value)) if isinstance(value, list) else value

    stacks = (one for one in section(export, "resources") if one["type"] == "pulumi:pulumi:Stack")
    return shown(next(stacks, {}).get("outputs") or {})


def project_ids_in(export: Export) -> frozenset[str]:
    ours = (
        one for one in section(export, "resources") if one["type"] in (MACHINE_TYPE, FLEET_TYPE)
    )
    ids = (at(one, "outputs", PROJECT_ID) or at(one, "inputs", PROJECT_ID) for one in ours)
    return frozenset(one for one in ids if isinstance(one, str))


def valuables_in(export: Export) -> tuple[CloudResource, ...]:
    return tuple(resource for resource in _resources_in(export) if resource.role)


def _resources_in(export: Export) -> tuple[CloudResource, ...]:
    return tuple(map(cloud_resource, filter(exists, section(export, "resources"))))


def section(export: Export, name: str) -> list[Any]:
    return (export.get("deployment") or {}).get(name) or []


def is_in_a_cloud(resource: Resource) -> bool:
    return bool(resource.get("custom")) and not resource["type"].startswith("pulumi:")


def exists(resource: Resource) -> bool:
    """A resource that awaits its replacement is already deleted."""
    return is_in_a_cloud(resource) and not resource.get("pendingReplacement")


def cloud_resource(resource: Resource) -> CloudResource:
    _, _, types, name = resource["urn"].split("::", 3)
    is_ours = types.rpartition("$")[0].endswith((MACHINE_TYPE, FLEET_TYPE))
    return CloudResource(
        name,
        resource["type"],
        at(resource, "id") or resource["urn"],
        key_of_urn(resource["parent"]) if is_ours and resource.get("parent") else None,
        # One that the program only reads is never deleted.
        None if resource.get("external") else _roles().get(resource["type"]),
        bool(resource.get("retainOnDelete")),
        f"{resource.get('created')} {resource.get('modified')}",
        resource.get("created") or "",
    )


@cache
def _roles() -> dict[str, Role]:
    roles: dict[str, Role] = {}
    for reader in (cloud_named(cloud).state for cloud in CLOUDS):
        roles[reader.DISK_TYPE] = "disk"
        roles.update(dict.fromkeys((*reader.VM_TYPES, reader.GROUP_TYPE), "vm"))
    return roles


def machines_in(stack: str, export: Export) -> list[ExportedMachine]:
    try:
        resources = (export["deployment"] or {}).get("resources") or ()
        children = defaultdict(list)
        for resource in resources:
            children[resource.get("parent")].append(resource)
        fleets = (one["urn"] for one in resources if one["type"] == FLEET_TYPE)
        shared = {urn: list(filter(is_in_a_cloud, children[urn])) for urn in fleets}
        return [
            machine
            for resource in resources
            if resource["type"] in (MACHINE_TYPE, FLEET_TYPE)
            for machine in _copies(
                stack, resource, children[resource["urn"]], shared.get(resource.get("parent"), ())
            )
        ]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise VmfitError(
            f"The state of the stack {stack} cannot be understood ({error!r}), so nothing was "
            f"changed. Mend it with `pulumi refresh --stack {stack}`, or restore it with "
            f"`pulumi stack import --stack {stack}`."
        ) from error


def _copies(
    stack: str, component: Resource, children: Sequence[Resource], shared: Sequence[Resource]
) -> Iterator[ExportedMachine]:
    """One for each VM, since a move that was cut short leaves two, and for disks with no VM."""
    recorded = parse_placement(at(component, "outputs", "placement"))
    # The first awaits deletion, its replacement made. The second is already deleted.
    live = [one for one in children if not (one.get("delete") or one.get("pendingReplacement"))]
    # This output is set once a VM has come up, unless the run is cut short just then.
    has_run = isinstance((component.get("outputs") or {}).get("placement"), Mapping)
    has_run |= any(_roles().get(one["type"]) == "vm" and not _failed(one) for one in children)
    referred = {
        disk.slot: disk_id
        for disk in (recorded.data_disks if recorded else ())
        if disk.id == COMPUTED_ID
        if (disk_id := at(component, "outputs", DATA_DISK_IDS, output_key(disk)))
    }
    for cloud in CLOUDS:
        reader = cloud_named(cloud).state
        blank = Observed(cloud, None, recorded=recorded, stack=stack, referred_ids=referred)
        disks = [(one, reader.read_disk(one)) for one in live if one["type"] == reader.DISK_TYPE]
        is_unused = not has_run and all(reader.was_never_attached(disk) for disk, _ in disks)
        for child in live:
            observed = replace(blank, vm_id=at(child, "id"))
            if child["type"] == reader.GROUP_TYPE:
                group = reader.read_group(child, live)
                sent = _sent(cloud, component, child, live, is_group=True)
                observed = replace(observed, vm=group.vm, group=group, sent=sent)
                yield ExportedMachine(observed, component["urn"], child["urn"])
            elif child["type"] in reader.VM_TYPES:
                vm = reader.read_vm(child)
                settings = _settings_of(child, live, reader.NIC_TYPE)
                sent = _sent(cloud, component, child, [*live, *shared], is_group=False)
                others = [one.get("outputs") or {} for one in (*live, *shared) if one is not child]
                parts = Parts(
                    child.get("outputs") or {}, others, at(component, "outputs", "sshUser")
                )
                observed = replace(
                    observed,
                    vm=vm,
                    half_made=is_unused,
                    vm_settings=settings,
                    sent=sent,
                    parts=parts,
                )
                machine = ExportedMachine(observed, component["urn"], child["urn"])
                yield _with_disks(machine, disks, (vm.region, vm.zone))
        while disks:
            machine = ExportedMachine(replace(blank, half_made=is_unused), component["urn"])
            yield _with_disks(machine, disks, disks[0][1][:2])


def _sent(
    cloud: str, component: Resource, vm: Resource, others: Sequence[Resource], *, is_group: bool
) -> Sent:
    """Where the labels and the user data are both secret, only the component has the version."""
    inputs = [one.get("inputs") or {} for one in (vm, *others)]
    sent = sent_to(cloud, inputs[0], inputs[1:], is_group=is_group)
    return replace(sent, boot_version=sent.boot_version or at(component, "outputs", BOOT_VERSION))


def _settings_of(
    vm: Resource, siblings: Sequence[Resource], nic_type: str | None
) -> dict[str, Any]:
    card = next((one for one in siblings if one["type"] == nic_type), None)
    return (vm.get("outputs") or {}) | ({"nic": card.get("outputs")} if card else {})


def _failed(vm: Resource) -> bool:
    """Whether it failed as it was made. A failed update leaves errors too, on a VM that ran."""
    return bool(vm.get("initErrors")) and vm.get("created") == vm.get("modified")


def _with_disks(
    machine: ExportedMachine,
    disks: list[tuple[Resource, DiskFacts]],
    place: tuple[str, str | None],
) -> ExportedMachine:
    """Takes those of `disks` that are in its place."""
    region, zone = place
    own = [
        (resource, facts)
        for resource, facts in disks
        if facts.region == region and (facts.zone == zone or HIDDEN_ZONE in (facts.zone, zone))
    ]
    disks[:] = [disk for disk in disks if disk not in own]
    reader = cloud_named(machine.observed.cloud).state
    path = reader.DISK_KEY
    observed = replace(
        machine.observed,
        disk_keys={
            facts.disk.slot: at(resource, "inputs", *path) or None
            for resource, facts in own
            if path and not is_hidden(resource, "inputs", *path)
        },
        disk_sources={
            facts.disk.slot: at(one, "inputs", *reader.DISK_SOURCE) for one, facts in own
        },
        disks=tuple(facts for _, facts in own),
        disk_ids={facts.disk.slot: cloud_resource(resource).id for resource, facts in own},
    )
    return machine._replace(observed=observed, disk_urns=tuple(one["urn"] for one, _ in own))
