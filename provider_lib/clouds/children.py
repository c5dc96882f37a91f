"""Making a component's children, in the one way that every cloud's resources share."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from operator import attrgetter
from typing import Any

import pulumi

from provider_lib.clouds import boot, cloud_named
from provider_lib.clouds.extra import extra_at, is_same_value, kind_of_role, spelt_as, with_extra
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.clouds.state import Resource, at, is_hidden
from provider_lib.compat import arguments_of
from provider_lib.errors import SpecError, did_you_mean, quoted
from provider_lib.placement import Placement, disk_label
from provider_lib.spec.form import is_deferred
from provider_lib.spec.inputs import then

_LOADING = threading.Lock()


def sdk_class(cloud: str, path: str) -> Any:
    """An SDK loads a submodule when it is first named, and shows other threads a half-made one."""
    with _LOADING:
        return attrgetter(path)(import_module(cloud_named(cloud).sdk.MODULE))


@dataclass
class Owner:
    """The component that children are made for."""

    parent: pulumi.Resource
    name: str
    opts: pulumi.ResourceOptions | None = None
    """What the user gave the component. Pulumi itself hands down `protect` and `providers`."""
    hold: bool = False
    """Leave every child as it is."""
    vm_inputs: Mapping[str, Any] | None = None
    """The VM's inputs in the stack's state, if it has one and the state was read."""
    before: Placement | None = None
    """What its running VM has."""
    ssh_user: str | None = None
    """The login that the state records for it."""
    disk_key: str | None = None
    """The key that the state records as asked for. A cloud may read it back in another form."""
    has_only_disks: bool = False
    """Its VM has vanished, and is being made again beside its data disks."""
    is_replaced: bool = False
    """The planner has said that its VM must be replaced."""
    is_recreated: bool = False
    """Its VM is made again as a new one would be, so nothing of the old is to be kept."""
    clearance: Callable[[str, pulumi.ProviderResource | None], Any] = lambda *_: None
    """For a cloud and a provider, a dependency that fails if it is in the wrong account."""
    stored: Mapping[str, Resource] = field(default_factory=dict)
    """By role, what the stack's state has of it in the region at hand."""
    on_replacement: Callable[[str, str, object], None] | None = None
    """Raises unless the data in a resource may be lost to an argument's new value."""
    made: list[pulumi.CustomResource] = field(default_factory=list)
    children: dict[str, pulumi.CustomResource] = field(default_factory=dict)
    """By role. A fleet in several regions has the last region's."""


@dataclass(frozen=True)
class Shared:
    """What a lone machine, or a whole fleet, has once in a region."""

    references: Mapping[str, Any]
    notes: Sequence[str]


@dataclass(frozen=True)
class Made:
    vm: Any
    """The cloud's own resource: the VM, or the managed group."""
    id: pulumi.Output[str]
    ssh_user: str
    notes: Sequence[str]
    children: Mapping[str, pulumi.CustomResource]
    public_ip: Any = None
    private_ip: Any = None
    """Outputs, which a managed group lacks."""


class Children:
    """Makes one owner's children in one region.

    The region is in each child's name, so a move makes new resources and deletes the old through
    their own provider, whatever that provider would have said of a changed region.
    """

    def __init__(
        self,
        request: LaunchRequest,
        owner: Owner,
        types: Mapping[str, str],
        provider: pulumi.ProviderResource | None,
        common: Settings | None = None,
    ) -> None:
        self._request, self._owner, self._types = request, owner, types
        self._common = common or {}
        self.provider = provider
        self._clearance = owner.clearance(request.placement.cloud, provider)
        for role, arguments in request.section.extra.items():
            self._check_arguments(role, arguments)

    def make(
        self,
        role: str,
        settings: Settings,
        *,
        ignore: Sequence[str] = (),
        replace_on: Sequence[str] = (),
        follows_if_adopted: Collection[str] = (),
        fixed: Collection[str] = (),
        retain: bool = False,
        after: pulumi.Input[Sequence[pulumi.Resource]] | None = None,
        **options: Any,
    ) -> Any:
        """`fixed` has the arguments on which the provider replaces a child that holds data."""
        request, owner, kind = self._request, self._owner, self._type_of(role)
        theirs = owner.opts or pulumi.ResourceOptions()
        arguments = _without_unset(self._common | settings)
        if role in request.section.extra or kind_of_role(role) in request.section.extra:
            arguments = with_extra(request, role, arguments, arguments_of(kind))
        inputs = at(owner.stored.get(role), "inputs")
        for name in fixed:
            key = spelt_as(name, inputs or ())
            if not is_hidden(inputs, key):
                arguments[name] = self.guarded(role, name, at(inputs, key), arguments.get(name))
        if role == "vm" and owner.is_recreated:
            ignore = ()
        if adopted := request.section.adopted.get(role):
            # An import fails on any difference, and we know little of how this was made.
            ignore = [name for name in arguments_of(kind) if name not in follows_if_adopted]
            replace_on = ()
        ending = f"-{role}-{request.placement.region}"
        opts = pulumi.ResourceOptions(
            parent=owner.parent,
            provider=self.provider,
            depends_on=theirs.depends_on,
            custom_timeouts=theirs.custom_timeouts,
            ignore_changes=["*"] if owner.hold else [*ignore, *(theirs.ignore_changes or ())],
            replace_on_changes=[*replace_on, *(theirs.replace_on_changes or ())],
            retain_on_delete=retain or theirs.retain_on_delete,
            import_=adopted,
            aliases=_left_behind(owner.stored.get(role), ending),
            **options,
        )
        for first in (after, self._clearance):
            if first is not None:
                opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(depends_on=first))
        child = kind(owner.name + ending, opts=opts, **arguments)
        owner.made.append(child)
        owner.children[role] = child
        return child

    def guarded(self, role: str, name: str, was: object, now: Any) -> Any:
        """`now`, once it is known to be as it `was`, or the loss of the child's data is allowed."""
        stored, on_replacement = self._owner.stored.get(role), self._owner.on_replacement
        if not (stored and on_replacement) or self._owner.hold:
            return now

        def check(arrived: Any) -> Any:
            if not is_same_value(was, arrived):
                on_replacement(at(stored, "id"), name, arrived)
            return arrived

        return then(now, check)

    def while_unchanged(self, path: str, mark: tuple[str, str], now: object) -> list[str]:
        """A nested path to ignore, unless the mark that stands in for it has changed.

        The engine gives a replacement the old value of a nested path that is ignored.
        """
        if is_hidden(self._owner.vm_inputs, *mark):
            return [] if self._owner.is_replaced else [path]
        return [] if self.vm_differs(mark, now) else [path]

    def if_replaced(self, path: str) -> list[str]:
        """The type's path, where the provider would try in place what the cloud would refuse."""
        return [path] if self._owner.is_replaced else []

    def if_user_data_is_new(self, path: str, *steps: str) -> list[str]:
        """Its path, since only a new VM runs it. Our boot script is there too, and needs none."""
        request, before, inputs = self._request, self._owner.before, self._owner.vm_inputs
        given = request.options.user_data
        if inputs is not None and not (is_deferred(given) or is_hidden(inputs, *steps)):
            return [] if boot.carries(at(inputs, *steps), given) else [path]
        if before is None:
            return []
        # Only the engine can compare it, so any change is the user's unless our own part changes.
        was = replace(request, placement=before)
        table, table_before = (one.table(attrgetter("slot")) for one in (request, was))
        has_new_owner = bool(table) and self._owner.ssh_user not in (None, request.ssh_user)
        return [] if table != table_before or has_new_owner else [path]

    def unless_in_extra(self, path: str, *steps: str) -> list[str]:
        """A path of the VM to ignore, unless the team sets it, whose edits must take effect."""
        return [] if extra_at(self._request.section.extra, "vm", steps or [path]) else [path]

    def boot_disk_notes(self, labels: Any, *steps: str) -> list[str]:
        inputs = self._owner.vm_inputs
        if is_deferred(labels) or self._request.is_adopted or self._owner.is_replaced:
            return []
        known = (
            key
            for key in labels
            if not (is_deferred(labels[key]) or is_hidden(inputs, *steps, key))
        )
        is_stale = any(self.vm_differs((*steps, key), labels[key]) for key in known)
        return ["The boot disk keeps the labels that it was made with."] if is_stale else []

    def vm_input(self, *path: str | int) -> Any:
        """What the state's VM was sent, or None."""
        return at(self._owner.vm_inputs, *path)

    def hides(self, *path: str | int) -> bool:
        """Whether that input of the state's VM is a secret that was not read."""
        return is_hidden(self._owner.vm_inputs, *path)

    def vm_differs(self, path: tuple[str, ...], now: object) -> bool:
        """Whether the state's VM is known to have another value for an input."""
        inputs = self._owner.vm_inputs
        return inputs is not None and at(inputs, *path) != now

    def data_disk(
        self,
        role: str,
        settings: Settings,
        *,
        ignore: Sequence[str] = (),
        fixed: Collection[str] = (),
        **options: Any,
    ) -> Any:
        """What it was made from is ignored ever after, unless the team's `extra` says that."""
        request, disk = self._request, self._request.disks[role]
        cloud = request.placement.cloud
        source = cloud_named(cloud).state.DISK_SOURCE[0]
        if not extra_at(request.section.extra, role, [source]):
            ignore = [*ignore, source]
            fixed = [name for name in fixed if spelt_as(name, [source]) != source]
        elif disk.from_snapshot:
            raise SpecError(
                f"{disk_label(disk)} is to be made from {disk.from_snapshot}, which this would "
                f"override. Take {source} out: that changes nothing on a disk that exists.",
                (cloud, "extra"),
            )
        return self.make(role, settings, ignore=ignore, fixed=fixed, retain=disk.retain, **options)

    def made(
        self, vm: Any, settings: Settings, shared_notes: Sequence[str], **addresses: Any
    ) -> Made:
        notes = [*shared_notes, *settings["notes"]]
        return Made(vm, vm.id, settings["ssh_user"], notes, self._owner.children, **addresses)

    def _type_of(self, role: str) -> Any:
        return sdk_class(self._request.placement.cloud, self._types[kind_of_role(role)])

    def _check_arguments(self, role: str, arguments: Collection[str]) -> None:
        known = arguments_of(self._type_of(role))
        for name in arguments:
            if spelt_as(name, known) not in known:
                kind = self._types[kind_of_role(role)]
                raise SpecError(
                    f"{kind} has no argument {quoted(name)}.{did_you_mean(name, known)}",
                    (self._request.placement.cloud, "extra", role),
                )


def given_provider(
    request: LaunchRequest, owner: Owner, package: str
) -> pulumi.ProviderResource | None:
    return request.region.provider or owner.parent.get_provider(f"{package}::")


def _left_behind(stored: Resource | None, ending: str) -> list[str] | None:
    """Its URN, if a run has renamed its parent and failed before it got to the child.

    The engine lets a child inherit an alias only in the run that renames the parent.
    """
    if stored is None:
        return None
    stack, project, types, name = stored["parent"].split("::", 3)
    in_step = "::".join([stack, project, f"{types}${stored['type']}", name + ending])
    return None if stored["urn"] == in_step else [stored["urn"]]


def _without_unset(value: Any) -> Any:
    """Inside a list, the SDK would send None as a null."""
    if isinstance(value, dict):
        return {key: _without_unset(entry) for key, entry in value.items() if entry is not None}
    return [_without_unset(entry) for entry in value] if isinstance(value, list | tuple) else value
