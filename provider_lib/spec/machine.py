"""`MachineSpec`: everything that decides where a machine goes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, PlainValidator, WithJsonSchema, model_validator

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.accelerators import Accelerators
from provider_lib.spec.amounts import (
    Capability,
    Cpus,
    Floor,
    GibRange,
    Memory,
    Range,
    SizeGib,
    UsdPerHour,
    Work,
)
from provider_lib.spec.disks import DataDisk, LocalDisk, Tier
from provider_lib.spec.form import Form, Text, Word, Words, as_flag, as_list, as_word, as_words
from provider_lib.spec.references import COMPUTED_ID, with_references

MOST_DATA_DISKS = 64
MOST_FALLBACKS = 32

_ARCH_SPELLINGS = {
    **dict.fromkeys(("amd64", "x86-64", "x64", "x86"), "x86_64"),
    **dict.fromkeys(("aarch64", "arm", "graviton"), "arm64"),
}
_CLOUD_SPELLINGS = {
    **dict.fromkeys(("amazon", "ec2"), "aws"),
    **dict.fromkeys(("google", "google cloud", "gce", "gcloud"), "gcp"),
    **dict.fromkeys(("microsoft", "azurerm"), "azure"),
}


def _arch(value: object) -> str:
    word = as_word(value)
    return _ARCH_SPELLINGS.get(word, word)


def _clouds(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_CLOUD_SPELLINGS.get(word, word) for word in as_words(value)))


def _spot(value: object) -> bool | Literal["prefer"]:
    if as_word(value) == "prefer":
        return "prefer"
    try:
        return as_flag(value)
    except SpecError:
        raise SpecError(f"{quoted(value)} is not one of false, true or prefer.") from None


def _change(value: object) -> dict[str, Any]:
    fields = MachineSpec.known_fields(value)
    return {
        name: with_references(it) if name == "data_disks" else it for name, it in fields.items()
    }


def _at_most(limit: int, things: str) -> BeforeValidator:
    def entries(value: object) -> list[Any]:
        listed = as_list(value)
        if len(listed) > limit:
            raise SpecError(f"{len(listed):,} is over the limit of {limit} {things}. List fewer.")
        return listed

    return BeforeValidator(entries)


Arch = Annotated[Literal["x86_64", "arm64", "any"], BeforeValidator(_arch)]
Spot = Annotated[
    bool | Literal["prefer"],
    PlainValidator(_spot),
    WithJsonSchema({"enum": [False, True, "prefer"]}),
]
NetworkTier = Annotated[Literal["standard", "best"], BeforeValidator(as_word)]
Preference = Annotated[Literal["standard", "cheapest", "value"], BeforeValidator(as_word)]
CpuVendors = Annotated[tuple[Literal["intel", "amd", "arm"], ...], BeforeValidator(as_words)]
AcceleratorVendors = Annotated[
    tuple[Literal["nvidia", "amd", "aws", "google", "any"], ...], BeforeValidator(as_words)
]
Clouds = Annotated[tuple[str, ...], BeforeValidator(_clouds)]
Change = Annotated[dict[str, Any], BeforeValidator(_change)]


class Reservation(Form):
    """Capacity that you already hold. It fixes the type, zone and market."""

    cloud: Word
    id: Text
    """An AWS reservation's id, a GCP reservation's name or an Azure reservation group's id."""
    instance_type: Text
    zone: Word | None = None
    region: Word | None = None
    """Needed where the zone does not say, as on Azure."""
    kind: Annotated[
        Literal["reservation", "capacity-block"],
        BeforeValidator(lambda value: as_word(value).replace("_", "-")),
    ] = "reservation"
    price: UsdPerHour | None = None
    """What you pay for one machine, in USD an hour, where it is not the list price."""


class MachineSpec(Form):
    """What a machine must have."""

    cpus: Cpus | None = None
    """vCPUs: 8, 8+, 8-32 or 500m+. By default 2+, unless compute, a type or a device is given."""
    cpu_speed: Work | None = None
    """The work of one vCPU when all are busy, with an m6i's as 1: 1.5+ or 0.8-1.2."""
    compute: Work | None = None
    """vCPUs times cpu_speed: 16+ is as much as sixteen m6i vCPUs."""
    cpu_vendor: CpuVendors = ()
    """intel, amd or arm. A list is any of them."""
    memory: Memory | None = None
    """GiB: 32, 32+, 32-64, or 8x for at least 8 a vCPU."""
    accelerators: Accelerators = ()
    """T4, A100:8, H100:4+, L4:0.5, tpu-v5litepod-8 or any. A list is any of them."""
    accelerator_memory: GibRange | None = None
    """GiB a device, by its label, such as 24+."""
    accelerator_total_memory: GibRange | None = None
    """GiB over all of a machine's devices, in any count, such as 160+."""
    accelerator_vendor: AcceleratorVendors = ()
    """nvidia, amd, aws, google or any. By default nvidia, unless a device is named."""
    compute_capability: Capability | None = None
    """NVIDIA's generation of the GPU. 8.0+ has bfloat16."""
    arch: Arch | None = None
    """x86_64, arm64 or any. By default x86_64, unless the type or accelerator says otherwise."""
    instance_type: Text | None = None
    """A cloud's own name for a type."""
    like: Text | None = None
    """A type to match on any cloud, in compute, memory, accelerators, local SSD and arch."""
    clouds: Clouds = ()
    """The clouds that may be used: aws, gcp or azure."""
    regions: Words = ()
    """Names, globs (us-*), geographies (europe) or places (frankfurt). A leading ! excludes."""
    zones: Words = ()
    """The zones that may be used. On AWS these are ids, such as use1-az1."""
    spot: Spot = False
    """false (the default), true, or prefer for spot first and then on demand."""
    disk_tier: Tier | None = None
    """The boot disk's speed: low, medium (the default), high, ultra or best."""
    disk_size: SizeGib | None = None
    """The boot disk's GiB. By default 100, or the least that it needs."""
    disk_iops: Floor | None = None
    """The least IOPS that the machine must really get from its boot disk."""
    disk_throughput: Floor | None = None
    """The least MiB/s that the machine must really get from its boot disk."""
    data_disks: Annotated[tuple[DataDisk, ...], _at_most(MOST_DATA_DISKS, "data disks")] = ()
    """Disks that outlive a replaced VM: each a size in GiB, or fields such as size and mount."""
    local_disk: LocalDisk | None = None
    """GiB of local SSD in all, such as 1000+."""
    reservation: Reservation | None = None
    """Capacity that you already hold: its cloud, id, zone and instance_type."""
    network_tier: NetworkTier = "standard"
    """best asks for EFA, InfiniBand or Tier_1 networking. A new cluster of GPUs implies it."""
    max_price: UsdPerHour | None = None
    """USD an hour, disks included."""
    prefer: Preference = "standard"
    """standard (the default) favours the general families, cheapest the price, and value the work
    for a dollar."""
    fallbacks: Annotated[tuple[Change, ...], _at_most(MOST_FALLBACKS, "fallbacks")] = ()
    """Changes to this spec, each tried when all before it has run out. null removes a field."""

    def changed(self, change: Mapping[str, Any]) -> "MachineSpec":
        """This spec with `change` laid over it. A null removes a field."""
        fields = {name: getattr(self, name) for name in self.model_fields_set & SPEC_FIELDS}
        return MachineSpec.parse(fields | MachineSpec.known_fields(change))

    def to_dict(self) -> dict[str, Any]:
        # Written out, even the default wins over a policy's or a cluster's.
        written = self.model_fields_set & {"prefer", "network_tier"}
        return super().to_dict() | {name: getattr(self, name) for name in sorted(written)}

    @property
    def names_its_network(self) -> bool:
        stages = self.stages()
        return any("network_tier" in stage.model_fields_set for stage in stages)

    @property
    def is_tied_to_a_place(self) -> bool:
        """By something that exists there, which beats a default region."""
        return bool(self.reservation) or any(disk.id or disk.region for disk in self.data_disks)

    @property
    def own_preference(self) -> str | None:
        return self.prefer if "prefer" in self.model_fields_set else None

    def stages(self) -> list["MachineSpec"]:
        """This spec and then each of its fallbacks, as specs with no fallbacks of their own."""
        if not self.fallbacks:
            return [self]
        stages = [self.changed({"fallbacks": None})]
        for position, change in enumerate(self.fallbacks):
            try:
                if change.get("fallbacks") is not None:
                    raise SpecError("a fallback has no fallbacks. List them all at the top.")
                stages.append(stages[0].changed(change))
            except SpecError as error:
                raise error.under("fallbacks", position) from None
        return stages

    def stage_of(self, fallback: int) -> "MachineSpec":
        """The stage that a placement names, or the last if there are now fewer."""
        return self.stages()[: fallback + 1][-1] if fallback else self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        disks = [*self.data_disks, *filter(None, [self.local_disk])]
        for field in ("name", "mount", "id") if disks else ():
            values = [value for disk in disks if (value := getattr(disk, field, None))]
            values = [value for value in values if value != COMPUTED_ID]
            if twice := next((value for value in values if values.count(value) > 1), None):
                problem = f"two disks have the {field} {twice}. Give each its own."
                raise SpecError(problem, ("data_disks",))
        if self.accelerator_total_memory:
            in_any_count = tuple(
                one if one.is_counted else replace(one, count=Range(one.count.least, None))
                for one in self.accelerators
            )
            object.__setattr__(self, "accelerators", in_any_count)
        self.stages()
        return self


SPEC_FIELDS = frozenset(MachineSpec.__pydantic_fields__)
