"""A fleet's workloads against one shape of machine: whether they fit, and on how many."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property, partial
from typing import NamedTuple, Self

from provider_lib.capacity.demand import Replica, demand_of, total_of
from provider_lib.capacity.filling import Way
from provider_lib.capacity.packing import Load
from provider_lib.capacity.units import DEVICE, FreeSpace, Pattern, Size, machines_in
from provider_lib.capacity.vectors import Vector
from provider_lib.catalog.accelerators import usable_memory_gib
from provider_lib.catalog.model import MachineType
from provider_lib.errors import some_of
from provider_lib.placement import Placement
from provider_lib.spec.fleet import MOST_MACHINES, FleetSpec
from provider_lib.spec.quantities import as_number, parse_quantity
from provider_lib.spec.workloads import GIB, HostResources

# A catalog gives vCPUs and GiB to at most this fraction of one.
_FINEST_LISTED = 10**6
_BOUNDLESS_GIB = 2**50


class Shape(NamedTuple):
    """All that packing needs to know of a machine."""

    vcpus: float | None
    memory_gib: float | None
    accelerators: float
    accelerator_memory_gib: float | None
    disk_gib: int | None = None
    """The boot disk, where a workload asks for room on it."""

    @classmethod
    def of(cls, machine: MachineType | Placement) -> Self:
        if isinstance(machine, Placement):
            device = machine.accelerator
            name, count = (device.name, device.count) if device else (None, 0)
        else:
            name, count = machine.accelerator, machine.accelerator_count
        device_gib = usable_memory_gib(name, machine.accelerator_memory_gib)
        return cls(machine.vcpus, machine.memory_gib, count, device_gib)

    @property
    def bulk(self) -> tuple[float, float, float]:
        return self.accelerators, self.vcpus or 0, self.memory_gib or 0

    def covers(self, other: "Shape") -> bool:
        """Whether all that fits the other fits this."""
        return all((mine or 0) >= (theirs or 0) for mine, theirs in zip(self, other, strict=True))

    def __str__(self) -> str:
        devices = "accelerator" + "s" * (self.accelerators > 1)
        if self.accelerator_memory_gib:
            devices += f" with {self.accelerator_memory_gib:.3g} GiB to use"
        units = "vCPUs", "GiB", devices, "GiB of boot disk"
        amounts = zip((*self[:3], self.disk_gib), units, strict=True)
        return ", ".join(f"{amount:g} {unit}" for amount, unit in amounts if amount)


class Packed(NamedTuple):
    """Machines that hold the same replicas, and what is idle on each of them."""

    machines: int
    replicas: dict[str, int]
    idle_cpu: Fraction
    idle_memory: Fraction
    idle_devices: tuple[Fraction, ...]
    placement: Placement | None = None
    """Theirs, in a fleet whose machines differ in shape."""


class Fitting:
    """Remembers each shape's answers, since thousands of types share a few hundred shapes."""

    def __init__(self, fleet: FleetSpec) -> None:
        self.fleet = fleet
        spread = fleet.spread and fleet.count != 1
        self.demands = {
            name: demand_of(name, fleet.workloads[name], spread=spread)
            for name in sorted(fleet.workloads)
        }
        replicas = [part for demand in self.demands.values() for part in demand.replicas]
        kept = fleet.reserved or HostResources()
        self._reserved = kept.cpu or 0, kept.memory or 0, kept.ephemeral_storage or 0
        # Packing counts in steps so fine that each request and each machine is a whole number.
        cpus = {kept.cpu or 0, *(part.cpu for part in replicas)}
        sizes = {*self._reserved[1:], *(part.memory for part in replicas)}
        sizes |= {part.ephemeral_storage for part in replicas}
        self._cpu_steps, self._byte_steps = (
            math.lcm(_FINEST_LISTED, *{n.denominator for n in amounts})
            * fleet.schedulable.denominator
            for amounts in (cpus, sizes)
        )
        self._heeds_device_memory = any(part.accelerator_memory for part in replicas)
        self._heeds_disk = any(part.ephemeral_storage for part in replicas)
        self._numbers = {part.name: number for number, part in enumerate(replicas, 1)}
        self._spaces: dict[Shape, FreeSpace] = {}
        self._take(replicas)
        self._after_a_loss: Fitting | None = None
        if spread and fleet.spare:  # What is left then need only fit, in whichever zone.
            self._after_a_loss = self.part(part._replace(is_spread=False) for part in replicas)

    def _take(self, replicas: Iterable[Replica]) -> None:
        self.replicas = list(replicas)
        self._loads: dict[Fraction, tuple[list[Size], Load] | None] = {}
        self._least: dict[Shape, int | None] = {}
        self._packings: dict[Shape, tuple[list[Pattern], bool]] = {}

    def part(self, replicas: Iterable[Replica]) -> Self:
        """The same for only some of its replicas."""
        part = copy(self)
        part._take(replicas)
        part._after_a_loss = None
        return part

    @cached_property
    def requested(self) -> dict[str, Vector]:
        return total_of(self.demands.values())

    def shape_of(self, machine: MachineType | Placement) -> Shape:
        shape = Shape.of(machine)
        if self._heeds_disk and isinstance(machine, Placement):
            return shape._replace(disk_gib=machine.boot_disk.size_gib if machine.boot_disk else 0)
        return shape

    def least_machines(self, shape: Shape) -> int | None:
        """None if a replica does not fit. A lower bound, until the shape has been packed."""
        if shape not in self._least:
            sized, space = self._load(shape), self._space(shape)
            fits = sized and sized[1].fits(space)
            self._least[shape] = sized[1].least_machines(space) if sized and fits else None
        return self._least[shape]

    def machines_if_divisible(self, shape: Shape) -> float:
        return self._fitting_load(shape)[1].machines_if_divisible(self._space(shape))

    def holds(self, shape: Shape) -> bool:
        """Whether the workloads fit on as many of these as the fleet may have."""
        needed = self._needed(shape)
        return needed is not None and needed <= self._most[1]

    @cached_property
    def _most(self) -> tuple[str, int]:
        fleet = self.fleet
        bounds = (
            ("count", fleet.count),
            ("max_count", fleet.max_count),
            ("the limit", MOST_MACHINES),
        )
        return next((name, most) for name, most in bounds if most is not None)

    def count(self, shape: Shape) -> int:
        if (given := self.fleet.count) is not None:
            return given
        needed = self._needed(shape)
        count = max(needed, min(2 * self.fleet.spread, self._most[1])) if needed else 0
        return max(count, self.fleet.min_count or 0)

    def _needed(self, shape: Shape) -> int | None:
        """`least_machines`, with the spare ones."""
        if not (least := self.least_machines(shape)):
            return least
        after_a_loss = (self._after_a_loss or self).least_machines(shape) or 0
        return max(least, after_a_loss + self.fleet.spare)

    def machines(self, shape: Shape) -> int:
        """Packs a shape that fits."""
        if shape not in self._packings:
            self._packings[shape] = self._fitting_load(shape)[1].pack(self._space(shape))
            self._least[shape] = machines_in(self._packings[shape][0])
            if self._after_a_loss:
                self._after_a_loss.machines(shape)
        return machines_in(self._packings[shape][0])

    def fits_on(self, shape: Shape, count: int) -> bool:
        least = self.least_machines(shape)
        return least is not None and least <= count and self.machines(shape) <= count

    def unproved_floor(self, shape: Shape) -> int | None:
        """The lower bound, where a packing is above it and was too large to search."""
        if self._packings[shape][1]:
            return None
        return self._fitting_load(shape)[1].least_machines(self._space(shape))

    def packing(self, shape: Shape, count: int) -> list[Packed]:
        """The packing by workload, with empty machines to make up `count`."""
        space = self._space(shape)
        self.machines(shape)
        evened = self._fitting_load(shape)[1].evened(space, count)
        patterns = [one for one in evened or self._packings[shape][0] if one.sizes]
        return self._rows(shape, [*patterns, Pattern(count - machines_in(patterns), {}, space)])

    def filled(self, shape: Shape, way: Way) -> list[Packed]:
        """Machines in the order that they are filled, with those replicas that fit at all."""
        fitting = self.part(filter(partial(self.has_room_for, shape), self.replicas))
        return fitting._rows(shape, fitting._fitting_load(shape)[1].filled(self._space(shape), way))

    def has_room_for(self, shape: Shape, replica: Replica) -> bool:
        size = self._size(replica, self._device_bytes(shape))
        return bool(size and any(self._space(shape).after(size)))

    def objection(self, shape: Shape) -> str:
        """Why a shape does not hold the workloads, as a sentence."""
        if (needed := self._needed(shape)) is not None:
            name, most = self._most
            return f"The workloads need {needed:,} machines or more, and {name} is {most:,}."
        if shape.vcpus is None:
            return "A TPU VM's CPU and memory are not listed, so give its fleet a count alone."
        replica = next(one for one in self.replicas if not self.has_room_for(shape, one))
        return f"One replica of {replica.name} needs {_needs(replica)}{self._headroom()}."

    def _rows(self, shape: Shape, patterns: Iterable[Pattern]) -> list[Packed]:
        waiting: dict[Size, deque[tuple[str, int]]] = {}
        for replica, size in zip(self.replicas, self._fitting_load(shape)[0], strict=True):
            waiting.setdefault(size, deque()).append((replica.name, replica.copies))
        rows = []
        for machines, held, free in patterns:
            idle = Fraction(free.cpu, self._cpu_steps), Fraction(free.memory, self._byte_steps)
            devices = tuple(Fraction(part, DEVICE) for part in free.devices)
            while machines:
                # Workloads of one size were packed as one, and get their names back here.
                alike = min([machines, *(waiting[s][0][1] // n or 1 for s, n in held.items())])
                names = sorted(
                    (name, copies // alike)
                    for size, each in held.items()
                    for name, copies in _draw(waiting[size], each * alike)
                )
                rows.append(Packed(alike, dict(names), *idle, devices))
                machines -= alike
        return rows

    def _headroom(self) -> str:
        share = self.fleet.schedulable
        reserved = ", beside what is reserved" * any(self._reserved)
        part = f", with {as_number(share * 100)}% of a machine schedulable" * (share != 1)
        return reserved + part

    def _space(self, shape: Shape) -> FreeSpace:
        if shape not in self._spaces:
            # A type has no disk until it is placed, so until then that sets no bound.
            disk_gib = _BOUNDLESS_GIB if shape.disk_gib is None else shape.disk_gib
            has = parse_quantity(shape.vcpus or 0), parse_quantity(shape.memory_gib or 0) * GIB
            cpu, memory, disk = (
                max(amount - kept, 0)
                for amount, kept in zip((*has, disk_gib * GIB), self._reserved, strict=True)
            )
            whole, part = divmod(round(shape.accelerators * DEVICE), DEVICE)
            self._spaces[shape] = FreeSpace(
                int(cpu * self.fleet.schedulable * self._cpu_steps),
                int(memory * self.fleet.schedulable * self._byte_steps),
                (DEVICE,) * whole or (part,) * bool(part),
                int(disk * self._byte_steps) * self._heeds_disk,
            )
        return self._spaces[shape]

    def _device_bytes(self, shape: Shape) -> Fraction:
        """A whole device's memory, where that matters."""
        if not (self._heeds_device_memory and shape.accelerators):
            return Fraction(0)
        listed = parse_quantity(shape.accelerator_memory_gib or 0) * GIB
        return listed / min(parse_quantity(shape.accelerators), 1)

    def _fitting_load(self, shape: Shape) -> tuple[list[Size], Load]:
        sized = self._load(shape)
        assert sized is not None
        return sized

    def _load(self, shape: Shape) -> tuple[list[Size], Load] | None:
        device_bytes = self._device_bytes(shape)
        if device_bytes not in self._loads:
            sizes = [size for part in self.replicas if (size := self._size(part, device_bytes))]
            fits = len(sizes) == len(self.replicas)
            self._loads[device_bytes] = (sizes, _load_of(self.replicas, sizes)) if fits else None
        return self._loads[device_bytes]

    def _size(self, replica: Replica, device_bytes: Fraction) -> Size | None:
        devices = _steps(replica.accelerators, DEVICE)
        if replica.accelerator_memory:
            if replica.accelerator_memory > device_bytes:
                return None
            share = math.ceil(replica.accelerator_memory / device_bytes * DEVICE)
            if 0 < devices < share:
                return None
            devices = devices or share
        return Size(
            _steps(replica.cpu, self._cpu_steps),
            _steps(replica.memory, self._byte_steps),
            devices,
            _steps(replica.ephemeral_storage, self._byte_steps),
            self._numbers[replica.name] if replica.most_on_a_machine < replica.copies else 0,
        )


def _load_of(replicas: Sequence[Replica], sizes: Sequence[Size]) -> Load:
    copies: Counter[Size] = Counter()
    most, spread = {}, set()
    for replica, size in zip(replicas, sizes, strict=True):
        copies[size] += replica.copies
        if size.owner:
            most[size] = replica.most_on_a_machine
        if replica.is_spread:
            spread.add(size)
    return Load(copies, most, spread)


def _steps(amount: Fraction, steps_in_one: int) -> int:
    return amount.numerator * steps_in_one // amount.denominator


def _draw(queue: deque[tuple[str, int]], count: int) -> Iterator[tuple[str, int]]:
    while count:
        name, left = queue.popleft()
        if left > count:
            queue.appendleft((name, left - count))
        yield name, min(left, count)
        count -= min(left, count)


def _needs(replica: Replica) -> str:
    amounts = (
        (replica.cpu, "CPU"),
        (replica.memory / GIB, "GiB of memory"),
        (replica.accelerators, "accelerator" + "s" * (replica.accelerators > 1)),
        (replica.accelerator_memory / GIB, "GiB on a device"),
        (replica.ephemeral_storage / GIB, "GiB of the boot disk, which disk_size sets"),
    )
    words = [f"{float(amount):g} {unit}" for amount, unit in amounts if amount]
    return some_of(words, len(words))
