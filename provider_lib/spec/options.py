"""`MachineOptions`: all that a machine takes beyond its spec. Values may be Pulumi Inputs."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, ValidationInfo, WithJsonSchema, model_validator

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.access import (
    parse_ports,
    parse_public_keys,
    parse_shared_ports,
    parse_sources,
)
from provider_lib.spec.durations import parse_duration_s
from provider_lib.spec.form import (
    Form,
    Text,
    as_flag,
    as_list,
    as_text,
    as_word,
    filled,
    is_blank,
    is_deferred,
    keyed,
)
from provider_lib.spec.inputs import checked, holds_deferred, is_given

# The guest looks once a minute, and a boot takes some of them.
_LEAST_AUTOSTOP_MINUTES = 5


def _input(check: Callable[[Any], Any]) -> BeforeValidator:
    def validate(value: object, info: ValidationInfo) -> Any:
        return checked(value, check, info.field_name or "")

    return BeforeValidator(validate)


def _plain(check: Callable[[Any], Any]) -> BeforeValidator:
    def validate(value: object) -> Any:
        if is_deferred(value):
            raise SpecError(
                "this decides which resources exist or are replaced, which a preview must know "
                "before any Output has a value. Pass a plain value."
            )
        return check(value)

    return BeforeValidator(validate)


def _regions(value: object) -> dict[str, Any]:
    return {name: {} if is_blank(entry) else entry for name, entry in keyed(value).items()}


def _script(value: object) -> str:
    if not isinstance(value, str):
        raise SpecError("this is not text. Give a script or a #cloud-config as one string.")
    # cloud-init goes by the first characters, and a shell stumbles on carriage returns.
    return _unicode(value.removeprefix("\ufeff").replace("\r\n", "\n").lstrip())


def _unicode(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise SpecError("this is not valid Unicode. Read it as UTF-8.")
    return text


def _user_name(value: object) -> str:
    if not re.fullmatch(r"[a-z_][a-z0-9_-]{0,31}", name := as_word(value)):
        raise SpecError(f"{quoted(value)} is not a user name. Give one such as ec2-user.")
    return name


def _label_value(value: object) -> str:
    if value is None:
        return ""
    return as_word(value) if isinstance(value, bool) else _unicode(as_text(value))


def _labels(value: object) -> Any:
    if is_deferred(value):
        return checked(value, _labels, "labels")
    labels = keyed(value, _label_value)
    if "" in labels:
        raise SpecError("a label has no name. Give it one.")
    for key, entry in labels.items():
        try:
            labels[key] = checked(entry, _label_value, "labels")
        except SpecError as error:
            raise error.under(key[:80]) from None
    return labels


def _ports(value: object) -> Any:
    return (
        checked(value, parse_shared_ports, "ports") if holds_deferred(value) else parse_ports(value)
    )


def _idle_time(value: object) -> str | None:
    if as_word(value) in ("false", "off", "no", "never"):
        return None
    if (minutes := round(parse_duration_s(as_text(value)) / 60)) < _LEAST_AUTOSTOP_MINUTES:
        raise SpecError(f"{quoted(value)} is too short. Give {_LEAST_AUTOSTOP_MINUTES}m or more.")
    return f"{minutes}m"


def _ids(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(as_text, as_list(value))))


def _provider(value: object) -> object:
    if not hasattr(value, "package"):
        raise SpecError(
            f"{quoted(value)} is not a provider. Pass a Pulumi provider object from a program, "
            "or set the account in the stack's config."
        )
    return value


_TEXT = WithJsonSchema({"type": "string"})
_LIST = WithJsonSchema({"type": ["array", "string", "integer"]})

_KEYS = WithJsonSchema({"type": ["string", "array"]})
TextInput = Annotated[Any, _input(as_text), _TEXT]
IdsInput = Annotated[Any, _input(_ids), _LIST]


class RegionOptions(Form):
    """What you already have in one region."""

    security_groups: IdsInput = ()
    """AWS security groups, GCP network tags, or one Azure network security group."""
    disk_key: TextInput = None
    """The KMS key, or on Azure the disk encryption set, for every disk."""
    image: TextInput = None
    """Your own image. Changing it replaces the VM."""
    provider: Annotated[Any, BeforeValidator(_provider)] = Field(default=None, exclude=True)
    """The Pulumi provider to use here."""

    network_field: ClassVar[str] = "subnet"

    def zones(self) -> frozenset[str] | None:
        """The zones that may be used, or None for all."""
        return None

    def subnet_in(self, zone: str | None) -> Any:
        return getattr(self, "subnet", None)


class AwsRegion(RegionOptions):
    subnets: Annotated[dict[str, TextInput], BeforeValidator(filled)] = Field(default_factory=dict)
    """A subnet for each zone that may be used, by zone id, such as use1-az1."""

    network_field = "subnets"

    def zones(self) -> frozenset[str] | None:
        return frozenset(self.subnets)

    def subnet_in(self, zone: str | None) -> Any:
        """Any will do in a region whose zones the catalog lacks."""
        return self.subnets[zone or min(self.subnets)]


class GcpRegion(RegionOptions):
    subnet: TextInput = None
    """The subnetwork's name or self link."""

    synonyms = {"network_tags": "security_groups", "subnetwork": "subnet"}  # noqa: RUF012


class AzureRegion(RegionOptions):
    subnet: TextInput = None
    """The subnet's resource id."""
    resource_group: TextInput = None
    """The resource group to use here."""

    synonyms = {"security_group": "security_groups"}  # noqa: RUF012


class CloudOptions(Form):
    """What you already have on one cloud."""

    identity: TextInput = None
    """An instance profile's name, a service account's address or a managed identity's id."""
    image: TextInput = None
    """Your own image, wherever a region names none."""
    disk_key: TextInput = None
    """The disk key, wherever a region names none."""
    ssh_user: Annotated[str | None, _plain(_user_name)] = None
    """The account to log in to, where it is not ubuntu."""
    regions: Mapping[str, Any] = Field(default_factory=dict)
    """Each cloud has its own kind of `RegionOptions`."""
    extra: Annotated[
        dict[str, Annotated[dict[str, Any], _plain(lambda value: keyed(value, as_text))]],
        _plain(filled),
    ] = Field(default_factory=dict)
    """By a child's role, such as vm, more arguments for it."""
    adopted: Annotated[dict[str, Text], _plain(filled)] = Field(default_factory=dict)
    """By role, the ids of resources to import rather than make. `vmfit adopt` writes this."""

    @model_validator(mode="after")
    def _listed_regions_have_a_network(self) -> Self:
        for name, region in self.regions.items():
            if not is_given(getattr(region, region.network_field)):
                raise SpecError(
                    "this field is needed, since the default network is never used once regions "
                    "are listed. Add it, or give image and disk_key beside `regions` instead.",
                    ("regions", name, region.network_field),
                )
        return self


class AwsOptions(CloudOptions):
    regions: Annotated[Mapping[str, AwsRegion], BeforeValidator(_regions)] = Field(
        default_factory=dict
    )
    """By region, your own network. Only the listed places are then used."""


class GcpOptions(CloudOptions):
    regions: Annotated[Mapping[str, GcpRegion], BeforeValidator(_regions)] = Field(
        default_factory=dict
    )
    """By region, your own network. Only the listed places are then used."""


class AzureOptions(CloudOptions):
    resource_group: TextInput = None
    """An existing resource group, wherever a region names none. By default we make one."""
    regions: Annotated[Mapping[str, AzureRegion], BeforeValidator(_regions)] = Field(
        default_factory=dict
    )
    """By region, your own network. Only the listed places are then used."""


_SECTIONS = {"aws": AwsOptions, "gcp": GcpOptions, "azure": AzureOptions}


@cache
def _empty_section(cloud: str) -> CloudOptions:
    return _SECTIONS[cloud]()


class Opening(NamedTuple):
    """Ports, and who may reach them. Both may be Outputs where `number` is 0."""

    number: int
    """0 for those of `allow_from`."""
    ports: Any
    sources: Any


class MachineOptions(Form):
    """What a machine takes beyond its spec."""

    ssh_public_key: Annotated[Any, _input(parse_public_keys), _KEYS] = None
    """The text of an OpenSSH .pub file, or several, in a list or one a line. Azure needs one."""
    user_data: Annotated[Any, _input(_script), _TEXT] = Field(default=None, repr=False)
    """A script or a #cloud-config, run at the first boot once the disks are mounted."""
    labels: Annotated[Any, BeforeValidator(_labels), WithJsonSchema({"type": "object"})] = Field(
        default_factory=dict
    )
    """Tags or labels for every resource."""
    public_ip: Annotated[bool | None, _plain(as_flag)] = None
    """By default true, or false on your own network."""
    static_ip: Annotated[bool, _plain(as_flag)] = False
    """A public address that outlives a stop and a replaced VM, within its region. Not for a
    managed group or a TPU VM."""
    ports: Annotated[Any, BeforeValidator(_ports), _LIST] = ()
    """The ports to open to `allow_from`: 22, 8000-8100, 53/udp, or {port: 443, from: [...]}."""
    allow_from: Annotated[Any, _input(parse_sources), _LIST] = ()
    """The IPv4 addresses or ranges that may reach `ports`."""
    on_interruption: Annotated[Literal["delete", "stop"], _plain(as_word)] = "delete"
    """What the cloud does to a spot machine that it reclaims: delete (the default) or stop."""
    autostop: Annotated[str | None, _plain(_idle_time)] = None
    """Stop the machine once it has been idle for this long, such as 30m or 2h."""
    aws: AwsOptions | None = None
    """Your own network, identity, disk key and image on AWS."""
    gcp: GcpOptions | None = None
    """The same on GCP."""
    azure: AzureOptions | None = None
    """The same on Azure."""

    @model_validator(mode="after")
    def _a_static_address_is_public(self) -> Self:
        if self.static_ip and self.public_ip is False:
            problem = "this is a public address, and public_ip is false. Leave one of them out."
            raise SpecError(problem, ("static_ip",))
        return self

    def sections(self) -> dict[str, CloudOptions]:
        """The clouds' sections that were given, by cloud."""
        return {cloud: section for cloud in _SECTIONS if (section := getattr(self, cloud))}

    def section(self, cloud: str) -> CloudOptions:
        return getattr(self, cloud) or _empty_section(cloud)

    def places(self) -> dict[str, dict[str, frozenset[str] | None]] | None:
        """The listed places as `Context.places` takes them, or None when none is listed."""
        return {
            cloud: {name: region.zones() for name, region in section.regions.items()}
            for cloud, section in self.sections().items()
            if section.regions
        } or None

    def own(self, field: str, cloud: str, region: str) -> Any:
        """What the user gives for a field such as `image`: the region's, else the cloud's."""
        section = self.section(cloud)
        value = getattr(section.regions.get(region), field, None)
        return getattr(section, field, None) if value is None else value

    def with_own(self, field: str, cloud: str, region: str, value: Any) -> Self:
        """These options with another value where `own` finds one."""
        if value is self.own(field, cloud, region):
            return self
        section, update = self.section(cloud), {field: value}
        if getattr(here := section.regions.get(region), field, None) is not None and here:
            update = {"regions": {**section.regions, region: here.model_copy(update=update)}}
        return self.model_copy(update={cloud: section.model_copy(update=update)})

    def own_images(self) -> frozenset[str]:
        """The clouds where the user's image is used in every place, for `Context.own_images`."""
        return frozenset(
            cloud
            for cloud, section in self.sections().items()
            if all(self.own("image", cloud, name) is not None for name in section.regions or [""])
        )

    def with_image(self, cloud: str, image: str) -> "MachineOptions":
        """These options with an image, such as a policy's, wherever a region names none."""
        section = self.section(cloud).model_copy(update={"image": image})
        return self.model_copy(update={cloud: section})

    @property
    def has_public_ip(self) -> bool:
        return self.static_ip or (
            self.places() is None if self.public_ip is None else self.public_ip
        )

    @property
    def autostop_seconds(self) -> int | None:
        return round(parse_duration_s(self.autostop)) if self.autostop else None

    @property
    def shared_ports(self) -> Any:
        """Those that have no sources of their own."""
        ports = self.ports
        return ports if is_deferred(ports) else tuple(one for one in ports if isinstance(one, str))

    def openings(self) -> list[Opening]:
        by_sources: dict[tuple[str, ...], list[str]] = {}
        for entry in () if is_deferred(self.ports) else self.ports:
            if isinstance(entry, dict):
                by_sources.setdefault(tuple(entry["from"]), []).append(entry["port"])
        own = [Opening(n, tuple(by_sources[its]), its) for n, its in enumerate(by_sources, 1)]
        shared = Opening(0, self.shared_ports, self.allow_from)
        return [shared, *own] if is_given(shared.ports) and is_given(shared.sources) else own


OPTION_FIELDS = frozenset(MachineOptions.__pydantic_fields__)
