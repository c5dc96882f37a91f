"""What every stand-in cloud does: it keeps resources and refuses those that do not fit together."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from provider_lib import clock
from provider_lib.sandbox import contents
from provider_lib.sandbox.properties import changed_paths, dig, is_under, leaves, merged
from provider_lib.sandbox.store import Properties, Resource, Store


class CloudError(Exception):
    """The cloud says no. The text is what the real provider would show."""


@dataclass(frozen=True)
class Kind:
    """How a type of resource behaves. Lists of properties are paths with spaces between."""

    noun: str = "resource"
    """What the cloud calls it in ids."""
    name_field: str | None = None
    """The input that the provider makes up when it is left out."""
    replaced_by: str = ""
    """Inputs whose change replaces it, beside its name and place; `*` for any."""
    computed: str = ""
    """Inputs that keep their value when left out."""
    grows_only: str = ""
    computed_blocks: str = ""
    """Blocks that keep their value only when left out whole."""
    restarted_by: str = ""
    """Inputs whose change stops a running VM, and starts it again."""
    guarded: bool = False
    """It cannot be deleted while another resource uses it."""
    exclusive: bool = False
    """Only one VM can use it at a time."""
    attach_time_field: str | None = None
    """The output in which a disk says when it was last attached."""
    is_vm: bool = False
    is_modelled: bool = True
    """False for any other type of a team's, of which we know no rule, nor the scope of names."""


@dataclass(frozen=True, kw_only=True)
class DiskShape:
    """The types of a cloud's disks and snapshots, and the paths of their properties."""

    disk_type: str
    size: str
    speed_fields: str
    """Of its type, its IOPS and its throughput."""
    key: str
    snapshot: str
    """What a disk is made from."""
    snapshot_type: str
    source: str
    snapshot_size: str
    started: str
    snapshot_of: Callable[[Resource, str], Properties]
    """A new snapshot's inputs, from its disk and its name."""
    labels: str
    is_listed_by_region: bool = False
    forgets_attachments: bool = False


class StandIn(ABC):
    """One configured provider. The caller holds the store's transaction."""

    cloud: ClassVar[str]
    package: ClassVar[str]
    account_setting: ClassVar[str]
    account_variable: ClassVar[str]
    """The provider's setting that picks the account, and the variable that it falls back on."""
    type_field: ClassVar[str]
    """The path of a VM's instance type."""
    place_fields: ClassVar[tuple[str, ...]]
    label_fields: ClassVar[tuple[str, ...]]
    """Free text, which refers to nothing even where it holds an id."""
    reshaped_fields: ClassVar[frozenset[str]] = frozenset()
    """Inputs that come back in another shape, so that a preview cannot echo them."""
    errors: ClassVar[Mapping[str, str]]
    """The text for each kind of fault, and for `missing`, `misplaced`, `exists` and `in_use`."""
    functions: ClassVar[Mapping[str, Callable[..., Properties]]]
    disks: ClassVar[DiskShape]

    def __init__(self, store: Store, config: Properties) -> None:
        self.store = store
        self.config = config

    @abstractmethod
    def locate(self, resource: Resource) -> None:
        """Fills in the account, region and zone, and a VM's type and market."""

    @abstractmethod
    def own_account(self) -> str: ...

    @abstractmethod
    def new_id(self, resource: Resource) -> str: ...

    @abstractmethod
    def computed_outputs(self, resource: Resource) -> Properties: ...

    @abstractmethod
    def wrap(self, text: str, operation: str, resource: Resource) -> str:
        """An error of the cloud's API, as the provider passes it on."""

    @abstractmethod
    def kind(self, token: str) -> Kind:
        """Any type has one, so that a team's own resources can be made too."""

    @abstractmethod
    def variant(self, kind: str, resource: Resource) -> str:
        """The key of a more exact text for this error, used where `errors` has it."""

    @abstractmethod
    def error_facts(self, resource: Resource) -> Mapping[str, str]:
        """What the cloud's error texts name, beyond the resource's own fields."""

    def handles(self, resource: Resource) -> list[str]:
        """The texts that stand for this resource alone. A second with one of them is refused."""
        return [resource.id]

    def handle_of(self, reference: str, collection: str) -> str:
        """From a reference as a user may give it, which on GCP may be a name in `collection`."""
        return reference

    def references(self, resource: Resource) -> Iterator[str]:
        """The texts in a resource that may be handles of others. A copy outlives its source."""
        passed_over = (*self.label_fields, *filter(None, [self._origin_field(resource)]))
        for path, value in leaves(resource.inputs):
            if isinstance(value, str) and not is_under(path, passed_over):
                yield value

    def validate(self, resource: Resource, before: Resource | None) -> None:
        """Raises what the cloud would, for a create or else an update."""
        for path in self.kind(resource.type).grows_only.split():
            old, new = dig(before and before.inputs, path), dig(resource.inputs, path)
            if old and new and new < old:
                raise self.error("shrunk", resource, "update")

    def remnants(self, resource: Resource) -> list[Resource]:
        """What the cloud deletes along with a resource."""
        return []

    def after_fault(self, kind: str, resource: Resource, operation: str) -> bool:
        """Does what this cloud does when it fails so, such as to keep a VM that it had accepted.

        True if the provider then puts the resource in the state, though it reports an error.
        """
        return False

    def previewed(self, token: str, properties: Properties) -> Properties:
        """The outputs that the preview of an update foresees."""
        return properties

    def is_awaited(self, resource: Resource) -> bool:
        """Whether the provider would wait to delete this, as something else may yet free it."""
        return False

    def restarts(self, before: Resource, resource: Resource) -> bool:
        paths = changed_paths(before.inputs, resource.inputs, before.outputs, ())
        restarting = self.kind(resource.type).restarted_by.split()
        return not before.stopped and any(is_under(path, restarting) for path in paths)

    def error(self, kind: str, resource: Resource, operation: str, other: str = "") -> CloudError:
        facts = {**vars(resource), "other": other, **self.error_facts(resource)}
        text = self.errors.get(self.variant(kind, resource)) or self.errors[kind]
        return CloudError(self.wrap(text.format(**facts), operation, resource))

    def check(self, urn: str, token: str, old: Properties, new: Properties) -> Properties:
        """The inputs, with a made-up name where the provider would add one."""
        field = self.kind(token).name_field
        if not field or field in new or "namePrefix" in new:
            return new
        suffix = digest(self.store.count_up("names"), 7)
        return new | {field: old.get(field) or f"{urn.split('::', 3)[-1]}-{suffix}"}

    def diff(
        self, token: str, old: Properties, new: Properties, live: Properties
    ) -> dict[str, bool]:
        """Each path that changes, and whether that replaces the resource."""
        kind = self.kind(token)
        identity = [*self.place_fields, *filter(None, [kind.name_field])]
        forcing = [*identity, *kind.replaced_by.split()]
        left_out = (block for block in kind.computed_blocks.split() if block not in new)
        kept = [*identity, *kind.computed.split(), *left_out]
        return {
            path: "*" in forcing or is_under(path, forcing)
            for path in changed_paths(old, new, live, kept)
        }

    def draft(self, urn: str, token: str, inputs: Properties) -> Resource:
        """A resource as it is asked for, not yet kept."""
        resource = Resource(self.cloud, token, inputs, urn, is_vm=self.kind(token).is_vm)
        self.locate(resource)
        return resource

    def create(self, resource: Resource) -> Resource:
        resource.serial = self.store.count_up("serial")
        resource.id = resource.id or self.new_id(resource)
        if not self.kind(resource.type).is_modelled and self.store.find(resource.id):
            resource.id += f"-{resource.serial}"
        resource.outputs = merged(resource.inputs, self.computed_outputs(resource))
        for handle in self.handles(resource):
            if self.store.find(handle):
                raise self.error("exists", resource, "create", handle)
        self.validate(resource, None)
        uses = self._used_by(resource, "create")
        if resource.type == self.disks.disk_type:
            self._restore(resource)
        elif resource.type == self.disks.snapshot_type:
            self._copy(resource)
        return self.save(resource, uses)

    def revised(self, before: Resource, inputs: Properties) -> Resource:
        """The resource as an update would leave it, not yet kept."""
        resource = replace(before, inputs=inputs)
        self.locate(resource)
        resource.outputs = merged(inputs, self.computed_outputs(resource))
        kept = [self.kind(before.type).attach_time_field]
        if self._origin_field(before):
            kept += [self.disks.started, self.disks.snapshot_size, self.disks.size]
        for field in filter(None, kept):
            if field in before.outputs:
                resource.outputs.setdefault(field, before.outputs[field])
        return resource

    def update(self, before: Resource, resource: Resource) -> Resource:
        self.validate(resource, before)
        return self.save(resource, self._used_by(resource, "update"))

    def delete(self, resource: Resource) -> None:
        remnants = self.remnants(resource)
        for doomed in [resource, *remnants]:
            if self.kind(doomed.type).guarded:
                for user in self.store.users_of(doomed):
                    if user != resource and user not in remnants:
                        raise self.error("in_use", doomed, "delete", user.id)
        disks = self._disks_of(resource)
        for doomed in [resource, *remnants]:
            self.store.drop(doomed)
        contents.note_use(self.store, disks)

    def save(self, resource: Resource, uses: list[Resource] | None = None) -> Resource:
        if uses is None:
            uses = list(filter(None, map(self.store.find, self.references(resource))))
        had = self._disks_of(resource)
        self.store.put(resource, self.handles(resource), uses)
        contents.note_use(self.store, [*had, *self._disks_of(resource)])
        for used in uses:
            if (field := self.kind(used.type).attach_time_field) and field not in used.outputs:
                self.save(replace(used, outputs=used.outputs | {field: clock.now().isoformat()}))
        return resource

    def find(self, token: str, resource_id: str, state: Properties) -> Resource | None:
        found = self.store.find(resource_id)
        return found if found and found.type == token else None

    def live_inputs(self, resource: Resource) -> Properties:
        """The inputs as a refresh or an import reads them."""
        return resource.inputs

    def invoke(self, token: str, arguments: Properties) -> Properties:
        """A function's answer. One that is not modelled gives its arguments back, with an id."""
        if function := self.functions.get(token):
            return arguments | function(self, arguments)
        return {"id": f"sandbox-{digest([token, sorted(leaves(arguments))], 8)}", **arguments}

    def _origin_field(self, resource: Resource) -> str | None:
        shape = self.disks
        return {shape.disk_type: shape.snapshot, shape.snapshot_type: shape.source}.get(
            resource.type
        )

    def _restore(self, disk: Resource) -> None:
        shape = self.disks
        if not (given := dig(disk.inputs, shape.snapshot)):
            return
        snapshot = self.store.find(handle := self.handle_of(given, "global/snapshots"))
        # One that it has never held, as in a rehearsal of a real restore, is taken for blank.
        if not (snapshot or self.store.find(handle, gone=True)):
            return
        if not snapshot or snapshot.type != shape.snapshot_type:
            raise self.error("no snapshot", disk, "create", given)
        if snapshot.region not in (None, disk.region):
            raise self.error("snapshot elsewhere", disk, "create", given)
        if contents.looks_left(self.store, snapshot):
            raise self.error("unready snapshot", disk, "create", given)
        least_gib = snapshot.outputs[shape.snapshot_size]
        if disk.outputs.setdefault(shape.size, least_gib) < least_gib:
            raise self.error("larger snapshot", disk, "create", given)
        contents.set_contents(self.store, disk, contents.contents_of(self.store, snapshot))

    def _copy(self, snapshot: Resource) -> None:
        """A disk that the sandbox has never held is taken on trust, and for blank."""
        shape, zone = self.disks, snapshot.inputs.get("zone")
        given = dig(snapshot.inputs, shape.source, "")
        source = self.store.find(self.handle_of(given, f"zones/{zone}/disks"))
        size_gib = source.outputs.get(shape.size, 0) if source else 0
        snapshot.outputs.setdefault(shape.snapshot_size, size_gib)
        snapshot.outputs[shape.started] = contents.cloud_time(self.store)
        if source:
            contents.set_contents(self.store, snapshot, contents.contents_of(self.store, source))

    def _disks_of(self, resource: Resource) -> list[Resource]:
        """Those that it uses, and a VM's through its attachments."""
        users = [resource, *(self.store.users_of(resource) if resource.is_vm else ())]
        used = (one for user in users for one in self.store.used_by(user))
        return [one for one in used if one.type == self.disks.disk_type]

    def _used_by(self, resource: Resource, operation: str) -> list[Resource]:
        """What a resource refers to. Ids that the sandbox has never held are taken on trust."""
        used = []
        for handle in self.references(resource):
            other = self.store.find(handle)
            if other is None and self.store.find(handle, gone=True):
                if handle not in self.handles(resource):
                    raise self.error("missing", resource, operation, handle)
            elif other and other.key != resource.key:
                self._check_fit(resource, other, operation)
                used.append(other)
        return used

    def _check_fit(self, resource: Resource, other: Resource, operation: str) -> None:
        for ours, theirs in [(resource.region, other.region), (resource.zone, other.zone)]:
            if ours and theirs and ours != theirs:
                raise self.error("misplaced", resource, operation, other.id)
        if self.kind(other.type).exclusive:
            for user in self.store.users_of(other):
                if user.key != resource.key and user.type == resource.type:
                    raise self.error("in_use", other, operation, user.id)


def digest(seed: object, length: int) -> str:
    return hashlib.sha256(repr(seed).encode()).hexdigest()[:length]


def private_ip(resource: Resource) -> str:
    return f"10.0.{resource.serial // 250 % 250}.{resource.serial % 250 + 4}"


def public_ip(resource: Resource) -> str:
    """From a block kept for documentation (RFC 5737), so that it reaches nobody."""
    return f"203.0.113.{resource.serial % 254 + 1}"
