"""The form of a cloud's table of what each edit does, and what both engines take from it."""

import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from provider_lib.clouds import cloud_named
from provider_lib.placement import Disk, Placement
from provider_lib.spec.inputs import then
from provider_lib.spec.options import MachineOptions, RegionOptions

# By name, each option that is set. Values are only compared, so their digests serve as well.
OptionValues = Mapping[str, object]


class Effect(IntEnum):
    NOTHING = 0
    UPDATE = 1
    RESTART = 2
    REPLACE = 3
    LOSE_DISKS = 4
    """The VM is replaced, and so are its data disks."""


class Row(NamedTuple):
    effect: Effect
    edits: str
    """Names with spaces between: those of `option_values`, and of `compare`'s placement edits."""
    source: str
    why: str = ""
    """The row's condition in words, to follow `if` in the docs and `as` in a diff."""
    fact: Callable[[Placement], object] | None = None
    """With this, the row applies whenever the two placements differ in it, and only then."""
    only_if: Callable[[Placement, OptionValues], object] | None = None
    """What must hold of the machine after the edit."""
    on_own_image: bool = False
    """It applies only to a machine that boots an image of the team's."""
    on_first_script: bool = False
    """It applies only to a VM that still has release 0.1.0's boot script."""
    milder: tuple[str, Effect] | None = None
    """The engine that plans less, or both, and what it plans."""
    pinned: bool = False
    """Terraform's provider would not replace the VM, so the module does. The state holds a digest
    of the pinned values in order: to add, move or change one replaces every VM that runs. With
    `only_if`, the values of the row's options are pinned, on the machines that it holds for."""
    marks: str = ""
    """The inputs on which Pulumi is told to replace, since its provider would not."""
    properties: str = ""
    """Where a restart shows in an engine's plan, as paths in either provider's spelling."""


class Table(NamedTuple):
    """The worst row that applies decides. An edit that no row names may replace."""

    rows: tuple[Row, ...]
    group_rows: tuple[Row, ...]
    """What replaces a managed group. Any other edit reaches only its new members."""
    converts: Callable[[Disk, Disk], bool]
    """Whether a data disk keeps its data as another type."""
    takes_new_speed: Callable[[Disk, Disk], bool] = lambda was, now: True
    """Whether a data disk keeps its data at other IOPS or throughput."""
    can_be_interrupted: Callable[[Placement], bool] = lambda placed: placed.spot
    """Whether `on_interruption` is sent."""
    network_of: Callable[[str], str] | None = None
    """From a subnet's id, its network, where the id says and a VM cannot leave it."""

    starts_what_is_stopped: bool = False
    """The provider ends a change that needs a restart with a start, however it found the VM."""

    def restarts(self, changed_paths: Iterable[str]) -> bool:
        """Whether updating these properties, of a VM or its other children, stops the VM."""
        ours = [_bare(path) for row in self.rows for path in row.properties.split()]
        changed = [_bare(path) for path in changed_paths]
        return any(a.startswith(b) or b.startswith(a) for a in ours for b in changed)

    def fixed_for_life(self, placed: Placement, values: OptionValues) -> list[object]:
        pinned = (row for row in self.rows if row.pinned and not row.only_if)
        fixed = [row.fact(placed) if row.fact else row.edits in values for row in pinned]
        names = self.fixed_options(placed, values)
        return [*fixed, *([name, values[name]] for name in names if name in values)]

    def fixed_options(self, placed: Placement, values: OptionValues) -> list[str]:
        """Those whose new value needs a new VM, which this machine's provider would not see."""
        rows = (row for row in self.rows if row.pinned and row.only_if)
        holding = (row for row in rows if row.only_if and row.only_if(placed, values))
        return [name for row in holding for name in row.edits.split()]


def marks_of(rows: Iterable[Row]) -> list[str]:
    return [path for row in rows for path in row.marks.split()]


def option_values(
    options: MachineOptions, placed: Placement, cluster: bool = False
) -> OptionValues:
    """The options that reach a machine where it is placed, but for its image."""
    section = options.section(placed.cloud)
    region = section.regions.get(placed.region) or RegionOptions()
    numbers = [opening.number for opening in options.openings()]
    can_be_interrupted = cloud_named(placed.cloud).changes.TABLE.can_be_interrupted(placed)
    values = {
        **{name: getattr(options, name) for name in ("ssh_public_key", "user_data", "labels")},
        **{name: getattr(options, name) for name in ("static_ip", "autostop")},
        "ports": bool(numbers) and options.ports,
        "allow_from": 0 in numbers and options.allow_from,
        **{
            name: getattr(region, name, None) or getattr(section, name, None)
            for name in ("disk_key", "resource_group", "identity", "ssh_user", "security_groups")
        },
        "public_ip": options.has_public_ip,
        "on_interruption": can_be_interrupted and options.on_interruption == "stop",
        "network": _network(placed, region) if section.regions else None,
        "subnet": region.subnet_in(placed.zone),
        "cluster": cluster,
        "adopted": section.adopted,
    }
    return {name: value for name, value in values.items() if value} | {
        f"extra.{role}." + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower(): value
        for role, arguments in section.extra.items()
        for name, value in arguments.items()
    }


def _network(placed: Placement, region: RegionOptions) -> object:
    network_of = cloud_named(placed.cloud).changes.TABLE.network_of
    subnet = region.subnet_in(placed.zone)
    return then(subnet, network_of) if network_of and subnet is not None else True


def _bare(path: str) -> str:
    """`networkinterfaces.subnetwork.` for `networkInterfaces[0].subnetwork`."""
    return re.sub(r"\[\d+\]|\.\d+\b|_", "", path).lower() + "."
