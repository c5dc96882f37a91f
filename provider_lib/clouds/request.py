"""What a launch starts from, and the little that every cloud derives from it in the same way."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from provider_lib.clouds import boot, cloud_named
from provider_lib.clouds.disk_marks import MACHINE, Whose, disk_marks, mount_marks
from provider_lib.clouds.images import OWN, Image
from provider_lib.clouds.labels import tier_mark
from provider_lib.clouds.names import physical_name, stem_of
from provider_lib.errors import SpecError, quoted
from provider_lib.placement import Disk, Placement
from provider_lib.spec.access import span, split_ports
from provider_lib.spec.inputs import is_given, then
from provider_lib.spec.options import CloudOptions, MachineOptions, RegionOptions

Settings = dict[str, Any]
# What a disk's other marks leave of the room that is kept for ours.
_MOST_MOUNT_MARKS = 4


@dataclass(frozen=True)
class LaunchRequest:
    name: str
    scope: str
    """Tells this machine from others of its name in the same account, such as `project/stack`."""
    placement: Placement
    options: MachineOptions
    fleet: str | None = None
    cluster: bool = False
    kept_ids: tuple[str, ...] = ()
    """Those of the disks that it, or its fleet, has left in the cloud."""
    boot_version: str = boot.VERSION
    must_start: bool = False
    _: KW_ONLY
    whose: Whose | None = None
    """Its deployment and its key as they are now, while `name` and `scope` may be its first."""

    @cached_property
    def section(self) -> CloudOptions:
        return self.options.section(self.placement.cloud)

    @cached_property
    def region(self) -> RegionOptions:
        return self.section.regions.get(self.placement.region) or RegionOptions()

    @property
    def subnet(self) -> Any:
        """The team's subnet here, or None for the default network."""
        return self.region.subnet_in(self.placement.zone)

    def own(self, field: str) -> Any:
        return self.options.own(field, self.placement.cloud, self.placement.region)

    @cached_property
    def image(self) -> Image:
        own = self.own("image")
        # A TPU VM has a runtime in place of an image, and no boot disk of ours.
        if own is not None and self.placement.boot_disk:
            return Image(OWN, own, 0)
        return cloud_named(self.placement.cloud).images.image_of(self.placement)

    @property
    def ssh_user(self) -> str:
        return self.section.ssh_user or "ubuntu"

    @property
    def is_adopted(self) -> bool:
        return "vm" in self.section.adopted

    @property
    def opens_ports(self) -> bool:
        return bool(self.options.openings())

    @property
    def has_first_script(self) -> bool:
        """Whether it is a VM of release 0.1.0, which must be sent nothing that disturbs it."""
        return self.boot_version == boot.FIRST_VERSION

    @property
    def has_key_service(self) -> bool:
        """Whether our script in the guest can be relied on to follow a change of keys."""
        return not (self.has_first_script or self.image.kind == OWN or self.is_adopted)

    @property
    def stops_when_reclaimed(self) -> bool:
        return self.options.on_interruption == "stop"

    @property
    def disks(self) -> dict[str, Disk]:
        """The data disks, by role."""
        return {f"disk-{disk.slot}": disk for disk in self.placement.data_disks}

    def name_of(self, role: str, *distinctions: object) -> str:
        """A resource's name in the cloud. An adopted one keeps its own."""
        if adopted := self.section.adopted.get(role):
            return adopted.rpartition("/")[2]
        place = self.scope, self.fleet, self.placement.region
        return physical_name(self.name, role, *place, *distinctions)

    def name_of_disk(self, role: str, distinction: object) -> str:
        """A copy that is carried back to a zone has its slot, and may find its name taken there."""
        usual, snapshot = self.name_of(role, distinction), self.disks[role].from_snapshot
        is_taken = snapshot and any(one.lower().endswith(f"/{usual}") for one in self._kept_here)
        return self.name_of(role, distinction, *sorted(self._kept_here)) if is_taken else usual

    @property
    def _kept_here(self) -> list[str]:
        """Where an id has a zone in it, the name is that zone's alone."""
        own = f"/zones/{self.placement.zone}/"
        return [one for one in self.kept_ids if own in one or "/zones/" not in one]

    def labels(self, marks: Mapping[str, str | None] | None = None) -> Any:
        rules = cloud_named(self.placement.cloud).names.LABELS
        return rules.merged(self.options.labels, {MACHINE: self.name, **(marks or {})})

    def disk_marks(self, disk: Disk) -> dict[str, str | None]:
        rules = cloud_named(self.placement.cloud).names.LABELS
        mount = mount_marks(disk.mount, rules)
        marks = disk_marks(disk, self.whose or Whose.of(self.scope, self.name))
        return marks | mount if len(mount) <= _MOST_MOUNT_MARKS else marks

    def vm_labels(self, marks: Mapping[str, str | None] | None = None) -> Any:
        """With the marks that say what a VM's own settings do not."""
        best_network = self.placement.network_tier == "best"
        return self.labels(
            {
                "vmfit-image": self.image.kind,
                boot.LABEL: self.boot_version,
                "vmfit-tier": tier_mark(self.placement.boot_disk),
                "vmfit-network": self.placement.network_mark if best_network else None,
                **(marks or {}),
            }
        )

    def table(self, device_of: Callable[[Disk], object]) -> str:
        """What our boot script has to do on this machine."""
        installs, seconds = self.image.installs, self.options.autostop_seconds
        table = boot.table(self.placement, self.ssh_user, installs, device_of, self.boot_version)
        return table + (f"autostop {seconds}\n" if seconds else "")

    def installer(self, fixed_table: str = "") -> str:
        return boot.installer(self.placement.cloud, fixed_table, self.boot_version)

    def runs_our_script(self, table: str) -> bool:
        """Our images always get it, ready for a later disk. The team's may have no cloud-init."""
        return bool(table) or self.image.kind != OWN

    def _why_ports_are_closed(self) -> str | None:
        has_sources = is_given(self.options.allow_from)
        if not self.opens_ports and is_given(self.options.ports) != has_sources:
            return "Nothing is open to the outside until ports and allow_from are both given."
        if self.opens_ports and is_given(self.options.shared_ports) and not has_sources:
            return "A port with no `from` stays closed until allow_from is given."
        return None

    def notes(self, *more: str | None) -> list[str]:
        """What the user should know about this launch, on any cloud, and then `more`."""
        labels = cloud_named(self.placement.cloud).names.LABELS
        notes = [*labels.notes(self.options.labels), self.image.note, *more]
        if self.image.kind == OWN and self.placement.accelerator:
            notes.append(
                "It boots your own image, so vmfit installs no driver for its accelerator."
            )
        if self.options.autostop and self.placement.local_disk:
            notes.append(f"autostop empties {self.placement.local_disk.mount} at each stop.")
        if self.is_adopted:
            notes = ["It was adopted, so of all its fields only its type is applied."]
        else:
            notes.append(self._why_ports_are_closed())
        return [note for note in notes if note]

    def naming_note(self) -> str | None:
        if self.is_adopted or stem_of(self.name) == self.name:
            return None
        return (
            f"The cloud would refuse the name {quoted(self.name)}, so it is {self.name_of('vm')}."
        )


def by_protocol(ports: Any) -> Any:
    """Such as `{"tcp": ["22", "8000-8100"]}`, or an Output of that."""

    def grouped(texts: tuple[str, ...]) -> dict[str, list[str]]:
        spans: dict[str, list[str]] = {}
        for protocol, first, last in map(split_ports, texts):
            spans.setdefault(protocol, []).append(span(first, last))
        return spans

    return then(ports, grouped)


def check_stops_and_address(request: LaunchRequest) -> None:
    """What `autostop` and `static_ip` need of one machine, on any cloud."""
    options, placed = request.options, request.placement
    for field in ("autostop", "static_ip") if placed.boot_disk is None else ():
        if getattr(options, field):
            raise SpecError("a TPU VM cannot have this. Leave it out.", (field,))
    if not options.autostop:
        return
    if placed.spot and not request.stops_when_reclaimed:
        problem = "a stop may delete a spot machine that has on_interruption: delete."
        raise SpecError(f"{problem} Set that to stop.", ("autostop",))
    if cloud_named(placed.cloud).rules.stops_through_identity and request.section.identity is None:
        raise SpecError(
            "a guest that shuts itself down goes on being billed there, so it must ask the cloud "
            f"to stop it. Give {placed.cloud}.identity, with the right to deallocate the VM.",
            ("autostop",),
        )


def check(request: LaunchRequest) -> list[str]:
    """Raises `SpecError` for all that would stop a machine's launch, and returns its notes."""
    launch = cloud_named(request.placement.cloud).launch
    return [*launch.shared(request)["notes"], *launch.machine(request)["notes"]]
