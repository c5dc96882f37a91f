"""What a cloud must provide, and so the guide to adding one.

1. Make `clouds/NAME/` with a module for each field of `Cloud`, and add NAME to `clouds.CLOUDS`.
   Copy another cloud's `__init__.py`: with it, `make lint` names all that is missing or mistyped.
2. Add a reader of its types, offers, regions and disk prices to `catalog/sources/`, and list it in
   `build.py` and `feeds.py` there.
3. Give it a section in `spec/options.py`, and an extra for its libraries in `pyproject.toml`.
4. Write `terraform/modules/NAME/`, which wires up what `Launch` and `Group` return.
5. Write `sandbox/standins/NAME.py`, with its error texts in `sandbox/faults.py` and its quotas
   in `sandbox/quota_listings.py`.
6. Write its rules a second time in `tests/resolver/rulebook.py`, from its documentation. The
   property tests then check every placement against them.

Only `resources` and its helpers import Pulumi, and only what `reader` loads calls the cloud. A
property here is a module's constant.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from provider_lib.catalog.model import MachineType
from provider_lib.clouds import adopt, control, quotas, reach, state, storage
from provider_lib.clouds.changes import Table
from provider_lib.clouds.children import Made, Owner, Shared
from provider_lib.clouds.failures import Row
from provider_lib.clouds.groups import Members
from provider_lib.clouds.images import Image
from provider_lib.clouds.labels import LabelRules
from provider_lib.clouds.permissions import Grant, Needs, Permit
from provider_lib.clouds.request import LaunchRequest, Settings
from provider_lib.clouds.rules import CloudRules
from provider_lib.clouds.scope import Scope
from provider_lib.clouds.view import AccountQuota, AccountView, Login, Progress, Question
from provider_lib.placement import Placement


class Images(Protocol):
    """What a machine boots when the user names no image."""

    def image_of(self, placement: Placement, /) -> Image:
        """The one that suits its architecture and its accelerator."""
        ...


class Names(Protocol):
    """What the cloud accepts as a label. Resources' names are `clouds.names`, on every cloud."""

    LABELS: LabelRules


class Launch(Protocol):
    """The plain settings that both engines send. Each result lists its advice under `notes`.

    Whatever the cloud would refuse raises `SpecError` here, as the providers check almost nothing.
    """

    def shared(self, request: LaunchRequest, /) -> Settings:
        """What a lone machine, or a whole fleet, has once in a region, such as a firewall."""
        ...

    def machine(self, request: LaunchRequest, /) -> Settings:
        """One VM and its disks."""
        ...


class Group(Protocol):
    """A fleet that the cloud itself keeps at its size, from one template."""

    def most_types(self, placement: Placement, /) -> int:
        """How many instance types a group of such machines may mix."""
        ...

    def template_facts(self, placement: Placement, /) -> object:
        """What must be equal for two types to share a template, beyond what `groups` compares."""
        ...

    def group(self, request: LaunchRequest, members: Members, /) -> Settings:
        """As `Launch.machine`, for the template and the group."""
        ...


class Resources(Protocol):
    """The Pulumi children, which only wire up what `Launch` and `Group` return."""

    TYPES: dict[str, str]
    """For each role, its class within the SDK, such as `"vm": "ec2.Instance"`."""

    def shared(self, request: LaunchRequest, owner: Owner, /) -> Shared: ...

    def machine(self, request: LaunchRequest, owner: Owner, of_fleet: Shared | None, /) -> Made:
        """A lone machine is given nothing `of_fleet`, and makes its own shared resources."""
        ...

    def group(self, request: LaunchRequest, members: Members, owner: Owner, /) -> Made: ...


class Sdk(Protocol):
    """What is known of the Pulumi provider without importing it."""

    @property
    def MODULE(self) -> str:
        """Its Python package."""
        ...

    @property
    def PACKAGE(self) -> str:
        """Its name in type tokens and in a stack's config."""
        ...

    @property
    def OUR_PROVIDERS(self) -> str | None:
        """How their names begin, if vmfit makes providers of its own from the stack's config."""
        ...

    @property
    def REGION_KEY(self) -> str:
        """The config key of its default region."""
        ...

    @property
    def ZONE_KEY(self) -> str | None:
        """That of its default zone, if it has one."""
        ...

    @property
    def NEEDS_SSH_KEY(self) -> bool:
        """Whether the cloud refuses a VM that has no SSH key."""
        ...


class State(Protocol):
    """Reads resources of an exported Pulumi stack, which are known by these type tokens."""

    @property
    def DISK_TYPE(self) -> str: ...

    @property
    def NIC_TYPE(self) -> str | None:
        """That of a VM's network card, where it is a resource of its own."""
        ...

    @property
    def PARTS_OF_A_VM(self) -> tuple[str, ...]:
        """The types that the cloud deletes with a VM, and not by themselves from a stopped one."""
        ...

    @property
    def DISK_KEY(self) -> tuple[str, ...]:
        """The path of a disk's key among its inputs. Empty where the key can change in place."""
        ...

    @property
    def DISK_SOURCE(self) -> tuple[str, ...]:
        """The path among a disk's inputs of the snapshot that it was made from."""
        ...

    @property
    def GROUP_TYPE(self) -> str: ...

    @property
    def VM_TYPES(self) -> Collection[str]: ...

    @property
    def SENT_PATHS(self) -> Mapping[str, str]:
        """Where either engine's state has `boot_data`, with spaces between the paths. Where a new
        key replaces a VM, also `ssh_key`, and `key_name` if that is in a resource of its own."""
        ...

    def read_vm(self, resource: state.Resource, /) -> state.VmFacts: ...

    def read_disk(self, resource: state.Resource, /) -> state.DiskFacts: ...

    def was_never_attached(self, disk: state.Resource, /) -> bool:
        """Whether the cloud's own read-back proves it. A disk is kept unless this does."""
        ...

    def read_group(
        self, resource: state.Resource, siblings: Sequence[state.Resource], /
    ) -> state.GroupFacts:
        """Its template is among `siblings`, the component's other children."""
        ...


class Changes(Protocol):
    TABLE: Table
    """What each edit does to a machine that runs."""


class Failures(Protocol):
    """What each of the cloud's errors means, and what it rules out."""

    @property
    def ROWS(self) -> Sequence[Row]:
        """The first that matches an error's text decides."""
        ...

    def quota_covers(
        self, quota: str, machine: MachineType, disk_types: Collection[str], /
    ) -> bool:
        """Whether a machine draws on the quota that one of `ROWS` put in a scope."""
        ...

    def quota_title(self, scope: Scope, /) -> str:
        """What to look for in the cloud's console, to have that quota raised."""
        ...


class Quotas(Protocol):
    """The account's quotas, known before a launch."""

    @property
    def COMMAND(self) -> str:
        """The cloud's own command that lists them."""
        ...

    def read_quotas(
        self, listing: object, types: Iterable[MachineType], /
    ) -> Iterator[quotas.Listed]:
        """From that command's JSON. Another cloud's listing gives nothing."""
        ...

    def quota_group(self, machine: MachineType, /) -> str:
        """The family under which `read_quotas` lists this type's vCPUs."""
        ...

    def counted_vcpus(self, machine: MachineType, /) -> float | None:
        """How much of that quota one machine takes."""
        ...


class Terraform(Protocol):
    """What is known of the Terraform provider. The constants are its resource types."""

    @property
    def DISK_TYPE(self) -> str: ...

    @property
    def GROUP_TYPE(self) -> str: ...

    @property
    def GROUP_INDEX(self) -> str:
        """What stands between the brackets in the address of a module's group."""
        ...

    @property
    def GROUP_SIZE(self) -> str:
        """The argument that an autoscaler changes."""
        ...

    @property
    def VM_TYPES(self) -> Sequence[str]:
        """The ordinary VM comes first."""
        ...

    @property
    def DISK_CONTAINERS(self) -> Collection[str]:
        """What must stay in the cloud for a retained disk to stay."""
        ...

    @property
    def PARTS_OF_A_VM(self) -> Mapping[str, str]:
        """By type, the attribute with its VM's id, for what only goes with a stopped VM."""
        ...

    @property
    def BIRTH_FIELDS(self) -> Sequence[str]:
        """The attributes that tell a VM or a disk from an earlier one with the same id."""
        ...

    @property
    def DISK_SIZE(self) -> str:
        """The attribute that holds a disk's GiB."""
        ...

    @property
    def DISK_SOURCE(self) -> str:
        """The attribute that holds the snapshot that a disk was made from."""
        ...

    @property
    def LEAVES_RETAINED_DISKS(self) -> bool:
        """Whether the provider can drop a disk and leave it in the cloud."""
        ...

    @property
    def MOST_BOOT_BYTES(self) -> int:
        """Of our boot script and the user's data together."""
        ...

    def boot_table(self, request: LaunchRequest, /) -> str | None:
        """The table inside this machine's boot script, or None if it is sent no script."""
        ...

    def module_for(self, placement: Placement, /) -> str:
        """A folder of `terraform/modules/`."""
        ...

    def provider(self, region: str, /) -> dict[str, Any]:
        """The `provider` block of a generated root."""
        ...

    def import_id(self, request: LaunchRequest, /) -> str:
        """What an `import` block calls an adopted VM."""
        ...

    def left_behind(self, resource_type: str, error: str, beside: Sequence[str], /) -> str | None:
        """The id of what a failed create has left outside the state. `beside` are its module's."""
        ...

    def is_stopped(self, vm: Mapping[str, Any], /) -> bool | None:
        """From a VM's attributes in the state. None if they do not say."""
        ...


class Listing(Protocol):
    """The records of one cloud, from all the files given to `vmfit adopt`."""

    def vms(self) -> list[adopt.Listed]: ...

    def examine(self, listed: adopt.Listed, /) -> adopt.Importable:
        """Raises `Unadoptable` for a VM that cannot be taken over as it is."""
        ...


class Adopt(Protocol):
    """Reads VMs that were made by other means, from the JSON of the cloud's own command."""

    @property
    def COMMAND(self) -> str: ...

    @property
    def SETTINGS(self) -> Mapping[str, tuple[str, ...]]:
        """By option, where either engine's state shows it on a VM, or on its `nic`."""
        ...

    @property
    def TYPE_FIELD(self) -> str:
        """Where a VM's record has its instance type, for messages."""
        ...

    @property
    def Listing(self) -> Callable[[Sequence[adopt.Record]], Listing]: ...

    def records_in(self, record: adopt.Record, /) -> list[adopt.Record] | None:
        """The records that an object holds or is, or None if it is not from this cloud."""
        ...


class Account(Protocol):
    """What holds the cloud's resources: an account, a project or a subscription."""

    @property
    def NOUN(self) -> str: ...

    @property
    def CHOSEN_BY(self) -> str:
        """The variable that most often picks one, for messages."""
        ...

    @property
    def PULUMI_LOOKUP(self) -> tuple[str, str]:
        """The function by which a provider says which it is in, and the field of its answer."""
        ...

    @property
    def TERRAFORM_LOOKUP(self) -> tuple[str, str]:
        """The same, as a data source and its attribute."""
        ...

    @property
    def IS_IN_IDS(self) -> bool:
        """Whether ids name it, so that a provider in another one still finds the resource."""
        ...

    def holding(self, cloud_id: str, attributes: Mapping[str, Any], /) -> str | None:
        """The one that a resource is in, if what the state has of it shows that."""
        ...


class Reach(Protocol):
    """How a VM is reached, from what either engine's state has of it."""

    @property
    def TUNNEL(self) -> str | None:
        """The name of the cloud's way in to a VM with no public address."""
        ...

    @property
    def TUNNEL_SOURCE(self) -> str | None:
        """The range to which port 22 must be open for that."""
        ...

    @property
    def SHOWS_POWER(self) -> bool:
        """Whether a refresh finds out that a VM is stopped."""
        ...

    @property
    def FOLLOWS_POWER(self) -> Sequence[str]:
        """The attributes that change as a VM stops and starts, and so are no drift."""
        ...

    def read(self, parts: reach.Parts, /) -> reach.Reach: ...

    def tunnel(
        self, vm_id: str, region: str, provider_settings: Mapping[str, Any], /
    ) -> list[str] | None:
        """The command that joins its standard input and output to the VM's port 22."""
        ...


class Reader(Protocol):
    """The way in to the account. The maker's library is loaded only when it is needed."""

    def read(
        self, login: Login, question: Question, progress: Progress | None = None, /
    ) -> AccountView:
        """Changes nothing, returns by the deadline, and raises nothing for what the cloud does."""
        ...

    def load_control(self) -> control.SignIn: ...

    def load_storage(self) -> storage.SignIn: ...

    def deletion(self, cloud_id: str, region: str, /) -> str:
        """The command that deletes a disk or a snapshot, which vmfit never does."""
        ...

    def quota_request(self, quota: AccountQuota, limit: int, account: str, /) -> str:
        """The command that asks for this new limit."""
        ...


class Permissions(Protocol):
    """What the deployer must be allowed, for `reader` and for both engines' providers."""

    @property
    def COMMAND(self) -> str:
        """The cloud's own command that takes the document."""
        ...

    @property
    def GRANTS(self) -> Sequence[Grant]: ...

    def permit(self, needs: Needs, account: str | None, /) -> Permit:
        """`account` is the value of `Account.CHOSEN_BY`."""
        ...


@dataclass(frozen=True)
class Cloud:
    """Each part is the module of that name in the cloud's folder, in the order to write them."""

    rules: CloudRules
    """The module's `RULES`: all that the resolver asks."""
    images: Images
    names: Names
    launch: Launch
    group: Group
    resources: Resources
    sdk: Sdk
    state: State
    changes: Changes
    failures: Failures
    quotas: Quotas
    terraform: Terraform
    adopt: Adopt
    account: Account
    reach: Reach
    reader: Reader
    permissions: Permissions
