"""What each cloud's `adopt` module reads from its CLI's JSON, and the shape that it gives."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from provider_lib.clouds.state import VmFacts
from provider_lib.errors import quoted

_Value = TypeVar("_Value")


class Unadoptable(Exception):
    """Why a VM cannot be taken over as it is, and the field of its listing that shows it."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(f"{field}: {reason}")
        self.field = field
        self.reason = reason


@dataclass(frozen=True)
class Record:
    """An object in a listing. Keys match in any case, as versions of `az` spell them apart."""

    value: Any

    def get(self, path: str, kind: type[_Value] = str) -> _Value | None:
        value: Any = self.value
        for step in path.lower().split("."):
            entries = value.items() if isinstance(value, Mapping) else ()
            value = next((inner for key, inner in entries if key.lower() == step), None)
        # gcloud writes 64-bit numbers as text.
        if kind is int and isinstance(value, str) and value.isdecimal() and len(value) < 20:
            value = int(value)
        if value is None or isinstance(value, kind):
            return cast("_Value | None", value or None)
        raise Unadoptable(path, f"{quoted(value)} is not what the cloud's CLI writes here.")

    def text(self, path: str) -> str:
        if value := self.get(path):
            return value
        raise Unadoptable(path, "it is missing. List the VM in full, with no query or projection.")

    def records(self, path: str) -> list["Record"]:
        return [Record(value) for value in self.get(path, list) or ()]

    def refuse(self, reasons: Mapping[str, str]) -> None:
        """Raises for the first of these fields that is set."""
        for path, reason in reasons.items():
            if self.get(path, object):
                raise Unadoptable(path, reason)


@dataclass(frozen=True)
class Listed:
    """A VM in a listing, before it is looked at closely."""

    cloud: str
    id: str
    name: str
    labels: Mapping[str, str]
    record: Record
    is_gone: bool = False


@dataclass(frozen=True)
class Importable:
    """What a VM's listing says: the facts of the VM, and what its entry needs to import it."""

    vm: VmFacts
    section: dict[str, Any]
    """Its entry's `aws`, `gcp` or `azure` section, with the ids to import under `adopted`."""
    disk_ids: Sequence[str] = ()
    """Its data disks, in the order of their slots."""
    public_ip: bool | None = None
    stops_when_reclaimed: bool = False
    notes: Sequence[str] = ()


def by_key(records: Sequence[Record], path: str) -> dict[str, Record]:
    """The records that have a text at this path, by that text in lower case."""
    return {key.lower(): record for record in records if (key := record.get(path))}


def without_blanks(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def goes_with_its_vm(field: str, disk: str, way_out: str) -> Unadoptable:
    """Nothing that vmfit shows or asks would tell of this loss."""
    return Unadoptable(field, f"the data disk {disk} would be deleted with the VM. {way_out}")


def refuse_a_services(field: str, keys: Container[object], services: Mapping[str, str]) -> None:
    """Raises if the VM has one of the keys by which a service marks its own."""
    for key, service in services.items():
        if key in keys:
            reason = f"{service} made it, and would go on managing it. Leave it out of the listing."
            raise Unadoptable(f"{field}.{key}", reason)


NOT_LINUX = "vmfit runs only Linux machines."
IN_A_GROUP = "the group that made it would go on managing it. Take it out of the group first."
ON_A_HOST = "vmfit does not place machines on dedicated hosts."
MANY_CARDS = "it has more than one network interface, and a vmfit machine has one."
