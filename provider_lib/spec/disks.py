"""Data disks and local SSD, as asked for."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, WithJsonSchema, model_validator

from provider_lib.errors import SpecError, quoted
from provider_lib.spec.amounts import Floor, GibRange, SizeGib
from provider_lib.spec.form import Flag, Form, Word, as_text, as_word
from provider_lib.spec.references import COMPUTED_ID, as_id

DEFAULT_SIZE_GIB = 100
DEFAULT_TIER = "medium"

Tier = Annotated[Literal["low", "medium", "high", "ultra", "best"], BeforeValidator(as_word)]

_SYSTEM_FOLDERS = re.compile(r"/(usr|var|home/ubuntu)?|/(bin|boot|dev|etc|lib|proc|sbin|sys)(/.*)?")


def _mount_point(value: object) -> str:
    text = as_text(value)
    if not re.fullmatch(r"/[\w./-]{0,200}", text, re.ASCII) or {".", ".."} & set(text.split("/")):
        raise SpecError(
            f"{quoted(value)} is not a mount point. Give an absolute path of letters, digits "
            "and ._- such as /data."
        )
    path = "/" + "/".join(filter(None, text.split("/")))
    if _SYSTEM_FOLDERS.fullmatch(path):
        raise SpecError(f"a disk at {path} would hide the system's files. Use a path like /data.")
    return path


def _disk_name(value: object) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,62}", name := as_word(value)):
        raise SpecError(
            f"{quoted(value)} is not a disk's name. Give a letter and then up to 62 letters, "
            "digits, _ or -, such as wal."
        )
    return name


MountPoint = Annotated[str, BeforeValidator(_mount_point)]
IdInput = Annotated[Any, BeforeValidator(as_id), WithJsonSchema({"type": "string"})]


class DataDisk(Form):
    """A disk of its own, which outlives a replaced VM."""

    name: Annotated[str, BeforeValidator(_disk_name)] | None = None
    """Its identity, whatever its place in the list. The cloud never sees it."""
    size: SizeGib | None = None
    """GiB. By default 100, or the least that the disk type and speed need."""
    tier: Tier | None = None
    """By default medium, or the lowest above it that meets `iops` and `throughput`."""
    iops: Floor | None = None
    """The least IOPS that the machine must really get."""
    throughput: Floor | None = None
    """The least MiB/s that the machine must really get."""
    mount: MountPoint | None = None
    """Where to mount it. Without this the disk is only attached."""
    retain: Flag = False
    """Leave the disk in the cloud when the machine is destroyed."""
    id: IdInput = None
    """An existing disk to attach. It fixes the machine's zone. With `zone` beside it, it may be a
    Pulumi Output or a Terraform reference."""
    from_snapshot: IdInput = None
    """A snapshot to make the disk from, with a `size` at least as large. It holds a new disk to
    where the snapshot can be used, and changes nothing on a disk that exists. With `region` beside
    it, it may be an Output or a reference."""
    region: Word | None = None
    """The region of the existing disk or the snapshot, where its id and zone do not say."""
    zone: Word | None = None
    """The existing disk's zone, where its id does not say."""

    @classmethod
    def expand(cls, value: object) -> object:
        return value if isinstance(value, Mapping) else {"size": value}

    @model_validator(mode="after")
    def _place_goes_with_id(self) -> Self:
        if not (self.id or self.from_snapshot) and (self.region or self.zone):
            raise SpecError(
                "region and zone say where an existing disk is. Add its id, or place the machine "
                "with regions and zones."
            )
        return self

    @model_validator(mode="after")
    def _a_reference_has_its_place(self) -> Self:
        for field, place in (("id", "zone"), ("from_snapshot", "region")):
            if getattr(self, field) == COMPUTED_ID and not getattr(self, place):
                raise SpecError(
                    "a preview must know where the machine goes before this has a value. Give "
                    f"its {place} beside it, as a plain value.",
                    (field,),
                )
        return self

    @model_validator(mode="after")
    def _can_be_restored(self) -> Self:
        if self.from_snapshot and self.id:
            raise SpecError(
                "id attaches a disk that exists, and from_snapshot makes a new one. Keep one."
            )
        if self.from_snapshot and self.zone:
            problem = "a snapshot is in no zone. Give its region, or place the machine with zones."
            raise SpecError(problem, ("zone",))
        if self.from_snapshot and not self.size:
            raise SpecError(
                "a disk cannot be smaller than its snapshot, whose id does not give its size. Add "
                "the GiB of the disk that it was taken of, or more.",
                ("size",),
            )
        return self


class LocalDisk(Form):
    """SSD inside the host. It is fast, and its contents go when the machine stops."""

    size: GibRange
    """GiB of local SSD in all, such as 1000+."""
    mount: MountPoint = "/mnt/local"
    """Where the striped devices are mounted."""

    @classmethod
    def expand(cls, value: object) -> object:
        return value if isinstance(value, Mapping) else {"size": value}
