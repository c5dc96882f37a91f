"""The id of a disk or a snapshot that only the engine will know, as a spec and a lock hold it."""

from collections.abc import Mapping
from typing import Any, Self

from provider_lib.errors import SpecError
from provider_lib.spec.form import as_text, field_name, is_deferred
from provider_lib.spec.inputs import checked

COMPUTED_ID = "(computed)"
REFERRING_FIELDS = ("id", "from_snapshot")


class Reference(str):
    """It is compared, shown and stored as `COMPUTED_ID`, and leads a launch to the id itself."""

    target: Any
    """A Pulumi Output, or the path at which a Terraform module finds the team's reference."""

    def __new__(cls, target: Any) -> Self:
        reference = super().__new__(cls, COMPUTED_ID)
        reference.target = target
        return reference

    def __deepcopy__(self, _memo: object) -> Self:
        return self


def followed(given: str | None) -> Any:
    """What a cloud is sent for an id."""
    return given.target if isinstance(given, Reference) else given


def as_id(value: object) -> str:
    if is_deferred(value):
        return Reference(checked(value, _filled, "data_disks"))
    return value if isinstance(value, Reference) else as_text(value)


def with_references(entries: object) -> object:
    """Entries of `data_disks` that are kept unparsed, as a fallback's are, with no bare Output."""
    if isinstance(entries, list | tuple):
        return [with_references(entry) for entry in entries]
    if not isinstance(entries, Mapping):
        return entries
    return {
        name: as_id(value) if field_name(name) in REFERRING_FIELDS and is_deferred(value) else value
        for name, value in entries.items()
    }


def _filled(value: object) -> str:
    """With no snapshot the disk would be made blank, and nobody told."""
    if not (text := as_text(value)):
        raise SpecError("the id is empty.")
    return text
