"""What is decided. A placement stands alone: it needs no catalog to be deployed or checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeVar

TIERS = ("low", "medium", "high", "ultra")

_Part = TypeVar("_Part")


@dataclass(frozen=True, slots=True)
class Accelerator:
    name: str
    count: float
    """Below 1 for a share of a device."""

    def __str__(self) -> str:
        return f"{self.name}:{self.count:g}"


@dataclass(frozen=True, slots=True)
class Disk:
    tier: str
    type: str
    size_gib: int
    iops: int | None = None
    """What is sent to the cloud; None where the type takes no such setting."""
    throughput: int | None = None
    """What is sent to the cloud: MiB/s, or MB/s on Azure."""
    expected_iops: int | None = None
    """What the machine will really get."""
    expected_throughput: int | None = None
    """What the machine will really get, in MiB/s."""
    best: bool = False
    """Chosen by `best`, which it goes on meeting even if the tier had to step down."""
    slot: int | None = None
    """A data disk's identity for life: it gives the resource's name and the device or LUN."""
    mount: str | None = None
    retain: bool = False
    id: str | None = None
    """An existing disk of the team's, which we attach but never make, change or price."""
    name: str | None = None
    """The spec's own, which ties an entry to this slot. It is never sent to the cloud."""
    from_snapshot: str | None = field(default=None, compare=False)
    """What it is made from, should this run make it. That is no fact about a disk, so it is not
    compared, and no lock or state keeps it: an old snapshot must never come back unasked."""
    restored: bool = False
    """It came from a snapshot, so the boot script does not take noise on it for a blank."""


def output_key(disk: Disk) -> str:
    """Under which `data_disk_ids` has it."""
    return disk.name or f"disk-{disk.slot}"


def disk_label(disk: Disk) -> str:
    return f"data disk {disk.name or disk.mount or disk.id or disk.slot}"


@dataclass(frozen=True, slots=True)
class LocalSsd:
    size_gib: int
    count: int
    mount: str
    attached: bool = False
    """The devices must be asked for, and are billed apart, rather than coming with the type."""


@dataclass(frozen=True, slots=True)
class Reserved:
    id: str
    kind: str = "reservation"


@dataclass(frozen=True, slots=True)
class Price:
    """USD an hour. `machine` includes its accelerators, and is None when it is unknown."""

    machine: float | None
    disks: float
    estimated: bool = False
    address: float = 0
    """Of a `static_ip`. Other addresses are left out."""

    @property
    def total(self) -> float | None:
        return None if self.machine is None else round(self.machine + self.disks + self.address, 6)

    def stopped(self) -> "Price":
        return Price(0.0, self.disks, address=self.address)

    def __str__(self) -> str:
        return usd(self.total) + ("" if self.total is None else "/h")


@dataclass(frozen=True, slots=True)
class Placement:
    cloud: str
    region: str
    zone: str | None
    instance_type: str
    vcpus: float | None
    memory_gib: float | None
    arch: str
    accelerator: Accelerator | None
    spot: bool
    boot_disk: Disk | None
    data_disks: tuple[Disk, ...]
    price: Price
    notes: tuple[str, ...] = ()
    family: str = ""
    traits: tuple[str, ...] = ()
    """The type's `catalog.model.Trait`s, sorted, which choose its image and settings."""
    accelerator_memory_gib: float | None = None
    local_disk: LocalSsd | None = None
    reservation: Reserved | None = None
    network_tier: str = "standard"
    fabric: int = 0
    """How many more network interfaces it has, for the other members of its cluster."""
    fallback: int = 0
    """Which of the spec's fallbacks this meets, from 1; 0 for the spec itself."""
    cpu_vendor: str | None = None
    cpu_speed: float | None = None
    """As it was when the machine was placed, and is judged by, whatever later catalogs say."""
    like: str | None = None
    """The type whose compute it was found to match. That is never judged again."""

    @property
    def compute(self) -> float | None:
        return compute_of(self.vcpus, self.cpu_speed)

    @property
    def compute_per_usd(self) -> float | None:
        """The work for a dollar, disks included, in hours of an m6i vCPU."""
        compute, total = self.compute, self.price.total
        return compute / total if compute and total else None

    @property
    def is_in_capacity_block(self) -> bool:
        return self.reservation is not None and self.reservation.kind == "capacity-block"

    @property
    def network_mark(self) -> str:
        """The tier and the fabric as one word, such as best-31."""
        return f"{self.network_tier}-{self.fabric}" if self.fabric else self.network_tier

    @property
    def place(self) -> str:
        return "/".join(filter(None, (self.cloud, self.region, self.zone)))

    @property
    def deletable_disks(self) -> tuple[Disk, ...]:
        """The data disks that go when the machine does."""
        return tuple(disk for disk in self.data_disks if not (disk.retain or disk.id))

    def without_snapshots(self) -> Self:
        """As it may be stored."""
        if not any(disk.from_snapshot for disk in self.data_disks):
            return self
        disks = (replace(disk, from_snapshot=None) for disk in self.data_disks)
        return replace(self, data_disks=tuple(disks))

    def to_dict(self) -> dict[str, Any]:
        # Several times quicker than `asdict`, which copies every leaf.
        plain = _plain(self)
        if not self.fabric:
            del plain["fabric"]
        plain |= {name: plain[name] and _plain(plain[name]) for name in _OPTIONAL_PARTS}
        return plain | {
            "data_disks": [_plain(disk) for disk in self.data_disks],
            "price": _plain(self.price) | {"total": self.price.total},
            "notes": list(self.notes),
            "traits": list(self.traits),
            "compute": self.compute,
        }

    def to_record(self) -> dict[str, Any]:
        """For an engine's state, where a new null would show each older machine as changed."""
        plain = self.without_snapshots().to_dict()
        if self.cpu_vendor or self.cpu_speed:
            return plain
        return {name: value for name, value in plain.items() if name not in _CPU_FACTS}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        """The reverse of `to_dict`. It trusts its input, so check a stored one first."""
        parts = {
            name: _part(kind, plain[name]) if plain.get(name) else None
            for name, kind in _OPTIONAL_PARTS.items()
        }
        parts["price"] = _part(Price, plain["price"])
        parts["data_disks"] = tuple(_part(Disk, disk) for disk in plain.get("data_disks", ()))
        parts |= {name: tuple(plain.get(name, ())) for name in ("notes", "traits")}
        return _part(cls, {**plain, **parts})


_OPTIONAL_PARTS: Mapping[str, type] = {
    "accelerator": Accelerator,
    "boot_disk": Disk,
    "local_disk": LocalSsd,
    "reservation": Reserved,
}
_CPU_FACTS = ("cpu_vendor", "cpu_speed", "compute")


def compute_of(vcpus: float | None, cpu_speed: float | None) -> float | None:
    """As much work as this many m6i vCPUs do."""
    return round(vcpus * cpu_speed, 2) if vcpus and cpu_speed else None


def _plain(part: Any) -> dict[str, Any]:
    plain = {name: getattr(part, name) for name in part.__slots__}
    # With `"name": null`, every placement that a stack has stored would show as changed.
    if isinstance(part, Disk):
        for name in ("name", "from_snapshot", "restored"):
            if not plain[name]:
                del plain[name]
    if isinstance(part, Price) and not part.address:
        del plain["address"]
    if isinstance(part, Placement) and part.like is None:
        del plain["like"]
    return plain


def _part(kind: type[_Part], plain: Mapping[str, Any]) -> _Part:
    names = (one.name for one in fields(kind))  # pyright: ignore[reportArgumentType]
    return kind(**{name: plain[name] for name in names if name in plain})


def usd(amount: float | None) -> str:
    """Money for people: cents, or finer where cents would hide the amount."""
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < abs(amount) < 0.1 else f"${amount:,.2f}"
