"""Workloads as asked for: what a fleet must have room to run."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.accelerators import FINEST_SHARE
from provider_lib.spec.amounts import MOST_MEMORY_GIB, MOST_VCPUS, exact
from provider_lib.spec.form import (
    Flag,
    Form,
    as_flag,
    as_text,
    as_word,
    field_name,
    is_blank,
    require_plain,
)
from provider_lib.spec.quantities import as_number, format_quantity, parse_quantity

GIB = 2**30
MOST_REPLICAS = 1_000_000
_NEVER_CUSTOM = ("cpu", "memory", "accelerators", "accelerator_memory")
RESOURCES = (*_NEVER_CUSTOM, "ephemeral_storage")
_AMD_GPU = "amd.com/gpu"
IN_BYTES = ("memory", "accelerator_memory", "ephemeral_storage")


def parse_count(value: object, most: int, things: str) -> int:
    text = as_text(value)
    count = parse_quantity(text) if text[-1:].isdigit() or text.startswith("-") else None
    if count is None or count.denominator != 1:
        raise SpecError(f"{quoted(value)} is not a whole number. Give one, such as 3.")
    if count > most:
        raise SpecError(f"{quoted(value)} is over the limit of {most:,} {things}. Ask for fewer.")
    return int(count)


def by_name(value: object) -> dict[str, Any]:
    """A mapping whose keys are the user's own names. Their letter case is kept."""
    require_plain(value)
    if not isinstance(value, Mapping):
        raise SpecError(f"{quoted(value)} is not a mapping. Give each entry as name: fields.")
    named: dict[str, Any] = {}
    for key, entry in value.items():
        name = as_text(key)
        if not name or not name.isprintable():
            raise SpecError(f"{quoted(key)} is not a name. Use visible characters.")
        if name in named:
            raise SpecError(f"{quoted(name)} is given twice. Keep one.", (key,))
        named[name] = entry
    return named


def _cpu(value: object) -> Fraction:
    cpu = parse_quantity(value)
    if cpu > MOST_VCPUS:
        raise SpecError(
            f"{quoted(value)} is over the limit of {MOST_VCPUS:,} vCPUs. Write it as 2, or as "
            "500m for thousandths."
        )
    return cpu


def _bytes(value: object) -> Fraction:
    size = parse_quantity(value)
    if 0 < size < 2**20:
        raise SpecError(
            f"{quoted(value)} is under 1Mi: in Kubernetes' units a bare number is bytes, and m is "
            "thousandths. Write it as 8Gi or 512Mi."
        )
    if size > MOST_MEMORY_GIB * GIB:
        raise SpecError(f"{quoted(value)} is over the limit of {MOST_MEMORY_GIB:,} GiB.")
    return size


def _devices(value: object) -> Fraction:
    if isinstance(value, Mapping) or (isinstance(value, str) and value.strip()[:1].isalpha()):
        raise SpecError(
            f"{quoted(value)} is not a count. Give a number here, and name the accelerator in "
            "the fleet's own accelerators."
        )
    count = parse_quantity(value)
    if count > MOST_REPLICAS:
        raise SpecError(f"{quoted(value)} is over the limit of {MOST_REPLICAS:,} accelerators.")
    if count > 1 and count.denominator != 1:
        raise SpecError(
            f"{quoted(value)} is not possible: a count above 1 must be whole. "
            f"Use {int(count)} or {int(count) + 1}."
        )
    if count % Fraction(FINEST_SHARE):
        raise SpecError(
            f"{quoted(value)} is too fine: a share of a device is no finer than {FINEST_SHARE}. "
            "Round it."
        )
    return count


def _weight(value: object) -> Fraction:
    if not (weight := parse_quantity(value)):
        raise SpecError(f"{quoted(value)} must be above zero. Raise it, or leave the field out.")
    return weight


def _most_on_a_machine(value: object) -> int:
    if not (count := parse_count(value, MOST_REPLICAS, "replicas")):
        raise SpecError("0 leaves its replicas nowhere to go. Give 1 or more, or leave it out.")
    return count


def _decimal(amount: Fraction) -> str:
    return format_quantity(amount, binary=False)


Cpu = Annotated[Fraction, *exact(_cpu, _decimal)]
Bytes = Annotated[Fraction, *exact(_bytes, format_quantity)]
Devices = Annotated[Fraction, *exact(_devices, as_number)]
Quantity = Annotated[Fraction, *exact(parse_quantity, _decimal)]
Copies = Annotated[int, *exact(lambda value: parse_count(value, MOST_REPLICAS, "replicas"), int)]
Custom = Annotated[
    dict[str, Quantity],
    BeforeValidator(lambda value: {k: v for k, v in by_name(value).items() if not is_blank(v)}),
]


class HostResources(Form):
    """Amounts of a machine itself, in Kubernetes' units."""

    synonyms: ClassVar[Mapping[str, str]] = {
        "cpus": "cpu",
        "ephemeral-storage": "ephemeral_storage",  # Read anyway, but the JSON Schema must list it.
    }

    cpu: Cpu | None = None
    """CPUs, such as 2 or 500m."""
    memory: Bytes | None = None
    """Such as 8Gi or 512Mi."""
    ephemeral_storage: Bytes | None = None
    """Room on the boot disk, such as 20Gi."""


class Resources(HostResources):
    """Amounts in Kubernetes' units."""

    synonyms: ClassVar[Mapping[str, str]] = {
        **HostResources.synonyms,
        **dict.fromkeys(("gpus", "nvidia.com/gpu"), "accelerators"),
    }

    accelerators: Devices | None = None
    """Whole devices, or a share of one such as 0.25."""
    accelerator_memory: Bytes | None = None
    """Memory on each device used. Without `accelerators`, it asks for that share of one."""

    @classmethod
    def known_fields(cls, value: object) -> dict[str, Any]:
        # Read as a bare count, it would get the default vendor's devices.
        if isinstance(value, Mapping) and _AMD_GPU in map(field_name, value):
            problem = "write it as accelerators, and give the fleet accelerator_vendor: amd."
            raise SpecError(problem, (_AMD_GPU,))
        return super().known_fields(value)


class Extra(Resources):
    """What a workload starts later, in all."""

    custom: Custom = Field(default_factory=dict)
    """Other things that it takes then, such as licences."""


class Container(Form):
    """A Kubernetes container's `resources`."""

    requests: Resources | None = None
    """As the workload's own."""
    limits: Resources | None = None
    """As the workload's own."""


class Elastic(Form):
    """A claim on the accelerators that the other workloads leave idle."""

    weight: Annotated[Fraction, *exact(_weight, _decimal)] = Fraction(1)
    """Its share, in proportion to the other elastic workloads' weights."""
    min: Devices = Fraction(0)
    """With less than this it waits."""
    max: Devices | None = None
    """The most that it can use."""

    @classmethod
    def expand(cls, value: object) -> object:
        return {} if not isinstance(value, Mapping | Elastic) and as_flag(value) else value

    @model_validator(mode="after")
    def _bounds_agree(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise SpecError(
                f"min {as_number(self.min)} is above max {as_number(self.max)}. Swap them."
            )
        return self


def _elastic(value: object) -> object:
    return value if isinstance(value, Mapping | Elastic | None) or as_flag(value) else None


def _extra(value: object) -> object:
    return value.to_dict() if type(value) is Resources else value


_KIND_OF_FIELD = {
    "workers": "distributed",
    "parameter_servers": "distributed",
    "same_machine": "inference",
}
_OF_AN_ELASTIC_WORKLOAD = {"elastic", "cpu", "memory"}


class Workload(Resources):
    """Its own `cpu`, `memory` and `accelerators` are short for those under `requests`."""

    kind: Annotated[Literal["regular", "distributed", "inference"], BeforeValidator(as_word)] = (
        "regular"
    )
    """regular has `replicas` copies, distributed has `workers`, and inference has a master and
    one worker for each accelerator."""
    replicas: Copies = 1
    """Copies of the whole workload."""
    workers: Copies = 1
    """A distributed workload's copies of the request."""
    parameter_servers: Copies = 0
    """A distributed workload's servers, of 1 CPU each."""
    same_machine: Flag = False
    """Keep an inference workload's accelerators on one machine, as tensor parallelism needs."""
    max_per_machine: Annotated[int, *exact(_most_on_a_machine, int)] | None = None
    """The most replicas on one machine."""
    requests: Resources | None = None
    """What each replica is sure to get. By default its limits, else 1 CPU and no memory."""
    limits: Resources | None = None
    """The most that each replica may use. A request above its limit is lowered to it."""
    resources: Container | None = None
    """A Kubernetes container's `resources`, in place of `requests` and `limits`."""
    object_store_memory: Bytes | None = None
    """Ray's object store, for each replica. It counts as memory."""
    extra: Annotated[Extra | None, BeforeValidator(_extra)] = None
    """What the workload starts later, in all. The fleet keeps room for it."""
    custom: Custom = Field(default_factory=dict)
    """Other things that each replica takes, such as licences. They are totalled, not packed."""
    elastic: Annotated[Elastic | None, BeforeValidator(_elastic)] = None
    """Share the accelerators that are left, and add no machine for them."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for field, kind in _KIND_OF_FIELD.items():
            if field in self.model_fields_set and self.kind != kind:
                raise SpecError(f"only a workload of that kind has it. Add kind: {kind}.", (field,))
        if self.resources and (self.requests or self.limits):
            raise SpecError("given beside requests or limits. Keep one form.", ("resources",))
        requests = (self.resources or self).requests
        for field in RESOURCES if requests else ():
            if None not in (getattr(self, field), getattr(requests, field)):
                raise SpecError("given here and under requests. Keep one.", (field,))
        for path, holder in (((), self), (("extra",), self.extra)):
            if holder and (packed := sorted(holder.custom.keys() & set(_NEVER_CUSTOM))):
                problem = "this is no custom resource. Request it directly."
                raise SpecError(problem, (*path, "custom", packed[0]))
        if self.elastic and (others := sorted(self.model_fields_set - _OF_AN_ELASTIC_WORKLOAD)):
            raise SpecError(
                "an elastic workload takes only the accelerators that are left, with its cpu and "
                "memory. Bound it with elastic's min and max, and put what it is sure to need in "
                "another workload.",
                (others[0],),
            )
        return self
